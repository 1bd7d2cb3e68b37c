"""Taking and giving tokens, when a firing may do so, and the record of it."""

from loomlog.backend.simulator.native.runtime.causality import drop, join, share
from loomlog.backend.simulator.native.runtime.pool import allocate, release
from loomlog.backend.simulator.native.runtime.state import (
    ACTOR,
    FIRST_MASK,
    QUEUE,
    RECORD,
    TOKEN,
    Actor,
    Item,
    Kind,
    Past,
    Queue,
    Record,
    Run,
    Token,
)
from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import below, inline, native


@inline
def token_at(queue: Queue, number: int) -> Token:
    return Token(queue + queue.ring + (number & queue.mask) * TOKEN)


@inline
def front(queue: Queue) -> Token:
    return token_at(queue, queue.head)


@inline
def lacks_token(actor: Actor, queue: Queue) -> int:
    if queue.head != queue.tail:
        return False
    actor.awaited = queue.producer
    return True


@inline
def wake(item: Item, actor: Actor) -> None:
    if not actor.is_woken:
        actor.is_woken, actor.next = True, 0
        Words(item.last_woken)[0], item.last_woken = actor, actor


@inline
def end_rest(item: Item, actor: Actor) -> None:
    if actor.is_resting:
        actor.is_resting, actor.is_woken = False, actor.kind >= Kind.BARRIER
        item.resting -= 1
        wake(item, actor)


@native
def end_rests(run: Run, item: Item) -> None:
    for actor in range(item + run.actors, item + run.actors_end if item.resting else 0, ACTOR):
        end_rest(item, Actor(actor))


@inline
def has_all_tokens(run: Run, item: Item, actor: Actor) -> int:
    """If so, their payloads are in `run.values`. An op without inputs fires once."""
    value = run.values
    for address in range(item + actor.first_input, item + actor.last_input + 1, QUEUE):
        if lacks_token(actor, Queue(address)):
            return False
        value[0], value = front(Queue(address)).payload, Words(value + 8)
    return True if value != run.values else actor.cycle < 0


@inline
def breaks_claim(run: Run, actor: Actor) -> int:
    claim = actor.claims
    while claim and claim[0] >= 0:
        if not below(run.values[claim[0]], claim[1]):
            return True
        claim = Words(claim + 16)
    return False


@native
def time_arrival(run: Run, actor: Actor, first: int, last: int, stride: int) -> None:
    """Sets `ready` and `token`, for a firing that takes from these queues."""
    ready, token = actor.cycle + 1, -1
    for address in range(first, last + 1, abs(stride)):
        arrival = front(Queue(address)).cycle
        if arrival > ready or (arrival == ready and token < 0):
            ready, token = arrival, Queue(address).number
    run.ready, run.token = ready, token


@native
def time_room(run: Run, item: Item, actor: Actor, low: int, high: int) -> int:
    """Whether there is room for these results. If so, it sets `enabled` and `room`."""
    enabled, room = run.ready, -1
    for target in range(actor.targets[low], actor.targets[high], 8):
        queue = Queue(item + Words(target)[0])
        leaving = queue.tail - queue.depth
        if queue.depth and leaving >= queue.oldest:
            if leaving >= queue.head and not queue.is_drained:
                queue.wake_at, actor.awaited = queue.depth - 1, queue.consumer
                return False
            cycle = token_at(queue, leaving).cycle + 1
            if cycle > enabled or (cycle == enabled and queue.number < room):
                enabled, room = cycle, queue.number
    run.enabled, run.room = enabled, room
    return True


@native
def is_enabled(run: Run, item: Item, actor: Actor) -> int:
    """For an op that takes from all its inputs and gives all its results."""
    if not has_all_tokens(run, item, actor):
        return False
    time_arrival(run, actor, item + actor.first_input, item + actor.last_input, QUEUE)
    return time_room(run, item, actor, 0, actor.results)


@native
def resume_producer(run: Run, item: Item, queue: Queue) -> None:
    producer, queue.wake_at = Actor(item + queue.producer), -1
    if not run.is_in_order:
        end_rest(item, producer)
    wake(item, producer)


