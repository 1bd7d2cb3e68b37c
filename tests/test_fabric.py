"""Queues of finite depth, ports and latencies."""

import json
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner

import loomlog
from loomlog.cli import commands
from support import fabric_model, grids, needs
from support.driver import Program, assert_same, fmt, graph, lines_of, lower, refusal
from support.scatters import Scatter
from support.trials import random_program

SMOOTH = (needs.PROJECT / "examples/smooth.mlir").read_text()
SAMPLES = [np.arange(14, dtype=np.float32), np.zeros(12, np.float32)]
COUNTER = """%zero = arith.constant 0 : i32
%one = arith.constant 1 : i32
%i, %p = dataflow.stream %zero, %n, %one step add while slt : i32
%e = dataflow.invariant %p, %start : none
%over:2 = dataflow.demux %p, %e : (i1, none) -> (none, none)
"""
# The sum starts only when the counter has ended, so all that it counts must wait in queues.
LATE_SUM = graph(
    "%n: i32",
    COUNTER
    + """%late:2 = dataflow.sync %over#0, %zero : (none, i32) -> (none, i32)
%sum = dataflow.carry %p, %late#1, %next : i32
%s:2 = dataflow.demux %p, %sum : (i1, i32) -> (i32, i32)
%next = arith.addi %s#1, %i : i32
%r:2 = dataflow.sync %late#0, %s#0 : (none, i32) -> (none, i32)
dataflow.graph.return %r#0, %r#1 : none, i32""",
    "i32",
)
# Each work-item has a loop of another length before the barrier, and loads on both sides of it share a port.
UNEVEN = """gpu.module @m { gpu.func @k(%a: memref<8xi32>, %b: memref<8xi32>) kernel {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %zero = arith.constant 0 : i32
  %t = gpu.thread_id x
  %s = scf.for %i = %c0 to %t step %c1 iter_args(%sum = %zero) -> i32 {
    %x = memref.load %a[%i] : memref<8xi32>
    %y = memref.load %a[%c7] : memref<8xi32>
    %z = arith.muli %x, %y : i32
    %next = arith.addi %sum, %z : i32
    scf.yield %next : i32
  }
  gpu.barrier
  memref.store %s, %b[%t] : memref<8xi32>
  gpu.return
} }"""
BARRIER = "{contract = #dataflow.fence_contract<ordering = seq_cst, sync_scope = <system>>, loomlog.barrier}"
BESIDE_A_BARRIER = graph(
    "%n: i32, %a: memref<64xi32>",
    COUNTER
    + f"""%k = arith.index_cast %i : i32 to index
%x, %read = dataflow.load %a[%k] %over#1 : memref<64xi32>
%met = dataflow.fence %start {BARRIER}
%first = arith.constant 0 : index
%y, %after = dataflow.load %a[%first] %met : memref<64xi32>
%end:2 = dataflow.sync %over#0, %after : (none, none) -> (none, none)
dataflow.graph.return %end#0 : none""",
)


def cycles(program, *values, **options):
    outcome, _ = program.attempt(*values, **options)
    assert outcome.status == "pass", str(outcome.diagnostics[0])
    return outcome.cycles


def assert_as_modelled(program, values, fabric, **launch):
    _, unbounded = fabric_model.logged(program, *values, **launch)
    lanes = {key: [int(record["lane"]) for record in records] for key, records in unbounded.items()}
    expected = fabric_model.starts(program.interface.graph, lanes, **fabric)
    for engine, seed in (("plain", 0), ("plain", 1), ("native", 2)):
        _, log = fabric_model.logged(program, *values, **launch, **fabric, engine=engine, seed=seed)
        assert {key: [record["start"] for record in records] for key, records in log.items()} == expected


def random_fabric(random):
    names = random.sample(["arith.addi", "arith.addf", "dataflow.store", "dataflow.demux", "dataflow.stream"], 2)
    return {
        "fifo_depth": random.choice([None, 1, 2, 3, 8]),
        "memory_ports": random.choice([None, 1, 1, 2]),
        "memory_latency": random.choice([0, 1, 4]),
        "latencies": {name: random.randrange(4) for name in names},
    }


@pytest.mark.parametrize("seed", needs.share(range(60), 10))
def test_each_firing_starts_when_the_model_says(seed):
    source = Scatter(seed) if seed % 20 == 10 else random_program(seed)
    program = Program(source.text, check=False, optimize=True, assume_noalias=True)
    values, aliases, _ = source.case(1)
    for alias, other in aliases:
        values[alias] = values[other]
    assert_as_modelled(program, values, random_fabric(Random(seed)))


