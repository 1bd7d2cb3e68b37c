"""The diagnostics of `check` for other programs, as JSON and as CSV."""

import json
from collections.abc import Sequence
from itertools import starmap

from loomlog.files import csv_text
from loomlog.findings.records import Finding, record_of

_COLUMNS = ("file", "line", "column", "severity", "code", "message", "notes", "help")


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps({"diagnostics": [*starmap(record_of, findings)]}, indent=2) + "\n"


def as_csv(findings: Sequence[Finding]) -> str:
    rows = ({**each, "notes": "; ".join(each.get("notes", ()))} for each in starmap(record_of, findings))
    return csv_text([_COLUMNS, *([row.get(column, "") for column in _COLUMNS] for row in rows)])
