"""The host's integers as Python expressions. Python's never overflow, so one is wrapped only where that could show."""

import ast
from collections.abc import Sequence
from itertools import product
from operator import add, mul, sub
from typing import NamedTuple, Self

from loomlog.frontend.mlir.extensions.compute import ComputeOp

_RING = {"addi": ("+", add), "subi": ("-", sub), "muli": ("*", mul)}
_ORDERS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ON_SIGNED = {
    "andi": "{} & {}",
    "ori": "{} | {}",
    "xori": "{} ^ {}",
    "minsi": "min({}, {})",
    "maxsi": "max({}, {})",
    "divsi": "_quotient({}, {})",
    "remsi": "_remainder({}, {})",
    "floordivsi": "{} // {}",
    "ceildivsi": "-(-{} // {})",
}
_ON_UNSIGNED = {
    **{name: _ON_SIGNED[name] for name in ("andi", "ori", "xori")},
    "minui": "min({}, {})",
    "maxui": "max({}, {})",
    "divui": "{} // {}",
    "remui": "{} % {}",
    "ceildivui": "-(-{} // {})",
}
_SHIFTS = ("shli", "shrsi", "shrui")
_SIGNED_CASTS, _UNSIGNED_CASTS = ("extsi", "index_cast"), ("extui", "index_castui")
MEANINGS = {*_RING, *_ON_SIGNED, *_ON_UNSIGNED, *_SHIFTS, *_SIGNED_CASTS, *_UNSIGNED_CASTS}
MEANINGS |= {"trunci", "bitcast", "cmpi", "select"}


class Integer(NamedTuple):
    """Python's value for `text` is from `least` to `most`, and its lowest `bits` are those of the host's."""

    text: str
    bits: int
    least: int
    most: int

    @classmethod
    def any(cls, text: str, bits: int, *, signed: bool) -> Self:
        least = -(1 << bits - 1) * signed
        return cls(text, bits, least, least + (1 << bits) - 1)

    @classmethod
    def constant(cls, number: int, bits: int) -> Self:
        return cls(str(number), bits, number, number)

    def read_as(self, *, signed: bool) -> "Integer":
        """With the very value that its bits have."""
        whole = Integer.any(self.text, self.bits, signed=signed)
        if whole.least <= self.least and self.most <= whole.most:
            return self
        if self.least == self.most:
            return Integer.constant((self.least - whole.least) % (1 << self.bits) + whole.least, self.bits)
        return whole._replace(text=_filled("_signed({}, {})" if signed else "{} % 2**{}", self.text, self.bits))

    @property
    def signed(self) -> "Integer":
        return self.read_as(signed=True)

    @property
    def unsigned(self) -> "Integer":
        return self.read_as(signed=False)

    @property
    def usual(self) -> "Integer":
        """A truth value is 0 or 1."""
        return self.read_as(signed=self.bits > 1)


def _filled(template: str, *parts: object) -> str:
    """With only the parentheses that it needs."""
    return ast.unparse(ast.parse(template.format(*(f"({part})" for part in parts)))).replace(" ** ", "**")


def computed(op: ComputeOp, operands: Sequence[Integer], bits: int) -> Integer:
    """For an op with one of the `MEANINGS`, whose result has so many `bits`."""
    meaning, first = op.meaning, operands[0]
    if len(operands) == 1:
        widens = bits > first.bits
        return (first.read_as(signed=meaning in _SIGNED_CASTS) if widens else first)._replace(bits=bits)
    if meaning == "select":
        condition, *sides = first.unsigned, *operands[1:]
        return _either(_filled("{} if {} else {}", sides[0].text, condition.text, sides[1].text), sides)
    if meaning == "cmpi":
        signed = op.predicate[0] == "s" or (op.predicate in ("eq", "ne") and first.bits > 1)
        texts = (each.read_as(signed=signed).text for each in operands)
        return Integer(_filled(f"{{}} {_ORDERS[op.predicate[-2:]]} {{}}", *texts), 1, 0, 1)
    if meaning in _RING:
        return _in_ring(meaning, *operands)
    if meaning in _SHIFTS:
        return _shifted(meaning, first, operands[1].unsigned)
    signed = meaning not in _ON_UNSIGNED or (meaning in _ON_SIGNED and bits > 1)
    left, right = (each.read_as(signed=signed) for each in operands)
    text = _filled((_ON_SIGNED if signed else _ON_UNSIGNED)[meaning], left.text, right.text)
    if meaning[:3] in ("min", "max"):
        choose = min if meaning[:3] == "min" else max
        return Integer(text, bits, choose(left.least, right.least), choose(left.most, right.most))
    if "div" in meaning and right.least > 0:
        return Integer(text, bits, min(left.least, 0), max(left.most, 0))
    whole = Integer.any(text, bits, signed=signed)
    return whole._replace(most=whole.most + (signed and "div" in meaning))  # the least, divided by -1


def _either(text: str, sides: Sequence[Integer]) -> Integer:
    return Integer(text, sides[0].bits, min(each.least for each in sides), max(each.most for each in sides))


def _in_ring(meaning: str, left: Integer, right: Integer) -> Integer:
    if meaning == "addi" and right.least == right.most < 0:
        meaning, right = "subi", Integer.constant(-right.least, right.bits)
    symbol, function = _RING[meaning]
    ends = [function(*pair) for pair in product((left.least, left.most), (right.least, right.most))]
    return Integer(_filled(f"{{}} {symbol} {{}}", left.text, right.text), left.bits, min(ends), max(ends))


def _shifted(meaning: str, number: Integer, distance: Integer) -> Integer:
    """A shift by all its bits or more gives poison, which is zero on the simulator too."""
    bits, is_left = number.bits, meaning == "shli"
    number = number if is_left else number.read_as(signed=meaning == "shrsi")
    template = "{0} << {1}" if is_left else "{0} >> {1}"
    text = _filled(template + f" if {{1}} < {bits} else 0" * (distance.most >= bits), number.text, distance.text)
    growth = min(distance.most, bits) * is_left
    return Integer(text, bits, min(number.least, 0) << growth, max(number.most, 0) << growth)