@pytest.mark.parametrize("seed", range(6))
def test_a_pipelined_loop_is_timed_as_in_the_model(seed):
    assert_as_modelled(Program(SMOOTH, optimize=True, assume_noalias=True), SAMPLES, random_fabric(Random(seed)))


@pytest.mark.parametrize("depth", [None, 1, 3])
def test_ports_are_granted_in_simulated_time_around_a_barrier(depth):
    fabric, data = {"fifo_depth": depth, "memory_ports": 1, "memory_latency": 3}, np.ones(8, np.int32)
    assert_as_modelled(Program(UNEVEN, optimize=True, assume_noalias=True), [data, data], fabric, block=4)
    assert_as_modelled(Program(BESIDE_A_BARRIER, check=False), [9, np.ones(64, np.int32)], fabric, block=2)


def test_ports_are_granted_in_simulated_time_in_a_run_of_many_epochs():
    values = [np.arange(602, dtype=np.float32), np.zeros(600, np.float32)]
    program = Program(SMOOTH, optimize=True, assume_noalias=True)
    found = {cycles(program, *values, memory_ports=1, seed=seed, engine="plain") for seed in range(2)}
    assert len(found) == 1 and 3 * 600 < found.pop() < 3 * 600 + 30


def test_intervals_that_are_known_by_construction():
    program = Program(SMOOTH, optimize=True, assume_noalias=True)

    def interval(**fabric):
        short, long = ([np.ones(n + 2, np.float32), np.ones(n, np.float32)] for n in (60, 120))
        return (cycles(program, *long, **fabric) - cycles(program, *short, **fabric)) / 60

    assert interval() == interval(fifo_depth=2**31 - 1) == interval(memory_ports=3) == 1
    assert interval(memory_ports=1) == 3  # three loads
    assert interval(latencies={"arith.maxnumf": 5}) == 5  # the recurrence
    assert interval(fifo_depth=1) > 2 * interval(fifo_depth=3) > 2


def test_aliased_arguments_share_their_ports():
    body = """%k = arith.constant 0 : index
    %x, %d = dataflow.load %a[%k] %start : memref<1xi32>
    %y, %e = dataflow.load %b[%k] %start : memref<1xi32>
    %end:2 = dataflow.sync %d, %e : (none, none) -> (none, none)
    dataflow.graph.return %end#0 : none"""
    program, one = Program(graph("%a: memref<1xi32>, %b: memref<1xi32>", body)), np.ones(1, np.int32)
    assert cycles(program, one, one, memory_ports=1) == 10
    assert cycles(program, one, None, aliases=[(1, 0)], memory_ports=1) == 11


def test_a_stream_result_takes_slots_until_it_arrives():
    body = """%y = arith.addi %x, %x : i32
    dataflow.graph.return values() streams(%y : i32) memories() complete(%start : none)"""
    program, tokens = Program(graph("%x: i32", body, "i32", streams=(1, 1)), check=False), np.arange(6, dtype=np.int32)
    slow = {"latencies": {"arith.addi": 4}}
    assert [cycles(program, tokens, fifo_depth=depth, **slow) for depth in (1, 2, 5)] == [29, 15, 9]
    assert program.run(tokens, fifo_depth=1)["result0"].tolist() == [0, 2, 4, 6, 8, 10]


def test_a_firing_that_gives_several_tokens_needs_room_for_one():
    body = """%v, %m, %g = dataflow.parallelize %x, %p : (i8, i1) -> (vector<4xi8>, vector<4xi1>, i1)
    %y, %q = dataflow.serialize %v, %m, %g : (vector<4xi8>, vector<4xi1>, i1) -> (i8, i1)
    %z = arith.addi %y, %y : i8
    dataflow.graph.return values() streams(%z, %q : i8, i1) memories() complete(%start : none)"""
    program = Program(graph("%x: i8, %p: i1", body, "i8, i1", streams=(2, 2)), check=False)
    values = np.arange(10, dtype=np.int8), np.array([True] * 10 + [False])
    assert_same(program.run(*values, fifo_depth=1), program.run(*values))
    assert cycles(program, *values, fifo_depth=1) > cycles(program, *values, fifo_depth=8) == cycles(program, *values)


@pytest.mark.parametrize("seed", needs.share(range(160), 17))
def test_no_lowered_function_deadlocks_for_lack_of_room(seed):
    """Not even at depth 1, from which sizing starts. Deeper queues cannot add a deadlock."""
    source = Scatter(seed) if seed % 4 == 0 else random_program(seed)
    program = Program(source.text, check=False, optimize=seed % 3 > 0)
    for case, depth in enumerate((1, 2, 1)):
        values, aliases, expected = source.case(case)
        assert_same(program.run(*values, aliases=aliases, fifo_depth=depth, memory_ports=case or None), expected)


