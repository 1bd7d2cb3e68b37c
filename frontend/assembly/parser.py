"""Gathers statements into functions. Operands stay text, and nothing here knows what an instruction does."""

import re
from pathlib import PurePath

from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.frontend.assembly.blocks import ENDS_BLOCK, link
from loomlog.frontend.assembly.ending import Ending, check_whole
from loomlog.frontend.assembly.listing import Block, Function, Instruction, Listing
from loomlog.frontend.assembly.statements import STRING, SYMBOL, kernel_metadata, statements, unquoted
from loomlog.frontend.subject import Origin

_INTEGER = r"(?:0[xX][0-9a-fA-F]{1,8}|0|[1-9][0-9]{0,9})"
_FIGURE_COMMENT = re.compile(rf"; (\w+) ?[:=] ({_INTEGER})(?: bytes.*|\s*)")
_INFO_COMMENT = re.compile(r"; (?:Kernel|Function) info:\s*")
_DECLARATION = re.compile(rf"^[ \t]*\.(?:type[ \t]+({SYMBOL})[ \t,]*[@%]function|amdhsa_kernel[ \t]+({SYMBOL}))", re.M)
_PROCESSOR = re.compile(r"-(gfx[0-9a-z]+(?:-[0-9]+)?(?:-generic)?)")
_LOCATION = re.compile(r"\s+([0-9]{1,9})\s+([0-9]{1,9})(?:\s+([0-9]{1,9}))?")
_MNEMONIC = re.compile(r"[a-z][a-z0-9_]{0,99}")
_AMDGPU_PREFIXES = ("s_", "v_", "ds_", "global_", "flat_", "scratch_", "buffer_", "tbuffer_", "image_")
_EXPANDED = (".macro", ".rept", ".irp", ".if", ".include")
_RAW_CODE = (".long", ".int", ".word", ".quad", ".byte", ".short", ".inst", ".4byte", ".8byte")


def parse(source: Source, target: str | None = None) -> Listing:
    """`target` is the processor to assume if the text names none."""
    return _Parser(source).listing(target)


