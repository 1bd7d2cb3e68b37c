"""Which accesses a token comes after. It decides races exactly, whatever order the ops happen to fire in.

Writes to one storage are numbered as they fire, and a token knows ranges of those numbers: a single range
where writes are ordered. Reads are many and unordered, so a token only points into a shared graph of them.
The next write that it reaches absorbs them, and stands for them from then on.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from xdsl.ir import Operation

Ranges = tuple[int, ...]  # start, end, start, end, ..., ascending, each end excluded
Writes = dict[int, Ranges]


class Site(NamedTuple):
    """An op, in one work-item."""

    op: Operation
    item: int


class Write(NamedTuple):
    storage: int
    number: int
    site: Site


class Reads:
    """One read at `site`, if that is given, and all those in `earlier`."""

    __slots__ = ("absorbed_by", "earlier", "site")

    def __init__(self, site: Site | None, earlier: tuple[Reads, ...]) -> None:
        self.site, self.earlier = site, earlier
        self.absorbed_by: tuple[Write, ...] = ()


class Past(NamedTuple):
    writes: Writes
    reads: Reads | None


NOTHING = Past({}, None)


def join(a: Past, b: Past) -> Past:
    if a is b or b is NOTHING:
        return a
    if a is NOTHING:
        return b
    writes = a.writes
    if writes is not b.writes:
        for storage, theirs in b.writes.items():
            ours = writes.get(storage)
            united = theirs if ours is None or ours is theirs else _union(ours, theirs)
            if united is not ours:
                writes = writes.copy() if writes is a.writes else writes
                writes[storage] = united
    if a.reads is None or b.reads is None or a.reads is b.reads:
        return Past(writes, a.reads or b.reads)
    return Past(writes, Reads(None, (a.reads, b.reads)))


def _union(a: Ranges, b: Ranges) -> Ranges:
    if len(a) == len(b) == 2 and a[0] == b[0]:
        return a if a[1] >= b[1] else b
    if a == b:
        return a
    merged: list[int] = []
    for start, end in sorted(zip((a + b)[::2], (a + b)[1::2], strict=True)):
        if merged and start <= merged[-1]:
            merged[-1] = max(merged[-1], end)
        else:
            merged += start, end
    return tuple(merged)


def has_write(past: Past, write: Write) -> bool:
    return bisect_right(past.writes.get(write.storage, ()), write.number) % 2 == 1


def has_absorbed(past: Past, reads: Reads) -> bool:
    return any(has_write(past, write) for write in reads.absorbed_by)


def after_read(past: Past, site: Site) -> Past:
    return Past(past.writes, Reads(site, (past.reads,) if past.reads else ()))


def after_write(past: Past, write: Write) -> Past:
    own = (write.number, write.number + 1)
    after = Past(past.writes | {write.storage: _union(past.writes.get(write.storage, ()), own)}, None)
    pending = [past.reads] if past.reads else []
    while pending:
        reads = pending.pop()
        if not has_absorbed(after, reads):
            reads.absorbed_by += (write,)
            pending += reads.earlier
    return after
