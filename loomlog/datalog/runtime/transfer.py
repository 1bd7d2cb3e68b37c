"""Moves rows between a table and an array with one word for each column."""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import native
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.sets import insert_batch, restore_set
from loomlog.datalog.runtime.tables import BATCH, Table, cell, is_narrow, row_at, set_cell


@native
def to_rows(table: Table, cells: Words, count: int, rows: int) -> int:
    status, stride, columns = 0, 8 * table.width, table.columns
    for row in range(rows + stride - 8, rows + stride * count, abs(stride)):
        Words(row)[0] = 0  # its high half may belong to no column
    for column in range(columns):
        place = table.places[column]
        for number in range(count):
            value = cells[number * columns + column]
            if not place & 1 and not is_narrow(value):
                status = Status.TOO_WIDE
            set_cell(rows + stride * number, place, value)
    return status


@native
def load_cells(table: Table, cells: Words, count: int) -> int:
    status, batch = restore_set(table), allocate(8 * table.width * min(count, BATCH))
    if not batch:
        return Status.MEMORY
    for start in range(0, count, BATCH):
        size = min(BATCH, count - start)
        if not status:
            status = to_rows(table, Words(cells + 8 * table.columns * start), size, batch)
        if status:
            break
        status = insert_batch(table, Words(batch), size)
    release(batch)
    return status


@native
def store_cells(table: Table, first: int, count: int, cells: Words) -> None:
    for number in range(count):
        for column in range(table.columns):
            cells[number * table.columns + column] = cell(row_at(table, first + number), table.places[column])
