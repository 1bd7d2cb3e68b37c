"""The commands and the API on C and LLVM IR."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import loomlog as api
from support.asking import loomlog
from support.needs import program, tool

PROGRAM = """int printf(const char *, ...);
void smooth(int n, const float *in, float *out) {
  for (int i = 1; i < n; i++)
    out[i] = in[i] + in[i - 1];
}
int apply(int (*f)(int), int x) {
  x = f(x);
  return f(x);
}
int main(void) { return printf("%d", 1); }
"""
REFUSED_LINES = [7, 8, 10]
KERNEL = """define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  store i32 1, ptr addrspace(1) %p
  %x = load i32, ptr addrspace(1) %q
  store i32 %x, ptr addrspace(1) %p
  ret void
}
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    program("clang-22")
    monkeypatch.chdir(tmp_path)
    Path("k.c").write_text(PROGRAM)


def test_one_function_costs_nothing_for_the_others():
    lowered = loomlog("lower k.c --graph smooth -O")
    assert "dataflow.graph private @smooth(" in lowered.stdout and "@main" not in lowered.stdout
    assert "--> k.c:3:3" in lowered.stderr and "mark them `restrict`" in lowered.stderr
    assert loomlog("check k.c --graph smooth").stdout == "no errors in 1 file\n"
    assert "smooth:" in loomlog("build k.c --graph smooth --emit asm -o -").stdout
    assert "out[i] = in[i]" in loomlog("draw k.c --graph smooth --format dot").stdout
    ran = loomlog("run - --lang c --graph smooth --arg 0=3 --memref 1=1,2,4 --memref 2=0,0,0", given=PROGRAM)
    assert "0.0, 3.0, 6.0" in ran.stdout


@pytest.mark.parametrize("line", ["lower k.c -o out", "build k.c -o out"])
def test_a_whole_file_is_refused_with_every_refusal(line):
    said = loomlog(line, status=1).stderr
    assert [line for line in range(1, 11) if f"--> k.c:{line}:" in said] == REFUSED_LINES
    assert said.endswith("as in `--graph smooth`\n")
    assert not Path("out").exists()


def test_check_has_every_refusal_too():
    found = json.loads(loomlog("check k.c --format json", status=1).stdout)["diagnostics"]
    assert [each["line"] for each in found if each["severity"] == "error"] == REFUSED_LINES


def test_questions_and_reports_go_on_without_what_is_refused():
    asked = loomlog("""query k.c 'access(Op, "write", _)' --format csv""")
    assert asked.stdout.splitlines() == ["Op", "memref.store@4:12"]
    assert "`apply` is left out" in asked.stderr
    (kernel,) = json.loads(loomlog("report k.c --format json").stdout)["kernels"]
    assert (kernel["name"], kernel["ir"]["loads"], "machine" in kernel) == ("smooth", 2, True)


def test_the_api():
    module = api.loads(PROGRAM.replace("- 1", "- BACK"), language="c", cflags=["-DBACK=0"])
    assert module.language == "c"
    run = module.run(3, np.float32([1, 2, 4]), np.zeros(3, np.float32), graph="smooth")
    assert run.memrefs[2].tolist() == [0, 4, 8]
    assert {line for _, line in module.graph("smooth").nodes(data="line")} <= {2, 3, 4, 5}
    with pytest.raises(api.LoomlogError) as caught:
        module.lower()
    assert [each.labels[0].span.position[0] for each in caught.value.diagnostics if each.labels] == REFUSED_LINES
    with pytest.raises(ValueError, match="list of words"):
        api.load("k.c", cflags="-O2")


BROKEN = '#include "bad.h"\nint x;\nfloat x;\n'


@pytest.mark.parametrize("line", ["lower b.c", "check b.c", "report b.c", "query b.c 'function(F, _)'", "test b.c"])
def test_every_error_of_clang_is_shown_at_its_place(line):
    Path("b.c").write_text(BROKEN)
    Path("bad.h").write_text("int f(void) { return nothing; }\n")
    said = loomlog(line, status=1).stderr
    assert all(part in said for part in ("bad.h:1:22", "undeclared identifier", "b.c:3:7", "redefinition of 'x'"))


