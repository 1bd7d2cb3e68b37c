"""Rates, hand-written graphs, the kernel ABI and the child process."""

import re

import numpy as np
import pytest

from loomlog.backend.codegen import toolchain
from support.driver import ENGINES, Program, build, graph, lines_of, lower, marked_line, refusal
from support.rewrites import shuffled

# Sums the counter in every iteration but the last, and returns that with the last counter.
LOOKAHEAD = graph(
    "%low: i32, %high: i32, %step: i32",
    """%iv, %phase = dataflow.stream %low, %high, %step step add while slt : i32
    %sum = dataflow.carry %phase, %low, %next : i32
    %more, %unused = dataflow.gate %phase, %phase : i1
    %s:2 = dataflow.demux %more, %out#1 : (i1, i32) -> (i32, i32)
    %i:2 = dataflow.demux %more, %iv : (i1, i32) -> (i32, i32)
    %added = arith.addi %s#1, %i#1 : i32
    %next = dataflow.mux %more, %s#0, %added : (i1, i32, i32) -> i32
    %out:2 = dataflow.demux %phase, %sum : (i1, i32) -> (i32, i32)
    dataflow.graph.return %start, %out#0 : none, i32""",
    "i32",
)
# Returns the value that the last iteration saw, or -1 if there was none.
LAST_VALUE = graph(
    "%low: i32, %high: i32, %step: i32",
    """%iv, %phase = dataflow.stream %low, %high, %step step add while slt : i32
    %seen = dataflow.carry %phase, %low, %next : i32
    %more, %in = dataflow.gate %phase, %seen : i32
    %next = arith.addi %in, %iv : i32
    %close:2 = dataflow.demux %more, %in : (i1, i32) -> (i32, i32)
    %some = arith.cmpi slt, %low, %high : i32
    %e:2 = dataflow.demux %some, %start : (i1, none) -> (none, none)
    %none = dataflow.constant %e#0 {const_value = -1 : i32} : i32
    %out = dataflow.mux %some, %none, %close#0 : (i1, i32, i32) -> i32
    dataflow.graph.return %start, %out : none, i32""",
    "i32",
)
# A `while` whose body runs on a gate, and whose exit waits for the gate to shut.
GATED_WHILE = graph(
    "%n: i32, %zero: i32, %one: i32",
    """%e = dataflow.carry %c, %start, %in : none
    %i = dataflow.carry %c, %n, %less : i32
    %z = dataflow.invariant %c, %zero : i32
    %c = arith.cmpi sgt, %i, %z : i32
    %more, %in = dataflow.gate %c, %e : none
    %all = dataflow.invariant %c, %one : i32
    %also, %step = dataflow.gate %c, %all : i32
    %j:2 = dataflow.demux %c, %i : (i1, i32) -> (i32, i32)
    %less = arith.subi %j#1, %step : i32
    %last:2 = dataflow.demux %more, %in : (i1, none) -> (none, none)
    %close:2 = dataflow.demux %also, %step : (i1, i32) -> (i32, i32)
    %shut:2 = dataflow.sync %last#0, %close#0 : (none, i32) -> (none, i32)
    %after = dataflow.mux %more, %shut#0, %last#1 : (i1, none, none) -> none
    %ring = dataflow.carry %c, %start, %after : none
    %exit:2 = dataflow.demux %c, %ring : (i1, none) -> (none, none)
    dataflow.graph.return %exit#0, %j#0 : none, i32""",
    "i32",
)
THREE_LANES = graph(
    "%k: index, %a: i32, %b: i32",
    """%x:3 = dataflow.demux %k, %a : (index, i32) -> (i32, i32, i32)
    %y:3 = dataflow.demux %k, %b : (index, i32) -> (i32, i32, i32)
    %sum = arith.addi %x#0, %y#0 : i32
    %quotient = arith.divsi %x#2, %y#2 : i32
    %out = dataflow.mux %k, %sum, %y#1, %quotient : (index, i32, i32, i32) -> i32
    %result:2 = dataflow.sync %start, %out : (none, i32) -> (none, i32)
    dataflow.graph.return %result#0, %result#1 : none, i32""",
    "i32",
)


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(
    ("text", "cases"),
    [
        (LOOKAHEAD, {(1, 5, 1): 1 + (1 + 2 + 3), (2, 3, 1): 2, (4, 4, 1): 4}),
        (LAST_VALUE, {(1, 5, 1): 1 + (1 + 2 + 3), (2, 3, 1): 2, (4, 4, 1): -1}),
        (GATED_WHILE, {(7, 0, 3): -2, (0, 0, 3): 0}),
        (THREE_LANES, {(0, 9, 0): 9, (1, 9, 0): 0, (2, 9, 2): 4}),
    ],
    ids=["lookahead", "last value", "gated while", "three lanes"],
)
def test_hand_written_graphs(text, cases, on):
    program = Program(shuffled(lower(text), 0), check=False)
    assert {values: program.run(*values, on=on)["result0"] for values in cases} == cases


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (
            "%x:2 = dataflow.demux %c, %v : (i1, i32) -> (i32, i32)\n%y = arith.addi %x#1, %v : i32 // here",
            "rate-clash",
        ),
        ("%y = dataflow.mux %c, %v, %v : (i1, i32, i32) -> i32 // here", "rate-clash"),
        (
            "%i, %p = dataflow.stream %v, %v, %v step add while slt : i32\n"
            "%y = dataflow.carry %p, %v, %v : i32 // here",
            "rate-clash",
        ),
        ("%y = arith.addi %y, %v : i32 // here", "not-sequential"),
        ("%y = arith.addi %v, %y : i32 // here", "not-sequential"),
    ],
)
def test_graphs_with_no_sequential_form_are_refused(body, code):
    text = graph("%c: i1, %v: i32", f"{body}\ndataflow.graph.return %start : none")
    diagnostic = refusal(build, text, check=False)
    assert (diagnostic.code, lines_of(diagnostic)[0]) == (code, marked_line(text))


