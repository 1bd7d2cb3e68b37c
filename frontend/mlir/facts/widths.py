"""How many bytes each access moves, and how they are aligned."""

from contextlib import suppress
from math import prod

from xdsl.dialects.builtin import IndexType, VectorType
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.memory import AccessOp, LoadOp, StoreOp
from loomlog.dialect.syntax import integer_of
from loomlog.dialect.types import bit_width, element_of, is_fixed_vector, is_number, is_pointer, lane_shape
from loomlog.frontend.mlir.extensions import llvm_memory
from loomlog.frontend.mlir.extensions.memref import ElementAccess
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp
from loomlog.frontend.mlir.extensions.vector_memory import VectorAccess
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.index_width import index_width


def observe(op: Operation, add: Add) -> None:
    with suppress(VerifyException):  # without a data layout, a pointer has no size
        if (size := _moved(op)) is not None and size < 2**48:
            add("moved_bytes", op, size)


def observe_alignment(op: Operation, add: Add) -> None:
    if isinstance(op, LoadOp | StoreOp):
        stated = op.contract.alignment
    elif isinstance(op, ElementAccess | VectorAccess | llvm_memory.LoadOp | llvm_memory.StoreOp):
        stated = integer_of(op.properties.get("alignment", op.attributes.get("alignment")))
    else:
        return
    if stated and 0 < stated < 2**48:
        add("alignment", op, stated)


def _moved(op: Operation) -> int | None:
    if isinstance(op, AccessOp):
        return _size(op.data.type, op)
    if isinstance(op, ElementAccess | AtomicUpdateOp):
        return _size((op.results or op.operands)[0].type, op)
    if isinstance(op, llvm_memory.MemoryOp) and "p" in op.OPERANDS:
        return _size(op.data_type, op)
    if isinstance(op, VectorAccess):
        data = op.parts["data"].type
        repeats = prod(extent for extent, axis in zip(lane_shape(data), op.axes, strict=False) if axis is None)
        return (size := _size(data, op)) and size // repeats
    return None


def _size(type: Attribute, op: Operation) -> int | None:
    lane = element_of(type) if isinstance(type, VectorType) and is_fixed_vector(type) else type
    if isinstance(lane, IndexType):
        bits = index_width(op)
    elif is_pointer(lane):
        bits = data_layout(op).pointers(lane).bits
    elif is_number(lane):
        bits = bit_width(lane)
    else:
        return None
    return (bits + 7) // 8 * prod(lane_shape(type))
