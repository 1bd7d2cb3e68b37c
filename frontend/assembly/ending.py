"""Tells a whole file, or a fragment that someone wrote, from a file that is cut short."""

import re
from collections.abc import Container
from typing import NamedTuple

from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.frontend.assembly.blocks import ENDS_BLOCK
from loomlog.frontend.assembly.listing import Function

_BY_LLVM = re.compile(
    r'; -- Begin function |^\.Lfunc_(?:begin|end)\d+:|"\n\t\.amdhsa_code_object_version \d', re.MULTILINE
)
PADDING = ("s_nop", "s_code_end")  # if it is after the end
_MAY_END = ("s_trap", "s_rfe", "s_sethalt", "s_set_pc", ".")  # raw words may be anything


class Ending(NamedTuple):
    """Where the parser stands at the end of the text."""

    function: Function | None  # one that no `.size` has closed
    in_descriptor: bool
    has_metadata: bool
    is_for_hsa: bool  # by its `.amdgcn_target`


def check_whole(source: Source, functions: list[Function], declared: Container[str], ending: Ending) -> None:
    if not ending.has_metadata and not any(block.instructions for each in functions for block in each.blocks):
        raise LoomlogError("syntax", f"{source.name} has no instruction: is it empty, or cut short?")
    advice = None
    if ending.in_descriptor:
        missing = "`.amdhsa_kernel` has no `.end_amdhsa_kernel`"
    elif ending.function and ending.function.name in declared and runs_on(ending.function):
        missing = f"`{ending.function.name}` does not end with `s_endpgm` or a jump"
        advice = "for a fragment, leave out its `.type`"
    elif not ending.has_metadata and ending.is_for_hsa and _BY_LLVM.search(source.text):
        missing = "LLVM wrote this file, but its `.amdgpu_metadata` is missing"
        advice = "for an excerpt, give `--target` and leave out the `.amdgcn_target`"
    else:
        return
    end = len(source.text.rstrip())
    place = Span(source, source.text.rfind("\n", 0, end) + 1, end)
    raise LoomlogError("syntax", f"{missing}: is the file cut short?", place, "it ends here", help=advice)


def runs_on(function: Function) -> bool:
    opcodes = (each.opcode for block in reversed(function.blocks) for each in reversed(block.instructions))
    last = next((opcode for opcode in opcodes if opcode not in PADDING), "")
    return not ends_path(last) and not last.startswith(_MAY_END)


def ends_path(opcode: str) -> bool:
    """Whether the next instruction is never run after this one."""
    jump = ENDS_BLOCK.fullmatch(opcode)
    return bool(jump and not jump["conditional"])
