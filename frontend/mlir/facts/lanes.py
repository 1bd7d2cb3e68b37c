"""What is stated about the lanes of vectors: their values, their masks and their padding."""

from xdsl.dialects.builtin import IndexType, VectorType, i1
from xdsl.ir import Operation, SSAValue

from loomlog import dialect
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.types import bit_width, element_of, is_integer_like
from loomlog.frontend.mlir.builder import wrapped
from loomlog.frontend.mlir.constants import is_zero, literal, numbers_in, stated
from loomlog.frontend.mlir.extensions.compute import ComputeOp, ReshapeOp, SelectOp
from loomlog.frontend.mlir.extensions.vector import MAX_LANES, BroadcastOp, VectorOp, lane_count
from loomlog.frontend.mlir.extensions.vector_memory import Transfer, VectorAccess
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.index_width import index_width


def observe(op: Operation, add: Add) -> None:
    if isinstance(op, AccessOp):
        if isinstance(op.address.type, VectorType):
            add("lane_address", op, op.address, min(lane_count(op.address.type), 2**32))
        if op.mask:
            _masked(op, op.mask, op.payloads[0] if op.payloads else None, add)
    elif isinstance(op, VectorAccess) and "mask" in (parts := op.parts):
        _masked(op, parts["mask"], parts["data"] if op.stores() else None, add)
        if isinstance(op, Transfer) and not op.stores() and not is_zero(parts["padding"]):
            add("padded", op)
    elif len(op.results) == 1 and isinstance(op.results[0].type, VectorType):
        _vector(op, op.results[0], add)


def _masked(op: Operation, mask: SSAValue, data: SSAValue | None, add: Add) -> None:
    add("masked", op, mask)
    if data:
        add("takes_under", op, list(op.operands).index(data), mask)


def _vector(op: Operation, result: SSAValue, add: Add) -> None:
    lane = element_of(result.type)
    if is_integer_like(lane) and lane_count(result.type) <= MAX_LANES:
        bits = index_width(op) if isinstance(lane, IndexType) else bit_width(lane)
        numbers = numbers_in(stated(result)) or []
        if isinstance(op, dialect.UnpackOp) and (packed := literal(op.operands[0])) is not None:
            numbers = [packed >> position * bits for position in range(lane_count(result.type))]
        for position, number in enumerate(numbers if bits <= 64 else ()):  # a wider lane may not fit in a fact
            add("lane_value", result, position, wrapped(int(number) % 2**bits))
        if len(set(numbers)) == 1 or (isinstance(op, BroadcastOp) and lane_count(op.operands[0].type) == 1):
            add("uniform", result)
    if not isinstance(op, ComputeOp) or isinstance(op, VectorOp | ReshapeOp):
        return
    add("lanewise", op)
    if isinstance(op, SelectOp) and op.operands[0].type != i1:
        add("takes_under", op, 1, op.operands[0])
    if op.meaning in ("addi", "subi", "xori"):
        add("shifts", result, *op.operands)
        add("shifts", result, *reversed(op.operands))
