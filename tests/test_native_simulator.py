"""The native simulator against the plain one, and the handing over of a run from one to the other."""

import ctypes
import os
import pty
import signal
from collections import Counter
from itertools import islice, product
from random import Random
from unittest.mock import patch

import numpy as np
import pytest
from test_grids import WAVE_SUM, shuffle
from test_operations import ANY_INTEGERS, DIVISIONS, EXACT_FLOATS, LIBRARY, SHIFTS
from test_random_grids import kernel_of, random_steps

from loomlog.backend.simulator.native import machine, words
from loomlog.backend.simulator.options import Options
from loomlog.datalog.machine.pointers import Words
from loomlog.dialect.streaming import PREDICATES
from loomlog.running.arguments import Arguments
from support import grids
from support.driver import Program, atomic, graph, with_layout
from support.needs import IS_FULL_SWEEP
from support.nests import Nest
from support.processes import started
from support.simulators import both_simulators
from support.trials import random_program, with_one_edge_less

ROUNDS = 10 if IS_FULL_SWEEP else 1


def random_flags(random):
    return {
        "fifo_depth": random.choice([None, None, 1, 2, 3, 50]),
        "memory_ports": random.choice([None, None, 1, 2]),
        "memory_latency": random.choice([0, 1, 10]),
        "latencies": random.choice([{}, {"arith.addi": 3, "dataflow.carry": 1, "dataflow.stream": 0}]),
        "strict": random.random() < 0.5,
    }


def compared(program, *values, logged=True, **options):
    """The engine that decided the run, and the codes of its diagnostics."""
    with both_simulators(logged) as runs:
        program.attempt(*values, **options)
    return runs[0]


def trial(program, nest, case, random, **options):
    values, aliases, _ = nest.case(case)
    return compared(program, *values, aliases=aliases, logged=random.random() < 0.6, **options, **random_flags(random))


def test_random_programs_agree_under_all_flags_and_without_an_event():
    runs = Counter()
    for seed in range(1, 1 + 6 * ROUNDS):
        random, nest = Random(seed), random_program(seed) if seed % 8 else Nest(seed)
        program = Program(nest.text, optimize=seed % 2 == 1, check=False)
        runs.update([trial(program, nest, 0, random), trial(program, nest, 1, random, max_steps=100)])
        edits = sum(1 for _ in with_one_edge_less(program))
        for case, _ in enumerate(with_one_edge_less(program)):
            if random.random() * edits < 3 or not runs["native", "race"]:
                runs[trial(program, nest, case, random)] += 1
    assert all(runs["native", *codes] for codes in ([], ["race"], ["limit"]))
    assert sum(count for (engine, *_), count in runs.items() if engine == "plain") < runs.total() / 10


def test_random_grids_agree():
    runs = Counter()
    for seed in range(8, 8 + 6 * ROUNDS):
        program, random = Program(kernel_of(random_steps(seed)), check=False), Random(seed)
        runs.update(compared(program, np.arange(8), grid=2, block=4, **random_flags(random)) for _ in range(2))
    assert runs.keys() == {("native",), ("native", "race")}


@pytest.mark.parametrize("name", grids.examples())
def test_the_examples_for_grids_are_native(name):
    example = grids.examples()[name]
    with patch.object(machine.Machine, "_run_workgroup", side_effect=AssertionError):
        saved = Program(grids.source(name), check=False).run(
            *example.values, grid=example.grid, block=example.block, engine="native"
        )
    for key, answer in example.answer.items():
        np.testing.assert_array_equal(saved[key], answer)


@pytest.mark.parametrize(("mode", "type"), [("xor", "f32"), ("up", "i8"), ("down", "i128"), ("idx", "vector<3xi16>")])
def test_shuffles_agree(mode, type):
    program, random = Program(shuffle(mode, type), check=False), Random(mode)
    values = np.arange(36).reshape(12, 3) if "vector" in type else np.arange(12), np.zeros(12, bool)
    runs = [compared(program, *values, *lanes, block=12, **random_flags(random)) for lanes in ((3, 4), (5, 6), (1, 65))]
    assert runs == [("native",), ("native",), ("native", "shuffle")]


