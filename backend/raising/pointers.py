"""Makes each pointer an offset into its root and, if it may have several, a tag that says which."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import i1, i64
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from loomlog import dialect
from loomlog.backend.lowering.pointers import FORMS, contract_of
from loomlog.backend.raising import bulk
from loomlog.backend.raising.arrays import Arrays
from loomlog.backend.raising.offsets import Offsets
from loomlog.backend.raising.roots import Decided
from loomlog.backend.raising.storage import Storage, reinterpreted
from loomlog.dialect import GraphOp, contracts
from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.memory import CONTRACT
from loomlog.dialect.syntax import integer_of
from loomlog.dialect.types import is_pointer
from loomlog.frontend.mlir.builder import INDEX, Builder
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.dispatch import dispatch
from loomlog.frontend.mlir.extensions import llvm_memory
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.llvm_compute import OPS, FieldOp, OffsetOp
from loomlog.frontend.mlir.places import op_of
from loomlog.frontend.mlir.splitting import Splitter

_ABSOLUTE = 0  # the tag of an address that is in no root, such as null
_TAG_SHIFT = 48  # in an allocation, a pointer is its tag above this many bits of its offset in bytes
_VOLATILE = {CONTRACT: contracts.PlainAccessAttr(contracts.Contract(volatile=True))}

Values = Sequence[SSAValue]


class _Pointer(NamedTuple):
    tags: list[int]
    unit: int  # in bytes
    offset: SSAValue
    chosen: SSAValue | None

    def tag(self, builder: Builder) -> SSAValue:
        return self.chosen or builder.index(self.tags[0])


class Subscripting(Splitter):
    def __init__(self, graph: GraphOp, decided: Decided, roots: dict[SSAValue, Storage]) -> None:
        super().__init__()
        self._graph, self._decided, self._roots = graph, decided, roots
        self._by_tag = {storage.tag: storage for storage in roots.values()}
        self._arrays = Arrays(decided, roots)

    def run(self) -> None:
        block = self._graph.body.block
        for argument in filter(self._roots.__contains__, block.args):
            self.parts[argument] = [Builder.at_start(block, self._graph).index(0)]
        self.split(block)

    def _tags(self, value: SSAValue) -> list[int]:
        tags = [self._roots[root].tag for root in self._decided.roots[value]]
        return tags + [_ABSOLUTE] * (value in self._decided.absolute or not tags)

    def part_types(self, value: SSAValue) -> Sequence[Attribute] | None:
        if isinstance(value.owner, llvm_memory.ExchangeOp):
            return [value.owner.data_type, i1]
        return [INDEX] * min(len(self._tags(value)), 2) if is_pointer(value.type) else None

    def _pointer(self, value: SSAValue) -> _Pointer:
        offset, *tag = self.parts[value]
        return _Pointer(self._tags(value), self._decided.unit[value], offset, next(iter(tag), None))

    def handed(self, builder: Builder, source: SSAValue, target: SSAValue) -> Values:
        return self._as(builder, self._pointer(source), target)

    def _as(self, builder: Builder, pointer: _Pointer, target: SSAValue) -> list[SSAValue]:
        offset = Offsets(builder).scaled(pointer.offset, pointer.unit, self._decided.unit[target])
        return [offset, pointer.tag(builder)] if self._tags(target)[1:] else [offset]

    def rewrite(self, op: Operation, builder: Builder) -> Sequence[Values] | None:
        match op:
            case OffsetOp():
                self._arrays.follow(op, builder)
                return [self._moved(op, builder)]
            case llvm_memory.MemoryOp():
                return self._access(op, builder)
            case llvm_memory.BulkOp():
                self._bulk(op, builder)
                return []
            case FieldOp():
                return [[self.parts[op.operands[0]][op.position[0]]]]
            case dialect.ReturnOp():
                op.operands = [self._returned(builder, each) if each in self.parts else each for each in op.operands]
                return None
            case ComputeOp(meaning="cmpi"):
                return [[self._compared(builder, op.predicate, *map(self._pointer, op.operands))]]
        if not op.results:  # a marker of a lifetime
            return []
        source, (result,) = next(iter(op.operands), None), op.results
        if source in self.parts and source:
            if is_pointer(result.type):
                return [self.handed(builder, source, result)]
            return [[reinterpreted(builder, self._address(builder, self._pointer(source)), result.type)]]
        if source and not isinstance(op, llvm_memory.AllocaOp):
            return [[builder.arith("index_castui", source, type=INDEX)]]
        return [[builder.index(0)]]

    def _moved(self, op: OffsetOp, builder: Builder) -> Values:
        (base, *indices), (result,) = op.operands, op.results
        offsets, unit = Offsets(builder, in_bounds=op.is_in_bounds), self._decided.unit[result]
        offset, *tag = self.handed(builder, base, result)
        fixed, strides = op.offset(data_layout(op))
        for index, stride in zip(indices, strides, strict=True):
            offset = offsets.add(offset, offsets.scaled(index, stride, unit))
        return [offsets.add(offset, builder.integer(fixed // unit, INDEX)), *tag]

    def _address(self, builder: Builder, pointer: _Pointer) -> SSAValue:
        """As an `i64`."""
        base, *others = (self._by_tag[tag].address(builder) if tag else builder.integer(0, i64) for tag in pointer.tags)
        for tag, other in zip(pointer.tags[1:], others, strict=True):
            base = builder.arith("select", builder.compare("eq", pointer.tag(builder), builder.index(tag)), other, base)
        if literal(pointer.offset) == 0:
            return base
        distance = builder.arith("index_cast", Offsets(builder).scaled(pointer.offset, pointer.unit, 1), type=i64)
        return builder.arith("addi", base, distance)

    def _returned(self, builder: Builder, value: SSAValue) -> SSAValue:
        return builder.add(OPS["llvm.inttoptr"], [self._address(builder, self._pointer(value))], [value.type]).results[
            0
        ]

    def _compared(self, builder: Builder, predicate: str, left: _Pointer, right: _Pointer) -> SSAValue:
        if left.tags != right.tags or left.chosen or left.tags == [_ABSOLUTE]:
            return builder.compare(predicate, self._address(builder, left), self._address(builder, right))
        unit = min(left.unit, right.unit)
        one, other = (Offsets(builder).scaled(each.offset, each.unit, unit) for each in (left, right))
        first, second = literal(one), literal(other)
        if predicate == "ugt" and first is not None and second is not None:
            return builder.integer(first > second, i1)
        return builder.compare(predicate.replace("u", "s"), one, other)  # an offset may be negative

    def _at_root(
        self,
        builder: Builder,
        value: SSAValue,
        types: Sequence[Attribute],
        act: Callable[[Builder, bulk.Place], Values],
    ) -> Values:
        """What `act` gives for the root that the pointer is in. To go through null is undefined, so that has no arm."""
        pointer = self._pointer(value)

        def arm(storage: Storage, inner: Builder) -> Values:
            index = Offsets(inner).scaled(pointer.offset, pointer.unit, storage.element_size)
            return act(inner, bulk.Place(storage, index))

        if arms := {tag: partial(arm, self._by_tag[tag]) for tag in pointer.tags if tag != _ABSOLUTE}:
            return dispatch(builder, partial(pointer.tag, builder), {**arms})
        return [builder.poison(type) for type in types]

    def _access(self, op: llvm_memory.MemoryOp, builder: Builder) -> Sequence[Values]:
        contract, of_pointer = contract_of(op), is_pointer(op.data_type)

        def access(inner: Builder, place: bulk.Place) -> Values:
            storage, index = place
            if isinstance(op, llvm_memory.StoreOp):
                (value,) = op.payloads
                storage.store(inner, index, self._word(inner, value, storage) if of_pointer else value, contract)
                return []
            if isinstance(op, llvm_memory.LoadOp):
                loaded = storage.load(inner, index, i64 if of_pointer else op.data_type, contract)
                return self._from_word(inner, loaded, storage, op.results[0]) if of_pointer else [loaded]
            return storage.ordered(inner, FORMS[type(op)][0], index, op.payloads, op.data_type, contract)

        is_plain = isinstance(op, llvm_memory.LoadOp | llvm_memory.StoreOp) and not contract
        if is_plain and (results := self._arrays.access(op, builder)) is not None:
            return [[result] for result in results]
        types = [type for result in op.results for type in self.part_types(result) or [result.type]]
        return [self._at_root(builder, op.pointer, types, access)][: len(op.results)]

    def _word(self, builder: Builder, value: SSAValue, storage: Storage) -> SSAValue:
        pointer = self._pointer(value)
        if not isinstance(op_of(storage.root), llvm_memory.AllocaOp):
            return self._address(builder, pointer)
        tag = builder.arith("shli", pointer.tag(builder), builder.index(_TAG_SHIFT))
        word = builder.arith("addi", tag, Offsets(builder).scaled(pointer.offset, pointer.unit, 1))
        return builder.arith("index_cast", word, type=i64)

    def _from_word(self, builder: Builder, word: SSAValue, storage: Storage, target: OpResult) -> Values:
        offset, tag = builder.arith("index_cast", word, type=INDEX), builder.index(_ABSOLUTE)
        if self._decided.roots[target] and isinstance(op_of(storage.root), llvm_memory.AllocaOp):
            shift = builder.index(_TAG_SHIFT)
            tag = builder.arith("shrui", builder.arith("addi", offset, builder.index(1 << _TAG_SHIFT - 1)), shift)
            offset = builder.arith("subi", offset, builder.arith("shli", tag, shift))
        return self._as(builder, _Pointer([_ABSOLUTE], 1, offset, tag), target)

    def _bulk(self, op: llvm_memory.BulkOp, builder: Builder) -> None:
        target, source, length = op.operands
        contract = _VOLATILE if integer_of(op.properties.get("isVolatile")) else {}
        backwards = None
        if op.name.endswith("memmove"):
            backwards = self._compared(builder, "ugt", self._pointer(target), self._pointer(source))

        def copy(to: bulk.Place, inner: Builder, place: bulk.Place) -> Values:
            bulk.copy(inner, to, place, length, contract, backwards)
            return []

        def write(inner: Builder, place: bulk.Place) -> Values:
            if source in self.parts:
                return self._at_root(inner, source, [], partial(copy, place))
            bulk.fill(inner, place, source, length, contract)
            return []

        self._at_root(builder, target, [], write)
