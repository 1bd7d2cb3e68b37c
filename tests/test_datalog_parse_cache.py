"""Included files are found without scanning for tokens, and a stored syntax tree stands for exactly its text."""

from pathlib import Path

import pytest

from loomlog.datalog import parser
from loomlog.datalog.engine import Engine
from loomlog.datalog.language.lexer import Lexer
from loomlog.datalog.outline import stored_outline
from loomlog.datalog.parse_cache import parse_lazily, parse_segments_cached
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


def parse_cached(source):
    lexer = Lexer((), ())
    return parse_segments_cached(lexer.segments(source), lexer.sources)


def rows(path="main.dl"):
    program = parse_lazily(read_source(path))
    return Engine(program, ["a"], optimize=False, outline=stored_outline(program)).run({})["a"]


def test_a_stored_program_is_the_parsed_one(monkeypatch):
    source = read_source(RULES / "llvm/opt.dl")
    parsed = parse(source)
    parse_cached(source)
    monkeypatch.delattr(parser, "parse_tokens")
    stored = parse_cached(source)
    assert list(print_program(stored)) == list(print_program(parsed)) and stored.symbols == parsed.symbols
    assert [(str(r.span), r.span.text) for r in stored.rules] == [(str(r.span), r.span.text) for r in parsed.rules]
    assert stored.sources[0] is source and {rule.span.source for rule in stored.rules} <= {*stored.sources}


def test_an_edit_to_an_included_file_counts():
    assert rows() == [(1,)]
    Path("part.dl").write_text(".once\na(2).")
    assert rows() == [(2,)]
    Path("part.dl").write_text(".once\na(3).")
    assert [rule.span.text for rule in parse_cached(read_source("main.dl")).rules] == ["a(3)."]


def test_a_program_that_was_compiled_before_is_not_parsed(monkeypatch):
    Path("part.dl").write_text(".once\na(1). a(x + 1) :- a(x), x < 2.")
    first = rows()
    monkeypatch.delattr(parser, "parse_tokens")
    assert rows() == first == [(1,), (2,)]


def test_a_fault_in_a_program_that_was_compiled_before_has_its_place():
    Path("part.dl").write_text(".once\na(0). a(1 / x) :- a(x).")
    for _ in range(2):
        with pytest.raises(LoomlogError, match=r"part\.dl:2:7: error\[datalog-fault\]"):
            rows()


def test_only_what_a_relation_needs_is_computed_for_it():
    text = ".decl a, b, c, d(x: number) a(0). b(x + 1) :- a(x). c(x + 1) :- b(x). d(1 / x) :- a(x), b(_)."
    with Engine(parse(Source("t.dl", text)), ["d", "c", "b"], optimize=False).database() as database:
        database.evaluate(only="b")
        assert (database.rows("b"), database.rows("c")) == ([(1,)], [])
        database.evaluate(only="c")
        assert (database.rows("b"), database.rows("c")) == ([(1,)], [(2,)])
        with pytest.raises(LoomlogError, match="divides by zero"):
            database.evaluate(only="d")


def test_a_copy_names_its_own_files():
    parse_cached(read_source("main.dl"))
    Path("copy").mkdir()
    for name in ("main.dl", "part.dl"):
        Path(name).rename(Path("copy", name))
    assert [str(rule.span) for rule in parse_cached(read_source("copy/main.dl")).rules] == ["copy/part.dl:2:1"]


def test_a_mistake_is_reported_each_time():
    Path("part.dl").write_text(".once\na(1 2).")
    for _ in range(2):
        for read in (rows, lambda: parse_cached(read_source("main.dl"))):
            with pytest.raises(LoomlogError, match=r"part\.dl:2:5: error\[datalog-syntax\]"):
                read()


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
