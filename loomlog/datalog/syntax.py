"""The syntax tree of a Datalog program. Nodes are never changed once made, and are equal only to themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from loomlog.diagnostics import Label, LoomlogError, Source, Span

Row = tuple[Any, ...]  # of `int`, `float` and `str`; a record is a tuple or None, and a branch is a `Variant`

INTEGRAL = ("number", "unsigned")
NUMERIC = (*INTEGRAL, "float")
PRIMITIVES = (*NUMERIC, "symbol")
NUMBERS = range(-(2**63), 2**63)
UNSIGNED = range(2**64)
SAME_BITS = "bits"  # as the primitive of an equation: it matches as an atom does, even on floats


class Variant(NamedTuple):
    """A value of an algebraic data type."""

    branch: str
    fields: Row = ()


class Name(NamedTuple):
    text: str
    span: Span


@dataclass(eq=False, repr=False)
class Variable:
    name: str
    span: Span


@dataclass(eq=False, repr=False)
class Wildcard:
    span: Span


@dataclass(eq=False, repr=False)
class Constant:
    """`nil` has the value None. A whole number with no suffix has no primitive: it takes that of its context."""

    value: int | float | str | None
    span: Span
    primitive: str | None = None


@dataclass(eq=False, repr=False)
class Call:
    """An operator, a built-in functor, or with `@` before its name a functor of the user's."""

    functor: str
    arguments: tuple[Term, ...]
    span: Span
    primitive: str = "number"  # of the first argument, once types are known


@dataclass(eq=False, repr=False)
class Record:
    """`[a, b]`, or `$Branch(a, b)`."""

    arguments: tuple[Term, ...]
    span: Span
    branch: Name | None = None


@dataclass(eq=False, repr=False)
class Cast:
    term: Term
    type: Name
    span: Span


@dataclass(eq=False, repr=False)
class Aggregate:
    function: str
    target: Term | None
    body: tuple[Literal, ...]
    span: Span
    captured: frozenset[str] = frozenset()  # the outer variables that it reads, once scopes are resolved
    distinct: bool = False  # rows that differ only under a `_` count once
    primitive: str = "number"  # of the target, once types are known


Term = Variable | Wildcard | Constant | Call | Record | Cast | Aggregate
LEAVES = frozenset({Variable, Wildcard, Constant})


@dataclass(eq=False, repr=False)
class Atom:
    relation: str
    arguments: tuple[Term, ...]
    span: Span
    negated: bool = False


@dataclass(eq=False, repr=False)
class Comparison:
    """Besides `=`, `<` and so on, the operator can be `match`, `contains`, `!match` or `!contains`."""

    operator: str
    left: Term
    right: Term
    span: Span
    primitive: str = "number"  # of both sides, once types are known


Literal = Atom | Comparison
Node = TypeVar("Node", bound=Term | Literal)


class JoinOrder(NamedTuple):
    """One part of a `.plan`."""

    version: int
    atoms: tuple[int, ...]  # numbered from 1
    span: Span


@dataclass(eq=False, repr=False)
class Rule:
    """`a <= b :- c.` has no terms in its head, and the body `a, b, c`."""

    head: Atom
    body: tuple[Literal, ...]
    span: Span
    subsumes: bool = False
    plan: tuple[JoinOrder, ...] = ()  # only `planning/enumeration.py` follows it

    @cached_property
    def _atoms_and_calls(self) -> tuple[list[Atom], list[Call]]:
        nodes = inner_nodes(self.body + self.head.arguments)
        return [node for node in nodes if type(node) is Atom], [node for node in nodes if type(node) is Call]

    @property
    def atoms(self) -> list[Atom]:
        """All that it reads, those in aggregates too."""
        return self._atoms_and_calls[0]

    @property
    def calls(self) -> list[Call]:
        return self._atoms_and_calls[1]

    @property
    def counter(self) -> Span | None:
        """Where its first `autoinc` is."""
        spans = [call.span for call in self.calls if call.functor == "autoinc"]
        return min(spans, key=lambda span: span.start) if spans else None


class Column(NamedTuple):
    name: str
    type: Name


class Branch(NamedTuple):
    name: Name
    fields: tuple[Column, ...]


class TypeDeclaration(NamedTuple):
    """`form` is "subtype" or "union" with members, "record" with fields, or "sum" with branches."""

    name: Name
    form: str
    members: tuple[Name, ...] = ()
    fields: tuple[Column, ...] = ()
    branches: tuple[Branch, ...] = ()


class Relation(NamedTuple):
    name: Name
    columns: tuple[Column, ...]
    qualifiers: frozenset[str] = frozenset()
    choice_domains: tuple[tuple[int, ...], ...] = ()


class Functor(NamedTuple):
    name: Name
    parameters: tuple[Name, ...]
    result: Name
    stateful: bool = False


class Directive(NamedTuple):
    """An `.input`, `.output`, `.printsize` or `.limitsize`."""

    kind: str
    relation: Name
    options: dict[str, str]


class Pragma(NamedTuple):
    key: str
    value: str
    span: Span


