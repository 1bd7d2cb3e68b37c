"""Hands the strata to native code, one after another."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

from loomlog.datalog.execution.compilation import UNLIMITED, Code, Compilation
from loomlog.datalog.execution.host import Host
from loomlog.datalog.execution.store import Arena, Store, address, offset_of_field, prototype
from loomlog.datalog.machine.library import address_of_symbol
from loomlog.datalog.runtime import driver, sets
from loomlog.datalog.runtime.driver import Run, Stratum, Task, Worker
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.symbols import Symbols
from loomlog.datalog.runtime.tables import BATCH, Table
from loomlog.datalog.schedule import IndexKey, Job, runtime_symbol

_VISIBLE, _FIRST_NEW = (offset_of_field(Table, name) for name in ("visible", "first_new"))


class Evaluation:
    """Another thread may call `stop` and read `job` and `rounds` while it runs."""

    def __init__(
        self, compilation: Compilation, store: Store, symbols: Symbols, host: Host, threads: int, profiling: bool
    ) -> None:
        self._compilation, self._store, self._arena = compilation, store, Arena()
        self.nanoseconds: Counter[tuple[int, str]] = Counter()  # by rule and head
        self.added: Counter[tuple[int, str]] = Counter()
        self._jobs: dict[int, Job] = {}
        self._filled: set[str] = set()  # relations that were seen to have rows
        self._stratum = self._arena.new(Stratum)
        share = address_of_symbol(runtime_symbol("threads.share")) if threads > 1 else 0
        run = self._run = self._arena.new(
            Run,
            symbols=symbols,
            host=host.address,
            matchers=id(host.matchers),
            profiling=profiling,
            threads=threads,
            share=share,
        )
        widest = max((len(schema.primitives) for schema in compilation.storage.schemas.values()), default=0)
        self._batches = [array("q", bytes(8 * BATCH * max(1, widest))) for _ in range(threads)]
        run.workers = self._arena.words(self._worker(batch) for batch in self._batches)

    def _worker(self, batch: "array[int]") -> Worker:
        return self._arena.new(Worker, run=self._run, batch=address(batch), private=self._arena.new(Table))

    def stop(self, status: Status) -> None:
        self._run.stop = status

    @property
    def job(self) -> Job | None:
        return self._jobs.get(self._run.task)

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
            if status := Status(self._run.stop) or self._evaluate(number):
                return status
            for name in dead_after[number] if only is None else ():
                self._store.drop(name)
        return Status.OK

    def _evaluate(self, number: int) -> Status:
        store, stratum = self._store, self._stratum
        code = self._compilation.code(number, store)
        stage = code.stage
        if not stage.final and not any(self._have_rows(job.needs_rows) for job in (*stage.once, *stage.repeated)):
            return Status.OK  # on a small input, setting a stratum up costs more than running it
        heads = {job.head for job in (*stage.once, *stage.repeated)}
        stratum.position, stratum.rounds = 0, 0
        for name in heads.union(stage.growing):
            store.table(name).visible = 0
        while (status := self._drive(code, code.stage.once, code.stage.repeated)) in (Status.TOO_WIDE, Status.REPLAN):
            for name in heads if status == Status.TOO_WIDE else ():
                store.widen(name)
            code = self._compilation.code(number, store)
            used = {operand for job in code.stage.repeated for operand in job.operands}
            for name in stage.growing:
                store.drop_indexes(name, used)
        if status in (Status.OK, Status.LIMIT):
            stratum.position = 0
            status = self._drive(code._replace(budget=UNLIMITED), stage.final, []) if stage.final else Status.OK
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

    def _drive(self, code: Code, once: Sequence[Job], repeated: Sequence[Job]) -> Status:
        heads = {job.head for job in (*once, *repeated)}

        def can_run(job: Job) -> bool:
            return self._filled.issuperset(job.needs_rows) or self._have_rows({*job.needs_rows} - heads)

        once, repeated = list(filter(can_run, once)), list(filter(can_run, repeated))
        stratum, tasks = self._stratum, [self._task(job, code) for job in (*once, *repeated)]
        stratum.tasks = self._arena.words([*tasks[: len(once)], 0, *tasks[len(once) :]])
        stratum.growing = self._arena.words(map(self._store.table, code.stage.growing))
        stratum.loop_start, stratum.budget = len(once), code.budget
        status = Status(driver.evaluate(self._run, stratum))
        for task in tasks if self._run.profiling else ():
            job = self._jobs[task]
            self.nanoseconds[job.rule, job.head] += task.nanoseconds
            self.added[job.rule, job.head] += task.added
        return status

    def _task(self, job: Job, code: Code) -> Task:
        store, table = self._store, self._store.table
        for name in (job.head, *job.probed):
            if not table(name).slots and sets.restore_set(table(name)):
                self._jobs[self._run.task] = job  # so that the error names it
                raise MemoryError
        operands: list[int] = []
        indexes: list[int] = []
        for operand in job.operands:
            if isinstance(operand, IndexKey):
                indexes.append(store.index(operand, operand.relation in code.stage.growing))
                operands.append(indexes[-1])
            else:
                operands.append(table(operand) if isinstance(operand, str) else operand)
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
        }
        lists = {"operands": operands, "conditions": conditions, "indexes": indexes}
        task = self._arena.copy(Task, prototype(Task, fields, lists))
        self._jobs[task] = job
        return task
