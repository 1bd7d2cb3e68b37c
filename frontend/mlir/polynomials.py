"""Where the elements of each memref of a graph are, as polynomials in its root and its index values."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IntegerType
from xdsl.ir import Operation, SSAValue

from loomlog.dialect import GraphOp, marks
from loomlog.dialect.syntax import integer_of, mixed
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions.memref import ALLOCATIONS, VIEWS
from loomlog.frontend.mlir.extensions.memref_others import DistinctObjectsOp
from loomlog.frontend.mlir.places import nested_ops
from loomlog.frontend.mlir.shapes import shape_of, stated_strides

_MOST_TERMS, _MOST_FACTORS = 64, 6


class NotPolynomialError(Exception):
    """It would be too large, or the op that asks for it does not fit its types."""


@dataclass(frozen=True)
class Polynomial:
    terms: dict[tuple[SSAValue, ...], int] = field(default_factory=dict)  # the weight of each product

    @staticmethod
    def of(number: int | SSAValue) -> Polynomial:
        if isinstance(number, SSAValue) and literal(number) is None:
            return Polynomial({(number,): 1})
        return _total([((), literal(number) or 0)])

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    def __add__(self, other: Polynomial) -> Polynomial:
        return _total([*self.terms.items(), *other.terms.items()])

    def __mul__(self, other: Polynomial) -> Polynomial:
        return _total((a + b, x * y) for a, x in self.terms.items() for b, y in other.terms.items())


def _total(terms: Iterable[tuple[tuple[SSAValue, ...], int]]) -> Polynomial:
    weights: Counter[tuple[SSAValue, ...]] = Counter()
    for factors, weight in terms:
        weights[factors] += weight
    if len(weights) > _MOST_TERMS or any(len(factors) > _MOST_FACTORS for factors in weights):
        raise NotPolynomialError
    return Polynomial({factors: weight for factors, weight in weights.items() if weight})


ZERO, ONE = Polynomial(), Polynomial({(): 1})


class Placement(NamedTuple):
    """Element `[i, j, ..]` is `offset + i * strides[0] + j * strides[1] + ..` elements into the storage of `root`."""

    root: SSAValue
    offset: Polynomial
    sizes: Sequence[Polynomial]
    strides: Sequence[Polynomial]

    def element(self, subscripts: Sequence[Polynomial]) -> Polynomial:
        _require(len(subscripts) == len(self.strides))
        return sum((each * stride for each, stride in zip(subscripts, self.strides, strict=True)), self.offset)


Placements = dict[SSAValue, Placement]


def placements_in(graph: GraphOp) -> Placements:
    """Of each memref that has one."""
    placements, question_marks = Placements(), defaultdict(list)
    for _, value, attributes in graph.inputs:
        position = integer_of(attributes.get(marks.ARGUMENT))
        if marks.DYNAMIC in attributes:
            question_marks[position].append(value)
        elif marks.SERVICE in attributes:
            placements[value] = Placement(value, ZERO, [], [ONE])  # what a pointer reaches has no size
        elif is_memory(value.type):
            with suppress(NotPolynomialError):
                placements[value] = _of_root(value, question_marks[position])
    for op in nested_ops(graph):
        with suppress(NotPolynomialError):
            if isinstance(op, (*ALLOCATIONS, memref.GetGlobalOp)):
                placements[op.results[0]] = _of_root(op.results[0], op.operands)
            elif isinstance(op, DistinctObjectsOp):
                pairs = zip(op.results, op.operands, strict=True)
                placements |= {view: placements[each] for view, each in pairs if each in placements}
            elif isinstance(op, VIEWS) and op.operands[0] in placements:
                placements[op.results[0]] = _of_view(op, placements[op.operands[0]])
    return placements


def measured(op: Operation, placements: Placements) -> Iterable[tuple[SSAValue, Polynomial]]:
    """Those of its results that are an offset, a size or a stride of a memref."""
    source = placements.get(op.operands[0]) if op.operands else None
    if source and isinstance(op, memref.ExtractStridedMetaDataOp) and len(source.sizes) == len(source.strides):
        return zip(op.results[1:], (source.offset, *source.sizes, *source.strides), strict=False)
    if source and isinstance(op, memref.DimOp) and (axis := literal(op.index)) in range(len(source.sizes)):
        return [(op.result, source.sizes[axis or 0])]
    return []


def _of_root(root: SSAValue, question_marks: Sequence[SSAValue]) -> Placement:
    shape, given = shape_of(root.type), iter(question_marks)
    if shape is None or shape.numbers.count(None) != len(question_marks):
        raise NotPolynomialError
    *numbers, offset = [Polynomial.of(next(given) if number is None else number) for number in shape.numbers]
    sizes, strides = numbers[: len(shape.sizes)], numbers[len(shape.sizes) :]
    return Placement(root, offset, sizes, _row_major(sizes, ONE) if shape.strides is None else strides)


def _of_view(op: Operation, source: Placement) -> Placement:
    """Of the first result of one of `VIEWS`."""
    root, offset, sizes, strides = source
    shape = shape_of(op.results[0].type)
    if isinstance(op, memref.ExtractStridedMetaDataOp):
        return Placement(root, ZERO, [], [])
    if isinstance(op, memref.ReinterpretCastOp):
        offset = sum(_mixed(op.static_offsets, op.offsets), ZERO)
        sizes, strides = _mixed(op.static_sizes, op.sizes), _mixed(op.static_strides, op.strides)
    elif isinstance(op, memref.SubviewOp) and shape:
        offset, steps = source.element(_mixed(op.static_offsets, op.offsets)), _mixed(op.static_strides, op.strides)
        sizes = _mixed(op.static_sizes, op.sizes)
        _require(len(sizes) == len(steps) == len(strides))
        kept = _kept(op.static_sizes.get_values(), shape.sizes)
        sizes, strides = [sizes[axis] for axis in kept], [steps[axis] * strides[axis] for axis in kept]
    elif isinstance(op, memref.CollapseShapeOp):
        groups = [[axis.value.data for axis in group] for group in op.reassociation]
        _require(all(group and set(group) <= set(range(len(sizes))) for group in groups))
        strides = [strides[max(group, key=lambda axis: (sizes[axis] != ONE, axis))] for group in groups]
        sizes = [prod((sizes[axis] for axis in group), start=ONE) for group in groups]
    elif isinstance(op, memref.ExpandShapeOp):
        sizes = _mixed(op.static_output_shape, op.output_shape)
        groups = [[axis.value.data for axis in group] for group in op.reassociation]
        _require(len(groups) == len(strides) and all(set(group) <= set(range(len(sizes))) for group in groups))
        parts = (_row_major([sizes[axis] for axis in group], last) for group, last in zip(groups, strides, strict=True))
        strides = [stride for part in parts for stride in part] or [ONE] * len(sizes)
    if shape:  # the type has the last word, as in `lower`
        _require(len(shape.sizes) == len(sizes) == len(strides))
        sizes, strides = _stated_or(shape.sizes, sizes), _stated_or(stated_strides(shape), strides)
    return Placement(root, offset, sizes, strides)


def _require(fits: bool) -> None:
    if not fits:
        raise NotPolynomialError


def _mixed(static: DenseArrayBase[IntegerType], dynamic: Sequence[SSAValue]) -> list[Polynomial]:
    _require(static.get_values().count(DYNAMIC_INDEX) == len(dynamic))
    return [*map(Polynomial.of, mixed(static.get_values(), dynamic))]


def _row_major(sizes: Sequence[Polynomial], innermost: Polynomial) -> list[Polynomial]:
    return [prod(sizes[axis + 1 :], start=innermost) for axis in range(len(sizes))]


def _kept(sizes: Sequence[int], wanted: Sequence[int | None]) -> list[int]:
    """A subview may drop dimensions of size one. Which of several it drops makes no difference to an address."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if size != 1 or wanted[len(kept) : len(kept) + 1] == (1,):
            kept.append(axis)
    return kept


def _stated_or(stated: Sequence[int | None], derived: Sequence[Polynomial]) -> list[Polynomial]:
    return [other if number is None else Polynomial.of(number) for number, other in zip(stated, derived, strict=True)]
