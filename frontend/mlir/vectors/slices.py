"""Takes a vector apart along some axes of an iteration space, into vectors that span the others."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import dropwhile, product

from xdsl.dialects.builtin import DenseArrayBase, VectorType, i64
from xdsl.ir import Attribute, SSAValue

from loomlog.dialect.types import element_of, lane_shape
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions.vector import BroadcastOp, ExtractOp, InsertOp, ShapeCastOp, TransposeOp, VectorOp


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


def stacked(builder: Builder, parts: Sequence[SSAValue]) -> SSAValue:
    """Along a new first dimension."""
    type = VectorType(element_of(parts[0].type), [len(parts), *lane_shape(parts[0].type)])
    whole = _made(builder, BroadcastOp, parts[:1], type)
    for position, part in enumerate(parts[1:], 1):
        whole = _made(builder, InsertOp, [part, whole], type, [position])
    return whole
