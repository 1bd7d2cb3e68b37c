"""Code that `-O` or `--parallel` moves keeps only what holds where it lands, and wide constants stay apart."""

import numpy as np
import pytest

from support.driver import ENGINES, Program, assert_same, lower
from support.hazards import Hazards, harmful_poison, pieces
from support.needs import IS_FULL_SWEEP, fault
from support.trials import trial

M = [1, 2, 3, 4, 5, 6, 7, 8]
SEEDS = range(24 if IS_FULL_SWEEP else 12)


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("hoist_nuw_writeback", (1, 0, -3, M), {"arg3": [1, 2, 3, 8, 5, 6, 7, 8]}),
        ("hoist_nuw_wrong", (0, -3, M), {"arg2": M, "result0": 4}),
        ("divhoist", (0, 0, M), {"arg2": M, "result0": 1}),
        ("i128twin", (5, range(8)), {"arg1": range(8), "result0": 2, "result1": 5}),
    ],
)
def test_an_address_holds_where_it_is_used(name, values, expected, on):
    with harmful_poison():
        assert_same(Program(fault(f"{name}.mlir"), optimize=True).run(*values, on=on), expected)


def test_a_bound_that_is_computed_past_64_bits_limits_no_loop():
    text = """func.func @f(%n: i128, %m: memref<8xi32>) {
      %c0 = arith.constant 0 : i128
      %c1 = arith.constant 1 : i128
      %half = arith.constant 4294967296 : i128
      %square = arith.muli %half, %half : i128
      %huge = arith.addi %square, %c1 : i128
      %limit = arith.minsi %n, %huge : i128
      scf.for %i = %c0 to %limit step %c1 : i128 {
        %at = arith.index_cast %i : i128 to index
        %x = affine.load %m[2] : memref<8xi32>
        %y = arith.addi %x, %x : i32
        memref.store %y, %m[%at] : memref<8xi32>
      }
      return
    }"""
    assert_same(Program(text, optimize=True).run(4, M), {"arg1": [6, 6, 6, 12, 5, 6, 7, 8]})


def test_a_load_still_leaves_its_loop_once_its_flag_is_gone():
    lowered = lower(fault("hoist_nuw_wrong.mlir"), optimize=True)
    assert (lowered.count("dataflow.load"), lowered.count("nuw")) == (1, 0)


def test_a_flag_stays_if_all_accesses_share_it():
    shared = fault("hoist_nuw_wrong.mlir").replace("%k = arith.subi %c0, %d overflow<nuw> : index", "")
    shared = shared.replace("%j = arith.subi %c0, %d : index", "").replace("%j", "%k")
    lowered = lower(shared.replace("%z =", "%k = arith.subi %c8, %d overflow<nuw> : index\n%z ="), optimize=True)
    assert (lowered.count("dataflow.load"), lowered.count("nuw")) == (1, 1)


def test_a_subscript_may_be_a_chain_of_any_length():
    chain = "\n".join(f"%x{k + 1} = arith.xori %x{k}, %one : index" for k in range(1500))
    text = f"""func.func @f(%n: index, %x0: index, %one: index, %m: memref<2xindex>) {{
      affine.for %i = 0 to %n {{
        {chain}
        memref.store %i, %m[%x1500] : memref<2xindex>
      }}
      return
    }}"""
    assert_same(Program(text, optimize=True, check=False).run(3, 1, 1, [0, 0]), {"arg3": [0, 2]})


@pytest.mark.parametrize("on", ENGINES)
def test_an_unused_division_does_not_trap_on_a_grid(on):
    saved = Program(fault("parallel_dead_div.mlir"), parallel=True).run(M, M, block=4, on=on)
    assert_same(saved, {"arg0": [7, *M[1:]], "arg1": [7] * 8})


@pytest.mark.parametrize("seed", SEEDS)
def test_random_hazards_are_optimized_to_the_sequential_result(seed):
    trial(Hazards(seed, steps=3), ["simulator"] * 3 + ["cpu"] * (seed % 6 == 0))


def test_the_random_hazards_are_of_every_kind():
    forms = {form for seed in SEEDS for form in Hazards(seed, steps=3).forms}
    assert forms >= {"no_wrap", "cancelled", "halved", "wide", "branch"}
    assert len({name for seed in SEEDS for name in pieces(seed)[1]}) == 6


@pytest.mark.parametrize("seed", SEEDS)
def test_random_hazards_are_spread_to_the_sequential_result(seed):
    text, _ = pieces(seed)
    rows = np.random.default_rng(seed).integers(0, 99, (3, 16))
    with harmful_poison():
        plain, spread = Program(text), Program(text, parallel=True)
        for n, d, on in ((7, 0, "simulator"), (5, 2, ENGINES[seed % 2])):
            assert_same(spread.run(n, d, *rows, block=3, on=on), plain.run(n, d, *rows))
