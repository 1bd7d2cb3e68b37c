"""The firing rules of the ops that a work-item fires one at a time."""

from loomlog.backend.simulator.native.runtime.accesses import binding_of, fire_access
from loomlog.backend.simulator.native.runtime.arithmetic import compared, evaluate
from loomlog.backend.simulator.native.runtime.causality import drop, share
from loomlog.backend.simulator.native.runtime.queues import (
    breaks_claim,
    front,
    give,
    has_all_tokens,
    lacks_token,
    log_firing,
    take,
    time_arrival,
    time_room,
    wake,
)
from loomlog.backend.simulator.native.runtime.state import ACTOR, QUEUE, Actor, Item, Kind, Past, Queue, Run, Status
from loomlog.datalog.machine.subset import below, call, inline, native


@native
def _allocate(run: Run, item: Item, actor: Actor) -> int:
    status = call(run.host, item, actor)
    first, count = item if actor.site.private else run.items, 1 if actor.site.private else run.group_size
    for user in range(first, first + count * run.item_size, abs(run.item_size)):
        for address in range(user + run.actors, user + run.actors_end, ACTOR):
            if Actor(address).kind == Kind.ACCESS and Actor(address).site.binding == actor.site.binding:
                wake(Item(user), Actor(address))
    return status


@inline
def _work(run: Run, item: Item, actor: Actor) -> int:
    """Turns the operands in `run.values` into results."""
    kind, values = actor.kind, run.values
    if kind == Kind.COMPUTE:
        if breaks_claim(run, actor):
            return Status.FAULT
        if not actor.operation or not evaluate(actor.operation, values):
            return call(run.host, item, actor)
    elif kind == Kind.CONSTANT:
        values[0] = actor.value
    elif kind == Kind.POSITION:
        values[0] = actor.value + actor.operation.parameters[item.member] & actor.operation.mask
    elif kind == Kind.ASSERTION:
        return Status.OK if values[0] else Status.FAULT
    else:
        return _allocate(run, item, actor)
    return Status.OK


@inline
def _count(run: Run, actor: Actor, phase: int) -> int:
    """A stream's firing, whose counter, limit and step are in `run.values`."""
    values = run.values
    current, actor.limit, actor.step = values[0], values[1], values[2]
    values[1] = actor.step
    if phase and not evaluate(actor.operation, values):
        return Status.FAULT
    actor.value, values[0], values[1] = values[0], current, phase
    return Status.OK


@inline
def fire(run: Run, item: Item, actor: Actor) -> int:
    """It takes from the queues `first` to `last`, `stride` apart, and gives the results `low` to before `high`."""
    kind, values, was_active = actor.kind, run.values, actor.is_active
    first, last, stride = Queue(item + actor.first_input), Queue(item + actor.last_input), QUEUE
    low, high, lane, is_active = 0, actor.results, -1, 0
    if kind >= Kind.SYNC:
        if kind == Kind.ACCESS:
            return fire_access(run, item, actor, 0)
        if not has_all_tokens(run, item, actor) or (kind == Kind.ALLOCATE and binding_of(item, actor.site).is_bound):
            return Status.WAITS
    elif kind == Kind.STREAM:
        if was_active:
            values[0], values[1], values[2], last = actor.value, actor.limit, actor.step, Queue(0)
        elif not has_all_tokens(run, item, actor):
            return Status.WAITS
        lane = compared(actor.operation, values[0], values[1])
        low, is_active = 1 - lane, lane
    elif not was_active and (kind == Kind.CARRY or kind == Kind.INVARIANT):
        first = Queue(first + QUEUE)
        if lacks_token(actor, first):
            return Status.WAITS
        actor.value, last, is_active = front(first).payload, first, True
        values[0] = actor.value
    elif lacks_token(actor, first):
        return Status.WAITS
    else:
        lane = front(first).payload
        if kind == Kind.DEMUX:
            if lacks_token(actor, last):
                return Status.WAITS
            if not below(lane, high):
                return Status.FAULT
            low, high, values[lane] = lane, lane + 1, front(last).payload
        elif kind == Kind.GATE:
            if lacks_token(actor, last):
                return Status.WAITS
            low, high, is_active, values[0], values[1] = 1 - was_active, 1 + lane, lane, lane, front(last).payload
        elif kind == Kind.INVARIANT or (kind == Kind.CARRY and not lane):
            last, high, is_active, values[0] = first, lane, lane, actor.value
        else:
            if kind == Kind.MUX:
                if not below(lane, (last - first) // QUEUE):
                    return Status.FAULT
                last = Queue(first + (lane + 1) * QUEUE)
            if lacks_token(actor, last):
                return Status.WAITS
            stride, is_active, values[0] = last - first, was_active, front(last).payload
    if run.is_timed:
        time_arrival(run, actor, first, last, stride)
        if not time_room(run, item, actor, low, high):
            return Status.WAITS
    if kind > Kind.SYNC or kind == Kind.STREAM:
        status = _count(run, actor, lane) if kind == Kind.STREAM else _work(run, item, actor)
        if status:
            return status
    past = take(run, item, actor, first, last, stride, run.enabled if run.is_timed else 0)
    if is_active != was_active:
        actor.is_active = is_active
        if kind == Kind.INVARIANT or kind == Kind.STREAM:
            drop(run, actor.past)
            actor.past = share(past) if is_active else Past(0)
    give(run, item, actor, low, high, past)
    if kind != Kind.ALLOCATE:
        log_firing(run, item, actor, lane)
    return Status.OK
