"""Fact files as people save them read as the clean ones, and what loomlog writes reads back."""

import gzip
from pathlib import Path
from random import Random

import pytest

from loomlog.datalog import inputs
from loomlog.datalog.fact_files import format_rows, read_rows
from loomlog.diagnostics import Source
from support.asking import loomlog

CLEAN = {
    "a: symbol": "alice\nbob\n",
    "a: number": "1\n2\n",
    "a: symbol, b: symbol": "a\tb\nc\t\n",
    "a: symbol, b: float": "a\t0.5\nb\t2\n",
}
SAVED = {
    "an empty last line": lambda text: f"{text}\n",
    "blank last lines": lambda text: f"{text}\n  \n\t\n\n ",
    "a line of spaces": lambda text: text.replace("\n", "\n   \n", 1),
    "no last newline": lambda text: text[:-1],
    "a last delimiter": lambda text: text.replace("\n", "\t\n"),
    "Windows": lambda text: f"\ufeff{text}\n".replace("\n", "\r\n"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copied(columns, text, options=""):
    """What the command writes of it, and says."""
    Path("r.facts").write_bytes(text.encode())
    Path("r.gz").write_bytes(gzip.compress(text.encode()))
    Path("p.dl").write_text(f".decl r({columns}) .input r({options}) .output r")
    said = loomlog("datalog p.dl", given=text.encode()).stderr
    return Path("r.csv").read_text(), said


@pytest.mark.parametrize("columns", CLEAN)
@pytest.mark.parametrize("how", SAVED)
def test_a_saved_file_reads_as_the_clean_one(columns, how):
    text = SAVED[how](CLEAN[columns])
    for options in ("", "IO=stdin", 'filename="r.gz"', 'rfc4180=true, delimiter="\\t"'):
        assert copied(columns, text, options)[0] == CLEAN[columns]
    assert copied(columns, "\n \nheader\n" + text.lstrip("\ufeff"), "headers=true")[0] == CLEAN[columns]
    kinds = [column.split()[-1] for column in columns.split(",")]
    rows = read_rows(Source("r.facts", text.lstrip("\ufeff").replace("\r", "")), kinds, {})
    assert format_rows(rows) == CLEAN[columns]


@pytest.mark.parametrize(
    ("text", "options", "read", "warning"),
    [
        ("a\n\n\n", "", "a\n", ""),
        ("\na\n\n", "", "\na\n", ""),
        ("a\n\nb\n\nc\n", "", "\na\nb\nc\n", "is read as a row of `r`\n --> r.facts:2:1"),
        ("a\nb\n \nc\n", "", "a\nb\nc\n", "is not read as a row of `r`\n --> r.facts:3:1"),
        ("\n", "", "\n", "is read as a row of `r`\n --> r.facts:1:1"),
        ('a\n\n" "\n""\n', "rfc4180=true", "\n \na\n", ""),
        ("1\ta\n\n2\tb\n", 'columns="1"', "a\nb\n", ""),
    ],
)
@pytest.mark.parametrize("portion", [1, 2, 3, 1000])
def test_a_blank_line_that_could_be_a_symbol(monkeypatch, portion, text, options, read, warning):
    monkeypatch.setattr(inputs, "_CHARACTERS_AT_ONCE", portion)
    written, said = copied("a: symbol", text, options)
    assert (written, said.count("warning[facts]")) == (read, bool(warning)) and warning in said


@pytest.mark.parametrize("columns", ["a: symbol", "a: symbol, b: symbol"])
def test_blank_symbols_that_are_written_read_back(monkeypatch, columns):
    random, symbols = Random(0), ["", "", " ", "  ", " a", "a", "\x01"]
    for _ in range(60):
        rows = {tuple(random.choices(symbols, k=columns.count(":"))) for _ in range(random.randrange(1, 5))}
        monkeypatch.setattr(inputs, "_CHARACTERS_AT_ONCE", random.choice([1, 3, 1000]))
        text = format_rows(rows)
        assert copied(columns, text + "\n" * random.randrange(3))[0] == text


def test_an_optional_file_may_be_missing_but_not_broken():
    Path("p.dl").write_text(".decl r(a: number) .input r(optional=true) .output r")
    loomlog("datalog p.dl")
    assert "cannot read nowhere/r.facts" in loomlog("datalog p.dl -F nowhere", status=1).stderr
    Path("r.facts").symlink_to("r.facts")
    assert "cannot read r.facts" in loomlog("datalog p.dl", status=1).stderr
