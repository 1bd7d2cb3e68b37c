"""What a work-item of an assembly kernel computes, as the relations of `kernel.dl` have it."""

from random import Random

import pytest

from loomlog.backend.analysis import BUNDLED
from loomlog.diagnostics import Source
from loomlog.frontend.assembly.parser import parse
from loomlog.frontend.code_objects.disassembler import disassemble
from support.binaries import linked
from support.datalog import engine_for
from support.integer_kernels import IntegerKernel
from support.machine import TRIPLE, llc
from support.needs import tool
from support.work_items import OPERATORS, Run, float_bits, kernel_rows, signed

TARGETS = ["gfx90a", "gfx950", "gfx1030", "gfx1100 -mattr=+wavefrontsize64", "gfx1201"]


def compiled(text, target, level):
    promoted = tool("opt-22", "-S", "-passes=sroa", given=text.encode())
    return tool("llc-22", level, f"-mtriple={TRIPLE}", *f"-mcpu={target}".split(), given=promoted).decode()


def stored_by_lane(run):
    stored = [[] for _ in run.items]
    for op, _, kind, _, mask, _ in run.accesses():
        for value in [row[3] for row in sorted(run.rows["stored_part"]) if row[0] == op and kind == "write"]:
            for words, word, is_active in zip(stored, run.value(value), run.value(mask), strict=True):
                words += [word] * (is_active != 0)
    return stored


def rubbish(bits, reason):
    """For unset registers and the padding between arguments, which must not matter."""
    return 0x5A5A5A5B % 2**bits if "nothing has set" in reason or "launch" in reason else None


def assert_agree(kernels, target, level="-O3"):
    rows, _ = kernel_rows(parse(Source("k.s", compiled("".join(each.text for each in kernels), target, level))))
    for kernel, (number, _, _) in zip(kernels, sorted(rows["kernel_entry"]), strict=True):
        run = Run(rows, number, (128, 1, 1), 1, dict(enumerate(kernel.arguments, 1)).get, rubbish)
        assert stored_by_lane(run) == [kernel.stores(item) for item in run.items]


@pytest.mark.parametrize("target", TARGETS)
def test_compiled_kernels_store_what_python_computes(target):
    seed = TARGETS.index(target)
    assert_agree([IntegerKernel("straight", seed, 10, 0), IntegerKernel("nested", seed + 100, 3, 2)], target)


@pytest.mark.parametrize("target", ["gfx1030", "gfx1201"])
def test_unoptimized_kernels_keep_their_values_through_spills(target):
    assert_agree([IntegerKernel("nested", 102, 3, 2)], target, "-O0")


def facts(body, target="gfx942"):
    text = "k:\n" + body.replace(";", "\n") + "\ns_endpgm\n"
    rows, _ = kernel_rows(parse(Source("k.s", text), target))
    return rows, Run(rows, 0, (64, 1, 1), 0, None)


def addresses(body, target="gfx942"):
    """Of the lanes that are active at the first access."""
    _, run = facts(body, target)
    _, _, _, address, mask, _ = next(run.accesses())
    return [each for each, is_active in zip(run.value(address), run.value(mask), strict=True) if is_active]


IF = "v_cmp_gt_u32 vcc, s9, v0; s_and_saveexec_b64 s[0:1], vcc"
END = "s_or_b64 exec, exec, s[0:1]"


@pytest.mark.parametrize(
    "region",
    [
        f"{IF}; s_cbranch_execz end; s_nop 0; end: {END}",
        f"{IF}; s_xor_b64 s[0:1], exec, s[0:1]; s_andn2_saveexec_b64 s[0:1], s[0:1]; {END}",
        f"{IF}; s_xor_b64 s[0:1], exec, s[0:1]; s_or_saveexec_b64 s[0:1], s[0:1]; s_xor_b64 exec, exec, s[0:1]; {END}",
        "top: s_cbranch_scc1 end; s_cbranch_execnz top; end: s_nop 0",
        "s_mov_b64 s[0:1], 0; top: v_cmp_gt_u32 vcc, s9, v0; s_or_b64 s[0:1], vcc, s[0:1];"
        f"s_andn2_b64 exec, exec, s[0:1]; s_cbranch_execnz top; {END}",
        f"{IF}; v_writelane_b32 v9, s0, 0; v_writelane_b32 v9, s1, 1; top: v_writelane_b32 v9, s5, 2;"
        f"s_mov_b64 s[0:1], 0; s_cbranch_scc1 top; v_readlane_b32 s0, v9, 0; v_readlane_b32 s1, v9, 1; {END}",
        "v_writelane_b32 v9, exec_lo, 0; v_writelane_b32 v9, exec_hi, 1; s_mov_b64 exec, -1;"
        "scratch_store_dword off, v9, off; v_mov_b32 v9, 0; scratch_load_dword v9, off, off;"
        "v_readlane_b32 s0, v9, 0; v_readlane_b32 s1, v9, 1; s_mov_b64 exec, s[0:1]",
    ],
)
def test_exec_is_the_same_value_where_control_flow_rejoins(region):
    rows, _ = facts(f"ds_read_b32 v1, v0; {region}; ds_read_b32 v1, v0")
    assert len({mask for *_, mask, _ in rows["kernel_access"]}) == 1


