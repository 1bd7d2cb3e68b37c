"""Rewrites checked rules so that they only ever add rows to plain tables.

`eqrel`, `choice-domain` and subsumption each get helper relations, whose names have a `'` in them.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count, islice
from typing import Any, NamedTuple

from loomlog.datalog.language.grounding import has_wildcard
from loomlog.datalog.packing import NOWHERE, packed, unpacked
from loomlog.datalog.runtime.equivalence import MEMBER_WORDS
from loomlog.datalog.schedule import Schema
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Comparison,
    Constant,
    Literal,
    Program,
    Record,
    Rule,
    Term,
    Variable,
    Wildcard,
    positive_atoms,
    rewritten,
    variables,
    walk,
    with_parts,
)
from loomlog.datalog.types import Types
from loomlog.diagnostics import Span


class Claim(NamedTuple):
    """A `choice-domain`: the table of the values of these columns that are taken."""

    table: str
    columns: tuple[int, ...]


class Clause(NamedTuple):
    number: int  # of the rule that it comes from, or -1
    rule: Rule
    claims: tuple[Claim, ...] = ()
    forced: bool = False  # it takes its claims even if they are taken
    is_observed: bool = False  # see `enumeration.py`

    @property
    def head(self) -> str:
        return self.rule.head.relation

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(atom.relation for atom in self.rule.atoms))

    def packed(self) -> "PackedClause":
        return PackedClause(self.number, self.head, self.reads, packed(self[1:]))

    def unpacked(self) -> "Clause":
        return self


class PackedClause(NamedTuple):
    """A clause as it is cached. Its strata can be found without its tree."""

    number: int
    head: str
    reads: tuple[str, ...]
    data: bytes

    def packed(self) -> "PackedClause":
        return self

    def unpacked(self) -> Clause:
        return unpacked_clause(self.number, self.data)


def unpacked_clause(number: int, data: bytes) -> Clause:
    rule, claims, *flags = unpacked(data)
    return Clause(number, rule, tuple(map(Claim._make, claims)), *flags)


AnyClause = Clause | PackedClause


class Rewritten(NamedTuple):
    """What becomes of one written rule."""

    clauses: list[AnyClause]
    helpers: dict[str, Schema]
    never_narrow: list[str]


def members_of(relation: str) -> str:
    return f"{relation}'members"


def subsumed_of(relation: str) -> str:
    return f"{relation}'subsumed"


def _variables(purpose: str, span: Span) -> Iterator[Variable]:
    return (Variable(f"{purpose}'{number}", span) for number in count())


class Clauses:
    """It starts with the clauses that the declarations call for."""

    def __init__(self, program: Program, types: Types, counted: Collection[str]) -> None:
        self.schemas = {name: Schema(tuple(types.primitives(name))) for name in program.relations}
        self.loaded_into: dict[str, str] = {}
        self.stated_into: dict[str, str] = {}
        self.sizes: dict[str, str] = {}
        self.equivalences = [name for name, relation in program.relations.items() if "eqrel" in relation.qualifiers]
        self.subsuming = {rule.head.relation for rule in program.rules if rule.subsumes}
        self.all: list[AnyClause] = []
        self.claims: dict[str, tuple[Claim, ...]] = {}
        for name, relation in program.relations.items():
            if relation.choice_domains:
                self._choice(name, relation.choice_domains, relation.name.span)
        for name in self.subsuming:
            self.schemas[subsumed_of(name)] = self.schemas[name]._replace(numbered=True, same_layout_as=name)
            self.schemas[name] = self.schemas[name]._replace(same_layout_as=subsumed_of(name))
        for name in self.equivalences:
            self._equivalence(name, program.relations[name].name.span, name in counted)

    def rewritten(self, number: int, rules: Sequence[Rule], label: str) -> Rewritten:
        """Of the checked `rules` that one written rule became. `label` makes the names of their helpers unique."""
        rewriter = _Rewriter(self, number, label)
        for rule in rules:
            rewriter.add(rewriter.subsumption(rule) if rule.subsumes else rule)
        return rewriter.result

    def add(self, rewritten: Rewritten) -> None:
        self.all += rewritten.clauses
        self.schemas |= rewritten.helpers
        for relation in rewritten.never_narrow:
            for name in filter(None, (relation, self.schemas[relation].same_layout_as)):
                self.schemas[name] = self.schemas[name]._replace(may_narrow=False)

    def _choice(self, name: str, domains: Sequence[tuple[int, ...]], span: Span) -> None:
        schema = self.schemas[name]
        self.claims[name] = tuple(Claim(f"{name}'taken{number}", domain) for number, domain in enumerate(domains))
        for table, columns in self.claims[name]:
            self.schemas[table] = Schema(tuple(schema.primitives[c] for c in columns), may_narrow=False, numbered=True)
        self.schemas[name] = schema._replace(may_narrow=False)
        self.loaded_into[name], self.stated_into[name] = f"{name}'given", f"{name}'stated"
        row = tuple(islice(_variables("column", span), len(schema.primitives)))
        # As in Soufflé, an input is taken whole, but the program's own facts are subject to the choice.
        for table, forced in ((self.loaded_into[name], True), (self.stated_into[name], False)):
            self.schemas[table] = schema
            copy = Rule(Atom(name, row, span), (Atom(table, row, span),), span)
            self.all.append(Clause(-1, copy, self.claims[name], forced))

    def tables_of_equivalence(self, name: str) -> tuple[str, str, str]:
        """The operands of `runtime/equivalence.py`."""
        return f"{name}'pairs", f"{name}'numbers", f"{name}'classes"

    def _equivalence(self, name: str, span: Span, is_counted: bool) -> None:
        """Rules derive pairs, and read members. The relation itself is only filled if it is wanted."""
        pairs, numbers, classes = self.tables_of_equivalence(name)
        self.loaded_into[name] = self.stated_into[name] = pairs
        for table, words in {pairs: 2, members_of(name): 2, numbers: 1, classes: MEMBER_WORDS}.items():
            self.schemas[table] = Schema(("number",) * words, may_narrow=False)
        *pair, leader = islice(_variables("column", span), 3)
        every = Atom(name, tuple(pair), span)
        self.all.append(Clause(-1, Rule(every, _through_members(every, leader), span)))
        if is_counted:
            self.sizes[name] = f"{name}'size"
            self.schemas[self.sizes[name]] = Schema(("number",), may_narrow=False)
            size = Aggregate("count", None, _through_members(every, leader), span)
            self.all.append(Clause(-1, Rule(Atom(self.sizes[name], (size,), span), (), span)))


def _through_members(pair: Atom, leader: Variable) -> tuple[Literal, ...]:
    return tuple(Atom(members_of(pair.relation), (term, leader), pair.span) for term in pair.arguments)


def _named(atom: Atom, fresh: Iterator[Variable]) -> tuple[Atom, list[Literal]]:
    """The same atom with a variable in each column, and the equations that this takes."""
    names = [term if isinstance(term, Variable) else next(fresh) for term in atom.arguments]
    pairs = zip(names, atom.arguments, strict=True)
    equations: list[Literal] = [
        Comparison("=", name, term, term.span) for name, term in pairs if not isinstance(term, (Variable, Wildcard))
    ]
    return replace(atom, arguments=tuple(names)), equations


def without_subsumed(rule: Rule, growing: Collection[str]) -> Rule:
    """Subsumed rows linger while their relation grows."""
    body: list[Literal] = list(rule.body[: rule.subsumes])
    checks: list[Literal] = []
    fresh = _variables("subsumed", rule.span)
    for literal in rule.body[rule.subsumes :]:
        if isinstance(literal, Atom) and literal.relation in growing:
            literal, equations = _named(literal, fresh)
            checks += [*equations, replace(literal, relation=subsumed_of(literal.relation), negated=True)]
        body.append(literal)
    return replace(rule, body=(*body, *checks))


class _Rewriter:
    def __init__(self, program: Clauses, number: int, label: str) -> None:
        self.result = Rewritten([], {}, [])
        self._program, self._number, self._label = program, number, label
        self._fresh = _variables("helper", NOWHERE)

    def _helper(self, purpose: str, columns: int) -> str:
        name = f"'{purpose}{self._label}.{len(self.result.helpers)}"
        self.result.helpers[name] = Schema(("number",) * columns)
        return name

    def _with_members(self, body: Sequence[Literal]) -> tuple[Literal, ...]:
        literals: list[Literal] = []
        for literal in body:
            if isinstance(literal, Atom) and literal.relation in self._program.equivalences:
                literals += _through_members(literal, next(self._fresh))
            else:
                literals.append(literal)
        return tuple(literals)

    def subsumption(self, rule: Rule) -> Rule:
        (lesser, first), (greater, second) = (_named(atom, self._fresh) for atom in positive_atoms(rule.body[:2]))
        span = rule.span
        changes = [Call("bxor", pair, span) for pair in zip(lesser.arguments, greater.arguments, strict=True)]
        zero: Term = Constant(0, span)
        differ = Comparison("!=", reduce(lambda a, b: Call("bor", (a, b), span), changes, zero), zero, span)
        head = replace(lesser, relation=subsumed_of(lesser.relation))
        return replace(rule, head=head, body=(lesser, greater, *first, *second, *rule.body[2:], differ))

    def add(self, rule: Rule) -> None:
        def simplified(node: Any) -> Any:
            if not isinstance(node, Aggregate):
                return node
            body = self._projected(node.body) if node.distinct else node.body
            return replace(node, body=self._plain(body))

        head, body = rule.head, rule.body
        if any(isinstance(node, Aggregate) for node in walk([head, *body])):
            head, body = rewritten(head, simplified), tuple(rewritten(literal, simplified) for literal in body)
        body = self._plain(body)
        if not rule.subsumes and head.arguments:
            body = tuple(self._connected(head, body))
        if effectful_calls(rule):
            self.result.never_narrow.append(head.relation)  # widening runs a rule again, which must have no effects
        claims = self._program.claims.get(head.relation, ())
        if head.relation in self._program.equivalences:
            head = replace(head, relation=self._program.loaded_into[head.relation])
        self.result.clauses.append(Clause(self._number, replace(rule, head=head, body=body), claims))

    def _plain(self, body: Sequence[Literal]) -> tuple[Literal, ...]:
        """A negated atom that is more than one lookup becomes a count of zero."""
        literals = list(body)
        for position, atom in enumerate(body):
            if not isinstance(atom, Atom) or not atom.negated:
                continue
            has_pattern = any(isinstance(term, Record) and has_wildcard(term) for term in atom.arguments)
            if has_pattern or atom.relation in self._program.equivalences:
                matches = self._with_members([replace(atom, negated=False)])
                counted = Aggregate("count", None, matches, atom.span, frozenset(variables(atom)))
                literals[position] = Comparison("=", Constant(0, atom.span), counted, atom.span)
        return self._with_members(literals)

    def _projected(self, body: Sequence[Literal]) -> tuple[Literal, ...]:
        """Each atom with a `_` is replaced by a relation without that column."""
        literals = list(body)
        for atom in positive_atoms(body):
            if any(map(has_wildcard, atom.arguments)):
                literals[literals.index(atom)] = self._projection(atom)
        return tuple(literals)

    def _projection(self, atom: Atom) -> Atom:
        kept: dict[Term, Term] = {}

        def pattern(term: Term) -> Term:
            if has_wildcard(term):
                return with_parts(term, pattern)
            return kept.setdefault(term, next(self._fresh))

        source = with_parts(atom, pattern)
        name = self._helper("projection", len(kept))
        self.add(Rule(Atom(name, tuple(kept.values()), atom.span), (source,), atom.span))
        return Atom(name, tuple(kept), atom.span)

    def _connected(self, head: Atom, body: Sequence[Literal]) -> Iterator[Literal]:
        """A join that shares no variable with the rest of its rule is only a condition, and is decided once."""
        groups: list[tuple[set[str], list[Literal]]] = []
        for literal in (head, *body):
            names, literals = variables(literal), [literal]
            for group in [group for group in groups if group[0] & names]:
                groups.remove(group)
                names, literals = names | group[0], group[1] + literals
            groups.append((names, literals))
        apart: list[Literal] = []
        for _, literals in groups:
            if head not in literals and len(literals) > 1 and positive_atoms(literals):
                condition = Atom(self._helper("condition", 0), (), literals[0].span)
                rule = Rule(condition, tuple(sorted(literals, key=body.index)), head.span)
                self.result.clauses.append(Clause(self._number, rule))
                apart += literals
                yield replace(condition)
        yield from (literal for literal in body if literal not in apart)


def effectful_calls(rule: Rule) -> list[str]:
    """`autoinc`, and the user's functors."""
    return [call.functor for call in rule.calls if call.functor == "autoinc" or call.functor.startswith("@")]
