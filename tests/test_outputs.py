"""No output destroys an input, another output, or what the shell has open; and it shows nothing to more people."""

import ctypes
import json
import os
import shutil
import stat
import struct
import tracemalloc
from pathlib import Path

import pytest

from loomlog.files import read_bytes, write_files
from loomlog.shell import terminal
from support.asking import loomlog
from support.needs import PROJECT
from support.processes import finished, obey_permissions

RUN = "run k.mlir --memref 0=3,6,9,0 --memref 1=0,0"
ACCESS_LIST = "system.posix_acl_access"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PROJECT / "examples/smooth.mlir", "k.mlir")
    shutil.copy(PROJECT / "examples/accumulate.ll", "k.ll")
    Path("cache").mkdir()
    shutil.copy("k.ll", "cache/t.llir")
    for name in ("k.s", "cache/t.amdgcn"):
        Path(name).write_text("k:\ns_endpgm\n")
    Path("cache/t.json").write_text(json.dumps({"target": {"arch": "gfx942"}, "shared": 0, "enable_fp_fusion": True}))
    Path("own.dl").write_text('.include "part.dl"\n')
    Path("part.dl").write_text(".decl mine(a: number)\n")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(line, words="an input"):
    before, said = everything(), loomlog(line, status=1).stderr
    assert said.count("error[") == 1 and said.startswith("error[file]: cannot") and words in said
    assert everything() == before


@pytest.mark.parametrize("path", ["k.mlir", "cache/../k.mlir", "missing/../k.mlir", "soft", "hard", "here/k.mlir"])
@pytest.mark.parametrize(
    "line",
    ["build k.mlir -o", "report k.s k.mlir -o", "diff k.s k.mlir -o", f"{RUN} --out", "draw k.mlir --format dot -o"],
)
def test_an_input_by_any_path(line, path):
    Path("soft").symlink_to("k.mlir")
    Path("hard").hardlink_to("k.mlir")
    Path("here").symlink_to(".")
    assert_refused(f"{line} {path}")


@pytest.mark.parametrize(
    "line",
    [
        "report . -o k.s",
        "report . -j2 -o cache/t.llir",
        "report cache -o cache/t.json",
        "report -O k.s cache/t.llir -j2 -o cache/t.json",
        "build -O cache/t.llir -o cache/t.json",
        "lower k.mlir --rules-dir rules -o rules/lower.dl",
        "lower rules/lower.dl --rules-dir rules -o rules/lower.dl",
        "report k.s k.s -j2 --rules-dir rules -o rules/tables/known_processor.facts",
        "run k.mlir --in k.mlir --out k.mlir",
    ],
)
def test_an_input_that_is_only_found(line):
    shutil.copytree(PROJECT / "rules", "rules")
    assert_refused(line)


def test_a_report_beside_its_input_is_not_tritons_metadata():
    Path("cache/t.json").unlink()
    for _ in range(2):
        loomlog("report -O cache/t.llir --format json -o cache/t.json")


@pytest.mark.parametrize(
    ("line", "opened"),
    [
        ("check k.mlir", "k.mlir"),
        ("check k.s k.s -j2 --rules own.dl", "part.dl"),
        ("query . 'mine(A)' --rules own.dl", "part.dl"),
        ("why k.s 'mine(1)' --rules own.dl", "own.dl"),
        ("shell k.s", "k.s"),
        ("fmt k.mlir -o /dev/stdout", "k.mlir"),
        (f"{RUN} --in part.dl", "part.dl"),
    ],
)
def test_standard_output_that_is_opened_on_an_input(line, opened):
    before = everything()
    with Path(opened).open("a") as out, Path(os.devnull).open() as nothing:
        done = finished(line, stdout=out, stdin=nothing)
    assert (done.returncode, done.stderr.count("an input"), everything()) == (1, 1, before)


@pytest.mark.parametrize("given", ["-", "/dev/stdin", "/dev/fd/0"])
def test_standard_input_that_is_opened_on_the_output(given):
    before = everything()
    with Path("k.mlir").open() as file:
        done = finished(f"build {given} -o k.mlir", stdin=file)
    assert (done.returncode, "an input" in done.stderr, everything()) == (1, True, before)


def test_it_is_refused_before_the_work():
    Path("k.mlir").write_text("no MLIR")
    assert_refused("build k.mlir -o k.mlir")


@pytest.mark.parametrize(
    "name", ["p.dl", "missing/../p.dl", "part.dl", "macros.h", "r.facts", "unneeded.facts", "f.py"]
)
def test_a_datalog_output_that_is_an_input(name):
    for each in ("macros.h", "r.facts", "unneeded.facts", "f.py"):
        Path(each).write_text("\n")
    Path("p.dl").write_text(f"""#include "macros.h"\n.include "own.dl"
        .decl r, unneeded(a: number) .input r, unneeded  r(1 / 0). .output r .output r(filename="{name}")""")
    assert_refused("datalog p.dl --functors f.py")


@pytest.mark.parametrize("second", ['b(filename="a.csv")', 'b(name="a")', 'b(filename="link")', "a(headers=true)"])
def test_two_outputs_that_are_one_file(second):
    Path("link").symlink_to("a.csv")
    Path("p.dl").write_text(f".decl a, b(x: number) a(1). b(2). .output a .output {second}")
    assert_refused("datalog p.dl", "output")


def test_outputs_that_can_share():
    twice = '.output a, b(filename="/dev/stdout") .output a, b(filename="/dev/null") .output a .output a(IO=file)'
    Path("p.dl").write_text(f".decl a, b(x: number) a(1). b(2). {twice}")
    assert (finished("datalog p.dl").stdout, Path("a.csv").read_text()) == ("1\n2\n", "1\n")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_an_output_that_a_standard_stream_is_opened_on(stream):
    with Path("out").open("w") as out:
        done = finished(f"{RUN} --out out", **{stream: out})
    assert done.returncode == 1 and "an output too" in (done.stderr or Path("out").read_text())


