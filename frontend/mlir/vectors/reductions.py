"""Reductions, scans and products, as one op on whole vectors for each step along the dimensions that are reduced.

Floats are combined in the order that MLIR's own lowering has by default.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice, repeat

from xdsl.dialects.builtin import AnyFloat, IndexType, IntAttr, IntegerAttr, IntegerType, VectorType
from xdsl.ir import SSAValue

from loomlog.dialect.types import element_of, lane_shape, shaped_like
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.expansions import combined
from loomlog.frontend.mlir.extensions.compute import FASTMATH
from loomlog.frontend.mlir.extensions.vector import FmaOp
from loomlog.frontend.mlir.extensions.vector_reductions import (
    CombiningOp,
    ContractOp,
    MultiReductionOp,
    OuterProductOp,
    ProductOp,
    ScanOp,
)
from loomlog.frontend.mlir.float_bits import bits_of
from loomlog.frontend.mlir.index_width import FUNCTION_WIDTH, declared_width
from loomlog.frontend.mlir.literals import FloatAttr
from loomlog.frontend.mlir.vectors.slices import reshaped, slices, stacked, transposed

_NEUTRAL_FLOATS = {"add": 0.0, "mul": 1.0, "minimumf": math.inf, "maximumf": -math.inf}


def combination(
    builder: Builder, op: CombiningOp, operands: Sequence[SSAValue], mask: SSAValue | None = None
) -> list[SSAValue]:
    if isinstance(op, ScanOp):
        return _scan(builder, op, *operands)
    if isinstance(op, OuterProductOp):
        return [_outer_product(builder, op, operands, mask)]
    if isinstance(op, ContractOp):
        return [_contraction(builder, op, operands, mask)]
    axes, (source, *start) = range(len(op.extents)), operands
    walked = op.axes if isinstance(op, MultiReductionOp) else axes
    kept = [axis for axis in axes if axis not in walked]
    is_float = isinstance(element_of(source.type), AnyFloat)
    if not start and (mask or (op.combination == "add" and is_float)):
        start = [_neutral(builder, op)]
    terms = slices(builder, source, axes, walked, kept, op.extents)
    return [_folded(builder, op, start[0] if start else next(terms), terms, _masks(builder, op, mask, walked, kept))]


def _masks(
    builder: Builder, op: CombiningOp, mask: SSAValue | None, walked: Sequence[int], kept: Sequence[int]
) -> Iterator[SSAValue | None]:
    return slices(builder, mask, range(len(op.extents)), walked, kept, op.extents) if mask else repeat(None)


def _folded(
    builder: Builder, op: CombiningOp, start: SSAValue, terms: Iterable[SSAValue], masks: Iterable[SSAValue | None]
) -> SSAValue:
    type, total = start.type, start
    has_flags = op.flag_names(FASTMATH) and isinstance(element_of(type), AnyFloat)
    flags = {FASTMATH: op.properties[FASTMATH]} if has_flags else {}
    if is_boxed := isinstance(type, VectorType) and not lane_shape(type):
        total = builder.lane(start, 0)
    for term, mask in zip(terms, masks, strict=False):
        following = combined(builder, op.combination, total, term, flags)
        total = builder.arith("select", mask, following, total) if mask else following
    return reshaped(builder, total, []) if is_boxed else total


def _neutral(builder: Builder, op: CombiningOp) -> SSAValue:
    """A value of its result's type that changes nothing that it is combined with."""
    kind, type = op.combination, op.results[0].type
    if isinstance(lane := element_of(type), AnyFloat):
        value = builder.literal(FloatAttr(IntAttr(bits_of(_NEUTRAL_FLOATS.get(kind, math.nan), lane)), lane))
    else:
        assert isinstance(lane, IntegerType | IndexType)
        bits = lane.bitwidth if isinstance(lane, IntegerType) else declared_width(op) or FUNCTION_WIDTH
        least = -(1 << bits - 1)
        numbers = {"mul": 1, "and": -1, "minui": -1, "minsi": ~least, "maxsi": least}
        value = builder.literal(IntegerAttr(numbers.get(kind, 0), lane))
    return builder.splat(value, lane_shape(type)) if lane_shape(type) else value


def _factors(
    builder: Builder, op: ProductOp, operands: Sequence[SSAValue], walked: Sequence[int]
) -> Iterator[tuple[SSAValue, SSAValue]]:
    """For each point of the `walked` axes, the two in the shape and the precision of the result."""
    (*all_axes, kept), lane = op.operand_axes, element_of(op.results[0].type)
    widening, sides = "extf" if isinstance(lane, AnyFloat) else "extsi", []
    for factor, axes in zip(operands, all_axes, strict=False):
        type = shaped_like(factor.type, lane)
        wide = factor if factor.type == type else builder.arith(widening, factor, type=type)
        sides.append(slices(builder, wide, axes, walked, kept, op.extents))
    return zip(sides[0], sides[1], strict=True)


def _outer_product(
    builder: Builder, op: OuterProductOp, operands: Sequence[SSAValue], mask: SSAValue | None
) -> SSAValue:
    (factors,), type = _factors(builder, op, operands, []), op.results[0].type
    if len(operands) == 2:
        return combined(builder, "mul", *factors)
    if op.combination == "add" and isinstance(element_of(type), AnyFloat):
        total = builder.add(FmaOp, [*factors, operands[2]], [type]).results[0]
        return builder.arith("select", mask, total, operands[2]) if mask else total
    return _folded(builder, op, operands[2], [combined(builder, "mul", *factors)], [mask])


def _contraction(builder: Builder, op: ContractOp, operands: Sequence[SSAValue], mask: SSAValue | None) -> SSAValue:
    (left, right, kept), start = op.operand_axes, operands[2]
    walked = [axis for axis in dict.fromkeys(left + right) if axis not in kept]
    products = (combined(builder, "mul", *factors) for factors in _factors(builder, op, operands, walked))
    masks = _masks(builder, op, mask, walked, kept)
    is_by_matrices = len(walked) == 1 and set(left) != set(right) and op.combination == "add" and not mask
    if is_by_matrices and isinstance(element_of(start.type), AnyFloat):  # dot products first, and then the accumulator
        return combined(builder, "add", _folded(builder, op, _neutral(builder, op), products, masks), start)
    return _folded(builder, op, start, products, masks)


def _scan(builder: Builder, op: ScanOp, source: SSAValue, start: SSAValue) -> list[SSAValue]:
    """As in MLIR, an inclusive one makes no use of its initial value."""
    axes = range(len(op.extents))
    kept = [axis for axis in axes if axis != op.axis]
    terms = [
        *islice(slices(builder, source, axes, [op.axis], kept, op.extents), op.extents[op.axis] - (not op.is_inclusive))
    ]
    if not op.is_inclusive:
        terms.insert(0, start if kept else builder.lane(start, 0))
    totals = [*accumulate(terms, lambda total, term: combined(builder, op.combination, total, term))]
    whole = transposed(builder, stacked(builder, totals), [[op.axis, *kept].index(axis) for axis in axes])
    return [whole, reshaped(builder, totals[-1], lane_shape(start.type))]
