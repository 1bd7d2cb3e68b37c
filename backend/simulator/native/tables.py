"""Makes the records of a native run from the actors of one plain work-item, its template."""

from collections import defaultdict
from enum import IntEnum
from itertools import accumulate

from xdsl.ir import SSAValue

from loomlog import dialect
from loomlog.backend.invocation.interface import READ, WRITTEN
from loomlog.backend.invocation.scalars import Vector
from loomlog.backend.simulator import accesses, actors, collectives
from loomlog.backend.simulator.assertions import Assertion
from loomlog.backend.simulator.native.bindings import PRIVATE_BINDING, Bindings, is_private
from loomlog.backend.simulator.native.operations import Operations, commutes
from loomlog.backend.simulator.native.runtime.collectives import Mode
from loomlog.backend.simulator.native.runtime.state import (
    ACTOR,
    FIRST_MASK,
    FIRST_RING,
    NUMBER_BITS,
    PAST,
    QUEUE,
    Actor,
    Item,
    Kind,
    Past,
    Port,
    Queue,
    Run,
    Site,
    size_of,
)
from loomlog.backend.simulator.native.runtime.storage import CONFLICTING, READING
from loomlog.backend.simulator.native.words import WORD_BITS, Blocks, Payloads, filled
from loomlog.backend.simulator.netlist import PORT
from loomlog.backend.simulator.synchronization import Fence
from loomlog.backend.simulator.work_item import FIRINGS_PER_EPOCH, STEPS_AFTER_BAD_READ, Simulation, WorkItem
from loomlog.dialect.adapters import BitsOp
from loomlog.dialect.memory import AccessOp
from loomlog.frontend.mlir.extensions import gpu
from loomlog.frontend.mlir.extensions.compute import ComputeOp

_KINDS: dict[type[actors.Actor], Kind] = {
    actors.Demux: Kind.DEMUX,
    actors.Carry: Kind.CARRY,
    actors.Invariant: Kind.INVARIANT,
    actors.Mux: Kind.MUX,
    actors.Gate: Kind.GATE,
    actors.Stream: Kind.STREAM,
    actors.Sync: Kind.SYNC,
    actors.Constant: Kind.CONSTANT,
    actors.Compute: Kind.COMPUTE,
    Fence: Kind.SYNC,
    Assertion: Kind.ASSERTION,
    accesses.Allocate: Kind.ALLOCATE,
    accesses.Access: Kind.ACCESS,
    accesses.PointerAccess: Kind.ACCESS,
    collectives.Barrier: Kind.BARRIER,
    collectives.Shuffle: Kind.SHUFFLE,
}
_CAPACITY_ALONE, _CAPACITY_IN_A_GROUP = 32, 4
_SIZES_OF_WORDS = (1, 2, 4, 8)


class Care(IntEnum):
    """What a run does as the plain simulator would. Each costs more memory than the one before."""

    RESULTS = 0  # also deadlocks and leftovers, which no order of firings changes
    ORDER = 1  # also any other error but a race
    RACES = 2


class Undecided(Exception):
    """This run cannot say what the plain simulator would. One with more `care` may, if that is given."""

    def __init__(self, care: Care | None = None) -> None:
        self.care = care


