"""Soufflé's `.facts` and `.csv` files: one row a line, cells separated by tabs, no quoting."""

import re
from collections.abc import Iterable, Mapping, Sequence

from loomlog.datalog.syntax import NUMBERS, Cell, Row
from loomlog.diagnostics import LoomlogError, Source, Span, counted

_NUMBER = re.compile(r" *[-+]?[0-9]{1,30} *")
_EMPTY_ROW = "()"


def read_rows(source: Source, symbol_columns: Sequence[bool], options: Mapping[str, str]) -> list[Row]:
    delimiter, width = options.get("delimiter", "\t"), len(symbol_columns)
    lines = source.text.split("\n")
    if not lines[-1]:
        lines.pop()
    rows: list[Row] = []
    end = -1
    for number, line in enumerate(lines):
        start, end = end + 1, end + 1 + len(line)
        # A blank line is a row only where it can be one: of a single, empty symbol.
        if (number == 0 and options.get("headers") == "true") or (not line and list(symbol_columns) != [True]):
            continue
        texts = line.split(delimiter) if width or line != _EMPTY_ROW else []
        if len(texts) != width:
            message = f"expected {counted(width, 'column')}, found {len(texts)}"
            raise LoomlogError(
                "facts", message, Span(source, start, end), help=f"columns are separated by {delimiter!r}"
            )
        row: list[Cell] = []
        for text, is_symbol in zip(texts, symbol_columns, strict=True):
            if not is_symbol and not (_NUMBER.fullmatch(text) and int(text) in NUMBERS):
                raise LoomlogError("facts", "expected a 64-bit number", Span(source, start, start + len(text)))
            row.append(text if is_symbol else int(text))
            start += len(text) + len(delimiter)
        rows.append(tuple(row))
    return rows


def format_rows(rows: Iterable[Row], delimiter: str = "\t") -> str:
    return "".join(f"{delimiter.join(map(str, row)) if row else _EMPTY_ROW}\n" for row in sorted(rows))
