"""The built-in operators and functors: how they are written, and what they take and give."""

from typing import NamedTuple

from loomlog.datalog.syntax import INTEGRAL, NUMERIC, PRIMITIVES

BINDING_POWER = {
    operator: power
    for power, level in enumerate(["lor", "lxor", "land", "bor", "bxor", "band", "bshl bshr bshru", "+ -", "* / %"])
    for operator in level.split()
}
PREFIX_POWER = max(BINDING_POWER.values()) + 1
BINDING_POWER["^"] = PREFIX_POWER + 1
PREFIX = {"-": "negate", "bnot": "bnot", "lnot": "lnot"}
AGGREGATES = ("count", "sum", "min", "max", "mean")
STRING_TESTS = ("match", "contains")

# All the arguments and the result have one of these primitives.
UNIFORM = {
    **dict.fromkeys([*BINDING_POWER, "bnot", "lnot"], INTEGRAL),
    **dict.fromkeys(["-", "*", "/", "^", "range", "sum"], NUMERIC),
    **dict.fromkeys(["+", "min", "max"], PRIMITIVES),
    "negate": ("number", "float"),
    "cat": ("symbol",),
}


class Signature(NamedTuple):
    parameters: tuple[str | None, ...]  # None takes any primitive
    result: str


FIXED = {
    "autoinc": Signature((), "number"),
    "ord": Signature((None,), "number"),
    "strlen": Signature(("symbol",), "number"),
    "substr": Signature(("symbol", "number", "number"), "symbol"),
    "to_number": Signature((None,), "number"),
    "to_unsigned": Signature((None,), "unsigned"),
    "to_float": Signature((None,), "float"),
    "to_string": Signature((None,), "symbol"),
}
NAMED = {*FIXED, "cat", "range"}
RESERVED = {"as", "_", "nil", *AGGREGATES, *STRING_TESTS, *BINDING_POWER, *PREFIX, *NAMED}
