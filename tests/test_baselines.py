"""Findings that are accepted in a file, so that only new ones fail."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

from support.asking import loomlog
from support.needs import PROJECT
from support.variants import compile_variants

WRITE = "check cache --write-baseline base.json"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, written):
    (tmp_path / "one").mkdir()
    monkeypatch.chdir(tmp_path / "one")
    shutil.copy(written, "base.json")
    compile_variants("x", "x", "xy")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("first")):
        compile_variants("x", "x", "xy")
        assert loomlog(WRITE).stdout.endswith("wrote 2 entries to base.json, for 4 findings: 2 added, 0 removed\n")
        return Path("base.json").absolute()


def new(flags="", status=1):
    printed = loomlog(f"check cache --baseline base.json --format json {flags}", status).stdout
    return [each.get("source_text", each["code"]) for each in json.loads(printed)["diagnostics"]]


def entries():
    return json.loads(Path("base.json").read_text())["accepted"]


def edit(**keys):
    Path("base.json").write_text(json.dumps({"loomlog_baseline": 1, "accepted": [each | keys for each in entries()]}))


def test_another_checkout_with_moved_lines_and_more_variants(tmp_path, monkeypatch):
    text = Path("base.json").read_text()
    assert [(each["file"], each["source_text"]) for each in entries()] == [
        ("src/k.py", "x = load(a)"),
        ("src/k.py", "y = load(b)"),
    ]
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "two"))
    compile_variants("y", "x", "yx", "x", above=5)
    result = loomlog(f"check {tmp_path}/two/cache --baseline base.json")
    assert result.output == "no errors in 4 files\n5 findings accepted by base.json\n"
    loomlog(WRITE)
    assert Path("base.json").read_text() == text


def test_what_is_new():
    compile_variants("x", "z", above=1)
    assert new() == ["z = load(c)"]
    summary = loomlog("check cache --baseline base.json", 1).stdout
    assert summary == "1 error in 2 files\n1 finding accepted by base.json; 1 entry of it no longer occurs\n"
    assert len(loomlog("check cache --baseline base.json --format csv", 1).stdout.splitlines()) == 2
    compile_variants("xy", "xyx")
    assert new() == ["x = load(a)"]
    compile_variants("x", name="other")
    assert new() == ["x = load(a)"]
    edit(function="o*")
    assert new(status=0) == []
    edit(file="elsewhere/k.py")
    assert new() == ["x = load(a)"]
    edit(file="src/k.py", severity="warning")
    assert new() == ["x = load(a)"]


def test_instances_of_a_template_are_variants():
    compile_variants("x", name="_Z1kILi64EEvPf")
    loomlog(WRITE)
    compile_variants("x", name="_Z1kILi128EEvPf")
    assert new(status=0) == []


def test_without_the_source_the_findings_are_counted():
    compile_variants("zz", "xyz")
    shutil.rmtree("src")
    assert new() == ["missing-wait"]
    Path("base.json").unlink()
    loomlog(WRITE)
    assert [each["file"] for each in entries()] == ["*/k.py"] * 3


def test_an_input_that_is_given_twice():
    assert new("cache", 0) == []


def test_mlir_is_known_by_its_file_and_its_text():
    shutil.copytree(PROJECT / "examples", "in")
    line, text = "check in/scale.mlir --rules in/rules/serial_by_aliasing.dl", Path("in/scale.mlir").read_text()
    loomlog(f"{line} --write-baseline base.json")
    for status, edited in [(0, f"// more\n{text}"), (1, text.replace("%source", "%other"))]:
        Path("in/scale.mlir").write_text(edited)
        loomlog(f"{line} --baseline base.json --fail-on warning", status)


def test_rewriting_keeps_reasons_and_what_was_not_looked_for():
    edit(reason="Kowalski: naïve")
    compile_variants("xz")
    assert "no longer" not in loomlog("check cache --baseline base.json --ignore missing-wait").stdout
    assert "0 added, 0 removed" in loomlog(f"{WRITE} --select spill").stdout
    assert "1 added, 1 removed" in loomlog(WRITE).stdout
    assert [(each["source_text"][0], each.get("reason")) for each in entries()] == [
        ("x", "Kowalski: naïve"),
        ("z", None),
    ]


def test_a_refusal_is_never_accepted_and_removes_nothing():
    before = entries()
    compile_variants("x")
    Path("cache/bad.s").write_text("???")
    for flags, status in [("", 1), ("--ignore syntax", 0)]:
        assert "none is removed while an input is refused" in loomlog(f"{WRITE} {flags}", status).stdout
        assert entries() == before
    edit(file="*", function="*", code="syntax", statement="???")
    assert "syntax" in new()


def test_a_baseline_as_an_editor_on_windows_saves_it():
    Path("base.json").write_bytes(b"\xef\xbb\xbf" + Path("base.json").read_bytes().replace(b"\n", b"\r\n"))
    assert new(status=0) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{\n<<<<<<< HEAD\n", "base.json:2:1"),
        ('{"kernels": []}', "is not a baseline"),
        ('{"loomlog_baseline": 2}', "of version 2"),
        ('{"loomlog_baseline": 1}', "has no list"),
        ('{"loomlog_baseline": 1, "accepted": [{"file": "k"}]}', "entry 1 of the baseline base.json has no `severity`"),
        ('{"loomlog_baseline": 1, "accepted": [{"file": 1}]}', "needs a string for `file`"),
    ],
)
def test_another_file_is_neither_read_nor_overwritten(text, cause):
    Path("base.json").write_text(text)
    assert cause in loomlog("check cache --baseline base.json", 1).stderr
    assert cause in loomlog(WRITE, 1).stderr and Path("base.json").read_text() == text


def test_wrong_usage():
    assert "there is no baseline absent.json" in loomlog("check cache --baseline absent.json", 1).stderr
    assert "only one of" in loomlog(f"{WRITE} --baseline base.json", 2).stderr
