"""The ops of `vector` that a function may have and a graph may not, as ops that both may."""

from collections.abc import Callable, Sequence
from functools import reduce

from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Operation, SSAValue

from loomlog.dialect.syntax import SEGMENTS
from loomlog.dialect.types import element_of, lane_shape
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions.memref import LoadOp, StoreOp
from loomlog.frontend.mlir.extensions.vector import MAX_LANES, CreateMaskOp, StepOp, lane_count
from loomlog.frontend.mlir.extensions.vector_mask import MaskOp
from loomlog.frontend.mlir.extensions.vector_memory import Transfer, VectorAccess
from loomlog.frontend.mlir.extensions.vector_reductions import CombiningOp
from loomlog.frontend.mlir.extensions.vector_slices import DeinterleaveOp, ToElementsOp
from loomlog.frontend.mlir.vectors.buffers import on_rows
from loomlog.frontend.mlir.vectors.reductions import combination
from loomlog.frontend.mlir.vectors.slices import reshaped, slices

EXPANDED = (StepOp, CreateMaskOp, CombiningOp, DeinterleaveOp, ToElementsOp, MaskOp)


def expanded_vectors(
    op: Operation, converted: Callable[[SSAValue], SSAValue], builder: Builder
) -> Sequence[SSAValue] | None:
    """The values that stand for the results of `op`, or None if it stays as it is."""
    operands = [*map(converted, op.operands)]
    if isinstance(op, VectorAccess) and _is_of_one_element(op):
        return _element_access(op, operands, builder)
    if not isinstance(op, EXPANDED) or not all(map(_is_workable, op.walk())):
        return on_rows(op, operands, builder)
    match op:
        case MaskOp():
            return _masked(op, converted, builder)
        case CombiningOp():
            return combination(builder, op, operands)
        case ToElementsOp():
            return [builder.lane(operands[0], number) for number in range(len(op.results))]
        case DeinterleaveOp():
            shape = (*lane_shape(op.results[0].type), 2)
            *kept, parity = axes = range(len(shape))
            return [*slices(builder, reshaped(builder, operands[0], shape), axes, [parity], kept, shape)]
        case CreateMaskOp():
            shape = lane_shape(op.results[0].type)
            sizes = operands or [builder.index(size) for size in op.numbers]
            below = [builder.below(shape, axis, size) for axis, size in enumerate(sizes)]
            return [reduce(lambda a, b: builder.arith("andi", a, b), below)]
    return [builder.along(lane_shape(op.results[0].type), 0)]


def _is_workable(op: Operation) -> bool:
    types = [type for type in (*op.operand_types, *op.result_types) if isinstance(type, VectorType)]
    return all(not type.get_num_scalable_dims() and 0 < lane_count(type) <= MAX_LANES for type in types)


def _is_of_one_element(op: VectorAccess) -> bool:
    memory, parts = op.memory.type, op.parts
    return (
        isinstance(memory, MemRefType)
        and "mask" not in parts
        and parts["data"].type == VectorType(memory.element_type, [])
    )


def _element_access(op: VectorAccess, operands: Sequence[SSAValue], builder: Builder) -> Sequence[SSAValue]:
    """No access of a graph takes a vector of rank 0."""
    place = operands[len(op.BEFORE) - 1 :][: 1 + len(op.indices)]
    if op.stores():
        return builder.add(StoreOp, [builder.lane(operands[0], 0), *place], []).results
    return [builder.splat(builder.add(LoadOp, place, [element_of(op.results[0].type)]).results[0], [])]


def _masked(op: MaskOp, converted: Callable[[SSAValue], SSAValue], builder: Builder) -> Sequence[SSAValue]:
    (mask, *passthru), inner = map(converted, op.operands), op.masked
    operands = [*map(converted, inner.operands if inner else op.yielded)]
    results: Sequence[SSAValue] = operands
    if isinstance(inner, CombiningOp):
        results = combination(builder, inner, operands, mask)
    elif isinstance(inner, Transfer):
        made = builder.copy(inner, [*operands, mask])
        made.properties[SEGMENTS] = inner.segments(len(inner.indices), is_masked=True)
        results = made.results
    elif isinstance(inner, VectorAccess):
        operands[-2] = builder.arith("andi", operands[-2], mask)
        results = builder.copy(inner, operands).results
    return [builder.arith("select", mask, results[0], *passthru)] if passthru else results
