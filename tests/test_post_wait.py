"""`-O` lets a loop follow its neighbour element by element, and `check` proves that from the text."""

import numpy as np
import pytest

from loomlog.dialect import marks
from support import neighbours
from support.driver import Program, lines_of, lower, unit

ARRAYS = ", ".join(f"%{name}: memref<?xi64> {{llvm.noalias}}" for name in "abc")


def sweep(source, target, subscript="%i", first="%c0", limit="%n", step="%c1", before=""):
    return f"""
    scf.for %i = {first} to {limit} step {step} {{
      {before}
      %x = memref.load {source}[{subscript}] : memref<?xi64>
      %y = arith.addi %x, %x : i64
      memref.store %y, {target}[%i] : memref<?xi64>
    }}"""


def ahead(source, target, offset, **bounds):
    return sweep(source, target, "%k", before=f"%k = arith.addi %i, %c{offset} : index", **bounds)


def backwards(source, target):
    return sweep(source, target, "%k", before="%k = arith.subi %n, %i : index")


def repeated(body):
    return f"scf.for %s = %c0 to %t step %c1 {{{body}\n}}"


def function(body):
    constants = "\n".join(f"%c{number} = arith.constant {number} : index" for number in range(4))
    return f"func.func @f(%n: index, %m: index, %t: index, {ARRAYS}) {{\n{constants}\n{body}\nreturn\n}}"


SIBLINGS = function(sweep("%a", "%b") + ahead("%b", "%c", 2, limit="%m"))
ITSELF = function(repeated(sweep("%a", "%a")))
BOTH = function(repeated(ahead("%a", "%b", 1) + ahead("%b", "%a", 1)))


def arguments(n, m, t):
    return [*np.int64([n, m, t]), *np.arange(3 * 110).reshape(3, -1)]


def queues(text):
    return lower(text, optimize=True).count(marks.LEAST_DEPTHS)


def cycles(text, *sizes):
    return Program(text, optimize=True).attempt(*arguments(*sizes))[0].cycles


def test_a_run_costs_only_its_recurrence():
    """A load, an addition and a store take 21 cycles, however many elements there are to wait for."""
    assert cycles(ITSELF, 16, 0, 11) - cycles(ITSELF, 16, 0, 1) == 10 * 21


def test_a_second_loop_costs_only_its_latency_and_its_offset():
    alone = function(sweep("%a", "%b"))
    assert cycles(SIBLINGS, 30, 30, 0) - cycles(alone, 30, 30, 0) == 21 + 2


@pytest.mark.parametrize("text", [SIBLINGS, ITSELF, BOTH], ids=["siblings", "itself", "both"])
def test_any_trips_finish_with_short_queues_and_leave_no_token(text):
    plain, program = Program(text), Program(lower(text, optimize=True))
    for sizes in [(0, 5, 2), (5, 0, 0), (1, 1, 1), (2, 7, 2), (3, 2, 3), (33, 35, 2), (100, 40, 2), (-(2**63), 3, 2)]:
        expected = plain.run(*arguments(*sizes))
        for options in ({"fifo_depth": 2}, {"on": "cpu"}):
            np.testing.assert_equal(program.run(*arguments(*sizes), **options), expected)


def test_the_queue_needs_the_depth_that_it_states():
    text = lower(BOTH, optimize=True).replace("unit, 32 : i64]", "unit, 2 : i64]")
    assert Program(text).failure(*arguments(40, 0, 2), fifo_depth=2).code == "no-room"


LOADED_LIMIT = "%l = memref.load %b[%c0] : memref<?xi64>\n%limit = arith.index_cast %l : i64 to index"


@pytest.mark.parametrize(
    "body",
    [
        sweep("%a", "%b") + backwards("%b", "%c"),
        sweep("%a", "%b") + sweep("%b", "%c", step="%c2"),
        sweep("%a", "%b") + sweep("%b", "%c", first="%m"),
        sweep("%a", "%b") + LOADED_LIMIT + sweep("%b", "%c", limit="%limit"),
        backwards("%a", "%b") + sweep("%b", "%a"),
        repeated(sweep("%a", "%a", limit="%s")),
    ],
    ids=["reversed", "other stride", "unknown offset", "late limit", "one order is whole", "changing trips"],
)
def test_the_whole_run_is_awaited_without_a_proof(body):
    assert not queues(function(body))


def test_remarks_name_both_loops_and_the_offset():
    opened = unit(SIBLINGS, optimize=True)
    opened.lowered_text()
    (remark,) = (each for each in opened.remarks if each.code == "loop-aligned")
    loops = [number for number, line in enumerate(SIBLINGS.splitlines(), 1) if "scf.for" in line]
    assert lines_of(remark) == loops[::-1] and "j + 2" in remark.notes[0]


@pytest.mark.parametrize("seed", range(10))
def test_random_neighbours(seed):
    neighbours.trial(seed, on_cpu=seed == 0)
