"""The whole dialect: printing, verification, older syntax, the adapters, and `xdsl-opt`."""

import subprocess
import sys
from pathlib import Path

import pytest

from loomlog.dialect import Dataflow
from support.driver import ENGINES, Program, as_lists, build, fmt, graph, lines_of, marked_line, refusal, with_layout

EVERYTHING = (Path(__file__).parent / "inputs/dialect.mlir").read_text()


def test_the_sample_has_every_op_type_and_attribute():
    printed = fmt(EVERYTHING, generic=True)
    assert [each.name for each in (*Dataflow.operations, *Dataflow.attributes) if each.name not in printed] == []


def test_both_forms_come_back_the_same():
    assert fmt(EVERYTHING) == EVERYTHING
    assert fmt(fmt(EVERYTHING, generic=True)) == EVERYTHING


def test_keys_of_a_contract_come_in_any_order():
    written = "ordering = acquire, sync_scope = <system>, source_alignment_bytes = 4"
    shuffled = "is_volatile = false, source_alignment_bytes = 4, sync_scope = <system>, ordering = acquire"
    assert written in EVERYTHING
    assert fmt(EVERYTHING.replace(written, shuffled)) == EVERYTHING


def test_xdsl_opt_loads_the_dialect():
    def xdsl_opt(text):
        command = [sys.executable, "-m", "xdsl.tools.xdsl_opt"]
        return subprocess.run(command, input=text, capture_output=True, text=True, check=False)

    assert xdsl_opt(EVERYTHING).stdout.count("dataflow.") == EVERYTHING.count("dataflow.")
    assert "does not reference a valid" in xdsl_opt(EVERYTHING.replace("launch @worker", "launch @absent")).stderr


def changed(old, new):
    """The sample with one change, which is also where the error is."""
    assert EVERYTHING.count(old) == 1, old
    before, after = EVERYTHING.split(old)
    return f"{before}{new}{after.replace(chr(10), ' // here' + chr(10), 1)}"


