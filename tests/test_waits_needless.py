"""The remarks on waits, case by case."""

import json

import pytest

from support.machine import loomlog
from support.needs import tool
from support.waits import checked, kernel, line_of

A, B = "global_load_dword v1, v0, s[0:1]", "global_load_dword v2, v0, s[0:1]"
READ_A, READ_B = "ds_read_b32 v1, v0", "ds_read_b32 v2, v0"
USE_A, USE_B, WORK = "v_mov_b32 v7, v1", "v_mov_b32 v7, v2", "v_mov_b32 v8, 0"
STORE, WRITE = "global_store_dword v0, v9, s[0:1]", "ds_write_b32 v0, v9"
COPY = "buffer_load_dword v0, s[0:3], 0 offen lds"
VM0, VM1, LGKM0 = "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)", "s_waitcnt lgkmcnt(0)"
REMOVE = "remove it"

CASES = {
    "nothing pending": ("gfx942", [VM0], {1: REMOVE}),
    "nothing pending at a barrier": ("gfx942", [WRITE, LGKM0, LGKM0, "s_barrier"], {3: REMOVE}),
    "another counter": ("gfx942", [A, LGKM0, VM0, USE_A], {2: REMOVE}),
    "the largest count": ("gfx942", [STORE, "s_waitcnt vmcnt(63)"], {2: REMOVE}),
    "no store pending": ("gfx1100", ["s_waitcnt_vscnt null, 0", "s_wait_idle"], {1: REMOVE, 2: REMOVE}),
    "one idle counter costs nothing": ("gfx942", [A, "s_waitcnt 0", USE_A], {}),
    "a count that is met already": ("gfx942", [A, COPY, VM1, VM1, "s_barrier", USE_A], {4: REMOVE}),
    "never used": ("gfx942", [A, VM0], {2: REMOVE}),
    "weaker": ("gfx942", [A, B, VM0, USE_A], {3: f"`{VM1}` would do"}),
    "one counter less": ("gfx942", [A, READ_B, "s_waitcnt 0", USE_A], {3: f"`{VM0}` would do"}),
    "weaker on gfx12": ("gfx1201", [A, B, "s_wait_loadcnt_dscnt 0", USE_A], {3: "`s_wait_loadcnt 1` would do"}),
    "as weak as can be": ("gfx942", [A, B, VM1, USE_A, VM0, USE_B], {}),
    "later": ("gfx942", [A, VM0, B, WORK, USE_A, VM0, USE_B], {2: f"move it before line 5, as `{VM1}`"}),
    "only a hint between": ("gfx942", [A, VM0, "s_nop 0", USE_A], {}),
    "needed on one path": ("gfx942", [A, B, VM0, USE_A, "s_cbranch_scc1 .L", USE_B, ".L:"], {}),
    "a scalar load": ("gfx942", [READ_A, "s_load_dword s4, s[0:1], 0", LGKM0, USE_A, "s_mov_b32 s5, s4"], {}),
    "a store": ("gfx942", [STORE, VM0], {}),
    "a store counter": ("gfx1201", [STORE, "s_wait_storecnt 0"], {}),
    "a copy to LDS": ("gfx942", [A, COPY, VM0, USE_A], {}),
    "a volatile load": ("gfx942", [A, f"{B} sc0 sc1", VM0, USE_A], {}),
    "a writeback": ("gfx942", ["buffer_wbl2 sc1", VM0], {}),
    "an old invalidation": ("gfx1030", ["buffer_gl0_inv", VM0], {}),
    "before a barrier": ("gfx942", [READ_A, LGKM0, "s_barrier", LGKM0, USE_A], {4: REMOVE}),
    "before an atomic": ("gfx942", [A, VM0, "global_atomic_add v0, v9, s[0:1]"], {}),
    "before an invalidation": ("gfx942", [A, VM0, "buffer_inv sc1"], {}),
    "before a clock": ("gfx942", [A, VM0, "s_memtime s[4:5]"], {}),
    "before what may be a release": ("gfx90a", [A, VM0, STORE], {}),
    "before what is none": ("gfx942", [A, VM0, STORE], {2: REMOVE}),
    "after what may be an acquire": ("gfx942", [READ_A, LGKM0, B], {}),
    "before a store to what a scalar load reads": ("gfx942", ["s_load_dword s4, s[0:1], 0", LGKM0, STORE], {}),
    "after an unknown instruction": ("gfx942", ["s_nop 0", ".long 0", VM0], {}),
    "before an unknown instruction": ("gfx942", [A, VM0, ".long 0"], {}),
    "registers picked at run time": ("gfx1030", [A, VM0, "v_movrels_b32 v7, v0"], {}),
    "after a call": ("gfx1100", [A, "s_swappc_b64 s[30:31], s[4:5]", VM0, "s_waitcnt_vscnt null, 0"], {3: REMOVE}),
    "hazards and timing": ("gfx1201", ["s_wait_alu 0", "s_delay_alu 0", "s_nop 1", "s_sleep 1"], {}),
    "beside an error": ("gfx942", [A, USE_A, VM0], {}),
}  # fmt: skip


def remarks(text, target):
    return [each for each in checked(text, target, remarks=True) if each.severity == "remark"]


@pytest.mark.parametrize("name", CASES)
def test_what_would_do(name):
    target, lines, expected = CASES[name]
    found = remarks(kernel("\n".join(lines)), target)
    assert {line_of(each): each.help for each in found} == expected
    assert {each.code for each in found} <= {"needless-wait"}


@pytest.mark.parametrize("text", ["f: s_waitcnt 0\ns_setpc_b64 s[30:31]", f"k: {VM0}\n{A}\n{VM0}"])
def test_code_that_is_not_seen_may_need_a_wait(text):
    assert remarks(text, "gfx942") == []


def test_a_remark_names_the_wait_that_it_relies_on():
    first, second = remarks(kernel("\n".join([A, B, VM0, USE_A, VM0, USE_B])), "gfx942")
    assert (line_of(first), line_of(second)) == (3, 5)
    assert [(span.position[0], text[:9]) for span, text in first.labels[1:]] == [(5, "keep this")]


def test_a_wait_that_keeps_loads_from_a_barrier_is_not_called_needless():
    (remark,) = remarks(kernel("\n".join([READ_A, READ_B, LGKM0, "s_barrier", USE_A])), "gfx942")
    assert (remark.code, line_of(remark)) == ("barrier-wait", 3)
    assert "`s_waitcnt lgkmcnt(1)`" in remark.message


def test_the_command_gives_them_only_when_asked_and_the_deepest_first(tmp_path):
    lines = [VM0, ".La: s_nop 0", VM0, ".Lb: s_nop 0", VM0, "s_cbranch_scc1 .Lb", "s_cbranch_scc1 .La"]
    (tmp_path / "k.s").write_text(kernel("\n".join(lines)))
    flags = ("check", tmp_path / "k.s", "--target", "gfx942")
    assert loomlog(*flags).output == "no errors in 1 file\n"
    found = json.loads(loomlog(*flags, "--remarks", "--format", "json").stdout)["diagnostics"]
    assert [(each["code"], each["line"]) for each in found] == [("needless-wait", line) for line in (5, 3, 1)]


def test_a_repeated_wait_gets_no_advice_that_holds_for_one_copy():
    tool("llvm-mc-22", "--version")
    body = [VM0, USE_A, A]
    assert [line_of(each) for each in remarks(kernel("\n".join(body * 2)), "gfx942")] == [1]
    assert remarks(kernel("\n".join(["s_nop 0", ".rept 2", *body, ".endr"])), "gfx942") == []