def test_a_loop_that_drops_lanes_without_saving_them_does_not_rejoin():
    body = "ds_read_b32 v1, v0; s_mov_b64 s[0:1], 0; top: v_cmpx_gt_u32 vcc, s9, v0; s_cbranch_scc1 top"
    rows, _ = facts(f"{body}; {END}; ds_read_b32 v1, v0")
    assert len({mask for *_, mask, _ in rows["kernel_access"]}) == 2


def test_a_write_merges_only_if_it_is_read_outside_its_mask():
    body = f"v_mov_b32 v1, 4; {IF}; s_cbranch_execz end; v_mov_b32 v1, 8; s_cbranch_scc1 on; v_mov_b32 v1, 12; on:"
    assert not facts(f"{body} ds_read_b32 v2, v1; end: {END}")[0]["lane_choice"]
    assert len(facts(f"{body} end: {END}; ds_read_b32 v2, v1")[0]["lane_choice"]) == 2


def test_a_read_inside_a_mask_is_not_merged_for_the_sake_of_one_outside():
    loop = "v_mov_b32 v1, 8; top: ds_read_b32 v2, v1; v_add_u32 v1, 4, v1; s_cbranch_scc1 top"
    _, run = facts(f"{IF}; {loop}; {END}; ds_read_b32 v2, v1")
    assert run.value(next(run.accesses())[3]) == [8] * 64


def test_a_mask_keeps_nothing_old_where_all_are_active():
    merged = "v_cmp_gt_u32 vcc, 2, v0; s_andn2_b64 s[0:1], s[0:1], exec; s_or_b64 s[0:1], s[0:1], vcc"
    rows, _ = facts(f"{merged}; v_cndmask_b32 v1, 4, v0, s[0:1]; ds_read_b32 v2, v1")
    assert not rows["lane_opaque"]


SPILL, RELOAD = "scratch_store_dword off, v0, off offset:8", "scratch_load_dword v1, off, off offset:8"
PRIVATE = "s_mov_b32 s7, 0xe00000"  # a descriptor that adds the lane to the index
BUFFER_SPILL = f"{PRIVATE}; buffer_store_dword v0, off, s[4:7], 0 offset:8"
BUFFER_RELOAD = "buffer_load_dword v1, off, s[4:7], 0 offset:8"
TWO_LANES = "v_cmp_gt_u32 vcc, 2, v0; s_and_saveexec_b64 s[0:1], vcc; v_mov_b32 v2, 9"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{SPILL}; v_mov_b32 v0, 0; {RELOAD}", [0, 1, 2]),
        (f"{SPILL}; s_mov_b32 s0, 4; scratch_load_dword v1, off, s0 offset:4", [0, 1, 2]),
        (f"v_mov_b32 v3, v0; scratch_store_dwordx2 off, v[2:3], off offset:4; {RELOAD}", [0, 1, 2]),
        (
            f"{SPILL}; scratch_store_dword off, v0, off offset:4; scratch_load_dwordx2 v[0:1], off, off offset:4",
            [0, 1, 2],
        ),
        (f"{SPILL}; scratch_store_byte off, v0, off offset:9; {RELOAD}", [0, 257, 514]),
        (f"v_not_b32 v0, v0; {SPILL}; scratch_load_sbyte v1, off, off offset:8", [2**32 - n for n in (1, 2, 3)]),
        (f"{SPILL}; {TWO_LANES}; {SPILL.replace('v0', 'v2')}; {END}; {RELOAD}", [9, 9, 2]),
        (
            f"{SPILL}; s_mov_b32 s2, 0; top: {RELOAD}; v_add_u32 v0, 5, v1; {SPILL};"
            "s_add_u32 s2, s2, 1; s_cmp_lt_u32 s2, 3; s_cbranch_scc1 top",
            [10, 11, 12],
        ),
        (f"{BUFFER_SPILL}; {BUFFER_RELOAD}", [0, 1, 2]),
        (f"{BUFFER_SPILL}; s_movk_i32 s0, 0x200; buffer_load_dword v1, off, s[4:7], s0", [0, 1, 2]),
        (f"{BUFFER_SPILL}; s_add_u32 s4, s4, 256; {BUFFER_RELOAD}", [None] * 3),
        (f"{BUFFER_SPILL}; buffer_store_dword v0, v5, s[4:7], 0 offen; {BUFFER_RELOAD}", [None] * 3),
        (f"{SPILL}; scratch_store_dword v5, v0, off; {RELOAD}", [None] * 3),
        (f"{SPILL}; scratch_store_dword off, v0, off offset:6; {RELOAD}", [None] * 3),
        (f"{SPILL}; flat_store_dword v[4:5], v0; {RELOAD}", [None] * 3),
        (f"{SPILL}; s_swappc_b64 s[30:31], s[4:5]; {RELOAD}", [None] * 3),
        (f"{RELOAD}; {SPILL}", [None] * 3),
    ],
)
def test_a_spilt_register_keeps_its_value_unless_its_slot_may_be_written(body, expected):
    _, run = facts(f"{body}; ds_read_b32 v2, v1")
    assert [run.value(address)[:3] for _, space, _, address, *_ in run.accesses() if space == "lds"] == [expected]


