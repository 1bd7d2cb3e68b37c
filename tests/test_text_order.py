"""`lower` orders accesses by their text, and must not do that to a graph whose events say otherwise."""

import pytest

import loomlog
from loomlog.diagnostics import LoomlogError
from support.driver import ENGINES, Program, as_lists, build, fmt, graph, lines_of, lower, marked_line, refusal
from support.flat_graphs import FlatGraph
from support.needs import fault, share

STRUCTURED = "%true = arith.constant true\nscf.if %true {\n}\n"
BEFORE_END = "  dataflow.graph.return"


def with_structured_op(text):
    return text.replace(BEFORE_END.strip(), STRUCTURED + BEFORE_END.strip())


@pytest.mark.parametrize("seed", share(range(24), 3))
def test_a_shuffled_graph_computes_the_same_after_lowering(seed):
    made = FlatGraph(seed)
    text = made.text(moves=(0, 2, 4, 100)[seed % 4])
    for each in (text, lower(text), lower(text, optimize=True)):
        assert as_lists(Program(each).run(*made.arguments, seed=seed)) == made.expected
    assert as_lists(Program(each).run(*made.arguments, on="cpu")) == made.expected


def test_a_shuffled_graph_with_structured_ops_is_right_or_refused():
    outcomes = []
    for seed in range(40):
        made = FlatGraph(seed, structured=True)
        try:
            program = Program(made.text(moves=seed % 5), optimize=seed % 2 == 1)
        except LoomlogError as error:
            outcomes.append(error.diagnostic.message.partition(", through")[0])
            assert seed % 5
        else:
            outcomes.append("right")
            assert as_lists(program.run(*made.arguments)) == made.expected
    assert set(outcomes) == {"right", "this op waits for a later one"}
    assert outcomes.count("right") > 20


def test_an_event_against_the_text_is_kept():
    text = fault("lower_reorders.mlir")
    assert lower(text) == fmt(text)
    assert Program(lower(text)).run(0, 1, 2, [0])["arg3"].tolist() == [2]


@pytest.mark.parametrize("job", [lower, build, Program])
def test_it_is_refused_at_its_line_beside_a_structured_op(job):
    diagnostic = refusal(job, with_structured_op(fault("lower_reorders.mlir")))
    assert (diagnostic.code, lines_of(diagnostic)) == ("cannot-lower", [3, 4])


def test_it_is_refused_if_the_events_leave_a_race():
    racing = "  %third = dataflow.store %m[%i] %a %start : memref<?xi32>\n" + BEFORE_END
    diagnostic = refusal(lower, fault("lower_reorders.mlir").replace(BEFORE_END, racing))
    assert lines_of(diagnostic) == [3, 4]
    assert "cannot stay as it is either" in diagnostic.notes[1]


def test_data_against_the_text_is_refused_and_does_not_deadlock():
    body = """
        %written = dataflow.store %m[%i] %x %start : memref<?xi32>  // here
        %x, %read = dataflow.load %m[%i] %start : memref<?xi32>
        dataflow.graph.return %start : none"""
    text = graph("%i: index, %m: memref<?xi32>", body)
    assert lines_of(refusal(lower, text))[0] == marked_line(text)


def test_a_constant_may_stand_after_the_loop_that_uses_it():
    body = """
        scf.for %i = %zero to %n step %one {
          memref.store %x, %m[%i] : memref<?xi32>
        }
        %zero = dataflow.constant %start {const_value = 0 : index} : index
        %one = dataflow.constant %start {const_value = 1 : index} : index
        dataflow.graph.return %start : none"""
    assert Program(graph("%n: index, %x: i32, %m: memref<?xi32>", body)).run(2, 5, [0] * 3)["arg2"].tolist() == [
        5,
        5,
        0,
    ]


FILL = """func.func @fill(%m: memref<?xi32>, %n: index, %x: i32) {
  affine.for %i = 0 to %n {
    affine.store %x, %m[%i] : memref<?xi32>
  }
  return
}"""


@pytest.mark.parametrize("job", [lower, build, Program])
def test_a_loop_of_tokens_is_refused_beside_a_structured_op(job):
    diagnostic = refusal(job, with_structured_op(lower(FILL)))
    assert "fires for each token" in diagnostic.message
    assert "dataflow.store" in diagnostic.labels[0].span.text


def test_an_event_from_a_branch_of_tokens_that_comes_once_can_be_dropped():
    body = """
        %lane:2 = dataflow.demux %c, %start : (i1, none) -> (none, none)
        %either = dataflow.mux %c, %lane#0, %lane#1 : (i1, none, none) -> none
        %done = dataflow.store %m[%i] %x %either : memref<?xi32>
        dataflow.graph.return %done : none"""
    text = with_structured_op(graph("%c: i1, %i: index, %x: i32, %m: memref<?xi32>", body))
    assert Program(text).run(True, 0, 5, [0])["arg3"].tolist() == [5]


def test_a_constant_for_each_token_of_a_stream_is_kept():
    body = """
        %seven = dataflow.constant %ticks {const_value = 7 : i32} : i32
        %end = dataflow.sync %start : (none) -> none
        dataflow.graph.return values() streams(%seven : i32) memories() complete(%end : none)"""
    text = graph("%ticks: none", body, "i32", streams=(1, 1))
    assert lower(text) == fmt(text)


def test_no_code_is_made_from_a_graph_with_a_race():
    text = fault("racy_builds.mlir")
    (found,) = loomlog.loads(text).check()
    for job in (lambda: build(text), lambda: loomlog.loads(text).run(0, 1, [0], on="cpu")):
        diagnostic = refusal(job)
        assert (diagnostic.code, diagnostic.message) == ("race", found.message)
    assert build(text, check=False)


@pytest.mark.parametrize("on", ENGINES)
def test_lowering_orders_a_graph_whose_events_say_nothing(on):
    assert loomlog.loads(lower(fault("racy_builds.mlir"))).run(0, 9, [0], on=on).results == [9]
