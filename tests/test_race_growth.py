"""The work of `-O` and the race check, counted in rows, and their answers where accesses fill several bit vectors."""

from pathlib import Path

import pytest

from loomlog.datalog.execution.database import Database
from support.driver import Program, errors, graph, lines_of, lower, unit
from support.trials import findings

FAULTS = Path(__file__).parent / "inputs/faults"
M = "memref<512xi32>"


@pytest.fixture
def derived(monkeypatch):
    """Checks a text under `-O`, and gives the most rows that one rule derived, and the rows of all."""
    evaluate, counts = Database.evaluate, []

    def profiled(database, only=None):
        evaluate(database, profiling=True, only=only)
        counts.extend(max(0, cost.rows) for cost in database.costs)

    def rows(text):
        counts.clear()
        checked = unit(text, optimize=True)
        assert (list(checked.errors()), checked.notes) == ([], [])
        return max(counts), sum(counts)

    monkeypatch.setattr(Database, "evaluate", profiled)
    return rows


def function(body):
    return f"func.func @f(%n: index, %m: {M}) {{\n{body}\nreturn\n}}"


def loop(counter, body, limit="%n"):
    return f"affine.for %{counter} = 0 to {limit} {{\n{body}\n}}"


def copies(pairs, name="x"):
    return "\n".join(
        f"%{name}{k} = affine.load %m[{source}] : {M}\naffine.store %{name}{k}, %m[{target}] : {M}"
        for k, (source, target) in enumerate(pairs)
    )


def one_body(accesses):
    return function(loop("i", copies((f"%i + {2 * k}", f"%i + {2 * k + 1}") for k in range(accesses // 2))))


def row_of_loops(accesses):
    row = (loop("j", copies([(f"%j + {k}", "%j + %i"), ("%j * 2", f"%j + {k % 3}")])) for k in range(accesses // 4))
    return function(loop("i", "\n".join(row)))


def triangular_nest(depth):
    nest = ""
    for level in reversed(range(depth)):
        total = " + ".join(f"%i{outer}" for outer in range(level + 1))
        limit = f"affine_map<(d0) -> (d0)>(%i{level - 1})" if level else "%n"
        nest = loop(f"i{level}", f"{copies([(total, total)], f'x{level}_')}\n{nest}", limit)
    return function(nest)


@pytest.mark.parametrize(("name", "depth"), [("loop120", 1), ("nest60", 60)])
def test_no_rule_has_more_rows_than_there_are_pairs_in_each_loop(derived, name, depth):
    """A pair may also be asked about at each of 8 lags."""
    most, _ = derived((FAULTS / f"{name}.mlir").read_text())
    assert most <= 120 * 120 * max(depth // 2, 8)


def test_pivots_do_not_multiply_the_equations(derived):
    most, _ = derived(triangular_nest(20))
    assert most <= 3 * 40 * 40 * 20


@pytest.mark.parametrize("program", [one_body, row_of_loops])
def test_beyond_one_window_the_rows_grow_as_the_accesses_do(derived, program):
    (_, few), (_, many) = derived(program(144)), derived(program(288))
    assert many <= 2.2 * few


def chain_in_loop(stores, skipped):
    """Each store waits for the one before, and the first for the last. Only the one after `skipped` does not."""
    lines = [
        f"%d{k + 1} = dataflow.store %m[%at] %v %d{k - (k == skipped + 1)} : {M}".replace("%d0", "%e#1")
        for k in range(stores)
    ]
    header = f"""%iv, %phase = dataflow.stream %zero, %n, %one step add while slt : i32
        %ring = dataflow.carry %phase, %start, %d{stores} : none
        %e:2 = dataflow.demux %phase, %ring : (i1, none) -> (none, none)
        %held = dataflow.invariant %phase, %zero : i32
        %lanes:2 = dataflow.demux %phase, %held : (i1, i32) -> (i32, i32)
        %v = arith.addi %iv, %lanes#1 : i32
        %at = arith.index_cast %lanes#1 : i32 to index"""
    body = "\n".join([header, *lines, "dataflow.graph.return %e#0 : none"])
    return graph(f"%zero: i32, %one: i32, %n: i32, %m: {M}", body)


@pytest.mark.parametrize("skipped", [0, 62, 63, 64, 127, 128])
def test_each_bit_of_a_word_stands_for_its_own_access(skipped):
    text = chain_in_loop(131, skipped)
    lost = text[: text.index(f"%d{skipped + 1} =")].count("\n") + 1
    found = findings(Program(text, check=False))
    named = [each for each in found if "may touch" in each.message]
    assert len(named) == 100
    assert all(lost in lines_of(each) for each in named)
    assert found[-1].message == "31 more races from here on"  # one with each store, itself too
    assert lost in lines_of(Program(text, check=False).failure(0, 1, 2, [0] * 512))


def test_a_lag_is_judged_for_each_access_of_several_words():
    body = copies((f"%i * 80 + {k}", f"%i * 80 + {k + 240}") for k in range(40))
    lowered = lower(function(loop("i", body)), optimize=True)
    assert errors(lowered) == []
    nearer = lowered.replace("= 279 : index", "= 199 : index")
    (found,) = errors(nearer)
    assert "2 or more iterations apart" in found.message
    assert {*lines_of(Program(nearer).failure(3, [0] * 512))} <= {*lines_of(found)}


def test_a_lane_that_waits_for_itself_hides_no_race_of_the_other_lane():
    text = graph(
        f"%c: i1, %i: index, %v: i32, %m: {M}",
        f"""%first = dataflow.store %m[%i] %v %start : {M}
        %e:2 = dataflow.demux %c, %start : (i1, none) -> (none, none)
        %d:2 = dataflow.demux %c, %first : (i1, none) -> (none, none)
        %stuck:2 = dataflow.sync %d#1, %stuck#1 : (none, none) -> (none, none)
        %go = dataflow.mux %c, %e#0, %stuck#0 : (i1, none, none) -> none
        %second = dataflow.store %m[%i] %v %go : {M}
        dataflow.graph.return %second : none""",
    )
    assert [lines_of(found) for found in errors(text) if found.code == "race"] == [[7, 2]]
    assert {*lines_of(Program(text, check=False).failure(False, 0, 1, [0] * 512))} == {2, 7}
