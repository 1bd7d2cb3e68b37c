"""One run of a program: facts go in, the rules run, and rows come out."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

from loomlog.datalog.execution.compilation import Compilation
from loomlog.datalog.execution.evaluation import Evaluation
from loomlog.datalog.execution.host import Functors, Host
from loomlog.datalog.execution.values import UNFIT, Values
from loomlog.datalog.execution.watch import watched
from loomlog.datalog.fact_files import Options
from loomlog.datalog.language.strata import reachable
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.tables import MAX_ROWS
from loomlog.datalog.stated import declared
from loomlog.datalog.syntax import Program, Row
from loomlog.datalog.types import Types
from loomlog.diagnostics import Diagnostic, LoomlogError, Span

if TYPE_CHECKING:
    from loomlog.datalog.execution.text_files import TextFiles


class Cost(NamedTuple):
    """What one rule took, or with the place of a declaration, the upkeep of one relation."""

    span: Span
    relation: str
    seconds: float
    rows: int


class Progress(NamedTuple):
    span: Span
    relation: str
    rows: int
    rounds: int


class Database:
    def __init__(
        self, program: Program, compilation: Compilation, functors: Functors, values: Values, types: Types
    ) -> None:
        """`values` may have the tables and symbols of earlier runs. The `program` is looked at only for places."""
        self._program, self._types, self._compilation = program, types, compilation
        self._store, self._values = values.store, values
        self._host = Host(types, self._values, functors)
        self._done: set[int] = set()  # the strata that were run for one relation or another
        self._loaded: set[str] = set()
        self.costs: list[Cost] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()
        self._values.close()

    def _insert(self, name: str, cells: "array[int]", count: int, is_stated: bool = False) -> None:
        storage = self._compilation.storage
        table = (storage.stated_into if is_stated else storage.loaded_into).get(name, name)
        if self._loaded - {table}:
            self._finish_loading()
        self._loaded.add(table)
        try:
            self._store.begin_insert(table, cells, count)
        except MemoryError:
            raise _out_of_memory(f"the facts of `{name}`", self._program.relations[name].name.span) from None

    def _finish_loading(self) -> None:
        while self._loaded:
            self._store.finish(self._loaded.pop())

    def add_rows(self, name: str, rows: Collection[Row], is_stated: bool = False) -> None:
        if name not in self._types.columns:
            declared(self._program, name, None)
        primitives = self._types.primitives(name)
        if any(length != len(primitives) for length in set(map(len, rows))):
            raise self._unfit(name, f"do not have {len(primitives)} columns")
        try:
            cells = self._values.cells(rows, primitives)
        except UNFIT as error:
            raise self._unfit(name, "have a value that does not fit its column") from error
        self._insert(name, cells, len(rows), is_stated)

    def _unfit(self, name: str, how: str) -> LoomlogError:
        return LoomlogError("datalog-type", f"the facts of `{name}` {how}", self._program.relations[name].name.span)

    @cached_property
    def _text_files(self) -> "TextFiles":
        from loomlog.datalog.execution.text_files import TextFiles

        return TextFiles(self._store, self._values, self._types)

    def add_lines(self, name: str, lines: str, options: Options) -> int:
        """Reads whole lines quickly if they are plain, and counts them. Otherwise it adds nothing, and returns 0."""
        if not (parsed := self._text_files.parse(lines, self._types.primitives(name), options)):
            return 0
        cells, rows, read = parsed
        self._insert(name, cells, rows)
        return read

    def evaluate(
        self,
        profiling: bool = False,
        report: Callable[[Callable[[], Progress]], object] | None = None,
        only: str | None = None,
    ) -> None:
        """Runs the whole program, or what is still missing for `only` one of the wanted relations.

        Now and then, `report` gets a way to ask for the progress, which may take parsing the program.
        """
        self._finish_loading()
        strata = None if only is None else self._missing_for(only)
        evaluation = Evaluation(self._compilation, self._values, self._host, profiling)

        def tick() -> None:
            if report and (job := evaluation.job):
                report(lambda: Progress(*self._origin(job.rule, job.head), evaluation.rows_of_head, evaluation.rounds))

        try:
            status = watched(lambda: evaluation.run(strata), evaluation.stop, tick)
        except MemoryError:
            status = Status.MEMORY
        if status:
            job = evaluation.job
            raise self._fault(status, *(self._origin(job.rule, job.head) if job else (None, "")))
        self._done.update(strata or ())
        self.costs = self._costs(evaluation) if profiling else []

    def _costs(self, evaluation: Evaluation) -> list[Cost]:
        seconds, rows = defaultdict[tuple[Span, str], float](float), Counter[tuple[Span, str]]()
        for job, task in evaluation.tasks:
            origin = self._origin(job.rule, job.head)
            seconds[origin] += task.nanoseconds / 1e9
            rows[origin] += task.added
        return [Cost(*origin, seconds[origin], rows[origin]) for origin in seconds]

    def _missing_for(self, name: str) -> list[int]:
        storage = self._compilation.storage
        last = [storage.stratum_of[name]] if name in storage.stratum_of else []
        return sorted(reachable(storage.earlier, last) - self._done)

    def _origin(self, rule: int, table: str) -> tuple[Span, str]:
        if rule >= 0:
            return self._program.rules[rule].span, self._program.rules[rule].head.relation
        name = table.partition("'")[0]
        return self._program.relations[name].name.span, name

    def _fault(self, status: Status, span: Span | None, relation: str) -> LoomlogError:
        if status == Status.MEMORY:
            return _out_of_memory(f"`{relation}`" if relation else "the program's tables", span)
        if status == Status.STOPPED:
            return LoomlogError(
                "interrupted", f"interrupted while computing `{relation}`" if span else "interrupted", span
            )
        cause = "divides by zero" if status == Status.DIVISION else self._host.failure
        return LoomlogError("datalog-fault", f"this rule {cause}", span)

    @property
    def warnings(self) -> list[Diagnostic]:
        return [
            Diagnostic("warning", "datalog-pattern", f"{pattern!r} is not a regular expression, so no test of it holds")
            for pattern in self._host.bad_patterns
        ]

    def size(self, name: str) -> int:
        if counter := self._compilation.storage.sizes.get(name):
            return next(self._store.cells(self._store.table(counter)))[0][0]
        return self._store.rows(name)

    def rows(self, name: str) -> list[Row]:
        primitives, portions = self._types.primitives(name), self._store.cells(self._store.table(name))
        return [row for cells, count in portions for row in self._values.rows(cells, count, primitives)]

    def sorted_lines(self, name: str, options: Options) -> Iterator[bytes] | None:
        """The text of a relation, in portions. None if it has no columns."""
        return self._text_files.sorted_lines(name, options)


def _out_of_memory(what: str, span: Span | None) -> LoomlogError:
    notes = [f"a relation holds at most {MAX_ROWS:,} rows"]
    return LoomlogError("limit", f"out of memory for {what}", span, notes=notes)
