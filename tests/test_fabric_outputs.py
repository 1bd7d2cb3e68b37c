"""`run --trace` and `run --size-fifos`."""

import json
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest
from test_fabric import LATE_SUM, SAMPLES, SMOOTH, UNEVEN, command

import loomlog
from loomlog.backend.fabric import sizing, trace
from support import needs
from support.driver import Program, assert_same, fmt, lower
from support.scatters import Scatter

SMOOTH_FLAGS = ["--memref", f"0={','.join('1' * 42)}", "--memref", f"1={','.join('0' * 40)}"]
UNEVEN_FLAGS = ["--memref", "0=1,2,3,4,5,6,7,8", "--memref", "1=0,0,0,0,0,0,0,0", "--block", "8"]
_DOUBLING = """%x = memref.load %a[%i] : memref<8xi32>
%y = arith.addi %x, %x : i32
memref.store %y, %a[%i] : memref<8xi32>"""
DOUBLE = f"func.func @f(%a: memref<8xi32>) {{ affine.for %i = 0 to 8 {{ {_DOUBLING} }} return }}"
THREAD = f"""dataflow.thread private @t domain(#dataflow.thread_domain<dense>)(%a: memref<8xi32>)
ctrl (%c: none) iv (%i: index) {{ {_DOUBLING} }}"""
FAST = ["-O", "--assume-noalias"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def reported(text, *flags):
        (tmp_path / "in.mlir").write_text(text)
        result = command("run", "in.mlir", "--format", "json", *flags)
        return json.loads(result.stdout) if result.stdout else result

    return reported


def slices_by_track(path):
    events, tracks = json.loads(path.read_text())["traceEvents"], defaultdict(list)
    names = {(each["pid"], each["tid"]): each["args"]["name"] for each in events if each["name"] == "thread_name"}
    for event in (each for each in events if each["ph"] == "X"):
        tracks[event["pid"], event["tid"], names[event["pid"], event["tid"]]].append(event)
    return tracks


@pytest.mark.parametrize(
    ("text", "flags", "stalls"),
    [
        (SMOOTH, SMOOTH_FLAGS, {"token"}),
        (SMOOTH, [*SMOOTH_FLAGS, *FAST, "--fifo-depth", "3", "--memory-ports", "1"], {"token", "room", "port"}),
        (UNEVEN, UNEVEN_FLAGS, {"token", "peers"}),
        (LATE_SUM, ["--arg", "0=9", "--fifo-depth", "2"], {"token"}),
    ],
    ids=["unbounded", "finite", "grid", "deadlock"],
)
def test_a_trace_has_each_firing_and_accounts_for_each_cycle(run, tmp_path, text, flags, stalls):
    report = run(text, *flags, "--trace", "out.json")
    tracks = slices_by_track(tmp_path / "out.json")
    slices = [each for track in tracks.values() for each in track]
    assert Counter(each["name"] for each in slices if each["cat"] == "firing") == report["operation_fire_counts"]
    assert {each["cat"] for each in slices} == {"firing", *(f"stall,{cause}" for cause in stalls)}
    for track in tracks.values():
        assert track[0]["ts"] == 0 and all(a["ts"] + a["dur"] == b["ts"] > a["ts"] for a, b in pairwise(track))
    assert report == run(text, *flags)


def test_tracks_and_stalls_are_named_in_source_terms(run, tmp_path):
    run(SMOOTH, *SMOOTH_FLAGS, "--trace", "out.json")
    tracks = {name: track for (_, _, name), track in slices_by_track(tmp_path / "out.json").items()}
    assert tracks["%sum = arith.addf, line 12"][0]["name"] == "waits for %pair = arith.addf, line 11"
    assert "%middle = dataflow.load %samples, line 9" in tracks


def test_a_trace_that_is_too_long_is_refused_and_nothing_is_written(run, tmp_path, monkeypatch):
    monkeypatch.setattr(trace, "MOST_FIRINGS", 100)
    result = run(SMOOTH, *SMOOTH_FLAGS, "--trace", "out.json")
    assert result.exit_code == 1 and "at most 100 firings" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.mlir"]


@pytest.mark.parametrize("flags", ["--trace in.mlir", "--size-fifos in.mlir", "--trace x --size-fifos x"])
def test_outputs_keep_off_the_input_and_each_other(run, tmp_path, flags):
    assert "cannot write" in run(SMOOTH, *SMOOTH_FLAGS, *flags.split()).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [SMOOTH]


@pytest.mark.parametrize(
    ("text", "arguments", "fabric"),
    [
        (SMOOTH, SMOOTH_FLAGS, []),
        (SMOOTH, SMOOTH_FLAGS, ["--memory-ports", "1", "--latency", "arith.divf=20", "--memory-latency", "30"]),
        (UNEVEN, UNEVEN_FLAGS, []),
    ],
    ids=["plain", "slow", "grid"],
)
def test_the_sized_graph_keeps_the_speed_with_few_slots(run, tmp_path, text, arguments, fabric):
    unbounded = run(text, *arguments, *fabric, *FAST, "--size-fifos", "out.mlir")
    written = (tmp_path / "out.mlir").read_text()
    sized = run(written, *arguments, *fabric, "--fifo-depth", "2", "--strict")
    promised = {"fifo_slots": sized["fifo_slots"], "cycles": sized["cycles"], "unbounded_cycles": unbounded["cycles"]}
    assert unbounded["sized"] == promised and sized["cycles"] <= 1.05 * unbounded["cycles"]
    assert sized["final_memory_state"] == unbounded["final_memory_state"]
    depth = 2 * sized["fifo_slots"] // run(text, *arguments, *FAST, "--fifo-depth", "1")["fifo_slots"]
    assert run(text, *arguments, *fabric, *FAST, "--fifo-depth", str(depth))["cycles"] > sized["cycles"]


def test_every_command_accepts_and_keeps_the_depths():
    written = loomlog.loads(SMOOTH, optimize=True, assume_noalias=True).run(*SAMPLES, size_fifos=True).sized
    assert "loomlog.depths" in written and fmt(written) == lower(written) == lower(written, optimize=True) == written
    module = loomlog.loads(written)
    assert (
        not module.check()
        and module.build() == loomlog.loads(lower(SMOOTH, optimize=True, assume_noalias=True)).build()
    )
    assert module.run(*SAMPLES, size_fifos=True).sized == written


@pytest.mark.parametrize("seed", needs.share(range(12), 12, start=4))
def test_a_sized_graph_runs_on_other_data(seed):
    source = Scatter(seed)
    module = loomlog.loads(source.text, optimize=True, assume_noalias=True)
    program = Program(module.run(*source.case(1)[0], size_fifos=True).sized, check=False)
    for case in (0, 2):
        values, _, expected = source.case(case)
        assert_same(program.run(*values, fifo_depth=2), expected)


def test_sizing_cures_a_lack_of_room_and_leaves_other_queues_of_a_written_graph_at_two(run, tmp_path):
    assert run(LATE_SUM, "--arg", "0=9", "--fifo-depth", "2", "--size-fifos", "out.mlir")["status"] == "blocked"
    written = (tmp_path / "out.mlir").read_text()
    assert written.count("loomlog.depths") == 3 and "1 : i64" not in written
    assert run(written, "--arg", "0=9", "--fifo-depth", "2")["final_outputs"] == ["none", "i32:36"]


def test_sizing_keeps_the_least_depths():
    text = lower(SMOOTH).replace("addf %left, %middle", "addf %left, %middle {loomlog.least_depths = [7, unit]}")
    assert "loomlog.depths = [7 : i64," in loomlog.loads(text).run(*SAMPLES, size_fifos=True).sized


def test_a_long_run_is_sized_from_windows_of_it(monkeypatch):
    monkeypatch.setattr(sizing, "_WINDOW", 4000)
    values = np.ones(3002, np.float32), np.ones(3000, np.float32)
    unbounded = loomlog.loads(SMOOTH, optimize=True, assume_noalias=True).run(*values, size_fifos=True)
    sized = loomlog.loads(unbounded.sized).run(*values, fifo_depth=2)
    assert sized.cycles <= 1.1 * unbounded.cycles and sized.fifo_slots < 400


@pytest.mark.parametrize("flags", [["--parallel", "--block", "4"], ["--graph", "t", "--block", "4"]])
def test_a_graph_that_was_made_for_a_grid_is_written_as_its_kernel(run, tmp_path, flags):
    arguments = ["--memref", "0=1,2,3,4,5,6,7,8", *flags[-2:]]
    first = run(THREAD if "--graph" in flags else DOUBLE, *arguments, *flags[:-2], "--size-fifos", "out.mlir")
    for again in (flags[:-2], []):
        sized = run((tmp_path / "out.mlir").read_text(), *arguments, *again, "--fifo-depth", "2")
        assert sized["final_memory_state"] == first["final_memory_state"] and sized["cycles"] == first["cycles"]


def test_a_run_that_fails_is_not_sized(run, tmp_path):
    report = run(SMOOTH, "--memref", "0=1,2", "--memref", "1=0,0", "--size-fifos", "out.mlir")
    assert report["status"] == "blocked" and not (tmp_path / "out.mlir").exists()
