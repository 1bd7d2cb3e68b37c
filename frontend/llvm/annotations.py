"""What only questions and the user's own checks read: attributes and constants."""

import math
import re
import struct

from loomlog.frontend.llvm.attributes import Attributes
from loomlog.frontend.llvm.ir import Function, Instruction, Value
from loomlog.frontend.llvm.layout import integer_bits, lanes_of
from loomlog.frontend.llvm.storage import Add

_SPLAT = re.compile(r"splat \(\w+ (\S+)\)")
_NAMED = {"true": "1", "false": "0", "zeroinitializer": "0"}
_FLOATS = ("half", "bfloat", "float", "double")
# For each way to write the bits of a float, its format, and the digits that make it that long.
_HEXADECIMAL = {"0xH": (">e", ""), "0xR": (">f", "0000"), "0x": (">d", "")}


def observe(op: Function | Instruction, attributes: Attributes, add: Add) -> None:
    for name, text in attributes.of(op).items():
        add("attribute", op, name, text)


def observe_constant(value: Value, add: Add) -> None:
    text = splat[1] if (splat := _SPLAT.fullmatch(value.name)) else value.name
    text, lane = _NAMED.get(text, text), lanes_of(value.type)[1]
    if not text.removeprefix("-")[:1].isdigit():
        return
    if lane in _FLOATS:
        add("float_constant", value, _float(text))
    elif integer_bits(lane) and len(text) <= 20 and -(2**63) <= int(text) < 2**63:
        add("integer_constant", value, int(text))


def _float(text: str) -> float:
    for prefix, (format, padding) in _HEXADECIMAL.items():
        if text.startswith(prefix):
            data = int(text.removeprefix(prefix) + padding, 16).to_bytes(struct.calcsize(format))
            number: float = struct.unpack(format, data)[0]
            return math.nan if math.isnan(number) else number
    return float(text)