def test_shuffles_in_a_loop_agree():
    program = Program(WAVE_SUM, check=False)
    assert compared(program, np.arange(32), block=32, fifo_depth=2, memory_ports=1) == ("native",)
    assert compared(program, np.arange(32), block=20) == ("native", "shuffle")


def applying(snippets, type, bits):
    """Operands and results are stored as their bits, so that each NaN stays as it is."""
    column, rows, least = f"memref<?xi{bits}>", f"memref<{len(snippets)}x?xi{bits}>", 2 ** (bits - 1)
    lines = [
        f"%b{name} = memref.load %{name}s[%i] : {column}\n%{name} = arith.bitcast %b{name} : i{bits} to T"
        for name in "ab"
    ]
    for row, snippet in enumerate(snippets):
        lines += [
            f"scf.execute_region {{\n{snippet}\n%bits = arith.bitcast %r : T to i{bits}",
            f"affine.store %bits, %out[{row}, %i] : {rows}\nscf.yield }}",
        ]
    text = f"""func.func @f(%as: {column}, %bs: {column}, %out: {rows} {{llvm.noalias}}, %pairs: index) {{
      affine.for %i = 0 to %pairs {{ {chr(10).join(lines)} }}
      return
    }}""".replace("CONVERT", "extui" if type[0] == "i" else "uitofp")
    program = Program(text.replace("BITS", f"i{bits}").replace("T", type), check=False)

    def run(pairs):
        signed = [[(pair[side] + least) % (2 * least) - least for pair in pairs] for side in (0, 1)]
        return compared(program, *signed, np.zeros((len(snippets), len(pairs)), int), len(pairs), logged=False)

    return run


@pytest.mark.parametrize("bits", [13, 64])
def test_integers_agree_bit_for_bit(bits):
    least = 2 ** (bits - 1)
    pairs = [*product([0, 1, -1, 7, -7, bits, least, least - 1], repeat=2)]
    wide = ["%t = arith.sitofp %a : T to f64\n%r = arith.fptosi %t : f64 to T"]
    assert applying(ANY_INTEGERS + SHIFTS + wide, f"i{bits}", bits)(pairs) == ("native",)
    dividing = applying(DIVISIONS, f"i{bits}", bits)
    assert dividing([(a, b) for a, b in pairs if a and b and (a, b) != (least, -1)]) == ("native",)
    assert dividing([(7, 0)]) == dividing([(least, -1)]) == ("native", "arithmetic")


@pytest.mark.parametrize(("type", "bits", "fraction"), [("bf16", 16, 7), ("f32", 32, 23), ("f64", 64, 52)])
def test_floats_agree_bit_for_bit(type, bits, fraction):
    sign = 1 << bits - 1
    infinity = sign - (1 << fraction)
    one, quiet = infinity >> fraction + 1 << fraction, 1 << fraction - 1
    numbers = [
        0,
        sign,
        1,
        one + 1,
        sign + one + 3 * quiet,
        infinity - 1,
        infinity,
        infinity + 1,
        sign + infinity + quiet,
    ]
    pairs = [*islice(product(numbers, repeat=2), 0, None, 1 if IS_FULL_SWEEP else 2)]
    snippets = [snippet for snippet in EXACT_FLOATS + LIBRARY if bits > 16 or "truncf" not in snippet]
    snippets += [f"%t = arith.fpto{s}i %a : T to i9\n%r = arith.{s}itofp %t : i9 to T" for s in "su"]
    if bits > 16:
        there, back, other = ("ext", "trunc", "f64") if bits == 32 else ("trunc", "ext", "f32")
        snippets.append(f"%t = arith.{there}f %a : T to {other}\n%r = arith.{back}f %t : {other} to T")
    assert applying(snippets, type, bits)(pairs) == ("native",)


