"""Which accesses a token comes after, as ranges of their keys.

The firings of an access are numbered in turn, so a ring that gathers them, or a barrier, leaves one range of them.
"""

from loomlog.backend.simulator.native.runtime.pool import allocate, release
from loomlog.backend.simulator.native.runtime.state import PAST, Past, Run
from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import inline, native


@inline
def share(past: Past) -> Past:
    if past:
        past.references += 1
    return past


@inline
def drop(run: Run, past: Past) -> None:
    if past:
        past.references -= 1
        if not past.references:
            release(run, past, past.size)


@native
def united(run: Run, a: Past, b: Past) -> Past:
    """Of two that are not empty. It takes over a reference to each."""
    size = PAST + 8 * (a.count + b.count)
    both = Past(allocate(run, size))
    if not both:
        return both
    ours, theirs, out = Words(a + PAST), Words(b + PAST), Words(both + PAST - 16)
    our_end, their_end, reach = ours + 8 * a.count, theirs + 8 * b.count, -1
    while ours < our_end or theirs < their_end:
        if theirs == their_end or (ours < our_end and ours[0] <= theirs[0]):
            start, end, ours = ours[0], ours[1], Words(ours + 16)
        else:
            start, end, theirs = theirs[0], theirs[1], Words(theirs + 16)
        if start > reach:
            out = Words(out + 16)
            out[0] = start
        reach = max(reach, end)
        out[1] = reach
    both.references, both.size, both.count = 1, size, out + 16 - both - PAST >> 3
    drop(run, a)
    drop(run, b)
    return both


@inline
def join(run: Run, a: Past, b: Past) -> Past:
    """It takes over a reference to each."""
    if not b:
        return a
    if not a:
        return b
    if a == b:
        a.references -= 1
        return a
    return united(run, a, b)


@native
def with_key(run: Run, past: Past, key: int) -> Past:
    own = Words(run.own + PAST)
    own[0], own[1] = key, key + 1
    return united(run, share(past if past else run.own), share(run.own))


@native
def covers(past: Past, first: int, last: int) -> int:
    """Whether it has both keys, and all between. It is not empty."""
    bounds, low, high = Words(past + PAST), 0, past.count
    while low < high:
        middle = low + high >> 1
        if bounds[middle] <= first:
            low = middle + 1
        else:
            high = middle
    return low & 1 if low < past.count and last < bounds[low] else False
