"""Diagnostics as the page lists them: each under its kernel, and tied to the rows that it is about."""

from collections.abc import Sequence
from typing import NamedTuple

from loomlog.diagnostics import SEVERITIES, Diagnostic, Label
from loomlog.questions.codes import ON_REQUEST
from loomlog.reports.page.code import Code

_LONGEST_QUOTE = 160


class Mark(NamedTuple):
    """A label. One that is at no `row`, as in LLVM IR, has only its `place` and its `quote` to show."""

    row: int | None
    place: str
    quote: str
    text: str


class Finding(NamedTuple):
    severity: str
    code: str
    message: str
    origin: str | None
    marks: list[Mark]
    notes: Sequence[str]
    help: str | None


def findings_of(name: str, code: Code | None, diagnostics: Sequence[Diagnostic]) -> list[Finding]:
    """Those in the function `name`, and those about its whole file. The gravest come first."""
    rows = {start: row for row, start in reversed([*enumerate(code.starts if code else ())])}

    def mark(label: Label) -> Mark:
        quote = label.span.text.partition("\n")[0][:_LONGEST_QUOTE]
        return Mark(rows.get((label.span.source.name, label.span.start)), str(label.span), quote, label.text)

    def finding(found: Diagnostic) -> Finding:
        origin, marks = str(found.origin) if found.origin else None, [*map(mark, dict.fromkeys(found.labels))]
        return Finding(found.severity, found.code, found.message, origin, marks, found.notes, found.help)

    own = (each for each in diagnostics if each.function in (name, None))
    return [*map(finding, sorted(own, key=_gravity))]


def _gravity(found: Diagnostic) -> tuple[int, bool]:
    """Remarks on speed come before those on what was checked."""
    return SEVERITIES.index(found.severity), found.code not in ON_REQUEST
