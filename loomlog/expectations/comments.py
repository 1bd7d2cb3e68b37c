"""Reads the comments of a test, which start with `//` or `;`.

    // flags: --assume-noalias             how the file is read and checked
    // expect: may_alias(%a, %b)           the goal has an answer
    // expect-not: effect(@below, _)       the goal has none
    // expected-warning @+1 {{is never}}   as in MLIR's own tests

`@+N` and `@-N` count lines from the comment, and `@above` and `@below` are the nearest lines of code.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from loomlog.diagnostics import Diagnostic, Label, Source, Span

RELATIVE_LINE = r"[+-][0-9]{1,9}|above\b|below\b"

_DIRECTIVES = ("expect", "expect-not", "flags")
_MARKER = r"//|;|^\s*#\s"
_BEFORE_COMMENT = re.compile(rf'(?>"(?>[^"\\]|\\.)*+"|(?!{_MARKER}).)*+(?={_MARKER})')
_DIRECTIVE = re.compile(rf"(?:{_MARKER})\s*({'|'.join(_DIRECTIVES)}):\s*(.*?)\s*$")
_EXPECTED = re.compile(
    rf"""expected-(?P<severity>error|warning|remark|note)(?P<re>-re)?\s*(?:@(?P<line>{RELATIVE_LINE}|unknown))?\s*
    \{{\{{(?P<text>.*?)\}}\}}(?=\s*$|[^}}]*expected-|[^}}]*$)""",
    re.VERBOSE,
)
_SLIP = re.compile(
    r"""(?i: ^\W*expect(?:[-_ ]?not)?\s*(?::|!?\w+\() | \bexpect(?:-not)?: | ^\W*flags\s*:\s*-
           | ^\W*expect(?:ed)?[-_](?:error|warning|remark|note)\b | \bexp\w+[-_ ]\w+\s*(?:@\S+)?\s*\{\{ )
        | ^[a-z-]+:\s*!?\w+\([%@_]""",
    re.VERBOSE,
)


class Directive(NamedTuple):
    name: str
    text: str
    span: Span

    @property
    def line(self) -> int:
        return self.span.position[0]


class Expected(NamedTuple):
    """A finding, or as a "note" one of its other places. `line` is None for one that is on no line of the file."""

    severity: str
    line: int | None
    text: str
    pattern: re.Pattern[str]
    span: Span


def failure(message: str, span: Span, *notes: str, help: str | None = None) -> Diagnostic:
    return Diagnostic("error", "test", message, [Label(span)], notes, help)


class Comments:
    """`slips` are the comments that are nearly expectations: none may pass for prose."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.directives, self.expected, self.slips = list[Directive](), list[Expected](), list[Diagnostic]()
        self.code_lines: list[int] = []
        comments = []
        for number, line in enumerate(re.finditer("^.*", source.text, re.MULTILINE), 1):
            before = _BEFORE_COMMENT.match(line[0])
            self.code_lines += [number] * bool((before[0] if before else line[0]).strip())
            comments += [Span(source, line.start() + before.end(), line.end())] if before else []
        for comment in comments:
            self._read(comment)

    def _read(self, comment: Span) -> None:
        def part(found: re.Match[str]) -> Span:
            return Span(self.source, comment.start + found.start(), comment.start + found.end())

        if found := _DIRECTIVE.search(comment.text):
            self.directives.append(Directive(found[1], found[2], part(found)))
            return
        for found in _EXPECTED.finditer(comment.text):
            line = None if found["line"] == "unknown" else self.line_from(comment.position[0], found["line"] or "+0")
            try:
                pattern = _pattern(found["text"], bool(found["re"]))
                self.expected.append(Expected(found["severity"], line, found["text"], pattern, part(found)))
            except re.error as error:
                self.slips.append(failure(f"this is no regular expression: {error}", part(found)))
        if any(map(_is_slip, re.split(f"{_MARKER}|#", _EXPECTED.sub("", comment.text)))):
            advice = "write `expect: GOAL`, `expect-not: GOAL`, `expected-warning @+1 {{text}}` or `flags: ...`"
            self.slips.append(failure("this comment is not quite an expectation", comment, help=advice))

    def line_from(self, line: int, relative: str) -> int:
        code = self.code_lines
        if relative == "above":
            return code[at - 1] if (at := bisect_left(code, line)) else line
        if relative == "below":
            return code[at] if (at := bisect_right(code, line)) < len(code) else line
        return line + int(relative)

    def named(self, *names: str) -> Iterator[Directive]:
        return (each for each in self.directives if each.name in names)


def _pattern(text: str, has_patterns: bool) -> re.Pattern[str]:
    """After `-re`, what is in a further pair of `{{ }}` is a regular expression."""
    pieces = re.split(r"\{\{(.*?\}*)\}\}", text) if has_patterns else [text]
    return re.compile("".join(f"(?:{piece})" if at % 2 else re.escape(piece) for at, piece in enumerate(pieces)))


def _is_slip(comment: str) -> bool:
    label = re.match(r"\W*([\w -]+):\s*(?:-|!?\w+\()", comment)
    return bool(
        _SLIP.search(comment.strip()) or (label and get_close_matches(label[1].lower(), _DIRECTIVES, cutoff=0.75))
    )
