"""Macros mean what they mean in C, though pcpp sees only some lines, and a stored expansion is never out of date."""

import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from random import Random

import pytest

from loomlog.datalog.language import preprocessor
from loomlog.datalog.language.lexer import Lexer, scan
from loomlog.datalog.parse_cache import parse_lazily
from loomlog.datalog.printer import print_program
from loomlog.diagnostics import LoomlogError, Source
from loomlog.files import Clash, guarded, note_output, read_source
from support.macro_texts import PRELUDE, lines, macro_text
from support.needs import tool


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOOMLOG_CACHE", str(tmp_path / "cache"))


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def tokens(path="main.dl"):
    return Lexer((), ()).tokens(read_source(path))[:-1]


def assert_as_clang(path="main.dl"):
    expected = tool("clang-22", "-E", "-P", "-w", "-undef", "-x", "c", path).decode()
    assert [token.text for token in tokens(path)] == [token.text for token in scan(Source("", expected))]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_random_texts_expand_as_in_c_and_keep_their_lines(line_end):
    write({"main.dl": "".join(macro_text(seed + 100 * len(line_end)) for seed in range(50)).replace("\n", line_end)})
    assert_as_clang()
    found = tokens()
    numbers = [found[at + 2] for at, token in enumerate(found) if token.text == "at"]
    assert len(numbers) > 20 and all(token.span.position[0] == int(token.text) for token in numbers)


@pytest.mark.parametrize(
    "text",
    [
        "#define F(x) [x]\nF\n\n// why\n/* not */ (1)\nF\ng(2)",
        "#define F(x) [x]\nF((a,\n#if 0\n)\n#endif\nb)\n)\nc",
        "#define F(x, y) y x\n#define OPEN F(\nOPEN\na,\nb\n)\nc",
        "#define N 1\n/*\n#define N 2\n*/ N\n// #undef N\nN",
        "a(__COUNTER__).\nb.\na(__COUNTER__).",
        '#define G\n#include "guarded.dl"\n#undef G\n#include "guarded.dl"\n#undef G\n#include "guarded.dl"',
        '#define N 1\n"a\\\nN" N',
    ],
)
def test_a_call_or_a_comment_may_reach_over_lines(text):
    write({"main.dl": f"#\n{text}", "guarded.dl": "#ifndef G\n#define G\ng.\n#endif\n"})
    assert_as_clang()


def test_a_file_that_is_included_twice_has_its_lines_each_time():
    write({"main.dl": '#include "part.dl"\n#include "part.dl"\n\n  c', "part.dl": "a\n /* x\n*/b\n"})
    assert [str(token.span) for token in tokens()] == ["part.dl:1:1", "part.dl:3:1"] * 2 + ["main.dl:4:3"]


PROGRAM = {
    "p/main.dl": '.decl a(x: number)\n#include "part.dl"\n',
    "late/part.dl": "#ifndef N\n#define N 1\n#endif\na(N).\n",
}


def lazily(macros=(), folders=("early", "late"), main="p/main.dl"):
    return parse_lazily(read_source(main), [*map(Path, folders)], macros)


def fact(*arguments):
    return [*print_program(lazily(*arguments))][-1]


def texts(program):
    return [source.text for source in program.sources]


def test_a_warm_start_loads_neither_the_preprocessor_nor_the_parser():
    write(PROGRAM)
    script = """if True:
        import sys
        from pathlib import Path
        from loomlog.datalog.parse_cache import parse_lazily
        from loomlog.files import read_source
        print([each.text for each in parse_lazily(read_source("p/main.dl"), [Path("early"), Path("late")]).sources])
        print([name for name in ("pcpp", "loomlog.datalog.parser") if name in sys.modules])"""
    expected = f"{texts(lazily())}\n[]\n"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == expected


