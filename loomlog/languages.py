"""What a file is written in."""

import re
from pathlib import Path
from typing import Literal

from loomlog import binaries
from loomlog.backend.codegen import toolchain
from loomlog.diagnostics import LoomlogError
from loomlog.files import BITCODE
from loomlog.frontend.signatures import HEAD_BYTES, is_objdump_listing
from loomlog.frontend.subject import Language

Written = Literal["mlir", "llvm", "asm", "c", "c++"]

SUFFIXES: dict[str, Language] = {
    ".mlir": "mlir",
    **dict.fromkeys([".ll", ".llir", ".bc"], "llvm"),
    **dict.fromkeys([".s", ".amdgcn"], "asm"),
}
"""Those that are read in a folder. C needs flags, which only its own build knows."""

LANGUAGE_NAMES: dict[Language, str] = {"mlir": "MLIR", "llvm": "LLVM IR", "asm": "assembly"}
WRITTEN_NAMES: dict[str, str] = {"c": "C", "c++": "C++"} | {str(key): name for key, name in LANGUAGE_NAMES.items()}

_C_SUFFIXES: dict[str, Written] = {".c": "c", **dict.fromkeys([".C", ".cc", ".cpp", ".cxx"], "c++")}
_TRIPLE = re.compile(r'\btarget\s+triple\s*=\s*"([^"]*)"')


def by_suffix(path: str) -> Written | None:
    suffix = Path(path).suffix
    return _C_SUFFIXES.get(suffix) or _C_SUFFIXES.get(suffix.lower()) or SUFFIXES.get(suffix.lower())


def written_in(path: str, data: bytes) -> Written:
    """Of what is no ELF file or bundle: by its first bytes if they tell, and else by its suffix."""
    if data.startswith(BITCODE):
        return "llvm"
    if found := by_suffix(path):
        return found
    if is_objdump_listing(data[:HEAD_BYTES].decode("utf-8-sig", "replace")):
        return "asm"
    if Path(path).suffix.lower() in binaries.CODE_OBJECT_SUFFIXES:
        cause = "it starts as neither an ELF file nor an offload bundle" if data else "it is empty"
        raise LoomlogError("code-object", f"{path} is not a code object: {cause}", help="if it is text, give `--lang`")
    return "mlir"


def is_ir_for_amdgpu(data: bytes) -> bool:
    """So is IR that names no target, or that is too damaged to tell: reading it says what is wrong."""
    from loomlog.frontend.llvm.targets import is_for_amdgpu
    from loomlog.frontend.llvm.words import blanked

    if data.startswith(BITCODE):
        return is_for_amdgpu(toolchain.triple_of_bitcode(data))
    text = data.decode(errors="replace")
    if all(map(is_for_amdgpu, re.findall(r'triple\s*=\s*"([^"]*)"', text))):  # which is quicker
        return True
    return is_for_amdgpu(["", *_TRIPLE.findall(blanked(text))][-1])
