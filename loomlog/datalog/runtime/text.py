"""Reads and writes the common forms of fact files. A column's *kind* is an order of `sorting`, or `SYMBOL`."""

from loomlog.datalog.machine.subset import (
    Bytes,
    Halves,
    Struct,
    Words,
    address_of,
    below,
    inline,
    native,
    prefetch,
    read_float,
    scratch,
    write_float,
)
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.sorting import FLOAT, SIGNED, sorted_rows
from loomlog.datalog.runtime.strings import MOST_DIGITS, compare, write_decimal
from loomlog.datalog.runtime.symbols import Symbols, intern_hashed, length_of, text_hash, text_of
from loomlog.datalog.runtime.tables import HIGH_HALF, LOW_HALF, Table, cell, home, row_at

SYMBOL = 3
_FLOAT_STYLE = int.from_bytes(b"%.17g", "little")


class Format(Struct):
    symbols: Symbols
    columns: int
    kinds: Words
    delimiter: int  # one byte, which no number has in it
    done: int  # lines read or written so far


class _Found(Struct):
    """A symbol in the input, and the cell that gets its number."""

    text: int
    length: int
    cell: Words
    tag: int


_SYMBOLS_AT_ONCE = 64
_FOUND_BYTES = 8 * len(_Found.__annotations__)
_PENDING_WORDS = _SYMBOLS_AT_ONCE * _FOUND_BYTES // 8


@inline
def _likely_symbol(symbols: Symbols, found: _Found) -> int:
    slots, first = symbols.table.slots, home(symbols.table.size, found.tag)
    return max(0, (slots[first + (slots[first] & HIGH_HALF != found.tag)] & LOW_HALF) - 1)


@native
def _intern_together(symbols: Symbols, first: int, count: int) -> int:
    """A lookup misses the cache three times in turn, so each of those steps is prefetched for all of them."""
    table, end = symbols.table, first + _FOUND_BYTES * count
    for found in range(first, end, _FOUND_BYTES):
        _Found(found).tag = text_hash(_Found(found).text, _Found(found).length)
        prefetch(table.slots + 8 * home(table.size, _Found(found).tag))
    if table.count:
        for found in range(first, end, _FOUND_BYTES):
            prefetch(row_at(table, _likely_symbol(symbols, _Found(found))))
        for found in range(first, end, _FOUND_BYTES):
            prefetch(text_of(symbols, _likely_symbol(symbols, _Found(found))))
    for found in range(first, end, _FOUND_BYTES):
        symbol = intern_hashed(symbols, _Found(found).text, _Found(found).length, _Found(found).tag)
        if symbol < 0:
            return Status.MEMORY
        _Found(found).cell[0] = symbol
    return Status.OK


@inline
def _read_whole_number(text: Bytes, kind: int, result: Words) -> int:
    """Returns the end of the number, or 0."""
    is_negative = text[0] == ord("-")
    digits, length, value = Bytes(text + is_negative), 0, 0
    while below(digits[length] - ord("0"), 10):
        value, length = 10 * value + digits[length] - ord("0"), length + 1
    if not length or length > 19 or (value < 0 if kind == SIGNED else is_negative):
        return 0
    result[0] = -value if is_negative else value
    return digits + length


@inline
def _read_decimal_float(text: Bytes, result: Words) -> int:
    digits, end = Bytes(text + (text[0] == ord("-"))), scratch(1)
    if not below(digits[0] - ord("0"), 10) or digits[1] | 32 == ord("x"):
        return 0
    result[0] = read_float(text, end)
    return end[0]


@native
def parse_rows(format: Format, text: Bytes, end: int, cells: Words) -> int:
    """Reads whole lines, and returns the number of rows. Returns -1 on anything unusual, which Python then reads."""
    count, delimiter, pending, waiting = 0, format.delimiter, scratch(_PENDING_WORDS), 0
    while text < end:
        format.done += 1
        if text[0] == ord("\n") and (format.columns > 1 or format.kinds[0] != SYMBOL):
            text = Bytes(text + 1)
            continue
        for column in range(format.columns):
            kind = format.kinds[column]
            if kind == SYMBOL:
                length = 0
                while text[length] != delimiter and text[length] != ord("\n"):
                    length += 1
                if waiting == _SYMBOLS_AT_ONCE:
                    if _intern_together(format.symbols, pending, waiting):
                        return -1
                    waiting = 0
                found = _Found(pending + _FOUND_BYTES * waiting)
                found.text, found.length, found.cell = text, length, cells
                waiting, after = waiting + 1, text + length
            else:
                after = _read_decimal_float(text, cells) if kind == FLOAT else _read_whole_number(text, kind, cells)
            if not after or Bytes(after)[0] != (delimiter if column + 1 < format.columns else ord("\n")):
                return -1
            text, cells = Bytes(after + 1), Words(cells + 8)
        count += 1
    return -1 if _intern_together(format.symbols, pending, waiting) else count


@inline
def write_value(symbols: Symbols, text: int, kind: int, value: int) -> int:
    """Returns the end of what it wrote."""
    if kind == SYMBOL:
        libc.memmove(text, text_of(symbols, value), length_of(symbols, value))
        return text + length_of(symbols, value)
    if kind == FLOAT:
        style = scratch(1)
        style[0] = _FLOAT_STYLE
        return text + write_float(text, MOST_DIGITS, style, value)
    return write_decimal(text, value, kind == SIGNED)


@native
def format_rows(format: Format, table: Table, start: int, size: int) -> int:
    """Writes as many of the remaining rows as fit, and returns the number of bytes."""
    end, symbols = start, format.symbols
    while format.done < table.count:
        row, text = row_at(table, format.done), end
        for column in range(format.columns):
            kind, value = format.kinds[column], cell(row, table.places[column])
            length = length_of(symbols, value) if kind == SYMBOL else MOST_DIGITS
            if text + length + 8 >= start + size:
                return end - start
            text = write_value(symbols, text, kind, value)
            Bytes(text)[0] = format.delimiter
            text += 1
        Bytes(text)[-1], end = ord("\n"), text
        format.done += 1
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
def sort_table(format: Format, table: Table) -> int:
    """For output, as the last use of a table: its set and its indexes no longer match."""
    if not table.count:
        return Status.OK
    for column in range(format.columns - 1, -1, -1):
        order, place, ranks = format.kinds[column], table.places[column], 0
        if order == SYMBOL:
            ranks = _ranks(format.symbols, table, place)
            if not ranks:
                return Status.MEMORY
        rows = sorted_rows(table.rows, table.count, table.width, place, ranks if ranks else order)
        release(ranks)
        if not rows:
            return Status.MEMORY
        table.rows = Words(rows)
    return Status.OK
