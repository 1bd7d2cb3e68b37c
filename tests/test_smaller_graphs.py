"""The ops that `-O` shares, hoists and drops, the nearest ones that it must not, and how `report` counts them."""

import json
import re
from collections import Counter

import numpy as np
import pytest

from support.driver import Program, assert_same, errors, graph, lines_of, lower, marked_line
from support.machine import loomlog, report
from support.trials import findings

GRID = "memref<8x8xi32>"


def function(body):
    """`load A[..]` and `store %x, A[..]` stand for the `memref` ops, with `A` or `B` as the memref."""
    body = re.sub(r"(load|store) (%\w+, )?([AB]\[.*?\])", rf"memref.\1 \2%\3 : {GRID}", body)
    numbers = "\n".join(f"%c{k} = arith.constant {k} : index" for k in (0, 1, 8))
    ports = f"%n: index, %r: index, %v: i32, %w: i32, %A: {GRID} {{llvm.noalias}}, %B: {GRID} {{llvm.noalias}}"
    return f"func.func @f({ports}) {{\n{numbers}\n{body}\nreturn\n}}"


def loop(body, limit="%n", counter="%i"):
    return f"scf.for {counter} = %c0 to {limit} step %c1 {{\n{body}\n}}"


def kinds(text):
    return Counter(re.findall(r"= (?:dataflow|arith)\.(\w+)", lower(text, optimize=True)))


def arguments(n=8, r=2, v=3, w=5):
    return [n, r, v, w, *np.random.default_rng(0).integers(0, 8, (2, 8, 8), np.int32)]


def firings(text, **given):
    """Under `-O`, whose graph must pass `check`, and give the contract's results in the simulator and on the CPU."""
    values, optimized = arguments(**given), Program(lower(text, optimize=True))
    (outcome, actual), expected = optimized.attempt(*values), Program(text).run(*values)
    assert findings(optimized) == [] and outcome.status == "pass"
    assert_same(actual, expected)
    assert_same(optimized.run(*values, on="cpu"), expected)
    assert optimized.attempt(*values, fifo_depth=2)[0].status == "pass"
    return Counter(outcome.firings)


def test_a_copy_has_only_the_ops_that_it_needs():
    text = function(loop("%x = load A[%r, %i]\nstore %x, B[%r, %i]"))
    steering = {"stream": 1, "carry": 2, "invariant": 1, "demux": 3, "sync": 1}
    assert kinds(text) == {"load": 1, "store": 1, "muli": 1, "addi": 1, "index_cast": 2, "constant": 3, **steering}
    firings(text)


@pytest.mark.parametrize(("flags", "sums"), [("", 1), ("overflow<nsw>", 2)])
def test_equal_ops_are_shared_if_their_flags_agree(flags, sums):
    body = f"%x = arith.subi %v, %w : i32\n%y = arith.subi %v, %w {flags} : i32\n"
    text = function(body + "store %x, A[%c0, %c0]\nstore %y, B[%c0, %c0]")
    assert firings(text)["arith.subi"] == sums


def test_zeros_of_two_signs_stay_apart():
    body = "%a = arith.constant 0.0 : f32\n%b = arith.constant -0.0 : f32\nreturn %a, %b : f32, f32"
    saved = Program(f"func.func @f() -> (f32, f32) {{\n{body}\n}}", optimize=True).run()
    assert [np.signbit(saved[f"result{k}"]) for k in range(2)] == [False, True]


def test_a_constant_is_made_where_it_is_used():
    nest = loop(loop("store %k, A[%i, %j]", counter="%j"))
    lowered = lower(text := function(f"%k = arith.constant 7 : i32\n{nest}"), optimize=True)
    assert "arith.constant" not in lowered and lowered.count("const_value = 7 : i32") == 1
    assert not re.search(r"dataflow.invariant .* : i32", lowered)
    firings(text)


