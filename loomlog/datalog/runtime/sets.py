"""The set that keeps a table's rows distinct.

It is open-addressed in the order of its slots, so it grows in one sequential pass that reads no rows. A slot has 32
bits of the hash above the row's number plus one. In a packed table the slot is the whole hash, which is a bijection, so
a probe reads no rows either. A packed table has a bitmap instead whenever that is no larger.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import address_of, call, inline, native, prefetch, scratch
from loomlog.datalog.runtime.bitmaps import are_inside, bit_of, has_bit, insert_bits, take_bitmap
from loomlog.datalog.runtime.memory import Status, allocate_together, discard_before, enlarge, release, size_of
from loomlog.datalog.runtime.pool import each_part, is_sharing, parts_for, start_of
from loomlog.datalog.runtime.tables import (
    BATCH,
    HIGH_HALF,
    LOW_HALF,
    MAX_ROWS,
    NEVER_NARROW,
    Table,
    copy_row,
    first_gap,
    hash_word,
    home,
    next_slot,
    row_at,
)

PENDING = MAX_ROWS + 1  # in the place of the number, while a thread has yet to write the row
_SPARSE_UP_TO = 1 << 17
_FREE_BITMAP_WORDS = 1 << 15
_BITMAP_WORDS_PER_ROW = 16  # or a program of many small relations spends its time on clearing bitmaps


@inline
def packed_slot(word: int) -> int:
    """Never 0, as no narrow column has that low half."""
    return hash_word(word ^ (NEVER_NARROW & LOW_HALF))


@inline
def row_hash(row: Words, width: int) -> int:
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


class _Rehashing(Struct):
    table: Table
    slots: Words
    size: int
    parts: int


@native
def _move_slots(job: _Rehashing, first: int, end: int, discards_up_to: int) -> None:
    old, slots, size, found = job.table.slots, job.slots, job.size, scratch(32)
    for start in range(first & -32, end, 32):
        count = 0
        for position in range(max(first, start), min(start + 32, end)):  # without a branch, which is unpredictable
            found[count] = old[position]
            count += old[position] != 0
        for position in range(count):
            free = home(size, found[position])
            while slots[free]:
                free = next_slot(size, free)
            slots[free] = found[position]
        if start < discards_up_to:
            discard_before(old, 8 * first, 8 * start)


@native
def _rehash_part(job: _Rehashing, part: int) -> int:
    old, size = job.table.slots, job.table.size
    start, end = start_of(part, job.parts, size), start_of(part + 1, job.parts, size)
    _move_slots(job, first_gap(old, 1, start, size), first_gap(old, 1, end, size), end)
    return Status.OK


@native
def _rehash(table: Table, size: int) -> int:
    job = _Rehashing(scratch(4))
    job.table, job.size, job.parts = table, size, parts_for(table.pool, table.size)
    job.slots = Words(allocate_together(table.pool, 8 * size, table.size > 0))
    if not job.slots:
        return Status.MEMORY
    each_part(table.pool, address_of(_rehash_part), job, job.parts)
    _move_slots(job, 0, first_gap(table.slots, 1, 0, table.size), 0)  # these may have wrapped around
    release(table.slots)
    table.slots, table.size = job.slots, size
    return Status.OK


@inline
def are_same(row: Words, other: Words, width: int) -> int:
    difference = 0
    for word in range(width):
        difference |= other[word] ^ row[word]
    return difference == 0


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
        slot = slots[position]
        if slot & (HIGH_HALF | PENDING) == tag and are_same(row_at(table, (slot & LOW_HALF) - 1), row, table.width):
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
    wanted = packed_slot(word)
    return table.slots[_probe_packed(table.slots, table.size, wanted)] == wanted


@native
def find_row(table: Table, row: Words) -> int:
    """The row's number, or -1. Not for a packed table. While threads insert, only a visible row's can be trusted."""
    return (table.slots[_probe(table, row, row_hash(row, table.width))] & LOW_HALF) - 1


@native
def intern_row(table: Table, row: Words) -> int:
    """The row's number, or -1 if memory ran out. Not for a packed table."""
    if is_sharing(table.pool):
        return call(table.pool.intern_row, table, row)
    if table.count >= table.room and reserve(table, 1):
        return -1
    return _insert(table, row, row_hash(row, table.width))


@inline
def prefetch_word(table: Table, word: int) -> None:
    prefetch(table.slots + (bit_of(table, word) >> 3 if table.low_bound else 8 * home(table.size, packed_slot(word))))


@native
def prefetch_row(table: Table, row: Words) -> None:
    prefetch(table.slots + 8 * home(table.size, row_hash(row, table.width)))


@inline
def _insert_packed(table: Table, batch: Words, count: int) -> None:
    rows, total, slots, size = table.rows, table.count, table.slots, table.size
    hashes, candidates, kept = scratch(BATCH), scratch(BATCH), 0
    for number in range(count):
        wanted = packed_slot(batch[number])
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
def hash_batch(table: Table, batch: Words, count: int, tags: Words) -> None:
    """Also prefetches the slot of each row, and the row that this probably leads to."""
    slots, size, width = table.slots, table.size, table.width
    for number in range(count):
        tag = row_hash(Words(batch + 8 * width * number), width)
        tags[number] = tag
        prefetch(slots + 8 * home(size, tag))
    for number in range(count):
        slot = slots[home(size, tags[number])]
        prefetch(row_at(table, ((slot & LOW_HALF) - 1) & -(slot & HIGH_HALF == tags[number])))


@inline
def _insert_numbered(table: Table, batch: Words, count: int) -> None:
    tags = scratch(BATCH)
    hash_batch(table, batch, count, tags)
    for number in range(count):
        _insert(table, Words(batch + 8 * table.width * number), tags[number])


@native
def _choose_form(table: Table, batch: Words, count: int, more: int) -> int:
    """Makes the set for the rows that there are, with room for `more`, which include the batch."""
    free_words = min(_BITMAP_WORDS_PER_ROW * (table.count + more), _FREE_BITMAP_WORDS)
    if table.packed and take_bitmap(table, batch, count, max(_slots_for(table.count + more), free_words)):
        return reserve(table, more)
    if table.size:
        return reserve(table, more)
    drop_set(table)
    if reserve(table, more):
        return Status.MEMORY
    total, parts = table.count, parts_for(table.pool, 4 * table.count)
    if parts > 1:
        return call(table.pool.fill_set, table, parts)
    table.count = 0
    return _insert_rows(table, table.rows, total)  # each row is copied onto itself


@inline
def make_room(table: Table, batch: Words, count: int, more: int) -> int:
    """For `more` rows, which include the batch."""
    wanted = table.count + more
    fits = are_inside(table, batch, count) if table.low_bound else wanted <= _load_limit(table.size)
    if (not fits and _choose_form(table, batch, count, more)) or (wanted > table.room and reserve(table, more)):
        return Status.MEMORY
    return Status.OK


@native
def insert_batch(table: Table, batch: Words, count: int) -> int:
    if make_room(table, batch, count, count):
        return Status.MEMORY
    if table.low_bound:
        insert_bits(table, batch, count)
    elif table.packed:
        _insert_packed(table, batch, count)
    else:
        _insert_numbered(table, batch, count)
    return Status.OK


@native
def _insert_rows(table: Table, rows: int, count: int) -> int:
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
    return Status.OK if table.slots else _choose_form(table, Words(0), 0, 0)


@native
def clear(table: Table) -> None:
    drop_set(table)
    release(table.rows)
    table.rows, table.count, table.first_new, table.visible = Words(0), 0, 0, 0
