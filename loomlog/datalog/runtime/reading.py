"""Reads fact files, as `fact_files.py` does. Anything unusual or wrong is left to that, which can say where it is."""

from loomlog.datalog.machine.pointers import Bytes, Struct, Words
from loomlog.datalog.machine.subset import call, inline, native, prefetch, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.numerals import after_spaces, read_number, read_plain_number
from loomlog.datalog.runtime.symbols import Symbols, intern_hashed, text_hash, text_of
from loomlog.datalog.runtime.tables import HIGH_HALF, LOW_HALF, home, row_at
from loomlog.datalog.runtime.writing import SYMBOL

SKIPPED = SYMBOL + 1


class Reader(Struct):
    symbols: Symbols
    columns: int  # of the file, up to the last one that is read
    kinds: Words  # for each of those, a kind, `SKIPPED`, or the `Shape` of a record or branch
    targets: Words  # and its column in the relation
    width: int  # of the relation
    allows_more: int  # columns, besides blank ones
    skips_empty_lines: int
    has_quotes: int
    has_brackets: int  # a delimiter inside them does not count
    delimiter: Bytes  # no number has its first byte in it
    delimiter_length: int
    read_compound: int  # a function, which is compiled only for the files that need it
    stack: int  # a block for that function
    done: int  # lines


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
def _is_delimiter(reader: Reader, text: int) -> int:
    if Bytes(text)[0] != reader.delimiter[0]:
        return False
    return True if reader.delimiter_length == 1 else libc.memcmp(text, reader.delimiter, reader.delimiter_length) == 0


@inline
def _may_be_blank(reader: Reader, text: Bytes) -> int:
    """Whether the line has only spaces, control characters and delimiters."""
    while text[0] != ord("\n"):
        if _is_delimiter(reader, text):
            text = Bytes(text + reader.delimiter_length)
        elif text[0] > ord(" "):
            return False
        else:
            text = Bytes(text + 1)
    return True


@inline
def _end_of_plain(reader: Reader, text: Bytes) -> int:
    length, first = 0, reader.delimiter[0]
    while text[length] != ord("\n") and not (text[length] == first and _is_delimiter(reader, text + length)):
        length += 1
    return text + length


@native
def _end_of_bracketed(reader: Reader, text: Bytes) -> int:
    spaces, depth, end = 0, 0, _end_of_plain(reader, text)
    while text + spaces < end and text[spaces] == ord(" "):
        spaces += 1
    if text + spaces == end or (text[spaces] != ord("[") and text[spaces] != ord("$")):
        return end
    while True:
        for position in range(end - text):
            byte = text[position]
            depth += (byte == ord("[")) + (byte == ord("(")) - (byte == ord("]")) - (byte == ord(")"))
        if depth <= 0 or Bytes(end)[0] == ord("\n"):
            return end
        text = Bytes(end + reader.delimiter_length)
        end = _end_of_plain(reader, text)


@inline
def end_of_unquoted(reader: Reader, text: Bytes) -> int:
    return _end_of_bracketed(reader, text) if reader.has_brackets else _end_of_plain(reader, text)


@native
def _unquote(reader: Reader, text: Bytes, limit: int, after: Words) -> int:
    """In place. Returns the end of the contents, or 0."""
    taken, length = 1, 0
    while text + taken < limit:
        if text[taken] == ord('"'):
            taken += 1
            if text[taken] != ord('"'):
                after[0], text[length] = text + taken, 0
                return text + length
        reader.done += text[taken] == ord("\n")
        text[length] = text[taken]
        taken, length = taken + 1, length + 1
    return 0


@inline
def _end_of_cell(reader: Reader, text: Bytes, limit: int, after: Words) -> int:
    """That of its contents, or 0."""
    if reader.has_quotes and text[0] == ord('"'):
        return _unquote(reader, text, limit, after)
    after[0] = end_of_unquoted(reader, text)
    return after[0]


@native
def parse_rows(reader: Reader, text: Bytes, limit: int, cells: Words) -> int:
    """Reads whole lines, which it may overwrite. Returns the number of rows, or -1."""
    count, column, pending, waiting, after = 0, 0, scratch(_PENDING_WORDS), 0, scratch(1)
    while text < limit:
        if not column and _may_be_blank(reader, text):
            if text[0] != ord("\n"):
                return -1
            if reader.skips_empty_lines:
                text, reader.done = Bytes(text + 1), reader.done + 1
                continue
            if count or text + 1 == limit:  # only before other rows is the empty symbol beyond doubt
                return -1
        kind, cell = SKIPPED, cells
        if column < reader.columns:
            kind, cell = reader.kinds[column], Words(cells + 8 * reader.targets[column])
        end = read_plain_number(text, kind, cell) if kind < SYMBOL else 0
        after[0] = end
        if not end or not (Bytes(end)[0] == ord("\n") or _is_delimiter(reader, end)):
            end = _end_of_cell(reader, text, limit, after)
            if not end or (kind < SYMBOL and read_number(text, end, kind, cell) != end):
                return -1
        if kind > SKIPPED and not call(reader.read_compound, reader, kind, text, end, cell):
            return -1
        if column >= reader.columns and not reader.allows_more and after_spaces(text, end) != end:
            return -1
        if kind == SYMBOL:
            if waiting == _SYMBOLS_AT_ONCE:
                if _intern_together(reader.symbols, pending, waiting):
                    return -1
                waiting = 0
            found = _Found(pending + _FOUND_BYTES * waiting)
            found.text, found.length, found.cell, waiting = text, end - text, cell, waiting + 1
        column += 1
        if _is_delimiter(reader, after[0]):
            text = Bytes(after[0] + reader.delimiter_length)
            continue
        if column < reader.columns or Bytes(after[0])[0] != ord("\n"):
            return -1
        text, cells, column = Bytes(after[0] + 1), Words(cells + 8 * reader.width), 0
        count, reader.done = count + 1, reader.done + 1
    return -1 if _intern_together(reader.symbols, pending, waiting) else count
