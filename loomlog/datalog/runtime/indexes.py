"""An index: for each key, the other columns of its rows, side by side in memory.

The key columns make one word, the *fingerprint*. Where that could be ambiguous, entries hold the key columns too, and
the rule compares them. A *bucket* is the number of its first entry above its count. Small fingerprints number the
buckets directly. Others go through a hash table of fingerprints and buckets.

While a relation grows, a bucket has room for a power of two of entries, and moves to the end when it is full. Once
the gaps that this leaves come to a quarter of the rows, the index is built again. An index of only the new
rows is built again in each iteration.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import below, inline, leading_zeros, native, prefetch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status, allocate, enlarge, release, size_of
from loomlog.datalog.runtime.runs import LEAST_RUN, close_run
from loomlog.datalog.runtime.sorting import sort_key, sorted_rows
from loomlog.datalog.runtime.tables import AHEAD, LOW_HALF, Table, cell, hash_word, row_at, set_cell

_ALWAYS_DIRECT = 4096
_HARMLESS_WASTE = 4096
CACHED_ROWS = 1 << 15  # a smaller table is not worth prefetching


class Index(Struct):
    buckets: Words
    span: int  # the number of direct buckets, or 0 if they are hashed
    entries: int
    mask: int
    shift: int
    keys: int  # in the hash table
    used: int  # entries
    wasted: int  # of those, by buckets that moved
    indexed: int  # rows
    highest: int  # of the fingerprints, unsigned
    version: int
    table: Table
    growing: int
    only_new: int
    multiplier: int
    key_count: int
    key_places: Words
    stride: int
    kept_count: int
    kept_places: Words  # for each column that an entry holds, its place in the row and its place in the entry
    places: Words  # for each column, its place in an entry, or -1
    is_sorted: int  # each bucket by the first of those columns; in runs, if it is growing
    order: int


@inline
def fingerprint(index: Index, row: int) -> int:
    key = 0
    for position in range(index.key_count):
        key = key * index.multiplier + cell(row, index.key_places[position])
    return key


@inline
def _pair(index: Index, key: int) -> Words:
    position = hash_word(key) >> index.shift
    while index.buckets[2 * position + 1] and index.buckets[2 * position] != key:
        position = (position + 1) & index.mask
    return Words(index.buckets + 16 * position)


@native
def hashed_bucket(index: Index, key: int) -> int:
    return 0 if index.span else _pair(index, key)[1]


@native
def bucket(index: Index, key: int) -> int:
    return index.buckets[key] if below(key, index.span) else hashed_bucket(index, key)


@native
def prefetch_bucket(index: Index, key: int) -> None:
    prefetch(index.buckets + (8 * key if index.span else 16 * (hash_word(key) >> index.shift)))


@native
def prefetch_entries(index: Index, key: int) -> None:
    found = index.buckets[key] if below(key, index.span) else hashed_bucket(index, key)
    prefetch(index.entries + index.stride * (found >> 32))


@native
def search(index: Index, first: int, end: int, limit: int, past: int) -> int:
    """In a sorted bucket, the first entry that is not below the sort key `limit`, or with `past` that is above it."""
    while first < end:
        middle = (first + end) >> 1
        key = sort_key(cell(index.entries + index.stride * middle, index.kept_places[1]), index.order)
        if key < limit or (past and key == limit):
            first = middle + 1
        else:
            end = middle
    return first


@native
def clear_index(index: Index) -> None:
    release(index.buckets)
    release(index.entries)
    index.buckets, index.entries, index.span, index.mask = Words(0), 0, 0, 0
    index.keys, index.used, index.wasted, index.indexed = 0, 0, 0, 0


@native
def _grow_pairs(index: Index) -> int:
    old, end, size = index.buckets, index.mask + (index.mask > 0), max(2 * (index.mask + 1), 16)
    pairs = Words(allocate(16 * size))
    if not pairs:
        return Status.MEMORY
    index.buckets, index.mask, index.shift = pairs, size - 1, leading_zeros(size) + 1
    for position in range(end):
        if old[2 * position + 1]:
            pair = _pair(index, old[2 * position])
            pair[0], pair[1] = old[2 * position], old[2 * position + 1]
    release(old)
    return Status.OK


@native
def _claim_hashed(index: Index, key: int) -> Words:
    if 8 * index.keys > (6 if index.mask > CACHED_ROWS else 3) * index.mask and _grow_pairs(index):
        return Words(0)
    pair = _pair(index, key)
    index.keys += pair[1] == 0
    pair[0] = key
    return Words(pair + 8)


@inline
def _claim(index: Index, row: int) -> Words:
    """Where the row's bucket is, or 0 if memory ran out."""
    key = fingerprint(index, row)
    return Words(index.buckets + 8 * key) if index.span else _claim_hashed(index, key)


@native
def _prefetch_for(index: Index, row: int) -> None:
    prefetch_bucket(index, fingerprint(index, row))


@inline
def _write_entry(index: Index, number: int, row: int) -> None:
    entry = index.entries + index.stride * number
    for position in range(0, 2 * index.kept_count, 2):
        set_cell(entry, index.kept_places[position + 1], cell(row, index.kept_places[position]))


