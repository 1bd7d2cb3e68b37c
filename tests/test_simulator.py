"""What a run finds, and how it counts."""

import pytest

from support.driver import ENGINES, Program, graph, lines_of, marked_line

MEMORY = "memref<4xi32>"
SEEDS = range(4)


def accesses(body):
    return graph(f"%i: index, %j: index, %v: i32, %m: {MEMORY}", body.replace("MEMORY", MEMORY))


def pair(first, second, ctrl):
    forms = {
        "read": "%x{0}, %d{0} = dataflow.load %m[{1}] {2} : MEMORY",
        "write": "%d{0} = dataflow.store %m[{1}] %v {2} : MEMORY",
    }
    ending = "dataflow.graph.return values() streams() memories() complete(%d1, %d2 : none, none)"
    return Program(
        accesses("\n".join([forms[first].format(1, "%i", "%start"), forms[second].format(2, "%j", ctrl), ending]))
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("first", "second"), [("write", "read"), ("read", "write"), ("write", "write")])
def test_conflicting_accesses_need_their_event(first, second, seed):
    assert pair(first, second, "%d1").run(1, 1, 5, [0] * 4, seed=seed)["arg3"][1] == 5
    assert pair(first, second, "%start").run(1, 2, 5, [0] * 4, seed=seed)["arg3"].sum() in (5, 10)
    diagnostic = pair(first, second, "%start").failure(1, 1, 5, [0] * 4, seed=seed)
    assert (diagnostic.code, sorted(lines_of(diagnostic))) == ("race", [2, 3])


def test_reads_do_not_race():
    assert pair("read", "read", "%start").attempt(1, 1, 5, [0] * 4)[0].status == "pass"


def test_a_data_dependence_orders_nothing():
    body = """%x, %read = dataflow.load %m[%i] %start : MEMORY
    %done = dataflow.store %m[%i] %x %start : MEMORY
    dataflow.graph.return %done : none"""
    outcome, _ = Program(accesses(body), check=False).attempt(0, 0, 0, [0] * 4)
    assert (outcome.status, outcome.diagnostics[0].code) == ("unsupported", "race")


@pytest.mark.parametrize("seed", SEEDS)
def test_iterations_of_one_store_need_the_ring(seed):
    def loop(feedback):
        body = f"""%iv, %phase = dataflow.stream %low, %high, %step step add while slt : i32
        %ring = dataflow.carry %phase, %start, {feedback} : none
        %r:2 = dataflow.demux %phase, %ring : (i1, none) -> (none, none)
        %at = dataflow.constant %r#1 {{const_value = 0 : index}} : index
        %done = dataflow.store %m[%at] %iv %r#1 : {MEMORY}
        dataflow.graph.return %r#0 : none"""
        return Program(graph(f"%low: i32, %high: i32, %step: i32, %m: {MEMORY}", body), check=False)

    assert loop("%done").run(0, 3, 1, [9] * 4, seed=seed)["arg3"][0] == 2
    assert loop("%r#1").failure(0, 3, 1, [9] * 4, seed=seed).code == "race"


def test_aliased_arguments_race_byte_by_byte():
    text = """func.func @f(%words: memref<2xi32> {llvm.noalias}, %bytes: memref<8xi8>, %i: index, %v: i8) {
      %x = affine.load %words[0] : memref<2xi32>
      memref.store %v, %bytes[%i] : memref<8xi8>
      return
    }"""
    outcome, _ = Program(text).attempt([0, 0], None, 3, 1, aliases=[(1, 0)])
    assert [diagnostic.code for diagnostic in outcome.diagnostics] == ["noalias", "race"]
    assert Program(text).run([0, 0], None, 5, 1, aliases=[(1, 0)])["arg0"].tolist() == [0, 256]


def test_a_deadlock_names_the_ops_that_wait():
    body = """%a = dataflow.sync %b : (none) -> none
    %b = dataflow.sync %a : (none) -> none
    dataflow.graph.return %a : none"""
    diagnostic = Program(graph("%v: i32", body), check=False).failure(0)
    assert (diagnostic.code, sorted(lines_of(diagnostic))) == ("deadlock", [2, 3, 4])