@inline
def take(run: Run, item: Item, actor: Actor, first: int, last: int, stride: int, earliest: int) -> Past:
    """Starts a firing, and returns its past. If a queue is bounded, `earliest` must be the very cycle."""
    cycle, past = max(earliest, actor.cycle + 1), share(actor.past)
    for address in range(first, last + 1, abs(stride)):
        queue = Queue(address)
        token, head = front(queue), queue.head + 1
        cycle, past, queue.head = max(cycle, token.cycle), join(run, past, token.past), head
        if queue.depth:
            token.cycle = earliest
        else:
            queue.oldest = head
        if queue.tail - head <= queue.wake_at:
            resume_producer(run, item, queue)
    actor.cycle = cycle
    return past


@inline
def _release_ring(run: Run, queue: Queue) -> None:
    if queue.mask != FIRST_MASK:
        release(run, queue + queue.ring, (queue.mask + 1) * TOKEN)


@native
def make_space(run: Run, queue: Queue, cycle: int) -> int:
    """Forgets the taken tokens that cannot hold up a firing after `cycle`, or else doubles the ring."""
    while queue.oldest < queue.head and (
        queue.oldest <= queue.tail - queue.depth or token_at(queue, queue.oldest).cycle <= cycle
    ):
        queue.oldest += 1
    if queue.tail - queue.oldest <= queue.mask:
        return True
    mask = 2 * queue.mask + 1
    ring = allocate(run, (mask + 1) * TOKEN)
    if not ring:
        return False
    for number in range(queue.oldest, queue.tail):
        old, new = token_at(queue, number), Token(ring + (number & mask) * TOKEN)
        new.payload, new.cycle, new.past = old.payload, old.cycle, old.past
    _release_ring(run, queue)
    queue.ring, queue.mask = ring - queue, mask
    return True


@inline
def push(run: Run, queue: Queue, payload: int, start: int, arrival: int, past: Past) -> None:
    if queue.tail - queue.oldest <= queue.mask or make_space(run, queue, start):
        token = token_at(queue, queue.tail)
        token.payload, token.cycle, token.past = payload, arrival, share(past)
        queue.tail += 1


@inline
def rest(item: Item, actor: Actor) -> None:
    if not actor.is_resting:
        item.earliest_resting = min(item.earliest_resting, actor.cycle) if item.resting else actor.cycle
        actor.is_resting = True
        item.resting += 1


@inline
def give(run: Run, item: Item, actor: Actor, low: int, high: int, past: Past) -> None:
    """These results, from `run.values`. It takes over a reference to `past`."""
    start = actor.cycle
    arrival = start + actor.latency
    for result in range(low, high):
        payload = run.values[result]
        for target in range(actor.targets[result], actor.targets[result + 1], 8):
            queue = Queue(item + Words(target)[0])
            length = queue.tail - queue.head
            push(run, queue, payload, start, arrival, past)
            if queue.is_result:
                continue
            if not length or run.is_in_order:
                wake(item, Actor(item + queue.consumer))
            elif length >= run.capacity and not (run.by_rounds and actor.kind >= Kind.ACCESS):
                queue.wake_at = run.capacity >> 1
                rest(item, actor)
    drop(run, past)


@native
def take_all(run: Run, item: Item, actor: Actor, earliest: int) -> Past:
    return take(run, item, actor, item + actor.first_input, item + actor.last_input, QUEUE, earliest)


@native
def give_some(run: Run, item: Item, actor: Actor, low: int, high: int, past: Past) -> None:
    """`give`, for the callers that need no copy of their own."""
    give(run, item, actor, low, high, past)


@inline
def log_firing(run: Run, item: Item, actor: Actor, lane: int) -> None:
    if run.log:
        record = Record(run.log_end)
        record.start, record.enabled, record.ready, record.lane = actor.cycle, run.enabled, run.ready, lane
        record.item_and_op = run.first_item + item.member | actor.number << 32
        record.token_and_room = run.token & 0xFFFF_FFFF | run.room << 32
        run.log_end += RECORD


@native
def empty_queues(run: Run, item: Item) -> None:
    for address in range(item + run.queues, item + run.queues_end, QUEUE):
        queue = Queue(address)
        for number in range(queue.head, queue.tail):
            drop(run, token_at(queue, number).past)
        _release_ring(run, queue)
