"""Values with local value numbering: equal operations are one node, and constants and identities fold."""

from collections.abc import Callable, Sequence
from typing import Any

_COMMUTATIVE = frozenset(("sum", "product", "mask", "union", "toggle", "equal"))
_LOGIC = frozenset(("mask", "union", "toggle"))
_SHIFTS = frozenset(("shift left", "shift right", "signed shift right"))
_KEEPS_WITH_ZERO = _SHIFTS | {"sum", "difference", "union", "toggle"}
_COMPARISONS = frozenset(("equal", "less", "signed less", "float less"))
_UNSIGNED = {"signed less": "less", "signed shift right": "shift right"}


def _signed(number: int, width: int) -> int:
    return number - (number >> width - 1 << width)


_FOLDS: dict[str, Callable[[int, int, int], int]] = {
    "sum": lambda x, y, _: x + y,
    "difference": lambda x, y, _: x - y,
    "product": lambda x, y, _: x * y,
    "mask": lambda x, y, _: x & y,
    "union": lambda x, y, _: x | y,
    "toggle": lambda x, y, _: x ^ y,
    "shift left": lambda x, y, width: x << min(y, width),
    "shift right": lambda x, y, _: x >> y,
    "signed shift right": lambda x, y, width: _signed(x, width) >> y,
    "equal": lambda x, y, _: x == y,
    "less": lambda x, y, _: x < y,
    "signed less": lambda x, y, width: _signed(x, width) < _signed(y, width),
    "population count": lambda x, _, __: x.bit_count(),
}


class Node:
    """Its `kind` is an operator, or "constant", "input", "choice", "phi", "write" or "opaque"."""

    __slots__ = ("bits", "detail", "kind", "op", "parts", "value", "varies")

    def __init__(self, kind: str, bits: int, parts: Sequence["Node"], varies: bool, op: int, detail: Any) -> None:
        self.kind = kind
        self.bits = bits  # it fits in these
        self.parts = parts
        self.varies = varies  # it may differ between the lanes of a wave
        self.op = op
        self.detail = detail  # an operation's width, an input's name, a phi's edges, or a scope and a reason
        self.value = -1  # unless it is a constant


