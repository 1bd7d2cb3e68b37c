"""The plain simulator's order of accesses: once no other op can fire, all that can start fire together."""

from loomlog.backend.simulator.native.runtime.accesses import binding_of, fire_access
from loomlog.backend.simulator.native.runtime.collectives import has_arrived
from loomlog.backend.simulator.native.runtime.queues import end_rest, end_rests, is_enabled, wake
from loomlog.backend.simulator.native.runtime.state import QUEUE, Actor, Item, Kind, Port, Queue, Run, Status
from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import inline, native
from loomlog.datalog.runtime import libc

NEVER = (1 << 63) - 1
_DEEPEST_SEARCH = 1000  # which bounds the stack
_ANY = -1  # in place of an op that rests, where the search has not reached one


@inline
def _earliest_start(run: Run, item: Item, actor: Actor) -> int:
    port = Port(item + actor.site.port)
    return max(actor.enabled, port.cycle + (port.started == run.ports))


@inline
def _next_grant(run: Run, item: Item, pending: Words) -> int:
    """Keeps the accesses that lack at most a port, in the order of their priority."""
    count, cycle = 0, NEVER
    for position in range(item.pending):
        actor = Actor(pending[position])
        actor.is_pending = is_enabled(run, item, actor) & binding_of(item, actor.site).is_bound
        if actor.is_pending:
            actor.enabled, place = run.enabled, count
            while place and Actor(pending[place - 1]).enabled + (pending[place - 1] > actor) > actor.enabled:
                pending[place], place = pending[place - 1], place - 1
            pending[place], count, cycle = actor, count + 1, min(cycle, _earliest_start(run, item, actor))
    item.pending = count
    return cycle


@native
def _holding_up(run: Run, item: Item, actor: Actor, cycle: int, depth: int) -> int:
    """An op that rests, and so keeps `actor` from being enabled by `cycle`.

    It is 0 if any one token that `actor` lacks needs a later cycle, or another access or a collective to fire first.
    """
    if actor.cycle >= cycle or (depth and actor.kind >= Kind.ALLOCATE):
        return 0
    if actor.is_resting:
        return actor
    if depth == _DEEPEST_SEARCH:
        return _ANY
    if actor.visited != run.rounds:
        actor.visited, actor.held_up_by = run.rounds, 0
        found = _holding_up(run, item, Actor(item + actor.awaited), cycle, depth + 1) if actor.awaited else 0
        for address in range(item + actor.first_input, item + actor.last_input + 1, QUEUE):
            queue = Queue(address)
            if found and queue.head == queue.tail and queue.producer and actor.kind >= Kind.SYNC:
                found = found if _holding_up(run, item, Actor(item + queue.producer), cycle, depth + 1) else 0
        actor.held_up_by = found
    return actor.held_up_by


@inline
def _is_too_early(run: Run, item: Item, cycle: int) -> int:
    """Whether an op that rests could still let an access ask for a port by `cycle`."""
    if run.is_in_order:
        return item.earliest_resting < cycle
    contender = run.contenders
    run.rounds += 1
    while contender[0] and not item.first_woken:
        actor = Actor(item + contender[0])
        if not actor.is_pending and not (actor.kind >= Kind.BARRIER and has_arrived(run, item, contender[0])):
            resting = _holding_up(run, item, actor, cycle, 0)
            if resting == _ANY:
                end_rests(run, item)
            elif resting:
                end_rest(item, Actor(resting))
        contender = Words(contender + 8)
    return item.first_woken


@inline
def _grant(run: Run, item: Item, pending: Words) -> int:
    """Moves those that start next to the front, and returns their number."""
    cycle, item.held = _next_grant(run, item, pending), -1
    if not item.pending or (item.resting and _is_too_early(run, item, cycle)):
        return 0
    collective = run.collectives
    while collective[0] and cycle > item.released:
        if has_arrived(run, item, collective[0]) and run.enabled <= cycle:
            item.held = cycle
            return 0
        collective = Words(collective + 8)
    granted = 0
    for position in range(item.pending):
        actor = Actor(pending[position])
        if _earliest_start(run, item, actor) <= cycle:
            port = Port(item + actor.site.port)
            port.cycle, port.started, actor.enabled = cycle, 1 + port.started * (port.cycle == cycle), cycle
            libc.memmove(pending + 8 * granted + 8, pending + 8 * granted, 8 * (position - granted))
            pending[granted], granted = actor, granted + 1
    return granted


@native
def fire_round(run: Run, item: Item) -> int:
    """A race counts for more than a fault, and undoes the count of them all."""
    pending, logged, outcome = Words(item + run.pending), run.log_end, 0
    count = _grant(run, item, pending) if run.ports else item.pending
    for position in range(count):
        actor = Actor(pending[position])
        actor.status = fire_access(run, item, actor, actor.enabled)
        if actor.status > Status.FAULT:
            run.log_end = logged
            return actor.status
    for position in range(count):
        actor = Actor(pending[position])
        actor.is_pending = False
        if actor.status == Status.OK:
            actor.firings += 1
            run.steps_left -= 1
            wake(item, actor)
        elif actor.status == Status.FAULT:
            outcome = Status.FAULT
    item.pending -= count
    libc.memmove(pending, pending + 8 * count, 8 * item.pending)
    return outcome
