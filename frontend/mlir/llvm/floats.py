"""The functions on floats that no one op computes. Each gives the bits that glibc gives, but for a NaN's payload."""

from functools import partial
from math import inf
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerType, f64, i32, i64
from xdsl.ir import Attribute, SSAValue

from loomlog.dialect.types import element_of, lane_shape, shaped_like
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions.llvm_types import members
from loomlog.frontend.mlir.llvm.emitter import Emitter, Expansion, lane_width

FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}


class _Format(NamedTuple):
    integers: Attribute  # of the same width and shape
    fraction: int
    sign: int
    infinity: int  # its bits, which are also all those of the exponent

    @classmethod
    def of(cls, type: Attribute) -> "_Format":
        width, fraction = lane_width(type), FRACTION_BITS[element_of(type).name]
        sign = 1 << width - 1
        return cls(shaped_like(type, IntegerType(width)), fraction, sign, sign - (1 << fraction))

    @property
    def bias(self) -> int:
        return self.infinity >> self.fraction + 1


def _is_infinite(emit: Emitter, x: SSAValue) -> SSAValue:
    return emit.test("oeq", emit.op("absf", x), inf)


def _in_classes(emit: Emitter, x: SSAValue, classes: SSAValue) -> SSAValue:
    """Each class is a range of magnitudes, with one sign or with either."""
    form, wanted = _Format.of(x.type), literal(classes)
    assert wanted is not None, "needs a constant set of classes"
    starts = [0, 1, 1 << form.fraction, form.infinity, form.infinity + 1, form.infinity | 1 << form.fraction - 1]
    flags = [(6, 5), (7, 4), (8, 3), (9, 2), (0, 0), (1, 1)]  # for a positive and a negative number
    bits = emit.op("bitcast", x, type=form.integers)
    magnitude, tests = emit.op("andi", bits, form.sign - 1), []
    for start, end, pair in zip(starts, [*starts[1:], form.sign], flags, strict=True):
        positive, negative = (wanted >> flag & 1 for flag in pair)
        if positive or negative:
            distance = emit.op("subi", magnitude if positive == negative else bits, start + form.sign * (not positive))
            tests.append(emit.test("ult", distance, end - start))
    return emit.any(*tests) if tests else emit.number(0, emit.type)


def _saturated(sign: str, emit: Emitter, x: SSAValue) -> SSAValue:
    end = 1 << lane_width(emit.type) - (sign == "s")
    least = -end if sign == "s" else 0
    result = emit.select(emit.test("oge", x, end), end - 1, emit.op(f"fpto{sign}i", x, type=emit.type))
    return emit.select(emit.test("uno", x, x), 0, emit.select(emit.test("ole", x, least), least, result))


def _to_integer(rounding: str, emit: Emitter, x: SSAValue) -> SSAValue:
    return emit.op("fptosi", emit.op(rounding, x), type=emit.type)


def _extreme_number(name: str, emit: Emitter, a: SSAValue, b: SSAValue) -> SSAValue:
    numbers = (emit.select(emit.test("uno", x, x), other, x) for x, other in ((a, b), (b, a)))
    return emit.flagged(name, *numbers)


def _integer_power(emit: Emitter, x: SSAValue, exponent: SSAValue) -> SSAValue:
    is_mixed = lane_shape(x.type) != lane_shape(exponent.type)
    return emit.flagged("fpowi", x, emit.splat(exponent, lane_shape(x.type)) if is_mixed else exponent)


def ldexp(emit: Emitter, x: SSAValue, exponent: SSAValue) -> SSAValue:
    """In doubles, of which only the last product can be rounded, unless the result is zero either way."""
    doubles = shaped_like(x.type, f64)
    product, left = emit.resized(x, doubles), emit.resized(exponent, shaped_like(x.type, i64), signed=True)

    def times_power(power: SSAValue) -> SSAValue:
        factor = emit.op("bitcast", emit.op("shli", emit.op("addi", power, 1023), 52), type=doubles)
        return emit.op("mulf", product, factor)

    for _ in range(2 if x.type == doubles else 0):
        step = emit.select(
            emit.test("sgt", left, 1023), 1023, emit.select(emit.test("slt", left, -1022), -969, 0, left.type)
        )
        product, left = times_power(step), emit.op("subi", left, step)
    return emit.resized(times_power(emit.op("maxsi", emit.op("minsi", left, 1023), -1022)), x.type)


def frexp(emit: Emitter, x: SSAValue, exponents: Attribute = i32) -> list[SSAValue]:
    form, size = _Format.of(x.type), emit.op("absf", x)
    is_subnormal = emit.test("olt", size, 2.0 ** (1 - form.bias))
    bits = emit.op("bitcast", emit.select(is_subnormal, emit.op("mulf", x, 2.0**form.fraction), x), type=form.integers)
    biased = emit.resized(emit.op("shrui", emit.op("andi", bits, form.infinity), form.fraction), exponents)
    exponent = emit.op(
        "subi", biased, emit.select(is_subnormal, form.bias - 1 + form.fraction, form.bias - 1, exponents)
    )
    fraction = emit.op("ori", emit.op("andi", bits, ~form.infinity), form.bias - 1 << form.fraction)
    stays = emit.any(emit.test("ueq", size, 0), emit.test("oeq", size, inf))
    return [emit.select(stays, x, emit.op("bitcast", fraction, type=x.type)), emit.select(stays, 0, exponent)]


def modf(emit: Emitter, x: SSAValue) -> list[SSAValue]:
    whole = emit.op("trunc", x)
    return [emit.op("copysign", emit.select(_is_infinite(emit, x), 0, emit.op("subf", x, whole)), x), whole]


