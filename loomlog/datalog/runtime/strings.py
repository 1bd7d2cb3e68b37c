"""The string functors. As in Soufflé, they count bytes."""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import below, native, scratch
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.pool import is_sharing
from loomlog.datalog.runtime.symbols import Symbols, free_space, intern, length_of, text_of

_SHORT_WORDS = 256


@native
def compare(symbols: Symbols, a: int, b: int) -> int:
    """Negative, zero or positive."""
    shared = min(length_of(symbols, a), length_of(symbols, b))
    order = libc.memcmp(text_of(symbols, a), text_of(symbols, b), shared)
    return order if order else length_of(symbols, a) - length_of(symbols, b)


@native
def contains(symbols: Symbols, part: int, whole: int) -> int:
    size, part_size = length_of(symbols, whole), length_of(symbols, part)
    return libc.memmem(text_of(symbols, whole), size, text_of(symbols, part), part_size) != 0


@native
def concatenate(symbols: Symbols, parts: Words, count: int) -> int:
    length = 0
    for position in range(count):
        length += length_of(symbols, parts[position])
    start = scratch(_SHORT_WORDS) if length <= 8 * (_SHORT_WORDS - 1) else free_space(symbols, length)
    if not start:
        return -1
    end = start
    for position in range(count):
        libc.memmove(end, text_of(symbols, parts[position]), length_of(symbols, parts[position]))
        end += length_of(symbols, parts[position])
    return intern(symbols, start, length)


@native
def substring(symbols: Symbols, whole: int, start: int, length: int) -> int:
    """A start outside the text gives nothing, and a negative length all the rest."""
    rest = 0 if below(length_of(symbols, whole), start) else length_of(symbols, whole) - start
    if not below(length, rest):
        length = rest
    if not is_sharing(symbols.table.pool) and not free_space(symbols, length):  # or the whole could move
        return -1
    return intern(symbols, text_of(symbols, whole) + (start if length else 0), length)
