"""Folders, Triton caches, and the same work in one process, in several, and on a cluster."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from loomlog.backend.analysis import BUNDLED, Rules
from loomlog.batch import Item, find_items, run
from loomlog.inputs import Settings
from loomlog.reports.measure import measure_item
from support.machine import loomlog, note, report
from support.needs import shared


@pytest.fixture
def folder(tmp_path):
    """Kernel `kN` has N loads."""
    for number in range(1, 9):
        path = tmp_path / "kernels" / "ab"[number % 2] / f"k{number}.s"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"k{number}:\n" + "flat_load_dword v0, v[0:1]\n" * number + "s_memtime s[0:1]\n")
    return tmp_path / "kernels"


def test_a_folder_gives_its_inputs_by_name(folder):
    for name in ("notes.txt", ".hidden.s", ".git/x.s", "a/saved.json"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("?")
    (folder / "a/up").symlink_to(folder)
    os.mkfifo(folder / "pipe.s")
    assert [kernel["name"] for kernel in report(folder)] == ["k2", "k4", "k6", "k8", "k1", "k3", "k5", "k7"]


def test_a_folder_with_nothing_to_read_is_an_error(tmp_path):
    assert "has no file to read" in loomlog("report", tmp_path, status=1).stderr


def test_the_summary_ranks_the_worst_first(folder):
    rows = [line.split() for line in loomlog("report", folder).stdout.splitlines()[3:]]
    assert [(row[0], row[2]) for row in rows] == [(f"k{number}", str(4 * number)) for number in range(8, 0, -1)]
    assert loomlog("report", folder, "--details").stdout.count("instructions") == 8


def test_a_triton_cache():
    kernels = report(shared("corpus/triton-cache"), "--target", "gfx90a")
    assert sorted((kernel["name"], kernel["target"]) for kernel in kernels) == [
        ("layernorm_fwd", "gfx942"),
        ("scale_rows", "gfx942"),
        ("vector_add", "gfx1100"),
        ("vector_add", "gfx942"),
    ]
    for kernel in kernels:
        path, figures = Path(kernel["file"]), kernel["machine"]
        noted = note(path.with_suffix(".hsaco"))[kernel["name"]]
        launch = json.loads(path.with_suffix(".json").read_text())
        assert (figures["vgprs"], figures["sgprs"]) == (noted[".vgpr_count"], noted[".sgpr_count"])
        assert figures["lds_bytes"] == launch["shared"] + noted[".group_segment_fixed_size"]
        assert (figures["lds_bytes"] > 0) == (kernel["name"] == "layernorm_fwd")
        assert kernel["ir"] == report(path.with_suffix(".llir"))[0]["ir"]


def test_a_triton_kernel_with_much_lds_and_unreadable_ir(tmp_path):
    source = next(shared("corpus/triton-cache").glob("*/scale_rows.amdgcn"))
    shutil.copyfile(source, tmp_path / source.name)
    (tmp_path / "scale_rows.llir").write_text("from a later LLVM")
    (tmp_path / "scale_rows.json").write_text('{"target": {"arch": "gfx942"}, "shared": 32768}')
    (kernel,) = report(tmp_path)
    assert "ir" not in kernel and "no ir level" in kernel["notes"][0]
    assert (kernel["machine"]["occupancy"], kernel["machine"]["occupancy_limited_by"]) == (2, ["lds"])
    (tmp_path / "scale_rows.json").write_text('{"target": ')
    assert "scale_rows.json is not valid JSON" in loomlog("report", tmp_path, status=1).stderr


def test_bad_files_cost_only_themselves_however_it_ran(folder):
    (folder / "a/bad.s").write_text("s_nop 0\n???")
    (folder / "b/gone.s").symlink_to("nowhere")
    one, three = (loomlog("report", folder, "--format", "json", "--jobs", jobs, status=1) for jobs in (1, 3))
    assert (one.stdout, one.stderr) == (three.stdout, three.stderr)
    measured = json.loads(one.stdout)
    assert len(measured["kernels"]) == 8 and "bad.s:2:1" in one.stderr
    assert [Path(error["file"]).name for error in measured["errors"]] == ["bad.s", "gone.s"]


def name_or_worse(item, settings):
    name = Path(item.path).stem
    if name in ("k4", "k6"):
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.5 * (name == "k2"))
    return {}[name] if name == "k3" else name


def test_a_worker_that_dies_costs_one_file(folder):
    outcomes = run(name_or_worse, find_items([str(folder)]), Settings(), jobs=2)
    assert [getattr(each, "code", each) for each in outcomes] == [
        "k2",
        "worker",
        "worker",
        "k8",
        "k1",
        "internal",
        "k5",
        "k7",
    ]
    assert "k4.s died: Killed" in outcomes[1].message


def test_a_progress_bar_only_on_a_terminal(folder):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "loomlog", "report", folder, "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as child:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                shown += more
        assert len(json.load(child.stdout)["kernels"]) == 8
    assert b"8/8" in shown and loomlog("report", folder).stderr == ""


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **options) as started:
        yield started


def test_a_cluster_gives_the_same_output(cluster, folder):
    (folder / "a/bad.s").write_text("s_nop 0\n???")
    shutil.copy(Path(__file__).parent / "inputs/reports/clocks.ll", folder)
    arguments = ["report", folder, "--format", "json", "--target", "gfx1100"]
    here, there = (loomlog(*arguments, *more, status=1) for more in ([], ["--scheduler", cluster.scheduler_address]))
    assert (here.stdout, here.stderr) == (there.stdout, there.stderr)


def test_workers_need_neither_the_files_nor_the_rules_on_disk(cluster, folder, tmp_path, monkeypatch):
    shutil.copytree(BUNDLED, tmp_path / "edited")
    with (tmp_path / "edited/analysis/effects.dl").open("a") as rules:
        rules.write('is_memory_access(op) :- effect(op, "read").\n')
    monkeypatch.chdir(tmp_path)  # the workers started elsewhere, so these paths mean nothing to them
    settings = Settings(Rules(Path("edited")))
    ((kernel,),) = run(measure_item, [Item("kernels/b/k3.s")], settings, scheduler=cluster.scheduler_address)
    assert kernel.figures["machine"]["loads"] == 4


def test_a_malformed_address(cluster, folder):
    assert "cannot reach a Dask scheduler" in loomlog("report", folder, "--scheduler", "no://where", status=1).stderr


def stops_its_worker_once(item, settings):
    path = Path(item.path)
    if path.stem == "k1" and path.exists():
        path.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return [each.kernel() for each in measure_item(item, settings)]


def test_a_cluster_worker_that_stops_midway_costs_nothing(cluster, folder):
    items = find_items([str(folder)])
    expected = [[each.kernel() for each in found] for found in run(measure_item, items, Settings())]
    assert run(stops_its_worker_once, items, Settings(), scheduler=cluster.scheduler_address) == expected
    assert not (folder / "b/k1.s").exists()
