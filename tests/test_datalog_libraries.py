"""Functors in shared libraries: how they are called, and which libraries are loaded."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from loomlog.cli import commands
from support import needs

PLAIN = r"""
#include <stdint.h>
#include <stdio.h>
int64_t negated(int64_t a) { return -a; }
uint64_t halved(uint64_t a) { return a / 2; }
double mixed(double a, int64_t b, const char *c, double d) { return a * b + c[0] * d; }
int64_t many(int64_t a, int64_t b, int64_t c, int64_t d, double x, int64_t e, int64_t f, int64_t g, int64_t h) {
    return ((((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e) * 10 + f) * 10 + g) * 10 + h + x;
}
const char *joined(const char *a, const char *b) { static char out[64]; sprintf(out, "%s-%s", a, b); return out; }
const char *first_seen(const char *a) { static const char *kept; return kept ? kept : (kept = a); }
const char *null(void) { return 0; }
"""
# The methods are in the order of Soufflé's interfaces, and the compiler lays the classes out.
STATEFUL = r"""
#include <cstdint>
#include <initializer_list>
#include <string>
using Word = std::int64_t;
using Text = const std::string &;
struct Symbols {
    virtual ~Symbols() {}
    virtual void begin() = 0;
    virtual void end() = 0;
    virtual bool has(Text) = 0;
    virtual Word encode(Text) = 0;
    virtual Text decode(Word) = 0;
    virtual Word encode_unlocked(Text) = 0;
    virtual Text decode_unlocked(Word) = 0;
    virtual std::pair<Word, bool> add(Text) = 0;
};
struct Records {
    virtual ~Records() {}
    virtual void lanes(std::size_t) = 0;
    virtual Word pack(const Word *, std::size_t) = 0;
    virtual Word pack(const std::initializer_list<Word> &) = 0;
    virtual const Word *unpack(Word, std::size_t) = 0;
};
extern "C" {
Word doubled(Symbols *s, Records *, Word a) {
    std::string copy = s->decode(a);
    return s->encode(copy + s->decode_unlocked(a));
}
Word added(Symbols *s, Records *, Word a) {
    std::string text = s->decode(a) + "!";
    bool had = s->has(text);
    auto [symbol, is_new] = s->add(text);
    return s->encode_unlocked(s->decode(symbol) + (had ? " had" : "") + (is_new ? " new" : ""));
}
Word appended(Symbols *s, Records *r, Word list, Word item) {
    if (!list) return r->pack({item, 0});
    const Word *fields = r->unpack(list, 2);
    Word rest = appended(s, r, fields[1], item);
    for (Word n = 0; n < 5000; n++) r->pack({-n, item});  // so that the table moves
    Word changed[] = {fields[0], rest};
    return r->pack(changed, 2);
}
Word next_shape(Symbols *, Records *r, Word shape) {  // the tags are Box, Dot, Line
    const Word *fields = r->unpack(shape, 2);
    if (fields[0] == 1) return r->pack({2, 7});
    if (fields[0] == 2) return r->pack({0, r->pack({fields[1], 8})});
    return r->pack({1, r->pack(nullptr, 0)});
}
Word same(Symbols *, Records *, Word a) { return a; }
Word decoded(Symbols *s, Records *, Word a) { return s->decode(a).size(); }
Word unpacked(Symbols *, Records *r, Word a, Word arity) { return r->unpack(a, arity)[0]; }
Word listed(Symbols *s, Records *) { s->begin(); return 0; }
}
"""
NOISY = '#include <stdio.h>\n__attribute__((constructor)) void start(void) { fclose(fopen("loaded", "w")); }\n'
NARROW = "namespace souffle { static const int MAX_RAM_SIGNED = 1; } const void *kept = &souffle::MAX_RAM_SIGNED;"
NEGATED = ".functor negated(a: number): number .decl r(a: number) .output r r(@negated(3))."
TYPES = """.type List = [item: symbol, rest: List]  .type Colour = Red {} | Blue {}
.type Shape = Dot {} | Line {length: number} | Box {width: number, height: number}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    sources = {"functors": ("c", PLAIN), "lists": ("c++", STATEFUL), "noisy": ("c", NOISY + PLAIN)}
    sources["narrow"] = "c++", NARROW + 'extern "C" int negated(int a) { return -a; }'
    for name, (language, text) in sources.items():
        flags = ["-shared", "-fPIC", "-x", language, "-", "-o", folder / f"lib{name}.so"]
        needs.tool("clang++-22", *flags, given=text.encode())
    return folder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, built):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(built, "lib")


