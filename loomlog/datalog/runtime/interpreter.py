"""Runs a pass from the bytecode of `codegen/bytecode.py`, until it turns out to be worth compiling.

Bytecode holds for any layout of the tables, and derives the rows in the order that compiled code does. The task's
operands are its registers: a `Frame`, the variables, and then the job's own. A loop has two, its position and its end.
"""

from enum import IntEnum

from loomlog.datalog.machine.pointers import Halves, Struct, Words
from loomlog.datalog.machine.subset import below, call, inline, native
from loomlog.datalog.runtime import functors
from loomlog.datalog.runtime.bounds import UPPER, dividing_entry
from loomlog.datalog.runtime.driver import Worker, flush
from loomlog.datalog.runtime.indexes import CACHED_ROWS, Index, bucket, is_behind
from loomlog.datalog.runtime.indexing import catch_up
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.pool import is_sharing
from loomlog.datalog.runtime.runs import LEAST_RUN, last_run
from loomlog.datalog.runtime.sets import find_row, has_word, intern_row
from loomlog.datalog.runtime.strings import concatenate
from loomlog.datalog.runtime.tables import BATCH, LOW_HALF, Table, cell, is_narrow, row_at, set_cell

# The fields of an instruction. The registers of its arguments follow, and then a column for each, if it takes those.
KIND, LENGTH, ON_FAILURE, RESULT, OPERAND, DETAIL, COUNT, ARGUMENTS = range(8)

_FUEL_PER_START = 8
_FUEL_PER_MISS = 4  # of the cache, which compiled code would hide by looking ahead


class Kind(IntEnum):
    """An instruction that fails jumps by `ON_FAILURE` bytes."""

    NEXT_ROW = 0  # of a table. The first `DETAIL` arguments must equal their columns, and the others are set to theirs.
    NEXT_ENTRY = 1  # of an index, likewise
    PREVIOUS_ENTRY = 2
    OPEN_TABLE = 3  # only its new rows, if `DETAIL` is set
    OPEN_BUCKET = 4
    NEXT_RUN = 5  # of the bucket whose loop is the argument
    BOUND = 6  # narrows a loop; if it is over a run, the second argument is its length
    HAS_ROW = 7  # fails if the answer is `DETAIL`
    EQUAL = 8  # likewise
    UNCLAIMED = 9
    UNPACK = 10
    PACK = 11
    CONCATENATE = 12
    OPERATE = 13  # calls the operation `DETAIL` of `codegen/operations.py`
    APPLY = 14  # calls the functor `DETAIL`
    COPY = 15
    SPEND = 16  # fuel, for a loop that reads no rows
    JUMP = 17
    EMIT = 18
    DONE = 19
    COUNT_BUCKET = 20  # if all its entries match, adds their number to the result, and fails


class Frame(Struct):
    bytecode: Halves  # the register from which there is room for a row, and then the instructions
    operations: Words
    fuel: int  # the work that it may still do before it returns `HOT`; reading a row takes 1
    may_restart: int  # or else it returns that only before it starts
    first: int
    end: int


@inline
def _argument(registers: Words, step: Halves, position: int) -> int:
    return registers[step[ARGUMENTS + position]]


@inline
def _column(step: Halves, position: int) -> int:
    return step[ARGUMENTS + step[COUNT] + position]


@inline
def _spend_on_probe(registers: Words, table: Table) -> None:
    Frame(registers).fuel -= _FUEL_PER_MISS if table.count > CACHED_ROWS else 1


@inline
def _next(registers: Words, step: Halves, rows: int, stride: int, places: Words, direction: int) -> int:
    """A column that an entry lacks has a negative place, and is equal by the fingerprint."""
    loop, compared = Words(registers + 8 * step[RESULT]), step[DETAIL]
    while loop[0] != loop[1]:
        Frame(registers).fuel -= 1
        row = rows + stride * (loop[0] if direction > 0 else loop[1] - 1)
        loop[direction < 0] += direction
        position = 0
        while position < compared:
            place = places[_column(step, position)]
            if place >= 0 and cell(row, place) != _argument(registers, step, position):
                break
            position += 1
        if position == compared:
            for position in range(compared, step[COUNT]):
                registers[step[ARGUMENTS + position]] = cell(row, places[_column(step, position)])
            return True
    return False


@inline
def _catch_up(frame: Frame, index: Index) -> int:
    """An index is built when it is first needed, unless that takes all the fuel: another plan may do without it."""
    table = index.table
    if is_sharing(table.pool):
        return Status.MEMORY  # one thread repeats the portion
    frame.fuel -= table.visible - (table.first_new if index.only_new else index.indexed)
    return Status.OK if frame.fuel < 0 and frame.may_restart else catch_up(index)


@inline
def _open_bucket(registers: Words, step: Halves, index: Index) -> int:
    key = 0
    for position in range(step[COUNT]):
        value = _argument(registers, step, position)
        if not index.key_places[position] & 1 and not is_narrow(value):
            return False
        key = key * index.multiplier + value
    found = bucket(index, key)
    _spend_on_probe(registers, index.table)
    registers[step[RESULT]], registers[step[RESULT] + 1] = found >> 32, (found >> 32) + (found & LOW_HALF)
    return True


@inline
def _count_bucket(total: Words, loop: Words, index: Index) -> int:
    if index.kept_count + index.key_count > index.table.columns:  # its fingerprints are ambiguous
        return True
    total[0] += loop[1] - loop[0]
    return False


@inline
def _next_run(loop: Words, runs: Words) -> int:
    """The last one first."""
    if runs[0] == runs[1]:
        return False
    length = last_run(runs[1] - runs[0])
    loop[0], loop[1], loop[2] = runs[1] - length, runs[1], length
    runs[1] -= length
    return True


