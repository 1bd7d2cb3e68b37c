"""The finalized-graph check: each failure, beside the nearest graph that passes."""

import pytest

from support.driver import ENGINES, Program, as_lists, build, errors, graph, lines_of, lower, marked_line, refusal
from support.orders import Sample, observed
from support.rewrites import rewired
from support.targets import TARGETS

M = "memref<4xi32>"
ROUTE, MERGE = ": (i1, none) -> (none, none)", ": (i1, none, none) -> none"
STORE = f"%done = dataflow.store %m[%i] %v %start : {M}"
LOOP = f"""%iv, %phase = dataflow.stream %v, %v, %v step add while slt : i32
%ring = dataflow.carry %phase, %start, %e#1 : none
%e:2 = dataflow.demux %phase, %ring {ROUTE}"""
LANES = "vector<2xi32>"


def finishing(body, complete="%done", value=None, memory=False):
    values, memories = f"{value} : i32" if value else "", f"%m : {M}" * memory
    events = f"{complete} : {', '.join(['none'] * complete.count('%'))}"
    end = f"dataflow.graph.return values({values}) streams() memories({memories}) complete({events})"
    results = ", ".join(["i32"] * bool(value) + [M] * memory)
    return graph(
        f"%c: i1, %i: index, %v: i32, %m: {M}", f"{body}\n{end}{' // here' * ('// here' not in body)}", results
    )


def scatter(addresses, mask=""):
    return finishing(
        f"""%data = vector.broadcast %v : i32 to {LANES}
        %base = vector.broadcast %i : index to vector<2xindex>
        %same = arith.constant dense<1> : vector<2xindex>
        %apart = arith.constant dense<[3, 0]> : vector<2xindex>
        %one = arith.constant 1 : i2
        %first = dataflow.unpack %one : i2 -> vector<2xi1>
        %either = vector.broadcast %c : i1 to vector<2xi1>
        %at = {addresses} : vector<2xindex>
        %done = dataflow.store %m[%at] %data %start {mask} : {M}, vector<2xindex>, {LANES} // here"""
    )


FAILURES = [
    (finishing(f"scf.if %c {{ // here\n}}\n{STORE}"), "residual structured operation 'scf.if'"),
    (finishing(f"%h = ub.poison : !dataflow.channel<i32> // here\n{STORE}"), "channel-typed value"),
    (
        finishing(f"%x:2 = dataflow.demux %c, %m : (i1, {M}) -> ({M}, {M}) // here\n{STORE}"),
        "finalized graph routes memory capability through 'dataflow.demux'",
    ),
    (finishing(f"%x = memref.get_global @t : {M} // here\n{STORE}"), "forbidden memory root 'memref.get_global'"),
    (finishing(f"%x = memref.load %m[%i] : {M} // here\n{STORE}"), "residual memory operation 'memref.load'"),
    (
        finishing(f"%x = memref.alloca() : {M} // here\n{STORE}"),
        "unsupported memory capability operation 'memref.alloca'",
    ),
    (
        finishing(f"%x = builtin.unrealized_conversion_cast %v : i32 to {M} // here\n{STORE}"),
        "forbidden operation 'builtin.unrealized_conversion_cast'",
    ),
    (finishing(f"%x = ub.poison : {M} // here\n{STORE}"), "unsupported memory capability producer 'ub.poison'"),
    (finishing(f'"other.thing"() : () -> () // here\n{STORE}'), "unregistered actor 'other.thing'"),
    (
        finishing(f"%n = arith.addi %i, %i : index\n%x = memref.alloc(%n) : memref<?xi32> // here\n{STORE}"),
        "dynamic extent must be a graph value input",
    ),
    (finishing(STORE, "%done, %start"), "raw start"),
    (
        finishing(f"%e:2 = dataflow.demux %c, %start {ROUTE}", "%e#1"),
        "completion witness #0 is not statically one-shot",
    ),
    (finishing(LOOP, "%e#0, %ring"), "completion witness #1 is not statically one-shot"),
    (finishing(LOOP, "%e#0", "%iv"), "value output #0 is not statically exact-one"),
    (finishing(LOOP.replace("%start, %e#1", "%start, %start"), "%e#0"), "is not statically one-shot"),
    (
        finishing(f"%e:2 = dataflow.demux %c, %start {ROUTE}\n%done = dataflow.mux %c, %e#1, %e#0 {MERGE}"),
        "is not statically one-shot",
    ),
    (finishing(f"{STORE}\n%x = arith.addi %v, %v : i32", value="%x"), "does not causally cover value output #0"),
    (
        finishing(f"{STORE}\n%e = dataflow.sync %start : (none) -> none", "%e", memory=True),
        "does not causally cover memory output #0",
    ),
    (
        finishing(
            f"%x, %d = dataflow.load %m[%i] %start : {M} // here\n"
            "%e:2 = dataflow.sync %start, %x : (none, i32) -> (none, i32)",
            "%e#0",
        ),
        "does not causally cover dataflow.load done",
    ),
    (
        finishing(f"{STORE} // here\n%e = dataflow.mux %c, %start, %done {MERGE}", "%e"),
        "does not causally cover dataflow.store done",
    ),
    (
        finishing(
            f"{STORE} // here\n%d:2 = dataflow.demux %c, %done {ROUTE}\n%e = dataflow.mux %c, %start, %d#1 {MERGE}",
            "%e",
        ),
        "does not causally cover dataflow.store done",
    ),
    (
        finishing(f"{LOOP}\n%j, %other = dataflow.stream %v, %v, %v step add while ne : i32 // here", "%e#0"),
        "does not cover close/reset of 'dataflow.stream'",
    ),
    (
        finishing(f"{LOOP}\n%more, %in = dataflow.gate %phase, %ring : none // here", "%e#0"),
        "does not cover close/reset of 'dataflow.gate'",
    ),
    (scatter("arith.addi %base, %same"), "distinctness proof not established"),
    (scatter("arith.muli %base, %apart"), "distinctness proof not established"),
    (scatter("arith.subi %apart, %apart"), "distinctness proof not established"),
    (scatter("arith.addi %base, %same", "mask %either"), "distinctness proof not established"),
]
PASSES = [
    finishing(f"%x = memref.alloc(%i) : memref<?xi32>\n%y = memref.cast %m : {M} to memref<?xi32>", "%start"),
    finishing(STORE, value="%v", memory=True),
    finishing(f"%x, %done = dataflow.load %m[%i] %start : {M}", value="%x"),
    finishing(LOOP, "%e#0"),
    finishing(f"%x = dataflow.sync %start : (none) -> none\n%done = dataflow.mux %c, %x, %start {MERGE}"),
    finishing(f"{STORE}\n%d:2 = dataflow.demux %c, %done {ROUTE}\n%e = dataflow.mux %c, %d#0, %d#1 {MERGE}", "%e"),
    finishing(
        f"""{STORE}
        %a:2 = dataflow.sync %done, %v : (none, i32) -> (none, i32)
        %b:2 = dataflow.sync %done, %i : (none, index) -> (none, index)
        %e = dataflow.mux %c, %a#0, %b#0 {MERGE}""",
        "%e",
    ),
    scatter("arith.addi %base, %apart"),
    scatter("arith.addi %base, %same", "mask %first"),
]


