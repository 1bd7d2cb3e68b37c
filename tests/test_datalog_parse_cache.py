"""Included files are found without scanning for tokens, and a stored syntax tree stands for exactly its text."""

from pathlib import Path

import pytest

from loomlog.datalog import parse_cache
from loomlog.datalog.engine import Engine
from loomlog.datalog.language.lexer import Lexer
from loomlog.datalog.parse_cache import parse_cached
from loomlog.datalog.parser import parse
from loomlog.datalog.printer import print_program
from loomlog.diagnostics import LoomlogError, Source
from loomlog.files import read_source

RULES = Path(__file__).parents[1] / "rules"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOOMLOG_CACHE", str(tmp_path / "cache"))
    Path("main.dl").write_text('.decl a(x: number)\n.include "part.dl"\n.include "part.dl"\n')
    Path("part.dl").write_text(".once\na(1).")


def rows(path="main.dl"):
    return Engine(parse_cached(read_source(path)), ["a"], optimize=False).run({})["a"]


def test_a_stored_program_is_the_parsed_one(monkeypatch):
    source = read_source(RULES / "llvm/opt.dl")
    parse_cached(source)
    monkeypatch.delattr(parse_cache, "parse_tokens")
    stored, parsed = parse_cached(source), parse(source)
    assert list(print_program(stored)) == list(print_program(parsed)) and stored.symbols == parsed.symbols
    assert [(str(r.span), r.span.text) for r in stored.rules] == [(str(r.span), r.span.text) for r in parsed.rules]
    assert stored.sources[0] is source and {rule.span.source for rule in stored.rules} <= {*stored.sources}


def test_an_edit_to_an_included_file_counts():
    assert rows() == [(1,)]
    Path("part.dl").write_text(".once\na(2).")
    assert rows() == [(2,)]


def test_a_copy_names_its_own_files():
    parse_cached(read_source("main.dl"))
    Path("copy").mkdir()
    for name in ("main.dl", "part.dl"):
        Path(name).rename(Path("copy", name))
    assert [str(rule.span) for rule in parse_cached(read_source("copy/main.dl")).rules] == ["copy/part.dl:2:1"]


def test_a_mistake_is_reported_each_time():
    Path("part.dl").write_text("a(1")
    for _ in range(2):
        with pytest.raises(LoomlogError, match=r"part\.dl:1:1: error\[datalog-syntax\]"):
            rows()


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ('x.include "part.dl"y', "x a ( 1 ) . y"),
        ('4/2 .include /* a comment */ "part.dl"', "4 / 2 a ( 1 ) ."),
        ('// .include "part.dl"\nx', "x"),
        ('/* \n.include "part.dl" */ x', "x"),
        (r'"\" .once " .include "part.dl"', r'"\" .once " a ( 1 ) .'),
        ('"//" .include "part.dl"', '"//" a ( 1 ) .'),
        ("c.include(x) c.once.r c.included", "c . include ( x ) c . once . r c . included"),
    ],
)
def test_only_a_directive_includes(text, tokens):
    assert " ".join(token.text for token in Lexer((), ()).tokens(Source("t.dl", text))[:-1]) == tokens


@pytest.mark.parametrize(("text", "what"), [('/* .include "none.dl"', "comment"), ('"\n.include "none.dl"', "string")])
def test_nothing_is_included_after_what_is_never_closed(text, what):
    with pytest.raises(LoomlogError, match=f"this {what} is never closed"):
        parse(Source("t.dl", text))
