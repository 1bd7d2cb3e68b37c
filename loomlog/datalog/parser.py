"""Soufflé's syntax to a `Program`. What the engine lacks is refused by name, never misread."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from loomlog.datalog.language.components import Component, Reference, instantiate
from loomlog.datalog.language.cursor import unsupported
from loomlog.datalog.language.lexer import Lexer, Token, string_value
from loomlog.datalog.language.options import check_option
from loomlog.datalog.language.rule_parser import RuleParser
from loomlog.datalog.syntax import (
    Branch,
    Column,
    Directive,
    Functor,
    Name,
    Pragma,
    Program,
    Relation,
    TypeDeclaration,
    declared_twice,
)
from loomlog.diagnostics import LoomlogError, Source

Declaration = TypeVar("Declaration", TypeDeclaration, Relation, Functor)

_HINTS = {"btree", "btree_delete", "brie", "inline", "no_inline", "magic", "no_magic"}
_DIRECTIVE_QUALIFIERS = ("input", "output", "printsize")
_QUALIFIERS = {"eqrel", "overridable", *_HINTS, *_DIRECTIVE_QUALIFIERS}
# Pragmas that change what is read or written. The others tune Soufflé, and leave the results as they are.
_REFUSED_PRAGMAS = {"include-dir", "macro", "provenance"}


def parse(source: Source, include_folders: Sequence[Path] = (), macros: Sequence[str] = ()) -> Program:
    """A macro is `NAME` or `NAME=VALUE`."""
    lexer = Lexer(include_folders, macros)
    return parse_tokens(lexer.tokens(source), lexer.sources)


def parse_tokens(tokens: list[Token], sources: list[Source]) -> Program:
    program, top = Program(sources), Component()
    parser = _Parser(tokens, program.symbols)
    while parser.next.kind != "end":
        parser.item(top)
    content = instantiate(top)
    program.types, program.relations = _by_name(content.types), _by_name(content.relations)
    program.functors, program.rules, program.directives = _by_name(parser.functors), content.rules, content.directives
    program.pragmas = parser.pragmas
    chosen, excluded = (
        {name.strip() for pragma in program.pragmas if pragma.key == key for name in pragma.value.split(",")}
        for key in ("magic-transform", "magic-transform-exclude")
    )
    for name, relation in program.relations.items():
        if chosen & {name, "*"} and name not in excluded and "no_magic" not in relation.qualifiers:
            program.relations[name] = relation._replace(qualifiers=relation.qualifiers | {"magic"})
    return program


def _by_name(declarations: Iterable[Declaration]) -> dict[str, Declaration]:
    named: dict[str, Declaration] = {}
    for declaration in declarations:
        if declaration.name.text in named:
            declared_twice(declaration.name, named[declaration.name.text].name)
        named[declaration.name.text] = declaration
    return named


class _Parser(RuleParser):
    def __init__(self, tokens: list[Token], symbols: dict[str, int]) -> None:
        super().__init__(tokens, symbols)
        self.functors: list[Functor] = []
        self.pragmas: list[Pragma] = []

    def item(self, scope: Component) -> None:
        self.skip_annotations()
        if self.next.kind != "directive":
            scope.rules += self.rules()
            return
        token = self.take()
        match token.text:
            case ".decl":
                self._relations(scope)
            case ".type":
                scope.types.append(self._type())
            case ".number_type" | ".symbol_type":
                base = Name(token.text[1:].removesuffix("_type"), token.span)
                scope.types.append(TypeDeclaration(self.name("a type name"), "subtype", (base,)))
            case ".input" | ".output" | ".printsize" | ".limitsize":
                scope.directives += self._directives(token.text[1:])
            case ".functor":
                self._functor()
            case ".comp":
                self._component(scope)
            case ".init":
                name = self.name("an instance's name")
                self.expect("=")
                scope.instances.append((name, self._reference()))
            case ".override":
                scope.overrides.append(self.name("a relation"))
            case ".pragma":
                self._pragma()
            case ".plan":
                raise LoomlogError("datalog-syntax", "`.plan` must follow a rule", token.span)
            case _:
                unsupported(f"`{token.text}`", token.span)

    def _directives(self, kind: str) -> list[Directive]:
        names = self.separated(lambda: self.qualified_name("a relation"))
        options = dict(self.bracketed(lambda: self._option(kind))) if self.next.text == "(" else {}
        if kind == "limitsize" and not options:
            raise LoomlogError("datalog-syntax", "`.limitsize` needs a limit, such as `(n=1000)`", names[0].span)
        if options.get("rfc4180") == "true" and {*options.get("delimiter", "")} & {*'"\r\n'}:
            unsupported("with `rfc4180=true`, a delimiter that has a quote or a line break", names[0].span)
        return [Directive(kind, name, options) for name in names]

    def _option(self, kind: str) -> tuple[str, str]:
        key = self.name("an option")
        self.expect("=")
        if self.next.kind not in ("string", "name", "number"):
            self.fail("the option's value")
        token = self.take()
        value = string_value(token) if token.kind == "string" else token.text
        check_option(kind, key.text, value, self.since(key.span))
        return key.text, value

    def _pragma(self) -> None:
        if self.next.kind != "string":
            self.fail("an option in quotes")
        start = self.next.span
        if (key := string_value(self.take())) in _REFUSED_PRAGMAS:
            unsupported(f"the pragma `{key}`", self.last.span)
        value = string_value(self.take()) if self.next.kind == "string" else ""
        self.pragmas.append(Pragma(key, value, self.since(start)))

    def _relations(self, scope: Component) -> None:
        names = self.separated(lambda: self.name("a relation name"))
        if self.next.text == "=" and self.peek(1).text == "debug_delta":
            unsupported("`debug_delta`", self.peek(1).span)
        columns = self.bracketed(self._column)
        qualifiers = set()
        while self.next.text in _QUALIFIERS and self.peek(1).text not in ("(", "."):
            qualifiers.add(self.take().text)
        domains = self.separated(lambda: self._choice_domain(columns)) if self.accept("choice-domain") else ()
        for name in names:
            scope.relations.append(Relation(name, columns, frozenset(qualifiers), domains))
            scope.directives += [Directive(kind, name, {}) for kind in _DIRECTIVE_QUALIFIERS if kind in qualifiers]

    def _choice_domain(self, columns: Sequence[Column]) -> tuple[int, ...]:
        def position() -> int:
            name, known = self.name("a column name"), [column.name for column in columns]
            if name.text not in known:
                raise LoomlogError("datalog-name", f"this relation has no column `{name.text}`", name.span)
            return known.index(name.text)

        return self.bracketed(position) if self.next.text == "(" else (position(),)

    def _column(self) -> Column:
        self.skip_annotations()
        name = self.name("a column name")
        self.expect(":")
        column = Column(name.text, self.qualified_name("a type"))
        if self.next.text == "<":
            unsupported("a lattice column", self.since(name.span))
        return column

    def _type(self) -> TypeDeclaration:
        name = self.name("a type name")
        if self.accept("<:"):
            return TypeDeclaration(name, "subtype", (self.qualified_name("a type"),))
        if not self.accept("="):
            return TypeDeclaration(name, "subtype", (Name("symbol", name.span),))
        self.skip_annotations()
        if self.next.text == "[":
            return TypeDeclaration(name, "record", fields=self.bracketed(self._column, "[]"))
        if self.peek(1).text == "{":
            return TypeDeclaration(name, "sum", branches=self.separated(self._branch, "|"))
        return TypeDeclaration(name, "union", self.separated(lambda: self.qualified_name("a type"), "|"))

    def _branch(self) -> Branch:
        self.skip_annotations()
        return Branch(self.name("a branch name"), self.bracketed(self._column, "{}"))

    def _functor(self) -> None:
        def parameter() -> Name:
            self.skip_annotations()
            return self._column().type if self.peek(1).text == ":" else self.qualified_name("a type")

        name, parameters = self.name("a functor name"), self.bracketed(parameter)
        self.expect(":")
        result = self.qualified_name("a type")
        self.functors.append(Functor(name, parameters, result, self.peek(1).text != "(" and self.accept("stateful")))

    def _reference(self) -> Reference:
        name = self.name("a component")
        return Reference(name, self.bracketed(lambda: self.name("a parameter"), "<>") if self.next.text == "<" else ())

    def _component(self, scope: Component) -> None:
        header = self._reference()
        if (earlier := scope.components.get(header.name.text)) and earlier.header:
            declared_twice(header.name, earlier.header.name)
        component = scope.components[header.name.text] = Component(scope, header)
        while self.accept(":") or self.accept(","):
            component.bases += (self._reference(),)
        self.expect("{")
        self.skip_annotations()
        while not self.accept("}"):
            if self.next.kind == "end":
                self.fail("`}`")
            self.item(component)
            self.skip_annotations()
