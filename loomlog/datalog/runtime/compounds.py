"""Writes records and branches as text, so that they can be sorted and printed like symbols."""

from loomlog.datalog.machine.pointers import Bytes, Struct, Words
from loomlog.datalog.machine.subset import inline, native
from loomlog.datalog.runtime.memory import Status, enlarge, release
from loomlog.datalog.runtime.symbols import Symbols, free_space, intern, length_of, text_of
from loomlog.datalog.runtime.tables import Table, row_at
from loomlog.datalog.runtime.writing import SYMBOL, most_bytes, write_value

RECORD, SUM, ENUMERATION = range(SYMBOL + 1, SYMBOL + 4)


class Form(Struct):
    """A record type or one branch. The opener and the closer are symbols."""

    opener: int
    closer: int
    arity: int
    table: Table
    fields: Words  # a `Shape` for each


class Shape(Struct):
    kind: int  # as in `writing`, or one of the three above
    forms: Words  # by tag; for a record, that of `nil` and then its own
    tagged: Table  # the tags and payloads of a sum


class Printer(Struct):
    symbols: Symbols
    punctuation: Shape  # of symbols that are never quoted
    escape: int  # for the others; see `write_value`
    comma: int
    pending: Words  # a stack of shapes and values, as a list is as deep as it is long
    depth: int
    misread: int  # a symbol that needed quotes and got none, or -1


@inline
def _push(printer: Printer, shape: int, value: int) -> None:
    printer.pending[printer.depth], printer.pending[printer.depth + 1] = shape, value
    printer.depth += 2


@inline
def _make_room(printer: Printer, items: int) -> int:
    pending = enlarge(printer.pending, 8 * printer.depth + 16 * items)
    if pending:
        printer.pending = Words(pending)
    return pending


@inline
def _needs_quotes(symbols: Symbols, symbol: int, closer: int) -> int:
    """Without them, a field is read from after any spaces, up to a comma or the closer."""
    text, length, mark = Bytes(text_of(symbols, symbol)), length_of(symbols, symbol), Bytes(text_of(symbols, closer))[0]
    found = (length > 0) & ((text[0] == ord(" ")) | (text[0] == ord('"')))
    for position in range(length):
        found |= (text[position] == ord(",")) | (text[position] == mark)
    return found


@native
def _open(printer: Printer, shape: Shape, value: int) -> int:
    tag = value != 0 if shape.kind == RECORD else value
    if shape.kind == SUM:
        tag, value = row_at(shape.tagged, value - 1)[0], row_at(shape.tagged, value - 1)[1]
    form = Form(shape.forms[tag])
    if not _make_room(printer, 2 * form.arity + 2):
        return Status.MEMORY
    _push(printer, printer.punctuation, form.closer)
    for field in range(form.arity - 1, -1, -1):
        inner, word = Shape(form.fields[field]), row_at(form.table, value - 1)[field] if form.table else value
        if inner.kind == SYMBOL and not printer.escape and _needs_quotes(printer.symbols, word, form.closer):
            printer.misread = word
        _push(printer, inner, word)
        if field:
            _push(printer, printer.punctuation, printer.comma)
    _push(printer, printer.punctuation, form.opener)
    return Status.OK


@native
def _as_symbol(printer: Printer, shape: Shape, value: int) -> int:
    symbols, length, start = printer.symbols, 0, 0
    if _open(printer, shape, value):
        return -1
    while printer.depth:
        printer.depth -= 2
        shape, value = Shape(printer.pending[printer.depth]), printer.pending[printer.depth + 1]
        if shape.kind > SYMBOL:
            if _open(printer, shape, value):
                return -1
            continue
        start = free_space(symbols, length + most_bytes(symbols, shape.kind, value))
        if not start:
            return -1
        escape = 0 if shape == printer.punctuation else printer.escape
        length = write_value(symbols, start + length, shape.kind, value, escape) - start
    return intern(symbols, start, length)


@native
def to_symbols(printer: Printer, shape: Shape, cells: Words, count: int, stride: int) -> int:
    """Replaces every `stride`th cell."""
    status = 0
    for position in range(0, count * stride, abs(stride)):
        cells[position] = _as_symbol(printer, shape, cells[position])
        if cells[position] < 0:
            status = Status.MEMORY
            break
    release(printer.pending)
    printer.pending, printer.depth = Words(0), 0
    return status
