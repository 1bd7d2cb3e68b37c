"""Folds views and subscripts into one linear address on the root."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple, TypeVar

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IntegerAttr,
    IntegerType,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from loomlog.backend.lowering.emitter import Emitter, Scope, Token
from loomlog.backend.lowering.refusals import refuse, reject
from loomlog.dialect import marks
from loomlog.frontend.mlir.builder import INDEX
from loomlog.frontend.mlir.extensions.compute import OPS
from loomlog.frontend.mlir.places import opcode
from loomlog.frontend.mlir.shapes import Shape, footprint, row_major, shape_of, stated_strides

Number = int | Token
_Derived = TypeVar("_Derived")


class Layout(NamedTuple):
    """Element `[i, j, ..]` is at `offset + i * strides[0] + j * strides[1] + ..` in the root's storage."""

    offset: Number
    sizes: tuple[Number | None, ...]
    strides: tuple[Number, ...]


class PortExtent(NamedTuple):
    """The size of a dimension is what this input of the graph gives."""

    port: int


Extent = int | PortExtent


class Term(NamedTuple):
    """Part of an address. If it is a subscript, `extent` is the claim that goes on the op that takes it."""

    value: SSAValue
    extent: Extent | None = None

    def taken(self, home: Scope, scope: Scope) -> "Term":
        return self if home is scope else Term(scope.take(Token(self.value, home)), self.extent)


def claims(terms: Iterable[Term]) -> dict[str, Attribute]:
    extents = [term.extent for term in terms]
    return {marks.IN_BOUNDS: _claim(*extents)} if extents.count(None) < len(extents) else {}


@lru_cache(4096)
def _claim(*extents: Extent | None) -> Attribute:
    def stated(extent: Extent | None) -> Attribute:
        if isinstance(extent, PortExtent):
            return DictionaryAttr({"port": IntegerAttr(extent.port, i64)})
        return UnitAttr() if extent is None else IntegerAttr(extent, i64)

    return ArrayAttr(map(stated, extents))


def exact_layout(op: Operation, memory: Attribute, index_width: int) -> Layout:
    """The layout of a memref in a hand-written graph, where the type must say everything."""

    def require(condition: object, problem: str) -> None:
        if not condition:
            reject(op, f"{op.name} has no exactly addressable ranked layout: exact_memref_layout_invalid: {problem}")

    shape = shape_of(memory)
    require(shape, "layout has no strided interpretation")
    assert shape
    require(None not in shape.sizes or shape == Shape((None,)), "dynamic shape is not exact for this ranked layout")
    sizes = [size or 0 for size in shape.sizes]
    offset = -1 if shape.offset is None else shape.offset
    strides = row_major(sizes) if shape.strides is None else [stride or 0 for stride in shape.strides]
    require(offset >= 0, "layout offset is not a static nonnegative value")
    require(
        shape.strides is None or all(stride > 0 for stride in strides), "layout stride is not a static positive value"
    )
    largest = max(footprint(shape, [0]) - 1, 0)  # a dynamic extent counts as empty
    limits = {
        "layout offset": offset,
        "layout stride": max(strides, default=0),
        f"maximum linear address {largest}": largest,
    }
    for what, number in limits.items():
        require(number.bit_length() < index_width, f"{what} exceeds the signed index domain")
    return Layout(offset, shape.sizes, tuple(strides))


