"""A fact folder has the relations of one input, and all that the user put there."""

import shutil
from pathlib import Path

import pytest
from test_stored import unpack

from support.asking import loomlog
from support.needs import PROJECT


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PROJECT / "examples/accumulate.ll", "k.ll")
    Path("k.s").write_text("k:\ns_endpgm\n")
    Path("out").mkdir()


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def assert_refused(line, words):
    before = contents("out")
    assert words in loomlog(line, status=1).stderr
    assert contents("out") == before


@pytest.mark.parametrize("second", ["k.s", "k.ll --level machine"])
def test_an_earlier_inputs_relations_go_and_the_users_stay(second):
    own = {"mine.facts": b"1\n", "notes.txt": b"a", "opcode_loop.facts": b"named as a relation of MLIR\n"}
    for name, data in own.items():
        Path("out", name).write_bytes(data)
    loomlog("facts k.ll -o out")
    loomlog(f"facts {second} -o out")
    loomlog(f"facts {second} -o fresh")
    assert contents("out") == contents("fresh") | own


def test_a_relation_that_was_edited_is_not_deleted():
    loomlog("facts k.ll -o out")
    Path("out/intrinsic_pure.facts").write_text("mine\n")
    assert_refused("facts k.s -o out", "out/intrinsic_pure.facts is a relation of an earlier input, changed")


def test_a_file_of_the_users_is_not_replaced():
    Path("out/block.facts").write_text("mine\n")
    for path in ("out", "missing/../out"):
        assert_refused(f"facts k.s -o {path}", "out/block.facts is a relation that would be replaced")


def test_a_folder_of_an_earlier_release():
    unpack("accumulate-0.2.facts.json", Path("out"))
    Path("out/mine.facts").write_text("1\n")
    assert_refused("facts k.s -o out", "of another language or level")
    loomlog("facts k.ll -o out")
    loomlog("facts k.s -o out")
    loomlog("facts k.s -o fresh")
    assert contents("out") == contents("fresh") | {"mine.facts": b"1\n"}


def test_nothing_goes_unless_all_is_written():
    loomlog("facts k.ll -o out")
    Path("out/instruction_wait.facts").mkdir()
    assert_refused("facts k.s -o out", "cannot write out/instruction_wait.facts")


def test_an_input_in_the_folder_is_not_replaced():
    loomlog("facts k.s -o out")
    shutil.copy("k.s", "out/opcode.facts")
    assert_refused("facts out/opcode.facts --lang asm -o out", "it is an input")


def test_names_that_differ_stay_different():
    Path("k.mlir").write_text('func.func @"a\\09" () { return }\nfunc.func @"a\\\\09" () { return }')
    loomlog("facts k.mlir -o out")
    names = {line.split("\t")[1] for line in Path("out/function.facts").read_text().splitlines()}
    assert names == {"a\\09", "a\\5C09"}
