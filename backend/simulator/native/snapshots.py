"""Turns a native work-item into a plain one, which then gives its results, or says what went wrong."""

from collections.abc import Iterator

from loomlog.backend.simulator import actors
from loomlog.backend.simulator.accesses import Binding
from loomlog.backend.simulator.causality import NOTHING
from loomlog.backend.simulator.native.runtime.state import TOKEN, Item, Queue, Run
from loomlog.backend.simulator.native.tables import Tables
from loomlog.backend.simulator.native.words import words_at
from loomlog.backend.simulator.work_item import Simulation, WorkItem


def items_of(run: Run) -> list[Item]:
    return [Item(run.items + member * run.item_size) for member in range(run.group_size)]


def tokens_of(queue: Queue) -> Iterator[tuple[int, int]]:
    """The payload and the cycle of each that has not been taken."""
    if numbers := range(queue.head, queue.tail):
        mask, stride = queue.mask, TOKEN // 8
        ring = words_at(queue + queue.ring, stride * (mask + 1))
        yield from ((ring[(at := stride * (number & mask))], ring[at + 1]) for number in numbers)


def snapshot(
    simulation: Simulation, tables: Tables, item: Item, workgroup_memory: dict[object, Binding], with_tokens: bool
) -> WorkItem:
    """It knows nothing of the accesses that have been made, so it must make no more."""
    plain = WorkItem(simulation, tables.run.first_item + item.member, workgroup_memory)
    scalar, payload = simulation.interface.scalar, tables.payloads.payload
    for binding in tables.memories.values():
        tables.bindings.load(plain.binding(binding.root), item)
    for model, actor in zip(tables.first_inputs, (*plain.actors.values(), plain.end), strict=True):
        for position, (value, queue) in enumerate(zip(actor.operands, actor.inputs, strict=True)):
            queue.clear()
            type, tokens = scalar(value), tokens_of(tables.queue(item, model, position)) if with_tokens else ()
            queue.extend((payload(type, word), cycle, NOTHING) for word, cycle in tokens)
        if actor is plain.end:
            break
        native = tables.actor(item, model)
        actor.cycle, actor.firings = native.cycle, native.firings
        if isinstance(actor, actors.Stateful) and native.is_active:
            actor.active, type = True, scalar(actor.operands[1])
            if isinstance(actor, actors.Invariant):
                actor.held = payload(type, native.value), NOTHING
            elif isinstance(actor, actors.Stream):
                actor.current, actor.limit, actor.step = (
                    word & type.mask for word in (native.value, native.limit, native.step)
                )
    for fifo in plain.flow.fifos.values() if plain.flow else ():
        fifo.unused -= 0 if fifo.is_drained else len(fifo.queue)
    return plain
