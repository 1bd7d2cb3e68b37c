"""The bits of the constants that LLVM prints."""

import re
import struct

from xdsl.dialects.builtin import AnyFloat, f32
from xdsl.ir import Attribute

from loomlog.dialect.data_layout import DataLayout
from loomlog.dialect.types import bit_width, element_of, is_fixed_vector, lane_shape
from loomlog.frontend.importing.types import members_in
from loomlog.frontend.llvm.reader import type_at
from loomlog.frontend.llvm.words import fields, unescaped_bytes
from loomlog.frontend.mlir.extensions.llvm_types import ArrayType, members, placement
from loomlog.frontend.mlir.float_bits import bits_of

ZEROS = ("zeroinitializer", "null", "undef")  # any value may stand for `undef`, but poison may not

_INTEGER = re.compile(r"-?\d+")
_DECIMAL = re.compile(r"-?\d+\.\d*(?:e[-+]?\d+)?")
_PLAIN_TYPE = re.compile(r"(\w+) (?!addrspace)")


def typed(text: str) -> tuple[str, str]:
    """The type and the value in `i32 7`."""
    type = plain[1] if (plain := _PLAIN_TYPE.match(text)) else type_at(text, fields(text)[0], 0)[0]
    return type, text[len(type) + 1 :]


def parts_of(text: str, count: int) -> list[tuple[str, str]] | None:
    """The type and the value of each member of an aggregate or a vector, if it lists them."""
    if text.startswith("splat ("):
        return [typed(text[len("splat (") : -1])] * count
    if text.startswith('c"'):
        return [("i8", str(byte)) for byte in unescaped_bytes(text[2:-1])]
    return [*map(typed, members_in(text))] if text.startswith(("[", "<", "{")) else None


def number_in(text: str, type: Attribute) -> int | None:
    """An integer, or the bits of a float. None if it is an address or an expression."""
    if text in (*ZEROS, "poison", "false", "true"):
        return int(text == "true")
    if not isinstance(type, AnyFloat):
        return int(text) if _INTEGER.fullmatch(text) else None
    if _DECIMAL.fullmatch(text):
        return bits_of(float(text), type)
    if text.startswith("0xL"):  # its low half comes first
        return int(text[19:] + text[3:19], 16)
    if text.startswith(("0xH", "0xR", "0xK")):
        return int(text[3:], 16)
    if not text.startswith("0x"):
        return None
    return _narrowed(int(text, 16)) if type == f32 else int(text, 16)


def _narrowed(double: int) -> int:
    """A `float` is written as the double of the same value. Converting a NaN would make it quiet."""
    if double >> 52 & 0x7FF == 0x7FF:
        return double >> 63 << 31 | 0xFF << 23 | double >> 29 & 0x7FFFFF
    return bits_of(struct.unpack(">d", double.to_bytes(8))[0], f32)


def lanes_in(text: str, type: Attribute) -> list[int] | None:
    (count,) = lane_shape(type)
    parts = parts_of(text, count) or [("", text)] * count
    numbers = [number_in(part, element_of(type)) for _, part in parts]
    return None if None in numbers else [number or 0 for number in numbers]


def bytes_in(text: str, type: Attribute, layout: DataLayout) -> bytes | None:
    """As they are in memory. None if it has an address."""
    size, _, offsets = placement(type, layout)
    if text in (*ZEROS, "poison"):
        return bytes(size)
    if text.startswith('c"'):
        return unescaped_bytes(text[2:-1])
    if is_fixed_vector(type) and (lanes := lanes_in(text, type)) is not None:
        bits = bit_width(element_of(type))
        return sum(lane % 2**bits << bits * at for at, lane in enumerate(lanes)).to_bytes(size, "little")
    if (parts := parts_of(text, 0)) is None or is_fixed_vector(type):
        number = number_in(text, type)
        return None if number is None else (number % 2 ** bit_width(type)).to_bytes(size, "little")
    image = bytearray()
    for position, ((_, part), member) in enumerate(zip(parts, members(type), strict=True)):
        if (data := bytes_in(part, member, layout)) is None:
            return None
        image += data if isinstance(type, ArrayType) else bytes(offsets[position] - len(image)) + data
    return bytes(image).ljust(size, b"\0")
