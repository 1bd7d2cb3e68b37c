"""`-O` lets a loop follow its neighbour element by element, and `check` proves that from the text."""

import re
from functools import cache

import numpy as np
import pytest

from loomlog.dialect import marks
from support import neighbours
from support.asking import answers, loomlog, session
from support.driver import Program, build, errors, lines_of, lower, refusal, unit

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


SIBLINGS = function(sweep("%a", "%b") + ahead("%b", "%a", 2, limit="%m"))
ITSELF = function(repeated(sweep("%a", "%a")))
BOTH = function(repeated(ahead("%a", "%b", 1) + ahead("%b", "%a", 1)))


def arguments(n, m, t):
    return [*np.int64([n, m, t]), *np.arange(3 * 110).reshape(3, -1)]


@cache
def optimized(text):
    return lower(text, optimize=True)


def queues(text):
    return optimized(text).count(marks.LEAST_DEPTHS)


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
    plain, program = Program(text), Program(optimized(text))
    for sizes in [(0, 5, 2), (5, 0, 0), (1, 1, 1), (2, 7, 2), (3, 2, 3), (33, 35, 2), (100, 40, 2), (-(2**63), 3, 2)]:
        expected = plain.run(*arguments(*sizes))
        np.testing.assert_equal(program.run(*arguments(*sizes), fifo_depth=2), expected)
    np.testing.assert_equal(program.run(*arguments(9, 7, 3), on="cpu"), plain.run(*arguments(9, 7, 3)))


NARROW = """func.func @f(%first: i32, %limit: i32, %a: memref<8xi64>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  scf.for %s = %c0 to %c3 step %c1 : i32 {
    scf.for %i = %first to %limit step %c1 : i32 {
      %d = arith.subi %i, %first : i32
      %k = arith.index_cast %d : i32 to index
      %x = memref.load %a[%k] : memref<8xi64>
      %y = arith.addi %x, %x : i64
      memref.store %y, %a[%k] : memref<8xi64>
    }
  }
  return
}"""


@pytest.mark.parametrize(
    ("first", "limit"), [(2**31 - 6, 2**31 - 1), (-(2**31), 5 - 2**31), (2**31 - 1, -(2**31)), (-2, 3)]
)
def test_counts_do_not_overflow(first, limit):
    expected = [8 if k < limit - first else 1 for k in range(8)]
    saved = Program(optimized(NARROW)).run(np.int32(first), np.int32(limit), np.ones(8, int), fifo_depth=2)
    assert queues(NARROW) and not errors(optimized(NARROW)) and saved["arg2"].tolist() == expected


def test_the_queue_needs_the_depth_that_it_states():
    text = optimized(BOTH).replace("unit, 32 : i64]", "unit, 2 : i64]")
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


@pytest.mark.parametrize(("value", "expected"), [("%m", 1), ("%s", 0)])
def test_posts_pass_a_branch_only_if_all_iterations_take_it_alike(value, expected):
    guarded = f"%test = arith.cmpi ne, {value}, %c1 : index\nscf.if %test {{{sweep('%a', '%a')}\n}}"
    assert queues(function(repeated(guarded))) == expected


def mutated(text, pattern, replacement):
    flat, edits = re.subn(pattern, replacement, optimized(text), count=1)
    assert edits
    return flat


