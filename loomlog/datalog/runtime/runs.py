"""Sorted buckets for a relation that still grows.

Such a bucket is a series of sorted *runs*, one for each bit that is set in its size, the longest first. A new entry
merges runs as adding one carries bits, so both adding and searching take logarithmic time. Runs shorter than
`LEAST_RUN` count as one, which is not sorted, so that small buckets cost nothing.
"""

from loomlog.datalog.machine.pointers import Halves
from loomlog.datalog.machine.subset import inline, native
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.sorting import sort_key
from loomlog.datalog.runtime.tables import cell

LEAST_RUN = 32


@inline
def last_run(size: int) -> int:
    """Its length."""
    return size & (LEAST_RUN - 1) if size & (LEAST_RUN - 1) else size & -size


@inline
def _merge(middle: int, length: int, spare: int, stride: int, place: int, order: int) -> None:
    """The `length` bytes before `middle` with those after it."""
    if sort_key(cell(middle - stride, place), order) <= sort_key(cell(middle, place), order):
        return
    libc.memmove(spare, middle - length, length)
    left, right, target = spare, middle, middle - length
    while left < spare + length and right < middle + length:
        is_right = sort_key(cell(right, place), order) < sort_key(cell(left, place), order)
        source = Halves(right if is_right else left)
        for half in range(stride >> 2):
            Halves(target)[half] = source[half]
        left, right, target = left + stride * (1 - is_right), right + stride * is_right, target + stride
    libc.memmove(target, left, spare + length - left)


@native
def close_run(bucket: int, size: int, stride: int, place: int, order: int) -> int:
    """For a bucket that has just reached a multiple of `LEAST_RUN` entries, of `stride` bytes each."""
    end, whole, length = bucket + stride * size, stride * last_run(size), stride
    spare = allocate(whole >> 1)
    if not spare:
        return Status.MEMORY
    while length < whole:
        for middle in range(end - max(2 * length, stride * LEAST_RUN) + length, end, abs(2 * length)):
            _merge(middle, length, spare, stride, place, order)
        length *= 2
    release(spare)
    return Status.OK