HOISTS = {  # the op, the loop's limit, what is stored beside its result, and how often it fires
    "an op that frees its operands": ("muli %v, %w", "%n", "%x", 1),
    "an op whose operands stay": ("muli %v, %w", "%n", "%both", 8),
    "a division": ("divsi %v, %w", "%n", "%x", 8),
    "a division that is sure to run": ("divsi %v, %w", "%c8", "%x", 1),
    "an op that may be poison": ("subi %v, %w overflow<nuw>", "%n", "%x", 8),
}


@pytest.mark.parametrize("name", HOISTS)
def test_an_invariant_op_leaves_its_loop_if_that_is_safe_and_takes_no_steering(name):
    op, limit, stored, expected = HOISTS[name]
    both = "%y = arith.xori %x, %v : i32\n%both = arith.ori %y, %w : i32\n" * (stored == "%both")
    text = function(loop(f"%x = arith.{op} : i32\n{both}store {stored}, A[%i, %i]", limit))
    in_addresses = 8 * op.startswith("muli")
    assert firings(text, v=9)[f"arith.{op.split()[0]}"] == expected + in_addresses


def test_a_division_stays_in_its_branch():
    branch = "scf.if %safe {\n%x = arith.divsi %v, %w : i32\nstore %x, A[%i, %i]\n}"
    guard = "%zero = arith.constant 0 : i32\n%safe = arith.cmpi ne, %w, %zero : i32\n"
    assert firings(function(guard + loop(branch, "%c8")), w=0)["arith.divsi"] == 0


@pytest.mark.parametrize(("limit", "products"), [("%c8", 1), ("%n", 8)])
def test_a_row_is_scaled_before_a_loop_that_is_sure_to_run(limit, products):
    text = function(loop("store %v, A[%r, %i] // here", limit))
    assert firings(text)["arith.muli"] == products
    failure = Program(text, optimize=True).failure(*arguments(r=8))
    assert "subscript" in failure.message and lines_of(failure) == [marked_line(text)]


def test_an_empty_loop_claims_nothing_of_its_row():
    assert firings(function(loop("store %v, A[%r, %i]")), n=0, r=99)["arith.muli"] == 0


def test_an_assertion_still_guards_its_row():
    guard = '%fits = arith.cmpi ult, %r, %c8 : index\ncf.assert %fits, "no such row"\n'
    text = function(loop(guard + "store %v, A[%r, %i]", "%c8"))
    assert "no such row" in Program(text, optimize=True).failure(*arguments(r=8)).message
    assert firings(text)["arith.muli"] == 8


def test_check_reads_the_subscripts_of_a_hoisted_row():
    body = "%at = arith.xori %i, %n : index\n%x = load A[%next, %at]\nstore %x, A[%r, %i]"
    text = function("%next = arith.addi %r, %c1 : index\n" + loop(body, "%c8"))
    assert firings(text, n=3)["arith.muli"] == 2
    lowered = lower(text, optimize=True)
    assert {each.code for each in errors(re.sub(r" \{loomlog.in_bounds.*?\}", "", lowered))} == {"race"}


def test_branches_on_one_condition_share_their_steering():
    test = "%p = arith.cmpi ult, %i, %r : index\n"
    first, second = (f"scf.if %p {{\nstore %v, {name}[%i, %i]\n}}\n" for name in "AB")
    one, two = function(loop(test + first)), function(loop(test + first + second))
    assert kinds(two) - kinds(one) == {"store": 1, "sync": 1}
    firings(two)


@pytest.mark.parametrize("otherwise", ["", "store %w, B[%i, %i]", "%y = load A[%c0, %c0]\nstore %y, A[%i, %i]"])
def test_a_branch_may_come_to_share_the_condition_of_its_loop(otherwise):
    text = function(f"""%end = scf.while (%i = %c0) : (index) -> index {{
          %below = arith.cmpi ult, %i, %n : index
          %other = arith.cmpi ne, %i, %r : index
          %p = arith.andi %below, %other : i1
          scf.if %p {{
            store %v, A[%c0, %i]
          }} else {{
            {otherwise}
          }}
          %more = arith.andi %below, %other : i1
          scf.condition(%more) %i : index
        }} do {{
        ^bb0(%j: index):
          %next = arith.addi %j, %c1 : index
          scf.yield %next : index
        }}""")
    assert [firings(text, r=r)["arith.andi"] for r in (0, 5)] == [1, 6]


