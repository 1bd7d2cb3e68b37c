"""Wires up a graph's actors, and fires them until none can."""

from collections import Counter, deque
from dataclasses import dataclass
from random import Random

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.memref import GetGlobalOp
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog import dialect
from loomlog.backend.address_space import AddressSpace
from loomlog.backend.faults import bad_arithmetic, bad_subscript
from loomlog.backend.interface import Call, Interface, Outcome
from loomlog.backend.scalars import Scalar, constant_of
from loomlog.backend.simulator import findings, lanes
from loomlog.backend.simulator.accesses import Access, Allocate, Binding, PointerAccess, RepeatedAddress
from loomlog.backend.simulator.actors import ROUTING, Actor, Compute, Constant, Stream, SubscriptError, Wire
from loomlog.backend.simulator.arithmetic import Function, function_of
from loomlog.backend.simulator.causality import NOTHING
from loomlog.backend.simulator.storage import Race, Storage
from loomlog.diagnostics import LoomlogError
from loomlog.dialect.adapters import BitsOp
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions import compute
from loomlog.frontend.mlir.extensions.memref import ALLOCATIONS, CastOp
from loomlog.frontend.mlir.extensions.vector import PartOp, PickOp
from loomlog.frontend.mlir.places import span_of

_LONGEST_BURST = 4
_FIRINGS_PER_EPOCH = 256  # a loop counter may run only this far ahead, which keeps the queues short
_STEPS_AFTER_BAD_READ = 100_000  # in case a store is racing with it, which is the better thing to report


@dataclass(frozen=True)
class Options:
    seed: int = 0
    strict: bool = False
    memory_latency: int = 10
    max_steps: int = 25_000_000


def simulate(interface: Interface, call: Call, options: Options) -> Outcome:
    try:
        index = Scalar(IndexType.name, interface.index_width)
    except LoomlogError as error:
        return Outcome("blocked", diagnostics=[error.diagnostic], firings=Counter())
    return _Machine(interface, call, options, index).run()


