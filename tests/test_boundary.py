"""LLVM pointers, outlined regions, and the roots that launches bind."""

import re

import numpy as np
import pytest

from loomlog.diagnostics import Source
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.host_code import host_code
from loomlog.frontend.mlir.parser import parse
from loomlog.frontend.mlir.places import name_of
from support.driver import (
    ENGINES,
    RULES,
    Program,
    as_lists,
    build,
    errors,
    graph,
    lines_of,
    lower,
    marked_line,
    refusal,
    with_layout,
)

P, M = "!llvm.ptr", "memref<?xi32>"
END = "dataflow.graph.return %start : none"


def pointers(body, results="", layout="e-p:64:64"):
    return with_layout(graph(f"%c: i1, %n: i32, %p: {P}, %q: {P}", body, results), layout)


def ports(lowered):
    return re.findall(
        r"%([\w.]+): memref<\?x\w+>( \{llvm.noalias\})?", re.search(r"dataflow.graph private.*", lowered)[0]
    )


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("layout", ["e-p:64:64-i64:64", "e-p:32:32"])
def test_a_pointer_walks_through_a_loop(layout, on):
    record = "!llvm.struct<(i8, i64, array<2 x i16>)>"
    text = pointers(
        f"""%zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %end = scf.for %k = %zero to %n step %one iter_args(%at = %p) -> {P} : i32 {{
          %field = llvm.getelementptr inbounds %at[0, 2, %one] : ({P}, i32) -> {P}, {record}
          %short = llvm.trunc %k : i32 to i16
          llvm.store %short, %field : i16, {P}
          %next = llvm.getelementptr %at[1] : ({P}) -> {P}, {record}
          scf.yield %next : {P}
        }}
        llvm.store %end, %q : {P}, {P}
        %back = llvm.load %q : {P} -> {P}
        dataflow.graph.return %start, %back : none, {P}""",
        P,
        layout,
    )
    wide = "64" in layout
    size, field = (24, 18) if wide else (16, 14)
    assert ports(lower(text)) == [("p.i16", ""), (f"q.i{64 if wide else 32}", "")]
    saved = Program(lower(text)).run(False, 2, "arg4+2", "arg5", [-1] * 26, [0], on=on)
    assert {2 * k: value for k, value in enumerate(saved["arg4"]) if value >= 0} == {2 + field: 0, 2 + field + size: 1}
    assert saved["result0"] == f"arg4+{2 + 2 * size}"


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(
    "choice",
    [f"llvm.select %c, %p, %q : i1, {P}", f"scf.if %c -> {P} {{ scf.yield %p : {P} }} else {{ scf.yield %q : {P} }}"],
)
def test_a_load_through_a_chosen_pointer_stays_in_its_place(choice, on):
    body = f"""%r = {choice}
    llvm.store %n, %p : i32, {P}
    %x = llvm.load %r : {P} -> i32
    dataflow.graph.return %start, %x : none, i32"""
    program = Program(lower(pointers(body, "i32"), assume_noalias=True))
    assert [program.run(c, 9, "arg4", "arg5", [1], [2], on=on)["result0"] for c in (True, False)] == [9, 2]


@pytest.mark.parametrize("on", ENGINES)
def test_llvm_atomics(on):
    body = f"""%old = llvm.atomicrmw _xor %p, %n acquire {{alignment = 4 : i64}} : {P}, i32
    %pair = llvm.cmpxchg weak %q, %old, %n syncscope("singlethread") release monotonic
      {{alignment = 4 : i64}} : {P}, i32
    %ok = llvm.extractvalue %pair[1] : !llvm.struct<(i32, i1)>
    llvm.fence seq_cst
    %bytes = llvm.load volatile %p : {P} -> vector<2xi8>
    %0 = llvm.bitcast %bytes : vector<2xi8> to i16
    dataflow.graph.return %start, %ok, %0 : none, i1, i16"""
    lowered = lower(pointers(body, "i1, i16"))
    assert [name for name, _ in ports(lowered.replace("vector<2xi8>", "v"))] == ["p.vector2xi8", "p.i32", "q.i32"]
    assert (
        "failure_ordering = monotonic, sync_scope = <single_thread>, source_alignment_bytes = 4, weak = true" in lowered
    )
    assert "dataflow.pack" in lowered
    saved = Program(lowered).run(False, 0x301, "arg5", "arg5+4", None, [6, 6], None, aliases=[(4, 5), (6, 5)], on=on)
    assert (saved["arg5"].tolist(), saved["result0"], saved["result1"]) == ([0x307, 0x301], True, 0x307)
    assert build(lowered, product="asm").count(b"global_atomic_") == 2


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(
    ("pointer", "fragment"),
    [("arg4+5", "at byte 5 of `%p.i32`, which has 8 bytes"), ("arg4-1", "at byte -1 of"), ("null", "into no storage")],
)
def test_a_pointer_outside_its_storage(pointer, fragment, on):
    program = Program(pointers(f"llvm.store %n, %p : i32, {P}\n{END}"))
    assert fragment in program.failure(False, 1, pointer, "null", [0, 0], [], on=on).message


