"""Words what a critical cycle is, in terms of the source: a recurrence, a queue or a port."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import ceil
from typing import Literal, NamedTuple

from xdsl.dialects.builtin import NoneType
from xdsl.ir import SSAValue

from loomlog.backend.fabric.profile.intervals import Circuit
from loomlog.backend.fabric.profile.loops import Loop, Loops
from loomlog.backend.fabric.profile.paths import OWN_FIRING, Step
from loomlog.backend.fabric.profile.results import Limit, Use, figure, place_of
from loomlog.backend.lowering.emitter import stem_of
from loomlog.backend.simulator.netlist import Edge, Netlist
from loomlog.backend.simulator.options import Options
from loomlog.diagnostics import Label, Span, counted, joined
from loomlog.dialect import CarryOp, LoadOp, StoreOp, marks
from loomlog.dialect.memory import MemoryOp
from loomlog.frontend.mlir.places import name_of, shown, span_of

_MOST_LISTED, _MOST_LABELS = 3, 8
_SATURATED = 0.95  # of the cycles of a storage's ports


class Access(NamedTuple):
    """Accesses with the same `storage` share its ports."""

    root: SSAValue
    storage: int
    firings: int


def listed(items: Sequence[str]) -> str:
    return joined([*items[:_MOST_LISTED], f"{len(items) - _MOST_LISTED} more"] if items[_MOST_LISTED + 1 :] else items)


class Wording:
    """For one cycle of the graph, which holds up the loop that is `limited`."""

    def __init__(
        self,
        netlist: Netlist,
        options: Options,
        accesses: Mapping[int, Access],
        loops: Loops,
        circuit: Circuit,
        limited: Loop,
    ) -> None:
        self._netlist, self._options, self._accesses = netlist, options, accesses
        self._around, self._loop, self._ops = loops.around, circuit.loop, netlist.ops
        steps, self._is_inner = circuit.steps, circuit.loop is not limited
        headers = [at for at, step in enumerate(steps) if step.op in self._loop.header]
        first = headers[0] + 1 if headers else 0
        self._steps = [*steps[first:], *steps[:first]][::-1]
        self._cycles, self._iterations = circuit.cycles / circuit.laps, circuit.iterations / circuit.laps
        self._held = {op: cycles / circuit.laps for op, cycles in circuit.held.items()}

    def limit(self, interval: float, iterations: int) -> Limit:
        """The loop had that `interval` over so many `iterations`."""
        waits = {op: cycles for op, cycles in self._held.items() if op in self._accesses}
        if waits:
            storage = self._accesses[max(waits, key=waits.__getitem__)].storage
            users = [op for op, access in self._accesses.items() if access.storage == storage and access.firings]
            own = [op for op in users if op in waits or self._around.get(op) is self._loop]
            demand = sum(min(self._accesses[op].firings / max(iterations, 1), 1) for op in own)
            ports = self._options.memory_ports or 1
            is_saturated = demand >= _SATURATED * ports * interval
            if is_saturated or 2 * sum(waits.values()) >= self._cycles:
                return self._port(own, demand, ports, interval, is_contested=own != users and not is_saturated)
        return self._queue() if any(step.is_room for step in self._steps) else self._recurrence()

    def _port(self, users: Sequence[int], demand: float, ports: int, interval: float, *, is_contested: bool) -> Limit:
        names = [*dict.fromkeys(shown(self._accesses[op].root) for op in users)]
        count = figure(round(demand, 2))
        share = f"{count} access{'es share' if count != '1' else ' has'} {counted(ports, 'port')}"
        text = f"port of {listed(names)}: in each iteration, {share}" + ", which other loops use too" * is_contested
        needed = max(ceil(interval * ports if is_contested else demand), ports + 1)
        advice = f"give the storage more ports, as with `--memory-ports {needed}`"
        labels = [Label(span_of(self._ops[op]), f"{self._noun(op)} takes a port") for op in users]
        details = {"storage": [name.strip("`") for name in names], "ports": ports, "accesses": round(demand, 3)}
        ops = {self._ops[op]: self._netlist.latencies[op] for op in users}
        cycles = max(interval, round(demand / ports, 3))  # the middle of a run may have had fewer than its share
        return Limit("port", text, cycles, 1, ops, [], labels[:_MOST_LABELS], advice, details=details)

    def _queue(self) -> Limit:
        """Of a row of full queues, the last is the one to deepen: its consumer waits for the longer way."""
        steps, depths = self._steps, self._netlist.depths
        assert depths
        full = [step for at, step in enumerate(steps) if step.is_room and not steps[at - 1].is_room] or steps
        edge, depth = self._netlist.edges[full[0].edge], depths[full[0].edge]
        is_flat = all(self._around.get(step.op, self._loop) is self._loop for step in steps)
        excess = ceil(self._cycles - sum(self._held.values()) - self._iterations)
        needed = depth + excess if is_flat and excess > 0 else None
        ends = f"from {self._mention(edge.producer)} to {self._mention(edge.consumer)}"
        slowest = self._slowest()[:1]
        text = f"queue of depth {depth:,} {ends}" + "".join(f", which waits for {each}" for each in slowest)
        doings = [(edge.producer, f"waits for room for {self._value(edge.value)}"), (edge.consumer, "takes it late")]
        deeper = f"a depth of {needed:,} there would free this path, and " if needed else ""
        details = {
            "producer": place_of(self._ops[edge.producer]),
            "consumer": place_of(self._ops[edge.consumer]),
            "operand": edge.operand,
            "value": name_of(edge.value),
            "depth": depth,
            "needed_depth": needed,
        }
        advice = f"{deeper}`--size-fifos` finds the depths that all the edges need"
        return self._on_path("queue", text, self._labels(doings), advice, details)

    def _recurrence(self) -> Limit:
        advice = self._shorter()
        if orders := [*self._orders()]:
            later, earlier = orders[0]
            text = f"recurrence through memory order: {self._mention(later)} {self._waits(later, earlier)}"
            details = {"through": "memory order", "later": place_of(self._ops[later])}
            details["earlier"] = place_of(self._ops[earlier])
            labels = self._labels([(later, self._waits(later, earlier)) for later, earlier in orders])
            return self._on_path("recurrence", text, labels, advice, details, is_order=True)
        slow, through = self._slowest(), self._carried()
        text = f"recurrence through {through or 'control'}" + (f": {listed(slow)}" if slow else "")
        advice = f"this is a true dependence; {advice}" if through else advice
        details = {"through": (through or "control").replace("`", "")}
        return self._on_path("recurrence", text, self._labels([]), advice, details, is_order=not through)

    def _on_path(
        self,
        kind: Literal["recurrence", "queue"],
        text: str,
        labels: Sequence[Label],
        advice: str,
        details: Mapping[str, object],
        *,
        is_order: bool = False,
    ) -> Limit:
        ops = {self._ops[step.op]: self._netlist.latencies[step.op] for step in self._steps}
        depths = self._netlist.depths
        uses = [
            Use(self._ops[edge.consumer], edge.operand, depths[step.edge] if depths and step.is_room else None)
            for step in self._steps
            if (edge := self._edge(step))
        ]
        notes = [f"this path takes {figure(self._cycles, 'cycle')} for {figure(self._iterations, 'iteration')}"]
        notes[0] += f" of the loop at line {self._loop.line}" * self._is_inner
        for op, cycles in self._held.items():
            awaited = "a port" if op in self._accesses else "other work-items"
            notes.append(f"of those, {self._mention(op)} waits {figure(cycles)} for {awaited}")
        labels = labels[:_MOST_LABELS]
        return Limit(kind, text, self._cycles, self._iterations, ops, uses, labels, advice, notes, details, is_order)

    def _edge(self, step: Step) -> Edge | None:
        return None if step.edge == OWN_FIRING else self._netlist.edges[step.edge]

    def _orders(self) -> Iterator[tuple[int, int]]:
        """Each access or fence that waits for another by events alone, and that other."""
        steps = self._steps
        for at, later in enumerate(steps):
            for back in range(at, at - len(steps), -1) if isinstance(self._ops[later.op], MemoryOp) else ():
                if (edge := self._edge(steps[back])) and not isinstance(edge.value.type, NoneType):
                    break
                if edge and isinstance(self._ops[edge.producer], MemoryOp):
                    yield later.op, edge.producer
                    break

    def _carried(self) -> str | None:
        """What goes from one iteration to the next, if that is more than an event."""
        values = [edge.value for step in self._steps if (edge := self._edge(step))]
        if self._loop.counter is None and self._loop.phase in values:
            return "the loop's condition"
        carries = (self._ops[step.op] for step in self._steps if step.op in self._loop.header)
        carried = [op.results[0] for op in carries if isinstance(op, CarryOp)]
        names = [self._value(value) for value in carried if not isinstance(value.type, NoneType)]
        return listed([*dict.fromkeys(names)]) if names else None

    @cached_property
    def _latencies(self) -> dict[int, int]:
        """Of the ops whose results the path waits for, and which take time: the slowest first."""
        steps = [*self._steps[1:], self._steps[0]]
        producers = (edge.producer for step in steps if not step.is_room and (edge := self._edge(step)))
        timed = {op: latency for op in producers if (latency := self._netlist.latencies[op])}
        return dict(sorted(timed.items(), key=lambda pair: -pair[1]))

    def _slowest(self) -> list[str]:
        return [*dict.fromkeys(map(self._mention, self._latencies))]

    def _shorter(self) -> str:
        totals = Counter[str]()
        for number, latency in self._latencies.items():
            op = self._ops[number]
            is_usual = isinstance(op, MemoryOp) and op.name not in self._options.latencies
            flag = f"--memory-latency {latency // 2}" if is_usual else f"--latency {op.name}={latency // 2}"
            totals[flag] += latency * (latency > 1)
        flags = [flag for flag, cycles in totals.most_common(1) if cycles]
        return f"a shorter latency shortens it, as with `{flags[0]}`" if flags else "only fewer ops would shorten it"

    def _labels(self, waits: Sequence[tuple[int, str]]) -> list[Label]:
        """For those `waits` of ops, and for each place whose ops take time on the path."""
        texts: dict[Span, list[str]] = defaultdict(list)
        timed: dict[Span, list[int]] = defaultdict(list)
        for op, text in waits:
            texts[span_of(self._ops[op])].append(f"{self._noun(op)} {text}")
        for op in self._latencies:
            timed[span_of(self._ops[op])].append(op)
        for span, ops in timed.items():
            cycles = counted(sum(self._latencies[op] for op in ops), "cycle")
            texts[span].append(cycles + f" in {len(ops)} ops" * (len(ops) > 1))
        return [Label(span, "; ".join(each)) for span, each in texts.items()]

    def _waits(self, later: int, earlier: int) -> str:
        return f"waits for {'itself in an earlier iteration' if later == earlier else self._mention(earlier)}"

    def _noun(self, number: int) -> str:
        op = self._ops[number]
        if number in self._accesses:
            kind = "load" if isinstance(op, LoadOp) else "store" if isinstance(op, StoreOp) else "update"
            return f"the {kind} of {shown(self._accesses[number].root)}"
        return "the barrier" if marks.BARRIER in op.attributes else f"`{op.name}`"

    def _mention(self, op: int) -> str:
        return f"{self._noun(op)} at line {span_of(self._ops[op]).position[0]}"

    def _value(self, value: SSAValue) -> str:
        if isinstance(value.type, NoneType):
            return "an event"
        if value is self._loop.phase:
            return "the loop's condition"
        return f"`%{stem_of(value)}`" if name_of(value) else "a value"
