"""A second run over a folder redoes what has changed, and only that."""

import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from loomlog import rules
from loomlog.backend.analysis import BUNDLED, Rules
from loomlog.batch import find_items, results, run
from loomlog.diagnostics import Frame, LoomlogError
from loomlog.files.sources import find_source
from loomlog.frontend.assembly import tools
from loomlog.inputs import Settings
from support.asking import loomlog

UNWAITED = '{}: .amdgcn_target "amdgcn-amd-amdhsa--gfx942"\nds_read_b32 v0, v1\nv_mov_b32 v2, v0\ns_endpgm\n'
done = []


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LOOMLOG_NO_CACHE")
    Path("in").mkdir()
    for name in "abc":
        Path(f"in/{name}.amdgcn").write_text(UNWAITED.format(name))


def noting(extra, item, settings):
    done.append(name := Path(item.path).stem)
    return item.data(item.path), extra(name)


def redone(extra=str, settings=None, paths=("in",)):
    """The files that the job is run for. What comes back must be what it gives without a cache."""
    job, items, settings = partial(noting, extra), find_items(paths), settings or Settings()
    expected = run(job, items, settings)
    done.clear()
    assert run(job, items, settings, reuse=True) == expected
    return "".join(done)


def test_only_the_entry_whose_files_changed():
    assert [redone(), redone()] == ["abc", ""]
    for name, text in [("b.amdgcn", '.include "x.inc"'), ("b.llir", ""), ("b.json", "{}"), ("x.inc", "")]:
        for version in (text, text + " "):
            Path("in", name).write_text(version)
            assert [redone(), redone()] == ["b", ""]
    shutil.copy("in/a.amdgcn", "in/d.amdgcn")
    assert redone() == "d"


def test_all_when_the_job_the_settings_or_the_installation_changes(monkeypatch):
    assert [redone(), redone(repr), redone(settings=Settings(arguments={0: 1})), redone()] == ["abc"] * 3 + [""]
    monkeypatch.setenv("LOOM_INDEX_WIDTH", "32")
    assert redone() == "abc"
    monkeypatch.setattr(results, "version", lambda name: "99")
    assert redone() == "abc"
    Path("installed/tables").mkdir(parents=True)
    monkeypatch.setattr(rules, "__path__", [str(Path("installed").absolute())])
    for name, text in [("tables/a.facts", "1"), ("tables/a.facts", "2"), ("a.dl", ""), ("a.py", "")]:
        Path("installed", name).write_text(text)
        assert [redone(), redone()] == ["abc", ""]


def test_an_edited_folder_of_rules():
    shutil.copytree(BUNDLED, "edited")
    settings = Settings(Rules(Path("edited")))
    assert [redone(settings=settings) for _ in range(2)] == ["abc", ""]
    for text, second in [("// more", ""), ('.include "../outside.dl"', "abc")]:
        Path("edited/mine.dl").write_text(text)
        assert [redone(settings=settings) for _ in range(2)] == ["abc", second]


def looking(name):
    if name == "a":
        return (source := find_source(Frame("", "k.py", 1, 0), "in/a.amdgcn")) and source.text
    return name == "b" and tools.find("llvm-mc")


def test_the_entries_that_looked_for_a_source_or_a_tool(monkeypatch):
    monkeypatch.delenv("ROCM_PATH", raising=False)
    assert [redone(looking), redone(looking)] == ["abc", ""]
    for text in ("x = 1", "x = 22"):
        Path("k.py").write_text(text)
        assert [redone(looking), redone(looking)] == ["a", ""]
    Path("rocm/llvm/bin").mkdir(parents=True)
    monkeypatch.setenv("ROCM_PATH", str(Path("rocm").absolute()))
    for text in ("old", "newer"):
        Path("rocm/llvm/bin/llvm-mc").write_text(text)
        Path("rocm/llvm/bin/llvm-mc").chmod(0o700)
        tools._found.cache_clear()  # as in a new process
        assert [redone(looking), redone(looking)] == ["b", ""]


def failing(name):
    if name == "a":
        raise LoomlogError("syntax", "the same each time")
    if name == "b":
        raise MemoryError
    with suppress(LoomlogError):
        raise LoomlogError("limit", "LLVM did not finish, so the job does without it")


def test_what_the_machine_failed_is_not_kept():
    assert [redone(failing), redone(failing)] == ["abc", "bc"]


def interrupted(name):
    if name == "c" and Path("stop").exists():
        raise KeyboardInterrupt


def test_an_interrupted_run_keeps_what_it_finished():
    Path("stop").touch()
    with pytest.raises(KeyboardInterrupt):
        run(partial(noting, interrupted), find_items(["in"]), Settings(), reuse=True)
    Path("stop").unlink()
    assert redone(interrupted) == "c"


def test_results_are_bounded_and_push_out_nothing_else(monkeypatch):
    monkeypatch.setenv("LOOMLOG_CACHE", "cache")
    monkeypatch.setattr(results, "_MOST_ENTRIES", 2)
    Path("cache").mkdir(0o700)
    (compiled := Path("cache", "0" * 32 + ".code")).touch()
    os.utime(compiled, (0, 0))
    assert [len(redone()), len(redone())] == [3, 1] and compiled.exists()
    for path in Path("cache/results").iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    assert redone() == "abc"


def test_the_users_rules_with_what_they_include_and_read():
    head = '.include "word.inc"\ndiagnostic("remark", "mine", op, text) :- opcode(op, "s_endpgm"), word(text).\n'
    Path("my.dl").write_text(head + ".decl word(text: symbol)\n")
    for included, word in [
        ('word("one").', "one"),
        ('word("two").', "two"),
        (".input word", "3"),
        (".input word", "4"),
    ]:
        Path("word.inc").write_text(included)
        Path("word.facts").write_text(f"{word}\n")
        assert loomlog("check in --rules my.dl --select mine").stderr.count(f"[mine]: {word}") == 3


def test_a_pipe_is_read_once():
    for name in "xy":
        assert (
            f'"function": "{name}"' in loomlog("check in - --lang asm --format json", 1, UNWAITED.format(name)).stdout
        )


@pytest.mark.parametrize("line", ["check in", "report in --format json", "diff in in"])
def test_the_output_is_the_same(line):
    status = int(line.startswith("check"))
    printed = [loomlog(f"{line} {flag}", status) for flag in ("--no-cache", "", "")]
    assert len({(each.stdout, each.stderr) for each in printed}) == 1


def on_a_terminal(*flags):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-X", "importtime", "-m", "loomlog", "check", "in", *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(1 << 16):
                shown += more
    return shown.decode()


def test_another_process_reuses_them_says_so_and_starts_no_other():
    Path("in/d.ll").write_text("define void @d() {\n  ret void\n}\n")
    loomlog("check in", 1)
    shown = on_a_terminal("-j2")
    assert "reused the earlier results for 4 of 4 files" in shown
    assert "multiprocessing" not in shown and "loomlog.llvm_pipeline" not in shown
    assert "reused" not in on_a_terminal("--no-cache")
