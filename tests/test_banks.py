"""Bank conflicts and cache lines: their figures against published measurements, and their remarks."""

import ast
from itertools import combinations

import pytest

from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks
from loomlog.reports.measure import measure
from support.asking import loomlog
from support.needs import IS_FULL_SWEEP, PROJECT, fault

ALL = 2**64 - 1
OPCODES = {
    ast.Add: "v_add_u32",
    ast.Mult: "v_mul_lo_u32",
    ast.BitXor: "v_xor_b32",
    ast.BitAnd: "v_and_b32",
    ast.RShift: "v_lshrrev_b32",
}


def computed(node, register):
    """Instructions that leave an expression of the work-item id `l` in that register."""
    if not isinstance(node, ast.BinOp):
        return [f"v_mov_b32 v{register}, {'v0' if isinstance(node, ast.Name) else node.value}"]
    operands = [*computed(node.left, register), *computed(node.right, register + 1)]
    return [*operands, f"{OPCODES[type(node.op)]} v{register}, v{register + 1}, v{register}"]


def kernel(accesses, target="gfx942", lanes=64):
    """Each access is an instruction with `{}` for its address, that address, and perhaps the mask of active lanes."""
    lines = [f'.amdgcn_target "amdgcn-amd-amdhsa--{target}"', "k:", "s_load_dwordx2 s[2:3], s[0:1], 0", "s_waitcnt 0"]
    registers = {}
    for _, address, *_ in accesses:
        if address not in registers:
            registers[address] = 20 + len(registers)
            lines += computed(ast.parse(address, mode="eval").body, registers[address])
    for instruction, address, *mask in accesses:
        bits = mask[0] if mask else ALL
        lines += [f"s_mov_b32 s4, {bits % 2**32:#x}", f"s_mov_b32 s5, {bits >> 32:#x}"]
        lines += ["s_mov_b64 exec, s[4:5]" if lanes == 64 else "s_mov_b32 exec_lo, s4"]
        lines += [instruction.format(f"v{registers[address]}"), "s_waitcnt 0"]
    is_rdna = len(target) == 7
    lines += ["s_endpgm", ".amdhsa_kernel k", ".amdhsa_user_sgpr_kernarg_segment_ptr 1"]
    lines += [*[f".amdhsa_wavefront_size32 {int(lanes == 32)}"] * is_rdna, ".end_amdhsa_kernel"]
    lines += [".amdgpu_metadata", "---", "amdhsa.kernels:", "  - .args:", "      - .address_space: global"]
    lines += ["        .offset: 0", "        .size: 8", "        .value_kind: global_buffer", "    .name: k"]
    text = "\n".join([*lines, "...", ".end_amdgpu_metadata", ""])
    return text.replace("v_add_u32", "v_add_nc_u32") if is_rdna else text


def opened(text, block=64, name="k.s"):
    return Input(name, Settings(block=block and (block, 1, 1)), text.encode())


def machine(text, block=64):
    return measure(opened(text, block))[0]["machine"]


def conflicts(accesses, target="gfx942", lanes=64, block=None):
    found = machine(kernel(accesses, target, lanes), block or lanes)["accesses"]
    return [each.get("conflict_cycles") for each in found]


def remarks(text, block=64, name="k.s"):
    found = Checks(remarks=True).of(opened(text, block, name))
    return [each for each in found if each.code in ("bank-conflict", "uncoalesced")]


U16, B32, B64 = "ds_read_u16 v4, {}", "ds_read_b32 v4, {}", "ds_read_b64 v[4:5], {}"
B96, B128 = "ds_read_b96 v[4:6], {}", "ds_read_b128 v[4:7], {}"
WRITE_B16, WRITE_B32, WRITE_B64 = "ds_write_b16 {}, v1", "ds_write_b32 {}, v1", "ds_write_b64 {}, v[2:3]"
LOAD, LOAD_X4 = "global_load_dword v4, {}, s[2:3]", "global_load_dwordx4 v[4:7], {}, s[2:3]"


def lanes(*active):
    return sum(1 << lane for lane in active)


@pytest.mark.parametrize(
    ("instruction", "bytes", "measured"),
    [(B32, 4, [0, 2, 6, 14, 30, 62, 62, 62]), (B64, 8, [0, 4, 12, 28, 60, 60, 60]), (B128, 16, [0, 8, 24, 56, 56, 56])],
)
def test_strides_as_measured_on_gfx942(instruction, bytes, measured):
    assert conflicts([(instruction, f"l * {bytes << power}") for power in range(len(measured))]) == measured


def test_active_lanes_as_measured_on_gfx90a():
    assert conflicts([(B32, "l * 128", 2**count - 1) for count in range(1, 21)], "gfx90a") == list(range(20))


