"""Finds a cell that would not be read back as it is written, as `fact_files.require_readable` does."""

from loomlog.datalog.machine.pointers import Bytes, Words
from loomlog.datalog.machine.subset import inline, native
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.reading import Reader, end_of_unquoted
from loomlog.datalog.runtime.symbols import free_space, intern
from loomlog.datalog.runtime.tables import Table, cell, row_at
from loomlog.datalog.runtime.writing import SYMBOL, most_bytes, write_value

_BYTES_FOR_A_ROW = 256  # to search so many costs about as much as to look at one row


@inline
def _all_are_plain(reader: Reader) -> int:
    """Whether no symbol at all, in any relation, has a byte that can end a cell."""
    text, size = reader.symbols.text, reader.symbols.size
    breaks = libc.memchr(text, ord("\n"), size) | libc.memchr(text, ord("\r"), size)
    return (breaks | libc.memchr(text, reader.delimiter[0], size) | reader.has_brackets) == 0


@inline
def _check(reader: Reader, kind: int, value: int, is_last: int, found: Words) -> int:
    """Writes the cell and what follows it, and looks where the reader would end it."""
    symbols, between = reader.symbols, 0 if is_last else reader.delimiter_length
    text = free_space(symbols, most_bytes(symbols, kind, value) + 2 * reader.delimiter_length + 8)
    if not text:
        return Status.MEMORY
    end = write_value(symbols, text, kind, value, 0)
    libc.memmove(end, reader.delimiter, between)
    Bytes(end)[between] = ord("\n")
    if end_of_unquoted(reader, Bytes(text)) == end and not libc.memchr(text, ord("\r"), end - text):
        return Status.OK
    found[0] = intern(symbols, text, end - text)
    return Status.MEMORY if found[0] < 0 else Status.OK


@native
def find_misread(reader: Reader, table: Table, column: int, kind: int, found: Words) -> int:
    """Sets `found`, which is negative until then, to the text of such a cell, as a symbol."""
    if kind == SYMBOL and reader.symbols.size < _BYTES_FOR_A_ROW * table.count and _all_are_plain(reader):
        return Status.OK
    seen, status = Bytes(allocate(reader.symbols.table.count)), 0
    if not seen:
        return Status.MEMORY
    for number in range(table.count):
        value = cell(row_at(table, number), table.places[column])
        if kind == SYMBOL:
            if seen[value]:
                continue
            seen[value] = True
        status = _check(reader, kind, value, column + 1 == reader.columns, found)
        if status or found[0] >= 0:
            break
    release(seen)
    return status