def test_the_condition_of_a_loop_may_leave_it():
    text = function("""scf.while : () -> () {
          store %v, A[%r, %r]
          %more = arith.cmpi eq, %w, %v : i32
          scf.condition(%more)
        } do {
          scf.yield
        }""")
    assert firings(text)["dataflow.store"] == 1


def test_completion_takes_one_ring_for_each_loop_however_many_arrays_it_reads():
    body = "%x = load A[%i, %j]\n%y = load B[%i, %j]\n%z = arith.addi %x, %y : i32\nstore %z, B[%i, %j]"
    text = function(loop(loop(body, counter="%j")))
    assert kinds(text)["carry"] == 2 * 2  # the other is for its execution
    firings(text)


def test_the_loads_of_a_stencil_share_their_rings():
    def sweeps(rows):
        loads = "".join(f"%x{row} = load A[%c{row}, %i]\nstore %x{row}, B[%c{row}, %i]\n" for row in rows)
        return function(loop(loads) + "\n" + loop("store %v, A[%r, %r]\nstore %w, B[%r, %r]"))

    assert kinds(sweeps([0, 1]))["carry"] == kinds(sweeps([0]))["carry"]
    firings(sweeps([0, 1]))


def test_a_loop_that_only_computes_still_ends_before_completion():
    body = "%sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %v) -> i32 {\nscf.yield %w : i32\n}"
    assert firings(function(loop(body, counter="%j")), n=3)["dataflow.stream"] == 4 + 3 * 4


def test_a_graph_with_a_stream_keeps_its_completion():
    body = """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        scf.for %i = %c0 to %n step %c1 {
          memref.store %v, %m[%i] : memref<8xi32>
        }
        dataflow.graph.return values() streams(%in : i32) memories() complete(%start : none)"""
    text = graph("%n: index, %v: i32, %in: i32, %m: memref<8xi32>", body, "i32", streams=(1, 1))
    assert errors(lower(text, optimize=True)) == []


def test_report_counts_the_ops_that_lower_prints(tmp_path):
    (path := tmp_path / "copy.mlir").write_text(text := function(loop("%x = load A[%r, %i]\nstore %x, B[%r, %i]")))
    for flags in ([], ["-O"]):
        printed = Counter(re.findall(r"= (\w+\.\w+) ", lower(text, optimize=bool(flags))))
        assert report(path, *flags)[0]["graph"] == {"ops": printed.total(), "by_kind": printed}
    assert f"graph {printed.total()} ops: 3 constant, 3 demux," in " ".join(
        loomlog("report", "-O", path).output.split()
    )


def test_diff_compares_ops_only_if_both_reports_have_them(tmp_path):
    (path := tmp_path / "fill.mlir").write_text(function(loop("store %v, A[%r, %i]")))
    (plain,), (optimized,) = report(path), report(path, "-O")
    earlier = {key: value for key, value in plain.items() if key != "graph"}
    for name, kernel in {"plain": plain, "optimized": optimized, "earlier": earlier}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"format_version": 1, "kernels": [kernel]}))

    def compared(old, status):
        files = (tmp_path / f"{name}.json" for name in (old, "plain"))
        result = loomlog("diff", "--format", "json", "--fail-on", "graph.ops", *files, status=status)
        return [change for change in json.loads(result.stdout)["kernels"][0]["changes"] if "graph" in change["metric"]]

    assert compared("plain", 0) == compared("earlier", 1) == []
    assert compared("optimized", 1) == [
        {"metric": "graph.ops", "old": optimized["graph"]["ops"], "new": plain["graph"]["ops"]}
    ]
