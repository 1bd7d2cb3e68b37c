"""The ops of `vector` that combine lanes, by one of its kinds of reduction."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    IntegerType,
    StringAttr,
    VectorType,
    i64,
)
from xdsl.ir import Attribute, Data
from xdsl.ir.affine import AffineDimExpr
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser, Parser, UnresolvedOperand
from xdsl.printer import Printer

from loomlog.dialect.syntax import (
    integer_of,
    integers_of,
    listed,
    parse_choice,
    parse_operands,
    parse_types,
    print_attributes,
    print_operands,
    print_tail,
    require,
)
from loomlog.dialect.types import element_of, is_integer_like, lane_shape
from loomlog.frontend.mlir.extensions.compute import FASTMATH, ComputeOp, FastMathAttr
from loomlog.frontend.mlir.extensions.vector import Types, VectorOp

COMBINATIONS = (
    *("add", "mul", "and", "or", "xor", "minui", "minsi", "maxui", "maxsi"),
    *("minnumf", "maxnumf", "minimumf", "maximumf"),
)
_KIND, _MAPS, _ITERATORS, _AXES = "kind", "indexing_maps", "iterator_types", "reduction_dims"


class _WordAttr(Data[str]):
    WORDS: ClassVar[tuple[str, ...]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return cls.WORDS[parse_choice(parser, cls.WORDS)]

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class CombinationAttr(_WordAttr):
    name = "vector.kind"
    WORDS = COMBINATIONS


@irdl_attr_definition
class IteratorAttr(_WordAttr):
    name = "vector.iterator_type"
    WORDS = ("parallel", "reduction")


def _shaped(element: Attribute, shape: Sequence[int]) -> Attribute:
    return VectorType(element, shape) if shape else element


class CombiningOp(VectorOp):
    @property
    def combination(self) -> str:
        kind = self.properties.get(_KIND, CombinationAttr("add"))
        require(isinstance(kind, CombinationAttr), f"has an invalid '{_KIND}'")
        assert isinstance(kind, CombinationAttr)
        return kind.data

    @property
    def extents(self) -> Sequence[int]:
        """Of the space that it iterates over, which is the shape of its mask."""
        return lane_shape(self.operands[0].type)

    @classmethod
    def parse_kind(cls, parser: Parser) -> tuple[dict[str, Attribute], list[UnresolvedOperand]]:
        """`<kind>, %operands`"""
        kind = CombinationAttr(CombinationAttr.parse_parameter(parser))
        parser.parse_punctuation(",")
        return {_KIND: kind}, parse_operands(parser)

    def print_kind(self, printer: Printer) -> None:
        printer.print_string(f" <{self.combination}>,")
        print_operands(printer, self.operands)

    def verify_(self) -> None:
        super().verify_()
        kind, lane = self.combination, element_of(self.results[0].type)
        fits = isinstance(lane, AnyFloat) if kind.endswith("f") else is_integer_like(lane)
        require(fits or (kind in ("add", "mul") and isinstance(lane, AnyFloat)), f"cannot take '{kind}' of this type")


class ReductionOp(CombiningOp):
    name = "vector.reduction"
    separator = "into"
    inherent = (_KIND, FASTMATH)

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        fits = isinstance(written[0], VectorType) and len(lane_shape(written[0])) <= 1 and operands <= 2
        require(fits, "takes a vector of rank 1, and perhaps a start")
        lane = element_of(written[0])
        return [written[0], *[lane] * (operands - 1)], [lane]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, (properties, named) = parser.pos, cls.parse_kind(parser)
        if parser.parse_optional_keyword(FASTMATH):
            properties[FASTMATH] = FastMathAttr.new(FastMathAttr.parse_parameter(parser))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        taken, _ = cls.types([parser.parse_type()], len(named), [])
        parser.parse_keyword("into")
        operands, result = parser.resolve_operands(named, taken, position), parser.parse_type()
        return cls.create(operands=operands, result_types=[result], properties=properties, attributes=attributes)

    def print_head(self, printer: Printer) -> None:
        self.print_kind(printer)
        printer.print_string(f" {FASTMATH}<{','.join(names)}>" if (names := self.flag_names(FASTMATH)) else "")

    def shown_properties(self) -> Sequence[str]:
        return ()

    def verify_(self) -> None:
        require(_KIND in self.properties, f"requires attribute '{_KIND}'")
        super().verify_()


class MultiReductionOp(CombiningOp):
    name = "vector.multi_reduction"
    separator = "to"
    inherent = (_KIND, _AXES)

    @property
    def axes(self) -> list[int]:
        return sorted(integers_of(self.properties.get(_AXES)) or [])

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        return written, written[1:]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, (properties, named) = parser.pos, cls.parse_kind(parser)
        attributes = parser.parse_optional_attr_dict()
        axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        properties[_AXES] = DenseArrayBase.from_list(i64, axes)
        parser.parse_punctuation(":")
        source = parser.parse_type()
        parser.parse_keyword("to")
        operands = parser.resolve_operands(named, [source, result := parser.parse_type()], position)
        return cls.create(operands=operands, result_types=[result], properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        self.print_kind(printer)
        print_attributes(printer, self)
        source, result = self.written_types()
        printer.print_string(f" {integers_of(self.properties[_AXES])} : {source} to {result}")

    def verify_(self) -> None:
        super().verify_()
        (source, result), axes = self.written_types(), self.axes
        require(self.properties.keys() >= {_KIND, _AXES}, f"requires attributes '{_KIND}' and '{_AXES}'")
        fits = self.extents and len(set(axes)) == len(axes) and set(axes) <= set(range(len(self.extents)))
        require(fits, "needs different dimensions of its vector")
        kept = [size for axis, size in enumerate(self.extents) if axis not in axes]
        require((element_of(result), [*lane_shape(result)]) == (element_of(source), kept), "has the wrong result type")


class ScanOp(CombiningOp):
    name = "vector.scan"
    inherent = (_KIND, "inclusive", "reduction_dim")

    @property
    def axis(self) -> int:
        return integer_of(self.properties["reduction_dim"]) or 0

    @property
    def is_inclusive(self) -> bool:
        return bool(integer_of(self.properties["inclusive"]))

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        return written, written

    def written_types(self) -> Types:
        return self.operand_types

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, (properties, named) = parser.pos, cls.parse_kind(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operands = parser.resolve_operands(named, types := parse_types(parser), position)
        return cls.create(operands=operands, result_types=types, properties=properties, attributes=attributes)

    def print_head(self, printer: Printer) -> None:
        self.print_kind(printer)

    def shown_properties(self) -> Sequence[str]:
        return self.inherent[1:]

    def verify_(self) -> None:
        require(self.properties.keys() >= set(self.inherent), "requires a kind, 'inclusive' and 'reduction_dim'")
        require(len(self.operands) == 2 and self.axis in range(len(self.extents)), "needs a dimension of its vector")
        super().verify_()
        (source, start), kept = self.operand_types, [*self.extents]
        del kept[self.axis]
        require(start == VectorType(element_of(source), kept), "has an initial value of the wrong type")


class ProductOp(CombiningOp):
    """Multiplies its first two operands, and combines the products with the third."""

    @property
    def operand_axes(self) -> list[list[int]]:
        """For each dimension of the two factors and of the result, the axis of `extents` that it runs along."""
        raise NotImplementedError


class OuterProductOp(ProductOp):
    name = "vector.outerproduct"
    inherent = (_KIND,)

    @property
    def extents(self) -> Sequence[int]:
        return lane_shape(self.results[0].type)

    @property
    def operand_axes(self) -> list[list[int]]:
        axes = [*range(len(self.extents))]
        return [axes[:1], axes[1:], axes]

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        require(len(written) == 2 and operands in (2, 3), "takes two factors, and perhaps an accumulator")
        left, right = written
        fits = len(lane_shape(left)) == 1 and right == _shaped(element_of(left), lane_shape(right)[:1])
        require(fits, "takes a vector of rank 1, and another or a scalar")
        result = VectorType(element_of(left), lane_shape(left) + lane_shape(right))
        return [left, right, result][:operands], [result]

    def written_types(self) -> Types:
        return self.operand_types[:2]

    def shown_properties(self) -> Sequence[str]:
        return self.inherent[: len(self.operands) - 2]


class ContractOp(ProductOp):
    name = "vector.contract"
    inherent = (_MAPS, _ITERATORS, _KIND)

    def _entries(self, name: str, kind: type[Data[Any]]) -> list[Any]:
        entries = self.properties.get(name)
        fits = isinstance(entries, ArrayAttr) and all(isinstance(entry, kind) for entry in entries)
        require(fits, f"requires attribute '{name}'")
        assert isinstance(entries, ArrayAttr)
        return [entry.data for entry in entries]

    @property
    def operand_axes(self) -> list[list[int]]:
        maps = self._entries(_MAPS, AffineMapAttr)
        return [[each.position if isinstance(each, AffineDimExpr) else -1 for each in map.results] for map in maps]

    @property
    def extents(self) -> Sequence[int]:
        return [size for _, size in sorted(self._sizes(self.operand_types))]

    def _sizes(self, types: Types) -> set[tuple[int, int]]:
        pairs = zip(self.operand_axes, types, strict=False)
        return {size for axes, type in pairs for size in zip(axes, lane_shape(type), strict=False)}

    @classmethod
    def types(cls, written: Types, operands: int, listed: Sequence[int]) -> tuple[Types, Types]:
        require(len(written) == 3, "takes two factors and an accumulator")
        return written, written[2:]

    def written_types(self) -> Types:
        return self.operand_types

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, traits = parser.pos, parser.parse_attribute()
        if not isinstance(traits, DictionaryAttr):
            parser.raise_error(f"expected a dictionary with '{_MAPS}' and '{_ITERATORS}'", position)
        position, named, attributes = parser.pos, parse_operands(parser), parser.parse_optional_attr_dict()
        attributes = {_KIND: CombinationAttr("add"), **traits.data, **attributes}
        if isinstance(words := attributes.get(_ITERATORS), ArrayAttr):
            iterators = [IteratorAttr(word.data) if isinstance(word, StringAttr) else word for word in words]
            attributes[_ITERATORS] = ArrayAttr(iterators)
        parser.parse_punctuation(":")
        factors = parse_types(parser)
        parser.parse_keyword("into")
        operands = parser.resolve_operands(named, [*factors, result := parser.parse_type()], position)
        return cls.create(operands=operands, result_types=[result], attributes=attributes)

    def print(self, printer: Printer) -> None:
        words = ArrayAttr([StringAttr(word) for word in self._entries(_ITERATORS, IteratorAttr)])
        printer.print_op_attributes(dict(sorted((self.properties | {_ITERATORS: words}).items())))
        print_operands(printer, self.operands)
        print_tail(printer, self, self.operand_types[:2])
        printer.print_string(f" into {self.results[0].type}")

    def verify_(self) -> None:
        super().verify_()
        iterators, types, all_axes = self._entries(_ITERATORS, IteratorAttr), self.operand_types, self.operand_axes
        ranks = [len(lane_shape(type)) for type in types]
        fits = [len(set(axes)) for axes in all_axes] == [len(axes) for axes in all_axes] == ranks
        require(fits, "needs a map for each operand, with a different dimension for each of that operand's")
        for sizes in (self._sizes(types[:2]), self._sizes(types)):
            fits = sorted(axis for axis, _ in sizes) == [*range(len(iterators))]
            require(fits, "needs one extent for each iterator, which a factor has")
        wanted = ["parallel" if axis in all_axes[2] else "reduction" for axis in range(len(iterators))]
        require(iterators == wanted, "needs a result with just the parallel dimensions")
        *factors, lane = map(element_of, types)
        require(all(_widens(factor, lane) for factor in factors), f"cannot widen '{listed(factors)}' to '{lane}'")


def _widens(source: Attribute, target: Attribute) -> bool:
    if isinstance(source, AnyFloat) and isinstance(target, AnyFloat):
        return source == target or source.bitwidth < target.bitwidth
    if isinstance(source, IntegerType) and isinstance(target, IntegerType):
        return source.bitwidth <= target.bitwidth
    return source == target


OPS: list[type[ComputeOp]] = [ReductionOp, MultiReductionOp, ScanOp, OuterProductOp, ContractOp]