class Arithmetic:
    """Index arithmetic in one scope. What is known now is computed now."""

    def __init__(self, emit: Emitter, scope: Scope) -> None:
        self._emit, self._scope = emit, scope

    def value(self, number: Number) -> SSAValue:
        return self._emit.number(number, self._scope) if isinstance(number, int) else self._scope.take(number)

    def _combine(self, name: str, left: Term, right: Term) -> SSAValue:
        op = self._emit.add(OPS[f"arith.{name}"], [left.value, right.value], [INDEX], {}, claims([left, right]))
        return self._emit.named(op, "at")[0]

    def add(self, a: Number, b: Number) -> Number:
        if isinstance(a, int) and isinstance(b, int):
            return a + b
        if a == 0 or b == 0:
            return b if a == 0 else a
        return Token(self._combine("addi", Term(self.value(a)), Term(self.value(b))), self._scope)

    def multiply(self, a: Number, b: Number) -> Number:
        if isinstance(a, int) and isinstance(b, int):
            return a * b
        if a == 0 or b == 0:
            return 0
        if a == 1 or b == 1:
            return b if a == 1 else a
        return Token(self._combine("muli", Term(self.value(a)), Term(self.value(b))), self._scope)

    def address(self, layout: Layout, subscripts: Sequence[Token]) -> Term:
        """Each term is added in the scope of its subscript, which is within those of the earlier ones."""
        home = subscripts[0].scope if subscripts else self._scope
        total = None if layout.offset == 0 else Term(Arithmetic(self._emit, home).value(layout.offset))
        for (subscript, scope), size, stride in zip(subscripts, layout.sizes, layout.strides, strict=True):
            term = Term(subscript, _extent(size))
            if stride != 1:
                term = Term(self._combine("muli", term, Term(Arithmetic(self._emit, scope).value(stride))))
            total = term if total is None else Term(self._combine("addi", total.taken(home, scope), term))
            home = scope
        return total.taken(home, self._scope) if total else Term(self.value(0))

    def layout(self, memory: Attribute, question_marks: Iterable[Number]) -> Layout | None:
        """From the type, and a number for each of its `?`. None if that is not enough."""
        shape, given = shape_of(memory), list(question_marks)
        if shape is None or shape.numbers.count(None) > len(given):
            return None
        *numbers, offset = [given.pop(0) if number is None else number for number in shape.numbers]
        sizes, strides = numbers[: len(shape.sizes)], numbers[len(shape.sizes) :]
        return Layout(offset, tuple(sizes), tuple(self._row_major(sizes, 1) if shape.strides is None else strides))

    def _row_major(self, sizes: Sequence[Number], innermost: Number) -> list[Number]:
        strides = [innermost] if sizes else []
        for size in reversed(sizes[1:]):
            strides.insert(0, self.multiply(strides[0], size))
        return strides

    def view(self, op: Operation, source: Layout | None, token: Callable[[SSAValue], Token]) -> Layout | None:
        def mixed(static: DenseArrayBase[IntegerType], dynamic: Sequence[SSAValue]) -> list[Number]:
            remaining = iter(dynamic)
            if list(static.get_values()).count(DYNAMIC_INDEX) != len(dynamic):
                refuse(op, f"'{opcode(op)}' op has the wrong number of dynamic operands")
            return [token(next(remaining)) if number == DYNAMIC_INDEX else number for number in static.get_values()]

        if isinstance(op, memref.ReinterpretCastOp):
            sizes, strides = mixed(op.static_sizes, op.sizes), mixed(op.static_strides, op.strides)
            offsets = mixed(op.static_offsets, op.offsets)
            _require_fit(op, len(offsets) == 1 and len(sizes) == len(strides))
            return Layout(offsets[0], tuple(sizes), tuple(strides))
        if source is None:
            return self.layout(op.results[0].type, [])
        if isinstance(op, memref.SubviewOp):
            offsets, steps = mixed(op.static_offsets, op.offsets), mixed(op.static_strides, op.strides)
            source = self._subview(op, source, offsets, mixed(op.static_sizes, op.sizes), steps)
        elif isinstance(op, memref.CollapseShapeOp):
            source = self._collapse(op, source, _groups(op.reassociation))
        elif isinstance(op, memref.ExpandShapeOp):
            source = self._expand(op, source, _groups(op.reassociation), mixed(op.static_output_shape, op.output_shape))
        shape = shape_of(op.results[0].type)
        if shape is None:
            return source
        _require_fit(op, len(shape.sizes) == len(source.sizes))
        # The type has the last word, as the stride of a dimension of size one does not follow from the addresses.
        return source._replace(
            sizes=_stated_or(shape.sizes, source.sizes), strides=_stated_or(stated_strides(shape), source.strides)
        )

    def _subview(
        self, op: memref.SubviewOp, source: Layout, offsets: list[Number], sizes: list[Number], steps: list[Number]
    ) -> Layout:
        _require_fit(op, len(offsets) == len(sizes) == len(steps) == len(source.sizes))
        offset = reduce(self.add, map(self.multiply, offsets, source.strides), source.offset)
        kept = _kept_dimensions(op, sizes, steps)
        strides = tuple(self.multiply(steps[position], source.strides[position]) for position in kept)
        return Layout(offset, tuple(sizes[position] for position in kept), strides)

    def _collapse(self, op: Operation, source: Layout, groups: list[list[int]]) -> Layout:
        _require_fit(op, not groups or sum(map(len, groups)) == len(source.sizes))
        sizes = [reduce(self.multiply, [source.sizes[member] or 0 for member in group]) for group in groups]
        innermost = [max(group, key=lambda member: (source.sizes[member] != 1, member)) for group in groups]
        return Layout(source.offset, tuple(sizes), tuple(source.strides[member] for member in innermost))

    def _expand(self, op: Operation, source: Layout, groups: list[list[int]], sizes: list[Number]) -> Layout:
        _require_fit(op, len(groups) == len(source.sizes) and (not groups or sum(map(len, groups)) == len(sizes)))
        strides = [
            stride
            for group, innermost in zip(groups, source.strides, strict=True)
            for stride in self._row_major([sizes[member] for member in group], innermost)
        ]
        return Layout(source.offset, tuple(sizes), tuple(strides or [1] * len(sizes)))


