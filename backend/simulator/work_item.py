"""Wires up a graph's actors for one work-item, and fires them until none can."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count
from random import Random
from typing import TYPE_CHECKING, NoReturn

from xdsl.dialects.memref import GetGlobalOp
from xdsl.ir import Operation, SSAValue

from loomlog import dialect
from loomlog.backend.invocation.address_space import AddressSpace
from loomlog.backend.invocation.faults import bad_arithmetic, bad_subscript
from loomlog.backend.invocation.interface import Call, Interface, Outcome
from loomlog.backend.invocation.scalars import Scalar, constant_of
from loomlog.backend.simulator import deadlocks, findings, lanes
from loomlog.backend.simulator.accesses import Access, Allocate, Binding, PointerAccess, RepeatedAddress
from loomlog.backend.simulator.actors import ROUTING, Actor, Compute, Constant, Stream, SubscriptError, Wire
from loomlog.backend.simulator.arithmetic import Function, function_of
from loomlog.backend.simulator.assertions import Assertion, failing_guard
from loomlog.backend.simulator.causality import NOTHING, Site
from loomlog.backend.simulator.collectives import Barrier, Collective, Shuffle
from loomlog.backend.simulator.flow import Flow
from loomlog.backend.simulator.netlist import Netlist
from loomlog.backend.simulator.options import Options
from loomlog.backend.simulator.roots import NAMINGS, Roots
from loomlog.backend.simulator.storage import Race, Storage
from loomlog.backend.simulator.synchronization import Fence, Synchronization, groups_within
from loomlog.diagnostics import LoomlogError
from loomlog.dialect import marks
from loomlog.dialect.adapters import BitsOp
from loomlog.dialect.memory import AccessOp, MemoryOp
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions import compute, gpu
from loomlog.frontend.mlir.extensions.assertion import AssertOp
from loomlog.frontend.mlir.extensions.memref import ALLOCATIONS
from loomlog.frontend.mlir.extensions.vector import PartOp, PickOp
from loomlog.frontend.mlir.places import op_of

if TYPE_CHECKING:
    from loomlog.backend.simulator.log import Log

_LONGEST_BURST = 4
FIRINGS_PER_EPOCH = 256  # a loop counter may run only this far ahead, which keeps the queues short
STEPS_AFTER_BAD_READ = 100_000  # in case a store is racing with it, which is the better thing to report


def _log_for(options: Options) -> "Log | None":
    if options.observer is None:
        return None
    from loomlog.backend.simulator.log import Log

    return Log(options.observer)


class Simulation:
    """What all the work-items of a launch share."""

    def __init__(self, interface: Interface, call: Call, roots: Roots, options: Options, index: Scalar) -> None:
        self.interface, self.call, self.roots, self.options, self.index = interface, call, roots, options, index
        self.random, self.steps_left = Random(options.seed), options.max_steps - options.steps_taken
        self.on_sweep: Callable[[], None] = lambda: None  # before a work-item tries the ops that it has woken
        self.bad_read: tuple[LoomlogError, int] | None = None  # the first, and its work-item
        self.numberings: dict[SSAValue, Iterator[int]] = defaultdict(count)  # for all the copies of an allocation
        self.function, self.inputs = cache(self._function), cache(self._inputs)
        self.constant = cache(lambda value: constant_of(value, interface.scalar(value)))
        self.netlist, self.log = Netlist(interface.graph, options), _log_for(options)
        ops = self.netlist.ops
        self.firing = [op for op in ops if not isinstance(op, NAMINGS)]

        storages = {id(buffer.data): Storage(buffer.data, True, count()) for buffer in call.buffers.values()}
        self.bindings = {
            port: Binding(port, storages[id(buffer.data)], buffer) for port, buffer in call.buffers.items()
        }
        for port, touched in call.touched.items():
            self.bindings[port].touched = touched
        for op in ops:
            if isinstance(op, GetGlobalOp) and roots.of(op.memref) is op.memref and op.memref not in call.buffers:
                contents = interface.initial_contents(op)
                self.bindings[op.memref] = Binding(op.memref, Storage(contents.data, True, count()), contents)

    def _function(self, op: compute.ComputeOp | BitsOp) -> Function:
        operands, results = ([*map(self.interface.scalar, side)] for side in (op.operands, op.results))
        source, result = operands[0], results[0]
        if isinstance(op, BitsOp) or op.meaning == "bitcast":
            return lambda payload: result.from_bits(source.to_bits(payload))
        if isinstance(op, PickOp):
            return lanes.picking(op, operands, result)
        if isinstance(op, PartOp):
            return lanes.part(op, operands, result)
        return lanes.on_lanes(function_of(op, [type.lane for type in operands], result.lane), operands, results)

    def _inputs(self, op: Operation) -> tuple[list[SSAValue], list[tuple[int, int]]]:
        """The operands that carry tokens, and the extent that each subscript among them is said to be below."""
        positions = [position for position, operand in enumerate(op.operands) if not is_memory(operand.type)]
        claims = [
            (positions.index(position), extent if isinstance(extent, int) else int(self.call.tokens[extent][0]))
            for position, extent in self.interface.claimed_extents(op).items()
        ]
        return [op.operands[position] for position in positions], claims

    def on_uninitialized(self, access: Access) -> None:
        if self.bad_read is None:
            self.bad_read = findings.uninitialized(access), access.site.item
            self.steps_left = min(self.steps_left, STEPS_AFTER_BAD_READ * self.call.launch.group_size)


class WorkItem:
    def __init__(self, simulation: Simulation, number: int, workgroup_memory: dict[object, Binding]) -> None:
        self._simulation, self._number, self._workgroup_memory = simulation, number, workgroup_memory
        self._interface, self._call, self._options = simulation.interface, simulation.call, simulation.options
        self._synchronization = cache(Synchronization)
        self._woken: dict[Actor, None] = {}
        self._accesses: dict[Access, None] = {}  # those that may be ready
        self._private_memory: dict[object, Binding] = {}
        self._wires: dict[SSAValue, Wire] = defaultdict(Wire)
        graph = self._interface.graph
        self.actors = {op: self._connect(self._actor(op)) for op in simulation.firing}
        self.flow = self._controlled()
        self.held: int | None = None  # the cycle of accesses that wait, as a collective could still fire before them
        self._released = -1
        self.end = self.actors.pop(graph.terminator)
        self._resting = dict.fromkeys(self.actors.values())
        self.collectives = [actor for actor in self._resting if isinstance(actor, Collective)]
        for collective in self.collectives:
            collective.flow = self.flow
        for port, payloads in (self._call.tokens | {graph.start: [0]}).items():
            for queue in self._wires[port].queues:
                queue.extend((payload, 0, NOTHING) for payload in payloads)

    def _controlled(self) -> Flow | None:
        netlist, ports, log = self._simulation.netlist, self._options.memory_ports, self._simulation.log
        return Flow(netlist, {**self.actors}, ports, self._number, log) if netlist.depths or ports or log else None

    def binding(self, memory: SSAValue) -> Binding:
        root = self._simulation.roots.of(memory)
        if root in self._simulation.bindings:
            return self._simulation.bindings[root]
        allocated = self._workgroup_memory if gpu.is_workgroup_memory(root.type) else self._private_memory
        if root not in allocated:
            is_readable = marks.READABLE in op_of(root).attributes
            allocated[root] = Binding(root, Storage(bytearray(), is_readable, self._simulation.numberings[root]), None)
        return allocated[root]

    def _actor(self, op: Operation) -> Actor:
        scalar = self._interface.scalar
        if type(op) in ROUTING:
            return ROUTING[type(op)](op)
        if isinstance(op, CONSTANTS):
            return Constant(op, self._simulation.constant(op.results[0]))
        if isinstance(op, compute.ComputeOp | BitsOp):
            return Compute(op, self._simulation.function(op))
        if isinstance(op, dialect.StreamOp):
            return Stream(op, scalar(op.iv))
        if isinstance(op, dialect.ParallelizeOp):
            return lanes.Parallelize(op, scalar(op.results[0]))
        if isinstance(op, dialect.SerializeOp):
            return lanes.Serialize(op, scalar(op.operands[0]))
        if isinstance(op, dialect.FenceOp):
            is_barrier = marks.BARRIER in op.attributes
            return Barrier(op, self._number, self._call.launch) if is_barrier else Fence(op, self._synchronizing(op))
        if isinstance(op, gpu.PositionOp):
            return Constant(op, self._call.launch.position(op, self._number) & self._simulation.index.mask)
        if isinstance(op, gpu.ShuffleOp):
            return Shuffle(op, self._number, self._call.launch)
        if isinstance(op, AccessOp):
            return self._access(op)
        if isinstance(op, ALLOCATIONS):
            return Allocate(op, self.binding(op.results[0]), scalar(op.results[0]), self._simulation.index)
        return Assertion(op) if isinstance(op, AssertOp) else Actor(op)

    def _synchronizing(self, op: MemoryOp) -> list[Synchronization]:
        scope, launch = op.contract.scope, self._call.launch
        groups = groups_within(scope, self._number, launch) if scope else []
        return [self._synchronization(group) for group in dict.fromkeys(groups) if len(group) > 1]

    def _access(self, op: AccessOp) -> Access:
        address = self._interface.scalar(op.address).lane
        kind = PointerAccess if address.is_pointer else Access
        access = kind(op, self.binding(op.memory), self._interface, self._simulation.on_uninitialized)
        access.site, access.synchronizations = Site(op, self._number), self._synchronizing(op)
        if isinstance(access, PointerAccess):
            access.bind(AddressSpace(self._interface, self._call.buffers, address.bits), self._simulation.bindings)
        return access

    def _connect(self, actor: Actor) -> Actor:
        op, wires, netlist = actor.op, self._wires, self._simulation.netlist
        actor.latency = netlist.latencies[netlist.numbers[op]]
        actor.woken, (actor.operands, actor.claims) = self._woken, self._simulation.inputs(op)
        actor.inputs, actor.outputs = [deque() for _ in actor.operands], [wires[result] for result in op.results]
        for operand, queue in zip(actor.operands, actor.inputs, strict=True):
            wires[operand].queues.append(queue)
            if op.next_op:  # the terminator never fires
                wires[operand].users.append(actor)
        return actor

    def advance(self) -> bool:
        """Fires for one epoch. Returns whether it can go on by itself."""
        simulation, woken, resting = self._simulation, self._woken, self._resting
        random = simulation.random
        woken |= resting
        resting.clear()
        woken |= dict.fromkeys(self._accesses)
        while woken:
            simulation.on_sweep()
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
            self._fire_accesses(self._next_accesses())
            if simulation.steps_left < 0:
                raise self.step_limit()
        return bool(resting)

    def step_limit(self) -> LoomlogError:
        return findings.step_limit(max(self.actors.values(), key=lambda actor: actor.firings), self._options.max_steps)

    def fire_faulty(self, actors: list[Actor]) -> None:
        """Raises the error of an op, or of accesses that are ready together, whose next firing is known to fail."""
        if accesses := [actor for actor in actors if isinstance(actor, Access)]:
            self._fire_accesses(accesses)
        else:
            self._fire(actors[0], range(1), {})

    def release(self) -> None:
        """Lets the accesses that are held go on, since nothing in the workgroup can fire before them."""
        assert self.held is not None
        self._released = self.held

    def retire(self, firings: Counter[str]) -> None:
        for wire in self._wires.values():
            wire.users.clear()  # so that it is freed at once, with no search for cycles
        for op, actor in self.actors.items():
            if actor.firings and not isinstance(actor, Allocate):
                firings[op.name] += actor.firings

    def _fire(self, actor: Actor, burst: range, resting: dict[Actor, None]) -> None:
        fire = partial(self.flow.fire, actor) if self.flow and not isinstance(actor, Collective) else actor.fire
        try:
            for _ in burst:
                if not fire():
                    return
                actor.firings += 1
                self._simulation.steps_left -= 1
                if not actor.firings % FIRINGS_PER_EPOCH:
                    resting[actor] = None
                    return
            self._woken[actor] = None
        except SubscriptError as error:
            self._fail(actor, self._bad_subscript(actor, error))
        except ArithmeticError as error:
            self._fail(actor, bad_arithmetic(actor.op, str(error)))
        except LoomlogError as fault:
            self._fail(actor, fault)

    def _fail(self, actor: Actor, fault: LoomlogError) -> NoReturn:
        raise failing_guard(actor, [*self.actors.values()]) or fault from None

    def _next_accesses(self) -> list[Access]:
        """Ports are granted in the order of simulated time, so only once no other op can fire by that cycle."""
        accesses, flow, self.held = [*self._accesses], self.flow, None
        self._accesses.clear()
        if not (flow and self._options.memory_ports):
            return accesses
        if not (requests := flow.requests(accesses)):
            return []
        self._accesses.update((access, None) for _, access in requests)
        cycle = flow.next_grant(requests)
        if any(actor.cycle < cycle for actor in self._resting):
            return []
        if cycle > self._released and any(plan and plan.enabled <= cycle for plan in map(flow.plan, self.collectives)):
            self.held = cycle
            return []
        return flow.grant(requests, cycle)

    def _fire_accesses(self, accesses: list[Access]) -> None:
        """Fires those that are ready, together. A race among them counts for more than a fault, and undoes them all."""
        fired, faults, flow = [], [], self.flow
        for access in accesses:
            try:
                plan = flow.prepare(access) if flow else None
                if (plan or not flow) and access.fire():
                    fired.append((access, plan))
            except Race as race:
                raise findings.race(access, race.earlier, self._call.launch) from None
            except RepeatedAddress:
                raise findings.repeated_address(access) from None
            except SubscriptError as error:
                faults.append((access, self._bad_subscript(access, error)))
            except LoomlogError as fault:
                faults.append((access, fault))
        self._simulation.steps_left -= len(fired)
        for access, plan in fired:
            if flow and plan:
                flow.account(access, plan)
            access.firings += 1
            self._woken[access] = None
        if faults:
            self._fail(*min(faults, key=lambda fault: fault[1].diagnostic.labels[0].span.start))

    def _bad_subscript(self, actor: Actor, error: SubscriptError) -> LoomlogError:
        return bad_subscript(actor.op, self._simulation.index.signed(error.subscript), error.extent)

    def finish(self, outcome: Outcome) -> None:
        end, terminator = self.end, self._interface.graph.terminator
        streams = range(len(terminator.values), len(terminator.values) + len(terminator.streams))
        payloads, cycles = {}, 0
        for position, (value, queue) in enumerate(zip(end.operands, end.inputs, strict=True)):
            if not queue and position not in streams:
                raise deadlocks.deadlock(value, terminator, self.actors, self.flow)
            tokens = [queue.popleft() for _ in range(len(queue) if position in streams else 1)]
            payloads[value, "stream" if position in streams else "value"] = [token[0] for token in tokens]
            cycles = max([cycles, *(token[1] for token in tokens)])
        outcome.results = []  # those of the last work-item stand
        for port in self._interface.results:
            if port.kind != "memory":
                outcome.results.append(payloads[port.value, port.kind])
            elif buffer := self.binding(port.value).buffer:
                outcome.results.append(buffer)
            else:
                raise deadlocks.deadlock(self.binding(port.value).root, terminator, self.actors, self.flow)
        outcome.cycles = max(cycles, outcome.cycles or 0)
        outcome.diagnostics = outcome.diagnostics or findings.leftovers(
            [*self.actors.values(), end], self.flow, self._options.strict
        )
        if outcome.diagnostics and self._options.strict:
            outcome.status = "blocked"
