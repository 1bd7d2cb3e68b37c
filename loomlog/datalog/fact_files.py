"""Soufflé's `.facts` and `.csv` files: one row a line, with tabs between the cells, unless options say otherwise."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from loomlog.datalog.cells import CellError, format_cell, read_cell
from loomlog.datalog.syntax import Row
from loomlog.datalog.types import Types
from loomlog.datalog.words import FORMATS
from loomlog.diagnostics import LoomlogError, Source, Span, counted

Options = Mapping[str, str]
_Cells = list[tuple[str, int]]  # each with its offset
_Line = tuple[_Cells, int, int]  # with its start and its end

_EMPTY_ROW = "()"
_QUOTED = re.compile(r'"((?>[^"]|"")*+)"')


class Misread(Exception):
    """A cell, or a symbol inside one, would not be read back as it is written."""

    def __init__(self, text: str) -> None:
        self.text = text


def is_on(options: Options, key: str) -> bool:
    return options.get(key) == "true"


def delimiter_of(options: Options) -> str:
    return options.get("delimiter", "," if is_on(options, "rfc4180") else "\t")


def chosen_columns(options: Options) -> list[int] | None:
    return [int(column) for column in options["columns"].split(":")] if "columns" in options else None


def has_brackets(primitives: Iterable[str], options: Options) -> bool:
    """Whether a record's own commas could be taken for delimiters."""
    has_compounds = not {*primitives} <= {"symbol", *FORMATS}
    return has_compounds and "," in delimiter_of(options) and not is_on(options, "rfc4180")


def is_blank(line: str, options: Options) -> bool:
    return not line.replace(delimiter_of(options), "").strip(" \t\r\n")


def can_be_blank(primitives: Sequence[str], options: Options) -> bool:
    """Whether a row can be written as a blank line."""
    return {*primitives} <= {"symbol"} and not is_on(options, "rfc4180")


def read_rows(
    source: Source, columns: Sequence[bool | str], options: Options, types: Types | None = None, start: int = 0
) -> list[Row]:
    return [row for row, _ in placed_rows(source, columns, options, types, start)]


def placed_rows(
    source: Source,
    columns: Sequence[bool | str],
    options: Options,
    types: Types | None = None,
    start: int = 0,
    doubt: Callable[[Span, bool], None] = lambda *_: None,
) -> Iterator[tuple[Row, int]]:
    """Each row, with its offset. `doubt` is told of each blank line that could be meant either way, and if it is a row.

    A column is given by its primitive, or as True for `symbol` and False for `number`.
    """
    primitives = [kind if isinstance(kind, str) else "symbol" if kind else "number" for kind in columns]
    delimiter, text = delimiter_of(options), source.text
    chosen = chosen_columns(options)
    if chosen and len(chosen) != len(primitives):
        message = (
            f"`columns` names {counted(len(chosen), 'column')} of {source.name}, but the relation has {len(primitives)}"
        )
        raise LoomlogError("facts", message)
    lines = (
        _quoted_lines(source, start, delimiter)
        if is_on(options, "rfc4180")
        else _lines(text, start, delimiter, has_brackets(primitives, options))
    )
    wanted = max(chosen) + 1 if chosen else len(primitives)
    for cells, first, end in _rows_among(lines, source, primitives, options, doubt):
        if not primitives and text[first:end] in ("", _EMPTY_ROW):
            cells = []
        if len(cells) < wanted or (not chosen and any(cell.strip(" ") for cell, _ in cells[wanted:])):
            message = f"expected {counted(wanted, 'column')}, found {len(cells)}"
            raise LoomlogError(
                "facts", message, Span(source, first, end), help=f"columns are separated by {delimiter!r}"
            )
        row = []
        for (cell, offset), primitive in zip([cells[c] for c in chosen] if chosen else cells, primitives, strict=False):
            try:
                row.append(read_cell(cell, primitive, types))
            except CellError as error:
                span = Span(source, offset + error.start, offset + error.end)
                raise LoomlogError("facts", f"expected {error.expected}", span) from None
        yield tuple(row), first