def test_each_pointer_gets_ports_once():
    lowered = lower(pointers(f"%x = llvm.load %q : {P} -> f32\n%y = llvm.load %q : {P} -> i8\n{END}"))
    assert [name for name, _ in ports(lowered)] == ["p.i8", "q.i8", "q.f32"]
    assert ports(lower(lowered)) == ports(lowered)


def test_assuming_noalias_separates_only_what_cannot_meet():
    def separate(body):
        return [name for name, marked in ports(lower(pointers(f"{body}\n{END}"), assume_noalias=True)) if marked]

    stores = f"llvm.store %n, %p : i32, {P}\nllvm.store %n, %q : i32, {P}\n"
    swap = f"""scf.for %k = %n to %n step %n iter_args(%at = %p) -> {P} : i32 {{
      llvm.store %n, %at : i32, {P}
      scf.yield %q : {P}
    }}"""
    assert separate(stores) == ["p.i32", "q.i32"]
    assert separate(f"{stores}llvm.store %c, %p : i1, {P}") == ["q.i32"]
    assert separate(stores + swap) == []


def thread(arguments, body):
    head = "dataflow.thread private @t domain(#dataflow.thread_domain<dense>)"
    return f"{head}({arguments}) ctrl (%ctrl: none) {{\n{body}\n}}"


def region(values, memories, body):
    """Its block names the pointers `%p0`, `%p1`, .. and the memrefs `%m0`, `%m1`, .."""
    inner = [*(f"%p{k}: {P}" for k in range(len(values))), *(f"%m{k}: {M}" for k in range(len(memories)))]
    types = [P] * len(values) + [M] * len(memories)
    return f""""loom.spatial_region"({", ".join(values + memories)})
      <{{operandSegmentSizes = array<i32: {len(values)}, 0, {len(memories)}, 0>,
         resultSegmentSizes = array<i32: 1, 0>}}> ({{
    ^bb0({", ".join(inner)}):
      %x = llvm.load %p0 : {P} -> i32
      {body}
      "loom.spatial_yield"(%x) <{{operandSegmentSizes = array<i32: 1, 0>}}> : (i32) -> ()
    }}) {{graph_name = "g", source_maps = []}} : ({", ".join(types)}) -> i32"""


@pytest.mark.parametrize(
    ("values", "memories", "body", "expected"),
    [
        (["%a", "%plain"], [], "", ["p0.i32"]),
        (["%inside", "%b"], [], "", ["p0.i32", "p1.i8"]),
        (["%plain"], ["%service", "%fresh"], "", ["m0"]),
        (["%a", "%b"], [], f"%y = llvm.load %p0 : {P} -> i8", ["p1.i8"]),
        (["%a", "%inside", "%b"], [], "", ["p2.i8"]),
        (["%a"], ["%service"], "", []),
        (["%a", "%loaded"], [], "", []),
    ],
    ids=["one", "derived", "service", "two types", "two pointers", "pointer and service", "unknown root"],
)
def test_when_a_port_inherits_noalias(values, memories, body, expected):
    prelude = f"""%inside = llvm.getelementptr %a[4] : ({P}) -> {P}, i32
    %loaded = llvm.load %plain : {P} -> {P}
    %service = dataflow.memory.service %a : {P} -> {M}
    %fresh = memref.alloc(%size) : {M}"""
    arguments = f"%a: {P} {{llvm.noalias}}, %b: {P} {{llvm.noalias}}, %plain: {P}, %size: index"
    lowered = lower(with_layout(thread(arguments, f"{prelude}\n%r = {region(values, memories, body)}")))
    assert [name for name, marked in ports(lowered) if marked] == expected
    assert errors(lowered, as_written=True) == []


def test_the_result_of_a_region_may_have_a_number_for_its_name():
    text = with_layout(thread(f"%a: {P}", f"%0 = {region(['%a'], [], '')}\nllvm.store %0, %a : i32, {P}"))
    assert errors(lower(text), as_written=True) == []


def test_an_outlined_region_is_launched_awaited_and_can_be_run():
    text = with_layout(thread(f"%a: {P}", f"%r = {region(['%a'], [], '')}\nllvm.store %r, %a : i32, {P}"))
    body = lower(text).splitlines()[2:6]
    assert [line.split(" : ")[0].strip() for line in body] == [
        "%service.2 = dataflow.memory.service %a",
        "%r, %done.1 = dataflow.graph.launch @g deps(%ctrl) values(%a) "
        "stream_inputs() memories(%service.2) stream_outputs()",
        "dataflow.graph.wait %done.1",
        "llvm.store %r, %a",
    ]
    assert Program(text, "g").run("arg1+4", [5, 6])["result0"] == 6


