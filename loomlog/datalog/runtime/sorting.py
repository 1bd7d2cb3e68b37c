"""Sorts rows by one column, by radix."""

from loomlog.datalog.machine.pointers import Halves, Struct, Words
from loomlog.datalog.machine.subset import address_of, inline, leading_zeros, native, scratch
from loomlog.datalog.runtime.memory import Status, allocate, allocate_together, release
from loomlog.datalog.runtime.pool import each_part, parts_for, start_of
from loomlog.datalog.runtime.tables import Table, cell, copy_row

# An *order* is one of these, or else the address of each symbol's rank.
SIGNED, UNSIGNED, FLOAT = range(3)
ORDERS = {"number": SIGNED, "unsigned": UNSIGNED, "float": FLOAT}
_DIGIT_BITS = 12
_DIGITS = 1 << _DIGIT_BITS


@inline
def sort_key(value: int, order: int) -> int:
    """A signed word that sorts as the value does."""
    if order == SIGNED:
        return value
    if order == UNSIGNED:
        return value ^ (1 << 63)
    if order == FLOAT:
        return value ^ (-(value >> 63) >> 1)
    return Halves(order)[value]


class _Pass(Struct):
    """Each part has a stretch of the rows."""

    rows: int
    count: int
    width: int
    place: int
    order: int
    least: int
    shift: int
    mask: int
    parts: int
    starts: int  # `_DIGITS` words for each part


_PASS_WORDS = len(_Pass.positions)


@inline
def _first_row(job: _Pass, part: int) -> int:
    return job.rows + 8 * job.width * start_of(part, job.parts, job.count)


@inline
def _starts(job: _Pass, part: int) -> Words:
    return Words(job.starts + 8 * _DIGITS * part)


@native
def _count_digits(job: _Pass, part: int) -> int:
    starts, stride, place, order = _starts(job, part), 8 * job.width, job.place, job.order
    least, shift, mask = job.least, job.shift, job.mask
    for digit in range(mask + 1):
        starts[digit] = 0
    for row in range(_first_row(job, part), _first_row(job, part + 1), abs(stride)):
        starts[((sort_key(cell(row, place), order) - least) >> shift) & mask] += stride
    return Status.OK


@native
def _move_rows(job: _Pass, part: int) -> int:
    starts, width, place, order = _starts(job, part), job.width, job.place, job.order
    least, shift, mask = job.least, job.shift, job.mask
    for row in range(_first_row(job, part), _first_row(job, part + 1), abs(8 * width)):
        digit = ((sort_key(cell(row, place), order) - least) >> shift) & mask
        copy_row(Words(starts[digit]), Words(row), width)
        starts[digit] += 8 * width
    return Status.OK


@native
def sorted_rows(table: Table, rows: int, count: int, place: int, order: int) -> int:
    """Of rows like the table's. Stable. Takes over the block `rows` and returns one, or returns 0 and leaves it."""
    stride, least, greatest, disorder = 8 * table.width, (1 << 63) - 1, 1 << 63, 0
    for row in range(rows, rows + stride * count, abs(stride)):
        key = sort_key(cell(row, place), order)
        disorder |= key < greatest
        least, greatest = min(least, key), max(greatest, key)
    if not disorder:
        return rows
    job, spare = _Pass(scratch(_PASS_WORDS)), allocate_together(table.pool, stride * count, False)
    job.count, job.width, job.place, job.order, job.least = count, table.width, place, order, least
    job.parts = parts_for(table.pool, count)
    starts = allocate(8 * _DIGITS * job.parts) if job.parts > 1 else 0
    if not spare or (job.parts > 1 and not starts):
        release(spare | starts)
        return 0
    bits = 64 - leading_zeros(greatest - least)
    passes = (bits + _DIGIT_BITS - 1) // _DIGIT_BITS
    step = (bits + passes - 1) // passes
    job.mask, job.starts = (1 << step) - 1, starts if starts else scratch(_DIGITS)
    for shift in range(0, bits, abs(step)):
        job.rows, job.shift, target = rows, shift, spare
        each_part(table.pool, address_of(_count_digits), job, job.parts)
        for digit in range(job.mask + 1):
            for part in range(job.parts):
                _starts(job, part)[digit], target = target, target + _starts(job, part)[digit]
        each_part(table.pool, address_of(_move_rows), job, job.parts)
        rows, spare = spare, rows
    release(spare)
    release(starts)
    return rows
