"""Runs the tasks of one stratum to a fixed point. Every list here ends with a 0.

A task's function is `(worker, operands, first, end)`, where the last two are a range of the rows of its source.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import call, inline, native
from loomlog.datalog.runtime.indexes import Index, is_behind
from loomlog.datalog.runtime.indexing import catch_up
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.pool import Pool, now
from loomlog.datalog.runtime.sets import insert_batch
from loomlog.datalog.runtime.symbols import Symbols
from loomlog.datalog.runtime.tables import Table


class Task(Struct):
    function: int
    operands: Words
    conditions: Words  # the addresses of words. If one is 0, the task can derive nothing new.
    indexes: Words
    source: Table
    only_new: int  # of the source's rows
    delta: Table  # if this has no new rows, the task can derive nothing new
    head: Table
    may_be_shared: int
    registers: int  # the number of operands, if the task is interpreted and so writes to them
    portion: int  # see `sharing.py`; 0 until it has been timed
    nanoseconds: int
    added: int


class Run(Struct):
    stop: int  # set from another thread, to a status
    symbols: Symbols
    host: int  # Python's function for the functors that are not native
    matchers: int  # see `patterns.py`
    counter: int  # for `autoinc`
    task: Task
    profiling: int
    pool: Pool
    worker: int


class Worker(Struct):
    run: Run
    batch: Words  # where a rule gathers its rows
    output: Table
    insert: int  # takes the place of `insert_batch` while a task is shared


class Stratum(Struct):
    tasks: Words
    loop_start: int  # the tasks before this run only once
    position: int
    growing: Words
    rounds: int
    budget: int  # rows


@native
def flush(worker: Worker, count: int) -> int:
    if worker.run.stop:
        return worker.run.stop
    if not count:
        return Status.OK
    if worker.insert:
        return call(worker.insert, worker.output, worker.batch, count)
    return insert_batch(worker.output, worker.batch, count)


@inline
def _can_derive(task: Task) -> int:
    if task.delta and task.delta.first_new == task.delta.visible:
        return False
    position = 0
    while task.conditions[position]:
        if not Words(task.conditions[position])[0]:
            return False
        position += 1
    return True


@inline
def _perform(run: Run, task: Task) -> int:
    position = 0
    while task.indexes[position]:
        index = Index(task.indexes[position])
        if is_behind(index) and catch_up(index):
            return Status.MEMORY
        position += 1
    first, end, worker = 0, 0, Worker(run.worker)
    if task.source:
        first, end = task.source.first_new if task.only_new else 0, task.source.visible
    worker.output = task.head
    if run.pool and task.may_be_shared and end - first >= run.pool.least_rows:
        return call(run.pool.share, run, first, end)
    return call(task.function, worker, task.operands, first, end)


@inline
def _publish(stratum: Stratum) -> int:
    """Starts an iteration. Returns the number of rows, or 0 if none is new."""
    total, new, position = 0, 0, 0
    while stratum.growing[position]:
        table = Table(stratum.growing[position])
        new += table.count - table.visible
        table.first_new, table.visible = table.visible, table.count
        total += table.count
        position += 1
    return total if new else 0


@native
def evaluate(run: Run, stratum: Stratum) -> int:
    """After `TOO_WIDE` or `REPLAN`, it can go on from the same position with other code."""
    while True:
        if stratum.position == stratum.loop_start:
            stratum.position += 1  # past the 0 that ends the first list
            stratum.rounds += 1
            total = _publish(stratum)
            if not total:
                return Status.OK
            if total > stratum.budget:
                return Status.REPLAN
        task = Task(stratum.tasks[stratum.position])
        if not task:
            stratum.position = stratum.loop_start
            continue
        if _can_derive(task):
            run.task = task
            before, start = task.head.count, now() if run.profiling else 0
            status = _perform(run, task)
            if run.profiling:
                task.nanoseconds += now() - start
                task.added += task.head.count - before
            if status or run.stop:
                return status if status else run.stop
        stratum.position += 1


@native
def check_limit(worker: Worker, operands: Words, first: int, end: int) -> int:
    """The task for `.limitsize`."""
    return Status.LIMIT if worker.output.count >= operands[0] else Status.OK
