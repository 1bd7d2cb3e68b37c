"""The table of processors against LLVM, target IDs, and a `--target` that differs from the file's."""

import re
import subprocess

import pytest

import loomlog as api
from loomlog.backend.analysis import BUNDLED
from loomlog.backend.codegen.targets import PROCESSORS, TARGETS
from loomlog.batch import Item
from loomlog.inputs import Settings
from support.code_objects import flags_of, metadata_of, version_of
from support.driver import refusal
from support.llvm_ir import DESCRIPTOR, GLOBAL, given, opt
from support.machine import llc, loomlog, report
from support.needs import PROJECT, tool

FAULTS = PROJECT / "tests/inputs/faults"
SMOOTH = PROJECT / "examples/smooth.mlir"
LANES = """gpu.module @m [#rocdl.target<chip = "gfx942">] { gpu.func @k(%o: memref<1xindex>) kernel {
  %c0 = arith.constant 0 : index
  %s = gpu.subgroup_size : index
  memref.store %s, %o[%c0] : memref<1xindex>
  gpu.return
} }"""


def kernel(processor=None, features=None, body="", version=None, name="k"):
    attributes = f' "target-cpu"="{processor}"' * bool(processor) + f' "target-features"="{features}"' * bool(features)
    flag = f'!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}\n'
    header = f"define amdgpu_kernel void @{name}({GLOBAL} %p, {DESCRIPTOR} %r){attributes} {{"
    return f"{header}\n{body}\nstore i32 1, {GLOBAL} %p\nret void\n}}\n{flag * bool(version)}"


def target_of(image):
    return metadata_of(image)["amdhsa.target"].removeprefix("amdgcn-amd-amdhsa--")


def wave_size(image):
    return metadata_of(image)["amdhsa.kernels"][0][".wavefront_size"]


def test_the_table_has_llvms_processors_from_gfx9_to_gfx12():
    tool("llc-22", "--version")
    listed = subprocess.run(["llc-22", "-mtriple=amdgcn", "-mcpu=help"], capture_output=True, text=True, input="")
    names = set(re.findall(r"Select the (gfx(?:9|1[012])\S*) processor", listed.stderr))
    assert set(TARGETS) == names - {"gfx1250", "gfx1251"}


@pytest.mark.parametrize("name", TARGETS)
def test_a_row_is_what_llvm_says(name):
    processor, image = PROCESSORS[name], given(kernel(), target=name).build("hsaco")
    flags = flags_of(image)
    assert f"MACH_AMDGCN_{name.upper().replace('-', '_')}" in flags
    assert {each for each in ("sramecc", "xnack") if f"FEATURE_{each.upper()}_ANY_V4" in flags} == {*processor.features}
    assert (target_of(image), wave_size(image)) == (name, processor.lanes)
    assert ("GENERIC_VERSION_V1" in flags) == (processor.least_version == 6)


@pytest.mark.parametrize(
    "table", ["processor_capacity", "processor_generation", "processor_lds", "processor_encoding", "target_buffers"]
)
def test_each_model_is_in_each_table(table):
    rows = (BUNDLED / f"tables/{table}.facts").read_text().splitlines()
    assert {row.split("\t")[0] for row in rows} == {processor.model for processor in PROCESSORS.values()}


@pytest.mark.parametrize("source", [SMOOTH.read_text(), kernel(), kernel("gfx942", "+dpp,+xnack")], ids=range(3))
@pytest.mark.parametrize("spelt", ["gfx942:sramecc+:xnack-", "amdgcn-amd-amdhsa--gfx942:xnack-:sramecc+"])
def test_a_target_id_reaches_the_flags_and_the_note(spelt, source):
    image = api.loads(source, language="llvm" if "define" in source else "mlir", target=spelt).build()
    assert flags_of(image) == {"MACH_AMDGCN_GFX942", "FEATURE_SRAMECC_ON_V4", "FEATURE_XNACK_OFF_V4"}
    assert target_of(image) == "gfx942:sramecc+:xnack-"


def test_a_target_id_reaches_the_code():
    """Under XNACK a load may be replayed, so it must not overwrite its address."""
    body = f"%x = load volatile i32, ptr addrspace(4) %c\nstore volatile i32 %x, {GLOBAL} %p"
    text = kernel("gfx90a", "+dpp", body).replace(f"{DESCRIPTOR} %r", "[9 x i64] %gap, ptr addrspace(4) %c")

    def code(assembly):
        return re.findall(r"\t(?:[sv]|global)_.*", assembly)

    found = [code(given(text, target=f"gfx90a:xnack{sign}").assembly().text) for sign in "+-"]
    assert found == [code(llc(text.replace("+dpp", f"+dpp,{sign}xnack"), "gfx90a").decode()) for sign in "+-"]
    assert found[0] != found[1]


