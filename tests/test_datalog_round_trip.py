"""What `.output` writes, `.input` reads back; or else it is not written."""

import csv
import gzip
from pathlib import Path
from random import Random

import pytest
from test_datalog_files import FORMATS, RELATIONS, engine_of, value
from test_datalog_souffle import STAND_IN, install  # noqa: F401

from loomlog.datalog import inputs
from loomlog.datalog.execution.patterns import compiled
from loomlog.datalog.fact_files import Misread, delimiter_of, format_rows, is_on, read_rows, require_readable
from loomlog.diagnostics import LoomlogError, Source
from support.asking import loomlog


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("columns", "fact", "options"),
    [
        ("a: symbol", r'"a\tb"', ""),
        ("a: number, b: symbol", r'1, "a\nb"', "compress=true"),
        ("a: symbol", r'"a\r"', "IO=stdout"),
        ("a: symbol, b: symbol", '"a,b", "c"', 'delimiter=","'),
        ("a: symbol, b: symbol", '"a|", "b"', 'delimiter="||"'),
        ("a: Pair", r'["a\tb", 1]', ""),
        ("a: Pair", '["a, b", 1]', ""),
        ("a: Pair", '[" a", 1]', ""),
        ("a: symbol, b: Pair", '"[", nil', 'delimiter=","'),
        ("a: symbol", '"\ufeffa"', ""),
    ],
)
def test_a_symbol_that_needs_quotes(columns, fact, options):
    program = f".type Pair = [a: symbol, b: number] .decl fine(a: number) fine(1). .decl r({columns}) r({fact})."
    Path("p.dl").write_text(f"{program} .output fine .printsize fine .output r({options})")
    failed = loomlog("datalog p.dl -D out", status=1)
    assert failed.stderr.startswith("error[facts]: `r` has") and "rfc4180=true" in failed.stderr
    assert (failed.stdout, Path("out").exists()) == ("", False)
    Path("p.dl").write_text(f"{program} .output r(rfc4180=true)")
    loomlog("datalog p.dl")
    Path("p.dl").write_text(f'{program} .input r(rfc4180=true, filename="r.csv") .printsize r')
    assert loomlog("datalog p.dl").stdout == "r\t1\n"


def test_outputs_are_checked_under_engine_souffle_too(install):  # noqa: F811
    install(STAND_IN)
    Path("r.facts").write_bytes(b'"a\rb\r\n"\n')
    for options, status in (("", 1), ("rfc4180=true", 0)):
        Path("p.dl").write_text(f".decl r(a: symbol) .input r(rfc4180=true) .output r({options})")
        loomlog("datalog p.dl --engine souffle", status=status)
    assert Path("r.csv").read_bytes() == Path("r.facts").read_bytes()


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ('.decl r(a: symbol) r(substr("é", 0, 1)). .output r(rfc4180=true)', "`substr` counts bytes"),
        ('.decl r(a: float, b: float) r(1.5, 2). .output r(rfc4180=true, delimiter=".")', "another delimiter"),
        (r'.decl r(a: symbol) .output r(rfc4180=true, delimiter="\"")', "not supported"),
    ],
)
def test_what_quotes_cannot_help(program, words):
    Path("p.dl").write_text(program)
    assert words in loomlog("datalog p.dl", status=1).stderr and not Path("r.csv").exists()


def is_refused(check, *arguments):
    try:
        check(*arguments)
    except Misread:
        return True
    return False


@pytest.mark.parametrize("kinds", RELATIONS, ids=" ".join)
@pytest.mark.parametrize("options", [*FORMATS, {"delimiter": "||"}, {"delimiter": "-"}], ids=str)
def test_a_row_is_written_if_and_only_if_it_reads_back(kinds, options):
    random, engine, has_quotes = Random(0), engine_of(kinds), is_on(options, "rfc4180")
    for _ in range(150):
        row = tuple(value(random, kind, "aé" * 8 + " \t\n\r,[]()$|→\\") for kind in kinds)
        text = format_rows([row], delimiter_of(options), has_quotes)
        try:
            source = Source("r.facts", text if has_quotes else text.replace("\r", "\n"))
            is_same = read_rows(source, kinds, options, engine.types) == [row]
        except LoomlogError:
            is_same = False
        with engine.database() as database:
            database.add_rows("out", [row])
            assert is_refused(database.sorted_lines, "out", options) != is_same, text
        assert is_refused(require_readable, [row], kinds, options, engine.types) != is_same, text


def copied(data, options="", columns="a: symbol, b: symbol"):
    Path("r.facts").write_bytes(data)
    Path("r.gz").write_bytes(gzip.compress(data))
    Path("p.dl").write_text(f".decl r({columns}) .input r(rfc4180=true{options}) .output r(rfc4180=true)")
    loomlog("datalog p.dl", given=data)
    with Path("r.csv").open(newline="", encoding="utf-8") as file:
        return set(map(tuple, csv.reader(file)))


@pytest.mark.parametrize("options", ["", ", IO=stdin", ', filename="r.gz"'])
@pytest.mark.parametrize("portion", [1, 7, 10_000])
def test_quoted_carriage_returns_stay_and_line_endings_do_not(monkeypatch, options, portion):
    monkeypatch.setattr(inputs, "_CHARACTERS_AT_ONCE", portion)
    random = Random(1)
    for letters, endings in (('a,"\r\n', ["\n"]), ('a,"\n', ["\r\n", "\r"])):
        rows = {(value(random, "symbol", letters), value(random, "symbol", letters)) for _ in range(200)}
        for ending in endings:
            text = format_rows(rows, ",", quoted=True).replace("\n", ending)
            assert copied(text.encode(), options) == rows
            assert copied(f'5",x{ending}{text}'.encode(), options) == rows | {('5"', "x")}
    assert copied(b'"a\rb","c\nd"\r\ne,f\r\n', options) == {("a\rb", "c\nd"), ("e", "f")}


def test_a_header_with_several_lines():
    assert copied(b'"first\n""\nname"\na\n', ", headers=true", "a: symbol") == {("a",)}
    assert copied(b'5"\na\n', ", headers=true", "a: symbol") == {("a",)}


@pytest.mark.parametrize(
    ("program", "data", "words"),
    [
        (".decl r(a: symbol) .input r", b"a\rb\nc\n", "a carriage return"),
        (".decl r(a: symbol) .input r(rfc4180=true, headers=true)", b'"a\nb\n', "never closed"),
        (".decl r(a: float) .input r", b"1\n-1e999\n", "a 64-bit float"),
        ('.decl r(a: float) r(to_float("1e999")).', b"", "cannot convert"),
    ],
)
def test_what_would_be_read_as_something_else(program, data, words):
    Path("r.facts").write_bytes(data)
    Path("p.dl").write_text(f"{program} .output r")
    assert words in loomlog("datalog p.dl", status=1).stderr


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("a.", "ab", "a\r"),
        (r"a$\s?", "a", "a\n"),
        ("[^]a]", "\na]", "b"),
        ("[]a]|b", "b", "a"),
        ("[:alpha:]", ":", "b"),
        ("(ab)*+abc++cd?+", "ababccdd", "abc"),
        ("[[:cntrl:][:d:]]+", "\x7f1", "d"),
        (r"\A\u0042\Z", "ABZ", "B"),
    ],
)
def test_a_pattern_means_what_it_does_in_cpp(pattern, matched, unmatched):
    """The answers are those of `std::regex_match`."""
    assert [bool(compiled(pattern).fullmatch(text.encode())) for text in (matched, unmatched)] == [True, False]
