"""What a memref's type says about where its elements are."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Attribute
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
)


class Shape(NamedTuple):
    """None stands for a `?`. `strides` is itself None for the row-major layout."""

    sizes: tuple[int | None, ...]
    strides: tuple[int | None, ...] | None = None
    offset: int | None = 0

    @property
    def numbers(self) -> list[int | None]:
        """In the order in which the type writes them."""
        return [*self.sizes, *(self.strides or ()), self.offset]


def shape_of(memory: Attribute) -> Shape | None:
    """None if the memref is unranked, or its layout is not strided."""
    if not isinstance(memory, MemRefType):
        return None
    sizes = tuple(None if size == DYNAMIC_INDEX else size for size in memory.get_shape())
    layout = memory.layout
    if isinstance(layout, NoneAttr) or layout == AffineMapAttr(AffineMap.identity(len(sizes))):
        return Shape(sizes)
    if isinstance(layout, StridedLayoutAttr) and len(layout.strides) == len(sizes):
        return Shape(sizes, tuple(layout.get_strides()), layout.get_offset())
    if isinstance(layout, AffineMapAttr) and len(layout.data.results) == 1 and layout.data.num_dims == len(sizes):
        terms = _linear(layout.data.results[0], len(sizes))
        return Shape(sizes, tuple(terms[:-1]), terms[-1]) if terms else None
    return None


def question_marks(memory: Attribute) -> int:
    shape = shape_of(memory)
    return shape.numbers.count(None) if shape else 0


def _linear(expression: AffineExpr, rank: int) -> list[int] | None:
    """The coefficient of each dimension, then the constant."""
    match expression:
        case AffineConstantExpr():
            return [*[0] * rank, expression.value]
        case AffineDimExpr():
            return [int(position == expression.position) for position in range(rank + 1)]
        case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Add | AffineBinaryOpKind.Mul):
            left, right = _linear(expression.lhs, rank), _linear(expression.rhs, rank)
            if left and right and expression.kind == AffineBinaryOpKind.Add:
                return [a + b for a, b in zip(left, right, strict=True)]
            if left and right and not (any(left[:-1]) and any(right[:-1])):
                factor, terms = (left[-1], right) if any(right[:-1]) else (right[-1], left)
                return [factor * term for term in terms]
    return None


def resolved(shape: Shape, given: Iterable[int]) -> tuple[list[int], list[int], int]:
    """The sizes, strides and offset, with the next of `given` for each `?`."""
    remaining = iter(given)
    *numbers, offset = [next(remaining) if number is None else number for number in shape.numbers]
    sizes = numbers[: len(shape.sizes)]
    return sizes, row_major(sizes) if shape.strides is None else numbers[len(sizes) :], offset


def row_major(sizes: Sequence[int]) -> list[int]:
    return [prod(sizes[position + 1 :]) for position in range(len(sizes))]


def stated_strides(shape: Shape) -> Sequence[int | None]:
    """None for each that the type leaves open."""
    if shape.strides is not None:
        return shape.strides
    strides = row_major([size or 0 for size in shape.sizes])
    return [None if None in shape.sizes[axis + 1 :] else stride for axis, stride in enumerate(strides)]


def static_strides(memory: Attribute) -> list[int] | None:
    """None unless the type says them all."""
    shape = shape_of(memory)
    return None if shape is None or None in stated_strides(shape) else resolved(shape, repeat(0))[1]


def footprint(shape: Shape, given: Iterable[int]) -> int:
    """How many elements the storage must have."""
    sizes, strides, offset = resolved(shape, given)
    reach = sum(max(0, (size - 1) * stride) for size, stride in zip(sizes, strides, strict=True))
    return offset + reach + 1 if all(sizes) else 0
