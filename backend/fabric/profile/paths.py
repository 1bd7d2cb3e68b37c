"""Critical paths: from a firing, back along what came last for each."""

from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from loomlog.backend.simulator.log import Firings
from loomlog.backend.simulator.netlist import Netlist

OWN_FIRING = -1  # in place of an edge
_ITEM_BITS = 32


class Step(NamedTuple):
    """What came last for `op`: a token on `edge`, room on it, or the end of its own previous firing."""

    op: int
    edge: int
    is_room: bool


class Visit(NamedTuple):
    """A firing on a path. It was `held` for some cycles after its `step`, by a port or by other work-items."""

    step: Step
    ordinal: int  # one more for each firing of its op
    start: int
    held: int
    lane: int
    cause: int  # the op of the firing before it on the path


class Lap(NamedTuple):
    """A part of a path that goes once round a cycle of the graph, over some `firings` of its first op."""

    visits: list[Visit]
    cycles: int
    firings: int


class Batch:
    """Part of a log, in the order of ops, work-items and time."""

    def __init__(self, firings: Firings, netlist: Netlist) -> None:
        keys = (firings["op"].astype(np.int64) << _ITEM_BITS) + firings["item"]
        order = np.argsort(keys, kind="stable")
        self._netlist, self._firings = netlist, firings.take(order)
        self._keys, self._starts = keys[order].data, self._firings["start"].copy().data
        self._ranges: dict[tuple[int, int], tuple[int, int]] = {}

    def of(self, op: int) -> Firings:
        return self._firings[self._first(op, 0) : self._first(op + 1, 0)]

    def _first(self, op: int, item: int) -> int:
        return bisect_left(self._keys, (op << _ITEM_BITS) + item)

    def _find(self, op: int, item: int, start: int) -> int | None:
        if (op, item) not in self._ranges:
            self._ranges[op, item] = self._first(op, item), self._first(op, item + 1)
        first, end = self._ranges[op, item]
        position = bisect_left(self._starts, start, first, end)
        return position if position < end and self._starts[position] == start else None

    def path(self, op: int, item: int, start: int) -> Iterator[Visit]:
        """Back in time, for as long as this batch has the firings."""
        edges, latencies, terminator = self._netlist.edges, self._netlist.latencies, len(self._netlist.ops) - 1
        while (position := self._find(op, item, start)) is not None:
            start, enabled, ready, _, _, token, room, lane = self._firings.item(position)
            if room >= 0:
                step, cause, earlier = Step(op, room, True), edges[room].consumer, enabled - 1
                if cause == terminator:  # the caller takes a result as it arrives
                    cause, earlier = op, earlier - latencies[op]
            elif token >= 0:
                step, cause = Step(op, token, False), edges[token].producer
                earlier = ready - latencies[cause]
            else:
                step, cause, earlier = Step(op, OWN_FIRING, False), op, ready - 1
            yield Visit(step, position, start, start - enabled, lane, cause)
            op, start = cause, earlier


def laps(path: Sequence[Visit], unconditional: Container[int]) -> Iterator[Lap]:
    """Each is cut out as it closes, so a lap is without those that interrupt it, such as an inner loop's.

    The `unconditional` ops fire once in each iteration of one loop.
    """
    open_visits: list[tuple[Visit, int, int]] = []  # each with the cycles since the next, and the iterations cut so far
    depths: dict[int, int] = {}  # of their ops
    cut = 0
    for visit, earlier in zip(path, [*path[1:], *path[-1:]], strict=True):
        if (depth := depths.get(visit.step.op)) is not None:
            visits, cycles, cuts = zip(*open_visits[depth:], strict=True)
            del open_visits[depth:]
            for each in visits:
                del depths[each.step.op]
            firings = visits[0].ordinal - visit.ordinal
            if visit.step.op in unconditional:
                firings -= cut - cuts[0]
                cut += firings
            yield Lap([*visits], sum(cycles), firings)
        depths[visit.step.op] = len(open_visits)
        open_visits.append((visit, visit.start - earlier.start, cut))