def datalog(text, flags="-L lib", status=0):
    Path("p.dl").write_text(text)
    result = CliRunner().invoke(commands, ["datalog", "p.dl", *shlex.split(flags)], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    assert Path("r.csv").exists() != bool(status)
    return result.stderr if status else Path("r.csv").read_text()


def in_own_process(text, *flags, **variables):
    Path("p.dl").write_text(text)
    command = [sys.executable, "-m", "loomlog", "datalog", "p.dl", *flags]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_plain_functors_take_and_give_each_primitive():
    text = f""".functor negated(a: number): number  .functor halved(a: unsigned): unsigned
    .functor mixed(a: float, b: number, c: symbol, d: float): float  .functor joined(a: symbol, b: symbol): symbol
    .functor many({"number, " * 4}float{", number" * 4}): number  .functor unused(): number
    .decl r(a: number, b: unsigned, c: float, d: symbol, e: number) .output r
    r(@negated({2**40}), @halved({2**64 - 2}), @mixed(1.5, -3, "A", 0.5), @joined("é", @joined("", "b")),
      @many(1, 2, 3, 4, 1.0, 5, 6, 7, 8))."""
    assert datalog(text) == f"{-(2**40)}\t{2**63 - 1}\t28\té--b\t12345679\n"


def test_a_library_may_keep_a_symbols_text():
    text = """.functor first_seen(a: symbol): symbol .decl n(a: number, b: symbol) .decl r(a: symbol) .output r
    n(0, @first_seen("kept")).  n(a + 1, @first_seen(to_string(a))) :- n(a, _), a < 20000.  r(b) :- n(_, b)."""
    assert datalog(text) == "kept\n"


@pytest.mark.parametrize("engine", ["native", "souffle"])
def test_stateful_functors_share_symbols_records_and_branches(engine):
    if engine == "souffle":
        needs.real_souffle()
    text = f"""{TYPES} .functor doubled(a: symbol): symbol stateful  .functor added(a: symbol): symbol stateful
    .functor appended(a: List, b: symbol): List stateful  .functor next_shape(a: Shape): Shape stateful
    .decl shape(a: Shape) .input shape .output shape  shape($Dot()).  shape(@next_shape(a)) :- shape(a).
    .decl r(a: symbol, b: symbol, c: symbol, d: List) .output r
    r(@doubled("longer than a short string"), @added("x"), @added("y"), @appended(["y!", ["b", nil]], "c"))."""
    Path("shape.facts").write_text("$Dot\n")
    found = datalog(text, f"-L lib -l lists --engine {engine}")
    assert found == f"{'longer than a short string' * 2}\tx! new\ty! had\t[y!, [b, [c, nil]]]\n"
    assert Path("shape.csv").read_text() == "$Box(7, 8)\n$Dot\n$Line(7)\n"


@pytest.mark.parametrize(
    ("functor", "result", "call", "cause"),
    [
        ("null(): symbol", "symbol", "null()", "returned a null pointer"),
        ("same(a: number): symbol stateful", "symbol", "same(99)", "returned 99"),
        ("same(a: number): List stateful", "List", "same(1)", "returned 1"),
        ("same(a: number): Shape stateful", "Shape", "same(0)", "returned 0"),
        ("same(a: number): Colour stateful", "Colour", "same(2)", "returned 2"),
        ("decoded(a: number): number stateful", "number", "decoded(-1)", "decoded -1"),
        ("unpacked(a: number, b: number): number stateful", "number", "unpacked(0, 2)", "unpacked 0"),
        ("unpacked(a: number, b: number): number stateful", "number", "unpacked(1, 99)", "a record of 99 fields"),
    ],
)
def test_a_value_that_is_none_of_the_engines_is_a_fault(functor, result, call, cause):
    text = f"{TYPES}.functor {functor} .decl r(a: {result}) .output r\nr(@{call})."
    error = datalog(text, "-L lib -l functors -l lists", status=1)
    assert cause in error and f"calls `@{call.partition('(')[0]}`" in error and "p.dl:4:1" in error


def test_listing_the_symbols_ends_the_run():
    text = ".functor listed(): number stateful .decl r(a: number) .output r r(@listed())."
    done = in_own_process(text, "-Llib", "-llists")
    assert done.returncode == 1 and "lists all symbols" in done.stderr and not Path("r.csv").exists()


def test_python_comes_before_a_library():
    Path("f.py").write_text("halved = 3\ndef negated(a):\n    return 10 * a\n")
    text = f"{NEGATED} .functor halved(a: unsigned): unsigned r(as(@halved(8), number))."
    assert datalog(text, "-L lib --functors f.py") == "4\n30\n"


def test_all_that_cannot_be_called_is_reported_before_any_input_is_read():
    text = f"""{TYPES}{NEGATED} .input r .functor one(): number .functor two(): number .functor halved(a: List): number
    .functor many({", ".join(["float"] * 9)}): number  r(@one() + @two() + @halved(nil) + @many({"1.0, " * 8}1.0))."""
    error = datalog(text, status=1)
    assert all(part in error for part in ("for `@one`", "for `@two`", "lib/libfunctors.so", "`stateful`", "8 floats"))
    assert "for `@negated`" not in error and "r.facts" not in error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-L lib -l absent", "there is no lib/libabsent.so"),
        ("-L nowhere", "there is no nowhere/libfunctors.so"),
        ("-L lib -l narrow", "built for 32-bit words"),
        ("-l broken", "cannot load libbroken.so"),
    ],
)
def test_a_library_that_cannot_be_used(flags, message):
    Path("libbroken.so").write_text("not a library" * 9)
    assert message in datalog(NEGATED, flags, status=1)


