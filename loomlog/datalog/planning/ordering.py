"""The order of a join's atoms.

The written order starts from the first atom, and goes on to the one with the most bound variables. Another is taken
only if the sizes say that it is much cheaper: estimates are rough, and the rule's author may have known better.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from math import inf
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


class _Match(NamedTuple):
    """An atom, with some of its variables bound."""

    keys: float  # how many distinct values its key has
    group: float  # its rows for each of those
    indexing: float  # what building an index would cost


class JoinOrder:
    def __init__(self, statistics: Statistics, closure: Closure, counts_indexes: bool) -> None:
        """An index is free in a rule that runs many times."""
        self._statistics, self._closure, self._counts_indexes = statistics, cache(closure), counts_indexes
        self._names = cache(lambda atom: frozenset(variables(atom)))
        self._match, self._columns = cache(self._estimate), cache(self._distinct_values)

    def cheaper(self, atoms: Sequence[Atom], bound: Collection[str], after: Atom | None) -> list[Atom] | None:
        """None to keep the written order. `after` has been matched already."""
        if len(atoms) > _MOST_ATOMS or all(self._statistics.rows(atom.relation) < _LEAST_ROWS for atom in atoms):
            return None
        start = _Partial(0, 1, (), self._closure(frozenset(bound)), dict(self._columns(after)) if after else {})
        written = start
        while remaining := [atom for atom in atoms if atom not in written.atoms]:
            checks = [atom for atom in remaining if self._names(atom) <= written.bound]
            atom = most_bound(checks or remaining, written.bound)
            written = self._extended(written, atom, *self._costs(written, atom))
        kept, most = [start], written.cost / _REQUIRED_GAIN
        for _ in atoms:
            kept = self._best_extensions(kept, atoms, most)
        return list(kept[0].atoms) if kept else None

    def _best_extensions(self, kept: Sequence[_Partial], atoms: Sequence[Atom], most: float) -> list[_Partial]:
        """By one atom, at less than the `most` cost."""
        longer = [(*self._costs(each, atom), each, atom) for each in kept for atom in atoms if atom not in each.atoms]
        best: dict[frozenset[Atom], _Partial] = {}
        for cost, solutions, partial, atom in sorted(longer, key=lambda each: each[0] + each[1]):
            if cost < most and len(best) < _ORDERS_KEPT and (matched := frozenset((*partial.atoms, atom))) not in best:
                best[matched] = self._extended(partial, atom, cost, solutions)
        return list(best.values())

    def _distinct(self, relation: str, columns: tuple[int, ...]) -> float:
        return max(1, self._statistics.rows(relation) / self._statistics.group_size(relation, columns))

    def _distinct_values(self, atom: Atom) -> Mapping[str, float]:
        values: dict[str, float] = {}
        for column, term in enumerate(atom.arguments):
            if isinstance(term, Variable):
                values[term.name] = min(self._distinct(atom.relation, (column,)), values.get(term.name, inf))
        return values

    def _estimate(self, atom: Atom, bound: frozenset[str]) -> _Match:
        key = tuple(
            column
            for column, term in enumerate(atom.arguments)
            if isinstance(term, Constant) or (isinstance(term, Variable) and term.name in bound)
        )
        group = 1 if self._names(atom) <= bound else self._statistics.group_size(atom.relation, key)
        index = self._statistics.rows(atom.relation) if self._counts_indexes and key else 0
        return _Match(self._distinct(atom.relation, key), group, index)

    def _costs(self, partial: _Partial, atom: Atom) -> tuple[float, float]:
        """The cost and the solutions of `partial` with one more atom."""
        bound = self._names(atom) & partial.bound
        keys, group, index = self._match(atom, bound)
        asked = max([partial.values.get(name, 1) for name in bound], default=1)
        matches = min(1, max(_LEAST_MATCH_RATE, keys / asked)) * group
        cost = partial.cost + partial.solutions * (1 + matches) + index * (1 if partial.atoms else 0.2)
        return cost, partial.solutions * matches

    def _extended(self, partial: _Partial, atom: Atom, cost: float, solutions: float) -> _Partial:
        fewest = {name: min(count, partial.values.get(name, inf)) for name, count in self._columns(atom).items()}
        bound = self._closure(partial.bound | self._names(atom))
        return _Partial(cost, solutions, (*partial.atoms, atom), bound, {**partial.values, **fewest})