@pytest.mark.parametrize("step", ["add", "sub", "mul", "sdiv", "udiv", "shl", "ashr", "lshr"])
def test_streams_agree(step):
    random, runs = Random(step), set()
    for predicate in random.sample(PREDICATES, 3):
        body = f"""%iv, %phase = dataflow.stream %low, %high, %step step {step} while {predicate} : i8
        %live, %inner = dataflow.gate %phase, %iv : i8
        dataflow.graph.return values() streams(%inner, %live : i8, i1) memories() complete(%start : none)"""
        program = Program(graph("%low: i8, %high: i8, %step: i8", body, "i8, i1", (0, 2)), check=False)
        for _ in range(3):
            values = random.choice([-128, -9, 100]), random.choice([-1, 0, 50]), random.choice([-1, 0, 2, 3, 8])
            runs.add(compared(program, *values, max_steps=600, **random_flags(random))[0])
    assert runs == {"native"}


FAILURES = {
    "deadlock": "%a = dataflow.sync %b : (none) -> none\n%b = dataflow.sync %a : (none) -> none",
    "no-room": """%iv, %phase = dataflow.stream %c0, %n, %c1 step add while slt : i32
        %ring = dataflow.invariant %phase, %start : none
        %a, %again = dataflow.demux %phase, %ring : (i1, none) -> (none, none)
        %late:2 = dataflow.sync %iv, %a : (i32, none) -> (i32, none)""",
    "leftover": "%a = dataflow.mux %false, %start, %start : (i1, none, none) -> none",
    "arithmetic": "%a = dataflow.mux %at, %start, %start, %start : (index, none, none, none) -> none",
    "out-of-range": "%x, %a = dataflow.load %m[%at] %start : memref<4xi32>",
    "uninitialized": "%new = memref.alloc() : memref<20xi32>\n%x, %a = dataflow.load %new[%at] %start : memref<20xi32>",
    "race": """%twice = arith.constant dense<1> : vector<2xindex>
        %data = arith.constant dense<1> : vector<2xi32>
        %a = dataflow.store %m[%twice] %data %start : memref<4xi32>, vector<2xindex>, vector<2xi32>""",
}


@pytest.mark.parametrize("code", FAILURES)
def test_failures_agree(code):
    body = f"""%c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %false = arith.constant false
    %at = arith.index_cast %n : i32 to index
    {FAILURES[code]}
    dataflow.graph.return %a : none"""
    program = Program(graph("%n: i32, %m: memref<4xi32>", body), check=False)
    assert compared(program, 9, [0] * 4, fifo_depth=2) == ("native", code)


@pytest.mark.parametrize(("size", "steps", "code"), [(2000, 10**6, "out-of-range"), (3000, 5000, "limit")])
def test_a_late_failure_is_reported_with_no_second_run(size, steps, code):
    program = Program("""func.func @f(%a: memref<?xi32>) {
      %one = arith.constant 1 : i32
      affine.for %i = 0 to 3000 {
        affine.store %one, %a[%i] : memref<?xi32>
      }
      return
    }""")
    expected = program.failure([0] * size, engine="plain", max_steps=steps)
    tables = patch.object(machine, "Tables", side_effect=machine.Tables)
    with patch.object(machine, "_LONGEST_REPLAY", 100), tables as made:
        found = program.failure([0] * size, engine="native", max_steps=steps)
    assert (found.code, found.message, made.call_count) == (code, expected.message, 1)


def test_an_assertion_is_blamed_before_the_op_that_it_guards():
    text = """func.func @f(%n: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %twice = arith.addi %n, %n : i32
      %divides = arith.cmpi ne, %twice, %zero : i32
      cf.assert %divides, "it is zero"
      %q = arith.divui %n, %n : i32
      return %q : i32
    }"""
    assert [compared(Program(text), n) for n in (1, 0)] == [("native",), ("native", "assertion")]


