"""The ops in which work-items wait for each other. Their workgroup fires them, not the work-item."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add, sub, xor

from xdsl.ir import Operation

from loomlog.backend.invocation import faults
from loomlog.backend.invocation.launch import Launch
from loomlog.backend.simulator.actors import Actor
from loomlog.backend.simulator.causality import Site, Write, after_write, join
from loomlog.backend.simulator.deadlocks import no_room
from loomlog.backend.simulator.flow import Flow
from loomlog.frontend.mlir.extensions.gpu import Mode, ShuffleOp

_SOURCES = {Mode.XOR: xor, Mode.DOWN: add, Mode.UP: sub, Mode.IDX: add}
_WORD = 2**32


class Collective(Actor):
    """`everyone` is always the actors of one op, for each work-item of the workgroup in turn."""

    flow: Flow | None = None

    def __init__(self, op: Operation, item: int, launch: Launch) -> None:
        super().__init__(op)
        self.item, self._launch = item, launch

    def fire(self) -> bool:
        return False

    @property
    def has_arrived(self) -> bool:
        return bool(self.flow.plan(self)) if self.flow else all(self.inputs)

    def group(self) -> slice:
        """The members of the workgroup that it waits for, once it has arrived."""
        raise NotImplementedError

    def fire_together(self, group: Sequence["Collective"], numbers: Iterator[int]) -> None:
        raise NotImplementedError

    @staticmethod
    def _take_together(group: Sequence["Collective"]) -> list[list[int]]:
        payloads = [member.take(member.inputs) for member in group]
        cycle = max(member.cycle for member in group)
        for member in group:
            member.cycle = cycle
            member.firings += 1
        return payloads


class Barrier(Collective):
    def group(self) -> slice:
        return slice(0, None)

    def fire_together(self, group: Sequence[Collective], numbers: Iterator[int]) -> None:
        self._take_together(group)
        # As a write of its own, it absorbs the reads before it once, and not once for each work-item.
        own = Write(id(numbers), next(numbers), Site(self.op, self.item))
        past = after_write(reduce(join, (member.past for member in group)), own)
        for member in group:
            member.past = past
            member.give(0, 0)


class Shuffle(Collective):
    def group(self) -> slice:
        size, width = self._launch.subgroup_size, self.inputs[2][0][0]
        if not 0 < width <= size:
            raise faults.bad_width(self.op, width, size)
        member = self.item % self._launch.group_size
        first = member - member % size % width
        return slice(first, min(first + width, member - member % size + size))

    def fire_together(self, group: Sequence[Collective], numbers: Iterator[int]) -> None:
        assert isinstance(self.op, ShuffleOp)
        mode, payloads = self.op.mode, self._take_together(group)
        first = group[0].item % self._launch.group_size % self._launch.subgroup_size
        for own, (member, (_, offset, width)) in enumerate(zip(group, payloads, strict=True)):
            source = (_SOURCES[mode](first if mode == Mode.IDX else first + own, offset) - first) % _WORD
            if len(group) <= source < width:
                raise faults.absent_lane(self.op, first + source)
            member.give(0, payloads[source if source < width else own][0])
            member.give(1, int(source < width))


def _fire_group(group: Sequence[Collective], numbers: Iterator[int]) -> None:
    plans = [(member, member.flow, plan) for member in group if member.flow and (plan := member.flow.prepare(member))]
    group[0].fire_together(group, numbers)
    for member, flow, plan in plans:
        flow.account(member, plan)


def fire_complete_groups(everyone: Sequence[Collective], numbers: Iterator[int]) -> list[int]:
    """Fires each group that is complete, and returns its members."""
    members, first = list[int](), 0
    while first < len(everyone):
        leader = everyone[first]
        group = everyone[leader.group()] if leader.has_arrived else [leader]
        if all(member.has_arrived for member in group):
            _fire_group(group, numbers)
            members += [member.item for member in group]
        first = group[-1].item - everyone[0].item + 1
    return members


def require_nobody_waits(everyone: Sequence[Collective], launch: Launch) -> None:
    for waiting in everyone:
        if waiting.has_arrived:
            absent = next(member for member in everyone[waiting.group()] if not member.has_arrived)
            error = absent.flow and no_room(absent, absent.flow)
            raise error or faults.divergent(waiting.op, launch, waiting.item, absent.item)
