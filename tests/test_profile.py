"""`--profile`, on loops whose interval is known by construction, and against the cycles that more iterations add."""

import json
import random
import re
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest

import loomlog as api
from loomlog.backend.fabric.profile import profiler
from loomlog.backend.simulator import log
from support.asking import loomlog
from support.driver import graph, lower
from support.needs import PROJECT, tool

A = "memref<512xi32>"
ZEROS = ",".join("0" * 512)


def function(*lines):
    """Its first line is line 5."""
    return "\n".join(
        [
            f"func.func @f(%n: index, %a: {A}, %b: {A}) {{",
            "%c0 = arith.constant 0 : index",
            "%c1 = arith.constant 1 : index",
            "%one = arith.constant 1 : i32",
            *lines,
            "return }",
        ]
    )


def loop(*body, counter="i", limit="%n"):
    return "\n".join([f"affine.for %{counter} = 0 to {limit} {{", *body, "}"])


def load(name, place):
    return f"%{name} = affine.load %{place} : {A}"


def store(name, place):
    return f"affine.store %{name}, %{place} : {A}"


def product(result, *body):
    """Two multiplications on a recurrence, beside the `body`."""
    return "\n".join(
        [
            f"%{result} = affine.for %i = 0 to %n iter_args(%acc = %one) -> i32 {{",
            "%square = arith.muli %acc, %acc : i32",
            "%cube = arith.muli %square, %acc : i32",
            *body,
            "affine.yield %cube : i32 }",
        ]
    )


def distant(distance):
    return loop(load("x", "a[%i]"), "%y = arith.addi %x, %one : i32", store("y", f"a[%i + {distance}]"))


COPY = load("x", "a[%i]"), store("x", "b[%i]")
THREE = load("x", "a[%i]"), load("y", "a[%i + 1]"), load("z", "a[%i + 2]")
FAST = "-O --assume-noalias"


def command(n, flags, verb="run"):
    second = "" if "--alias" in flags else f"--memref 2={ZEROS}"
    return f"{verb} - --arg 0={n} --memref 1={ZEROS} {second} {flags}"


def report(text, n, flags="", status=0):
    return json.loads(loomlog(command(n, f"--profile --format json {flags}"), status, given=text).stdout)


def loops(text, n, flags="", status=0):
    return report(text, n, flags, status)["loops"]


def summary(found):
    return [(each["line"], each["iterations"], each["initiation_interval"], each["kind"]) for each in found]


@pytest.mark.parametrize(
    ("body", "flags", "interval", "kind", "words"),
    [
        (loop(*COPY), FAST, 1, "nothing", "each cycle"),
        (loop(*COPY), "", 20, "recurrence", "the load of `%a` at line 6 waits for the store of `%b` at line 7"),
        (product("p"), "--latency arith.muli=3", 6, "recurrence", "`%acc`: `arith.muli` at line 6 and"),
        (product("p", *COPY) + "\n" + store("p", "a[0]"), f"{FAST} --memory-latency 200", 2, "recurrence", "`%acc`"),
        (distant(2), "-O --memory-latency 5", 5.5, "recurrence", "memory order"),
        (distant(3), "-O", 7, "recurrence", "the load of `%a` at line 6 waits for the store of `%a` at line 8"),
        (distant(8), "-O", 2.625, "recurrence", "memory order"),
        (loop(*THREE), "-O --memory-ports 1", 3, "port", "`%a`: in each iteration, 3 accesses share 1 port"),
        (loop(*THREE), "--memory-ports 2", 1.5, "port", "3 accesses share 2 ports"),
        (loop(COPY[0]), "-O --fifo-depth 2", 6, "queue", "depth 2 from `dataflow.stream` at line 5"),
        (loop(COPY[0]), "-O --fifo-depth 5", 2.4, "queue", "waits for the load of `%a` at line 6"),
    ],
)
@pytest.mark.parametrize("n", [37, 200])
def test_known_intervals(body, flags, interval, kind, words, n):
    (found,) = loops(function(body), n, flags)
    assert summary([found]) == [(5, n, interval, kind)]
    assert found["limited_by"].startswith(kind) and words in found["limited_by"]


