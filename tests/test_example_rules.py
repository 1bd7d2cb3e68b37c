"""The checks in `examples/rules/` against the inputs beside them."""

import re
import shutil

import pytest

from support.asking import loomlog
from support.needs import PROJECT, share

PACK = PROJECT / "examples/rules"
SUFFIXES = {"mlir": ".mlir", "llvm": ".ll", "asm": ".s"}


@pytest.mark.parametrize(
    "flags", share([pytest.param(f"--rules {PACK}", id="all ten"), pytest.param("", id="its own check")], 2)
)
def test_each_input_has_its_own_findings_and_no_others(flags):
    result = loomlog(f"test {PACK} {flags}")
    inputs = [path for path in PACK.iterdir() if path.suffix in SUFFIXES.values()]
    assert (result.stdout, result.stderr) == (f"{len(inputs)} files passed\n", "")


@pytest.mark.parametrize("check", sorted(PACK.glob("*.dl")), ids=lambda path: path.stem)
def test_each_check_finds_something_in_each_of_its_languages(check):
    languages = re.findall(r'\.pragma "language" "(\w+)"', check.read_text())
    assert languages
    for language in languages:
        assert "expected-warning" in check.with_suffix(SUFFIXES[language]).read_text()


@pytest.mark.parametrize("name", ["invariant_load", "nested_atomic"])
def test_the_shortest_checks_take_ten_lines(name):
    assert len((PACK / f"{name}.dl").read_text().splitlines()) <= 10


@pytest.mark.parametrize(("depth", "complaint"), [(1, "nothing expects warning[nested-atomic]"), (3, "2 loops deep")])
def test_a_broken_check_fails(tmp_path, depth, complaint):
    shutil.copy(PACK / "nested_atomic.mlir", tmp_path)
    rules = (PACK / "nested_atomic.dl").read_text()
    (tmp_path / "nested_atomic.dl").write_text(rules.replace("depth >= 2", f"depth >= {depth}"))
    result = loomlog(f"test {tmp_path}", status=1)
    assert result.stdout == "1 of 1 file failed\n" and complaint in result.stderr
