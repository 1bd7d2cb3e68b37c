"""`fmt` in place loses nothing that the printer drops."""

from pathlib import Path

import pytest

from support.asking import VIEWS, loomlog

EMPTY = "func.func @f() {\n  return\n}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_attributes(text):
    return EMPTY.replace("() {", f"() attributes {{{text}}} {{")


@pytest.mark.parametrize(
    ("text", "flags", "what", "place"),
    [
        (f"// licence\n{EMPTY}", "", "this comment", "1:1"),
        (f"{EMPTY} // last", "", "this comment", "4:2"),
        (EMPTY.replace("return", 'return {a = "\\"//"} // why'), "", "this comment", "2:23"),
        ("func.func private @f(memref< // rows\n 4xf32>)", "", "this comment", "1:30"),
        (EMPTY.replace("return", 'return loc ("a.py":1:2)'), "", "this location", "2:10"),
        ('func.func @f(%a: i1 loc("a")) { return }', "--generic", "this location", "1:21"),
        (with_attributes('a = loc("a")'), "", "this location", "1:32"),
        (f"{EMPTY}{{-# external_resources: {{}} #-}}", "", "this metadata section", "4:1"),
        (f"!unused = i32\n{EMPTY}", "", "this alias", "1:1"),
        (f"{EMPTY}// -----\n", "", "add `--split-input-file`", "4:1"),
        (f"{EMPTY}// -----\n// only this\n", "--split-input-file", "this comment", "5:1"),
        ("func.func @f(%c: i1) {\nscf.if %c {\nscf.yield {mine}\n}\nreturn\n}", "", "the attribute `mine`", "3:1"),
    ],
)
def test_a_loss_is_refused_at_its_place(text, flags, what, place):
    Path("k.mlir").write_text(text)
    Path("link").symlink_to("k.mlir")
    said = loomlog(f"fmt k.mlir -o link {flags}", status=1).stderr
    assert what in said and f"k.mlir:{place}\n" in said and "\nhelp: " in said
    assert Path("k.mlir").read_text() == text
    loomlog(f"fmt k.mlir -o other.mlir {flags}")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (VIEWS, ""),
        (VIEWS, "--generic"),
        (with_attributes('url = "http://a loc(b) {-#", loc = 1, b = #my.link<http://a;~>').replace("@f", "@loc"), ""),
        (with_attributes("a = affine_map<(i) -> (i + 1)>"), ""),
        (f"//--- first.mlir\n{EMPTY}  // ----- \n{EMPTY}", "--split-input-file"),
    ],
)
def test_what_loses_nothing_is_rewritten_again_and_again(text, flags):
    Path("k.mlir").write_text(text)
    printed = loomlog(f"fmt k.mlir {flags}").stdout
    for _ in range(2):
        loomlog(f"fmt k.mlir -o k.mlir {flags}")
        assert Path("k.mlir").read_text() == printed != text


def test_lower_in_place_drops_no_host_code():
    text = "gpu.module @m { gpu.func @k() kernel { gpu.return } }\n" + EMPTY
    Path("k.mlir").write_text(text)
    said = loomlog("lower k.mlir -o k.mlir", status=1).stderr
    assert "would drop this host code" in said and "k.mlir:2:1\n" in said and Path("k.mlir").read_text() == text
    loomlog("lower k.mlir -o other.mlir")
    loomlog("lower other.mlir -o other.mlir")