class _Parser:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._declared = {unquoted(typed or kernel) for typed, kernel in _DECLARATION.findall(source.text)}
        self._functions: dict[str, Function] = {}
        self._labels: set[str] = set()
        self._figures: dict[str, dict[str, int]] = {}
        self._files: dict[str, str] = {}
        self._processor: str | None = None
        self._origin: Origin | None = None
        self._function: Function | None = None  # the one that is open
        self._loose: list[Block] = []  # the labels since the last function ended
        self._described: str | None = None  # the function that comments and directives give figures for
        self._is_text, self._is_inline = True, False
        self._in_descriptor = self._has_metadata = False

    def listing(self, target: str | None) -> Listing:
        for found in statements(self._source):
            word, operands = found["word"], found["operands"]
            if found["label"]:
                self._label(unquoted(found["label"]), self._span(found, "label"))
            elif found["metadata"] is not None:
                self._metadata(found)
            elif not found["code"]:
                self._comment(found["comment"] or "")
            elif word and operands.lstrip().startswith("="):
                continue
            elif word.startswith("."):
                self._directive(word.lower(), operands, found)
            elif _MNEMONIC.fullmatch(word.lower()) and (not operands or operands[0].isspace()):
                self._instruction(word.lower(), found)
            else:
                raise LoomlogError("syntax", "expected an instruction, a directive or a label", self._span(found))
        functions = list(self._functions.values())
        self._check_architecture(functions)
        ending = Ending(self._function, self._in_descriptor, self._has_metadata)
        check_whole(self._source, functions, self._declared, ending)
        for function in functions:
            function.figures = self._figures.get(function.name, {})
            link(function, self._labels)
        return Listing(self._source, functions, self._processor or target)

    def _span(self, found: re.Match[str], group: str = "code") -> Span:
        return Span(self._source, found.start(group), found.start(group) + len(found[group].rstrip()))

    def _label(self, name: str, span: Span) -> None:
        if name in self._labels and not name.isdigit():
            raise LoomlogError("syntax", f"the label `{name}` is defined twice", span)
        self._labels.add(name)
        if name in self._declared:
            self._open([Block(name, span)])
        elif self._is_text:
            (self._function.blocks if self._function else self._loose).append(Block(name, span))

    def _open(self, blocks: list[Block]) -> Function:
        name, span = blocks[0].name, blocks[0].span
        self._function = self._functions.setdefault(name, Function(name, span, []))
        self._function.blocks += blocks
        self._loose, self._origin, self._described = [], None, None
        return self._function

    def _instruction(self, opcode: str, found: re.Match[str]) -> None:
        span, origin = self._span(found), self._origin
        function = self._function
        if function is None:  # nothing declares it, so a label names it, or else the file does
            names = (block for block in self._loose if not block.name.startswith(".L") and not block.name.isdigit())
            first = next(names, Block(PurePath(self._source.name).stem, span))
            function = self._open([first, *(block for block in self._loose if block is not first)])
        before = function.blocks[-1].instructions
        if before and ENDS_BLOCK.fullmatch(before[-1].opcode):
            function.blocks.append(Block("", span))
        instruction = Instruction(opcode, found["operands"], found["comment"], span, origin, self._is_inline)
        function.blocks[-1].instructions.append(instruction)

    def _directive(self, name: str, operands: str, found: re.Match[str]) -> None:
        if name == ".loc" and (location := _LOCATION.match(operands)):
            file, line = self._files.get(location[1]), int(location[2])
            self._origin = Origin(file, line, int(location[3] or 0)) if file and line else None
        elif name in _RAW_CODE:
            if self._function and self._is_text:
                self._instruction(name, found)
        elif name == ".amdhsa_kernel":
            self._described, self._in_descriptor = unquoted(operands.strip()), True
        elif name == ".end_amdhsa_kernel":
            self._described, self._in_descriptor = None, False
        elif name.startswith(".amdhsa_"):
            self._state(self._described, name, operands.strip())
        elif name in (".text", ".section", ".data", ".rodata", ".bss"):
            self._is_text = name == ".text" or operands.lstrip(' \t"').startswith(".text")
        elif name == ".file" and (numbered := re.match(rf"\s+([0-9]+)(?:\s+({STRING})){{1,2}}", operands)):
            self._files[numbered[1]] = unquoted(numbered[2])
        elif name == ".size" and self._function and (symbol := re.search(SYMBOL, operands)):
            self._function = None if unquoted(symbol[0]) == self._function.name else self._function
        elif name == ".amdgcn_target" and (processor := _PROCESSOR.search(operands)):
            self._processor = processor[1]
        elif name.startswith(_EXPANDED):
            advice = "give the text that `llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=TARGET` prints for this file"
            raise LoomlogError("unsupported", f"`{name}` is not expanded", self._span(found), help=advice)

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
        for fields in kernel_metadata(document):
            name = fields.get(".symbol", "").removesuffix(".kd") or fields.get(".name")
            for key, value in fields.items():
                self._state(name, key, {"true": "1", "false": "0"}.get(value, value))

    def _state(self, function: str | None, key: str, value: str) -> None:
        """A figure that is an expression depends on code elsewhere, and is not known."""
        if function is not None and re.fullmatch(_INTEGER, value):
            self._figures.setdefault(function, {})[key] = int(value, 0)

    def _check_architecture(self, functions: list[Function]) -> None:
        instructions = [each for function in functions for block in function.blocks for each in block.instructions]
        is_amdgpu = self._processor or any(each.opcode.startswith(_AMDGPU_PREFIXES) for each in instructions)
        if instructions and not is_amdgpu:
            message = f"{self._source.name} is not AMDGPU assembly"
            advice = "compile for `amdgcn-amd-amdhsa`; with HIP, add `--cuda-device-only`"
            raise LoomlogError("unsupported", message, instructions[0].span, "no AMDGPU instruction", help=advice)