def test_a_library_is_not_overwritten():
    text = NEGATED + '.output r(filename="lib/libfunctors.so")'
    assert "which is an input" in datalog(text, status=1)


@pytest.mark.parametrize(
    ("pragmas", "flags", "advice"),
    [
        ("", "", "load it with `-L .`"),
        ('.pragma "libraries" "noisy" .pragma "library-dir" "lib"', "", "load it with `-L lib`"),
        ('.pragma "libraries" "noisy" .pragma "library-dir" "lib"', "-L empty", "load it with `-L lib`"),
        ('.pragma "libraries" "./libfunctors.so"', "-L empty", "cannot find the library"),
    ],
)
def test_neither_a_program_nor_its_folder_gets_a_library_loaded(pragmas, flags, advice):
    shutil.copy("lib/libnoisy.so", "libfunctors.so")
    assert advice in datalog(f"{pragmas} {NEGATED}", flags, status=1)
    assert not Path("loaded").exists()


@pytest.mark.parametrize(
    ("pragma", "flags"),
    [("", "-L ."), ("", "-l functors"), ("", "-l lib/libnoisy.so"), ('.pragma "libraries" "noisy"', "-L empty -L lib")],
)
def test_the_command_line_does(pragma, flags):
    shutil.copy("lib/libnoisy.so", "libfunctors.so")
    assert datalog(f"{pragma} {NEGATED}", flags) == "-3\n"
    assert Path("loaded").exists()


def test_the_loaders_path_gives_the_default_library_but_not_the_c_library_behind_it():
    text = f"{NEGATED} .functor labs(a: number): number r(@labs(-1))."
    error = in_own_process(text, LD_LIBRARY_PATH=str(Path("lib").absolute())).stderr
    assert "for `@labs`" in error and "for `@negated`" not in error
