"""Affine maps and sets as `arith` ops."""

from collections.abc import Sequence
from functools import reduce

from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)

from loomlog.frontend.mlir.builder import INDEX, Builder, wrapped
from loomlog.frontend.mlir.extensions.compute import OPS, OVERFLOW, OverflowAttr, OverflowFlag

_COMPARISONS = {">=": "sge", "<=": "sle", "==": "eq"}
_NO_SIGNED_WRAP = {OVERFLOW: OverflowAttr(frozenset([OverflowFlag.NSW]))}


def apply_map(builder: Builder, function: AffineMap, operands: Sequence[SSAValue]) -> list[SSAValue]:
    return [_expand(builder, result, operands, function.num_dims) for result in function.results]


def extreme(builder: Builder, name: str, function: AffineMap, operands: Sequence[SSAValue]) -> SSAValue:
    """The `min` or `max` of a map's results."""
    return reduce(lambda a, b: builder.arith(f"{name}si", a, b), apply_map(builder, function, operands))


def satisfies(builder: Builder, condition: AffineSet, operands: Sequence[SSAValue]) -> SSAValue:
    zero = builder.index(0)
    tests = [
        builder.compare(_COMPARISONS[each.kind.value], _expand(builder, each.lhs, operands, condition.num_dims), zero)
        for each in condition.constraints
    ]
    return reduce(lambda a, b: builder.arith("andi", a, b), tests or [builder.compare("eq", zero, zero)])


def digits(builder: Builder, index: SSAValue, basis: Sequence[int | SSAValue]) -> list[SSAValue]:
    """One more than `basis` has sizes: the first digit has no bound."""
    found = []
    for size in reversed(_sizes(builder, basis)):
        found.append(_modulo(builder, index, size))
        index = builder.arith("floordivsi", index, size)
    return [index, *reversed(found)]


def from_digits(builder: Builder, given: Sequence[SSAValue], basis: Sequence[int | SSAValue]) -> SSAValue:
    index, *others = given
    for digit, size in zip(others, _sizes(builder, basis), strict=True):
        index = builder.arith("addi", _times(builder, index, size), digit)
    return index


def _sizes(builder: Builder, basis: Sequence[int | SSAValue]) -> list[SSAValue]:
    return [builder.index(size) if isinstance(size, int) else size for size in basis]


def _expand(builder: Builder, expression: AffineExpr, operands: Sequence[SSAValue], dimensions: int) -> SSAValue:
    match expression:
        case AffineDimExpr():
            return operands[expression.position]
        case AffineSymExpr():
            return operands[dimensions + expression.position]
        case AffineConstantExpr():
            return builder.index(wrapped(expression.value))
    assert isinstance(expression, AffineBinaryOpExpr)
    left = _expand(builder, expression.lhs, operands, dimensions)
    right = _expand(builder, expression.rhs, operands, dimensions)
    match expression.kind:
        case AffineBinaryOpKind.Add:
            return builder.arith("addi", left, right)
        case AffineBinaryOpKind.Mul:
            return _times(builder, left, right)
        case AffineBinaryOpKind.FloorDiv:
            return builder.arith("floordivsi", left, right)
        case AffineBinaryOpKind.CeilDiv:
            return builder.arith("ceildivsi", left, right)
    return _modulo(builder, left, right)


def _times(builder: Builder, left: SSAValue, right: SSAValue) -> SSAValue:
    return builder.add(OPS["arith.muli"], [left, right], [INDEX], _NO_SIGNED_WRAP).results[0]


def _modulo(builder: Builder, left: SSAValue, right: SSAValue) -> SSAValue:
    remainder = builder.arith("remsi", left, right)  # `mod` is never negative
    is_negative = builder.compare("slt", remainder, builder.index(0))
    return builder.arith("select", is_negative, builder.arith("addi", remainder, right), remainder)