@pytest.mark.parametrize("fabric", ["", "--fifo-depth 3", "--fifo-depth 8"])
def test_the_restart_of_an_inner_loop_does_not_blur_its_interval(fabric):
    inner = product("p")
    text = function(loop(inner, store("p", "a[%j]"), counter="j", limit=10))
    outer, found = loops(text, 12, f"--latency arith.muli=4 {fabric}")
    assert summary([found]) == [(6, 120, 8, "recurrence")]
    assert (found["runs"], found["level"], outer["kind"], outer["other_loops"]) == (10, 1, "loop", [6])
    assert outer["limited_by"].startswith("inner loop at line 6, which a recurrence limits")
    assert 96 <= outer["initiation_interval"] <= 110


@pytest.mark.parametrize(("distance", "n"), [(2, 8), (3, 8), (4, 12), (6, 16), (8, 20)])
def test_short_runs(distance, n):
    assert summary(loops(function(distant(distance)), n, "-O")) == [(5, n, 21 / distance, "recurrence")]


def test_a_queue_may_hold_up_only_the_outer_loop():
    text = function(loop(loop(COPY[0], limit=2), counter="j"))
    outer, inner = loops(text, 40, "-O --fifo-depth 2")
    assert (outer["kind"], inner["initiation_interval"]) == ("queue", 1)


@pytest.mark.parametrize("n", [4, 15])
def test_an_order_between_runs_limits_the_outer_loop(n):
    update = loop(load("x", "a[%i]"), "%y = arith.addi %x, %one : i32", store("y", "a[%i]"))
    outer, inner = loops(function(loop(update, counter="j", limit=12)), n, "-O")
    assert summary([outer, inner]) == [(5, 12, 21, "recurrence"), (6, 12 * n, 1, "nothing")]
    assert "the load of `%a` at line 7 waits for the store of `%a` at line 9" in outer["limited_by"]


def test_a_loop_that_only_waits_for_another():
    first = product("p", store("cube", "a[%i]"))
    _, second = loops(function(first, loop(*COPY)), 40, f"{FAST} --latency arith.muli=3")
    assert summary([second]) == [(10, 40, 6, "loop")]
    assert second["limited_by"] == "other loop at line 5, which a recurrence limits"


def test_iterations_that_alternate():
    text = function(
        loop(
            "%odd = arith.index_cast %i : index to i1",
            "scf.if %odd {",
            load("x", "a[%i]"),
            store("x", "b[%i]"),
            "}",
        )
    )
    assert summary(loops(text, 51)) == [(5, 51, 10.5, "recurrence")]


def random_body(seed):
    draw, values, lines = random.Random(seed), ["acc", "one"], []
    for number in range(draw.randint(3, 8)):
        place, choice = f"{draw.choice('ab')}[%i + {draw.randrange(6)}]", draw.random()
        if choice < 0.25:
            lines.append(store(draw.choice(values), place))
            continue
        computed = f"%v{number} = arith.{draw.choice(['muli', 'addi'])} %{values[-1]}, %{draw.choice(values)} : i32"
        lines.append(load(f"v{number}", place) if choice < 0.6 else computed)
        values.append(f"v{number}")
    head = "%r = affine.for %i = 0 to %n iter_args(%acc = %one) -> i32 {"
    flags = [draw.choice(["", FAST, FAST]), f"--latency arith.muli={draw.randint(1, 6)}"]
    flags += [draw.choice(["", "--fifo-depth 2", "--fifo-depth 5"]), draw.choice(["", "--memory-ports 1"])]
    return function(head, *lines, f"affine.yield %{values[-1]} : i32 }}"), " ".join(flags)