@pytest.mark.parametrize("name", ["reduce", "histogram"])
def test_a_grid_runs_with_the_least_room(name):
    example, program = grids.examples()[name], Program(grids.source(name))
    launch = {"grid": 1, "block": example.block}
    assert_same(program.run(*example.values, **launch, fifo_depth=1), program.run(*example.values, **launch))


def test_a_lack_of_room_is_reported_with_its_cycle_and_the_depth_that_is_enough():
    program = Program(LATE_SUM)
    found = program.failure(9, fifo_depth=2)
    assert found.code == "no-room" and "`--fifo-depth 10`" in found.help
    assert found.message.endswith("cycle of edges `%i` (full), `%s#1`, `%sum`, `%late#1`, `%over#0`, `%p`")
    assert lines_of(found) == [4, 10, 9, 8, 7, 6]
    assert program.failure(9, fifo_depth=9).code == "no-room"
    assert program.run(9, fifo_depth=10)["result0"] == 36


def test_a_real_deadlock_is_not_blamed_on_the_queue_that_fills_first():
    program = Program(LATE_SUM.replace("addi %s#1, %i", "addi %next, %i"), check=False)
    found = program.failure(9, fifo_depth=2)
    assert found.code == "deadlock" and found.labels == program.failure(9).labels
    assert "a full queue stops the run earlier" in found.notes[-1]


def test_a_queue_that_nothing_empties_is_a_lack_of_room_without_a_cycle():
    program = Program(
        graph("%n: i32", COUNTER + "%once = arith.addi %i, %n : i32\ndataflow.graph.return %over#0 : none"), check=False
    )
    found = program.failure(9, fifo_depth=2)
    assert found.code == "no-room" and "along the edges `%i` (full), `%n`" in found.message and "depth 8" in found.help


def test_an_op_without_room_after_completion_is_a_leftover():
    program = Program(
        graph("%n: i32", COUNTER + "%once = arith.addi %i, %n : i32\ndataflow.graph.return %start : none"), check=False
    )
    outcome, _ = program.attempt(9, fifo_depth=2, strict=False)
    (found,) = outcome.diagnostics
    assert outcome.status == "pass" and found.code == "leftover"
    assert "has no room for another token of `%i`" in [label.text for label in found.labels]


def test_a_barrier_that_is_not_reached_for_lack_of_room_is_not_divergent():
    body = f"""%t = gpu.thread_id x
    %n = arith.index_cast %t : index to i32
    {COUNTER}%once = arith.addi %i, %zero : i32
    %met = dataflow.fence %over#0 {BARRIER}
    dataflow.graph.return %met : none"""
    text = graph("", body).replace("attributes {", "attributes {gpu.kernel, loomlog.function, ")
    found = Program(text, check=False).failure(block=6, fifo_depth=2)
    assert found.code == "no-room" and "`--fifo-depth 4`" in found.help


@pytest.mark.parametrize("fabric", [{"fifo_depth": 1}, {"memory_ports": 1}, {"fifo_depth": 2, "memory_ports": 1}])
def test_neither_room_nor_ports_hide_a_race(fabric):
    store = "%k = dataflow.constant %over#1 {const_value = 0 : index} : index\n%d = dataflow.store %a[%k] %i %over#1"
    text = graph(
        "%n: i32, %a: memref<1xi32>", f"{COUNTER}{store} : memref<1xi32>\ndataflow.graph.return %over#0 : none"
    )
    assert Program(text, check=False).failure(3, np.zeros(1, np.int32), **fabric).code == "race"


def with_depths(attributes):
    return LATE_SUM.replace("addi %s#1, %i", f"addi %s#1, %i {{{attributes}}}")


@pytest.mark.parametrize(
    ("attributes", "depth", "slots"),
    [
        ("", 10, 200),
        ("loomlog.depths = [1, 30]", 10, 211),
        ("loomlog.least_depths = [3, 30]", 10, 220),
        ("loomlog.depths = [unit, 3], loomlog.least_depths = [unit, 12]", 20, 392),
    ],
)
def test_the_slots_are_the_sum_of_the_depths(attributes, depth, slots):
    assert Program(with_depths(attributes)).attempt(9, fifo_depth=depth)[0].fifo_slots == slots


def test_a_stated_depth_holds_only_on_a_finite_fabric():
    program = Program(with_depths("loomlog.depths = [unit, 2]"))
    assert program.attempt(9)[0].status == "pass"
    assert "each `loomlog.depths`" in program.failure(9, fifo_depth=100).help


