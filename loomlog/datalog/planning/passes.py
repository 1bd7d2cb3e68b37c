"""The versions of a clause that semi-naive evaluation runs."""

from collections.abc import Collection
from typing import NamedTuple

from loomlog.datalog.planning.clauses import Clause
from loomlog.datalog.planning.enumeration import as_planned, in_order, numbers_values
from loomlog.datalog.planning.ordering import Statistics
from loomlog.datalog.planning.plan import Plan, plan_rule
from loomlog.datalog.planning.rewriting import without_subsumed
from loomlog.datalog.syntax import Atom, positive_atoms


class Pass(NamedTuple):
    clause: Clause
    growing: tuple[str, ...]  # the relations of its own stratum that it matches
    delta: int | None  # which of its atoms of those takes only the new rows

    @property
    def recursive_atoms(self) -> list[Atom]:
        return [atom for atom in positive_atoms(self.clause.rule.body) if atom.relation in self.growing]

    @property
    def needs_old_rows(self) -> tuple[str, ...]:
        """While one of these has no old rows, its own pass finds all that this one would."""
        if self.delta is None:
            return ()
        atoms = self.recursive_atoms
        others = atoms[: min(self.delta, 1)] if self.clause.rule.subsumes else atoms[self.delta + 1 :]
        return tuple(atom.relation for atom in others)

    def plan(self, statistics: Statistics | None) -> Plan:
        delta = None if self.delta is None else self.recursive_atoms[self.delta]
        plan = plan_rule(self.clause.rule, self.growing, delta, statistics)
        if self.clause.is_observed and not statistics and (self.clause.claims or numbers_values(plan)):
            rule = as_planned(self.clause.rule, self.delta)
            plan = plan if rule is self.clause.rule else plan_rule(rule, self.growing, delta, None)
            return in_order(plan, self.growing)  # which is not planned again
        return plan


def passes_of(clause: Clause, growing: tuple[str, ...], subsuming: Collection[str]) -> list[Pass]:
    """`subsuming` names those of `growing` that have subsumption."""
    whole = Pass(clause._replace(rule=without_subsumed(clause.rule, subsuming)) if subsuming else clause, growing, None)
    return [whole._replace(delta=position) for position in range(len(whole.recursive_atoms))] or [whole]
