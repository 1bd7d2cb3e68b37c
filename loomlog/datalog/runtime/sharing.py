"""Shares one task among threads, which take *portions* of its source's rows and insert what they derive.

Each starts in a stretch of its own, since neighbouring rows tend to need the same memory, and then helps the others.
A portion is as many rows as take a certain time. One that fails, be it for lack of room or with an error, ends the
*round*, and is run again on one thread. So tables grow, Python is called and errors arise as they do without threads.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import address_of, call, fetch_and_add, inline, load_acquire, native, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.driver import Run, Task, Worker
from loomlog.datalog.runtime.interpreter import Frame
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.pool import CACHE_LINE, each_part, now, start_of
from loomlog.datalog.runtime.shared_sets import SPARES_BYTES, close_table, insert_shared, open_table
from loomlog.datalog.runtime.tables import BATCH

_FIRST_ROWS = 8
_LEAST_PORTIONS = 4
_MOST_GROWTH = 16  # of a portion, at once


class _Sharing(Struct):
    run: Run
    parts: int
    has_failed: int
    shares: int
    share_bytes: int


class _Share(Struct):
    """That of one part. Its batch follows, and then its copy of any registers."""

    claimed: int  # rows of its stretch
    end: int
    failed_first: int
    failed_end: int
    portion: int
    finished: int  # portions, in this round
    spent: int  # fuel, likewise


_SHARING_WORDS, _WORKER_WORDS, _SHARE_WORDS = (len(kind.positions) for kind in (_Sharing, Worker, _Share))
_CLAIMED, _HAS_FAILED = 8 * _Share.positions["claimed"], 8 * _Sharing.positions["has_failed"]


@inline
def _share_of(sharing: _Sharing, part: int) -> _Share:
    return _Share(sharing.shares + sharing.share_bytes * part)


@inline
def _resized(run: Run, portion: int, rows: int, nanoseconds: int) -> int:
    fitting = rows * run.pool.portion_nanoseconds // (nanoseconds + 1)
    return max(1, min(fitting, max(portion, _MOST_GROWTH * rows)))


@inline
def _take_portions(sharing: _Sharing, own: _Share, stretch: _Share, worker: Worker, operands: Words) -> None:
    start = now()
    while not load_acquire(sharing + _HAS_FAILED) and load_acquire(stretch + _CLAIMED) < stretch.end:
        rows = own.portion
        first = fetch_and_add(stretch + _CLAIMED, rows)
        end = min(first + rows, stretch.end)
        if first < end and call(sharing.run.task.function, worker, operands, first, end):
            own.failed_first, own.failed_end, sharing.has_failed = first, end, True
        time = now()
        own.portion, start = _resized(sharing.run, rows, max(1, end - first), time - start), time
        own.finished += 1


@native
def _work(sharing: _Sharing, part: int) -> int:
    run, own, worker = sharing.run, _share_of(sharing, part), Worker(scratch(_WORKER_WORDS))
    libc.pthread_setspecific(run.pool.key, run.pool.spares + SPARES_BYTES * part)
    libc.memmove(worker, run.worker, 8 * _WORKER_WORDS)
    worker.batch, worker.insert = Words(own + 8 * _SHARE_WORDS), address_of(insert_shared)
    task, operands = run.task, run.task.operands
    if task.registers:
        operands = Words(worker.batch + 8 * BATCH * task.head.width)
        libc.memmove(operands, task.operands, 8 * task.registers)
        own.spent = Frame(operands).fuel
    own.portion, own.finished, own.failed_end = task.portion, 0, 0
    for other in range(part, part + sharing.parts):
        _take_portions(sharing, own, _share_of(sharing, other % sharing.parts), worker, operands)
    if task.registers:
        own.spent -= Frame(operands).fuel
    return Status.OK


@inline
def _run_round(sharing: _Sharing, task: Task) -> int:
    run = sharing.run
    if open_table(task.head, Words(0), 0, BATCH * sharing.parts):
        return Status.MEMORY
    run.pool.is_sharing, sharing.has_failed = True, False
    status = each_part(run.pool, address_of(_work), sharing, sharing.parts)
    run.pool.is_sharing = False
    close_table(task.head)
    for part in range(sharing.parts):
        own = _share_of(sharing, part)
        if task.registers:
            Frame(task.operands).fuel -= own.spent
        if own.failed_end and not status:
            status = call(task.function, run.worker, task.operands, own.failed_first, own.failed_end)
    return status


@inline
def _run_rounds(sharing: _Sharing, task: Task) -> int:
    """Where they keep failing at once, ever more rows go to one thread between them."""
    alone = 0
    while True:
        status, finished = _run_round(sharing, task), 0
        for part in range(sharing.parts):
            finished += _share_of(sharing, part).finished
        task.portion = _share_of(sharing, 0).portion
        if status or not sharing.has_failed:
            return status
        alone = 2 * alone + task.portion if finished < _LEAST_PORTIONS * sharing.parts else 0
        for part in range(sharing.parts if alone else 0):
            own = _share_of(sharing, part)
            first, own.claimed = own.claimed, min(own.claimed + alone, own.end)
            status = (
                call(task.function, sharing.run.worker, task.operands, first, own.claimed) if first < own.end else 0
            )
            if status:
                return status


@inline
def _divide(run: Run, task: Task, first: int, rows: int) -> int:
    sharing = _Sharing(scratch(_SHARING_WORDS))
    sharing.run, sharing.parts = run, min(run.pool.threads, rows // (2 * task.portion))
    sharing.share_bytes = 8 * (_SHARE_WORDS + BATCH * task.head.width + task.registers) + CACHE_LINE
    sharing.shares = allocate(sharing.share_bytes * sharing.parts)
    if not sharing.shares:
        return Status.MEMORY
    for part in range(sharing.parts):
        own = _share_of(sharing, part)
        own.claimed, own.end = (
            first + start_of(part, sharing.parts, rows),
            first + start_of(part + 1, sharing.parts, rows),
        )
    status = _run_rounds(sharing, task)
    release(sharing.shares)
    return status


@native
def share(run: Run, first: int, end: int) -> int:
    """A task is timed on one thread first, and whenever it has too few rows to be worth dividing."""
    task = run.task
    if task.registers and Frame(task.operands).fuel <= end - first:
        return Status.HOT  # which the interpreter would not see from a portion
    rows = _FIRST_ROWS if not task.portion else end - first
    while end - first < _LEAST_PORTIONS * task.portion or not task.portion:
        rows, start = min(rows, end - first), now()
        status = call(task.function, run.worker, task.operands, first, first + rows)
        spent, first = now() - start, first + rows
        if first == end or spent >= run.pool.portion_nanoseconds:
            task.portion = _resized(run, task.portion, rows, spent)
        if status or first == end:
            return status
        rows *= _LEAST_PORTIONS
    return _divide(run, task, first, end - first)
