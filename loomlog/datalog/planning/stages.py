"""Groups clauses into strata, and lays out the semi-naive evaluation of each."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from loomlog.datalog.language.checker import check
from loomlog.datalog.language.strata import components, needs_of
from loomlog.datalog.planning.clauses import Clause, Clauses, members_of, subsumed_of
from loomlog.datalog.planning.ordering import Statistics
from loomlog.datalog.planning.plan import Plan, plan_rule
from loomlog.datalog.schedule import Job, Storage, runtime_symbol
from loomlog.datalog.syntax import Atom, Program, positive_atoms
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError


class Pass(NamedTuple):
    """One version of a clause. The rest is as in a `Job`."""

    clause: Clause
    plan: Plan
    delta: str | None
    needs_old_rows: tuple[str, ...]


class PlannedStage(NamedTuple):
    growing: tuple[str, ...]
    once: list[Pass | Job]
    repeated: list[Pass | Job]
    final: list[Pass | Job]

    @property
    def passes(self) -> list[Pass]:
        return [item for item in (*self.once, *self.repeated) if isinstance(item, Pass)]


class Stratum(NamedTuple):
    """Relations that are defined by each other, and their clauses."""

    relations: list[str]
    clauses: list[Clause]

    @property
    def mentioned(self) -> list[str]:
        used = (atom.relation for clause in self.clauses for atom in clause.rule.atoms)
        return list(dict.fromkeys([*self.relations, *used]))

    @property
    def has_choice_of_order(self) -> bool:
        """Whether a recursive rule could be joined in another order once the relations are larger."""
        bodies = (positive_atoms(clause.rule.body) for clause in self.clauses)
        return any(len(atoms) > 2 and any(atom.relation in self.relations for atom in atoms) for atoms in bodies)


class Stages:
    """Checks the whole program, and keeps only what the `wanted` and the `counted` relations need."""

    def __init__(self, program: Program, types: Types, wanted: Collection[str], counted: Collection[str]) -> None:
        checked = check(program, types)
        self._clauses = clauses = Clauses(program, types, checked, counted)
        self._limits = {d.relation.text: int(d.options["n"]) for d in program.directives if d.kind == "limitsize"}
        for directive in program.directives:
            if directive.kind == "limitsize" and directive.relation.text in clauses.equivalences:
                raise LoomlogError(
                    "datalog-unsupported", "`.limitsize` on an `eqrel` is not supported", directive.relation.span
                )
        results = [*wanted, *(clauses.sizes.get(name, name) for name in counted)]
        if marked := [name for name, relation in program.relations.items() if "magic" in relation.qualifiers]:
            from loomlog.datalog.planning.demand import Demand

            # A rule that nothing needs must not add to the demand, nor make a relation be computed whole.
            needed = {name for stratum in self._stratify(results) for name in stratum.relations}
            clauses.all = [clause for clause in clauses.all if clause.rule.head.relation in needed]
            clauses.all = list(Demand(clauses, marked, results, self._limits).clauses())
        self.strata = self._stratify(results)
        last_use = {name: number for number, stratum in enumerate(self.strata) for name in stratum.mentioned}
        dead_after: list[list[str]] = [[] for _ in self.strata]
        for name in last_use.keys() - {*results}:
            dead_after[last_use[name]].append(name)
        for stratum in self.strata:
            if self._limits.keys() & {*stratum.relations}:  # rows must come in exactly the same iterations
                clauses.schemas |= {name: clauses.schemas[name]._replace(numbered=True) for name in stratum.relations}
        numbers = {name: number for number, stratum in enumerate(self.strata) for name in stratum.relations}
        earlier = {
            number: sorted({numbers.get(name, number) for name in stratum.mentioned} - {number})
            for number, stratum in enumerate(self.strata)
        }
        stratum_of = {name: numbers[name] for name in wanted if name in numbers}
        self.storage = Storage(
            clauses.schemas, clauses.loaded_into, clauses.stated_into, clauses.sizes, dead_after, stratum_of, earlier
        )

    def _stratify(self, results: Sequence[str]) -> list[Stratum]:
        clauses = self._clauses
        needs = needs_of(clause.rule for clause in clauses.all)
        same_stratum = [(members_of(name), clauses.loaded_into[name]) for name in clauses.equivalences]
        for first, second in same_stratum + [(name, subsumed_of(name)) for name in sorted(clauses.subsuming)]:
            needs.setdefault(first, []).append(second)
            needs.setdefault(second, []).append(first)
        strata = [Stratum(names, []) for names in components(needs, results) if names[0] in needs]
        stratum_of = {name: stratum for stratum in strata for name in stratum.relations}
        for clause in clauses.all:
            if stratum := stratum_of.get(clause.rule.head.relation):
                rule = clauses.without_subsumed(clause.rule, stratum.relations) if clauses.subsuming else clause.rule
                stratum.clauses.append(clause._replace(rule=rule))
        return strata

    def plan(self, stratum: Stratum, statistics: Statistics | None) -> PlannedStage:
        clauses, inside = self._clauses, set(stratum.relations)
        equivalences = [name for name in clauses.equivalences if members_of(name) in inside]
        subsuming = [name for name in stratum.relations if name in clauses.subsuming]
        helpers = {*map(subsumed_of, subsuming), *(clauses.loaded_into[name] for name in equivalences)}
        stage = PlannedStage(tuple(name for name in stratum.relations if name not in helpers), [], [], [])

        def one(clause: Clause, delta: Atom | None, needs_old_rows: Sequence[Atom] = ()) -> Pass:
            plan = plan_rule(clause.rule, inside, delta, statistics)
            return Pass(
                clause, plan, delta.relation if delta else None, tuple(atom.relation for atom in needs_old_rows)
            )

        def deltas(clause: Clause) -> list[Atom]:
            return [atom for atom in positive_atoms(clause.rule.body) if atom.relation in inside]

        # New rows that are subsumed go first, so that of two equivalent rows the older stays.
        orders = [(clause, deltas(clause)) for clause in stratum.clauses if clause.rule.subsumes]
        stage.repeated.extend(one(clause, atoms[0]) for clause, atoms in orders)
        stage.repeated.extend(_subsumption_jobs("publish_subsumed", subsuming))
        stage.repeated.extend(one(clause, atom, atoms[:1]) for clause, atoms in orders for atom in atoms[1:])
        stage.repeated.extend(_subsumption_jobs("publish_subsumed", subsuming))
        stage.final.extend(_subsumption_jobs("remove_subsumed", subsuming))
        stage.repeated.extend(
            Job(runtime_symbol("driver.check_limit"), -1, name, (self._limits[name],))
            for name in stage.growing
            if name in self._limits
        )
        for clause in stratum.clauses:
            if not (atoms := deltas(clause)):
                stage.once.append(one(clause, None))
            elif not clause.rule.subsumes:
                # While a later atom has no old rows, that atom's own pass finds all that this one would.
                stage.repeated.extend(one(clause, atom, atoms[later:]) for later, atom in enumerate(atoms, 1))
        for name in equivalences:
            unite = Job(runtime_symbol("equivalence.unite"), -1, members_of(name), clauses.tables_of_equivalence(name))
            stage.once.append(unite)
            stage.repeated.append(unite)
            stage.final.append(unite._replace(function=runtime_symbol("equivalence.keep_leaders")))
        return stage


def _subsumption_jobs(function: str, relations: Sequence[str]) -> Iterator[Job]:
    for name in relations:
        yield Job(
            runtime_symbol(f"subsumption.{function}"), -1, name, (subsumed_of(name),), probed=(subsumed_of(name),)
        )
