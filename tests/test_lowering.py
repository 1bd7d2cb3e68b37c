"""Which events wait for which, functions as graphs, and what is refused."""

import numpy as np
import pytest

from loomlog import dialect
from loomlog.dialect.memory import AccessOp
from loomlog.frontend.mlir.places import span_of
from support.driver import (
    ENGINES,
    Program,
    as_lists,
    assert_same,
    graph,
    lines_of,
    lower,
    marked_line,
    refusal,
    unit,
)
from support.mlir_oracle import run_with_mlir, sample_arguments


def waits(text, **options):
    """For the access on each line, the lines of the accesses whose `done` its `ctrl` is joined from."""
    (flat,) = unit(text, **options).flat_graphs()

    def lines(event):
        if isinstance(event.owner, dialect.SyncOp):
            return {line for operand in event.owner.operands for line in lines(operand)}
        return {span_of(event).position[0]} if isinstance(event.owner, AccessOp) else set()

    accesses = [op for op in flat.body.block.ops if isinstance(op, AccessOp)]
    return {span_of(op).position[0]: lines(op.operands[-1]) for op in accesses}


def straight(accesses, a="", b=""):
    """`"ra wb"` reads `%a` on line 2 and writes `%b` on line 3. `%c` is a cast of `%a`, and `%d` is allocated."""
    lines = [
        f"%x{number} = memref.load %{name}[] : memref<i32>"
        if kind == "r"
        else f"memref.store %v, %{name}[] : memref<i32>"
        for number, (kind, name) in enumerate(accesses.split())
    ]
    roots = "%c = memref.cast %a : memref<i32> to memref<i32>  %d = memref.alloca() : memref<i32>"
    return "\n".join(
        [f"func.func @f(%v: i32, %a: memref<i32> {a}, %b: memref<i32> {b}) {{ {roots}", *lines, "return }"]
    )


def test_reads_wait_for_writes_and_writes_for_both():
    assert waits(straight("ra ra wa ra ra wa wa")) == {2: set(), 3: set(), 4: {2, 3}, 5: {4}, 6: {4}, 7: {5, 6}, 8: {7}}


def test_arguments_share_a_partition_unless_one_is_noalias():
    assert waits(straight("wa rb"))[3] == {2}
    assert waits(straight("wa rb", a="{llvm.noalias}"))[3] == set()
    assert waits(straight("wa rb", b="{llvm.noalias}"))[3] == set()
    assert waits(straight("wa rb"), assume_noalias=True)[3] == set()


def test_a_view_has_its_roots_partition_and_an_allocation_its_own():
    assert waits(straight("wa wd rc rd", a="{llvm.noalias}")) == {2: set(), 3: set(), 4: {2}, 5: {3}}


def test_a_region_gets_no_ops_for_a_partition_that_it_does_not_touch():
    def carries(before):
        loop = "affine.for %i = 0 to 4 { memref.store %v, %a[] : memref<i32> } return"
        return lower(straight(before).replace("return", loop)).count("dataflow.carry")

    assert carries("wa") == carries("wd rd") == 3


def test_wide_joins_are_trees():
    lowered = lower(straight("ra " * 9 + "wa"))
    assert lowered.count("dataflow.sync") == 8
    assert "(none, none, none)" not in lowered


def test_lowered_values_keep_their_names_as_far_as_they_can():
    text = """func.func @f(%c: i1, %a: i32) -> i32 {
      %0:2 = arith.mului_extended %a, %a : i32
      %chosen = scf.if %c -> i32 {
        %1 = arith.addi %0#0, %a : i32
        scf.yield %1 : i32
      } else {
        %1 = arith.subi %0#1, %a : i32
        scf.yield %1 : i32
      }
      return %chosen : i32
    }"""
    lowered = lower(text)
    assert "%chosen = dataflow.mux %c, %_1.1, %1 :" in lowered
    assert Program(lowered).run(True, 3)["result0"] == 12


def test_lowered_text_carries_its_assumptions():
    text = "func.func @f(%m: memref<?x5xi32>, %i: index) { %x = memref.load %m[%i, %i] : memref<?x5xi32> return }"
    lowered = lower(text, assume_noalias=True)
    assert "#dlti.dl_entry<index, 64 : i64>" in lowered
    assert "llvm.noalias" in lowered
    assert "loomlog.in_bounds = [{port = 0 : i64}, unit]" in lowered
    assert "loomlog.in_bounds = [unit, 5 : i64]" in lowered


