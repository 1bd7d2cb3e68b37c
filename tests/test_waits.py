"""`missing-wait`, `wait-unchecked` and `unknown-instruction`, each fault beside its nearest clean case."""

import json
import shutil

import pytest

from loomlog.backend.analysis import BUNDLED, Rules
from support.machine import TRIPLE, instructions, loomlog
from support.needs import fault, tool
from support.waits import advised, checked, kernel, line_of, lines_with

LOAD, OTHER = "global_load_dword v1, v0, s[0:1]", "global_load_dword v2, v0, s[0:1]"
STORE, READ = "global_store_dword v0, v9, s[0:1]", "ds_read_b32 v1, v0"
SCALAR, FLAT = "s_load_dword s4, s[0:1], 0", "flat_load_dword v1, v[8:9]"
SAMPLE = "image_sample v1, v[8:9], s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_2D"
USE, USE_SCALAR = "v_mov_b32 v7, v1", "s_mov_b32 s7, s4"
CALL, SIGNAL = "s_swappc_b64 s[30:31], s[16:17]", "s_barrier_signal_isfirst -1"


def needed(target, *lines):
    """The waits that the last line lacks. Nothing else may be found."""
    found = [each for each in checked(kernel("\n".join(lines)), target) if each.code != "race-unchecked"]
    assert [(each.code, line_of(each)) for each in found] in ([], [("missing-wait", len(lines))])
    return "; ".join(wait for each in found for wait in advised(each))