MUTATIONS = {
    "a post too few": (SIBLINGS, "cmpi sge", "cmpi sgt", "rate-clash"),
    "a wait too many": (SIBLINGS, "cmpi slt", "cmpi sle", "rate-clash"),
    "more than the consumer's trips": (SIBLINGS, r"(minui (\S+)), %maxsi\S+", r"\1, \2", "rate-clash"),
    "trips of an empty loop": (SIBLINGS, "arith.maxsi", "arith.maxui", "rate-clash"),
    "posts from the last iteration": (ITSELF, r"cmpi slt, %addi", "cmpi sle, %addi", "rate-clash"),
    "waits in the first iteration": (ITSELF, r"cmpi ne, %iv", "cmpi eq, %iv", "rate-clash"),
    "too small an offset": (SIBLINGS, "const_value = 2 : i64", "const_value = 1 : i64", "race"),
    "a subscript further on": (SIBLINGS, "const_value = 2 : index", "const_value = 3 : index", "race"),
    "a post before the store": (ITSELF, r"(%post\S+ = dataflow.demux \S+) \S+", r"\1 %done.1", "race"),
    "a post of one store alone": (SIBLINGS, r"(%post\S+ = dataflow.demux \S+) \S+", r"\1 %done.2", "race"),
    "no fallback": (SIBLINGS, r"(%g\S+ = dataflow.demux %cmpi\S+) \S+", r"\1 %start", "race"),
    "the fallback in the wrong case": (SIBLINGS, "cmpi ne", "cmpi eq", "race"),
    "a load that does not wait": (SIBLINGS, r"(load %b\S+) %wait.1", r"\1 %e.4#1", "race"),
}


@pytest.mark.parametrize("name", MUTATIONS)
def test_check_and_build_refuse_what_the_simulator_shows_to_be_wrong(name):
    *edit, code = MUTATIONS[name]
    flat = mutated(*edit)
    assert errors(flat)[0].code == refusal(build, flat).code == code
    program, sizes = Program(flat, check=False), [(9, 9, 3), (9, 3, 2), (2, 9, 2), (-1, 9, 2)]
    assert any(program.attempt(*arguments(*each))[0].status != "pass" for each in sizes)


def test_a_wait_may_come_before_its_post_in_the_text():
    head, graph, *ops, end, brace, last = optimized(SIBLINGS).strip().splitlines()
    assert not errors("\n".join([head, graph, *reversed(ops), end, brace, last]))


def test_why_names_the_post_that_orders_two_accesses():
    flat = optimized(SIBLINGS)
    store, load = (flat[: flat.index(access)].count("\n") + 1 for access in ("store %b", "load %b"))
    said = " ".join(loomlog(f"why - 'race({store}, {load})'", given=flat).stdout.split())
    assert f"line {load} waits for an event that the loop of line {store} posts" in said


def test_a_post_is_carried_by_the_outer_loop_alone():
    flat = optimized(ITSELF)
    outer = flat[: flat.index("dataflow.stream")].count("\n") + 1
    assert re.fullmatch(
        rf"dataflow.stream@{outer}:\d+ \S+load\S+ \S+store\S+", answers(session(flat), "waits_across(L, A, B)")
    )


def test_remarks_name_both_loops_and_the_offset():
    opened = unit(SIBLINGS, optimize=True)
    opened.lowered_text()
    (remark,) = (each for each in opened.remarks if each.code == "loop-aligned")
    loops = [number for number, line in enumerate(SIBLINGS.splitlines(), 1) if "scf.for" in line]
    assert lines_of(remark) == loops[::-1] and "j + 2" in remark.notes[0]


@pytest.mark.parametrize("seed", range(6))
def test_random_neighbours(seed):
    neighbours.trial(seed, on_cpu=seed == 0)


def test_a_loop_takes_posts_only_from_the_three_that_ran_last():
    chain = [sweep(f"%{'abc'[k % 3]}", f"%{'abc'[(k + 1) % 3]}") for k in range(8)]
    assert queues(function("".join(chain))) - queues(function("".join(chain[:-1]))) == 3
    assert not errors(lower(function("".join(chain)), optimize=True))


@pytest.mark.parametrize(
    "body",
    [
        sweep("%a", "%a", before="%s0 = memref.load %b[%i] : memref<?xi64>\n memref.store %s0, %b[%m] : memref<?xi64>"),
        sweep("%a", "%a") + "\n%z = memref.load %a[%s] : memref<?xi64>\n memref.store %z, %a[%m] : memref<?xi64>",
    ],
    ids=["serial iterations", "an access between the runs"],
)
def test_a_loop_posts_nothing_to_itself_if_its_next_run_could_start_no_sooner(body):
    assert (queues(ITSELF), queues(function(repeated(body)))) == (1, 0)
