"""The `datalog` command: flags, files, faults and the cache."""

import gzip
import os
import pty
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from click.testing import CliRunner

from loomlog.cli import commands
from loomlog.datalog.execution import watch
from loomlog.datalog.machine import compiler, loader
from support.datalog import printed
from support.driver import refusal

COMMAND = [sys.executable, "-m", "loomlog", "datalog", "p.dl"]
TYPES = """.type Pair = [a: number, b: symbol]  .type Tree = Leaf {} | Node {left: Tree, label: symbol}
.type Wrapper = None {} | Some {value: float}  .type Colour = Red {} | Blue {}
"""
ENDLESS = ".decl n(a: number) .output n\nn(0).\nn(a + 1) :- n(a).\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def datalog(text, flags="", status=0, given=None):
    Path("p.dl").write_text(text)
    result = CliRunner().invoke(commands, ["datalog", "p.dl", *shlex.split(flags)], given, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def copied(columns, data, reading="", writing="", status=0):
    Path("r.facts").write_bytes(data)
    result = datalog(f"{TYPES}.decl r({columns}) .input r({reading}) .output r({writing})", status=status)
    return result.stderr if status else Path("r.csv").read_text()


@pytest.mark.parametrize(
    ("columns", "data", "expected"),
    [
        ("a: number, b: symbol", b"\xef\xbb\xbf2\tb\r\n\r\n-1\t\r\n2\ta", "-1\t\n2\ta\n2\tb\n"),
        ("a: number", b" +5 \n-9223372036854775808\n", "-9223372036854775808\n5\n"),
        ("a: unsigned", b"18446744073709551615\n0x10\n0b11\n", "3\n16\n18446744073709551615\n"),
        ("a: float, b: number", b"2.5\t1\n-1e3\t2\n", "-1000\t2\n2.5\t1\n"),
        ("a: float", b".5\ninf\n", "0.5\ninf\n"),
        ("a: symbol", b"\n[x]\n", "\n[x]\n"),
        ("", b"()\n", "()\n"),
        ("", b"", ""),
        ("a: Pair", b'[1,a b]\nnil\n[ 2, "x)\\""]\n', '[1, a b]\n[2, x)"]\nnil\n'),
        ("a: Wrapper, b: Colour", b"$Some(0.5)\t$Red\n$None\t$Blue\n", "$None\t$Blue\n$Some(0.5)\t$Red\n"),
        ("a: Tree", b"$Node($Node($Leaf, a), b)\n$Leaf()\n", "$Leaf\n$Node($Node($Leaf, a), b)\n"),
    ],
)
def test_fact_files(columns, data, expected):
    assert copied(columns, data) == expected


@pytest.mark.parametrize(
    ("columns", "data", "reading", "writing", "expected"),
    [
        (
            "a: number, b: symbol",
            b"a,b\n1,x\n",
            'delimiter=",", headers=true',
            'delimiter=" | ", headers=true',
            "a | b\n1 | x\n",
        ),
        ("a: number, b: symbol", b"x\ty\t1\tz\n", 'columns="2:0"', "", "1\tx\n"),
        ("a: Pair, b: symbol", b"[1, x],(\n", 'delimiter=","', "", "[1, x]\t(\n"),
        ("a: Pair", b'[2, "x,]\\""]\n', "", "rfc4180=true", '"[2, ""x,]\\""""]"\n'),
        ("a: symbol, b: number", b'"x,""\ny",1\nz,"2"\n', "rfc4180=true", "rfc4180=true", '"x,""\ny",1\n"z",2\n'),
    ],
)
def test_options(columns, data, reading, writing, expected):
    assert copied(columns, data, reading, writing) == expected


@pytest.mark.parametrize(
    ("columns", "data", "reading", "place", "fragment"),
    [
        ("a: symbol, b: number", "é\t1\né\t1x\n", "", "2:3", "a 64-bit number"),
        ("a: number", "9223372036854775808\n", "", "1:1", "a 64-bit number"),
        ("a: number", "a\n" + "1\n" * 200_000 + "-\n", "headers=true", "200002:1", "a 64-bit number"),
        ("a: unsigned", "-1\n", "", "1:1", "unsigned"),
        ("a: float", "1,5\n", "", "1:1", "a float"),
        ("a: number, b: number", "1\t2\t3\n", "", "1:1", "2 columns, found 3"),
        ("a: Pair", "[1 x]\n", "", "1:4", "`,`"),
        ("a: Tree", "$Node($Twig, a)\n", "", "1:7", "a branch of `Tree`"),
        ("a: symbol", 'a\n"b\n', "rfc4180=true", "2:1", "never closed"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_fact_file_gets_its_line_and_column(columns, data, reading, place, fragment):
    message = copied(columns, data.encode(), reading, status=1)
    assert f"r.facts:{place}" in message and fragment in message
    assert not Path("r.csv").exists()


def test_a_large_file_comes_out_sorted():
    random = Random(0)
    rows = [(f"é{random.randrange(500)}", random.randrange(-999, 999), n * n * n) for n in range(40_000)]
    rows.append(("long" * 100_000, 0, 0))

    def text(rows):
        return "".join(f"{a}\t{b}\t{c}\n" for a, b, c in rows)

    assert copied("a: symbol, b: number, c: unsigned", text(rows * 2).encode()) == text(sorted(rows))


def test_quoted_cells_with_many_lines_span_portions():
    cells = sorted(f'{n}\n""{"x" * (n % 300)}\n' for n in range(3000))
    text = "".join(f'"{cell}"\n' for cell in cells)
    assert copied("a: symbol", text.encode(), "rfc4180=true", "rfc4180=true") == text
    assert copied("a: symbol", f'z"\n{text}'.encode(), "rfc4180=true", "rfc4180=true") == text + '"z"""\n'
    assert "r.facts:9001:1" in copied("a: symbol", f'{text}"a"b\n'.encode(), "rfc4180=true", status=1)


def test_a_deep_value_is_read_and_written():
    line = "$Node(" * 3000 + "$Leaf" + ", x)" * 3000 + "\n"
    assert copied("a: Tree", line.encode()) == line


def test_streams_names_and_compression():
    Path("in.gz").write_bytes(gzip.compress(b"2\n"))
    text = """.decl r(a: number) .input r(IO=stdin) .input r(filename="in.gz") .input r(optional=true)
    .output r(IO=stdout) .printsize r .output r(filename="deep/r.txt") .output r(compress=true)"""
    assert datalog(text, "-D out", given="1\n").stdout == f"{'-' * 15}\nr\n{'=' * 15}\n1\n2\n{'=' * 15}\nr\t2\n"
    assert Path("out/deep/r.txt").read_bytes() == gzip.decompress(Path("out/r.csv.gz").read_bytes()) == b"1\n2\n"


def test_gzip_is_known_by_its_first_bytes():
    assert copied("a: number", gzip.compress(b"2\n")) == "2\n"
    assert "cannot read r.facts" in copied("a: number", gzip.compress(b"2\n")[:-9], status=1)


def test_pragmas_give_the_folders_that_flags_do_not():
    Path("in").mkdir()
    Path("in/r.facts").write_text("1\n")
    Path("r.facts").write_text("2\n")
    text = '.pragma "fact-dir" "in" .pragma "output-dir" "out" .decl r(a: number) .input r .output r'
    datalog(text, "-D .")
    datalog(text, "-F .")
    assert (Path("r.csv").read_text(), Path("out/r.csv").read_text()) == ("1\n", "2\n")


def test_only_an_input_that_is_needed_must_exist():
    text = ".decl a, b(x: number) .input a .output b b(1)."
    datalog(text)
    assert "cannot read a.facts" in datalog(f"{text} b(x) :- a(x).", status=1).stderr


def test_no_output_is_written_unless_all_are():
    Path("b.csv").mkdir()
    assert "cannot write" in datalog(".decl a, b() .output a, b", status=1).stderr
    assert sorted(map(str, Path().iterdir())) == ["b.csv", "p.dl"]


def test_macros_and_includes():
    Path("library").mkdir()
    Path("library/r.dl").write_bytes(b"\xef\xbb\xbf#pragma once\r\n.decl r(a: number)\r\nr(SIZE).")
    text = '#include "r.dl"\n#include <r.dl>\n#ifdef MORE\nr(0).\n#endif\n.output r\n'
    datalog(text, "-I library -M 'SIZE=3 MORE' -j auto")
    assert Path("r.csv").read_text() == "0\n3\n"
    datalog(text, "-Ilibrary -MSIZE=4 -j2")
    assert Path("r.csv").read_text() == "4\n"
    assert "library/r.dl:3:3" in datalog(text, "-I library", status=1).stderr


def test_warnings():
    text = '.decl never, r(a: symbol) .output r r(a) :- never(a). r("a") :- match("(", "a").'
    assert datalog(text).stderr.count("warning[") == 2
    assert datalog(text, "-w").stderr == ""


def test_functors_from_a_file():
    Path("f.py").write_text("def shout(text):\n    return text.upper()\n")
    datalog('.functor shout(symbol): symbol .decl r(a: symbol) .output r r(@shout("a")).', "--functors f.py")
    assert Path("r.csv").read_text() == "A\n"
    assert "cannot load absent.py" in datalog("", "--functors absent.py", status=1).stderr


def test_the_profile_counts_each_rules_tuples():
    text = ".decl r(a: number) .printsize r\nr(range(0, 10)).\nr(a + 10) :- r(a), a < 1500."
    _, *lines = datalog(text, "--profile").stderr.splitlines()
    assert sorted(line.split()[1:] for line in lines) == [["1,500", "r", "p.dl:3:1"], ["10", "r", "p.dl:2:1"]]


def test_progress_shows_on_a_terminal_and_ctrl_c_names_the_rule():
    Path("p.dl").write_text(f".decl n(a: number) .output n\nn(a) :- a = range(0, {2**62}), a < 0.")
    reader, terminal = pty.openpty()
    with subprocess.Popen(COMMAND, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        while b"n has 0 tuples" not in shown:
            shown += os.read(reader, 4096)
        process.send_signal(signal.SIGINT)
        while b"p.dl:2:1" not in shown.partition(b"interrupted while computing `n`")[2]:
            shown += os.read(reader, 4096)
    os.close(reader)
    assert process.returncode == 1 and not Path("n.csv").exists()


def test_running_out_of_memory_names_the_rule():
    Path("p.dl").write_text(".decl n(a: number, b: number) .output n\nn(range(0, 1000000), range(0, 1000000)).")
    limit = 600 << 20
    done = subprocess.run(
        COMMAND,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
    )
    assert done.returncode == 1 and "out of memory for `n`" in done.stderr and "p.dl:2:1" in done.stderr


def test_a_run_stops_before_the_machine_has_no_memory(monkeypatch):
    assert not watch.is_memory_short()
    monkeypatch.setattr(watch, "_SHARE_OF_MEMORY", 0)
    assert "out of memory" in refusal(printed, ENDLESS.replace("n(", "out(").replace(".output n", "")).message


def test_the_cache(tmp_path, monkeypatch):
    def run(term):
        return printed(f".decl out(a: number) out({term}).", optimize=False)

    run("0 + 0")  # the runtime stays loaded from here on
    compiled, compile = [], compiler.llvm.parse_assembly
    monkeypatch.setattr(compiler.llvm, "parse_assembly", lambda *given: compiled.append(given) or compile(*given))
    monkeypatch.setenv("LOOMLOG_CACHE", str(tmp_path))
    assert (run("1 + 1"), run("1 + 1"), len(compiled)) == ("2", "2", 1)

    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert (run("1 + 1"), run("1 + 1"), run("1 + 2"), len(compiled)) == ("2", "2", "3", 3)

    monkeypatch.setenv("LOOMLOG_CACHE", str(entry / "not a folder"))
    assert run("1 + 1") == "2"


def test_processes_share_a_cache_and_then_need_no_compiler(monkeypatch):
    monkeypatch.setenv("LOOMLOG_CACHE", "cache")
    Path("p.dl").write_text(".decl r(a: number) .printsize r r(range(0, 7)).")
    processes = [subprocess.Popen(COMMAND, stdout=subprocess.PIPE) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == [b"r\t7\n"] * 2
    warm = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:]], capture_output=True, text=True)
    assert warm.stdout == "r\t7\n"
    assert "llvmlite.binding" not in warm.stderr or os.uname().machine != "x86_64"


def test_llvms_loader_serves_other_processors(monkeypatch):
    monkeypatch.setattr(loader._File, "is_simple", False)
    assert printed('.decl out(a: symbol) out(cat("x", to_string(2 ^ range(1, 3)))).', optimize=False) == "x2|x4"