@pytest.mark.parametrize("mark", ["loomlog.depths", "loomlog.least_depths"])
@pytest.mark.parametrize("value", ["[2]", "[2, 0]", "[2, -1]", '[2, "3"]', "4", "[2, 2147483648]"])
def test_a_malformed_depth_is_refused_at_its_op(mark, value):
    found = refusal(fmt, with_depths(f"{mark} = {value}"))
    assert found.code == "mlir-invalid" and mark in found.message and lines_of(found) == [10]


def test_a_memref_has_no_depth():
    text = BESIDE_A_BARRIER.replace("%met : memref", "%met {loomlog.depths = [2, 2, 2]} : memref")
    assert "a memref has no queue" in refusal(fmt, text).message


@pytest.mark.parametrize("optimize", [False, True])
def test_depths_in_structured_source_leave_a_graph_that_can_be_read(optimize):
    text = SMOOTH.replace("%samples[%i]", "%samples[%i] {loomlog.depths = [unit, 5]}")
    text = text.replace("addf %left, %middle", "addf %left, %middle {loomlog.depths = [7, unit]}")
    assert text.count("loomlog.depths") == 2
    assert_same(Program(lower(text, optimize=optimize)).run(*SAMPLES, fifo_depth=2), Program(SMOOTH).run(*SAMPLES))


def command(*arguments):
    return CliRunner().invoke(commands, [*map(str, arguments)], catch_exceptions=False)


def run_smooth(*flags):
    return command("run", needs.PROJECT / "examples/smooth.mlir", "--memref", "0=3,6,9,0", "--memref", "1=0,0", *flags)


def test_the_json_has_slots_only_on_a_finite_fabric():
    def report(*flags):
        return json.loads(run_smooth("--format", "json", *flags).stdout)

    plain, deep = report(), report("--fifo-depth", "1000")
    assert deep.pop("fifo_slots") == 500 * report("--fifo-depth", "2")["fifo_slots"] and deep == plain
    assert report("--memory-latency", "4") == report("--latency", "dataflow.load=4", "--latency", "dataflow.store=4")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--latency arith.muf=3", "did you mean `arith.mulf`"),
        ("--latency memref.load=3", "did you mean `dataflow.load`"),
        ("--latency arith.addf", "as in arith.mulf=4"),
        ("--latency arith.addf=-1", "as in arith.mulf=4"),
        ("--latency arith.addf=99999999", "from 0 to 1,000,000"),
        ("--latency arith.addf=1 --latency arith.addf=2", "given twice"),
        ("--fifo-depth 0", "--fifo-depth"),
        ("--memory-ports 0", "--memory-ports"),
        ("--trace - --size-fifos -", "only one output"),
        *(
            (f"--on cpu {flag}", "is for the simulator")
            for flag in ("--fifo-depth 2", "--memory-ports 1", "--latency arith.addf=0", "--trace -", "--size-fifos -")
        ),
    ],
)
def test_wrong_flags_are_usage_errors(flags, words):
    result = run_smooth(*flags.split())
    assert result.exit_code == 2 and words in " ".join(result.stderr.split())


def test_a_latency_holds_for_each_op_that_computes_the_same_unless_that_has_its_own():
    slow = run_smooth("--latency", "arith.addf=4")
    assert slow.output == run_smooth("--latency", "llvm.fadd=4").output != run_smooth().output
    assert slow.output == run_smooth("--latency", "llvm.fadd=9", "--latency", "arith.addf=4").output


def test_a_latency_of_an_absent_op_is_remarked_on():
    result = run_smooth("--latency", "llvm.fmul=4")
    assert result.exit_code == 0 and "the graph has no `llvm.fmul`" in result.stderr


def test_the_api_takes_a_fabric():
    module, fabric = loomlog.loads(SMOOTH), {"fifo_depth": 2, "memory_ports": 1}
    run = module.run(*SAMPLES, **fabric, latency={"arith.divf": 9})
    outcome, _ = Program(SMOOTH).attempt(*SAMPLES, **fabric, latencies={"arith.divf": 9})
    assert (run.cycles, run.fifo_slots) == (outcome.cycles, outcome.fifo_slots)
    assert run.cycles > module.run(*SAMPLES).cycles and module.run(*SAMPLES).fifo_slots is None
    wrong = [
        {"fifo_depth": 0},
        {"memory_ports": 1.5},
        {"latency": {"mulf": 1}},
        {"latency": 3},
        {"on": "cpu", **fabric},
    ]
    for keywords in wrong:
        with pytest.raises(ValueError):
            module.run(*SAMPLES, **keywords)
