"""Loops of other forms reach the grid with the same iterations, as plain Python counts them."""

import itertools
import operator

import numpy as np
import pytest

from loomlog.backend.offloading.plan import LaunchOp
from loomlog.dialect.streaming import PREDICATES
from support.driver import Program

ROOM = 12
RELATIONS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge, "ne": operator.ne}


def axes(program):
    """Of each launch."""
    return [len(op.extents) for op in program.executable._plan.host.walk() if isinstance(op, LaunchOp)]


def signed(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def counters(first, limit, step, predicate, bits):
    """None if there are too many."""
    seen = (lambda number: number % 2**bits) if predicate[0] == "u" else (lambda number: signed(number, bits))
    values = (signed(first + trip * step, bits) for trip in range(ROOM + 1))
    taken = [*itertools.takewhile(lambda value: RELATIONS[predicate[-2:]](seen(value), seen(limit)), values)]
    return taken if len(taken) <= ROOM else None


def listing(predicate, step, type):
    """Writes its counters one after another, and returns how many there were."""
    return f"""func.func @f(%first: {type}, %limit: {type}, %out: memref<{ROOM}x{type}>) -> index {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %step = arith.constant {step} : {type}
      %total = scf.for %i = %first to %limit step %step iter_args(%at = %c0) -> index : {type} {{
        memref.store %i, %out[%at] : memref<{ROOM}x{type}>
        %next = arith.addi %at, %c1 : index
        scf.yield %next : index
      }} {{loom.stream_predicate = {PREDICATES.index(predicate)} : i32}}
      return %total : index
    }}"""


@pytest.mark.parametrize(
    ("predicate", "step", "bits", "is_spread"),
    [
        *[(predicate, 1, 8, True) for predicate in ("sle", "ult", "ne")],
        *[(predicate, -1, 8, True) for predicate in ("sgt", "uge", "ne")],
        *[("sge", -2, 32, True), ("ule", 4, 32, True), ("ne", -2, 32, True), ("slt", 3, 64, True)],
        *[("ult", 3, 64, True), ("ugt", -1, 64, True), ("sge", -3, 64, True), ("ne", 5, 64, True)],
        *[("ult", 100, 8, False), ("ne", 3, 8, False), ("ult", -1, 8, False)],  # these may wrap round, and then end
    ],
)
def test_a_loop_keeps_its_iterations_at_the_ends_of_its_type(predicate, step, bits, is_spread):
    text, dtype = listing(predicate, step, f"i{bits}"), np.dtype(f"int{bits}")
    program, lengths = Program(text, offload=True), set()
    assert (1 in axes(program)) == is_spread
    ends = [signed(end + near, bits) for end in (0, 2 ** (bits - 1)) for near in (-6, 0, 4)]
    for first, limit in itertools.product(ends, ends):
        expected = counters(first, limit, step, predicate, bits)
        if expected is not None and (predicate != "slt" or limit + step < 2 ** (bits - 1)):
            saved = program.run(dtype.type(first), dtype.type(limit), np.zeros(ROOM, dtype), grid=1, block=2)
            assert saved["arg2"].tolist() == expected + [0] * (ROOM - len(expected)), (first, limit)
            assert saved["result0"] == len(expected)
            lengths.add(len(expected))
    assert len(lengths) > 1


def test_an_amount_that_may_trap_stays_in_its_loop():
    text = """func.func @f(%n: index, %d: index) -> index {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c9 = arith.constant 9 : index
      %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c1) -> index {
        %amount = arith.divui %c9, %d : index
        %next = arith.addi %sum, %amount : index
        scf.yield %next : index
      }
      return %total : index
    }"""
    program = Program(text, offload=True)
    assert [program.run(n, d)["result0"] for n, d in [(0, 0), (5, 3)]] == [1, 16]


def test_the_host_knows_the_sizes_of_arguments_views_and_allocations():
    text = """func.func @f(%a: memref<?x?xi32>) -> memref<?xi32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %flat = memref.collapse_shape %a [[0, 1]] : memref<?x?xi32> into memref<?xi32>
      %size = memref.dim %flat, %c0 : memref<?xi32>
      %out = memref.alloc(%size) : memref<?xi32>
      %again = memref.dim %out, %c0 : memref<?xi32>
      scf.for %i = %c0 to %again step %c1 {
        %x = memref.load %flat[%i] : memref<?xi32>
        %y = arith.muli %x, %x : i32
        memref.store %y, %out[%i] : memref<?xi32>
      }
      return %out : memref<?xi32>
    }"""
    program = Program(text, offload=True)
    saved = program.run(np.arange(15, dtype=np.int32).reshape(3, 5))
    assert saved["result0"].tolist() == [number**2 for number in range(15)]
    assert axes(program) == [1]
