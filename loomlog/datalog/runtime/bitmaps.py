"""The set of a packed table whose values are small: one bit for each row that it could have."""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import below, inline, native, prefetch, scratch
from loomlog.datalog.runtime.memory import allocate, release
from loomlog.datalog.runtime.tables import BATCH, LOW_HALF, Table

_LARGEST_BOUND = 1 << 31


@inline
def is_inside(table: Table, word: int) -> int:
    return below(word & LOW_HALF, table.low_bound) & below(word >> 32, table.high_bound)


@inline
def bit_of(table: Table, word: int) -> int:
    return (word & LOW_HALF) * table.high_bound + (word >> 32)


@inline
def has_bit(table: Table, word: int) -> int:
    if not is_inside(table, word):
        return False
    bit = bit_of(table, word)
    return (table.slots[bit >> 6] >> (bit & 63)) & 1


@inline
def are_inside(table: Table, batch: Words, count: int) -> int:
    inside = 1
    for number in range(count):
        inside &= is_inside(table, batch[number])
    return inside


@native
def take_bitmap(table: Table, batch: Words, count: int, most_words: int) -> int:
    """Changes to a bitmap with room for the rows, the batch and a margin, if that is small enough. Says if it did."""
    low, high = 0, 0
    for number in range(-count, table.count):
        word = batch[number + count] if number < 0 else table.rows[number]
        low, high = max(low, word & LOW_HALF), max(high, word >> 32)
        if low * high > 64 * most_words:
            return False
    low, high = low + (low >> 2) + 1, high + (high >> 2) + 1
    if max(low, high) > _LARGEST_BOUND or low * high > 64 * most_words:
        return False
    bits = Words(allocate((low * high >> 3) + 8))
    if not bits:
        return False
    release(table.slots)
    table.slots, table.size, table.low_bound, table.high_bound = bits, 0, low, high
    for number in range(table.count):
        bit = bit_of(table, table.rows[number])
        bits[bit >> 6] |= 1 << (bit & 63)
    return True


@native
def insert_bits(table: Table, batch: Words, count: int) -> None:
    rows, total, words, bits = table.rows, table.count, table.slots, scratch(BATCH)
    for number in range(count):
        bit = bit_of(table, batch[number])
        bits[number] = bit
        prefetch(words + (bit >> 3))
    for number in range(count):  # without a branch, which could not be predicted
        position, shift = bits[number] >> 6, bits[number] & 63
        before = words[position]
        words[position], rows[total] = before | 1 << shift, batch[number]
        total += 1 - ((before >> shift) & 1)
    table.count = total