def test_rewriting_in_place():
    for line in ("lower k.mlir", "opt k.ll"):
        name, expected = line.split()[1], loomlog(line).stdout
        loomlog(f"{line} -o ./{name}")
        assert Path(name).read_text() == expected
    loomlog(f"{RUN} --out d.npz")
    loomlog("run k.mlir --in d.npz --out d.npz")


def test_bitcode_does_not_become_text():
    from llvmlite import binding

    Path("k.bc").write_bytes(binding.parse_assembly(Path("k.ll").read_text()).as_bitcode())
    assert_refused("opt k.bc -o k.bc", "bitcode")


def test_a_long_lived_process_keeps_no_record():
    paths = [Path(f"{number}.txt") for number in range(500)]
    write_files(dict.fromkeys(paths, b""))
    names = list(map(str, paths))
    tracemalloc.start()
    for name in names:
        read_bytes(name)
    kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/loomlog/*")])
    tracemalloc.stop()
    assert len(kept.traces) < 50


@pytest.mark.parametrize("mode", ["a", "w"])
@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/stderr", "/dev/fd/{}", "/proc/self/fd/{}", "link"])
def test_an_open_descriptor_is_written_where_it_stands(path, mode):
    Path("link").symlink_to("/dev/stdout")
    with Path("log").open(mode) as log:
        print("before", file=log, flush=True)
        streams = {"stdout": log, "stderr": log} if "{" not in path else {"pass_fds": [log.fileno()]}
        assert finished(f"fmt k.mlir -o {path.format(log.fileno())}", **streams).returncode == 0
        print("after", file=log)
    assert Path("log").read_text() == f"before\n{loomlog('fmt k.mlir').stdout}after\n"


def test_another_processs_descriptor_is_appended_to():
    with Path("log").open("a") as log:
        print("before", file=log, flush=True)
        finished(f"fmt k.mlir -o /proc/{os.getpid()}/fd/{log.fileno()}")
    assert Path("log").read_text() == f"before\n{loomlog('fmt k.mlir').stdout}"


def test_a_descriptor_that_is_not_open():
    assert "cannot write /dev/fd/4: Bad file descriptor" in finished("build k.ll -o /dev/fd/4").stderr


def test_arrays_on_standard_output_come_alone():
    printed = [finished(f"{RUN} --out {path}", text=False).stdout for path in ("-", "/dev/stdout")]
    assert len(printed[0]) == len(printed[1]) > 0


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o755], ids=oct)
def test_a_draft_is_private_from_its_creation(monkeypatch, mode):
    def recording(name, *arguments):
        descriptor = real(name, *arguments)
        seen.append(mode_of(name))
        return descriptor

    def contents():
        seen.extend(map(mode_of, Path().glob(".loomlog-*")))
        yield b"new"

    seen, real = [], os.open
    Path("k.s").chmod(mode)
    monkeypatch.setattr(os, "open", recording)
    write_files({Path("k.s"): contents()})
    assert (seen, mode_of("k.s")) == ([0o600, 0o600], mode)


@as_root
def test_the_owner_and_the_group_stay():
    os.chown("k.s", 1234, 5678)
    Path("k.s").chmod(0o2750)
    loomlog("fmt k.mlir -o k.s")
    assert (Path("k.s").stat().st_uid, Path("k.s").stat().st_gid, mode_of("k.s")) == (1234, 5678, 0o2750)


@as_root
@pytest.mark.parametrize(("before", "after"), [(0o660, 0o600), (0o664, 0o644), (0o604, 0o600), (0o2775, 0o755)])
def test_a_group_that_cannot_stay_passes_its_rights_to_nobody(before, after):
    os.chown("k.s", -1, 5678)
    Path("k.s").chmod(before)
    without_chown = {"preexec_fn": lambda: ctypes.CDLL(None).prctl(24, 0, 0, 0, 0)}  # PR_CAPBSET_DROP, CAP_CHOWN
    assert finished("fmt k.mlir -o k.s", **without_chown).returncode == 0
    assert (Path("k.s").stat().st_gid, mode_of("k.s")) == (os.getegid(), after)


def test_access_lists_and_attributes_stay_and_none_is_gained():
    entries = [(0x01, 6, -1), (0x02, 4, 1234), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]  # one more user may read
    listed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr("k.s", ACCESS_LIST, listed)
        os.setxattr("k.s", "user.note", b"mine")
        os.setxattr("cache", "system.posix_acl_default", listed)
    except OSError:
        pytest.skip("this file system has no access lists")
    write_files({Path("k.s"): b"", Path("cache/t.json"): b""})
    assert (os.getxattr("k.s", ACCESS_LIST), os.getxattr("k.s", "user.note")) == (listed, b"mine")
    assert ACCESS_LIST not in os.listxattr("cache/t.json")


def test_a_read_only_file_is_not_replaced():
    Path("k.s").chmod(0o444)
    before, done = everything(), finished("fmt k.mlir -o k.s", preexec_fn=obey_permissions)
    assert (done.stderr, everything()) == ("error[file]: cannot write k.s: it is read-only\n", before)


def test_the_other_names_of_a_file_keep_what_it_had():
    Path("backup").hardlink_to("k.s")
    loomlog("fmt k.mlir -o k.s")
    assert Path("backup").read_text() == "k:\ns_endpgm\n" != Path("k.s").read_text()


def test_the_shells_history_is_private():
    terminal._history(Path("state/history")).append_string("function(F, Name)")
    assert (mode_of("state"), mode_of("state/history")) == (0o700, 0o600)
