"""LLVM's intrinsics on integers."""

from functools import partial

from xdsl.ir import SSAValue

from loomlog.frontend.mlir.extensions.compute import OPS
from loomlog.frontend.mlir.llvm.emitter import Emitter, Expansion, lane_width


def _unsigned_overflow(name: str, emit: Emitter, a: SSAValue, b: SSAValue) -> list[SSAValue]:
    result = emit.op(name, a, b)
    return [result, emit.test("ult", result, a) if name == "addi" else emit.test("ult", a, b)]


def _signed_overflow(name: str, emit: Emitter, a: SSAValue, b: SSAValue) -> list[SSAValue]:
    """The result has moved from `a` in the wrong direction for the sign of `b`."""
    result = emit.op(name, a, b)
    moved = emit.test("slt" if name == "addi" else "sgt", result, a)
    return [result, emit.op("xori", moved, emit.test("slt", b, 0))]


def _product_overflow(sign: str, emit: Emitter, a: SSAValue, b: SSAValue) -> list[SSAValue]:
    low, high = emit.add(OPS[f"arith.mul{sign}i_extended"], [a, b], [a.type] * 2).results
    return [low, emit.test("ne", high, emit.op("shrsi", low, lane_width(a.type) - 1) if sign == "s" else 0)]


def _three_way(sign: str, emit: Emitter, a: SSAValue, b: SSAValue) -> SSAValue:
    above, below = (emit.resized(emit.test(f"{sign}{order}", a, b), emit.type) for order in ("gt", "lt"))
    return emit.op("subi", above, below)


def _saturating_shift(sign: str, emit: Emitter, a: SSAValue, amount: SSAValue) -> SSAValue:
    shifted, least = emit.op("shli", a, amount), 1 << lane_width(a.type) - 1
    limit = emit.select(emit.test("slt", a, 0), least, least - 1, a.type) if sign == "s" else -1
    return emit.select(emit.test("eq", emit.op(f"shr{sign}i", shifted, amount), a), shifted, limit)


def _masked_pointer(emit: Emitter, pointer: SSAValue, mask: SSAValue) -> SSAValue:
    """As an offset, so that it keeps its root."""
    address = emit.llvm("ptrtoint", pointer, type=mask.type)
    return emit.moved(pointer, emit.op("subi", emit.op("andi", address, mask), address))


INTRINSICS: dict[str, Expansion] = {
    **{f"u{name}.with.overflow": partial(_unsigned_overflow, f"{name}i") for name in ("add", "sub")},
    **{f"s{name}.with.overflow": partial(_signed_overflow, f"{name}i") for name in ("add", "sub")},
    **{f"{sign}mul.with.overflow": partial(_product_overflow, sign) for sign in "su"},
    **{f"{sign}cmp": partial(_three_way, sign) for sign in "su"},
    **{f"{sign}shl.sat": partial(_saturating_shift, sign) for sign in "su"},
    "abs": lambda emit, a, *_: emit.op("absi", a),
    "ctlz": lambda emit, a, *_: emit.op("ctlz", a),
    "cttz": lambda emit, a, *_: emit.op("cttz", a),
    "ptrmask": _masked_pointer,
}
