"""Finds small depths that keep the speed of unbounded queues.

All start as shallow as is safe. Each round runs the call, and deepens the queues whose room is on its critical path.
Depths only grow, so no data can deadlock the result that would not deadlock the start.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from math import ceil
from typing import NamedTuple

import numpy as np

from loomlog.backend.fabric.profile.paths import Batch
from loomlog.backend.fabric.reruns import Reruns
from loomlog.backend.invocation.interface import Outcome, Sizing
from loomlog.backend.simulator.log import Firings
from loomlog.backend.simulator.netlist import Netlist
from loomlog.diagnostics import LoomlogError
from loomlog.dialect import marks
from loomlog.dialect.depths import depths_attribute
from loomlog.dialect.memory import AccessOp

_DEPTH = 2  # of the queues that state none
_AIM, _BOUND = 1.01, 1.1  # times the unbounded cycles
_LEAST_GROWTH, _MOST_GROWTH = 1.5, 4
_PATIENCE = 24  # rounds within the bound that bring nothing better
_MOST_ROUNDS = 200  # after these, all queues grow together
_WINDOWS, _WINDOW = 4, 1 << 17  # the firings that are kept of a long run
_GOLDEN_RATIO = 1.618034  # its multiples spread evenly


class _Candidate(NamedTuple):
    depths: list[int]  # by edge
    cycles: int
    turn: int

    @property
    def cost(self) -> int:
        """One percent of the cycles is worth four percent of the slots."""
        return sum(self.depths) * self.cycles**4


def size_fifos(reruns: Reruns) -> Sizing:
    """States the depths in the graph, for a fabric whose own queues hold two tokens."""
    unbounded = reruns.run(fifo_depth=None, strict=False)
    netlist = Netlist(reruns.interface.graph, reruns.options)
    best = _search(reruns, netlist, unbounded)
    _state(best.depths, netlist)
    return Sizing(sum(best.depths), best.cycles, _cycles(unbounded))


def _cycles(outcome: Outcome) -> int:
    if outcome.cycles is None:
        raise LoomlogError.of(*outcome.diagnostics)
    return outcome.cycles


def _search(reruns: Reruns, netlist: Netlist, unbounded: Outcome) -> _Candidate:
    target, firings, best = _cycles(unbounded), sum((unbounded.firings or {}).values()), None
    # A lowered function can run in the order of its source. Only the queues that say so then hold several tokens.
    # A thread may hold graphs that were written flat.
    attributes = reruns.interface.graph.attributes
    safe = 1 if marks.FUNCTION in attributes and marks.THREAD not in attributes else _DEPTH
    depths = [max(safe, least or 0) for least in netlist.stated(marks.LEAST_DEPTHS)]
    for turn in count():
        sample = _Sample(firings, turn)
        outcome = reruns.run(depths=depths, observer=sample.add, strict=False)
        if outcome.full_edges:
            depths = _grown(depths, outcome.full_edges, 2)
            continue
        tried = _Candidate(depths, _cycles(outcome), turn)
        if tried.cycles <= _BOUND * target and (best is None or tried.cost < best.cost):
            best = tried
        if best and (tried.cycles <= _AIM * target or turn >= best.turn + _PATIENCE):
            break
        critical = {edge for window in sample.windows() for edge in _critical_rooms(window, netlist)}
        if critical and turn < _MOST_ROUNDS:
            depths = _grown(depths, critical, min(max(tried.cycles / max(target, 1), _LEAST_GROWTH), _MOST_GROWTH))
        elif best:
            break
        else:  # room has changed who gets a port first, or the windows miss the cause
            floor = 2 * min(depths)
            depths = [max(depth, floor) for depth in depths]
    assert best
    return best


def _grown(depths: Sequence[int], edges: set[int], factor: float) -> list[int]:
    return [ceil(depth * factor) if edge in edges else depth for edge, depth in enumerate(depths)]


def _state(depths: Sequence[int], netlist: Netlist) -> None:
    stated: dict[int, list[int | None]] = {}
    for edge, depth in zip(netlist.edges, depths, strict=True):
        if depth != _DEPTH:
            stated.setdefault(edge.consumer, [None] * len(netlist.ops[edge.consumer].operands))[edge.operand] = depth
    for number, op in enumerate(netlist.ops):
        op.attributes.pop(marks.DEPTHS, None)
        if number in stated:
            op.attributes[marks.DEPTHS] = depths_attribute(stated[number])


class _Sample:
    """An observer that keeps all of a short run, and windows of a long one. Each turn has others."""

    def __init__(self, total: int, turn: int) -> None:
        stride = total // _WINDOWS
        if stride <= _WINDOW:
            self._ranges = [range(2 * _WINDOWS * _WINDOW)]
        else:
            first = int(turn * _GOLDEN_RATIO % 1 * (stride - _WINDOW))
            self._ranges = [range(start, start + _WINDOW) for start in range(first, total, stride)]
        self._parts: list[list[Firings]] = [[] for _ in self._ranges]
        self._seen = 0

    def add(self, firings: Firings) -> None:
        for wanted, parts in zip(self._ranges, self._parts, strict=True):
            if len(part := firings[max(wanted.start - self._seen, 0) : max(wanted.stop - self._seen, 0)]):
                parts.append(part.copy())
        self._seen += len(firings)

    def windows(self) -> Iterator[Firings]:
        """Gives them up, since a simulation that is over may hold its observer until garbage is collected."""
        while self._parts:
            if parts := self._parts.pop():
                yield np.concatenate(parts)


def _critical_rooms(firings: Firings, netlist: Netlist) -> Iterator[int]:
    """The edge of each wait for room on the path to the result that comes last."""
    batch = Batch(firings, netlist)
    last = firings[np.argmax(firings["start"] + np.array(netlist.latencies)[firings["op"]])]
    item = int(last["item"])
    path = batch.path(int(last["op"]), item, int(last["start"]))
    while visit := next(path, None):
        if visit.held and not isinstance(netlist.ops[op := visit.step.op], AccessOp):
            peers = batch.of(op)
            if late := peers["item"][peers["enabled"] == visit.start].tolist():  # the path goes on in one of these
                item = min((abs(other - item), other) for other in late)[1]
                path = batch.path(op, item, visit.start)
        elif visit.step.is_room:
            yield visit.step.edge
