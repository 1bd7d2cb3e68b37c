"""`expected-error` and its kin, against what `check` finds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from loomlog.diagnostics import Diagnostic, Label
from loomlog.expectations.comments import Comments, Expected, failure


class _Seen(NamedTuple):
    """What one comment can expect."""

    severity: str
    code: str
    message: str
    finding: Diagnostic

    def fits(self, expected: Expected) -> bool:
        is_worded = expected.text == self.code or bool(expected.pattern.search(self.message))
        return is_worded and expected.severity == self.severity


def finding_failures(comments: Comments, findings: Sequence[Diagnostic]) -> Iterator[Diagnostic]:
    """Notes need not be expected, and nor need remarks that are on no line of the file, such as about compiled code."""

    def line_of(labels: Sequence[Label]) -> int | None:
        return labels[0].span.position[0] if labels and labels[0].span.source.name == comments.source.name else None

    seen: dict[int | None, list[_Seen]] = defaultdict(list)
    for each in findings:
        seen[line := line_of(each.labels)].append(_Seen(each.severity, each.code, each.message, each))
        seen[line] += [_Seen("note", "", note, each) for note in (*each.notes, each.help) if note]
        for label in each.labels:
            seen[line_of([label])] += [_Seen("note", "", label.text, each)] * bool(label.text)
    expected_at = defaultdict(list)
    for expected in comments.expected:
        expected_at[expected.line].append(expected)
        if not any(each.fits(expected) for each in seen[expected.line]):
            place = "off the file's lines" if expected.line is None else f"on line {expected.line}"
            yield failure(f"there is no such {expected.severity} {place}", expected.span)
    for line, here in seen.items():
        for one in here:
            is_optional = one.severity == "note" or (one.severity == "remark" and line is None)
            if not is_optional and not any(map(one.fits, expected_at[line])):
                message = f"nothing expects {one.severity}[{one.code}]: {one.message}"
                yield replace(one.finding, severity="error", code="test", message=message, help=None)
