"""Where the rules put each loop. Every plan must also give what the function gives when it runs in sequence."""

import re
from itertools import count

import numpy as np
import pytest

from loomlog.backend.analysis import Rules
from loomlog.backend.offloading import promote_values
from loomlog.frontend.mlir.places import blocks_of
from support.driver import Program, assert_same, refusal, unit

MATRIX = "memref<12x12xf64>"
_numbers = count()


def update(target, source):
    """`target = target / 2 + source`, in which order matters. Both are written as `a[i, j + 1]`."""
    n, (into, of) = next(_numbers), (re.sub("([a-z])", r"%\1", each) for each in (target, source))
    return f"""
      %old{n} = affine.load {into} : {MATRIX}
      %new{n} = affine.load {of} : {MATRIX}
      %part{n} = arith.mulf %old{n}, %half : f64
      %sum{n} = arith.addf %part{n}, %new{n} : f64
      affine.store %sum{n}, {into} : {MATRIX}"""


def loop(counter, *body, bounds="0 to %n"):
    return f"\naffine.for %{counter} = {bounds} {{{''.join(body)}\n}}"


def function(*body, results=""):
    return f"""func.func @f(%n: index, %a: {MATRIX}, %b: {MATRIX}, %c: {MATRIX}) -> ({results}) {{
      %half = arith.constant 0.5 : f64
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {"".join(body)}
      {"" if results else "return"}
    }}"""


def plan_of(text, assume_noalias=True):
    (plan,) = unit(text, assume_noalias=assume_noalias).offloaded(flat=False)
    return plan


def outline(op):
    """The host program, in which a launch is the number of its axes."""
    parts = [
        str(len(inner.extents)) if inner.name == "loomlog.launch" else f"{inner.name[4:]}({outline(inner)})"
        for block in blocks_of(op)
        for inner in block.ops
        if inner.regions or inner.name == "loomlog.launch"
    ]
    return " ".join(parts)


def assert_runs_as_in_sequence(text, sizes=(0, 1, 5)):
    plain, offloaded = Program(text), Program(text, offload=True, assume_noalias=True, check=False)
    arrays = np.random.default_rng(0).random((3, 12, 12))
    for size in sizes:
        expected = plain.run(size, *arrays)
        assert_same(offloaded.run(size, *arrays), expected)
        assert_same(offloaded.run(size, *arrays, grid=(1, 2, 1), block=(2, 1, 2)), expected)


UP_TO_I, FROM_I = "0 to affine_map<(d0) -> (d0)>(%i)", "affine_map<(d0) -> (d0)>(%i) to %n"
LOADED = f"\n%x = affine.load %a[%i, 0] : {MATRIX}"
FILL = f"\n%y = arith.mulf %x, %half : f64\naffine.store %y, %{{}}[%i, %j] : {MATRIX}"
CARRYING = f"""
  %last = affine.for %t = 0 to %n iter_args(%x = %half) -> f64 {{
    {loop("j", f"affine.store %x, %b[0, %j] : {MATRIX}", update("a[0, j]", "b[0, j]"))}
    %next = affine.load %a[0, 0] : {MATRIX}
    affine.yield %next : f64
  }}
  return %last : f64"""
LOADED_LIMIT = f"""
  %x = affine.load %a[0, 0] : {MATRIX}
  %ten = arith.constant 10.0 : f64
  %y = arith.mulf %x, %ten : f64
  %z = arith.fptosi %y : f64 to i64
  %m = arith.index_cast %z : i64 to index
"""
DOUBLING = f"""
  scf.for %t = %c0 to %n step %c1 iter_args(%m = %c1) -> index {{
    scf.for %j = %c0 to %m step %c1 {{
      %x = memref.load %a[%t, %m] : {MATRIX}
      memref.store %x, %a[%c0, %j] : {MATRIX}
    }}
    %eleven = arith.constant 11 : index
    %twice = arith.addi %m, %m : index
    %next = arith.minsi %twice, %eleven : index
    scf.yield %next : index
  }}"""

