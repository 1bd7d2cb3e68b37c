"""Assembly that `llvm-mc` must expand, and assembly that names no target."""

import subprocess

import pytest

import loomlog as api
from loomlog.batch import Item
from loomlog.diagnostics import Source
from loomlog.frontend.assembly import read
from loomlog.inputs import Input, Settings
from support.binaries import assembled
from support.driver import refusal
from support.machine import llc, loomlog, report, without_places
from support.needs import tool

KERNEL = """\
.amdgcn_target "amdgpu9.42-amd-amdhsa-unknown-gfx942:xnack-"
.include "lib/loads.inc"
.type k,@function
k: load 1
.rept 2
  s_nop N /* two
  lines */
  load N+1
.endr
.irp count, 2, 0
  s_waitcnt vmcnt(\\count)
.endr
.if N > 100
  .include "absent.inc"
.else
  .print "not an instruction"
  .include "lib/end.inc"
.endif
"""
FILES = {
    "k.s": KERNEL,
    "lib/loads.inc": '.include "n.inc"\n.macro load to\n global_load_dword v[\\to], v0, s[0:1]\n.endm',
    "lib/n.inc": "N = 4",
    "lib/end.inc": "\n\ns_endpgm\n",
}
EXPANDED = [
    ("global_load_dword v1, v0, s[0:1]", "k.s:4:4"),
    *[("s_nop 4", "k.s:6:3"), ("global_load_dword v5, v0, s[0:1]", "k.s:8:3")] * 2,
    ("s_waitcnt vmcnt(2)", "k.s:11:3"),
    ("s_waitcnt vmcnt(0)", "k.s:11:3"),
    ("s_endpgm", "lib/end.inc:3:1"),
]
SYMBOLIC = ".set A, 2\nk: global_load_dword v[A+1], v0, s[0:1]\n s_waitcnt vmcnt(A-2)\n s_endpgm"
GFX950 = "k: ds_read_b64_tr_b16 v[2:3], v1\n s_endpgm"


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_assembler(tmp_path, monkeypatch):
    tool("llvm-mc-22", "--version")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ROCM_PATH", raising=False)


def save(folder, files, change=lambda text: text):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(change(text).encode())


def shown(listing):
    found = (each for function in listing.functions for block in function.blocks for each in block.instructions)
    return [(f"{each.opcode}{each.operands}".strip(), str(each.span)) for each in found]


def texts(text, target=None):
    return [text for text, _ in shown(read(Source("k.s", text), target).listing)]


