"""How the runtime divides work into *parts* for the threads of a run. A run with one thread has the pool 0.

The modules that only several threads need are reached through the pool, so that other runs never compile them.
"""

from time import CLOCK_MONOTONIC

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import call, inline, scratch
from loomlog.datalog.runtime import libc

CACHE_LINE = 128  # bytes; processors fetch two lines of 64 together


class Pool(Struct):
    threads: int
    least_items: int  # rows or slots, for a part to be worth handing over
    least_rows: int  # of its source, for a task to be worth timing
    portion_nanoseconds: int  # see `sharing.py`
    is_busy: int  # parts are under way, so what they call must not divide its work again
    is_sharing: int  # they are those of a rule, so no table or text may move
    crew: int  # see `threads.py`
    key: int  # under which each thread finds its spare numbers; see `shared_sets.py`
    spares: int
    counter: Words  # of the rows of the table that threads insert into
    margin: int  # the rows that they may add to it before they all have seen that it is full
    # The functions:
    run_parts: int
    share: int
    intern_row: int
    intern_text: int
    fill_set: int


@inline
def now() -> int:
    time = scratch(2)
    libc.clock_gettime(CLOCK_MONOTONIC, time)
    return time[0] * 1_000_000_000 + time[1]


@inline
def is_sharing(pool: Pool) -> int:
    return pool.is_sharing if pool else False


@inline
def parts_for(pool: Pool, items: int) -> int:
    """At most one for each thread."""
    return max(1, min(pool.threads, items // pool.least_items)) if pool and not pool.is_busy else 1


@inline
def start_of(part: int, parts: int, items: int) -> int:
    return items * part // parts


@inline
def each_part(pool: Pool, function: int, context: int, parts: int) -> int:
    """Calls `function(context, part)`, which returns a status. Several parts run in any order, or at once."""
    return call(pool.run_parts, pool, function, context, parts) if parts > 1 else call(function, context, 0)
