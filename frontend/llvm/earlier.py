"""Rewrites what LLVM 22 prints into what the earlier LLVM that wrote the input reads, as Triton's up to 3.6 do."""

import re

from loomlog.frontend.llvm.descriptors import WIDENED, has_narrow_extents
from loomlog.frontend.llvm.ir import Instruction, Value
from loomlog.frontend.llvm.reader import read_module
from loomlog.frontend.llvm.words import blanked

# LLVM 22 adds it to intrinsics as it reads them, and so does any later one.
_LATE_ATTRIBUTE = " nocreateundeforpoison"
_ATTRIBUTE_GROUP = re.compile(rf'^(attributes #\d+ = \{{[^"\n]*){_LATE_ATTRIBUTE}\b', re.MULTILINE)
_MAKER = "llvm.amdgcn.make.buffer.rsrc"
_EXTENT = 2  # its position among the maker's arguments


def for_writer_of(written: str, printed: str) -> str:
    """`printed` is made from `written`."""
    code = blanked(written, strings=True)
    if _LATE_ATTRIBUTE not in code:
        printed = _ATTRIBUTE_GROUP.sub(r"\1", printed)
    return _with_narrow_extents(printed) if has_narrow_extents(code) else printed


def _with_narrow_extents(printed: str) -> str:
    module = read_module(printed)
    makers = {line for name, line in module.declarations.items() if name.startswith(f"@{_MAKER}")}
    module.parts = [
        part.replace(" i16, i64", " i16, i32") if isinstance(part, str) and part in makers else part
        for part in module.parts
    ]
    for block in (block for function in module.functions for block in function.blocks):
        block.instructions = [each for instruction in block.instructions for each in _narrowed(instruction)]
    return str(module)


def _narrowed(instruction: Instruction) -> list[Instruction]:
    """The rewrites may have moved or copied the `zext` that widened an extent. LLVM folds the pair."""
    if instruction.result and instruction.result.name.startswith(WIDENED):
        instruction.result.name = ""  # reading the file again would give that name out twice
    if instruction.opcode != _MAKER:
        return [instruction]
    wide = instruction.operands[_EXTENT]
    instruction.texts[_EXTENT] = instruction.texts[_EXTENT].replace("i64", "i32")
    if wide.is_constant:
        return [instruction]
    narrowing = Instruction("trunc", ["trunc i64 ", " to i32"], [wide], Value("", "i32"))
    instruction.operands[_EXTENT] = narrowing.value
    return [narrowing, instruction]
