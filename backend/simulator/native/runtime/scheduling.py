"""Runs a workgroup, in one of two orders.

One has the plain simulator's epochs, on which the counts of a failed run depend. In the other, an op fires for
as long as it can, and rests when one of its queues is long. That capacity grows only if nothing else can fire, as in
Parks's scheduling of process networks, so a loop's counter cannot fill memory by running ahead.
"""

from loomlog.backend.simulator.native.runtime.causality import drop
from loomlog.backend.simulator.native.runtime.collectives import (
    fire_complete_groups,
    flush_full_log,
    has_arrived,
    item_at,
    run_next,
)
from loomlog.backend.simulator.native.runtime.firing import fire
from loomlog.backend.simulator.native.runtime.queues import empty_queues, end_rests, front, push, rest
from loomlog.backend.simulator.native.runtime.rounds import NEVER, fire_round
from loomlog.backend.simulator.native.runtime.state import (
    ACTOR,
    QUEUE,
    Actor,
    Item,
    Kind,
    Past,
    Queue,
    Run,
    Status,
    Storage,
)
from loomlog.backend.simulator.native.runtime.storage import forget
from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import inline, native
from loomlog.datalog.runtime import libc

COMPLETE, HAS_LEFTOVERS, INCOMPLETE = range(3)


@native
def _fire_woken(run: Run, item: Item) -> int:
    while item.first_woken:
        actor = Actor(item.first_woken)
        item.first_woken = actor.next
        if not actor.next:
            item.last_woken = item
        if run.by_rounds and actor.kind == Kind.ACCESS:
            if not actor.is_pending:
                actor.is_pending, Words(item + run.pending)[item.pending] = True, actor
                item.pending += 1
        else:
            while not actor.is_resting:
                status = fire(run, item, actor)
                if status == Status.WAITS:
                    break
                if status:
                    actor.status = status
                    return status
                actor.firings += 1
                run.steps_left -= 1
                flush_full_log(run)
                if run.stop:
                    return Status.STOPPED
                if not run.is_in_order:
                    if run.steps_left < 0:
                        return Status.LIMIT
                elif not actor.firings % run.epoch:
                    rest(item, actor)
        actor.is_woken = actor.is_resting
    return Status.OK


@inline
def _advance(run: Run, item: Item) -> int:
    """One epoch, or else until it must wait."""
    if not run.by_rounds:
        return _fire_woken(run, item)
    if run.is_in_order:
        end_rests(run, item)
    while True:
        status = _fire_woken(run, item)
        if not status:
            status = fire_round(run, item)
        flush_full_log(run)
        if status or run.stop:
            return status if status else Status.STOPPED
        if run.steps_left < 0:
            return Status.LIMIT
        if not item.first_woken:
            return Status.OK


@inline
def _unblock(run: Run) -> None:
    """Nothing can fire. Lets the ops that rest go on, or else the earliest accesses that are held."""
    cycle = NEVER
    for member in range(run.group_size):
        item = item_at(run, member)
        if item.resting:
            end_rests(run, item)
            run_next(run, item)
        elif item.held >= 0:
            cycle = min(cycle, item.held)
    if run.upcoming_count:
        run.capacity *= 2
        return
    for member in range(run.group_size):
        item = item_at(run, member)
        if item.held == cycle:
            item.released = cycle
            run_next(run, item)


@inline
def _start(run: Run, item: Item, member: int) -> None:
    """What the item of the workgroup before has left is freed first."""
    if run.first_item:
        empty_queues(run, item)
        for actor in range(item + run.actors, item + run.actors_end, ACTOR):
            drop(run, Actor(actor).past)
        storage = run.storages
        while storage[0]:
            forget(run, Storage(item + storage[0]))
            storage = Words(storage + 8)
    libc.memmove(item, run.image, run.item_size)
    item.member, item.last_woken, feed = member, item, run.feeds
    while feed[0]:
        push(run, Queue(item + feed[0]), feed[1], 0, 0, Past(0))
        feed = Words(feed + 16)
    end_rests(run, item)
    run_next(run, item)


@inline
def _take_turns(run: Run) -> int:
    while run.upcoming_count:
        count, run.upcoming_count, run.running, run.upcoming = run.upcoming_count, 0, run.upcoming, run.running
        for position in range(count):
            item = Item(run.running[position])
            run.culprit, item.is_running = item, False
            status = _advance(run, item)
            if status:
                return status
            if item.resting and run.is_in_order:
                run_next(run, item)
        collective = run.collectives
        while collective[0]:
            if fire_complete_groups(run, collective[0]):
                return Status.FAULT
            collective = Words(collective + 8)
        if not run.upcoming_count:
            _unblock(run)
    return Status.OK


@native
def run_workgroup(run: Run) -> int:
    for position in range(run.group_size):
        _start(run, item_at(run, run.order[position]), run.order[position])
    status = _take_turns(run)
    for member in range(run.group_size):
        item = item_at(run, member)
        for actor in range(item + run.actors, item + run.actors_end, ACTOR):
            run.firings[Actor(actor).number] += Actor(actor).firings
    return status


@inline
def _ending(run: Run, item: Item) -> int:
    ending, collective = COMPLETE, run.collectives
    while collective[0]:
        if has_arrived(run, item, collective[0]):
            return INCOMPLETE
        collective = Words(collective + 8)
    for address in range(item + run.queues, item + run.queues_end, QUEUE):
        queue = Queue(address)
        if queue.is_drained:
            continue
        if queue.is_result:
            if queue.head == queue.tail:
                return INCOMPLETE
            run.cycles = max(run.cycles, front(queue).cycle)
        if queue.tail - queue.head > queue.is_result:
            ending = HAS_LEFTOVERS
    for actor in range(item + run.actors, item + run.actors_end, ACTOR):
        if Actor(actor).is_active:
            ending = HAS_LEFTOVERS
    return ending


@native
def worst_ending(run: Run) -> int:
    """Of the items of a workgroup in which nothing can fire. It also notes their cycles."""
    worst = COMPLETE
    for member in range(run.group_size):
        worst = max(worst, _ending(run, item_at(run, member)))
    return worst
