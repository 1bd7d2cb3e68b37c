"""Puts the rules of an `inline` relation in the place of its atoms, where the relation cannot be computed alone.

Such a relation leaves variables to be grounded by the rule that uses it. For any other, `inline` is only a hint. It is
taken if the relation has one rule, which costs no code and may save a large table.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, product
from math import prod
from typing import Any

from loomlog.datalog.language.grounding import check_grounding, has_wildcard
from loomlog.datalog.language.rule_parser import MAX_ALTERNATIVES
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.syntax import (
    SAME_BITS,
    Aggregate,
    Atom,
    Cast,
    Comparison,
    Constant,
    Literal,
    Program,
    Rule,
    Term,
    Variable,
    Wildcard,
    rewritten,
    walk_all,
)
from loomlog.diagnostics import LoomlogError

Bodies = list[tuple[Literal, ...]]


class Inliner:
    def __init__(self, program: Program) -> None:
        self._program, self._numbers = program, count()
        self._written: dict[str, list[Rule]] = {
            name: []
            for name, relation in program.relations.items()
            if "inline" in relation.qualifiers and "eqrel" not in relation.qualifiers and not relation.choice_domains
        }
        for name in {
            *program.named_by("input", "output", "printsize"),
            *(r.head.relation for r in program.rules if r.subsumes),
        }:
            self._written.pop(name, None)
        for rule in program.rules:
            self._written.get(rule.head.relation, []).append(rule)
        self._expanded: dict[str, list[Rule] | None] = {}
        self._open: set[str] = set()

    def is_only_inlined(self, relation: str) -> bool:
        self._rules_of(relation)
        return relation in self._open

    def expand(self, rule: Rule) -> list[Rule]:
        if rule.subsumes or not any(atom.relation in self._written for atom in rule.atoms):
            return [rule]
        rule = replace(
            rule,
            head=rewritten(rule.head, self._within_aggregate),
            body=tuple(rewritten(literal, self._within_aggregate) for literal in rule.body),
        )
        return [replace(rule, body=body) for body in self._bodies(rule.body, in_aggregate=False)]

    def _rules_of(self, relation: str) -> list[Rule] | None:
        """None unless the relation is inline. That includes while it is being expanded, so recursion ends."""
        if relation in self._written and relation not in self._expanded:
            self._expanded[relation] = None
            rules = [expanded for rule in self._written[relation] for expanded in self.expand(rule)]
            if not any(
                isinstance(node, Atom) and node.relation == relation for r in rules for node in walk_all(r.body)
            ):
                self._expanded[relation] = rules
                if not all(map(_is_grounded, rules)):
                    self._open.add(relation)
        return self._expanded.get(relation)

    def _within_aggregate(self, node: Any) -> Any:
        if not isinstance(node, Aggregate):
            return node
        body, *others = self._bodies(node.body, in_aggregate=True)
        if others:
            message = "an aggregate over an inline relation with several rules, not all grounded, is not supported"
            raise LoomlogError("datalog-unsupported", message, node.span)
        return replace(node, body=body)

    def _bodies(self, body: Sequence[Literal], in_aggregate: bool) -> Bodies:
        choices = [self._literal(literal, in_aggregate) for literal in body]
        if prod(map(len, choices)) > MAX_ALTERNATIVES:
            message = f"inlining gives this rule more than {MAX_ALTERNATIVES:,} alternatives"
            raise LoomlogError("limit", message, body[0].span)
        return [sum(choice, ()) for choice in product(*choices)]

    def _literal(self, literal: Literal, in_aggregate: bool) -> Bodies:
        if not isinstance(literal, Atom) or not (rules := self._rules_of(literal.relation)):
            return [(literal,)]
        if literal.relation not in self._open and (in_aggregate or literal.negated or not _is_plain(rules)):
            return [(literal,)]
        bodies = [self._instance(rule, literal) for rule in rules]
        if not literal.negated:
            return bodies
        span = literal.span
        return [tuple(Comparison("=", Constant(0, span), Aggregate("count", None, b, span), span) for b in bodies)]

    def _instance(self, rule: Rule, use: Atom) -> tuple[Literal, ...]:
        number = next(self._numbers)

        def renamed(node: Any) -> Any:
            return Variable(f"{node.name}'inline{number}", node.span) if isinstance(node, Variable) else node

        def named(node: Any) -> Any:
            return Variable(f"_'inline{next(self._numbers)}", node.span) if isinstance(node, Wildcard) else node

        equations = []
        columns = self._program.relations[use.relation].columns
        for argument, parameter, column in zip(use.arguments, rule.head.arguments, columns, strict=True):
            given: Term = rewritten(argument, named) if has_wildcard(argument) else argument
            taken = rewritten(parameter, renamed)
            given = Cast(given, column.type, given.span) if use.negated else given  # only a match narrows a type
            equations.append(Comparison("=", given, Cast(taken, column.type, taken.span), argument.span, SAME_BITS))
        return (*equations, *(rewritten(literal, renamed) for literal in rule.body))


def _is_plain(rules: Sequence[Rule]) -> bool:
    return len(rules) == 1 and bool(rules[0].body)


def _is_grounded(rule: Rule) -> bool:
    rule = resolve_scopes(rule)
    try:
        check_grounding(rule.body, rule.head.arguments)
    except LoomlogError:
        return False
    return True
