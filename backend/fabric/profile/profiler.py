"""Reads the log of a run, a batch at a time, and says how fast each loop went and why."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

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
_RESTART = 2  # the firings in which a `carry` starts and ends a run
_SLOWER = 1.1  # than an interval, by more than its sample may be off


class _Cause(NamedTuple):
    """A loop's own `limit`, if that takes a notable part of its time, and the loops that it mostly waits for."""

    kind: str
    limit: Limit | None = None
    others: Sequence[Loop] = ()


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
        causes = {loop: self._cause(loop) for loop in self._loops.each}
        profiles = []
        for loop, (kind, limit, others) in causes.items():
            text, (runs, iterations) = self._limited_by(loop, causes), self._totals(loop)
            interval = self._interval(loop)
            if interval and limit and kind == "port":
                interval = max(interval, limit.cycles)
            figures = loop.line, iterations, interval, text, kind, runs, len(loop.nest) - 1
            profiles.append(LoopProfile(*figures, loop.span, loop.phase, limit, [each.line for each in others]))
        return profiles

    def _totals(self, loop: Loop) -> tuple[int, int]:
        """The runs and the iterations that came to their end."""
        _, runs, repeats = self._counts[loop.clocks].min(axis=0).tolist()
        return runs, repeats + runs * loop.tests_last

    def _slowest(self, loop: Loop) -> Clock:
        return max(self._clocks[loop], key=lambda clock: (clock.interval or 0, bool(clock.spent)))

    def _interval(self, loop: Loop) -> float | None:
        """In a run that fails, a counter may have gone on alone."""
        return self._slowest(loop).interval if self._totals(loop)[1] > 1 else None

    def _cycles(self, loop: Loop) -> float:
        """Of all its runs, at its interval."""
        runs, iterations = self._totals(loop)
        return iterations * (self._interval(loop) or 1) + runs * _RESTART

    def _cause(self, loop: Loop) -> _Cause:
        if (self._interval(loop) or 1) == 1:
            return _Cause("nothing")
        clock = self._slowest(loop)
        spent, circuits = clock.spent.copy(), []
        for circuit in clock.circuits.values():
            if circuit.pace > 1 and (circuit.loop is loop or self._spans_runs(circuit, loop)):
                circuits.append(circuit)
                spent[circuit.loop] -= circuit.cycles
                spent[loop] += circuit.cycles
        share = spent.pop(loop, 0) / max(clock.spent.total(), 1)
        limit = (
            self._limit(loop, max(circuits, key=lambda each: each.cycles)) if circuits and share >= _NOTABLE else None
        )
        if limit and share >= 0.5:
            return _Cause(limit.kind, limit)
        cycles = {inner: self._cycles(inner) for inner in loop.inner}
        is_explained = _SLOWER * max(cycles.values(), default=0) >= self._cycles(loop)
        for awaited, _ in spent.most_common(1):
            if loop not in awaited.nest and not is_explained:
                return _Cause("loop", limit, [next((each for each in awaited.nest if each not in loop.nest), awaited)])
        busiest = [inner for inner in cycles if cycles[inner] > _NOTABLE * max(cycles.values())]
        return _Cause("loop" if busiest else "nothing", limit, sorted(busiest, key=lambda inner: -cycles[inner]))

    def _spans_runs(self, circuit: Circuit, outer: Loop) -> bool:
        """Whether it is in an inner loop, but holds that up only from one iteration of `outer` to another."""
        nest, (runs, iterations) = circuit.loop.nest, self._totals(circuit.loop)
        if outer not in nest or 2 * circuit.iterations * runs < iterations * circuit.laps:
            return False
        paces = dict.fromkeys(nest[len(outer.nest) :], circuit.cycles / circuit.laps) | {circuit.loop: circuit.pace}
        return all(pace > _SLOWER * (self._interval(loop) or 1) for loop, pace in paces.items())

    def _limit(self, loop: Loop, circuit: Circuit) -> Limit:
        wording = Wording(self._netlist, self._options, self._accesses, self._loops, circuit, loop)
        return wording.limit(self._interval(circuit.loop) or 1, self._totals(circuit.loop)[1])

    def _limited_by(self, loop: Loop, causes: Mapping[Loop, _Cause]) -> str:
        (_, limit, others), interval = causes[loop], self._interval(loop)
        if others:
            chain = [loop]
            while (awaited := causes[chain[-1]].others) and awaited[0] not in chain:
                chain.append(awaited[0])
            root = causes[chain[-1]].limit
            own = f"; and for {figure(limit.cycles, 'cycle')}, the {limit.text}" if limit else ""
            return f"{self._named(loop, others)}, which {f'a {root.kind}' if root else 'nothing'} limits{own}"
        if limit:
            return limit.text
        if interval is None:
            return "nothing: it has too few iterations to time"
        return (
            "nothing: an iteration starts in each cycle" if interval == 1 else "nothing that recurs in so short a run"
        )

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
