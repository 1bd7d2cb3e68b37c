"""Rewrites checked rules so that they only ever add rows to plain tables, and each negation is one lookup."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from loomlog.datalog.language.grounding import has_wildcard
from loomlog.datalog.packing import NOWHERE
from loomlog.datalog.planning.clauses import (
    Clause,
    Clauses,
    Rewritten,
    effectful_calls,
    numbered_variables,
    subsumed_of,
    through_members,
)
from loomlog.datalog.schedule import Schema
from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Call,
    Comparison,
    Constant,
    Literal,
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


def as_clauses(program: Clauses, number: int, rules: Sequence[Rule], label: str) -> Rewritten:
    """Of the checked `rules` that one written rule became. `label` makes the names of their helpers unique."""
    rewriter = _Rewriter(program, number, label)
    for rule in rules:
        rewriter.add(rewriter.subsumption(rule) if rule.subsumes else rule)
    return rewriter.result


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
    fresh = numbered_variables("subsumed", rule.span)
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
        self._fresh = numbered_variables("helper", NOWHERE)

    def _helper(self, purpose: str, columns: int) -> str:
        name = f"'{purpose}{self._label}.{len(self.result.helpers)}"
        self.result.helpers[name] = Schema(("number",) * columns)
        return name

    def _with_members(self, body: Sequence[Literal]) -> tuple[Literal, ...]:
        literals: list[Literal] = []
        for literal in body:
            if isinstance(literal, Atom) and literal.relation in self._program.equivalences:
                literals += through_members(literal, next(self._fresh))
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