def test_a_comparison_under_an_unknown_mask_is_known_to_the_active_lanes():
    _, run = facts(f"{IF}; v_cmp_gt_u32 vcc, 2, v0; v_cndmask_b32 v1, 4, v0, vcc; ds_read_b32 v2, v1")
    assert run.value(next(run.accesses())[3])[:4] == [0, 1, 4, 4]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("v_mov_b32_dpp v1, v0 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf", lambda lane: lane ^ 1),
        ("v_mov_b32 v1, 99; v_mov_b32_dpp v1, v0 row_shr:2", lambda lane: lane - 2 if lane % 16 > 1 else 99),
        ("ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,16)", lambda lane: lane ^ 16),
        ("v_lshlrev_b32 v1, 3, v0; ds_bpermute_b32 v1, v1, v0 offset:4", lambda lane: (2 * lane + 1) % 64),
        ("v_mbcnt_lo_u32_b32 v1, -1, 0; v_mbcnt_hi_u32_b32 v1, -1, v1", lambda lane: lane),
        ("v_cmpx_lt_u32 vcc, 39, v0; v_readfirstlane_b32 s0, v0; s_mov_b64 exec, -1; v_mov_b32 v1, s0", lambda _: 40),
        ("v_bitop3_b32 v1, v0, 5, 12 bitop3:0x6c", lambda lane: lane & 12 ^ 5),
        ("v_sub_u32_e64 v1, v0, 9 clamp", lambda lane: max(lane - 9, 0)),
        ("v_sub_i32 v1, v0, 9 clamp", lambda _: None),
        ("s_mov_b32 exec_lo, -1; s_mov_b32 exec_hi, -1; v_mov_b32 v1, v0", lambda lane: lane),
        ("v_mov_b32 v1, 1.0", lambda _: 0x3F800000),
    ],
)
def test_instructions_that_compiled_arithmetic_lacks(body, expected):
    assert addresses(f"{body}; ds_read_b32 v2, v1", "gfx950") == list(map(expected, range(64)))


def test_accesses_have_their_elements_and_both_sides_of_a_copy():
    rows, run = facts(
        "s_mov_b64 s[0:1], 0x100; s_mov_b32 s2, 40; s_mov_b32 s3, 0x27000; s_mov_b32 m0, 64; v_lshlrev_b32 v1, 4, v0;"
        "buffer_load_dwordx4 v1, s[0:3], 0 offen offset:16 lds; ds_write2st64_b64 v1, v[2:3], v[4:5] offset1:2;"
        "scratch_load_dword v2, off, s0; ds_bpermute_b32 v2, v0, v0",
        "gfx950",
    )
    seen = [
        (space, kind, size, run.value(at)[1], sum(run.value(on))) for _, space, kind, at, on, size in run.accesses()
    ]
    assert seen == [("global", "read", 16, 0x110, 2), ("lds", "write", 16, 80, 64), ("lds", "write", 8, 16, 64)]
    assert [offset for _, _, offset in sorted(rows["access_element"])] == [16, 16, 0, 1024]
    assert [row[1:3] for row in sorted(rows["stored_part"])] == [(16, 0), (0, 0), (0, 1), (1024, 0), (1024, 1)]


