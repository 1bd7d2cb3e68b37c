"""Reading assembly, and what the rules make of single instructions."""

import re

import pytest

from loomlog.diagnostics import LoomlogError, Source
from loomlog.frontend.assembly import parse
from support.machine import instructions, llc, report

HAND_WRITTEN = """\
# A kernel as people write them.
.amdgcn_target "amdgcn-amd-amdhsa--gfx90a:xnack-"
.set count, 4
stride = 8
.text
.globl "naïve copy"
.type "naïve copy",@function
"naïve copy":  S_LOAD_DWORDX4 s[0:3], s[4:5], 0  // upper case, after a label
  /* not code:
     global_load_dword v0, v0, s[0:1] */
1:
  global_load_dword v1, v0, s[0:1]  ; "an open quote /*
1: global_store_dword v0, v1, s[2:3]
  s_cbranch_scc0 1b
  s_cbranch_scc1 1f
  .long 0xbf800000
1: s_endpgm
.rodata
table: .long 1, 2
.amdhsa_kernel "naïve copy"
  .amdhsa_next_free_vgpr 0x10
  .amdhsa_next_free_sgpr count + 2
  .amdhsa_group_segment_fixed_size 128
.end_amdhsa_kernel
"""
METADATA = """\
.amdgpu_metadata
---
amdhsa.kernels:
  - { .name: other, .symbol: "na\\xefve copy.kd", .args: [{ .size: 8, .name: .vgpr_count }], .vgpr_count: 100,
      .sgpr_count: 12, .wavefront_size: 64, .max_flat_workgroup_size: 256 }
...
.end_amdgpu_metadata
"""


def machine_level(text):
    return {kernel["name"]: kernel["machine"] for kernel in report("-", "--lang", "asm", given=text)}


def test_hand_written_assembly():
    figures = machine_level(HAND_WRITTEN)["naïve copy"]
    assert (figures["instructions"], figures["branches"], figures["read_bytes"], figures["write_bytes"]) == (
        7,
        2,
        20,
        4,
    )
    assert {depth: each["stores"] for depth, each in figures["by_loop_depth"].items()} == {"0": 0, "1": 1}
    assert figures["unclassified_opcodes"] == {".long": 1}
    assert (figures["vgprs"], figures["lds_bytes"]) == (16, 128)
    assert not figures.keys() & {"sgprs", "scratch_bytes", "spills", "occupancy", "code_bytes", "by_line"}
    assert parse(Source("k.s", HAND_WRITTEN), "gfx942").processor == "gfx90a"


def test_metadata_outranks_directives():
    figures = machine_level(HAND_WRITTEN + METADATA)["naïve copy"]
    assert (figures["vgprs"], figures["sgprs"], figures["occupancy"]) == (100, 12, 4)
    assert figures["occupancy_limited_by"] == ["vgprs"]


def test_the_same_text_saved_on_another_system():
    text = HAND_WRITTEN + METADATA
    assert machine_level(b"\xef\xbb\xbf" + text.rstrip().replace("\n", "\r\n").encode()) == machine_level(text)


def test_a_fragment_is_named_by_its_label_or_its_file():
    assert [function.name for function in parse(Source("a/b.s", "s_nop 0")).functions] == ["b"]
    assert [function.name for function in parse(Source("b.s", ".L1:\nk:\ns_nop 0\nloop:\ns_nop 0")).functions] == ["k"]


def test_callees_inline_assembly_and_figures_that_depend_on_the_linker():
    text = """declare void @elsewhere()
        define void @outer() { call void @elsewhere()  ret void }
        define amdgpu_kernel void @k() { call void asm sideeffect "s_nop 0", ""()  call void @outer()  ret void }"""
    outer, kernel = machine_level(llc(text, "gfx942")).values()
    assert outer["code_bytes"] > 0 and not outer.keys() & {"vgprs", "occupancy", "lds_bytes"}
    assert kernel["vgprs"] > 0 and kernel["dynamic_stack"] and kernel["mix"]["call"] == 1
    assert "code_bytes" not in kernel


def test_a_loop_closed_by_a_long_jump():
    text = """define amdgpu_kernel void @k(ptr addrspace(1) %p) { br label %loop
        loop: %v = load volatile i32, ptr addrspace(1) %p
          call void asm sideeffect "s_nop 0\\0As_nop 0\\0As_nop 0\\0As_nop 0\\0As_nop 0", ""()
          %again = icmp eq i32 %v, 0
          br i1 %again, label %loop, label %end
        end: ret void }"""
    assembly = llc(text, "gfx942", "-amdgpu-s-branch-bits=4").decode()
    assert "s_setpc_b64" in assembly
    assert [each.depth for each in instructions(assembly) if each.opcode.startswith("global_load")] == [1]


