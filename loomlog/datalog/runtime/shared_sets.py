"""Insertion by several threads at once, which claim slots and bits by atomic swaps.

Nothing grows meanwhile. What finds no room fails, and is left to one thread.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import (
    address_of,
    compare_and_swap,
    fetch_and_add,
    inline,
    load_acquire,
    native,
    prefetch,
    scratch,
    store_release,
)
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.bitmaps import are_inside, bit_of
from loomlog.datalog.runtime.memory import Status, populate, size_of
from loomlog.datalog.runtime.pool import each_part, start_of
from loomlog.datalog.runtime.sets import PENDING, are_same, hash_batch, make_room, packed_slot, row_hash
from loomlog.datalog.runtime.symbols import Symbols, has_text
from loomlog.datalog.runtime.tables import BATCH, HIGH_HALF, LOW_HALF, Table, copy_row, home, next_slot, row_at

_COUNT, _TEXT_SIZE = 8 * Table.positions["count"], 8 * Symbols.positions["size"]
_FOUND, _UNDECIDED = -1, -2
_POPULATED_BYTES = 1 << 18


@inline
def _take_rows(table: Table, count: int) -> int:
    """The number of the first. Their pages were asked for ahead, or else all threads would fault on the same one."""
    first, stride = fetch_and_add(table.pool.counter, count), 8 * table.width
    ahead = (stride * (first + count) & -_POPULATED_BYTES) + 2 * _POPULATED_BYTES
    if ahead > stride * first + 2 * _POPULATED_BYTES:
        populate(table.rows, ahead, ahead + _POPULATED_BYTES)
    return first


@inline
def _keep_new_bits(table: Table, batch: Words, count: int) -> int:
    """Moves the rows that it adds to the set to the front, and counts them."""
    words, bits, absent, kept = table.slots, scratch(BATCH), 0, 0
    for number in range(count):
        bits[number] = bit_of(table, batch[number])
        prefetch(words + (bits[number] >> 3))
    for number in range(count):
        bit = bits[number]
        bits[absent], batch[absent] = bit, batch[number]
        absent += 1 - ((words[bit >> 6] >> (bit & 63)) & 1)
    for number in range(absent):
        place, mask = words + 8 * (bits[number] >> 6), 1 << (bits[number] & 63)
        word = load_acquire(place)
        while not word & mask and compare_and_swap(place, word, word | mask) != word:
            word = load_acquire(place)
        batch[kept] = batch[number]
        kept += word & mask == 0
    return kept


@inline
def _place(slots: Words, size: int, wanted: int) -> int:
    """Returns whether the slot was not there yet."""
    position = home(size, wanted)
    while True:
        slot = load_acquire(slots + 8 * position)
        if not slot:
            slot = compare_and_swap(slots + 8 * position, 0, wanted)
        if not slot or slot == wanted:
            return slot == 0
        position = next_slot(size, position)


@inline
def _keep_new_words(table: Table, batch: Words, count: int) -> int:
    slots, size, hashes, kept = table.slots, table.size, scratch(BATCH), 0
    for number in range(count):
        hashes[number] = packed_slot(batch[number])
        prefetch(slots + 8 * home(size, hashes[number]))
    for number in range(count):
        batch[kept] = batch[number]
        kept += _place(slots, size, hashes[number])
    return kept


@inline
def _claim(table: Table, row: Words, tag: int) -> int:
    """The position of a slot that is now pending for this row, or else `_FOUND` or `_UNDECIDED`."""
    position = home(table.size, tag)
    while True:
        slot = load_acquire(table.slots + 8 * position)
        if not slot:
            slot = compare_and_swap(table.slots + 8 * position, 0, tag | PENDING)
            if not slot:
                return position
        if slot == tag | PENDING:
            return _UNDECIDED
        if slot & HIGH_HALF == tag and are_same(row_at(table, (slot & LOW_HALF) - 1), row, table.width):
            return _FOUND
        position = next_slot(table.size, position)


@inline
def _insert_numbered(table: Table, batch: Words, count: int) -> int:
    """Returns the count after its last new row, or 0.

    A row that meets a pending slot is tried again once this thread has none, so that no two wait for each other.
    """
    width, tags, positions, total = table.width, scratch(BATCH), scratch(BATCH), 0
    hash_batch(table, batch, count, tags)
    while count:
        claimed, undecided = 0, 0
        for number in range(count):
            positions[number] = _claim(table, Words(batch + 8 * width * number), tags[number])
            claimed += positions[number] >= 0
        total = _take_rows(table, claimed) if claimed else total
        for number in range(count):
            row = Words(batch + 8 * width * number)
            if positions[number] >= 0:
                copy_row(row_at(table, total), row, width)
                total += 1
                store_release(table.slots + 8 * positions[number], tags[number] | total)
            elif positions[number] == _UNDECIDED:
                copy_row(Words(batch + 8 * width * undecided), row, width)
                tags[undecided] = tags[number]
                undecided += 1
        if undecided == count:
            libc.sched_yield()
        count = undecided
    return total


@inline
def open_table(table: Table, batch: Words, count: int, margin: int) -> int:
    """Makes room for `insert_shared`. Rows are then counted in the pool, off the cache line that all threads read."""
    status = make_room(table, batch, count, count + 2 * margin)
    table.pool.counter[0], table.pool.margin = table.count, margin
    return status


@inline
def close_table(table: Table) -> None:
    table.count = table.pool.counter[0]


@native
def insert_shared(table: Table, batch: Words, count: int) -> int:
    """Overwrites the batch. Also fails if there may be no room for another, and the thread must then stop."""
    if table.low_bound and not are_inside(table, batch, count):
        return Status.MEMORY
    if table.packed:
        kept = _keep_new_bits(table, batch, count) if table.low_bound else _keep_new_words(table, batch, count)
        first = _take_rows(table, kept) if kept else 0
        libc.memmove(row_at(table, first), batch, 8 * kept)
        total = first + kept
    else:
        total = _insert_numbered(table, batch, count)
    return Status.MEMORY if total + table.pool.margin > table.room else Status.OK


class _Filling(Struct):
    table: Table
    parts: int


@native
def _fill_part(filling: _Filling, part: int) -> int:
    table, wanted = filling.table, scratch(BATCH)
    end = start_of(part + 1, filling.parts, table.count)
    for first in range(start_of(part, filling.parts, table.count), end, BATCH):
        for offset in range(min(BATCH, end - first)):
            row = row_at(table, first + offset)
            wanted[offset] = packed_slot(row[0]) if table.packed else row_hash(row, table.width) | (first + offset + 1)
            prefetch(table.slots + 8 * home(table.size, wanted[offset]))
        for offset in range(min(BATCH, end - first)):
            _place(table.slots, table.size, wanted[offset])
    return Status.OK


@native
def fill_set(table: Table, parts: int) -> int:
    """Puts the table's own rows in its empty slots."""
    filling = _Filling(scratch(2))
    filling.table, filling.parts = table, parts
    return each_part(table.pool, address_of(_fill_part), filling, parts)


