"""What `diff` shows and how it pairs variants, and the table of variants."""

import copy
import json
import os
import random
import re
from functools import cache

import pytest
from markdown_it import MarkdownIt

from support.machine import loomlog, report
from support.needs import shared

WAIT, BARRIER = "s_waitcnt vmcnt(0)", "s_barrier"
LOOP = f""".file 1 "k.py"
k: .loc 1 3
    global_load_dword v1, v0, s[0:1]
    {WAIT}
    .loc 1 4
    v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[0:1], a[0:15]
    s_cbranch_scc1 k
    s_endpgm"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@cache
def measured(text=LOOP):
    return report("-", "--lang", "asm", "--target", "gfx942", given=text)[0]


def variant(tile, warps=4, version="3.9.0", text=LOOP, name="k", **figures):
    """As in a cache, where its folder tells nothing."""
    kernel = copy.deepcopy(measured(text))
    config = {"num_warps": str(warps), "num_stages": "2", "dot": f"{tile}x{tile}x32", "tiles": f"{tile}x32"}
    digest = f"{random.Random(f'{tile} {warps} {version}').getrandbits(32):x}"
    kernel |= {"name": name, "file": f"cache/{digest}/k.amdgcn", "config": config | {"ttir": digest, "triton": version}}
    kernel["machine"] |= {"vgprs": tile, "spills": 0, "vgpr_spills": 0, "occupancy": 4} | figures
    return kernel


def saved(name, kernels):
    with open(name, "w") as file:  # noqa: PTH123
        json.dump({"format_version": 1, "kernels": kernels}, file)
    return name


def diff(old, new, *flags, status=0):
    return loomlog("diff", saved("old.json", old), saved("new.json", new), *flags, status=status)


def as_json(old, new, *flags, status=0):
    return json.loads(diff(old, new, "--format", "json", *flags, status=status).stdout)


SWEEP = [(tile, warps) for tile in (16, 32, 64, 128, 256) for warps in (1, 2, 4, 8)]


def test_variants_are_paired_by_their_settings_across_versions():
    new = [variant(*each) for each in random.Random(0).sample(SWEEP, len(SWEEP))]
    compared = as_json([variant(*each, version="3.6.0") for each in SWEEP], new, "--fail-on", "vgprs")
    assert len(compared["kernels"]) == len(SWEEP) and not any(pair["changes"] for pair in compared["kernels"])
    assert all(pair["old"]["config"]["num_warps"] == pair["new"]["config"]["num_warps"] for pair in compared["kernels"])


def test_variants_stay_paired_when_an_edit_changes_what_all_of_them_load():
    new = [variant(*each, version="edited") for each in SWEEP]
    for kernel in new:
        kernel["config"] |= {"tiles": f"{kernel['config']['tiles']} 7", "types": "*f16(4)"}
    compared = as_json([variant(*each) for each in SWEEP[::-1]], new)
    assert len(compared["kernels"]) == len(SWEEP) and not any(pair["changes"] for pair in compared["kernels"])


def test_variants_that_differ_by_a_flag_stay_paired_through_an_edit():
    def build(sizes, version):
        kernels = [variant(tile, version=version, vgprs=tile + flag) for tile in (16, 32) for flag in (0, 1)]
        for kernel, size in zip(kernels, sizes * 2, strict=True):
            kernel["config"] |= {"ops": str(size), "ttir": f"{size}{kernel['config']['ttir']}", "tiles": version}
            kernel["file"] = f"{kernel['config']['ttir']}/k.amdgcn"
        return kernels

    compared = as_json(build([90, 95], "old"), build([95, 100], "new")[::-1], "--fail-on", "vgprs")
    assert [pair["changes"] for pair in compared["kernels"]] == [[]] * 4


def test_a_variant_with_other_settings_is_new_unless_it_is_the_only_one():
    compared = as_json([variant(16), variant(32)], [variant(64), variant(16)], "--fail-on", "vgprs")
    assert [each["config"]["dot"] for key in ("removed", "added") for each in compared[key]] == ["32x32x32", "64x64x32"]
    other = variant(16, name="other")
    assert "dot 32x32x32 -> 64x64x32" in diff([other, variant(32)], [variant(64), other]).stdout


def test_variants_that_nothing_pairs_fail_a_gate():
    failures = as_json([variant(16), variant(32)], [variant(64), variant(128)], "--fail-on", "findings", status=1)
    assert failures["failures"] == ["`k`: several kernels have this name, and nothing tells which to compare"]


def test_many_changes_fit_a_screen_with_the_worst_first():
    sweep = [(tile, warps) for tile in range(16, 46) for warps in (4, 8)]
    old, new = [variant(*each) for each in sweep], [variant(*each, vgprs=each[0] + 1, sgprs=9) for each in sweep]
    new[40] = variant(*sweep[40], spills=3, vgpr_spills=3)
    new[50] = variant(*sweep[50], text=LOOP.replace(WAIT, "s_nop 0"))
    shown = diff(old, new).stdout
    settings = re.findall(r"dot=(\d+)x\d+x32 num_warps=(\d)", shown)
    assert [tuple(map(int, each)) for each in settings[:3]] == [sweep[50], sweep[40], sweep[0]]
    assert 35 <= len(shown.splitlines()) <= 40 and f"and {len(sweep) - len(settings)} more" in shown
    assert "60 of 60 kernels changed, 1 new finding; `--details`" in shown and "sgprs" not in shown
    assert diff(old, new, "--details").stdout.count("machine.sgprs") == 58


def test_waits_and_barriers_are_shown_and_can_fail():
    old, new = [measured()], [measured(LOOP.replace(WAIT, f"{WAIT}\n{WAIT}\n{BARRIER}"))]
    shown = " ".join(diff(old, new).stdout.split())
    assert "machine.waits 1 2 +1" in shown and "machine.barriers 0 1 +1" in shown
    assert "in the loop at k.py:4 barriers 0 1 +1 waits 1 2 +1" in shown
    assert len(as_json(old, new, "--fail-on", "waits,machine.barriers", status=1)["failures"]) == 2
    diff(new, old, "--fail-on", "waits,barriers")


def test_only_a_new_finding_fails():
    faulty = LOOP.replace(WAIT, "s_nop 0")
    right, wrong, moved = measured(), measured(faulty), measured(faulty.replace(".loc 1 4", "s_nop 0\n.loc 1 14"))
    (failure,) = as_json([right], [wrong], "--fail-on", "findings", status=1)["failures"]
    assert failure.startswith("`k`: error[missing-wait] at k.py:4 is new")
    assert "gone  error[missing-wait] k.py:4" in diff([wrong], [right], "--fail-on", "findings").stdout
    assert as_json([wrong], [moved], "--fail-on", "findings")["kernels"][0]["findings"] == {"removed": [], "added": []}
    added = variant(64, text=faulty)
    assert "dot=64x64x32" in diff([variant(16)], [variant(16), added], "--fail-on", "findings", status=1).stderr


def test_a_finding_is_not_new_because_its_source_was_edited_between_the_builds(folder):
    faulty = LOOP.replace(WAIT, "s_nop 0")
    (folder / "old.s").write_text(faulty)
    os.utime("old.s", (0, 0))
    (folder / "k.py").write_text("def k():\n  pass\n  added = 1\n  x = load()\n  dot(x)\n")
    (folder / "new.s").write_text(faulty.replace(".loc 1 4", ".loc 1 5").replace(".loc 1 3", ".loc 1 4"))
    assert "0 of 1 kernel changed" in loomlog("diff", "old.s", "new.s", "--fail-on", "findings").stdout
    assert "k.py is newer than this code" in loomlog("check", "old.s", status=1).stderr
    shown = loomlog("check", "new.s", status=1).stderr
    assert "dot(x)" in shown and "note" not in shown


def test_findings_that_are_not_known_never_pass():
    unchecked, wrong = copy.deepcopy(measured()), measured(LOOP.replace(WAIT, "s_nop 0"))
    for key in ("findings", "loops", "peak", "peak_live_vgprs", "multiply_adds"):
        del unchecked["machine"][key]
    assert "0 of 1 kernel changed" in diff([unchecked], [measured()], "--fail-on", "findings").stdout
    assert "may be new" in diff([unchecked], [wrong], "--fail-on", "findings", status=1).stderr
    assert "its findings are not known" in diff([measured()], [unchecked], "--fail-on", "findings", status=1).stderr


def test_a_finding_that_only_the_ir_shows_is_compared(folder):
    head = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\n"
    head += "%r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %p, i16 0, i64 16, i32 159744)\n"
    store = "call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 1, ptr addrspace(8) %r, i32 {}, i32 0, i32 0)\n"
    for name, offset in (("old.ll", 0), ("new.ll", 64)):
        (folder / name).write_text(head + store.format(offset) + "ret void }")
    assert "[out-of-range] is new" in loomlog("diff", "old.ll", "new.ll", "--fail-on", "findings", status=1).stderr


def test_the_two_pingpong_kernels():
    old, new = (shared(f"corpus/traced/pingpong-triton{version}-gfx942") for version in ("3.6", "3.9"))
    shown = loomlog("diff", old, new, "--fail-on", "findings,by_root.a.read_bytes").stdout
    waits = [len(re.findall(r"\ts_waitcnt", (each / "mm.amdgcn").read_text())) for each in (old, new)]
    assert len(shown.splitlines()) <= 40 and re.search(r"machine.waits +{} +{} ".format(*waits), shown)
    assert "gone  warning[unwaited-barrier] pp.py:10" in shown


def test_markdown_keeps_the_users_text_as_text():
    name = "`a``|<img src=x>\n@someone *b* [c](d) \\"
    old, new = variant(16, name=name), variant(16, name=name, text=LOOP.replace(WAIT, "s_nop 0"), vgprs=20)
    for kernel in old, new:
        kernel["machine"]["loops"][0]["source"] = "x|y`.py:1"
    written = diff([old], [new], "--format", "markdown", "--fail-on", "vgprs", status=1).stdout
    blocks = MarkdownIt("commonmark").enable("table").parse(written)
    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert not any("someone" in token.content or "x|y" in token.content for token in inline if token.type == "text")
    spans = [token.content for token in inline if token.type == "code_inline"]
    assert name.replace("\n", "\\n") in spans and "waits in the loop at x|y`.py:1" in spans
    assert "| `machine.vgprs` | 16 | 20 | **+4 (+25%)** |" in written and "- **failed:**" in written


def test_variants_are_ranked_under_the_settings_that_differ():
    padded = LOOP.replace(WAIT, f"s_nop 0\n{WAIT}")
    kernels = [
        variant(16, 8, text=LOOP.replace(WAIT, "")),
        variant(32, spills=2, vgpr_spills=2),
        variant(64, text=padded),
        variant(128),
        variant(256, occupancy=0),
    ]
    title, columns, _, *rows = loomlog("report", saved("k.json", kernels), "--summary").stdout.splitlines()
    assert title.startswith("5 variants of k for gfx942") and columns.split()[:3] == ["dot", "num_warps", "waves"]
    assert [row.split("x")[0].strip() for row in rows[:5]] == ["128", "64", "32", "16", "256"]
    assert [row.split()[7] for row in rows[:2]] == ["24.0", "32.0"] and "missing-wait" in rows[3]
    by_registers = loomlog("report", "k.json", "--summary", "--sort", "vgprs").stdout.splitlines()[3:8]
    assert [row.split()[3] for row in by_registers] == ["16", "32", "64", "128", "256"]
