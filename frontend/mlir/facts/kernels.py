"""What the analysis of lanes needs to know of a kernel: its arguments, its arithmetic and its control flow."""

from collections.abc import Iterator

from xdsl.dialects.builtin import IndexType, IntegerType, VectorType
from xdsl.ir import Operation, SSAValue

from loomlog.dialect import GraphOp, marks
from loomlog.dialect.streaming import PREDICATES, STEP_KINDS
from loomlog.dialect.syntax import integer_of, integers_of
from loomlog.dialect.threads import ThreadOp
from loomlog.dialect.types import element_of, is_fixed_vector, is_pointer
from loomlog.frontend.mlir.builder import wrapped
from loomlog.frontend.mlir.constants import numbers_in, stated
from loomlog.frontend.mlir.extensions import scf, vector
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.gpu import PositionOp
from loomlog.frontend.mlir.extensions.scf_switch import IndexSwitchOp
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.places import nested_ops

_MOST_LANES = 64


def is_kernel(function: Operation) -> bool:
    """Whether it may be launched on several work-items."""
    return bool(function.coordinates) if isinstance(function, ThreadOp) else marks.KERNEL in function.attributes


def observe(function: Operation, add: Add) -> None:
    add("grid_kernel", function)
    if len(sizes := integers_of(function.attributes.get(marks.BLOCK_SIZE)) or []) == 3:
        add("stated_block", function, *sizes)
    if not isinstance(function, GraphOp):
        add("grid_thread", function)
        return
    for port in function.inputs:
        position = integer_of(port.attributes.get(marks.ARGUMENT))
        if position is not None and 0 <= position < 4096 and marks.DYNAMIC not in port.attributes:
            add("argument_position", port.value, position)
    width = index_width(function)
    for op in (function, *nested_ops(function)):
        for value in (*op.results, *(each for region in op.regions for block in region.blocks for each in block.args)):
            _value(value, width, add)
        _operation(op, width, add)


def _value(value: SSAValue, width: int, add: Add) -> None:
    lane = element_of(value.type)
    bits = lane.bitwidth if isinstance(lane, IntegerType) else width * isinstance(lane, IndexType)
    lanes = vector.lane_count(value.type) if is_fixed_vector(value.type) else 0
    if is_pointer(value.type):
        add("integer_type", value, 0, 64)
    elif 0 < bits <= 64 and lanes <= _MOST_LANES and isinstance(value.type, VectorType) == bool(lanes):
        add("integer_type", value, lanes, bits)
        numbers = numbers_in(stated(value)) or []
        for position, number in enumerate(numbers if len(numbers) == max(lanes, 1) else ()):
            add("constant_part", value, position if lanes else -1, wrapped(number % 2**bits))


def _operation(op: Operation, width: int, add: Add) -> None:
    if isinstance(op, PositionOp):
        add("operator_name", op, op.quantity, op.axis)
    elif isinstance(op, vector.PickOp | vector.PartOp):
        for lane, (source, source_lane) in _picks(op):
            add("picked_lane", op.results[0], lane, source, source_lane)
    elif isinstance(op, ComputeOp) and op.meaning:
        add("operator_name", op, op.predicate if op.meaning == "cmpi" else op.meaning, 0)
    elif isinstance(op, scf.ForOp):
        step, predicate = (integer_of(op.attributes.get(name)) for name in scf.OVERRIDES)
        if predicate is None:
            predicate = PREDICATES.index("ult" if op.unsigned else "slt")
        if (step or 0) in range(len(STEP_KINDS)) and predicate in range(len(PREDICATES)):
            add("counted_by", op, STEP_KINDS[step or 0], PREDICATES[predicate])
    elif isinstance(op, IndexSwitchOp):
        cases = zip((*op.cases.get_values(), 0), (*op.case_regions, op.default_region), strict=True)
        for index, (case, region) in enumerate(cases):
            add("switch_case", op, index, wrapped(case % 2**width), region.block)
    elif marks.BARRIER in op.attributes:
        add("barrier_fence", op)


def _picks(op: vector.PickOp | vector.PartOp) -> Iterator[tuple[int, tuple[SSAValue, int]]]:
    types = (*op.operand_types, *op.result_types)
    if any(isinstance(type, VectorType) and not is_fixed_vector(type) for type in types):
        return
    if max(map(vector.lane_count, types)) > _MOST_LANES:
        return
    lanes = [(value, lane) for value in op.plain_operands for lane in range(vector.lane_count(value.type))]
    if isinstance(op, vector.PickOp):
        yield from ((lane, lanes[pick]) for lane, pick in enumerate(op.picks()) if pick >= 0)
    elif min(op.numbers, default=0) >= 0:  # neither poison nor chosen at run time
        start = sum(index * stride for index, stride in zip(op.numbers, op.strides, strict=True))
        if isinstance(op, vector.ExtractOp):
            yield from enumerate(lanes[start : start + vector.lane_count(op.results[0].type)])
        else:
            count = vector.lane_count(op.operands[0].type)
            part, whole = lanes[:count], lanes[count:]
            yield from enumerate([*whole[:start], *part, *whole[start + count :]])
