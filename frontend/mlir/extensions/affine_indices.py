"""`affine.delinearize_index` and `affine.linearize_index`, between one index and its digits in a mixed basis."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, UnitAttr, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import (
    SEGMENTS,
    integers_of,
    mixed,
    parse_mixed,
    parse_types,
    print_mixed,
    print_operands,
    print_tail,
    require,
    segment_sizes,
)

_BASIS, _DISJOINT = "static_basis", "disjoint"


class BasisOp(Operation):
    traits = traits_def()
    KEYWORD: ClassVar[str]

    @property
    def _numbers(self) -> list[int]:
        return integers_of(self.properties.get(_BASIS)) or []

    @property
    def index_count(self) -> int:
        """Its other operands are those of the basis."""
        return len(self.operands) - self._numbers.count(DYNAMIC_INDEX)

    def inner_basis(self, operands: Sequence[SSAValue]) -> list[int | SSAValue]:
        """Without the bound of the first digit, which only says what the index is below."""
        basis = mixed(self._numbers, operands[self.index_count :])
        return basis[len(basis) - max(self.index_count, len(self.results)) + 1 :]

    @classmethod
    def parse_rest(cls, parser: Parser, indices: Sequence[SSAValue], properties: dict[str, Attribute]) -> Self:
        parser.parse_keyword(cls.KEYWORD)
        (numbers, dynamic), attributes = parse_mixed(parser, parser.Delimiter.PAREN), parser.parse_optional_attr_dict()
        properties[_BASIS] = DenseArrayBase.from_list(i64, numbers)
        if issubclass(cls, LinearizeOp):
            properties[SEGMENTS] = segment_sizes([indices, dynamic])
        parser.parse_punctuation(":")
        types = parse_types(parser)
        return cls.create(
            operands=[*indices, *dynamic], result_types=types, properties=properties, attributes=attributes
        )

    def print_rest(self, printer: Printer) -> None:
        printer.print_string(f" {self.KEYWORD} ")
        print_mixed(printer, mixed(self._numbers, self.operands[self.index_count :]), "()")
        print_tail(printer, self, self.result_types)

    def verify_(self) -> None:
        counts = (self.index_count, len(self.results))
        whole, digits = counts[::-1] if isinstance(self, LinearizeOp) else counts
        require(all(isinstance(value.type, IndexType) for value in (*self.operands, *self.results)), "needs indices")
        fits = whole == 1 <= digits and digits - len(self._numbers) in (0, 1)
        require(fits, "needs a size for each digit, or for each but the first")
        require(all(size > 0 or size == DYNAMIC_INDEX for size in self._numbers), "needs positive sizes")


class DelinearizeOp(BasisOp):
    name = "affine.delinearize_index"
    KEYWORD = "into"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_rest(parser, [parser.parse_operand(IndexType())], {})

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands[:1])
        self.print_rest(printer)


class LinearizeOp(BasisOp):
    name = "affine.linearize_index"
    KEYWORD = "by"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {_DISJOINT: UnitAttr()} if parser.parse_optional_keyword(_DISJOINT) else {}
        digits = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parser.parse_operand(IndexType()))
        return cls.parse_rest(parser, digits, properties)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {_DISJOINT} " if self.properties.get(_DISJOINT) == UnitAttr() else " ")
        print_mixed(printer, self.operands[: self.index_count])
        self.print_rest(printer)


OPS: list[type[Operation]] = [DelinearizeOp, LinearizeOp]
