"""Memrefs that loops carry and branches choose, and allocations in loops and branches, against MLIR and NumPy."""

import numpy as np
import pytest

from support import chosen_memrefs
from support.driver import ENGINES, Program, as_lists, assert_same, errors, lines_of, lower, marked_line, refusal
from support.mlir_oracle import run_with_mlir, sample_arguments
from support.needs import share, tool

CONSTANTS = " ".join(f"%c{number} = arith.constant {number} : index" for number in range(3))
ROW = "memref<?xi32>"
BUFFERIZE = "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops"
DEALLOCATE = ("--buffer-deallocation-pipeline", "--convert-bufferization-to-memref", "--convert-linalg-to-loops")

FIBONACCI = """func.func @f(%a: tensor<?xi32>, %b: tensor<?xi32>, %n: index) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %d = tensor.dim %a, %c0 : tensor<?xi32>
  %r:2 = scf.for %t = %c0 to %n step %c1 iter_args(%x = %a, %y = %b) -> (tensor<?xi32>, tensor<?xi32>) {
    %z = tensor.generate %d { ^bb0(%i: index):
      %j = arith.addi %i, %c1 : index
      %k = arith.remui %j, %d : index
      %u = tensor.extract %x[%k] : tensor<?xi32>
      %v = tensor.extract %y[%k] : tensor<?xi32>
      %w = arith.addi %u, %v : i32
      tensor.yield %w : i32
    } : tensor<?xi32>
    scf.yield %y, %z : tensor<?xi32>, tensor<?xi32>
  }
  return %r#1 : tensor<?xi32>
}"""


def function(arguments, body, results=""):
    return f"func.func @f({arguments}) -> ({results}) {{\n{CONSTANTS}\n{body}\n}}"


def checked(text, **settings):
    lowered = lower(text, **settings)
    assert not errors(lowered)
    return Program(lowered)


@pytest.mark.parametrize("seed", share(range(40), 40, 4))
def test_random_programs_agree_with_mlir(seed):
    text = chosen_memrefs.program(seed)
    values = sample_arguments(text, seed)
    program = checked(text, optimize=seed % 4 < 2, assume_noalias=bool(seed % 2))
    assert_same(program.run(*values), run_with_mlir(text, values))


def test_a_tensor_that_each_iteration_makes_anew():
    program = Program(tool("mlir-opt-22", BUFFERIZE, *DEALLOCATE, given=FIBONACCI.encode()).decode(), optimize=True)
    for steps, on in ((0, "simulator"), (5, "simulator"), (4, "cpu")):
        x, y = a, b = np.int32([1, 2, 3]), np.int32([10, 0, -7])
        for _ in range(steps):
            x, y = y, np.roll(x + y, -1)
        assert_same(program.run(a, b, steps, on=on), {"arg0": a, "arg1": b, "result0": y})


def test_swapped_buffers_need_only_a_selector():
    body = f"""%r:2 = scf.for %t = %c0 to %n step %c1 iter_args(%x = %a, %y = %b) -> ({ROW}, {ROW}) {{
      %v = memref.load %x[%c0] : {ROW}
      %w = arith.addi %v, %v : i32
      memref.store %w, %y[%c0] : {ROW}
      scf.yield %y, %x : {ROW}, {ROW}
    }}
    return %r#0 : {ROW}"""
    text = function(f"%n: index, %a: {ROW}, %b: {ROW}", body, ROW)
    assert as_lists(checked(text).run(3, [1], [0, 9])) == {"arg1": [4], "arg2": [8, 9], "result0": [8, 9]}
    assert sum("carry" in line and "index" in line for line in lower(text).splitlines()) == 2


def test_a_window_that_moves_along_one_root_needs_no_branch():
    view = "memref<2xi32, strided<[1], offset: ?>>"
    body = f"""%first = memref.subview %a[%c0] [2] [1] : {ROW} to {view}
    %none = ub.poison : {view}
    %r:2 = scf.for %t = %c1 to %n step %c1 iter_args(%x = %first, %before = %none) -> ({view}, {view}) {{
      %v = memref.load %x[%c0] : {view}
      %w = arith.addi %v, %v : i32
      memref.store %w, %x[%c1] : {view}
      %next = memref.subview %a[%t] [2] [1] : {ROW} to {view}
      scf.yield %next, %x : {view}, {view}
    }}
    %last = memref.load %r#1[%c0] : {view}
    return %last : i32"""
    text = function(f"%n: index, %a: {ROW}", body, "i32")
    assert as_lists(checked(text, optimize=True).run(4, [3, 0, 0, 0, 0])) == {"arg1": [3, 6, 12, 24, 0], "result0": 12}
    assert "dataflow.mux" not in lower(text)