def test_whatever_changes_the_expansion_is_noticed():
    write(PROGRAM)
    assert (fact(), fact(["N=2"]), fact()) == ("a(1).", "a(2).", "a(1).")
    before = Path("late/part.dl").stat()
    write({"late/part.dl": PROGRAM["late/part.dl"].replace("1", "3")})
    os.utime("late/part.dl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fact() == "a(3)."
    write({"early/part.dl": "a(4)."})
    assert (fact(), fact((), ("late", "early"))) == ("a(4).", "a(3).")
    write({"p/part.dl": "a(5)."})
    assert fact() == "a(5)."
    write({"p/main.dl": PROGRAM["p/main.dl"] + "a(6)."})
    assert fact() == "a(6)."
    for name in ("p", "early", "late"):
        Path(name, "part.dl").unlink()
    with pytest.raises(LoomlogError, match=r"p/main\.dl:2:1: .*'part\.dl' not found"):
        lazily()


def test_after_each_edit_the_expansion_is_that_of_an_empty_cache():
    random, names = Random(0), ["one.dl", "two.dl", "one.dl", "three.dl"]
    write({"main.dl": PRELUDE + "".join(f'#include "{name}"\n' for name in names)})
    files = {name: [lines(random) for _ in range(5)] for name in names}
    for _ in range(30):
        edited = files[random.choice(names)]
        edited[random.randrange(5)] = random.choice([lines(random), lines(random), "\n", "__COUNTER__\n#undef Z\n"])
        write({name: "".join(parts) for name, parts in files.items()})
        (uncached := Lexer((), ())).segments(read_source("main.dl"))
        assert texts(lazily(main="main.dl")) == texts(uncached)


@pytest.mark.parametrize(
    ("before", "after", "last"),
    [("#define N 1", "#define N 2", "N"), ("#undef M", "#undef N", "N"), ("__COUNTER__", "a", "__COUNTER__")],
)
def test_an_edit_reaches_the_lines_that_are_as_they_were(before, after, last):
    found = []
    for line in (before, after):
        write({"main.dl": f"#define N 0\n{line}\n#define END\n{last}"})
        found.append(lazily(main="main.dl").sources[-1].text.split()[-1])
    assert found[0] != found[1] == tokens()[-1].text


def test_the_texts_of_the_sources_identify_the_program_wherever_it_is():
    write(PROGRAM)
    for name in ("p", "late"):
        shutil.copytree(name, f"copy/{name}")
    copy = lazily((), ["copy/late"], "copy/p/main.dl")
    assert texts(lazily()) == texts(copy) != texts(lazily(["N=2"]))
    assert str(copy.rules[0].span) == "copy/late/part.dl:4:1"


def test_outputs_keep_off_exactly_the_files_that_are_included_now(monkeypatch):
    write({**PROGRAM, "late/part.dl": '#include "inner.dl"\n', "late/inner.dl": "a(1)."})
    lazily()
    with monkeypatch.context() as patch, guarded():
        patch.delattr(preprocessor, "preprocess")
        lazily()
        with pytest.raises(Clash):
            note_output("late/inner.dl")
    write(PROGRAM)
    with guarded():
        lazily()
        note_output("late/inner.dl")


def test_a_file_that_has_become_unreadable_is_refused_at_its_directive():
    write(PROGRAM)
    lazily()
    Path("late/part.dl").write_bytes(b"\xff")
    with pytest.raises(LoomlogError, match=r"p/main\.dl:2:1: .*late/part\.dl is not UTF-8"):
        lazily()


def test_an_included_pipe_is_read_once():
    write(PROGRAM)
    os.mkfifo("p/part.dl")
    for text in ("a(7).", "a(8)."):
        threading.Thread(target=Path("p/part.dl").write_text, args=[text], daemon=True).start()
        assert fact() == text


def test_the_date_is_not_kept(monkeypatch):
    write({"p/main.dl": ".decl a(x: symbol) a(__DATE__).\n#"})
    for year in (2001, 2002):
        monkeypatch.setattr(time, "localtime", lambda year=year: time.struct_time((year, 1, 1, 0, 0, 0, 0, 1, 0)))
        assert str(year) in fact()
