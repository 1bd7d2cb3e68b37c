"""Parallel regions that become loops, and the promise that those keep."""

import numpy as np
import pytest

from support.driver import Program, assert_same, errors, lower, refusal, unit
from support.mlir_oracle import run_with_mlir, sample_arguments
from support.needs import tool

PROMISE = " {loomlog.parallel}"
SCATTER = """func.func @f(%at: memref<?xindex>, %x: memref<?xi32>, %y: memref<?xi32>, %n: index) {
  scf.forall (%i) in (%n) {
    %j = memref.load %at[%i] : memref<?xindex>
    %v = memref.load %x[%i] : memref<?xi32>
    memref.store %v, %y[%j] : memref<?xi32>
  } {mapping = [#gpu.thread<x>]}
  return
}"""
STORE = "memref.store %v, %y[%j] : memref<?xi32>"
AT, X = np.random.default_rng(0).permutation(24), np.arange(24, dtype=np.int32)


def remarks(text):
    parsed = unit(text, optimize=True)
    parsed.lowered_text()
    return parsed.remarks


def test_the_promise_drops_the_order_that_no_proof_could():
    cycles = []
    for optimize in (False, True):
        lowered = lower(SCATTER, optimize=optimize)
        assert not errors(lowered)
        outcome, saved = Program(lowered).attempt(AT, X, 0 * X, 24)
        assert saved["arg2"][AT].tolist() == X.tolist()
        cycles.append(outcome.cycles)
    assert cycles[0] > 4 * cycles[1]
    assert {error.code for error in errors(lowered.replace(PROMISE, ""))} == {"race"}
    (remark,) = remarks(SCATTER)
    assert remark.code == "order-dropped" and "promise" in remark.notes[0]


def test_a_region_has_one_remark_on_its_order():
    text = SCATTER.replace("(%i) in (%n)", "(%i, %k) in (%n, %n)").replace("%at[%i]", "%at[%k]")
    assert [remark.code for remark in remarks(text) if remark.code.startswith("order")] == ["order-dropped"]


def test_a_false_promise_is_a_race():
    failure = Program(SCATTER, optimize=True).failure(0 * AT, X, 0 * X, 24)
    assert failure.code == "race" and "parallel loop" in failure.notes[-1]


@pytest.mark.parametrize(("extent", "type"), [("%n", "memref<?xi32>"), ("", "memref<24xi32>")])
def test_iterations_take_turns_with_an_allocation(extent, type):
    body = f"""%own = memref.alloc({extent}) : {type}
    memref.store %v, %own[%j] : {type}
    %k = arith.muli %j, %j : index
    %w = memref.load %own[%k] : {type}
    memref.store %w, %y[%i] : memref<?xi32>"""
    text = SCATTER.replace(STORE, body)
    lowered = lower(text, optimize=True)
    assert not errors(lowered)
    assert Program(lowered).run(0 * AT, X, 0 * X, 24)["arg2"].tolist() == X.tolist()
    assert "`%own` is allocated in the loop" in remarks(text)[0].notes[0]
    assert Program(text, parallel=True).run(0 * AT, X, 0 * X, 24, block=5)["arg2"].tolist() == X.tolist()


def test_atomics_may_meet_so_they_keep_their_order():
    text = SCATTER.replace(STORE, "%old = memref.atomic_rmw addi %v, %y[%j] : (i32, memref<?xi32>) -> i32")
    assert Program(text, optimize=True).run(0 * AT, X, 0 * X, 24)["arg2"][0] == X.sum()
    assert refusal(Program, text, parallel=True).code == "not-parallel"


@pytest.mark.parametrize("limit", ["%n", "24"])
def test_the_loop_is_spread_over_the_grid(limit):
    text = SCATTER.replace("(%n)", f"({limit})")
    assert Program(text, parallel=True).run(AT, X, 0 * X, 24, grid=2, block=4)["arg2"][AT].tolist() == X.tolist()


def test_reductions_take_their_parts_in_the_order_of_mlir():
    text = """func.func @f(%m: memref<9x9xf32>, %n: index) -> f32 {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %one = arith.constant 1.0 : f32
      %r:2 = scf.parallel (%i, %j) = (%c1, %c2) to (%n, %n) step (%c2, %c1) init (%one, %one) -> (f32, f32) {
        %v = memref.load %m[%i, %j] : memref<9x9xf32>
        %w = arith.mulf %v, %v : f32
        memref.store %w, %m[%i, %j] : memref<9x9xf32>
        scf.reduce(%v, %w : f32, f32) { ^bb0(%a: f32, %b: f32):
          %s = arith.subf %b, %a : f32
          scf.reduce.return %s : f32
        }, { ^bb0(%a: f32, %b: f32):
          scf.reduce.return %b : f32
        }
      }
      %both = arith.addf %r#0, %r#1 : f32
      return %both : f32
    }"""
    values = sample_arguments(text)
    assert_same(Program(text, optimize=True).run(*values), run_with_mlir(text, values))


def test_a_region_that_is_proved_apart_is_still_unrolled():
    text = """func.func @f(%m: memref<?xindex>) {
      scf.forall (%i) in (4) { memref.store %i, %m[%i] : memref<?xindex> }
      return
    }"""
    assert lower(text).count("dataflow.store") == 4
    assert lower(text.replace("(4)", "(5000)")).count("dataflow.store") == 1


def test_lanes_cannot_meet_at_a_barrier():
    assert "barrier" in refusal(lower, SCATTER.replace(STORE, "gpu.barrier")).message


def test_a_product_that_mlir_has_tiled():
    text = """module attributes {transform.with_named_sequence} {
      func.func @f(%a: tensor<?x?xi32>, %b: tensor<?x?xi32>, %c: tensor<?x?xi32>) -> tensor<?x?xi32> {
        %r = linalg.matmul ins(%a, %b : tensor<?x?xi32>, tensor<?x?xi32>) outs(%c : tensor<?x?xi32>) -> tensor<?x?xi32>
        return %r : tensor<?x?xi32>
      }
      transform.named_sequence @__transform_main(%root: !transform.any_op) {
        %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
        %tiled:2 = transform.structured.tile_using_forall %op tile_sizes [2, 3]
          : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
        transform.yield
      }
    }"""
    passes = (
        "--transform-interpreter",
        "--one-shot-bufferize=bufferize-function-boundaries",
        "--cse",
        "--canonicalize",
    )
    loops = tool("mlir-opt-22", *passes, "--convert-linalg-to-parallel-loops", given=text.encode()).decode()
    loops = loops[: loops.index("transform.named_sequence @")].replace("attributes {transform.with_named_sequence}", "")
    lowered = lower(loops + "}", optimize=True)
    assert "scf.forall" in loops and not errors(lowered)
    a, b, c = (np.random.default_rng(0).integers(9, size=shape) for shape in ((5, 2), (2, 4), (5, 4)))
    assert Program(lowered).run(a, b, c)["result0"].tolist() == (a @ b + c).tolist()