@native
def _reserve_entries(index: Index, count: int) -> int:
    entries = enlarge(index.entries, index.stride * count) if count <= LOW_HALF else 0
    if not entries:
        return Status.MEMORY
    index.entries, index.used = entries, count
    return Status.OK


@inline
def _bucket_words(index: Index) -> int:
    return index.highest + 1 if index.span else 2 * index.mask + 2


@native
def _build(index: Index, rows: int, count: int) -> int:
    """Counts each bucket, lays them out, and fills each from its end, which keeps the order of the rows."""
    stride, is_large = 8 * index.table.width, count > CACHED_ROWS
    for number in range(count):
        if is_large and number + AHEAD < count:
            _prefetch_for(index, rows + stride * (number + AHEAD))
        place = _claim(index, rows + stride * number)
        if not place:
            return Status.MEMORY
        place[0] += 1
    used, step = 0, 1 if index.span else 2
    for position in range(step - 1, _bucket_words(index), abs(step)):
        size = index.buckets[position]
        if size:
            index.buckets[position] = (used + size) << 32 | size
            used += 1 << (64 - leading_zeros(size - 1)) if index.growing else size
    if _reserve_entries(index, used):
        return Status.MEMORY
    for number in range(count - 1, -1, -1):
        if is_large and number >= AHEAD:
            _prefetch_for(index, rows + stride * (number - AHEAD))
        place = _claim(index, rows + stride * number)
        if not place:
            return Status.MEMORY
        place[0] -= 1 << 32
        _write_entry(index, place[0] >> 32, rows + stride * number)
    return Status.OK


@inline
def _close_run(index: Index, start: int, size: int) -> int:
    return close_run(index.entries + index.stride * start, size, index.stride, index.kept_places[1], index.order)


@inline
def _close_all_runs(index: Index) -> int:
    step = 1 if index.span else 2
    for position in range(step - 1, _bucket_words(index), abs(step)):
        for size in range(LEAST_RUN, (index.buckets[position] & LOW_HALF) + 1, LEAST_RUN):
            if _close_run(index, index.buckets[position] >> 32, size):
                return Status.MEMORY
    return Status.OK


@native
def _rebuild(index: Index, is_direct: int) -> int:
    clear_index(index)
    if is_direct:
        index.buckets, index.span = Words(allocate(8 * index.highest + 8)), index.highest + 1
    if not index.buckets and (is_direct or _grow_pairs(index)):
        return Status.MEMORY
    table, first = index.table, index.table.first_new if index.only_new else 0
    rows, count = row_at(table, first), table.visible - first
    if index.growing or not index.is_sorted:
        status = _build(index, rows, count)
        return _close_all_runs(index) if index.is_sorted and not status else status
    copy = allocate(8 * table.width * count)
    if not copy:
        return Status.MEMORY
    libc.memmove(copy, rows, 8 * table.width * count)
    ordered = sorted_rows(copy, count, table.width, index.kept_places[0], index.order)
    status = _build(index, ordered, count) if ordered else Status.MEMORY
    release(ordered if ordered else copy)
    return status


@native
def _extend(index: Index) -> int:
    table = index.table
    if index.span and index.highest >= index.span:
        buckets = enlarge(index.buckets, 8 * index.highest + 8)
        if not buckets:
            return Status.MEMORY
        index.buckets, index.span = Words(buckets), size_of(buckets) >> 3
    for number in range(index.indexed, table.visible):
        if number + AHEAD < table.visible:
            _prefetch_for(index, row_at(table, number + AHEAD))
        place = _claim(index, row_at(table, number))
        if not place:
            return Status.MEMORY
        start, size = place[0] >> 32, place[0] & LOW_HALF
        if not size & (size - 1):
            old, start = start, index.used
            index.wasted += size
            if index.wasted > max(table.visible >> 2, _HARMLESS_WASTE):
                return _rebuild(index, index.span > 0)
            if _reserve_entries(index, start + max(2 * size, 1)):
                return Status.MEMORY
            libc.memmove(index.entries + index.stride * start, index.entries + index.stride * old, index.stride * size)
        _write_entry(index, start + size, row_at(table, number))
        place[0] = start << 32 | (size + 1)
        if index.is_sorted and not (size + 1) % LEAST_RUN and _close_run(index, start, size + 1):
            return Status.MEMORY
    return Status.OK


@inline
def is_behind(index: Index) -> int:
    return (index.indexed != index.table.visible) | (index.version != index.table.version) | (index.buckets == 0)


@native
def catch_up(index: Index) -> int:
    """Adds the visible rows that the index has not seen."""
    table, first = index.table, index.table.first_new if index.only_new else 0
    if index.version != table.version or index.only_new:
        clear_index(index)
        index.version, index.highest = table.version, 0
    highest = index.highest
    for number in range(max(first, index.indexed), table.visible):
        key = fingerprint(index, row_at(table, number))
        if below(highest, key):
            highest = key
    index.highest = highest
    # Direct buckets are given up later than they are taken up, so that the two forms cannot alternate.
    is_direct = below(highest, (4 * (table.visible - first) + _ALWAYS_DIRECT) << (2 if index.span else 0))
    status = _extend(index) if index.indexed and is_direct == (index.span > 0) else _rebuild(index, is_direct)
    index.indexed = table.visible
    return status
