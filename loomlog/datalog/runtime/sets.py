"""The set that keeps a table's rows distinct.

It is open-addressed in the order of its slots, so it grows in one sequential pass that reads no rows. A slot has 32
bits of the hash above the row's number plus one. In a packed table the slot is the whole hash, which is a bijection, so
a probe reads no rows either. A packed table has a bitmap instead whenever that is no larger.
"""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import inline, native, prefetch, scratch
from loomlog.datalog.runtime.bitmaps import are_inside, bit_of, has_bit, insert_bits, take_bitmap
from loomlog.datalog.runtime.memory import Status, allocate, discard_before, enlarge, release, size_of
from loomlog.datalog.runtime.tables import (
    BATCH,
    HIGH_HALF,
    LOW_HALF,
    MAX_ROWS,
    NEVER_NARROW,
    Table,
    copy_row,
    hash_word,
    home,
    next_slot,
    row_at,
)

_SPARSE_UP_TO = 1 << 17
_FREE_BITMAP_WORDS = 1 << 15


@inline
def _packed_slot(word: int) -> int:
    """Never 0, as no narrow column has that low half."""
    return hash_word(word ^ (NEVER_NARROW & LOW_HALF))


@inline
def _hash(row: Words, width: int) -> int:
    mixed = row[0]
    for position in range(1, width):
        mixed = hash_word(mixed) + row[position]
    return hash_word(mixed) & HIGH_HALF


@inline
def _load_limit(size: int) -> int:
    """A small set is kept sparser, for speed. In a large one, memory matters more."""
    return size >> 1 if size <= _SPARSE_UP_TO else (size >> 4) * 11


@native
def _slots_for(rows: int) -> int:
    """A large set also has the sizes halfway between powers of two."""
    size = 32
    while _load_limit(size) < rows:
        size += size if size < _SPARSE_UP_TO else size // 3 if size & (size - 1) else size >> 1
    return size


@native
def reserve(table: Table, more: int) -> int:
    wanted = table.count + more
    rows = enlarge(table.rows, 8 * table.width * wanted) if wanted <= MAX_ROWS else 0
    if not rows:
        return Status.MEMORY
    table.rows, room = Words(rows), min(MAX_ROWS, size_of(rows) // (8 * table.width))
    if not table.low_bound:
        if _slots_for(wanted) > table.size and _rehash(table, _slots_for(wanted)):
            return Status.MEMORY
        room = min(room, _load_limit(table.size))
    table.room = room
    return Status.OK


@native
def _rehash(table: Table, size: int) -> int:
    old, slots = table.slots, Words(allocate(8 * size))
    if not slots:
        return Status.MEMORY
    found = scratch(32)
    for start in range(0, table.size, 32):
        count = 0
        for position in range(start, start + 32):  # without a branch, which could not be predicted
            found[count] = old[position]
            count += old[position] != 0
        for position in range(count):
            free = home(size, found[position])
            while slots[free]:
                free = next_slot(size, free)
            slots[free] = found[position]
        discard_before(old, 8 * start)
    release(old)
    table.slots, table.size = slots, size
    return Status.OK


@inline
def _probe_packed(slots: Words, size: int, wanted: int) -> int:
    position = home(size, wanted)
    while (slots[position] != wanted) & (slots[position] != 0):
        position = next_slot(size, position)
    return position


@inline
def _probe(table: Table, row: Words, tag: int) -> int:
    """The position of the slot that has this row, or else of the empty one where it belongs."""
    slots, position = table.slots, home(table.size, tag)
    while slots[position]:
        if slots[position] & HIGH_HALF == tag:
            other, difference = row_at(table, (slots[position] & LOW_HALF) - 1), 0
            for word in range(table.width):
                difference |= other[word] ^ row[word]
            if not difference:
                break
        position = next_slot(table.size, position)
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
    if table.low_bound:
        return has_bit(table, word)
    return table.slots[_probe_packed(table.slots, table.size, _packed_slot(word))] != 0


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
    prefetch(table.slots + (bit_of(table, word) >> 3 if table.low_bound else 8 * home(table.size, _packed_slot(word))))


@native
def prefetch_row(table: Table, row: Words) -> None:
    prefetch(table.slots + 8 * home(table.size, _hash(row, table.width)))


@inline
def _insert_packed(table: Table, batch: Words, count: int) -> None:
    rows, total, slots, size = table.rows, table.count, table.slots, table.size
    hashes, candidates, kept = scratch(BATCH), scratch(BATCH), 0
    for number in range(count):
        wanted = _packed_slot(batch[number])
        hashes[number] = wanted
        prefetch(slots + 8 * home(size, wanted))
    for number in range(count):  # most duplicates are at home or next door, and are dropped without a branch
        wanted = hashes[number]
        candidates[kept], position = number, home(size, wanted)
        kept += (slots[position] != wanted) & (slots[position + 1] != wanted)
    for number in range(kept):
        wanted = hashes[candidates[number]]
        position = _probe_packed(slots, size, wanted)
        is_new = slots[position] == 0
        slots[position], rows[total] = wanted, batch[candidates[number]]
        total += is_new
    table.count = total


@inline
def _insert_numbered(table: Table, batch: Words, count: int) -> None:
    slots, size, width, hashes = table.slots, table.size, table.width, scratch(BATCH)
    for number in range(count):
        tag = _hash(Words(batch + 8 * width * number), width)
        hashes[number] = tag
        prefetch(slots + 8 * home(size, tag))
    for number in range(count):
        slot = slots[home(size, hashes[number])]
        prefetch(row_at(table, ((slot & LOW_HALF) - 1) & -(slot & HIGH_HALF == hashes[number])))
    for number in range(count):
        _insert(table, Words(batch + 8 * width * number), hashes[number])


@native
def _choose_form(table: Table, batch: Words, count: int) -> int:
    """Makes the set for the rows that there are, with room for the batch."""
    if table.packed and take_bitmap(table, batch, count, max(_slots_for(table.count + count), _FREE_BITMAP_WORDS)):
        return reserve(table, count)
    if table.size:
        return reserve(table, count)
    drop_set(table)
    if reserve(table, count):
        return Status.MEMORY
    total, table.count = table.count, 0
    return insert_rows(table, table.rows, total)  # each row is copied onto itself


@native
def insert_batch(table: Table, batch: Words, count: int) -> int:
    wanted = table.count + count
    fits = are_inside(table, batch, count) if table.low_bound else wanted <= _load_limit(table.size)
    if (not fits and _choose_form(table, batch, count)) or (wanted > table.room and reserve(table, count)):
        return Status.MEMORY
    if table.low_bound:
        insert_bits(table, batch, count)
    elif table.packed:
        _insert_packed(table, batch, count)
    else:
        _insert_numbered(table, batch, count)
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
    table.slots, table.size, table.room, table.low_bound = Words(0), 0, 0, 0


@native
def restore_set(table: Table) -> int:
    return Status.OK if table.slots else _choose_form(table, Words(0), 0)


@native
def clear(table: Table) -> None:
    drop_set(table)
    release(table.rows)
    table.rows, table.count, table.first_new, table.visible = Words(0), 0, 0, 0
