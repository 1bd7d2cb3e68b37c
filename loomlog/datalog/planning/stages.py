"""Groups clauses into strata, and lays out the semi-naive evaluation of each."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from loomlog.datalog.language.checker import check
from loomlog.datalog.language.strata import components
from loomlog.datalog.planning.clauses import AnyClause, Clauses, members_of, subsumed_of
from loomlog.datalog.planning.rewriting import as_clauses
from loomlog.datalog.schedule import Job, Stage, Storage, runtime_symbol
from loomlog.datalog.syntax import Program
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError

# For a clause, the relations of its own stratum that it reads, and those of them with subsumption: its passes.
JobsOf = Callable[[AnyClause, tuple[str, ...], tuple[str, ...]], list[Job]]


class Stratum(NamedTuple):
    """Relations that are defined by each other, and their clauses."""

    relations: list[str]
    clauses: list[AnyClause]
    mentioned: list[str]


def checked_clauses(program: Program, types: Types, counted: Collection[str]) -> Clauses:
    checked, clauses = check(program, types), Clauses(program, types, counted)
    for number, group in groupby(checked, attrgetter("number")):
        clauses.add(as_clauses(clauses, number, [rule for _, rule in group], str(number)))
    return clauses


class Stages:
    """Keeps only what the `wanted` and the `counted` relations need."""

    def __init__(self, program: Program, clauses: Clauses, wanted: Collection[str], counted: Collection[str]) -> None:
        self._clauses = clauses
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
            clauses.all = [clause for clause in clauses.all if clause.head in needed]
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
        clauses, needs = self._clauses, dict[str, list[str]]()
        for clause in clauses.all:
            needs.setdefault(clause.head, []).extend(clause.reads)
        same_stratum = [(members_of(name), clauses.loaded_into[name]) for name in clauses.equivalences]
        for first, second in same_stratum + [(name, subsumed_of(name)) for name in sorted(clauses.subsuming)]:
            needs.setdefault(first, []).append(second)
            needs.setdefault(second, []).append(first)
        strata = [
            Stratum(names, [], [*dict.fromkeys(chain(names, *map(needs.__getitem__, names)))])
            for names in components(needs, results)
            if names[0] in needs
        ]
        stratum_of = {name: stratum for stratum in strata for name in stratum.relations}
        for clause in clauses.all:
            if stratum := stratum_of.get(clause.head):
                stratum.clauses.append(clause)
        return strata

    def arranged(self, jobs_of: JobsOf) -> list[Stage]:
        return [self._stage(stratum, jobs_of) for stratum in self.strata]

    def _stage(self, stratum: Stratum, jobs_of: JobsOf) -> Stage:
        clauses, inside = self._clauses, set(stratum.relations)
        equivalences = [name for name in clauses.equivalences if members_of(name) in inside]
        subsuming = [name for name in stratum.relations if name in clauses.subsuming]
        subsumed = {*map(subsumed_of, subsuming)}
        helpers = {*subsumed, *(clauses.loaded_into[name] for name in equivalences)}
        stage = Stage(tuple(name for name in stratum.relations if name not in helpers), [], [], [])
        orders, recursive = list[list[Job]](), list[Job]()
        for clause in stratum.clauses:
            growing = tuple(name for name in clause.reads if name in inside)
            jobs = jobs_of(clause, growing, tuple(name for name in growing if name in clauses.subsuming))
            if clause.head in subsumed:
                orders.append(jobs)
            else:
                (recursive if growing else stage.once).extend(jobs)
        # New rows that are subsumed go first, so that of two equivalent rows the older stays.
        stage.repeated.extend(jobs[0] for jobs in orders)
        stage.repeated.extend(_subsumption_jobs("publish_subsumed", subsuming))
        stage.repeated.extend(job for jobs in orders for job in jobs[1:])
        stage.repeated.extend(_subsumption_jobs("publish_subsumed", subsuming))
        stage.final.extend(_subsumption_jobs("remove_subsumed", subsuming))
        stage.repeated.extend(
            Job(runtime_symbol("driver.check_limit"), -1, name, (self._limits[name],))
            for name in stage.growing
            if name in self._limits
        )
        stage.repeated.extend(recursive)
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
