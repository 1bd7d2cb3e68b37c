"""Makes the interpreted stages of a program. After an edit, only the rules that it changed are checked and planned."""

import pickle
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import TypeVar

from loomlog.datalog.codegen.bytecode import interpreted_job
from loomlog.datalog.hosted import hosted_names
from loomlog.datalog.language.checker import RuleChecker
from loomlog.datalog.language.whole_program import check_program
from loomlog.datalog.machine import cache, library
from loomlog.datalog.packing import RuleKeys, packed
from loomlog.datalog.planning.clauses import AnyClause, Clauses, Rewritten
from loomlog.datalog.planning.enumeration import observed_relations
from loomlog.datalog.planning.passes import passes_of
from loomlog.datalog.planning.stages import Stages
from loomlog.datalog.schedule import Job, Stage, Storage
from loomlog.datalog.stated import stated_row
from loomlog.datalog.syntax import Program, Relation, Rule
from loomlog.datalog.types import Types
from loomlog.diagnostics import Errors

T = TypeVar("T")

_VERSIONS_KEPT = 3  # as many results as so many whole programs have


class _Memo:
    """The results for the parts of a program and of its earlier versions, in one entry of the cache."""

    def __init__(self, relations: Iterable[str]) -> None:
        """The entry is named after one of the `relations`, which hardly any edit takes away."""
        self._name = ("memo", min((cache.checksum(name.encode()) for name in relations), default=b""))
        self._earlier: dict[bytes, bytes] = library.found(self._name) or {}
        self._used: dict[bytes, bytes] = {}

    def get(self, key: bytes, make: Callable[[], T]) -> T:
        if entry := self._used.get(key) or self._earlier.get(key):
            result: T = pickle.loads(entry)
        else:
            entry = library.pickled(result := make())
        self._used[key] = entry
        return result

    def save(self) -> None:
        if self._used.keys() - self._earlier.keys():
            entries = {**self._used, **self._earlier}.items()
            library.keep(self._name, dict(islice(entries, _VERSIONS_KEPT * len(self._used))))


def prepared(
    program: Program, types: Types, wanted: Collection[str], counted: Collection[str]
) -> tuple[Storage, list[Stage]]:
    memo, hosted, observed = _Memo(program.relations), hosted_names(types), observed_relations(program)

    def jobs_of(given: AnyClause, growing: tuple[str, ...], subsuming: tuple[str, ...]) -> list[Job]:
        def plan() -> list[Job]:
            passes = passes_of(given.unpacked()._replace(is_observed=is_observed), growing, subsuming)
            clause = passes[0].clause.packed().data if subsuming or is_observed else data
            return [interpreted_job(item, item.plan(None), hosted, clause) for item in passes]

        data = given.packed().data
        is_observed = given.head in observed and given.number >= 0  # facts are taken as they are written
        jobs = memo.get(cache.checksum(data + functors + repr((growing, subsuming, is_observed)).encode()), plan)
        return [job if job.rule == given.number else job._replace(rule=given.number) for job in jobs]

    functors = cache.checksum(repr(hosted).encode())
    try:
        stages = Stages(program, _clauses(program, types, counted, memo), wanted, counted)
        return stages.storage, stages.arranged(jobs_of)
    finally:
        memo.save()  # also what is right in a program that has errors


def _declaration(relation: Relation) -> bytes:
    columns = [column.type.text for column in relation.columns]
    return f"{columns}{sorted(relation.qualifiers)}{relation.choice_domains}".encode()


def _clauses(program: Program, types: Types, counted: Collection[str], memo: _Memo) -> Clauses:
    errors, checker, clauses = Errors(program.sources), RuleChecker(program, types), Clauses(program, types, counted)
    everywhere = cache.checksum(packed([*program.types.values(), *program.functors.values()]))
    declarations = {name: _declaration(relation) for name, relation in program.relations.items()}
    keys, meanings = RuleKeys(), dict[Rule, bytes]()

    def meaning(rule: Rule) -> bytes:
        if rule not in meanings:
            mentioned = (declarations.get(atom.relation, b"") for atom in (rule.head, *rule.atoms))
            meanings[rule] = cache.checksum(b"".join([keys.of(rule), *mentioned]))
        return meanings[rule]

    def rewritten(number: int, rule: Rule) -> Rewritten:
        def make() -> Rewritten:
            made = clauses.rewritten(number, checker.check(rule), key.hex())
            return made._replace(clauses=[clause.packed() for clause in made.clauses])

        key = cache.checksum(b"".join([everywhere, meaning(rule), *map(meaning, checker.inlined_rules(rule))]))
        found = memo.get(key, make)
        return found._replace(clauses=[clause._replace(number=number) for clause in found.clauses])

    with errors:
        check_program(program, types)
    for number, rule in enumerate(program.rules):
        with errors:
            if stated_row(rule, types) is None:  # a program may have any number of facts
                clauses.add(rewritten(number, rule))
    errors.raise_any()
    return clauses
