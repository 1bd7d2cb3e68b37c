"""The wait checks on compilers' output: against traces from an emulator, and against the waits that LLVM inserts."""

import json
import re
import shutil
from collections import Counter
from random import Random

import pytest

from loomlog.diagnostics import LoomlogError
from loomlog.inputs import Input, Settings
from support.machine import loomlog
from support.needs import IS_FULL_SWEEP, SHARED, fault, kernel_names, share, shared
from support.traces import TRACED, assembly_path, trace_of
from support.waits import WAIT, applied, checked, checked_for_waits, line_of, lines_with, raised, with_line

TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")
LLVM = sorted(f"llvm/{path.name}" for path in SHARED.glob("corpus/llvm/*.ll")) or ["absent"]
NO_REGISTER_NEEDS_THE_COUNT = {  # these guard copies to LDS, and the first also guards a barrier
    "gemm-large-gfx942": [676],
    "gemm-large-gfx950": [548],
    "gemm-stages3-gfx950": [364, 483, 573],
}


def assembly_of(name):
    return assembly_path(name).read_text()


def is_caught(text, line, new):
    return bool(lines_with("missing-wait", checked_for_waits(with_line(text, line, new))))


def findings(*arguments, status=0):
    return json.loads(loomlog("check", "--format", "json", *arguments, status=status).stdout)["diagnostics"]


def test_what_the_compilers_wrote_is_clean():
    found = findings(shared("corpus/traced"), shared("corpus/triton-cache"))
    (warning,) = (each for each in found if each["severity"] != "remark")
    assert (warning["code"], warning["line"]) == ("unwaited-barrier", 366) and "pingpong-triton3.6" in warning["file"]
    assert all(each["message"].endswith("in global memory") for each in found if each["code"] == "race-unchecked")
    assert all("gfx950" in each["file"] for each in found if each["code"] == "ir-unread")
    assert {each["code"] for each in found} == {"unwaited-barrier", "race-unchecked", "ir-unread"}


@pytest.mark.parametrize("name", [*share(LLVM, 4, 1), *(f"kernels/{name}.mlir" for name in share(kernel_names(), 3))])
def test_what_loomlog_builds_is_clean(name):
    """Each file for one of the targets, or in a full sweep for all."""
    path, built = shared(f"corpus/{name}"), 0
    for target in Random(name).sample(TARGETS, len(TARGETS)):
        try:
            text = Input(str(path), Settings(target=target)).assembly().text
        except LoomlogError:
            continue
        built += 1
        assert {each.code for each in checked(text)} <= {"spill", "race-unchecked"}, target
        if not IS_FULL_SWEEP:
            break
    assert built or ".async." in path.read_text()  # which LLVM 22 lacks


@pytest.mark.parametrize("name", share(TRACED, 3))
def test_each_wait_that_a_trace_needs_is_missed_when_deleted_or_raised(name):
    text, needed = assembly_of(name), trace_of(name)["needed_waits"]
    lines, exceptions = text.split("\n"), NO_REGISTER_NEEDS_THE_COUNT.get(name, [])
    needed = needed if IS_FULL_SWEEP else sorted({*needed[::16], *exceptions})
    assert [line for line in needed if not is_caught(text, line, "")] == []
    spared = [line for line in needed for weaker in raised(lines[line - 1]) if not is_caught(text, line, weaker)]
    assert spared == exceptions


@pytest.mark.parametrize("name", ["attention-gfx1100", "gemm-gfx1201", "diffuse-gfx1201", "tree_sum-gfx1030"])
def test_each_wait_that_llvm_inserts_on_rdna_is_missed_unless_it_is_for_a_barrier(name):
    text, verdicts = assembly_of(name), Counter()
    code = [(number, line) for number, line in enumerate(text.split("\n"), 1) if re.match(r"\t[a-z]", line)]
    waits = []
    for position, (number, line) in enumerate(code):
        following = (each for _, each in code[position:] if not re.match(r"\ts_(?!barrier)", each))
        if WAIT.match(line) and "s_barrier" not in next(following, ""):
            waits.append((number, line))
    for number, line in share(waits, 8):
        verdicts.update(is_caught(text, number, edit) for edit in ["", *raised(line)])
    assert verdicts.keys() == {True}


@pytest.mark.parametrize("name", share(TRACED, 4))
def test_remarks_spare_what_a_trace_needs_and_find_what_is_added(name):
    text, needed = assembly_of(name), trace_of(name)["needed_waits"]
    for remark in (each for each in checked(text, remarks=True) if each.code == "needless-wait"):
        assert line_of(remark) not in needed
        assert [each.code for each in checked(applied(text, remark))] == [each.code for each in checked(text)]
    doubled = "\n".join(f"{line}\n{line}" if WAIT.match(line) else line for line in text.split("\n"))
    waits = [number for number, line in enumerate(doubled.split("\n"), 1) if WAIT.match(line)]
    assert set(waits[1::2]) <= set(lines_with("needless-wait", checked(doubled, remarks=True)))


def test_a_wait_that_only_a_barrier_keeps_strong_is_pointed_out():
    (remark,) = (each for each in checked(assembly_of("gemm-large-gfx942"), remarks=True) if "wait" in each.code)
    assert (remark.code, line_of(remark)) == ("barrier-wait", 676)
    assert "lgkmcnt(6)" in remark.message


@pytest.mark.parametrize("name", ["gemm-small-gfx942", "gemm-large-gfx950"])
def test_a_cache_entry_is_checked_by_the_code_that_runs(name, tmp_path):
    entry = shutil.copytree(shared(f"corpus/traced/{name}"), tmp_path / "entry", copy_function=shutil.copyfile)
    (entry / "gemm.amdgcn").write_text(with_line(assembly_of(name), trace_of(name)["needed_waits"][0], ""))
    errors = [each for each in findings(entry, status=1) if each["severity"] == "error"]
    assert {(each["code"], each["file"]) for each in errors} == {("missing-wait", str(entry / "gemm.amdgcn"))}


def test_code_that_is_compiled_here_is_said_to_be(tmp_path):
    (remark,) = findings(shared("corpus/traced/flip-gfx942/flip.llir"), "--arg", "2=128", "--arg", "3=128")
    assert (remark["severity"], remark["code"]) == ("remark", "compiled-here")
    assert ".amdgcn" in remark["help"]
    (tmp_path / "k.ll").write_text(fault("sum64.ll"))
    plain = loomlog("check", tmp_path / "k.ll", tmp_path / "k.ll")
    assert (plain.stdout, plain.stderr.count("loomlog's own")) == ("no errors in 2 files\n", 1)
    assert [each["code"] for each in findings(tmp_path / "k.ll", "--remarks")] == ["compiled-here"]
