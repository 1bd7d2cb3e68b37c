"""Arithmetic on the bounds and counters of loops. What is known now is computed now."""

import operator
from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import IndexType, IntegerType, i64
from xdsl.ir import Operation, SSAValue

from loomlog.frontend.mlir.builder import INDEX, Builder
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.index_width import index_width

Integer = IntegerType | IndexType

_FOLDED: dict[str, tuple[Callable[[int, int], int], int | None]] = {  # each with its identity
    "addi": (operator.add, 0),
    "subi": (operator.sub, 0),
    "muli": (operator.mul, 1),
    "maxsi": (max, None),
}


def folded(emit: Builder, name: str, left: SSAValue, right: SSAValue | int) -> SSAValue:
    """The operator of `arith` that is called `name`."""
    (apply, identity), one, other = _FOLDED[name], literal(left), literal(right)
    if one is not None and other is not None:
        return emit.integer(apply(one, other), integer_type(left))
    if other is not None and other == identity:
        return left
    right = emit.integer(right, integer_type(left)) if isinstance(right, int) else right
    return right if one is not None and one == identity and name != "subi" else emit.arith(name, left, right)


def trip_count(emit: Builder, bounds: Sequence[SSAValue], type: Integer) -> SSAValue:
    """As a signed number of the `type`, which may be negative where there are none."""
    first, limit, step = bounds
    if literal(first) == 0 and literal(step) == 1:
        return resized(emit, limit, type)
    first, limit = (resized(emit, bound, type) for bound in (first, limit))
    length = folded(emit, "subi", folded(emit, "maxsi", limit, first), first)
    if literal(step) == 1:
        return length
    step = resized(emit, step, type)  # where the loop is not reached, it need not be positive
    return emit.arith(
        "ceildivui", length, step if (literal(step) or 0) > 0 else emit.arith("maxsi", step, emit.integer(1, type))
    )


def integer_type(number: SSAValue) -> Integer:
    assert isinstance(number.type, Integer)
    return number.type


def resized(emit: Builder, value: SSAValue, type: Integer) -> SSAValue:
    if value.type == type:
        return value
    if (number := literal(value)) is not None:
        return emit.integer(number, type)
    if INDEX in (value.type, type):
        return emit.arith("index_cast", value, type=type)
    return emit.arith("extsi" if type == i64 else "trunci", value, type=type)


def number_type(op: Operation) -> Integer:
    """For the numbers of iterations, which must not wrap round on any grid."""
    return INDEX if index_width(op) == i64.bitwidth else i64
