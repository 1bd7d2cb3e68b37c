"""Makes numbers, vectors of numbers and pointers of structs, arrays and vectors of pointers."""

from collections.abc import Iterator, Sequence
from math import gcd

from xdsl.dialects.builtin import BytesAttr, VectorType
from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def

from loomlog.diagnostics import LoomlogError
from loomlog.dialect.data_layout import DataLayout
from loomlog.dialect.syntax import integer_of, require
from loomlog.dialect.types import bit_width, element_of, is_pointer, lane_shape
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions import llvm_compute, llvm_memory
from loomlog.frontend.mlir.extensions.compute import ComputeOp, ConstantOp, UndefinedOp
from loomlog.frontend.mlir.extensions.llvm_functions import RefusedOp
from loomlog.frontend.mlir.extensions.llvm_globals import constant_bytes
from loomlog.frontend.mlir.extensions.llvm_types import ArrayType, StructType, members, placement
from loomlog.frontend.mlir.extensions.vector import MAX_LANES, FromElementsOp, lane_count
from loomlog.frontend.mlir.literals import DenseAttr
from loomlog.frontend.mlir.llvm.emitter import Emitter
from loomlog.frontend.mlir.places import opcode, span_of
from loomlog.frontend.mlir.splitting import Splitter
from loomlog.frontend.mlir.verifier import checked


class _RegroupOp(Operation):
    """The parts of its operands are those of its results. Splitting leaves none of these."""

    name = "loomlog.regroup"
    traits = traits_def()

    def verify_(self) -> None:
        taken, given = (
            [part for value in side for part in part_types(value.type, self)] for side in (self.operands, self.results)
        )
        require(taken == given, "has operand and result types that do not fit")


def is_aggregate(type: Attribute) -> bool:
    return isinstance(type, ArrayType | StructType) or (isinstance(type, VectorType) and is_pointer(type.element_type))


def _count(type: Attribute) -> int:
    """Of its parts. An empty member counts as one, as it too takes time to list."""
    if isinstance(type, ArrayType):
        return type.length.data * max(1, _count(type.element))
    return (
        sum(map(_count, members(type)))
        if isinstance(type, StructType)
        else lane_count(type)
        if is_aggregate(type)
        else 1
    )


def _members(type: Attribute) -> Sequence[Attribute]:
    return [type.element_type] * lane_count(type) if isinstance(type, VectorType) else members(type)


def _flat(type: Attribute) -> list[Attribute]:
    return [part for member in _members(type) for part in _flat(member)] if is_aggregate(type) else [type]


def part_types(type: Attribute, place: Operation | SSAValue) -> list[Attribute]:
    if _count(type) > MAX_LANES:
        raise LoomlogError("limit", f"a struct or array has more than {MAX_LANES:,} parts as a value", span_of(place))
    return _flat(type)


def assembled(builder: Builder, type: Attribute, parts: Sequence[SSAValue]) -> SSAValue:
    return builder.add(_RegroupOp, parts, [type]).results[0] if is_aggregate(type) else parts[0]


def taken_apart(builder: Builder, value: SSAValue) -> Sequence[SSAValue]:
    return (
        builder.add(_RegroupOp, [value], part_types(value.type, value)).results if is_aggregate(value.type) else [value]
    )


def _placed(type: Attribute, layout: DataLayout, start: int = 0) -> Iterator[tuple[int, Attribute]]:
    """The offset and the type of each part."""
    if not is_aggregate(type):
        yield start, type
        return
    offsets = placement(type, layout).field_offsets
    for position, member in enumerate(_members(type)):
        offset = offsets[position] if offsets else position * placement(member, layout).size
        yield from _placed(member, layout, start + offset)


def _parts_at(type: Attribute, position: Sequence[int]) -> slice:
    start = 0
    for index in position:
        start, type = start + sum(len(_flat(member)) for member in members(type)[:index]), members(type)[index]
    return slice(start, start + len(_flat(type)))


