"""Zeroed blocks that know their size. A word can be read at any byte of one. Address 0 means that memory ran out.

Large blocks come straight from the kernel, so they grow without a copy and can have huge pages.
"""

from enum import IntEnum
from mmap import MADV_DONTNEED, MADV_HUGEPAGE, MAP_ANONYMOUS, MAP_POPULATE, MAP_PRIVATE, PROT_READ, PROT_WRITE

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import inline, native
from loomlog.datalog.runtime import libc

HUGE_PAGE = 1 << 21
_HEADER = 64
_LEAST_MAPPED = 1 << 15
_LEAST_HUGE = 3 * HUGE_PAGE  # the last huge page of a block is partly wasted
_MAY_MOVE = 1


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


@native
def allocate(size: int) -> int:
    total = _total(size)
    if total < _LEAST_MAPPED:
        block = libc.calloc(total, 1)
    else:
        # A small page that is read before it is written, as in a hash table, would otherwise fault twice.
        at_once = MAP_POPULATE if total < _LEAST_HUGE else 0
        block = libc.mmap(0, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | at_once, -1, 0)
    return _opened(Words(block), total)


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
def discard_before(address: int, offset: int) -> None:
    """For a block that is read once, in order: gives back the huge page that ends at `offset`."""
    if offset > HUGE_PAGE and not offset & (HUGE_PAGE - 1):
        libc.madvise(address - _HEADER + offset - HUGE_PAGE, HUGE_PAGE, MADV_DONTNEED)
