"""Flow control in one work-item: when each firing starts, given the room in queues and the ports of memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from xdsl.ir import Operation, SSAValue

from loomlog.backend.simulator.accesses import Access, Allocate
from loomlog.backend.simulator.actors import Actor, Queue
from loomlog.backend.simulator.netlist import PORT, Netlist
from loomlog.backend.simulator.storage import Storage
from loomlog.dialect import ReturnOp

if TYPE_CHECKING:
    from loomlog.backend.simulator.log import Log


class Fifo:
    """The slots of an edge. Unused ones are only counted, so depth costs no memory."""

    __slots__ = ("consumer", "depth", "freed", "is_drained", "number", "operand", "queue", "unused")

    def __init__(self, number: int, queue: Queue, consumer: Actor, operand: int, depth: int | None) -> None:
        self.number, self.queue, self.consumer, self.operand, self.depth = number, queue, consumer, operand, depth
        self.unused = depth or 0  # negative while an op holds tokens that it gave beyond the room
        self.freed: deque[int] = deque()  # for each other empty slot, the cycle from which it is free
        op = consumer.op
        self.is_drained = isinstance(op, ReturnOp) and 0 <= operand - len(op.values) < len(op.streams)

    @property
    def value(self) -> SSAValue:
        return self.consumer.op.operands[self.operand]

    @property
    def room(self) -> int | None:
        """The cycle from which it can be given a token, if that is known yet."""
        return 0 if self.unused > 0 else self.freed[0] if self.freed else None

    def fill(self) -> None:
        if self.unused <= 0 and self.freed:
            self.freed.popleft()
        else:
            self.unused -= 1

    def free(self, cycle: int) -> None:
        if self.unused < 0:
            self.unused += 1
        else:
            self.freed.append(cycle)


class Plan(NamedTuple):
    """An op's next firing. The numbers are as in the log."""

    enabled: int
    ready: int
    token: int
    room: int
    lane: int
    takes: list[Fifo]
    gives: list[Fifo]  # once for each token


class Flow:
    def __init__(
        self, netlist: Netlist, actors: Mapping[Operation, Actor], ports: int | None, item: int, log: Log | None
    ) -> None:
        self.actors = actors
        self._numbers, self._ports, self._item, self._log = netlist.numbers, ports, item, log
        self.fifos: dict[int, Fifo] = {}  # by the `id` of the queue
        self._producers: dict[Fifo, Actor] = {}  # of those that can be full
        self._last_grant: dict[Storage, tuple[int, int]] = {}  # its cycle, and how many started in that
        self._granted: dict[Actor, int] = {}
        queues = (queue for actor in actors.values() for queue in actor.inputs)
        for number, (edge, queue) in enumerate(zip(netlist.edges, queues, strict=True)):
            depth = netlist.depths[number] if netlist.depths and edge.producer != PORT else None
            fifo = Fifo(number, queue, actors[netlist.ops[edge.consumer]], edge.operand, depth)
            self.fifos[id(queue)] = fifo
            if depth:
                self._producers[fifo] = actors[netlist.ops[edge.producer]]
        self._bounded = {
            actor: [[fifo for queue in wire.queues if (fifo := self.fifos[id(queue)]).depth] for wire in actor.outputs]
            for actor in actors.values()
        }

    def plan(self, actor: Actor) -> Plan | None:
        """None if it lacks a token or room."""
        if not actor.has_tokens():
            return None
        takes, ready, token = [self.fifos[id(queue)] for queue in actor.needs()], actor.cycle + 1, -1
        for fifo in takes:
            if (arrival := fifo.queue[0][1]) > ready or (arrival == ready and token < 0):
                ready, token = arrival, fifo.number
        gives, enabled, room, bounded = [], ready, -1, self._bounded[actor]
        for result in actor.gives():
            for fifo in bounded[result]:
                if (cycle := fifo.room) is None:
                    return None
                if cycle > enabled or (cycle == enabled and fifo.number < room):
                    enabled, room = cycle, fifo.number
                gives.append(fifo)
        return Plan(enabled, ready, token, room, actor.choice(), takes, gives)

    def full(self, actor: Actor) -> Fifo | None:
        """An edge on which it lacks room, if it lacks nothing else."""
        results = actor.gives() if actor.has_tokens() else ()
        return next((fifo for result in results for fifo in self._bounded[actor][result] if fifo.room is None), None)

    def prepare(self, actor: Actor) -> Plan | None:
        """If it can fire, makes that firing start no earlier than it may."""
        if plan := self.plan(actor):
            actor.cycle = self._granted.pop(actor, plan.enabled) - 1
        return plan

    def fire(self, actor: Actor) -> bool:
        if plan := self.prepare(actor):
            actor.fire()
            self.account(actor, plan)
        return bool(plan)

    def account(self, actor: Actor, plan: Plan) -> None:
        """For the firing that it has just made."""
        for fifo in plan.gives:
            fifo.fill()
            if fifo.is_drained:
                fifo.free(actor.cycle + actor.latency + 1)
        for fifo in plan.takes:
            if fifo.depth:
                fifo.free(actor.cycle + 1)
                actor.woken[self._producers[fifo]] = None
        if self._log and not isinstance(actor, Allocate):
            op = self._numbers[actor.op]
            self._log.add((actor.cycle, plan.enabled, plan.ready, self._item, op, plan.token, plan.room, plan.lane))

    def requests(self, accesses: Iterable[Access]) -> list[tuple[int, Access]]:
        """Those that lack at most a port, each with the cycle from which it waits, in the order of their priority."""
        waiting = [(plan.enabled, access) for access in accesses if (plan := self.plan(access))]
        return sorted(waiting, key=lambda each: (each[0], self._numbers[each[1].op]))

    def next_grant(self, requests: Collection[tuple[int, Access]]) -> int:
        return min(max(enabled, self._free_port(access.storage)) for enabled, access in requests)

    def grant(self, requests: Sequence[tuple[int, Access]], cycle: int) -> list[Access]:
        """Those that start in `cycle`, when they are next fired."""
        granted = []
        for enabled, access in requests:
            if max(enabled, self._free_port(access.storage)) <= cycle:
                last, started = self._last_grant.get(access.storage, (0, 0))
                self._last_grant[access.storage] = cycle, 1 + started * (last == cycle)
                self._granted[access] = cycle
                granted.append(access)
        return granted

    def _free_port(self, storage: Storage) -> int:
        cycle, started = self._last_grant.get(storage, (0, 0))
        return cycle + (started == self._ports)
