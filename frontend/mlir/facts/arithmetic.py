"""Integers, views and addresses as weighted sums, and the loops whose bounds are stated outright."""

from collections.abc import Iterable, Sequence

from xdsl.dialects import memref
from xdsl.dialects.builtin import IntegerType, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from loomlog.dialect import StreamOp
from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.syntax import mixed
from loomlog.dialect.types import is_integer_like, is_pointer
from loomlog.frontend.mlir.builder import wrapped
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions import llvm_memory, scf
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.gpu import PositionOp
from loomlog.frontend.mlir.extensions.llvm_compute import OffsetOp
from loomlog.frontend.mlir.extensions.llvm_types import placement
from loomlog.frontend.mlir.extensions.memref import VIEWS, ElementAccess
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp
from loomlog.frontend.mlir.extensions.scf_parallel import PARALLEL
from loomlog.frontend.mlir.extensions.vector import lane_count
from loomlog.frontend.mlir.extensions.vector_memory import VectorAccess
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.places import op_of
from loomlog.frontend.mlir.shapes import shape_of, static_strides

Terms = Iterable[tuple[int | SSAValue, int]]

_WEIGHTS = {
    "addi": (1, 1),
    "subi": (1, -1),
    **dict.fromkeys(["index_cast", "index_castui", "extsi", "extui", "trunci"], (1,)),
}
_OPERATORS = {
    *("muli", "divsi", "divui", "floordivsi", "ceildivsi", "ceildivui", "remsi", "remui", "andi", "ori", "xori"),
    *("shli", "shrsi", "shrui", "minsi", "maxsi", "minui", "maxui"),
}


def observe(op: Operation, add: Add) -> None:
    try:
        _observe(op, add)
    except VerifyException:  # without a data layout, nothing is known of a pointer's offset
        return


def _observe(op: Operation, add: Add) -> None:
    if isinstance(op, ComputeOp) or (len(op.results) == 1 and literal(op.results[0]) is not None):
        _integer(op, add)
    elif isinstance(op, PositionOp):
        _position(op, add)
    elif isinstance(op, memref.SubviewOp):
        _subscripted(op.result, op.source, mixed(op.static_offsets.get_values(), op.offsets), add)
    elif isinstance(op, VIEWS) and not isinstance(op, memref.ReinterpretCastOp | memref.ExtractStridedMetaDataOp):
        _sum(op.results[0], [(op.operands[0], 1)], add)
    elif isinstance(op, ElementAccess | AtomicUpdateOp):
        add("span", op, 1)
        _subscripted(op, op.memory, op.indices, add)
    elif isinstance(op, VectorAccess) and "offsets" not in op.parts:
        strides = static_strides(op.memory.type) or [0] * len(op.indices)
        if [strides[axis] if axis is not None else 0 for axis in op.axes] in ([], [1]):
            add("span", op, lane_count(op.parts["data"].type) if op.axes else 1)
            _subscripted(op, op.memory, op.indices, add)
    elif isinstance(op, AccessOp) and not isinstance(op.address.type, VectorType):
        _linear_access(op, add)
    elif isinstance(op, llvm_memory.MemoryOp) and op.operands:
        add("span", op, placement(op.data_type, data_layout(op)).size)
    elif isinstance(op, PARALLEL):
        add("parallel", op)
        for counter, *bounds in zip(op.regions[0].block.args, *op.bounds, strict=False):
            _range(counter, bounds, add)
    elif isinstance(op, scf.ForOp | StreamOp):
        counter = op.iv if isinstance(op, StreamOp) else op.body.block.args[0]
        add("integer_bits", counter, _bits(counter, index_width(op)))
        if _bits(counter, index_width(op)) < index_width(op):
            add("narrow", counter)
        if isinstance(op, scf.ForOp) and not op.unsigned and not any(map(op.attributes.__contains__, scf.OVERRIDES)):
            _range(counter, op.operands[:3], add)


def _sum(node: Operation | SSAValue, terms: Terms, add: Add) -> None:
    constant, position = 0, 0
    for part, weight in terms:
        if isinstance(part, int):
            constant += part * weight
        else:
            add("summand", node, position, part, wrapped(weight))
            position += 1
    add("addend", node, wrapped(constant))


