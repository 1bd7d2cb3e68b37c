"""The threads of a pool. They start when they are first needed, spin for a moment after their work, and then sleep.

The thread that offers parts also takes them, and waits only for those that another has begun. So the work is done
however few of the threads could be started, or get a processor.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import (
    address_of,
    call,
    compare_and_swap,
    fetch_and_add,
    inline,
    load_acquire,
    native,
    scratch,
    store_release,
)
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.pool import Pool, now

SEMAPHORE_WORDS = 8
_NANOSECONDS_TO_YIELD = 20_000
_NANOSECONDS_TO_SLEEP = 1_000_000
_ENDING = -1


class Crew(Struct):
    unclaimed: int  # parts, or `_ENDING`. The offer below is valid for a thread that has claimed one.
    unfinished: int
    function: int
    context: int
    parts: int
    status: int
    sleeping: int  # threads, for which `alarm` has not been posted
    alarm: int  # a semaphore
    started: int
    handles: Words


_UNCLAIMED, _UNFINISHED, _SLEEPING = (8 * Crew.positions[name] for name in ("unclaimed", "unfinished", "sleeping"))


@native
def _take_parts(crew: Crew) -> int:
    """Until there is none. Returns whether it took any."""
    left, has_worked = load_acquire(crew + _UNCLAIMED), False
    while left > 0:
        if compare_and_swap(crew + _UNCLAIMED, left, left - 1) == left:
            status, has_worked = call(crew.function, crew.context, crew.parts - left), True
            if status:
                crew.status = status
            fetch_and_add(crew + _UNFINISHED, -1)
        left = load_acquire(crew + _UNCLAIMED)
    return has_worked


@inline
def _idle(since: int) -> int:
    """One turn of a loop that waits. Returns how long it has."""
    waited = now() - since
    if waited > _NANOSECONDS_TO_YIELD:
        libc.sched_yield()
    return waited


@native
def _serve(crew: Crew) -> int:
    since = now()
    while load_acquire(crew + _UNCLAIMED) != _ENDING:
        if _take_parts(crew):
            since = now()
        elif _idle(since) > _NANOSECONDS_TO_SLEEP:
            fetch_and_add(crew + _SLEEPING, 1)
            _take_parts(crew)  # an offer from just before that has posted no alarm
            libc.sem_wait(crew.alarm)
            since = now()
    return 0


@native
def offer_parts(pool: Pool, function: int, context: int, parts: int) -> None:
    """The caller may do other work before it calls `finish_parts`."""
    crew, wanted = Crew(pool.crew), min(parts, pool.threads) - 1
    pool.is_busy = True
    crew.function, crew.context, crew.parts, crew.unfinished, crew.status = function, context, parts, parts, Status.OK
    fetch_and_add(crew + _UNCLAIMED, parts)
    while crew.started < wanted and not libc.pthread_create(
        crew.handles + 8 * crew.started, 0, address_of(_serve), crew
    ):
        crew.started += 1
    for _ in range(min(wanted, crew.started) - (crew.started - load_acquire(crew + _SLEEPING))):
        fetch_and_add(crew + _SLEEPING, -1)
        libc.sem_post(crew.alarm)


@native
def finish_parts(pool: Pool) -> int:
    """Returns the status of a part that failed."""
    crew = Crew(pool.crew)
    _take_parts(crew)
    since = now()
    while load_acquire(crew + _UNFINISHED):
        _idle(since)
    pool.is_busy = False
    return crew.status


@native
def run_parts(pool: Pool, function: int, context: int, parts: int) -> int:
    offer_parts(pool, function, context, parts)
    return finish_parts(pool)


@native
def open_pool(pool: Pool) -> int:
    libc.sem_init(Crew(pool.crew).alarm, False, 0)
    key = scratch(1)
    key[0] = 0
    failure = libc.pthread_key_create(key, 0)
    pool.key = key[0]
    return Status.MEMORY if failure else Status.OK


@native
def close_pool(pool: Pool) -> None:
    crew = Crew(pool.crew)
    finish_parts(pool)
    store_release(crew + _UNCLAIMED, _ENDING)
    for _ in range(crew.started):
        libc.sem_post(crew.alarm)
    for number in range(crew.started):
        libc.pthread_join(crew.handles[number], 0)
    libc.pthread_key_delete(pool.key)