LAUNCHED = """
@tile = internal addrspace(3) global [64 x i32] poison
define amdgpu_kernel void @k(i8 inreg %small, i64 inreg %wide, ptr addrspace(1) %out) !reqd_work_group_size !0 {
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %field = getelementptr i8, ptr addrspace(4) %hidden, i32 14
  %size = load i16, ptr addrspace(4) %field
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %y
  store volatile i8 %small, ptr addrspace(1) %at
  store volatile i64 %wide, ptr addrspace(1) %at
  store volatile i16 %size, ptr addrspace(1) %at
  store volatile i32 %y, ptr addrspace(3) @tile
  ret void
}
!0 = !{i32 16, i32 4, i32 1}
"""


@pytest.mark.parametrize("target", ["gfx942", "gfx1030"])
def test_a_code_object_has_its_arguments_and_its_launch(target, tmp_path):
    image = linked(tmp_path, llc(LAUNCHED, target, "-filetype=obj"))
    rows, _ = kernel_rows(parse(disassemble("k.hsaco", image)))
    run = Run(rows, 0, (16, 4, 1), 0, lambda position: 0x1122334455667700 + position, rubbish)
    assert stored_by_lane(run)[17] == [0, 0x55667701, 0x11223344, 4, 1]
    assert run.value(next(run.accesses())[3])[17] == (3 << 40) + 4
    assert rows["required_block"] == [(0, 16, 4, 1)]
    assert [row[1:] for row in rows["lds_extent"]] == [(0, 256)] and not rows["lds_may_grow"]


def test_a_kernel_that_starts_with_a_loop_gets_a_block_before_it():
    rows, _ = facts("v_add_u32 v0, 4, v0; ds_read_b32 v1, v0; s_cbranch_scc1 k")
    ((_, entry, _),) = rows["kernel_entry"]
    assert entry not in [next for _, next, _ in rows["kernel_edge"]]
    assert entry in [before for *_, before, _ in rows["lane_phi"]]


def test_code_that_cannot_be_followed_is_named():
    rows, _ = facts("s_swappc_b64 s[30:31], s[4:5]; ds_newfangled_b32 v1; s_mov s0, 1; v_newfangled_b32 v1, v0")
    assert sorted(reason for _, reason in rows["unseen_code"]) == [
        "an instruction that is not known",
        "the code that it calls",
    ]
    text = "k:\ns_cbranch_scc1 b\na: s_nop 0\nb: s_cbranch_vccz a\ns_endpgm\n"
    rows, _ = kernel_rows(parse(Source("k.s", text), "gfx942"))
    assert rows["kernel_obstacle"] and not rows["kernel_entry"]


FLOATS = f"""
.include "{BUNDLED / "analysis/lanes/floats.dl"}"
.init it = Floats
.decl given(number: number, operator: symbol, x: number, xu: number, y: number)
.input given
it.operands(operator, [0, 0, $Alike()], number, -1, x, xu, y, 0) :- given(number, operator, x, xu, y).
.decl out(number: number, ones: number, unknown: number)
out(number, ones, unknown) :- it.known_bits(_, number, ones, unknown).
"""


def test_float_operators_agree_with_python_or_are_unknown():
    random, cases = Random(0), []

    def number():
        size = random.choice([random.getrandbits(random.randrange(25)), random.uniform(0, 4), random.getrandbits(34)])
        return float_bits(size * random.choice([1, 1, -1])) if random.random() < 0.9 else random.getrandbits(32)

    for operator in [name for name in OPERATORS if "float" in name] * 200:
        x = number() | number() << 32 if operator == "float multiply-add" else number()
        cases.append((len(cases), operator, signed(x, 64), 0, number() if len(cases) % 7 > 3 else x & 0xFFFFFFFF))
    unusual = [(0x7F800000, 0), (0x7FC00000, 0), (1, 0), (0x40000000, 1)]
    cases += [(len(cases) + index, "float product", x, xu, x) for index, (x, xu) in enumerate(unusual)]
    rows = sorted(engine_for(FLOATS, optimize=False).run({"given": cases})["out"])
    assert [row[0] for row in rows] == list(range(len(cases)))
    known = [(case, ones) for case, (_, ones, unknown) in zip(cases, rows, strict=True) if not unknown]
    assert len(known) > 0.85 * len(cases) and all(unknown for *_, unknown in rows[-len(unusual) :])
    for (_, operator, x, _, y), ones in known:
        assert ones == OPERATORS[operator](x % 2**64, y, 32), (operator, hex(x), hex(y))