def launch(name, memories, results=0):
    types = ", ".join(["none", *[M] * len(memories)])
    return (
        f"dataflow.graph.launch @{name} deps(%ctrl) values() stream_inputs() memories({', '.join(memories)}) "
        f"stream_outputs() : ({types}) -> ({', '.join([M] * results + ['none'])})"
    )


def launching(first, second):
    relay = graph(
        f"%given: {M}",
        f"""%own = memref.alloc() : memref<4xi32>
        %new = memref.cast %own : memref<4xi32> to {M}
        dataflow.graph.return values() streams() memories(%given, %new, %new : {M}, {M}, {M})
          complete(%start : none)""",
        f"{M}, {M}, {M}",
    )
    body = f"""%service = dataflow.memory.service %p : {P} -> {M}
    %further = llvm.getelementptr %p[1] : ({P}) -> {P}, i32
    %again = dataflow.memory.service %further : {P} -> {M}
    %cast = memref.cast %fixed : memref<4xi32> to {M}
    %same, %fresh, %twin, %d1 = {launch("relay", ["%cast"], 3)}
    %also, %other, %its_twin, %d2 = {launch("relay", ["%service"], 3)}
    %d3 = {launch("g", [first, second])} // here"""
    callee = graph(f"%a: {M} {{llvm.noalias}}, %b: {M}", END)
    return with_layout(
        "\n".join([relay.replace("@g", "@relay"), callee, thread(f"%p: {P}, %fixed: memref<4xi32>", body)])
    )


def test_roots_across_launches():
    module = parse(Source("test.mlir", launching("%same", "%other")))
    owners = [*host_code(module), *(op for op in module.ops if isinstance(op, GraphOp))]
    found = RULES.entry("launches").conclude(Graphs(owners))["bound_root"]
    assert [(name_of(port), name_of(root)) for _, port, root in found] == [
        ("given", "fixed"),
        ("given", "p"),
        ("a", "fixed"),
        ("b", "other"),
    ]


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("%cast", "%cast", True),
        ("%service", "%again", True),
        ("%same", "%cast", True),
        ("%fresh", "%twin", True),
        ("%also", "%again", True),
        ("%cast", "%service", False),
        ("%fresh", "%other", False),
    ],
)
def test_a_launch_may_not_share_the_storage_of_a_noalias_port(first, second, shared):
    text = launching(first, second)
    assert [(each.code, lines_of(each)[0]) for each in errors(text)] == [("noalias", marked_line(text))] * shared
    assert errors(text.replace("{llvm.noalias}", "")) == []
    assert not shared or refusal(lower, text).code == "noalias"


def test_host_code_is_left_alone_and_its_launches_are_checked():
    text = f"""{thread(f"%a: {P} {{llvm.noalias}}, %b: {P}", "func.call @helper() : () -> ()")}
    func.func private @helper() {{ return }}
    func.func @host(%p: {P}, %q: {P}) {{
      %token = dataflow.thread.launch @t(%p, %q) : ({P}, {P}) -> !dataflow.thread_token // here
      dataflow.thread.wait %token : !dataflow.thread_token
      return
    }}
    func.func @kernel(%x: i32) -> i32 {{ return %x : i32 }}"""
    assert re.findall(r"(\S+)(?: private)? @(\w+)\(.*\{$", lower(text), re.MULTILINE) == [
        ("func.func", "helper"),
        ("func.func", "host"),
        ("dataflow.graph", "kernel"),
    ]
    assert lines_of(errors(text.replace("(%p, %q)", "(%p, %p)"))[0])[0] == marked_line(text)


def test_a_launch_that_was_written_gets_the_new_services():
    callee = graph(f"%p: {P}", f"%x = llvm.load %p : {P} -> i16\n{END}")
    start = launch("g", []).replace("values()", "values(%a)").replace(": (none", f": (none, {P}")
    lowered = lower(with_layout(callee + thread(f"%a: {P} {{llvm.noalias}}", start)))
    assert ports(lowered) == [("p.i16", "")]
    assert f"%service.1 = dataflow.memory.service %a : {P} -> memref<?xi16>" in lowered
    assert errors(lowered, as_written=True) == []


@pytest.mark.parametrize("on", ENGINES)
def test_exports_add_no_event_and_come_back_as_results(on):
    body = f"""%own = memref.alloc(%n) : {M}
    %view = memref.cast %m : memref<2xi32> to {M}
    dataflow.graph.return values() streams() memories(%view, %own : {M}, {M}) complete(%start : none)"""
    lowered = lower(graph("%n: index, %m: memref<2xi32>", body, f"{M}, {M}"))
    assert "complete(%start : none)" in lowered
    saved = Program(lowered).run(3, np.array([4, 5]), on=on)
    assert as_lists(saved) == {"arg1": [4, 5], "result0": [4, 5], "result1": [0, 0, 0]}
