"""`#dlti.dl_spec`, whose keys may be types."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer


@irdl_attr_definition
class LayoutEntry(ParametrizedAttribute):
    name = "dlti.dl_entry"
    key: Attribute
    value: Attribute


@irdl_attr_definition
class LayoutSpec(ParametrizedAttribute):
    name = "dlti.dl_spec"
    entries: ArrayAttr[LayoutEntry]

    @classmethod
    def of(cls, entries: Sequence[LayoutEntry]) -> Self:
        return cls(ArrayAttr(entries))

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
