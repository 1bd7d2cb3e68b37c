"""What each compute op gives. Poison is zero; what MLIR leaves undefined raises ArithmeticError."""

import ctypes
import math
import operator
from collections.abc import Callable
from ctypes.util import find_library
from functools import cache
from typing import Any

from loomlog.backend.invocation.faults import OVERFLOW, ZERO_DIVISOR
from loomlog.backend.invocation.scalars import Scalar, layout_around
from loomlog.dialect.types import element_of
from loomlog.frontend.mlir.extensions.compute import CastOp, ComputeOp
from loomlog.frontend.mlir.extensions.llvm_compute import OffsetOp

Function = Callable[..., Any]

_ORDERS: dict[str, Function] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
C_NAMES = {
    "powf": "pow",
    "remf": "fmod",
    "roundeven": "nearbyint",
}
_UPDATES = {
    **{"max": "maxsi", "min": "minsi", "umax": "maxui", "umin": "minui", "usub_sat": "usub.sat"},
    **{"fmax": "maxnumf", "fmin": "minnumf"},
}
_SMALLEST_NORMAL = {"f16": 2.0**-14, "bf16": 2.0**-126, "f32": 2.0**-126, "f64": 2.0**-1022}


def function_of(op: ComputeOp, operands: list[Scalar], result: Scalar) -> Function:
    """For one lane. Returns a tuple where the op has two results."""
    name, source = op.meaning, operands[0]
    if isinstance(op, OffsetOp):
        return _offset(op, operands)
    if name == "select":
        return lambda condition, chosen, otherwise: chosen if condition else otherwise
    if name in ("cmpi", "cmpf"):
        return comparison(op.predicate, source)
    if isinstance(op, CastOp):
        return _cast(name, source, result)
    return _on_floats(name, operands) if source.is_float else on_integers(name, source)


def _offset(op: OffsetOp, operands: list[Scalar]) -> Function:
    layout, (pointer, *types) = layout_around(op), operands
    fixed, strides = op.offset(layout)
    distance = Scalar("offset", layout.pointers(element_of(op.results[0].type)).offset_bits)

    def moved(base: int, *indices: int) -> int:
        terms = zip(types, indices, strides, strict=True)
        total = fixed + sum(type.signed(index) * stride for type, index, stride in terms)
        return base + distance.signed(total & distance.mask) & pointer.mask

    return moved


def update(kind: str, type: Scalar) -> Function:
    """What an atomic update of this kind stores, given the old value and its operand."""
    special: dict[str, Function] = {
        "xchg": lambda old, value: value,
        "nand": lambda old, value: ~(old & value) & type.mask,
        "uinc_wrap": lambda old, value: 0 if old >= value else old + 1,
        "udec_wrap": lambda old, value: value if old == 0 or old > value else old - 1,
        "usub_cond": lambda old, value: old - value if old >= value else old,
        "fmaximumnum": _ignoring_nan(_extreme(max)),
        "fminimumnum": _ignoring_nan(_extreme(min)),
    }
    name = _UPDATES.get(kind, f"{kind[1:]}f" if type.is_float else f"{kind}i")
    return special.get(kind) or (_on_floats(name, [type] * 2) if type.is_float else on_integers(name, type))


def _ignoring_nan(function: Function) -> Function:
    return lambda a, b: b if a != a else a if b != b else function(a, b)


def comparison(predicate: str, type: Scalar) -> Function:
    if not type.is_float:
        order, signed = _ORDERS[predicate[-2:]], type.signed
        return (
            (lambda a, b: int(order(signed(a), signed(b)))) if predicate[0] == "s" else (lambda a, b: int(order(a, b)))
        )
    unordered = int(predicate[0] in "ut")
    ordered: Function = _ORDERS.get(predicate[1:], lambda a, b: predicate in ("ord", "true"))
    return lambda a, b: unordered if a != a or b != b else int(ordered(a, b))


