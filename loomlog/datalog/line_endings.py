"""The line endings of a file with quotes, where one inside a cell may be part of a symbol."""

import re

_QUOTED = r'"(?>[^"]++|"")*+'


def _cells(delimiter: str) -> str:
    """A pattern for whole cells, up to the end of their row or to a quote that is never closed."""
    between = re.escape(delimiter)
    plain = rf"(?>(?!{between})[^\r\n])*+" if delimiter[1:] else rf"[^{between}\r\n]*+"
    cell = rf'(?:{_QUOTED}"|(?!")){plain}'
    return rf"(?>{cell}{between})*+(?>{cell})?+"


def ends_inside_cell(row: str, delimiter: str) -> bool:
    return bool(re.match(rf'{_cells(delimiter)}"', row))


def with_newlines(text: str, delimiter: str) -> str:
    """Inside a cell, only the ending that its row has is one: whatever changed the row's changed that too."""
    if "\r" not in text:
        return text
    if text.count("\r") == text.count("\n") == text.count("\r\n"):
        return text.replace("\r\n", "\n")
    rows = re.finditer(rf'{_cells(delimiter)}(?:"(?s:.*))?(\r\n?|\n|\Z)', text)
    return "".join(row[0].replace(row[1] or "\r\n", "\n") for row in rows)