PLACEMENTS = {
    "two parallel loops take two axes": (
        loop("i", loop("j", update("a[i, j]", "b[j, i]"))),
        "2",
    ),
    "statements with one grid stay together": (
        loop("i", loop("j", update("a[i, j]", "b[i, j]"), loop("k", update("a[i, j]", "c[k, j]")))),
        "2",
    ),
    "a forward dependence separates two statements": (
        loop("i", update("a[i + 1, 0]", "c[i, 0]"), update("b[i, 0]", "a[i, 0]")),
        "1 1",
    ),
    "a backward dependence reverses them": (
        loop("i", update("b[i, 0]", "a[i, 0]"), update("a[i + 1, 0]", "c[i, 0]")),
        "1 1",
    ),
    "a cycle keeps them serial": (
        loop("i", update("a[i + 1, 0]", "b[i, 0]"), update("b[i + 1, 0]", "a[i, 0]")),
        "0",
    ),
    "alike statements join around another": (
        loop("i", update("a[i, 0]", "c[i, 0]"), update("b[0, 0]", "c[i, 0]"), update("a[i, 1]", "a[i, 0]")),
        "1 0",
    ),
    "an inner loop leaves a serial one": (loop("i", loop("j", update("a[i + 1, j]", "a[i, j]"))), "1"),
    "and two serial ones": (loop("i", loop("k", loop("j", update("a[0, j]", "b[i, k]")))), "1"),
    "not if a dependence moves along it": (loop("i", loop("j", update("a[i + 1, j]", "a[i, j + 1]"))), "for(1)"),
    "nor if its start does": (loop("i", loop("j", update("a[0, j]", "b[i, j]"), bounds=FROM_I)), "for(1)"),
    "but its limit may": (loop("i", loop("j", update("a[0, j]", "b[i, j]"), bounds=UP_TO_I)), "1"),
    "a triangle takes two axes": (loop("i", loop("j", update("a[i, j]", "b[j, i]"), bounds=FROM_I)), "2"),
    "a load outside a loop is repeated": (loop("i", LOADED, loop("j", FILL.format("b"))), "2"),
    "a short loop is not worth a launch each time": (
        loop("i", loop("j", update("a[i + 1, j]", "a[i, j + 1]"), bounds="0 to 3")),
        "0",
    ),
    "a loaded limit gets a grid": (LOADED_LIMIT + loop("i", update("a[i, 0]", "b[i, 0]"), bounds="0 to %m"), "0 1"),
    "but the host cannot run to one": (
        LOADED_LIMIT + loop("i", loop("j", update("a[i + 1, j]", "a[i, j + 1]")), bounds="0 to %m"),
        "0",
    ),
    "the host takes a branch on the arguments": (
        f"affine.if affine_set<()[s0] : (s0 - 2 >= 0)>()[%n] {{{loop('i', update('a[i, 0]', 'b[i, 0]'))}}}",
        "if(1)",
    ),
    "and carries integers": (DOUBLING, "for(1)"),
}


@pytest.mark.parametrize("case", PLACEMENTS)
def test_placement(case):
    body, expected = PLACEMENTS[case]
    assert outline(plan_of(function(body)).host) == expected
    assert_runs_as_in_sequence(function(body))


def test_a_load_that_the_inner_loop_overwrites_is_made_once():
    text = function(loop("i", LOADED, loop("j", FILL.format("a"))))
    assert_runs_as_in_sequence(text)


def test_a_float_that_a_host_loop_carries_goes_through_memory():
    text = function(CARRYING, results="f64")
    assert outline(plan_of(text).host) == "0 for(0 1 0) 0"
    assert_runs_as_in_sequence(text)


def test_arguments_that_may_overlap_stay_in_order():
    text = function(loop("i", loop("j", update("a[i, j]", "b[i, j]"))))
    assert outline(plan_of(text, assume_noalias=False).host) == "0"


@pytest.mark.parametrize(("element", "counter"), [("a[i, j]", "j"), ("a[j, i]", "i")])
def test_the_loop_over_neighbouring_elements_goes_along_x(element, counter):
    text = function(loop("i", loop("j", update(element, element), bounds="0 to 7"), bounds="0 to 5"))
    (launch,) = [op for op in plan_of(text).host.walk() if op.name == "loomlog.launch"]
    assert launch.extents[0].owner.properties["value"].value.data == {"i": 5, "j": 7}[counter]


