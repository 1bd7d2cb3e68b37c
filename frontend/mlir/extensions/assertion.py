"""`cf.assert`, the one op of `cf` that is no branch. It stays in the token graph."""

from typing import Self

from xdsl.dialects.builtin import BytesAttr, StringAttr, i1
from xdsl.ir import Operation
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from loomlog.dialect.syntax import print_attributes, print_operands, require, take_inherent

_MESSAGE = "msg"


class AssertOp(Operation):
    name = "cf.assert"
    traits = traits_def()

    def __post_init__(self) -> None:
        take_inherent(self, [_MESSAGE])

    @property
    def message(self) -> str:
        text = self.properties[_MESSAGE]
        assert isinstance(text, StringAttr | BytesAttr)  # xDSL makes bytes of a string with escapes beyond ASCII
        return text.data if isinstance(text, StringAttr) else text.data.decode(errors="replace")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition = parser.resolve_operand(parser.parse_unresolved_operand(), i1)
        parser.parse_punctuation(",")
        properties = {_MESSAGE: parser.parse_attribute()}
        return cls.create(operands=[condition], properties=properties, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        printer.print_string(", ")
        printer.print_attribute(self.properties[_MESSAGE])
        print_attributes(printer, self)

    def verify_(self) -> None:
        require(
            self.operand_types == (i1,) and not self.results and not self.regions, "takes one 'i1', and gives nothing"
        )
        require(isinstance(self.properties.get(_MESSAGE), StringAttr | BytesAttr), "needs a string as its message")