class _Machine:
    def __init__(self, interface: Interface, call: Call, options: Options, index: Scalar) -> None:
        self._interface, self._call, self._options, self._index = interface, call, options, index
        self._steps_left = options.max_steps
        self._bad_read: LoomlogError | None = None
        self._woken: dict[Actor, None] = {}
        self._accesses: dict[Access, None] = {}  # those that may be ready
        graph = interface.graph

        storages = {id(buffer.data): Storage(buffer.data, True) for buffer in call.buffers.values()}
        self._bindings = {
            port: Binding(port, storages[id(buffer.data)], buffer) for port, buffer in call.buffers.items()
        }
        self._wires: dict[SSAValue, Wire] = {}
        by_name: dict[Attribute, Binding] = {}
        for op in graph.body.block.ops:
            if isinstance(op, GetGlobalOp):
                if op.name_ not in by_name:
                    contents = interface.initial_contents(op)
                    by_name[op.name_] = Binding(op.memref, Storage(contents.data, True), contents)
                self._bindings[op.memref] = by_name[op.name_]
        firing = (op for op in graph.body.block.ops if not isinstance(op, CastOp | GetGlobalOp))
        self._actors = {op: self._connect(self._actor(op)) for op in firing}
        self._end = self._actors.pop(graph.terminator)
        for port, payloads in (call.tokens | {graph.start: [0]}).items():
            for queue in self._wires.get(port, Wire()).queues:
                queue.extend((payload, 0, NOTHING) for payload in payloads)

    def _binding(self, memory: SSAValue) -> Binding:
        seen = {memory}
        while isinstance(memory.owner, CastOp):
            memory = memory.owner.source
            if memory in seen:
                raise LoomlogError("mlir-invalid", "this memref is a cast of itself", span_of(memory))
            seen.add(memory)
        return self._bindings.setdefault(memory, Binding(memory, Storage(bytearray(), False), None))

    def _actor(self, op: Operation) -> Actor:
        scalar = self._interface.scalar
        if type(op) in ROUTING:
            return ROUTING[type(op)](op)
        if isinstance(op, CONSTANTS):
            return Constant(op, constant_of(op.results[0], scalar(op.results[0])))
        if isinstance(op, compute.ComputeOp | BitsOp):
            return Compute(op, self._function(op), 0 if isinstance(op, compute.ConversionOp | BitsOp) else 1)
        if isinstance(op, dialect.StreamOp):
            return Stream(op, scalar(op.iv))
        if isinstance(op, dialect.ParallelizeOp):
            return lanes.Parallelize(op, scalar(op.results[0]))
        if isinstance(op, dialect.SerializeOp):
            return lanes.Serialize(op, scalar(op.operands[0]))
        if isinstance(op, dialect.FenceOp):
            return Compute(op, lambda event: event, self._options.memory_latency)
        if isinstance(op, AccessOp):
            return self._access(op)
        if isinstance(op, ALLOCATIONS):
            return Allocate(op, self._binding(op.results[0]), scalar(op.results[0]), self._index)
        return Actor(op)

    def _function(self, op: compute.ComputeOp | BitsOp) -> Function:
        operands, results = ([*map(self._interface.scalar, side)] for side in (op.operands, op.results))
        source, result = operands[0], results[0]
        if isinstance(op, BitsOp) or op.meaning == "bitcast":
            return lambda payload: result.from_bits(source.to_bits(payload))
        if isinstance(op, PickOp):
            return lanes.picking(op, operands, result)
        if isinstance(op, PartOp):
            return lanes.part(op, operands, result)
        return lanes.on_lanes(function_of(op, [type.lane for type in operands], result.lane), operands, results)

    def _access(self, op: AccessOp) -> Access:
        address = self._interface.scalar(op.address).lane
        kind = PointerAccess if address.is_pointer else Access
        access = kind(op, self._binding(op.memory), self._interface, self._on_uninitialized)
        access.latency = self._options.memory_latency
        if isinstance(access, PointerAccess):
            access.bind(AddressSpace(self._interface, self._call.buffers, address.bits), self._bindings)
        return access

    def _connect(self, actor: Actor) -> Actor:
        op, extents = actor.op, self._interface.claimed_extents(actor.op)
        actor.woken = self._woken
        actor.outputs = [self._wires.setdefault(result, Wire()) for result in op.results]
        for position, operand in enumerate(op.operands):
            if is_memory(operand.type):
                continue
            if (extent := extents.get(position)) is not None:
                limit = extent if isinstance(extent, int) else int(self._call.tokens[extent][0])
                actor.claims.append((len(actor.inputs), limit))
            wire = self._wires.setdefault(operand, Wire())
            actor.operands.append(operand)
            actor.inputs.append(deque())
            wire.queues.append(actor.inputs[-1])
            if not isinstance(op, dialect.ReturnOp):
                wire.users.append(actor)
        return actor

    def _on_uninitialized(self, access: Access) -> None:
        if self._bad_read is None:
            self._bad_read = findings.uninitialized(access)
            self._steps_left = min(self._steps_left, _STEPS_AFTER_BAD_READ)

    def run(self) -> Outcome:
        outcome = Outcome()
        try:
            self._fire_all()
            if self._bad_read:
                raise self._bad_read
            self._finish(outcome)
        except LoomlogError as error:
            is_race = error.diagnostic.code == "race"
            outcome.status = "unsupported" if is_race else "blocked"
            outcome.diagnostics = [(error if is_race else self._bad_read or error).diagnostic]
        outcome.firings = Counter()
        for op, actor in self._actors.items():
            if actor.firings and not isinstance(actor, Allocate):
                outcome.firings[op.name] += actor.firings
        return outcome

    def _fire_all(self) -> None:
        random, woken = Random(self._options.seed), self._woken
        resting = dict.fromkeys(self._actors.values())
        while resting:
            woken |= resting
            resting.clear()
            while woken:
                candidates = sorted(woken, key=lambda _: random.random())
                woken.clear()
                burst = range(random.randint(1, _LONGEST_BURST))
                for actor in candidates:
                    if isinstance(actor, Access):
                        self._accesses[actor] = None
                    elif actor not in resting:
                        self._fire(actor, burst, resting)
                if woken:
                    continue
                self._fire_accesses()
                if self._steps_left < 0:
                    raise findings.step_limit(
                        max(self._actors.values(), key=lambda a: a.firings), self._options.max_steps
                    )

    def _fire(self, actor: Actor, burst: range, resting: dict[Actor, None]) -> None:
        try:
            for _ in burst:
                if not actor.fire():
                    return
                actor.firings += 1
                self._steps_left -= 1
                if not actor.firings % _FIRINGS_PER_EPOCH:
                    resting[actor] = None
                    return
            self._woken[actor] = None
        except SubscriptError as error:
            raise self._bad_subscript(actor, error) from None
        except ArithmeticError as error:
            raise bad_arithmetic(actor.op, str(error)) from None

    def _fire_accesses(self) -> None:
        """Fires all that are ready, together. A race among them counts for more than a fault, and undoes them all."""
        fired, faults = [], []
        for access in self._accesses:
            try:
                fired += [access] * access.fire()
            except Race as race:
                raise findings.race(access, race.earlier) from None
            except RepeatedAddress:
                raise findings.repeated_address(access) from None
            except SubscriptError as error:
                faults.append(self._bad_subscript(access, error))
            except LoomlogError as fault:
                faults.append(fault)
        self._accesses.clear()
        self._steps_left -= len(fired)
        for access in fired:
            access.firings += 1
            self._woken[access] = None
        if faults:
            raise min(faults, key=lambda fault: fault.diagnostic.labels[0].span.start)

    def _bad_subscript(self, actor: Actor, error: SubscriptError) -> LoomlogError:
        return bad_subscript(actor.op, self._index.signed(error.subscript), error.extent)

    def _finish(self, outcome: Outcome) -> None:
        end, terminator = self._end, self._interface.graph.terminator
        streams = range(len(terminator.values), len(terminator.values) + len(terminator.streams))
        payloads, cycles = {}, 0
        for position, (value, queue) in enumerate(zip(end.operands, end.inputs, strict=True)):
            if not queue and position not in streams:
                raise findings.deadlock(value, terminator, self._actors)
            tokens = [queue.popleft() for _ in range(len(queue) if position in streams else 1)]
            payloads[value, "stream" if position in streams else "value"] = [token[0] for token in tokens]
            cycles = max([cycles, *(token[1] for token in tokens)])
        for port in self._interface.results:
            if port.kind != "memory":
                outcome.results.append(payloads[port.value, port.kind])
            elif buffer := self._binding(port.value).buffer:
                outcome.results.append(buffer)
            else:
                raise findings.deadlock(self._binding(port.value).root, terminator, self._actors)
        outcome.cycles = cycles
        outcome.diagnostics = findings.leftovers([*self._actors.values(), end], self._options.strict)
        if outcome.diagnostics and self._options.strict:
            outcome.status = "blocked"
