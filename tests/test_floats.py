"""Narrow floats are rounded once, against exact fractions; and an approximate power has the sign of C's."""

import ctypes
import ctypes.util
import re
from fractions import Fraction
from random import Random

import llvmlite.binding as llvm
import numpy as np
import pytest

from loomlog.backend.codegen import floats
from loomlog.llvm_text import Function
from support.driver import ENGINES, Program, build
from support.needs import fault

FORMATS = {"bf16": (8, -133), "f16": (11, -24)}  # significant bits, and the exponent of the least number


def nearest(exact, type):
    bits, least = FORMATS[type]
    unit = Fraction(2) ** least
    while abs(exact) >= unit * 2**bits:
        unit *= 2
    return float(round(exact / unit) * unit)


def mapped(snippet, given, type, rows):
    """Applies `snippet` to each row, whose numbers it gets as `%x0`, `%x1` and so on."""
    table, column = f"memref<{len(rows)}x{len(rows[0])}x{given}>", f"memref<{len(rows)}x{type}>"
    loads = "\n".join(f"%x{k} = affine.load %in[%i, {k}] : {table}" for k in range(len(rows[0])))
    return f"""func.func @f(%in: {table}, %out: {column}) {{
      affine.for %i = 0 to {len(rows)} {{
        {loads}
        {snippet}
        affine.store %r, %out[%i] : {column}
      }}
      return
    }}"""


def near_ties(type):
    """Products that lie halfway between two numbers of the type, each with a tiny addend; and any others."""
    random, (bits, least) = Random(0), FORMATS[type]
    pairs = [(a, b) for a in range(3, 200, 2) for b in range(3, 200, 2) if (a * b).bit_length() == bits + 1]
    signs = [(random.choice([1, -1]), random.choice([1, -1, 0])) for _ in range(60)]
    rows = [
        (a * sign, b, tiny * 2.0**least) for (a, b), (sign, tiny) in zip(random.sample(pairs, 60), signs, strict=True)
    ]
    return rows + [[nearest(Fraction(random.uniform(-9, 9)), type) for _ in range(3)] for _ in range(40)]


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("type", FORMATS)
def test_a_narrow_fma_is_rounded_once(type, on):
    rows = near_ties(type)
    program = Program(mapped(f"%r = math.fma %x0, %x1, %x2 : {type}", type, type, rows))
    expected = [nearest(Fraction(a) * Fraction(b) + Fraction(c), type) for a, b, c in rows]
    assert program.run(np.array(rows), np.zeros(len(rows)), on=on)["arg1"].tolist() == expected


@pytest.mark.parametrize("on", ENGINES)
def test_a_narrow_fma_keeps_infinities_and_signed_zeros(on):
    rows = [(np.inf, 2, 1), (np.inf, 0, 1), (2.0**127, 4, -np.inf), (2.0**127, 4, 0), (-0.0, 1, -0.0), (2, 3, -6)]
    program = Program(mapped("%r = math.fma %x0, %x1, %x2 : bf16", "bf16", "bf16", rows))
    found = program.run(np.array(rows), np.zeros(len(rows)), on=on)["arg1"]
    assert [*map(str, found.tolist())] == ["inf", "nan", "-inf", "inf", "-0.0", "0.0"]


@pytest.mark.parametrize("on", ENGINES)
def test_the_smallest_case_of_a_double_rounding(on):
    assert Program(fault("fma_bf16.mlir")).run(on=on)["result0"] == 16273


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(("cast", "bits"), [("sitofp", 32), ("uitofp", 32), ("sitofp", 64), ("uitofp", 64)])
def test_an_integer_is_rounded_to_bfloat_once(cast, bits, on):
    ties = [(odd << shift) + nudge for odd in (257, 259, 511) for shift in (3, 17, bits - 10) for nudge in (-1, 0, 1)]
    numbers = [0, *ties, *([-(2 ** (bits - 1)), *(-tie for tie in ties)] if cast == "sitofp" else [2**bits - 1])]
    rows = np.array([[number % 2**bits] for number in numbers], f"uint{bits}").view(f"int{bits}")
    program = Program(mapped(f"%r = arith.{cast} %x0 : i{bits} to bf16", f"i{bits}", "bf16", rows))
    found = program.run(rows, np.zeros(len(rows)), on=on)["arg1"]
    assert found.tolist() == [nearest(Fraction(number), "bf16") for number in numbers]


def test_the_remainder_of_bfloats_builds():
    assert build(fault("remf.mlir")).startswith(b"\x7fELF")


def test_the_device_takes_no_logarithm_of_a_negative_base():
    assert re.search(r"v_log_f32\w* v\d+, \|s\d+\|", build(fault("pow.mlir"), product="asm").decode())


def test_an_approximate_power_has_the_sign_and_the_special_cases_of_c():
    """On the host, where the power of the magnitude is C's own."""
    f = Function("float @power(float %a, float %b)")
    f.terminate(f"ret float {floats.approximate_power(f, 'float', ['%a', '%b'], '')}")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    with llvm.create_mcjit_compiler(llvm.parse_assembly(str(f)), machine) as engine:
        power = ctypes.CFUNCTYPE(*[ctypes.c_float] * 3)(engine.get_function_address("power"))
        numbers = [sign * size for sign in (1, -1) for size in (0.0, 0.25, 1, 2, 3, 2**24 - 1, 2**30, np.inf, np.nan)]
        c_power = ctypes.CFUNCTYPE(*[ctypes.c_float] * 3)(("powf", ctypes.CDLL(ctypes.util.find_library("m"))))
        assert power(-2, 2) == 4
        for a in numbers:
            assert [str(power(a, b)) for b in numbers] == [str(c_power(a, b)) for b in numbers], a
