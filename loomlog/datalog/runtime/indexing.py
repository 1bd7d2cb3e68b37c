"""Keeps an index up with its table.

While a relation grows, a bucket has room for a power of two of entries, and moves to the end when it is full. Once
the gaps that this leaves come to a quarter of the rows, the index is built again. An index of only the new
rows is built again in each iteration.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import address_of, below, inline, native, prefetch, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.index_building import build, claim_hashed, close_run_at
from loomlog.datalog.runtime.indexes import (
    BLOCK,
    CACHED_ROWS,
    Index,
    bucket,
    clear_index,
    fingerprints,
    prefetch_buckets,
    write_entry,
)
from loomlog.datalog.runtime.memory import Status, allocate_together, enlarge, release, size_of
from loomlog.datalog.runtime.pool import each_part, parts_for
from loomlog.datalog.runtime.runs import LEAST_RUN
from loomlog.datalog.runtime.sorting import SIGNED, sorted_rows
from loomlog.datalog.runtime.tables import LOW_HALF, hash_word, row_at

_ALWAYS_DIRECT = 4096
_HARMLESS_WASTE = 4096
_ITEMS_FOR_A_RUN = 16 * LEAST_RUN


@native
def _rebuild(index: Index, is_direct: int) -> int:
    clear_index(index)
    table, first = index.table, index.table.first_new if index.only_new else 0
    rows, count = row_at(table, first), table.visible - first
    if index.growing or not index.is_sorted:
        return build(index, rows, count, is_direct)
    copy = allocate_together(table.pool, 8 * table.width * count, False)
    if not copy:
        return Status.MEMORY
    libc.memmove(copy, rows, 8 * table.width * count)
    for column in range(index.tie_columns, -1, -1):
        ordered = sorted_rows(table, copy, count, index.kept_places[2 * column], SIGNED if column else index.order)
        if not ordered:
            release(copy)
            return Status.MEMORY
        copy = ordered
    status = build(index, copy, count, is_direct)
    release(copy)
    return status


class _Closing(Struct):
    """The runs that new entries have filled."""

    index: Index
    runs: Words  # the fingerprint of each, and the size that its bucket had then
    count: int
    parts: int


@native
def _close_part(closing: _Closing, part: int) -> int:
    for number in range(closing.count):
        key, size = closing.runs[2 * number], closing.runs[2 * number + 1]
        is_own = (hash_word(key) >> 32) * closing.parts >> 32 == part
        if is_own and close_run_at(closing.index, bucket(closing.index, key) >> 32, size):
            return Status.MEMORY
    return Status.OK


@inline
def _note_run(closing: _Closing, key: int, size: int) -> int:
    runs = Words(enlarge(closing.runs, 16 * closing.count + 16))
    if not runs:
        return Status.MEMORY
    runs[2 * closing.count], runs[2 * closing.count + 1] = key, size
    closing.runs, closing.count = runs, closing.count + 1
    return Status.OK


@inline
def _look_ahead(index: Index, first: int, keys: Words) -> None:
    """Makes the fingerprints of a block of rows, and prefetches where they go."""
    count = min(BLOCK, index.table.visible - first)
    fingerprints(index, row_at(index.table, first), count, keys)
    if index.indexed > CACHED_ROWS:
        prefetch_buckets(index, keys, count)
        for number in range(count):
            found = bucket(index, keys[number])
            prefetch(index.entries + index.stride * ((found >> 32) + (found & LOW_HALF) - 1))


@inline
def _append(index: Index, closing: _Closing) -> int:
    table, keys = index.table, scratch(BLOCK)
    for number in range(index.indexed, table.visible):
        if not (number - index.indexed) % BLOCK:
            _look_ahead(index, number, keys)
        key = keys[(number - index.indexed) % BLOCK]
        place = Words(index.buckets + 8 * key) if index.span else claim_hashed(index, key)
        if not place:
            return Status.MEMORY
        start, size = place[0] >> 32, place[0] & LOW_HALF
        if not size & (size - 1):
            old, start = start, index.used
            index.wasted += size
            if index.wasted > max(table.visible >> 2, _HARMLESS_WASTE):
                closing.count = 0
                return _rebuild(index, index.span > 0)
            index.used += max(2 * size, 1)
            entries = enlarge(index.entries, index.stride * index.used) if index.used <= LOW_HALF else 0
            if not entries:
                return Status.MEMORY
            index.entries = entries
            libc.memmove(entries + index.stride * start, entries + index.stride * old, index.stride * size)
        write_entry(index, start + size, row_at(table, number))
        place[0] = start << 32 | (size + 1)
        if index.is_sorted and not (size + 1) % LEAST_RUN and _note_run(closing, key, size + 1):
            return Status.MEMORY
    return Status.OK


@native
def _extend(index: Index) -> int:
    if index.span and index.highest >= index.span:
        buckets = enlarge(index.buckets, 8 * index.highest + 8)
        if not buckets:
            return Status.MEMORY
        index.buckets, index.span = Words(buckets), size_of(buckets) >> 3
    closing = _Closing(scratch(4))
    closing.index, closing.runs, closing.count = index, Words(0), 0
    status = _append(index, closing)
    if closing.count and not status:
        closing.parts = parts_for(index.table.pool, _ITEMS_FOR_A_RUN * closing.count)
        status = each_part(index.table.pool, address_of(_close_part), closing, closing.parts)
    release(closing.runs)
    return status


@inline
def _is_worth_extending(index: Index) -> int:
    """Building takes less time for each row, and threads can share it. But it would also sort all the runs again."""
    table = index.table
    if index.is_sorted or table.visible < CACHED_ROWS:
        return index.indexed > 0
    return 2 * parts_for(table.pool, table.visible) * (table.visible - index.indexed) < table.visible


@native
def catch_up(index: Index) -> int:
    """Adds the visible rows that the index has not seen."""
    table, first = index.table, index.table.first_new if index.only_new else 0
    if index.version != table.version or index.only_new:
        clear_index(index)
        index.version, index.highest = table.version, 0
    highest, keys = index.highest, scratch(BLOCK)
    for start in range(max(first, index.indexed), table.visible, BLOCK):
        count = min(BLOCK, table.visible - start)
        fingerprints(index, row_at(table, start), count, keys)
        for number in range(count):
            if below(highest, keys[number]):
                highest = keys[number]
    index.highest = highest
    # Direct buckets are given up later than they are taken up, so that the two forms cannot alternate.
    is_direct = below(highest, (4 * (table.visible - first) + _ALWAYS_DIRECT) << (2 if index.span else 0))
    is_kept = _is_worth_extending(index) & (is_direct == (index.span > 0))
    status = _extend(index) if is_kept else _rebuild(index, is_direct)
    index.indexed = table.visible
    return status
