"""Carries out what `rules/steering.dl` concluded: gathers the events for completion anew, and drops unneeded ops."""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.graph_optimizer.sharing import SharingEmitter
from loomlog.backend.lowering.emitter import WIDEST_JOIN
from loomlog.dialect import CarryOp, DemuxOp, GraphOp, ReturnOp, SyncOp
from loomlog.dialect.syntax import EVENT
from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.places import name_of, op_of, replace_uses, set_name

Rate = tuple[SSAValue | Operation, int]

_HEADER, _BODY = -1, 1
_STEM = "over"


def prune(found: Conclusions) -> None:
    awaited = _Awaited(found)
    for (graph,) in found["regathers"]:
        _Completion(graph, awaited).run()
    unneeded = [op for (op,) in found["unneeded"]]
    for op in unneeded:
        op.operands = []  # those of a ring use each other
    for op in unneeded:
        erase(op)
    _widen_joins(found["inner_join"])


class _Awaited:
    """What the rules concluded about completion, by rate."""

    def __init__(self, found: Conclusions) -> None:
        self.rings: dict[SSAValue, CarryOp] = dict(found["execution_ring"])
        self.events: dict[Rate, list[SSAValue]] = defaultdict(list)
        self.nested: dict[Rate, list[tuple[SSAValue, DemuxOp]]] = defaultdict(list)
        for clock, lane, event in found["awaited_at"]:
            self.events[clock, lane].append(event)
        for clock, lane, choice, split in found["gathered_from"]:
            self.nested[clock, lane].append((choice, split))


class _Completion:
    def __init__(self, graph: GraphOp, awaited: _Awaited) -> None:
        self._graph, self._awaited = graph, awaited
        self._emit = SharingEmitter(graph.body.block, graph)
        self._emit.reserve_names()

    def run(self) -> None:
        emit, old = self._emit, self._graph.terminator
        complete = emit.distinct(self._events((self._graph, 0)))
        emit.origin = old
        if old.values:
            finished, complete = emit.join(complete, "finished"), [*old.complete]
            for event in complete:
                join = op_of(event)
                join.operands[0] = finished
                emit.block.add_op(emit.block.detach_op(join))
        segments = [old.values, old.streams, old.memories, complete]
        emit.place(ReturnOp.build(operands=segments, attributes=old.attributes))
        erase(old)

    def _events(self, rate: Rate) -> list[SSAValue]:
        """What completion waits for at `rate`, with one event for each loop and branch there."""
        nested = [
            self._loop(choice) if choice in self._awaited.rings else self._branch(choice, split)
            for choice, split in self._awaited.nested[rate]
        ]
        return [*self._awaited.events[rate], *nested]

    def _loop(self, phase: SSAValue) -> SSAValue:
        """Its ring starts as the loop does, and not from the ring around it, so that it waits for no other loop."""
        emit, header, body = self._emit, self._events((phase, _HEADER)), self._events((phase, _BODY))
        emit.origin = execution = self._awaited.rings[phase]
        ring = emit.carry(execution.phase, execution.init, _STEM)
        last, going_on = emit.demux(execution.phase, emit.join([ring.results[0], *header], _STEM), _STEM)
        ring.operands[2] = emit.join([going_on, *body], _STEM)
        return last

    def _branch(self, choice: SSAValue, split: DemuxOp) -> SSAValue:
        emit, lanes = self._emit, [self._events((choice, lane.index)) or [lane] for lane in split.lanes]
        emit.origin = split
        return emit.mux(split.selector, [emit.join(events, _STEM) for events in lanes], _STEM)


def _widen_joins(pairs: Sequence[tuple[Operation, Operation]]) -> None:
    """The second of each pair takes the operands of the first, if it has room."""
    current: dict[Operation, Operation] = {}
    for first, second in pairs:
        inner, outer = current.get(first, first), current.get(second, second)
        events = [each for event in outer.operands for each in (inner.operands if event.owner is inner else [event])]
        if len(events) <= WIDEST_JOIN:
            current[second] = _with_operands(outer, events)
            erase(inner)


def _with_operands(join: Operation, events: Sequence[SSAValue]) -> Operation:
    wider = Builder.before(join).add(SyncOp, events, [EVENT] * len(events))
    stem = (name_of(join.results[0]) or "").partition("#")[0]
    for result in wider.results:
        set_name(result, f"{stem}#{result.index}")
    for result in join.results:
        replace_uses(result, wider.results[0])
    erase(join)
    return wider