class _Spare(Struct):
    """Numbers of rows, or bytes of text, that one thread has taken from a counter and not used yet."""

    counter: int
    next: int
    end: int


_SPARE_BYTES = 8 * len(_Spare.positions)
_WIDTHS = 30  # of records that have a `_Spare` to themselves
_OF_SYMBOLS, _OF_TEXT = _WIDTHS, _WIDTHS + 1
SPARES_BYTES = _SPARE_BYTES * (_WIDTHS + 2)  # for each thread
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 128, 4096


@native
def _spare(table: Table, which: int, counter: int, limit: int, least: int) -> _Spare:
    """0 if there is no room. Threads that counted one by one would spend their time on passing the counter around."""
    spares = libc.pthread_getspecific(table.pool.key)
    if not spares:
        return _Spare(0)
    spare = _Spare(spares + _SPARE_BYTES * which)
    while spare.counter != counter or spare.next + least > spare.end:
        first = load_acquire(counter)
        end = min(limit, first + (max(least, _BYTES_AT_ONCE) if which == _OF_TEXT else _ROWS_AT_ONCE))
        if first + least > end:
            return _Spare(0)
        if compare_and_swap(counter, first, end) == first:
            spare.counter, spare.next, spare.end = counter, first, end
    return spare


@native
def intern_row(table: Table, row: Words) -> int:
    """As in `sets`. A row is written under a spare number first, which stays spare if another thread is sooner."""
    if not table.size:
        return -1
    tag = row_hash(row, table.width)
    position = home(table.size, tag)
    while True:
        slot = load_acquire(table.slots + 8 * position)
        if not slot:
            spare = _spare(table, table.width % _WIDTHS, table + _COUNT, table.room, 1)
            if not spare:
                return -1
            copy_row(row_at(table, spare.next), row, table.width)
            slot = compare_and_swap(table.slots + 8 * position, 0, tag | (spare.next + 1))
            if not slot:
                spare.next += 1
                return spare.next - 1
        if slot & HIGH_HALF == tag and are_same(row_at(table, (slot & LOW_HALF) - 1), row, table.width):
            return (slot & LOW_HALF) - 1
        position = next_slot(table.size, position)


@native
def intern_text(symbols: Symbols, text: int, length: int, tag: int) -> int:
    """Likewise, as in `symbols`."""
    table = symbols.table
    if not table.size or not symbols.text:
        return -1
    position = home(table.size, tag)
    while True:
        slot = load_acquire(table.slots + 8 * position)
        if not slot:
            spare = _spare(table, _OF_SYMBOLS, table + _COUNT, table.room, 1)
            space = _spare(table, _OF_TEXT, symbols + _TEXT_SIZE, size_of(symbols.text), length)
            if not spare or not space:
                return -1
            libc.memmove(symbols.text + space.next, text, length)
            table.rows[2 * spare.next], table.rows[2 * spare.next + 1] = space.next, length
            slot = compare_and_swap(table.slots + 8 * position, 0, tag | (spare.next + 1))
            if not slot:
                spare.next, space.next = spare.next + 1, space.next + length
                return spare.next - 1
        if slot & HIGH_HALF == tag and has_text(symbols, (slot & LOW_HALF) - 1, text, length):
            return (slot & LOW_HALF) - 1
        position = next_slot(table.size, position)