class Values:
    def __init__(self) -> None:
        self.op = -1  # the instruction that new values come from
        self._constants: dict[int, Node] = {}
        self._numbered: dict[tuple[Any, ...], Node] = {}
        self._halves: dict[int, dict[Node, tuple[Node, Node]]] = {16: {}, 32: {}}
        self._wholes: dict[tuple[Node, Node, int], Node] = {}
        self.false, self.true = self.constant(0), self.constant(1)

    def constant(self, value: int) -> Node:
        if (node := self._constants.get(value)) is None:
            node = self._constants[value] = Node("constant", value.bit_length(), (), False, -1, None)
            node.value = value
        return node

    def input(self, name: str, index: int, bits: int, *, varies: bool = False) -> Node:
        return self._numbered.setdefault((name, index), Node("input", bits, (), varies, -1, (name, index)))

    def opaque(self, bits: int, scope: str, reason: str, parts: Sequence[Node] = ()) -> Node:
        return Node("opaque", bits, parts, bool(parts) or scope != "work-item", self.op, (scope, reason))

    def assume(self, operator: str, width: int, left: Node, right: Node, result: Node) -> None:
        self._numbered[operator, width, left, right] = result

    def operate(self, operator: str, width: int, left: Node, right: Node) -> Node:
        if left.value >= 0:
            if right.value >= 0 and (fold := _FOLDS.get(operator)):
                return self.constant(fold(left.value, right.value, width) & (1 << width) - 1)
            if operator in _COMMUTATIVE:
                left, right = right, left
            elif left.value == 0 and operator in _SHIFTS:
                return left
        if left.bits <= 1 and right.bits <= 1 and operator in _LOGIC:
            return self.logic(operator, left, right)
        if operator in _UNSIGNED and left.bits < width and right.bits < width:
            operator = _UNSIGNED[operator]
        if right.value >= 0 and (simpler := self._with_constant(operator, width, left, right.value)):
            return simpler
        return self.operation(operator, width, left, right)

    def logic(self, operator: str, left: Node, right: Node) -> Node:
        """Of two truths."""
        return self.operation(operator, 1, left, right)

    def operation(self, operator: str, width: int, left: Node, right: Node) -> Node:
        """As it stands, with no folding."""
        key = operator, width, left, right
        if (node := self._numbered.get(key)) is None:
            bits, varies = min(_bits_of(operator, width, left, right), width), left.varies or right.varies
            node = self._numbered[key] = Node(operator, bits, (left, right), varies, self.op, width)
        return node

    def _with_constant(self, operator: str, width: int, left: Node, right: int) -> Node | None:
        if right == 0 and operator in _KEEPS_WITH_ZERO:
            return left
        if operator == "mask":
            if right == 0xFFFF and left in self._halves[16]:
                return self._halves[16][left][0]
            every = (1 << left.bits) - 1
            return left if right & every == every else None if right & every else self.false
        if operator == "shift right":
            if right in self._halves and left in self._halves[right]:
                return self._halves[right][left][1]
            return self.false if right >= left.bits else None
        if operator == "shift left" and right * 2 == width and left in self._halves.get(right, ()):
            return self.operate(operator, width, self._halves[right][left][0], self.constant(right))
        if operator == "product" and right <= 1:
            return left if right else self.false
        if operator == "less":
            return self.true if right >> left.bits else None if right else self.false
        if operator == "equal" and left.bits == 1 and right <= 1:
            return left if right else self.negation(left)
        return None

    def negation(self, truth: Node) -> Node:
        return self.operate("toggle", 1, truth, self.true)

    def is_nonzero(self, number: Node) -> Node:
        if number.bits <= 1:
            return number
        return self.negation(self.operate("equal", 32 if number.bits <= 32 else 64, number, self.false))

    def choice(self, condition: Node, if_true: Node, if_false: Node) -> Node:
        if condition.value >= 0 or if_true is if_false:
            return if_true if condition.value else if_false
        if if_true.value + if_false.value == 1 and if_true.value * if_false.value == 0:
            return condition if if_true.value else self.negation(condition)
        parts = condition, if_true, if_false
        if (node := self._numbered.get(parts)) is None:
            bits, varies = max(if_true.bits, if_false.bits), condition.varies or if_true.varies or if_false.varies
            node = self._numbered[parts] = Node("choice", bits, parts, varies, self.op, None)
        return node

    def field(self, number: Node, start: int, bits: int) -> Node:
        width = 32 if number.bits <= 32 else 64
        if start:
            number = self.operate("shift right", width, number, self.constant(start))
        return number if number.bits <= bits else self.operate("mask", width, number, self.constant((1 << bits) - 1))

    def shifted(self, number: Node, distance: int, width: int = 32) -> Node:
        return self.operate("shift left", width, number, self.constant(distance))

    def sign_extended(self, number: Node, bits: int, width: int) -> Node:
        if number.bits < bits or bits >= width:
            return number
        distance = width - bits
        return self.operate("signed shift right", width, self.shifted(number, distance, width), self.constant(distance))

    def inserted(self, word: Node, start: int, bits: int, part: Node) -> Node:
        """The 32 bits of `word`, with `part` in the place of some."""
        if bits == 16:
            other = self.field(word, 16 - start, 16)
            return self.joined(other, part, 16) if start else self.joined(part, other, 16)
        rest = self.operate("mask", 32, word, self.constant(0xFFFFFFFF ^ (1 << bits) - 1 << start))
        return self.operate("union", 32, rest, self.shifted(part, start))

    def joined(self, low: Node, high: Node, bits: int = 32) -> Node:
        """Of two halves that each have `bits`."""
        if (whole := self._wholes.get((low, high, bits))) is None:
            whole = self.operate("union", 2 * bits, low, self.shifted(high, bits, 2 * bits))
            self._wholes[low, high, bits] = whole
            if whole is not low:
                self._halves[bits].setdefault(whole, (low, high))
        return whole

    def known_halves(self, whole: Node) -> tuple[Node, Node] | None:
        return self._halves[32].get(whole)

    def halves(self, whole: Node) -> tuple[Node, Node]:
        """Compilers leave rubbish in a high half that nothing uses, so the low half must not depend on it."""
        if whole.bits <= 32:
            return whole, self.false
        if (halves := self._halves[32].get(whole)) is None:
            if whole.kind in ("sum", "product"):
                low = self.operate(whole.kind, 32, *(self.halves(part)[0] for part in whole.parts))
            else:
                low = self.field(whole, 0, 32)
            halves = self._halves[32][whole] = low, self.field(whole, 32, 32)
            self._wholes[*halves, 32] = whole
        return halves


def _bits_of(operator: str, width: int, left: Node, right: Node) -> int:
    if operator == "mask":
        return min(left.bits, right.bits)
    if operator in _LOGIC:
        return max(left.bits, right.bits)
    if operator == "sum":
        return max(left.bits, right.bits) + 1
    if operator in _COMPARISONS:
        return 1
    if operator == "shift left":
        return left.bits + right.value if right.value >= 0 else width
    if operator == "shift right":
        return left.bits - max(right.value, 0)
    if operator == "product":
        return left.bits + right.bits
    return left.bits if operator == "lane" else 7 if operator == "population count" else width
