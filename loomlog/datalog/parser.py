"""Soufflé's syntax to a `Program`. What the engine lacks is refused by name, never misread."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn, TypeVar

from loomlog.datalog.lexer import Token, string_value, tokenize
from loomlog.datalog.syntax import (
    NUMBERS,
    Aggregate,
    Atom,
    Call,
    Cast,
    Column,
    Comparison,
    Constant,
    Directive,
    Literal,
    Name,
    Program,
    Relation,
    Rule,
    Term,
    TypeDeclaration,
    Variable,
    Wildcard,
)
from loomlog.diagnostics import Label, LoomlogError, Source, Span
from loomlog.files import read_source

T = TypeVar("T")

MAX_INCLUDE_DEPTH = 32
MAX_RULE_PARTS = 200  # literals, operators and brackets; every later stage recurses over them

_BINDING_POWER = {
    operator: power
    for power, level in enumerate(["lor", "lxor", "land", "bor", "bxor", "band", "bshl bshr bshru", "+ -", "* / %"])
    for operator in level.split()
}
_PREFIX_POWER = max(_BINDING_POWER.values()) + 1
_BINDING_POWER["^"] = _PREFIX_POWER + 1
_PREFIX = {"-": "negate", "bnot": "bnot", "lnot": "lnot"}
_OPPOSITE = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_AGGREGATES = {"count", "sum", "min", "max"}
_HINTS = {"btree", "brie", "inline", "no_inline", "magic", "no_magic", "overridable"}
_QUALIFIERS = {"eqrel", "btree_delete", "choice-domain", "input", "output", "printsize"}
_OPTIONS = {"IO", "filename", "delimiter", "headers", "optional"}
_MISSING_TERMS = {"[": "a record", "$": "an algebraic data type", "@": "a user-defined functor"} | {
    word: f"`{word}`"
    for word in (
        *("nil", "mean", "range", "autoinc", "cat", "ord", "strlen", "substr", "match", "contains"),
        *("to_number", "to_string", "to_float", "to_unsigned"),
    )
}
_KEYWORDS = {"as", "_", *_AGGREGATES, *_BINDING_POWER, *_PREFIX, *_MISSING_TERMS}


def parse(source: Source, include_folders: Sequence[Path] = ()) -> Program:
    program = Program()
    _Parser(source, program, include_folders, set(), 0).parse()
    return program


def _unsupported(what: str, span: Span, help: str | None = None) -> NoReturn:
    raise LoomlogError("datalog-unsupported", f"{what} is not supported", span, help=help)


class _Parser:
    def __init__(
        self, source: Source, program: Program, folders: Sequence[Path], included_once: set[Path], depth: int
    ) -> None:
        self._source, self._program, self._folders = source, program, folders
        self._included_once, self._depth = included_once, depth
        self._tokens = tokenize(source)
        self._next = next(self._tokens)
        self._after = next(self._tokens, self._next)
        self._last = self._next
        self._parts = 0

    def parse(self) -> None:
        self._program.sources.append(self._source)
        while self._next.kind != "end":
            if self._next.kind == "directive":
                self._directive(self._take())
            else:
                self._program.rules.append(self._rule())

    def _take(self) -> Token:
        self._last, self._next = self._next, self._after
        self._after = next(self._tokens, self._next)
        return self._last

    def _accept(self, text: str) -> bool:
        return self._next.text == text and bool(self._take())

    def _fail(self, wanted: str) -> NoReturn:
        found = "the end of the file" if self._next.kind == "end" else f"`{self._next.text}`"
        raise LoomlogError("datalog-syntax", f"expected {wanted}, found {found}", self._next.span)

    def _expect(self, text: str) -> Span:
        if not self._accept(text):
            self._fail(f"`{text}`")
        return self._last.span

    def _name(self, wanted: str) -> Name:
        if self._next.kind != "name" or self._next.text in _KEYWORDS:
            self._fail(wanted)
        token = self._take()
        return Name(token.text, token.span)

    def _separated(self, item: Callable[[], T], separator: str = ",") -> tuple[T, ...]:
        items = [item()]
        while self._accept(separator):
            items.append(item())
        return tuple(items)

    def _parenthesized(self, item: Callable[[], T]) -> tuple[T, ...]:
        self._expect("(")
        items = () if self._next.text == ")" else self._separated(item)
        if not self._accept(")"):
            self._fail("`,` or `)`")
        return items

    def _directive(self, token: Token) -> None:
        match token.text:
            case ".decl":
                self._relations()
            case ".type":
                self._type()
            case ".input" | ".output" | ".printsize":
                names = self._separated(lambda: self._name("a relation"))
                options = dict(self._parenthesized(self._option)) if self._next.text == "(" else {}
                self._program.directives += [Directive(token.text[1:], name, options) for name in names]
            case ".include":
                self._include()
            case ".once":
                self._included_once.add(Path(self._source.name).resolve())
            case _:
                _unsupported(f"`{token.text}`", token.span, "write `.include`" if token.text == "#include" else None)

    def _include(self) -> None:
        if self._next.kind != "string":
            self._fail("a file name in quotes")
        token = self._take()
        candidates = [folder / string_value(token) for folder in (Path(self._source.name).parent, *self._folders)]
        path = next((path for path in candidates if path.exists()), candidates[0])
        if path.resolve() in self._included_once:
            return
        if self._depth == MAX_INCLUDE_DEPTH:
            message = f"files are included more than {MAX_INCLUDE_DEPTH} deep"
            raise LoomlogError("limit", message, token.span, help="a file that includes itself needs `.once`")
        source = read_source(path, token.span)
        _Parser(source, self._program, self._folders, self._included_once, self._depth + 1).parse()

    def _option(self) -> tuple[str, str]:
        key = self._name("an option")
        self._expect("=")
        if self._next.kind not in ("string", "name"):
            self._fail("the option's value")
        token = self._take()
        value = string_value(token) if token.kind == "string" else token.text
        if key.text not in _OPTIONS or (key.text == "IO" and value not in ("file", "stdout")) or not value:
            _unsupported(f"the option `{key.text}={token.text}`", key.span.through(token.span))
        return key.text, value

    def _relations(self) -> None:
        names = self._separated(lambda: self._name("a relation name"))
        columns = self._parenthesized(self._column)
        while self._next.text in _HINTS | _QUALIFIERS and self._after.text != "(":
            if self._take().text in _QUALIFIERS:
                _unsupported(f"the qualifier `{self._last.text}`", self._last.span)
        if self._next.text == "choice-domain":
            _unsupported("the qualifier `choice-domain`", self._next.span)
        for name in names:
            if earlier := self._program.relations.get(name.text):
                self._declared_twice(name, earlier.name)
            self._program.relations[name.text] = Relation(name, columns)

    def _column(self) -> Column:
        name = self._name("a column name")
        self._expect(":")
        return Column(name.text, self._name("a type"))

    def _type(self) -> None:
        name = self._name("a type name")
        if earlier := self._program.types.get(name.text):
            self._declared_twice(name, earlier.name)
        is_subtype = self._accept("<:")
        if not is_subtype and not self._accept("="):
            self._fail("`<:` or `=`")
        if self._next.text == "[" or self._after.text == "{":
            _unsupported(_MISSING_TERMS["[" if self._next.text == "[" else "$"], name.span)
        members = (self._name("a type"),) if is_subtype else self._separated(lambda: self._name("a type"), "|")
        self._program.types[name.text] = TypeDeclaration(name, members, is_subtype)

    def _declared_twice(self, name: Name, earlier: Name) -> NoReturn:
        related = [Label(earlier.span, "first declared here")]
        raise LoomlogError("datalog-name", f"`{name.text}` is declared twice", name.span, related=related)

    def _rule(self) -> Rule:
        self._parts = 0
        head = self._atom()
        if missing := {",": "a rule with several heads", "<=": "subsumption"}.get(self._next.text):
            _unsupported(missing, self._next.span)
        body = self._body() if self._accept(":-") else ()
        if not self._accept("."):
            self._fail("`,` or `.`" if body else "`:-` or `.`")
        return Rule(head, body, head.span.through(self._last.span))

    def _body(self) -> tuple[Literal, ...]:
        literals = self._separated(self._literal)
        if self._next.text == ";":
            _unsupported("disjunction", self._next.span, "write one rule for each alternative")
        return literals

    def _count_part(self) -> None:
        self._parts += 1
        if self._parts > MAX_RULE_PARTS:
            message = f"this rule has more than {MAX_RULE_PARTS} literals, operators and brackets"
            raise LoomlogError("limit", message, self._next.span, help="split it into several rules")

    def _atom(self) -> Atom:
        name = self._name("a rule or a directive")
        arguments = self._parenthesized(self._term)
        return Atom(name.text, arguments, name.span.through(self._last.span))

    def _at_atom(self) -> bool:
        return self._next.kind == "name" and self._next.text not in _KEYWORDS and self._after.text == "("

    def _literal(self) -> Literal:
        self._count_part()
        if self._accept("!"):
            inner = self._literal()
            if isinstance(inner, Atom):
                return replace(inner, negated=not inner.negated)
            return replace(inner, operator=_OPPOSITE[inner.operator])
        if self._next.text in ("true", "false"):
            token = self._take()
            zero = Constant(0, token.span)
            return Comparison("=" if token.text == "true" else "!=", zero, zero, token.span)
        if self._at_atom():
            return self._atom()
        start = self._next.span
        left = self._term()
        if self._next.text not in _OPPOSITE:
            self._fail("a comparison")
        operator = self._take().text
        return Comparison(operator, left, self._term(), start.through(self._last.span))

    def _term(self, least_power: int = 0) -> Term:
        start = self._next.span
        term = self._primary()
        while (power := _BINDING_POWER.get(self._next.text, -1)) >= least_power:
            self._count_part()
            operator = self._take().text
            right = self._term(power if operator == "^" else power + 1)
            term = Call(operator, (term, right), start.through(self._last.span))
        return term

    def _primary(self) -> Term:
        token = self._next
        if token.kind == "number":
            return self._number(self._take(), token.span, 1)
        if token.kind == "string":
            text = string_value(self._take())
            self._program.symbols.setdefault(text, len(self._program.symbols))
            return Constant(text, token.span)
        if self._accept("_"):
            return Wildcard(token.span)
        if token.kind == "float" or token.text in _MISSING_TERMS:
            _unsupported(_MISSING_TERMS.get(token.text, "the type `float`"), token.span)
        if token.text in ("(", "as", *_PREFIX, *_AGGREGATES):
            self._count_part()
            return self._compound(self._take())
        if self._at_atom():
            raise LoomlogError("datalog-name", f"`{token.text}` is not a functor", token.span)
        return Variable(self._name("a term").text, token.span)

    def _number(self, token: Token, span: Span, sign: int) -> Constant:
        if token.text.endswith("u"):
            _unsupported("the type `unsigned`", token.span)
        base = {"0x": 16, "0b": 2}.get(token.text[:2], 10)
        if len(token.text) > 80 or (value := sign * int(token.text, base)) not in NUMBERS:
            raise LoomlogError("datalog-type", "this number does not fit in 64 bits", span)
        return Constant(value, span)

    def _compound(self, first: Token) -> Term:
        if first.text == "(":
            if self._at_atom() or self._next.text == "!":
                _unsupported("a group of literals in brackets", first.span)
            term = self._term()
            if self._next.text in _OPPOSITE:
                _unsupported("a group of literals in brackets", first.span)
            self._expect(")")
            return term
        if first.text == "as":
            self._expect("(")
            term = self._term()
            self._expect(",")
            return Cast(term, self._name("a type"), first.span.through(self._expect(")")))
        if first.text == "-" and self._next.kind == "number" and self._after.text != "^":
            return self._number(self._take(), first.span.through(self._last.span), -1)
        if first.text in _PREFIX:
            operand = self._term(_PREFIX_POWER)
            return Call(_PREFIX[first.text], (operand,), first.span.through(self._last.span))
        return self._aggregate_or_functor(first)

    def _aggregate_or_functor(self, first: Token) -> Term:
        target = None
        if first.text in ("min", "max") and self._next.text == "(":
            arguments = self._parenthesized(self._term)
            if len(arguments) > 1:
                return Call(first.text, arguments, first.span.through(self._last.span))
            if not arguments:
                raise LoomlogError("datalog-syntax", f"`{first.text}` needs arguments", first.span)
            target = arguments[0]
        elif first.text != "count":
            target = self._term()
        self._expect(":")
        if self._accept("{"):
            body = self._body()
            self._expect("}")
        else:
            body = (self._atom(),)
        return Aggregate(first.text, target, body, first.span.through(self._last.span))