def _rows_among(
    lines: Iterable[_Line],
    source: Source,
    primitives: Sequence[str],
    options: Options,
    doubt: Callable[[Span, bool], None],
) -> Iterator[_Line]:
    """A blank line that fits the relation is a row where `format_rows` could have put it: first, or in order.

    Soufflé does not sort, so empty symbols are a row anywhere but at the end.
    """
    chosen, may_be_row = chosen_columns(options), can_be_blank(primitives, options)
    fitting = range(max(chosen) + 1, sys.maxsize) if chosen else [len(primitives) or 1]
    previous: list[str] = []
    held: list[_Line] = []
    for line in chain(lines, [None]):
        if line and is_blank(source.text[line[1] : line[2]], options):
            held += [line] * (may_be_row and len(line[0]) in fitting and bool(primitives or line[1] == line[2]))
            continue
        for blank in held:
            cells = [cell for cell, _ in blank[0]]
            is_in_order, is_inside, is_empty = cells > previous, line is not None, not any(cells)
            is_row = is_in_order or (is_inside and is_empty)
            is_usual = (is_in_order and is_empty) if is_inside else not is_row
            if primitives and not is_usual:
                doubt(Span(source, *blank[1:]), is_row)
            if is_row:
                previous = max(previous, cells)
                yield blank
        if line:
            previous, held = [cell for cell, _ in line[0]] if may_be_row else [], []
            yield line


def _lines(text: str, start: int, delimiter: str, in_brackets: bool) -> Iterator[_Line]:
    lines = text[start:].split("\n")
    for line in lines if lines[-1] else lines[:-1]:
        cells: _Cells = []
        offset, depth = start, 0
        for piece in line.split(delimiter):
            if depth > 0:
                cells[-1] = cells[-1][0] + delimiter + piece, cells[-1][1]
            else:
                cells.append((piece, offset))
            if in_brackets and (depth > 0 or piece.lstrip(" ").startswith(("[", "$"))):
                depth += sum(map(piece.count, "[(")) - sum(map(piece.count, "])"))
            offset += len(piece) + len(delimiter)
        yield cells, start, start + len(line)
        start += len(line) + 1


def _quoted_lines(source: Source, position: int, delimiter: str) -> Iterator[_Line]:
    """The `csv` module gives no columns, and takes only delimiters of one character."""
    text, cell_end = source.text, re.compile(rf"{re.escape(delimiter)}|(\n|\Z)")
    cells: _Cells = []
    first = position
    while cells or position < len(text):
        quoted = _QUOTED.match(text, position)
        end = cell_end.match(text, quoted.end()) if quoted else cell_end.search(text, position)
        if not end or (not quoted and text.startswith('"', position)):
            message = f"expected {delimiter!r} after this quoted cell" if quoted else "this quote is never closed"
            raise LoomlogError("facts", message, Span(source, position, quoted.end() if quoted else position + 1))
        cells.append(
            (quoted[1].replace('""', '"'), position + 1) if quoted else (text[position : end.start()], position)
        )
        position = end.end()
        if end[1] is not None:
            yield cells, first, end.start()
            cells, first = [], position


def _quoted_cell(value: object) -> str:
    text = format_cell(value, quotes_inner_symbols=True)
    return text if isinstance(value, (int, float)) else '"' + text.replace('"', '""') + '"'


def require_readable(rows: Iterable[Row], primitives: Sequence[str], options: Options, types: Types) -> None:
    """Raises `Misread`."""
    delimiter, in_brackets = delimiter_of(options), has_brackets(primitives, options)
    for number, (values, primitive) in enumerate(zip(zip(*rows, strict=True), primitives, strict=False), 1):
        for value in () if is_on(options, "rfc4180") and primitive not in FORMATS else values:
            text = format_cell(value)
            cells, _, _ = next(_lines(f"{text}{delimiter * (number < len(primitives))}\n", 0, delimiter, in_brackets))
            try:
                is_same = _quoted_cell(read_cell(text, primitive, types)) == _quoted_cell(value)
            except CellError:
                is_same = False
            if not is_same or cells[0][0] != text or "\r" in text:
                raise Misread(text)


def format_rows(rows: Iterable[Row], delimiter: str = "\t", quoted: bool = False) -> str:
    """Sorted, with records and branches in the order of their text."""
    cell, lines = _quoted_cell if quoted else format_cell, []
    for row in rows:
        texts = list(map(cell, row))
        key = [value if isinstance(value, (int, float, str)) else text for value, text in zip(row, texts, strict=True)]
        lines.append((key, delimiter.join(texts) if row else _EMPTY_ROW))
    return "".join(f"{line}\n" for _, line in sorted(lines))
