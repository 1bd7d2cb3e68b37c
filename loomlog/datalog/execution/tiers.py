"""A pass starts in the interpreter, with its joins in the written order. Most never get further.

One that has read many rows is planned again from the sizes of its relations, and compiled if it goes on to read many
more. Its code is cached by its bytecode, which says all that it means, and is taken at once in later runs.
"""

from collections.abc import Collection, Sequence
from ctypes import c_char_p, c_void_p
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from loomlog.datalog.execution.store import Arena, Store
from loomlog.datalog.machine import library
from loomlog.datalog.machine.loader import Image, Object
from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.schedule import IndexKey, Interpreted, Job

if TYPE_CHECKING:
    from loomlog.datalog.planning.passes import Pass
    from loomlog.datalog.planning.plan import Plan

# About the work of reading so many rows. That takes about as long as what then follows, so no choice can lose much.
FUEL_UNTIL_PLANNED = 200_000
FUEL_UNTIL_COMPILED = 300_000


class Code(NamedTuple):
    """How a pass is run for now."""

    job: Job
    image: Image | None = None
    fuel: int = 0
    may_restart: bool = True
    hot: "Hot | None" = None


class Hot(NamedTuple):
    job: Job  # interpreted
    plan: "Plan | None"  # None for the written order


class Tiers:
    """Neither `autoinc` nor a functor that is `in_python` may be called twice for one match."""

    def __init__(self, hosted: Sequence[str], in_python: Collection[str] = ()) -> None:
        self._hosted, self._with_effects = hosted, {"autoinc", *in_python}
        self._loaded: dict[str, tuple[Job, Image]] = {}

    def first(self, job: Job) -> Code:
        if job.interpreted and not self._with_effects.isdisjoint(job.interpreted.calls):
            return Code(job, may_restart=False)  # it could not leave a bad plan, so it is hot from the start
        return Code(job, fuel=FUEL_UNTIL_PLANNED)

    def hotter(self, code: Code, store: Store) -> Code:
        """For a pass that has used up its fuel."""
        if code.hot:
            return self._code(code, code.hot, store, must_compile=True)
        return self._code(code, self._planned(code.job, store), store)

    def replanned(self, code: Code, store: Store) -> Code:
        """For when its relations have grown."""
        if not code.hot or _meaning((hot := self._planned(code.hot.job, store)).job) == _meaning(code.hot.job):
            return code
        return self._code(code, hot, store)

    def widened(self, code: Code, store: Store) -> Code:
        """For when the layout of one of its relations has changed."""
        return self._code(code, code.hot, store) if code.hot else code

    def _planned(self, job: Job, store: Store) -> Hot:
        if not _interpreted(job).has_choice:
            return Hot(job, None)
        from loomlog.datalog.codegen.bytecode import interpreted_job

        plan = (item := _pass_of(job)).plan(store)
        return Hot(interpreted_job(item, plan, self._hosted, _interpreted(job).clause), plan)

    def _code(self, earlier: Code, hot: Hot, store: Store, must_compile: bool = False) -> Code:
        def compile_it() -> tuple[Job, Object]:
            from loomlog.datalog.codegen.objects import ObjectWriter

            item, writer = _pass_of(hot.job), ObjectWriter(store.shapes, self._hosted, {}, optimize=True)
            return writer.job(item, hot.plan or item.plan(None)), writer.compiled()

        key = repr(("pass", _meaning(hot.job), [*map(store.shapes, tables_of(hot.job))]))
        if key not in self._loaded:
            if not (compiled := library.cached(key, compile_it) if must_compile else library.found(key)):
                return Code(hot.job, None, FUEL_UNTIL_COMPILED, earlier.may_restart, hot)
            self._loaded[key] = compiled[0], library.load(compiled[1])
        job, image = self._loaded[key]
        return Code(job._replace(rule=hot.job.rule), image, 0, earlier.may_restart, hot)


def frame_of(code: Code) -> list[int]:
    """What comes before the operands of an interpreted job: see `Frame`."""
    if not (interpreted := code.job.interpreted):
        return []
    bytecode = c_void_p.from_buffer(c_char_p(interpreted.bytecode)).value or 0
    return [bytecode, _operations()[0], code.fuel, code.may_restart, 0, 0, *[0] * interpreted.variables]


def tables_of(job: Job) -> list[str]:
    names = (each.relation if isinstance(each, IndexKey) else each for each in (job.head, *job.operands))
    return [name for name in names if isinstance(name, str)]


def _interpreted(job: Job) -> Interpreted:
    assert job.interpreted, "only the interpreter finds a pass hot"
    return job.interpreted


def _meaning(job: Job) -> tuple[Job, bytes]:
    return job._replace(rule=0, interpreted=None), _interpreted(job).bytecode


def _pass_of(job: Job) -> "Pass":
    from loomlog.datalog.planning.clauses import unpacked_clause
    from loomlog.datalog.planning.passes import Pass

    origin = _interpreted(job)
    return Pass(unpacked_clause(job.rule, origin.clause), origin.growing, origin.delta)


@cache
def _operations() -> tuple[Words, object]:
    """The addresses of their functions, and what keeps those alive."""

    def compile_them() -> tuple[Object, list[str]]:
        from loomlog.datalog.codegen.operations import compile_operations

        return compile_operations()

    code, names = library.cached("operations", compile_them)
    image, arena = library.load(code), Arena()
    return arena.words(map(image.address, names)), (image, arena)
