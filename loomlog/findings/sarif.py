"""Findings as SARIF 2.1.0, in the form that GitHub's code scanning shows."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from loomlog.diagnostics import Label, counted
from loomlog.findings.matching import statement_of
from loomlog.findings.places import Places, from_working_folder, input_file, stable_function
from loomlog.findings.records import Finding, record_of, user_source
from loomlog.version import __version__

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "remark": "note"}
_MOST_QUOTED = 120

Json = dict[str, Any]


def as_sarif(findings: Sequence[Finding], described: Callable[[str], tuple[str, str]], are_new: bool = False) -> str:
    """`described` gives the meaning of a code, and what to do. They `are_new` if a baseline has hidden the others."""
    codes, places, seen = sorted({diagnostic.code for _, diagnostic in findings}), Places(), Counter[str]()
    results = []
    for variants in _variants(findings):
        finding = min(variants, key=lambda each: each.diagnostic.message)  # their order is that of hashes
        code, identity = finding.diagnostic.code, _identity(finding, places)
        seen[identity] += 1
        results.append(
            {
                "ruleId": code,
                "ruleIndex": codes.index(code),
                "level": _LEVELS[finding.diagnostic.severity],
                "message": {"text": _message(finding, len(variants), places)},
                **_locations(finding, places),
                "partialFingerprints": {"loomlog/v1": f"{identity}:{seen[identity]}"},
                **({"baselineState": "new"} if are_new else {}),
            }
        )
    driver = {"name": "loomlog", "version": __version__, "rules": [_rule(code, *described(code)) for code in codes]}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(code: str, meaning: str, advice: str) -> Json:
    return {
        "id": code,
        "shortDescription": {"text": meaning},
        "fullDescription": {"text": f"{meaning} {advice}"},
        "help": {"text": advice},
    }


def _variants(findings: Sequence[Finding]) -> Iterable[list[Finding]]:
    """What the variants of a kernel have on one line of source. A second finding of one variant stays apart."""
    groups: dict[object, list[Finding]] = {}
    seen = Counter[object]()
    for position, (path, each) in enumerate(findings):
        key: object = position
        if origin := each.origin:
            file = source.name if (source := user_source(path, each)) else (origin.folder, origin.file)
            alike = (file, origin.line, each.code, each.severity, stable_function(each.function or ""))
            seen[path, each.function, alike] += 1
            key = alike, seen[path, each.function, alike]
        groups.setdefault(key, []).append(findings[position])
    return groups.values()


def _identity(finding: Finding, places: Places) -> str:
    record = record_of(*finding)
    function = stable_function(record.get("function", ""))
    parts = [places.stable_file(finding), function, record["code"], statement_of(record)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _message(finding: Finding, variants: int, places: Places) -> str:
    diagnostic = finding.diagnostic
    notes = [_quoted(label) for label in diagnostic.labels if not places.is_on_disk(label.span.source)]
    notes += diagnostic.notes
    if diagnostic.origin and diagnostic.function:
        notes.append(f"in {counted(variants, 'variant') + ' of ' if variants > 1 else ''}`{diagnostic.function}`")
    lines = [diagnostic.message, *(f"note: {note}" for note in notes)]
    lines += [f"help: {diagnostic.help}"] * bool(diagnostic.help)
    text = "\n".join(lines)
    return text.replace("[", "\\[").replace("]", "\\]") if "](" in text else text or diagnostic.code  # or it is a link


def _quoted(label: Label) -> str:
    """For a place that no location can show."""
    text = " ".join(label.span.source.line(label.span.position[0]).split())[:_MOST_QUOTED]
    return f"at `{text}`" + f": {label.text}" * bool(label.text)


def _locations(finding: Finding, places: Places) -> Json:
    """The user's line comes first, then the finding's own place, and then its causes. A pipe has none."""
    path, diagnostic = finding
    labels, found = diagnostic.labels, list[Json]()
    if diagnostic.origin and (source := user_source(path, diagnostic)):
        found.append(_location(source.name, {"startLine": diagnostic.origin.line}))
    if not (labels and places.is_on_disk(labels[0].span.source)) and (file := input_file(path)):
        found.append(_location(file, {"startLine": 1}))
    found += [_labelled(label) for label in labels if places.is_on_disk(label.span.source)]
    related = [{"id": number, **location} for number, location in enumerate(found[1:])]
    return {"locations": found[:1], "relatedLocations": related}


def _labelled(label: Label) -> Json:
    span = label.span
    corners = (*span.position, *span.source.position(span.end))
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), corners, strict=True))
    return _location(span.source.name, region) | ({"message": {"text": label.text}} if label.text else {})


def _location(file: str, region: Json) -> Json:
    place = from_working_folder(file)
    uri = Path(place).as_uri() if place.is_absolute() else quote(place.as_posix(), errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