@pytest.mark.parametrize("seed", range(8))
def test_the_interval_is_what_another_iteration_costs(seed):
    text, flags = random_body(seed)
    short, long = (report(text, n, flags) for n in (60, 180))
    added = (long["cycles"] - short["cycles"]) / 120
    assert long["loops"][0]["initiation_interval"] == pytest.approx(added, rel=0.02)


def test_batches_do_not_show(monkeypatch):
    text = function(loop(distant(2), counter="j", limit=6))
    whole = loops(text, 300, "-O")
    monkeypatch.setattr(profiler, "BATCH", 4000)
    monkeypatch.setattr(log, "CHUNK", 1000)
    assert summary(loops(text, 300, "-O")) == summary(whole)
    assert summary(whole)[1] == (6, 1800, 10.5, "recurrence")


def advice(text, flags):
    return loops(text, 40, flags)[0]["limit"]["advice"]


@pytest.mark.parametrize(
    ("body", "flags", "expected"),
    [
        (distant(4), "", "`-O` brings the interval to 5.25"),
        (loop(*COPY), "", "if the arguments never overlap, `-O --assume-noalias` brings the interval to 1"),
        (loop(*COPY), "-O", "if the arguments never overlap, `--assume-noalias` brings the interval to 1"),
        (loop(*COPY), "--alias 2=1", "a shorter latency shortens it, as with `--memory-latency 5`"),
        (distant(4), "-O", "this is a true dependence; a shorter latency shortens it, as with `--memory-latency 5`"),
        (product("p"), "", "this is a true dependence; only fewer ops would shorten it"),
        (loop(*THREE), "--memory-ports 1", "give the storage more ports, as with `--memory-ports 3`"),
    ],
)
def test_advice(body, flags, expected):
    assert advice(function(body), flags) == expected


def test_a_flat_graph_gets_no_advice_on_lowering():
    flat = lower(function(loop(*COPY)))
    (found,) = loops(flat, 40)
    assert "dataflow.stream" in flat.splitlines()[found["line"] - 1]
    assert (found["initiation_interval"], "-O" in found["limit"]["advice"]) == (20, False)


def test_the_depth_that_is_advised_is_the_least_that_does():
    flat = lower(function(loop(COPY[0])), optimize=True)
    limit = loops(flat, 100, "--fifo-depth 2")[0]["limit"]
    assert "dataflow.carry" in flat.splitlines()[limit["consumer"]["line"] - 1] and limit["operand"] == 0
    intervals = [loops(flat, 100, f"--fifo-depth {limit['needed_depth'] - less}")[0] for less in (0, 1)]
    assert [each["kind"] for each in intervals] == ["nothing", "queue"]


def test_aliased_arguments_share_their_ports():
    text = function(loop(load("x", "a[%i]"), load("y", "b[%i]")))
    assert summary(loops(text, 40, "--memory-ports 1")) == [(5, 40, 1, "nothing")]
    assert loops(text, 40, "--memory-ports 1 --alias 2=1")[0]["limit"]["storage"] == ["%a", "%b"]


@pytest.mark.parametrize("n", [0, 1])
def test_too_few_iterations(n):
    assert summary(loops(function(loop(*COPY)), n)) == [(5, n, None, "nothing")]


def test_no_loop_and_no_flag():
    assert loops(function(), 1) == []
    assert "loops" not in json.loads(loomlog(command(1, "--format json"), given=function()).stdout)
    assert "CPU counts no cycles" in loomlog(command(1, "--profile --on cpu"), 2, given=function()).stderr


def test_a_failed_run_has_the_iterations_that_it_finished():
    text = function(loop(load("x", "a[%i + 480]"), store("x", "b[%i]")))
    (found,) = loops(text, 100, status=1)
    assert summary(loops(text.replace("480", "512"), 100, status=1)) == [(5, 0, None, "nothing")]
    assert found["initiation_interval"] == 20 and 30 <= found["iterations"] <= 32


