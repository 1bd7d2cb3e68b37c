"""A relation: an array of rows that only grows at its end, and a hash set that keeps them distinct.

So an iteration's new rows are a range, and the reasons for a row are among older rows. A row is a few words. A wide
column has one to itself, and two narrow ones share one. A column's *place* is its byte offset, plus 1 if it is wide.

The set is open-addressed by the top bits of a slot, so it grows in one sequential pass that reads no rows. A slot has
32 bits of the hash above the row's number plus one. Where rows are one word, the table can be *packed*: the slot is
then the whole hash, which is a bijection, and a probe reads no rows either.
"""

from loomlog.datalog.machine.subset import (
    Halves,
    Struct,
    Words,
    below,
    inline,
    leading_zeros,
    native,
    prefetch,
    scratch,
)
from loomlog.datalog.runtime.memory import Status, allocate, discard_before, enlarge, release, size_of

MAX_ROWS = 2**31 - 1
NARROW = range(1 - 2**31, 2**31)
NEVER_NARROW = -(2**31)
BATCH = 256  # rows that are inserted together, so that their cache misses overlap
AHEAD = 16
LOW_HALF, HIGH_HALF = 2**32 - 1, -(2**32)
_SPARSE_UP_TO = 1 << 19


class Table(Struct):
    rows: Words
    count: int
    first_new: int  # the rows from here to `visible` are those of the last iteration
    visible: int  # joins do not see the rows from here on
    room: int  # the count up to which neither the rows nor the slots have to grow
    slots: Words
    mask: int
    shift: int
    width: int
    packed: int
    columns: int
    places: Words
    version: int  # changes when rows are removed, which makes indexes stale


@inline
def scramble(word: int) -> int:
    word *= 0x9E3779B97F4A7C15
    return (word ^ (word >> 32)) * 0x2545F4914F6CDD1D


@inline
def packed_slot(word: int) -> int:
    """Never 0, as no narrow column has that low half."""
    return scramble(word ^ (NEVER_NARROW & LOW_HALF))


@inline
def _hash(row: Words, width: int) -> int:
    mixed = row[0]
    for position in range(1, width):
        mixed = scramble(mixed) + row[position]
    return scramble(mixed) & HIGH_HALF


@inline
def row_at(table: Table, number: int) -> Words:
    return Words(table.rows + 8 * table.width * number)


@inline
def cell(row: int, place: int) -> int:
    return Words(row + place - 1)[0] if place & 1 else Halves(row + place)[0]


@inline
def set_cell(row: int, place: int, value: int) -> None:
    if place & 1:
        Words(row + place - 1)[0] = value
    else:
        Halves(row + place)[0] = value


@inline
def copy_row(target: Words, source: Words, width: int) -> None:
    target[0] = source[0]
    for position in range(1, width):
        target[position] = source[position]


@inline
def _load_limit(size: int) -> int:
    """A small set is kept sparser, for speed. In a large one, memory matters more."""
    return size >> 1 if size <= _SPARSE_UP_TO else (size >> 4) * 11


