"""Sorts rows by one column, by radix."""

from loomlog.datalog.machine.pointers import Halves, Words
from loomlog.datalog.machine.subset import inline, leading_zeros, native, scratch
from loomlog.datalog.runtime.memory import allocate, release
from loomlog.datalog.runtime.tables import cell, copy_row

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


@native
def sorted_rows(rows: int, count: int, width: int, place: int, order: int) -> int:
    """Stable. Takes over the block `rows` and returns one, or else returns 0 and leaves it alone."""
    stride, least, greatest, disorder = 8 * width, (1 << 63) - 1, 1 << 63, 0
    for row in range(rows, rows + stride * count, abs(stride)):
        key = sort_key(cell(row, place), order)
        disorder |= key < greatest
        least, greatest = min(least, key), max(greatest, key)
    if not disorder:
        return rows
    spare = allocate(stride * count)
    if not spare:
        return 0
    bits = 64 - leading_zeros(greatest - least)
    passes = (bits + _DIGIT_BITS - 1) // _DIGIT_BITS
    step, starts = (bits + passes - 1) // passes, scratch(_DIGITS)
    mask = (1 << step) - 1
    for shift in range(0, bits, abs(step)):
        for digit in range(mask + 1):
            starts[digit] = 0
        for row in range(rows, rows + stride * count, abs(stride)):
            digit = ((sort_key(cell(row, place), order) - least) >> shift) & mask
            starts[digit] += stride
        target = spare
        for digit in range(mask + 1):
            starts[digit], target = target, target + starts[digit]
        for row in range(rows, rows + stride * count, abs(stride)):
            digit = ((sort_key(cell(row, place), order) - least) >> shift) & mask
            copy_row(Words(starts[digit]), Words(row), width)
            starts[digit] += stride
        rows, spare = spare, rows
    release(spare)
    return rows
