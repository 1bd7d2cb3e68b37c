"""No control character of the user's text reaches a terminal."""

import csv
import re
from pathlib import Path

import pytest

from support.asking import loomlog
from support.processes import on_terminal

TITLE = "\x1b]0;owned\x07\x9b2J"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(f"{TITLE}.s").write_text("k:\ns_endpgm\n")
    Path("r.facts").write_text(f"{TITLE}\n")
    Path(f"{TITLE}.dl").write_text(".decl r, s(a: symbol) .input r .output s s(a) :- r(a).")
    Path("k.ll").write_text('define void @"\\1B]0;owned\\07\\0D\\0A\\09\\C2\\9B é\u200d"() { ret void }')


def test_csv_answers_have_them_escaped():
    printed = loomlog("query k.ll 'function(_, Name)' --format csv").stdout
    assert list(csv.reader(printed.splitlines())) == [["Name"], ["\\x1b]0;owned\\x07\\r\\n\\t\\x9b é\u200d"]]
    assert not CONTROL.search(loomlog("query . 'function(_, Name)' --format csv").stdout)


@pytest.mark.parametrize(
    "line",
    [
        f"datalog '{TITLE}.dl' -D- --profile",
        f"report '{TITLE}.s'",
        "build k.ll --emit asm -o /dev/stdout",
        f"fmt k.mlir '{TITLE}.s'",
    ],
    ids=lambda line: line.split()[0],
)
def test_a_terminal_is_shown_them(line):
    shown = on_terminal(line)
    assert "\\x1b]0;owned" in shown and not CONTROL.search(shown)


def test_a_relation_in_a_file_or_a_pipe_keeps_them():
    assert TITLE in loomlog(f"datalog '{TITLE}.dl' -D-").stdout
    loomlog(f"datalog '{TITLE}.dl'")
    assert Path("s.csv").read_text() == f"{TITLE}\n"
