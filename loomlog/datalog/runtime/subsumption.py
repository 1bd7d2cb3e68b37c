"""The tasks of a relation with subsumption. The operand is a table of its subsumed rows, which joins then skip."""

from loomlog.datalog.machine.pointers import Bytes, Struct, Words
from loomlog.datalog.machine.subset import address_of, native, scratch
from loomlog.datalog.runtime.driver import Worker
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.pool import each_part, parts_for, start_of
from loomlog.datalog.runtime.sets import clear, drop_set, find_row, hash_batch, restore_set
from loomlog.datalog.runtime.tables import BATCH, Table, copy_row, row_at


@native
def publish_subsumed(worker: Worker, operands: Words, first: int, end: int) -> int:
    """Removes them only once they are half of the rows, which keeps the cost of that linear."""
    subsumed = Table(operands[0])
    subsumed.visible = subsumed.count
    return remove_subsumed(worker, operands, first, end) if 2 * subsumed.count > worker.output.count else Status.OK


class _Marking(Struct):
    table: Table
    subsumed: Table
    is_kept: Bytes
    parts: int


@native
def _mark_part(job: _Marking, part: int) -> int:
    table, end = job.table, start_of(part + 1, job.parts, job.table.count)
    for first in range(start_of(part, job.parts, table.count), end, BATCH):
        hash_batch(job.subsumed, row_at(table, first), min(BATCH, end - first), scratch(BATCH))
        for number in range(first, min(first + BATCH, end)):
            job.is_kept[number] = find_row(job.subsumed, row_at(table, number)) < 0
    return Status.OK


@native
def remove_subsumed(worker: Worker, operands: Words, first: int, end: int) -> int:
    table, subsumed = worker.output, Table(operands[0])
    if not subsumed.count:
        return Status.OK
    job, kept, old = _Marking(scratch(4)), 0, 0
    job.table, job.subsumed, job.parts = table, subsumed, parts_for(table.pool, 4 * table.count)
    job.is_kept = Bytes(allocate(table.count))
    if not job.is_kept:
        return Status.MEMORY
    each_part(table.pool, address_of(_mark_part), job, job.parts)
    for number in range(table.count):
        copy_row(row_at(table, kept), row_at(table, number), table.width)
        kept += job.is_kept[number]
        old += job.is_kept[number] & (number < table.first_new)
    release(job.is_kept)
    table.count, table.visible, table.first_new = kept, kept, old
    table.version += 1
    drop_set(table)
    clear(subsumed)
    return restore_set(table) | restore_set(subsumed)
