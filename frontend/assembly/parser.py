"""Gathers statements into functions. Operands stay text, and nothing here knows what an instruction does."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from loomlog.diagnostics import Label, LoomlogError, Source, Span
from loomlog.frontend.assembly import sections
from loomlog.frontend.assembly.blocks import ENDS_BLOCK, link
from loomlog.frontend.assembly.ending import Ending, check_whole, runs_on
from loomlog.frontend.assembly.listing import Argument, Block, Function, Instruction, Listing
from loomlog.frontend.assembly.locations import Locations
from loomlog.frontend.assembly.statements import (
    SYMBOL,
    TARGET_DIRECTIVES,
    metadata_fields,
    named_processor,
    operands_of,
    span_of,
    statements,
    unquoted,
)

_INTEGER = r"(?:0[xX][0-9a-fA-F]{1,8}|0|[1-9][0-9]{0,9})"
_FIGURE_COMMENT = re.compile(rf"; (\w+) ?[:=] ({_INTEGER})(?: bytes.*|\s*)")
_INFO_COMMENT = re.compile(r"; (?:Kernel|Function) info:\s*")
_FUNCTION_TYPE = re.compile(rf'\s*({SYMBOL})[\s,]*[@%#"]?\s*(?:function|STT_FUNC)\b')
_CONTINUED = "\n" + " " * 40  # so LLVM goes on with a comment, after a line break in a name
_LINE_BREAKS = str.maketrans({"\n": r"\n", "\r": r"\r"})
_MNEMONIC = re.compile(r"[a-z][a-z0-9_]{0,99}")
_AMDGPU_PREFIXES = ("s_", "v_", "ds_", "global_", "flat_", "scratch_", "buffer_", "tbuffer_", "image_")
_EXPANDED = (".macro", ".rep", ".irp", ".if", ".include", ".incbin")
# The fields of code object version 2's `.amd_kernel_code_t`, and what they are called now.
_OLD_DESCRIPTOR = {
    "workitem_vgpr_count": ".amdhsa_next_free_vgpr",
    "wavefront_sgpr_count": ".amdhsa_next_free_sgpr",
    "workgroup_group_segment_byte_size": ".amdhsa_group_segment_fixed_size",
    "workitem_private_segment_byte_size": ".amdhsa_private_segment_fixed_size",
    "kernarg_segment_byte_size": ".amdhsa_kernarg_size",
}
_RAW_CODE = re.compile(r"\.(?:long|int|word|quad|octa|[248]?byte|short|value|inst|asci[iz]|string|dc(?:\.[a-z])?)")
_FILLER = re.compile(r"\.(?:fill|zero|space|skip|d(?:cb|s)(?:\.[a-z])?)")


class NotPlain(LoomlogError):
    """The text has a directive that only an assembler can carry out."""


def parse(source: Source, target: str | None = None) -> Listing:
    """`target` is the processor to assume if the text names none."""
    return _Parser(source).listing(target)


def _declared(source: Source) -> Iterator[str]:
    """A function may be declared after its code."""
    for found in statements(source):
        if found["word"] in (".amdhsa_kernel", ".amdgpu_hsa_kernel"):
            yield unquoted(operands_of(found).strip())
        elif found["word"] == ".type" and (typed := _FUNCTION_TYPE.match(operands_of(found))):
            yield unquoted(typed[1])


def _describe_launch(function: Function, lists: dict[str, list[dict[str, str]]]) -> None:
    def number(text: str) -> int:
        return int(text, 0) if re.fullmatch(_INTEGER, text) else -1

    for entry in lists.get(".args", ()):
        offset, size = number(entry.get(".offset", "")), number(entry.get(".size", ""))
        kind = entry.get(".value_kind", "")
        function.arguments.append(Argument(offset, size if offset >= 0 else 0, kind, ".type_name" in entry))
    sizes = tuple([number(entry.get("", "")) for entry in lists.get(".reqd_workgroup_size", ())])
    function.required_size = sizes if len(sizes) == 3 and min(sizes) > 0 else ()


class _Parser:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._declared = set(_declared(source))
        self._functions: dict[str, Function] = {}
        self._labels: dict[str, int] = {}  # with the number of instructions before each
        self._figures: dict[str, dict[str, int]] = {}
        self._lists: dict[str | None, dict[str, list[dict[str, str]]]] = {}  # of each kernel's metadata
        self._locations = Locations()
        self._targets: dict[str, Span] = {}  # where each processor is first named
        self._function: Function | None = None  # the one that is open
        self._loose: list[Block] = []  # the labels since the last function ended
        self._described: str | None = None  # the function that comments and directives give figures for
        self._sections = sections.Sections()
        self._is_inline = self._in_descriptor = self._has_metadata = self._is_for_hsa = False

    def listing(self, target: str | None) -> Listing:
        for found in statements(self._source):
            word, operands = found["word"], operands_of(found)
            if found["label"]:
                self._label(unquoted(found["label"]), self._span(found, "label"))
            elif found["metadata"] is not None:
                self._metadata(found)
            elif not found["code"]:
                if found["comment"] and not self._source.text.endswith(_CONTINUED, 0, found.start("comment")):
                    self._comment(found["comment"])
            elif word and operands.lstrip().startswith("="):
                self._assign(word, operands.lstrip()[1:])
            elif word.startswith("."):
                self._directive(word.lower(), operands, found)
            elif _MNEMONIC.fullmatch(word.lower()) and (not operands or operands[0].isspace()):
                self._instruction(word.lower(), found)
            else:
                raise LoomlogError("syntax", "expected an instruction, a directive or a label", self._span(found))
        functions = list(self._functions.values())
        self._check_architecture(functions)
        ending = Ending(self._function, self._in_descriptor, self._has_metadata, self._is_for_hsa)
        check_whole(self._source, functions, self._declared, ending)
        for function in functions:
            function.figures = self._figures.get(function.name, {})
            _describe_launch(function, self._lists.get(function.name, {}))
            link(function, self._labels)
        self._locations.give_frames(self._source.text, self._labels)
        return Listing(self._source, functions, next(iter(self._targets), target))

    def _span(self, found: re.Match[str], group: str = "code") -> Span:
        return span_of(found, self._source, group)

    def _label(self, name: str, span: Span) -> None:
        if name in self._labels and not name.isdigit():
            raise LoomlogError("syntax", f"the label `{name}` is defined twice", span)
        self._labels[name] = self._locations.position
        if name in self._declared:
            self._open([Block(name, span)])
            self._locations.end()
        elif self._sections.is_code:
            (self._function.blocks if self._function else self._loose).append(Block(name, span))

    def _open(self, blocks: list[Block]) -> Function:
        name, span = blocks[0].name, blocks[0].span
        self._function = self._functions.setdefault(name, Function(name, span, []))
        self._function.blocks += blocks
        self._loose, self._described = [], None
        return self._function

    def _open_function(self, span: Span) -> Function:
        """If nothing declares one, a label names it, or else the file does."""
        if self._function:
            return self._function
        names = (block for block in self._loose if not block.name.startswith(".L") and not block.name.isdigit())
        first = next(names, Block(PurePath(self._source.name).stem, span))
        return self._open([first, *(block for block in self._loose if block is not first)])

    def _instruction(self, opcode: str, found: re.Match[str]) -> None:
        span = self._span(found)
        function = self._open_function(span)
        before = function.blocks[-1].instructions
        if before and ENDS_BLOCK.fullmatch(before[-1].opcode):
            function.blocks.append(Block("", span))
        instruction = Instruction(opcode, operands_of(found), found["comment"], span, self._is_inline)
        self._locations.add(instruction)
        function.blocks[-1].instructions.append(instruction)

    def _directive(self, name: str, operands: str, found: re.Match[str]) -> None:
        if name == ".loc":
            self._locations.start(operands, found["comment"])
        elif _RAW_CODE.fullmatch(name) or (_FILLER.fullmatch(name) and self._is_reached()):
            if self._function and self._sections.is_code:
                self._instruction(name, found)
        elif name == ".amdhsa_kernel":
            self._described, self._in_descriptor = self._kernel(operands.strip(), found), True
        elif name == ".end_amdhsa_kernel":
            self._described, self._in_descriptor = None, False
        elif name in (".amd_kernel_code_t", ".end_amd_kernel_code_t"):
            self._described = self._open_function(self._span(found)).name if name == ".amd_kernel_code_t" else None
        elif name == ".set":
            self._assign(*operands.partition(",")[::2])
        elif name.startswith(".amdhsa_"):
            self._state(self._described, name, operands.strip())
        elif name in sections.DIRECTIVES:
            self._sections.switch(name, operands)
        elif name == ".file":
            self._locations.file(operands)
        elif name == ".size" and self._function and (symbol := re.search(SYMBOL, operands)):
            self._function = None if unquoted(symbol[0]) == self._function.name else self._function
        elif name in TARGET_DIRECTIVES:
            self._is_for_hsa |= name == ".amdgcn_target" and "-amdhsa-" in operands
            self._target(operands, self._span(found))
        elif name.startswith(_EXPANDED):
            raise NotPlain("unsupported", f"`{name}` is not expanded", self._span(found))

    def _assign(self, symbol: str, value: str) -> None:
        if key := _OLD_DESCRIPTOR.get(symbol.strip()):
            self._state(self._described, key, value.strip())

    def _is_reached(self) -> bool:
        """Whether the instruction before runs on to here. If not, filler is only padding."""
        return self._function is not None and runs_on(self._function)

    def _kernel(self, operand: str, found: re.Match[str]) -> str:
        """LLVM writes this one name without quotes, so what looks like a comment may be the rest of it."""
        for written in (found["operands"][1:] + found["comment"], unquoted(operand)):
            if written in self._labels:
                return written
        if not re.fullmatch(SYMBOL, operand):
            advice = "put a name with other characters than letters, digits, `_`, `.` and `$` in double quotes"
            raise LoomlogError("syntax", "expected the name of a kernel", self._span(found), help=advice)
        return unquoted(operand)

    def _target(self, text: str, place: Span) -> None:
        if named := named_processor(text):
            self._targets.setdefault(named, place)
        if len(self._targets) > 1:
            (first, earlier), (second, _) = self._targets.items()
            message, advice = f"this file is for both {first} and {second}", "give each target a file of its own"
            raise LoomlogError("target", message, place, second, related=[Label(earlier, first)], help=advice)

    def _comment(self, text: str) -> None:
        if _INFO_COMMENT.fullmatch(text):
            self._described = next(reversed(self._functions), None)
        elif text.startswith(";;#ASM"):
            self._is_inline = text.startswith(";;#ASMSTART")
        elif figure := _FIGURE_COMMENT.fullmatch(text):
            self._state(self._described, figure[1], figure[2])

    def _metadata(self, found: re.Match[str]) -> None:
        document = self._span(found, "metadata")
        if not found["closed"]:
            place = Span(self._source, document.start - 1, document.start)
            raise LoomlogError("syntax", "the metadata has no `.end_amdgpu_metadata`: is the file cut short?", place)
        self._has_metadata = True
        for fields, lists in metadata_fields(document):
            if target := fields.get("amdhsa.target"):
                start = document.start + max(document.text.rfind(target), 0)
                self._target(target, Span(self._source, start, start + len(target)))
            symbol, name = fields.get(".symbol", "").removesuffix(".kd"), fields.get(".name")
            if symbol and symbol != (name or "").translate(_LINE_BREAKS):  # an assembler keeps those escapes
                name = symbol
            self._lists[name] = lists
            for key, value in fields.items():
                self._state(name, key, {"true": "1", "false": "0"}.get(value, value))

    def _state(self, function: str | None, key: str, value: str) -> None:
        """A figure that is an expression depends on code elsewhere, and is not known."""
        if function is not None and re.fullmatch(_INTEGER, value):
            self._figures.setdefault(function, {})[key] = int(value, 0)

    def _check_architecture(self, functions: list[Function]) -> None:
        instructions = [each for function in functions for block in function.blocks for each in block.instructions]
        is_amdgpu = self._targets or any(each.opcode.startswith(_AMDGPU_PREFIXES) for each in instructions)
        if instructions and not is_amdgpu:
            message = f"{self._source.name} is not AMDGPU assembly"
            advice = "compile for `amdgcn-amd-amdhsa`; with HIP, add `--cuda-device-only`"
            raise LoomlogError("unsupported", message, instructions[0].span, "no AMDGPU instruction", help=advice)
