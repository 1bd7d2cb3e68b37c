"""Native code takes every spelling of a number that the plain reader takes, and no other."""

import struct
from random import Random

import pytest
from test_datalog_files import natively

from loomlog.datalog.engine import Engine
from loomlog.datalog.fact_files import read_rows
from loomlog.datalog.parser import parse
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError, Source

EDGES = [0, 7, 0xBEEF, 2**63 - 1, 2**63, 2**63 + 1, 2**64 - 1, 2**64, 2**64 + 3, 10**20, 2**68]
FLOATS = ["1.5", ".5", "5.", "1e3", "1E-3", "1e999", "inf", "Infinity", "NaN", "nan(1)", "0x1p3", ".", "e", "1e", "in"]


def spelling(random):
    zeros, value = "0" * random.choice([0, 0, 0, 0, 0, 1, 14, 29, 78]), random.choice(EDGES)
    forms = [f"{zeros}{value}", f"0x{zeros}{value:x}", f"0x{value:X}", f"0b{zeros}{value:b}", random.choice(FLOATS)]
    body = random.choice([*forms, *forms, *forms, forms[0], "0x", "0X1", "0b2", "0xg", "", "1 1", "1_0"])
    return (
        random.choice(["", "", " "]) + random.choice(["", "", "", "", "+", "-", "+-"]) + body + random.choice(["", " "])
    )


def bits(rows):
    return rows and {repr(row) if not isinstance(row[0], float) else struct.pack("d", row[0]) for row in rows}


@pytest.mark.parametrize("kind", ["number", "unsigned", "float"])
@pytest.mark.parametrize(
    ("column", "line", "options"),
    [
        ("Plain", "{}\tend\n", {}),
        ("Plain", "{}\tend\t \t\n", {}),
        ("Plain", "{} end\n", {"delimiter": " "}),
        ("Plain", '"{}",end\n', {"rfc4180": "true"}),
        ("Boxed", "[{}]\tend\n", {}),
    ],
)
def test_both_readers_take_the_same_spellings(kind, column, line, options):
    text = f".type Plain <: {kind} .type Boxed = [x: {kind}] .decl out(a: {column}, b: symbol)"
    random, engine, taken = Random(0), Engine(parse(Source("p.dl", text)), ["out"], optimize=False), 0
    types = Types(engine.program)
    for _ in range(300):
        given = line.format(spelling(random))
        try:
            expected = read_rows(Source("out.facts", given), types.primitives("out"), options, types)
        except LoomlogError:
            expected = None
        assert bits(natively(engine, given, options)) == bits(expected), given
        taken += expected is not None
    assert taken >= 5


def test_hexadecimal_symbols_are_converted():
    text = """.decl s(x: symbol) .decl out(x: symbol, n: number, u: unsigned)
        out(x, to_number(x), to_unsigned(x)) :- s(x)."""
    engine = Engine(parse(Source("p.dl", text)), ["out"], optimize=False)
    values = {"0x1F": 31, "0b101": 5, "010": 10, "0x": 0, " 0x10": 0, "0x10z": 16, "0x7fffffffffffffff": 2**63 - 1}
    assert sorted(engine.run({"s": [(x,) for x in values]})["out"]) == sorted((x, n, n) for x, n in values.items())
    with pytest.raises(LoomlogError, match="cannot convert"):
        engine.run({"s": [("0x8000000000000000",)]})
