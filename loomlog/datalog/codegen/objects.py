"""Compiles passes into one object file, with a function for each."""

from collections.abc import Mapping, Sequence

from loomlog.datalog.codegen.access import Access, Layouts
from loomlog.datalog.codegen.jobs import job_for
from loomlog.datalog.codegen.loops import Loops
from loomlog.datalog.codegen.terms import Terms
from loomlog.datalog.machine.compiler import compile_object
from loomlog.datalog.machine.loader import Object, laid_out
from loomlog.datalog.machine.translator import Module
from loomlog.datalog.planning.passes import Pass, passes_of
from loomlog.datalog.planning.plan import Plan
from loomlog.datalog.planning.stages import Stages
from loomlog.datalog.schedule import Job, Stage


class ObjectWriter:
    """`hosted` and `symbols` are as in `Terms`."""

    def __init__(self, layouts: Layouts, hosted: Sequence[str], symbols: Mapping[str, int], optimize: bool) -> None:
        self._layouts, self._hosted, self._symbols, self._optimize = layouts, hosted, symbols, optimize
        self._module, self.functions = Module(), 0

    def job(self, item: Pass, plan: Plan) -> Job:
        self.functions += 1
        function = f"rule{self.functions}"
        access = Access(self._module, function, self._layouts, self._optimize)
        Loops(access, Terms(access, self._hosted, self._symbols)).write(item.clause, plan)
        return job_for(item, plan, function, access.operands, access.probed)

    def compiled(self) -> Object:
        return laid_out(compile_object(str(self._module), self._optimize))


def compile_stages(
    stages: Stages, layouts: Layouts, hosted: Sequence[str], symbols: Mapping[str, int]
) -> tuple[Object | None, list[Stage]]:
    """All of them at once, unoptimized and with joins in their written order."""
    writer = ObjectWriter(layouts, hosted, symbols, optimize=False)
    arranged = stages.arranged(
        lambda clause, *recursion: [
            writer.job(item, item.plan(None)) for item in passes_of(clause.unpacked(), *recursion)
        ]
    )
    return writer.compiled() if writer.functions else None, arranged
