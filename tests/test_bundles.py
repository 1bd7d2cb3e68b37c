"""Offload bundles, and the executables and libraries that hold them."""

import json
import struct
from functools import cache

import pytest

import loomlog as api
from loomlog.inputs import Input, Settings
from support.binaries import assembled, bundle, compressed, host_object, linked
from support.driver import refusal
from support.machine import loomlog, report
from support.needs import share

IDS = ("gfx90a:xnack+", "gfx90a:xnack-", "gfx1100")


@cache
def kernels(name):
    text = f".type {name},@function\n{name}:\n global_load_dword v1, v0, s[0:1]\n v_mov_b32 v2, v1\n s_endpgm"
    return bundle({id: assembled(text, id.partition(":")[0]) for id in IDS})


@pytest.fixture
def library(tmp_path):
    path = tmp_path / "libk.so"
    path.write_bytes(linked(tmp_path, host_object(kernels("a")), host_object(compressed(kernels("b")))))
    return path


def found(*arguments, **options):
    return [(each["name"], each["target"], each["file"].partition("#")[2]) for each in report(*arguments, **options)]


@pytest.mark.parametrize(
    "packing", share([None, (1, "zlib"), (1, "zstd"), (2, "zlib"), (2, "zstd"), (3, "zstd")], 2, 1)
)
def test_a_bundle_gives_each_target(packing, tmp_path):
    data = compressed(kernels("a"), *packing) if packing else kernels("a")
    (tmp_path / "k.hipfb").write_bytes(data)
    expected = [("a", id.partition(":")[0], id) for id in IDS]
    assert found(tmp_path / "k.hipfb") == found("-", given=data) == expected
    (tmp_path / "k.o").write_bytes(host_object(data, data))
    assert len(found(tmp_path / "k.o")) == 6


def test_choosing_in_a_library(library):
    assert found(library, "-j", "2") == [
        (name, id.partition(":")[0], f"{id}.{number}") for number, name in enumerate("ab", 1) for id in IDS
    ]
    assert [key for *_, key in found(library, "--target", "gfx90a:sramecc+:xnack-")] == [f"{IDS[1]}.1", f"{IDS[1]}.2"]
    assert found(f"{library}#gfx1100.2") == [("b", "gfx1100", "gfx1100.2")]
    assert "it has code for gfx90a:xnack+," in loomlog("report", library, "--target", "gfx942", status=1).output
    assert "has no code object `gfx1100.3`" in loomlog("report", f"{library}#gfx1100.3", status=1).output
    assert "0 of 6 kernels changed" in loomlog("diff", library, library).output


def test_what_takes_one_code_object_says_how_to_choose(library, tmp_path):
    assert f"`{library}#{IDS[0]}.1`" in loomlog("facts", library, "-o", tmp_path / "facts", status=1).output
    loomlog("why", f"{library}#{IDS[0]}.1", 'function(@a, "a")')
    assert "6 code objects" in refusal(api.load(library).query, "function(F, Name)").message
    assert api.load(f"{library}#gfx1100.2").query("function(_, Name)") == [{"Name": "b"}]


def test_all_are_checked(library):
    diagnostics = json.loads(loomlog("check", library, "--format", "json", status=1).stdout)["diagnostics"]
    assert [each["code"] for each in diagnostics] == ["missing-wait"] * 6
    chosen = loomlog("check", library, "--format", "json", "--target", "gfx1100", status=1).stdout
    assert [each["code"] for each in json.loads(chosen)["diagnostics"]] == ["missing-wait"] * 2
    assert len(api.load(library).check()) == len(api.load(library).report()) == 6


def test_sarif_names_the_library(library, monkeypatch):
    monkeypatch.chdir(library.parent)
    (run,) = json.loads(loomlog("check", library, "--format", "sarif", status=1).stdout)["runs"]
    place = {"physicalLocation": {"artifactLocation": {"uri": library.name}, "region": {"startLine": 1}}}
    assert [(each["locations"], each["relatedLocations"]) for each in run["results"]] == [([place], [])] * 6


def test_the_library_is_no_output(library):
    before = library.read_bytes()
    assert "is an input" in loomlog("report", f"{library}#gfx1100.2", "-o", library, status=1).output
    assert library.read_bytes() == before


def test_a_folder_gives_only_the_gpus_code(library, tmp_path):
    code = assembled("k: s_endpgm", "gfx942")
    launch = b'{"target": {"arch": "gfx942"}, "shared": 0, "enable_fp_fusion": true}'
    contents = {"host.o": host_object(), "cut.o": host_object()[:100], "text.so": b"INPUT(a)", "other.co": b"def f"}
    contents |= {"gpu.o": code, "gpu.co": code, "alone.hsaco": code, "alone.json": launch}
    contents |= {"both.hsaco": code, "both.amdgcn": b"k: s_endpgm"}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    names = {each["file"].removeprefix(f"{tmp_path}/").partition("#")[0] for each in report(tmp_path)}
    assert names == {"alone.hsaco", "both.amdgcn", "gpu.co", "gpu.o", "libk.so"}
    assert "has no AMDGPU code" in loomlog("report", tmp_path / "host.o", status=1).output


def patched(data, offset, number):
    return data[:offset] + struct.pack("<Q", number) + data[offset + 8 :]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda plain: plain[:30], "ends inside the header"),
        (lambda plain: plain[:-1], "runs past the end"),
        (lambda plain: patched(plain, 24, 2**63), "has no name"),
        (lambda plain: patched(plain, 40, 2**63), "runs past the end"),
        (lambda plain: plain + b"junk", "no offload bundle starts"),
        (lambda plain: compressed(plain)[:-1], "runs past the end"),
        (lambda plain: patched(compressed(plain), 8, 0), "runs past the end"),
        (lambda plain: patched(compressed(plain), 16, 2**60), "more than 2 GiB"),
        (lambda plain: patched(compressed(plain), 16, 2**30), "does not unpack"),
        (lambda plain: patched(compressed(plain), 100, 0), "does not unpack"),
        (lambda plain: b"CCOB\x09" + compressed(plain)[5:], "version 9"),
        (lambda plain: bundle({"gfx942": b"BC\xc0\xde"}), "no AMDGPU code object"),
        (lambda plain: host_object(plain)[:-40], "cut short"),
    ],
)
def test_refusals(change, words):
    assert words in refusal(Input, "k.bin", Settings(), change(kernels("a"))).message