@pytest.mark.parametrize("change", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_places_are_the_users_own_lines(change, tmp_path):
    save(tmp_path, FILES, change)
    given = Input("k.s", Settings())
    assert (shown(given.subject()), given.target, given.target_remarks) == (EXPANDED, "gfx942", [])


def test_included_files_are_sent_to_workers_and_are_no_outputs(tmp_path):
    save(tmp_path / '-@ "odd"', FILES)
    path = '-@ "odd"/k.s'
    assert (
        "is an input" in loomlog("report", "-j", "2", "-o", './-@ "odd"/lib/n.inc', "--", path, path, status=1).output
    )
    item = Item(path).loaded()
    (tmp_path / '-@ "odd"').rename(tmp_path / "gone")
    assert [text for text, _ in shown(item.input(Settings()).subject())] == [text for text, _ in EXPANDED]


def test_the_figures_are_those_of_the_assembled_code(tmp_path):
    text = """.macro kernel name, registers
        .text\n.p2align 8\n.type \\name,@function\n\\name:
        1: .rept \\registers\n flat_load_dwordx2 v[2:3], v[0:1]\n .endr\n s_cbranch_scc0 1b\n s_endpgm
        .rodata\n.amdhsa_kernel \\name\n.amdhsa_next_free_vgpr 8 * \\registers\n.amdhsa_next_free_sgpr 8
        .amdhsa_group_segment_fixed_size 64 << \\registers\n.end_amdhsa_kernel\n.endm
        kernel one, 1\nkernel three, 3"""
    save(tmp_path, {"k.s": text})
    (tmp_path / "k.o").write_bytes(assembled(text, "gfx906"))
    ours, theirs = (
        [without_places(each["machine"]) for each in report(name, "--target", "gfx906")] for name in ("k.s", "k.o")
    )
    assert [each["lds_bytes"] for each in ours] == [128, 512]
    assert [{**each, "sgprs": 8} for each in theirs] == ours


def test_the_directives_of_code_object_version_2():
    text = """.hsa_code_object_version 2,1\n.hsa_code_object_isa 9, 0, 6, "AMD", "AMDGPU"\n.amdgpu_hsa_kernel k
        k:\n.amd_kernel_code_t\n workitem_vgpr_count = 12\n.end_amd_kernel_code_t\n s_endpgm\n"""
    for each in (text, f"{text}.rept 0\n.endr"):
        (kernel,) = report("-", "--lang", "asm", given=each)
        assert (kernel["name"], kernel["target"], kernel["machine"]["vgprs"]) == ("k", "gfx906", 12)


def test_symbols_are_worked_out_if_they_can_be(monkeypatch):
    assert texts(SYMBOLIC)[:2] == ["global_load_dword v3, v0, s[0:1]", "s_waitcnt vmcnt(0)"]
    assert texts("W = 0\ns_waitcnt W") == ["s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)"]
    undefined = read(Source("k.s", SYMBOLIC.replace(".set A", ".set B")))
    monkeypatch.setenv("PATH", "")
    for listing, remarks in (undefined, read(Source("k.s", SYMBOLIC), "gfx942")):
        assert "v[A+1]" in shown(listing)[0][0] and [each.code for each in remarks] == ["not-expanded"]
    error = refusal(read, Source("k.s", "s_nop 0\n.rept 2\n.endr"))
    assert error.code == "tool" and "`llvm-mc`" in error.message and error.labels[0].span.position == (2, 1)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1201"])
def test_compiler_output_starts_no_tool(target, monkeypatch):
    body = "%v = load volatile i64, ptr %p  store volatile i64 %v, ptr %p  fence seq_cst  ret void"
    text = llc(f"define amdgpu_kernel void @k(ptr %p) {{ {body} }}", target).decode()
    monkeypatch.setattr(subprocess, "Popen", None)
    assert ".set" in text and read(Source("k.s", text)).remarks == []


@pytest.mark.parametrize(
    ("text", "code", "line", "words"),
    [
        (".macro m r\n v_mov_b32 v\\r, v999\n.endm\n\n m 1", "assembler", 5, "out of range"),
        ('s_nop 0\n.if 1\n.error "too few"\n.endif', "assembler", 3, "too few"),
        ("s_nop 0\n.if N\n.endif", "assembler", 2, "absolute expression"),
        ("s_nop 0\n.macro m\ns_nop 0", "assembler", 2, "no matching"),
        ("s_nop 0\n.if 1\ns_nop 0", "assembler", 3, "unmatched"),
        ('s_nop 0\n.include "absent"', "file", 2, "is not there"),
        (".rept 1\ns_branch .Lnowhere\n.endr", "syntax", 2, "not defined"),
        ("s_nop 0\n.rept 1000000000\ns_nop 0\n.endr", "limit", 2, "more than"),
        (".macro m\nm\nm\n.endm\nm", "limit", 5, "nested"),
    ],
    ids=range(9),
)
def test_refusals(text, code, line, words):
    error = refusal(read, Source("k.s", text), "gfx942")
    assert (error.code, error.labels[0].span.position[0]) == (code, line) and words in error.message


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("s_nop 0", "gfx942"),
        (GFX950, "gfx950"),
        ("global_load_dword v1, v0, s[0:1] glc", "gfx90a"),
        ("s_clause 1\nglobal_load_dword v1, v0, s[0:1]", "gfx1030"),
        ("s_clause 1\nv_cndmask_b32 v0, v1, v2, vcc", "gfx1030"),
        ("global_load_b32 v1, v0, s[0:1]", "gfx1100"),
        ("s_wait_loadcnt 0", "gfx1201"),
    ],
)
@pytest.mark.parametrize("form", ["{}", ".if 1\n{}\n.endif"])
def test_a_target_is_found_that_has_the_instructions(text, target, form):
    listing, remarks = read(Source("k.s", form.format(text)))
    assert listing.processor == target and [each.code for each in remarks] == ["target"] * (target != "gfx942")


def test_no_target_is_claimed_without_grounds(monkeypatch):
    assert api.loads("v_mov_b32 v0\ns_barrier", language="asm").report()[0]["target"] == "gfx942"
    assert api.loads(GFX950, language="asm", target="gfx942").report()[0]["target"] == "gfx950"
    assert api.loads("s_nop 0", language="asm", target="gfx1100").report()[0]["target"] == "gfx1100"
    (kernel,) = api.loads(f"s_wait_loadcnt 0\n{GFX950}", language="asm").report()
    assert kernel["target"] == "unknown" and "no processor has all" in kernel["notes"][0]
    monkeypatch.setenv("PATH", "")
    (kernel,) = api.loads(GFX950, language="asm").report()
    assert kernel["target"] == "unknown" and "`llvm-mc`" in kernel["notes"][0]
    assert api.loads(GFX950, language="asm", target="gfx950").report()[0]["target"] == "gfx950"


def test_a_long_jump_as_people_write_it():
    text = """top: flat_load_dword v0, v[0:1]\n s_cbranch_scc0 end\n s_getpc_b64 s[0:1]\n s_add_i32 s2, top, 4
        s_abs_i32 s2, s2\n s_sub_u32 s0, s0, s2\n s_subb_u32 s1, s1, 0\n s_setpc_b64 s[0:1]\n end: s_endpgm"""
    for given in (text, assembled(f"k: s_nop 1\n{text}", "gfx942")):
        (kernel,) = report("-", "--lang", "asm", given=given)
        assert kernel["machine"]["by_loop_depth"].keys() == {"1"}