@pytest.mark.parametrize(
    ("target", "fragment"),
    [
        ("gfx1100:xnack-", "gfx1100 has no feature `xnack`"),
        ("gfx900:sramecc+", "gfx900 has no feature `sramecc`"),
        ("gfx942:tgsplit+", "it has `sramecc` and `xnack`"),
        ("gfx942:xnack", "must be `xnack+` or `xnack-`"),
        ("gfx942:xnack+:xnack-", "twice"),
        ("gfx942:", "no feature"),
        ("amdgcn-amd-amdpal--gfx942", "unknown target"),
        ("", "unknown target"),
    ],
)
def test_a_wrong_target_id(target, fragment):
    assert fragment in loomlog("build", SMOOTH, "-o", "-", "--target", target, status=2).stderr
    with pytest.raises(ValueError, match=re.escape(fragment)):
        api.load(SMOOTH, target=target)


@pytest.mark.parametrize("command", ["build -o - --emit asm", "opt", "report", "check"])
def test_another_wave_size_is_refused(command):
    said = loomlog(*command.split(), FAULTS / "sum64.ll", "--target", "gfx1100", status=1).output
    assert "waves of 64 lanes, but gfx1100 has 32" in said


def buffer_load(aux):
    return f"call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32({DESCRIPTOR} %r, i32 0, i32 0, i32 {aux})"


@pytest.mark.parametrize(
    ("text", "target", "fragment"),
    [
        (kernel("gfx942"), "gfx1100", "64 lanes"),
        (kernel("gfx1100"), "gfx942", "32 lanes"),
        (kernel(features="+wavefrontsize32"), None, "32 lanes"),
        (kernel("gfx803", "+wavefrontsize32"), "gfx908", "32 lanes"),
        ((FAULTS / "opt_loses_target.ll").read_text(), "gfx9-generic", "32 lanes"),
        (kernel("gfx90a", body=buffer_load(1)), "gfx942", "cache policy"),
        (kernel("gfx1100", body=buffer_load(8)), "gfx1201", "cache policy"),
        (kernel("gfx1100", "+wavefrontsize64", buffer_load(0)), "gfx942", "descriptor"),
        (kernel("gfx1030", body="call void @llvm.amdgcn.s.waitcnt(i32 49279)"), "gfx1100", "counts"),
        (kernel("gfx942") + kernel("gfx90a", name="other"), None, "disagree on gfx942, gfx90a"),
        (kernel("gfx942", "+xnack") + kernel("gfx942", "-xnack", name="other"), None, "disagree on xnack+, xnack-"),
    ],
    ids=range(11),
)
def test_a_target_that_changes_the_meaning_is_refused(text, target, fragment):
    diagnostic = refusal(given(text, target=target).subject)
    assert (diagnostic.code, fragment in diagnostic.message, bool(diagnostic.labels)) == ("target", True, True)


@pytest.mark.parametrize(
    ("text", "target", "lanes", "named"),
    [
        ((FAULTS / "sum64.ll").read_text(), "gfx90a", 64, "gfx942"),
        (kernel("gfx942", body=buffer_load(17)), "gfx950", 64, "gfx942"),
        (kernel("gfx90a", body=buffer_load(2)), "gfx942", 64, "gfx90a"),
        (kernel("gfx942", "+xnack"), "gfx942", 64, "gfx942:xnack+"),
        (kernel("gfx1100", "+wavefrontsize64,+gfx11-insts"), "gfx1030", 64, "gfx1100"),
        (kernel("gfx1100", "+wavefrontsize64"), "gfx908", 64, "gfx1100"),
        (kernel("gfx1030", body="call void @llvm.amdgcn.s.waitcnt(i32 0)"), "gfx11-generic", 32, "gfx1030"),
        (kernel("gfx940"), "gfx942", 64, "gfx940"),
        (kernel("gfx942") + kernel("gfx90a", name="other"), "gfx942", 64, "gfx942 and gfx90a"),
        (kernel(features="+wavefrontsize64"), "gfx1100", 64, None),
        (kernel("gfx1100", "-xnack"), "gfx1100", 32, None),
        (kernel(features="+xnack"), "gfx90a:xnack+", 64, None),
    ],
    ids=range(12),
)
def test_any_other_override_gets_a_remark(text, target, lanes, named):
    built = loomlog("build", "-", "--lang", "llvm", "-o", "-", "--target", target, given=text)
    assert (target_of(built.stdout_bytes), wave_size(built.stdout_bytes)) == (target, lanes)
    assert f"overrides the {named} that" in built.stderr if named else not built.stderr


