"""Full disks, signals, closed doors and killed children: a failing status, a clear error, and nothing left behind."""

import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import loomlog as api
from loomlog.backend.codegen import toolchain
from support.asking import loomlog
from support.needs import PROJECT
from support.processes import finished, in_session, obey_permissions, started, wait_until

ENDLESS = f".decl n(a: number) .output n\nn(@started(0)).\nn(a) :- n(0), a = range(0, {2**62}), a < 0.\n"
UNBUFFERED = {"PYTHONUNBUFFERED": "1"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("smooth.mlir", "accumulate.ll"):
        shutil.copy(PROJECT / "examples" / name, name)
    Path("k.s").write_text("k:\n" + "s_nop 0\n" * 200)
    Path("p.dl").write_text(".decl n(a: number) .output n(IO=stdout) n(range(0, 30000)).")


@pytest.mark.parametrize(
    ("line", "unbuffered"),
    [("fmt smooth.mlir", "1"), ("datalog p.dl", "1"), ("datalog p.dl", ""), ("shell k.s", "1"), ("--help", "1")],
)
def test_standard_output_that_is_cut_short(line, unbuffered):
    Path("asked").write_text("help\n")
    loomlog(line, given="")
    with Path("out").open("w") as out, Path("asked").open() as asked:
        failed = finished(
            line,
            stdin=asked,
            stdout=out,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
        )
    assert (failed.returncode, failed.stderr) == (1, "error[file]: cannot write the output: File too large\n")


@pytest.mark.parametrize(
    ("line", "closed", "words"), [("--version", 1, "cannot write the output"), ("fmt -", 0, "cannot read <stdin>")]
)
def test_a_standard_stream_that_is_closed(line, closed, words):
    failed = finished(line, preexec_fn=lambda: os.close(closed))
    assert (failed.returncode, failed.stderr) == (1, f"error[file]: {words}: Bad file descriptor\n")


def test_a_pipe_that_does_not_block_gets_everything():
    def small_and_not_blocking():
        fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 4096)
        os.set_blocking(1, False)

    done = finished("datalog p.dl", preexec_fn=small_and_not_blocking, env=os.environ | UNBUFFERED)
    assert (done.returncode, done.stdout) == (0, loomlog("datalog p.dl").stdout)


