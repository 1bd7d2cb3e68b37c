"""Whether LLVM IR is written for the ABI that loomlog generates code for: HSA's, in AMDGPU's data layout."""

import re

from loomlog.backend.codegen import toolchain
from loomlog.diagnostics import LoomlogError, Source
from loomlog.frontend.llvm.layout import Layout, space_of
from loomlog.frontend.llvm.places import first_place
from loomlog.frontend.llvm.reader import data_layout_of
from loomlog.frontend.llvm.targets import is_for_hsa
from loomlog.frontend.llvm.words import without_strings

_LEAF_TYPE = re.compile(
    r"<\d+ x [^<>]*>|(?<![-\w$.%@!])(?:i\d+|half|bfloat|float|double|\w*fp\d+|ptr(?: addrspace\(\d+\))?)(?![-\w$.:])"
)
_LAYOUT_LINE = r'target\s+datalayout\s*=\s*"[^"]*"'
_DESCRIPTOR_SPACE = 8  # it takes no offsets, and LLVM's releases differ on their width


def check_byte_order(source: Source, printed: str) -> None:
    if "E" in data_layout_of(printed).split("-"):
        message = f"{source.name} has a big-endian data layout, but AMDGPU is little-endian"
        raise LoomlogError("target", message, first_place(source, _LAYOUT_LINE))


def check_abi(source: Source, printed: str, triple: str) -> None:
    if not is_for_hsa(triple):
        raise LoomlogError(
            "target",
            f"{source.name} is for `{triple}`, but loomlog generates code only for `amdhsa`",
            first_place(source, re.escape(f'"{triple}"')),
            notes=["another system passes a kernel's arguments and describes its resources in other ways"],
            help="compile the kernel for `amdgcn-amd-amdhsa`. `opt` takes the file as it is",
        )
    if part := _laid_out_otherwise(printed):
        raise LoomlogError(
            "target",
            f"the data layout of {source.name} lays out `{part}` otherwise than AMDGPU does",
            first_place(source, _LAYOUT_LINE),
            help="if the code does not depend on that layout, remove the line. `opt` takes the file as it is",
        )


def _laid_out_otherwise(printed: str) -> str | None:
    """Structs and arrays agree if all the types that they can be made of do."""
    texts = data_layout_of(printed), toolchain.device_layout()
    if len({text.replace("-m:e", "") for text in texts}) == 1:  # how names are mangled, which older releases leave out
        return None
    own, device = (Layout(text, {}, toolchain.measure_type) for text in texts)
    for type in dict.fromkeys(["{ i8 }", *_LEAF_TYPE.findall(without_strings(printed))]):
        if _shape(type, own) != _shape(type, device):
            return type
    return None


def _shape(type: str, layout: Layout) -> object:
    space = space_of(type)
    offset_bits = None if space in (None, _DESCRIPTOR_SPACE) else layout.pointer_bits(space or 0)[1]
    return layout.stored_bytes(type), layout.measured(f"{{ i8, {type} }}"), offset_bits