@pytest.mark.parametrize(("text", "fragment"), FAILURES, ids=[fragment for _, fragment in FAILURES])
def test_failures(text, fragment):
    (diagnostic,) = errors(text, as_written=True)
    assert fragment in diagnostic.message
    assert (diagnostic.code, lines_of(diagnostic)[0]) == ("not-finalized", marked_line(text))


@pytest.mark.parametrize("text", PASSES, ids=range(len(PASSES)))
def test_passes(text):
    assert [error for error in errors(text, as_written=True) if error.code != "rate-clash"] == []


def test_build_applies_it_too():
    text = finishing(STORE, "%done, %start")
    assert refusal(build, text).code == "not-finalized"
    assert build(text, check=False).startswith(b"\x7fELF")


def test_a_function_may_compute_extents_and_have_only_unused_ops():
    text = """func.func @f(%n: index) {
      %twice = arith.addi %n, %n : index
      %m = memref.alloc(%twice) : memref<?xi32>
      return
    }"""
    assert errors(lower(text)) == []


# Adds `%v` to the first `%n` elements. Captures go through gates, whose closes come only if there is an iteration.
GATED_FOR = graph(
    f"%zero: i32, %n: i32, %one: i32, %v: i32, %m: {M}",
    f"""%iv, %phase = dataflow.stream %zero, %n, %one step add while slt : i32
    %e_ring = dataflow.carry %phase, %start, %e#1 : none
    %e:2 = dataflow.demux %phase, %e_ring {ROUTE}
    %r_ring = dataflow.carry %phase, %start, %written : none
    %r:2 = dataflow.demux %phase, %r_ring {ROUTE}
    %held = dataflow.invariant %phase, %v : i32
    %more, %added = dataflow.gate %phase, %held : i32
    %close:2 = dataflow.demux %more, %added : (i1, i32) -> (i32, i32)
    %at = arith.index_cast %iv : i32 to index
    %go:2 = dataflow.sync %e#1, %r#1 : (none, none) -> (none, none)
    %old, %read = dataflow.load %m[%at] %go#0 : {M}
    %new = arith.addi %old, %added : i32
    %written = dataflow.store %m[%at] %new %read : {M}
    %nonempty = arith.cmpi slt, %zero, %n : i32
    %exit:2 = dataflow.demux %nonempty, %e#0 {ROUTE}
    %shut:2 = dataflow.sync %exit#1, %close#0 : (none, i32) -> (none, i32)
    %out = dataflow.mux %nonempty, %exit#0, %shut#0 {MERGE}
    dataflow.graph.return values() streams() memories() complete(%out, %r#0 : none, none)""",
)
# Overwrites elements with `%v` up to the first that is zero. The body runs on a gate, and one more ring awaits it.
GATED_WHILE = graph(
    f"%first: index, %zero: i32, %v: i32, %m: {M}",
    f"""%e_ring = dataflow.carry %c, %start, %inside : none
    %r_ring = dataflow.carry %c, %start, %written : none
    %i = dataflow.carry %c, %first, %next : index
    %z = dataflow.invariant %c, %zero : i32
    %go:2 = dataflow.sync %e_ring, %r_ring : (none, none) -> (none, none)
    %x, %read = dataflow.load %m[%i] %go#0 : {M}
    %c = arith.cmpi ne, %x, %z : i32
    %e:2 = dataflow.demux %c, %e_ring {ROUTE}
    %r:2 = dataflow.demux %c, %read {ROUTE}
    %j:2 = dataflow.demux %c, %i : (i1, index) -> (index, index)
    %g, %inside = dataflow.gate %c, %e_ring : none
    %held = dataflow.invariant %c, %v : i32
    %more, %stored = dataflow.gate %c, %held : i32
    %close:2 = dataflow.demux %more, %stored : (i1, i32) -> (i32, i32)
    %written = dataflow.store %m[%j#1] %stored %r#1 : {M}
    %one = dataflow.constant %inside {{const_value = 1 : index}} : index
    %next = arith.addi %j#1, %one : index
    %last:2 = dataflow.demux %g, %inside {ROUTE}
    %shut:2 = dataflow.sync %last#0, %close#0 : (none, i32) -> (none, i32)
    %after = dataflow.mux %g, %shut#0, %last#1 {MERGE}
    %ring = dataflow.carry %c, %start, %after : none
    %exit:2 = dataflow.demux %c, %ring {ROUTE}
    %out:4 = dataflow.sync %e#0, %exit#0, %r#0, %j#0 : (none, none, none, index) -> (none, none, none, index)
    dataflow.graph.return %out#0, %out#3 : none, index""",
    "index",
)


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        (GATED_FOR, (0, 3, 1, 10), {"arg4": [11, 12, 10, 4]}),
        (GATED_FOR, (0, 0, 1, 10), {"arg4": [1, 2, 0, 4]}),
        (GATED_WHILE, (0, 0, 9), {"arg3": [9, 9, 0, 4], "result0": 2}),
        (GATED_WHILE, (2, 0, 9), {"arg3": [1, 2, 0, 4], "result0": 2}),
    ],
    ids=["for", "empty for", "while", "empty while"],
)
def test_loops_in_gate_form(text, values, expected, on):
    assert errors(text) == []
    assert as_lists(Program(text).run(*values, [1, 2, 0, 4], on=on)) == expected


