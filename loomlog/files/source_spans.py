"""Turns the lines and columns that a compiler names into spans of the user's source files."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from loomlog.diagnostics import AbsentSource, Frame, Source, Span
from loomlog.files.sources import find_source, with_plain_lines

_TOKEN = re.compile(r"(?P<word>(?:(?<![\w)\]])\*+)?\w+(?:::\w+)*)|<<=?|>>=?|\+\+|--|->|&&|\|\||[-+*/%&|^<>=!]=|\S|")
_BRACKET = re.compile(r"[][()]")


class SourceFiles:
    """For the input `beside`. `known` has the files that need not be looked for, by the compiler's names."""

    def __init__(self, beside: str, known: Mapping[str, Source] = {}, *, has_mark: bool = False) -> None:
        self._beside, self._has_mark = beside, has_mark
        self._known = {_real("", name): source for name, source in known.items()}
        self._absent = cache(lambda name: AbsentSource(name, ""))
        self._found, self._real = cache(find_source), cache(_real)

    def _source(self, frame: Frame) -> Source:
        anywhere = frame._replace(line=0, column=0) if frame.checksum else frame
        source = self._known.get(self._real(frame.folder, frame.file)) or self._found(anywhere, self._beside)
        is_inside = source and frame.line <= source.position(len(source.text))[0]
        return source if source and is_inside else self._absent(frame.file)

    def span(self, frame: Frame) -> Span:
        """Of the token there. A name takes the subscripts or arguments that follow it."""
        source = self._source(frame := frame._replace(line=max(frame.line, 1)))
        start = source.offset(frame.line)
        if isinstance(source, AbsentSource):
            start += min(max(frame.column, 1), source.COLUMNS) - 1
            return Span(source, start, start)
        line = source.line(frame.line)
        mark = len(BOM_UTF8) * (self._has_mark and frame.line == 1 and source in self._known.values())
        before = line.encode()[: max(frame.column - 1 - mark, 0)].decode(errors="ignore")  # a column counts bytes
        first = max(len(before), len(line) - len(line.lstrip()))
        return Span(source, start + first, start + _end_of_token(line, first))

    def span_of_name(self, frame: Frame, name: str) -> Span:
        """Of a declaration, which has no column."""
        span = self.span(frame)
        word = re.compile(rf"(?<!\w){re.escape(name.partition('<')[0] or name)}(?!\w)")
        line_end = span.source.offset(frame.line) + len(span.source.line(frame.line))
        found = word.search(span.source.text, span.start, line_end) if span.source.text else None
        return Span(span.source, *found.span()) if found else span


def source_of(name: str, data: bytes) -> Source:
    """A compiler takes any bytes in a comment or a string."""
    return Source(name, with_plain_lines(data).decode(errors="replace"))


def _real(folder: str, file: str) -> str:
    with suppress(OSError, ValueError):  # the working folder may be gone, and a name may have a null byte
        return os.path.realpath(os.path.join(folder, file))  # noqa: PTH118
    return file


def _end_of_token(line: str, start: int) -> int:
    token = _TOKEN.match(line, start)
    assert token
    end, depth = token.end(), 0
    for bracket in _BRACKET.finditer(line, end) if token["word"] else ():
        if not depth and (bracket.start() != end or bracket[0] in ")]"):
            break
        depth += 1 if bracket[0] in "([" else -1
        end = end if depth else bracket.end()
    return end
