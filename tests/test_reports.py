"""`report` and `diff`."""

import json
import shutil
from pathlib import Path

import pytest

from loomlog.backend.analysis import BUNDLED
from support.machine import loomlog, report
from support.needs import shared

INPUTS = Path(__file__).parent / "inputs"
CLOCKS = INPUTS / "reports/clocks.ll"
SAVED = INPUTS / "stored/timed-0.2.report.json"
NAIVE_RULE = 'is_memory_access(op) :- effect(op, "read").\nis_memory_access(op) :- effect(op, "write").\n'


def pick(figures, names):
    return tuple(figures[name] for name in names.split())


def bytes_of(view):
    return {key: pick(accesses, "read_bytes write_bytes") for key, accesses in view.items()}


def edited_rules(folder, file, addition):
    shutil.copytree(BUNDLED, folder)
    with (folder / file).open("a") as edited:
        edited.write(addition)
    return ["--rules-dir", folder]


@pytest.fixture(scope="module")
def naive(tmp_path_factory):
    return edited_rules(tmp_path_factory.mktemp("naive") / "rules", "analysis/effects.dl", NAIVE_RULE)


WITNESSED = "memory_instructions unknown_width_reads read_bytes write_bytes external_effects"


def test_a_clock_read_is_no_traffic():
    (kernel,) = report(shared("corpus/witnesses/clock.ll"), "--target", "gfx1100")
    assert pick(kernel, "name target") == ("clock", "gfx1100")
    assert pick(kernel["machine"], WITNESSED) == (2, 0, 8, 4, 1)
    assert pick(kernel["ir"], WITNESSED) == (1, 0, 0, 4, 1)


def test_the_naive_rule_changes_the_report_and_not_the_code(naive):
    arguments = [shared("corpus/witnesses/clock.ll"), "--target", "gfx1100"]
    assert pick(report(*arguments, *naive)[0]["machine"], WITNESSED) == (3, 1, 8, 4, 0)
    built = [loomlog("build", *arguments, *rules, "-o", "-").stdout_bytes for rules in ([], naive)]
    assert built[0] == built[1] and built[0].startswith(b"\x7fELF")


@pytest.mark.parametrize("level", ["ir", "machine"])
def test_just_the_three_clock_reads_are_lost(naive, level):
    right, wrong = (report(CLOCKS, "--target", "gfx1100", *rules)[0][level] for rules in ([], naive))
    assert pick(right, "unknown_width_reads unknown_width_writes write_bytes") == (1, 1, 16)
    differences = {name: wrong[name] - count for name, count in right.items() if isinstance(count, int)}
    assert {name: step for name, step in differences.items() if step} == {
        "memory_instructions": 3,
        "loads": 3,
        "unknown_width_reads": 3,
        "external_effects": -3,
    }


def test_a_row_that_moves_data_needs_a_space_even_if_it_is_not_used(tmp_path):
    rules = edited_rules(tmp_path / "rules", "tables/instruction_effect.facts", "odd load\tload\tread\t-\t0\t-\n")
    failed = loomlog("report", "-", "--lang", "asm", *rules, given="s_endpgm", status=1)
    assert "check_row_without_space" in failed.stderr and "odd load" in failed.stderr


def test_what_llvm_cannot_compile_has_no_machine_level_and_says_why():
    (kernel,) = report(CLOCKS, "--target", "gfx942")
    assert "machine" not in kernel and kernel["ir"]["external_effects"] == 3
    assert "no machine level" in kernel["notes"][0]


def test_a_report_needs_no_code_object():
    text = """target triple = "amdgcn-amd-amdhsa"
        declare float @sinf(float)
        define amdgpu_kernel void @k(ptr addrspace(1) %p, float %x) {
          %y = call float @sinf(float %x)
          call void asm sideeffect "s_frobnicate", ""()
          store float %y, ptr addrspace(1) %p
          ret void
        }"""
    (kernel,) = report("-", "--lang", "llvm", given=text)
    assert pick(kernel["ir"], "memory_instructions external_effects unclassified") == (1, 0, 2)
    assert kernel["machine"]["unclassified_opcodes"] == {"s_frobnicate": 1}


NEST = """\
func.func @nest(%a: memref<64xf32>, %b: memref<64xi16>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %kept = memref.alloca() : memref<4xf32>
  %half = memref.subview %a[32] [32] [1] : memref<64xf32> to memref<32xf32, strided<[1], offset: 32>>
  scf.for %i = %c0 to %n step %c1 {
    %v = vector.load %a[%i] : memref<64xf32>, vector<4xf32>
    vector.store %v, %kept[%c0] : memref<4xf32>, vector<4xf32>
    affine.for %j = 0 to 8 {
      %s = affine.load %b[%j] : memref<64xi16>
      affine.store %s, %b[%j + 8] : memref<64xi16>
    }
  }
  %old = memref.atomic_rmw addf %one, %half[%n] : (f32, memref<32xf32, strided<[1], offset: 32>>) -> f32
  return
}
"""


