"""Adds derived ops to a block. Each gets the place of the op that it was derived from."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from xdsl.dialects.builtin import DenseArrayBase, IndexType, IntegerAttr, IntegerType, VectorType, i64
from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, TypedAttribute

from loomlog.dialect.streaming import PREDICATES
from loomlog.dialect.types import element_of, lane_shape, shaped_like
from loomlog.frontend.mlir.extensions.compute import OPS
from loomlog.frontend.mlir.extensions.gpu import POSITIONS, Axis, AxisAttr
from loomlog.frontend.mlir.extensions.scf_switch import ExecuteRegionOp
from loomlog.frontend.mlir.extensions.vector import BroadcastOp, ExtractOp, lanes_at
from loomlog.frontend.mlir.literals import DenseAttr
from loomlog.frontend.mlir.nodes import append, blocks_in, new_op, ops_of
from loomlog.frontend.mlir.places import name_of, op_of, set_name
from loomlog.frontend.mlir.shapes import row_major

INDEX = IndexType()


def wrapped(number: int) -> int:
    """As a signed 64-bit integer."""
    return (number + 2**63) % 2**64 - 2**63


# Ops that share an attribute have one `signature`, so they are verified and printed as one.
@lru_cache(4096)
def index_attribute(number: int) -> IntegerAttr[IndexType]:
    return IntegerAttr(number, INDEX)


@lru_cache(4096)
def i64_attribute(number: int) -> IntegerAttr[IntegerType]:
    return IntegerAttr(number, i64)


def type_of(value: TypedAttribute) -> Attribute:
    return value.type if isinstance(value, IntegerAttr) else value.get_type()  # which lists all its parameters


def erase(op: Operation) -> None:
    assert op.parent
    for result in op.results:
        set_name(result, None)  # xDSL would check the name again
    op.parent.erase_op(op)


def detached(op: Operation) -> Operation:
    assert op.parent
    return op.parent.detach_op(op)


def abandon(op: Operation) -> None:
    """Erases an op whose results may still be taken, by ops that are about to go too."""
    detached(op).drop_all_references()


class Copies:
    """What stands for the ops and values that were cloned."""

    def __init__(self) -> None:
        self.ops: dict[Operation, Operation] = {}
        self.values: dict[SSAValue, SSAValue] = {}

    def note(self, originals: Sequence[SSAValue], copies: Sequence[SSAValue]) -> None:
        for original, copy in zip(originals, copies, strict=True):
            self.values[original] = copy
            set_name(copy, name_of(original))


class Builder:
    def __init__(self, block: Block, origin: Operation, successor: Operation | None = None) -> None:
        self.block, self.origin, self._successor = block, origin, successor

    @staticmethod
    def before(op: Operation) -> "Builder":
        assert op.parent
        return Builder(op.parent, op, op)

    @staticmethod
    def after(op: Operation) -> "Builder":
        assert op.parent
        return Builder(op.parent, op, op.next_op)

    @staticmethod
    def at_start(block: Block, origin: Operation) -> "Builder":
        return Builder(block, origin, block.first_op)

    @staticmethod
    def ahead_of(op: Operation, block: Block) -> "Builder":
        """Before the op of `block` that is `op`, or has it inside."""
        return Builder(block, op, block.find_ancestor_op_in_block(op))

    def place(self, op: Operation) -> Operation:
        op.location = self.origin.location
        return self.insert(op)

    def insert(self, op: Operation) -> Operation:
        """It keeps its own place in the text."""
        if self._successor:
            self.block.insert_op_before(op, self._successor)
        else:
            append(self.block, op)
        return op

    def add(
        self,
        kind: type[Operation],
        operands: Sequence[SSAValue],
        types: Sequence[Attribute],
        properties: Mapping[str, Attribute] = {},
        attributes: Mapping[str, Attribute] = {},
        regions: Sequence[Region] = (),
    ) -> Operation:
        op = new_op(kind, operands, types, properties, attributes, regions)
        op.__post_init__()  # type: ignore[no-untyped-call]
        return self.place(op)

    def copy(self, op: Operation, operands: Sequence[SSAValue], regions: Sequence[Region] = ()) -> Operation:
        types = [result.type for result in op.results]
        return self.add(type(op), operands, types, op.properties, op.attributes, regions)

    def clone(self, op: Operation, copies: Copies) -> Operation:
        """With its regions, names and places. `copies` gives what stands for each operand, and gains what is made."""
        regions = [Region([Block(arg_types=block.arg_types) for block in blocks_in(each)]) for each in op.regions]
        operands = [copies.values.get(operand, operand) for operand in op.operands]
        clone = copies.ops[op] = Builder(self.block, op, self._successor).copy(op, operands, regions)
        copies.note(op.results, clone.results)
        for region, other in zip(op.regions, regions, strict=True):
            for block, target in zip(blocks_in(region), blocks_in(other), strict=True):
                copies.note(block.args, target.args)
                for inner in ops_of(block):
                    Builder(target, inner).clone(inner, copies)
        return clone

    def literal(self, value: TypedAttribute) -> SSAValue:
        (result,) = self.add(OPS["arith.constant"], [], [type_of(value)], {"value": value}).results
        return result

    def index(self, number: int) -> SSAValue:
        return self.literal(index_attribute(number))

    def integer(self, number: int, type: IntegerType | IndexType) -> SSAValue:
        return self.literal(IntegerAttr(wrapped(number) if type == INDEX else number, type, truncate_bits=True))

    def poison(self, type: Attribute) -> SSAValue:
        return self.place(PoisonOp(type)).results[0]

    def arith(self, name: str, *operands: SSAValue, type: Attribute | None = None) -> SSAValue:
        (result,) = self.add(OPS[f"arith.{name}"], operands, [operands[-1].type if type is None else type]).results
        return result

    def compare(self, predicate: str, left: SSAValue, right: SSAValue) -> SSAValue:
        properties = {"predicate": i64_attribute(PREDICATES.index(predicate))}
        return self.add(OPS["arith.cmpi"], [left, right], [shaped_like(left.type)], properties).results[0]

    def position(self, quantity: str, axis: Axis) -> SSAValue:
        return self.add(POSITIONS[quantity], [], [INDEX], {"dimension": AxisAttr(axis)}).results[0]

    def linear_position(self, identity: str, size: str) -> tuple[SSAValue, SSAValue]:
        """One id from the three of a kind, with x the quickest, and the product of their sizes."""
        number, count = self.position(identity, Axis.X), self.position(size, Axis.X)
        for axis in (Axis.Y, Axis.Z):
            number = self.arith("addi", number, self.arith("muli", self.position(identity, axis), count))
            count = self.arith("muli", count, self.position(size, axis))
        return number, count

    def indices(self, shape: Sequence[int], numbers: Sequence[int]) -> SSAValue:
        return self.literal(DenseAttr.of(VectorType(INDEX, shape), numbers))

    def along(self, shape: Sequence[int], axis: int) -> SSAValue:
        """A vector whose lanes hold their own subscript on `axis`."""
        return self.indices(shape, lanes_at(shape, [int(position == axis) for position in range(len(shape))]))

    def below(self, shape: Sequence[int], axis: int, limit: SSAValue) -> SSAValue:
        """A mask of the lanes whose subscript on `axis` is less than `limit`."""
        return self.compare("slt", self.along(shape, axis), self.splat(limit, shape))

    def splat(self, scalar: SSAValue, shape: Sequence[int]) -> SSAValue:
        return self.add(BroadcastOp, [scalar], [VectorType(scalar.type, shape)]).results[0]

    def lane(self, vector: SSAValue, number: int) -> SSAValue:
        shape = lane_shape(vector.type)
        position = [number // stride % size for size, stride in zip(shape, row_major(shape), strict=True)]
        properties = {ExtractOp.LIST: DenseArrayBase.from_list(i64, position)}
        return self.add(ExtractOp, [vector], [element_of(vector.type)], properties).results[0]


def recomputed(values: Sequence[SSAValue], emit: Builder, given: Mapping[SSAValue, SSAValue]) -> list[SSAValue]:
    """The values, worked out again where `emit` cannot see them."""

    def visible(value: SSAValue) -> SSAValue | None:
        return value if not isinstance(value.owner, Operation) or _is_visible(value.owner, emit.block) else None

    copies = Copies()
    copies.values |= given
    return computed_from(values, emit, copies, visible)


def computed_from(
    values: Sequence[SSAValue], emit: Builder, copies: Copies, provide: Callable[[SSAValue], SSAValue | None]
) -> list[SSAValue]:
    """Clones the ops that give the values, back to those that are among the `copies`, or that `provide` has."""
    pending = [*reversed(values)]
    while pending:  # not by recursion, as a chain of arithmetic can be of any length
        value = pending[-1]
        if provided := copies.values.get(value) or provide(value):
            copies.values[pending.pop()] = provided
        elif missing := [operand for operand in op_of(value).operands if operand not in copies.values]:
            pending += reversed(missing)
        else:
            emit.clone(op_of(value), copies)
    return [copies.values[value] for value in values]


def _is_visible(op: Operation, block: Block) -> bool:
    home = op.parent
    if home and isinstance(window := home.parent_op(), ExecuteRegionOp):
        home = window.parent
    return home is not None and home.is_ancestor(block)
