"""A `dataflow.thread` as a kernel."""

import re

import numpy as np
import pytest

from support.driver import ENGINES, Program, build, graph, lines_of, lower, marked_line, refusal, with_layout

P, M = "!llvm.ptr", "memref<?xi32>"
DENSE = "domain(#dataflow.thread_domain<dense>)"


def launch(name, values="", memories="", types="", results="", deps="%ctrl"):
    return (
        f"dataflow.graph.launch @{name} deps({deps}) values({values}) stream_inputs() memories({memories}) "
        f"stream_outputs() : ({', '.join(filter(None, ['none', types]))}) -> ({results}{', ' * bool(results)}none)"
    )


def named(name, text):
    return text.replace("@g(", f"@{name}(")


# Returns 0 + 1 + .. + (n - 1) + m[i], and the table of those n numbers.
SERIES = named(
    "series",
    graph(
        f"%n: index, %i: index, %m: {M}",
        f"""%c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %table = memref.alloc() : memref<8xi32>
  %first = memref.load %m[%i] : {M}
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%s = %first) -> i32 {{
    %number = arith.index_cast %k : index to i32
    memref.store %number, %table[%k] : memref<8xi32>
    %next = arith.addi %s, %number : i32
    scf.yield %next : i32
  }}
  %view = memref.cast %table : memref<8xi32> to {M}
  dataflow.graph.return values(%sum : i32) streams() memories(%view : {M}) complete(%start : none)""",
        f"i32, {M}",
    ),
)
# out[i] = x + 100 * table[at]
PUT = named(
    "put",
    graph(
        f"%i: index, %at: index, %x: i32, %table: {M}, %out: {M}",
        f"""%hundred = arith.constant 100 : i32
  %entry = memref.load %table[%at] : {M}
  %scaled = arith.muli %entry, %hundred : i32
  %sum = arith.addi %scaled, %x : i32
  memref.store %sum, %out[%i] : {M}
  dataflow.graph.return %start : none""",
    ),
)
CHAIN = with_layout(f"""{SERIES} {PUT}
dataflow.thread private @t {DENSE}(%width: index, %p: {P}) ctrl (%ctrl: none) iv (%x: index, %y: index) {{
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %row = arith.muli %y, %width : index
  %i = arith.addi %row, %x : index
  %m = dataflow.memory.service %p : {P} -> {M}
  scf.for %n = %c1 to %c4 step %c1 {{
    %sum, %table, %summed = {launch("series", "%n, %i", "%m", f"index, index, {M}", f"i32, {M}")}
    %at = arith.subi %n, %c1 : index
    %put = {launch("put", "%i, %at, %sum", "%table, %m", f"index, index, i32, {M}, {M}", deps="%summed")}
    dataflow.graph.wait %put : none
  }}
}}""")


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(("prepare", "optimize"), [(str, False), (lower, False), (str, True)])
def test_launches_in_a_loop_run_in_order_at_each_position(prepare, optimize, on):
    data = np.arange(24, dtype=np.int32) * 1000
    saved = Program(prepare(CHAIN), "t", optimize=optimize).run(6, data, grid=(3, 2), block=(2, 2), on=on)
    assert saved["arg1"].tolist() == (data + (0 + 1 + 3) + 100 * (0 + 1 + 2)).tolist()


def test_threads_that_share_an_element_race():
    assert Program(CHAIN, "t").failure(0, np.zeros(4, np.int32), grid=(2, 2)).code == "race"


def test_a_pointer_is_one_parameter_and_the_graphs_are_kernels_too():
    text = build(CHAIN, product="llvm").decode()
    assert re.findall(r"amdgpu_kernel void @(\w+)", text) == ["series", "put", "t"]
    assert re.findall(r"%a\d", re.search(r"void @t\(.*", text)[0]) == ["%a0", "%a1"]


@pytest.mark.parametrize("on", ENGINES)
def test_one_pointer_serves_a_region_and_the_thread_in_two_types(on):
    text = with_layout(f"""
dataflow.thread private @t {DENSE}(%p: {P} {{llvm.noalias}}) ctrl (%ctrl: none) iv (%i: index) {{
  %k = arith.index_cast %i : index to i32
  %own = llvm.getelementptr %p[%k] : ({P}, i32) -> {P}, i32
  %low = "loom.spatial_region"(%own) <{{operandSegmentSizes = array<i32: 1, 0, 0, 0>}}> ({{
  ^bb0(%at: {P}):
    %byte = llvm.load %at : {P} -> i8
    "loom.spatial_yield"(%byte) : (i8) -> ()
  }}) : ({P}) -> i8
  %wide = arith.extui %low : i8 to i32
  llvm.store %wide, %own : i32, {P}
}}""")
    saved = Program(text, "t").run(np.int32([0x101, 0x2FF, 0x30007]), block=3, on=on)
    assert saved["arg0"].tolist() == [1, 255, 7]
    assert "noalias" not in re.search(r"void @t\(.*", build(text, product="llvm").decode())[0]


@pytest.mark.parametrize(
    ("thread", "said"),
    [
        (
            "domain(#dataflow.thread_domain<dynamic_work, work_item_arg = 0>)(%x: i32) ctrl (%c: none) { // here",
            "`dynamic_work`",
        ),
        (f"{DENSE}(%x: !dataflow.channel<i32>) ctrl (%c: none) {{ // here", "`%x` is a channel"),
        (
            f"{DENSE}(%x: !dataflow.channel<i32>) ctrl (%c: none) {{\n"
            "%v = dataflow.channel.receive %x : !dataflow.channel<i32> // here",
            "`dataflow.channel.receive` uses a channel",
        ),
        (f"{DENSE}() ctrl (%c: none) iv (%i: index, %j: index, %k: index, %l: index) {{ // here", "4 `iv`s"),
        (
            f"{DENSE}(%b: i1, %p: {P}, %q: {P}) ctrl (%c: none) {{\n%r = arith.select %b, %p, %q : {P}\n"
            f"%m = dataflow.memory.service %r : {P} -> {M} // here",
            "`%r` must be one of the thread's inputs",
        ),
    ],
)
def test_what_a_grid_lacks_is_refused_by_name(thread, said):
    text = with_layout(f"dataflow.thread private @t {thread}\n}}")
    found = refusal(build, text)
    assert said in found.message
    assert lines_of(found) == [marked_line(text)]
    assert "dataflow.thread private @t" in lower(text)
