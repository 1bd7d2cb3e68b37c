"""The bytes that each access of a kernel touches, through all its views."""

from collections.abc import Sequence
from contextlib import suppress

from xdsl.dialects import memref
from xdsl.dialects.builtin import IndexType, MemRefType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from loomlog.dialect import GraphOp
from loomlog.dialect.data_layout import AMDGPU, data_layout
from loomlog.dialect.types import bit_width, element_of, is_fixed_vector, is_number, lane_shape
from loomlog.frontend.mlir.builder import wrapped
from loomlog.frontend.mlir.extensions import llvm_memory, llvm_types
from loomlog.frontend.mlir.extensions.gpu import is_workgroup_memory
from loomlog.frontend.mlir.extensions.memref import ALLOCATIONS, ElementAccess
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp
from loomlog.frontend.mlir.extensions.vector import MAX_LANES, lane_count, lanes_at
from loomlog.frontend.mlir.extensions.vector_memory import VectorAccess
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.places import nested_ops
from loomlog.frontend.mlir.polynomials import (
    NotPolynomialError,
    Placement,
    Placements,
    Polynomial,
    measured,
    placements_in,
)
from loomlog.frontend.mlir.shapes import footprint, shape_of

_ALIGNMENT = 16  # as `build` gives each array


def observe(kernel: Operation, add: Add) -> None:
    """What cannot be stated is left out, and the rules take it as unknown."""
    if not isinstance(kernel, GraphOp):
        return
    placements = placements_in(kernel)
    for op in nested_ops(kernel):
        with suppress(NotPolynomialError, VerifyException):
            _operation(op, placements, add)


def _operation(op: Operation, placements: Placements, add: Add) -> None:
    for result, number in measured(op, placements):
        _polynomial(result, 0, number, add)
    if isinstance(op, (*ALLOCATIONS, memref.GetGlobalOp)):
        root = op.results[0]
        if is_workgroup_memory(root.type) and not op.operands and (shape := shape_of(root.type)):
            add("shared_array", root, min(footprint(shape, []) * _element_bytes(root, op), 2**32), _ALIGNMENT)
    elif isinstance(op, llvm_memory.MemoryOp) and "p" in op.OPERANDS:
        add("touched_run", op, 0, _stored_bytes(op.data_type, op))
        for payload in op.payloads:
            add("stored_operand", op, payload)
    elif isinstance(op, ElementAccess | AtomicUpdateOp | VectorAccess):
        _access(op, placements.get(op.memory), add)


def _access(op: ElementAccess | AtomicUpdateOp | VectorAccess, placement: Placement | None, add: Add) -> None:
    size = _element_bytes(op.memory, op)
    runs = _runs(op, placement) if placement and isinstance(op, VectorAccess) else ([0], 1)
    offsets, length = runs or ([0], 1)
    for offset in offsets:
        add("touched_run", op, wrapped(offset * size), length * size)
    if not (placement and runs):
        return
    subscripts = [*map(Polynomial.of, op.indices)]
    quantities = [Polynomial.of(placement.root) + placement.element(subscripts) * Polynomial.of(size)]
    if isinstance(op, VectorAccess):
        data = op.parts["data"]
        for axis, extent, fits in zip(op.axes, lane_shape(data.type), op.in_bounds, strict=False):
            if axis is not None and axis < len(placement.sizes) and not fits:
                end = subscripts[axis] + Polynomial.of(extent)
                quantities.append(placement.sizes[axis] + end * Polynomial.of(-1))
        if op.stores() and len(offsets) == 1 and op.axes == sorted(op.axes, key=lambda axis: axis or 0):
            add("stored_operand", op, data)
    elif not op.results:
        add("stored_operand", op, op.operands[0])
    for number, quantity in enumerate(quantities):
        _polynomial(op, number, quantity, add)


def _runs(op: VectorAccess, placement: Placement) -> tuple[Sequence[int], int] | None:
    """Where each run of neighbouring elements starts, and their length. None if that varies."""
    type = op.parts["data"].type
    strides = [0 if axis is None else placement.strides[axis].constant for axis in op.axes]
    if "offsets" in op.parts or None in strides or not is_fixed_vector(type) or lane_count(type) > MAX_LANES:
        return None
    shape, steps, length = [*lane_shape(type)[: len(strides)]], [stride or 0 for stride in strides], 1
    while shape and steps[-1] == length:
        length *= shape.pop()
        steps.pop()
    return sorted(set(lanes_at(shape, steps))), length


def _polynomial(node: Operation | SSAValue, quantity: int, polynomial: Polynomial, add: Add) -> None:
    for index, (factors, weight) in enumerate((polynomial.terms or {(): 0}).items()):
        add("monomial", node, quantity, index, wrapped(weight))
        for position, factor in enumerate(factors):
            add("monomial_factor", node, quantity, index, position, factor)


def _element_bytes(memory: SSAValue, op: Operation) -> int:
    """With the padding that the device puts after each."""
    assert isinstance(memory.type, MemRefType)
    element = memory.type.element_type
    lane, shape = element_of(element), lane_shape(element)
    if not (is_number(lane) or isinstance(lane, IndexType)) or (shape and not is_fixed_vector(element)):
        raise NotPolynomialError
    bits = index_width(op) if isinstance(lane, IndexType) else bit_width(lane)
    if not (0 < bits * lane_count(element) < 2**24):
        raise NotPolynomialError
    if isinstance(element, VectorType) and shape:
        return lane_count(element) // shape[-1] * AMDGPU.size("v", bits * shape[-1])
    return AMDGPU.size("i", bits)


def _stored_bytes(type: Attribute, op: Operation) -> int:
    if is_number(element_of(type)):
        return (bit_width(type) + 7) // 8
    return llvm_types.placement(type, data_layout(op)).size