class AggregateSplitter(Splitter):
    """The result of an `llvm.cmpxchg` stays whole, and only `llvm.extractvalue` may take it."""

    def __init__(self, layout: DataLayout) -> None:
        super().__init__()
        self._layout = layout

    def part_types(self, value: SSAValue) -> Sequence[Attribute] | None:
        is_split = is_aggregate(value.type) and not isinstance(value.owner, llvm_memory.ExchangeOp)
        return part_types(value.type, value) if is_split else None

    def rewrite(self, op: Operation, builder: Builder) -> list[list[SSAValue]]:
        made: list[SSAValue] = []
        checked(op, lambda: made.extend(self._results(op, Emitter.at(builder))))
        remaining = iter(made)
        return [[next(remaining) for _ in _flat(result.type)] for result in op.results]

    def _results(self, op: Operation, emit: Emitter) -> Sequence[SSAValue]:
        """The parts of all of them."""
        given = [[*self.parts.get(operand, [operand])] for operand in op.operands]
        operands = [part for parts in given for part in parts]
        types = [part for type in op.result_types for part in _flat(type)]
        match op:
            case _RegroupOp():
                return operands
            case llvm_compute.FieldOp():
                return given[0][_parts_at(op.operands[0].type, op.position)]
            case llvm_compute.InsertValueOp():
                given[0][_parts_at(emit.type, op.position)] = given[1]
                return given[0]
            case UndefinedOp() | PoisonOp():
                return [emit.add(type(op), [], [part], op.properties).results[0] for part in types]
            case ConstantOp():
                data = constant_bytes(op.properties["value"], emit.type, self._layout)
                return [_constant(emit, part, data, offset) for offset, part in _placed(emit.type, self._layout)]
            case llvm_memory.LoadOp():
                return [emit.load(pointer, part, alignment) for pointer, part, alignment in self._accessed(op, emit)]
            case llvm_memory.StoreOp():
                for value, (pointer, _, alignment) in zip(given[0], self._accessed(op, emit), strict=True):
                    emit.store(value, pointer, alignment)
                return []
            case ComputeOp() if op.name == "llvm.freeze":
                return [emit.llvm("freeze", part) for part in operands]
            case ComputeOp() if all(map(lane_shape, op.result_types)):
                return self._by_lanes(op, emit)
            case RefusedOp():
                return emit.add(RefusedOp, operands, types, op.properties).results
        message = f"`{opcode(op)}` cannot take or give a struct, an array or a vector of pointers"
        return emit.place(RefusedOp.of(operands, types, message)).results

    def _accessed(self, op: llvm_memory.MemoryOp, emit: Emitter) -> Iterator[tuple[SSAValue, Attribute, int]]:
        """The address, type and alignment of each part."""
        alignment = integer_of(op.attributes.get("alignment")) or placement(op.data_type, self._layout).alignment
        for offset, part in _placed(op.data_type, self._layout):
            yield emit.moved(op.pointer, offset), part, gcd(alignment, offset)

    def _by_lanes(self, op: ComputeOp, emit: Emitter) -> list[SSAValue]:
        def lane(value: SSAValue, number: int) -> SSAValue:
            if value in self.parts:
                return self.parts[value][number]
            return emit.lane(value, number) if lane_shape(value.type) else value

        lanes: list[SSAValue] = []
        for number in range(lane_count(emit.type)):
            operands = [lane(operand, number) for operand in op.operands]
            lanes += emit.add(type(op), operands, [element_of(emit.type)], op.properties, op.attributes).results
        return lanes if is_aggregate(emit.type) else [*emit.add(FromElementsOp, lanes, [emit.type]).results]


def _constant(emit: Emitter, type: Attribute, data: bytes, offset: int) -> SSAValue:
    if is_pointer(type):
        return emit.llvm("mlir.zero", type=type)
    own = data[offset : offset + (bit_width(type) + 7) // 8]
    if isinstance(type, VectorType):
        return emit.literal(DenseAttr(type, BytesAttr(own)))
    return emit.bits(int.from_bytes(own, "little"), type)
