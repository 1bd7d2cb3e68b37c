"""A rule as a list of conditions, with a variable for everything whose value an explanation shows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from loomlog.datalog.asking.model import Goal
from loomlog.datalog.language.grounding import has_wildcard
from loomlog.datalog.language.inference import Inference
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.syntax import (
    SAME_BITS,
    Aggregate,
    Atom,
    Comparison,
    Constant,
    Literal,
    Rule,
    Term,
    Variable,
    Wildcard,
    walk,
    walk_all,
    with_parts,
)
from loomlog.datalog.types import Type, Types, root

ANY: Any = ...  # in a row, where any value will do

Bindings = Mapping[str, Any]


class Fact(NamedTuple):
    relation: str
    row: tuple[Any, ...]


class Condition(NamedTuple):
    """One literal, after some equations that name its parts."""

    equations: tuple[Comparison, ...]
    literal: Literal
    in_head: bool = False  # it only says what is in a column of the head

    @property
    def aggregates(self) -> dict[str, Aggregate]:
        """By the variable that has the result."""
        sides = ((each.left, each.right) for each in self.equations)
        return {a.name: b for a, b in sides if isinstance(a, Variable) and isinstance(b, Aggregate)}


def literals_of(conditions: Iterable[Condition]) -> list[Literal]:
    return [literal for condition in conditions for literal in (*condition.equations, condition.literal)]


def names_in(nodes: Iterable[Literal | Term]) -> list[str]:
    """The variables of this scope, in the order in which they are written."""
    return list(dict.fromkeys(node.name for node in walk(nodes) if isinstance(node, Variable)))


def fact_of(atom: Atom, values: Bindings) -> Fact:
    cells = (
        term.value if isinstance(term, Constant) else values.get(term.name, ANY) if isinstance(term, Variable) else ANY
        for term in atom.arguments
    )
    return Fact(atom.relation, tuple(cells))


def variable_types(types: Types, rule: Rule) -> dict[str, Type]:
    """For a rule whose scopes are resolved. A `min` or `max` has the type of its target, and not just the primitive."""
    inference, nodes = Inference(types, rule), list(walk_all([rule.head, *rule.body]))
    known = {node.name: found for node in nodes if isinstance(node, Variable) and (found := inference.of(node))}
    exact = {name: found.type for name, found in known.items() if found.type and found.type.name != found.primitive}
    equations = [node for node in nodes if isinstance(node, Comparison) and node.operator == "="]
    pairs = [pair for each in equations for pair in [(each.left, each.right), (each.right, each.left)]]
    for left, right in pairs * len(equations):
        source = right.target if isinstance(right, Aggregate) and right.function in ("min", "max") else right
        if isinstance(left, Variable) and isinstance(source, Variable) and source.name in exact:
            exact.setdefault(left.name, exact[source.name])
    for atom in (node for node in nodes if isinstance(node, Atom)):
        for term, type in zip(atom.arguments, types.columns.get(atom.relation, ()), strict=False):
            if isinstance(term, Variable) and type.name != type.primitive:
                exact.setdefault(term.name, type)
    return {name: exact.get(name) or root(found.primitive) for name, found in known.items()}


class Form:
    """`columns` has a variable for each column of the head. `inner` has the conditions inside each aggregate."""

    def __init__(self, rule: Rule, types: Types) -> None:
        self.rule, self._numbers, resolved = rule, count(), resolve_scopes(rule)
        self.conditions = [self._condition(literal) for literal in resolved.body]
        self.columns: list[str] = []
        for term in resolved.head.arguments:
            column = term if isinstance(term, Variable) and term.name not in self.columns else self._fresh(term)
            self.columns.append(column.name)
            if column is not term:
                equation = Comparison("=", column, term, term.span, SAME_BITS)
                self.conditions.append(self._condition(equation)._replace(in_head=True))
        self.inner = {
            name: [self._condition(literal) for literal in aggregate.body]
            for condition in self.conditions
            for name, aggregate in condition.aggregates.items()
        }
        head = Atom(rule.head.relation, tuple(Variable(name, rule.span) for name in self.columns), rule.span)
        everything = literals_of(each for conditions in (self.conditions, *self.inner.values()) for each in conditions)
        self.types = variable_types(types, Rule(head, tuple(everything), rule.span))

    def goal(self, conditions: Sequence[Condition], given: Iterable[str], one_each: bool) -> Goal:
        """It wants every variable."""
        body, known = literals_of(conditions), {name: self.types[name] for name in given}
        wanted = {name: self.types[name] for name in (*known, *names_in(body)) if name in self.types}
        return Goal(body, wanted, self.rule.span, known, one_each)

    def _fresh(self, term: Term) -> Variable:
        return Variable(f"part'{next(self._numbers)}", term.span)

    def _condition(self, literal: Literal) -> Condition:
        equations: list[Comparison] = []

        def named(term: Term) -> Term:
            variable = self._fresh(term)
            if not isinstance(term, Wildcard):
                equations.append(Comparison("=", variable, term, term.span, SAME_BITS))
            return variable

        def without_aggregates(term: Term) -> Term:
            return named(term) if isinstance(term, Aggregate) else with_parts(term, without_aggregates)

        literal = with_parts(literal, without_aggregates)
        if isinstance(literal, Atom):
            cells = [
                term
                if isinstance(term, (Variable, Constant)) or (literal.negated and has_wildcard(term))
                else named(term)
                for term in literal.arguments
            ]
            literal = replace(literal, arguments=tuple(cells))
        return Condition(tuple(equations), literal)
