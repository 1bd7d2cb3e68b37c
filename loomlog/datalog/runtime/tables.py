"""A relation: an array of rows that only grows at its end, and a set (see `sets`) that keeps them distinct.

So an iteration's new rows are a range, and the reasons for a row are among older rows. A row is a few words. A wide
column has one to itself, and two narrow ones share one. A column's *place* is its byte offset, plus 1 if it is wide.
"""

from loomlog.datalog.machine.pointers import Halves, Struct, Words
from loomlog.datalog.machine.subset import below, inline
from loomlog.datalog.runtime.pool import Pool

MAX_ROWS = 2**31 - 1
NARROW = range(1 - 2**31, 2**31)
NEVER_NARROW = -(2**31)
BATCH = 256  # rows that are inserted together, so that their cache misses overlap
LOW_HALF, HIGH_HALF = 2**32 - 1, -(2**32)


class Table(Struct):
    rows: Words
    count: int
    first_new: int  # the rows from here to `visible` are those of the last iteration
    visible: int  # joins do not see the rows from here on
    room: int  # the count up to which neither the rows nor the slots have to grow
    slots: Words
    size: int  # the number of slots, or 0 for a bitmap
    width: int
    packed: int  # a row is one word of narrow columns, and nothing needs to find its number
    low_bound: int  # if the set is a bitmap, the values in each half of a row are below these; or else 0
    high_bound: int
    columns: int
    places: Words
    version: int  # changes when rows are removed, which makes indexes stale
    pool: Pool


@inline
def hash_word(word: int) -> int:
    word *= 0x9E3779B97F4A7C15
    return (word ^ (word >> 32)) * 0x2545F4914F6CDD1D


@inline
def home(size: int, hash: int) -> int:
    """The first slot to try. It rises with the hash's high half, for any number of slots up to 2**32."""
    return ((hash >> 32) * size) >> 32


@inline
def next_slot(size: int, position: int) -> int:
    return position + 1 if position + 1 < size else 0


@inline
def first_gap(slots: Words, step: int, position: int, size: int) -> int:
    """The first empty slot from here, or `size`, with a slot at every `step`th word.

    What lies on either side of a gap stays apart in any larger table, so threads can move it there without locks.
    """
    while position < size and slots[step * position]:
        position += 1
    return position


@inline
def row_at(table: Table, number: int) -> Words:
    return Words(table.rows + 8 * table.width * number)


@inline
def cell(row: int, place: int) -> int:
    return Words(row + place - 1)[0] if place & 1 else Halves(row + place)[0]


@inline
def set_cell(row: int, place: int, value: int) -> None:
    if place & 1:
        Words(row + place - 1)[0] = value
    else:
        Halves(row + place)[0] = value


@inline
def copy_row(target: Words, source: Words, width: int) -> None:
    target[0] = source[0]
    for position in range(1, width):
        target[position] = source[position]


@inline
def is_narrow(value: int) -> int:
    return below(value - NARROW.start, NARROW.stop - NARROW.start)
