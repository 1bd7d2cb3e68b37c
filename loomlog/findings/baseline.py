"""Which findings a baseline accepts. An entry stands for one finding in each variant of a kernel."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple, cast

from loomlog.findings.matching import OF_WHOLE_FUNCTION, paired, statement_of
from loomlog.findings.places import Places, stable_function
from loomlog.findings.records import Finding, FindingRecord, record_of

_KEYS = ("file", "function", "line", "source_text", "statement", "severity", "code", "message")


class Comparison(NamedTuple):
    new: list[Finding]
    accepted: int
    unused: list[FindingRecord]  # entries that no finding needed


class _Variant(NamedTuple):
    """What one function of one input has in one file. `positions` has the findings that each entry was made of."""

    file: str
    function: str
    entries: list[FindingRecord]
    positions: list[list[int]]


class _Entries:
    def __init__(self, entries: Iterable[FindingRecord] = ()) -> None:
        self.all: list[FindingRecord] = []
        self._by_function: dict[str, list[int]] = defaultdict(list)  # those with a wildcard are under "*"
        for entry in entries:
            self.add(entry)

    def add(self, entry: FindingRecord) -> None:
        function = entry.get("function", "")
        self._by_function["*" if "*" in function else function].append(len(self.all))
        self.all.append(entry)

    def accepting(self, variant: _Variant) -> dict[int, int]:
        """For each of the variant's entries that one of these accepts, the position of that one."""
        near = [*self._by_function[variant.function], *self._by_function["*"]]
        near = [position for position in near if _applies(self.all[position], variant)]
        pairs = paired([self.all[position] for position in near], variant.entries)
        return {new: near[old] for old, new in pairs}


def compared(entries: Sequence[FindingRecord], findings: Sequence[Finding]) -> Comparison:
    baseline, accepted, used = _Entries(entries), set[int](), set[int]()
    for variant in _variants(findings):
        for own, position in baseline.accepting(variant).items():
            accepted.update(variant.positions[own])
            used.add(position)
    new = [each for position, each in enumerate(findings) if position not in accepted]
    return Comparison(new, len(accepted), [each for position, each in enumerate(entries) if position not in used])


def renewed(
    entries: Sequence[FindingRecord], findings: Sequence[Finding], stays: Callable[[FindingRecord], bool]
) -> list[FindingRecord]:
    """Entries that accept all the `findings`. An old one is unchanged if it is needed, or if it `stays`."""
    baseline, used = _Entries(entries), set[int]()
    for variant in sorted(_variants(findings), key=lambda each: json.dumps(each.entries)):  # not in a hash's order
        accepting = baseline.accepting(variant)
        used.update(accepting.values())
        for own, entry in enumerate(variant.entries):
            if own not in accepting:
                used.add(len(baseline.all))
                baseline.add(entry)
    kept = (entry for position, entry in enumerate(baseline.all) if position in used or stays(entry))
    return sorted(kept, key=_order)


def _order(entry: FindingRecord) -> tuple[object, ...]:
    place = entry["file"], entry.get("function", ""), entry.get("line", 0), statement_of(entry)
    return *place, entry["code"], entry["severity"], entry.get("message", "")


def _variants(findings: Sequence[Finding]) -> Iterable[_Variant]:
    places, variants, seen = Places(), dict[object, _Variant](), dict[str, list[int]]()
    for position, finding in enumerate(findings):
        record = record_of(*finding)
        positions = seen.setdefault(json.dumps([finding.file, record]), [])  # an input may be given twice
        positions.append(position)
        if len(positions) == 1:
            file, function = places.stable_file(finding), record.get("function", "")
            variant = variants.setdefault((finding.file, file, function), _Variant(file, function, [], []))
            variant.entries.append(_entry(finding, record, file))
            variant.positions.append(positions)
    return variants.values()


def _entry(finding: Finding, record: FindingRecord, file: str) -> FindingRecord:
    """It has a line only for want of a text, since lines move."""
    origin, folder = finding.diagnostic.origin, os.path.dirname(finding.file)  # noqa: PTH120, which keeps its spelling
    entry: dict[str, object] = {
        **record,
        "file": file,
        "function": stable_function(record.get("function", "")),
        "line": origin and not statement_of(record) and origin.line,
        "message": record["message"].replace(f"{folder}/", "") if folder else record["message"],
    }
    if record["code"] in OF_WHOLE_FUNCTION:
        entry |= dict.fromkeys(["line", "source_text", "statement"])
    return cast(FindingRecord, {key: entry[key] for key in _KEYS if entry.get(key) or key in ("code", "message")})


def _applies(entry: FindingRecord, variant: _Variant) -> bool:
    """A finding's own file has a wildcard too, where its source was not found."""
    ours, theirs = (name if name.startswith("*") else f"/{name}" for name in (entry["file"], variant.file))
    is_in_file = _fits(theirs, ours) or _fits(ours, theirs)
    return is_in_file and _fits(variant.function, entry.get("function", ""))


@cache
def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, re.sub(r"[?[]", r"[\g<0>]", pattern))  # only `*` is special
