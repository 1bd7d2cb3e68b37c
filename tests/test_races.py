"""The race check of flat graphs, against the simulator."""

import re

import pytest

from support.driver import Program, errors, graph, lines_of, lower, unit
from support.nests import Nest
from support.rewrites import shuffled, with_gates
from support.trials import findings, races_shown, random_program

M = "memref<64xi32>"
FILL = f"""func.func @f(%n: index, %v: i32, %m: {M}) {{
  affine.for %i = 0 to %n {{
    %x = affine.load %m[%i * 2 + 1] : {M}
    affine.store %x, %m[%i * 2] : {M}
  }}
  return
}}"""


def line_of(text, fragment):
    return text[: text.index(fragment)].count("\n") + 1


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("seed", range(60, 64))
def test_lowered_graphs_pass_in_any_text_order(seed, optimize):
    lowered = lower(
        Nest(seed, plain=seed % 2 == 0).text if seed == 60 else random_program(seed).text, optimize=optimize
    )
    for text in (lowered, shuffled(lowered, seed), *[with_gates(lowered)] * (not optimize)):
        assert findings(Program(text)) == []


@pytest.mark.parametrize("optimize", [False, True])
def test_with_one_edge_less_it_names_every_race_that_the_simulator_shows(optimize):
    assert sum(races_shown(random_program(seed), optimize=optimize) for seed in (1, 2, 3)) >= 6


@pytest.mark.parametrize(
    ("old", "new", "distance"),
    [
        ("const_value = 1 : index", "const_value = 4 : index", "2 or more iterations apart"),
        ("= 2 : index", "= 0 : index", "different"),
    ],
)
def test_an_edited_subscript_makes_iterations_collide(old, new, distance):
    lowered = lower(FILL, optimize=True)
    assert errors(lowered) == []
    edited = lowered.replace(old, new)
    (found,) = errors(edited)
    assert (found.code, distance in found.message) == ("race", True)
    assert {*lines_of(Program(edited).failure(8, 1, [0] * 64))} <= {*lines_of(found)}


def test_a_wait_that_lags_too_far():
    lowered = lower(FILL.replace("%i * 2 + 1", "%i").replace("%i * 2", "%i + 3"), optimize=True)
    assert errors(lowered) == []
    assert errors(lowered.replace("= 3 : index", "= 4 : index")) == []
    assert [found.code for found in errors(lowered.replace("= 3 : index", "= 2 : index"))] == ["race"]


def two_accesses(second, ports="%i: index, %j: index, %v: i32", more=""):
    body = f"""%done = dataflow.store %m[%i] %v %start : {M}
        {second} : {M}
        dataflow.graph.return values() streams() memories() complete(%done, %also : none, none)"""
    return graph(f"{ports}, %m: {M}{more}", body)


@pytest.mark.parametrize(
    ("second", "more", "is_race"),
    [
        ("%x, %also = dataflow.load %m[%j] %start", "", True),
        ("%x, %also = dataflow.load %m[%j] %done", "", False),
        (
            "%k = arith.constant 1 : index %at = arith.addi %i, %k : index %also = dataflow.store %m[%at] %v %start",
            "",
            False,
        ),
        ("%also = dataflow.store %other[%i] %v %start", f", %other: {M}", True),
        ("%also = dataflow.store %other[%i] %v %start", f", %other: {M} {{llvm.noalias}}", False),
    ],
)
def test_two_accesses(second, more, is_race):
    found = errors(two_accesses(second, more=more))
    assert [(each.code, lines_of(each)) for each in found] == [("race", [3, 2])] * is_race


def test_a_race_is_named_even_if_the_same_edge_leaves_completion_short():
    lowered = lower(FILL.replace("%i * 2 + 1", "%i * 2"))
    edited = re.sub(r"(dataflow.sync (%r\S+),) %done.1", r"\1 \2", lowered)
    failure, race = errors(edited)
    assert (failure.code, race.code) == ("not-finalized", "race")
    assert {*lines_of(race)} == {line_of(edited, "dataflow.load"), line_of(edited, "dataflow.store")}


def test_clashing_rates():
    text = graph(
        f"%c: i1, %i: index, %v: i32, %m: {M}",
        f"""%e:2 = dataflow.demux %c, %start : (i1, none) -> (none, none)
        %done = dataflow.store %m[%i] %v %e#1 : {M}
        %out = dataflow.mux %c, %e#0, %done : (i1, none, none) -> none
        dataflow.graph.return %out : none""",
    )
    assert [found.code for found in errors(text)] == ["rate-clash"]


def test_a_stream_result_has_any_rate():
    text = graph(
        "%n: i32",
        """%iv, %phase = dataflow.stream %n, %n, %n step add while slt : i32
        %ring = dataflow.invariant %phase, %start : none
        %e:2 = dataflow.demux %phase, %ring : (i1, none) -> (none, none)
        dataflow.graph.return values() streams(%iv : i32) memories() complete(%e#0 : none)""",
        "i32",
        streams=(0, 1),
    )
    assert errors(text) == []


def test_a_long_chain_needs_no_pairs_and_a_break_in_it_is_found():
    stores = [f"%d{k + 1} = dataflow.store %m[%i] %v %d{k} : {M}" for k in range(700)]
    text = graph(f"%i: index, %v: i32, %m: {M}", "\n".join([*stores, "dataflow.graph.return %d700 : none"])).replace(
        "%d0", "%start"
    )
    whole = unit(text)
    assert (list(whole.errors()), whole.notes) == ([], [])
    (_, race) = errors(text.replace("%v %d650", "%v %d649"))[:2]
    assert lines_of(race) == [652, 651]