def test_an_allocation_between_two_branches_on_one_condition():
    text = """dataflow.graph private @f(%start: none, %c: i1, %n: index, %x: memref<2xi32>)
        attributes {input_segments = array<i32: 2, 0, 1>, result_segments = array<i32: 0, 0, 0>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %end = scf.if %c -> index {
        %sum = arith.addi %n, %c1 : index
        scf.yield %sum : index
      } else {
        scf.yield %n : index
      }
      %t = memref.alloc() : memref<2xi32>
      scf.if %c {
        scf.for %i = %c0 to %n step %c1 {
          %v = memref.load %x[%i] : memref<2xi32>
          memref.store %v, %t[%i] : memref<2xi32>
          %w = memref.load %t[%c0] : memref<2xi32>
          memref.store %w, %x[%i] : memref<2xi32>
        }
      }
      %z = arith.index_cast %end : index to i32
      memref.store %z, %x[%c0] : memref<2xi32>
      dataflow.graph.return %start : none
    }"""
    assert Program(text).run(True, 2, [7, 8], on="cpu")["arg2"].tolist() == [3, 7]


def test_a_stream_port_runs_but_does_not_build():
    segments = "input_segments = array<i32: 0, 1, 0>, result_segments = array<i32: 0, 1, 0>"
    text = f"""dataflow.graph private @g(%start: none, %s: i32) -> i32 attributes {{{segments}}} {{
      %twice = arith.addi %s, %s : i32
      dataflow.graph.return values() streams(%twice : i32) memories() complete(%start : none)
    }}"""
    assert Program(text, check=False).run([1, 2, 3])["result0"].tolist() == [2, 4, 6]
    assert "`%s` is a stream port" in refusal(build, text).message


def test_kernel_abi():
    text = """func.func @"odd name"(%m: memref<?x?xf32> {llvm.noalias}, %k: i16, %n: memref<4xf32>, %x: f64)
        -> (memref<2xi8>, f64, memref<4xf32>) {
      %own = memref.alloc() : memref<2xi8>
      return %own, %x, %n : memref<2xi8>, f64, memref<4xf32>
    }"""
    for source in (text, lower(text)):
        header = re.search(r'amdgpu_kernel void @"odd name"\((.*)', build(source, product="llvm").decode())[1]
        parameters = re.findall(r"(\w.*?) %\w+", header)
        assert [parameter.split()[0] for parameter in parameters] == [
            "ptr",
            "i64",
            "i64",
            "i16",
            "ptr",
            "double",
            "ptr",
            "ptr",
        ]
        assert ["noalias" in parameter for parameter in parameters] == [True] + [False] * 7


def private(size, extent=""):
    return f"""func.func @f(%n: index, %v: i32) -> i32 {{
      %m = memref.alloca({extent}) : memref<{size}xi32> // here
      memref.store %v, %m[%n] : memref<{size}xi32>
      %x = affine.load %m[0] : memref<{size}xi32>
      %y = affine.load %m[symbol(%n) * 3] : memref<{size}xi32>
      %r = arith.subi %x, %y : i32
      return %r : i32
    }}"""


def test_workgroup_memory_of_dynamic_size_is_refused():
    diagnostic = refusal(build, re.sub(r"(memref<\?x\w+)>", r"\1, 3>", private("?", "%n")))
    assert (diagnostic.code, lines_of(diagnostic)) == ("cannot-build", [2])


def test_llvms_death_is_a_diagnostic_and_the_next_build_works():
    assert "stack frame size" in refusal(build, private(10_000_000)).message
    assert build(private(100)).startswith(b"\x7fELF")


def test_llvm_gets_a_time_limit(monkeypatch):
    monkeypatch.setattr(toolchain, "COMPILE_SECONDS", 0)
    assert refusal(build, private(100)).code == "limit"


def test_a_global_that_is_first_named_in_the_middle_of_a_branch():
    text = """memref.global "private" constant @table : memref<4xi32> = dense<[1, 2, 3, 4]>
    func.func @f(%c: i1, %total: memref<i32>) {
      scf.if %c {
        %first = memref.load %total[] : memref<i32>
        %table = memref.get_global @table : memref<4xi32>
        %last = affine.for %i = 0 to 4 iter_args(%sum = %first) -> i32 {
          %entry = affine.load %table[%i] : memref<4xi32>
          %next = arith.addi %sum, %entry : i32
          affine.yield %next : i32
        }
        memref.store %last, %total[] : memref<i32>
      }
      return
    }"""
    assert Program(text).run(True, np.int32(5), on="cpu")["arg1"] == 15
