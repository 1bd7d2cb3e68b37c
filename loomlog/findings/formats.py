"""The diagnostics of `check` for other programs: as JSON, as CSV, and as SARIF 2.1.0."""

import json
from collections.abc import Sequence
from itertools import starmap
from pathlib import Path
from typing import Any
from urllib.parse import quote

from loomlog.diagnostics import Diagnostic, Label, Span
from loomlog.files import csv_text
from loomlog.findings.records import Finding, record_of
from loomlog.version import __version__

_COLUMNS = ("file", "line", "column", "severity", "code", "message", "notes", "help")
_LEVELS = {"error": "error", "warning": "warning", "remark": "note"}


def _file_of(span: Span, given: str) -> str:
    return given if span.source.name == "<stdin>" else span.source.name


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps({"diagnostics": [record_of(*finding) for finding in findings]}, indent=2) + "\n"


def as_csv(findings: Sequence[Finding]) -> str:
    def row(file: str, diagnostic: Diagnostic) -> list[object]:
        labels, words = diagnostic.labels, [diagnostic.severity, diagnostic.code, diagnostic.message]
        place = [_file_of(labels[0].span, file), *labels[0].span.position] if labels else [file, "", ""]
        return [*place, *words, "; ".join(diagnostic.notes), diagnostic.help or ""]

    return csv_text([_COLUMNS, *starmap(row, findings)])


def as_sarif(findings: Sequence[Finding]) -> str:
    codes = sorted({diagnostic.code for _, diagnostic in findings})
    driver = {"name": "loomlog", "version": __version__, "rules": [{"id": code} for code in codes]}
    results = [_result(file, diagnostic, codes.index(diagnostic.code)) for file, diagnostic in findings]
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(file: str, diagnostic: Diagnostic, rule: int) -> dict[str, object]:
    lines = [diagnostic.message, *(f"note: {note}" for note in diagnostic.notes)]
    lines += [f"help: {diagnostic.help}"] * bool(diagnostic.help)
    primary, *related = [_location(label, file) for label in diagnostic.labels] or [_whole(file)]
    return {
        "ruleId": diagnostic.code,
        "ruleIndex": rule,
        "level": _LEVELS[diagnostic.severity],
        "message": {"text": "\n".join(lines)},
        "locations": [primary],
        "relatedLocations": [{"id": number, **location} for number, location in enumerate(related)],
    }


def _whole(file: str) -> dict[str, Any]:
    uri = Path(file).as_uri() if Path(file).is_absolute() else quote(file, errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}}}


def _location(label: Label, given: str) -> dict[str, Any]:
    span, location = label.span, _whole(_file_of(label.span, given))
    corners = (*span.position, *span.source.position(span.end))
    region = dict(zip(("startLine", "startColumn", "endLine", "endColumn"), corners, strict=True))
    location["physicalLocation"]["region"] = region
    return location | ({"message": {"text": label.text}} if label.text else {})


FORMATS = {"json": as_json, "csv": as_csv, "sarif": as_sarif}
