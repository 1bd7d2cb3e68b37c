"""What the ops on vectors give. A vector's payload is all its bits, with lane 0 the lowest."""

from collections.abc import Sequence
from typing import Any

from loomlog.backend.invocation.scalars import Number, Scalar, Vector
from loomlog.backend.simulator.actors import Queue, Stateful
from loomlog.backend.simulator.arithmetic import Function
from loomlog.backend.simulator.causality import NOTHING
from loomlog.dialect.adapters import GroupingOp
from loomlog.frontend.mlir.extensions.vector import ExtractOp, PartOp, PickOp


def on_lanes(function: Function, operands: Sequence[Scalar], results: Sequence[Scalar]) -> Function:
    """Applies `function` to each lane. A scalar operand serves for all lanes."""
    count = results[0].lanes
    if not isinstance(results[0], Vector):
        return function

    def lifted(*payloads: Number) -> Any:
        columns = [type.split(each) * (count // type.lanes) for type, each in zip(operands, payloads, strict=True)]
        lanes = [*map(function, *columns)]
        if len(results) == 1:
            return results[0].join(lanes)
        return [type.join(column) for type, column in zip(results, zip(*lanes, strict=True), strict=True)]

    return lifted


def picking(op: PickOp, operands: Sequence[Scalar], result: Scalar) -> Function:
    picks = op.picks()

    def picked(*payloads: Number) -> Number:
        lanes = [lane for type, payload in zip(operands, payloads, strict=True) for lane in type.split(payload)]
        return result.join([lanes[pick] if pick >= 0 else result.lane.zero for pick in picks])

    return picked


def part(op: PartOp, operands: Sequence[Scalar], result: Scalar) -> Function:
    """A position outside the vector gives poison."""
    plain, position = len(op.plain_operands), op.listed
    whole = operands[plain - 1]
    assert isinstance(whole, Vector)
    extracts, strides, shape = isinstance(op, ExtractOp), op.strides, whole.shape

    def moved(*payloads: Number) -> Number:
        dynamic, lanes = iter(payloads[plain:]), whole.split(payloads[plain - 1])
        subscripts = [each if isinstance(each, int) else int(next(dynamic)) for each in position]
        if not all(0 <= subscript < size for subscript, size in zip(subscripts, shape, strict=False)):
            return result.zero
        first = sum(subscript * stride for subscript, stride in zip(subscripts, strides, strict=True))
        if extracts:
            return result.join(lanes[first : first + result.lanes])
        lanes[first : first + operands[0].lanes] = operands[0].split(payloads[0])
        return result.join(lanes)

    return moved


class _Grouping(Stateful):
    def __init__(self, op: GroupingOp, vector: Scalar) -> None:
        super().__init__(op)
        self._vector = vector

    def needs(self) -> Sequence[Queue]:
        phase = self.inputs[-1]
        return self.inputs if phase and phase[0][0] else (phase,)

    def choice(self) -> int:
        return int(self.inputs[-1][0][0])


class Parallelize(_Grouping):
    def __init__(self, op: GroupingOp, vector: Scalar) -> None:
        super().__init__(op, vector)
        self._group: list[Number] = []

    def gives(self) -> Sequence[int]:
        if self.choice():
            return (0, 1, 2) if len(self._group) + 1 == self._vector.lanes else ()
        return (0, 1, 2, 2) if self._group else (2,)

    def fire(self) -> bool:
        if not all(needed := self.needs()):
            return False
        *item, phase = self.take(needed, self.past if self._group else NOTHING)
        self._group += item
        self.active, count = bool(phase), len(self._group)
        if count == self._vector.lanes or (count and not phase):
            for position, payload in enumerate((self._vector.join(self._group), (1 << count) - 1, 1)):
                self.give(position, payload)
            self._group = []
        if not phase:
            self.give(2, 0)
        return True


class Serialize(_Grouping):
    def gives(self) -> Sequence[int]:
        return (0, 1) * int(self.inputs[1][0][0]).bit_count() if self.choice() else (1,)

    def fire(self) -> bool:
        if not all(needed := self.needs()):
            return False
        *group, phase = self.take(needed)
        self.active = bool(phase)
        for lane, item in enumerate(self._vector.split(group[0]) if phase else ()):
            if group[1] >> lane & 1:
                self.give(0, item)
                self.give(1, 1)
        if not phase:
            self.give(1, 0)
        return True
