"""Reads the log of a run, a batch at a time, and says how fast each loop went and why."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from loomlog.backend.analysis import Rules
from loomlog.backend.fabric.profile.intervals import Circuit, Clock
from loomlog.backend.fabric.profile.limits import Access, Wording, listed
from loomlog.backend.fabric.profile.loops import Loop, Loops
from loomlog.backend.fabric.profile.paths import Batch
from loomlog.backend.fabric.profile.results import Limit, LoopProfile, figure
from loomlog.backend.invocation.interface import Call
from loomlog.backend.simulator.log import FIRING, Firings
from loomlog.backend.simulator.netlist import Netlist
from loomlog.backend.simulator.options import Options
from loomlog.backend.simulator.roots import Roots
from loomlog.dialect import GraphOp
from loomlog.dialect.memory import AccessOp

BATCH = 1 << 18  # firings
_NOTABLE = 0.25  # of an interval


class Profiler:
    """Give `add` to the simulator as its observer, and then ask for the `loops`."""

    def __init__(self, graph: GraphOp, call: Call, rules: Rules, options: Options) -> None:
        self._graph, self._call, self._rules, self._options = graph, call, rules, options
        self._netlist = Netlist(graph, options)
        self._loops = Loops(graph, self._netlist, rules)
        self._clocks = {loop: [Clock(op, loop, self._loops) for op in loop.clocks] for loop in self._loops.each}
        self._counts = np.zeros((len(self._netlist.ops), 3), np.int64)  # by op: with no phase, a false, a true
        self._pending: list[Firings] = []

    def add(self, chunk: Firings) -> None:
        if self._clocks:
            self._pending.append(chunk.copy())
            if sum(map(len, self._pending)) >= BATCH:
                self._measure(is_last=False)

    def _measure(self, *, is_last: bool) -> None:
        firings, self._pending = np.concatenate([np.empty(0, FIRING), *self._pending]), []
        cells = 3 * firings["op"] + firings["lane"].clip(-1, 1) + 1
        self._counts += np.bincount(cells, minlength=self._counts.size).reshape(-1, 3)
        batch = Batch(firings, self._netlist)
        for clocks in self._clocks.values():
            for clock in clocks:
                clock.add(batch, is_last)

    def loops(self) -> list[LoopProfile]:
        """Each just before those in it."""
        self._measure(is_last=True)
        causes = {loop: self._causes(loop) for loop in self._loops.each}

        def root_cause(loop: Loop, seen: Sequence[Loop] = ()) -> str:
            limit, others, kind = causes[loop]
            if kind == "loop" and loop not in seen:
                return root_cause(others[0], [*seen, loop])
            return f"a {limit.kind}" if limit else "nothing"

        profiles = []
        for loop, (limit, others, kind) in causes.items():
            interval, (runs, iterations) = self._slowest(loop).interval, self._totals(loop)
            if kind == "loop":
                text = f"{self._named(loop, others)}, which {root_cause(others[0])} limits"
                text += f"; and for {figure(limit.cycles, 'cycle')}, the {limit.text}" if limit else ""
            elif limit:
                text = limit.text
            elif interval is None:
                text = "nothing: no run has iterations enough to time" if iterations else "nothing: it has no iteration"
            else:
                text = f"nothing: {'an iteration starts in each cycle' if interval == 1 else 'it waits for its inputs'}"
            figures = loop.line, iterations, interval, text, kind, runs, len(loop.nest) - 1
            profiles.append(LoopProfile(*figures, loop.span, loop.phase, limit, [each.line for each in others]))
        return profiles

    def _totals(self, loop: Loop) -> tuple[int, int]:
        """The runs and the iterations that came to their end."""
        _, runs, repeats = self._counts[loop.clocks].min(axis=0).tolist()
        return runs, repeats + runs * loop.tests_last

    def _slowest(self, loop: Loop) -> Clock:
        return max(self._clocks[loop], key=lambda clock: (clock.interval or 0, bool(clock.spent)))

    def _causes(self, loop: Loop) -> tuple[Limit | None, list[Loop], str]:
        """Its own limit if that is notable, the loops that it mostly waits for, and the kind of the greater."""
        clock = self._slowest(loop)
        if (clock.interval or 1) == 1:
            return None, [], "nothing"
        own, total = clock.spent[loop], clock.spent.total()
        circuits = [each for each in clock.circuits.values() if each.loop is loop and each.pace > 1]
        limit = self._limit(circuits) if own >= _NOTABLE * total else None
        if limit and 2 * own >= total:
            return limit, [], limit.kind
        awaited = [other for other, _ in clock.spent.most_common() if other is not loop][:1]
        if awaited and loop not in awaited[0].nest:
            return limit, awaited, "loop"
        inner = {each: self._steady_cycles(each) for each in loop.inner}
        if 2 * sum(inner.values()) < self._steady_cycles(loop) and (between := self._limit(self._between(loop))):
            return between, [], between.kind
        busiest = [each for each in inner if inner[each] > _NOTABLE * max(inner.values())]
        return limit, sorted(busiest, key=lambda each: -inner[each]), "loop" if busiest else "nothing"

    def _steady_cycles(self, loop: Loop) -> float:
        return self._totals(loop)[1] * (self._slowest(loop).interval or 1)

    def _between(self, outer: Loop) -> list[Circuit]:
        """The cycles of the graph that hold up an inner loop only from one short run to the next."""
        circuits = (each for each in self._slowest(outer).circuits.values() if outer in each.loop.nest[:-1])
        return [each for each in circuits if each.pace > 2 * (self._slowest(each.loop).interval or 1)]

    def _limit(self, circuits: Sequence[Circuit]) -> Limit | None:
        """For the one on which most time is spent."""
        if not circuits:
            return None
        circuit = max(circuits, key=lambda each: each.cycles)
        wording = Wording(self._netlist, self._options, self._accesses, self._loops, circuit)
        return wording.limit(self._slowest(circuit.loop).interval or 1, self._totals(circuit.loop)[1])

    def _named(self, loop: Loop, others: Sequence[Loop]) -> str:
        lines = [*dict.fromkeys(str(other.line) for other in others)]
        plural = "s" * (len(lines) > 1)
        return f"{'inner' if loop in others[0].nest else 'other'} loop{plural} at line{plural} {listed(lines)}"

    @cached_property
    def _accesses(self) -> dict[int, Access]:
        roots, buffers, accesses = Roots(self._graph, self._rules), self._call.buffers, {}
        for number, op in enumerate(self._netlist.ops):
            if isinstance(op, AccessOp):
                root = roots.of(op.memory)
                storage = id(buffers[root].data if root in buffers else root)
                accesses[number] = Access(root, storage, int(self._counts[number].sum()))
        return accesses
