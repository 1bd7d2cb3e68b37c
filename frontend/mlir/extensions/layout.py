"""`#dlti.dl_spec`, whose keys may be types."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import AnyFloat, ArrayAttr, IntegerType, StringAttr
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from loomlog.dialect.data_layout import LayoutAttribute
from loomlog.dialect.types import address_space, is_pointer
from loomlog.frontend.mlir.literals import DenseAttr


@irdl_attr_definition
class LayoutEntry(ParametrizedAttribute):
    name = "dlti.dl_entry"
    key: Attribute
    value: Attribute

    @property
    def llvm_text(self) -> str:
        key, value = self.key, self.value
        if key == StringAttr("dlti.endianness"):
            return "E" if value == StringAttr("big") else "e"
        numbers = ":".join(map(str, value.numbers())) if isinstance(value, DenseAttr) else ""
        if numbers and is_pointer(key):
            return f"p{address_space(key)}:{numbers}"
        if numbers and isinstance(key, IntegerType | AnyFloat):
            return f"{'i' if isinstance(key, IntegerType) else 'f'}{key.bitwidth}:{numbers}"
        return ""


@irdl_attr_definition
class LayoutSpec(ParametrizedAttribute, LayoutAttribute):
    name = "dlti.dl_spec"
    entries: ArrayAttr[LayoutEntry]

    @classmethod
    def of(cls, entries: Sequence[LayoutEntry]) -> Self:
        return cls(ArrayAttr(entries))

    def llvm_text(self) -> str:
        return "-".join(filter(None, (entry.llvm_text for entry in self.entries)))

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        def entry() -> LayoutEntry:
            key = parser.parse_attribute()
            if isinstance(key, LayoutEntry):
                return key
            parser.parse_punctuation("=")
            return LayoutEntry(key, parser.parse_attribute())

        return [ArrayAttr(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry))]

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_list(self.entries, printer.print_attribute)


Layout = Dialect("dlti", [], [LayoutEntry, LayoutSpec])
