"""Where each instruction is: in the user's text, which LLVM has reformatted, and in the kernel's own source."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache

from loomlog.diagnostics import Frame, Source, Span
from loomlog.frontend.llvm.descriptors import WIDENED
from loomlog.frontend.llvm.ir import Function, Instruction, Module
from loomlog.frontend.llvm.words import NAME, blanked, node_fields, plain_name
from loomlog.frontend.subject import MOST_FRAMES, Frames

_WITHOUT_RESULT = "store|br|ret|switch|fence|unreachable|indirectbr|resume|invoke|callbr|call"
_DEFINITION = re.compile(rf'^[ \t]*define\s(?>"[^"]*"|[^@"])*+(?P<name>@{NAME})', re.MULTILINE)
_INSTRUCTION = re.compile(
    rf"\n[ \t]*(?:{NAME}:[ \t]*)?(?P<text>(?:%{NAME}\s*=|(?:\w*tail )?(?P<word>{_WITHOUT_RESULT})(?![-\w$.:]))"
    r'(?>"[^"\n]*"|[^\n"]+)*+)'
)
_END = re.compile(r"\n[ \t]*\}")
_LOCAL = re.compile(rf"%{NAME}")


def locate(module: Module, source: Source) -> None:
    """Gives a span in `source` to each function, argument and instruction."""
    functions = {function.name: function for function in module.functions}
    code = blanked(source.text)
    starts = list(_DEFINITION.finditer(code))
    for token, end in zip(starts, [*(token.start() for token in starts[1:]), len(source.text)], strict=False):
        if function := functions.get(plain_name(token["name"])):
            function.span = Span(source, *token.span("name"))
            _locate_in(function, source, code, token.end(), end)
    for function in functions.values():
        function.span = function.span or Span(source, 0, 0)
        for instruction in function.instructions():
            instruction.span = instruction.span or function.span


def first_place(source: Source, *patterns: str) -> Span | None:
    """Where the first of the `patterns` that is in the text is, comments aside."""
    code = blanked(source.text)
    found = next(filter(None, (re.search(pattern, code) for pattern in patterns)), None)
    return Span(source, *found.span()) if found else None


def _locate_in(function: Function, source: Source, code: str, start: int, end: int) -> None:
    closing = _END.search(code, start, end)
    written = list(_INSTRUCTION.finditer(code, start, closing.start() if closing else end))
    header = _LOCAL.finditer(code, start, written[0].start() if written else end)
    places = {name[0]: Span(source, *name.span()) for name in header}
    for argument in function.arguments:
        argument.span = places.get(argument.name, function.span)
    instructions = [instruction for instruction in function.instructions() if not instruction.is_record]
    if code.find(WIDENED, start, end) < 0:
        instructions = [each for each in instructions if not (each.result and each.result.name.startswith(WIDENED))]
    for instruction, position in _pairs(instructions, [found["word"] or "=" for found in written]):
        first, text = written[position].start("text"), written[position]["text"]
        instruction.span = Span(source, first, first + len(text.rstrip()))


def _pairs(instructions: list[Instruction], written: list[str]) -> Iterator[tuple[Instruction, int]]:
    """The lists differ if a line has several instructions, or LLVM upgraded an old call to none or to several."""
    if len(instructions) == len(written):
        yield from zip(instructions, range(len(written)), strict=True)
        return
    read = ["=" if each.result else "call" if each.callee else each.opcode for each in instructions]
    for _, first, last, other_first, other_last in SequenceMatcher(None, read, written, len(read) > 2000).get_opcodes():
        for offset, instruction in enumerate(instructions[first:last] if written else ()):
            yield instruction, max(0, min(other_first + offset, other_last - 1))


class DebugLocations:
    def __init__(self, module: Module) -> None:
        self._definitions = module.definitions
        self.fields, self._frames = cache(self._read_fields), cache(self._read_frames)

    def frames(self, instruction: Instruction) -> Frames:
        return self._frames(instruction.metadata.get("!dbg", ""))

    def frame_in(self, node: str, line: int, column: int) -> Frame | None:
        """In the file of a scope or a variable."""
        scope = self.fields(node)
        while "file" not in scope and "scope" in scope:
            scope = self.fields(scope["scope"])
        if not (file := self.fields(scope.get("file", ""))).get("filename"):
            return None
        checksum = file["checksum"].lower() if file.get("checksumkind") == "CSK_MD5" else ""
        return Frame(file.get("directory", ""), file["filename"], line, column, checksum)

    def _read_fields(self, node: str) -> dict[str, str]:
        return node_fields(self._definitions.get(node, ""))

    def _read_frames(self, node: str) -> Frames:
        frames: list[Frame] = []
        while "scope" in (location := self.fields(node)) and len(frames) < MOST_FRAMES:
            line, column = int(location.get("line", 0)), int(location.get("column", 0))
            if not (frame := self.frame_in(location["scope"], line, column)):
                break
            frames.append(frame)
            node = location.get("inlinedAt", "")
        return tuple(frames)
