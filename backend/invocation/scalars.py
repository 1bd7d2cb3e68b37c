"""Run-time values. An integer is held as its unsigned bits, a float as a Python float of its own precision.

A narrow NaN is held as the double with its sign and payload, which stays as it is until it is computed with.
A pointer is held as an integer, and so is a vector: all its bits, with lane 0 the lowest.
"""

import math
import struct
from collections.abc import Callable, Sequence
from ctypes import c_float
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.builtin import IndexType, IntegerType, MemRefType, UnrankedMemRefType, VectorType, bf16
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from loomlog.diagnostics import LoomlogError
from loomlog.dialect.data_layout import AMDGPU, DataLayout, data_layout
from loomlog.dialect.syntax import EVENT
from loomlog.dialect.types import POINTER, element_of, is_fixed_vector, is_pointer, lane_shape
from loomlog.frontend.mlir.constants import numbers_in, stated
from loomlog.frontend.mlir.extensions.vector import MAX_LANES, lane_count
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.places import op_of, span_of

Number = int | float
Bytes = bytes | bytearray

MAX_INTEGER_BITS = 1024
_FLOAT_BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
_FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}
_CODES = {"f16": "<e", "f32": "<f", "f64": "<d"}


def _to_half(value: float) -> float:
    if abs(value) < 65520:
        return float(struct.unpack("<e", struct.pack("<e", value))[0])
    return math.copysign(math.inf, value) if value == value else _HALF.from_bits(_HALF.to_bits(value + value))


def _moved_nan(bits: int, source: "Scalar", target: "Scalar") -> int:
    """The sign, and as much of the payload as fits. A conversion would make it quiet, or drop the payload."""
    own, other = _FRACTION_BITS[source.name], _FRACTION_BITS[target.name]
    payload = bits % (1 << own) << other >> own
    return bits >> source.bits - 1 << target.bits - 1 | target.mask >> 1 + other << other | payload


_ROUNDINGS: dict[str, Callable[[float], float]] = {
    "f16": _to_half,
    "bf16": lambda value: bf16.unpack(bf16.pack([value]), 1)[0],
    "f32": lambda value: c_float(value).value,
    "f64": float,
}


@dataclass(frozen=True)
class Scalar:
    name: str
    bits: int

    @cached_property
    def is_float(self) -> bool:
        return self.name in _FLOAT_BITS

    @cached_property
    def is_pointer(self) -> bool:
        return self.name.startswith(f"!{POINTER}")

    @property
    def lane(self) -> "Scalar":
        return self

    @property
    def lanes(self) -> int:
        return 1

    @property
    def zero(self) -> Number:
        return 0.0 if self.is_float else 0

    @cached_property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    @cached_property
    def size(self) -> int:
        """Bytes from one element to the next, as LLVM lays them out for AMDGPU."""
        return AMDGPU.size("v" if self.is_pointer else "i", self.bits) if self.bits else 1

    @cached_property
    def width(self) -> int:
        """The bytes that hold its bits."""
        return (self.bits + 7) // 8

    @cached_property
    def rounded(self) -> Callable[[float], float]:
        return _ROUNDINGS[self.name]

    def signed(self, value: int) -> int:
        return value - (1 << self.bits) if value >> self.bits - 1 else value

    def to_bits(self, value: Number) -> int:
        return int.from_bytes(self.pack(value), "little") if self.is_float else int(value)

    def from_bits(self, bits: int) -> Number:
        return self.unpack(bits.to_bytes(self.size, "little")) if self.is_float else bits

    def split(self, value: Number) -> list[Number]:
        return [value]

    def join(self, lanes: Sequence[Number]) -> Number:
        return lanes[0]

    def pack(self, value: Number) -> bytes:
        if not self.is_float:
            return int(value).to_bytes(self.size, "little")
        if value != value:
            return _moved_nan(int.from_bytes(struct.pack(">d", value)), _DOUBLE, self).to_bytes(self.size, "little")
        return bf16.pack([value]) if self.name == "bf16" else struct.pack(_CODES[self.name], value)

    def unpack(self, data: Bytes, offset: int = 0) -> Number:
        if not self.is_float:
            return int.from_bytes(data[offset : offset + self.size], "little") & self.mask
        if self.name == "bf16":
            value: float = struct.unpack("<f", b"\0\0" + data[offset : offset + 2])[0]
        else:
            (value,) = struct.unpack_from(_CODES[self.name], data, offset)
        if value != value:
            bits = int.from_bytes(data[offset : offset + self.size], "little")
            (value,) = struct.unpack(">d", _moved_nan(bits, self, _DOUBLE).to_bytes(8))
        return value

    def parse(self, text: str) -> Number:
        """Raises ValueError. An integer may be written signed or unsigned, and a float as its bits, as in MLIR."""
        if self.is_float and text.startswith(("0x", "0X")):
            return self.from_bits(int(Scalar("bits", self.bits).parse(text)))
        if self.is_float:
            number = self.rounded(float(text))
            if math.isinf(number) and "inf" not in text.lower():
                raise ValueError(text)
            return number
        words = {"none": 0} if not self.bits else {"false": 0, "true": 1} if self.bits == 1 else {}
        if text in words:
            return words[text]
        value = int(text, 0 if "x" in text.lower() else 10)
        if not self.bits or not -(1 << self.bits - 1) <= value <= self.mask:
            raise ValueError(text)
        return value & self.mask

    def text(self, value: Number) -> str:
        if not self.is_float:
            if self.bits <= 1:
                return ("false", "true")[int(value)] if self.bits else "none"
            return str(value if self.name.startswith("ui") else self.signed(int(value)))
        if value != value and self.pack(abs(value)) != self.pack(math.nan):
            return f"0x{self.to_bits(value):X}"
        shortened = (float(f"{value:.{digits}g}") for digits in range(1, 10 if self.bits < 64 else 0))
        return repr(next((short for short in shortened if self.rounded(short) == value), value))

    def converted(self, stated: int) -> Number:
        """From one of `numbers_in`."""
        return self.from_bits(stated & self.mask)


