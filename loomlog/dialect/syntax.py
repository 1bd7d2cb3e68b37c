"""Pieces of custom syntax and of verification that several ops share."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import IntegerAttr, IntegerType, NoneType, Signedness
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

EVENT = NoneType()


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


def parse_operands(parser: Parser) -> list[UnresolvedOperand]:
    """A list with commas and no brackets, which may be empty."""
    first = parser.parse_optional_unresolved_operand()
    operands = [first] if first else []
    while operands and parser.parse_optional_punctuation(","):
        operands.append(parser.parse_unresolved_operand())
    return operands


def parse_types(parser: Parser) -> list[Attribute]:
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


def parse_choice(parser: Parser, words: Sequence[str]) -> int:
    """The position in `words` of the next keyword."""
    position = parser.pos
    word = parser.parse_optional_identifier()
    if word is None or word not in words:
        parser.raise_error(f"expected one of {', '.join(words)}", position)
    return words.index(word)


def parse_attributes(parser: Parser, inherent: Iterable[str] = ()) -> tuple[dict[str, Attribute], dict[str, Attribute]]:
    """An optional dictionary, split into the properties named `inherent` and the rest."""
    attributes = dict(parser.parse_optional_attr_dict())
    return {name: attributes.pop(name) for name in inherent if name in attributes}, attributes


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


def print_tail(printer: Printer, op: Operation, types: Iterable[Attribute], inherent: Iterable[str] = ()) -> None:
    """The attribute dictionary, a colon and `types`."""
    attributes = op.attributes | {name: op.properties[name] for name in inherent if name in op.properties}
    printer.print_op_attributes(dict(sorted(attributes.items())))
    printer.print_string(" : ")
    printer.print_list(types, printer.print_attribute)
