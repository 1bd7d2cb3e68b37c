"""Barriers and shuffles. `offset` is that of one such op in each item, and a group is a range of members."""

from enum import IntEnum

from loomlog.backend.simulator.native.runtime.causality import drop, join, share
from loomlog.backend.simulator.native.runtime.queues import front, give_some, is_enabled, log_firing, take_all
from loomlog.backend.simulator.native.runtime.state import QUEUE, Actor, Item, Kind, Past, Queue, Run, Status
from loomlog.datalog.machine.subset import call, inline, native

_WORD = (1 << 32) - 1


class Mode(IntEnum):
    """The `value` of a shuffle's actor."""

    XOR = 0
    DOWN = 1
    UP = 2
    IDX = 3


@inline
def item_at(run: Run, member: int) -> Item:
    return Item(run.items + member * run.item_size)


@inline
def run_next(run: Run, item: Item) -> None:
    """In the workgroup's next turn."""
    if not item.is_running:
        item.is_running, run.upcoming[run.upcoming_count] = True, item
        run.upcoming_count += 1


@inline
def flush_full_log(run: Run) -> None:
    if run.log_end > run.log_limit:
        call(run.host, 0, 0)


@inline
def has_arrived(run: Run, item: Item, offset: int) -> int:
    return False if Actor(item + offset).is_resting else is_enabled(run, item, Actor(item + offset))


@inline
def _operand(item: Item, offset: int, position: int) -> int:
    return front(Queue(item + Actor(item + offset).first_input + position * QUEUE)).payload


@inline
def _exchange(run: Run, offset: int, first: int, end: int) -> int:
    """Leaves the two results of each member in its `limit` and `step`. Returns whether all their lanes are there."""
    lane = first % run.subgroup_size
    for member in range(first, end):
        item = item_at(run, member)
        actor, distance, width = Actor(item + offset), _operand(item, offset, 1), _operand(item, offset, 2)
        own = member - first
        if actor.value == Mode.XOR:
            source = (lane + own ^ distance) - lane & _WORD
        elif actor.value == Mode.IDX:
            source = distance
        else:
            source = (own + distance if actor.value == Mode.DOWN else own - distance) & _WORD
        if source < width and source >= end - first:
            return False
        giver = item_at(run, first + source) if source < width else item
        actor.limit, actor.step = _operand(giver, offset, 0), source < width
    return True


@inline
def _fire_together(run: Run, offset: int, first: int, end: int, cycle: int) -> int:
    is_barrier, gathered = Actor(run.items + offset).kind == Kind.BARRIER, Past(0)
    for member in range(first, end):
        item = item_at(run, member)
        Actor(item + offset).firings += 1
        if is_barrier:
            gathered = join(run, gathered, share(front(Queue(item + Actor(item + offset).first_input)).past))
    if not is_barrier and not _exchange(run, offset, first, end):
        return Status.FAULT
    for member in range(first, end):
        item = item_at(run, member)
        actor = Actor(item + offset)
        is_enabled(run, item, actor)
        past = take_all(run, item, actor, cycle)
        if is_barrier:
            drop(run, past)
            past = share(gathered)
        run.values[0], run.values[1] = actor.limit, actor.step
        give_some(run, item, actor, 0, actor.results, past)
        log_firing(run, item, actor, -1)
        run_next(run, item)
    drop(run, gathered)
    run.steps_left -= end - first
    flush_full_log(run)
    return Status.OK


@native
def fire_complete_groups(run: Run, offset: int) -> int:
    leader = 0
    while leader < run.group_size:
        item, first, end = item_at(run, leader), 0, run.group_size
        if not has_arrived(run, item, offset):
            if Actor(item + offset).kind == Kind.BARRIER:
                break
            leader += 1
            continue
        run.culprit, run.actor = item, Actor(item + offset)
        if run.actor.kind == Kind.SHUFFLE:
            width, lane = _operand(item, offset, 2), leader % run.subgroup_size
            if not width or width > run.subgroup_size:
                return Status.FAULT
            first = leader - lane % width
            end = min(min(first + width, leader - lane + run.subgroup_size), end)
        cycle, member = 0, first
        while member < end and has_arrived(run, item_at(run, member), offset):
            cycle, member = max(cycle, run.enabled), member + 1
        if member == end and _fire_together(run, offset, first, end, cycle):
            return Status.FAULT
        leader = end
    return Status.OK
