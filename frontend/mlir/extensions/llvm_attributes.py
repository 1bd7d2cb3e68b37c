"""The attributes of `llvm`. All but the fast-math flags stay text, in which aliases are not written out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn, Self

from xdsl.dialects.utils import FastMathAttrBase
from xdsl.ir import Attribute, BuiltinAttribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

FASTMATH_FLAGS = "fastmathFlags"
ALIAS = re.compile(r"[#!][\w$.-]+")


@irdl_attr_definition
class LlvmFastMathAttr(FastMathAttrBase):
    name = "llvm.fastmath"


@dataclass(frozen=True, eq=False, repr=False)
class Alias:
    position: int  # in the text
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


def parse_unnamed(parser: AttrParser, kind: str) -> OpaqueAttr:
    """Only `<BODY>`, where the op says what kind it is."""
    return OpaqueAttr.of(kind, parser._parse_dialect_symbol_body())


def parse_dereferenceable(parser: AttrParser) -> dict[str, Attribute]:
    name = "dereferenceable"
    return {name: parse_unnamed(parser, name)} if parser.parse_optional_keyword(name) else {}


def definitions(aliases: Iterable[Alias]) -> str:
    """Of these and of all that they use, each on a line."""
    pending = [*aliases]
    found = set(pending)
    while pending:
        pending += (unseen := set(pending.pop().uses) - found)
        found |= unseen
    return "".join(f"{alias.definition}\n" for alias in sorted(found, key=lambda alias: alias.position))


class OpaqueParser(AttrParser):
    """Makes an OpaqueAttr of each attribute of `llvm` that has no class."""

    @cached_property
    def _aliases(self) -> dict[str, Alias]:
        return {}

    def note_alias(self, definition: str, position: int) -> None:
        name = ALIAS.findall(definition)[0]
        self._aliases[name] = Alias(position, definition.rstrip(), self._used_in(definition))

    def _used_in(self, text: str) -> tuple[Alias, ...]:
        return tuple(self._aliases[name] for name in ALIAS.findall(text) if name in self._aliases)

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: int | None
    ) -> Any:
        if is_type or is_opaque or not attr_name.startswith("llvm.") or attr_name == LlvmFastMathAttr.name:
            return super()._parse_dialect_type_or_attribute_body(attr_name, is_type, is_opaque, starting_opaque_pos)
        body = self._parse_dialect_symbol_body() if self._current_token.text == "<" else None
        return OpaqueAttr(Text(attr_name.removeprefix("llvm."), body, self._used_in(body or "")))
