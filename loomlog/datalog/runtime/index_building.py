"""Builds an index from all of its rows. Each part looks at every row, and handles those whose buckets it owns."""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import (
    address_of,
    compare_and_swap,
    inline,
    leading_zeros,
    load_acquire,
    native,
    scratch,
    store_release,
)
from loomlog.datalog.runtime.indexes import BLOCK, Index, fingerprints, pair_of, prefetch_buckets, write_entry
from loomlog.datalog.runtime.memory import Status, allocate_together, release
from loomlog.datalog.runtime.pool import each_part, parts_for, start_of
from loomlog.datalog.runtime.runs import LEAST_RUN, close_run
from loomlog.datalog.runtime.tables import LOW_HALF, first_gap, hash_word

_SPARSE_PAIRS = 1 << 15
_MOST_PARTS = 16
_LEAST_SHARED_PAIRS = 8 * _MOST_PARTS * BLOCK  # a part looks for room only between blocks
_OWNED_BITS = 9  # a part owns direct buckets in stretches of so many bits, to keep off the cache lines of others
_UNNAMED = -1  # in the place of a bucket, until its fingerprint is written


class _Job(Struct):
    index: Index
    parts: int
    rows: int
    count: int
    counted: Words  # rows, by each part
    claimed: Words  # and the pairs that it took for them
    allowance: int  # of those, before the table must grow


_JOB_WORDS = len(_Job.positions)


@native
def _move_pairs(index: Index, old: Words, first: int, end: int) -> None:
    for position in range(first, end):
        if old[2 * position + 1]:
            pair = pair_of(index, old[2 * position])
            pair[0], pair[1] = old[2 * position], old[2 * position + 1]


@native
def _move_part(job: _Job, part: int) -> int:
    """The job's rows are the old pairs."""
    buckets, size = Words(job.rows + 8), job.count
    first = first_gap(buckets, 2, start_of(part, job.parts, size), size)
    _move_pairs(job.index, Words(job.rows), first, first_gap(buckets, 2, start_of(part + 1, job.parts, size), size))
    return Status.OK


@native
def _resize_pairs(index: Index, size: int) -> int:
    job, pool = _Job(scratch(_JOB_WORDS)), index.table.pool
    job.index, job.rows, job.count = index, index.buckets, index.mask + (index.mask > 0)
    pairs, job.parts = Words(allocate_together(pool, 16 * size, False)), parts_for(pool, job.count)
    if not pairs:
        return Status.MEMORY
    index.buckets, index.mask, index.shift = pairs, size - 1, leading_zeros(size) + 1
    each_part(pool, address_of(_move_part), job, job.parts)
    _move_pairs(index, Words(job.rows), 0, first_gap(Words(job.rows + 8), 2, 0, job.count))  # these may have wrapped
    release(job.rows)
    return Status.OK


@inline
def _most_keys(index: Index) -> int:
    return (6 if index.mask > _SPARSE_PAIRS else 3) * index.mask >> 3


@native
def claim_hashed(index: Index, key: int) -> Words:
    """Where the key's bucket is, or 0 if memory ran out."""
    if index.keys > _most_keys(index) and _resize_pairs(index, 2 * (index.mask + 1)):
        return Words(0)
    pair = pair_of(index, key)
    index.keys += pair[1] == 0
    pair[0] = key
    return Words(pair + 8)


@inline
def _count_beside_others(index: Index, key: int) -> int:
    """Returns whether the key is new. No other thread has this key, but one may want the same empty pair."""
    position = hash_word(key) >> index.shift
    while True:
        pair = Words(index.buckets + 16 * position)
        size = load_acquire(pair + 8)
        if size > 0 and pair[0] == key:
            pair[1] = size + 1
            return False
        if not size and not compare_and_swap(pair + 8, 0, _UNNAMED):
            pair[0] = key
            store_release(pair + 8, 1)
            return True
        position = (position + 1) & index.mask


@native
def _gather(job: _Job, part: int, first: int, keys: Words, rows: Words) -> int:
    """Lists the part's own rows of one block, prefetches their buckets, and counts them."""
    index, count, stride, parts = job.index, min(BLOCK, job.count - first), 8 * job.index.table.width, job.parts
    row, found, shift = job.rows + stride * first, 0, _OWNED_BITS if index.span else 0
    fingerprints(index, row, count, keys)
    for number in range(count):
        key = keys[number]
        keys[found], rows[found] = key, row + stride * number
        found += 1 if parts == 1 else (hash_word(key >> shift) >> 56) * parts >> 8 == part
    prefetch_buckets(index, keys, found)
    return found


