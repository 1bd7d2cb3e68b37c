"""Pieces of custom syntax and of verification that several ops share."""

from collections.abc import Iterable, Sequence, Sized
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    IntegerType,
    NoneType,
    Signedness,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import AttrParser, Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

EVENT = NoneType()
SEGMENTS = "operandSegmentSizes"


def require(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


def require_same(what: str, actual: Attribute, other: str, expected: Attribute) -> None:
    if actual != expected:
        raise VerifyException(f"{what} type '{actual}' must match {other} type '{expected}'")


def is_integer(type: Attribute) -> bool:
    return isinstance(type, IntegerType) and type.signedness.data == Signedness.SIGNLESS


def integer_of(attribute: Attribute | None) -> int | None:
    return attribute.value.data if isinstance(attribute, IntegerAttr) else None


def integers_of(attribute: Attribute | None) -> list[int] | None:
    if isinstance(attribute, DenseArrayBase) and isinstance(attribute.elt_type, IntegerType):
        return [int(number) for number in attribute.get_values()]
    return None


def segment_sizes(groups: Iterable[Sized]) -> Attribute:
    return sizes_attribute(*map(len, groups))


@lru_cache(256)
def sizes_attribute(*sizes: int) -> Attribute:
    return DenseArrayBase.from_list(i32, sizes)


def segments_of(op: Operation, count: int) -> list[Sequence[SSAValue]]:
    sizes, operands = integers_of(op.properties.get(SEGMENTS)) or [], tuple(op.operands)
    fits = len(sizes) == count and min(sizes) >= 0 and sum(sizes) == len(operands)
    require(fits, f"needs '{SEGMENTS}' with {count} sizes that add up to its operands")
    return [operands[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]


def parse_operands(parser: Parser) -> list[UnresolvedOperand]:
    """A list with commas and no brackets, which may be empty."""
    first = parser.parse_optional_unresolved_operand()
    operands = [first] if first else []
    while operands and parser.parse_optional_punctuation(","):
        operands.append(parser.parse_unresolved_operand())
    return operands


def parse_types(parser: Parser) -> list[Attribute]:
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


def parse_typed_operands(parser: Parser) -> Sequence[SSAValue]:
    """`%a, %b : A, B`, or nothing."""
    position, operands = parser.pos, parse_operands(parser)
    if not operands:
        return ()
    parser.parse_punctuation(":")
    return parser.resolve_operands(operands, parse_types(parser), position)


def parse_mixed(parser: Parser, delimiter: Parser.Delimiter) -> tuple[list[int], list[SSAValue]]:
    """A list of numbers and `index` values. Among the numbers, DYNAMIC_INDEX stands for each value."""

    def entry() -> int:
        if operand := parser.parse_optional_operand(IndexType()):
            dynamic.append(operand)
        return DYNAMIC_INDEX if operand else parser.parse_integer()

    dynamic: list[SSAValue] = []
    return parser.parse_comma_separated_list(delimiter, entry), dynamic


def mixed(numbers: Iterable[int], dynamic: Iterable[SSAValue]) -> list[int | SSAValue]:
    remaining = iter(dynamic)
    return [next(remaining) if number == DYNAMIC_INDEX else number for number in numbers]


def parse_choice(parser: AttrParser, words: Sequence[str]) -> int:
    """The position in `words` of the next keyword."""
    position = parser.pos
    word = parser.parse_optional_identifier()
    if word is None or word not in words:
        parser.raise_error(f"expected one of {', '.join(words)}", position)
    return words.index(word)


def take_inherent(op: Operation, names: Iterable[str]) -> None:
    """MLIR also takes an op's properties from its attribute dictionary."""
    for name in names if op.attributes else ():
        if name in op.attributes:
            op.properties.setdefault(name, op.attributes.pop(name))


def listed(types: Iterable[Attribute]) -> str:
    return ", ".join(map(str, types))


def print_operands(printer: Printer, operands: Sequence[SSAValue]) -> None:
    if operands:
        printer.print_string(" ")
        printer.print_list(operands, printer.print_ssa_value)


def print_mixed(printer: Printer, entries: Iterable[int | SSAValue], brackets: str = "[]") -> None:
    with printer.delimited(*brackets):
        printer.print_list(
            entries,
            lambda entry: printer.print_int(entry) if isinstance(entry, int) else printer.print_ssa_value(entry),
        )


def print_typed_operands(printer: Printer, operands: Sequence[SSAValue]) -> None:
    printer.print_list(operands, printer.print_ssa_value)
    printer.print_string(" : " if operands else "")
    printer.print_list([operand.type for operand in operands], printer.print_attribute)


def print_attributes(printer: Printer, op: Operation, inherent: Iterable[str] = ()) -> None:
    attributes = op.attributes | {name: op.properties[name] for name in inherent if name in op.properties}
    printer.print_op_attributes(dict(sorted(attributes.items())))


def print_tail(printer: Printer, op: Operation, types: Iterable[Attribute], inherent: Iterable[str] = ()) -> None:
    """The attribute dictionary, a colon and `types`."""
    print_attributes(printer, op, inherent)
    printer.print_string(" : ")
    printer.print_list(types, printer.print_attribute)


class FunctionalSyntax(Operation):
    """`%a, %b : (A, B) -> (C, D)`"""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, attributes = parse_operands(parser), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        position, signature = parser.pos, parser.parse_function_type()
        resolved = parser.resolve_operands(operands, signature.inputs.data, position)
        return cls.create(operands=resolved, result_types=signature.outputs.data, attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_tail(printer, self, [])
        printer.print_operation_type(self)


class Conversion(Operation):
    """`%a : A -> B`"""

    traits = traits_def()
    ARROW: ClassVar[str] = "->"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand, attributes = parser.parse_unresolved_operand(), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source = parser.resolve_operand(operand, parser.parse_type())
        parser.parse_characters(cls.ARROW)
        return cls.create(operands=[source], result_types=[parser.parse_type()], attributes=attributes)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_tail(printer, self, self.operand_types)
        printer.print_string(f" {self.ARROW} {self.results[0].type}")

    def verify_(self) -> None:
        require(len(self.operands) == len(self.results) == 1 and not self.regions, "expects one operand and one result")
