"""`cf.assert`, from the text to the simulator, the CPU and the device."""

import numpy as np
import pytest

from support.driver import ENGINES, Program, build, errors, fmt, graph, lines_of, lower, marked_line, refusal
from support.needs import tool

LOOKUP = r"""
func.func @f(%table: memref<4x2xi32>, %keys: memref<6xindex>, %out: memref<6xi32> {llvm.noalias}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c6 = arith.constant 6 : index
  scf.for %i = %c0 to %c6 step %c1 {
    %key = memref.load %keys[%i] : memref<6xindex>
    %wanted = arith.cmpi ne, %key, %c6 : index
    scf.if %wanted {
      %inside = arith.cmpi ult, %key, %c4 : index
      cf.assert %inside, "a \22key\22 must be < 4\C3\A9" // here
      %x = memref.load %table[%key, %c1] : memref<4x2xi32>
      memref.store %x, %out[%i] : memref<6xi32>
    }
  }
  return
}"""
QUOTIENT = """
func.func @f(%a: i32, %divisors: memref<2xi32>, %at: index) -> i32 {
  %c0 = arith.constant 0 : i32
  %b = memref.load %divisors[%at] : memref<2xi32>
  %wide = arith.extsi %b : i32 to i64
  %narrow = arith.trunci %wide : i64 to i32
  %nonzero = arith.cmpi ne, %narrow, %c0 : i32
  cf.assert %nonzero, "no divisor" // here
  %q = arith.divsi %a, %b : i32
  %positive = arith.cmpi sgt, %a, %c0 : i32
  cf.assert %positive, "no dividend"
  return %q : i32
}"""
TABLE, OUT = np.arange(8, dtype=np.int32).reshape(4, 2), np.zeros(6, np.int32)


def test_it_prints_as_mlir_does():
    theirs = tool("mlir-opt-22", given=LOOKUP.encode())
    assert tool("mlir-opt-22", given=fmt(LOOKUP).encode()) == theirs
    assert tool("mlir-opt-22", given=fmt(LOOKUP, generic=True).encode()) == theirs


@pytest.mark.parametrize("optimize", [False, True])
def test_it_survives_lowering_and_wins_over_the_access_that_it_guards(optimize):
    lowered = lower(LOOKUP, optimize=optimize)
    assert lowered.count("cf.assert") == 1 and not errors(lowered)
    for program, on in zip(
        (Program(LOOKUP, optimize=optimize), Program(lowered)) * 2, sorted(ENGINES * 2), strict=True
    ):
        assert program.run(TABLE, np.array([3, 6, 0, 1, 6, 2]), OUT, on=on)["arg2"].tolist() == [7, 0, 1, 3, 0, 5]
        failure = program.failure(TABLE, np.array([3, 6, 0, 9, 6, 2]), OUT, on=on)
        assert (failure.code, failure.message) == ("assertion", 'this assertion fails: a "key" must be < 4é')


@pytest.mark.parametrize("on", ENGINES)
def test_the_first_failure_in_the_text_is_reported(on):
    program, divisors = Program(QUOTIENT), np.array([0, 3], np.int32)
    assert program.run(7, divisors, 1, on=on)["result0"] == 2
    for seed in range(4 if on == "simulator" else 1):
        assert lines_of(program.failure(7, divisors, 0, on=on, seed=seed)) == [marked_line(QUOTIENT)]
    assert program.failure(7, divisors, 2, on=on).code == "out-of-range"
    assert program.failure(-7, divisors, 1, on=on).message.endswith("no dividend")


def test_a_kernel_traps():
    assert b"s_trap" in build(LOOKUP, product="asm")


def test_only_a_function_may_have_one():
    text = graph("%c: i1", 'scf.if %c { cf.assert %c, "" }\ndataflow.graph.return %start : none')
    assert refusal(lower, text).help == "a `func.func` may have it"