def test_a_leftover_token_is_a_warning_unless_strict():
    text = graph(
        "%c: i1, %v: i32",
        "%x = dataflow.mux %c, %v, %v : (i1, i32, i32) -> i32 // here\ndataflow.graph.return %start : none",
    )
    outcome, _ = Program(text, check=False).attempt(True, 1, strict=False)
    assert (outcome.status, outcome.diagnostics[0].severity, lines_of(outcome.diagnostics[0])) == (
        "pass",
        "warning",
        [2],
    )
    assert Program(text, check=False).failure(True, 1, strict=True).code == "leftover"


def function(body):
    return f"func.func @f(%i: index, %m: memref<2x3xi32>, %flat: memref<?xi32>) {{\n{body}\nreturn\n}}"


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(
    ("body", "index", "fragment"),
    [
        ("%x = memref.load %flat[%i] : memref<?xi32> // here", 2, "reads element 2 of `%flat`, which has 2 elements"),
        ("%x = memref.load %flat[%i] : memref<?xi32> // here", -1, "reads element -1"),
        (
            "%x = affine.load %m[0, symbol(%i)] : memref<2x3xi32> // here",
            3,
            "subscript 3 is outside its dimension, whose extent is 3",
        ),
        (
            "%v = memref.subview %flat[0] [1] [1] : memref<?xi32> to memref<1xi32, strided<[1]>>\n"
            "%x = memref.load %v[%i] : memref<1xi32, strided<[1]>> // here",
            1,
            "subscript 1 is outside",
        ),
        (
            "%q = arith.divui %i, %i : index // here\n%x = memref.load %flat[%q] : memref<?xi32>",
            0,
            "`arith.divui` divides by zero",
        ),
        (
            "%big = memref.alloc(%i) : memref<?xi32> // here\n%x = memref.load %big[%i] : memref<?xi32>",
            2**40,
            "more than 1 GiB",
        ),
    ],
)
def test_faults(body, index, fragment, on):
    diagnostic = Program(function(body)).failure(index, [[0] * 3] * 2, [0, 0], on=on)
    assert fragment in diagnostic.message
    assert lines_of(diagnostic)[0] == marked_line(function(body))


def test_reading_fresh_storage():
    text = """func.func @f(%i: index, %v: i32) -> i32 {
      %m = memref.alloca() : memref<2xi32>
      affine.store %v, %m[0] : memref<2xi32>
      %x = memref.load %m[%i] : memref<2xi32>
      return %x : i32
    }"""
    assert Program(text).run(0, 6)["result0"] == 6
    diagnostic = Program(text).failure(1, 6)
    assert (diagnostic.code, lines_of(diagnostic)) == ("uninitialized", [4, 2])


def test_a_loop_that_never_ends_meets_the_step_limit():
    text = "func.func @f(%c: i1) { scf.while : () -> () { scf.condition(%c) } do { scf.yield } return }"
    assert "still running after 5,000 firings" in Program(text).failure(True, max_steps=5000).message


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("latency", [3, 10])
def test_cycles(latency, seed):
    chain = """%x, %read = dataflow.load %m[%i] %start : MEMORY
    %y, %also = dataflow.load %m[%j] %start : MEMORY
    %sum = arith.addi %x, %y : i32
    %at = arith.index_cast %sum : i32 to index
    %go:2 = dataflow.sync %read, %also : (none, none) -> (none, none)
    %done = dataflow.store %m[%at] %sum %go#0 : MEMORY
    dataflow.graph.return %done : none"""
    outcome, _ = Program(accesses(chain)).attempt(0, 1, 0, [0] * 4, memory_latency=latency, seed=seed)
    assert (outcome.cycles, outcome.firings.total()) == (latency + 1 + latency, 6)

    loop = """%iv, %phase = dataflow.stream %v, %n, %v step add while sle : i32
    %ring = dataflow.invariant %phase, %start : none
    %e:2 = dataflow.demux %phase, %ring : (i1, none) -> (none, none)
    dataflow.graph.return %e#0 : none"""
    assert Program(graph("%v: i32, %n: i32", loop)).attempt(1, 20, seed=seed)[0].cycles == 21  # one firing a cycle
