"""`#include`, `#define` and `#if`, by pcpp. The expanded text keeps its files' names and line numbers."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from loomlog.datalog.language.expansions import Expansion, included, is_includable
from loomlog.datalog.language.lexer import MAX_INCLUDE_DEPTH
from loomlog.datalog.language.macro_lines import MacroLinesPreprocessor, Token, on_their_lines
from loomlog.diagnostics import LoomlogError, Source, Span


def preprocess(
    source: Source, folders: Sequence[Path], macros: Sequence[str], earlier: Mapping[bytes, str]
) -> Expansion:
    """A macro is `NAME` or `NAME=VALUE`. The `outputs` of an `earlier` expansion only save time."""
    preprocessor = _Preprocessor(source, earlier)
    for folder in folders:
        preprocessor.add_path(str(folder))
    for macro in ("RAM_DOMAIN_SIZE=64", *macros):
        name, equals, value = macro.partition("=")
        if not name.partition("(")[0].isidentifier():
            raise LoomlogError("datalog-preprocessor", f"`{macro}` is not a macro", help="write `NAME` or `NAME=VALUE`")
        preprocessor.define(f"{name} {value if equals else 1}")
    preprocessor.parse(source.text, source.name)
    try:
        tokens = list(iter(preprocessor.token, None))
    except (IndexError, AttributeError, TypeError):  # how pcpp fails on a directive that lacks its operand
        preprocessor.refuse("this directive is incomplete")
    pieces = [
        Source(preprocessor.file(stretch[0].source).name, on_their_lines(((t.lineno, t.value) for t in stretch), 1))
        for stretch in _stretches(tokens)
    ]
    is_dated = any(now in piece.text for now in preprocessor.date_and_time for piece in pieces)
    return Expansion(pieces, preprocessor.lookups, preprocessor.outputs, is_dated)


def _stretches(tokens: Iterable[Token]) -> list[list[Token]]:
    """Each is from one file. A file that is included again starts another."""
    stretches, path, line = list[list[Token]](), None, 0
    for token in tokens:
        if token.source != path or token.lineno <= line:
            stretches.append([])
        stretches[-1].append(token)
        path, line = token.source, token.lineno + token.value.count("\n")
    return stretches


class _Preprocessor(MacroLinesPreprocessor):
    def __init__(self, main: Source, earlier: Mapping[bytes, str]) -> None:
        super().__init__(earlier)
        self._main = main
        self._included: dict[str, Source] = {}
        self.lookups: list[tuple[str, Source | None]] = []
        self.date_and_time = [self.macros[name].value[0].value.strip('"') for name in ("__DATE__", "__TIME__")]

    def add_path(self, path: str) -> None:
        self.path.append(path)

    def file(self, path: str) -> Source:
        return self._included.get(os.path.abspath(path or ""), self._main)  # noqa: PTH100 (as pcpp names files)

    def _line(self, path: str, number: int) -> Span:
        source = self.file(path)
        lines = source.text.split("\n")[:number] or [""]
        end = len("\n".join(lines))
        return Span(source, end - len(lines[-1]), end)

    def refuse(self, message: str) -> NoReturn:
        self.on_error(self.lastdirective.source, self.lastdirective.lineno, message)

    def on_error(self, file: str, line: int, msg: str) -> NoReturn:
        raise LoomlogError("datalog-preprocessor", msg[:1].lower() + msg[1:], self._line(file, line))

    def on_file_open(self, is_system_include: bool, includepath: str) -> io.StringIO:
        if not is_includable(includepath):
            self.lookups.append((includepath, None))
            raise FileNotFoundError(includepath)
        place = self._line(self.lastdirective.source, self.lastdirective.lineno)
        if self.include_depth > MAX_INCLUDE_DEPTH:
            message = f"files are included more than {MAX_INCLUDE_DEPTH} deep"
            raise LoomlogError("limit", message, place, help="a file that includes itself needs `#pragma once`")
        source = self._included[includepath] = included(includepath, place)
        self.lookups.append((includepath, source))
        return io.StringIO(source.text)

    def on_directive_unknown(self, directive: Any, toks: list[Any], ifpassthru: bool, precedingtoks: object) -> bool:
        if directive.value == "error":
            self.refuse("#error " + "".join(token.value for token in toks).strip())
        if directive.value not in ("pragma", "warning", "line"):
            self.refuse(f"`#{directive.value}` is not a directive")
        return True
