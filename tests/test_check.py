"""The output of `check`, and the example rules."""

import json
import shutil
from pathlib import Path

import pytest

from loomlog.backend.codegen import toolchain
from loomlog.datalog.asking import model
from support.asking import loomlog
from support.needs import PROJECT

SCRATCH_MLIR = """func.func @f(%v: f32, %i: index) -> f32 {
  %dead = memref.alloca() : memref<4xf32>
  %live = memref.alloca() : memref<4xf32>
  memref.store %v, %dead[%i] : memref<4xf32>
  memref.store %v, %live[%i] : memref<4xf32>
  %x = memref.load %live[%i] : memref<4xf32>
  return %x : f32
}"""
KERNEL = """define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) "amdgpu-flat-work-group-size"="1,1" {
entry:
  %dead = alloca i32, addrspace(5)
  store i32 %n, ptr addrspace(5) %dead
  store i16 1, ptr addrspace(1) %p
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %i
  store volatile i16 2, ptr addrspace(1) %at
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end, !llvm.loop !0
end:
  ret void
}
!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(PROJECT / "examples", tmp_path, dirs_exist_ok=True)
    Path("scratch.mlir").write_text(SCRATCH_MLIR)
    Path("kernel.ll").write_text(KERNEL)


def found(line, status=0):
    return json.loads(loomlog(f"check {line} --format json", status).stdout)["diagnostics"]


@pytest.mark.parametrize(
    ("rules", "line", "lines"),
    [
        ("serial_by_aliasing", "scale.mlir", [4]),
        ("serial_by_aliasing", "scale.mlir --assume-noalias", []),
        ("never_read", "scratch.mlir", [4]),
        ("never_read", "kernel.ll", [4]),
        ("narrow_in_loop", "kernel.ll", [10]),
    ],
)
def test_the_example_rules(rules, line, lines):
    assert [(each["code"], each["line"]) for each in found(f"{line} --rules rules/{rules}.dl")] == [
        (rules.replace("_", "-"), number) for number in lines
    ]


def test_own_rules_at_the_machine_level():
    (warning,) = found("kernel.ll --rules rules/narrow_in_loop.dl --level machine --target gfx1100")
    assert (warning["file"], warning["message"]) == (
        "kernel.ll (gfx1100 assembly)",
        "a loop writes only 2 bytes at a time",
    )
    assert found("kernel.ll --rules rules/never_read.dl --level machine") == []
    Path("my.dl").write_text('diagnostic("warning", "mine", op, "") :- access(op, _, _).')
    (error,) = found("kernel.ll --rules my.dl --level machine", 1)
    assert error["message"].startswith("assembly has no relation")


@pytest.mark.parametrize("flags", ["", "-O"])
def test_the_ir_level_makes_no_machine_code(flags, monkeypatch):
    jobs, ask = [], toolchain._worker.ask
    monkeypatch.setattr(toolchain._worker, "ask", lambda job, *rest: (jobs.append(job), ask(job, *rest))[1])
    found(f"kernel.ll {flags} --level ir")
    assert "read_module" in jobs and "emit_module" not in jobs
    found(f"kernel.ll {flags}")
    assert "emit_module" in jobs


def test_the_ir_level_of_a_triton_kernel_leaves_its_assembly_alone():
    Path("cache").mkdir()
    Path("cache/k.llir").write_text(KERNEL)
    Path("cache/k.amdgcn").write_text("???")
    assert found("cache --level ir") == [] and [each["code"] for each in found("cache", 1)] == ["syntax"]


def test_following_the_help_ends_the_warning():
    result = loomlog("check scale.mlir --rules rules/serial_by_aliasing.dl")
    assert result.stdout == "no errors, 1 warning in 1 file\n"
    assert "in the iteration before" in result.stderr
    assert "help: if nothing overlaps `%source`, mark it `llvm.noalias`" in result.stderr
    Path("fixed.mlir").write_text(
        Path("scale.mlir").read_text().replace("xf32>, %target", "xf32> {llvm.noalias}, %target")
    )
    assert found("fixed.mlir --rules rules/serial_by_aliasing.dl") == []


def test_only_errors_fail_and_a_fault_in_the_rules_comes_once():
    for severity, status in [("error", 1), ("remark", 0)]:
        Path("my.dl").write_text(f'diagnostic("{severity}", "mine", op, "[b]") :- effect(op, "write").')
        assert f"{severity}[mine]: [b]" in loomlog("check scale.mlir --rules my.dl", status).stderr
    assert len(found("scratch.mlir --rules my.dl --graph f")) == 2
    Path("my.dl").write_text('diagnostic("fatal", "mine", op, "") :- effect(op, _).')
    assert "severity 'fatal'" in found("scale.mlir --rules my.dl", 1)[0]["message"]
    Path("my.dl").write_text("\ndiagnostic(")
    (error,) = found("scale.mlir scratch.mlir --rules my.dl", 1)
    assert (error["file"], error["line"]) == ("my.dl", 2)


def test_an_edit_to_the_users_rules_compiles_few_of_ours(tmp_path, monkeypatch):
    def found(message):
        (tmp_path / "k.s").write_text('k: .amdgcn_target "amdgcn-amd-amdhsa--gfx942"\ns_endpgm\n')
        (tmp_path / "my.dl").write_text(f'diagnostic("remark", "mine", op, "{message}") :- opcode(op, "s_endpgm").')
        return loomlog(f"check {tmp_path}/k.s --rules {tmp_path}/my.dl").stderr

    assert "before" in found("before")
    compiled, compile = [], model._prepared
    monkeypatch.setattr(model, "_prepared", lambda part, *rest: compiled.extend(part.rules) or compile(part, *rest))
    assert "after" in found("after")
    assert {rule.head.relation for rule in compiled} == {"diagnostic"}