@pytest.mark.parametrize(
    "text",
    ["flat_load_dword v0, v[0:1]\ns_branch -3", "s_cbranch_scc0 b\na: flat_load_dword v0, v[0:1]\nb: s_cbranch_scc0 a"],
)
def test_loop_depths_are_absent_where_loops_are_not_known(text):
    (figures,) = machine_level(text).values()
    assert figures["loads"] == 1 and "by_loop_depth" not in figures


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("s_nop 0\n.rept 4\ns_nop 0\n.endr", 2, "`.rept` is not expanded"),
        ("k:\n  movl %edi, %eax\n  ret", 2, "is not AMDGPU assembly"),
        ("s_nop 0\n%0 = add i32 1, 2", 2, "expected an instruction"),
        ("s_nop 0\ns_branch .LBB0_9", 2, "`.LBB0_9` is not defined"),
        ("a: s_nop 0\na: s_nop 0", 2, "defined twice"),
        ("s_endpgm\n.amdgpu_metadata\n---\namdhsa.kernels:", 2, "cut short"),
        ("s_endpgm\n.amdgpu_metadata\na: 1\nb: : :\n.end_amdgpu_metadata", 4, "not valid YAML"),
        (".amdgpu_metadata\n" + "[" * 100 + "\n.end_amdgpu_metadata", 1, "nested too deeply"),
    ],
    ids=range(8),
)
def test_refusals(text, line, words):
    with pytest.raises(LoomlogError, match=words) as raised:
        parse(Source("k.s", text))
    assert raised.value.diagnostic.labels[0].span.position[0] == line


@pytest.mark.parametrize(
    ("text", "kind", "moves"),
    [
        ("ds_read2st64_b64 v[0:3], v0", "load", {"read": ("lds", 16)}),
        ("ds_read_b96_tr_b6 v[0:2], v0", "load", {"read": ("lds", 12)}),
        ("ds_store_b8_d16_hi v0, v1", "store", {"write": ("lds", 1)}),
        ("ds_add_u64 v0, v[2:3] gds", "atomic", {"read": ("gds", 8), "write": ("gds", 8)}),
        ("ds_append v0", "atomic", {"read": ("lds", 4), "write": ("lds", 4)}),
        ("global_atomic_pk_add_bf16 v0, v1, s[0:1]", "atomic", {"read": ("global", 4), "write": ("global", 4)}),
        ("s_atomic_cmpswap_x2 s[0:3], s[4:5], 0", "atomic", {"read": ("global", 8), "write": ("global", 8)}),
        ("buffer_load_dword v0, s[0:3], 0 offen lds", "copy", {"read": ("buffer", 4), "write": ("lds", 4)}),
        ("buffer_load_dword v0, off, s[0:3], 0 offset:lds", "load", {"read": ("buffer", 4)}),
        ("buffer_store_lds_dword s[0:3], s0 lds", "copy", {"read": ("lds", 4), "write": ("buffer", 4)}),
        ("global_load_async_to_lds_b64 v0, v[0:1], off", "copy", {"read": ("global", 8), "write": ("lds", 8)}),
        ("tensor_load_to_lds s[0:3], s[4:11]", "copy", {"read": ("global", None), "write": ("lds", None)}),
        ("global_prefetch_b8 v0, s[0:1]", "load", {"read": ("global", None)}),
        ("ds_bpermute_b32 v0, v1, v2", "exchange", {}),
        ("v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]", "matrix", {}),
        ("ds_frobnicate_b32 v0", "unclassified", {}),
        ("v_frobnicate_b32 v0", "unclassified", {}),
    ],
)
def test_classes_spaces_and_widths(text, kind, moves):
    said, _ = instructions(f"{text}\ns_endpgm", "gfx942")
    assert (said.kind, {each: (said.spaces[each], size) for each, size in said.moves.items()}) == (kind, moves)
    assert not said.is_external


@pytest.mark.parametrize(
    "opcode",
    ["s_setreg_b32", "s_setreg_imm32_b32", "s_getreg_b32", "s_sendmsg", "s_memtime", "s_get_shader_cycles_u64"],
)
def test_external_effects_are_no_traffic(opcode):
    (figures,) = machine_level(f"{opcode} 0\ns_waitcnt 0\ns_barrier\nbuffer_wbl2").values()
    assert (figures["external_effects"], figures["memory_instructions"], figures["stores"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("target", "waits"),
    [
        ("gfx942", ["s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(0)"]),
        ("gfx1100", ["s_waitcnt lgkmcnt(0)", "s_waitcnt_vscnt null, 0"]),
        ("gfx1201", ["s_wait_kmcnt 0", "s_wait_storecnt_dscnt 0"]),
    ],
)
def test_a_clock_read_is_waited_for_though_it_is_no_access(target, waits):
    text = """s_sendmsg_rtn_b32 s0, 131\nglobal_store_b32 v0, v1, s[0:1]\ns_waitcnt vmcnt(0)\ns_waitcnt lgkmcnt(0)
        s_waitcnt_vscnt null, 0\ns_wait_kmcnt 0\ns_wait_storecnt_dscnt 0"""
    text = re.sub(r"s_waitcnt .*", "", text) if target == "gfx1201" else text  # there, it waits for every counter
    assert [each.wait for each in instructions(text, target)[:2]] == waits
