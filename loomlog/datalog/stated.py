"""What a program states outright. Plain facts are loaded as data, and never compiled."""

from collections.abc import Sequence

from loomlog.datalog.syntax import Constant, Program, Record, Relation, Row, Rule, Term, Variant
from loomlog.datalog.types import Type, Types
from loomlog.datalog.words import FORMATS, fits
from loomlog.diagnostics import LoomlogError, Span, did_you_mean


def declared(program: Program, name: str, span: Span | None) -> Relation:
    if name not in program.relations:
        suggestion = did_you_mean(name, program.relations)
        raise LoomlogError("datalog-name", f"the relation `{name}` is not declared", span, help=suggestion)
    return program.relations[name]


def stated_row(rule: Rule, types: Types) -> Row | None:
    """None for anything but a well-typed fact of constants. The checker finds what is wrong with the others."""
    if rule.body or rule.head.relation not in types.columns:
        return None
    try:
        return _values(rule.head.arguments, types.columns[rule.head.relation], types)
    except ValueError:
        return None


def _values(terms: Sequence[Term], wanted: Sequence[Type], types: Types) -> Row:
    return tuple(stated_value(term, column.primitive, types) for term, column in zip(terms, wanted, strict=True))


def stated_value(term: Term, primitive: str, types: Types) -> object:
    """Raises ValueError unless it is made of constants, and fits."""
    if isinstance(term, Constant) and term.primitive in (primitive, None):
        value = term.value
        if isinstance(value, str) or (value is None and primitive in types.records):
            return value
        if value is not None and primitive in FORMATS and fits(value, primitive):
            return float(value) if primitive == "float" else value
    if isinstance(term, Record):
        if not term.branch and primitive in types.records:
            return _values(term.arguments, types.records[primitive], types)
        if term.branch and (branch := types.branches.get(term.branch.text)) and branch.sum.primitive == primitive:
            return Variant(branch.name, _values(term.arguments, branch.fields, types))
    raise ValueError