@pytest.mark.parametrize("target", TARGETS)
def test_loops_in_gate_form_build(target):
    assert build(GATED_FOR + GATED_WHILE.replace("@g", "@h"), target, "asm").count(b"global_store") >= 2


@pytest.mark.parametrize(
    ("text", "old", "new", "fragment"),
    [
        (GATED_FOR, "%exit#0, %shut#0", "%exit#0, %exit#1", "close/reset of 'dataflow.gate'"),
        (GATED_FOR, "complete(%out", "complete(%shut#0", "not statically one-shot"),
        (GATED_WHILE, "%shut#0, %last#1", "%last#0, %last#1", "close/reset of 'dataflow.gate'"),
        (GATED_WHILE, "%exit#0, %r#0", "%exit#0, %e#0", "dataflow.load done"),
    ],
    ids=range(4),
)
def test_a_loop_in_gate_form_needs_each_of_its_waits(text, old, new, fragment):
    assert fragment in errors(text.replace(old, new))[0].message


def test_a_rewired_graph_that_passes_completes_after_all_its_effects():
    passed = refused = 0
    for lowered in (lower(Sample(seed).text) for seed in range(16)):
        for text in (rewired(lowered, seed) for seed in range(4) if "demux" in lowered):
            if errors(text):
                refused += 1
                continue
            after, completed = observed(Program(text, check=False).interface.graph)
            assert completed == after.keys()
            passed += 1
    assert min(passed, refused) >= 10


def test_a_scatter_with_very_many_lanes_is_judged_at_once():
    addresses, data = (f"vector<{10**12}x{lane}>" for lane in ("index", "i32"))
    body = f"%done = dataflow.store %m[%at] %v %start : {M}, {addresses}, {data}\ndataflow.graph.return %done : none"
    assert "distinctness" in errors(graph(f"%at: {addresses}, %v: {data}, %m: {M}", body))[0].message
