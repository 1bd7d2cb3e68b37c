"""Soufflé's syntax to a `Program`. What the engine lacks is refused by name, never misread."""

from collections.abc import Iterable, Iterator, Sequence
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
from loomlog.datalog.types import Types
from loomlog.diagnostics import Errors, Label, LoomlogError, Source

Declaration = TypeVar("Declaration", TypeDeclaration, Relation, Functor)

_REPRESENTATIONS = {"btree", "btree_delete", "brie", "eqrel"}
_HINTS = {"inline", "no_inline", "magic", "no_magic"}
_DIRECTIVE_QUALIFIERS = ("input", "output", "printsize")
_QUALIFIERS = {"overridable", *_REPRESENTATIONS, *_HINTS, *_DIRECTIVE_QUALIFIERS}
# Pragmas that change what is read or written. The others tune Soufflé, and leave the results as they are.
_REFUSED_PRAGMAS = {"include-dir", "macro", "provenance"}


def parse(source: Source, include_folders: Sequence[Path] = (), macros: Sequence[str] = ()) -> Program:
    """A macro is `NAME` or `NAME=VALUE`."""
    lexer = Lexer(include_folders, macros)
    return parse_tokens(lexer.tokens(source), lexer.sources, is_whole=True)


def parse_tokens(tokens: list[Token], sources: list[Source], *, is_whole: bool = False) -> Program:
    """Raises all its errors together. If there are any and the program `is_whole`, the checker's are among them."""
    program, top, errors = Program(sources), Component(), Errors(sources)
    parser = _Parser(tokens, program.symbols, errors)
    parser.items(top)
    content, lacks_a_component = (top, True) if ".comp" in parser.doubtful else instantiate(top, errors)
    program.types, program.relations = parser.by_name(content.types), parser.by_name(content.relations)
    program.functors, program.rules = parser.by_name(parser.functors), content.rules
    program.directives, program.pragmas = content.directives, parser.pragmas
    errors.add(_clashes(program, top))
    _apply_pragmas(program)
    if is_whole and (errors or not _declares_all(program)):
        from loomlog.datalog.language.recovery import check_remainder

        is_any_doubtful = lacks_a_component or not parser.doubtful.isdisjoint((".init", "/*"))
        check_remainder(program, errors, lambda name: is_any_doubtful or name.rpartition(".")[2] in parser.doubtful)
    errors.raise_any()
    return program


def _declares_all(program: Program) -> bool:
    """Whether its types and directives can be used, which callers do before they check its rules."""
    try:
        Types(program)
    except LoomlogError:
        return False
    return all(directive.relation.text in program.relations for directive in program.directives)


def _apply_pragmas(program: Program) -> None:
    magic, not_magic, not_inline = (
        {name.strip() for pragma in program.pragmas if pragma.key == key for name in pragma.value.split(",")}
        for key in ("magic-transform", "magic-transform-exclude", "inline-exclude")
    )
    for name, relation in program.relations.items():
        qualifiers = relation.qualifiers
        is_excluded = name in not_magic or "no_magic" in qualifiers
        if ("*" in magic or name in magic) and not is_excluded:
            qualifiers |= {"magic"}
        if is_excluded or name in not_inline or "no_inline" in qualifiers:
            qualifiers -= {"inline"}
        if qualifiers is not relation.qualifiers:
            program.relations[name] = relation._replace(qualifiers=qualifiers)


def _clashes(program: Program, top: Component) -> Iterator[LoomlogError]:
    """Types and relations share their names with each other, and with the outermost components and instances."""
    kinds = {
        "a type": [each.name for each in program.types.values()],
        "a relation": [each.name for each in program.relations.values()],
        "a component": [each.header.name for each in top.components.values() if each.header],
        "an instance": [name for name, _ in top.instances],
    }
    taken: dict[str, tuple[str, Name]] = {}
    for kind, names in kinds.items():
        for name in names:
            other_kind, other = taken.setdefault(name.text, (kind, name))
            if other is not name:
                message, related = f"`{name.text}` is already the name of {other_kind}", [Label(other.span, "here")]
                yield LoomlogError("datalog-name", message, name.span, related=related, help="rename one of them")


