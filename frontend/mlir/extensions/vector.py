"""The ops of `vector` that make vectors and move their lanes about. Lanes are numbered row-major."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, VectorType, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import (
    integers_of,
    mixed,
    parse_mixed,
    parse_types,
    print_mixed,
    print_operands,
    require,
)
from loomlog.dialect.types import element_of, lane_shape, shaped_like
from loomlog.frontend.mlir.extensions.compute import FLOAT, ComputeOp, ReshapeOp
from loomlog.frontend.mlir.shapes import row_major

MAX_LANES = 4096

Types = Sequence[Attribute]
_INDEX = IndexType()


def lane_count(type: Attribute) -> int:
    return prod(lane_shape(type))


def lanes_at(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """For each lane of a vector of this shape, the sum of its subscripts times `strides`."""
    axes = [[index * stride for index in range(size)] for size, stride in zip(shape, strides, strict=True)]
    return [sum(terms) for terms in product(*axes)]


class VectorOp(ComputeOp):
    """`%operands [LIST] : TYPE separator TYPE`, each op having some of that."""

    LIST: ClassVar[str | None] = None  # the property behind the square brackets
    LIST_LEAD: ClassVar[str] = " "

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        """Those of its operands, apart from any in the list, and of its results."""
        raise NotImplementedError

    def written_types(self) -> Types:
        return [self.operands[0].type, self.results[0].type] if self.separator != "," else self.result_types

    @property
    def numbers(self) -> list[int]:
        return integers_of(self.properties.get(self.LIST or "")) or []

    @property
    def plain_operands(self) -> Sequence[SSAValue]:
        return self.operands[: len(self.operands) - self.numbers.count(DYNAMIC_INDEX)]

    @property
    def listed(self) -> list[int | SSAValue]:
        return mixed(self.numbers, self.operands[len(self.plain_operands) :])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, named = parser.pos, []
        while operand := parser.parse_optional_unresolved_operand():
            named.append(operand)
            if not parser.parse_optional_punctuation(","):
                break
        numbers, dynamic = parse_mixed(parser, parser.Delimiter.SQUARE) if cls.LIST else ([], [])
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        written = parse_types(parser)
        if cls.separator != ",":
            parser.parse_keyword(cls.separator)
            written.append(parser.parse_type())
        taken, given = cls.types(written, len(named), numbers)
        return cls.create(
            operands=[*parser.resolve_operands(named, taken, position), *dynamic],
            result_types=given,
            properties={cls.LIST: DenseArrayBase.from_list(i64, numbers)} if cls.LIST else {},
            attributes=attributes,
        )

    def print_head(self, printer: Printer) -> None:
        print_operands(printer, self.plain_operands)
        if self.LIST:
            printer.print_string(self.LIST_LEAD)
            print_mixed(printer, self.listed)

    def shown_properties(self) -> Sequence[str]:
        return self.inherent

    def verify_(self) -> None:
        require(not self.LIST or self.LIST in self.properties, f"requires attribute '{self.LIST}'")
        taken, given = self.types(self.written_types(), len(self.plain_operands), self.numbers)
        fits = (*taken, *[_INDEX] * self.numbers.count(DYNAMIC_INDEX)) == self.operand_types
        require(fits and tuple(given) == self.result_types, "has operand and result types that do not fit")


class PickOp(VectorOp):
    def picks(self) -> list[int]:
        """For each lane of the results, its place among all lanes of the operands. Poison has -1."""
        return list(range(sum(map(lane_count, self.result_types))))


class BroadcastOp(PickOp):
    name = "vector.broadcast"
    separator = "to"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        source, target = written
        pairs = zip(lane_shape(source)[::-1], lane_shape(target)[::-1], strict=False)
        fits = len(lane_shape(source)) <= len(lane_shape(target)) and all(a in (1, b) for a, b in pairs)
        require(fits and element_of(source) == element_of(target), f"cannot broadcast '{source}' to '{target}'")
        return [source], [target]

    def picks(self) -> list[int]:
        source, target = map(lane_shape, self.written_types())
        strides = [stride * (size > 1) for size, stride in zip(source, row_major(source), strict=True)]
        return lanes_at(target, [0] * (len(target) - len(source)) + strides)


class ShapeCastOp(PickOp):
    name = "vector.shape_cast"
    separator = "to"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        require(len({(lane_count(type), element_of(type)) for type in written}) == 1, "must keep the lanes")
        return written[:1], written[1:]


class TransposeOp(PickOp):
    name = "vector.transpose"
    separator, LIST, LIST_LEAD = "to", "permutation", ", "

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        shape = lane_shape(written[0])
        require(sorted(listed) == list(range(len(shape))), "needs a permutation of its dimensions")
        require(lane_shape(written[1]) == tuple(shape[axis] for axis in listed), "has the wrong result shape")
        return written[:1], [shaped_like(written[1], element_of(written[0]))]

    def picks(self) -> list[int]:
        strides = row_major(lane_shape(self.operands[0].type))
        return lanes_at(lane_shape(self.results[0].type), [strides[axis] for axis in self.numbers])


class ShuffleOp(PickOp):
    name = "vector.shuffle"
    LIST = "mask"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        rows = {(lane_shape(type)[1:], element_of(type)) for type in written}
        require(len(written) == 2 and len(rows) == 1, "needs two vectors that differ only in their first dimension")
        ((row, element),) = rows
        count = sum(map(lane_count, written)) // prod(row)
        require(listed and all(-1 <= index < count for index in listed), "has a mask index that is out of range")
        return written, [VectorType(element, [len(listed), *row])]

    def written_types(self) -> Types:
        return self.operand_types

    def picks(self) -> list[int]:
        row = lane_count(self.results[0].type) // len(self.numbers)
        return [max(-1, index * row + lane) for index in self.numbers for lane in range(row)]


class FromElementsOp(PickOp):
    name = "vector.from_elements"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        require(lane_count(written[0]) == operands, "needs one operand for each lane")
        return [element_of(written[0])] * operands, written


class PartOp(VectorOp):
    """Its list names a lane, or a run of lanes, of its last plain operand."""

    LIST: ClassVar[str] = "static_position"

    @property
    def strides(self) -> list[int]:
        return row_major(lane_shape(self.plain_operands[-1].type))[: len(self.numbers)]

    @staticmethod
    def require_part(part: Attribute, whole: Attribute, position: Sequence[int]) -> None:
        shape = lane_shape(whole)
        fits = isinstance(whole, VectorType) and len(position) <= len(shape) and element_of(part) == element_of(whole)
        require(fits and lane_shape(part) == shape[len(position) :], f"cannot find a '{part}' there in '{whole}'")
        inside = (index == DYNAMIC_INDEX or -1 <= index < size for index, size in zip(position, shape, strict=False))
        require(all(inside), "has a position outside the vector")


class ExtractOp(PartOp):
    name = "vector.extract"
    separator, LIST_LEAD = "from", ""

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        cls.require_part(written[0], written[1], listed)
        return written[1:], written[:1]

    def written_types(self) -> Types:
        return super().written_types()[::-1]


class InsertOp(PartOp):
    name = "vector.insert"
    separator = "into"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        cls.require_part(written[0], written[1], listed)
        return written, written[1:]


class StepOp(VectorOp):
    name = "vector.step"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        require(len(lane_shape(written[0])) == 1, "gives a vector of rank 1")
        return [], [shaped_like(written[0], _INDEX)]


class CreateMaskOp(VectorOp):
    name = "vector.create_mask"

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        require(operands + len(listed) == max(1, len(lane_shape(written[0]))), "needs one size for each dimension")
        return [_INDEX] * operands, [shaped_like(written[0])]


class ConstantMaskOp(CreateMaskOp):
    name = "vector.constant_mask"
    LIST = "mask_dim_sizes"


class BitcastOp(ReshapeOp):
    name = "vector.bitcast"
    meaning = "bitcast"


class FmaOp(ComputeOp):
    name = "vector.fma"
    meaning, arity, takes = "fma", 3, FLOAT


OPS: list[type[ComputeOp]] = [
    *(BroadcastOp, ShapeCastOp, TransposeOp, ShuffleOp, FromElementsOp, ExtractOp, InsertOp),
    *(StepOp, CreateMaskOp, ConstantMaskOp, BitcastOp, FmaOp),
]