def sincos(emit: Emitter, x: SSAValue) -> list[SSAValue]:
    return [emit.flagged("sin", x), emit.flagged("cos", x)]


def fdim(emit: Emitter, x: SSAValue, y: SSAValue) -> SSAValue:
    return emit.select(emit.test("ole", x, y), 0, emit.op("subf", x, y))


def nextafter(emit: Emitter, x: SSAValue, goal: SSAValue) -> SSAValue:
    form = _Format.of(x.type)
    shrinks = emit.op("xori", emit.test("olt", x, goal), emit.test("ogt", x, 0))
    bits = emit.op("addi", emit.op("bitcast", x, type=form.integers), emit.select(shrinks, -1, 1, form.integers))
    least = emit.op("copysign", emit.bits(1, x.type), goal)
    next = emit.select(emit.test("oeq", x, 0), least, emit.op("bitcast", bits, type=x.type))
    return emit.select(
        emit.test("uno", x, goal), emit.op("addf", x, goal), emit.select(emit.test("oeq", x, goal), goal, next)
    )


def hypot(emit: Emitter, x: SSAValue, y: SSAValue) -> SSAValue:
    a, b = (emit.resized(emit.op("absf", each), f64) for each in (x, y))
    if x.type == f64:
        is_ordered = emit.test("oge", a, b)
        large, small = emit.select(is_ordered, a, b), emit.select(is_ordered, b, a)
        scale = emit.select(emit.test("olt", small, 2.0**-459), 2.0**600, 1, f64)
        scale = emit.select(emit.test("ogt", large, 2.0**511), 2.0**-600, scale)
        length = emit.op(
            "divf", _corrected_length(emit, *(emit.op("mulf", each, scale) for each in (large, small))), scale
        )
        is_negligible = emit.test("ole", emit.op("mulf", small, 2.0**54), large)
        length = emit.select(is_negligible, emit.op("addf", large, small), length)
    else:
        length = emit.resized(_length(emit, a, b), x.type)
    return emit.select(emit.any(_is_infinite(emit, x), _is_infinite(emit, y)), inf, length)


def _length(emit: Emitter, a: SSAValue, b: SSAValue) -> SSAValue:
    return emit.op("sqrt", emit.op("addf", emit.op("mulf", a, a), emit.op("mulf", b, b)))


def _corrected_length(emit: Emitter, large: SSAValue, small: SSAValue) -> SSAValue:
    """By the unfused algorithm of Borges (2019), "An improved algorithm for hypot(a, b)"."""
    add, subtract, multiply = (partial(emit.op, name) for name in ("addf", "subf", "mulf"))
    length = _length(emit, large, small)
    near, far = subtract(length, small), subtract(length, large)
    if_alike = add(
        multiply(large, subtract(multiply(2, near), large)),
        multiply(subtract(near, multiply(2, subtract(large, small))), near),
    )
    otherwise = add(
        multiply(multiply(2, far), subtract(large, multiply(2, small))),
        add(multiply(subtract(multiply(4, far), small), small), multiply(far, far)),
    )
    error = emit.select(emit.test("ole", length, multiply(2, small)), if_alike, otherwise)
    return subtract(length, emit.op("divf", error, multiply(2, length)))


def complex_product(emit: Emitter, *parts: SSAValue) -> list[SSAValue]:
    """Of `a + bi` and `c + di`. By Annex G of C, it is infinite, and not NaN, if a factor is or a term overflows."""

    def product(a: SSAValue, b: SSAValue, c: SSAValue, d: SSAValue) -> tuple[list[SSAValue], list[SSAValue]]:
        terms = [emit.op("mulf", *pair) for pair in ((a, c), (b, d), (a, d), (b, c))]
        return [emit.op("subf", *terms[:2]), emit.op("addf", *terms[2:])], terms

    plain, terms = product(*parts)
    infinite, directions = [_is_infinite(emit, part) for part in parts], []
    for position, part in enumerate(parts):
        size = emit.select(emit.test("uno", part, part), 0, part)
        unit = emit.select(infinite[position], 1, 0, part.type)
        size = emit.select(emit.any(infinite[position], infinite[position ^ 1]), unit, size)
        directions.append(emit.op("copysign", size, part))
    is_lost = emit.op("andi", *(emit.test("uno", part, part) for part in plain))
    recovers = emit.op("andi", is_lost, emit.any(*infinite, *(_is_infinite(emit, term) for term in terms)))
    pairs = zip(product(*directions)[0], plain, strict=True)
    return [emit.select(recovers, emit.op("mulf", direction, inf), part) for direction, part in pairs]


TO_INTEGERS: dict[str, Expansion] = {
    **dict.fromkeys(("lround", "llround"), partial(_to_integer, "round")),
    **dict.fromkeys(("lrint", "llrint"), partial(_to_integer, "roundeven")),
}
INTRINSICS: dict[str, Expansion] = {
    **TO_INTEGERS,
    **{f"fpto{sign}i.sat": partial(_saturated, sign) for sign in "su"},
    **{f"{name}num": partial(_extreme_number, f"{name}f") for name in ("minimum", "maximum")},
    "is.fpclass": _in_classes,
    "powi": _integer_power,
    "ldexp": ldexp,
    "frexp": lambda emit, x: frexp(emit, x, members(emit.type)[1]),
    "modf": modf,
    "sincos": sincos,
    "canonicalize": lambda emit, x: emit.op("mulf", x, 1),
}
