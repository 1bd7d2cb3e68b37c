"""What a release wrote must open in every later one. These inputs are never regenerated."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from loomlog.backend.analysis import BUNDLED, programs_for
from loomlog.cli import commands
from support.driver import ENGINES, Program, as_lists, build
from support.needs import share

STORED = Path(__file__).parent / "inputs/stored"


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("name", ["smooth-0.1.mlir", "smooth-0.2-optimized.mlir"])
def test_a_lowered_graph(name, on):
    text = (STORED / name).read_text()
    assert as_lists(Program(text).run([3, 6, 9, 0], [0, 0], on=on)) == {
        "arg0": [3, 6, 9, 0],
        "arg1": [6, 5],
        "result0": 6,
    }
    assert build(text).startswith(b"\x7fELF")


def test_a_lowered_kernel():
    text = (STORED / "reduce-0.2.mlir").read_text()
    assert Program(text).run(range(300), [0, 0], on="cpu", grid=(2, 1, 1))["arg1"].tolist() == [32640, 12210]
    assert build(text).startswith(b"\x7fELF")


def test_lowered_tables_of_integers_with_padding():
    program = Program((STORED / "tables-0.2.mlir").read_text())
    for at in (0, 1, 50, 102, 103):
        assert as_lists(program.run(at)) == {"result0": at % 3 == 0, "result1": at * 1001 - 50000}


def unpack(name, folder):
    for file, text in json.loads((STORED / name).read_text()).items():
        (folder / file).write_text(text)


def test_a_fact_folder_of_llvm_ir(tmp_path):
    unpack("accumulate-0.2.facts.json", tmp_path)
    for entry in ("llvm/opt", "llvm/build"):
        line = ["datalog", str(BUNDLED / f"{entry}.dl"), "-F", str(tmp_path), "-D", str(tmp_path)]
        assert CliRunner().invoke(commands, line).exit_code == 0
    assert len((tmp_path / "replace_load.csv").read_text().splitlines()) == 1


def test_a_fact_folder(tmp_path):
    unpack("smooth-0.1.facts.json", tmp_path)
    (tmp_path / "ask.dl").write_text(""".include "analysis/partitions.dl"
        .decl together(a: symbol, b: symbol)  .output together
        together(a, b) :- partition(x, p), partition(y, p), x < y, value_name(x, a), value_name(y, b).""")
    folders = ["-I", str(BUNDLED), "-F", str(tmp_path), "-D", str(tmp_path)]
    assert CliRunner().invoke(commands, ["datalog", str(tmp_path / "ask.dl"), *folders]).exit_code == 0
    assert (tmp_path / "together.csv").read_text() == "%samples\t%smooth\n"
    for entry in share((name for name in programs_for("mlir") if "/" not in name), 3):
        assert CliRunner().invoke(commands, ["datalog", str(BUNDLED / f"{entry}.dl"), *folders]).exit_code == 0
