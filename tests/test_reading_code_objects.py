"""A code object, and `llvm-objdump`'s listing of one, say what their assembly says."""

import json
import random
import re

import pytest

import loomlog as api
from loomlog.backend.codegen.targets import TARGETS
from loomlog.diagnostics import LoomlogError
from loomlog.frontend.code_objects.contents import read_contents
from loomlog.inputs import Input, Settings
from support.binaries import assembled, linked
from support.driver import refusal
from support.machine import llc, loomlog, report, without_places
from support.needs import SHARED, share, shared, tool

PAIRED = sorted(str(path.relative_to(SHARED)) for path in SHARED.glob("corpus/*/*/*.hsaco")) or ["absent"]
LOOP_AND_CALL = """
define float @callee(ptr %p) noinline { %v = load float, ptr %p  ret float %v }
define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr %q) { br label %loop
  loop: %v = load volatile i32, ptr addrspace(1) %p
    call void asm sideeffect "NOPS", ""()
    %again = icmp eq i32 %v, 0
    br i1 %again, label %loop, label %end
  end: %w = call float @callee(ptr %q)  store float %w, ptr addrspace(1) %p  ret void }
""".replace("NOPS", r"s_nop 1\0A" * 20)
LINES = """
.file 1 "/src" "one.hip"
.file 2 "/src" "two.h"
.section .text.a,"ax"
.type a,@function
a: .loc 1 3 0
  flat_load_dword v0, v[0:1]
  .loc 1 0 0
  flat_load_dwordx2 v[2:3], v[0:1]
  s_endpgm
.section .text.b,"ax"
.type b,@function
b: .loc 2 7 0
  flat_store_dword v[0:1], v2
again: .loc 1 9 0
  flat_load_dwordx4 v[4:7], v[0:1]
  s_cbranch_scc0 again
  s_endpgm
"""
UNWAITED = "k:\n global_load_dword v1, v0, s[0:1]\n v_mov_b32 v2, v1\n s_endpgm\n"
TRAFFIC = ("instructions", "branches", "read_bytes", "write_bytes", "by_loop_depth", "by_space", "by_width", "mix")


def figures(path, *flags, keys=None):
    kernels = {kernel["name"]: kernel["machine"] for kernel in report(path, *flags)}
    return {name: {key: each.get(key) for key in keys or each} for name, each in kernels.items()}


def written(folder, name, data):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder / name


def listing_of(folder, data, *flags):
    return written(folder, "listing.txt", tool("llvm-objdump-22", "-d", *flags, str(written(folder, "k.o", data))))


@pytest.mark.parametrize("name", share(PAIRED, 5))
def test_tritons_code_objects_are_their_assembly(name):
    tool("llvm-objdump-22", "--version")
    modules = [api.load(path) for path in (shared(name), shared(name).with_suffix(".amdgcn"))]
    (ours,), (theirs,) = (module.report() for module in modules)
    # The `s_nop` that aligns a loop is run, and the assembly has only a directive for it.
    aligned = len(re.findall(r"\.p2align\t5, , 4", shared(name).with_suffix(".amdgcn").read_text()))
    added = ours["machine"]["instructions"] - theirs["machine"]["instructions"]
    assert 0 <= added <= aligned
    if added:
        theirs["machine"]["instructions"] += added
        theirs["machine"]["mix"]["hint"] += added
    for each in ours, theirs:
        each["machine"] = without_places(each["machine"])
    assert {**ours, "file": ""} == {**theirs, "file": ""}
    found, expected = ([(each.code, each.message) for each in module.check(remarks=True)] for module in modules)
    assert found == expected


