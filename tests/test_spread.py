"""`--parallel`: on any grid, the result is that of running the function in order."""

import numpy as np
import pytest

from support.driver import ENGINES, Program, assert_same, lines_of, lower, marked_line, refusal, unit
from support.mlir_oracle import run_with_mlir, sample_arguments
from support.needs import kernel, kernel_names, share

M, GRID = "memref<?xindex>", "memref<?x?xindex>"
LAUNCHES = [{}, {"block": 3}, {"grid": (2, 1, 2), "block": (2, 3, 1)}, {"grid": 3, "block": 25}]


def function(body, results=""):
    return f"""func.func @f(%n: index, %a: {M}, %b: {M}, %t: {GRID}) {results} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  {body}
  {"" if results else "return"}
}}"""


def each(counter, body, bounds="%c0 to %n step %c1"):
    return f"scf.for %{counter} = {bounds} {{\n{body}\n}}\n"


def add(place, amount, type=M, name="x"):
    """Shows up an iteration that runs twice."""
    return f"""%{name} = memref.load {place} : {type}
  %{name}1 = arith.addi %{name}, {amount} : index
  memref.store %{name}1, {place} : {type}"""


def spread(text):
    return Program(text, assume_noalias=True, parallel=True)


def spread_lines(text):
    parsed = unit(text, assume_noalias=True, parallel=True)
    parsed.flat_graphs()
    return [label.text for note in parsed.notes for label in note.labels]


SUM = each("i", add("%b[%c0]", "%i"))
CASES = {
    "one loop": (each("i", add("%a[%i]", "%n")), ["spread"]),
    "a start and a step": (each("i", add("%a[%i]", "%i"), "%c1 to %n step %c3"), ["spread"]),
    "a nest": (each("i", each("j", add("%t[%i, %j]", "%j", GRID))), ["spread"] * 2),
    "a triangle": (each("i", each("j", add("%t[%i, %j]", "%i", GRID), "%i to %n step %c1")), ["spread"] * 2),
    "a sum in the inner loop": (each("i", each("j", add("%a[%i]", "%j"))), ["spread"]),
    "an imperfect nest": (
        each("i", add("%a[%i]", "%n", name="y") + each("j", add("%t[%i, %j]", "%j", GRID))),
        ["spread"],
    ),
    "two loops apart": (each("i", add("%a[%i]", "%n")) + each("i", add("%b[%i]", "%i")), ["spread"] * 2),
    "a sum beside": (each("i", add("%a[%i]", "%n")) + SUM, ["spread", "left to the first work-item"]),
    "a store beside": (
        f"memref.store %n, %b[%c0] : {M}\n" + each("i", add("%a[%i]", "%n")),
        ["spread", "left to the first work-item"],
    ),
    "in a branch": (
        "%is = arith.cmpi ugt, %n, %c3 : index\nscf.if %is {\n"
        + each("i", add("%a[%i]", "%n"))
        + f"}} else {{\nmemref.store %n, %b[%c1] : {M}\n}}",
        ["spread", "left to the first work-item"],
    ),
    "a total that all work out": (
        f"""%total = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c0) -> index {{
          %x = memref.load %b[%i] : {M}
          %next = arith.addi %s, %x : index
          scf.yield %next : index
        }}"""
        + each("i", add("%a[%i]", "%total")),
        ["spread"],
    ),
    "a table that all fill": (
        "%own = memref.alloca() : memref<8xindex>\n"
        + each("i", "memref.store %i, %own[%i] : memref<8xindex>")
        + each("i", "%y = memref.load %own[%c0] : memref<8xindex>\n" + add("%a[%i]", "%y")),
        ["spread"],
    ),
    "storage for each iteration": (
        each(
            "i",
            "%own = memref.alloca() : memref<index>\nmemref.store %i, %own[] : memref<index>\n"
            + each("j", add("%own[]", "%j", "memref<index>"))
            + "%y = memref.load %own[] : memref<index>\n"
            + add("%a[%i]", "%y"),
        ),
        ["spread"],
    ),
}


