"""The ops of `vector` that cut vectors up, and put the pieces together."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import ArrayAttr, VectorType
from xdsl.ir import Attribute
from xdsl.parser import Parser

from loomlog.dialect.syntax import integer_of, parse_operands, require
from loomlog.dialect.types import element_of, lane_shape
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.vector import MAX_LANES, PickOp, Types, VectorOp, lane_count, lanes_at
from loomlog.frontend.mlir.shapes import row_major


class _SliceOp(PickOp):
    """Its strides can only be 1."""

    def _list(self, name: str) -> list[int]:
        listed = self.properties.get(name)
        numbers = [integer_of(each) for each in listed] if isinstance(listed, ArrayAttr) else [None]
        require(None not in numbers, f"requires attribute '{name}'")
        return [number or 0 for number in numbers]

    def _covered(self, part: Attribute, whole: Attribute) -> list[int]:
        """The lanes of `whole` that `part` takes up."""
        strides, sizes = row_major(lane_shape(whole)), lane_shape(part)
        first = sum(offset * stride for offset, stride in zip(self._list("offsets"), strides, strict=False))
        return [first + lane for lane in lanes_at(sizes, strides[len(strides) - len(sizes) :])]

    def _require_inside(self, part: Attribute, whole: Attribute) -> None:
        shape, offsets = lane_shape(whole), self._list("offsets")
        sizes = (1,) * (len(shape) - len(lane_shape(part))) + lane_shape(part)
        are_vectors = isinstance(part, VectorType) and isinstance(whole, VectorType)
        fits = are_vectors and element_of(part) == element_of(whole) and len(offsets) <= len(sizes) == len(shape)
        inside = (0 <= offset <= extent - size for offset, size, extent in zip(offsets, sizes, shape, strict=False))
        require(fits and all(inside), f"cannot find a '{part}' there in '{whole}'")
        require(set(self._list("strides")) <= {1}, "needs strides of 1")


class ExtractSliceOp(_SliceOp):
    name = "vector.extract_strided_slice"
    separator, inherent = "to", ("offsets", "sizes", "strides")

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        return written[:1], written[1:]

    def picks(self) -> list[int]:
        return self._covered(self.results[0].type, self.operands[0].type)

    def verify_(self) -> None:
        super().verify_()
        (whole, part), sizes = self.written_types(), self._list("sizes")
        require(len(sizes) == len(self._list("offsets")), "needs a size for each offset")
        require(lane_shape(part) == (*sizes, *lane_shape(whole)[len(sizes) :]), "has the wrong result shape")
        self._require_inside(part, whole)


class InsertSliceOp(_SliceOp):
    name = "vector.insert_strided_slice"
    separator, inherent = "into", ("offsets", "strides")

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        return written, written[1:]

    def picks(self) -> list[int]:
        part, whole = self.operand_types
        inserted = {lane: pick for pick, lane in enumerate(self._covered(part, whole))}
        return [inserted.get(lane, len(inserted) + lane) for lane in range(lane_count(whole))]

    def verify_(self) -> None:
        super().verify_()
        part, whole = self.operand_types
        require(len(self._list("offsets")) == len(lane_shape(whole)), "needs an offset for each dimension")
        self._require_inside(part, whole)


class _ArrowOp(VectorOp):
    """`%operands : TYPE -> TYPE`, of which one is twice as long in its last dimension."""

    separator: ClassVar[str] = "->"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, named, attributes = parser.pos, parse_operands(parser), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source = parser.parse_type()
        parser.parse_punctuation("->")
        taken, given = cls.types([source, parser.parse_type()], len(named), [])
        operands = parser.resolve_operands(named, taken, position)
        return cls.create(operands=operands, result_types=given, attributes=attributes)

    @staticmethod
    def require_half(half: Attribute, whole: Attribute) -> None:
        *rows, length = lane_shape(half) or (1,)
        fits = isinstance(half, VectorType) and element_of(half) == element_of(whole)
        require(fits and lane_shape(whole) == (*rows, 2 * length), f"needs a '{half}' to be half of a '{whole}'")


class InterleaveOp(_ArrowOp, PickOp):
    name = "vector.interleave"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        cls.require_half(*written)
        return [written[0]] * 2, written[1:]

    def picks(self) -> list[int]:
        count = lane_count(self.operands[0].type)
        return lanes_at((count, 2), (1, count))


class DeinterleaveOp(_ArrowOp):
    name = "vector.deinterleave"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        cls.require_half(written[1], written[0])
        return written[:1], [written[1]] * 2


class ToElementsOp(VectorOp):
    name = "vector.to_elements"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        require(isinstance(written[0], VectorType), "takes a vector")
        require(lane_count(written[0]) <= MAX_LANES, f"takes at most {MAX_LANES:,} lanes")
        return written[:1], [element_of(written[0])] * lane_count(written[0])

    def written_types(self) -> Types:
        return self.operand_types


OPS: list[type[ComputeOp]] = [ExtractSliceOp, InsertSliceOp, InterleaveOp, DeinterleaveOp, ToElementsOp]
