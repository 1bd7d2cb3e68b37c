"""The order in which relations are computed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from operator import attrgetter
from typing import TypeVar

from loomlog.datalog.syntax import Atom, Rule
from loomlog.diagnostics import LoomlogError

T = TypeVar("T")
_RELATION = attrgetter("relation")
Needs = Mapping[str, Sequence[str]]


def needs_of(rules: Iterable[Rule]) -> dict[str, list[str]]:
    needs: dict[str, list[str]] = {}
    for rule in rules:
        needs.setdefault(rule.head.relation, []).extend(map(_RELATION, rule.atoms))
    return needs


def components(needs: Needs, roots: Iterable[str]) -> list[list[str]]:
    """The groups of relations that need each other and that `roots` need, each after those that it needs.

    This is Tarjan's algorithm. Importing networkx for it would double the time that a run takes to start.
    """
    found: list[list[str]] = []
    lowest: dict[str, float] = {}
    pending: list[str] = []
    path = [("", -1, iter(roots))]
    while True:
        name, position, onward = path[-1]
        if (other := next(filterfalse(lowest.__contains__, onward), None)) is not None:
            lowest[other] = len(pending)
            path.append((other, len(pending), iter(needs.get(other, ()))))
            pending.append(other)
            continue
        path.pop()
        if not path:
            return found
        lowest[name] = min([position, *map(lowest.__getitem__, needs.get(name, ()))])
        if lowest[name] == position:
            found.append(pending[position:])
            lowest.update(dict.fromkeys(found[-1], float("inf")))
            del pending[position:]


def groups_of(needs: Needs) -> dict[str, int]:
    """Relations that need each other get one number."""
    return {name: number for number, names in enumerate(components(needs, needs)) for name in names}


def reachable(needs: Mapping[T, Sequence[T]], roots: Iterable[T]) -> set[T]:
    """`roots`, and all that they need at any depth."""
    found, latest = set[T](), set(roots)
    while latest:
        found |= latest
        latest = {other for name in latest for other in needs.get(name, ())} - found
    return found


def unstratified(rules: Sequence[Rule], needs: Needs, groups: Mapping[str, int]) -> Iterator[LoomlogError]:
    """One error for each group of relations that need each other. They have one number in `groups`."""
    reported = set()
    for rule in rules:
        group = groups[rule.head.relation]
        for atom in rule.atoms:
            if groups[atom.relation] == group and (atom.negated or atom not in rule.body) and group not in reported:
                reported.add(group)
                yield _cycle_through(rule.head.relation, atom, needs)


def _cycle_through(head: str, atom: Atom, needs: Needs) -> LoomlogError:
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph((name, other) for name in needs for other in needs[name])
    cycle = [head, *networkx.shortest_path(graph, atom.relation, head)]
    return LoomlogError(
        "datalog-stratification",
        f"`{head}` depends on itself through {'negation' if atom.negated else 'an aggregate'}",
        atom.span,
        f"needs all of `{atom.relation}` first",
        notes=["the cycle is " + " needs ".join(f"`{name}`" for name in cycle)],
    )
