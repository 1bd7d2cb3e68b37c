"""Where each instruction is: in the user's text, which LLVM has reformatted, and in the kernel's own source."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache

from loomlog.diagnostics import Source, Span
from loomlog.frontend.llvm.ir import Function, Instruction, Module
from loomlog.frontend.llvm.words import NAME, plain_name, unescaped
from loomlog.frontend.subject import Origin

_WITHOUT_RESULT = "store|br|ret|switch|fence|unreachable|indirectbr|resume|invoke|callbr|call|tail|musttail|notail"
_DEFINITION = re.compile(rf'"[^"]*"|;.*|define(?<![-\w$.%@!]define)\s(?:"[^"]*"|;.*|[^@";])*+(?P<name>@{NAME})')
_FIRST_LINE = re.compile(r'(?:"[^"]*"|[^;\n"]+)*')
_TOKEN = re.compile(
    rf"(?P<local>%{NAME})(?P<assigns>\s*=\s*(?:\w*tail\s+)?\w+)?"
    rf'|[@!$#]{NAME}|;.*|"[^"]*"|(?<![-\w$.])(?P<start>\w*tail\s+call|{_WITHOUT_RESULT})(?![-\w$.:])|[{{}}]'
)
_FIELD = re.compile(r'(\w+): (?:"([^"]*)"|([^,)]*))')


def locate(module: Module, source: Source) -> None:
    """Gives a span in `source` to each function, argument and instruction."""
    functions = {function.name: function for function in module.functions}
    starts = [token for token in _DEFINITION.finditer(source.text) if token["name"]]
    for token, end in zip(starts, [*(token.start() for token in starts[1:]), len(source.text)], strict=False):
        if function := functions.get(plain_name(token["name"])):
            function.span = Span(source, *token.span("name"))
            _locate_in(function, source, token.end(), end)
    for function in functions.values():
        function.span = function.span or Span(source, 0, 0)
        for instruction in function.instructions():
            instruction.span = instruction.span or function.span


def _locate_in(function: Function, source: Source, start: int, end: int) -> None:
    arguments = {argument.name: argument for argument in function.arguments}
    written: list[tuple[str, int]] = []
    depth = 0
    for token in _TOKEN.finditer(source.text, start, end):
        if token["assigns"] or token["start"]:
            written.append(("=" if token["assigns"] else token[0].split()[-1], token.start()))
        elif token["local"] in arguments:
            arguments.pop(token["local"]).span = Span(source, *token.span())
        elif token[0] in "{}":
            depth += 1 if token[0] == "{" else -1
            if written and depth <= 0:
                end = token.start()
                break
    instructions = [instruction for instruction in function.instructions() if not instruction.is_record]
    for instruction, position in _pairs(instructions, [kind for kind, _ in written]):
        first, limit = written[position][1], written[position + 1][1] if position + 1 < len(written) else end
        line = _FIRST_LINE.match(source.text, first, limit)
        instruction.span = Span(source, first, first + len(line[0].rstrip() if line else ""))


def _pairs(instructions: list[Instruction], written: list[str]) -> Iterator[tuple[Instruction, int]]:
    """LLVM upgrades some old calls to none or to several instructions, and then the two lists differ."""
    if len(instructions) == len(written):
        yield from zip(instructions, range(len(written)), strict=True)
        return
    read = ["=" if each.result else "call" if each.callee else each.opcode for each in instructions]
    for _, first, last, other_first, other_last in SequenceMatcher(None, read, written, len(read) > 2000).get_opcodes():
        for offset, instruction in enumerate(instructions[first:last] if written else ()):
            yield instruction, max(0, min(other_first + offset, other_last - 1))


class Origins:
    """An inlined instruction has the line that it was written on, not that of the call."""

    def __init__(self, module: Module) -> None:
        self._definitions = module.definitions
        self._fields = cache(self._read_fields)

    def _read_fields(self, node: str) -> dict[str, str]:
        found = _FIELD.findall(self._definitions.get(node, ""))
        return {key: unescaped(quoted) or bare for key, quoted, bare in found}

    def of(self, instruction: Instruction) -> Origin | None:
        location = self._fields(instruction.metadata.get("!dbg", ""))
        if location.get("line", "0") == "0":
            return None
        scope = self._fields(location["scope"])
        while "file" not in scope and "scope" in scope:
            scope = self._fields(scope["scope"])
        file = self._fields(scope.get("file", "")).get("filename")
        return Origin(file, int(location["line"]), int(location.get("column", 0))) if file else None
