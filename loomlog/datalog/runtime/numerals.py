"""Numbers to text, and back. A number's *kind* is an order of `sorting`."""

from loomlog.datalog.machine.pointers import Bytes, Words
from loomlog.datalog.machine.subset import below, inline, native, read_float, scratch, trailing_zeros, write_float
from loomlog.datalog.runtime import libc
from loomlog.datalog.runtime.sorting import FLOAT, SIGNED, UNSIGNED
from loomlog.datalog.runtime.symbols import Symbols, intern, length_of, text_of

MOST_DIGITS = 32  # bytes, for any number in a file
_MOST_FIXED_DIGITS = 320  # for a float without an exponent
_ROOM = _MOST_FIXED_DIGITS // 8 + 1  # words
_MOST_READ_DIGITS, _MOST_READ_BITS = 30, 80  # as in `cells.py`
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
def read_plain_number(text: Bytes, kind: int, result: Words) -> int:
    """Returns the end of the number, or 0."""
    return _read_decimal_float(text, result) if kind == FLOAT else _read_whole_number(text, kind, result)


@inline
def _digit(byte: int) -> int:
    """Its value, or 16 if it is no digit in any base. Without a branch, as letters come at random."""
    is_letter = below((byte | 32) - ord("a"), 6)
    return (byte & 15) + 9 * is_letter + 16 * (1 - (is_letter | below(byte - ord("0"), 10)))


@inline
def _read_digits(text: Bytes, base: int, most: int, result: Words) -> int:
    """From one to `most` of them, which must fit in a word. Returns their end, or 0."""
    length, value, digit = 0, 0, _digit(text[0])
    while digit < base:
        if below(-1 // base, value) or below(base * value + digit, digit):
            return 0
        value, length, digit = base * value + digit, length + 1, _digit(text[length + 1])
    result[0] = value
    return text + length if below(length - 1, most) else 0


@inline
def _read_any_float(text: Bytes, digits: Bytes, result: Words) -> int:
    end, first = scratch(1), digits[0] | 32
    result[0] = read_float(text, end)
    if below(digits[0] - ord("0"), 10) or digits[0] == ord("."):
        is_taken = (result[0] >> 52 & _INFINITE != _INFINITE) & (digits[1] | 32 != ord("x"))
    else:
        is_taken = (first == ord("i")) | ((first == ord("n")) & (end[0] == digits + 3))
    return end[0] if is_taken and end[0] > digits else 0


@inline
def after_spaces(text: Bytes, end: int) -> Bytes:
    while text < end and text[0] == ord(" "):
        text = Bytes(text + 1)
    return text


@native
def read_number(text: Bytes, limit: int, kind: int, result: Words) -> int:
    """Takes every spelling that `cells.py` does, and the spaces around it up to `limit`. Returns their end, or 0."""
    text = after_spaces(text, limit)
    is_negative, prefix = text[0] == ord("-"), text[1] if text[0] == ord("0") and kind == UNSIGNED else 0
    digits = Bytes(text + (is_negative | (text[0] == ord("+"))))
    if kind == FLOAT:
        end = _read_any_float(text, digits, result)
    elif prefix == ord("x"):
        end = _read_digits(Bytes(text + 2), 16, _MOST_READ_DIGITS, result)
    elif prefix == ord("b"):
        end = _read_digits(Bytes(text + 2), 2, _MOST_READ_BITS, result)
    else:
        end = _read_digits(digits, 10, _MOST_READ_DIGITS, result)
        if below((1 << 63) - 1 + is_negative, result[0]) if kind == SIGNED else is_negative:
            return 0
        result[0] = -result[0] if is_negative else result[0]
    return after_spaces(Bytes(end), limit) if end else 0


@native
def from_symbol(symbols: Symbols, symbol: int, kind: int, result: Words) -> int:
    """Returns whether the symbol is a plain, hexadecimal or binary number, and nothing else."""
    text, length = Bytes(scratch(_ROOM)), length_of(symbols, symbol)
    if length >= _MOST_FIXED_DIGITS:
        return False
    libc.memmove(text, text_of(symbols, symbol), length)
    text[length] = 0
    if kind != FLOAT and text[0] == ord("0") and read_number(text, text, UNSIGNED, result) == text + length:
        return (kind == UNSIGNED) | (result[0] >= 0)
    return read_plain_number(text, kind, result) == text + length
