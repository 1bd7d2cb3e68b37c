"""Code objects as LLVM's own tools see them."""

import json

import yaml

from loomlog.backend.codegen import elf, linker
from support.needs import tool


def comment_of(image):
    return next(bytes(section.data) for section in elf.read(image)[1] if section.name == b".comment")


def assert_linked_as_lld_does(image, folder):
    (folder / "in.o").write_bytes(image)
    expected = tool("ld.lld-22", "-shared", "--hash-style=sysv", "-z", "norelro", folder / "in.o", "-o", "-")
    assert linker.link(image, comment_of(expected)) == expected


def header_and_symbols(image):
    """The ELF header, and the type of each symbol of `.symtab` that a loader takes: those that are not local."""
    (found,) = json.loads(tool("llvm-readobj-22", "--elf-output-style=JSON", "-h", "--symbols", "-", given=image))
    symbols = [each["Symbol"] for each in found["Symbols"] if each["Symbol"]["Binding"]["Name"] != "Local"]
    return found["ElfHeader"], {each["Name"]["Name"]: each["Type"]["Name"] for each in symbols}


def flags_of(image):
    return {flag["Name"].removeprefix("EF_AMDGPU_") for flag in header_and_symbols(image)[0]["Flags"]["Flags"]}


def version_of(image):
    return header_and_symbols(image)[0]["Ident"]["ABIVersion"] + 2


def metadata_of(image):
    printed = tool("llvm-readelf-22", "--notes", "-", given=image).decode()
    return yaml.safe_load(printed[printed.index("---") : printed.rindex("...")])


def assert_kernels_are_found(image):
    """HIP looks up the `.symbol` of each kernel of the note, and ROCr takes the objects of `.symtab`."""
    symbols, kernels = header_and_symbols(image)[1], metadata_of(image)["amdhsa.kernels"]
    for kernel in kernels:
        assert kernel[".symbol"] == kernel[".name"] + ".kd"
        assert (symbols.get(kernel[".name"]), symbols.get(kernel[".symbol"])) == ("Function", "Object")
    return [kernel[".name"] for kernel in kernels]
