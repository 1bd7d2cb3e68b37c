"""Compiles planned stages into one object file, with a function for each pass of a rule."""

from collections.abc import Sequence

from loomlog.datalog.codegen.access import Access, Layouts
from loomlog.datalog.codegen.loops import Loops
from loomlog.datalog.machine.compiler import compile_object
from loomlog.datalog.machine.loader import Object, laid_out
from loomlog.datalog.machine.translator import Module
from loomlog.datalog.planning.stages import Pass, PlannedStage
from loomlog.datalog.planning.steps import Fold, Scan
from loomlog.datalog.schedule import Job, Stage
from loomlog.datalog.syntax import positive_atoms


def compile_stages(
    planned: Sequence[PlannedStage], layouts: Layouts, hosted: Sequence[str], optimize: bool, *, recurs: bool = True
) -> tuple[Object | None, list[Stage]]:
    module, written = Module(), 0

    def job(item: Pass | Job) -> Job:
        nonlocal written
        if isinstance(item, Job):
            return item
        written += 1
        symbol, rule = f"rule{written}", item.clause.rule
        access = Access(module, symbol, layouts, optimize)
        Loops(access, hosted).write(item.clause, item.plan)
        outermost = next((step for step in item.plan.steps if isinstance(step, (Scan, Fold))), None)
        source = next((step for step in item.plan.steps if isinstance(step, Scan) and step.is_source), None)
        return Job(
            symbol,
            item.clause.number,
            rule.head.relation,
            tuple(access.operands),
            source.relation if source else None,
            bool(source and source.only_new),
            item.delta,
            tuple(dict.fromkeys(atom.relation for atom in positive_atoms(rule.body))),
            item.needs_old_rows,
            tuple(access.probed),
            may_be_shared=access.is_pure and outermost is source and bool(rule.head.arguments),
        )

    stages = [
        Stage(stage.growing, *([job(item) for item in items] for items in (stage.once, stage.repeated, stage.final)))
        for stage in planned
    ]
    return laid_out(compile_object(str(module), optimize, recurs=recurs)) if written else None, stages