def test_a_chosen_result_need_not_be_written_in_full():
    pair = "memref<2xindex>"
    body = f"""%a = memref.alloc() : {pair}
    %b = memref.alloc() : {pair}
    %x = arith.select %c, %a, %b : {pair}
    memref.store %c2, %x[%c0] : {pair}
    return %x : {pair}"""
    assert checked(function("%c: i1", body, pair)).run(False)["result0"][0] == 2


def test_globals_that_are_named_in_the_arms():
    table = "memref<2xi32>"
    arm = f"{{ %t = memref.get_global @NAME : {table}\nscf.yield %t : {table} }}"
    body = f"""%x = scf.if %c -> {table} {arm.replace("NAME", "p")} else {arm.replace("NAME", "q")}
    %v = memref.load %x[%c1] : {table}
    return %v : i32"""
    tables = f"memref.global constant @p : {table} = dense<[1, 2]>\nmemref.global constant @q : {table} = dense<[3, 4]>"
    program = checked(f"{tables}\n{function('%c: i1', body, 'i32')}")
    assert [program.run(condition)["result0"] for condition in (True, False)] == [2, 4]


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("extent", ["%n", "%more"])
def test_an_allocation_that_does_not_happen_may_have_any_size(extent, on):
    body = f"""%r = scf.for %t = %c0 to %trips step %c1 iter_args(%sum = %c0) -> index {{
      %more = arith.addi %n, %t : index
      %own = memref.alloc({extent}) : memref<?xindex>
      %last = arith.subi {extent}, %c1 : index
      memref.store %more, %own[%last] : memref<?xindex>
      %v = memref.load %own[%last] : memref<?xindex>
      %next = arith.addi %sum, %v : index
      scf.yield %next : index
    }}
    return %r : index"""
    program = checked(function("%trips: index, %n: index", body, "index"))
    results = [program.run(*values, on=on)["result0"] for values in ((3, 100), (0, -5), (0, 2**50))]
    assert results == [303, 0, 0]
    assert program.failure(1, 0, on=on).code == "out-of-range"


def test_a_size_that_is_known_beforehand_bounds_the_accesses():
    body = f"""scf.if %c {{
      %length = memref.dim %a, %c0 : {ROW}
      %size = arith.divui %length, %c2 : index
      %own = memref.alloc(%size) : memref<?xindex>
      memref.store %c0, %own[%c2] : memref<?xindex> // here
    }}
    return"""
    program = Program(text := function(f"%c: i1, %a: {ROW}", body))
    program.run(True, [0] * 6)
    assert lines_of(program.failure(True, [0] * 5))[0] == marked_line(text)


ADDRESSES = function(
    f"%a: {ROW}, %b: {ROW}",
    f"""%p = memref.extract_aligned_pointer_as_index %a : {ROW} -> index
    %q = memref.extract_aligned_pointer_as_index %b : {ROW} -> index // here
    %same = arith.cmpi eq, %p, %q : index
    return %same : i1""",
    "i1",
)


def choosing(made):
    body = f"{made}\n%x = arith.select %c, %a, %b : {ROW}\n%v = memref.load %x[%c0] : {ROW}\nreturn"
    return function(f"%c: i1, %a: {ROW}, %n: index", body)


@pytest.mark.parametrize(
    ("text", "cause", "advice"),
    [
        (ADDRESSES, "`%a` and `%b` are both taken", "noalias"),
        (
            choosing(f'%b = "memref.realloc"(%a, %n) : ({ROW}, index) -> {ROW} // here'),
            "whose storage is not known",
            "--expand-realloc",
        ),
    ],
    ids=["addresses", "unknown"],
)
def test_refusals_give_the_cause(text, cause, advice):
    diagnostic = refusal(lower, text)
    assert cause in diagnostic.message and advice in diagnostic.help
    assert lines_of(diagnostic)[0] == marked_line(text)


def test_arguments_that_are_apart_have_different_addresses():
    assert not Program(ADDRESSES, assume_noalias=True).run([1], [1])["result0"]
