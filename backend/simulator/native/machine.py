"""Runs a launch natively, and ends each workgroup that needs it as the plain simulator does."""

from collections import Counter
from itertools import count

from loomlog.backend.invocation.interface import Outcome
from loomlog.backend.simulator import findings
from loomlog.backend.simulator.accesses import Access, Allocate, Binding, Place
from loomlog.backend.simulator.causality import Site
from loomlog.backend.simulator.collectives import Collective
from loomlog.backend.simulator.native.host import Host
from loomlog.backend.simulator.native.runtime.pool import release_all
from loomlog.backend.simulator.native.runtime.scheduling import HAS_LEFTOVERS, INCOMPLETE, run_workgroup, worst_ending
from loomlog.backend.simulator.native.runtime.state import NUMBER_BITS, Actor, Item, Status
from loomlog.backend.simulator.native.snapshots import items_of, snapshot
from loomlog.backend.simulator.native.tables import Care, Tables, Undecided
from loomlog.backend.simulator.synchronization import Fence
from loomlog.backend.simulator.work_item import Simulation, WorkItem
from loomlog.backend.simulator.workgroups import Machine
from loomlog.datalog.execution.watch import watched
from loomlog.datalog.runtime import memory
from loomlog.dialect.memory import MemoryOp
from loomlog.frontend.mlir.extensions.gpu import PositionOp

_RELAXED = {"unordered", "monotonic"}
_LONGEST_REPLAY = 30_000_000  # firings. One in the plain order keeps the tokens of counters that run ahead.


class NativeMachine(Machine):
    """Raises `Undecided` at any sign of an error that it does not take the `care` to report."""

    def __init__(self, simulation: Simulation, care: Care) -> None:
        super().__init__(simulation)
        self._tables = Tables(simulation, care)
        self._run, self._host = self._tables.run, Host(simulation, self._tables)
        self._natives, self._all_steps = items_of(self._run), self._run.steps_left
        self._positions = [
            (op, self._tables.actor(self._run.image, actor))
            for op, actor in self._tables.template.actors.items()
            if isinstance(op, PositionOp)
        ]

    def run(self) -> Outcome:
        run, progress, run_launch = self._run, self._simulation.options.progress, super().run

        def work() -> memory.Status:
            try:
                with self._host.serving():
                    run_launch()
            except _Stopped:
                return memory.Status(run.stop)
            finally:
                release_all(run)
            return memory.Status.OK

        def stop(status: memory.Status) -> None:
            run.stop = status

        def tick() -> None:
            if progress and not run.bad_actor:
                progress(self._simulation.options.steps_taken + self._all_steps - run.steps_left)

        if status := watched(work, stop, tick):
            raise self._host.error or (MemoryError if status == memory.Status.MEMORY else KeyboardInterrupt)
        self._outcome.firings = self._firings()
        if self._outcome.cycles is not None:
            self._outcome.cycles = max(self._outcome.cycles, run.cycles)
        return self._outcome

    def _firings(self) -> Counter[str]:
        firings, numbers = Counter[str](), self._simulation.netlist.numbers
        for op, actor in self._tables.template.actors.items():
            if (fired := self._run.firings[numbers[op]]) and not isinstance(actor, Allocate):
                firings[op.name] += fired
        return firings

    def _start_workgroup(self, first: int) -> None:
        self._run.first_item, self._items = first, {}
        self._tables.bindings.start_workgroup(self._run)
        for op, actor in self._positions:
            actor.value = self._launch.position(op, first)

    def _run_workgroup(self) -> None:
        run, status = self._run, run_workgroup(self._run)
        if run.stop:
            raise _Stopped
        if status == Status.RACE and not run.keeps_each_read:
            raise Undecided(Care.RACES)
        if status == Status.RACE and self._may_be_no_race():
            raise Undecided
        is_late = status != Status.BAD_READ and self._all_steps - run.steps_left > _LONGEST_REPLAY
        if status and not (run.is_in_order or is_late):
            raise Undecided(Care.ORDER)
        if run.bad_actor:
            self._simulation.on_uninitialized(self._access(run.bad_item, run.bad_actor, None, run.bad_offset))
        if status:
            self._fail(status)
        ending = worst_ending(run)
        if ending == INCOMPLETE or (ending == HAS_LEFTOVERS and not self._outcome.diagnostics):
            self._items = self._snapshots(self._natives)
        elif run.first_item + run.group_size == self._launch.items:
            self._items = self._snapshots(self._natives[-1:])

    def _snapshots(self, items: list[Item], with_tokens: bool = True) -> dict[int, WorkItem]:
        first, shared = self._run.first_item, dict[object, Binding]()
        return {
            first + item.member: snapshot(self._simulation, self._tables, item, shared, with_tokens) for item in items
        }

    def _access(self, item: Item, native: Actor, binding: Binding | None, offset: int) -> Access:
        """As it was when it touched that byte, of `binding` or else of its own."""
        (plain,) = self._snapshots([item], with_tokens=False).values()
        access = plain.actors[self._simulation.netlist.ops[native.number]]
        assert isinstance(access, Access)
        access.place = Place(binding or access.place.binding, offset)
        return access

    @property
    def _earlier(self) -> Site:
        return Site(self._tables.sites[(self._run.earlier_key >> NUMBER_BITS) - 1].op, self._run.earlier_item)

    def _may_be_no_race(self) -> bool:
        """Native code takes an atomic for a plain access. The order of two, and so what they order, is the seed's."""
        orderings = {
            op: {*op.contract.orderings}
            for op, actor in self._tables.template.actors.items()
            if isinstance(op, MemoryOp) and isinstance(actor, Access | Fence)
        }
        both = (self._earlier.op, self._simulation.netlist.ops[self._run.actor.number])
        synchronizes = self._launch.items > 1 and any(each - _RELAXED for each in orderings.values())
        return synchronizes or all(orderings[op] for op in both if isinstance(op, MemoryOp))

    def _fail(self, status: int) -> None:
        run, tables = self._run, self._tables
        item, self._culprit = run.culprit, run.first_item + run.culprit.member
        if status == Status.RACE:
            access = self._access(item, run.actor, tables.bindings.shared.get(run.binding), run.offset)
            raise findings.race(access, self._earlier, self._launch)
        if status == Status.LIMIT:
            raise self._snapshots([item], with_tokens=False)[self._culprit].step_limit()
        failed = [actor.op for actor in tables.offsets if tables.actor(item, actor).status > Status.WAITS]
        if failed:
            plain = self._snapshots([item])[self._culprit]
            plain.fire_faulty([plain.actors[op] for op in failed])
        else:
            op, self._culprit = self._simulation.netlist.ops[run.actor.number], None
            members = (plain.actors[op] for plain in self._snapshots(self._natives).values())
            everyone = [actor for actor in members if isinstance(actor, Collective)]
            leader = everyone[item.member]
            leader.fire_together(everyone[leader.group()], count())
        raise AssertionError("the plain simulator does not find this fault")


class _Stopped(Exception):
    pass
