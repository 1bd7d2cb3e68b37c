"""The operations on floats that LLVM would round twice, or get wrong for some operands."""

from collections.abc import Sequence

from loomlog.llvm_text import Function

_SINGLE_PRECISION = 24  # the significant bits of an `f32`


def narrow_fma(f: Function, type: str, operands: Sequence[str]) -> str:
    """Of 16 bits. The product is exact as a `double`, and a sum that is rounded to odd rounds right again."""
    a, b, addend = (f.value(f"fpext {type} {operand} to double") for operand in operands)

    def minus(left: str, right: str) -> str:
        return f.value(f"fsub double {left}, {right}")

    product = f.value(f"fmul double {a}, {b}")
    total = f.value(f"fadd double {product}, {addend}")
    added = minus(total, product)  # Knuth's two-sum gives what the addition lost
    error = f.value(f"fadd double {minus(product, minus(total, added))}, {minus(addend, added)}")
    bits, error_bits = (f.value(f"bitcast double {each} to i64") for each in (total, error))
    was_rounded_away = f.value(f"lshr i64 {f.value(f'xor i64 {bits}, {error_bits}')}, 63")
    odd = f.value(f"or i64 {f.value(f'sub i64 {bits}, {was_rounded_away}')}, 1")
    chosen = f.value(f"select i1 {f.value(f'fcmp one double {error}, 0.0')}, i64 {odd}, i64 {bits}")
    return f.value(f"fptrunc double {f.value(f'bitcast i64 {chosen} to double')} to {type}")


def remainder_of_bfloats(f: Function, operands: Sequence[str], flags: str) -> str:
    """AMDGPU has only that of `float`, which is exact. Bits are moved, as LLVM would undo a pair of conversions."""
    halves = (f.value(f"zext i16 {f.value(f'bitcast bfloat {operand} to i16')} to i32") for operand in operands)
    a, b = (f.value(f"bitcast i32 {f.value(f'shl i32 {half}, 16')} to float") for half in halves)
    bits = f.value(f"bitcast float {f.value(f'frem{flags} float {a}, {b}')} to i32")
    upper = f.value(f"trunc i32 {f.value(f'lshr i32 {bits}, 16')} to i16")
    return f.value(f"bitcast i16 {upper} to bfloat")


def with_sign(f: Function, name: str, operands: Sequence[str]) -> str:
    """`negf`, `absf` or `copysign` of floats that are held as `i16`."""
    if name == "negf":
        return f.value(f"xor i16 {operands[0]}, u0x8000")
    size = f.value(f"and i16 {operands[0]}, u0x7FFF")
    return size if name == "absf" else f.value(f"or i16 {size}, {f.value(f'and i16 {operands[1]}, u0x8000')}")


def rounded_to_odd(f: Function, integer: str, bits: int, signed: bool) -> str:
    """An integer that is exact as an `f32` and gives the same `bf16`, which LLVM converts to by way of that."""
    if bits <= _SINGLE_PRECISION:
        return integer
    t = f"i{bits}"
    magnitude = f.value(f"call {t} @llvm.abs({t} {integer}, i1 false)") if signed else integer
    zeros = f.value(f"call {t} @llvm.ctlz({t} {magnitude}, i1 false)")
    excess = f.value(f"call {t} @llvm.usub.sat({t} {bits - _SINGLE_PRECISION}, {t} {zeros})")
    kept = f.value(f"and {t} {integer}, {f.value(f'shl {t} -1, {excess}')}")
    is_inexact = f.value(f"zext i1 {f.value(f'icmp ne {t} {kept}, {integer}')} to {t}")
    return f.value(f"or {t} {kept}, {f.value(f'shl {t} {is_inexact}, {excess}')}")


def approximate_power(f: Function, type: str, operands: Sequence[str], flags: str) -> str:
    """For AMDGPU, LLVM takes the logarithm of the base, so the sign of that is dealt with here."""
    base, exponent = operands

    def call(name: str, *arguments: str, flags: str = "") -> str:
        return f.value(f"call{flags} {type} @llvm.{name}({', '.join(f'{type} {each}' for each in arguments)})")

    def is_whole(number: str) -> str:
        return f.value(f"fcmp oeq {type} {call('trunc', number)}, {number}")

    size = call("pow", call("fabs", base), exponent, flags=flags)
    half = f.value(f"fmul {type} {exponent}, 0.5")
    is_integer = is_whole(exponent)
    is_odd = f.value(f"icmp ugt i1 {is_integer}, {is_whole(half)}")
    signed = f.value(f"select i1 {is_odd}, {type} {call('copysign', size, base)}, {type} {size}")
    is_negative = f.value(f"call i1 @llvm.is.fpclass({type} {base}, i32 {0b11000})")  # finite, and not zero
    has_no_value = f.value(f"icmp ugt i1 {is_negative}, {is_integer}")
    return f.value(f"select i1 {has_no_value}, {type} 0x7FF8000000000000, {type} {signed}")