@native
def _count_part(job: _Job, part: int) -> int:
    index, first, claimed, keys, rows = job.index, job.counted[part], 0, scratch(BLOCK), scratch(BLOCK)
    while first < job.count and claimed <= job.allowance:
        for number in range(_gather(job, part, first, keys, rows)):
            if index.span:
                index.buckets[keys[number]] += 1
            elif job.parts > 1:
                claimed += _count_beside_others(index, keys[number])
            else:
                place = claim_hashed(index, keys[number])
                if not place:
                    return Status.MEMORY
                place[0] += 1
        first += BLOCK
    job.counted[part], job.claimed[part] = first, claimed
    return Status.OK


@inline
def _count(job: _Job) -> int:
    index, counted = job.index, 0
    job.counted, job.claimed = scratch(_MOST_PARTS), scratch(_MOST_PARTS)
    for part in range(job.parts):
        job.counted[part] = 0
    while True:
        job.allowance, counted = max(0, _most_keys(index) - index.keys) // job.parts, job.count
        if each_part(index.table.pool, address_of(_count_part), job, job.parts):
            return Status.MEMORY
        for part in range(job.parts):
            index.keys, counted = index.keys + job.claimed[part], min(counted, job.counted[part])
        if counted == job.count:
            return Status.OK
        if 8 * index.keys > 7 * _most_keys(index) and _resize_pairs(index, 2 * (index.mask + 1)):
            return Status.MEMORY


@inline
def _bucket_words(index: Index) -> int:
    return index.highest + 1 if index.span else 2 * index.mask + 2


@inline
def _lay_out(index: Index) -> int:
    """Points each bucket at its end. Returns the number of entries."""
    used, step, buckets, is_growing = 0, 1 if index.span else 2, index.buckets, index.growing
    for position in range(step - 1, _bucket_words(index), abs(step)):  # without a branch, which is unpredictable
        size = buckets[position]
        buckets[position] = ((used + size) << 32 | size) & -(size != 0)
        used += (size != 0) << (64 - leading_zeros(size - (size != 0))) if is_growing else size
    return used


@native
def _fill_part(job: _Job, part: int) -> int:
    """Fills each bucket from its end, which keeps the order of the rows."""
    index, keys, rows = job.index, scratch(BLOCK), scratch(BLOCK)
    for first in range((job.count - 1) & -BLOCK, -1, -BLOCK):
        for number in range(_gather(job, part, first, keys, rows) - 1, -1, -1):
            place = Words(index.buckets + 8 * keys[number] if index.span else pair_of(index, keys[number]) + 8)
            place[0] -= 1 << 32
            write_entry(index, place[0] >> 32, rows[number])
    return Status.OK


@inline
def close_run_at(index: Index, start: int, size: int) -> int:
    return close_run(index.entries + index.stride * start, size, index.stride, index.kept_places[1], index.order)


@native
def _close_part(job: _Job, part: int) -> int:
    index, step = job.index, 1 if job.index.span else 2
    buckets = _bucket_words(index) // step
    for number in range(start_of(part, job.parts, buckets), start_of(part + 1, job.parts, buckets)):
        bucket = index.buckets[step * number + step - 1]
        for size in range(LEAST_RUN, (bucket & LOW_HALF) + 1, LEAST_RUN):
            if close_run_at(index, bucket >> 32, size):
                return Status.MEMORY
    return Status.OK


@native
def build(index: Index, rows: int, count: int, is_direct: int) -> int:
    """For an index that is clear."""
    job, pool = _Job(scratch(_JOB_WORDS)), index.table.pool
    job.index, job.rows, job.count, job.parts = index, rows, count, min(_MOST_PARTS, parts_for(pool, 2 * count))
    if is_direct:
        index.buckets, index.span = Words(allocate_together(pool, 8 * index.highest + 8, False)), index.highest + 1
        job.parts = min(job.parts, 1 + (index.span >> _OWNED_BITS + 2))
    if not index.buckets and (is_direct or _resize_pairs(index, _LEAST_SHARED_PAIRS if job.parts > 1 else 16)):
        return Status.MEMORY
    if _count(job):
        return Status.MEMORY
    index.used = _lay_out(index)
    index.entries = allocate_together(pool, index.stride * index.used, False) if index.used <= LOW_HALF else 0
    if not index.entries:
        return Status.MEMORY
    each_part(pool, address_of(_fill_part), job, job.parts)
    if not (index.growing and index.is_sorted):
        return Status.OK
    job.parts = parts_for(pool, 8 * count)
    job.parts *= 8 if job.parts > 1 else 1  # buckets differ in size
    return each_part(pool, address_of(_close_part), job, job.parts)
