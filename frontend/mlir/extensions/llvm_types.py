"""LLVM's pointers, arrays and structs, and where a data layout puts their parts."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, Self

from xdsl.dialects.builtin import ArrayAttr, IntAttr, IntegerType, NoneAttr, StringAttr
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from loomlog.dialect.data_layout import DataLayout, rounded_up
from loomlog.dialect.syntax import require
from loomlog.dialect.types import POINTER, bit_width, element_of, is_fixed_vector, is_number, is_pointer, lane_shape


@irdl_attr_definition
class PointerType(ParametrizedAttribute, TypeAttribute):
    name = POINTER
    space: IntAttr

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        spaces = parser.parse_optional_comma_separated_list(parser.Delimiter.ANGLE, parser.parse_integer)
        return [IntAttr(space) for space in spaces or [0]]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.space.data}>" if self.space.data else "")


@irdl_attr_definition
class ArrayType(ParametrizedAttribute, TypeAttribute):
    name = "llvm.array"
    length: IntAttr
    element: Attribute

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            length = IntAttr(parser.parse_integer(allow_negative=False))
            parser.parse_shape_delimiter()
            return [length, _parse_member(parser)]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.length.data} x {_member_text(self.element)}>")


@irdl_attr_definition
class StructType(ParametrizedAttribute, TypeAttribute):
    """A named one has no `fields` if it is opaque, or is mentioned inside itself."""

    name = "llvm.struct"
    label: StringAttr | NoneAttr
    keyword: StringAttr
    fields: ArrayAttr[Attribute] | NoneAttr

    @classmethod
    def of(cls, fields: Sequence[Attribute]) -> "StructType":
        return cls(NoneAttr(), StringAttr(""), ArrayAttr(fields))

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            label = parser.parse_optional_str_literal()
            parser.parse_optional_punctuation(",")
            keyword = parser.parse_optional_keyword_in(("packed", "opaque")) or ""
            fields = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, lambda: _parse_member(parser))
        named = NoneAttr() if label is None else StringAttr(label)
        return [named, StringAttr(keyword), NoneAttr() if fields is None else ArrayAttr(fields)]

    def print_parameters(self, printer: Printer) -> None:
        fields = "" if isinstance(self.fields, NoneAttr) else f"({', '.join(map(_member_text, self.fields))})"
        parts = ["" if isinstance(self.label, NoneAttr) else str(self.label), f"{self.keyword.data} {fields}".strip()]
        printer.print_string(f"<{', '.join(filter(None, parts))}>")


@irdl_attr_definition
class LlvmFunctionType(ParametrizedAttribute, TypeAttribute):
    name = "llvm.func"
    inputs: ArrayAttr[Attribute]
    outputs: ArrayAttr[Attribute]
    variadic: IntAttr

    @classmethod
    def of(cls, inputs: Sequence[Attribute], outputs: Sequence[Attribute], *, variadic: bool = False) -> Self:
        return cls(ArrayAttr(inputs), ArrayAttr(outputs), IntAttr(int(variadic)))

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        def parameter() -> Attribute | None:
            return None if parser.parse_optional_punctuation("...") else _parse_member(parser)

        with parser.in_angle_brackets():
            outputs = [] if parser.parse_optional_keyword("void") else [_parse_member(parser)]
            inputs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parameter)
        return cls.of([type for type in inputs if type is not None], outputs, variadic=None in inputs).parameters

    def print_parameters(self, printer: Printer) -> None:
        inputs = ", ".join([*map(_member_text, self.inputs), *["..."] * self.variadic.data])
        printer.print_string(f"<{''.join(map(_member_text, self.outputs)) or 'void'} ({inputs})>")


TYPES: dict[str, type[ParametrizedAttribute]] = {
    "ptr": PointerType,
    "array": ArrayType,
    "struct": StructType,
    "func": LlvmFunctionType,
}


def members(type: Attribute) -> Sequence[Attribute]:
    """The fields of a struct, or the elements of an array."""
    if isinstance(type, ArrayType):
        return [type.element] * type.length.data
    return type.fields.data if isinstance(type, StructType) and isinstance(type.fields, ArrayAttr) else ()


def _parse_member(parser: AttrParser) -> Attribute:
    """Inside an LLVM type, the others need no `!llvm.` before them."""
    if word := parser.parse_optional_keyword_in(tuple(TYPES)):
        return TYPES[word].new(TYPES[word].parse_parameters(parser))
    return parser.parse_type()


def _member_text(type: Attribute) -> str:
    return str(type).removeprefix("!llvm.") if isinstance(type, tuple(TYPES.values())) else str(type)


class Placement(NamedTuple):
    """In bytes. `size` is the distance from one array element to the next."""

    size: int
    alignment: int
    field_offsets: tuple[int, ...] = ()


def placement(type: Attribute, layout: DataLayout) -> Placement:
    """Raises VerifyException for a type that has no size."""
    if isinstance(type, ArrayType):
        element = placement(type.element, layout)
        return Placement(element.size * type.length.data, element.alignment)
    if isinstance(type, StructType) and isinstance(type.fields, ArrayAttr):
        end, alignment, offsets = 0, 1 if type.keyword.data else layout.struct_alignment, []
        for field in type.fields:
            size, own_alignment, _ = placement(field, layout)
            own_alignment = 1 if type.keyword.data else own_alignment
            offsets.append(rounded_up(end, own_alignment))
            end, alignment = offsets[-1] + size, max(alignment, own_alignment)
        return Placement(rounded_up(end, alignment), alignment, tuple(offsets))
    if is_pointer(type):
        bits, alignment, _ = layout.pointers(type)
        return Placement(rounded_up((bits + 7) // 8, alignment), alignment)
    if is_fixed_vector(type):  # MLIR makes one of a higher rank an array of its rows
        *outer, lanes = lane_shape(type)
        bits = lanes * lane_bits(type, layout)
        return Placement(prod(outer) * layout.size("v", bits), layout.alignment("v", bits))
    require(is_number(type), f"cannot tell the size of '{type}'")
    kind, bits = "i" if isinstance(type, IntegerType) else "f", bit_width(type)
    return Placement(layout.size(kind, bits), layout.alignment(kind, bits))


def offset_at(type: Attribute, position: Sequence[int], layout: DataLayout) -> int:
    """In bytes, of the member that `llvm.extractvalue` would find there."""
    offset = 0
    for index in position:
        if isinstance(type, ArrayType):
            offset, type = offset + index * placement(type.element, layout).size, type.element
        else:
            offset, type = offset + placement(type, layout).field_offsets[index], members(type)[index]
    return offset


def lane_bits(vector: Attribute, layout: DataLayout) -> int:
    lane = element_of(vector)
    require(is_number(lane) or is_pointer(lane), f"cannot tell the size of '{vector}'")
    return layout.pointers(lane).bits if is_pointer(lane) else bit_width(lane)
