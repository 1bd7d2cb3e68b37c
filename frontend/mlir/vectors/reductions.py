"""Reductions, scans and products, as one op on whole vectors for each step along the dimensions that are reduced.

Floats are combined in the order that MLIR's own lowering has by default.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice, repeat

from xdsl.dialects.builtin import AnyFloat, VectorType
from xdsl.ir import SSAValue

from loomlog.dialect.types import element_of, lane_shape, shaped_like
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.expansions import combined, neutral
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
from loomlog.frontend.mlir.index_width import FUNCTION_WIDTH, declared_width
from loomlog.frontend.mlir.vectors.slices import Spanning, reshaped, slices, stacked, transposed, walk

_MOST_UNROLLED = 2048  # products of lanes: beyond that, LLVM's time for straight code grows much faster than the code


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
    masks = slices(builder, mask, axes, walked, kept, op.extents) if mask else repeat(None)
    return [_folded(builder, op, start[0] if start else next(terms), terms, masks)]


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
    type = op.results[0].type
    value = neutral(builder, op.combination, element_of(type), declared_width(op) or FUNCTION_WIDTH)
    return builder.splat(value, lane_shape(type)) if lane_shape(type) else value


def _factors(builder: Builder, op: ProductOp, operands: Sequence[SSAValue]) -> list[Spanning]:
    """In the precision of the result."""
    lane, factors = element_of(op.results[0].type), []
    for factor, axes in zip(operands[:2], op.operand_axes, strict=False):
        if (type := shaped_like(factor.type, lane)) != factor.type:
            factor = builder.arith("extf" if isinstance(lane, AnyFloat) else "extsi", factor, type=type)
        factors.append(Spanning(factor, axes))
    return factors


def _outer_product(
    builder: Builder, op: OuterProductOp, operands: Sequence[SSAValue], mask: SSAValue | None
) -> SSAValue:
    type, axes = op.results[0].type, op.operand_axes[2]
    left, right = (next(slices(builder, *factor, [], axes, op.extents)) for factor in _factors(builder, op, operands))
    if len(operands) == 2:
        return combined(builder, "mul", left, right)
    if op.combination == "add" and isinstance(element_of(type), AnyFloat):
        total = builder.add(FmaOp, [left, right, operands[2]], [type]).results[0]
        return builder.arith("select", mask, total, operands[2]) if mask else total
    return _folded(builder, op, operands[2], [combined(builder, "mul", left, right)], [mask])


def _contraction(builder: Builder, op: ContractOp, operands: Sequence[SSAValue], mask: SSAValue | None) -> SSAValue:
    (left, right, kept), start = op.operand_axes, operands[2]
    walked = [axis for axis in dict.fromkeys(left + right) if axis not in kept]
    taken = _factors(builder, op, operands) + ([Spanning(mask, range(len(op.extents)))] if mask else [])
    is_by_matrices = len(walked) == 1 and set(left) != set(right) and op.combination == "add" and not mask
    if is_by_matrices and isinstance(element_of(start.type), AnyFloat):  # dot products first, and then the accumulator
        return combined(builder, "add", _with_products(builder, op, _neutral(builder, op), taken, walked), start)
    return _with_products(builder, op, start, taken, walked)


def _with_products(
    builder: Builder, op: ContractOp, start: SSAValue, taken: Sequence[Spanning], walked: Sequence[int]
) -> SSAValue:
    """`taken` has the two factors, and perhaps a mask."""
    kept, extents = op.operand_axes[2], op.extents
    if not walked or math.prod(extents[axis] for axis in (*walked, *kept)) <= _MOST_UNROLLED:
        left, right, *masks = (slices(builder, *each, walked, kept, extents) for each in taken)
        products = (combined(builder, "mul", *factors) for factors in zip(left, right, strict=True))
        return _folded(builder, op, start, products, masks[0] if masks else repeat(None))
    return walk(
        builder,
        taken,
        walked[0],
        start,
        lambda inner, total, parts: _with_products(inner, op, total, parts, walked[1:]),
    )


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
