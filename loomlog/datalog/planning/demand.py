"""Magic sets: a relation that is only asked about with some columns given is computed for those values alone.

This applies to the relations that a program marks as `magic`. Whatever a negation or an aggregate needs is left as it
is, so the program stays stratified. Values are passed on only by atoms, so no demand is infinite.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

from loomlog.datalog.planning.clauses import Clause, Clauses
from loomlog.datalog.planning.factoring import factored
from loomlog.datalog.planning.ordering import ASKED
from loomlog.datalog.planning.strata import atoms_of, components, needs_of
from loomlog.datalog.schedule import Schema
from loomlog.datalog.syntax import Atom, Constant, Literal, Rule, Variable, Wildcard, calls, positive_atoms

Given = tuple[int, ...]  # columns

_MOST_VERSIONS = 4  # of one relation


class Demand:
    """`whole` names the relations of which every row is needed, and `limited` those with a `.limitsize`."""

    def __init__(
        self, clauses: Clauses, marked: Collection[str], whole: Collection[str], limited: Collection[str]
    ) -> None:
        self._schemas, self._clauses = clauses.schemas, list(clauses.all)
        self._facts_of: dict[str, str] = {}  # for a helper, the relation whose facts it has
        rules = [clause.rule for clause in clauses.all]
        special = [*limited, *clauses.subsuming, *clauses.loaded_into, *clauses.loaded_into.values()]
        for rule in rules:
            special += [atom.relation for atom in atoms_of(rule) if atom not in positive_atoms(rule.body)]
            special += [rule.head.relation] * (rule.subsumes or calls([rule.head, *rule.body], "autoinc"))
        needs = needs_of(rules)
        self._untouched = {name for group in components(needs, special) for name in group}
        narrowed = (needs.keys() & marked) - self._untouched - {*whole}
        self._versions: dict[str, list[Given]] = {name: [] for name in narrowed}
        self._pending: list[tuple[str, Given]] = [(name, ()) for name in needs if name not in narrowed]

    def clauses(self) -> Iterator[Clause]:
        while self._pending:
            name, given = self._pending.pop(0)
            clauses = [clause for clause in self._clauses if clause.rule.head.relation == name]
            for clause in self._turned(name, clauses, given) if given and clauses else clauses:
                yield from [clause] if name in self._untouched else self._version(clause, given)
            if given or name in self._facts_of:
                yield self._facts(name, given)

    def _turned(self, name: str, clauses: list[Clause], given: Given) -> list[Clause]:
        if not (found := factored(clauses, given)):
            return clauses
        self._clauses += found.helpers
        self._facts_of[found.start] = name
        self._schemas[found.start] = schema = self._schemas[name]
        self._schemas[found.walk] = Schema(tuple(schema.primitives[column] for column in given * 2))
        self._versions |= {found.walk: [], found.start: []}
        return found.clauses

    def _facts(self, name: str, given: Given) -> Clause:
        """The relation itself holds its facts, and has rules only if it is also needed whole."""
        table = self._facts_of.get(name, name)
        clause = next(clause for clause in self._clauses if clause.rule.head.relation == table)
        span = clause.rule.span
        row = Atom(name, tuple(Variable(f"column'{c}", span) for c in range(len(clause.rule.head.arguments))), span)
        body = (*[_asked(row, given)] * bool(given), replace(row, relation=table))
        return Clause(clause.number, Rule(_renamed(row, given), body, span))

    def _version(self, clause: Clause, given: Given) -> Iterator[Clause]:
        rule = clause.rule
        body: list[Literal] = list(rule.body)
        earlier = [_asked(rule.head, given)] if given else []
        remaining = positive_atoms(body)
        while remaining:
            bound = {term.name for atom in earlier for term in atom.arguments if isinstance(term, Variable)}
            atom = max(remaining, key=lambda atom: len(_given(atom, bound)))
            remaining.remove(atom)
            columns = self._demand(atom.relation, _given(atom, bound))
            if columns:
                yield Clause(clause.number, Rule(_asked(atom, columns), tuple(map(_plain, earlier)), rule.span))
            body[body.index(atom)] = narrowed = _renamed(atom, columns)
            earlier.append(narrowed)
        yield clause._replace(rule=Rule(_renamed(rule.head, given), (*earlier[: bool(given)], *body), rule.span))

    def _demand(self, name: str, given: Given) -> Given:
        if name not in self._versions:
            return ()
        versions = self._versions[name]
        given = given if given in versions or len(versions) < _MOST_VERSIONS else ()
        if given not in versions:
            versions.append(given)
            self._pending.append((name, given))
            primitives = self._schemas[name].primitives
            self._schemas[f"{name}'for{given}"] = self._schemas[name]
            self._schemas[f"{name}{ASKED}{given}"] = Schema(tuple(primitives[column] for column in given))
        return given


def _given(atom: Atom, bound: Collection[str]) -> Given:
    return tuple(
        column
        for column, term in enumerate(atom.arguments)
        if isinstance(term, Constant) or (isinstance(term, Variable) and term.name in bound)
    )


def _renamed(atom: Atom, given: Given) -> Atom:
    return replace(atom, relation=f"{atom.relation}'for{given}") if given else atom


def _plain(atom: Atom) -> Atom:
    """Without computed arguments, which could need variables that come later."""
    return replace(
        atom, arguments=tuple(t if isinstance(t, (Variable, Constant)) else Wildcard(t.span) for t in atom.arguments)
    )


def _asked(atom: Atom, given: Given) -> Atom:
    return _plain(Atom(f"{atom.relation}{ASKED}{given}", tuple(atom.arguments[c] for c in given), atom.span))
