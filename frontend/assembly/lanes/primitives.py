"""The names and functions that a formula may use without defining them."""

from collections.abc import Callable, Sequence

from loomlog.frontend.assembly.lanes.sources import Settings
from loomlog.frontend.assembly.lanes.values import Node
from loomlog.frontend.assembly.lanes.wave import Wave

UNMODELLED = "the result of an instruction that is not worked out"
FLOAT_OPERATORS = {
    "to_float": "float of unsigned",
    "to_unsigned": "unsigned of float",
    "reciprocal": "float reciprocal",
    "truncated": "float truncation",
    "float_product": "float product",
    "float_less": "float less",
    "fused": "float multiply-add",
}
_COLUMNS = (0xF0, 0xCC, 0xAA)  # where each of three operands is 1 in a truth table


class Scope:
    """Where one formula is evaluated. At a `width` of 1, it works on the truths of lane masks."""

    __slots__ = ("names", "settings", "values", "wave", "width")

    def __init__(self, wave: Wave, width: int, settings: Settings, names: dict[str, Node]) -> None:
        self.wave, self.values, self.width, self.settings, self.names = wave, wave.values, width, settings, names

    def setting(self, name: str) -> Node:
        return self.values.constant(self.settings.get(name, 0) & 0xFFFFFFFF)


Primitive = Callable[[Scope, Sequence[Node]], Node]


def _operator(name: str) -> Primitive:
    return lambda scope, parts: scope.values.operate(name, scope.width, parts[0], parts[-1])


def _fused(scope: Scope, parts: Sequence[Node]) -> Node:
    values = scope.values
    result = values.operate(FLOAT_OPERATORS["fused"], 64, values.joined(parts[0], parts[1]), parts[2])
    return values.field(result, 0, 32)


def _any(scope: Scope, parts: Sequence[Node]) -> Node:
    return scope.values.in_any_lane(parts[0]) if scope.width == 1 else scope.values.is_nonzero(parts[0])


def _first_lane(scope: Scope) -> Node:
    values, size = scope.values, scope.wave.size
    if scope.wave.is_full:
        return values.false
    active = values.ballot(values.exec)
    lowest = values.operate("mask", size, active, values.operate("difference", size, values.false, active))
    below = values.operate("difference", size, lowest, values.true)
    return values.field(values.operate("population count", size, below, below), 0, size.bit_length() - 1)


def _permuted_bytes(scope: Scope, parts: Sequence[Node]) -> Node:
    values, (high, low, selector) = scope.values, parts
    if selector.value < 0:
        return values.opaque(32, "work-item", UNMODELLED, parts)

    def byte(index: int) -> Node:
        if index < 8:
            return values.field(values.field((low, high)[index >> 2], (index & 2) * 8, 16), (index & 1) * 8, 8)
        if index < 12:
            sign = values.field((low, high)[index >> 1 & 1], 15 + 16 * (index & 1), 1)
            return values.choice(sign, values.constant(0xFF), values.false)
        return values.constant(0 if index == 12 else 0xFF)

    def word(first: int, second: int) -> Node:
        if first in (0, 2, 4, 6) and second == first + 1:
            return values.field((low, high)[first >> 2], (first & 2) * 8, 16)
        return values.operate("union", 32, byte(first), values.shifted(byte(second), 8))

    indices = selector.value.to_bytes(4, "little")
    return values.joined(word(*indices[:2]), word(*indices[2:]), 16)


def _by_truth_table(scope: Scope, parts: Sequence[Node]) -> Node:
    """Each operand is used once where that can be, since known bits lose the link between two uses."""
    values, ones = scope.values, scope.values.constant(0xFFFFFFFF)

    def combined(operator: str, left: Node, right: Node) -> Node:
        return values.operate(operator, 32, left, right)

    def expanded(table: int) -> Node:
        if table in (0, 0xFF):
            return ones if table else values.false
        splits = []
        for operand, column, distance in zip(parts, _COLUMNS, (4, 2, 1), strict=False):
            if_set, if_clear = table & column, table & ~column
            if_set, if_clear = if_set | if_set >> distance, if_clear | if_clear << distance
            if if_set ^ if_clear == 0xFF:
                return combined("toggle", operand, expanded(if_clear))
            if if_set != if_clear:
                splits.append((operand, if_set, if_clear))
        operand, if_set, if_clear = min(splits, key=lambda split: {0, 0xFF}.isdisjoint(split[1:]))
        inverse = combined("toggle", operand, ones)
        if 0xFF in (if_set, if_clear):
            return combined("union", operand if if_set == 0xFF else inverse, expanded(if_set & if_clear))
        sides = combined("mask", operand, expanded(if_set)), combined("mask", inverse, expanded(if_clear))
        return combined("union", *sides)

    return expanded(parts[3].value & 0xFF)


PRIMITIVES: dict[str, Primitive] = {
    **{name: _operator(operator) for name, operator in FLOAT_OPERATORS.items()},
    "fused": _fused,
    "ones": _operator("population count"),
    "any": _any,
    "low": lambda scope, parts: scope.values.halves(parts[0])[0],
    "high": lambda scope, parts: scope.values.halves(parts[0])[1],
    "pair": lambda scope, parts: scope.values.joined(parts[0], parts[1]),
    "pack": lambda scope, parts: scope.values.joined(parts[0], parts[1], 16),
    "of_lane": lambda scope, parts: scope.values.of_lane(parts[0], parts[1]),
    "permuted_bytes": _permuted_bytes,
    "by_truth_table": _by_truth_table,
    "opaque": lambda scope, parts: scope.values.opaque(32, "work-item", UNMODELLED, parts),
    "arbitrary": lambda scope, _: scope.values.opaque(32, "none", UNMODELLED),
}
NAMES: dict[str, Callable[[Scope], Node]] = {
    "width": lambda scope: scope.values.constant(scope.width),
    "lane": lambda scope: scope.values.lane,
    "lanes": lambda scope: scope.values.constant(scope.wave.size),
    "permuted_lanes": lambda scope: scope.values.constant(
        32 if "half_permute" in scope.wave.traits else scope.wave.size
    ),
    "first_lane": _first_lane,
    "active": lambda scope: scope.values.true if scope.wave.is_full else scope.values.exec,
    "exec": lambda scope: scope.values.exec,
    "any_exec": lambda scope: scope.values.in_any_lane(scope.values.exec),
    "any_vcc": lambda scope: scope.values.in_any_lane(
        scope.values.truth(scope.wave.read_number(scope.wave.vcc_registers))
    ),
}
