"""Checks a program, with Soufflé's verdicts: once as a whole, and then each rule by itself."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from loomlog.datalog.language.elaboration import Elaboration
from loomlog.datalog.language.grounding import check_grounding, pattern_names
from loomlog.datalog.language.inference import check_count
from loomlog.datalog.language.inlining import Inliner
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.language.whole_program import check_program
from loomlog.datalog.stated import declared, stated_row
from loomlog.datalog.syntax import Atom, Literal, Program, Rule, walk_all
from loomlog.datalog.types import Types
from loomlog.diagnostics import Errors, Label, LoomlogError


class CheckedRule(NamedTuple):
    number: int  # its position in the program
    rule: Rule


def check(program: Program, types: Types, is_wanted: Callable[[Rule], bool] = lambda _: True) -> list[CheckedRule]:
    """Returns the wanted rules that are not plain facts, elaborated. An error has all the others that were found."""
    errors, checker, checked = Errors(program.sources), RuleChecker(program, types), []
    with errors:
        check_program(program, types)
    for number, written in enumerate(program.rules):
        if is_wanted(written):
            with errors:
                checked += [CheckedRule(number, rule) for rule in checker.check(written)]
    errors.raise_any()
    return checked


class RuleChecker:
    """What it makes of a rule depends only on the program's types and functors, on that rule and its `inlined_rules`,
    and on the declarations of the relations that those mention.
    """

    def __init__(self, program: Program, types: Types) -> None:
        self._program, self._types, self._inliner = program, types, Inliner(program)
        self._sound: set[Rule] = set()

    def inlined_rules(self, rule: Rule) -> list[Rule]:
        """Those of the `inline` relations that it mentions, also in its head, and of those that they mention."""
        return self._inliner.rules_behind(rule)

    def check(self, written: Rule) -> list[Rule]:
        """Elaborated. There is none for a plain fact, or if its relation is only ever inlined."""
        if stated_row(written, self._types) is not None:
            return []
        resolved = self._resolved(written)
        if not (inlined := self.inlined_rules(written)):
            return [self._elaborated(resolved)]
        for rule in (written, *inlined):
            if rule not in self._sound:
                self._check_before_inlining(rule)
                self._sound.add(rule)
        if self._inliner.is_only_inlined(written.head.relation):
            return []
        return [self._elaborated(rule) for rule in self._inliner.expand(resolved)]

    def _resolved(self, written: Rule) -> Rule:
        _check_rule(self._program, written)
        return resolve_scopes(written)

    def _elaborated(self, rule: Rule, given: Collection[str] = ()) -> Rule:
        check_grounding(rule.body, rule.head.arguments, given)
        return Elaboration(self._program, self._types, rule, given).rule

    def _check_before_inlining(self, written: Rule) -> None:
        """The variables in the head of an `inline` relation may get their values from the rule that uses it."""
        if stated_row(written, self._types) is None:
            rule = self._resolved(written)
            self._inliner.check_uses(written)
            is_inline = self._inliner.is_inline(rule.head.relation)
            self._elaborated(rule, pattern_names(rule.head.arguments) if is_inline else ())


def check_atoms(program: Program, literals: Iterable[Literal]) -> None:
    for atom in walk_all(literals):
        if isinstance(atom, Atom):
            relation = declared(program, atom.relation, atom.span)
            origin = Label(relation.name.span, "declared here")
            check_count(atom, f"`{atom.relation}`", len(relation.columns), "column", origin)


def _check_rule(program: Program, rule: Rule) -> None:
    check_atoms(program, rule.body if rule.subsumes else [rule.head, *rule.body])
    if rule.subsumes:
        relation, other = program.relations[rule.head.relation], rule.body[1]
        if not isinstance(other, Atom) or other.relation != rule.head.relation:
            raise LoomlogError("datalog-type", "both sides of `<=` must be of one relation", other.span)
        if "eqrel" in relation.qualifiers or relation.choice_domains:
            message = "subsumption on an `eqrel` or a relation with a `choice-domain` is not supported"
            raise LoomlogError("datalog-unsupported", message, rule.span)