def test_tiles_as_measured_on_gfx942():
    measured = {
        (U16, "l * 2", 0xFF): 0,
        (U16, "l * 128", 0xFF): 7,
        (U16, "(l & 7) * 512 + (l >> 3) * 2"): 14,
        (WRITE_B16, "(l & 3) * 1024 + (l >> 2) * 2"): 6,
        (U16, "(l & 7) * 544 + (l >> 3) * 2"): 2,  # these two: 24 for eight of the first and four of the second
        (WRITE_B32, "(l >> 2) * 68 + (l & 3) * 16"): 2,
        (B128, "(l & 15) * 128 + (l >> 4 ^ l & 7) * 16"): 0,
        (B128, "(l & 15) * 128 + (l >> 4 ^ l >> 1 & 7) * 16"): 8,
    }
    assert conflicts([*measured]) == [*measured.values()]


def bit(lane, position):
    return lane >> position & 1


@pytest.mark.parametrize(
    ("instruction", "group"),
    [
        (B64, lambda lane: lane // 32),
        (B96, lambda lane: (bit(lane, 5), bit(lane, 3), bit(lane, 2) ^ bit(lane, 4))),
        (B128, lambda lane: (bit(lane, 5), bit(lane, 2) ^ bit(lane, 3) ^ bit(lane, 4))),
        (WRITE_B64, lambda lane: lane // 16),
    ],
)
def test_pairs_of_lanes_as_measured_on_gfx950(instruction, group):
    pairs = list(combinations(range(64), 2))[:: 1 if IS_FULL_SWEEP else 17]
    found = conflicts([(instruction, "l * 256", lanes(*pair)) for pair in pairs], "gfx950")
    assert found == [int(group(first) == group(second)) for first, second in pairs]


def test_only_wide_reads_see_all_banks_of_gfx950():
    expected = {
        (WRITE_B64, "l * 256"): 60,  # measured
        (B64, "l * 128"): 30,
        (B128, "l * 128"): 28,
        ("ds_read_b64_tr_b16 v[4:5], {}", "l * 128"): 30,
        ("ds_read2_b64 v[4:7], {} offset1:1", "l * 128"): 120,
        (B32, "l * 128"): 62,
    }
    assert conflicts([*expected], "gfx950") == [*expected.values()]


def test_what_shares_a_cycle():
    expected = {
        (B32, "64"): 0,
        (B32, "(l & 1) * 128"): 2,
        ("ds_read_u8 v4, {}", "l"): 0,
        ("ds_read2_b32 v[4:5], {} offset1:32", "l * 4"): 0,
        ("ds_write2st64_b32 {}, v1, v2 offset1:1", "l * 8"): 4,
        (B64, "l * 132 + 4", lanes(0, 1)): 1,
        (B128, "(l >> 4) * 128", lanes(0, 20)): 1,
    }
    assert conflicts([*expected]) == [*expected.values()]


@pytest.mark.parametrize(
    ("target", "size", "expected", "guessed"),
    [
        ("gfx1100", 32, [31, 1], 0),
        ("gfx1100", 64, [62, 1], 0),
        ("gfx1201", 32, [31, 0], 0),
        ("gfx1201", 64, [62, 0], 2),
        ("gfx1030", 32, [31, 1], 2),
    ],
)
def test_rdna(target, size, expected, guessed):
    found = machine(kernel([(B32, "l * 128"), (B128, "l * 128", lanes(0, 20))], target, size), size)
    assert ([each["conflict_cycles"] for each in found["accesses"]], found["guessed_conflicts"]) == (expected, guessed)


def test_the_worst_wave_counts():
    assert conflicts([(B32, "(l & 63) * ((l >> 6) * 4 + 4)")], block=128) == [2]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("gfx942", [(2, 2), (3, 2), (64, 2), (1, 1), (16, 8), (3, 2)]),
        ("gfx90a", [(4, 4), (5, 4), (64, 4), (1, 1), (16, 16), (5, 4)]),
    ],
)
def test_cache_lines(target, expected):
    accesses = [(LOAD, "l * 4"), (LOAD + " offset:-4", "l * 4 + 8"), (LOAD, "l * 256"), (LOAD, "0")]
    accesses += [(LOAD_X4, "(l >> 2) * 1024 + (l & 3) * 16"), (LOAD, "l * 4 + 1")]
    found = machine(kernel(accesses, target))["accesses"]
    assert [(each["cache_lines"], each["least_cache_lines"]) for each in found] == expected


def test_a_report_lists_accesses_and_sums_them_by_line(tmp_path):
    accesses = [(".loc 1 7\n" + B32, "l * 8"), (B32, "l * 16"), (".loc 1 9\nds_read_b32 v5, v4", "0")]
    accesses += [("s_mov_b32 m0, 0\nglobal_load_lds_dword {}, s[2:3]", "l * 4")]
    text = '.file 1 "k.hip"\n' + kernel(accesses)
    found, line = machine(text), text.split("\n").index("ds_read_b32 v5, v4") + 1
    assert found["accesses"][2] == {
        "line": line,
        "opcode": "ds_read_b32",
        "space": "lds",
        "source": "k.hip:9",
        "user_source": "k.hip:9",
    }
    assert [each["space"] for each in found["accesses"]] == ["lds", "lds", "lds", "global"]
    assert found["accesses_by_line"] == {
        "k.hip:7": {"conflict_cycles": 8},
        "k.hip:9": {"cache_lines": 2, "least_cache_lines": 2, "unknown_conflicts": 1},
    }
    (path := tmp_path / "k.s").write_text(text)
    assert "8 + 1?" in loomlog(f"report {path}").stdout


