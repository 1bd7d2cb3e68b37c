"""A baseline on disk: JSON that people review and edit."""

import json
from collections.abc import Sequence
from pathlib import Path

from loomlog.diagnostics import SEVERITIES, LoomlogError, Source, Span
from loomlog.files import announce_output, decoded, is_present, permit_rewriting, read_bytes, write_files
from loomlog.findings.records import FindingRecord

_MARK, _VERSION = "loomlog_baseline", 1
_REQUIRED = ("file", "severity", "code", "message")
_TYPES = dict.fromkeys([*_REQUIRED, "function", "source", "source_text", "statement"], str) | {"line": int}


def read_baseline(path: str) -> list[FindingRecord]:
    """Keys that it does not know, such as a reviewer's `reason`, are kept."""
    if not is_present(path):
        raise LoomlogError("file", f"there is no baseline {path}", help=f"make it with `--write-baseline {path}`")
    return _entries(decoded(path, read_bytes(path)))


def read_before_rewriting(path: str) -> list[FindingRecord]:
    """Refuses a file that could not be written, or that holds anything else."""
    is_there = permit_rewriting(path, path)
    announce_output(path)
    try:
        return _entries(decoded(path, data)) if is_there and (data := read_bytes(path)) else []
    except LoomlogError as error:
        cause, advice = error.diagnostic, "mend it, delete it, or write to another file"
        raise LoomlogError(
            "file", f"will not overwrite {path}", related=cause.labels, notes=[cause.message], help=advice
        ) from None


def write_baseline(path: str, entries: Sequence[FindingRecord]) -> None:
    text = json.dumps({_MARK: _VERSION, "accepted": entries}, indent=2, ensure_ascii=False) + "\n"
    write_files({Path(path): text.encode(errors="backslashreplace")})


def _entries(source: Source) -> list[FindingRecord]:
    name = source.name
    try:
        saved = json.loads(source.text)
    except json.JSONDecodeError as error:
        place = Span(source, error.pos, error.pos)
        raise LoomlogError("file", f"{name} is not a baseline, as it is not valid JSON", place, error.msg) from None
    except ValueError:
        raise LoomlogError("file", f"{name} is not a baseline, as it has a number that is too long") from None
    if not isinstance(saved, dict) or _MARK not in saved:
        raise LoomlogError("file", f"{name} is not a baseline", help="`check --write-baseline FILE` makes one")
    if saved[_MARK] != _VERSION:
        message = f"{name} is a baseline of version {saved[_MARK]!r}, and this loomlog reads {_VERSION}"
        raise LoomlogError("file", message, help="upgrade loomlog")
    if not isinstance(entries := saved.get("accepted"), list):
        raise LoomlogError("file", f"the baseline {name} has no list `accepted`")
    for number, entry in enumerate(entries, 1):
        if fault := _fault(entry):
            raise LoomlogError("file", f"entry {number} of the baseline {name} {fault}")
    return entries


def _fault(entry: object) -> str | None:
    if not isinstance(entry, dict):
        return "is not an object"
    for key, kind in _TYPES.items():
        if key in _REQUIRED and key not in entry:
            return f"has no `{key}`"
        if key in entry and not isinstance(entry[key], kind):
            return f"needs {'a number' if kind is int else 'a string'} for `{key}`"
    return None if entry["severity"] in SEVERITIES else f"has a `severity` that is none of {', '.join(SEVERITIES)}"