@native
def reserve(table: Table, more: int) -> int:
    wanted = table.count + more
    if wanted > MAX_ROWS:
        return Status.MEMORY
    rows = enlarge(table.rows, 8 * table.width * wanted)
    if not rows:
        return Status.MEMORY
    table.rows = Words(rows)
    size = max(table.mask + 1, 32)
    while _load_limit(size) < wanted:
        size *= 2
    if size > table.mask + 1 and _rehash(table, size):
        return Status.MEMORY
    table.room = min(min(_load_limit(size), MAX_ROWS), size_of(rows) // (8 * table.width))
    return Status.OK


@native
def _rehash(table: Table, size: int) -> int:
    old, slots = table.slots, Words(allocate(8 * size))
    if not slots:
        return Status.MEMORY
    shift, found = leading_zeros(size) + 1, scratch(32)
    for start in range(0, table.mask, 32):
        count = 0
        for position in range(start, start + 32):  # without a branch, which could not be predicted
            found[count] = old[position]
            count += old[position] != 0
        for position in range(count):
            home = found[position] >> shift
            while slots[home]:
                home = (home + 1) & (size - 1)
            slots[home] = found[position]
        discard_before(old, 8 * start)
    release(old)
    table.slots, table.mask, table.shift = slots, size - 1, shift
    return Status.OK


@inline
def probe_packed(slots: Words, mask: int, position: int, wanted: int) -> int:
    while slots[position] != wanted and slots[position]:
        position = (position + 1) & mask
    return position


@inline
def _probe(table: Table, row: Words, tag: int) -> int:
    """The position of the slot that has this row, or else of the empty one where it belongs."""
    slots, position = table.slots, tag >> table.shift
    while slots[position]:
        if slots[position] & HIGH_HALF == tag:
            other, difference = row_at(table, (slots[position] & LOW_HALF) - 1), 0
            for word in range(table.width):
                difference |= other[word] ^ row[word]
            if not difference:
                break
        position = (position + 1) & table.mask
    return position


@inline
def _insert(table: Table, row: Words, tag: int) -> int:
    position = _probe(table, row, tag)
    if not table.slots[position]:
        copy_row(row_at(table, table.count), row, table.width)
        table.count += 1
        table.slots[position] = tag | table.count
    return (table.slots[position] & LOW_HALF) - 1


@native
def has_word(table: Table, word: int) -> int:
    """For a packed table."""
    wanted = packed_slot(word)
    return table.slots[probe_packed(table.slots, table.mask, wanted >> table.shift, wanted)] != 0


@native
def find_row(table: Table, row: Words) -> int:
    """The row's number, or -1. Not for a packed table."""
    return (table.slots[_probe(table, row, _hash(row, table.width))] & LOW_HALF) - 1


@native
def intern_row(table: Table, row: Words) -> int:
    """The row's number, or -1 if memory ran out. Not for a packed table."""
    if table.count >= table.room and reserve(table, 1):
        return -1
    return _insert(table, row, _hash(row, table.width))


@inline
def prefetch_word(table: Table, word: int) -> None:
    prefetch(table.slots + 8 * (packed_slot(word) >> table.shift))


@native
def prefetch_row(table: Table, row: Words) -> None:
    prefetch(table.slots + 8 * (_hash(row, table.width) >> table.shift))


@native
def prepare_batch(table: Table, batch: Words, count: int, hashes: Words) -> None:
    """Hashes the rows, and starts to fetch their slots."""
    slots, shift, width = table.slots, table.shift, table.width
    if table.packed:
        for number in range(count):
            hashed = packed_slot(batch[number])
            hashes[number] = hashed
            prefetch(slots + 8 * (hashed >> shift))
        return
    for number in range(count):
        hashed = _hash(Words(batch + 8 * width * number), width)
        hashes[number] = hashed
        prefetch(slots + 8 * (hashed >> shift))
    for number in range(count):
        slot = slots[hashes[number] >> shift]
        prefetch(row_at(table, ((slot & LOW_HALF) - 1) & -(slot & HIGH_HALF == hashes[number])))


@native
def insert_batch(table: Table, batch: Words, count: int) -> int:
    if table.count + count > table.room and reserve(table, count):
        return Status.MEMORY
    hashes = scratch(BATCH)
    prepare_batch(table, batch, count, hashes)
    if not table.packed:
        for number in range(count):
            _insert(table, Words(batch + 8 * table.width * number), hashes[number])
        return Status.OK
    rows, total, slots, mask, shift = table.rows, table.count, table.slots, table.mask, table.shift
    for number in range(count):
        wanted = hashes[number]
        position = probe_packed(slots, mask, wanted >> shift, wanted)
        if not slots[position]:
            slots[position], rows[total] = wanted, batch[number]
            total += 1
    table.count = total
    return Status.OK


@native
def insert_rows(table: Table, rows: int, count: int) -> int:
    for start in range(0, count, BATCH):
        if insert_batch(table, Words(rows + 8 * table.width * start), min(BATCH, count - start)):
            return Status.MEMORY
    return Status.OK


@native
def drop_set(table: Table) -> None:
    """A finished relation needs its set only for looking up whole rows."""
    release(table.slots)
    table.slots, table.mask, table.room = Words(0), 0, 0


@native
def restore_set(table: Table) -> int:
    if table.slots:
        return Status.OK
    if reserve(table, BATCH):
        return Status.MEMORY
    count, table.count = table.count, 0
    return insert_rows(table, table.rows, count)  # each row is copied onto itself


@native
def clear(table: Table) -> None:
    drop_set(table)
    release(table.rows)
    table.rows, table.count, table.first_new, table.visible = Words(0), 0, 0, 0


@inline
def is_narrow(value: int) -> int:
    return below(value - NARROW.start, NARROW.stop - NARROW.start)


@native
def load_cells(table: Table, cells: Words, count: int) -> int:
    """Inserts rows that are given as one word a column."""
    status, batch = restore_set(table), allocate(8 * table.width * min(count, BATCH))
    if not batch:
        return Status.MEMORY
    for start in range(0, count, BATCH):
        size = min(BATCH, count - start)
        for column in range(table.columns):
            place = table.places[column]
            for number in range(size):
                value = cells[(start + number) * table.columns + column]
                if not place & 1 and not is_narrow(value):
                    status = Status.TOO_WIDE
                set_cell(batch + 8 * table.width * number, place, value)
        if status:
            break
        status = insert_batch(table, Words(batch), size)
    release(batch)
    return status


@native
def store_cells(table: Table, first: int, count: int, cells: Words) -> None:
    for number in range(count):
        for column in range(table.columns):
            cells[number * table.columns + column] = cell(row_at(table, first + number), table.places[column])