@inline
def _bound(registers: Words, step: Halves, index: Index) -> None:
    loop, limit = Words(registers + 8 * step[RESULT]), _argument(registers, step, 0)
    if step[COUNT] == 1 or _argument(registers, step, 1) >= LEAST_RUN:
        loop[step[DETAIL] & UPPER] = dividing_entry(index, loop[0], loop[1], limit, step[DETAIL])


@inline
def _write_row(registers: Words, step: Halves, table: Table, row: Words) -> int:
    """Returns whether the arguments fit their columns."""
    row[table.width - 1] = 0
    for column in range(step[COUNT]):
        value, place = _argument(registers, step, column), table.places[column]
        if not place & 1 and not is_narrow(value):
            return False
        set_cell(row, place, value)
    return True


@inline
def _has_row(registers: Words, step: Halves, table: Table, row: Words) -> int:
    if not _write_row(registers, step, table, row):
        return False
    _spend_on_probe(registers, table)
    return has_word(table, row[0]) if table.packed else below(find_row(table, row), table.visible)


@inline
def _unpack(registers: Words, step: Halves, table: Table) -> int:
    number = registers[step[RESULT]] - 1
    if not below(number, table.count):
        return False
    _spend_on_probe(registers, table)
    for position in range(step[COUNT]):
        registers[step[ARGUMENTS + position]] = row_at(table, number)[position]
    return True


@inline
def _gather(registers: Words, step: Halves, cells: Words) -> None:
    cells[0] = 0
    for position in range(step[COUNT]):
        cells[position] = _argument(registers, step, position)


@inline
def _compute(worker: Worker, registers: Words, step: Halves, cells: Words) -> int:
    """Returns a status."""
    _gather(registers, step, cells)
    Frame(registers).fuel -= 1
    if step[KIND] == Kind.OPERATE:
        status = call(Frame(registers).operations[step[DETAIL]], worker, cells, 0, 0)
    elif step[KIND] == Kind.APPLY:
        status = functors.apply(worker.run, step[DETAIL], cells)
    elif step[KIND] == Kind.PACK:
        cells[0] = intern_row(Table(registers[step[OPERAND]]), cells) + 1
        status = Status.OK if cells[0] else Status.MEMORY
    else:
        cells[0] = concatenate(worker.run.symbols, cells, step[COUNT])
        status = Status.OK if cells[0] >= 0 else Status.MEMORY
    registers[step[RESULT]] = cells[0]
    return status


@native
def interpret(worker: Worker, registers: Words, first: int, end: int) -> int:
    frame, run, head, gathered = Frame(registers), worker.run, worker.output, 0
    if frame.fuel <= end - first:
        return Status.HOT
    frame.first, frame.end, frame.fuel = first, end, frame.fuel - _FUEL_PER_START
    cells, step = Words(registers + 8 * frame.bytecode[0]), Halves(frame.bytecode + 4)
    while True:
        kind, operand, succeeds = step[KIND], registers[step[OPERAND]], 1
        table, index, result = Table(operand), Index(operand), Words(registers + 8 * step[RESULT])
        if kind == Kind.NEXT_ROW:
            succeeds = _next(registers, step, table.rows, 8 * table.width, table.places, 1)
        elif kind == Kind.NEXT_ENTRY:
            succeeds = _next(registers, step, index.entries, index.stride, index.places, 1)
        elif kind == Kind.PREVIOUS_ENTRY:
            succeeds = _next(registers, step, index.entries, index.stride, index.places, -1)
        elif kind == Kind.OPEN_TABLE:
            result[0], result[1] = table.first_new if step[DETAIL] else 0, table.visible
        elif kind == Kind.OPEN_BUCKET:
            if is_behind(index) and _catch_up(frame, index):
                return Status.MEMORY
            succeeds = False if is_behind(index) else _open_bucket(registers, step, index)
        elif kind == Kind.NEXT_RUN:
            succeeds = _next_run(result, Words(registers + 8 * step[ARGUMENTS]))
        elif kind == Kind.BOUND:
            _bound(registers, step, index)
        elif kind == Kind.HAS_ROW:
            succeeds = _has_row(registers, step, table, cells) != step[DETAIL]
        elif kind == Kind.EQUAL:
            succeeds = (_argument(registers, step, 0) == _argument(registers, step, 1)) != step[DETAIL]
        elif kind == Kind.UNCLAIMED:
            _gather(registers, step, cells)
            succeeds = find_row(table, cells) < 0
        elif kind == Kind.UNPACK:
            succeeds = _unpack(registers, step, table)
        elif kind == Kind.COUNT_BUCKET:
            succeeds = _count_bucket(result, Words(registers + 8 * step[ARGUMENTS]), index)
        elif kind == Kind.COPY:
            result[0] = _argument(registers, step, 0)
        elif kind == Kind.SPEND:
            frame.fuel -= 1
        elif kind == Kind.JUMP:
            succeeds = False
        elif kind == Kind.EMIT:
            if not _write_row(registers, step, head, Words(worker.batch + 8 * head.width * gathered)):
                return Status.TOO_WIDE
            gathered, succeeds = (gathered + 1) % BATCH, False
            status = Status.OK if gathered else flush(worker, BATCH)
            if status:
                return status
        elif kind == Kind.DONE:
            return flush(worker, gathered)
        else:
            status = _compute(worker, registers, step, cells)
            if status:
                return status
        if succeeds:
            step = Halves(step + step[LENGTH])
        elif run.stop or (frame.fuel < 0 and frame.may_restart):  # each turn of a loop ends by failing
            status = flush(worker, gathered)
            return status if status else Status.HOT
        else:
            step = Halves(step + step[ON_FAILURE])
