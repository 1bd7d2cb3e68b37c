"""A finding as JSON holds it."""

import re
from typing import NamedTuple, NotRequired, TypedDict, cast

from loomlog.diagnostics import Diagnostic, Source, Span
from loomlog.files.sources import find_source, seconds_newer

_INSTRUCTION = re.compile(r"([a-z]+_\w+?)(?:_e32|_e64)?(?:\s|$)")
_ANNOTATIONS = re.compile(r"(?:;|//).*|,? ![\w.]+ !\d+| #\d+| loc\(.*|\btail (?=call)")
_NUMBERED_VALUE = re.compile(r"(%[\w.]*?[._]|%)\d+\b")
_LABEL = re.compile(r"\S+:")
_LONGEST_TEXT = 200


class Finding(NamedTuple):
    file: str  # the input, as it was given
    diagnostic: Diagnostic


class RelatedPlace(TypedDict):
    file: str
    line: int
    column: int
    message: str


class FindingRecord(TypedDict):
    """`source` is a line of the user's code, such as "kernels.py:35", and `source_text` is what stands there.

    `statement` is the line of IR without what a compiler numbers afresh, or the opcode if there is no `source`.
    """

    file: str
    line: NotRequired[int]
    column: NotRequired[int]
    severity: str
    code: str
    message: str
    function: NotRequired[str]
    source: NotRequired[str]
    source_text: NotRequired[str]
    statement: NotRequired[str]
    related: NotRequired[list[RelatedPlace]]
    notes: NotRequired[list[str]]
    help: NotRequired[str]


def record_of(path: str, diagnostic: Diagnostic) -> FindingRecord:
    """`path` is the input. The user's source file is read, if it can be found."""
    return _record(path, diagnostic, user_source(path, diagnostic))


def lasting_record(path: str, diagnostic: Diagnostic) -> FindingRecord:
    """Without the text of a source that may have been edited since, as it has between the two sides of a `diff`."""
    source = user_source(path, diagnostic)
    is_newer = source and diagnostic.origin and seconds_newer(source, diagnostic.origin, path)
    return _record(path, diagnostic, None if is_newer else source)


def _record(path: str, diagnostic: Diagnostic, source: Source | None) -> FindingRecord:
    labels, origin = diagnostic.labels, diagnostic.origin
    optional = {
        "function": diagnostic.function,
        "source": origin and str(origin),
        "source_text": origin and source and _compact(source.line(origin.line)),
        "statement": labels and _statement(labels[0].span, has_source=origin is not None),
        "related": [{**_place(span, path), "message": text} for span, text in labels[1:]],
        "notes": list(diagnostic.notes),
        "help": diagnostic.help,
    }
    record = {
        **(_place(labels[0].span, path) if labels else {"file": path}),
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        "message": diagnostic.message,
        **{key: value for key, value in optional.items() if value},
    }
    return cast(FindingRecord, record)


def user_source(path: str, diagnostic: Diagnostic) -> Source | None:
    """The file of the finding's origin, if it can be found and has that line."""
    if (origin := diagnostic.origin) is None or (source := find_source(origin, path)) is None:
        return None
    return source if 1 <= origin.line <= source.position(len(source.text))[0] else None


def _place(span: Span, given: str) -> dict[str, object]:
    line, column = span.position
    return {"file": given if span.source.name == "<stdin>" else span.source.name, "line": line, "column": column}


def _statement(span: Span, has_source: bool) -> str:
    """Which instructions a source line becomes is the compiler's choice, so their opcodes tell nothing."""
    line, column = span.position
    line_text = span.source.line(line)
    if instruction := _INSTRUCTION.match(line_text, column - 1):
        return "" if has_source else instruction[1]
    text = _compact(_NUMBERED_VALUE.sub(r"\1", _ANNOTATIONS.sub("", line_text)))
    return "label" if _LABEL.fullmatch(text) else text  # it may spell the function's name, which may change


def _compact(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_TEXT]