def test_mlir_by_space_root_line_and_depth():
    (kernel,) = report("-", given=NEST)
    figures = kernel["ir"]
    assert pick(figures, "memory_instructions loads stores atomics read_bytes write_bytes") == (5, 2, 2, 1, 22, 22)
    assert bytes_of(figures["by_space"]) == {"global": (22, 6), "scratch": (0, 16)}
    assert bytes_of(figures["by_root"]) == {"%a": (20, 4), "%b": (2, 2), "%kept": (0, 16)}
    assert bytes_of(figures["by_loop_depth"]) == {"0": (4, 4), "1": (16, 16), "2": (2, 2)}
    assert list(figures["by_line"]) == [f"<stdin>:{line}" for line in (8, 9, 11, 12, 15)]
    assert kernel["target"] == "gfx942" and kernel["machine"]["atomics"] == 1


def test_mlir_widths_follow_the_data_and_not_the_element():
    text = """module attributes {llvm.data_layout = "e-p:64:64"} {
      func.func @k(%p: !llvm.ptr, %m: memref<8x8xindex>, %i: index, %pad: index) {
        %next = llvm.getelementptr %p[1] : (!llvm.ptr) -> !llvm.ptr, i64
        %v = llvm.load %next : !llvm.ptr -> vector<3xi16>
        %row = vector.transfer_read %m[%i, %i], %pad {in_bounds = [true, true],
            permutation_map = affine_map<(a, b) -> (0, b)>} : memref<8x8xindex>, vector<2x4xindex>
        vector.transfer_write %row, %m[%i, %i] {in_bounds = [true, true]} : vector<2x4xindex>, memref<8x8xindex>
        return
      }}"""
    assert bytes_of(report("-", given=text)[0]["ir"]["by_root"]) == {"%p": (6, 0), "%m": (32, 64)}


def test_a_token_graph_has_the_same_traffic_and_no_depths():
    path = shared("corpus/kernels/gemm.mlir")
    (structured,), (flat,) = report(path), report("-", given=loomlog("lower", path).stdout)
    assert flat["ir"]["by_root"] == structured["ir"]["by_root"]
    assert "by_loop_depth" in structured["ir"] and "by_loop_depth" not in flat["ir"]


def test_llvm_ir_by_root_and_source_line():
    (kernel,) = report(shared("corpus/llvm/hip-tiled_gemm-gfx942-g.ll"))
    for level in ("ir", "machine"):
        assert set(kernel[level]["by_space"]) >= {"global", "lds"}
        for view in ("by_space", "by_line", "by_loop_depth"):
            totals = tuple(map(sum, zip(*bytes_of(kernel[level][view]).values(), strict=True)))
            assert totals == pick(kernel[level], "read_bytes write_bytes")
    assert len(kernel["ir"]["by_root"]) == 5 and "by_root" not in kernel["machine"]
    assert len((kernel["ir"]["by_line"].keys() & kernel["machine"]["by_line"].keys()) - {"unknown"}) >= 3


SPILLING = """target triple = "amdgcn-amd-amdhsa"
    define amdgpu_kernel void @"[bold]k"(ptr addrspace(1) %p) "amdgpu-num-vgpr"="24" {
      %lane = call i32 @llvm.amdgcn.workitem.id.x()
      %q = getelementptr <64 x i32>, ptr addrspace(1) %p, i32 %lane
      %v = load volatile <64 x i32>, ptr addrspace(1) %q
      store volatile <64 x i32> %v, ptr addrspace(1) %q
      ret void
    }"""


def test_the_text_view_shows_spills_and_keeps_names_as_text():
    (kernel,) = report("-", "--lang", "llvm", given=SPILLING)
    shown = " ".join(loomlog("report", "-", "--lang", "llvm", given=SPILLING).stdout.split())
    assert kernel["machine"]["spills"] > 0 and "scratch" in kernel["machine"]["by_space"]
    assert shown.startswith("[bold]k gfx942 <stdin>")
    assert f"spills {kernel['machine']['vgpr_spills']} VGPRs" in shown and "root %p 1 1 0 256 256" in shown