def test_a_while_loop():
    text = function(
        "%last = scf.while (%i = %c0) : (index) -> index {",
        "%more = arith.cmpi ult, %i, %n : index",
        "scf.condition(%more) %i : index",
        "} do { ^body(%j: index):",
        "%next = arith.addi %j, %c1 : index",
        "scf.yield %next : index }",
    )
    (found,) = loops(text, 9)
    assert summary([found]) == [(5, 9, 2, "recurrence")] and "the loop's condition" in found["limited_by"]


def test_a_loop_that_stream_ports_drive():
    body = """%sum = dataflow.carry %phase, %zero, %next : i32
        %lanes:2 = dataflow.demux %phase, %sum : (i1, i32) -> (i32, i32)
        %next = arith.muli %item, %lanes#1 : i32
        %end:2 = dataflow.sync %start, %lanes#0 : (none, i32) -> (none, i32)
        dataflow.graph.return %end#0 : none"""
    text = graph("%zero: i32, %phase: i1, %item: i32", body, streams=(2, 0))
    tokens = "--arg 0=0 " + "--arg 1=true --arg 2=3 " * 8 + "--arg 1=false"
    line = f"run - {tokens} --latency arith.muli=4 --profile --skip-check --format json"
    assert summary(json.loads(loomlog(line, given=text).stdout)["loops"]) == [(2, 8, 4, "recurrence")]


def test_c_has_its_own_lines(tmp_path):
    tool("clang-22", "--version")
    (path := tmp_path / "chase.c").write_text(
        "int chase(int *next, int p) {\n  int steps = 0;\n  while (p) {\n    p = next[p];\n    steps++;\n  }\n"
        "  return steps;\n}\n"
    )
    result = loomlog(f"run {path} --memref 0=0,0,1,2,3,4,5,6 --arg 1=7 --profile")
    assert "loop at line 3: 7 iterations, interval 11, limited by the recurrence" in result.stdout
    assert re.search(r"4 \| +p = next\[p\];\n.*- 10 cycles", result.stderr)


def test_a_grid_sums_its_work_items():
    text = (PROJECT / "examples/reduce.mlir").read_text().replace("256", "8").replace("128 :", "4 :")
    module = api.loads(text)
    run = module.run(np.ones(16, np.float32), np.zeros(2, np.float32), grid=[2], profile=True)
    (found,) = run.loops
    assert (found.runs, found.iterations, found.kind) == (16, 16 * 8, "recurrence") and "barrier" in found.limited_by
    assert module.run(np.ones(8, np.float32), np.zeros(1, np.float32)).loops is None


@pytest.mark.parametrize("detail", ["", "--memory", "--every-op"])
def test_the_picture_marks_a_closed_cycle(detail):
    line = command(40, f"--profile --format dot -O {detail}", "draw")
    picture = pygraphviz.AGraph(string=loomlog(line, given=function(distant(2))).stdout)
    marked = {node: node.attr["label"] for node in picture if node.attr["penwidth"] == "2.5"}
    edges = [edge for edge in picture.edges() if edge.attr["penwidth"] == "2.5"]
    arrows = [edge[::-1] if edge.attr["dir"] == "back" else edge for edge in edges]
    assert sorted(tail for tail, _ in arrows) == sorted(head for _, head in arrows) == sorted(marked)
    assert sum(int(cycles) for label in marked.values() for cycles in re.findall(r"(\d+) cycle", label)) == 21
    assert "interval 10.5, set by a recurrence" in picture.string()


def test_pictures_of_queues_and_ports():
    for flags, words in (("--fifo-depth 2", "full at 2"), ("--memory-ports 1", "shares a port")):
        drawn = loomlog(command(40, f"--profile -O {flags}", "draw"), given=function(loop(*THREE))).stdout_bytes
        assert words in "".join(ElementTree.fromstring(drawn).itertext())
    assert "needs `--profile`" in loomlog("draw - --fifo-depth 2", 2, given=function()).stderr
