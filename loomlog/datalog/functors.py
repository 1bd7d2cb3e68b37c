"""Arithmetic on 64-bit numbers, as LLVM instructions. It wraps, and division truncates."""

from collections.abc import Callable, Sequence
from functools import reduce

from loomlog.llvm_text import Function

_PLAIN = {"+": "add", "-": "sub", "*": "mul", "band": "and", "bor": "or", "bxor": "xor"}
_SHIFTS = {"bshl": "shl", "bshr": "ashr", "bshru": "lshr"}
_LOGICAL = {"land": "and", "lor": "or", "lxor": "xor"}

DECLARATIONS = """
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)
declare i64 @llvm.fptosi.sat.i64.f64(double)
declare double @llvm.pow.f64(double, double)
"""


def apply(f: Function, functor: str, operands: Sequence[str], fault_if: Callable[[str], None]) -> str:
    a, b = operands[0], operands[-1]
    match functor:
        case "negate":
            return f.value(f"sub i64 0, {a}")
        case "bnot":
            return f.value(f"xor i64 {a}, -1")
        case "lnot":
            return f.value(f"zext i1 {f.value(f'icmp eq i64 {a}, 0')} to i64")
        case "min" | "max":
            return reduce(lambda x, y: f.value(f"call i64 @llvm.s{functor}.i64(i64 {x}, i64 {y})"), operands)
        case "^":  # Soufflé computes powers in floating point
            base, exponent = (f.value(f"sitofp i64 {operand} to double") for operand in operands)
            power = f.value(f"call double @llvm.pow.f64(double {base}, double {exponent})")
            return f.value(f"call i64 @llvm.fptosi.sat.i64.f64(double {power})")
        case "/" | "%":
            fault_if(f.value(f"icmp eq i64 {b}, 0"))
            # The processor traps on the least number divided by -1.
            negates = f.value(f"icmp eq i64 {b}, -1")
            divisor = f.value(f"select i1 {negates}, i64 1, i64 {b}")
            dividend = f.value(f"select i1 {negates}, i64 {f.value(f'sub i64 0, {a}')}, i64 {a}")
            return f.value(f"{'sdiv' if functor == '/' else 'srem'} i64 {dividend}, {divisor}")
    if functor in _SHIFTS:
        return f.value(f"{_SHIFTS[functor]} i64 {a}, {f.value(f'and i64 {b}, 63')}")
    if functor in _LOGICAL:
        x, y = (f.value(f"icmp ne i64 {operand}, 0") for operand in operands)
        return f.value(f"zext i1 {f.value(f'{_LOGICAL[functor]} i1 {x}, {y}')} to i64")
    return f.value(f"{_PLAIN[functor]} i64 {a}, {b}")