def on_integers(name: str, type: Scalar) -> Function:
    bits, mask, signed = type.bits, type.mask, type.signed

    def divisor(b: int) -> int:
        if not b:
            raise ArithmeticError(ZERO_DIVISOR)
        return b

    def dividing(divide: Callable[[int, int], int]) -> Function:
        def checked(a: int, b: int) -> int:
            if b == mask and a == 1 << bits - 1:
                raise ArithmeticError(OVERFLOW)
            return divide(signed(a), signed(divisor(b))) & mask

        return checked

    def truncating(a: int, b: int) -> int:
        return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)

    def power(base: int, exponent: int) -> int:
        if signed(exponent) >= 0:
            return pow(base, exponent, mask + 1)
        return pow(base, exponent & 1, mask + 1) if abs(signed(divisor(base))) == 1 else 0

    def saturated(total: int) -> int:
        return max(-(1 << bits - 1), min(total, mask >> 1)) & mask

    def halves(product: int) -> tuple[int, int]:
        return product & mask, product >> bits & mask

    functions: dict[str, Function] = {
        "addi": lambda a, b: (a + b) & mask,
        "subi": lambda a, b: (a - b) & mask,
        "muli": lambda a, b: (a * b) & mask,
        "andi": operator.and_,
        "ori": operator.or_,
        "xori": operator.xor,
        "shli": lambda a, b: (a << b) & mask if b < bits else 0,
        "shrui": lambda a, b: a >> b if b < bits else 0,
        "shrsi": lambda a, b: (signed(a) >> b) & mask if b < bits else 0,
        "divui": lambda a, b: a // divisor(b),
        "remui": lambda a, b: a % divisor(b),
        "ceildivui": lambda a, b: -(-a // divisor(b)),
        "divsi": dividing(truncating),
        "floordivsi": dividing(operator.floordiv),
        "ceildivsi": dividing(lambda a, b: -(-a // b)),
        "remsi": dividing(lambda a, b: a - truncating(a, b) * b),
        "maxui": max,
        "minui": min,
        "maxsi": lambda a, b: max(a, b, key=signed),
        "minsi": lambda a, b: min(a, b, key=signed),
        "addui_extended": lambda a, b: halves(a + b),
        "mului_extended": lambda a, b: halves(a * b),
        "mulsi_extended": lambda a, b: halves(signed(a) * signed(b)),
        "absi": lambda a: abs(signed(a)) & mask,
        "ctlz": lambda a: bits - a.bit_length(),
        "cttz": lambda a: (a & -a).bit_length() - 1 if a else bits,
        "ctpop": int.bit_count,
        "ipowi": power,
        "sadd.sat": lambda a, b: saturated(signed(a) + signed(b)),
        "ssub.sat": lambda a, b: saturated(signed(a) - signed(b)),
        "uadd.sat": lambda a, b: min(a + b, mask),
        "usub.sat": lambda a, b: max(a - b, 0),
        "fshl": lambda high, low, shift: halves((high << bits | low) << shift % bits)[1],
        "fshr": lambda high, low, shift: halves((high << bits | low) >> shift % bits)[0],
        "bswap": lambda a: int.from_bytes(a.to_bytes(type.width, "little"), "big") & mask,
        "bitreverse": lambda a: int(f"{a:0{bits}b}"[::-1], 2),
    }
    return functions[name]


@cache
def c_function(name: str, arity: int, single: bool) -> Function:
    """The C library's function: Python's own raise where IEEE 754 gives an infinity or a NaN."""
    real = ctypes.c_float if single else ctypes.c_double
    return ctypes.CFUNCTYPE(real, *[real] * arity)((name + "f" * single, _libm()))


@cache
def _libm() -> ctypes.CDLL:
    return ctypes.CDLL(find_library("m"))


def _divide(a: float, b: float) -> float:
    if b:
        return a / b
    return math.nan if a != a or not a else math.copysign(math.inf, a) * math.copysign(1, b)


def _narrow_fma(a: float, b: float, addend: float) -> float:
    """The product is exact in double precision. The sum is rounded to odd, which keeps the second rounding right."""
    total = a * b + addend
    error = math.fsum((a * b, addend, -total)) if math.isfinite(total) else 0
    return math.nextafter(total, error * math.inf) if error and total / math.ulp(total) % 2 == 0 else total


def _extreme(choose: Function) -> Function:
    return lambda a, b: math.nan if a != a or b != b else choose(a, b, key=lambda x: (x, math.copysign(1, x)))


def _on_floats(name: str, operands: list[Scalar]) -> Function:
    type, last = operands[0], operands[-1]
    rounded = type.rounded

    def library(name: str, arity: int = 1) -> Function:
        function = _narrow_fma if name == "fma" and type.bits < 32 else c_function(name, arity, type.bits <= 32)
        return lambda *values: rounded(function(*values))

    def integer_power(base: float, exponent: int) -> float:
        result, remaining = 1.0, abs(last.signed(exponent))
        while remaining:
            result = rounded(result * base) if remaining & 1 else result
            base, remaining = rounded(base * base), remaining >> 1
        return rounded(_divide(1, result)) if last.signed(exponent) < 0 else result

    if name in ("maxnumf", "minnumf"):  # C's give a NaN for one that signals
        return _ignoring_nan(library(f"f{name[:3]}", 2))
    functions: dict[str, Function] = {
        "addf": lambda a, b: rounded(a + b),
        "subf": lambda a, b: rounded(a - b),
        "mulf": lambda a, b: rounded(a * b),
        "divf": lambda a, b: rounded(_divide(a, b)),
        "negf": operator.neg,  # these three change only the sign, also of a signalling NaN
        "absf": abs,
        "copysign": math.copysign,
        "maximumf": _extreme(max),
        "minimumf": _extreme(min),
        "clampf": lambda a, low, high: _extreme(max)(_extreme(min)(a, high), low),
        "rsqrt": lambda a: rounded(_divide(1, library("sqrt")(a))),
        "sincos": lambda a: (library("sin")(a), library("cos")(a)),
        "fpowi": integer_power,
        "isnan": lambda a: int(math.isnan(a)),
        "isinf": lambda a: int(math.isinf(a)),
        "isfinite": lambda a: int(math.isfinite(a)),
        "isnormal": lambda a: int(_SMALLEST_NORMAL[type.name] <= abs(a) < math.inf),
    }
    return functions.get(name) or library(C_NAMES.get(name, name), len(operands))


def _cast(name: str, source: Scalar, target: Scalar) -> Function:
    def to_float(value: int) -> float:
        # Rounding to odd first keeps the second rounding right.
        spare = max(0, value.bit_length() - (53 if target.bits < 64 else 64))
        odd = abs(value) >> spare | bool(abs(value) & (1 << spare) - 1)
        return target.rounded(math.copysign(float(odd) * 2.0**spare, value >> max(0, value.bit_length() - 1) or 1))

    def to_integer(value: float, least: int) -> int:
        return int(value) & target.mask if math.isfinite(value) and least <= int(value) <= least + target.mask else 0

    functions: dict[str, Function] = {
        "extsi": lambda a: source.signed(a) & target.mask,
        "index_cast": lambda a: source.signed(a) & target.mask,
        "extf": lambda a: a if a == a else a + a,  # a NaN becomes quiet
        "truncf": lambda a: target.rounded(a),
        "sitofp": lambda a: to_float(source.signed(a)),
        "uitofp": to_float,
        "fptosi": lambda a: to_integer(a, -(1 << target.bits - 1)),
        "fptoui": lambda a: to_integer(a, 0),
    }
    return functions.get(name, lambda a: a & target.mask)
