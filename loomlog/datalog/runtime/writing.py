"""Writes fact files. A column's *kind* is an order of `sorting`, or `SYMBOL`."""

from loomlog.datalog.machine.pointers import Bytes, Halves, Struct, Words
from loomlog.datalog.machine.subset import address_of, inline, native, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.numerals import MOST_DIGITS, write_number
from loomlog.datalog.runtime.pool import Pool, each_part, parts_for, start_of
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
    table: Table


class Portion(Struct):
    """Rows, and a buffer for their text."""

    writer: Writer
    done: int
    end: int
    text: int
    size: int
    filled: int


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


@inline
def _write_row(writer: Writer, row: int, text: int, limit: int) -> int:
    """Returns its end, or 0 if it may not fit."""
    symbols, between = writer.symbols, writer.delimiter_length
    for column in range(writer.columns):
        kind, value = writer.kinds[column], cell(row, writer.table.places[column])
        if text + most_bytes(symbols, kind, value) + between + 8 >= limit:
            return 0
        text = write_value(symbols, text, kind, value, writer.escape)
        Bytes(text)[0] = writer.delimiter[0]
        if between > 1:
            libc.memmove(text, writer.delimiter, between)
        text += between
    Bytes(text)[-between] = ord("\n")
    return text - between + 1


@native
def _format_portion(portions: Words, part: int) -> int:
    portion = Portion(portions[part])
    writer, done, text, limit = portion.writer, portion.done, portion.text, portion.text + portion.size
    while done < portion.end:
        end = _write_row(writer, row_at(writer.table, done), text, limit)
        if not end:
            break
        text, done = end, done + 1
    portion.done, portion.filled = done, text - portion.text
    return Status.OK


@native
def format_rows(portions: Words, count: int) -> None:
    """Writes as many of each portion's remaining rows as fit."""
    each_part(Portion(portions[0]).writer.table.pool, address_of(_format_portion), portions, count)


@native
def _compare_listed(a: Halves, b: Halves, symbols: Symbols) -> int:
    return max(-1, min(1, compare(symbols, a[0], b[0])))


class _Sorting(Struct):
    """Stretches of symbols are sorted apart, and then merged in pairs."""

    symbols: Symbols
    listed: Halves
    merged: Halves
    count: int
    stretches: int
    sorted_together: int  # stretches


_SORTING_WORDS = len(_Sorting.positions)


@inline
def _stretch_start(job: _Sorting, stretch: int) -> int:
    return start_of(min(stretch, job.stretches), job.stretches, job.count)


@native
def _sort_part(job: _Sorting, part: int) -> int:
    first, end = _stretch_start(job, part), _stretch_start(job, part + 1)
    libc.qsort_r(job.listed + 4 * first, end - first, 4, address_of(_compare_listed), job.symbols)
    return Status.OK


@native
def _merge_part(job: _Sorting, part: int) -> int:
    listed, step = job.listed, job.sorted_together
    left, middle = _stretch_start(job, 2 * part * step), _stretch_start(job, (2 * part + 1) * step)
    right, end = middle, _stretch_start(job, (2 * part + 2) * step)
    for target in range(left, end):
        if right == end or (left < middle and compare(job.symbols, listed[left], listed[right]) < 0):
            job.merged[target], left = listed[left], left + 1
        else:
            job.merged[target], right = listed[right], right + 1
    return Status.OK


@inline
def _sort_symbols(pool: Pool, job: _Sorting) -> None:
    job.stretches, job.sorted_together = parts_for(pool, 16 * job.count), 1
    each_part(pool, address_of(_sort_part), job, job.stretches)
    while job.sorted_together < job.stretches:
        each_part(pool, address_of(_merge_part), job, (job.stretches - 1) // (2 * job.sorted_together) + 1)
        libc.memmove(job.listed, job.merged, 4 * job.count)
        job.sorted_together *= 2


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
    job = _Sorting(scratch(_SORTING_WORDS))
    job.symbols, job.listed, job.merged, job.count = symbols, listed, ranks, count
    _sort_symbols(table.pool, job)
    for rank in range(count):
        ranks[listed[rank]] = rank
    release(listed)
    return ranks


@native
def sort_table(writer: Writer) -> int:
    """For output, as the last use of a table: its set and its indexes no longer match."""
    table = writer.table
    if not table.count:
        return Status.OK
    for column in range(writer.columns - 1, -1, -1):
        order, place, ranks = writer.kinds[column], table.places[column], 0
        if order == SYMBOL:
            ranks = _ranks(writer.symbols, table, place)
            if not ranks:
                return Status.MEMORY
        rows = sorted_rows(table, table.rows, table.count, place, ranks if ranks else order)
        release(ranks)
        if not rows:
            return Status.MEMORY
        table.rows = Words(rows)
    return Status.OK
