"""What only questions and the user's own checks read: attributes, constants, and what regions and accesses take."""

from collections.abc import Iterator

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, VectorType
from xdsl.ir import Operation, SSAValue

from loomlog.dialect.memory import AccessOp
from loomlog.dialect.types import element_of
from loomlog.frontend.mlir.attributes import attributes_of
from loomlog.frontend.mlir.builder import wrapped
from loomlog.frontend.mlir.constants import numbers_in, stated
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.memref import ElementAccess
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp
from loomlog.frontend.mlir.extensions.scf_parallel import PARALLEL, ParallelOp
from loomlog.frontend.mlir.extensions.vector_memory import VectorAccess
from loomlog.frontend.mlir.facts.pointers import flows
from loomlog.frontend.mlir.facts.rows import Add
from loomlog.frontend.mlir.float_bits import number_of
from loomlog.frontend.mlir.literals import DenseAttr
from loomlog.frontend.mlir.places import home_of


def observe_attributes(op: Operation, add: Add) -> None:
    for name, text in attributes_of(op).items():
        add("attribute", op, name, text)


def observe_constant(op: Operation, add: Add) -> None:
    if len(op.results) != 1 or (number := _in_every_lane(value := op.results[0])) is None:
        return
    lane = element_of(value.type)
    if isinstance(lane, AnyFloat):
        add("float_constant", value, number_of(number, lane))
    elif isinstance(lane, IntegerType | IndexType) and wrapped(number) == number:
        is_truth = isinstance(lane, IntegerType) and lane.bitwidth == 1
        add("integer_constant", value, abs(number) if is_truth else number)


def _in_every_lane(value: SSAValue) -> int | None:
    constant = stated(value)
    if isinstance(constant, DenseAttr):
        return constant.splat() if isinstance(value.type, VectorType) else None
    return numbers[0] if (numbers := numbers_in(constant)) else None


def observe_regions(op: Operation, add: Add) -> None:
    for value, source in _region_operands(op) if op.regions else ():
        add("region_operand", value, source)


def _region_operands(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """A counter goes by its start, its step and itself, as it would with a phi."""
    for _, values, sources in flows(op):
        yield from zip(values, sources, strict=True)
    if isinstance(op, scf.ForOp):
        counter, (first, _, step) = op.body.block.args[0], op.operands[:3]
        yield from ((counter, source) for source in (first, step, counter))
    if isinstance(op, PARALLEL):
        firsts, _, steps = op.bounds
        for counter, *bounds in zip(op.regions[0].block.args, firsts, steps, strict=False):
            yield from ((counter, source) for source in (*bounds, counter) if isinstance(source, SSAValue))
    if isinstance(op, ParallelOp) and (reduce := op.body.block.last_op):
        for result, first, part, region in zip(op.results, op.inits, reduce.operands, reduce.regions, strict=True):
            assert region.block.last_op
            (total, next_part), (combined,) = region.block.args, region.block.last_op.operands
            yield next_part, part
            yield from ((value, source) for value in (result, total) for source in (first, combined))


def observe_hoisting(op: Operation, add: Add) -> None:
    """The block may have gone since, as into a kernel."""
    if (home := home_of(op)) and op.parent and op.parent.is_ancestor(home):
        add("hoisted_from", op, home)


def observe_indices(op: Operation, add: Add) -> None:
    indices = [*op.indices] if isinstance(op, ElementAccess | AtomicUpdateOp | VectorAccess) else []
    if isinstance(op, VectorAccess) and "offsets" in op.parts:
        indices.append(op.parts["offsets"])
    for value in [op.address] if isinstance(op, AccessOp) else indices:
        add("access_index", op, value)
