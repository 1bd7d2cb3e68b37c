"""Flattens a graph that has windows. Within one, it wires the events that `rules/overlap.dl` asks for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.graph_optimizer.sharing import Compacting
from loomlog.backend.lowering.decisions import STEMS, Decisions, Frontier, Source
from loomlog.backend.lowering.emitter import Scope, Token
from loomlog.backend.lowering.flatten import State
from loomlog.dialect import CarryOp, DemuxOp, GraphOp
from loomlog.dialect.memory import AccessOp
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.scf_switch import ExecuteRegionOp

_LOOPS_OVER: Frontier = (None, "over")
_ACQUIRE: Frontier = (None, "acquire")
_NO_ADDRESS = -1


def _stream(first: Operation) -> Frontier:
    return first, "gathered"


def _addresses(source: Operation) -> Frontier:
    return source, "address"


class Waits:
    """What the rules concluded about windows, indexed for the rewriter."""

    def __init__(self, found: Conclusions) -> None:
        self.events, self.firings, self.entries, self.exits = (
            found.grouped(name) for name in ("waits_for_event", "waits_for_firings", "waits_for_entry", "leaves_window")
        )
        self.comparisons = found.grouped("waits_if_equal")
        self.stream_of = {op: _stream(first) for op, first in found["gathered"]}
        self.renews = {op for (op,) in found["replaces_gathered"]}
        self.crossing: dict[Operation, list[Frontier]] = defaultdict(list)
        for op, first in found["stream_crosses"]:
            self.crossing[op].append(_stream(first))
        for (op,) in found["holds_loop"]:
            self.crossing[op].append(_LOOPS_OVER)
        for op, source in found["address_crosses"]:
            self.crossing[op].append(_addresses(source))


class Overlapping(Compacting):
    """In a window no loop holds back the execution event. The ends of loops are gathered, as those of accesses are."""

    def __init__(self, graph: GraphOp, decisions: Decisions, waits: Waits) -> None:
        super().__init__(graph, decisions)
        self._waits = waits
        self._entry: dict[Frontier, Token] | None = None  # the frontiers before the window that is being built
        self._streams: dict[Scope, dict[Frontier, SSAValue]] = {}
        self._events: dict[Operation, Token] = {}
        self._moments: dict[tuple[Source, Frontier, int], Token] = {}

    def _structured(self, op: Operation, scope: Scope) -> State:
        if isinstance(op, ExecuteRegionOp):
            return self._window(op, scope)
        after = super()._structured(op, scope)
        if self._entry is None:
            return after
        self._streams[scope] |= after.frontiers
        self._remember(op, after.frontiers, scope)
        if isinstance(op, scf.ForOp | scf.WhileOp):
            self._gather(_LOOPS_OVER, after.execution, scope)
        return after._replace(execution=scope.execution)

    def _window(self, op: ExecuteRegionOp, scope: Scope) -> State:
        execution = scope.execution
        before = self._state(op, op, scope, []).frontiers
        scope.execution = self._emit.join([execution, before.get(_ACQUIRE, execution)], "e")
        self._entry = {frontier: Token(event, scope) for frontier, event in before.items()}
        streams = self._streams[scope] = {}
        super()._ops(op.body.block, scope)
        self._entry, self._emit.origin = None, op
        ends = {frontier: [event] for frontier, event in before.items()}
        for partition, side, first in self._waits.exits[op]:
            ends[partition, side].append(streams[_stream(first)])
        after = {frontier: self._emit.join(events, STEMS[frontier[1]]) for frontier, events in ends.items()}
        return State(streams.get(_LOOPS_OVER, execution), after, [])

    def _ops(self, block: Block, scope: Scope) -> None:
        if self._entry is not None:
            self._streams[scope] = dict(self._frontiers[block])
            self._remember(block, self._frontiers[block], scope)
        super()._ops(block, scope)

    def _op(self, op: Operation, scope: Scope) -> None:
        super()._op(op, scope)
        if self._entry is not None and op in self._done:
            self._events[op] = Token(self._done[op], scope)
            if isinstance(access := self._done[op].owner, AccessOp):
                self._wait_if_equal(access, self._waits.comparisons[op], scope)
                if _addresses(op) in self._streams[scope]:
                    self._streams[scope][_addresses(op)] = access.address
            if op in self._waits.renews:
                self._streams[scope][self._waits.stream_of[op]] = self._done[op]
            elif op in self._waits.stream_of:
                self._gather(self._waits.stream_of[op], self._done[op], scope)

    def _wait_if_equal(self, access: AccessOp, comparisons: Sequence[Sequence[Any]], scope: Scope) -> None:
        """Each event is taken from its queue in any case, but only a `mux` that selects it waits for it."""
        emit, events = self._emit, [access.operands[access.CTRL]]
        guarded: dict[Token, list[Token]] = defaultdict(list)
        for other, source, body, lag in comparisons:
            guarded[self._as_it_stood(body, _addresses(source), lag)].append(
                self._as_it_stood(body, self._waits.stream_of[other], lag)
            )
        for earlier, tokens in guarded.items():
            address = scope.take(earlier)
            done = scope.take(Token(self._joined(*(token.value for token in tokens)), earlier.scope))
            is_same = emit.name(emit.compare("eq", access.address, address), "same")
            lanes = emit.demux(is_same, events[0], "apart")[0], emit.demux(is_same, done, "met")[1]
            events.append(emit.mux(is_same, lanes, "safe"))
        if comparisons:
            access.operands[access.CTRL] = emit.join(events, "go")
            emit.block.add_op(emit.block.detach_op(access))

    def _gather(self, stream: Frontier, event: SSAValue, scope: Scope) -> None:
        streams = self._streams[scope]
        streams[stream] = self._emit.join([streams.get(stream, event), event], STEMS[stream[1]])

    def _remember(self, moment: Source, streams: dict[Frontier, SSAValue], scope: Scope) -> None:
        for stream, event in streams.items():
            self._moments[moment, stream, 1] = Token(event, scope)

    def _as_it_stood(self, moment: Source, stream: Frontier, lag: int) -> Token:
        """Each further iteration of lag is one more ring, which the one before it feeds."""
        if lag == 1:
            return self._moments[moment, stream, 1]
        event, scope = self._as_it_stood(moment, stream, lag - 1)
        if (known := self._moments.get((moment, stream, lag))) is None or known.scope is not scope:
            ring = event.owner.input.owner if isinstance(event.owner, DemuxOp) else None
            assert isinstance(ring, CarryOp)
            later = self._emit.carry(ring.phase, ring.init, "lag")
            later.operands[2] = event
            self._moments[moment, stream, lag] = Token(self._emit.demux(ring.phase, later.results[0], "lag")[1], scope)
        return self._moments[moment, stream, lag]

    def _state(self, op: Operation, crossed: Operation, scope: Scope, values: Iterable[SSAValue]) -> State:
        if self._entry is None:
            return super()._state(op, crossed, scope, values)
        crossing, known = self._waits.crossing[crossed], self._streams[scope]
        streams = {each: known.get(each) or self._first_token(each, scope) for each in crossing}
        return State(scope.execution, streams, self._take(values, scope))

    def _first_token(self, stream: Frontier, scope: Scope) -> SSAValue:
        return self._emit.number(_NO_ADDRESS, scope) if stream[1] == "address" else scope.execution

    def _awaited(self, op: Operation, scope: Scope) -> list[SSAValue]:
        if self._entry is None:
            return super()._awaited(op, scope)
        waits = self._waits
        tokens = [self._events[earlier] for (earlier,) in waits.events[op]]
        tokens += [self._firings(op, *row) for row in waits.firings[op]]
        tokens = tokens or [Token(scope.execution, scope)]  # each of the others comes after the window's start
        tokens += [self._entry[partition, side] for partition, side in waits.entries[op]]
        by_scope: dict[Scope, list[SSAValue]] = defaultdict(list)
        for event, home in tokens:
            if event is not self._emit.start or (event, home) == tokens[0]:
                by_scope[home].append(event)
        here = by_scope.pop(scope, [])
        return [*here, *(scope.take(Token(self._joined(*events), home)) for home, events in by_scope.items())]

    def _firings(self, op: Operation, other: Operation, moment: Source, lag: int) -> Token:
        return self._as_it_stood(moment, self._waits.stream_of[other], lag)

    def _joined(self, *events: SSAValue) -> SSAValue:
        """Events of an outer scope are joined there, so that only one has to be brought in."""
        return self._emit.join(events, "g")