@pytest.mark.parametrize("name", share(CASES, 2))
def test_any_grid_gives_the_sequential_result(name):
    body, said = CASES[name]
    text, random = function(body), np.random.default_rng(0)
    assert spread_lines(text) == said
    plain, programs = Program(text), (spread(text), spread(lower(text)))
    for n in (0, 2, 7):
        values = [n, *(random.integers(1, 99, shape) for shape in (7, 7, (7, 7)))]
        expected = plain.run(*values)
        for launch, program, on in zip(LAUNCHES, programs * 2, ("simulator", "cpu", "simulator", "cpu"), strict=True):
            assert_same(program.run(*values, on=on, **launch), expected)


@pytest.mark.parametrize("on", ENGINES)
def test_a_narrow_counter_does_not_wrap_round(on):
    text = f"""func.func @f(%first: i8, %limit: i8, %a: {M}) -> {M} {{
  %one = arith.constant 1 : i8
  %c1 = arith.constant 1 : index
  scf.for %k = %first to %limit step %one : i8 {{
    %i = arith.index_cast %k : i8 to index
    {add("%a[%i]", "%c1")}
  }}
  return %a : {M}
}}"""
    saved = spread(text).run(3, 127, np.zeros(128, int), grid=3, block=100, on=on)
    assert saved["result0"].tolist() == [0] * 3 + [1] * 124 + [0]


def test_a_nest_is_shared_down_to_single_iterations():
    program, values = spread(function(CASES["a nest"][0])), [6, [], [], np.zeros((6, 6))]
    alone, rows, all = (program.attempt(*values, block=size)[0] for size in (1, 6, 36))
    assert alone.firings["dataflow.store"] == rows.firings["dataflow.store"] == all.firings["dataflow.store"] == 36
    assert alone.cycles > 5 * rows.cycles > 15 * all.cycles


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (
            each(
                "i",
                f"%k = arith.subi %i, %c1 : index\n%x = memref.load %a[%k] : {M}\n"
                f"memref.store %x, %a[%i] : {M} // here",
            ),
            "its iterations may touch the same element",
        ),
        (each("i", f"memref.store %i, %a[%c0] : {M} // here"), "its iterations may touch the same element"),
        (
            each("i", f"memref.store %i, %a[%i] : {M} // here")
            + each("i", f"%x = memref.load %a[%c0] : {M}\nmemref.store %x, %b[%i] : {M}"),
            "a barrier across the grid",
        ),
        (
            f"""%r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c1) -> index {{ // here
              memref.store %s, %a[%i] : {M}
              %next = arith.muli %s, %c3 : index
              scf.yield %next : index
            }}""",
            "from the one before",
        ),
        (
            "%own = memref.alloca() : memref<8xindex>\n"
            + each("i", f"memref.store %i, %own[%i] : memref<8xindex> // here\nmemref.store %i, %a[%i] : {M}")
            + f"%x = memref.load %own[%c0] : memref<8xindex>\nmemref.store %x, %b[%c0] : {M}",
            "a barrier across the grid",
        ),
    ],
)
def test_a_refusal_shows_the_dependence(body, said):
    text = function(body)
    found = refusal(spread, text)
    assert (found.code, lines_of(found)[0]) == ("not-parallel", marked_line(text))
    assert said in found.message


def test_arguments_may_overlap_unless_the_user_says_otherwise():
    text = function(each("i", f"%x = memref.load %b[%i] : {M}\nmemref.store %x, %a[%i] : {M}"))
    assert "--assume-noalias" in refusal(Program, text, parallel=True).help


@pytest.mark.parametrize("name", kernel_names())
def test_a_corpus_kernel_is_spread_or_has_a_dependence(name):
    text = kernel(name)
    if name not in ("gemm", "spmv"):
        assert refusal(spread, text).code == "not-parallel"
        return
    assert spread_lines(text) == ["spread"]
    program, values = spread(text), sample_arguments(text)
    for launch in ({"block": 3}, {"grid": 9, "block": 64}):
        assert_same(program.run(*values, on="cpu", **launch), run_with_mlir(text, values))
