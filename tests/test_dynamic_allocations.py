"""Allocations of dynamic size in kernels, which take that storage from their caller."""

import re

import numpy as np
import pytest

from support.driver import ENGINES, Program, opened
from support.needs import tool

T = "tensor<?x?xf32>"
LAYER = f"""func.func @f(%x: {T}, %w: {T}) -> {T} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : {T}
  %columns = tensor.dim %w, %c1 : {T}
  %empty = tensor.empty(%rows, %columns) : {T}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {T}) -> {T}
  %h = linalg.matmul ins(%x, %w : {T}, {T}) outs(%zeros : {T}) -> {T}
  %other = tensor.empty(%columns, %rows) : {T}
  %t = linalg.transpose ins(%h : {T}) outs(%other : {T}) permutation = [1, 0]
  return %t : {T}
}}"""
COUNTED = """func.func @f(%a: memref<?xindex>) -> memref<?xindex> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.load %a[%c0] : memref<?xindex>
  %more = arith.addi %n, %c1 : index
  memref.store %more, %a[%c0] : memref<?xindex>
  %own = memref.alloc(%n) : memref<?xindex>
  scf.for %i = %c0 to %n step %c1 {
    memref.store %i, %own[%i] : memref<?xindex>
  }
  return %own : memref<?xindex>
}"""


def kernel(text, **options):
    """Its parameters, and what the remark says of them."""
    given = opened(text)
    code = given.build("llvm", **options).decode()
    (remark,) = (note for note in given.notes if note.code == "caller-storage")
    parameters = re.search(r"@f\((.*)\) ", code)[1]
    return re.findall(r"(?:^|, )(ptr|i64) ", parameters), sorted(label.text for label in remark.labels)


def test_a_layer_of_dynamic_shape_runs_and_builds():
    bufferize = (
        "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
    )
    text = tool("mlir-opt-22", bufferize, "--convert-linalg-to-parallel-loops", given=LAYER.encode()).decode()
    x, w = np.arange(6, dtype=np.float32).reshape(3, 2), np.arange(8, dtype=np.float32).reshape(2, 4)
    assert Program(text, optimize=True).run(x, w)["result0"].tolist() == (x @ w).T.tolist()
    assert kernel(text) == (
        ["ptr", "i64", "i64", "ptr", "i64", "i64", "ptr", "ptr"],
        [
            "parameter 6 points to 4 * dim(%arg1, 1) * dim(%arg0, 0) bytes",
            "parameter 7 points to 4 * dim(%arg0, 0) * dim(%arg1, 1) bytes",
        ],
    )


@pytest.mark.parametrize("on", ENGINES)
def test_the_data_may_decide_the_size_of_a_result(on):
    saved = Program(COUNTED).run([3], on=on)
    assert (saved["arg0"].tolist(), saved["result0"].tolist()) == ([4], [0, 1, 2])


def test_a_size_that_no_formula_gives_is_said_in_words():
    assert "the largest that `%own` gets" in kernel(COUNTED)[1][0]


def test_on_a_grid_each_work_item_has_its_own_part():
    text = """func.func @f(%a: memref<8xindex>, %n: index) {
      scf.forall (%i) in (8) {
        %own = memref.alloc(%n) : memref<?xindex>
        memref.store %i, %own[%i] : memref<?xindex>
        %v = memref.load %own[%i] : memref<?xindex>
        memref.store %v, %a[%i] : memref<8xindex>
      }
      return
    }"""
    assert kernel(text, parallel=True) == (["ptr", "i64", "ptr", "i64"], ["parameter 2 points to 8 * %n bytes"])
