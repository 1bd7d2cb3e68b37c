"""Moves rows between a table and an array with one word for each column."""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import native
from loomlog.datalog.runtime.memory import Status, allocate, release
from loomlog.datalog.runtime.sets import insert_batch, restore_set
from loomlog.datalog.runtime.tables import BATCH, Table, cell, is_narrow, row_at, set_cell


@native
def load_cells(table: Table, cells: Words, count: int) -> int:
    status, batch = restore_set(table), allocate(8 * table.width * min(count, BATCH))
    if not batch:
        return Status.MEMORY
    for start in range(0, count, BATCH):
        size = min(BATCH, count - start)
        for column in range(table.columns):
            place = table.places[column]
            for number in range(size):
                value = cells[(start + number) * table.columns + column]
                if not place & 1 and not is_narrow(value):
                    status = Status.TOO_WIDE
                set_cell(batch + 8 * table.width * number, place, value)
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
