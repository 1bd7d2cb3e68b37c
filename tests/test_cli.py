"""The commands, as a user meets them."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from loomlog.cli import commands
from support.needs import PROJECT

EXAMPLE = (PROJECT / "examples/smooth.mlir").read_text()
DATA = "--memref 0=3,6,9,0 --memref 1=0,0"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "smooth.mlir").write_text(EXAMPLE)
    return tmp_path


def loomlog(line, status=0, given=None):
    result = CliRunner().invoke(commands, shlex.split(line), input=given, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_the_main_job_in_real_processes(folder):
    np.savez("args.npz", arg0=np.array([3, 6, 9, 0], np.float32), arg1=np.zeros(2))
    script = """
        loomlog lower smooth.mlir -o smooth.graph.mlir
        loomlog run smooth.graph.mlir --in args.npz --out result.npz
        loomlog build smooth.mlir --target gfx1100 -o direct.hsaco
        loomlog lower smooth.mlir | loomlog build - --target gfx1100 -o - > piped.hsaco
    """
    subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script.replace("loomlog ", f"{shlex.quote(sys.executable)} -m loomlog ")],
        check=True,
    )
    result = np.load("result.npz")
    assert (result["arg1"].tolist(), result["arg1"].dtype, result["result0"]) == ([6, 5], np.float32, 6)
    assert (folder / "direct.hsaco").read_bytes() == (folder / "piped.hsaco").read_bytes()


def test_run_as_text_and_json():
    assert "arg1: memref<?xf32> = [6.0, 5.0]" in loomlog(f"run smooth.mlir {DATA}").stdout
    report = json.loads(loomlog(f"run smooth.mlir {DATA} --format json --strict").stdout)
    assert (report["status"], report["final_outputs"], report["final_stream_outputs"]) == (
        "pass",
        ["none", "f32:6.0"],
        [],
    )
    assert report["final_memory_state"]["arg1"] == ["f32:6.0", "f32:5.0"]
    assert report["operation_fire_counts"]["dataflow.load"] == 6
    assert report["event_count"] == sum(report["operation_fire_counts"].values())
    assert (
        report["cycles"]
        > json.loads(loomlog(f"run smooth.mlir {DATA} --format json --assume-noalias").stdout)["cycles"]
    )


def test_build_says_which_target_it_assumed():
    assert "gfx942" in loomlog("build smooth.mlir -o a.hsaco").stderr
    assert "s_endpgm" in loomlog("build smooth.mlir -o - --emit asm --target gfx90a").stdout
    assert "amdgpu_kernel void @smooth" in loomlog("build smooth.mlir -o - --emit llvm").stdout


def test_a_diagnostic_shows_the_source_as_plain_text(folder):
    (folder / "[bold]a.mlir").write_text(
        "func.func @f(%a: i32) {\n\t%x = arith.addi %a, %a : i64 // [red] \x1b[0m é\n  return\n}"
    )
    assert loomlog("fmt [bold]a.mlir", 1).stderr == (
        "error[mlir-invalid]: `%a` has the type 'i32', but is used as 'i64'\n"
        " --> [bold]a.mlir:2:18\n"
        "  |\n"
        "1 | func.func @f(%a: i32) {\n"
        "  |              -- defined here\n"
        "2 |     %x = arith.addi %a, %a : i64 // [red] \\x1b[0m é\n"
        "  |                     ^^\n"
        "  |\n"
    )


@pytest.mark.parametrize(
    "command",
    [
        "lower bad.mlir -o kept",
        "build bad.mlir -o kept",
        "fmt bad.mlir -o kept",
        "run smooth.mlir --memref 0=1 --memref 1=0 --out kept",
    ],
)
def test_an_existing_output_survives_an_error(command, folder):
    (folder / "bad.mlir").write_text(EXAMPLE.replace("%peak : f32", "%peek : f32"))
    (folder / "kept").write_text("before")
    assert loomlog(command, 1).stderr.startswith("error[")
    assert (folder / "kept").read_text() == "before"
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize(
    ("line", "status", "fragment"),
    [
        ("lower absent.mlir", 1, "cannot read absent.mlir"),
        ("lower smooth.mlir -o absent/out.mlir", 1, "cannot write"),
        ("build smooth.mlir -o a --target gfx9000", 2, "gfx90a"),
        ("run smooth.mlir --arg 3", 2, "expected K=V"),
        ("run smooth.mlir --graph smoth", 1, "did you mean `smooth`?"),
        ("run smooth.mlir --memref 0=1,2,3", 1, "argument 1, `%smooth`, is missing"),
        ("run smooth.mlir --arg 0=1", 1, "is a memref"),
        ("run smooth.mlir --memref 2=1", 1, "there is no argument 2"),
        ("run smooth.mlir --memref 0=1,x", 1, "'x' is not one"),
        ("run smooth.mlir --alias 0=1 --alias 1=0", 1, "no storage of its own"),
        ("run smooth.mlir --in smooth.mlir", 1, "as arrays"),
        ("run smooth.mlir --in square.npz", 1, "whose shape is (2, 2)"),
        ("run smooth.mlir --in words.npz", 1, "holds <U1"),
    ],
)
def test_bad_input(line, status, fragment):
    np.savez("square.npz", arg0=np.eye(2))
    np.savez("words.npz", arg0=np.array(["a"]))
    assert fragment in loomlog(line, status).stderr


@pytest.mark.parametrize("value", [256, -129, 1.5, np.nan])
def test_a_number_that_does_not_fit_is_not_wrapped(value):
    np.savez("in.npz", arg0=np.array([1, value]))
    assert "takes `i8`" in loomlog("run - --in in.npz", 1, "func.func @f(%m: memref<2xi8>) { return }").stderr


def test_several_functions_need_a_choice():
    text = "func.func @f() { return }\nfunc.func @g(%x: i1) -> i1 { return %x : i1 }"
    assert "--graph NAME" in loomlog("run -", 1, text).stderr
    assert "result0: i1 = true" in loomlog("run - --graph g --arg 0=true", given=text).stdout


def test_a_file_as_people_save_it(folder):
    (folder / "saved.mlir").write_bytes(
        b"\xef\xbb\xbf" + f"// é\n{EXAMPLE}".rstrip().replace("\n", "\r\n").replace("  ", "\t").encode()
    )
    assert loomlog("lower saved.mlir").stdout == loomlog("lower smooth.mlir").stdout


def test_datalog_reads_and_writes_souffles_files(folder):
    (folder / "in").mkdir()
    (folder / "in/edge.facts").write_bytes(b"a b\tc\r\nc\t\xc3\xa9")
    (folder / "types.dl").write_text(".type Node <: symbol")
    (folder / "reach.dl").write_text(""".include "types.dl"
        .decl edge(from: Node, to: Node)  .input edge
        .decl path(from: Node, to: Node)  .output path  .printsize path
        path(a, b) :- edge(a, b).
        path(a, c) :- path(a, b), edge(b, c).""")
    assert loomlog("datalog reach.dl -F in -D out").stdout == "path\t3\n"
    assert (folder / "out/path.csv").read_text() == "a b\tc\na b\té\nc\té\n"
    assert "path\nfrom\tto\n===============\na b\tc\n" in loomlog("datalog reach.dl -F in -D-").stdout
    (folder / "in/edge.facts").write_text("a\tb\nc\n")
    assert "edge.facts:2:1" in loomlog("datalog reach.dl -F in", 1).stderr


def test_facts_feed_the_rules():
    loomlog("facts smooth.mlir -o facts")
    output = loomlog(f"datalog {shlex.quote(str(PROJECT / 'rules/lower.dl'))} -F facts -D-").stdout
    assert output.count("\twrite\t") == 3 + 2  # the loads, the loop and its yield


def test_commands_import_only_what_they_need():
    loomlog("lower smooth.mlir")
    probe = (
        "import sys; from loomlog.cli import commands\n"
        "commands(['lower', 'smooth.mlir', '-o', 'out'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout.split()
    assert "xdsl" in loaded
    assert {"networkx", "numpy", "rich"}.isdisjoint(loaded)


UNFINISHED = """dataflow.graph private @g(%start: none, %x: i32) -> i32 {
  %twice = arith.addi %x, %x : i32
  dataflow.graph.return %start, %twice : none, i32
}
"""


def test_check_reports_on_each_file(folder):
    (folder / "bad.mlir").write_text(UNFINISHED)
    assert loomlog("check smooth.mlir").stdout == "no errors in 1 file\n"
    result = loomlog("check bad.mlir absent.mlir smooth.mlir", 1)
    assert (result.stdout, "bad.mlir:3:3" in result.stderr) == ("2 errors in 3 files\n", True)
    first, second = json.loads(loomlog("check bad.mlir absent.mlir --format json", 1).stdout)["diagnostics"]
    assert [first[key] for key in ("file", "line", "column", "severity", "code")] == [
        "bad.mlir",
        3,
        3,
        "error",
        "not-finalized",
    ]
    assert (second["code"], "line" in second) == ("file", False)
    loomlog("check -", given=loomlog("lower bad.mlir").stdout)


def test_run_and_build_refuse_a_graph_that_is_not_finalized_unless_told(folder):
    report = json.loads(loomlog("run - --arg 0=4 --format json", 1, UNFINISHED).stdout)
    assert (report["status"], "raw start" in report["diagnostics"][0]) == ("blocked", True)
    assert "result0: i32 = 8" in loomlog("run - --arg 0=4 --skip-check", 0, UNFINISHED).stdout
    loomlog("build - -o g.hsaco", 1, UNFINISHED)
    assert not (folder / "g.hsaco").exists()
    loomlog("build - -o g.hsaco --skip-check", 0, UNFINISHED)


def test_pieces_of_a_file_are_independent(folder):
    text = f"// header\n//--- a.mlir\n{UNFINISHED}// -----\n{UNFINISHED}"
    assert "redefines the symbol" in loomlog("fmt -", 1, text).stderr
    lowered = loomlog("lower - --split-input-file", 0, text).stdout
    assert [line for line in lowered.splitlines() if line.startswith("//")] == ["//--- a.mlir", "// -----"]
    loomlog("check - --split-input-file", 0, lowered)
    assert loomlog("check - --split-input-file", 1, text).stdout.startswith("2 errors")

    broken = text.replace("addi", "addf", 1)
    result = loomlog("fmt - --split-input-file", 1, broken)
    assert ("<stdin>:4:12" in result.stderr, result.stdout.count("dataflow.graph private")) == (True, 1)
    loomlog("fmt - --split-input-file -o out.mlir", 1, broken)
    assert not (folder / "out.mlir").exists()


@pytest.mark.parametrize("on", ["simulator", "cpu"])
def test_pointers_and_vectors_on_the_command_line(on):
    text = """module attributes {llvm.data_layout = "e"} {
      func.func @f(%p: !llvm.ptr, %v: vector<2xi8>) -> (!llvm.ptr, vector<2xi8>) {
        %q = llvm.getelementptr %p[1] : (!llvm.ptr) -> !llvm.ptr, i16
        %bits = llvm.bitcast %v : vector<2xi8> to i16
        llvm.store %bits, %q : i16, !llvm.ptr
        return %q, %v : !llvm.ptr, vector<2xi8>
      }
    }"""
    line = f"run - --on {on} --arg 0=arg2+2 --arg 1=0x01FF --memref 2=0,0,0"
    report = json.loads(loomlog(f"{line} --format json", 0, text).stdout)
    assert report["final_outputs"] == ["none", "!llvm.ptr:arg2+4", "vector<2xi8>:0x1FF"]
    assert report["final_memory_state"] == {"arg2": ["i16:0", "i16:0", "i16:511"]}
    assert "result1: vector<2xi8> = <-1, 1>" in loomlog(line, 0, text).stdout
    assert "write `argJ+BYTES`" in loomlog(line.replace("arg2+2", "arg1"), 1, text).stderr
