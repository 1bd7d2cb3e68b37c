"""Takes a vector apart along some axes of an iteration space, into vectors that span the others."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import dropwhile, product
from typing import NamedTuple

from xdsl.dialects.builtin import DenseArrayBase, VectorType, i64
from xdsl.ir import Attribute, SSAValue

from loomlog.dialect.types import element_of, lane_shape
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.expansions import loop
from loomlog.frontend.mlir.extensions.vector import (
    BroadcastOp,
    ExtractOp,
    InsertOp,
    ShapeCastOp,
    ShuffleOp,
    TransposeOp,
    VectorOp,
)


class Spanning(NamedTuple):
    value: SSAValue
    axes: Sequence[int]  # the one that each of its dimensions runs along


def _made(
    builder: Builder, kind: type[VectorOp], operands: Sequence[SSAValue], type: Attribute, listed: Sequence[int] = ()
) -> SSAValue:
    properties = {kind.LIST: DenseArrayBase.from_list(i64, listed)} if kind.LIST else {}
    return builder.add(kind, operands, [type], properties).results[0]


def reshaped(builder: Builder, value: SSAValue, shape: Sequence[int]) -> SSAValue:
    """The same lanes. A scalar has one."""
    type = VectorType(element_of(value.type), shape)
    kind = ShapeCastOp if isinstance(value.type, VectorType) else BroadcastOp
    return value if value.type == type else _made(builder, kind, [value], type)


def transposed(builder: Builder, value: SSAValue, permutation: Sequence[int]) -> SSAValue:
    if list(permutation) == sorted(permutation):
        return value
    type = VectorType(element_of(value.type), [lane_shape(value.type)[axis] for axis in permutation])
    return _made(builder, TransposeOp, [value], type, permutation)


def slices(
    builder: Builder,
    value: SSAValue,
    axes: Sequence[int],
    walked: Sequence[int],
    kept: Sequence[int],
    extents: Sequence[int],
) -> Iterator[SSAValue]:
    """For each point of the `walked` axes, row-major, what `value` has there at all points of the `kept` ones.

    The dimensions of `value` run along `axes`, and it repeats along the others. With none kept it gives scalars.
    """
    element, own = element_of(value.type), [axis for axis in walked if axis in axes]
    whole = transposed(builder, value, [axes.index(axis) for axis in (*own, *kept) if axis in axes])
    shape = [*dropwhile(lambda size: size is None, (extents[axis] if axis in axes else None for axis in kept))]
    part = [size or 1 for size in shape]  # a broadcast adds the first dimensions itself
    if None in shape:
        whole = reshaped(builder, whole, [*(extents[axis] for axis in own), *part])
    wanted = VectorType(element, [extents[axis] for axis in kept]) if kept else element

    @cache
    def at(*position: int) -> SSAValue:
        type = VectorType(element, part) if part else element
        piece = whole if whole.type == type else _made(builder, ExtractOp, [whole], type, position)
        return piece if type == wanted else _made(builder, BroadcastOp, [piece], wanted)

    for point in product(*(range(extents[axis]) for axis in walked)):
        yield at(*(index for index, axis in zip(point, walked, strict=True) if axis in axes))


def walk(
    builder: Builder,
    taken: Sequence[Spanning],
    axis: int,
    start: SSAValue,
    step: Callable[[Builder, SSAValue, Sequence[Spanning]], SSAValue],
) -> SSAValue:
    """A loop along `axis`, which gives `step` the value so far, and the slice of each of `taken`.

    It rotates the vectors, as a slice at a position that is computed would be far more code.
    """
    rotating = {
        number: transposed(builder, value, sorted(range(len(axes)), key=lambda own: axes[own] != axis))
        for number, (value, axes) in enumerate(taken)
        if axis in axes
    }
    count = lane_shape(next(iter(rotating.values())).type)[0]

    def body(inner: Builder, _: SSAValue, total: SSAValue, *wholes: SSAValue) -> list[SSAValue]:
        parts = [*taken]
        for number, whole in zip(rotating, wholes, strict=True):
            axes = range(len(shape := lane_shape(whole.type)))
            first = next(slices(inner, whole, axes, axes[:1], axes[1:], shape))
            parts[number] = Spanning(first, [other for other in taken[number].axes if other != axis])
        rotated = (_made(inner, ShuffleOp, [whole, whole], whole.type, [*range(1, count), 0]) for whole in wholes)
        return [step(inner, total, parts), *rotated]

    return loop(builder, [*map(builder.index, (0, count, 1))], [start, *rotating.values()], body)[0]


def stacked(builder: Builder, parts: Sequence[SSAValue]) -> SSAValue:
    """Along a new first dimension."""
    type = VectorType(element_of(parts[0].type), [len(parts), *lane_shape(parts[0].type)])
    whole = _made(builder, BroadcastOp, parts[:1], type)
    for position, part in enumerate(parts[1:], 1):
        whole = _made(builder, InsertOp, [part, whole], type, [position])
    return whole
