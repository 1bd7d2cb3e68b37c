"""The integer operators of the analysis of lanes, against Python's integers."""

import operator
import random

from loomlog.backend.analysis import BUNDLED
from support.datalog import engine_for

PROGRAM = f"""
.include "{BUNDLED / "analysis/lanes/integers.dl"}"
.init it = Integers<number>
.decl given(number: number, operator: symbol, all: number, x: number, xu: number, y: number, yu: number)
.input given
it.operands(operator, 0, number, all, x, xu, y, yu) :- given(number, operator, all, x, xu, y, yu).
.decl out(number: number, ones: number, unknown: number)
out(number, ones, unknown) :- it.known_bits(_, number, ones, unknown).
"""


def signed(number, bits=64):
    return number - (number >> bits - 1 << bits)


def truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


PLAIN = {
    "sum": operator.add,
    "difference": operator.sub,
    "product": operator.mul,
    "mask": operator.and_,
    "union": operator.or_,
    "toggle": operator.xor,
    "equal": operator.eq,
    "less": operator.lt,
    "signed less": operator.lt,
    "shift left": operator.lshift,
    "shift right": operator.rshift,
    "signed shift right": operator.rshift,
    "quotient": operator.floordiv,
    "remainder": operator.mod,
    "signed quotient": truncated,
    "signed remainder": lambda x, y: x - y * truncated(x, y),
    "population count": lambda x, _: x.bit_count(),
}


def evaluated(name, bits, x, y):
    """None where the result is not defined."""
    if ("shift" in name and y >= bits) or (name.endswith(("quotient", "remainder")) and y == 0):
        return None
    if name.startswith("signed"):
        x, y = signed(x, bits), y if "shift" in name else signed(y, bits)
    return int(PLAIN[name](x, y)) % 2**bits


def random_bits(rng, bits):
    shapes = rng.getrandbits(bits), rng.randrange(70), -rng.randrange(4), 1 << rng.randrange(bits), rng.getrandbits(12)
    return rng.choice(shapes) % 2**bits


def random_operand(rng, bits):
    unknown = random_bits(rng, bits) if rng.random() < 0.4 else 0
    return random_bits(rng, bits) & ~unknown, unknown


def results_of(cases):
    given = [(n, name, *map(signed, (2**bits - 1, *x, *y))) for n, (name, bits, x, y) in enumerate(cases)]
    rows = engine_for(PROGRAM, optimize=False).run({"given": given})["out"]
    assert sorted(row[0] for row in rows) == list(range(len(cases)))
    return [(ones % 2**64, unknown % 2**64) for _, ones, unknown in sorted(rows)]


def test_results_are_exact_for_known_operands_and_sound_for_all():
    rng = random.Random(17)
    widths = [rng.choice([1, 8, 32, 32, 64]) for _ in range(12_000)]
    cases = [(rng.choice([*PLAIN]), bits, random_operand(rng, bits), random_operand(rng, bits)) for bits in widths]
    cases = [case for case in cases if case[1] > 1 or case[0] != "population count"]
    for (name, bits, (x, xu), (y, yu)), (ones, unknown) in zip(cases, results_of(cases), strict=True):
        assert not ones & unknown and (ones | unknown) < 2**bits
        for _ in range(4):
            right = evaluated(name, bits, x | xu & rng.getrandbits(64), y | yu & rng.getrandbits(64))
            assert right is None or right & ~unknown == ones, (name, bits, x, xu, y, yu)
        is_huge_division = name in ("quotient", "remainder") and (x | y) >> 63
        if not (xu or yu or is_huge_division):
            assert bool(unknown) == (right is None), (name, bits, x, y)


def test_what_is_unknown_does_not_hide_what_is_known():
    anything, byte = (0, 2**32 - 1), (0, 255)
    expected = {
        ("product", 32, anything, (0, 0)): (0, 0),
        ("product", 32, anything, (24, 0)): (0, 2**32 - 8),
        ("product", 32, (0x100, 31), (4, 0)): (0x400, 124),
        ("less", 32, byte, (256, 0)): (1, 0),
        ("remainder", 32, anything, (5, 0)): (0, 7),
        ("remainder", 32, (1, 2**32 - 2), (2, 0)): (1, 0),
    }
    assert results_of([*expected]) == [*expected.values()]
