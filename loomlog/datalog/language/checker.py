"""Checks a whole program, with Soufflé's verdicts."""

from collections.abc import Iterable
from typing import NamedTuple

from loomlog.datalog.language.elaboration import Elaboration
from loomlog.datalog.language.grounding import check_grounding
from loomlog.datalog.language.inference import check_count
from loomlog.datalog.language.inlining import Inliner
from loomlog.datalog.language.scopes import resolve_scopes
from loomlog.datalog.stated import declared, stated_row
from loomlog.datalog.syntax import Atom, Literal, Program, Relation, Rule, walk_all
from loomlog.datalog.types import Types
from loomlog.diagnostics import Label, LoomlogError


class CheckedRule(NamedTuple):
    number: int  # its position in the program
    rule: Rule


def check(program: Program, types: Types) -> list[CheckedRule]:
    """Returns the rules that are not plain facts, elaborated."""
    for directive in program.directives:
        declared(program, directive.relation.text, directive.relation.span)
    for relation in program.relations.values():
        _check_qualifiers(relation, types)
    rules = {number: rule for number, rule in enumerate(program.rules) if stated_row(rule, types) is None}
    for rule in rules.values():
        _check_rule(program, rule)
    inliner, checked = Inliner(program), []
    for number, written in rules.items():
        if not inliner.is_only_inlined(written.head.relation):
            for rule in map(resolve_scopes, inliner.expand(written)):
                check_grounding(rule.body, rule.head.arguments)
                checked.append(CheckedRule(number, Elaboration(program, types, rule).rule))
    return checked


def _check_qualifiers(relation: Relation, types: Types) -> None:
    if "eqrel" not in relation.qualifiers:
        return
    primitives = types.primitives(relation.name.text)
    if len(primitives) != 2 or primitives[0] != primitives[1]:
        raise LoomlogError("datalog-type", "an `eqrel` has two columns of one type", relation.name.span)
    if relation.choice_domains:
        raise LoomlogError("datalog-unsupported", "`choice-domain` on an `eqrel` is not supported", relation.name.span)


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
