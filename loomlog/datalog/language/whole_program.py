"""The checks of declarations and directives, and those that must see many rules. Of a rule, they read only atoms."""

from collections.abc import Iterator, Mapping

from loomlog.datalog.language.inlining import NO_INLINE
from loomlog.datalog.language.plans import faulty_plans
from loomlog.datalog.language.strata import components, groups_of, needs_of, unstratified
from loomlog.datalog.stated import declared
from loomlog.datalog.syntax import Directive, Program, Relation
from loomlog.datalog.types import Types
from loomlog.diagnostics import Errors, Label, LoomlogError


def check_program(program: Program, types: Types) -> None:
    errors = Errors(program.sources)
    for directive in program.directives:
        with errors:
            _check_directive(directive, declared(program, directive.relation.text, directive.relation.span))
    for relation in program.relations.values():
        if "eqrel" in relation.qualifiers:
            with errors:
                _check_equivalence(relation, types)
    needs = needs_of(program.rules)
    groups = groups_of(needs)
    errors.add(unstratified(program.rules, needs, groups))
    errors.add(_inline_cycles(program))
    errors.add(_misplaced_counters(program, groups))
    errors.add(faulty_plans(program, groups))
    errors.raise_any()


def _check_directive(directive: Directive, relation: Relation) -> None:
    name, span = directive.relation
    if directive.kind != "limitsize" and "inline" in relation.qualifiers:
        message = f"`{name}` is `inline`, so it has no rows of its own for `.{directive.kind}`"
        related = [Label(relation.name.span, "declared here")]
        raise LoomlogError("datalog-inline", message, span, related=related, help=NO_INLINE)


def _check_equivalence(relation: Relation, types: Types) -> None:
    columns = types.columns[relation.name.text]
    if len(columns) != 2 or columns[0].members != columns[1].members:
        raise LoomlogError("datalog-type", "an `eqrel` has two columns of one type", relation.name.span)
    if relation.choice_domains:
        raise LoomlogError("datalog-unsupported", "`choice-domain` on an `eqrel` is not supported", relation.name.span)


def _inline_cycles(program: Program) -> Iterator[LoomlogError]:
    inline = {name for name, relation in program.relations.items() if "inline" in relation.qualifiers}
    needs = needs_of(rule for rule in program.rules if rule.head.relation in inline and not rule.subsumes)
    for first, *others in components(needs, needs):
        if others or first in needs.get(first, ()):
            message = f"`{first}` cannot be inlined, since it needs itself through `inline` relations alone"
            related = [Label(program.relations[name].name.span, "this is in the cycle") for name in others]
            span = program.relations[first].name.span
            yield LoomlogError("datalog-inline", message, span, related=related, help=NO_INLINE)


def _misplaced_counters(program: Program, groups: Mapping[str, int]) -> Iterator[LoomlogError]:
    for rule in (rule for rule in program.rules if rule.counter):
        if not rule.body and not rule.atoms:
            message = "a fact is made of constants, and `autoinc` is none"
            yield LoomlogError("datalog-grounding", message, rule.counter, help="write a rule, with `:- true`")
        elif any(groups[atom.relation] == groups[rule.head.relation] for atom in rule.atoms):
            message, help = "a recursive rule cannot use `autoinc`", "number the rows in a relation of their own"
            yield LoomlogError("datalog-stratification", message, rule.counter, help=help)
