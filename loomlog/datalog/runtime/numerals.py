"""Numbers to text, and back. A number's *kind* is an order of `sorting`."""

from loomlog.datalog.machine.pointers import Bytes, Words
from loomlog.datalog.machine.subset import below, inline, native, read_float, scratch, trailing_zeros, write_float
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.sorting import FLOAT, SIGNED
from loomlog.datalog.runtime.symbols import Symbols, intern, length_of, text_of

MOST_DIGITS = 32  # bytes, for any number in a file
_MOST_FIXED_DIGITS = 320  # for a float without an exponent
_ROOM = _MOST_FIXED_DIGITS // 8 + 1  # words
_EIGHT_DIGITS = 10**8
_INFINITE = 0x7FF  # as a float's exponent
_EXACT_STYLE, _FIXED_STYLE = (int.from_bytes(style, "little") for style in (b"%.17g", b"%f"))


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


@inline
def write_number(text: int, kind: int, value: int) -> int:
    """Returns the end of what it wrote."""
    if kind != FLOAT:
        return write_decimal(text, value, kind == SIGNED)
    style = scratch(1)
    style[0] = _EXACT_STYLE
    return text + write_float(text, MOST_DIGITS, style, value)


@native
def to_symbol(symbols: Symbols, value: int, kind: int) -> int:
    """As in Soufflé, a float gets six decimals."""
    text, style = scratch(_ROOM), scratch(1)
    if kind != FLOAT:
        return intern(symbols, text, write_decimal(text, value, kind == SIGNED) - text)
    style[0] = _FIXED_STYLE
    return intern(symbols, text, write_float(text, _MOST_FIXED_DIGITS, style, value))


@inline
def _read_whole_number(text: Bytes, kind: int, result: Words) -> int:
    is_negative = text[0] == ord("-")
    digits, length, value = Bytes(text + is_negative), 0, 0
    while below(digits[length] - ord("0"), 10):
        value, length = 10 * value + digits[length] - ord("0"), length + 1
    if not length or length > 19 or (value < 0 if kind == SIGNED else is_negative):
        return 0
    result[0] = -value if is_negative else value
    return digits + length


@inline
def _read_decimal_float(text: Bytes, result: Words) -> int:
    digits, end = Bytes(text + (text[0] == ord("-"))), scratch(1)
    if not below(digits[0] - ord("0"), 10) or digits[1] | 32 == ord("x"):
        return 0
    result[0] = read_float(text, end)
    return 0 if result[0] >> 52 & _INFINITE == _INFINITE else end[0]


@inline
def read_number(text: Bytes, kind: int, result: Words) -> int:
    """Takes only the plain forms. Returns the end of the number, or 0."""
    return _read_decimal_float(text, result) if kind == FLOAT else _read_whole_number(text, kind, result)


@native
def from_symbol(symbols: Symbols, symbol: int, kind: int, result: Words) -> int:
    """Returns whether the symbol is a plain number, and nothing else."""
    text, length = Bytes(scratch(_ROOM)), length_of(symbols, symbol)
    if length >= _MOST_FIXED_DIGITS:
        return False
    libc.memmove(text, text_of(symbols, symbol), length)
    text[length] = 0
    return read_number(text, kind, result) == text + length
