"""The HTML file: a fixed template, style and script, and the report as JSON that the script draws."""

import hashlib
import json
from base64 import b64encode
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import PurePath
from string import Template
from typing import Any

from loomlog.render import plain
from loomlog.reports.data import Kernel, Report
from loomlog.reports.page import overview
from loomlog.reports.page.code import Code
from loomlog.reports.page.excerpts import excerpts_of
from loomlog.reports.page.gathering import Details
from loomlog.reports.paths import relative_paths

_STYLES = ("page", "overview", "explorer")
# These become one module, so each has the names of the others.
_SCRIPTS = ("elements", "kernel", "overview", "curve", "panes", "lanes", "explorer", "page")
_SAVED = "This is from a saved report, which has no assembly. For the whole page, give the kernel's own file."


def document(report: Report, details: Iterable[Details | None]) -> str:
    """There are `details`, or none, for each kernel of the `report`."""
    kernels = report["kernels"]
    entries = zip(kernels, details, relative_paths(kernels), strict=True)
    data = {
        "kernels": [_kernel(kernel, own) | {"short_file": str(PurePath(*path))} for kernel, own, path in entries],
        "index": overview.index(kernels),
        "errors": report.get("errors", []),
    }
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}; img-src data:"
    return Template(_asset("page.html")).substitute(
        policy=f"{policy}; base-uri 'none'; form-action 'none'",
        style=style,
        script=script,
        # Only a `<` can end a script element, or start a comment in it.
        data=json.dumps(_printable(data), separators=(",", ":")).replace("<", r"\u003c"),
    )


def _kernel(kernel: Kernel, details: Details | None) -> dict[str, Any]:
    code = (details and details.code) or Code(kernel["name"])
    findings = details.findings if details else []
    return {
        "name": kernel["name"],
        "target": kernel["target"],
        "file": kernel["file"],
        "config": kernel.get("config", {}),
        "notes": [*kernel.get("notes", ()), *([] if details else [_SAVED])],
        **overview.of_kernel(kernel, is_saved=details is None),
        "is_checked": details is not None,
        "findings": [each._asdict() | {"marks": [mark._asdict() for mark in each.marks]} for each in findings],
        "rows": code.rows,
        "chains": [*code.chains],
        "accesses": code.accesses,
        "pictures": [picture._asdict() for picture in code.pictures],
        "sources": [excerpt._asdict() for excerpt in excerpts_of(code.places.values(), kernel["file"])],
    }


def _printable(value: Any) -> Any:
    """Control characters, and those that would turn the text round, are shown as escapes."""
    if isinstance(value, str):
        return value if value.isprintable() else plain(value)
    if isinstance(value, list | tuple):
        return [*map(_printable, value)]
    if isinstance(value, Mapping):
        return {_printable(key): _printable(each) for key, each in value.items()}
    return value


def _asset(name: str) -> str:
    return files("loomlog.reports.page").joinpath("assets", name).read_text(encoding="utf-8")


def _allowed(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
