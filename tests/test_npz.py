"""Damaged `.npz` files, and a run that saves into the file that it read."""

import io
import os
import zipfile
from pathlib import Path
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner

from loomlog.cli import commands
from loomlog.diagnostics import LoomlogError
from loomlog.running.arguments import Arguments
from loomlog.running.arrays import load_arguments
from support.driver import Program
from support.needs import PROJECT


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copying(type, shape="?", place="1"):
    """Copies one element of argument 0 to argument 1, and returns it."""
    memory = f"memref<{shape}x{type}>"
    return f"""func.func @f(%a: {memory}, %b: {memory}) -> {type} {{
      %x = affine.load %a[{place}] : {memory}
      affine.store %x, %b[{place}] : {memory}
      return %x : {type}
    }}"""


def run(text, *flags, status=0):
    done = CliRunner().invoke(commands, ["run", "-", "--in", "d.npz", *flags], input=text, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stderr


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def archive(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as file:
        for name, data in members.items():
            file.writestr(zipfile.ZipInfo(name), data, compression)
    return stream.getvalue()


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_damage_anywhere_is_an_error_of_the_file_or_changes_nothing(compression):
    arrays = [np.arange(3, dtype="f4"), np.ones(2, "f4")]
    whole = archive({f"arg{k}.npy": npy(array) for k, array in enumerate(arrays)}, compression)
    interface, random = Program(copying("f32")).interface, Random(0)
    flipped = [
        whole[:at] + bytes([byte ^ flip]) + whole[at + 1 :]
        for at, byte in enumerate(whole)
        for flip in (0xFF, 1 << random.randrange(8))
    ]
    for data in [*flipped, *(whole[:end] for end in range(len(whole)))]:
        Path("d.npz").write_bytes(data)
        try:
            load_arguments("d.npz", arguments := Arguments(interface), ())
            found = [bytes(buffer.data) for buffer in arguments.buffers.values()]
        except LoomlogError as error:
            found = error.diagnostic.code
        assert found in ("file", [array.tobytes() for array in arrays])


def with_header(descr="'<f4'", shape="(2,)", data=bytes(8)):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return archive({"arg0.npy": b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + data})


DAMAGED = {
    **{shape: with_header(shape=shape) for shape in ("(3,)", "(1,)", "(-2,)", "(2,", "(2.0,)", "2", "(True, 2)")},
    **{f"{count} elements": with_header(shape=f"({count},)") for count in (2**31, 2**50, 2**63, 10**30)},
    **{descr: with_header(descr) for descr in ("'<f3'", "'O'", "[1]", "()", "'\\x'", "'<U99999999999'")},
    "a product that wraps": with_header(shape=f"({2**63 - 1}, {2**63 - 1}, 2)"),
    "elements of no size": with_header("'<U0'", f"({2**50},)", b""),
    "no characters": with_header("'<U1'", data=b"\xff" * 8),
    "no array": archive({"arg0.npy": b"1, 2, 3"}),
    "no archive": npy(np.zeros(2)),
    "empty": b"",
    "an unclosed shape": (PROJECT / "tests/inputs/faults/npz-bad-header.npz").read_bytes(),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_array_is_an_error_of_the_file(damage):
    Path("d.npz").write_bytes(DAMAGED[damage])
    assert run(copying("f32"), "--out", "d.npz", status=1).startswith("error[file]: cannot read d.npz as arrays: ")
    assert Path("d.npz").read_bytes() == DAMAGED[damage]


def members(path="d.npz"):
    with zipfile.ZipFile(path) as file:
        return {each.filename: (file.read(each), each.compress_type) for each in file.infolist()}, file.comment


@pytest.mark.parametrize("out", ["d.npz", "./folder/../d.npz", "symbolic.npz", "hard.npz"])
def test_an_update_leaves_all_else_as_it_was(out):
    np.savez_compressed("d.npz", arg0=[0.1, 0.5], notes=np.array([{"a": 1}]), arg1=[0.1, 0.2], result0=7, result1=8)
    with zipfile.ZipFile("d.npz", "a") as file:
        file.writestr("README", "kept")
        file.comment = b"also kept"
    Path("folder").mkdir()
    Path("symbolic.npz").symlink_to("d.npz")
    os.link("d.npz", "hard.npz")
    (before, comment) = members()
    run(copying("f32"), "--out", out)
    changed = {"arg1.npy": npy([0.1, 0.5]), "result0.npy": npy(np.float32(0.5))}
    assert members(out) == (before | {name: (data, zipfile.ZIP_DEFLATED) for name, data in changed.items()}, comment)


def test_another_file_gets_the_run_alone():
    np.savez("d.npz", arg0=[0.1, 0.5], arg1=[0.1, 0.2], notes=1)
    np.savez("e.npz", older=1)
    run(copying("f32"), "--out", "e.npz")
    assert {key: array.dtype for key, array in np.load("e.npz").items()} == dict.fromkeys(
        ["arg0", "arg1", "result0"], np.float32
    )


SIGNALLING, WIDENED = np.array([0, 0xFFA0_0001], "u4").view("f4"), np.array([0, 0xFFF4_0000_2000_0000], "u8").view("f8")


@pytest.mark.parametrize(
    ("type", "written", "before", "after"),
    [
        ("f16", 0.25, np.array([0.1, 0.2], ">f8"), np.array([0.1, 0.25], ">f8")),
        ("bf16", 3, np.array([0.1, 0.2], "f4"), np.array([0.1, 3], "f4")),
        ("f64", 0.5, np.array([1, 2], "f2"), np.array([1, 0.5], "f2")),
        ("f64", 0.1, np.array([1, 2], "f2"), np.array([1, 0.1])),
        ("f32", -0.0, np.array([0.1, 0]), np.array([0.1, -0.0])),
        ("f32", SIGNALLING[1], np.zeros(2), WIDENED),
        ("f32", 5, np.array([2**60 + 1, 2]), np.array([2**60 + 1, 5])),
        ("f32", -0.0, np.array([1, 2]), np.array([1, -0.0], "f4")),
        ("f32", 0.5, np.array([2**24 + 1, 2]), np.array([2**24 + 1, 0.5])),
        ("i8", -56, np.array([255, 0], "u1"), np.array([255, 200], "u1")),
        ("i8", -3, np.array([255, 0]), np.array([255, -3])),
        ("i32", 300, np.array([1, 2], "i1"), np.array([1, 300], "i4")),
        ("i32", -1, np.array([1, 2], "u1"), np.array([1, -1], "i4")),
        ("i32", 1, np.array([True, False]), np.array([True, True])),
        ("i32", 2, np.array([True, False]), np.array([1, 2], "i4")),
        ("i64", 2**53 + 1, np.array([1.0, 2.0]), np.array([1, 2**53 + 1])),
        ("i1", True, np.array([0, 0], "i2"), np.array([0, 1], "i2")),
        ("i128", "7", np.array([1, 2]), np.array([1, 7])),
        ("i128", str(2**70), np.array([1, 2]), np.array(["1", str(2**70)])),
        ("i128", "123456", np.array(["0x10", "2"]), np.array(["0x10", "123456"])),
    ],
)
def test_a_changed_array_keeps_its_dtype_if_that_holds_the_new_values(type, written, before, after):
    np.savez("d.npz", arg0=np.array([written, written]), arg1=before)
    run(copying(type), "--out", "d.npz")
    assert members()[0]["arg1.npy"][0] == npy(after)


@pytest.mark.parametrize("on", ["simulator", "cpu"])
@pytest.mark.parametrize(
    ("type", "shape", "place", "given", "changed"),
    [
        ("f32", "2x3", "1, 0", np.asfortranarray(np.full((2, 3), 0.1)), np.s_[1, 0]),
        ("f32", "2x3", "1, 0", np.full(6, 0.1), np.s_[3]),
        ("f32", "1", "0", np.array(0.1), np.s_[...]),
        ("f32", "1", "0", np.full((1, 1), 0.1), np.s_[...]),
        ("vector<2x3xf32>", "2", "1", np.full((2, 2, 3), 0.1), np.s_[1]),
    ],
)
def test_a_changed_array_keeps_its_shape_and_order(type, shape, place, given, changed, on):
    np.savez("d.npz", arg0=np.ones_like(given), arg1=given)
    run(copying(type, shape, place), "--out", "d.npz", "--on", on)
    expected = given.copy(order="K")
    expected[changed] = 1
    assert members()[0]["arg1.npy"][0] == npy(expected)


def test_an_update_that_would_lose_a_value_is_refused():
    np.savez("d.npz", arg0=[0.5, 0.5], arg1=[2**60 + 1, 2])
    before = Path("d.npz").read_bytes()
    assert "no dtype holds both" in run(copying("f32"), "--out", "d.npz", status=1)
    assert Path("d.npz").read_bytes() == before


def test_an_array_that_a_flag_overrides_is_replaced_only_if_the_run_writes_it():
    np.savez("d.npz", arg0=[0.1], arg1=[0.2])
    run(copying("f32"), "--memref", "0=1,2", "--memref", "1=3,4", "--out", "d.npz")
    assert {key: array.tolist() for key, array in np.load("d.npz").items()} == {
        **{"arg0": [0.1], "arg1": [3, 2], "result0": 2}
    }
