"""`diff --fail-on` and `check` never pass on what they did not look at."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from loomlog.backend.analysis import BUNDLED
from loomlog.cli import commands
from loomlog.reports.metrics import CLASSES, SPACES, Metric
from support.asking import loomlog

LOAD = "load volatile i32, ptr addrspace(1) %p\n"
UNCOMPILABLE = "call i64 @llvm.amdgcn.s.sendmsg.rtn.i64(i32 128)\ncall i32 @llvm.amdgcn.permlane64.i32(i32 1)\n"
CALLEES = """define void @called() noinline { ret void }
    define internal void @inlined() alwaysinline { ret void }"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def kernel(body=LOAD, name="k"):
    return f"define amdgpu_kernel void @{name}(ptr addrspace(1) %p, i64 %n) {{\n{body}ret void }}\n"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def failures(metric, old="old", new="new"):
    """The status agrees with them."""
    line = f"diff {old} {new} --fail-on {metric} --format json"
    result = CliRunner().invoke(commands, line.split(), catch_exceptions=False)
    found = json.loads(result.stdout)["failures"]
    assert result.exit_code == bool(found)
    return found


def save(side, *, with_folder=True):
    report = json.loads(loomlog(f"report {side} --format json").stdout)
    assert report["folder"] == side
    Path(f"{side}.json").write_text(json.dumps({k: v for k, v in report.items() if with_folder or k != "folder"}))
    return f"{side}.json"


@pytest.mark.parametrize("how", ["folders", "saved", "saved by 0.2", "both saved by 0.2"])
def test_files_are_paired_by_their_path_below_the_given_folder(how):
    write({"old/sub/k.ll": kernel(), "new/sub/k.ll": kernel(LOAD * 2), "new/k.ll": kernel()})
    old = "old" if how == "folders" else save("old", with_folder=how == "saved")
    new = save("new", with_folder=False) if how.startswith("both") else "new"
    assert failures("ir.loads", old, new) == ["`k`: ir.loads went from 1 to 2"]
    assert failures("ir.loads", new, old) == []


def test_a_saved_report_remembers_the_folder_that_was_given():
    write({"sub/k.ll": kernel(), "new/k.ll": kernel(LOAD * 2), "new/sub/k.ll": kernel()})
    loomlog(f"report {save('sub')} --format json -o again.json")
    assert failures("ir.loads", "again.json") == ["`k`: ir.loads went from 1 to 2"]


def test_a_saved_report_keeps_its_errors():
    write({"old/k.ll": kernel(), "old/bad.ll": "?", "new/k.ll": kernel()})
    loomlog("report old --format json -o old.json", status=1)
    errors = json.loads(Path("old.json").read_text())["errors"]
    for line in ("diff old.json new --fail-on loads", "diff new old.json --fail-on loads", "report old.json"):
        result = loomlog(f"{line} --format json", status=1)
        assert json.loads(result.stdout)["errors"] == errors and "in old/bad.ll, when old.json" in result.stderr


@pytest.mark.parametrize(
    ("metric", "advice"),
    [
        ("mix.laod", "did you mean `load`"),
        ("by_space.ldss.loads", "did you mean `lds`"),
        ("by_root.p.loads", "did you mean `%p`"),
        ("by_loop_depth.one.loads", "has no `one`"),
        ("machine.mix.", "has no ``"),
        ("machine.by_root.%p.loads", "that level lacks"),
        ("ir.mix.vector_alu", "that level lacks"),
    ],
)
def test_a_group_that_cannot_have_anything_is_wrong_usage(metric, advice):
    write({"k.ll": kernel()})
    assert advice in loomlog(f"diff k.ll k.ll --fail-on {metric}", status=2).stderr


def test_a_group_that_is_only_empty_passes():
    write({"k.ll": kernel()})
    assert failures("mix.atomic,by_space.lds.loads,by_loop_depth.3.loads,by_root.%p.stores", "k.ll", "k.ll") == []


@pytest.mark.parametrize(("level", "table"), [("machine", "instruction_effect"), ("ir", "intrinsic_effect")])
def test_each_class_and_space_of_the_tables_is_a_metric(level, table):
    for line in (BUNDLED / f"tables/{table}.facts").read_text().splitlines():
        _, name, _, space, *_ = line.split("\t")
        assert name in CLASSES and space in (*SPACES, "-") and Metric.parse(f"{level}.mix.{name}")


@pytest.mark.parametrize("metric", ["spills", "read_bytes"])
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (UNCOMPILABLE, UNCOMPILABLE, "is known on neither side, in new/j.ll"),
        (UNCOMPILABLE, "", "was not known"),
        ("", UNCOMPILABLE, "is no longer known"),
    ],
    ids=["neither", "old", "new"],
)
def test_one_kernel_with_an_unknown_figure_fails(metric, old, new, words):
    write({"old/k.ll": kernel(), "new/k.ll": kernel(), "old/j.ll": kernel(old, "j"), "new/j.ll": kernel(new, "j")})
    (failure,) = failures(metric)
    assert failure.startswith(f"`j`: machine.{metric}") and words in failure and "no machine level" in failure
    assert failures("ir.read_bytes") == []


def test_assembly_without_metadata_fails_on_resources_but_not_on_traffic():
    write(
        {
            f"{side}/{name}": text
            for side in ("old", "new")
            for name, text in [("k.ll", kernel()), ("j.s", "j:\ns_endpgm")]
        }
    )
    assert failures("spills") == ["`j`: machine.spills is known on neither side, in new/j.s"]
    assert failures("read_bytes,mix.wait") == []


def test_a_remark_on_the_target_is_no_missing_level():
    write({"k.s": '.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"\nk:\ns_endpgm'})
    assert failures("read_bytes --target gfx942", "k.s", "k.s") == []


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_a_function_is_not_asked_for_what_only_a_kernel_has(target):
    write({"k.ll": kernel("call void @called()\ncall void @inlined()\n") + CALLEES})
    loomlog(f"diff k.ll k.ll --target {target} --fail-on spills,occupancy,vgprs,agprs,dynamic_lds,read_bytes")


@pytest.mark.parametrize(
    ("new", "metric", "words"),
    [
        (
            kernel("call void @llvm.memset.p1.i64(ptr addrspace(1) %p, i8 0, i64 %n, i1 0)\n"),
            "ir.write_bytes",
            "ir.unknown_width_writes went from 0 to 1",
        ),
        (kernel("call void @called()\n") + CALLEES, "ir.loads", "ir.unclassified went from 0 to 1"),
        (kernel(LOAD * 2).replace("%p", "%q"), "by_root.%p.loads", "%p is gone, and may now be called %q"),
        (kernel("load volatile i32, ptr addrspace(3) null\n"), "lds_bytes", "dynamic_lds went from 0 to 1"),
        (kernel("load volatile i32, ptr addrspace(3) null\n"), "dynamic_lds", "dynamic_lds went from 0 to 1"),
    ],
    ids=range(5),
)
def test_a_figure_that_now_leaves_something_out_fails(new, metric, words):
    write({"old/k.ll": kernel(), "new/k.ll": new})
    assert words in failures(metric)[-1]


@pytest.mark.parametrize(
    ("name", "text"), [("k.ll", kernel(name="scale")), ("k.s", "scale:\ns_endpgm")], ids=["ir", "asm"]
)
def test_check_refuses_a_function_that_is_not_there(name, text):
    write({name: text})
    loomlog(f"check {name} --graph scale")
    assert "did you mean `scale`" in loomlog(f"check {name} --graph scael", status=1).stderr
