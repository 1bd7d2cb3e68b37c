"""Walks a structured graph once, and wires the events that the rules ask for."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.parser import ForwardDeclaredValue

from loomlog import dialect
from loomlog.backend.lowering.decisions import STEMS, Decisions, Frontier, Source
from loomlog.backend.lowering.emitter import Emitter, Scope, Token, stem_of
from loomlog.backend.lowering.memory import ACCESSES, NAMINGS, Memory
from loomlog.backend.lowering.parallel import lane_ranges
from loomlog.backend.lowering.refusals import refuse
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.graph import Port
from loomlog.dialect.streaming import PREDICATES
from loomlog.dialect.syntax import integer_of
from loomlog.frontend.mlir.builder import erase
from loomlog.frontend.mlir.extensions import compute, scf
from loomlog.frontend.mlir.extensions.memref import RankOp
from loomlog.frontend.mlir.extensions.scf_parallel import PARALLEL
from loomlog.frontend.mlir.extensions.scf_switch import IndexSwitchOp
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.nodes import operands_of, ops_of, replace_last_operand
from loomlog.frontend.mlir.places import name_of, replace_uses, set_name


class State(NamedTuple):
    """Everything that goes into a region, or comes out of one."""

    execution: SSAValue
    frontiers: dict[Frontier, SSAValue]
    values: Sequence[SSAValue]

    def wires(self) -> list[SSAValue]:
        return [self.execution, *self.frontiers.values(), *self.values]

    def stems(self) -> list[str]:
        return ["e", *[STEMS.get(side, "t") for _, side in self.frontiers], *map(stem_of, self.values)]

    def with_values(self, values: Sequence[SSAValue]) -> "State":
        return State(self.execution, self.frontiers, values)

    def unnamed(self) -> "State":
        """Its values stand for the user's own, and will take their names."""
        for value in self.values:
            set_name(value, None)
        return self

    def split(self, demux: Callable[[SSAValue, str], Sequence[SSAValue]]) -> list["State"]:
        """Each lane of each wire."""
        lanes = map(demux, self.wires(), self.stems())
        return [self.rewired(wires).unnamed() for wires in zip(*lanes, strict=True)]

    def rewired(self, wires: Iterable[SSAValue]) -> "State":
        execution, *rest = wires
        return State(execution, dict(zip(self.frontiers, rest, strict=False)), rest[len(self.frontiers) :])