class Tables:
    def __init__(self, simulation: Simulation, care: Care) -> None:
        self.template, self.blocks, self.payloads = WorkItem(simulation, 0, {}), Blocks(), Payloads()
        self._simulation, self._care, self._scalar = simulation, care, simulation.interface.scalar
        self._operations, plain = Operations(self.blocks), [*self.template.actors.values()]
        self._most_steps = min(simulation.steps_left, 1 << NUMBER_BITS)
        if not (self._fits_in_words() and all(map(self._is_native, plain))):
            raise Undecided
        self.widest = max(3, *(len(side) for op in simulation.firing for side in (op.operands, op.results)))
        self.sites = [actor for actor in plain if isinstance(actor, accesses.Access)]
        self._commuting, self._ports = [CONFLICTING], dict[object, int]()  # a key is never 0
        self.memories: dict[actors.Actor, accesses.Binding] = {
            actor: self.template.binding(actor.op.memory if isinstance(actor.op, AccessOp) else actor.op.results[0])
            for actor in plain
            if isinstance(actor, accesses.Access | accesses.Allocate)
        }
        self._storages = {actor: binding.storage for actor, binding in self.memories.items()}
        bindings = [*dict.fromkeys([*simulation.bindings.values(), *self.memories.values()])]
        parts = [size_of(Item), ACTOR * len(plain), QUEUE * len(simulation.netlist.edges), 8 * len(self.sites)]
        parts += [size_of(Port) * len(self.sites), PRIVATE_BINDING * sum(map(is_private, bindings))]
        first_actor, first_queue, pending, self._first_port, private, size = accumulate(parts)
        self.image = self.blocks.zeroed(size)
        self.bindings = Bindings(bindings, self.blocks, self.image, private)
        self.offsets = {actor: first_actor + ACTOR * position for position, actor in enumerate(plain)}
        self.first_inputs: dict[actors.Actor, int] = {}
        self._targets: dict[SSAValue, list[int]] = defaultdict(list)
        self._write_queues(first_queue)
        for actor in plain:
            self._write_actor(actor)
        filled(Item(self.image), resting=len(plain), held=-1, released=-1)
        self.run = self.blocks.new(Run, item_size=size, actors=first_actor, actors_end=first_queue, pending=pending)
        self._write_run(filled(self.run, image=self.image, queues=first_queue, queues_end=pending))

    def actor(self, item: int, actor: actors.Actor) -> Actor:
        return Actor(item + self.offsets[actor])

    def queue(self, item: int, actor: actors.Actor, position: int) -> Queue:
        return Queue(item + self.first_inputs[actor] + QUEUE * position)

    def _fits_in_words(self) -> bool:
        """Whether subscripts, cycles and keys do."""
        netlist = self._simulation.netlist
        largest = max((max(netlist.latencies) + 2) * self._most_steps, len(netlist.ops) << NUMBER_BITS)
        return self._simulation.index.bits <= WORD_BITS and largest.bit_length() < WORD_BITS - 1

    def _is_native(self, actor: actors.Actor) -> bool:
        selects = isinstance(actor, actors.Mux | actors.Demux | actors.Stream)
        return type(actor) in _KINDS and not (selects and self._scalar(actor.operands[0]).bits > WORD_BITS)

    def _write_queues(self, offset: int) -> None:
        netlist, end, terminator = (
            self._simulation.netlist,
            self.template.end,
            self._simulation.interface.graph.terminator,
        )
        edges = enumerate(netlist.edges)
        values, streams = len(terminator.values), len(terminator.streams)
        for actor in (*self.offsets, end):
            self.first_inputs[actor] = offset
            for position, (value, (number, edge)) in enumerate(zip(actor.operands, edges, strict=False)):
                queue = filled(Queue(self.image + offset), ring=FIRST_RING, mask=FIRST_MASK, wake_at=-1, number=number)
                if actor is end:
                    queue.is_result, queue.is_drained = True, 0 <= position - values < streams
                else:
                    queue.consumer = self.offsets[actor]
                if edge.producer != PORT:
                    queue.producer = self.offsets[self.template.actors[netlist.ops[edge.producer]]]
                    queue.depth = min(netlist.depths[number], 1 << NUMBER_BITS) if netlist.depths else 0
                self._targets[value].append(offset)
                offset += QUEUE

    def _write_actor(self, actor: actors.Actor) -> None:
        op, words, launch = actor.op, self.blocks.words, self._simulation.call.launch
        targets = [self._targets[result] for result in op.results]
        first = words(offset for offsets in targets for offset in offsets)
        native = filled(
            self.actor(self.image, actor),
            is_woken=True,
            is_resting=True,
            kind=_KINDS[type(actor)],
            first_input=self.first_inputs[actor],
            last_input=self.first_inputs[actor] + QUEUE * (len(actor.operands) - 1),
            results=0 if isinstance(actor, accesses.Allocate) else len(targets),
            targets=words(accumulate((8 * len(offsets) for offsets in targets), initial=int(first))),
            latency=actor.latency,
            cycle=-1,
            number=self._simulation.netlist.numbers[op],
        )
        if actor.claims:
            native.claims = words([*(number for claim in actor.claims for number in claim), -1])
        if isinstance(op, gpu.PositionOp):
            position = launch.positions(op)
            by_member = [position(member) - position(0) for member in range(launch.group_size)]
            native.kind = Kind.POSITION
            native.operation = self._operations.of_position(by_member, self._simulation.index)
        elif isinstance(actor, actors.Constant):
            native.value = self.payloads.word(self._scalar(op.results[0]), actor.value)
        elif isinstance(op, ComputeOp | BitsOp):
            operands = [*map(self._scalar, op.operands)]
            native.operation = self._operations.of_compute(op, operands, self._scalar(op.results[0]))
        elif isinstance(op, dialect.StreamOp):
            native.operation = self._operations.of_stream(op, self._scalar(op.iv))
        elif isinstance(op, gpu.ShuffleOp):
            native.value = Mode[op.mode.name]
        elif actor in self.memories:
            place, is_offset = self.bindings.places[self.memories[actor].root]
            native.site = self.blocks.new(Site, binding=place, private=-is_offset)
            if isinstance(actor, accesses.Access):
                self._write_access(actor, native)

    def _write_access(self, access: accesses.Access, native: Actor) -> None:
        op = access.op
        assert isinstance(op, AccessOp)
        element, address, writes = self._scalar(op.memory), self._scalar(op.address), bool(op.payloads)
        has_vectors = op.has_lanes or isinstance(element, Vector) or isinstance(address, Vector)
        is_word = access.size in _SIZES_OF_WORDS and address.bits <= WORD_BITS and not has_vectors
        native.operation = self._operations.of_update(op.contract.kind, element)
        site = filled(
            native.site,
            port=self._first_port + size_of(Port) * self._ports.setdefault(self._storages[access], len(self._ports)),
            control=native.first_input + QUEUE * (op.CTRL - 1),
            is_hosted=not is_word or (op.READS and writes and not native.operation),
            reads=op.READS,
            writes=writes,
            size=access.size,
            mask=element.mask,
            address_sign=address.mask + 1 >> 1,
            mark=WRITTEN if writes else READ,
            key=len(self._commuting) << NUMBER_BITS,
        )
        self._commuting.append(self._commuting_number(op, native) if writes else READING)
        if isinstance(access, accesses.PointerAccess):
            ports = access.space.ports
            slots = [self.bindings.native(ports[n], 0) if n in ports else 0 for n in range(max(ports, default=0) + 1)]
            filled(site, slots=self.blocks.words(slots), slot_count=len(slots), slot_bits=access.space.slot_bits)

    def _commuting_number(self, op: AccessOp, native: Actor) -> int:
        """The order of like updates does not show, if nothing uses the values that they read."""
        if self._care == Care.RACES or not commutes(op.contract.kind or "") or self._targets[op.results[0]]:
            return CONFLICTING
        return native.operation.code + (self._scalar(op.memory).lane.bits << 8)

    def _write_run(self, run: Run) -> None:
        simulation, words, zeroed = self._simulation, self.blocks.words, self.blocks.zeroed
        options, launch, size = simulation.options, simulation.call.launch, simulation.call.launch.group_size
        feeds = [
            number
            for port, payloads in (simulation.call.tokens | {simulation.interface.graph.start: [0]}).items()
            for offset in self._targets[port]
            for payload in payloads
            for number in (offset, self.payloads.word(self._scalar(port), payload))
        ]
        is_in_order = self._care >= Care.ORDER
        filled(
            run,
            steps_left=self._most_steps,
            steps_after_bad_read=STEPS_AFTER_BAD_READ * size,
            epoch=FIRINGS_PER_EPOCH,
            by_rounds=is_in_order or bool(options.memory_ports),
            capacity=_CAPACITY_ALONE if size == 1 else _CAPACITY_IN_A_GROUP,
            is_in_order=is_in_order,
            keeps_each_read=self._care == Care.RACES,
            is_timed=bool(self.template.flow),
            ports=min(options.memory_ports or 0, 1 << NUMBER_BITS),
            items=zeroed(size * run.item_size),
            group_size=size,
            subgroup_size=launch.subgroup_size,
            order=words(simulation.random.sample(range(size), size) if is_in_order else range(size)),
            running=zeroed(8 * size),
            upcoming=zeroed(8 * size),
            storages=words([*self.bindings.private_storages, 0]),
            collectives=words([*(self.offsets[actor] for actor in self.template.collectives), 0]),
            contenders=words([*(at for actor, at in self.offsets.items() if _KINDS[type(actor)] >= Kind.ALLOCATE), 0]),
            feeds=words([*feeds, 0]),
            commuting=words(self._commuting),
            values=zeroed(8 * self.widest),
            own=filled(Past(zeroed(PAST + 16)), references=1, count=2),
            firings=zeroed(8 * len(simulation.netlist.ops)),
            free_blocks=zeroed(8 * WORD_BITS),
        )
