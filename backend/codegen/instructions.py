"""Compute ops as LLVM instructions."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Protocol

from xdsl.ir import Operation

from loomlog.backend.codegen import floats
from loomlog.backend.invocation.scalars import Number, Scalar, Vector, layout_around
from loomlog.dialect import marks
from loomlog.dialect.types import element_of
from loomlog.frontend.mlir.extensions.compute import EXACT, FASTMATH, OVERFLOW, CastOp, ComputeOp
from loomlog.frontend.mlir.extensions.llvm_compute import OffsetOp
from loomlog.llvm_text import Function

_FLOAT_TYPES = {"f16": "half", "f32": "float", "f64": "double"}
_BINARY = {
    **{"addi": "add", "subi": "sub", "muli": "mul", "andi": "and", "ori": "or", "xori": "xor"},
    **{"shli": "shl", "shrsi": "ashr", "shrui": "lshr"},
    **{"divsi": "sdiv", "divui": "udiv", "remsi": "srem", "remui": "urem"},
    **{"addf": "fadd", "subf": "fsub", "mulf": "fmul", "divf": "fdiv", "remf": "frem"},
}
_INTRINSICS = {
    **{"maxsi": "smax", "minsi": "smin", "maxui": "umax", "minui": "umin", "ctpop": "ctpop"},
    **{"maximumf": "maximum", "minimumf": "minimum", "maxnumf": "maxnum", "minnumf": "minnum", "absf": "fabs"},
    **{name: name for name in ("ceil", "floor", "round", "roundeven", "trunc", "sqrt", "copysign", "fma")},
    **{name: name for name in ("sadd.sat", "ssub.sat", "uadd.sat", "usub.sat", "fshl", "fshr", "bswap", "bitreverse")},
}
_NEVER_POISON = {"absi": "abs", "ctlz": "ctlz", "cttz": "cttz"}
_CASTS = {"extsi": "sext", "extui": "zext", "trunci": "trunc", "extf": "fpext", "truncf": "fptrunc"}
_FLOAT_CLASSES = {"isnan": 0b11, "isinf": 0b1000000100, "isfinite": 0b0111111000, "isnormal": 0b0100001000}
_ROUNDED_DIVISIONS = ("floordivsi", "ceildivsi", "ceildivui")


class Machine(Protocol):
    """What differs between the device and the host."""

    MOVES_BFLOATS: ClassVar[bool]  # whether LLVM keeps a `bfloat`'s bits from one block to the next
    f: Function

    def variable(self, type: str) -> str:
        """A typed pointer to a new mutable variable."""

    def library(self, op: ComputeOp, name: str, type: Scalar, operands: Sequence[str]) -> str:
        """Calls the function that C knows as `name`."""

    def check_division(self, op: Operation, signed: bool, type: Scalar, dividend: str, divisor: str) -> None: ...


class _Bfloat(Scalar):
    """A `bf16` while it is computed with. At all other times it is an `i16`, whose bits are safe."""


def computed(type: Scalar) -> Scalar:
    if isinstance(type, Vector):
        return replace(type, element=computed(type.lane))
    return _Bfloat(type.name, type.bits) if type.name == "bf16" else type


def as_operand(machine: Machine, type: Scalar, value: str) -> str:
    """One lane, as its `computed` type."""
    if type.name != "bf16":
        return value
    if not machine.MOVES_BFLOATS:  # or the optimizer would give the value's other uses that type too
        value = machine.f.value(f'call i16 asm "", "=r,0"(i16 {value}) memory(none) nounwind willreturn')
    return machine.f.value(f"bitcast i16 {value} to bfloat")


def as_result(f: Function, type: Scalar, value: str) -> str:
    return f.value(f"bitcast bfloat {value} to i16") if type.name == "bf16" else value


def llvm_type(scalar: Scalar) -> str:
    if isinstance(scalar, _Bfloat):
        return "bfloat"
    if isinstance(scalar, Vector):
        return f"<{scalar.lanes} x {llvm_type(scalar.lane)}>"
    return _FLOAT_TYPES.get(scalar.name) or f"i{scalar.bits}"


def literal(scalar: Scalar, value: Number) -> str:
    if isinstance(scalar, Vector):
        return (
            f"<{', '.join(f'{llvm_type(scalar.lane)} {literal(scalar.lane, lane)}' for lane in scalar.split(value))}>"
        )
    if llvm_type(scalar).startswith("i"):
        return str(scalar.signed(scalar.to_bits(value)))
    if scalar.bits == 16:
        return f"0x{'H' if scalar.name == 'f16' else 'R'}{scalar.pack(value)[::-1].hex()}"
    return f"0x{struct.pack('>d', value).hex()}"


def flags(op: ComputeOp) -> str:
    names = [*op.flag_names(OVERFLOW), *op.flag_names(FASTMATH), *["exact"] * (EXACT in op.properties)]
    if marks.IN_BOUNDS in op.attributes and op.name in ("arith.addi", "arith.muli") and "nsw" not in names:
        names.append("nsw")  # part of an address that is said to be in bounds
    return "".join(f" {name}" for name in names)


def intrinsic(f: Function, name: str, type: str, operands: Sequence[str], flags: str = "", extra: str = "") -> str:
    return f.value(f"call{flags} {type} @llvm.{name}({', '.join(f'{type} {operand}' for operand in operands)}{extra})")


def resize(f: Function, value: str, source: int, target: int, signed: bool = True) -> str:
    if source == target:
        return value
    return f.value(f"{'trunc' if target < source else 'sext' if signed else 'zext'} i{source} {value} to i{target}")


def compute(
    machine: Machine, op: ComputeOp, operands: Sequence[str], types: Sequence[Scalar], result: Scalar
) -> list[str]:
    """For one lane."""
    f, name = machine.f, op.meaning
    if name == "select":
        return [f.value(f"select i1 {operands[0]}, {', '.join(f'{llvm_type(result)} {x}' for x in operands[1:])}")]
    if name in ("negf", "absf", "copysign") and result.name == "bf16":
        return [floats.with_sign(f, name, operands)]
    given = [as_operand(machine, type, operand) for type, operand in zip(types, operands, strict=True)]
    values = _compute(machine, op, given, [*map(computed, types)], computed(result))
    return [as_result(f, result, value) for value in values]


def _compute(
    machine: Machine, op: ComputeOp, operands: Sequence[str], types: Sequence[Scalar], result: Scalar
) -> list[str]:
    f, name, scalar = machine.f, op.meaning, types[0]
    if isinstance(op, OffsetOp):
        return [_offset(f, op, operands, types)]
    t, a, b, marked = llvm_type(scalar), operands[0], operands[-1], flags(op)
    if not scalar.is_float and ("div" in name or name.startswith("rem")):
        machine.check_division(op, name.endswith("si"), scalar, a, b)
    if name == "fma" and scalar.name == "bf16":
        return [floats.narrow_fma(f, t, operands)]
    if name == "remf" and scalar.name == "bf16":
        return [floats.remainder_of_bfloats(f, operands, marked)]
    if name in ("sitofp", "uitofp") and result.name == "bf16":
        a = floats.rounded_to_odd(f, a, scalar.bits, signed=name == "sitofp")
    if name in _BINARY:
        return [f.value(f"{_BINARY[name]}{marked} {t} {a}, {b}")]
    if name in _INTRINSICS:
        return [intrinsic(f, _INTRINSICS[name], t, operands, marked)]
    if name in _NEVER_POISON:
        return [intrinsic(f, _NEVER_POISON[name], t, operands, extra=", i1 false")]
    if name in _FLOAT_CLASSES:
        return [f.value(f"call i1 @llvm.is.fpclass({t} {a}, i32 {_FLOAT_CLASSES[name]})")]
    if name in _ROUNDED_DIVISIONS:
        return [_rounded_division(f, name, t, a, b)]
    if name.startswith("index_cast"):
        return [resize(f, a, scalar.bits, result.bits, signed=name == "index_cast")]
    if isinstance(op, CastOp):
        return [f.value(f"{_CASTS.get(name, name)}{marked} {t} {a} to {llvm_type(result)}")]
    if name.endswith("_extended"):
        wide = 2 * scalar.bits
        x, y = (resize(f, operand, scalar.bits, wide, signed=name == "mulsi_extended") for operand in operands)
        whole = f.value(f"{name[:3]} i{wide} {x}, {y}")
        high = f.value(f"lshr i{wide} {whole}, {scalar.bits}")
        return [
            resize(f, whole, wide, scalar.bits),
            resize(f, high, wide, 1 if name.startswith("add") else scalar.bits),
        ]
    match name:
        case "cmpi" | "cmpf":
            return [f.value(f"{name[-1]}cmp{marked} {op.predicate} {t} {a}, {b}")]
        case "negf":
            return [f.value(f"fneg{marked} {t} {a}")]
        case "rsqrt":
            return [f.value(f"fdiv{marked} {t} {literal(scalar, 1.0)}, {intrinsic(f, 'sqrt', t, [a], marked)}")]
        case "clampf":
            return [intrinsic(f, "maximum", t, [intrinsic(f, "minimum", t, [a, b], marked), operands[1]], marked)]
        case "sincos":
            return [machine.library(op, function, scalar, operands) for function in ("sin", "cos")]
        case "ipowi" | "fpowi":
            return [_power(machine, op, scalar, a, types[1], b)]
    return [machine.library(op, "pow" if name == "powf" else name, scalar, operands)]


def _offset(f: Function, op: OffsetOp, operands: Sequence[str], types: Sequence[Scalar]) -> str:
    """A pointer is an integer here."""
    layout = layout_around(op)
    fixed, strides = op.offset(layout)
    distance = Scalar("offset", layout.pointers(element_of(op.results[0].type)).offset_bits)
    t, total = llvm_type(distance), literal(distance, fixed & distance.mask)
    for index, type, stride in zip(operands[1:], types[1:], strides, strict=True):
        term = f.value(
            f"mul {t} {resize(f, index, type.bits, distance.bits)}, {literal(distance, stride & distance.mask)}"
        )
        total = f.value(f"add {t} {total}, {term}")
    return f.value(f"add {llvm_type(types[0])} {operands[0]}, {resize(f, total, distance.bits, types[0].bits)}")


def _rounded_division(f: Function, name: str, t: str, a: str, b: str) -> str:
    sign = name[-2]
    quotient, remainder = (f.value(f"{sign}{kind} {t} {a}, {b}") for kind in ("div", "rem"))
    moves = f.value(f"icmp ne {t} {remainder}, 0")
    if sign == "s":
        side = f.value(f"icmp {'slt' if name == 'floordivsi' else 'sge'} {t} {f.value(f'xor {t} {a}, {b}')}, 0")
        moves = f.value(f"and i1 {moves}, {side}")
    moved = f.value(f"{'sub' if name == 'floordivsi' else 'add'} {t} {quotient}, 1")
    return f.value(f"select i1 {moves}, {t} {moved}, {t} {quotient}")


def _power(machine: Machine, op: ComputeOp, scalar: Scalar, base: str, whole: Scalar, exponent: str) -> str:
    """By squaring. A negative exponent gives the reciprocal."""
    f, t, e = machine.f, llvm_type(scalar), llvm_type(whole)
    multiply, one = ("fmul", literal(scalar, 1.0)) if scalar.is_float else ("mul", "1")
    product, square, remaining = machine.variable(t), machine.variable(t), machine.variable(e)
    f.do(f"store {t} {one}, {product}")
    f.do(f"store {t} {base}, {square}")
    f.do(f"store {e} {intrinsic(f, 'abs', e, [exponent], extra=', i1 false')}, {remaining}")
    with f.loop() as loop:
        total, factor, bits = (
            f.value(f"load {t}, {product}"),
            f.value(f"load {t}, {square}"),
            f.value(f"load {e}, {remaining}"),
        )
        f.leave_unless(f.value(f"icmp ne {e} {bits}, 0"), loop.done)
        with f.when(resize(f, bits, whole.bits, 1)):
            f.do(f"store {t} {f.value(f'{multiply} {t} {total}, {factor}')}, {product}")
        f.do(f"store {t} {f.value(f'{multiply} {t} {factor}, {factor}')}, {square}")
        f.do(f"store {e} {f.value(f'lshr {e} {bits}, 1') if whole.bits > 1 else 0}, {remaining}")
    negative = f.value(f"icmp slt {e} {exponent}, 0")
    if scalar.is_float:
        inverse = f.value(f"fdiv {t} {one}, {total}")
    else:
        with f.when(negative):
            machine.check_division(op, False, scalar, one, base)
        is_unit = f.value(f"icmp eq {t} {intrinsic(f, 'abs', t, [base], extra=', i1 false')}, 1")
        inverse = f.value(f"select i1 {is_unit}, {t} {total}, {t} 0")
    return f.value(f"select i1 {negative}, {t} {inverse}, {t} {total}")