_HALF, _DOUBLE = Scalar("f16", 16), Scalar("f64", 64)


@dataclass(frozen=True)
class Vector(Scalar):
    """In memory it is an array of rows, as in MLIR. A row is an LLVM vector: packed lanes, and then padding."""

    element: Scalar
    shape: tuple[int, ...]

    @property
    def lane(self) -> Scalar:
        return self.element

    @cached_property
    def lanes(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def row(self) -> "Vector":
        return Vector(self.name, self.element.bits * self.shape[-1], self.element, self.shape[-1:])

    @cached_property
    def rows(self) -> int:
        return math.prod(self.shape[:-1])

    @cached_property
    def size(self) -> int:
        return self.rows * AMDGPU.size("v", self.row.bits)

    @cached_property
    def width(self) -> int:
        return self.size - self.row.size + (self.row.bits + 7) // 8

    @cached_property
    def has_gaps(self) -> bool:
        """Whether there is padding between its rows in memory."""
        return self.rows > 1 and self.bits < 8 * self.size

    def pack(self, value: Number) -> bytes:
        if not self.has_gaps:
            return int(value).to_bytes(self.size, "little")
        row = self.row
        return b"".join(row.pack(int(value) >> shift & row.mask) for shift in range(0, self.bits, row.bits))

    def unpack(self, data: Bytes, offset: int = 0) -> Number:
        if not self.has_gaps:
            return super().unpack(data, offset)
        row = self.row
        return sum(int(row.unpack(data, offset + at * row.size)) << at * row.bits for at in range(self.rows))

    def split(self, value: Number) -> list[Number]:
        lane = self.element
        return [lane.from_bits(int(value) >> shift & lane.mask) for shift in range(0, self.bits, lane.bits)]

    def join(self, lanes: Sequence[Number]) -> Number:
        """Missing lanes are zero."""
        return sum(self.element.to_bits(lane) << position * self.element.bits for position, lane in enumerate(lanes))

    def text(self, value: Number) -> str:
        return f"0x{int(value):X}"


def scalar_of(type: Attribute, value: SSAValue) -> Scalar:
    """`type` is that of `value`, or part of it."""
    name = str(type)
    if isinstance(type, MemRefType | UnrankedMemRefType):
        return scalar_of(type.element_type, value)
    if is_fixed_vector(type) or type == VectorType(element_of(type), []):
        if lane_count(type) > MAX_LANES:
            raise LoomlogError("limit", f"'{type}' has more than {MAX_LANES:,} lanes", span_of(value))
        lane = scalar_of(element_of(type), value)
        return Vector(name, lane.bits * lane_count(type), lane, lane_shape(type) or (1,))
    if isinstance(type, IndexType):
        bits = index_width(op_of(value))
    elif is_pointer(type):
        bits = layout_around(op_of(value)).pointers(type).bits
    else:
        bits = type.bitwidth if isinstance(type, IntegerType) else _FLOAT_BITS.get(name, 0)
    if not bits and type != EVENT:
        notes = ["what can be run and built is integers, `index`, `f16`, `bf16`, `f32`, `f64`, pointers, and vectors"]
        raise LoomlogError("unsupported", f"values of type '{type}' are not supported", span_of(value), notes=notes)
    if bits > MAX_INTEGER_BITS:
        raise LoomlogError("limit", f"'{type}' has more than {MAX_INTEGER_BITS} bits", span_of(value))
    return Scalar(name, bits)


def layout_around(op: Operation) -> DataLayout:
    """A graph that only hands pointers on needs no layout of its own, and then has the device's."""
    try:
        return data_layout(op)
    except VerifyException:
        return AMDGPU


def constant_of(value: SSAValue, scalar: Scalar) -> Number:
    """An undefined value is zero."""
    numbers = numbers_in(stated(value))
    return scalar.join([*map(scalar.lane.converted, numbers)]) if numbers else scalar.zero