@pytest.mark.parametrize(
    ("old", "new", "fragment"),
    [
        ("private @worker", "@worker", "requires explicit 'private' visibility"),
        ("work_item_arg = 0", "work_item_arg = 1", "item argument 1 is out of bounds"),
        ("(%item: i32) ctrl (%go: none)", "(%item: i32) ctrl (%go: none) iv (%k: index)", "must not have coordinate"),
        ("(%item: i32)", "(%item: !dataflow.thread_token)", "must not contain a channel or thread token"),
        ("(%item: i32) ctrl (%go: none)", "(%item: i32) ctrl (%go: i1)", "then a ctrl of type none"),
        (" grid(%four)", "", "grid upper bound count (0) must match callee rank (1)"),
        ("grid(%four)", "grid(%negative)", "grid upper bound #0 must be nonnegative"),
        (
            "@queue(%item) wait(%first) : (i32)",
            "@queue(%four) : (index)",
            "body operand #0 type 'index' does not match",
        ),
        ("launch @queue", "launch @scalars", "does not reference a valid 'dataflow.thread'"),
        ("wait %first, %second :", "wait %first, %made :", "must be produced directly by dataflow.thread.launch"),
        (
            "%m = dataflow.memory",
            "%no = dataflow.memory.service %p : !llvm.ptr -> memref<4xi32> %m = dataflow.memory",
            "must be an identity-layout memref<?xT>",
        ),
        ("service %p : !llvm.ptr", "service %row : index", "pointer operand must have LLVM pointer type"),
        (
            "%pipe = dataflow.channel.create :",
            "%m = dataflow.memory.service %p : !llvm.ptr -> memref<?xi8> %pipe = dataflow.channel.create :",
            "must appear inside a dataflow.thread body",
        ),
        (
            "source_map #map",
            "source_map affine_map<() -> ()>",
            "has 0 dimensions but consumer thread domain has rank 1",
        ),
        ("source_map #map", "source_map affine_map<(d)[s] -> (d)>", "must not contain symbols"),
        ("launch @groups", "launch @scalars", "value input count (0) does not match callee segment size (2)"),
        (
            "dataflow.graph.wait %done : none",
            "dataflow.graph.launch @groups deps() values() stream_inputs() memories() stream_outputs() : () -> i1",
            "graph launch requires a trailing none result",
        ),
        ("create : !dataflow.channel<i8>", "create : !dataflow.channel<memref<i8>>", "must not contain a memory"),
        (
            "unpack %bits : i16 -> vector<2xi8>",
            "unpack %bits : i16 -> vector<2xi8> %no = dataflow.unpack %bits : i16 -> vector<3xi8>",
            "packed integer width 16 must equal vector bit width 24",
        ),
        (
            "<single_thread>, source_alignment_bytes = 4, weak",
            '<system, "a", "b">, source_alignment_bytes = 4, weak',
            "must not carry a target",
        ),
        ("success_ordering = acq_rel", "success_ordering = unordered", "orderings must not be 'unordered'"),
        ("kind = umax, ", "kind = umax, kind = add, ", "'kind' is given twice"),
        (
            "%read {contract = #dataflow.fence_contract<ordering = release, sync_scope = <system>>}",
            "%read",
            "requires attribute 'contract'",
        ),
        (
            "memref<?xi32>, index, !llvm.ptr",
            "memref<?xi32>, i32, !llvm.ptr",
            "first explicit type must be an address type",
        ),
        (
            "] %start : memref<?xi32>, !llvm.ptr",
            "] %start mask %lanes : memref<?xi32>, !llvm.ptr",
            "requires an explicit vector data type",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_errors(old, new, fragment):
    text = changed(old, new)
    diagnostic = refusal(fmt, text)
    assert fragment in diagnostic.message
    assert lines_of(diagnostic)[0] == marked_line(text)


@pytest.mark.parametrize(
    ("op", "fragment"),
    [
        ('"dataflow.carry"(%x, %x, %x) : (i32, i32, i32) -> i32', "operand #0 must be 1-bit signless integer"),
        ('"dataflow.carry"(%c, %x, %i) : (i1, i32, index) -> i32', "all of {init, next, output} have same type"),
        ('"dataflow.invariant"(%c) : (i1) -> i32', "expected 2 operands, but found 1"),
        ('"dataflow.gate"(%c, %x) : (i1, i32) -> (i32, i32)', "result #0 must be 1-bit signless integer"),
        ("dataflow.stream %i, %i, %i step add while slt : index", "must be signless integer"),
    ],
)
def test_the_types_of_stateful_ops(op, fragment):
    assert fragment in refusal(fmt, in_function(op)).message


def test_a_float_that_cannot_be_run_is_still_printed():
    assert "1.5 : f80" in fmt(in_function("%wide = arith.constant 1.5 : f80"))


def test_pointers_need_a_layout_that_fits():
    assert "exactly P(AS) bits" in refusal(fmt, EVERYTHING.replace("e-p:32:32", "e-p:64:64")).message
    assert "stable integer representation" in refusal(fmt, EVERYTHING.replace("e-p:32:32", "e-p:32:32-ni:0")).message
    assert "nonempty LLVM DataLayout" in refusal(fmt, EVERYTHING.replace("e-p:32:32", "")).message


def in_function(body):
    return f"func.func @f(%e: none, %c: i1, %x: i32, %m: memref<2xi32>, %i: index) {{\n{body}\nreturn\n}}"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("dataflow.graph.func private @g(%e: none) -> none {}", "write `dataflow.graph`"),
        ("dataflow.graph private @g(%e: none) -> none { dataflow.graph.return %e, %e : none, none }", "drop it"),
        (in_function("%r = dataflow.graph(%a = %x : i32) -> i32 {}"), "`dataflow.graph.launch`"),
        (in_function('"dataflow.subgraph"() ({}) : () -> ()'), "into the body of a `dataflow.graph`"),
        (graph("", "dataflow.yield"), "`dataflow.graph.return`"),
        (graph("%p: !llvm.ptr", "dataflow.graph.return %start : none").replace("1, 0, 0", "0, 0, 1"), "memory.service"),
        (
            in_function('%v, %p = dataflow.stream %x, %x, %x {step_op = "+=", cont_cond = "<"} : i32'),
            "step add while slt",
        ),
        (
            in_function('%v:2 = "dataflow.stream"(%x, %x, %x) {step_op = "+="} : (i32, i32, i32) -> (i32, i1)'),
            "step add",
        ),
        ("dataflow.thread private @t() ctrl (%c: none) {}", "domain(#dataflow.thread_domain<dense>)"),
        (in_function("%p = dataflow.pack %x, %x mask %c {vec_size = 2} : (i32, i32, i1) -> i64"), "`vector` type"),
        (
            in_function(
                "dataflow.load %m[%i] %e "
                "{contract = #dataflow.atomic_access<ordering = acquire, sync_scope = <system>>}"
            ),
            "add `source_alignment_bytes = N`",
        ),
    ],
    ids=range(11),
)
def test_older_syntax_is_told_what_to_write_now(text, advice):
    diagnostic = refusal(fmt, text)
    assert "older syntax" in diagnostic.message
    assert advice in f"{diagnostic.message} {diagnostic.help}"


REGROUPED = graph(
    "%x: i8, %phase: i1",
    """%vector, %mask, %more = dataflow.parallelize %x, %phase : (i8, i1) -> (vector<3xi8>, vector<3xi1>, i1)
    %y, %again = dataflow.serialize %vector, %mask, %more : (vector<3xi8>, vector<3xi1>, i1) -> (i8, i1)
    %units = dataflow.invariant %again, %start : none
    %e:2 = dataflow.demux %again, %units : (i1, none) -> (none, none)
    dataflow.graph.return values() streams(%vector, %mask, %y : vector<3xi8>, vector<3xi1>, i8) memories()
        complete(%e#0 : none)""",
    "vector<3xi8>, vector<3xi1>, i8",
    streams=(2, 3),
)


@pytest.mark.parametrize(
    ("items", "groups", "masks"),
    [
        ([], [], []),
        ([1, 2, 3], [[1, 2, 3]], [[1, 1, 1]]),
        ([1, 2, 3, -4], [[1, 2, 3], [-4, 0, 0]], [[1, 1, 1], [1, 0, 0]]),
    ],
)
def test_groups_fill_and_flush(items, groups, masks):
    saved = Program(REGROUPED).run(items, [True] * len(items) + [False])
    assert as_lists(saved) == {"result0": groups, "result1": masks, "result2": items}


@pytest.mark.parametrize("on", ENGINES)
def test_lane_zero_is_the_least_significant(on):
    body = """%bits = dataflow.pack %v : vector<2x2xf16> -> i64
    %odd = dataflow.unpack %n : i6 -> vector<2xi3>
    %out:3 = dataflow.sync %start, %bits, %odd : (none, i64, vector<2xi3>) -> (none, i64, vector<2xi3>)
    dataflow.graph.return %out#0, %out#1, %out#2 : none, i64, vector<2xi3>"""
    text = graph("%v: vector<2x2xf16>, %n: i6", body, "i64, vector<2xi3>")
    assert as_lists(Program(text).run([[1, 0], [0, 2]], 0b011_110, on=on)) == {
        "result0": 0x4000_0000_0000_3C00,
        "result1": [-2, 3],
    }
    assert build(text).startswith(b"\x7fELF")


@pytest.mark.parametrize("on", ENGINES)
def test_lanes_through_pointers(on):
    types = "memref<?xi16>, vector<2x!llvm.ptr>, vector<2xi16>"
    body = f"""%steps = arith.constant dense<[3, 0]> : vector<2xi32>
    %each = llvm.getelementptr %p[%steps] : (!llvm.ptr, vector<2xi32>) -> vector<2x!llvm.ptr>, i16
    %x, %read = dataflow.load %m[%each] %start : {types}
    %done = dataflow.store %m[%p] %x %read : memref<?xi16>, !llvm.ptr, vector<2xi16>
    dataflow.graph.return %done : none"""
    program = Program(with_layout(graph("%p: !llvm.ptr, %m: memref<?xi16>", body)))
    assert as_lists(program.run("arg1+2", [0, 1, 2, 3, 4], on=on)) == {"arg1": [0, 4, 1, 3, 4]}
    assert "byte 10" in program.failure("arg1+4", [0, 1, 2, 3, 4], on=on).message