class _Parser(RuleParser):
    def __init__(self, tokens: list[Token], symbols: dict[str, int], errors: Errors) -> None:
        super().__init__(tokens, symbols)
        self._errors = errors
        self._once: dict[tuple[str, str], Name] = {}
        self.functors: list[Functor] = []
        self.pragmas: list[Pragma] = []
        self.doubtful: set[str] = set()  # the words of faulty items that may have been meant to declare something

    def by_name(self, declarations: Iterable[Declaration]) -> dict[str, Declaration]:
        """Without those that are declared twice, since it is not known which is meant."""
        named, twice = dict[str, Declaration](), set[str]()
        for declaration in declarations:
            if (first := named.setdefault(declaration.name.text, declaration)) is not declaration:
                self._errors.add([declared_twice(declaration.name, first.name)])
                twice.add(declaration.name.text)
        self.doubtful.update(name.rpartition(".")[2] for name in twice)
        return {name: declaration for name, declaration in named.items() if name not in twice}

    def items(self, scope: Component) -> None:
        while self.next.kind != "end" and not (scope.parent and self.next.text == "}"):
            start = self._position
            try:
                self._item(scope)
            except LoomlogError as error:
                self._recover(error, start, bool(scope.parent))

    def _recover(self, error: LoomlogError, start: int, in_component: bool) -> None:
        from loomlog.datalog.language.recovery import next_item

        self._errors.add([error])
        end = next_item(self._tokens, start, self._position, in_component)
        words = {token.text for token in self._tokens[start:end]}
        is_rule = self._tokens[start].kind == "name" and ":-" in words
        self.doubtful |= words & {"/*"} if is_rule else words
        while self._position < end:
            self.take()

    def _item(self, scope: Component) -> None:
        self.skip_annotations()
        if self.next.kind == "end" or (scope.parent and self.next.text == "}"):
            return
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
                self._add_directives(scope, self._directives(token.text[1:]))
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

    def _add_directives(self, scope: Component, directives: list[Directive]) -> None:
        scope.directives += directives
        for kind, name, _ in directives if not scope.parent else ():
            if kind in ("printsize", "limitsize") and (first := self._once.setdefault((kind, name.text), name)) != name:
                message, related = f"`{name.text}` has two `.{kind}`", [Label(first.span, "the first")]
                self._errors.add([LoomlogError("datalog-name", message, name.span, related=related)])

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
        columns, qualifiers = self._columns("()"), self._qualifiers()
        domains = self.separated(lambda: self._choice_domain(columns)) if self.accept("choice-domain") else ()
        for name in names:
            scope.relations.append(Relation(name, columns, qualifiers, domains))
            kinds = (kind for kind in _DIRECTIVE_QUALIFIERS if kind in qualifiers)
            self._add_directives(scope, [Directive(kind, name, {}) for kind in kinds])

    def _qualifiers(self) -> frozenset[str]:
        found: set[str] = set()
        while self.next.text in _QUALIFIERS and self.peek(1).text not in ("(", "."):
            token = self.take()
            for other in found & (_REPRESENTATIONS if token.text in _REPRESENTATIONS else {token.text}):
                self._errors.add([LoomlogError("datalog-syntax", f"this relation is `{other}` already", token.span)])
            found.add(token.text)
        return frozenset(found)

    def _columns(self, brackets: str) -> tuple[Column, ...]:
        names: dict[str, Name] = {}

        def column() -> Column:
            self.skip_annotations()
            name = Name(self.next.text, self.next.span)
            if (first := names.setdefault(name.text, name)) is not name:
                self._errors.add([declared_twice(name, first)])
            return self._column()

        return self.bracketed(column, brackets)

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
            if self.next.kind not in ("directive", "end") and self.next.text not in ("}", "@") and not self._at_atom():
                self.fail("`=` or `<:`")
            return TypeDeclaration(name, "subtype", (Name("symbol", name.span),))
        self.skip_annotations()
        if self.next.text == "[":
            return TypeDeclaration(name, "record", fields=self._columns("[]"))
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
            raise declared_twice(header.name, earlier.header.name)
        component = scope.components[header.name.text] = Component(scope, header)
        while self.accept(":") or self.accept(","):
            component.bases += (self._reference(),)
        self.expect("{")
        self.items(component)
        self.expect("}")
