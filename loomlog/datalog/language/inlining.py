"""Puts the rules of an `inline` relation in the place of its atoms, where the relation cannot be computed alone.

Such a relation leaves variables to be grounded by the rule that uses it. For any other, `inline` is only a hint. It is
taken if the relation has one rule, which costs no code and may save a large table.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, product
from math import prod
from typing import Any, NoReturn

from loomlog.datalog.language.grounding import check_grounding, has_wildcard
from loomlog.datalog.language.rule_parser import MAX_ALTERNATIVES
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.language.strata import needs_of, reachable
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
    calls,
    rewritten,
    variables,
    walk_all,
    with_parts,
)
from loomlog.diagnostics import Label, LoomlogError, Span

NO_INLINE = "take `inline` off its declaration"

Bodies = list[tuple[Literal, ...]]


class Inliner:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._written: dict[str, list[Rule]] = {
            name: []
            for name, relation in program.relations.items()
            if "inline" in relation.qualifiers and "eqrel" not in relation.qualifiers and not relation.choice_domains
        }
        for rule in program.rules:
            self._written.get(rule.head.relation, []).append(rule)
        self._needs = needs_of(rule for rules in self._written.values() for rule in rules)
        self._expanded: dict[str, list[Rule]] = {}
        self._open: set[str] = set()

    def rules_behind(self, rule: Rule) -> list[Rule]:
        names = [atom.relation for atom in (rule.head, *rule.atoms) if atom.relation in self._written]
        behind = sorted(reachable(self._needs, names)) if names else ()
        return [each for name in behind for each in self._written.get(name, ())]

    def is_inline(self, relation: str) -> bool:
        return relation in self._written and not any(rule.subsumes for rule in self._written[relation])

    def check_uses(self, rule: Rule) -> None:
        """Refuses what Soufflé cannot inline."""
        if rule.counter and self.is_inline(rule.head.relation):
            self._refuse(rule.head.relation, "a rule of it has `autoinc`", rule.counter)
        for atom in (atom for atom in rule.atoms if self.is_inline(atom.relation)):
            if atom not in rule.body:
                self._refuse(atom.relation, "it is used in an aggregate", atom.span)
            if calls([atom], "autoinc"):
                self._refuse(atom.relation, "it is given `autoinc`", atom.span)
            if atom.negated and any(map(has_wildcard, atom.arguments)):
                self._refuse(atom.relation, "it is negated with a `_`", atom.span)
            for each in self._written[atom.relation] if atom.negated else ():
                named = {node.name for node in walk_all([each.head]) if isinstance(node, Variable)}
                for node in walk_all(each.body):
                    if isinstance(node, Variable) and node.name not in named:
                        cause = "it is negated, and a rule of it has a variable that is not in the head"
                        self._refuse(atom.relation, cause, atom.span, Label(node.span, "this one"))

    def _refuse(self, relation: str, cause: str, span: Span, *related: Label) -> NoReturn:
        message = f"`{relation}` cannot be inlined, since {cause}"
        declaration = Label(self._program.relations[relation].name.span, "declared here")
        raise LoomlogError("datalog-inline", message, span, related=[*related, declaration], help=NO_INLINE)

    def is_only_inlined(self, relation: str) -> bool:
        self._rules_of(relation)
        return relation in self._open

    def expand(self, rule: Rule) -> list[Rule]:
        """Its scopes must be resolved, since inlining would change which variables are an aggregate's own."""
        if not any(atom.relation in self._written for atom in rule.atoms):
            return [rule]
        numbers, kept = count(), 2 * rule.subsumes
        choices = [[rule.body[:kept]], *(self._literal(literal, numbers) for literal in rule.body[kept:])]
        if prod(map(len, choices)) > MAX_ALTERNATIVES:
            message = f"inlining gives this rule more than {MAX_ALTERNATIVES:,} alternatives"
            raise LoomlogError("limit", message, rule.body[0].span)
        return [replace(rule, body=sum(choice, ())) for choice in product(*choices)]

    def _rules_of(self, relation: str) -> list[Rule]:
        """Empty unless the relation is inline. That includes while it is being expanded, so recursion ends."""
        if relation not in self._expanded and self.is_inline(relation):
            self._expanded[relation] = []
            rules = [each for rule in self._written[relation] for each in self.expand(resolve_scopes(rule))]
            self._expanded[relation] = rules
            if not all(map(_is_grounded, rules)):
                self._open.add(relation)
        return self._expanded.get(relation, [])

    def _literal(self, literal: Literal, numbers: Iterator[int]) -> Bodies:
        if not isinstance(literal, Atom) or not (rules := self._rules_of(literal.relation)):
            return [(literal,)]
        if literal.relation not in self._open and (literal.negated or not _is_plain(rules)):
            return [(literal,)]
        bodies = [self._instance(rule, literal, numbers) for rule in rules]
        if not literal.negated:
            return bodies
        span, captured = literal.span, frozenset(variables(literal))
        counts = (Aggregate("count", None, body, span, captured) for body in bodies)
        return [tuple(Comparison("=", Constant(0, span), each, span) for each in counts)]

    def _instance(self, rule: Rule, use: Atom, numbers: Iterator[int]) -> tuple[Literal, ...]:
        suffix = f"'inline{next(numbers)}"

        def renamed(node: Any) -> Any:
            if isinstance(node, Aggregate):
                return replace(node, captured=frozenset(name + suffix for name in node.captured))
            return Variable(node.name + suffix, node.span) if isinstance(node, Variable) else node

        def named(term: Term) -> Term:
            if isinstance(term, Wildcard):
                return Variable(f"_'inline{next(numbers)}", term.span)
            return with_parts(term, named)

        equations = []
        columns = self._program.relations[use.relation].columns
        for argument, parameter, column in zip(use.arguments, rule.head.arguments, columns, strict=True):
            given, taken = named(argument), rewritten(parameter, renamed)
            given = Cast(given, column.type, given.span) if use.negated else given  # only a match narrows a type
            equations.append(Comparison("=", given, Cast(taken, column.type, taken.span), argument.span, SAME_BITS))
        return (*equations, *(rewritten(literal, renamed) for literal in rule.body))


def _is_plain(rules: Sequence[Rule]) -> bool:
    return len(rules) == 1 and bool(rules[0].body)


def _is_grounded(rule: Rule) -> bool:
    try:
        check_grounding(rule.body, rule.head.arguments)
    except LoomlogError:
        return False
    return True