def test_accesses_through_pointers_agree():
    body = """%iv, %phase = dataflow.stream %low, %high, %one step add while slt : i32
    %base = dataflow.invariant %phase, %p : !llvm.ptr
    %bases:2 = dataflow.demux %phase, %base : (i1, !llvm.ptr) -> (!llvm.ptr, !llvm.ptr)
    %ring = dataflow.carry %phase, %start, %done : none
    %e:2 = dataflow.demux %phase, %ring : (i1, none) -> (none, none)
    %q = llvm.getelementptr %bases#1[%iv] : (!llvm.ptr, i32) -> !llvm.ptr, i16
    %done = dataflow.store %m[%q] %iv %e#1 : memref<?xi32>, !llvm.ptr
    dataflow.graph.return %e#0 : none"""
    text = with_layout(graph("%low: i32, %high: i32, %one: i32, %p: !llvm.ptr, %m: memref<?xi32>", body))
    runs = []
    for program, high in product(
        [Program(each, check=False) for each in (text, text.replace("%done :", "%e#1 :"))], (3, 9)
    ):
        arguments = Arguments(program.interface)
        call = arguments.call([(0, "-2"), (1, str(high)), (2, "1"), (3, "arg4+4")], [(4, "1,2,3,4")], [])
        with both_simulators() as run:
            program.executable.run(call, "simulator", Options())
        runs += run
    assert runs == [("native",), ("native", "out-of-range"), ("native", "race"), ("native", "race")]


def test_a_write_need_not_wait_for_the_reads_of_other_elements():
    """Native code first keeps one range of a load's firings for each element, which here has one too many."""
    body = """%x, %done = dataflow.load %m[%at] %go : memref<2xi32>
    %lanes:2 = dataflow.demux %wanted, %done : (i1, none) -> (none, none)
    %each:2 = dataflow.demux %second, %lanes#1 : (i1, none) -> (none, none)
    %both:2 = dataflow.sync %each#0, %each#1 : (none, none) -> (none, none)
    %stored = dataflow.store %m[%zero] %v %both#0 : memref<2xi32>
    dataflow.graph.return %stored : none"""
    ports = "%zero: index, %v: i32, %at: index, %all: i1, %wanted: i1, %second: i1, %m: memref<2xi32>"
    text = graph(ports, f"%go = dataflow.invariant %all, %start : none\n{body}", streams=(4, 0))
    program = Program(text, check=False)
    for addresses, codes in (([0, 1, 0], []), ([0, 0, 0], ["race"])):
        assert compared(program, 0, 5, addresses, [1, 1, 0], [1, 0, 1], [0, 1], [0, 0]) == ("native", *codes)


@pytest.mark.parametrize(
    ("kind", "uses_old", "engine"), [("add", False, "native"), ("add", True, "plain"), ("xchg", False, "plain")]
)
def test_atomics_whose_order_shows_are_left_to_the_seed(kind, uses_old, engine):
    contract = f"{{contract = #dataflow.rmw_contract<kind = {kind}, access = {atomic('monotonic')}>}}"
    body = f"""%x, %one = dataflow.atomic_rmw %m[%i] %u %start {contract} : memref<1xi32>
    %y, %other = dataflow.atomic_rmw %m[%i] %v %start {contract} : memref<1xi32>
    dataflow.graph.return values({"%x" if uses_old else "%u"} : i32) streams() memories()
        complete(%one, %other : none, none)"""
    program = Program(graph("%i: index, %u: i32, %v: i32, %m: memref<1xi32>", body, "i32"), check=False)
    assert {compared(program, 0, 3, 4, [1], seed=seed) for seed in range(3)} == {(engine,)}


def test_a_failure_among_updates_that_commute_is_found_natively():
    example = grids.examples()["histogram"]
    with patch.object(machine.Machine, "_run_workgroup", side_effect=AssertionError):
        failure = Program(grids.source("histogram"), check=False).failure(
            *example.values, grid=example.grid, max_steps=30_000
        )
    assert failure.code == "limit"