class Flattening:
    EMITTER = Emitter

    def __init__(self, graph: GraphOp, decisions: Decisions) -> None:
        self._graph, self._decisions = graph, decisions
        self._emit = self.EMITTER(Block(arg_types=graph.body.block.arg_types), graph)
        self._top = Scope(self._emit.start)
        self._tokens: dict[SSAValue, Token] = {}
        self._done: dict[Source, SSAValue] = {graph.body.block: self._emit.start}
        self._frontiers: dict[Source, dict[Frontier, SSAValue]] = {}
        self._merges: list[Operation] = []  # of the frontiers that completion does not need
        self._memory = Memory(graph, decisions, self._emit, self._token)
        self._counter_type = IntegerType(index_width(graph))

    def run(self) -> GraphOp:
        """The flat graph, which has taken the place of the structured one in its module."""
        graph, block = self._graph, self._emit.block
        for original, argument in zip(graph.body.block.args, block.args, strict=True):
            argument.location = original.location
            self._define(original, argument, self._top)
        self._memory.enter(graph, self._top)
        self._ops(graph.body.block, self._top)
        outputs = self._complete(graph.terminator)
        for merge in reversed(self._merges):
            if all(result.first_use is None for result in merge.results):
                erase(merge)
        inputs = [port._replace(value=self._tokens[port.value].value) for port in graph.inputs]
        flat = GraphOp.from_ports(graph.sym_name, block, inputs, outputs, graph.attributes)
        flat.location = graph.location
        assert graph.parent
        graph.parent.insert_op_before(flat, graph)
        graph.parent.detach_op(graph)
        return flat

    def _token(self, value: SSAValue) -> Token:
        if (token := self._tokens.get(value)) is None:  # directly in a graph's body, a use may come first
            token = self._tokens[value] = Token(ForwardDeclaredValue(value.type), self._top)
        return token

    def _take(self, values: Iterable[SSAValue], scope: Scope) -> list[SSAValue]:
        return [scope.take(self._token(value)) for value in values]

    def _define(self, original: SSAValue, value: SSAValue, scope: Scope) -> None:
        if name_of(value) is None:
            self._emit.keep_name(value, original)
        if (early := self._tokens.get(original)) and isinstance(early.value, ForwardDeclaredValue):
            replace_uses(early.value, value)
        self._tokens[original] = Token(value, scope)

    def _sources(self, op: Operation, frontier: Frontier) -> list[SSAValue]:
        sources, events = self._decisions.sources[op].get(frontier, ()), []
        for source in sources:
            if done := self._done.get(source):
                events.append(done)
            elif (frontiers := self._frontiers.get(source)) is not None:
                events.append(frontiers[frontier])
        if not events or len(events) < len(sources):
            refuse(op, "the rules gave this op no frontier, or one that has no event")
        return events

    def _awaited(self, op: Operation, scope: Scope) -> list[SSAValue]:
        events = [event for frontier in self._decisions.sources[op] for event in self._sources(op, frontier)]
        return [scope.execution, *events] if op in self._decisions.waits_for_execution or not events else events

    def _state(self, op: Operation, crossed: Operation, scope: Scope, values: Iterable[SSAValue]) -> State:
        """What stands just before `op`, for the frontiers that cross the op `crossed`."""
        frontiers = {
            frontier: self._emit.join(self._sources(op, frontier), STEMS.get(frontier[1], "t"))
            for frontier in self._decisions.crossing[crossed]
        }
        return State(scope.execution, frontiers, self._take(values, scope))

    def _ops(self, block: Block, scope: Scope) -> None:
        for op in ops_of(block):
            self._emit.origin = op
            if op.next_op:
                self._op(op, scope)

    def _op(self, op: Operation, scope: Scope) -> None:
        emit = self._emit
        results: Sequence[SSAValue] = ()
        if isinstance(op, compute.ConstantOp) and scope is not self._top:
            results = emit.constant(op.properties["value"], scope.execution).results
        elif isinstance(op, dialect.ConstantOp):
            results = emit.copy(op, [scope.execution]).results
        elif isinstance(op, ACCESSES):
            results, done = self._memory.access(op, scope, emit.join(self._awaited(op, scope), "go"))
            self._done[op] = done
            if len(results) < len(op.results):
                results = [*results, done]
            else:
                emit.name(done, "done")
        elif op.regions:
            scope.execution, self._frontiers[op], results = self._structured(op, scope)
        elif isinstance(op, memref.DeallocOp):
            self._memory.release(op)
        elif isinstance(op, memref.DimOp | RankOp):
            results = [self._memory.measure(op, scope)]
        elif isinstance(op, NAMINGS):
            for original, named in self._memory.name(op, scope).items():
                self._define(original, named, scope)
        else:
            results = emit.copy(op, self._take(operands := operands_of(op), scope)).results
            scope = scope if operands else self._top
        for original, value in zip(op.results, results, strict=False):
            self._define(original, value, scope)

    def _structured(self, op: Operation, scope: Scope) -> State:
        match op:
            case scf.IfOp():
                return self._select(op, scope, self._take(op.operands, scope)[0], {1: 0, 0: 1})
            case IndexSwitchOp():
                return self._select(op, scope, self._case(op, scope), {lane: lane for lane in range(len(op.regions))})
            case scf.ForOp():
                return self._for(op, scope)
            case scf.WhileOp():
                return self._while(op, scope)
        return self._parallel(op, scope)

    def _region(
        self, op: Operation, position: int, entry: State, outer: Scope, project: Callable[[SSAValue], SSAValue]
    ) -> State:
        if (block := op.regions[position].first_block) is None:
            return entry
        scope = Scope(entry.execution, outer, self._at(op, project))
        self._frontiers[block] = entry.frontiers
        for argument, value in zip(block.args, entry.values, strict=True):
            self._define(argument, value, scope)
        self._ops(block, scope)
        assert block.last_op
        final = self._state(block.last_op, op, scope, operands_of(block.last_op))
        self._emit.origin = op
        return final

    def _at(self, op: Operation, project: Callable[[SSAValue], SSAValue]) -> Callable[[SSAValue], SSAValue]:
        """A capture is made at its first use, but belongs to the op whose region it enters."""

        def placed(value: SSAValue) -> SSAValue:
            user, self._emit.origin = self._emit.origin, op
            projected = project(value)
            self._emit.origin = user
            return projected

        return placed

    def _select(self, op: Operation, scope: Scope, selector: SSAValue, regions: dict[int, int]) -> State:
        """`regions` has the position of the region for each lane."""
        captures: dict[SSAValue, Sequence[SSAValue]] = {}
        demux = partial(self._emit.branch, selector, lanes=len(regions))

        def projection(lane: int) -> Callable[[SSAValue], SSAValue]:
            def project(value: SSAValue) -> SSAValue:
                if value not in captures:
                    captures[value] = demux(value, stem_of(value))
                return captures[value][lane]

            return project

        states = self._state(op, op, scope, []).split(demux)
        for lane, position in regions.items():
            states[lane] = self._region(op, position, states[lane], scope, projection(lane))
        return self._merged(states, lambda lanes, stem: self._emit.mux(selector, lanes, stem)).unnamed()

    def _merged(self, states: Sequence[State], merge: Callable[[Sequence[SSAValue], str], SSAValue]) -> State:
        like, wires = states[-1], []
        needed = [True, *(side == "read" for _, side in like.frontiers), *[True] * len(like.values)]
        for *lanes, stem, is_needed in zip(*(state.wires() for state in states), like.stems(), needed, strict=True):
            made = self._emit.block.last_op
            wires.append(merge(lanes, stem))
            while not is_needed and made and (made := made.next_op):
                self._merges.append(made)
        return like.rewired(wires)

    def _case(self, op: IndexSwitchOp, scope: Scope) -> SSAValue:
        """The lane to take: 0 for the default, and k for the k-th case."""
        emit, (argument,), counter = self._emit.in_scope(scope), self._take(op.operands, scope), self._counter_type
        tests = [emit.compare("eq", argument, self._emit.number(case, scope)) for case in op.cases.get_values()]
        if len(tests) == 1:
            return tests[0]
        lane = emit.literal(IntegerAttr(0, counter))
        for number, test in enumerate(tests, 1):
            lane = emit.arith("select", test, emit.literal(IntegerAttr(number, counter)), lane)
        return emit.arith("index_cast", lane, type=argument.type)

    def _parallel(self, op: Operation, scope: Scope) -> State:
        """A copy of the body for each lane. All start from the same state."""
        assert isinstance(op, PARALLEL)
        entry, lanes = self._state(op, op, scope, []), []
        for position in product(*lane_ranges(op)):
            counters = [self._emit.number(number, scope) for number in position]
            lanes.append(self._region(op, 0, entry.with_values(counters), scope, lambda value: value))
        return self._merged(lanes, self._emit.join) if lanes else entry

    def _for(self, op: scf.ForOp, scope: Scope) -> State:
        emit, (counter, *carried) = self._emit, op.body.block.args
        is_index = isinstance(counter.type, IndexType)
        operands = operands_of(op)
        bounds = (self._index_bounds if is_index else self._take)(operands[:3], scope)
        step_kind, predicate = (integer_of(op.attributes.get(name)) for name in scf.OVERRIDES)
        if predicate is None:
            predicate = PREDICATES.index("ult" if op.unsigned else "slt")
        configuration = dialect.StreamOp.configuration(step_kind or 0, predicate)
        promise = {name: value for name, value in op.attributes.items() if name == marks.PARALLEL}
        iv, phase = emit.add(dialect.StreamOp, bounds, [bounds[0].type, i1], configuration, promise).results
        emit.name(phase, "phase")
        counted = emit.arith("index_cast", emit.name(iv, "iv"), type=counter.type) if is_index else iv

        rings, header = self._rings(phase, self._state(op, op, scope, operands[3:]), carried)
        leaving, body = header.split(partial(emit.demux, phase))
        return self._close(op, 0, phase, rings, body.with_values([counted, *body.values]), leaving, scope)

    def _index_bounds(self, bounds: Sequence[SSAValue], scope: Scope) -> list[SSAValue]:
        """As integers, since a `stream` counts no `index`."""
        return [self._as_counter(bound) for bound in self._take(bounds, scope)]

    def _as_counter(self, bound: SSAValue) -> SSAValue:
        return self._emit.name(self._emit.arith("index_cast", bound, type=self._counter_type), stem_of(bound))

    def _while(self, op: scf.WhileOp, scope: Scope) -> State:
        unknown = ForwardDeclaredValue(i1)
        rings, header = self._rings(unknown, self._state(op, op, scope, op.inits), op.before.block.args)
        tested = self._region(op, 0, header.unnamed(), scope, lambda value: self._emit.invariant(unknown, value))
        phase, *passed = tested.values
        replace_uses(unknown, phase)
        leaving, body = tested.with_values(passed).split(partial(self._emit.demux, phase))
        return self._close(op, 1, phase, rings, body, leaving, scope)

    def _rings(self, phase: SSAValue, state: State, names: Sequence[SSAValue]) -> tuple[list[Operation], State]:
        wires = zip(state.wires(), state.with_values(names).stems(), strict=True)
        rings = [self._emit.carry(phase, wire, stem) for wire, stem in wires]
        return rings, state.rewired([result for ring in rings for result in ring.results])

    def _close(
        self,
        op: Operation,
        position: int,
        phase: SSAValue,
        rings: list[Operation],
        body: State,
        leaving: State,
        scope: Scope,
    ) -> State:
        """Builds a loop's body and feeds it back. The loop is over once every capture has been let go."""
        released = [leaving.execution]

        def project(value: SSAValue) -> SSAValue:
            last, inside = self._emit.demux(phase, self._emit.invariant(phase, value), stem_of(value))
            if self._holds_back_exit(value):
                released.append(last)
            return inside

        for ring, feedback in zip(rings, self._region(op, position, body, scope, project).wires(), strict=True):
            replace_last_operand(ring, feedback)
        return State(self._emit.join(released, "e"), leaving.frontiers, leaving.values)

    def _holds_back_exit(self, capture: SSAValue) -> bool:
        return True

    def _complete(self, terminator: dialect.ReturnOp) -> list[Port]:
        emit, top = self._emit, self._top
        complete = emit.distinct([*self._awaited(terminator, top), *self._take(terminator.complete, top)])
        values = self._take(terminator.values, top)
        if values:
            finished = emit.join(complete, "finished")
            pairs = [emit.sync([finished, value], "result") for value in values]
            complete, values = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        tokens = iter([*values, *self._take(terminator.streams, top)])
        outputs = [
            self._memory.exported(terminator, port) if port.kind == "memory" else port._replace(value=next(tokens))
            for port in self._graph.outputs
        ]
        flat = dialect.ReturnOp.of(outputs, complete, terminator.attributes)
        flat.location = terminator.location
        emit.block.add_op(flat)
        return outputs