@dataclass
class Program:
    """Components are instantiated, and a rule has one head and no disjunction."""

    sources: list[Source] = field(default_factory=list)
    types: dict[str, TypeDeclaration] = field(default_factory=dict)
    relations: dict[str, Relation] = field(default_factory=dict)
    functors: dict[str, Functor] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    directives: list[Directive] = field(default_factory=list)
    symbols: dict[str, int] = field(default_factory=dict)  # the string constants, numbered
    pragmas: list[Pragma] = field(default_factory=list)

    def named_by(self, *kinds: str) -> list[str]:
        return list(dict.fromkeys(d.relation.text for d in self.directives if d.kind in kinds))


def joined(first: Program, second: Program) -> Program:
    """Of two that declare no name alike."""
    return Program(
        sources=first.sources + second.sources,
        types=first.types | second.types,
        relations=first.relations | second.relations,
        functors=first.functors | second.functors,
        rules=first.rules + second.rules,
        directives=first.directives + second.directives,
        symbols={text: number for number, text in enumerate(first.symbols | second.symbols)},
        pragmas=first.pragmas + second.pragmas,
    )


def declared_twice(name: Name, earlier: Name) -> LoomlogError:
    related = [Label(earlier.span, "first declared here")]
    return LoomlogError("datalog-name", f"`{name.text}` is declared twice", name.span, related=related)


def parts(node: Term | Literal) -> tuple[Term, ...]:
    """The terms directly inside `node`. An aggregate is a scope of its own, and has none."""
    if isinstance(node, (Atom, Call, Record)):
        return node.arguments
    if isinstance(node, Comparison):
        return node.left, node.right
    return (node.term,) if isinstance(node, Cast) else ()


def with_parts(node: Node, change: Callable[[Term], Term]) -> Node:
    """A copy of `node` with each of its `parts` changed."""
    result: Term | Literal = node
    if isinstance(result, Atom):
        result = Atom(result.relation, tuple(map(change, result.arguments)), result.span, result.negated)
    elif isinstance(result, Call):
        result = Call(result.functor, tuple(map(change, result.arguments)), result.span, result.primitive)
    elif isinstance(result, Record):
        result = Record(tuple(map(change, result.arguments)), result.span, result.branch)
    elif isinstance(result, Comparison):
        result = Comparison(result.operator, change(result.left), change(result.right), result.span, result.primitive)
    elif isinstance(result, Cast):
        result = Cast(change(result.term), result.type, result.span)
    return cast(Node, result)


def rewritten(node: Node, change: Callable[[Any], Any]) -> Node:
    """Applies `change` to every node, those inside aggregates too, from the leaves up."""
    if type(node) in LEAVES:
        return cast(Node, change(node))
    if isinstance(node, Aggregate):
        target = node.target and rewritten(node.target, change)
        body = tuple(rewritten(literal, change) for literal in node.body)
        return cast(Node, change(replace(node, target=target, body=body)))
    return cast(Node, change(with_parts(node, lambda term: rewritten(term, change))))


def bare(term: Term) -> Term:
    """A cast changes the type and nothing else."""
    return bare(term.term) if isinstance(term, Cast) else term


def walk(nodes: Iterable[Term | Literal]) -> Iterator[Term | Literal]:
    """Every node of one scope."""
    for node in nodes:
        yield node
        if type(node) not in LEAVES:
            yield from walk(parts(node))


def contents(aggregate: Aggregate) -> tuple[Term | Literal, ...]:
    return aggregate.body if aggregate.target is None else (*aggregate.body, aggregate.target)


def variables(*nodes: Term | Literal) -> set[str]:
    """The variables of this scope that `nodes` mention."""
    names: set[str] = set()
    for node in nodes:
        if type(node) is Variable:
            names.add(node.name)
        elif type(node) is Aggregate:
            names |= node.captured
        elif type(node) not in LEAVES:
            names |= variables(*parts(node))
    return names


def walk_all(nodes: Iterable[Term | Literal]) -> Iterator[Term | Literal]:
    """Every node, those inside aggregates too."""
    for node in nodes:
        yield node
        if type(node) not in LEAVES:
            yield from walk_all(contents(node) if isinstance(node, Aggregate) else parts(node))


def inner_nodes(nodes: Iterable[Term | Literal]) -> list[Term | Literal]:
    """As `walk_all` without the leaves, and several times as fast."""
    found: list[Term | Literal] = []
    for node in nodes:
        if type(node) not in LEAVES:
            found.append(node)
            inner = node.arguments if type(node) is Atom else contents(node) if type(node) is Aggregate else parts(node)
            if not LEAVES.issuperset(map(type, inner)):
                found += inner_nodes(inner)
    return found


def positive_atoms(body: Iterable[Literal]) -> list[Atom]:
    return [literal for literal in body if isinstance(literal, Atom) and not literal.negated]


def calls(nodes: Iterable[Term | Literal], functor: str) -> bool:
    for node in nodes:
        if type(node) in LEAVES:
            continue
        inner = contents(node) if type(node) is Aggregate else parts(node)
        if (type(node) is Call and node.functor == functor) or calls(inner, functor):
            return True
    return False