def test_cycles_that_may_not_fit_in_a_word_are_left_to_the_plain_simulator():
    program = Program(ACCUMULATING.replace("T", "i32"), check=False)
    assert compared(program, [0] * 4, [0], 2, logged=False, memory_latency=2**62) == ("plain",)


ACCUMULATING = """func.func @f(%m: memref<4xT>, %sum: memref<1xT>, %n: index) {
  affine.for %round = 0 to %n {
    affine.for %i = 0 to 4 {
      %x = affine.load %m[%i] : memref<4xT>
      %y = affine.load %sum[0] : memref<1xT>
      %z = arith.addi %x, %y : T
      affine.store %z, %sum[0] : memref<1xT>
    }
  }
  affine.for %i = 0 to 4 {
    %x = affine.load %sum[0] : memref<1xT>
    affine.store %x, %m[%i] : memref<4xT>
  }
  return
}"""


@pytest.mark.parametrize(("optimize", "ports"), [(False, None), (False, 1), (True, None)])
def test_memory_does_not_grow_with_the_firings(optimize, ports):
    text = ACCUMULATING.replace("T", "i32").replace("<4xi32>,", "<4xi32> {llvm.noalias}," if optimize else "<4xi32>,")
    program, sizes, release_all = Program(text, optimize=optimize, check=False), [], machine.release_all

    def measuring(run):
        block, size = run.blocks, 0
        while block:
            block, size = Words(block)[0], size + ctypes.CDLL(None).malloc_usable_size(ctypes.c_void_p(block))
        sizes.append(size)
        release_all(run)

    with patch.object(machine, "release_all", measuring):
        for rounds in (1000, 16_000):
            assert program.run([1, 2, 3, 4], [0], rounds, memory_ports=ports)["arg1"] == 10 * rounds
    assert 0 < sizes[1] < 1.2 * sizes[0]


def test_wide_payloads_are_freed():
    program, sizes, keep_only = Program(ACCUMULATING.replace("T", "i128"), check=False), [], words.Payloads.keep_only

    def measuring(payloads, handles):
        keep_only(payloads, handles)
        sizes.append(len(payloads))

    with patch.object(words.Payloads, "keep_only", measuring):
        assert program.run([1, 2, 3, 4], [0], 1000)["arg1"] == "10000"
    assert sizes and max(sizes) < 100


@pytest.mark.parametrize(("rounds", "is_native"), [(3, False), (100, True)])
def test_only_a_long_run_is_handed_over_and_nothing_is_done_twice(rounds, is_native):
    program, starts = Program(ACCUMULATING.replace("T", "i32"), check=False), []
    with patch.object(machine, "run_workgroup", side_effect=machine.run_workgroup) as native:
        outcome, saved = program.attempt([1, 2, 3, 4], [0], rounds, observer=lambda log: starts.extend(log["start"]))
    assert (native.called, saved["arg1"], len(starts)) == (is_native, 10 * rounds, outcome.firings.total())


def test_an_observers_error_ends_the_run():
    with pytest.raises(ZeroDivisionError):
        Program(ACCUMULATING.replace("T", "i32"), check=False).run([0] * 4, [0], 2000, observer=lambda log: 1 / 0)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 1), (signal.SIGTERM, -signal.SIGTERM)])
def test_a_long_run_shows_progress_on_a_terminal_and_can_be_stopped(tmp_path, number, status):
    (source := tmp_path / "f.mlir").write_text(ACCUMULATING.replace("T", "i32"))
    line = f"run {source} --memref 0=1,2,3,4 --memref 1=0 --arg 2={10**12} --max-event-steps {10**18}"
    reader, terminal = pty.openpty()
    with started(line, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        while b" firings" not in shown:
            shown += os.read(reader, 4096)
        process.send_signal(number)
        assert process.wait(60) == status and not process.stdout.read()
    os.close(reader)