@pytest.mark.parametrize(
    ("target", "features"), [("gfx942", ""), ("gfx1030", "+wavefrontsize64"), ("gfx1201", "+cumode")]
)
@pytest.mark.parametrize("is_linked", [False, True])
def test_calls_long_jumps_and_descriptors(target, features, is_linked, tmp_path):
    flags = [f"-mattr={features}", "-amdgpu-s-branch-bits=5", "-amdgpu-disable-loop-alignment"]
    text, data = llc(LOOP_AND_CALL, target, *flags), llc(LOOP_AND_CALL, target, *flags, "-filetype=obj")
    assert text.count(b"s_setpc_b64") > 1
    path = written(tmp_path, "no suffix", linked(tmp_path, data) if is_linked else data)
    keys = (*TRAFFIC, "lds_bytes", "wave_size", "occupancy", "kernarg_bytes", "spills")
    expected = figures(written(tmp_path, "k.s", text), keys=keys)
    assert figures(path, keys=keys) == expected and "1" in expected["k"]["by_loop_depth"]
    stated = [each.figures for each in Input(str(path), Settings()).subject().functions]
    directives = {key: int(value) for key, value in re.findall(r"(\.amdhsa_\w+) (\d+)\n", text.decode())}
    assert stated[0].keys() == {"codeLenInByte"}
    assert all(directives.get(key, value) == value for key, value in stated[1].items() if "_vgpr" not in key)
    printed = loomlog("build", path, "--emit", "asm", "-o", "-").stdout
    assert figures(written(tmp_path, "printed.s", printed)) == figures(path)


def test_kernels_of_both_wave_sizes(tmp_path):
    body = "(ptr addrspace(1) %p) #N { %v = load volatile i32, ptr addrspace(1) %p  %c = icmp ugt i32 %v, 70"
    body += "  %w = select i1 %c, i32 %v, i32 5  store i32 %w, ptr addrspace(1) %p  ret void }\n"
    objects = [
        llc(f"define amdgpu_kernel void @k{size}{body}".replace("#N", ""), "gfx1030", flag, "-filetype=obj")
        for size, flag in ((32, "-mattr=+wavefrontsize32"), (64, "-mattr=+wavefrontsize64"))
    ]
    given = Input("k.co", Settings(), linked(tmp_path, *objects))
    assert re.findall(r"v_cmp\w+ (\w+)", given.source.text) == ["vcc_lo", "vcc"]
    assert [each.figures[".wavefront_size"] for each in given.subject().functions] == [32, 64]


@pytest.mark.parametrize("version", [4, 5])
def test_source_lines_of_several_sections(version, tmp_path):
    expected = figures(written(tmp_path, "k.s", LINES), keys=["by_line"])
    assert expected["b"]["by_line"].keys() == {"one.hip:9", "two.h:7"}
    data = assembled(LINES, "gfx942", f"-dwarf-version={version}")
    assert figures(written(tmp_path, "k.o", data), keys=["by_line"]) == expected
    assert figures(written(tmp_path, "k.co", linked(tmp_path, data)), keys=["by_line"]) == expected


def test_source_lines_of_a_listing(tmp_path):
    path = shared("corpus/traced/gemm-gfx1100/gemm.hsaco")
    listed, table = (figures(each)["gemm"]["by_line"] for each in (listing_of(tmp_path, path.read_bytes(), "-l"), path))
    # A listing does not show where code has no line, so that code counts under the line before.
    assert listed.keys() == table.keys() - {"unknown"} and listed["kernels.py:20"] == table["kernels.py:20"]


def test_code_whose_symbol_was_stripped_is_not_lost(tmp_path):
    data = llc(LOOP_AND_CALL.replace("define float", "define hidden float"), "gfx942", "-filetype=obj")
    whole, stripped = (
        figures(written(tmp_path, "k.co", linked(tmp_path, data, flags=flags)), keys=TRAFFIC) for flags in ([], ["-s"])
    )
    assert list(stripped.values()) == list(whole.values()) and "callee" not in stripped


def test_names_of_any_characters(tmp_path):
    text = 'define amdgpu_kernel void @"a/*b\\0As_nop 0;\\22é"() { ret void }'
    (kernel,) = report(written(tmp_path, "-@k.hsaco", llc(text, "gfx942", "-filetype=obj")))
    assert kernel["name"] == 'a/*b\ns_nop 0;"é' and kernel["machine"]["instructions"] == 1
    assert kernel["machine"]["occupancy"] == 8


def test_every_processor_is_known_by_its_number():
    for target in (*TARGETS, "gfx803", "gfx1250"):
        assert read_contents("k.o", assembled("s_endpgm", target)).processor == target


def test_a_finding_is_at_a_line_of_the_printed_disassembly(tmp_path):
    path = written(tmp_path, "k.o", assembled(UNWAITED, "gfx90a"))
    (found,) = json.loads(loomlog("check", path, "--format", "json", status=1).stdout)["diagnostics"]
    printed = loomlog("build", path, "--emit", "asm", "-o", "-").stdout.splitlines()
    assert (found["code"], found["file"]) == ("missing-wait", f"{path} (disassembly)")
    assert printed[found["line"] - 1].startswith("\tv_mov_b32")
    assert "is machine code" in loomlog("lower", path, status=1).output


