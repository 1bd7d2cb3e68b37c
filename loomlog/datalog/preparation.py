"""Makes the interpreted stages of a program. After an edit, only the rules that it changed are checked and planned."""

from collections.abc import Collection
from functools import cache as memoized

from loomlog.datalog.codegen.bytecode import interpreted_jobs
from loomlog.datalog.hosted import hosted_names
from loomlog.datalog.language.checker import RuleChecker
from loomlog.datalog.language.whole_program import check_program
from loomlog.datalog.machine import cache
from loomlog.datalog.memo import Memo
from loomlog.datalog.outline import Outline
from loomlog.datalog.packing import RuleKeys, packed
from loomlog.datalog.planning.clauses import AnyClause, Clauses, PackedClause, Rewritten
from loomlog.datalog.planning.enumeration import is_observed, observed_relations
from loomlog.datalog.planning.rewriting import as_clauses
from loomlog.datalog.planning.stages import Stages
from loomlog.datalog.schedule import Job, Schema, Stage, Storage
from loomlog.datalog.stated import stated_row
from loomlog.datalog.syntax import Program, Relation, Rule
from loomlog.datalog.types import Types
from loomlog.diagnostics import Errors


def prepared(
    program: Program, outline: Outline, wanted: Collection[str], counted: Collection[str]
) -> tuple[Storage, list[Stage]]:
    memo, hosted = Memo(program.relations), hosted_names(outline.types)
    observed = observed_relations(program, outline.needs)

    def jobs_of(given: AnyClause, growing: tuple[str, ...], subsuming: tuple[str, ...]) -> list[Job]:
        in_order = is_observed(given, observed)
        jobs = memo.get(
            cache.checksum(given.packed().data + functors + repr((growing, subsuming, in_order)).encode()),
            lambda: interpreted_jobs(given.unpacked()._replace(is_observed=in_order), growing, subsuming, hosted),
        )
        return [job if job.rule == given.number else job._replace(rule=given.number) for job in jobs]

    functors = cache.checksum(repr(hosted).encode())
    try:
        stages = Stages(program, _clauses(program, outline.types, counted, memo), wanted, counted)
        return stages.storage, stages.arranged(jobs_of)
    finally:
        memo.save()  # also what is right in a program that has errors


def _declaration(relation: Relation) -> bytes:
    columns = [column.type.text for column in relation.columns]
    return f"{columns}{sorted(relation.qualifiers)}{relation.choice_domains}".encode()


def _clauses(program: Program, types: Types, counted: Collection[str], memo: Memo) -> Clauses:
    errors, checker, clauses = Errors(program.sources), RuleChecker(program, types), Clauses(program, types, counted)
    everywhere = cache.checksum(packed([*program.types.values(), *program.functors.values()]))
    declarations = {name: _declaration(relation) for name, relation in program.relations.items()}
    keys = RuleKeys()

    def meaning(rule: Rule) -> bytes:
        return b"".join([keys.of(rule), *[declarations.get(atom.relation, b"-") for atom in (rule.head, *rule.atoms)]])

    inlined_meaning = memoized(lambda rule: cache.checksum(meaning(rule)))

    def rewritten(number: int, rule: Rule) -> Rewritten:
        def make() -> tuple[list[tuple[str, tuple[str, ...], bytes]], dict[str, Schema], list[str]]:
            made = as_clauses(clauses, number, checker.check(rule), key.hex())
            return [clause.packed()[1:] for clause in made.clauses], *made[1:]

        key = cache.checksum(b"".join([everywhere, meaning(rule), *map(inlined_meaning, checker.inlined_rules(rule))]))
        parts, helpers, never_narrow = memo.get(key, make)
        return Rewritten([PackedClause(number, *each) for each in parts], helpers, never_narrow)

    with errors:
        check_program(program, types)
    for number, rule in enumerate(program.rules):
        with errors:
            if stated_row(rule, types) is None:  # a program may have any number of facts
                clauses.add(rewritten(number, rule))
    errors.raise_any()
    return clauses
