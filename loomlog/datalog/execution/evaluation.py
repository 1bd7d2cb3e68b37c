"""Hands the strata to native code, one after another."""

from array import array
from collections.abc import Iterable, Iterator, Sequence

from loomlog.datalog.execution.compilation import Compilation
from loomlog.datalog.execution.host import Host
from loomlog.datalog.execution.store import Arena, address, offset_of_field, prototype
from loomlog.datalog.execution.tiers import Code, Tiers, frame_of, tables_of
from loomlog.datalog.execution.values import Values
from loomlog.datalog.machine.library import address_of_symbol
from loomlog.datalog.runtime import driver, sets
from loomlog.datalog.runtime.driver import Run, Stratum, Task, Worker
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.tables import BATCH, Table
from loomlog.datalog.schedule import IndexKey, Job, Stage

_VISIBLE, _FIRST_NEW = (offset_of_field(Table, name) for name in ("visible", "first_new"))
_REVISED = (Status.HOT, Status.TOO_WIDE, Status.REPLAN)
_LEAST_BUDGET, _UNLIMITED = 2048, 2**62
_GROWTH_BETWEEN_PLANS = 8


class Evaluation:
    """Another thread may call `stop` and read `job` and `rounds` while it runs."""

    def __init__(self, compilation: Compilation, values: Values, host: Host, profiling: bool) -> None:
        self._compilation, self._tiers, self._arena = compilation, compilation.tiers, Arena()
        self._values, self._store = values, values.store
        self._codes: dict[int, Code] = {}  # by task
        self._growing: tuple[str, ...] = ()
        self._filled: set[str] = set()  # relations that were seen to have rows
        self._stratum = self._arena.new(Stratum)
        run = self._run = self._arena.new(
            Run,
            symbols=values.symbols,
            host=host.address,
            matchers=host.matchers,
            profiling=profiling,
            pool=self._store.pool,
        )
        widest = max((len(schema.primitives) for schema in compilation.storage.schemas.values()), default=0)
        self._batch = array("q", bytes(8 * BATCH * max(1, widest)))
        run.worker = self._arena.new(Worker, run=run, batch=address(self._batch))

    def stop(self, status: Status) -> None:
        self._run.stop = status

    @property
    def job(self) -> Job | None:
        return code.job if (code := self._codes.get(self._run.task)) else None

    @property
    def tasks(self) -> Iterator[tuple[Job, Task]]:
        return ((code.job, Task(task)) for task, code in self._codes.items())

    @property
    def rounds(self) -> int:
        return self._stratum.rounds

    @property
    def rows_of_head(self) -> int:
        return task.head.count if (task := self._run.task) else 0

    def run(self, only: Sequence[int] | None = None) -> Status:
        """With `only` some strata, no relation is freed: the others may still be run."""
        dead_after = self._compilation.storage.dead_after
        for number in range(len(dead_after)) if only is None else only:
            if status := Status(self._run.stop) or self._evaluate(self._compilation.stages[number]):
                return status
            for name in dead_after[number] if only is None else ():
                self._store.drop(name)
        return Status.OK

    def _evaluate(self, stage: Stage) -> Status:
        store = self._store
        if not stage.final and not any(self._have_rows(job.needs_rows) for job in (*stage.once, *stage.repeated)):
            return Status.OK  # on a small input, setting a stratum up costs more than running it
        self._stratum.rounds, self._growing = 0, stage.growing
        for name in {job.head for job in (*stage.once, *stage.repeated)}.union(stage.growing):
            store.table(name).visible = 0
        status = self._drive(stage.once, stage.repeated)
        if status in (Status.OK, Status.LIMIT):
            status = self._drive(stage.final, []) if stage.final else Status.OK
            for name in stage.growing:
                store.finish(name)
        return status

    def _have_rows(self, names: Iterable[str]) -> bool:
        for name in names:
            if name not in self._filled:
                if not self._store.rows(name):
                    return False
                self._filled.add(name)
        return True

    def _drive(self, once: Sequence[Job], repeated: Sequence[Job]) -> Status:
        heads = {job.head for job in (*once, *repeated)}

        def can_run(job: Job) -> bool:
            return self._filled.issuperset(job.needs_rows) or self._have_rows({*job.needs_rows} - heads)

        once, repeated = list(filter(can_run, once)), list(filter(can_run, repeated))
        stratum, tasks = self._stratum, [self._task(self._first_code(job)) for job in (*once, *repeated)]
        stratum.tasks = self._arena.words([*tasks[: len(once)], 0, *tasks[len(once) :]])
        stratum.growing = self._arena.words(map(self._store.table, self._growing))
        stratum.position, stratum.loop_start = 0, len(once)
        stratum.budget = _LEAST_BUDGET if self._tiers and repeated else _UNLIMITED
        while (status := Status(driver.evaluate(self._run, stratum))) in _REVISED:
            assert self._tiers, "code that was compiled in advance is final"
            self._revise(status, self._tiers, len(tasks) + 1)
        return status

    def _first_code(self, job: Job) -> Code:
        return self._tiers.first(job) if self._tiers else Code(job, self._compilation.image)

    def _revise(self, status: Status, tiers: Tiers, count: int) -> None:
        """Replaces tasks, of the stratum's `count`, so that it can go on."""
        store, stratum, tasks = self._store, self._stratum, self._stratum.tasks
        if status == Status.HOT:
            tasks[stratum.position] = self._task(tiers.hotter(self._codes[tasks[stratum.position]], store))
            return
        codes = {position: self._codes[task] for position in range(count) if (task := tasks[position])}
        if status == Status.TOO_WIDE:
            widened = store.widen(codes[stratum.position].job.head)
            stratum.growing = self._arena.words(map(store.table, self._growing))
            for position, code in codes.items():
                if not widened.isdisjoint(tables_of(code.job)):
                    tasks[position] = self._task(tiers.widened(code, store))
            return
        stratum.budget = _GROWTH_BETWEEN_PLANS * sum(map(store.rows, self._growing))
        codes = {position: code for position, code in codes.items() if position > stratum.loop_start}
        for position, code in codes.items():
            if (replanned := tiers.replanned(code, store)) is not code:
                tasks[position], codes[position] = self._task(replanned), replanned
        used = {operand for code in codes.values() for operand in code.job.operands}
        for name in self._growing:
            store.drop_indexes(name, used)

    def _task(self, code: Code) -> Task:
        store, table, job = self._store, self._store.table, code.job
        for name in (job.head, *job.probed):
            if not table(name).slots and sets.restore_set(table(name)):
                self._codes[self._run.task] = code  # so that the error names it
                raise MemoryError
        operands = frame_of(code)
        indexes: list[int] = []
        for operand in job.operands:
            if isinstance(operand, str):
                operands.append(table(operand))
            elif isinstance(operand, IndexKey):
                indexes.append(store.index(operand, operand.relation in self._growing))
                operands.append(indexes[-1])
            else:
                operands.append(operand if isinstance(operand, int) else self._values.symbol(operand.text))
        conditions = [table(name) + _VISIBLE for name in job.needs_rows]
        for name in job.needs_old_rows:
            conditions.append(table(name) + _FIRST_NEW)
        locate = code.image.address if code.image and "." not in job.function else address_of_symbol
        fields = {
            "function": locate(job.function),
            "source": table(job.source) if job.source else 0,
            "only_new": job.only_new,
            "delta": table(job.delta) if job.delta else 0,
            "head": table(job.head),
            "may_be_shared": job.may_be_shared,
            "registers": len(operands) if job.interpreted else 0,
        }
        builds_its_indexes = job.interpreted and not code.hot
        lists = {"operands": operands, "conditions": conditions, "indexes": [] if builds_its_indexes else indexes}
        task = self._arena.copy(Task, prototype(Task, fields, lists))
        self._codes[task] = code
        return task
