"""Shares one task among threads.

Each takes portions of the source's rows, and keeps what the head lacks in a table of its own. Nothing shared changes
meanwhile, so there are no locks. One thread then inserts those rows, so sharing pays only if most of the work is not
insertion. A first portion is timed to find out.
"""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import address_of, call, fetch_and_add, inline, native, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.driver import Run, Worker, now
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.sets import (
    clear,
    find_row,
    has_word,
    insert_batch,
    insert_rows,
    prefetch_row,
    prefetch_word,
)
from loomlog.datalog.runtime.tables import copy_row

_LEAST_NANOSECONDS = 400_000  # several times the cost of starting a thread
_LEAST_NANOSECONDS_PER_ROW = 100
_MOST_PRIVATE_ROWS = 1 << 17
_CLAIMED = 8 * vars(Run)["claimed"].position


@native
def _keep_new(worker: Worker, count: int) -> int:
    head, kept = worker.output, 0
    for number in range(count):
        if head.packed:
            prefetch_word(head, worker.batch[number])
        else:
            prefetch_row(head, Words(worker.batch + 8 * head.width * number))
    for number in range(count):
        row = Words(worker.batch + 8 * head.width * number)
        is_new = has_word(head, row[0]) == 0 if head.packed else find_row(head, row) < 0
        copy_row(Words(worker.batch + 8 * head.width * kept), row, head.width)
        kept += is_new
    return insert_batch(worker.private, worker.batch, kept) if kept else Status.OK


@native
def _work(worker: Worker) -> int:
    run = worker.run
    while not worker.status and worker.private.count < _MOST_PRIVATE_ROWS:
        first = fetch_and_add(run + _CLAIMED, run.portion)
        if first >= run.end:
            break
        worker.status = call(run.task.function, worker, run.task.operands, first, min(first + run.portion, run.end))
    return 0


@inline
def _round(run: Run) -> int:
    head, thread = run.task.head, scratch(1)
    for number in range(run.threads):
        worker = Worker(run.workers[number])
        worker.output, worker.insert, worker.status, worker.thread = head, address_of(_keep_new), Status.OK, 0
        worker.private.width, worker.private.packed = head.width, head.packed
        if number and not libc.pthread_create(thread, 0, address_of(_work), worker):
            worker.thread = thread[0]
    _work(Worker(run.workers[0]))
    for number in range(run.threads):
        if Worker(run.workers[number]).thread:
            libc.pthread_join(Worker(run.workers[number]).thread, 0)
    status = 0
    for number in range(run.threads):
        worker = Worker(run.workers[number])
        if not status:
            status = worker.status if worker.status else insert_rows(head, worker.private.rows, worker.private.count)
        clear(worker.private)
        worker.insert = 0
    return status


@native
def share(run: Run, first: int, end: int) -> int:
    task, trial = run.task, max(1, (end - first) >> 5)
    while first < end:
        start, before, last = now(), task.head.count, min(first + trial, end)
        status = call(task.function, run.workers[0], task.operands, first, last)
        spent, first = now() - start, last
        is_worthwhile = spent > _LEAST_NANOSECONDS_PER_ROW * (task.head.count - before)
        if spent * ((end - first) // trial) < _LEAST_NANOSECONDS:
            trial *= 2
        elif is_worthwhile and not status:
            run.claimed, run.end, run.portion = first, end, max(1, trial // (2 * run.threads))
            status = _round(run)
            first = run.claimed
        if status:
            return status
    return Status.OK
