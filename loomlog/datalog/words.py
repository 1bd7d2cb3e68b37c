"""Numbers of all three primitives, as the signed 64-bit words that hold them."""

import struct

from loomlog.datalog.syntax import NUMBERS, UNSIGNED

EMPTY_RECORD = 1  # as in Soufflé, also the payload of a branch without fields
FORMATS = {"number": "q", "unsigned": "Q", "float": "d"}


def fits(value: float, primitive: str) -> bool:
    return primitive == "float" or (
        isinstance(value, int) and value in (NUMBERS if primitive == "number" else UNSIGNED)
    )


def to_word(value: float, primitive: str) -> int:
    return int(struct.unpack("q", struct.pack(FORMATS[primitive], value))[0])


def from_word(word: int, primitive: str) -> float:
    value: float = struct.unpack(FORMATS[primitive], struct.pack("q", word))[0]
    return value
