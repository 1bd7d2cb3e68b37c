"""The inequalities that a sorted index can serve. They are still tested, so a bound may let too much through."""

from collections.abc import Collection, Iterable, Iterator

from loomlog.datalog.planning.steps import Order, Scan, Test, may_fault
from loomlog.datalog.syntax import NUMBERS, NUMERIC, UNSIGNED, Call, Constant, Term, Variable, calls, variables, walk
from loomlog.datalog.words import to_word

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_RANGES = {"number": NUMBERS, "unsigned": UNSIGNED}


def order_by_bounds(scan: Scan, tests: Iterable[Test], known: Collection[str]) -> Order | None:
    """By the column with the most bounds that the `known` variables decide."""
    bounds: dict[tuple[int, str], list[tuple[str, Term]]] = {}
    columns = {name: column for column, name in scan.binds.items()}
    for test in tests:
        for name, operator, limit in _bounds(test):
            is_fixed = variables(limit) <= {*known} and not any(map(may_fault, walk([limit])))
            if name in columns and is_fixed and not calls([limit], "autoinc"):
                bounds.setdefault((columns[name], test.primitive), []).append((operator, limit))
    if not bounds:
        return None
    column, primitive = max(bounds, key=lambda sorting: len(bounds[sorting]))
    return Order(column, bounds[column, primitive], primitive)


def _bounds(test: Test) -> Iterator[tuple[str, str, Term]]:
    if test.operator not in _MIRRORED or test.primitive not in NUMERIC:
        return
    for term, operator, limit in (
        (test.left, test.operator, test.right),
        (test.right, _MIRRORED[test.operator], test.left),
    ):
        match term, operator:
            case Variable(name), _:
                yield name, operator, limit
            case (Call("+", (Variable(name), Constant() as slack) | (Constant() as slack, Variable(name))), ">" | ">="):
                yield from _loosened(name, ">=", limit, slack, test.primitive)
            case Call("-", (Variable(name), Constant() as slack)), "<" | "<=":
                yield from _loosened(name, "<=", limit, slack, test.primitive)


def _loosened(
    name: str, operator: str, limit: Term, slack: Constant, primitive: str
) -> Iterator[tuple[str, str, Term]]:
    """`x + 3 > y` gives `x >= y - 3`, if that difference does not wrap. A sum that wraps has an `x` above it anyway."""
    if primitive in _RANGES and isinstance(slack.value, int) and slack.value >= 0:
        values, is_lower, span = _RANGES[primitive], operator == ">=", limit.span
        last_safe = Constant(to_word(values[slack.value if is_lower else -1 - slack.value], primitive), span)
        safe = Call("max" if is_lower else "min", (limit, last_safe), span, primitive)
        yield name, operator, Call("-" if is_lower else "+", (safe, slack), span, primitive)
