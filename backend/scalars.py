"""Run-time values. An integer is held as its unsigned bits, a float as a Python float of its own precision."""

import math
import struct
from collections.abc import Callable
from ctypes import c_float
from dataclasses import dataclass
from functools import cache, cached_property

from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, MemRefType, UnrankedMemRefType, bf16
from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog import dialect
from loomlog.diagnostics import LoomlogError
from loomlog.dialect.syntax import EVENT
from loomlog.frontend.mlir.extensions.compute import ConstantOp, UndefinedOp
from loomlog.frontend.mlir.places import span_of

Number = int | float
Bytes = bytes | bytearray

CONSTANTS = (ConstantOp, UndefinedOp, PoisonOp, dialect.ConstantOp)  # the ops that `constant_of` takes
MAX_INTEGER_BITS = 1024
_FLOAT_BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
_CODES = {"f16": "<e", "f32": "<f", "f64": "<d"}


def _to_half(value: float) -> float:
    return math.copysign(math.inf, value) if abs(value) >= 65520 else struct.unpack("<e", struct.pack("<e", value))[0]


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
    def mask(self) -> int:
        return (1 << self.bits) - 1

    @cached_property
    def size(self) -> int:
        """Bytes from one element to the next, as LLVM lays them out."""
        size = (self.bits + 7) // 8
        return 1 << (size - 1).bit_length() if size <= 8 else -(-size // 8) * 8

    @cached_property
    def rounded(self) -> Callable[[float], float]:
        return _ROUNDINGS[self.name]

    def signed(self, value: int) -> int:
        return value - (1 << self.bits) if value >> self.bits - 1 else value

    def pack(self, value: Number) -> bytes:
        if not self.is_float:
            return int(value).to_bytes(self.size, "little")
        return bf16.pack([value]) if self.name == "bf16" else struct.pack(_CODES[self.name], value)

    def unpack(self, data: Bytes, offset: int = 0) -> Number:
        if not self.is_float:
            return int.from_bytes(data[offset : offset + self.size], "little") & self.mask
        if self.name == "bf16":
            return bf16.unpack(bytes(data[offset : offset + 2]), 1)[0]
        return float(struct.unpack_from(_CODES[self.name], data, offset)[0])

    def parse(self, text: str) -> Number:
        """Raises ValueError. An integer may be written signed or unsigned."""
        if self.is_float:
            return self.rounded(float(text))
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
        shortened = (float(f"{value:.{digits}g}") for digits in range(1, 10 if self.bits < 64 else 0))
        return repr(next((short for short in shortened if self.rounded(short) == value), value))

    def token(self, value: Number) -> str:
        return f"{self.name}:{self.text(value)}" if self.bits else "none"


@cache
def _scalar(type: Attribute, index_width: int) -> Scalar | None:
    name = str(type)
    if type == EVENT:
        return Scalar(name, 0)
    if isinstance(type, IndexType):
        return Scalar(name, index_width)
    bits = name.lstrip("su")[1:] if type.name == "integer_type" else "0"
    return Scalar(name, size) if (size := _FLOAT_BITS.get(name) or int(bits)) else None


def scalar_of(value: SSAValue, index_width: int) -> Scalar:
    """The type of a token, or of the elements of a memref."""
    type = value.type.element_type if isinstance(value.type, MemRefType | UnrankedMemRefType) else value.type
    scalar = _scalar(type, index_width)
    if scalar is None:
        notes = ["the types that can be run and built are integers, `index`, `f16`, `bf16`, `f32` and `f64`"]
        raise LoomlogError("unsupported", f"values of type '{type}' are not supported", span_of(value), notes=notes)
    if scalar.bits > MAX_INTEGER_BITS:
        raise LoomlogError("limit", f"'{type}' has more than {MAX_INTEGER_BITS} bits", span_of(value))
    return scalar


def constant_of(op: Operation, scalar: Scalar) -> Number:
    """An undefined value is zero."""
    value = op.properties.get("const_value", op.properties.get("value"))
    if isinstance(value, FloatAttr):
        return scalar.rounded(value.value.data)
    return value.value.data & scalar.mask if isinstance(value, IntegerAttr) else 0.0 if scalar.is_float else 0
