"""Estimates for the planner."""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import leading_zeros, native
from loomlog.datalog.runtime.memory import allocate, release
from loomlog.datalog.runtime.tables import Table, cell, hash_word, row_at


@native
def agreeing_pairs(table: Table, places: Words, columns: int, samples: int) -> int:
    """Among about `samples` random rows, the number of pairs that agree in these columns. 0 if memory ran out."""
    shift = leading_zeros(samples) - 1
    mask, pairs = -1 >> shift, 0
    counts = Words(allocate(16 * (mask + 1)))
    if not counts:
        return 0
    number, longest_step = -1, 2 * (table.count // samples) - 1
    for sample in range(samples):
        number += 1 + (hash_word(sample + 1) >> 32) % longest_step
        if number >= table.count:
            break
        row, key = row_at(table, number), 0
        for column in range(columns):
            key = hash_word(key + cell(row, places[column]))
        position = key >> shift
        while counts[2 * position + 1] and counts[2 * position] != key:
            position = (position + 1) & mask
        pairs += counts[2 * position + 1]
        counts[2 * position] = key
        counts[2 * position + 1] += 1
    release(counts)
    return pairs
