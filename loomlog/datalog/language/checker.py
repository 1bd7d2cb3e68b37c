"""Checks a program, with Soufflé's verdicts: once as a whole, and then each rule by itself."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from loomlog.datalog.language.elaboration import Elaboration
from loomlog.datalog.language.grounding import check_grounding, check_independence, pattern_names
from loomlog.datalog.language.inference import Inference, check_count
from loomlog.datalog.language.inlining import Inliner
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.language.whole_program import check_program
from loomlog.datalog.stated import declared, stated_row
from loomlog.datalog.syntax import Atom, Literal, Program, Relation, Rule, walk_all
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
        if not (inlined := self.inlined_rules(written)):
            return [self._alone(written)]
        for rule in (written, *inlined):
            if rule not in self._sound and stated_row(rule, self._types) is None:
                self._alone(rule)
                self._inliner.check_uses(rule)
                self._sound.add(rule)
        if self._inliner.is_only_inlined(written.head.relation):
            return []
        rules = self._inliner.expand(resolve_scopes(written))
        for rule in rules:
            check_grounding(rule.body, rule.head.arguments)
        return [Elaboration(self._program, self._types, rule).rule for rule in rules]

    def _alone(self, written: Rule) -> Rule:
        """With nothing inlined. The rule that uses an `inline` relation may ground the variables of its head."""
        errors, rule = Errors(), resolve_scopes(written)
        given = pattern_names(rule.head.arguments) if self._inliner.is_inline(rule.head.relation) else set()
        with errors:
            check_grounding(rule.body, rule.head.arguments, given)
            if rule is not written:
                check_independence(rule.body)
        is_grounded = not errors
        with errors:
            _check_atoms(self._program, written.atoms if written.subsumes else [written.head, *written.atoms])
            if rule.subsumes:
                _check_subsumption(rule, self._program.relations[rule.head.relation])
            if is_grounded or not Inference(self._types, rule).untyped:
                rule = Elaboration(self._program, self._types, rule, given).rule
        errors.raise_any()
        return rule


def check_atoms(program: Program, literals: Iterable[Literal]) -> None:
    _check_atoms(program, [node for node in walk_all(literals) if isinstance(node, Atom)])


def _check_atoms(program: Program, atoms: Sequence[Atom]) -> None:
    errors = Errors()
    for atom in atoms:
        with errors:
            relation = declared(program, atom.relation, atom.span)
            origin = Label(relation.name.span, "declared here")
            check_count(atom, f"`{atom.relation}`", len(relation.columns), "column", origin)
    errors.raise_any()


def _check_subsumption(rule: Rule, relation: Relation) -> None:
    other, declaration = rule.body[1], [Label(relation.name.span, "declared here")]
    if not isinstance(other, Atom) or other.relation != rule.head.relation:
        raise LoomlogError("datalog-type", "both sides of `<=` must be of one relation", other.span)
    if "eqrel" in relation.qualifiers or relation.choice_domains:
        message = "subsumption on an `eqrel` or a relation with a `choice-domain` is not supported"
        raise LoomlogError("datalog-unsupported", message, rule.span)
    if not relation.columns:
        raise LoomlogError("datalog-type", "subsumption needs a relation with columns", rule.span, related=declaration)
    for qualifier in relation.qualifiers & {"btree", "brie"}:
        message, help = f"a `{qualifier}` relation cannot have subsumption", f"take `{qualifier}` off its declaration"
        raise LoomlogError("datalog-type", message, rule.span, related=declaration, help=help)