def signalled_at(method, call, number, line):
    """Runs the command, which gets the signal after that call of a function of `os` on a draft outside the cache."""
    script = f"""if True:
        import itertools, os, pathlib
        from loomlog.cli import main
        calls, real = itertools.count(1), os.{method}
        def patched(path, *arguments, **options):
            result = real(path, *arguments, **options)
            path = pathlib.Path(path)
            if path.name.startswith(".loomlog-") and pathlib.Path.cwd() in path.parents and next(calls) == {call}:
                os.kill(os.getpid(), {int(number)})
            return result
        os.{method} = patched
        main()"""
    return subprocess.run([sys.executable, "-c", script, *line.split()], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_a_fact_folder_whole_or_not_at_all(number):
    status = 1 if number == signal.SIGINT else -number
    assert signalled_at("open", 3, number, "facts k.s -o new/facts").returncode == status
    assert not Path("new").exists()
    assert signalled_at("replace", 3, number, "facts k.s -o facts").returncode == status
    loomlog("facts k.s -o whole")
    cut, whole = ({path.name: path.read_text() for path in Path(name).iterdir()} for name in ("facts", "whole"))
    assert cut == whole


def test_a_signal_stops_the_rules_unless_it_was_ignored():
    Path("p.dl").write_text(f".functor started(number): number\n{ENDLESS}")
    Path("f.py").write_text("def started(n):\n    open('started', 'w').close()\n    return n\n")
    with started(
        "datalog p.dl --functors f.py", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as run:
        wait_until(Path("started").exists)
        run.send_signal(signal.SIGHUP)
        run.terminate()
        assert (run.communicate(timeout=120), run.returncode) == (("", ""), -signal.SIGTERM)
    assert not Path("n.csv").exists()


@pytest.mark.parametrize(("flags", "children"), [("", 1), ("-j 2 --rules-dir rules", 2)])
def test_a_signal_leaves_no_process_and_no_temporary_folder(flags, children):
    def running_llvm():
        return [pid for pid, line in in_session(run.pid).items() if "worker.py" in line]

    shutil.copytree(PROJECT / "rules", "rules")
    Path("temporary").mkdir()
    environment = os.environ | {"TMPDIR": str(Path("temporary").absolute())}
    with started(f"report {'accumulate.ll ' * 500} {flags}", start_new_session=True, env=environment) as run:
        wait_until(lambda: len(running_llvm()) == children)
        run.terminate()
        assert (run.wait(120), running_llvm()) == (-signal.SIGTERM, [])
        assert run.communicate() == ("", "")
    wait_until(lambda: not in_session(run.pid))
    assert [*Path("temporary").iterdir()] == []


@pytest.mark.parametrize("mode", [0o444, 0o111, 0], ids=oct)
def test_a_folder_that_cannot_be_searched_costs_only_itself(mode):
    Path("all/closed").mkdir(parents=True)
    for name in ("all/closed/k.s", "all/k.s"):
        shutil.copy("k.s", name)
    Path("all/closed").chmod(mode)
    done = finished("report all --format json", preexec_fn=obey_permissions)
    Path("all/closed").chmod(0o700)
    report = json.loads(done.stdout)
    assert (done.returncode, [kernel["file"] for kernel in report["kernels"]]) == (1, ["all/k.s"])
    assert done.stderr.startswith("error[file]: cannot read all/closed") and "Permission denied" in done.stderr


@pytest.mark.parametrize(
    "line",
    ["fmt smooth.mlir -o loop", "report k.s -o loop/out", "facts k.s -o loop", "datalog includes.dl", "check loop"],
)
def test_a_loop_of_links(line):
    Path("loop").symlink_to("loop")
    Path("includes.dl").write_text('.include "loop"')
    said = loomlog(line, status=1).stderr
    assert said.startswith("error[file]: cannot") and "Too many levels of symbolic links" in said
    assert Path("loop").is_symlink()


@pytest.mark.parametrize("jobs", [1, 2])
def test_tables_that_cannot_be_read_do_not_count_as_empty(jobs):
    shutil.copytree(PROJECT / "rules", "rules")
    Path("rules/tables").chmod(0)
    failed = finished(f"report k.s k.s --rules-dir rules -j {jobs}", preexec_fn=obey_permissions)
    Path("rules/tables").chmod(0o700)
    assert (failed.returncode, failed.stdout) == (1, "") and "rules/tables" in failed.stderr


@pytest.fixture
def killed_at(monkeypatch):
    """Kills the process that runs LLVM when it is given one of these jobs."""
    jobs, ask, start = [], toolchain._worker.ask, toolchain._worker.start

    def killed():
        process = start()
        process.kill()
        return process

    def asking(job, *arguments):
        with monkeypatch.context() as patch:
            if job in jobs:
                patch.setattr(toolchain._worker, "start", killed)
            return ask(job, *arguments)

    monkeypatch.setattr(toolchain._worker, "ask", asking)
    return jobs.extend


@pytest.mark.parametrize(
    "line",
    [
        "report accumulate.ll",
        "report smooth.mlir",
        "check accumulate.ll",
        "diff accumulate.ll accumulate.ll",
        "build accumulate.ll -o out",
        "query accumulate.ll 'opcode(Op, Name)' --level machine",
        "run smooth.mlir --on cpu --memref 0=3,6,9,0 --memref 1=0,0",
    ],
)
def test_a_killed_llvm_fails_the_command(killed_at, line):
    killed_at(["emit_module", "compile_for_device", "run_on_host"])
    assert "error[system]" in loomlog(line, status=1).stderr


def test_a_killed_llvm_fails_a_triton_kernel(killed_at):
    Path("cache").mkdir()
    loomlog("build accumulate.ll --emit asm -o cache/k.amdgcn")
    shutil.copy("accumulate.ll", "cache/k.llir")
    killed_at(["read_module"])
    assert "error[system]" in loomlog("report cache", status=1).stderr


def test_a_killed_llvm_is_an_error_in_python(killed_at):
    module = api.load("accumulate.ll")
    killed_at(["emit_module"])
    assert [(each.severity, each.code) for each in module.check()] == [("error", "system")]
    with pytest.raises(api.LoomlogError, match=r"error\[system\]"):
        module.report()
