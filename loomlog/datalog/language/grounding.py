"""Which variables a body gives values to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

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
    rewritten,
    variables,
    walk,
    walk_all,
)
from loomlog.diagnostics import Label, LoomlogError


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
    faults = []
    for aggregate in aggregates:
        for node in walk(aggregate.body):
            if isinstance(node, Variable) and node.name in aggregate.captured - grounded:
                message = f"`{node.span.text}` is used outside this aggregate, but nothing there gives it a value first"
                notes = ["only `min` and `max` have witnesses"]
                faults.append(LoomlogError("datalog-grounding", message, node.span, notes=notes))
                grounded = grounded_by(body, {*grounded, node.name})
    for node in nodes:
        if isinstance(node, Wildcard) and node not in matched:
            message = "`_` can only be matched with a value: in an atom of a body, or by `=`"
            faults.append(LoomlogError("datalog-grounding", message, node.span))
    while ungrounded := [node for node in nodes if isinstance(node, Variable) and node.name not in grounded]:
        computed = pattern_names(target for target, source in _matches(body) if variables(source) - grounded)
        cause = next((node for node in ungrounded if node.name not in computed), ungrounded[0])
        message = f"the variable `{cause.span.text}` is not grounded"
        help = "use it in an atom that is not negated, or set it with `=`"
        faults.append(LoomlogError("datalog-grounding", message, cause.span, "nothing gives it a value", help=help))
        grounded = grounded_by(body, {*grounded, cause.name})
    if faults:
        raise LoomlogError.of(*(fault.diagnostic for fault in faults))
    for aggregate in aggregates:
        check_grounding(aggregate.body, [aggregate.target] if aggregate.target else [], grounded)


def check_independence(body: Sequence[Literal]) -> None:
    """Soufflé refuses two aggregates if each only tests a variable that the other matches, whatever else grounds it."""
    found = []
    for literal in body:
        if aggregate := next((node for node in walk([literal]) if isinstance(node, Aggregate)), None):
            nodes = list(walk_all([rewritten(literal, _without_captures)]))
            matched = grounded_by([node for node in nodes if isinstance(node, (Atom, Comparison))])
            found.append((aggregate, matched, {node.name for node in nodes if isinstance(node, Variable)} - matched))
    for (first, first_matches, first_tests), (second, second_matches, second_tests) in combinations(found, 2):
        if (ours := first_tests & second_matches) and (theirs := second_tests & first_matches):
            raise LoomlogError(
                "datalog-grounding",
                "these aggregates depend on each other",
                first.span,
                f"tests `{min(ours)}`, and matches `{min(theirs)}`",
                related=[Label(second.span, f"tests `{min(theirs)}`, and matches `{min(ours)}`")],
                help="give one of them a relation of its own",
            )


def _without_captures(node: Term | Literal) -> Term | Literal:
    return replace(node, captured=frozenset()) if isinstance(node, Aggregate) else node
