"""Runs a launch: one workgroup after another, and the work-items of each by turns."""

from collections import Counter
from itertools import count

from xdsl.dialects.builtin import IndexType

from loomlog.backend.analysis import Rules
from loomlog.backend.invocation.interface import Call, Interface, Outcome
from loomlog.backend.invocation.scalars import Scalar
from loomlog.backend.simulator import findings
from loomlog.backend.simulator.accesses import Binding
from loomlog.backend.simulator.collectives import fire_complete_groups, require_nobody_waits
from loomlog.backend.simulator.options import Options
from loomlog.backend.simulator.roots import Roots
from loomlog.backend.simulator.work_item import Simulation, WorkItem
from loomlog.diagnostics import LoomlogError


def simulate(interface: Interface, call: Call, rules: Rules, options: Options) -> Outcome:
    try:
        index = Scalar(IndexType.name, interface.index_width)
        if call.launch.items > options.max_steps:
            raise findings.too_many_items(interface.graph, call.launch.items, options.max_steps)
    except LoomlogError as error:
        return Outcome("blocked", diagnostics=[error.diagnostic], firings=Counter())
    return _Machine(Simulation(interface, call, Roots(interface.graph, rules), options, index)).run()


class _Machine:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._launch = simulation, simulation.call.launch
        self._barriers = count()
        self._culprit: int | None = None  # the work-item that is firing

    def run(self) -> Outcome:
        simulation, size, firings = self._simulation, self._launch.group_size, Counter[str]()
        outcome = Outcome(firings=firings)
        for first in range(0, self._launch.items, size):
            workgroup_memory: dict[object, Binding] = {}
            items = {number: WorkItem(simulation, number, workgroup_memory) for number in range(first, first + size)}
            try:
                self._run_workgroup(items)
                for self._culprit, item in items.items():
                    item.finish(outcome)
            except LoomlogError as error:
                is_race = error.diagnostic.code == "race"
                failure, culprit = (error, None) if is_race else simulation.bad_read or (error, self._culprit)
                outcome.status, outcome.cycles = "unsupported" if is_race else "blocked", None
                outcome.diagnostics = [failure.diagnostic if culprit is None else self._launch.blamed(failure, culprit)]
            for item in items.values():
                item.retire(firings)
            if outcome.status != "pass":
                break
        if simulation.log:
            simulation.log.flush()
        return outcome

    def _run_workgroup(self, items: dict[int, WorkItem]) -> None:
        collectives = [*zip(*(item.collectives for item in items.values()), strict=True)]
        running = self._simulation.random.sample([*items], len(items)) if len(items) > 1 else [*items]
        while running:
            busy = []
            for self._culprit in running:
                busy += [self._culprit] * items[self._culprit].advance()
            self._culprit = None
            released = [member for everyone in collectives for member in fire_complete_groups(everyone, self._barriers)]
            self._simulation.steps_left -= len(released)
            running = [*dict.fromkeys(busy + released)] or self._release_earliest(items)
        if self._simulation.bad_read:
            raise self._simulation.bad_read[0]
        for everyone in collectives:
            require_nobody_waits(everyone, self._launch)

    @staticmethod
    def _release_earliest(items: dict[int, WorkItem]) -> list[int]:
        held = {number: item.held for number, item in items.items() if item.held is not None}
        cycle = min(held.values(), default=None)
        earliest = [number for number in held if held[number] == cycle]
        for number in earliest:
            items[number].release()
        return earliest