def test_a_gate_sees_conflicts_rise(tmp_path):
    for name, address in (("old", "l * 4"), ("new", "l * 8")):
        (tmp_path / f"{name}.s").write_text(kernel([(B32, address)]))
    failed = loomlog(f"diff {tmp_path}/old.s {tmp_path}/new.s --fail-on conflict_cycles", status=1)
    assert "machine.conflict_cycles went from 0 to 2" in failed.stderr


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("pitch32.ll", {"lanes 0 to 31 are 128 bytes apart"}),
        ("pitch33.ll", set()),
        ("stride64.ll", {"lanes 0 to 63 are 256 bytes apart"}),
        ("stride1.ll", set()),
        ("narrow-loads-buggy.ll", {"each lane loads 16 neighbouring bytes with 8 narrow loads, where 1 would do"}),
        ("narrow-loads-fixed.ll", set()),
    ],
)
def test_faults(name, said):
    assert {each.message.split(": ")[-1] for each in remarks(fault(name), None, name)} == said


def test_remarks_are_not_shown_unasked():
    assert "bank-conflict" not in loomlog(f"check {PROJECT}/tests/inputs/faults/pitch32.ll").output


@pytest.mark.parametrize(
    ("instruction", "address", "row", "pad"),
    [(B32, "l * 384", 384, 4), (B128, "l * 256", 256, 16), (B32, "(l >> 3) * 128 + (l & 7) * 4", 128, 32)],
)
def test_the_advised_padding_removes_the_conflict(instruction, address, row, pad):
    (remark,) = remarks(kernel([(instruction, address)]))
    assert remark.help == f"pad each row of {row} bytes by {pad}, to {row + pad}, which removes this conflict"
    assert conflicts([(instruction, address.replace(str(row), str(row + pad)))]) == [0]


def test_a_padding_that_harms_another_access_says_so():
    (remark,) = remarks(kernel([("ds_write_b128 {}, v[0:3]", "l * 16"), (B32, "l * 128")]))
    assert remark.help.endswith("but slows another access") and "misaligned" in remark.labels[1].text


def test_a_guess_is_said():
    accesses = [(B32, "l * 128")]
    assert not remarks(kernel(accesses))[0].notes
    assert "on gfx950 is a guess, since its sources disagree" in remarks(kernel(accesses, "gfx950"))[0].notes[0]
    assert "give `--block`" in remarks(kernel(accesses), None)[0].notes[0]


def test_one_remark_for_each_line_and_the_costliest_first():
    loop = "s_mov_b32 s9, 4\n.L1:\n.loc 1 3\n" + B32 + "\ns_add_i32 s9, s9, -1\ns_cmp_lg_u32 s9, 0\ns_cbranch_scc1 .L1"
    accesses = [(".loc 1 1\n" + B32, "l * 8"), (".loc 1 2\n" + B32, "l * 8"), (B32, "l * 128"), (loop, "l * 16")]
    found = remarks('.file 1 "k.hip"\n' + kernel(accesses))
    assert [each.notes[0] for each in found] == [f"it comes from k.hip:{line}" for line in (3, 2, 1)]
    assert "62 cycles" in found[1].message and "2 instructions of that line" in found[1].notes[1]


def test_accesses_that_lost_their_line_share_one_remark():
    accesses = [(".loc 1 1\n" + B32, "l * 8"), (".loc 1 0\n" + B32, "l * 32"), (B32, "l * 32"), (B32, "l * 8")]
    lost, _ = remarks('.file 1 "k.hip"\n' + kernel(accesses))
    assert lost.message.startswith("an 8-way") and "3 instructions of no source line" in lost.notes[0]


@pytest.mark.parametrize(
    ("accesses", "said"),
    [
        ([(LOAD, "l * 4 + 4")], []),
        ([(LOAD_X4, "(l >> 3) * 4096 + (l & 7) * 16 + 16")], []),
        ([(LOAD_X4, "(l >> 2) * 4096 + (l & 3) * 16")], []),
        ([(LOAD_X4, "l * 32"), (LOAD_X4 + " offset:16", "l * 32")], []),
        ([(LOAD_X4, "l * 32")], ["lanes 0 to 63 are 32 bytes apart"]),
        ([(LOAD_X4, "(l >> 1) * 4096 + (l & 1) * 16")], ["lanes 0 and 2 are 4096 bytes apart"]),
        (
            [(LOAD, f"l * 16 + {offset}") for offset in (4, 0, 12, 8)],
            ["each lane loads 16 neighbouring bytes with 4 narrow loads, where 1 would do"],
        ),
    ],
)
def test_what_is_uncoalesced(accesses, said):
    assert [each.message.split(": ")[-1] for each in remarks(kernel(accesses))] == said
