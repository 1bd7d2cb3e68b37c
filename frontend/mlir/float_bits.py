"""Between Python's floats and the bits of each of MLIR's float types."""

import math
import struct
from contextlib import suppress
from io import StringIO

from xdsl.dialects.builtin import AnyFloat
from xdsl.printer import Printer

_WIDE_FRACTIONS = {"f80": 64, "f128": 112}  # the bits below the exponent. That of `f80` has the leading one.
_WIDE_BIAS, _WIDE_TOP = 16383, 0x7FFF


def bits_of(value: float, type: AnyFloat) -> int:
    """Of the nearest number. MLIR reads a decimal as a double first, whatever its type."""
    if type.name in _WIDE_FRACTIONS:
        return _widened(value, type)
    try:
        return int.from_bytes(type.pack([value]), "little")
    except OverflowError:
        return bits_of(math.copysign(math.inf, value), type)


def _widened(value: float, type: AnyFloat) -> int:
    places = _WIDE_FRACTIONS[type.name]
    fraction, exponent = (0.5, _WIDE_TOP - _WIDE_BIAS + 1) if math.isinf(value) else math.frexp(abs(value))
    significand = int(math.ldexp(fraction, places + (type.name == "f128"))) % (1 << places)
    sign = struct.pack(">d", value)[0] >> 7
    return sign << type.bitwidth - 1 | (exponent - 1 + _WIDE_BIAS if value else 0) << places | significand


def _near(bits: int, type: AnyFloat) -> float:
    """The number itself, if a double can hold it."""
    if type.name not in _WIDE_FRACTIONS:
        return type.unpack(bits.to_bytes(type.size, "little"), 1)[0]
    places = _WIDE_FRACTIONS[type.name]
    point = places - (type.name == "f80")
    size = math.inf
    with suppress(OverflowError):
        size = math.ldexp(bits % (1 << point) + (1 << point), (bits >> places & _WIDE_TOP) - _WIDE_BIAS - point)
    return -size if bits >> type.bitwidth - 1 else size


def number_of(bits: int, type: AnyFloat) -> float:
    """As a double. All NaNs are one."""
    number, places = _near(bits, type), _WIDE_FRACTIONS.get(type.name)
    is_wide_nan = places and bits >> places & _WIDE_TOP == _WIDE_TOP and bits % (1 << places - (type.name == "f80"))
    return math.nan if is_wide_nan or math.isnan(number) else number


def text_of(bits: int, type: AnyFloat) -> str:
    """A decimal if that is read as the same bits, and otherwise the bits."""
    if math.isfinite(value := _near(bits, type)):
        stream = StringIO()
        if type.name not in _WIDE_FRACTIONS:
            Printer(stream).print_float(value, type)
        text = stream.getvalue() or repr(value)
        if not text.startswith("0x") and bits_of(float(text), type) == bits:
            return text if "." in text else text.replace("e", ".0e")  # MLIR needs the point
    return f"0x{bits:0{-(-type.bitwidth // 4)}X}"
