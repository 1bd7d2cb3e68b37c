"""Shares one task among threads, which take *portions* of its source's rows and insert what they derive.

A portion is as many rows as take a certain time. One that fails, be it for lack of room or with an error, ends the
*round*, and is run again on one thread. So tables grow, Python is called and errors arise as they do without threads.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import address_of, call, fetch_and_add, inline, load_acquire, native, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.driver import Run, Worker
from loomlog.datalog.runtime.interpreter import Frame
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.pool import CACHE_LINE, each_part, now
from loomlog.datalog.runtime.sets import make_room
from loomlog.datalog.runtime.shared_sets import SPARES_BYTES, insert_shared, margin_of
from loomlog.datalog.runtime.tables import BATCH

_FIRST_ROWS = 8
_LEAST_PORTIONS = 4
_MOST_GROWTH = 16  # of a portion, at once


class _Round(Struct):
    run: Run
    claimed: int  # rows
    end: int
    parts: int
    has_failed: int
    shares: int
    share_bytes: int


class _Share(Struct):
    """What one part has to itself. Its batch follows, and then its copy of any registers."""

    first: int  # of a portion that failed
    end: int
    portion: int
    spent: int  # fuel


_ROUND_WORDS, _WORKER_WORDS, _SHARE_WORDS = (len(kind.positions) for kind in (_Round, Worker, _Share))
_CLAIMED, _HAS_FAILED = (8 * _Round.positions[name] for name in ("claimed", "has_failed"))


@inline
def _resized(run: Run, portion: int, rows: int, nanoseconds: int) -> int:
    fitting = rows * run.pool.portion_nanoseconds // (nanoseconds + 1)
    return max(1, min(fitting, max(portion, _MOST_GROWTH * rows)))


@native
def _take_portions(round: _Round, part: int) -> int:
    run, own, worker = round.run, _Share(round.shares + round.share_bytes * part), Worker(scratch(_WORKER_WORDS))
    libc.memmove(worker, run.worker, 8 * _WORKER_WORDS)
    worker.batch, worker.insert = Words(own + 8 * _SHARE_WORDS), address_of(insert_shared)
    task, operands = run.task, run.task.operands
    if task.registers:
        operands = Words(worker.batch + 8 * BATCH * task.head.width)
        libc.memmove(operands, task.operands, 8 * task.registers)
        Frame(operands).fuel = max(0, Frame(operands).fuel) // round.parts
        own.spent = Frame(operands).fuel
    libc.pthread_setspecific(run.pool.key, run.pool.spares + SPARES_BYTES * part)
    own.portion, start = task.portion, now()
    while not load_acquire(round + _HAS_FAILED):
        left = max(0, round.end - load_acquire(round + _CLAIMED))
        rows = max(1 + (own.portion >> 3), min(own.portion, left // (2 * round.parts)))  # so that all end together
        first = fetch_and_add(round + _CLAIMED, rows)
        if first >= round.end:
            break
        end = min(first + rows, round.end)
        if call(task.function, worker, operands, first, end):
            own.first, own.end, round.has_failed = first, end, True
        time = now()
        own.portion, start = _resized(run, own.portion, end - first, time - start), time
    if task.registers:
        own.spent -= Frame(operands).fuel
    return Status.OK


@inline
def _run_round(round: _Round) -> int:
    run, task = round.run, round.run.task
    round.share_bytes = 8 * (_SHARE_WORDS + BATCH * task.head.width + task.registers) + CACHE_LINE
    if make_room(task.head, Words(0), 0, 2 * margin_of(task.head)):
        return Status.MEMORY
    round.shares, round.has_failed = allocate(round.share_bytes * round.parts), False
    if not round.shares:
        return Status.MEMORY
    run.pool.is_sharing = True
    status = each_part(run.pool, address_of(_take_portions), round, round.parts)
    run.pool.is_sharing = False
    task.portion = _Share(round.shares).portion
    for part in range(round.parts):
        own = _Share(round.shares + round.share_bytes * part)
        if task.registers:
            Frame(task.operands).fuel -= own.spent
        if own.end and not status:
            status = call(task.function, run.worker, task.operands, own.first, own.end)
    release(round.shares)
    return status


@native
def share(run: Run, first: int, end: int) -> int:
    task, round, alone_up_to, pause = run.task, _Round(scratch(_ROUND_WORDS)), 0, 0
    if task.registers and Frame(task.operands).fuel <= end - first:
        return Status.HOT  # which the interpreter would not see from a portion
    while first < end:
        if task.portion and first >= alone_up_to and end - first >= _LEAST_PORTIONS * task.portion:
            round.run, round.claimed, round.end = run, first, end
            round.parts = min(run.pool.threads, (end - first) // (2 * task.portion))
            status = _run_round(round)
            # Where rounds keep failing at once, ever more rows go between them.
            pause = 2 * pause + task.portion if round.claimed - first < 2 * round.parts * task.portion else 0
            first, alone_up_to = round.claimed, round.claimed + pause
        else:
            rows, start = min(end - first, _LEAST_PORTIONS * task.portion if task.portion else _FIRST_ROWS), now()
            status = call(task.function, run.worker, task.operands, first, first + rows)
            first, task.portion = first + rows, _resized(run, task.portion, rows, now() - start)
        if status:
            return status
    return Status.OK
