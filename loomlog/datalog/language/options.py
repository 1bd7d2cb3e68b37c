"""Which options a directive takes, and with which values."""

import re

from loomlog.datalog.language.cursor import unsupported
from loomlog.diagnostics import LoomlogError, Span

_FOR_FILES = {
    "IO": "file|stdin|stdout|stdoutprintsize",
    "columns": "[0-9]{1,6}(:[0-9]{1,6})*",
    **dict.fromkeys(["filename", "delimiter", "name"], "[^\0]+"),
    **dict.fromkeys(["headers", "rfc4180", "compress", "optional"], ".+"),  # anything but `true` is off
}
_FOR_LIMITS = {"n": "[0-9]{1,18}"}


def check_option(kind: str, key: str, value: str, span: Span) -> None:
    known = _FOR_LIMITS if kind == "limitsize" else _FOR_FILES
    if key not in known or not re.fullmatch(known[key], value):
        unsupported(f"the option `{span.text}`", span)
    if key == "IO" and value != "file" and (kind == "input") != (value == "stdin"):
        use = "an input cannot be read from" if kind == "input" else "an output cannot be written to"
        raise LoomlogError("datalog-unsupported", f"{use} `{value}`", span)
