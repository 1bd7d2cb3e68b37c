"""The syntax tree of a Datalog program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from loomlog.diagnostics import Source, Span

Cell = int | str
Row = tuple[Cell, ...]

NUMBERS = range(-(2**63), 2**63)


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    span: Span


@dataclass(frozen=True, eq=False)
class Wildcard:
    span: Span


@dataclass(frozen=True, eq=False)
class Constant:
    value: Cell
    span: Span


@dataclass(frozen=True, eq=False)
class Call:
    """An operator or a built-in functor, applied to numbers."""

    functor: str
    arguments: tuple[Term, ...]
    span: Span


@dataclass(frozen=True, eq=False)
class Cast:
    term: Term
    type: Name
    span: Span


@dataclass(frozen=True, eq=False)
class Aggregate:
    function: str
    target: Term | None
    body: tuple[Literal, ...]
    span: Span
    captured: frozenset[str] = frozenset()  # the outer variables that it reads, once scopes are resolved


Term = Variable | Wildcard | Constant | Call | Cast | Aggregate


@dataclass(frozen=True, eq=False)
class Atom:
    relation: str
    arguments: tuple[Term, ...]
    span: Span
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Comparison:
    operator: str
    left: Term
    right: Term
    span: Span


Literal = Atom | Comparison


@dataclass(frozen=True, eq=False)
class Rule:
    head: Atom
    body: tuple[Literal, ...]
    span: Span

    @property
    def row(self) -> Row | None:
        """The row that this rule states outright, if it is a plain fact."""
        cells = [term.value for term in self.head.arguments if isinstance(term, Constant)]
        return tuple(cells) if not self.body and len(cells) == len(self.head.arguments) else None


@dataclass(frozen=True)
class Name:
    text: str
    span: Span


@dataclass(frozen=True)
class TypeDeclaration:
    """A subtype of its one member, or else the union of its members."""

    name: Name
    members: tuple[Name, ...]
    is_subtype: bool


@dataclass(frozen=True)
class Column:
    name: str
    type: Name


@dataclass(frozen=True)
class Relation:
    name: Name
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Directive:
    """An `.input`, `.output` or `.printsize`."""

    kind: str
    relation: Name
    options: dict[str, str]


@dataclass
class Program:
    sources: list[Source] = field(default_factory=list)
    types: dict[str, TypeDeclaration] = field(default_factory=dict)
    relations: dict[str, Relation] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    directives: list[Directive] = field(default_factory=list)
    symbols: dict[str, int] = field(default_factory=dict)  # the string constants, numbered

    def named_by(self, *kinds: str) -> list[str]:
        return list(dict.fromkeys(d.relation.text for d in self.directives if d.kind in kinds))


def parts(node: Term | Literal) -> tuple[Term, ...]:
    """The terms directly inside `node`. An aggregate is a scope of its own, and has none."""
    match node:
        case Atom() | Call():
            return node.arguments
        case Comparison():
            return node.left, node.right
        case Cast():
            return (node.term,)
    return ()


def walk(nodes: Iterable[Term | Literal]) -> Iterator[Term | Literal]:
    """Every node of one scope."""
    for node in nodes:
        yield node
        yield from walk(parts(node))


def contents(aggregate: Aggregate) -> tuple[Term | Literal, ...]:
    return aggregate.body if aggregate.target is None else (*aggregate.body, aggregate.target)


def variables(*nodes: Term | Literal) -> set[str]:
    """The variables of this scope that `nodes` mention."""
    names: set[str] = set()
    for node in walk(nodes):
        if isinstance(node, Variable):
            names.add(node.name)
        elif isinstance(node, Aggregate):
            names |= node.captured
    return names


def walk_all(nodes: Iterable[Term | Literal]) -> Iterator[Term | Literal]:
    """Every node, those inside aggregates too."""
    for node in walk(nodes):
        yield node
        if isinstance(node, Aggregate):
            yield from walk_all(contents(node))
