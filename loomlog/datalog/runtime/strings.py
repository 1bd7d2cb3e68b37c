"""The string functors. As in Soufflé, they count bytes."""

from loomlog.datalog.machine.subset import Bytes, Words, below, inline, native, scratch, trailing_zeros
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.symbols import Symbols, free_space, intern, length_of, text_of

MOST_DIGITS = 32  # bytes, for any number
_EIGHT_DIGITS = 10**8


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
    start = free_space(symbols, length)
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
    if not free_space(symbols, length):
        return -1
    return intern(symbols, text_of(symbols, whole) + (start if length else 0), length)


@inline
def _eight_digits(value: int) -> int:
    """One digit in each byte, the first in the lowest. Each step divides all the lanes of the word at once."""
    high = value // 10_000
    fours = high | (value - 10_000 * high) << 32
    high = (fours * 10486 >> 20) & 0x0000007F0000007F
    twos = high | (fours - 100 * high) << 16
    high = (twos * 103 >> 10) & 0x000F000F000F000F
    return high | (twos - 10 * high) << 8


@native
def write_decimal(text: int, value: int, is_signed: int) -> int:
    """Returns the end of the number, but may write a word past it."""
    if is_signed and value < 0:
        Bytes(text)[0] = ord("-")
        text, value = text + 1, -value
    if below(value, _EIGHT_DIGITS):
        digits = _eight_digits(value)
        zeros = trailing_zeros(digits | 1 << 56) >> 3
    else:
        text, digits, zeros = (
            write_decimal(text, value // _EIGHT_DIGITS, False),
            _eight_digits(value % _EIGHT_DIGITS),
            0,
        )
    Words(text)[0] = (digits | 0x3030303030303030) >> 8 * zeros
    return text + 8 - zeros


@native
def decimal(symbols: Symbols, value: int, is_signed: int) -> int:
    text = scratch(4)
    return intern(symbols, text, write_decimal(text, value, is_signed) - text)


@native
def plain_number(symbols: Symbols, symbol: int) -> int:
    """The value of a symbol that is only a few digits, or else -1."""
    digits, length, value = Bytes(text_of(symbols, symbol)), length_of(symbols, symbol), 0
    if not below(length - 1, 18):
        return -1
    for position in range(length):
        if not below(digits[position] - ord("0"), 10):
            return -1
        value = 10 * value + digits[position] - ord("0")
    return value