def _kept_dimensions(op: memref.SubviewOp, sizes: Sequence[Number], steps: Sequence[Number]) -> list[int]:
    """A rank-reducing subview drops dimensions of size one. The strides in its types say which, as in MLIR."""
    stated = [size if isinstance(size, int) else DYNAMIC_INDEX for size in sizes]
    wanted, source, result = op.result.type.get_shape(), shape_of(op.source.type), shape_of(op.result.type)
    kept = None
    if source and result:
        strides = [
            stride * step if stride is not None and isinstance(step, int) else None
            for stride, step in zip(stated_strides(source), steps, strict=True)
        ]
        kept = _last_match([*zip(stated, strides, strict=True)], [*zip(wanted, stated_strides(result), strict=True)])
    kept = kept or _last_match(stated, wanted)
    _require_fit(op, all(size == 1 or position in kept for position, size in enumerate(sizes)))
    return kept


def _last_match(items: Sequence[object], wanted: Sequence[object]) -> list[int]:
    """The positions of `wanted` as a subsequence of `items`, each as late as it can be. Empty if it is none."""
    positions: list[int] = []
    for position in reversed(range(len(items))):
        if len(positions) < len(wanted) and items[position] == wanted[-1 - len(positions)]:
            positions.insert(0, position)
    return positions if len(positions) == len(wanted) else []


def _stated_or(stated: Sequence[int | None], derived: Sequence[_Derived]) -> tuple[int | _Derived, ...]:
    return tuple(other if number is None else number for number, other in zip(stated, derived, strict=True))


def _require_fit(op: Operation, fits: bool) -> None:
    if not fits:
        refuse(op, f"'{opcode(op)}' op has offsets, sizes or strides that do not fit its types")


def _groups(reassociation: ArrayAttr[ArrayAttr[IntegerAttr]]) -> list[list[int]]:
    return [[member.value.data for member in group] for group in reassociation]


def _extent(size: Number | None) -> Extent | None:
    if isinstance(size, int):
        return size if size.bit_length() < 64 else None
    if size and isinstance(size.value, BlockArgument):
        return PortExtent(size.value.index - 1)
    return None
