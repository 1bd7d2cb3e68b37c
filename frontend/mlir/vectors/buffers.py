"""The buffers of `--convert-vector-to-scf`, which hold one vector and are seen through `vector.type_cast` as its rows.

Such a buffer is allocated as its rows of rank 1, and an access to more than one of them becomes an access to each.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import MemRefType, NoneAttr, VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog.dialect.types import element_of, is_fixed_vector, lane_shape
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions.memref import ALLOCATIONS, LoadOp, StoreOp
from loomlog.frontend.mlir.extensions.vector import MAX_LANES, lane_count
from loomlog.frontend.mlir.extensions.vector_memory import TypeCastOp
from loomlog.frontend.mlir.vectors.slices import slices, stacked


def allocated_type(allocation: Operation) -> Attribute:
    (buffer,) = allocation.results
    type = buffer.type
    if not (isinstance(type, MemRefType) and isinstance(type.layout, NoneAttr) and _has_rows(buffer)):
        return type
    if not any(isinstance(use.operation, TypeCastOp) for use in buffer.uses):
        return type
    *rows, length = lane_shape(type.element_type)
    row = VectorType(element_of(type.element_type), [length])
    return MemRefType(row, [*type.get_shape(), *rows], memory_space=type.memory_space)


def _has_rows(buffer: SSAValue) -> bool:
    """Whether it is only loaded, stored and cast, and always as vectors."""
    assert isinstance(buffer.type, MemRefType)
    element, users = buffer.type.element_type, (use.operation for use in buffer.uses)
    return (
        is_fixed_vector(element)
        and lane_count(element) <= MAX_LANES
        and all(
            _has_rows(op.results[0]) if isinstance(op, TypeCastOp) else isinstance(op, LoadOp | StoreOp) for op in users
        )
    )


def on_rows(op: Operation, operands: Sequence[SSAValue], builder: Builder) -> Sequence[SSAValue] | None:
    """None unless `op` casts or accesses such a buffer."""
    if isinstance(op, TypeCastOp):
        return operands if _is_buffer(op.operands[0]) else None
    if not isinstance(op, LoadOp | StoreOp) or operands[op.STORES].type == op.memory.type or not _is_buffer(op.memory):
        return None
    if op.STORES:
        _store(builder, operands[0], operands[1:])
        return []
    return [_load(builder, operands, op.results[0].type)]


def _is_buffer(memory: SSAValue) -> bool:
    while isinstance(memory.owner, TypeCastOp):
        memory = memory.owner.operands[0]
    return isinstance(memory.owner, ALLOCATIONS) and allocated_type(memory.owner) is not memory.type


def _load(builder: Builder, place: Sequence[SSAValue], type: Attribute) -> SSAValue:
    count, *rest = lane_shape(type)
    if not rest:
        return builder.add(LoadOp, place, [type]).results[0]
    part = VectorType(element_of(type), rest)
    return stacked(builder, [_load(builder, [*place, builder.index(row)], part) for row in range(count)])


def _store(builder: Builder, value: SSAValue, place: Sequence[SSAValue]) -> None:
    shape = lane_shape(value.type)
    if len(shape) == 1:
        builder.add(StoreOp, [value, *place], [])
        return
    axes = range(len(shape))
    for row, part in enumerate(slices(builder, value, axes, axes[:1], axes[1:], shape)):
        _store(builder, part, [*place, builder.index(row)])
