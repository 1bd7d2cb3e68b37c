"""Which findings of one run are those of another, though lines, registers and numbers have changed."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from loomlog.diagnostics import SEVERITIES
from loomlog.findings.records import FindingRecord

OF_WHOLE_FUNCTION = ("spill",)  # their place is only where they show best
_TRAILING_COMMENT = re.compile(r""" (?:#|//)[^"']*$""")


def unmatched(
    old: Sequence[FindingRecord], new: Sequence[FindingRecord]
) -> tuple[list[FindingRecord], list[FindingRecord]]:
    """Those that are gone, and those that were added. Each old finding stands for one new one at most.

    Both sides are of one function, which the caller has paired: names of functions and files are not compared.
    """
    pairs = dict(paired(old, new))
    taken = {*pairs.values()}
    gone = [each for position, each in enumerate(old) if position not in pairs]
    return gone, [each for position, each in enumerate(new) if position not in taken]


def paired(old: Sequence[FindingRecord], new: Sequence[FindingRecord]) -> Iterator[tuple[int, int]]:
    """The positions of each old finding and of the new one that it stands for."""
    gone = dict(sorted(enumerate(old), key=lambda each: -_rank(each[1])))
    added = dict(sorted(enumerate(new), key=lambda each: _rank(each[1])))  # the gravest take the mildest that will do
    for likeness in _LIKENESSES:
        alike = defaultdict(list)
        for position, record in gone.items():
            alike[record["code"], likeness(record)].append(position)
        for position, record in list(added.items()):
            candidates = alike[record["code"], likeness(record)]
            if (partner := next((each for each in candidates if _covers(old[each], record)), None)) is not None:
                candidates.remove(partner)
                del gone[partner], added[position]
                yield partner, position


def statement_of(record: FindingRecord) -> str:
    """The best text by which its place is known, or none."""
    if record["code"] in OF_WHOLE_FUNCTION:
        return ""
    return _TRAILING_COMMENT.sub("", record.get("source_text", "")) or record.get("statement", "")


def _covers(old: FindingRecord, new: FindingRecord) -> bool:
    if _rank(new) < _rank(old):
        return False
    if "source_text" in old and "source_text" in new:
        return statement_of(old) == statement_of(new)
    is_told_apart = "statement" in old and "statement" in new and old["statement"] != new["statement"]
    return not is_told_apart or old["code"] in OF_WHOLE_FUNCTION


def _rank(record: FindingRecord) -> int:
    """The gravest have the lowest. A saved record may have any severity."""
    return (*SEVERITIES, record["severity"]).index(record["severity"])


def _line(record: FindingRecord) -> object:
    return record.get("source") or record.get("line")


def _wording(record: FindingRecord) -> str:
    return re.sub(r"`[^`]*`|\d+", "", record["message"])


# Where several findings could be the same one, the most alike are paired first.
_LIKENESSES: tuple[Callable[[FindingRecord], Hashable], ...] = (
    lambda record: (statement_of(record), record["severity"], _line(record), record["message"]),
    lambda record: (statement_of(record), record["severity"], record["message"]),
    lambda record: (statement_of(record), record["severity"], _line(record)),
    lambda record: (statement_of(record), record["severity"], _wording(record)),
    statement_of,
    _line,
    lambda _: None,
)
