"""Says who waits for whom when no op can fire, in terms of the source."""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from loomlog.backend.invocation.interface import Stall
from loomlog.backend.simulator.actors import Actor
from loomlog.backend.simulator.flow import Fifo, Flow
from loomlog.diagnostics import Label, LoomlogError, counted
from loomlog.frontend.mlir.places import opcode, shown, span_of

NO_ROOM = "no-room"
MOST_LABELS = 5
_MOST_EDGES = 16


class _Wait(NamedTuple):
    """For a token of `value`, or for room in one of its queues."""

    value: SSAValue
    full: Fifo | None = None

    @property
    def awaited(self) -> Operation | None:
        if self.full:
            return self.full.consumer.op
        return self.value.owner if isinstance(self.value.owner, Operation) else None


def _wait_of(actor: Actor, flow: Flow | None) -> _Wait | None:
    empty = {id(queue) for queue in actor.needs() if not queue}
    for value, queue in zip(actor.operands, actor.inputs, strict=True):
        if id(queue) in empty:
            return _Wait(value)
    return _Wait(fifo.value, fifo) if flow and (fifo := flow.full(actor)) else None


def _followed(
    op: Operation, wait: _Wait, actors: Mapping[Operation, Actor], flow: Flow | None
) -> dict[Operation, _Wait]:
    """From `op` on, up to one that waits for an earlier one, or for one that has nothing more to do."""
    waits = {op: wait}
    while (awaited := wait.awaited) and awaited in actors and awaited not in waits:
        if (following := _wait_of(actors[awaited], flow)) is None:
            break
        wait = waits[awaited] = following
    return waits


def deadlock(
    missing: SSAValue, terminator: Operation, actors: Mapping[Operation, Actor], flow: Flow | None
) -> LoomlogError:
    """Follows the missing token back to where it fails to start."""
    waits = _followed(terminator, _Wait(missing), actors, flow)
    if error := _for_room(waits):
        return error
    labels = [Label(span_of(op), f"waits for {shown(wait.value)}") for op, wait in reversed(waits.items())]
    last = [*waits.values()][-1]
    cause = "they wait for each other" if last.awaited in waits else f"{shown(last.value)} has no more tokens"
    return LoomlogError(
        "deadlock",
        "no op can fire, and the graph has not completed",
        *labels[0],
        related=labels[1:MOST_LABELS],
        notes=[cause],
    )


def no_room(actor: Actor, flow: Flow) -> LoomlogError | None:
    """The error, if it waits for room, or for an op that does."""
    wait = _wait_of(actor, flow)
    return _for_room(_followed(actor.op, wait, flow.actors, flow)) if wait else None


def _for_room(waits: dict[Operation, _Wait]) -> LoomlogError | None:
    chain = [*waits.items()]
    full = [position for position, (_, wait) in enumerate(chain) if wait.full]
    if not full:
        return None
    last = chain[-1][1]
    entry = [*waits].index(last.awaited) if last.awaited in waits else len(chain)
    is_cycle = entry <= full[-1]
    chain = chain[full[-1] :] + chain[entry : full[-1]]
    edges = [shown(wait.value) + " (full)" * bool(wait.full) for _, wait in chain[:_MOST_EDGES]]
    listed = ", ".join(edges) + f" and {len(chain) - len(edges):,} more" * (len(chain) > len(edges))
    labels = [Label(span_of(op), f"`{opcode(op)}` {_worded(wait)}") for op, wait in chain[:_MOST_EDGES]]
    error = LoomlogError(
        NO_ROOM,
        f"the graph deadlocks for lack of room, {'round the cycle of' if is_cycle else 'along the'} edges {listed}",
        *labels[0],
        related=labels[1:],
        notes=[] if is_cycle else [f"that never comes, so nothing empties the queue of {shown(chain[0][1].value)}"],
    )
    error.diagnostic = Stall(**vars(error.diagnostic), full=[wait.full.number for _, wait in chain if wait.full])
    return error


def _worded(wait: _Wait) -> str:
    if wait.full and wait.full.depth:
        return f"waits for room in a queue of {shown(wait.value)} that holds {counted(wait.full.depth, 'token')}"
    return f"waits for {shown(wait.value)}"
