"""Puts numbers in the place of each memref that is chosen at run time, and a branch in that of each access to it.

The numbers are a selector, if it may have several storages, and then one for each `?` in its type, unless it is
always all of its storage.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import count

from xdsl.dialects import memref
from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loomlog.backend.lowering.memory import ACCESSES
from loomlog.backend.lowering.memrefs.storages import Storages
from loomlog.backend.lowering.refusals import refuse, refuse_kind
from loomlog.dialect import GraphOp
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.builder import INDEX, Builder, erase
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.dispatch import dispatch
from loomlog.frontend.mlir.extensions.memref import VIEWS, AddressOp, CastOp, RankOp
from loomlog.frontend.mlir.extensions.memref_others import DistinctObjectsOp
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.places import name_of, nested_ops, op_of, replace_uses, set_name, shown
from loomlog.frontend.mlir.shapes import Shape, shape_of
from loomlog.frontend.mlir.splitting import Splitter

Views = dict[SSAValue, SSAValue]  # what a memref is, for each storage that it may have

_STORAGE_BITS = 12  # of an address, which is made up: the others are an offset


class Choices(Splitter):
    def __init__(self, graph: GraphOp, storages: Storages) -> None:
        super().__init__()
        self._graph, self._storages = graph, storages
        self._numbers: dict[SSAValue, int] = defaultdict(count(1).__next__)
        self._views: dict[SSAValue, Views] = {}

    def run(self) -> None:
        for op in [*nested_ops(self._graph)]:
            if isinstance(op, AddressOp) and op.source not in self._storages.of:
                builder = Builder.before(op)
                replace_uses(op.result, self._address(builder, op.source))
                erase(op)
        self.split(self._graph.body.block)
        for op in reversed([*nested_ops(self._graph)]):
            if isinstance(op, (*VIEWS, PoisonOp)) and is_memory(op.result_types[0]) and _is_unused(op):
                erase(op)

    def part_types(self, value: SSAValue) -> Sequence[Attribute] | None:
        if value not in self._storages.of:
            return None
        return [INDEX] * (self._has_selector(value) + len(self._carried(value)))

    def _has_selector(self, value: SSAValue) -> bool:
        return len(self._storages.of[value]) > 1

    def _carried(self, value: SSAValue) -> list[int]:
        """The positions, in `Shape.numbers`, of the parts that say where its elements are. A view needs none."""
        if value not in self._storages.partial or isinstance(value.owner, (*VIEWS, DistinctObjectsOp)):
            return []
        return [position for position, number in enumerate(_shape(value).numbers) if number is None]

    def handed(self, builder: Builder, source: SSAValue, target: SSAValue) -> Sequence[SSAValue]:
        if not self._storages.of.get(source, source in self._storages.root_of):  # it is poison
            return [builder.index(0) for _ in self.part_types(target) or ()]
        selector = [self._selector(builder, source)] if self._has_selector(target) else []
        return [*selector, *(self._stated(builder, source, position) for position in self._carried(target))]

    def _selector(self, builder: Builder, value: SSAValue) -> SSAValue:
        if value not in self._storages.of:
            return builder.index(self._numbers[self._storages.root_of.get(value, value)])
        if self._has_selector(value):
            return self.parts[value][0]
        return builder.index(self._numbers[[*self._storages.of[value], value][0]])

    def _address(self, builder: Builder, value: SSAValue) -> SSAValue:
        distance = builder.index(1 << max(0, min(index_width(self._graph), 64) - _STORAGE_BITS - 1))
        return builder.arith("muli", self._selector(builder, value), distance)

    def _stated(self, builder: Builder, value: SSAValue, position: int) -> SSAValue:
        """One of the `Shape.numbers` of any memref."""
        shape = _shape(value)
        if (number := shape.numbers[position]) is not None:
            return builder.index(number)
        if value in self._storages.of and (carried := self._carried(value)):
            return self.parts[value][self._has_selector(value) + carried.index(position)]
        result = 1 if position == len(shape.numbers) - 1 else 2 + position

        def of(view: SSAValue) -> SSAValue:
            return builder.place(memref.ExtractStridedMetaDataOp(view)).results[result]

        return self._selected_among(builder, value, of) if value in self._storages.of else of(value)

    def _selected_among(self, builder: Builder, value: SSAValue, of: Callable[[SSAValue], SSAValue]) -> SSAValue:
        (_, first), *others = self._views_of(value, builder.origin).items()
        result = of(first)
        for storage, view in others:
            is_it = builder.compare("eq", self.parts[value][0], builder.index(self._numbers[storage]))
            result = builder.arith("select", is_it, of(view), result)
        return result

    def _views_of(self, value: SSAValue, user: Operation) -> Views:
        """They stand where the memref is defined, so that loops below see them to be invariant."""
        if not self._storages.of[value]:
            refuse(user, f"{shown(value)} is poison on every path")
        if value not in self._views:
            owner = value.owner
            builder = Builder.at_start(owner, op_of(value)) if isinstance(owner, Block) else Builder.before(owner)
            self._views[value] = self._whole(builder, value) or self._laid_out(
                builder, value, self.parts[value][self._has_selector(value) :]
            )
        return self._views[value]

    def _whole(self, builder: Builder, value: SSAValue) -> Views:
        return {
            storage: storage
            if storage.type == value.type
            else _named(builder.add(CastOp, [storage], [value.type]), value)
            for storage in self._storages.of[value]
            if value not in self._storages.partial
        }

    def _laid_out(self, builder: Builder, value: SSAValue, question_marks: Sequence[SSAValue]) -> Views:
        shape, given = _shape(value), iter(question_marks)
        *numbers, offset = [next(given) if number is None else number for number in shape.numbers]
        sizes, strides = numbers[: len(shape.sizes)], numbers[len(shape.sizes) :]
        if shape.strides is None and sizes:
            strides = [1]
            for size in reversed(sizes[1:]):
                strides.insert(0, _product(builder, size, strides[0]))
        cast = partial(memref.ReinterpretCastOp.from_dynamic, offsets=[offset], sizes=sizes, strides=strides)
        return {
            storage: _named(builder.place(cast(storage, result_type=value.type)), value)
            for storage in self._storages.of[value]
        }

    def rewrite(self, op: Operation, builder: Builder) -> Sequence[Sequence[SSAValue]] | None:
        if isinstance(op, memref.DeallocOp):
            return []
        if isinstance(op, memref.AllocOp):
            return [self._allocated(op, builder)]
        if isinstance(op, AddressOp):
            return [[self._address(builder, op.source)]]
        if isinstance(op, DistinctObjectsOp):
            return [self._derived(*pair, lambda view: view) for pair in zip(op.results, op.operands, strict=True)]
        if not isinstance(op, (*ACCESSES, *VIEWS, memref.DimOp, RankOp)):
            refuse_kind(op)
        memory = next(operand for operand in op.operands if operand in self._storages.of)

        def on(view: SSAValue, builder: Builder) -> Sequence[SSAValue]:
            made = builder.copy(op, [view if operand is memory else operand for operand in op.operands])
            for old, new in zip(op.results, made.results, strict=True):
                set_name(new, name_of(old))
            return made.results

        def number(result: SSAValue, position: int | None) -> list[SSAValue]:
            if not result.first_use:
                return [builder.index(0)]
            if position is not None:
                return [self._stated(builder, memory, position)]
            return [self._selected_among(builder, memory, lambda view: on(view, builder)[op.results.index(result)])]

        if isinstance(op, ACCESSES):
            arms = {self._numbers[storage]: partial(on, view) for storage, view in self._views_of(memory, op).items()}
            return [[result] for result in dispatch(builder, lambda: self.parts[memory][0], arms)]
        if isinstance(op, VIEWS):
            view, *numbers = op.results
            return [self._derived(view, memory, lambda each: on(each, builder)[0]), *(number(n, None) for n in numbers)]
        shape, axis = shape_of(memory.type), literal(op.index) if isinstance(op, memref.DimOp) else None
        return [number(op.results[0], axis if shape and axis in range(len(shape.sizes)) else None)]

    def _derived(self, view: SSAValue, source: SSAValue, derive: Callable[[SSAValue], SSAValue]) -> Sequence[SSAValue]:
        """A view has only the selector for a part, as its layout follows from the views of its source."""
        if source not in self._storages.of:
            return [source]
        views = self._views_of(source, op_of(view)) if self._storages.of[source] else {}
        self._views[view] = {storage: derive(each) for storage, each in views.items()}
        return self.parts[source][: self._has_selector(source)]

    def _allocated(self, op: memref.AllocOp, builder: Builder) -> Sequence[SSAValue]:
        """It takes a storage that no earlier instance is in."""
        held = [self.parts[holder][0] for holder in self._storages.holders[op.memref]]
        last, *others = (builder.index(self._numbers[storage]) for storage in self._storages.of[op.memref])
        for number in others:
            is_free = reduce(partial(builder.arith, "andi"), [builder.compare("ne", each, number) for each in held])
            last = builder.arith("select", is_free, number, last)
        self._views[op.memref] = self._whole(builder, op.memref) or self._laid_out(builder, op.memref, op.operands)
        return [*([last] if held else []), *(op.operands if self._carried(op.memref) else ())]


def _shape(value: SSAValue) -> Shape:
    problem = f"{shown(value)} is one of several views, so its type needs a rank and a strided layout"
    return shape_of(value.type) or refuse(op_of(value), problem)


def _named(op: Operation, like: SSAValue) -> SSAValue:
    set_name(op.results[0], name_of(like))
    return op.results[0]


def _product(builder: Builder, left: int | SSAValue, right: int | SSAValue) -> int | SSAValue:
    if isinstance(left, int) and isinstance(right, int):
        return left * right
    if right == 1:
        return left
    return builder.arith("muli", *(builder.index(each) if isinstance(each, int) else each for each in (left, right)))


def _is_unused(op: Operation) -> bool:
    return not any(result.first_use for result in op.results)
