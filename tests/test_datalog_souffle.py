"""The second engine. Results are compared only with a real Soufflé.

How it is called is tested with a stand-in, which records its call and hands it to our own engine.
"""

import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from test_datalog_language import PROGRAMS, TERMS, TYPES

from loomlog.cli import commands
from loomlog.datalog.parser import parse
from loomlog.datalog.printer import print_program
from loomlog.datalog.souffle import SouffleEngine
from loomlog.diagnostics import Source
from support.datalog import printed
from support.driver import refusal
from support.needs import PROJECT, real_souffle

STAND_IN = """
import json, pathlib, sys
from loomlog.cli import commands
if "--version" in sys.argv:
    print("Word size: 64 bits")
    sys.exit()
pathlib.Path(__file__).with_name("call.json").write_text(json.dumps(sys.argv[1:]))
commands(["datalog", *(word for word in sys.argv[1:] if word != "--no-preprocessor")])
"""
COPY = ".decl given, unread, out(a: symbol, b: number) out(a, b + 1) :- given(a, b), !unread(a, b)."


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "souffle").write_text(f"#!{sys.executable}\n{script}")
        (tmp_path / "souffle").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return install


def run(text, **facts):
    return SouffleEngine(parse(Source("test.dl", text)), ["out"], optimize=False).run(facts)


@pytest.mark.parametrize("on", ["stand-in", "real"])
def test_any_symbol_survives_the_trip(request, on):
    if on == "real":
        real_souffle()
    else:
        request.getfixturevalue("install")(STAND_IN)
    symbols = ["", 'a "b", c', "two\nlines\t", "é"]
    assert sorted(run(COPY, given=[(symbol, 1) for symbol in symbols])["out"]) == [(symbol, 2) for symbol in symbols]


def test_the_command(install):
    install(STAND_IN)
    Path("p.dl").write_text(f'{COPY} .input given(delimiter=":") .output out .printsize out')
    Path("given.facts").write_text("b:1\na:2\n")
    result = CliRunner().invoke(commands, ["datalog", "p.dl", "--engine", "souffle", "-j3"])
    assert (result.stdout, Path("out.csv").read_text()) == ("out\t2\n", "a\t3\nb\t2\n")
    assert "-j3" in json.loads(Path("call.json").read_text())


analysing_commands = pytest.mark.parametrize(
    "command",
    [["lower"], ["check"], ["build", "--emit", "asm", "-o", "-"], ["run", "--memref", "0=1,2,3", "--memref", "1=0"]],
    ids=lambda command: command[0],
)


def output_of(command, *flags):
    result = CliRunner().invoke(commands, [*command, str(PROJECT / "examples/smooth.mlir"), *flags])
    assert result.exit_code == 0, result.output
    return result.output


@analysing_commands
def test_an_analysing_command_calls_souffle_only_when_asked(install, command):
    install(STAND_IN)
    output_of(command)
    assert not Path("call.json").exists()
    output_of(command, "--engine", "souffle")
    assert Path("call.json").exists()


@analysing_commands
def test_an_analysing_command_gives_the_same_on_both_engines(command):
    real_souffle()
    assert output_of(command, "--engine", "souffle") == output_of(command)


@pytest.mark.parametrize(
    ("script", "fragment"),
    [
        (None, "no `souffle` on PATH"),
        ('print("Word size: 32 bits")', "32-bit"),
        ('import sys\nif "--version" not in sys.argv: sys.exit("no licence")', "status 1"),
        ("", "did not write `out`"),
    ],
)
def test_failures(install, script, fragment):
    if script is not None:
        install(script)
    assert fragment in refusal(run, COPY).message


def test_a_mistake_is_found_in_the_users_own_file(install):
    install(STAND_IN)
    assert refusal(run, COPY + "\nout(1, 1).").labels[0].span.position == (2, 5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(case for name, case in PROGRAMS.items() if name not in ("limitsize", "types in a component")),
        *((f".decl out(x: {kind}) out({term}).", expected) for kind, term, expected in TERMS),
    ],
    ids=lambda text: text[:30],
)
def test_a_printed_program_means_the_same(text, expected):
    assert printed("\n".join(print_program(parse(Source("test.dl", TYPES + text))))) == expected