def test_of_four_parallel_loops_the_innermost_and_the_two_outermost_take_axes():
    type = "memref<2x3x4x5xi32>"
    store = f"%v = arith.index_cast %k : index to i32\naffine.store %v, %a[%i, %j, %k, %l] : {type}"
    for counter, extent in zip("lkji", (5, 4, 3, 2), strict=True):
        store = loop(counter, store, bounds=f"0 to {extent}")
    text = f"func.func @f(%a: {type}) {{{store}\nreturn }}"
    (launch,) = [op for op in plan_of(text).host.walk() if op.name == "loomlog.launch"]
    assert [extent.owner.properties["value"].value.data for extent in launch.extents] == [5, 3, 2]
    saved = Program(text, offload=True, check=False).run(np.zeros((2, 3, 4, 5), "i4"))
    assert (saved["arg0"] == np.arange(4)[:, None]).all()


def test_an_interchanged_sum_stays_in_a_register():
    (kernel,) = plan_of(function(loop("i", loop("j", update("a[0, j]", "b[i, j]"))))).kernels.values()
    promote_values([kernel], Rules())
    outer, inner = [op for op in kernel.walk() if op.name == "scf.for"]
    assert outer.operands[0].owner.name == "gpu.global_id"
    assert [op.name for op in inner.walk() if op.name.startswith("memref.")] == ["memref.load"]


@pytest.mark.parametrize(("type", "top"), [("i8", 2**7 - 1), ("i64", 2**63 - 1)])
def test_no_work_item_wraps_round_past_the_limit(type, top):
    text = f"""func.func @f(%first: {type}, %limit: {type}, %out: memref<4x{type}>) {{
      %c1 = arith.constant 1 : {type}
      scf.for %i = %first to %limit step %c1 : {type} {{
        %k = arith.subi %i, %first : {type}
        %at = arith.index_cast %k : {type} to index
        memref.store %i, %out[%at] : memref<4x{type}>
      }} {{loomlog.parallel}}
      return
    }}"""
    assert outline(plan_of(text).host) == "1"
    program, zeros = Program(text, offload=True, check=False), np.zeros(4, f"int{type[1:]}")
    assert program.run(top - 3, top, zeros, grid=3, block=100)["arg2"].tolist() == [top - 3, top - 2, top - 1, 0]
    assert not program.run(top, -top, zeros, grid=3, block=100)["arg2"].any()


def test_a_pointer_is_returned():
    text = """module attributes {llvm.data_layout = "e-p:64:64"} {
      llvm.func @f(%n: i64, %a: !llvm.ptr) -> !llvm.ptr {
        llvm.store %n, %a : i64, !llvm.ptr
        %end = llvm.getelementptr %a[%n] : (!llvm.ptr, i64) -> !llvm.ptr, i64
        llvm.return %end : !llvm.ptr
      }
    }"""
    assert Program(text, offload=True, check=False).run(2, np.zeros(3, "i8"))["result0"] == "arg1+16"


def returning_global(kind):
    return f"""memref.global "private" {kind} @table : memref<4xi32> = dense<[1, 2, 3, 4]>
    func.func @f() -> memref<4xi32> {{
      %table = memref.get_global @table : memref<4xi32>
      return %table : memref<4xi32>
    }}"""


def test_a_constant_global_is_returned_as_a_copy():
    assert Program(returning_global("constant"), offload=True, check=False).run()["result0"].tolist() == [1, 2, 3, 4]


def test_a_result_is_no_temporary():
    assert plan_of(returning_global("constant")).remarks[0].message.endswith("with no temporaries")


def test_a_kernel_takes_no_name_that_the_module_has():
    text = function(loop("i", update("a[i, 0]", "b[i, 0]"))) + '\nmemref.global "private" @f_0 : memref<i32> = dense<0>'
    assert [*plan_of(text).kernels] == ["f_1"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (returning_global(""), "is a writable global"),
        (function("%id = gpu.thread_id x"), "is written for a grid already"),
        ("dataflow.graph private @g(%start: none) -> () {\ndataflow.graph.return %start : none\n}", "is a graph"),
        (
            function(
                LOADED_LIMIT, "%room = memref.alloc(%m) : memref<?xf64>\nmemref.store %x, %room[%c0] : memref<?xf64>"
            ),
            "cannot work out the size of `%room`",
        ),
    ],
)
def test_refusals(text, problem):
    diagnostic = refusal(plan_of, text)
    assert diagnostic.code == "cannot-offload"
    assert problem in diagnostic.message
