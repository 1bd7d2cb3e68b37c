"""The firing rules of the ops that do not touch memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any

from xdsl.ir import Operation, SSAValue

from loomlog import dialect
from loomlog.backend.invocation.scalars import Number, Scalar
from loomlog.backend.simulator.arithmetic import Function, comparison, on_integers
from loomlog.backend.simulator.causality import NOTHING, Past, join

Token = tuple[Any, int, Past]  # the payload, the cycle from which it is there, and what it comes after
Queue = deque[Token]


class Wire:
    """A value. Each of its uses has a queue of its own."""

    __slots__ = ("queues", "users")

    def __init__(self) -> None:
        self.queues: list[Queue] = []
        self.users: list[Actor] = []


class Actor:
    latency = 0

    def __init__(self, op: Operation) -> None:
        self.op = op
        self.operands: list[SSAValue] = []  # those that carry tokens
        self.inputs: list[Queue] = []
        self.outputs: list[Wire] = []
        self.claims: list[tuple[int, int]] = []  # an input, and the extent that it is said to be below
        self.woken: dict[Actor, None] = {}
        self.cycle = -1
        self.firings = 0
        self.past = NOTHING

    def fire(self) -> bool:
        """Fires once, if it can."""
        raise NotImplementedError

    @property
    def is_reset(self) -> bool:
        return True

    def needs(self) -> Sequence[Queue]:
        """The inputs that its next firing takes a token from."""
        return self.inputs

    def has_tokens(self) -> bool:
        """Whether `fire` would. An op without inputs fires once."""
        return all(self.needs()) if self.inputs else self.cycle < 0

    def gives(self) -> Sequence[int]:
        """The result of each token that its next firing gives, once it has those that it takes."""
        return range(len(self.outputs))

    def choice(self) -> int:
        """The selector or phase of that firing, or else -1."""
        return -1

    def take(self, queues: Sequence[Queue], past: Past = NOTHING) -> list[Any]:
        cycle, payloads = self.cycle + 1, []
        for queue in queues:
            payload, ready, cause = queue.popleft()
            payloads.append(payload)
            if ready > cycle:
                cycle = ready
            if cause is not past and cause is not NOTHING:
                past = join(past, cause)
        self.cycle, self.past = cycle, past
        for position, extent in self.claims:
            if payloads[position] >= extent:
                raise SubscriptError(payloads[position], extent)
        return payloads

    def give(self, result: int, payload: Any) -> None:
        token, wire = (payload, self.cycle + self.latency, self.past), self.outputs[result]
        for queue in wire.queues:
            queue.append(token)
        for user in wire.users:
            self.woken[user] = None


class SubscriptError(Exception):
    def __init__(self, subscript: int, extent: int) -> None:
        self.subscript, self.extent = subscript, extent


class Compute(Actor):
    def __init__(self, op: Operation, function: Function) -> None:
        super().__init__(op)
        self._function = function

    def fire(self) -> bool:
        if not all(self.inputs):
            return False
        result = self._function(*self.take(self.inputs))
        if len(self.outputs) == 1:
            self.give(0, result)
        else:
            for position, payload in enumerate(result):
                self.give(position, payload)
        return True


class Constant(Actor):
    """With no operand, it fires once per invocation."""

    def __init__(self, op: Operation, value: Number) -> None:
        super().__init__(op)
        self.value = value

    def fire(self) -> bool:
        if not (self.inputs[0] if self.inputs else self.cycle < 0):
            return False
        self.take(self.inputs)
        self.give(0, self.value)
        return True


class Sync(Actor):
    def fire(self) -> bool:
        if not all(self.inputs) or (not self.inputs and self.cycle >= 0):
            return False
        for position, payload in enumerate(self.take(self.inputs)):
            if self.outputs[position].queues:
                self.give(position, payload)
        return True


def _lane(selector: int, lanes: int) -> int:
    if selector >= lanes:
        raise ArithmeticError(f"selects lane {selector}, but has only {lanes} lanes")
    return selector


class Mux(Actor):
    def needs(self) -> Sequence[Queue]:
        selector = self.inputs[0]
        return (selector, self.inputs[1 + _lane(selector[0][0], len(self.inputs) - 1)]) if selector else (selector,)

    def choice(self) -> int:
        return int(self.inputs[0][0][0])

    def fire(self) -> bool:
        needed = self.needs()
        if not needed[-1]:
            return False
        self.give(0, self.take(needed)[1])
        return True


class Demux(Actor):
    def gives(self) -> Sequence[int]:
        return (_lane(self.choice(), len(self.outputs)),)

    def choice(self) -> int:
        return int(self.inputs[0][0][0])

    def fire(self) -> bool:
        if not (self.inputs[0] and self.inputs[1]):
            return False
        selector, payload = self.take(self.inputs)
        self.give(_lane(selector, len(self.outputs)), payload)
        return True


class Stateful(Actor):
    active = False

    @property
    def is_reset(self) -> bool:
        return not self.active


class _Repeating(Stateful):
    def gives(self) -> Sequence[int]:
        return (0,) if self.choice() else ()

    def choice(self) -> int:
        return int(self.inputs[0][0][0]) if self.active else -1


class Carry(_Repeating):
    def needs(self) -> Sequence[Queue]:
        phase, init, following = self.inputs
        return (init,) if not self.active else (phase, following) if phase and phase[0][0] else (phase,)

    def fire(self) -> bool:
        needed = self.needs()
        if not needed[-1]:
            return False
        payloads = self.take(needed)
        self.active = not self.active or len(payloads) == 2
        if self.active:
            self.give(0, payloads[-1])
        return True


class Invariant(_Repeating):
    held: tuple[Any, Past]

    def needs(self) -> Sequence[Queue]:
        return self.inputs[:1] if self.active else self.inputs[1:]

    def fire(self) -> bool:
        needed = self.needs()
        if not needed[0]:
            return False
        if self.active:
            self.active = bool(self.take(needed, self.held[1])[0])
        else:
            self.held, self.active = (self.take(needed)[0], self.past), True
        if self.active:
            self.give(0, self.held[0])
        return True


class Gate(Stateful):
    def gives(self) -> Sequence[int]:
        return (0,) * self.active + (1,) * self.choice()

    def choice(self) -> int:
        return int(self.inputs[0][0][0])

    def fire(self) -> bool:
        if not all(self.inputs):
            return False
        phase, payload = self.take(self.inputs)
        if self.active:
            self.give(0, phase)
        if phase:
            self.give(1, payload)
        self.active = bool(phase)
        return True


class Stream(Stateful):
    def __init__(self, op: dialect.StreamOp, counter: Scalar) -> None:
        super().__init__(op)
        names = {"sdiv": "divsi", "udiv": "divui", "ashr": "shrsi", "lshr": "shrui"}
        self._advance = on_integers(names.get(op.step_name, f"{op.step_name}i"), counter)
        self._holds = comparison(op.predicate_name, counter)
        self._shift_limit = counter.bits if op.step_name in ("shl", "ashr", "lshr") else None
        self.current = self.limit = self.step = 0

    def needs(self) -> Sequence[Queue]:
        return () if self.active else self.inputs

    def gives(self) -> Sequence[int]:
        return (0, 1) if self.choice() else (1,)

    def choice(self) -> int:
        current, limit = (self.current, self.limit) if self.active else (queue[0][0] for queue in self.inputs[:2])
        return int(self._holds(current, limit))

    def fire(self) -> bool:
        if self.active:
            self.cycle += 1
        elif all(self.inputs):
            self.current, self.limit, self.step = self.take(self.inputs)
        else:
            return False
        self.active = bool(self._holds(self.current, self.limit))
        if self.active:
            if self._shift_limit and self.step >= self._shift_limit:
                raise ArithmeticError(f"shifts by {self.step}, but has only {self._shift_limit} bits")
            current, self.current = self.current, self._advance(self.current, self.step)
            self.give(0, current)
        self.give(1, int(self.active))
        return True


ROUTING: dict[type[Operation], type[Actor]] = {
    dialect.SyncOp: Sync,
    dialect.MuxOp: Mux,
    dialect.DemuxOp: Demux,
    dialect.CarryOp: Carry,
    dialect.InvariantOp: Invariant,
    dialect.GateOp: Gate,
}