def test_flags_reach_clang_and_a_name_is_never_one():
    Path("inc").mkdir()
    Path("inc/n.h").write_text("#define N 41\n")
    Path("x.c").write_text("-DWRONG")
    for name in ("-o.c", "@x.c", "a b.c"):
        Path(name).write_text('#include "n.h"\nint f(void) { return N + M; }\n')
        assert "42" in loomlog(f"run --cflags '-I inc' --cflags=-DM=1 -- '{name}'").stdout
    assert "`--cflags" in loomlog("run 'a b.c'", status=1).stderr
    assert "unknown argument" in loomlog("lower k.c --cflags=-fnonsense", status=1).stderr


def test_a_missing_clang_is_named(monkeypatch):
    monkeypatch.setenv("PATH", os.curdir)
    monkeypatch.delenv("ROCM_PATH", raising=False)
    assert "k.c is C, which needs `clang`" in loomlog("lower k.c", status=1).stderr


def test_no_input_is_overwritten():
    Path("k.ll").write_text(KERNEL)
    Path("n.h").write_text("#define N 1\n")
    Path("n.c").write_text('#include "n.h"\nint f(void) { return N; }\n')
    Path("k.mlir").write_text("func.func @f() { return }\nfunc.func @g() { return }\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for line in ("n.c -o n.c", "k.ll -o k.ll", "n.c -o n.h", "k.mlir --graph f -o k.mlir"):
        assert "error[file]" in loomlog(f"lower {line}", status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_result_is_not_reused_once_a_header_has_changed(monkeypatch):
    monkeypatch.delenv("LOOMLOG_NO_CACHE")
    Path("n.c").write_text('#include "n.h"\nint f(int (*g)(void)) { return N; }\n')
    for header, status in ((None, 1), ("#define N 1\n", 0), ("#define N g()\n", 1)):
        if header:
            Path("n.h").write_text(header)
        loomlog("check n.c n.c", status=status)


def test_a_folder_gives_no_c():
    Path("k.mlir").write_text("func.func @f() { return }\n")
    assert loomlog("check .").stdout == "no errors in 1 file\n"


def test_opt_takes_only_ir_for_amdgpu():
    tool("clang-22", "--target=aarch64-linux-gnu", "-c", "-emit-llvm", "k.c")
    assert "not for AMDGPU" in loomlog("opt k.bc", status=1).stderr
    assert "is taken for C" in loomlog("opt k.c", status=1).stderr
    assert "@smooth(" in loomlog("lower k.bc --graph smooth").stdout


def test_ir_for_amdgpu_keeps_its_own_facts_and_gains_a_graph():
    Path("k.ll").write_text(KERNEL)

    def asked(goal, flags=""):
        return loomlog(f"query k.ll '{goal}' --format csv {flags}").stdout.split()[1:]

    assert asked('effect(Op, "read")') == ["load@3:3"]
    assert asked('effect(Op, "read")', "--lowered") == ["dataflow.load@3:3"]
    assert asked("waits_for(@3, Op), write_frontier(_, _, _)") == ["memref.store@2:3"]
    assert "dataflow.store" in loomlog("lower k.ll").stdout


def test_expectations_in_c():
    text = "// flags: --cflags=-DAT=1\nvoid f(int *p, int *q) {\n  p[AT] = *q;  // expect: may_alias(%p, %q)\n}\n"
    Path("t.c").write_text(text)
    assert loomlog("test t.c").stdout == "1 file passed\n"
    Path("t.c").write_text(text.replace("*p", "*restrict p"))
    assert "this goal does not hold" in loomlog("test t.c", status=1).stderr
    Path("t.c").write_text(text.replace("-DAT=1", "-fplugin=x.so"))
    assert "a comment may give clang only" in loomlog("test t.c", status=1).stderr