def test_a_report_that_a_release_saved():
    compared = loomlog("diff", SAVED, CLOCKS, "--target", "gfx1100", "--fail-on", "write_bytes", "--format", "json")
    (pair,) = json.loads(compared.stdout)["kernels"]
    assert [change for change in pair["changes"] if change["metric"].endswith("write_bytes")] == []
    assert "16 + 1?" in loomlog("report", SAVED).stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"kernels": [', "not valid JSON"),
        ('{"name": "k"}', "not a saved report"),
        ('{"format_version": 2, "kernels": []}', "format version 2"),
        ('{"kernels": [{"file": "f", "name": "k"}]}', "`report.kernels.0` has no `target`"),
        (
            SAVED.read_text().replace('"loads": ', '"loads": "many", "was": ', 1),
            "`report.kernels.0.ir.loads` should be",
        ),
    ],
    ids=range(5),
)
def test_a_damaged_report(text, words):
    assert words in loomlog("diff", "-", SAVED, given=text, status=1).stderr


def listing(name="k", loads=1, target="gfx942", comments="; NumVgprs: 4\n; Occupancy: 8"):
    code = "global_load_dword v0, v0, s[0:1]\n" * loads
    return f'.amdgcn_target "amdgcn-amd-amdhsa--{target}"\n{name}:\n{code}s_endpgm\n; Kernel info:\n{comments}\n'


def diff(tmp_path, old, new, *flags, status=0):
    for side, files in (("old", old), ("new", new)):
        for name, text in files.items():
            (tmp_path / side / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / side / name).write_text(text)
    arguments = ["diff", tmp_path / "old", tmp_path / "new", *flags]
    loomlog(*arguments, status=status)
    return json.loads(loomlog(*arguments, "--format", "json", status=status).stdout)


@pytest.mark.parametrize(
    ("new", "metric", "failure"),
    [
        (listing(loads=2), "read_bytes", "`k`: machine.read_bytes went from 4 to 8"),
        (
            listing(loads=2),
            "stores,machine.by_space.global.loads",
            "`k`: machine.by_space.global.loads went from 1 to 2",
        ),
        (listing(loads=2), "write_bytes", None),
        (listing(loads=0), "read_bytes,by_space.global.loads", None),
        (
            listing().replace("global", "flat"),
            "by_space.flat.loads",
            "`k`: machine.by_space.flat.loads went from 0 to 1",
        ),
        (listing(name="renamed", loads=2), "mix.load", "`renamed`: machine.mix.load went from 1 to 2"),
        (listing(comments="; Occupancy: 7"), "occupancy", "`k`: machine.occupancy went from 8 to 7"),
        (listing(comments="; Occupancy: 9"), "occupancy", None),
        (listing(comments=""), "vgprs", "`k`: machine.vgprs was 4, and is no longer known"),
        (listing(), "spills", "no kernel has spills on both sides"),
    ],
    ids=range(10),
)
def test_fail_on(tmp_path, new, metric, failure):
    compared = diff(tmp_path, {"a.s": listing()}, {"b.s": new}, "--fail-on", metric, status=1 if failure else 0)
    assert compared["failures"][:1] == ([failure] if failure else [])


def test_a_misspelt_metric_is_wrong_usage():
    assert "did you mean `spills`" in loomlog("diff", SAVED, SAVED, "--fail-on", "spils", status=2).stderr
    loomlog("diff", SAVED, SAVED, "--fail-on", "ir.vgprs", status=2)


def test_kernels_are_paired_by_path_and_then_by_name_and_target(tmp_path):
    old = {"x/a.s": listing(), "y/a.s": listing(loads=5), "H1/t.s": listing("t"), "gone.s": listing("gone")}
    new = {"x/a.s": listing(), "y/a.s": listing(loads=6), "H2/t.s": listing("t"), "H3/t.s": listing("t", 3, "gfx90a")}
    compared = diff(tmp_path, old, new)
    changes = [change for pair in compared["kernels"] for change in pair["changes"]]
    assert len(compared["kernels"]) == 3
    assert [change for change in changes if change["metric"] == "machine.loads"] == [
        {"metric": "machine.loads", "old": 5, "new": 6}
    ]
    assert [pick(kernel, "name target") for kernel in compared["removed"] + compared["added"]] == [
        ("gone", "gfx942"),
        ("t", "gfx90a"),
    ]


def test_namesakes_that_cannot_be_paired_do_not_pass(tmp_path):
    old, new = ({f"{side}{n}/k.s": listing(loads=n) for n in (1, 2)} | {"j.s": listing("j")} for side in "AB")
    assert "several kernels" in diff(tmp_path, old, new, "--fail-on", "loads", status=1)["failures"][0]
