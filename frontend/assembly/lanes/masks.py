"""Lane masks as one truth for each work-item, with the identities by which structured control flow rejoins.

Truths form a tree, in which a child holds in no lane where its parent does not.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loomlog.frontend.assembly.lanes.values import Node, Values

_DEEPEST = 64  # of the tree, so that a walk up it takes constant time
_STEPS = 6  # how deep into its operands a mask is followed
_REWRITES = 40  # of one union
_LOGIC = ("mask", "union", "toggle")


class Edges(NamedTuple):
    """Of a phi. Its parts come from the blocks `before`, of which the first is outside any loop that `block` starts."""

    block: int
    before: Sequence[int]


class Masks(Values):
    def __init__(self, wave_size: int) -> None:
        super().__init__()
        self.wave_size = wave_size
        self.flat_id = self.input("flat id", 0, 10, varies=True)
        self.lane = self.field(self.flat_id, 0, wave_size.bit_length() - 1)
        x, y, z = (self.input("workgroup size", axis, 16) for axis in range(3))
        items = self.operate("product", 32, self.operate("product", 32, x, y), z)
        self.launched = self.exec = self.operate("less", 32, self.flat_id, items)
        self._parents: dict[Node, tuple[Node, int]] = {}  # and the depth
        self._opposites = {self.false: self.true, self.true: self.false}
        self._truths: dict[Node, Node] = {}
        self._unfilled: dict[Node, Sequence[Node]] = {}  # the phis of the registers that a phi of truths stands for
        self._filling = 0  # to fill one phi may take others, without end
        self._assumed: dict[frozenset[Node], Node] = {}

    def parent(self, truth: Node) -> Node:
        return self._parents[truth][0] if truth in self._parents else self.true

    def _depth(self, truth: Node) -> int:
        return self._parents[truth][1] if truth in self._parents else int(truth is not self.true)

    def nest(self, truth: Node, parent: Node) -> Node:
        if truth not in self._parents:
            parent = parent if self._depth(parent) < _DEEPEST else self.parent(parent)
            self._parents[truth] = parent, self._depth(parent) + 1
        return truth

    def is_inside(self, inner: Node, outer: Node) -> bool:
        if inner is outer or outer is self.true or inner is self.false:
            return True
        while found := self._parents.get(inner):
            if found[0] is outer or (inner.kind == "mask" and outer in inner.parts):
                return True
            inner = found[0]
        return False

    def around(self, truths: Sequence[Node]) -> Node:
        """Their nearest common ancestor."""
        common, *others = [each for each in truths if each is not self.false] or [self.true]
        for other in others:
            while not self.is_inside(other, common):
                common = self.parent(common)
        return common

    def logic(self, operator: str, left: Node, right: Node) -> Node:
        if operator == "mask":
            return self.both(left, right)
        return self._either(left, right, iter(range(_REWRITES))) if operator == "union" else self._one_of(left, right)

    def negation(self, truth: Node) -> Node:
        if (opposite := self._opposites.get(truth)) is None:
            opposite = self._opposites[truth] = self.operation("toggle", 1, truth, self.true)
            self._opposites[opposite] = truth
        return opposite

    def both(self, left: Node, right: Node) -> Node:
        if self.is_inside(left, right):
            return left
        if self.is_inside(right, left):
            return right
        if self._opposites.get(left) is right or self._opposites.get(self.launched) in (left, right):
            return self.false  # no work-item is outside the launch
        parent = max(left, right, key=lambda each: (self.is_inside(each, self.exec), self._depth(each)))
        return self.nest(self.operation("mask", 1, left, right), parent)

    def _one_of(self, left: Node, right: Node) -> Node:
        for outer, inner in (left, right), (right, left):
            if self.is_inside(inner, outer):
                return self.both(outer, self.negation(inner))
        return self.nest(self.operation("toggle", 1, left, right), self.around((left, right)))

    def _either(self, left: Node, right: Node, fuel: Iterator[int]) -> Node:
        if self.is_inside(left, right):
            return right
        if self.is_inside(right, left):
            return left
        has_fuel = next(fuel, None) is not None
        for one, other in ((left, right), (right, left)) if has_fuel else ():
            for kept, dropped in (one.parts, one.parts[::-1]) if _is_logic(one) and one.kind != "toggle" else ():
                covered = self._opposites.get(dropped) if one.kind == "mask" else dropped
                if covered and self.is_inside(covered, other):
                    return self._either(kept, other, fuel)
        if has_fuel and left.kind == right.kind == "phi" and (invariant := self._invariant(left, right, fuel)):
            return invariant
        return self.nest(self.operation("union", 1, left, right), self.around((left, right)))

    def _invariant(self, left: Node, right: Node, fuel: Iterator[int]) -> Node | None:
        """By induction, the lanes that are still in a loop and those that have left it are those that entered."""
        if (key := frozenset((left, right))) in self._assumed:
            return self._assumed[key]
        if left.detail != right.detail or not (self.fill(left) and self.fill(right)):
            return None
        first, *others = zip(left.parts, right.parts, strict=True)
        result = self._assumed[key] = self._either(*first, fuel)
        holds = all(self._either(*each, fuel) is result for each in others)
        del self._assumed[key]
        return result if holds else None

    def among_active(self, truth: Node, steps: int = _STEPS) -> Node:
        """A truth that is the same in the active lanes, and that may be known where exec is not."""
        if self.is_inside(self.exec, truth):
            return self.true
        if steps <= 0 or not _is_logic(truth):
            return truth
        left, right = (self.among_active(part, steps - 2) for part in truth.parts)
        return self.logic(truth.kind, left, right)

    def ballot(self, truth: Node) -> Node:
        if truth.value >= 0:
            return self.constant((truth.value << self.wave_size) - truth.value)
        node = self.operation("ballot", self.wave_size, truth, truth)
        node.varies = False
        return node

    def in_any_lane(self, truth: Node) -> Node:
        if truth is self.launched:
            return self.true
        factors = truth.parts if _is_logic(truth) and truth.kind == "mask" else [truth]
        rest = [part for part in factors if part is not self.launched]
        return rest[0] if len(rest) == 1 and not rest[0].varies else self.is_nonzero(self.ballot(truth))

    def of_lane(self, number: Node, lane: Node) -> Node:
        if not number.varies:
            return number
        node = self.operation("lane", 32 if number.bits <= 32 else 64, number, lane)
        node.varies = lane.varies
        return node

    def truth(self, number: Node, steps: int = _STEPS) -> Node:
        """Each lane's own bit of a scalar as wide as the wave."""
        if number.kind == "ballot":
            return number.parts[0]
        if (truth := self._truths.get(number)) is None:
            truth = self._truths[number] = self._new_truth(number, steps)
        return truth

    def _new_truth(self, number: Node, steps: int) -> Node:
        if number.value in (0, (1 << self.wave_size) - 1):
            return self.constant(number.value & 1)
        registers = (number,) if self.wave_size == 32 else self.known_halves(number) or ()
        if registers and all(each.kind == "phi" and each.detail == registers[0].detail for each in registers):
            phi = Node("phi", 1, (), True, -1, registers[0].detail)
            self._unfilled[phi] = registers
            return phi
        if steps and number.kind == "choice":
            condition, if_true, if_false = number.parts
            return self.choice(condition, self.truth(if_true, steps - 1), self.truth(if_false, steps - 1))
        if steps and number.kind in _LOGIC and number.detail == self.wave_size:
            left, right = (self.truth(part, steps - 1) for part in number.parts)
            return self.logic(number.kind, left, right)
        return self.field(self.operate("shift right", self.wave_size, number, self.lane), 0, 1)

    def fill(self, phi: Node) -> bool:
        """Gives a phi of truths its parts, unless its loop is still being read."""
        if (registers := self._unfilled.get(phi)) and registers[0].parts and self._filling < _STEPS:
            del self._unfilled[phi]
            self._filling += 1
            sources = zip(*(each.parts for each in registers), strict=True)
            phi.parts = [self.truth(self.joined(each[0], each[1]) if each[1:] else each[0]) for each in sources]
            self._filling -= 1
        return bool(phi.parts)


def _is_logic(truth: Node) -> bool:
    """Whether its parts are truths too, unlike those of `number & 1`."""
    return truth.kind in _LOGIC and truth.detail == 1