CASES = {
    "a younger load": ("gfx942", [LOAD, OTHER, USE], "s_waitcnt vmcnt(1)"),
    "a store in the same queue": ("gfx942", [LOAD, STORE, "s_waitcnt vmcnt(1)", USE], ""),
    "a store in another queue": ("gfx1030", [LOAD, STORE, "s_waitcnt vmcnt(1)", USE], "s_waitcnt vmcnt(0)"),
    "an invalidation": ("gfx1201", [LOAD, "global_inv scope:SCOPE_DEV", USE], "s_wait_loadcnt 1"),
    "an uncounted invalidation": ("gfx1100", [LOAD, "buffer_gl0_inv", USE], "s_waitcnt vmcnt(0)"),
    "a copy to LDS": ("gfx942", [LOAD, "buffer_load_dword v0, s[0:3], 0 offen lds", USE], "s_waitcnt vmcnt(1)"),
    "the address of a copy": ("gfx942", ["buffer_load_dword v1, s[0:3], 0 offen lds", USE], ""),
    "a scalar load ages nothing": ("gfx942", [READ, SCALAR, "s_waitcnt lgkmcnt(1)", USE], "s_waitcnt lgkmcnt(0)"),
    "a scalar load spoils nothing": ("gfx942", [READ, SCALAR, "ds_write_b32 v0, v9", "s_waitcnt lgkmcnt(1)", USE], ""),
    "scalar loads in any order": ("gfx942", [SCALAR, "s_load_dword s5, s[0:1], 4", USE_SCALAR], "s_waitcnt lgkmcnt(0)"),
    "a scalar load on gfx12": ("gfx1201", [SCALAR, "s_wait_dscnt 0", USE_SCALAR], "s_wait_kmcnt 0"),
    "a clock": ("gfx90a", ["s_memtime s[4:5]", USE_SCALAR], "s_waitcnt lgkmcnt(0)"),
    "a lane exchange": ("gfx942", ["ds_bpermute_b32 v1, v0, v2", USE], "s_waitcnt lgkmcnt(0)"),
    "GDS is a queue apart": ("gfx1030", [READ, "ds_read_b32 v2, v0 gds", USE], "s_waitcnt lgkmcnt(0)"),
    "the result of GDS": ("gfx1030", ["ds_read_b32 v1, v0 gds", USE], "s_waitcnt lgkmcnt(0)"),
    "flat in any order": ("gfx942", [FLAT, OTHER, "ds_write_b32 v0, v9", USE], "s_waitcnt vmcnt(0) lgkmcnt(0)"),
    "flat in order": ("gfx1100", [FLAT, OTHER, USE], "s_waitcnt vmcnt(1) lgkmcnt(0)"),
    "half of flat": ("gfx1201", [FLAT, "s_wait_loadcnt 0", USE], "s_wait_dscnt 0"),
    "both halves of flat": ("gfx1201", [FLAT, OTHER, USE], "s_wait_loadcnt 1; s_wait_dscnt 0"),
    "a sample": ("gfx1201", [SAMPLE, "s_wait_loadcnt 0", USE], "s_wait_samplecnt 0"),
    "an atomic that returns": ("gfx1030", ["global_atomic_add v1, v0, v2, s[0:1] glc", USE], "s_waitcnt vmcnt(0)"),
    "a buffer atomic": ("gfx942", ["buffer_atomic_add v1, v0, s[0:3], 0 offen sc0", USE], "s_waitcnt vmcnt(0)"),
    "one that does not return": ("gfx942", ["buffer_atomic_add v1, v0, s[0:3], 0 offen", USE], ""),
    "one short of the stall": ("gfx942", [READ, *["ds_write_b32 v0, v9"] * 14, USE], "s_waitcnt lgkmcnt(14)"),
    "the stall": ("gfx942", [READ, *["ds_write_b32 v0, v9"] * 15, USE], ""),
    "no stall there on RDNA": ("gfx1100", [READ, *["ds_write_b32 v0, v9"] * 15, USE], "s_waitcnt lgkmcnt(15)"),
    "the stall of vmcnt": ("gfx90a", [LOAD, *[STORE] * 63, USE], ""),
    "no stall in any order": ("gfx942", [SCALAR, *["ds_write_b32 v0, v9"] * 20, USE_SCALAR], "s_waitcnt lgkmcnt(0)"),
    "overwritten by arithmetic": ("gfx942", [LOAD, "v_mov_b32 v1, 0"], "s_waitcnt vmcnt(0)"),
    "overwritten from another queue": ("gfx942", [LOAD, READ], "s_waitcnt vmcnt(0)"),
    "overwritten in order": ("gfx1100", [LOAD, LOAD], ""),
    "overwritten on gfx12": ("gfx1201", [LOAD, LOAD], "s_wait_loadcnt 0"),
    "overwritten by a sample": ("gfx1030", [LOAD, SAMPLE], "s_waitcnt vmcnt(0)"),
    "overwritten in LDS's order": ("gfx1201", [READ, READ], ""),
    "overwritten by a scalar load": ("gfx942", [SCALAR, SCALAR], "s_waitcnt lgkmcnt(0)"),
    "overwritten by a flat load": ("gfx1100", [FLAT, FLAT], "s_waitcnt vmcnt(0) lgkmcnt(0)"),
    "two halves": ("gfx1030", [f"global_load_short_{half} v1, v0, s[0:1]" for half in ("d16", "d16_hi")], ""),
    "the other half": ("gfx1100", ["global_load_d16_b16 v1, v0, s[0:1]", "v_mov_b16 v1.h, 0"], "s_waitcnt vmcnt(0)"),
    "the sources of an access": ("gfx942", [LOAD, STORE, "v_mov_b32 v0, 0", "v_mov_b32 v9, 0"], ""),
    "an accumulator": ("gfx90a", ["global_load_dword a1, v0, s[0:1]", USE], ""),
    "vcc, not printed": ("gfx942", ["s_memtime vcc", "v_div_fmas_f32 v1, v2, v3, v4"], "s_waitcnt lgkmcnt(0)"),
    "a barrier waits for nothing": ("gfx942", [READ, "s_barrier", USE], "s_waitcnt lgkmcnt(0)"),
    "a late scc": ("gfx1201", [SIGNAL, "s_cselect_b32 s0, 1, 0"], "s_wait_kmcnt 0"),
    "scc after the barrier": ("gfx1201", [SIGNAL, "s_barrier_wait -1", "s_cselect_b32 s0, 1, 0"], ""),
    "an argument of a call": ("gfx942", [LOAD, CALL, USE], ""),
    "the address of a call": ("gfx942", ["s_load_dwordx2 s[16:17], s[0:1], 0", CALL], "s_waitcnt lgkmcnt(0)"),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_the_weakest_wait(name):
    target, lines, wait = CASES[name]
    assert needed(target, *lines) == wait


@pytest.mark.parametrize(
    ("target", "wait", "lacking"),
    [
        ("gfx942", "s_waitcnt 0", ""),
        ("gfx942", "s_waitcnt vmcnt(0) & lgkmcnt(0)", ""),
        ("gfx942", "s_waitcnt lgkmcnt(0), vmcnt(0)", ""),
        ("gfx942", "s_waitcnt vmcnt_sat(0) lgkmcnt_sat(99)", "s_waitcnt lgkmcnt(0)"),
        ("gfx942", "s_waitcnt expcnt(0)", "s_waitcnt vmcnt(0) lgkmcnt(0)"),
        ("gfx942", "s_waitcnt 0xc07f", "s_waitcnt vmcnt(0)"),
        ("gfx942", "s_waitcnt 0x4000", "s_waitcnt vmcnt(0)"),
        ("gfx1030", "s_waitcnt 0x1000", "s_waitcnt lgkmcnt(0)"),
        ("gfx1100", "s_waitcnt 0xc07f", "s_waitcnt vmcnt(0) lgkmcnt(0)"),
        ("gfx1100", "s_waitcnt_vmcnt null, 0", "s_waitcnt lgkmcnt(0)"),
        ("gfx1100", "s_waitcnt_lgkmcnt s9, 0", "s_waitcnt vmcnt(0) lgkmcnt(0)"),
        ("gfx1100", "s_waitcnt_vscnt null, 0", "s_waitcnt vmcnt(0) lgkmcnt(0)"),
        ("gfx1100", "s_waitcnt_depctr 0", "s_waitcnt vmcnt(0) lgkmcnt(0)"),
        ("gfx1100", "s_wait_idle", ""),
        ("gfx1201", "s_wait_loadcnt_dscnt 0x100", "s_wait_loadcnt 0"),
        ("gfx1201", "s_wait_storecnt_dscnt 0x100", "s_wait_loadcnt 0"),
        ("gfx1201", "s_wait_loadcnt_dscnt 1", "s_wait_dscnt 0"),
        ("gfx1201", "s_waitcnt vmcnt(5)", ""),
        ("gfx1201", "s_wait_idle", ""),
        ("gfx1201", "s_wait_alu 0", "s_wait_loadcnt 0; s_wait_dscnt 0"),
    ],
)
def test_each_spelling_of_a_wait(target, wait, lacking):
    assert needed(target, FLAT, wait, USE) == lacking


@pytest.mark.parametrize("target", ["gfx900", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1151"])
def test_a_number_means_what_the_assembler_prints_for_it(target, tmp_path):
    (tmp_path / "k.s").write_text("\n".join(f"s_waitcnt {1 << bit}" for bit in range(16)))
    (tmp_path / "named.s").write_bytes(
        tool("llvm-mc-22", f"-triple={TRIPLE}", f"-mcpu={target}", str(tmp_path / "k.s"))
    )
    goal = "blocks_on(Op, Counter, N), Nth = count : { opcode(Before, _), Before < Op }"
    counts = [
        [(row["Nth"], row["Counter"], row["N"]) for row in json.loads(printed)]
        for name in ("k.s", "named.s")
        for printed in [loomlog("query", tmp_path / name, goal, "--target", target, "--format", "json").stdout]
    ]
    assert "cnt(" in (tmp_path / "named.s").read_text()
    assert sorted(counts[0]) == sorted(counts[1])
    assert len(counts[0]) == 48


def labels(diagnostic):
    return {span.position[0]: text for span, text in diagnostic.labels[1:]}


def test_the_error_shows_the_access_the_path_and_the_wait_that_falls_short():
    lines = [LOAD, "s_cbranch_scc1 .La", OTHER, ".La: s_cbranch_vccz .Lb", "s_waitcnt vmcnt(1)", USE, ".Lb:"]
    (error,) = checked(kernel("\n".join(lines)), "gfx942")
    assert (error.severity, line_of(error), error.message) == ("error", 6, "`v1` is read while it may still be loading")
    assert labels(error) == {
        1: "this may still be pending",
        2: "if this branch is taken",
        4: "if this branch is not taken",
        5: "this lets the latest 1 stay pending",
    }


def test_a_load_is_followed_around_a_loop():
    loop = [".L: s_waitcnt vmcnt({})", USE, LOAD, OTHER, "s_cbranch_scc1 .L"]
    assert checked(kernel("\n".join(loop).format(1)), "gfx942") == []
    (error,) = checked(kernel("\n".join(loop).format(2)), "gfx942")
    assert (line_of(error), labels(error)[5], advised(error)) == (2, "if this branch is taken", ["s_waitcnt vmcnt(1)"])


def test_an_error_that_an_earlier_fix_cures_is_left_out():
    wide = "global_load_dwordx2 v[2:3], v0, s[0:1]"
    later = ["s_cbranch_scc1 .L", "v_mov_b32 v7, v3", ".L:", USE]
    assert lines_with(
        "missing-wait", checked(kernel("\n".join([LOAD, wide, "v_mov_b32 v7, v2", *later])), "gfx942")
    ) == [3]
    assert lines_with("missing-wait", checked(kernel("\n".join([LOAD, wide, USE, *later])), "gfx942")) == [3, 5]


@pytest.mark.parametrize(
    ("body", "errors"),
    [
        (["s_waitcnt 0", USE, LOAD, "s_waitcnt vmcnt(0)", "s_setpc_b64 s[30:31]"], []),
        (["s_nop 0", USE, "s_waitcnt 0", "s_setpc_b64 s[30:31]"], [2]),
        (["s_waitcnt 0", LOAD, "s_setpc_b64 s[30:31]"], [3]),
        (["s_waitcnt 0", STORE, "s_setpc_b64 s[30:31]"], []),
        (["s_waitcnt 0", LOAD, "s_setpc_b64 s[16:17]"], []),
    ],
    ids=["drains", "early argument", "late result", "a store", "tail call"],
)
def test_a_function_waits_first_and_last(body, errors):
    found = checked("f: " + "\n".join(body), "gfx942")
    assert [(each.code, line_of(each)) for each in found] == [("missing-wait", line) for line in errors]


@pytest.mark.parametrize("unknown", ["v_frobnicate_b32 v3, v4", ".long 0xbf800000"])
def test_an_unknown_instruction_is_named_once(unknown):
    (warning,) = checked(kernel(f"s_nop 0\n{unknown}\n{unknown}"), "gfx942")
    assert (warning.severity, warning.code, line_of(warning)) == ("warning", "unknown-instruction", 2)
    assert unknown.split()[0] in warning.message


def test_an_unknown_instruction_may_read_what_it_names():
    assert lines_with("missing-wait", checked(kernel(f"{LOAD}\nv_frobnicate_b32 v1, v4"), "gfx942")) == [2]


@pytest.mark.parametrize(
    ("target", "lines", "words"),
    [
        ("gfx942", [LOAD, "s_setpc_b64 s[4:5]"], "jump"),
        ("gfx1030", [LOAD, "v_movrels_b32 v7, v8"], "run time"),
        ("gfx1201", ["s_nop 0", "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"], "expert"),
        ("gfx1100", ["s_nop 0", "exp mrt0 v0, v0, v0, v0 done"], "this instruction"),
        (None, ['.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"', "global_load_b32 v1, v0, s[0:1]"], "processor"),
    ],
)
def test_what_cannot_be_decided_is_said(target, lines, words):
    (warning,) = checked(kernel("\n".join(lines)), target)
    assert (warning.severity, warning.code, line_of(warning)) == ("warning", "wait-unchecked", 2)
    assert words in warning.message


def test_an_error_in_a_macro_is_shown_once_where_it_is_invoked():
    tool("llvm-mc-22", "--version")
    macro = ["s_nop 0", ".macro step r", r"global_load_dword v[\r], v0, s[0:1]", r"v_mov_b32 v7, v[\r]", ".endm"]
    (error,) = checked(kernel("\n".join([*macro, ".rept 3", "step 1+2", ".endr"])), "gfx942")
    assert (error.code, line_of(error)) == ("missing-wait", 7)
    assert "v7, v3" in error.notes[0]


def test_the_smallest_faults():
    assert lines_with("missing-wait", checked(fault("missing_wait.s"))) == [8]
    assert instructions(fault("next_wait_zero.s"))[0].wait == "s_waitcnt 0"
    waits = [each.wait for each in instructions(fault("next_wait_gfx12.s")) if each.wait]
    assert waits == ["s_wait_loadcnt 0x0", "s_wait_loadcnt 0x0", "s_wait_storecnt 0x0"]


@pytest.mark.parametrize(
    ("table", "old", "new"),
    [
        ("instruction_wait", "9\tvmcnt\tvector_store\n", ""),
        ("register_form", "global store\t-\t-\t", "global store\t-\t-\tv1 "),
    ],
)
def test_editing_a_table_changes_the_verdict(tmp_path, table, old, new):
    text, path = kernel(f"{LOAD}\n{STORE}\ns_waitcnt vmcnt(1)\n{USE}"), tmp_path / f"rules/tables/{table}.facts"
    shutil.copytree(BUNDLED, tmp_path / "rules")
    path.write_text(path.read_text().replace(old, new))
    assert checked(text, "gfx942") == []
    assert lines_with("missing-wait", checked(text, "gfx942", rules=Rules(tmp_path / "rules")))
