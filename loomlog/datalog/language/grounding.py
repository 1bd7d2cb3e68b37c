"""Which variables a body gives values to."""

from collections.abc import Iterable, Iterator, Sequence

from loomlog.datalog.syntax import (
    Aggregate,
    Atom,
    Comparison,
    Literal,
    Record,
    Term,
    Variable,
    Wildcard,
    bare,
    positive_atoms,
    variables,
    walk,
)
from loomlog.diagnostics import LoomlogError


def pattern_leaves(terms: Iterable[Term]) -> Iterator[Term]:
    """What gets a value when these terms are matched against values."""
    for term in map(bare, terms):
        if isinstance(term, Record):
            yield from pattern_leaves(term.arguments)
        else:
            yield term


def paired(left: Term, right: Term) -> Iterator[tuple[Term, Term]]:
    """Splits an equation between two records of one shape into equations between their fields."""
    a, b = bare(left), bare(right)
    if isinstance(a, Record) and isinstance(b, Record) and _shape(a) == _shape(b):
        for fields in zip(a.arguments, b.arguments, strict=True):
            yield from paired(*fields)
    else:
        yield left, right


def _shape(record: Record) -> tuple[str, int]:
    return record.branch.text if record.branch else "", len(record.arguments)


def has_wildcard(term: Term) -> bool:
    return any(isinstance(node, Wildcard) for node in walk([term]))


def _matches(body: Sequence[Literal]) -> list[tuple[Term, Term]]:
    """Each side of each equation, with the side that may give it a value."""
    equations = (literal for literal in body if isinstance(literal, Comparison) and literal.operator == "=")
    pairs = [pair for equation in equations for pair in paired(equation.left, equation.right)]
    return [(target, source) for a, b in pairs for target, source in ((a, b), (b, a)) if not has_wildcard(source)]


def pattern_names(terms: Iterable[Term]) -> set[str]:
    return {leaf.name for leaf in pattern_leaves(terms) if isinstance(leaf, Variable)}


def grounded_by(body: Sequence[Literal], given: Iterable[str] = (), without: Aggregate | None = None) -> set[str]:
    grounded = {*given, *pattern_names(term for atom in positive_atoms(body) for term in atom.arguments)}
    matches = [(target, source) for target, source in _matches(body) if not without or without not in walk([source])]
    equations = [(pattern_names([target]), variables(source)) for target, source in matches]
    while solved := {name for names, needed in equations if needed <= grounded for name in names} - grounded:
        grounded |= solved
    return grounded


def check_grounding(body: Sequence[Literal], results: Sequence[Term], given: Iterable[str] = ()) -> None:
    grounded, nodes = grounded_by(body, given), list(walk([*body, *results]))
    patterns = [term for literal in body if isinstance(literal, Atom) for term in literal.arguments]
    matched = set(pattern_leaves([*patterns, *(target for target, _ in _matches(body))]))
    aggregates = [node for node in nodes if isinstance(node, Aggregate)]
    for aggregate in aggregates:
        for node in walk(aggregate.body):
            if isinstance(node, Variable) and node.name in aggregate.captured - grounded:
                raise LoomlogError(
                    "datalog-grounding",
                    f"`{node.span.text}` is used outside this aggregate, but nothing there gives it a value first",
                    node.span,
                    notes=["only `min` and `max` have witnesses"],
                )
    for node in nodes:
        if isinstance(node, Wildcard) and node not in matched:
            message = "`_` can only be matched with a value: in an atom of a body, or by `=`"
            raise LoomlogError("datalog-grounding", message, node.span)
        if isinstance(node, Variable) and node.name not in grounded:
            raise LoomlogError(
                "datalog-grounding",
                f"the variable `{node.span.text}` is not grounded",
                node.span,
                "nothing gives it a value",
                help="use it in an atom that is not negated, or set it with `=`",
            )
    for aggregate in aggregates:
        check_grounding(aggregate.body, [aggregate.target] if aggregate.target else [], grounded)