def test_an_extent_beyond_64_bits_is_not_claimed():
    type = f"memref<{2**70}x2xi8>"
    assert str(2**70) + " : i64" not in lower(
        f"func.func @f(%m: {type}) {{ %x = affine.load %m[1, 1] : {type} return }}"
    )


def test_index_width_of_a_plain_graph(monkeypatch):
    loop = "scf.for %i = %n to %n step %n {\n}\ndataflow.graph.return %start : none"
    text = graph("%n: index", loop)
    assert "slt : i32" in lower(text)
    assert "slt : i32" in lower(text + "func.func @f() { return }")
    monkeypatch.setenv("LOOM_INDEX_WIDTH", "16")
    assert "slt : i16" in lower(text)
    assert "slt : i8" in lower(
        f"module attributes {{dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 8>>}} {{ {text} }}"
    )


FUNCTIONS = {
    "calls": """
    func.func @f(%n: i32, %m: memref<8xi32>) -> i32 {
      %sum = affine.for %i = 0 to 8 iter_args(%acc = %n) -> i32 {
        %row = memref.subview %m[%i] [1] [1] : memref<8xi32> to memref<i32, strided<[], offset: ?>>
        %old = memref.load %row[] : memref<i32, strided<[], offset: ?>>
        %a = func.call @twice(%old) : (i32) -> i32
        %b = func.call @twice(%acc) : (i32) -> i32
        memref.store %b, %row[] : memref<i32, strided<[], offset: ?>>
        affine.yield %a : i32
      }
      return %sum : i32
    }
    func.func private @twice(%x: i32) -> i32 {
      %cell = memref.alloca() : memref<i32>
      memref.store %x, %cell[] : memref<i32>
      %y = memref.load %cell[] : memref<i32>
      %r = arith.addi %x, %y : i32
      return %r : i32
    }""",
    "affine": """
    func.func @f(%size: i32, %m: memref<12x12xi32>) {
      %n = arith.index_cast %size : i32 to index
      affine.for %i = max affine_map<()[s0] -> (-5, 2 - s0)>()[%n] to min affine_map<()[s0] -> (s0, 9)>()[%n] step 2 {
        %k = affine.max affine_map<(d0)[s0] -> (d0 ceildiv 2, d0 * s0, (d0 + 20) mod s0)>(%i)[%n]
        %v = arith.index_cast %k : index to i32
        affine.if affine_set<(d0) : (d0 + 3 >= 0, d0 mod 4 - 1 == 0)>(%i) {
          affine.store %v, %m[%i mod 5, %i floordiv 3 + 4] : memref<12x12xi32>
        } else {
          affine.store %v, %m[%i + 5, symbol(%n) - %i ceildiv 4] : memref<12x12xi32>
        }
      }
      return
    }""",
    "views": """
    func.func @f(%size: i32, %m: memref<4x12xi32>) -> index {
      %n = arith.index_cast %size : i32 to index
      %c1 = arith.constant 1 : index
      %flat = memref.collapse_shape %m [[0, 1]] : memref<4x12xi32> into memref<48xi32>
      %part = memref.subview %flat[%n] [%n] [3] : memref<48xi32> to memref<?xi32, strided<[3], offset: ?>>
      %grid = memref.reinterpret_cast %m to offset: [2], sizes: [3, %n], strides: [%n, 2]
        : memref<4x12xi32> to memref<3x?xi32, strided<[?, 2], offset: 2>>
      %width = memref.dim %grid, %c1 : memref<3x?xi32, strided<[?, 2], offset: 2>>
      scf.for %i = %c1 to %width step %c1 {
        %x = memref.load %part[%i] : memref<?xi32, strided<[3], offset: ?>>
        memref.store %x, %grid[%c1, %i] : memref<3x?xi32, strided<[?, 2], offset: 2>>
      }
      return %width : index
    }""",
    "unsigned": """
    func.func @f(%n: i32) -> i32 {
      %low = arith.constant 2147483640 : i32
      %high = arith.constant -2147483630 : i32
      %r = scf.for unsigned %i = %low to %high step %n iter_args(%acc = %n) -> i32 : i32 {
        %next = arith.xori %acc, %i : i32
        scf.yield %next : i32
      }
      return %r : i32
    }""",
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_give_mlirs_results(name):
    values = sample_arguments(FUNCTIONS[name])
    expected = run_with_mlir(FUNCTIONS[name], values)
    for on in ENGINES:
        assert_same(Program(lower(FUNCTIONS[name])).run(*values, on=on), expected)


@pytest.mark.parametrize("on", ENGINES)
def test_dynamic_and_strided_arguments_keep_their_source_order(on):
    text = """func.func @f(%m: memref<?x?xi32>, %k: i32, %s: memref<2xi32, strided<[?], offset: 3>>, %j: index)
        -> (memref<2xi32>, i32) {
      %c1 = arith.constant 1 : index
      %x = memref.load %m[%c1, %j] : memref<?x?xi32>
      memref.store %x, %s[%c1] : memref<2xi32, strided<[?], offset: 3>>
      %scratch = memref.alloc(%j, %j) : memref<?x?xi32>
      memref.store %k, %scratch[%c1, %c1] : memref<?x?xi32>
      %y = memref.load %scratch[%c1, %c1] : memref<?x?xi32>
      memref.dealloc %scratch : memref<?x?xi32>
      %out = memref.alloc() : memref<2xi32>
      affine.store %y, %out[0] : memref<2xi32>
      affine.store %x, %out[1] : memref<2xi32>
      return %out, %y : memref<2xi32>, i32
    }"""
    matrix = np.arange(6).reshape(2, 3)
    saved = Program(lower(text)).run(matrix, 9, [7, 8], 2, on=on)
    assert as_lists(saved) == {"arg0": matrix.tolist(), "arg2": [7, 5], "result0": [9, 5], "result1": 9}


@pytest.mark.parametrize("on", ENGINES)
def test_an_argument_with_a_negative_stride(on):
    def reversed_argument(offset):
        type = f"memref<3xi32, strided<[-2], offset: {offset}>>"
        return Program(f"func.func @f(%m: {type}) -> i32 {{ %x = affine.load %m[2] : {type} return %x : i32 }}")

    for offset in ("?", 4):
        assert as_lists(reversed_argument(offset).run([7, 8, 9], on=on)) == {"arg0": [7, 8, 9], "result0": 9}
    assert "before the start" in refusal(reversed_argument(3).run, [7, 8, 9], on=on).message


@pytest.mark.parametrize("on", ENGINES)
def test_a_loop_attribute_makes_it_descend(on):
    body = """%one = arith.constant 1 : i32
    %r = scf.for %i = %n to %one step %one iter_args(%acc = %one) -> i32 : i32 {
      %next = arith.muli %acc, %i : i32
      scf.yield %next : i32
    } {loom.stream_step_kind = 1 : i32, loom.stream_predicate = 4 : i64}
    dataflow.graph.return %start, %r : none, i32"""
    assert Program(graph("%n: i32", body, "i32")).run(5, on=on)["result0"] == 120


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("func.func @f() {\nfunc.call @f() : () -> () // here\nreturn\n}", "`@f` is recursive"),
        ("func.func private @g()\nfunc.func @f() {\nfunc.call @g() : () -> () // here\nreturn\n}", "`@g` has no body"),
        ("func.func @f() {\nfunc.call @g() : () -> () // here\nreturn\n}", "no such function"),
        ("func.func @f(%x: i8) {\nfunc.call @f() : () -> () // here\nreturn\n}", "does not fit the type of `@f`"),
    ],
)
def test_calls_that_cannot_be_inlined(text, fragment):
    diagnostic = refusal(lower, text)
    assert fragment in diagnostic.message
    assert lines_of(diagnostic)[0] == marked_line(text)


def test_inlining_that_would_explode_is_refused():
    calls = [
        f"func.func private @f{k}() {{ call @f{k + 1}() : () -> ()  call @f{k + 1}() : () -> ()  return }}"
        for k in range(60)
    ]
    assert refusal(lower, "\n".join([*calls, "func.func private @f60() { return }"])).code == "limit"