def test_a_damaged_code_object_is_refused_or_read(tmp_path):
    data, chance = linked(tmp_path, llc(LOOP_AND_CALL, "gfx942", "-filetype=obj")), random.Random(1)
    for end in range(4, len(data), 97):
        assert "cut short" in refusal(lambda end=end: Input("k.co", Settings(), data[:end]).subject()).message
    for _ in range(40):
        changed = bytearray(data)
        for _ in range(8):
            changed[chance.choice([chance.randrange(4, len(data)), -chance.randrange(1, 1000)])] = chance.randrange(256)
        try:
            Input("k.co", Settings(), bytes(changed)).subject()
        except LoomlogError as error:
            assert "k.co" in str(error)
    assert "is empty" in loomlog("report", written(tmp_path, "k.hsaco", b""), status=1).output


def test_the_missing_tool_is_named_and_rocms_is_found(tmp_path, monkeypatch):
    path = written(tmp_path, "k.o", assembled("s_endpgm", "gfx942"))
    (tmp_path / "lib/llvm/bin").mkdir(parents=True)
    (tmp_path / "lib/llvm/bin/llvm-objdump").symlink_to(tool("which", "llvm-objdump-22").decode().strip())
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("ROCM_PATH", raising=False)
    assert "needs `llvm-objdump`" in loomlog("report", path, status=1).output
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    assert len(report(path)) == 1


@pytest.mark.parametrize(
    "flags", ["", "-l -S", "--symbolize-operands", "--no-show-raw-insn --no-leading-addr", "-x -r", "-D"]
)
@pytest.mark.parametrize("target", share(["gfx90a", "gfx1100"], 2))
def test_a_listing(flags, target, tmp_path, monkeypatch):
    options = [target, "-amdgpu-disable-loop-alignment", *["-amdgpu-s-branch-bits=5"] * (target == "gfx90a")]
    expected = figures(written(tmp_path, "k.s", llc(LOOP_AND_CALL, *options)), keys=TRAFFIC)
    path = listing_of(tmp_path, linked(tmp_path, llc(LOOP_AND_CALL, *options, "-filetype=obj")), *flags.split())
    assert [kernel["target"] for kernel in report(path)] == [target] * 2
    monkeypatch.setenv("PATH", "")
    assert figures(path, "--target", target, keys=TRAFFIC) == expected


def test_a_listing_has_its_own_places_and_may_be_edited(tmp_path):
    path = listing_of(tmp_path, assembled(UNWAITED, "gfx942"))
    lines = path.read_text().splitlines()
    (found,) = api.load(path).check()
    line = found.labels[0].span.position[0]
    assert found.labels[0].span.source.name == str(path) and "v_mov_b32" in lines[line - 1]
    fixed = [*lines[: line - 1], "  s_waitcnt vmcnt(0)", *lines[line - 1 :]]
    assert api.load(written(tmp_path, "fixed.lst", "\ufeff" + "\r\n".join(fixed))).check() == []
    assert "cut short" in refusal(api.load, written(tmp_path, "cut.lst", "\n".join(lines[:-1]))).message
    assert api.load(written(tmp_path, "excerpt.s", "\n".join(lines[-4:-1]))).check()[0].code == "missing-wait"


def test_a_label_in_a_listing_is_no_function(tmp_path):
    text = "first: s_branch test\nbody: flat_load_dword v0, v[0:1]\ntest: s_cbranch_scc0 body\ns_endpgm\n"
    found = figures(listing_of(tmp_path, assembled(f"{text}.p2align 8\nsecond: s_endpgm", "gfx942")))
    assert {name: each["instructions"] for name, each in found.items()} == {"first": 4, "second": 1}
    assert found["first"]["by_loop_depth"].keys() == {"1"}


def test_a_listing_of_the_hosts_code_is_refused(tmp_path):
    data = tool("llvm-mc-22", "-triple=x86_64", "-filetype=obj", given=b"ret")
    assert "not of AMDGPU code" in refusal(api.load, listing_of(tmp_path, data)).message
