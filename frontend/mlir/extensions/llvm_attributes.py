"""The attributes of `llvm`. All but the fast-math flags stay text, in which aliases are not written out."""

from dataclasses import dataclass, field
from typing import NoReturn, Self

from xdsl.dialects.utils import FastMathAttrBase
from xdsl.ir import Attribute, BuiltinAttribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

FASTMATH_FLAGS = "fastmathFlags"


@irdl_attr_definition
class LlvmFastMathAttr(FastMathAttrBase):
    name = "llvm.fastmath"


@dataclass(frozen=True, eq=False, repr=False)
class Alias:
    position: int  # among the file's aliases
    definition: str
    uses: tuple["Alias", ...]


@dataclass(frozen=True)
class Text:
    kind: str
    body: str | None
    uses: tuple[Alias, ...] = field(default=(), compare=False)


@irdl_attr_definition
class OpaqueAttr(Data[Text], BuiltinAttribute):
    """`#llvm.KIND<BODY>`"""

    name = "llvm.opaque"

    @classmethod
    def of(cls, kind: str, body: str | None = None) -> Self:
        return cls(Text(kind, body))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> NoReturn:
        parser.raise_error("this attribute has no syntax of its own")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string("" if self.data.body is None else f"<{self.data.body}>")

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(f"#llvm.{self.data.kind}")
        self.print_parameter(printer)


def body_of(attribute: Attribute | None) -> str:
    return (attribute.data.body or "").strip() if isinstance(attribute, OpaqueAttr) else ""
