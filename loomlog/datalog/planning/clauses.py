"""Rewrites checked rules so that they only ever add rows to plain tables.

`eqrel`, `choice-domain` and subsumption each get helper relations, whose names have a `'` in them.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from typing import Any, NamedTuple

from loomlog.datalog.language.checker import CheckedRule
from loomlog.datalog.language.grounding import has_wildcard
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
    calls,
    positive_atoms,
    rewritten,
    variables,
    walk,
    walk_all,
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


def members_of(relation: str) -> str:
    return f"{relation}'members"


def subsumed_of(relation: str) -> str:
    return f"{relation}'subsumed"


class Clauses:
    def __init__(self, program: Program, types: Types, rules: Sequence[CheckedRule], counted: Collection[str]) -> None:
        self.schemas = {name: Schema(tuple(types.primitives(name))) for name in program.relations}
        self.loaded_into: dict[str, str] = {}
        self.stated_into: dict[str, str] = {}
        self.sizes: dict[str, str] = {}
        self.equivalences = [name for name, relation in program.relations.items() if "eqrel" in relation.qualifiers]
        self.subsuming = {rule.head.relation for _, rule in rules if rule.subsumes}
        self.all: list[Clause] = []
        self._claims: dict[str, tuple[Claim, ...]] = {}
        self._numbers = count()
        for name, relation in program.relations.items():
            if relation.choice_domains:
                self._choice(name, relation.choice_domains, relation.name.span)
        for name in self.subsuming:
            self.schemas[subsumed_of(name)] = self.schemas[name]._replace(numbered=True, same_layout_as=name)
            self.schemas[name] = self.schemas[name]._replace(same_layout_as=subsumed_of(name))
        for name in self.equivalences:
            self._equivalence(name, program.relations[name].name.span, name in counted)
        for number, rule in rules:
            self._add(number, self._subsumption(rule) if rule.subsumes else rule)

    def _fresh(self, span: Span) -> Variable:
        return Variable(f"helper'{next(self._numbers)}", span)

    def _helper(self, purpose: str, primitives: Sequence[str]) -> str:
        name = f"'{purpose}{next(self._numbers)}"
        self.schemas[name] = Schema(tuple(primitives))
        return name

    def _choice(self, name: str, domains: Sequence[tuple[int, ...]], span: Span) -> None:
        schema = self.schemas[name]
        self._claims[name] = tuple(Claim(f"{name}'taken{number}", domain) for number, domain in enumerate(domains))
        for table, columns in self._claims[name]:
            self.schemas[table] = Schema(tuple(schema.primitives[c] for c in columns), may_narrow=False, numbered=True)
        self.schemas[name] = schema._replace(may_narrow=False)
        self.loaded_into[name], self.stated_into[name] = f"{name}'given", f"{name}'stated"
        row = tuple(self._fresh(span) for _ in schema.primitives)
        # As in Soufflé, an input is taken whole, but the program's own facts are subject to the choice.
        for table, forced in ((self.loaded_into[name], True), (self.stated_into[name], False)):
            self.schemas[table] = schema
            copy = Rule(Atom(name, row, span), (Atom(table, row, span),), span)
            self.all.append(Clause(-1, copy, self._claims[name], forced))

    def tables_of_equivalence(self, name: str) -> tuple[str, str, str]:
        """The operands of `runtime/equivalence.py`."""
        return f"{name}'pairs", f"{name}'numbers", f"{name}'classes"

    def _equivalence(self, name: str, span: Span, is_counted: bool) -> None:
        """Rules derive pairs, and read members. The relation itself is only filled if it is wanted."""
        pairs, numbers, classes = self.tables_of_equivalence(name)
        self.loaded_into[name] = self.stated_into[name] = pairs
        for table, words in {pairs: 2, members_of(name): 2, numbers: 1, classes: MEMBER_WORDS}.items():
            self.schemas[table] = Schema(("number",) * words, may_narrow=False)
        every = Atom(name, (self._fresh(span), self._fresh(span)), span)
        self.all.append(Clause(-1, Rule(every, self._through_members([every]), span)))
        if is_counted:
            self.sizes[name] = f"{name}'size"
            self.schemas[self.sizes[name]] = Schema(("number",), may_narrow=False)
            size = Aggregate("count", None, self._through_members([every]), span)
            self.all.append(Clause(-1, Rule(Atom(self.sizes[name], (size,), span), (), span)))

    def _through_members(self, body: Sequence[Literal]) -> tuple[Literal, ...]:
        literals: list[Literal] = []
        for literal in body:
            if isinstance(literal, Atom) and literal.relation in self.equivalences:
                leader, members = self._fresh(literal.span), members_of(literal.relation)
                literals += [Atom(members, (term, leader), literal.span) for term in literal.arguments]
            else:
                literals.append(literal)
        return tuple(literals)

    def _named(self, atom: Atom) -> tuple[Atom, list[Literal]]:
        """The same atom with a variable in each column, and the equations that this takes."""
        names = [term if isinstance(term, Variable) else self._fresh(term.span) for term in atom.arguments]
        pairs = zip(names, atom.arguments, strict=True)
        equations: list[Literal] = [
            Comparison("=", name, term, term.span) for name, term in pairs if not isinstance(term, (Variable, Wildcard))
        ]
        return replace(atom, arguments=tuple(names)), equations

    def _subsumption(self, rule: Rule) -> Rule:
        (lesser, first), (greater, second) = map(self._named, positive_atoms(rule.body[:2]))
        span = rule.span
        changes = [Call("bxor", pair, span) for pair in zip(lesser.arguments, greater.arguments, strict=True)]
        zero: Term = Constant(0, span)
        differ = Comparison("!=", reduce(lambda a, b: Call("bor", (a, b), span), changes, zero), zero, span)
        head = replace(lesser, relation=subsumed_of(lesser.relation))
        return replace(rule, head=head, body=(lesser, greater, *first, *second, *rule.body[2:], differ))

    def without_subsumed(self, rule: Rule, growing: Collection[str]) -> Rule:
        """Subsumed rows linger while their relation grows."""
        body: list[Literal] = list(rule.body[: rule.subsumes])
        checks: list[Literal] = []
        for literal in rule.body[rule.subsumes :]:
            if isinstance(literal, Atom) and literal.relation in self.subsuming and literal.relation in growing:
                literal, equations = self._named(literal)
                checks += [*equations, replace(literal, relation=subsumed_of(literal.relation), negated=True)]
            body.append(literal)
        return replace(rule, body=(*body, *checks))

    def _add(self, number: int, rule: Rule) -> None:
        def simplified(node: Any) -> Any:
            if not isinstance(node, Aggregate):
                return node
            body = self._projected(number, node.body) if node.distinct else node.body
            return replace(node, body=self._plain(body))

        head, body = rule.head, rule.body
        if any(isinstance(node, Aggregate) for node in walk([head, *body])):
            head, body = rewritten(head, simplified), tuple(rewritten(literal, simplified) for literal in body)
        body = self._plain(body)
        if not rule.subsumes and head.arguments:
            body = tuple(self._connected(number, head, body))
        if calls([head, *body], "autoinc") or any(_is_users(node) for node in walk_all([head, *body])):
            # Widening runs a rule again, which must not have other effects.
            for name in filter(None, (head.relation, self.schemas[head.relation].same_layout_as)):
                self.schemas[name] = self.schemas[name]._replace(may_narrow=False)
        claims = self._claims.get(head.relation, ())
        if head.relation in self.equivalences:
            head = replace(head, relation=self.loaded_into[head.relation])
        self.all.append(Clause(number, replace(rule, head=head, body=body), claims))

    def _plain(self, body: Sequence[Literal]) -> tuple[Literal, ...]:
        """A negated atom that is more than one lookup becomes a count of zero."""
        literals = list(body)
        for position, atom in enumerate(body):
            if not isinstance(atom, Atom) or not atom.negated:
                continue
            has_pattern = any(isinstance(term, Record) and has_wildcard(term) for term in atom.arguments)
            if has_pattern or atom.relation in self.equivalences:
                matches = self._through_members([replace(atom, negated=False)])
                counted = Aggregate("count", None, matches, atom.span, frozenset(variables(atom)))
                literals[position] = Comparison("=", Constant(0, atom.span), counted, atom.span)
        return self._through_members(literals)

    def _projected(self, number: int, body: Sequence[Literal]) -> tuple[Literal, ...]:
        """Each atom with a `_` is replaced by a relation without that column."""
        literals = list(body)
        for atom in positive_atoms(body):
            if any(map(has_wildcard, atom.arguments)):
                literals[literals.index(atom)] = self._projection(number, atom)
        return tuple(literals)

    def _projection(self, number: int, atom: Atom) -> Atom:
        kept: dict[Term, Term] = {}

        def pattern(term: Term) -> Term:
            if has_wildcard(term):
                return with_parts(term, pattern)
            return kept.setdefault(term, self._fresh(term.span))

        source = with_parts(atom, pattern)
        name = self._helper("projection", ["number"] * len(kept))
        self._add(number, Rule(Atom(name, tuple(kept.values()), atom.span), (source,), atom.span))
        return Atom(name, tuple(kept), atom.span)

    def _connected(self, number: int, head: Atom, body: Sequence[Literal]) -> Iterator[Literal]:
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
                condition = Atom(self._helper("condition", []), (), literals[0].span)
                self.all.append(Clause(number, Rule(condition, tuple(sorted(literals, key=body.index)), head.span)))
                apart += literals
                yield replace(condition)
        yield from (literal for literal in body if literal not in apart)


def _is_users(node: Term | Literal) -> bool:
    return isinstance(node, Call) and node.functor.startswith("@")
