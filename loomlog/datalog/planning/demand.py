"""Magic sets: a relation that is only asked about with some columns given is computed for those values alone.

This applies to the relations that a program marks as `magic`. Whatever a negation or an aggregate needs is left as it
is, so the program stays stratified. Values are passed on only by atoms, so no demand is infinite.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from loomlog.datalog.language.strata import needs_of, reachable
from loomlog.datalog.planning.clauses import Clause, Clauses
from loomlog.datalog.planning.factoring import factored
from loomlog.datalog.planning.ordering import MAGIC
from loomlog.datalog.schedule import Schema
from loomlog.datalog.syntax import Atom, Constant, Literal, Rule, Variable, Wildcard, calls, positive_atoms

Adornment = tuple[int, ...]  # the bound columns

_MOST_ADORNMENTS = 4  # of one relation


class Demand:
    """`whole` names the relations of which every row is needed, and `limited` those with a `.limitsize`."""

    def __init__(
        self, clauses: Clauses, marked: Collection[str], whole: Collection[str], limited: Collection[str]
    ) -> None:
        self._schemas, self._clauses = clauses.schemas, defaultdict[str, list[Clause]](list)  # by head
        self._add(given := [clause.unpacked() for clause in clauses.all])
        self._facts_of: dict[str, str] = {}  # for a helper, the relation whose facts it has
        rules = [clause.rule for clause in given]
        special = [*limited, *clauses.subsuming, *clauses.loaded_into, *clauses.loaded_into.values()]
        for rule in rules:
            special += [atom.relation for atom in rule.atoms if atom not in positive_atoms(rule.body)]
            special += [rule.head.relation] * (rule.subsumes or calls([rule.head, *rule.body], "autoinc"))
        needs = needs_of(rules)
        self._excluded = reachable(needs, special)
        restricted = (needs.keys() & marked) - self._excluded - {*whole}
        self._adornments: dict[str, list[Adornment]] = {name: [] for name in restricted}
        self._pending: list[tuple[str, Adornment]] = [(name, ()) for name in needs if name not in restricted]

    def _add(self, clauses: Iterable[Clause]) -> None:
        for clause in clauses:
            self._clauses[clause.rule.head.relation].append(clause)

    def clauses(self) -> Iterator[Clause]:
        while self._pending:
            name, given = self._pending.pop(0)
            clauses = list(self._clauses[name])
            for clause in self._factored(name, clauses, given) if given and clauses else clauses:
                yield from [clause] if name in self._excluded else self._adorned_clauses(clause, given)
            if given or name in self._facts_of:
                yield self._facts(name, given)

    def _factored(self, name: str, clauses: list[Clause], given: Adornment) -> list[Clause]:
        if not (found := factored(clauses, given)):
            return clauses
        self._add(found.helpers)
        self._facts_of[found.start] = name
        self._schemas[found.start] = schema = self._schemas[name]
        self._schemas[found.walk] = Schema(tuple(schema.primitives[column] for column in given * 2))
        self._adornments |= {found.walk: [], found.start: []}
        return found.clauses

    def _facts(self, name: str, given: Adornment) -> Clause:
        """The relation itself holds its facts, and has rules only if it is also needed whole."""
        table = self._facts_of.get(name, name)
        clause = self._clauses[table][0]
        span = clause.rule.span
        row = Atom(name, tuple(Variable(f"column'{c}", span) for c in range(len(clause.rule.head.arguments))), span)
        body = (*[_magic_atom(row, given)] * bool(given), replace(row, relation=table))
        return Clause(clause.number, Rule(_adorned(row, given), body, span))

    def _adorned_clauses(self, clause: Clause, given: Adornment) -> Iterator[Clause]:
        rule = clause.rule
        body: list[Literal] = list(rule.body)
        earlier = [_magic_atom(rule.head, given)] if given else []
        remaining = positive_atoms(body)
        while remaining:
            bound = {term.name for atom in earlier for term in atom.arguments if isinstance(term, Variable)}
            atom = max(remaining, key=lambda atom: len(_adornment(atom, bound)))
            remaining.remove(atom)
            columns = self._demand(atom.relation, _adornment(atom, bound))
            if columns:
                yield Clause(clause.number, Rule(_magic_atom(atom, columns), tuple(map(_plain, earlier)), rule.span))
            body[body.index(atom)] = restricted = _adorned(atom, columns)
            earlier.append(restricted)
        yield clause._replace(rule=Rule(_adorned(rule.head, given), (*earlier[: bool(given)], *body), rule.span))

    def _demand(self, name: str, given: Adornment) -> Adornment:
        if name not in self._adornments:
            return ()
        adornments = self._adornments[name]
        given = given if given in adornments or len(adornments) < _MOST_ADORNMENTS else ()
        if given not in adornments:
            adornments.append(given)
            self._pending.append((name, given))
            primitives = self._schemas[name].primitives
            self._schemas[f"{name}'for{given}"] = self._schemas[name]
            self._schemas[f"{name}{MAGIC}{given}"] = Schema(tuple(primitives[column] for column in given))
        return given


def _adornment(atom: Atom, bound: Collection[str]) -> Adornment:
    return tuple(
        column
        for column, term in enumerate(atom.arguments)
        if isinstance(term, Constant) or (isinstance(term, Variable) and term.name in bound)
    )


def _adorned(atom: Atom, given: Adornment) -> Atom:
    return replace(atom, relation=f"{atom.relation}'for{given}") if given else atom


def _plain(atom: Atom) -> Atom:
    """Without computed arguments, which could need variables that come later."""
    return replace(
        atom, arguments=tuple(t if isinstance(t, (Variable, Constant)) else Wildcard(t.span) for t in atom.arguments)
    )


def _magic_atom(atom: Atom, given: Adornment) -> Atom:
    return _plain(Atom(f"{atom.relation}{MAGIC}{given}", tuple(atom.arguments[c] for c in given), atom.span))
