"""Writes fact files. A column's *kind* is an order of `sorting`, or `SYMBOL`."""

from loomlog.datalog.machine.pointers import Bytes, Halves, Struct, Words
from loomlog.datalog.machine.subset import address_of, inline, native
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.numerals import MOST_DIGITS, write_number
from loomlog.datalog.runtime.sorting import ORDERS, sorted_rows
from loomlog.datalog.runtime.strings import compare
from loomlog.datalog.runtime.symbols import Symbols, length_of, text_of
from loomlog.datalog.runtime.tables import Table, cell, row_at

SYMBOL = 3
KINDS = {**ORDERS, "symbol": SYMBOL}


class Writer(Struct):
    symbols: Symbols
    columns: int
    kinds: Words
    escape: int  # see `write_value`
    delimiter: Bytes
    delimiter_length: int
    done: int  # rows


@inline
def most_bytes(symbols: Symbols, kind: int, value: int) -> int:
    return 2 * length_of(symbols, value) + 2 if kind == SYMBOL else MOST_DIGITS


@native
def _write_quoted(text: Bytes, source: Bytes, length: int, escape: int) -> int:
    text[0], end = ord('"'), 1
    for position in range(length):
        text[end] = escape
        end += (source[position] == ord('"')) | (source[position] == escape)
        text[end] = source[position]
        end += 1
    text[end] = ord('"')
    return text + end + 1


@inline
def write_value(symbols: Symbols, text: int, kind: int, value: int, escape: int) -> int:
    """Returns the end of what it wrote. With `escape`, a symbol is quoted, and has that byte before itself and `"`."""
    if kind != SYMBOL:
        return write_number(text, kind, value)
    if escape:
        return _write_quoted(Bytes(text), Bytes(text_of(symbols, value)), length_of(symbols, value), escape)
    libc.memmove(text, text_of(symbols, value), length_of(symbols, value))
    return text + length_of(symbols, value)


@native
def format_rows(writer: Writer, table: Table, start: int, size: int) -> int:
    """Writes as many of the remaining rows as fit, and returns the number of bytes."""
    end, symbols, between = start, writer.symbols, writer.delimiter_length
    while writer.done < table.count:
        row, text = row_at(table, writer.done), end
        for column in range(writer.columns):
            kind, value = writer.kinds[column], cell(row, table.places[column])
            if text + most_bytes(symbols, kind, value) + between + 8 >= start + size:
                return end - start
            text = write_value(symbols, text, kind, value, writer.escape)
            Bytes(text)[0] = writer.delimiter[0]
            if between > 1:
                libc.memmove(text, writer.delimiter, between)
            text += between
        Bytes(text)[-between], end = ord("\n"), text - between + 1
        writer.done += 1
    return end - start


@native
def _compare_listed(a: Halves, b: Halves, symbols: Symbols) -> int:
    return max(-1, min(1, compare(symbols, a[0], b[0])))


@native
def _ranks(symbols: Symbols, table: Table, place: int) -> int:
    """A block with the rank of each symbol that the column has."""
    ranks, listed, count = Halves(allocate(4 * symbols.table.count)), Halves(allocate(4 * symbols.table.count)), 0
    if not ranks or not listed:
        release(ranks | listed)
        return 0
    for number in range(table.count):
        symbol = cell(row_at(table, number), place)
        if not ranks[symbol]:
            ranks[symbol], listed[count] = 1, symbol
            count += 1
    libc.qsort_r(listed, count, 4, address_of(_compare_listed), symbols)
    for rank in range(count):
        ranks[listed[rank]] = rank
    release(listed)
    return ranks


@native
def sort_table(writer: Writer, table: Table) -> int:
    """For output, as the last use of a table: its set and its indexes no longer match."""
    if not table.count:
        return Status.OK
    for column in range(writer.columns - 1, -1, -1):
        order, place, ranks = writer.kinds[column], table.places[column], 0
        if order == SYMBOL:
            ranks = _ranks(writer.symbols, table, place)
            if not ranks:
                return Status.MEMORY
        rows = sorted_rows(table.rows, table.count, table.width, place, ranks if ranks else order)
        release(ranks)
        if not rows:
            return Status.MEMORY
        table.rows = Words(rows)
    return Status.OK
