"""The checks of declarations and directives, and those that must see many rules. Of a rule they read only `atoms`."""

from collections.abc import Iterator

from loomlog.datalog.language.inlining import NO_INLINE
from loomlog.datalog.language.strata import check_stratification, components, needs_of
from loomlog.datalog.stated import declared
from loomlog.datalog.syntax import Program, Relation
from loomlog.datalog.types import Types
from loomlog.diagnostics import Errors, Label, LoomlogError


def check_program(program: Program, types: Types) -> None:
    errors = Errors(program.sources)
    for directive in program.directives:
        with errors:
            relation = declared(program, directive.relation.text, directive.relation.span)
            if "inline" in relation.qualifiers and directive.kind != "limitsize":
                message = f"`{relation.name.text}` is `inline`, so it has no rows of its own for `.{directive.kind}`"
                related = [Label(relation.name.span, "declared here")]
                raise LoomlogError("datalog-inline", message, directive.relation.span, related=related, help=NO_INLINE)
    for relation in program.relations.values():
        with errors:
            _check_qualifiers(relation, types)
    errors.add(*_inline_cycles(program))
    with errors:
        check_stratification(program.rules)
    errors.raise_any()


def _check_qualifiers(relation: Relation, types: Types) -> None:
    if "eqrel" not in relation.qualifiers:
        return
    primitives = types.primitives(relation.name.text)
    if len(primitives) != 2 or primitives[0] != primitives[1]:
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
