"""The tasks of a relation with subsumption. The operand is a table of its subsumed rows, which joins then skip."""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import native
from loomlog.datalog.runtime.driver import Worker
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.sets import clear, drop_set, find_row, restore_set
from loomlog.datalog.runtime.tables import Table, copy_row, row_at


@native
def publish_subsumed(worker: Worker, operands: Words, first: int, end: int) -> int:
    """Removes them only once they are half of the rows, which keeps the cost of that linear."""
    subsumed = Table(operands[0])
    subsumed.visible = subsumed.count
    return remove_subsumed(worker, operands, first, end) if 2 * subsumed.count > worker.output.count else Status.OK


@native
def remove_subsumed(worker: Worker, operands: Words, first: int, end: int) -> int:
    table, subsumed = worker.output, Table(operands[0])
    if not subsumed.count:
        return Status.OK
    kept, old = 0, 0
    for number in range(table.count):
        if find_row(subsumed, row_at(table, number)) < 0:
            copy_row(row_at(table, kept), row_at(table, number), table.width)
            kept += 1
            old += number < table.first_new
    table.count, table.visible, table.first_new = kept, kept, old
    table.version += 1
    drop_set(table)
    clear(subsumed)
    return restore_set(table) | restore_set(subsumed)
