"""The two ways to get a program's code: all of it in advance, or a stratum at a time from the sizes of its inputs."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from loomlog.datalog.execution.host import hosted_names
from loomlog.datalog.execution.store import Shapes, Store
from loomlog.datalog.machine import library
from loomlog.datalog.machine.loader import Image, Object
from loomlog.datalog.outline import Outline
from loomlog.datalog.schedule import Stage, Storage
from loomlog.datalog.syntax import Program

_LEAST_OPTIMIZED_ROWS = 10_000  # optimized code takes about ten times as long to compile
_LEAST_BUDGET = 2048
_GROWTH_BETWEEN_PLANS = 8
UNLIMITED = 2**62


class Code(NamedTuple):
    stage: Stage
    image: Image | None
    budget: int = UNLIMITED  # plan again when the stratum has this many rows


class Compilation(Protocol):
    storage: Storage
    narrow: bool

    def code(self, stratum: int, store: Store) -> Code: ...


def _identity(outline: Outline, wanted: Collection[str], counted: Collection[str]) -> str:
    return library.digest((outline.identity, sorted(wanted), sorted(counted)))


class InAdvance:
    """Joins run in their written order, and numbers have 64 bits. A warm cache saves even checking the rules."""

    narrow = False

    def __init__(self, program: Program, outline: Outline, wanted: Collection[str], counted: Collection[str]) -> None:
        def compile_all() -> tuple[Storage, Object | None, list[Stage]]:
            from loomlog.datalog.codegen.stages import compile_stages
            from loomlog.datalog.planning.stages import Stages

            stages = Stages(program, outline.types, wanted, counted)
            planned = [stages.plan(stratum, None) for stratum in stages.strata]
            shapes = Shapes(stages.storage.schemas, self.narrow)
            return stages.storage, *compile_stages(planned, shapes, hosted_names(program), optimize=False)

        self.storage, code, self._stages = library.cached(_identity(outline, wanted, counted), compile_all)
        self._image = library.load(code) if code else None

    def code(self, stratum: int, store: Store) -> Code:
        return Code(self._stages[stratum], self._image)


class OnDemand:
    narrow = True

    def __init__(self, program: Program, outline: Outline, wanted: Collection[str], counted: Collection[str]) -> None:
        from loomlog.datalog.planning.stages import Stages

        self._stages = Stages(program, outline.types, wanted, counted)
        self._identity, self._hosted = _identity(outline, wanted, counted), hosted_names(program)
        library.optimize_runtime()
        self._loaded: dict[str, Code] = {}
        self.storage = self._stages.storage

    def code(self, stratum: int, store: Store) -> Code:
        def compile_one() -> tuple[Object | None, list[Stage]]:
            from loomlog.datalog.codegen.stages import compile_stages

            return compile_stages([planned], store.shapes, self._hosted, optimize)

        chosen = self._stages.strata[stratum]
        planned, layouts = self._stages.plan(chosen, store), list(map(store.shapes, chosen.mentioned))
        optimize = sum(map(store.rows, chosen.mentioned)) >= _LEAST_OPTIMIZED_ROWS
        decisions = [item.plan.decisions for item in planned.passes]
        key = repr((self._identity, chosen.relations, layouts, decisions, optimize))
        if key not in self._loaded:
            code, (stage,) = library.cached(key, compile_one)
            self._loaded[key] = Code(stage, library.load(code) if code else None)
        budget = max(_LEAST_BUDGET, _GROWTH_BETWEEN_PLANS * sum(map(store.rows, planned.growing)))
        return self._loaded[key]._replace(budget=budget if chosen.has_choice_of_order or not optimize else UNLIMITED)
