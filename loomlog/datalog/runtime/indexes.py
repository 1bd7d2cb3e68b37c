"""An index: for each key, the other columns of its rows, side by side in memory.

The key columns make one word, the *fingerprint*. Where that could be ambiguous, entries hold the key columns too, and
the rule compares them. A *bucket* is the number of its first entry above its count. Small fingerprints number the
buckets directly. Others go through a hash table of fingerprints and buckets.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import below, inline, native, prefetch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import release
from loomlog.datalog.runtime.sorting import sort_key
from loomlog.datalog.runtime.tables import Table, cell, hash_word, set_cell

BLOCK = 64  # rows whose fingerprints are made, and whose buckets are prefetched, together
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
    tie_columns: int  # so many of the following ones then decide, as signed words


@inline
def _add_column(keys: Words, count: int, multiplier: int, row: int, stride: int, place: int) -> None:
    for number in range(count):
        keys[number], row = keys[number] * multiplier + cell(row, place), row + stride


@native
def fingerprints(index: Index, rows: int, count: int, keys: Words) -> None:
    """Column by column, which keeps the loops short."""
    if not index.key_count:
        libc.memset(keys, 0, 8 * count)
    for position in range(index.key_count):
        multiplier = index.multiplier if position else 0
        _add_column(keys, count, multiplier, rows, 8 * index.table.width, index.key_places[position])


@inline
def pair_of(index: Index, key: int) -> Words:
    position = hash_word(key) >> index.shift
    while index.buckets[2 * position + 1] and index.buckets[2 * position] != key:
        position = (position + 1) & index.mask
    return Words(index.buckets + 16 * position)


@native
def hashed_bucket(index: Index, key: int) -> int:
    return 0 if index.span else pair_of(index, key)[1]


@native
def bucket(index: Index, key: int) -> int:
    return index.buckets[key] if below(key, index.span) else hashed_bucket(index, key)


@native
def prefetch_bucket(index: Index, key: int) -> None:
    prefetch(index.buckets + (8 * key if index.span else 16 * (hash_word(key) >> index.shift)))


@inline
def prefetch_buckets(index: Index, keys: Words, count: int) -> None:
    buckets, span, shift = index.buckets, index.span, index.shift
    for number in range(count):
        prefetch(buckets + (8 * keys[number] if span else 16 * (hash_word(keys[number]) >> shift)))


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


@inline
def write_entry(index: Index, number: int, row: int) -> None:
    entry = index.entries + index.stride * number
    for position in range(0, 2 * index.kept_count, 2):
        set_cell(entry, index.kept_places[position + 1], cell(row, index.kept_places[position]))


@inline
def is_behind(index: Index) -> int:
    return (index.indexed != index.table.visible) | (index.version != index.table.version) | (index.buckets == 0)
