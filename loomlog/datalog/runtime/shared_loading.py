"""Lets the other threads insert one portion of a fact file while the next is read."""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import address_of, native
from loomlog.datalog.runtime.memory import Status, enlarge
from loomlog.datalog.runtime.sets import restore_set
from loomlog.datalog.runtime.shared_sets import close_table, insert_shared, open_table
from loomlog.datalog.runtime.tables import BATCH, Table
from loomlog.datalog.runtime.threads import finish_parts, offer_parts
from loomlog.datalog.runtime.transfer import to_rows

_ROWS_IN_A_PART = 2 * BATCH


class Load(Struct):
    table: Table  # 0 if nothing is under way
    rows: int
    count: int


@native
def _insert_part(load: Load, part: int) -> int:
    end = min(load.count, _ROWS_IN_A_PART * (part + 1))
    for first in range(_ROWS_IN_A_PART * part, end, BATCH):
        if insert_shared(load.table, Words(load.rows + 8 * load.table.width * first), min(BATCH, end - first)):
            return Status.MEMORY
    return Status.OK


@native
def finish_load(load: Load) -> int:
    table = load.table
    if not table:
        return Status.OK
    status = finish_parts(table.pool)
    close_table(table)
    table.visible, load.table = table.count, Table(0)
    return status


@native
def begin_load(load: Load, table: Table, cells: Words, count: int) -> int:
    """As `load_cells`, but nothing may use the table before `finish_load`."""
    if finish_load(load) or restore_set(table):
        return Status.MEMORY
    rows = enlarge(load.rows, 8 * table.width * count)
    if not rows:
        return Status.MEMORY
    load.rows = rows
    if to_rows(table, cells, count, rows):
        return Status.TOO_WIDE
    if open_table(table, Words(rows), count, 0):
        return Status.MEMORY
    load.table, load.count = table, count
    offer_parts(table.pool, address_of(_insert_part), load, (count + _ROWS_IN_A_PART - 1) // _ROWS_IN_A_PART)
    return Status.OK
