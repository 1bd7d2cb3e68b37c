"""Zeroed blocks that know their size. A word can be read at any byte of one. Address 0 means that memory ran out.

Large blocks come straight from the kernel, so they grow without a copy and can have huge pages.
"""

from enum import IntEnum
from mmap import (
    MADV_DONTNEED,
    MADV_HUGEPAGE,
    MAP_ANONYMOUS,
    MAP_POPULATE,
    MAP_PRIVATE,
    PAGESIZE,
    PROT_READ,
    PROT_WRITE,
)

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import address_of, inline, native, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.pool import Pool, each_part, parts_for, start_of

HUGE_PAGE = 1 << 21
_HEADER = 64
_LEAST_MAPPED = 1 << 17
_LEAST_HUGE = 3 * HUGE_PAGE  # the last huge page of a block is partly wasted
_MAY_MOVE = 1
_POPULATE_WRITE = 23
_BYTES_FOR_AN_ITEM = 16  # to populate so many takes about as long as the work on one row


class Status(IntEnum):
    """What native code returns."""

    OK = 0
    MEMORY = 1
    DIVISION = 2
    STOPPED = 3
    FUNCTOR = 4  # a function in Python failed
    TOO_WIDE = 5  # a number does not fit in a narrow column
    REPLAN = 6  # the sizes that the joins were planned for no longer hold
    LIMIT = 7  # a relation has reached its `.limitsize`
    HOT = 8  # an interpreted pass has used up its fuel


@inline
def _total(size: int) -> int:
    total = size + _HEADER + 8
    return total if total < _LEAST_HUGE else (total + HUGE_PAGE - 1) & -HUGE_PAGE


@inline
def _opened(block: Words, total: int) -> int:
    if block == 0 or block == -1:
        return 0
    if total >= _LEAST_HUGE:
        libc.madvise(block, total, MADV_HUGEPAGE)
    block[0] = total
    return block + _HEADER


@inline
def _mapped(total: int, flags: int) -> int:
    block = libc.mmap(0, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0)
    return _opened(Words(block), total)


@native
def allocate(size: int) -> int:
    total = _total(size)
    if total < _LEAST_MAPPED:
        return _opened(Words(libc.calloc(total, 1)), total)
    # A small page that is read before it is written, as in a hash table, would otherwise fault twice.
    return _mapped(total, MAP_POPULATE if total < _LEAST_HUGE else 0)


@native
def populate(address: int, start: int, end: int) -> None:
    """Has the kernel make the pages of these bytes of a block now."""
    total = Words(address - _HEADER)[0]
    if total >= _LEAST_MAPPED and start < total:
        start &= -PAGESIZE
        libc.madvise(address - _HEADER + start, min(end, total) - start, _POPULATE_WRITE)


class _Populating(Struct):
    address: int
    parts: int


@native
def _populate_part(job: _Populating, part: int) -> int:
    total = Words(job.address - _HEADER)[0]
    page = PAGESIZE if total < _LEAST_HUGE else HUGE_PAGE
    pages = (total + page - 1) // page
    populate(job.address, page * start_of(part, job.parts, pages), page * start_of(part + 1, job.parts, pages))
    return Status.OK


@native
def allocate_together(pool: Pool, size: int, is_gradual: int) -> int:
    """The threads make its pages. But a huge block that is filled gradually gets each at its first use."""
    job, total = _Populating(scratch(2)), _total(size)
    job.parts = parts_for(pool, size // _BYTES_FOR_AN_ITEM)
    if job.parts == 1 or total < _LEAST_MAPPED or (is_gradual and total >= _LEAST_HUGE):
        return allocate(size)
    job.address = _mapped(total, 0)
    if job.address:
        job.parts *= 4  # some pages take many times as long as others
        each_part(pool, address_of(_populate_part), job, job.parts)
    return job.address


@native
def release(address: int) -> None:
    if address:
        block = Words(address - _HEADER)
        if block[0] < _LEAST_MAPPED:
            libc.free(block)
        else:
            libc.munmap(block, block[0])


@native
def enlarge(address: int, size: int) -> int:
    """A block of at least `size` bytes with the same contents. If that fails, the old one stays."""
    if not address:
        return allocate(size)
    block, total = Words(address - _HEADER), _total(size)
    if total <= block[0]:
        return address
    total = max(total, _total(block[0] + (block[0] >> 1)))
    if block[0] >= _LEAST_MAPPED:
        return _opened(Words(libc.mremap(block, block[0], total, _MAY_MOVE)), total)
    larger = allocate(total)
    if larger:
        libc.memmove(larger, address, block[0] - _HEADER)
        release(address)
    return larger


@inline
def size_of(address: int) -> int:
    return Words(address - _HEADER)[0] - _HEADER - 8


@inline
def discard_before(address: int, first: int, offset: int) -> None:
    """For a block that is read once, in order from the byte `first`: gives back the huge page that ends at `offset`."""
    if offset > first + HUGE_PAGE + _HEADER and not offset & (HUGE_PAGE - 1):
        libc.madvise(address - _HEADER + offset - HUGE_PAGE, HUGE_PAGE, MADV_DONTNEED)