@pytest.mark.parametrize("command", ["opt", "report", "check", "facts -o facts"])
def test_each_command_remarks_on_an_override(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "overrides the gfx942" in loomlog(*command.split(), FAULTS / "sum64.ll", "--target", "gfx950").output


def test_assembly_keeps_its_target_and_says_so():
    (found,) = report(FAULTS / "cu_mode.s", "--target", "gfx942:xnack-")
    assert found["target"] == "gfx1100" and "does not apply" in found["notes"][0]


def test_mlir_is_refused_just_where_it_uses_its_wave_size():
    assert "64 lanes" in refusal(given(LANES, "k.mlir", target="gfx1100").build, "hsaco").message
    for text, target in ((LANES, "gfx90a"), (LANES.replace("gpu.subgroup_size : index", "gpu.thread_id x"), "gfx1100")):
        built = loomlog("build", "-", "-o", "-", "--target", target, given=text)
        assert target_of(built.stdout_bytes) == target and "overrides the gfx942" in built.stderr


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ((FAULTS / "opt_loses_target.ll").read_text(), None, "gfx1100"),
        (kernel("gfx90a", "+xnack"), None, "gfx90a:xnack+"),
        (kernel("gfx90a:xnack+"), None, "gfx90a:xnack+"),
        (kernel("gfx942"), "gfx950:sramecc-", "gfx950:sramecc-"),
        (kernel(), "gfx1201", "gfx1201"),
        (kernel(), None, None),
    ],
    ids=range(6),
)
def test_opt_keeps_the_target(text, target, expected):
    rewritten = opt(text, target=target)
    assert given(rewritten).named_target == expected
    assert target_of(given(rewritten).build("hsaco")) == (expected or "gfx942")
    assert opt(rewritten) == rewritten


def test_the_llvm_ir_of_mlir_keeps_the_target_and_the_version():
    emitted = api.load(SMOOTH, target="gfx908:xnack-", code_object_version=5).build("llvm")
    image = given(emitted).build("hsaco")
    assert (target_of(image), version_of(image)) == ("gfx908:xnack-", 5)


@pytest.mark.parametrize(
    ("stated", "flags", "expected"),
    [
        (None, "", 6),
        (None, "--code-object-version 5", 5),
        (4, "", 4),
        (5, "-O", 5),
        (5, "--code-object-version 6", 6),
        (6, "-O --code-object-version 5", 5),
        (5, "--target gfx11-generic", 6),
        (4, "--code-object-version 5", "hidden arguments"),
        (4, "--target gfx9-generic", "hidden arguments"),
        (None, "--target gfx12-generic --code-object-version 5", "needs code object version 6"),
    ],
)
def test_the_code_object_version(stated, flags, expected):
    line, is_refused = ["build", "-", "--lang", "llvm", "-o", "-", *flags.split()], isinstance(expected, str)
    built = loomlog(*line, given=kernel(version=stated), status=int(is_refused))
    assert expected in built.stderr if is_refused else version_of(built.stdout_bytes) == expected
    assert ("is not kept" in built.stderr) == (stated == 5 and "generic" in flags)


@pytest.mark.parametrize("command", ["build -o - --emit asm", "report", "check", "opt"])
def test_a_descriptor_with_a_narrow_extent_is_read(command):
    assert "error[" not in loomlog(*command.split(), FAULTS / "descriptor_i32_extent.ll").output


@pytest.mark.parametrize("suffix", [".p8.p1", ".p1"])
@pytest.mark.parametrize(
    ("narrow", "wide"), [("i32 noundef -2", "i64 4294967294"), ("i32\n  16", "i64 16"), ("i32 %0", "i64 %wide")]
)
def test_a_narrow_extent_is_unsigned_and_moves_no_place(narrow, wide, suffix):
    def text(extent, before=""):
        name = f"{DESCRIPTOR} @llvm.amdgcn.make.buffer.rsrc{suffix}"
        return f"""declare {name}({GLOBAL} readnone, i16, {extent[:3]}, i32)
        define amdgpu_kernel void @k({GLOBAL} %p, i32 %0) {{
          %first = add i32 %0, 1 {before}
          %2 = tail call {name}({GLOBAL} %p, i16 0, {extent}, i32 159744)
          %last = mul i32 %first, %0
          call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %last, {DESCRIPTOR} %2, i32 0, i32 0, i32 0)
          ret void
        }}"""

    assert given(text(narrow)).build("hsaco") == given(text(wide, "\n%wide = zext i32 %0 to i64")).build("hsaco")
    (function,) = given(text(narrow)).subject().functions
    assert all(each.opcode in each.span.text for each in function.instructions() if each.opcode != "zext")


@pytest.mark.parametrize(("command", "question"), [("query", "function(F, Name)"), ("why", 'processor("gfx90a")')])
def test_a_question_remarks_on_an_override(command, question):
    said = loomlog(command, "-", question, "--lang=llvm", "--target=gfx90a", given=kernel("gfx942")).stderr
    assert "`--target gfx90a` overrides the gfx942" in said


def test_tritons_metadata_names_the_target_that_its_ir_does_not(tmp_path):
    ir, metadata = tmp_path / "k.llir", tmp_path / "k.json"
    ir.write_text(kernel())
    metadata.write_text('{"target": {"backend": "hip", "arch": "gfx1100"}, "enable_fp_fusion": true}')
    assert "gfx1100" in loomlog("opt", ir).stdout and api.load(ir).report()[0]["target"] == "gfx1100"
    assert "waves of 32 lanes" in loomlog("build", ir, "--target", "gfx942", "-o", "-", status=1).stderr
    sent = Item(str(ir)).loaded()
    ir.write_text(kernel("gfx1030"))
    assert report(ir)[0]["target"] == "gfx1030"
    metadata.unlink()
    assert sent.input(Settings()).target == "gfx1100"
