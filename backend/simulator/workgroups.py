"""Runs a launch: one workgroup after another, and the work-items of each by turns."""

from collections import Counter
from itertools import count

from loomlog.backend.invocation.interface import Outcome
from loomlog.backend.simulator.accesses import Binding
from loomlog.backend.simulator.collectives import Collective, fire_complete_groups, require_nobody_waits
from loomlog.backend.simulator.work_item import Simulation, WorkItem
from loomlog.diagnostics import LoomlogError


class Machine:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._launch = simulation, simulation.call.launch
        self._barriers = count()
        self._items: dict[int, WorkItem] = {}  # of the workgroup
        self._culprit: int | None = None  # the work-item that is firing
        self._outcome = Outcome()

    def run(self) -> Outcome:
        simulation, outcome, firings = self._simulation, self._outcome, Counter[str]()
        outcome.firings = firings
        for first in range(0, self._launch.items, self._launch.group_size):
            self._start_workgroup(first)
            try:
                self._run_workgroup()
                self._finish_workgroup()
            except LoomlogError as error:
                is_race = error.diagnostic.code == "race"
                failure, culprit = (error, None) if is_race else simulation.bad_read or (error, self._culprit)
                outcome.status, outcome.cycles = "unsupported" if is_race else "blocked", None
                outcome.diagnostics = [failure.diagnostic if culprit is None else self._launch.blamed(failure, culprit)]
            for item in self._items.values():
                item.retire(firings)
            if outcome.status != "pass":
                break
        if simulation.log:
            simulation.log.flush()
        return outcome

    def _start_workgroup(self, first: int) -> None:
        numbers, workgroup_memory = range(first, first + self._launch.group_size), dict[object, Binding]()
        self._items = {number: WorkItem(self._simulation, number, workgroup_memory) for number in numbers}

    def _collectives(self) -> list[tuple[Collective, ...]]:
        return [*zip(*(item.collectives for item in self._items.values()), strict=True)]

    def _run_workgroup(self) -> None:
        items, collectives = self._items, self._collectives()
        running = self._simulation.random.sample([*items], len(items)) if len(items) > 1 else [*items]
        while running:
            busy = []
            for self._culprit in running:
                busy += [self._culprit] * items[self._culprit].advance()
            self._culprit = None
            released = [member for everyone in collectives for member in fire_complete_groups(everyone, self._barriers)]
            self._simulation.steps_left -= len(released)
            running = [*dict.fromkeys(busy + released)] or self._release_earliest(items)

    def _finish_workgroup(self) -> None:
        items, self._culprit = self._items, None
        if self._simulation.bad_read:
            raise self._simulation.bad_read[0]
        for everyone in self._collectives():
            require_nobody_waits(everyone, self._launch)
        for self._culprit, item in items.items():
            item.finish(self._outcome)

    @staticmethod
    def _release_earliest(items: dict[int, WorkItem]) -> list[int]:
        held = {number: item.held for number, item in items.items() if item.held is not None}
        cycle = min(held.values(), default=None)
        earliest = [number for number in held if held[number] == cycle]
        for number in earliest:
            items[number].release()
        return earliest