def _integer(op: Operation, add: Add) -> None:
    result, meaning = op.results[0], op.meaning if isinstance(op, ComputeOp) else ""
    if isinstance(op, OffsetOp) and is_pointer(result.type):
        fixed, strides = op.offset(layout := data_layout(op))
        _sum(result, [(fixed, 1), *zip(op.operands, [1, *strides], strict=True)], add)
        add("integer_bits", result, layout.pointers(result.type).offset_bits)
        add("modulo", result, layout.pointers(result.type).offset_bits)
    if not is_integer_like(result.type) or any(map(is_pointer, op.operand_types)):
        return
    index = index_width(op)
    widths = {value: _bits(value, index) for value in (result, *op.operands) if is_integer_like(value.type)}
    for value, bits in widths.items():
        add("integer_bits", value, bits)
    if (number := literal(result)) is not None:
        half = 1 << widths[result] - 1
        if _fits(signed := (number + half) % (2 * half) - half):
            _sum(result, [(signed, 1)], add)
        return
    narrowest = min(widths.values())
    if meaning in ("index_cast", "extsi") and widths.get(op.operands[0]) == narrowest:
        add("widens", result, op.operands[0])
    else:
        add("modulo", result, narrowest)
        if narrowest < index:
            add("narrow", result)
    if meaning in _OPERATORS and len(op.operands) == 2:
        add("combines", result, meaning, *op.operands)
    elif isinstance(op, ComputeOp) and meaning in ("select", "cmpi"):
        add("spelling", result, f"{meaning} {op.predicate}" if meaning == "cmpi" else meaning)
    if isinstance(op, ComputeOp) and op.has_no_signed_wrap:
        add("no_signed_wrap", result)
    for bound in op.operands if meaning == "minsi" else ():
        add("at_most", result, bound)
    if meaning in _WEIGHTS:
        _sum(result, zip(op.operands, _WEIGHTS[meaning], strict=True), add)
    elif meaning == "shli":
        add("shifted", result, *op.operands)
    elif meaning == "muli":
        add("product", result, *op.operands)


def _position(op: PositionOp, add: Add) -> None:
    result = op.results[0]
    add("spelling", result, f"{op.name} {op.axis} {op.limit}")
    add("integer_bits", result, index_width(op))
    if op.limit is not None and op.limit <= 2**32:
        add("stated_range", result, 0, op.limit - 1)


def _subscripted(node: Operation | SSAValue, memory: SSAValue, indices: Sequence[int | SSAValue], add: Add) -> None:
    if (strides := static_strides(memory.type)) is not None and len(strides) == len(indices):
        _sum(node, [(memory, 1), *zip(indices, strides, strict=True)], add)
        add("modulo", node, index_width(op_of(memory)))


def _linear_access(op: AccessOp, add: Add) -> None:
    lanes, shape = lane_count(op.data.type) if op.has_lanes else 1, shape_of(op.memory.type)
    if is_pointer(op.address.type):
        add("span", op, lanes * placement(op.element_type, data_layout(op)).size)
        _sum(op, [(op.address, 1)], add)
        return
    add("span", op, lanes)
    if shape and shape.offset is not None:
        _sum(op, [(op.memory, 1), (op.address, 1), (shape.offset, -1)], add)


def _range(counter: SSAValue, bounds: Sequence[int | SSAValue], add: Add) -> None:
    lower, upper, step = map(literal, bounds)
    if lower is not None and upper is not None and step is not None and step > 0 and _fits(lower) and _fits(step):
        count = max(0, -((lower - upper) // step))
        add("counter_range", counter, lower, step, min(count, 2**32))
        add("integer_bits", counter, _bits(counter, index_width(op_of(counter))))


def _fits(number: int) -> bool:
    """In a cell of a fact. One that does not is left unknown."""
    return wrapped(number) == number


def _bits(integer: SSAValue, index: int) -> int:
    return integer.type.bitwidth if isinstance(integer.type, IntegerType) else index
