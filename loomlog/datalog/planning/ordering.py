"""The order of a join's atoms.

The written order starts from the first atom, and goes on to the one with the most bound variables. Another is taken
only if the sizes say that it is much cheaper: estimates are rough, and the rule's author may have known better.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from loomlog.datalog.syntax import Atom, Constant, Variable, variables

MAGIC = "'magic"  # in the name of a magic predicate

_REQUIRED_GAIN = 2.5
_MOST_ATOMS = 24
_LEAST_ROWS = 8
_ORDERS_KEPT = 12
_LEAST_MATCH_RATE = 0.05

Closure = Callable[[frozenset[str]], frozenset[str]]  # adds the variables that equations then give values to


class Statistics(Protocol):
    def rows(self, relation: str) -> int: ...

    def group_size(self, relation: str, columns: tuple[int, ...]) -> float:
        """How many rows agree with a random row in these columns."""


class _Partial(NamedTuple):
    cost: float
    solutions: float
    atoms: tuple[Atom, ...]
    bound: frozenset[str]
    values: Mapping[str, float]  # how many distinct values a variable has


def most_bound(atoms: Sequence[Atom], bound: Collection[str]) -> Atom:
    """A magic predicate loses a tie, since all its rows tend to share one value."""

    def rank(atom: Atom) -> tuple[int, bool]:
        known = len(variables(atom).intersection(bound))
        return known, known > 0 and MAGIC not in atom.relation

    return max(atoms, key=rank)


class JoinOrder:
    def __init__(self, statistics: Statistics, closure: Closure, counts_indexes: bool) -> None:
        """An index is free in a rule that runs many times."""
        self._statistics, self._closure, self._counts_indexes = statistics, closure, counts_indexes

    def cheaper(self, atoms: Sequence[Atom], bound: Collection[str], after: Atom | None) -> list[Atom] | None:
        """None to keep the written order. `after` has been matched already."""
        if len(atoms) > _MOST_ATOMS or all(self._statistics.rows(atom.relation) < _LEAST_ROWS for atom in atoms):
            return None
        start = _Partial(0, 1, (), self._closure(frozenset(bound)), self._values(after, {}) if after else {})
        written = start
        while remaining := [atom for atom in atoms if atom not in written.atoms]:
            checks = [atom for atom in remaining if variables(atom) <= written.bound]
            written = self._extended(written, most_bound(checks or remaining, written.bound))
        kept = [start]
        for _ in atoms:
            longer = [self._extended(partial, atom) for partial in kept for atom in atoms if atom not in partial.atoms]
            best: dict[frozenset[Atom], _Partial] = {}
            for partial in sorted(longer, key=lambda partial: partial.cost + partial.solutions):
                best.setdefault(frozenset(partial.atoms), partial)
            kept = list(best.values())[:_ORDERS_KEPT]
        return list(kept[0].atoms) if kept[0].cost * _REQUIRED_GAIN < written.cost else None

    def _distinct(self, relation: str, columns: tuple[int, ...]) -> float:
        return max(1, self._statistics.rows(relation) / self._statistics.group_size(relation, columns))

    def _values(self, atom: Atom, known: Mapping[str, float]) -> dict[str, float]:
        values = dict(known)
        for column, term in enumerate(atom.arguments):
            if isinstance(term, Variable):
                distinct = self._distinct(atom.relation, (column,))
                values[term.name] = min(distinct, values.get(term.name, distinct))
        return values

    def _extended(self, partial: _Partial, atom: Atom) -> _Partial:
        names = variables(atom)
        key = tuple(
            column
            for column, term in enumerate(atom.arguments)
            if isinstance(term, Constant) or (isinstance(term, Variable) and term.name in partial.bound)
        )
        asked = max((partial.values.get(name, 1) for name in names & partial.bound), default=1)
        rate = min(1, max(_LEAST_MATCH_RATE, self._distinct(atom.relation, key) / asked))
        matches = rate * (1 if names <= partial.bound else self._statistics.group_size(atom.relation, key))
        cost = partial.cost + partial.solutions * (1 + matches)
        if self._counts_indexes and key:
            cost += self._statistics.rows(atom.relation) * (0.2 if not partial.atoms else 1)
        bound = self._closure(partial.bound | names)
        return _Partial(
            cost, partial.solutions * matches, (*partial.atoms, atom), bound, self._values(atom, partial.values)
        )
