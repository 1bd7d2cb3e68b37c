"""Races, barriers and bounds in hand-written machine code."""

import pytest

from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks
from support.asking import session
from support.needs import fault
from support.waits import checked, line_of

TWO_WAVES = (128, 1, 1)
OWN, ACROSS = "v_lshlrev_b32 v1, 2, v0", "v_xor_b32 v2, 0x100, v1"  # the slot of a lane, and that in the other wave
STORE, LOAD = "ds_write_b32 v1, v0", "ds_read_b32 v3, v2"
WAIT, SYNC = "s_waitcnt lgkmcnt(0)", "s_waitcnt lgkmcnt(0)\ns_barrier"
COPY = "buffer_load_dword v1, s[8:11], 0 offen lds"
OWN_SLOTS = "v_readfirstlane_b32 s5, v1\ns_mov_b32 m0, s5"


def kernel(*lines, target="gfx942", lds=1024):
    """`s2` is argument 1, `s3` argument 2 and `s[6:7]` argument 0. The given lines start at line 7."""
    arguments = [(0, 8, "global_buffer"), (8, 4, "by_value"), (12, 4, "by_value")]
    listed = "".join(
        f"      - .offset: {at}\n        .size: {n}\n        .value_kind: {kind}\n" for at, n, kind in arguments
    )
    head = f'.amdgcn_target "amdgcn-amd-amdhsa--{target}"\nk: s_load_dwordx2 s[6:7], s[0:1], 0\n'
    head += f"s_load_dwordx2 s[2:3], s[0:1], 8\n{WAIT}\n{OWN}\n{ACROSS}\n"
    descriptor = (
        f".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_user_sgpr_count 2\n.amdhsa_group_segment_fixed_size {lds}"
    )
    metadata = f"---\namdhsa.kernels:\n  - .args:\n{listed}    .name: k\n...\n"
    tail = f"s_endpgm\n.amdhsa_kernel k\n{descriptor}\n.end_amdhsa_kernel\n"
    tail += f".amdgpu_metadata\n{metadata}.end_amdgpu_metadata\n"
    return head + "".join(f"{line}\n" for line in lines) + tail


def found(*lines, block=TWO_WAVES, arguments=None, remarks=False, **options):
    return checked(kernel(*lines, **options), block=block, arguments=arguments or {}, remarks=remarks)


def codes(*lines, **options):
    return [each.code for each in found(*lines, **options)]


def loop(*body, bound="s2"):
    return (
        "s_mov_b32 s4, 0",
        ".Lloop:",
        *body,
        "s_add_u32 s4, s4, 1",
        f"s_cmp_lt_u32 s4, {bound}",
        "s_cbranch_scc1 .Lloop",
    )


def skipped_unless(test, label, *body):
    return test, f"s_cbranch_scc0 {label}", *body, f"{label}:"


def in_second_wave(label, *body):
    return "v_readfirstlane_b32 s12, v0", *skipped_unless("s_cmp_ge_u32 s12, 64", label, *body)


def test_a_race_names_who_where_and_what_would_do():
    (race,) = found(STORE, LOAD)
    assert (race.severity, race.code, line_of(race)) == ("error", "lds-race", 8)
    assert race.message == "work-items 0 and 64 race on byte 0 of LDS"
    labels = [(label.span.position[0], label.text) for label in race.labels if label.text]
    assert sorted(labels) == [(7, "work-item 0 writes it"), (8, "work-item 64 reads it")]
    assert race.help == "a barrier after line 7 and before line 8 would order them"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ((STORE, SYNC, LOAD), []),
        ((STORE, "s_barrier", LOAD), ["unwaited-barrier"]),
        ((STORE, "s_barrier", SYNC, LOAD), []),
        ((LOAD, "s_barrier", STORE), ["unwaited-barrier"]),
        ((STORE, "ds_read_b32 v3, v1"), []),
        ((STORE, "v_xor_b32 v2, 4, v1", LOAD), []),
        (("ds_write_b8 v1, v0", "ds_read_u8 v3, v2 offset:1"), []),
        (("ds_write_b16 v1, v0", "ds_read_u8 v3, v2 offset:1"), ["lds-race"]),
        (("ds_add_u32 v1, v0", "ds_add_u32 v2, v0"), []),
        (("ds_add_u32 v1, v0", LOAD), ["lds-race"]),
        (loop(STORE, SYNC, LOAD, SYNC), []),
        (loop(STORE, SYNC, LOAD, WAIT), ["lds-race"]),
        (loop(STORE, SYNC, LOAD, WAIT, bound=1), []),
        (loop(STORE, SYNC, LOAD, WAIT, "v_xor_b32 v1, 0x200, v1", "v_xor_b32 v2, 0x200, v2"), []),
        ((*loop(STORE, SYNC, bound=100_000), STORE, LOAD), ["lds-race"]),
        ((STORE, WAIT, *in_second_wave(".La", "s_barrier"), *in_second_wave(".Lb", "s_endpgm"), "s_barrier", LOAD), []),
        ((*in_second_wave(".La", "s_barrier"), STORE, SYNC, LOAD), ["lds-race"]),
    ],
)
def test_barriers_order_waves(lines, expected):
    assert codes(*lines) == expected


def test_the_shape_decides_who_can_race():
    assert codes(STORE, "v_xor_b32 v2, 0x80, v1", LOAD) == []
    assert codes(STORE, LOAD, block=(64, 1, 1)) == []
    (unchecked,) = found(STORE, LOAD, block=None)
    assert (unchecked.severity, unchecked.code, unchecked.help) == ("warning", "race-unchecked", "give `--block X,Y,Z`")
    assert codes(LOAD, block=None) == []


def test_an_argument_decides_the_trips_of_a_loop():
    lines = loop(STORE, SYNC, LOAD, WAIT)
    assert [codes(*lines, arguments={1: trips}) for trips in (1, 2)] == [[], ["lds-race"]]


@pytest.mark.parametrize(
    ("store", "barrier", "load", "expected"),
    [
        ("s_cmp_lg_u32 s2, 0", "s_cmp_lg_u32 s2, 0", "s_cmp_lg_u32 s2, 0", []),
        ("s_cmp_gt_i32 s2, 9", "s_cmp_gt_i32 s2, 4", "s_cmp_lg_u32 s3, 0", []),
        ("s_cmp_gt_i32 s2, 4", "s_cmp_gt_i32 s2, 9", "s_cmp_lg_u32 s3, 0", ["lds-race"]),
        ("s_cmp_lt_u32 s2, s3", "s_cmp_lt_u32 s2, s3", "s_cmp_lg_u32 s3, 0", []),
        ("s_cmp_lg_u32 s2, 0", "s_cmp_lg_u32 s3, 0", "s_cmp_lg_u32 s2, 0", ["lds-race"]),
    ],
)
def test_branches_on_one_unknown_go_together(store, barrier, load, expected):
    parts = skipped_unless(store, ".La", STORE), skipped_unless(barrier, ".Lb", SYNC), skipped_unless(load, ".Lc", LOAD)
    assert codes(*(line for part in parts for line in part)) == expected


SHARED_SLOT = "v_and_b32 v2, 0xfc, v1"
LOADED = "global_load_dword v4, {}, s[6:7]\ns_waitcnt vmcnt(0)\nv_mul_f32 v4, v4, v4"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("v_mov_b32 v4, 7", []),
        ("v_mov_b32 v4, s2", []),
        (LOADED.format("v2"), []),
        (LOADED.format("v2") + "\nv_add_f32_dpp v4, v4, v4 row_shr:1 bound_ctrl:1", []),
        (LOADED.format("v1"), ["race-unchecked"]),
        ("v_mov_b32 v4, v0", ["lds-race"]),
    ],
)
def test_two_waves_may_store_the_same_value(value, expected):
    assert codes(SHARED_SLOT, value, "ds_write_b32 v2, v4") == expected


def test_one_equal_pair_does_not_hide_the_others():
    assert codes("v_and_b32 v4, 63, v0", "v_mov_b32 v2, 0", "ds_write_b32 v2, v4") == ["lds-race"]
    assert codes(SHARED_SLOT, LOADED.format("v2"), "v_mov_b32 v2, 0", "ds_write_b32 v2, v4") == ["race-unchecked"]
    mirrored = "v_bfe_i32 v5, v0, 6, 1", "v_xor_b32 v2, v5, v1", "v_and_b32 v2, 0xfc, v2"
    assert codes(SHARED_SLOT, LOADED.format("v2"), *mirrored, "ds_write_b32 v2, v4") == ["race-unchecked"]


def test_the_value_of_another_iteration_is_another_value():
    assert codes(SHARED_SLOT, *loop("v_mov_b32 v4, s4", "ds_write_b32 v2, v4", SYNC)) == []
    assert codes(SHARED_SLOT, *loop("v_mov_b32 v4, s4", "ds_write_b32 v2, v4")) == ["lds-race"]


GATHERED = "global_load_ubyte v4, v0, s[6:7]\ns_waitcnt vmcnt(0)"


def test_ranges_keep_unknown_addresses_apart():
    assert codes(GATHERED, "ds_read_u8 v5, v4 offset:512", STORE) == []
    (unchecked,) = found(GATHERED, "ds_read_u8 v5, v4 offset:500", STORE)
    assert (unchecked.severity, unchecked.code) == ("warning", "race-unchecked")
    assert unchecked.labels[0].text == "its address depends on a value that is loaded from memory, at line 7"


def test_the_waves_of_a_strided_loop_stay_apart():
    assert codes(*loop(STORE, "v_add_u32 v1, 512, v1")) == []
    assert codes(*loop(STORE, "v_add_u32 v1, 256, v1")) == ["lds-race"]


def test_a_guard_on_an_argument_is_tried_with_a_sample():
    guarded = "v_cmp_gt_i32 vcc, s2, v0", "s_and_saveexec_b64 s[12:13], vcc", STORE, "s_or_b64 exec, exec, s[12:13]"
    (race,) = found(*guarded, LOAD)
    assert race.message.endswith("if the arguments that were not given are 65536")
    assert codes(*guarded, LOAD, arguments={1: 0}) == codes(*guarded, SYNC, LOAD) == []
    assert codes(guarded[0].replace("gt", "eq"), *guarded[1:], LOAD) == ["race-unchecked"]


def test_skips_of_vector_code_do_not_multiply_the_paths():
    def guarded(n):
        enter = f"v_cmp_gt_i32 vcc, s{20 + n}, v0", "s_and_saveexec_b64 s[12:13], vcc", f"s_cbranch_execz .L{n}"
        return *enter, f"v_or_b32 v5, {1 << n % 7}, v5", f".L{n}:", "s_or_b64 exec, exec, s[12:13]"

    lines = "v_mov_b32 v5, 0", *(line for n in range(24) for line in guarded(n))
    assert codes(*lines, STORE, "ds_read_u8 v3, v5 offset:512") == []


def test_a_skip_of_scalar_code_is_taken():
    enter = "s_mov_b32 s5, 0", "v_cmp_gt_i32 vcc, s2, v0", "s_and_saveexec_b64 s[12:13], vcc", "s_cbranch_execz .La"
    leave = "s_mov_b32 s5, 512", ".La:", "s_or_b64 exec, exec, s[12:13]", "v_add_u32 v2, s5, v2"
    assert codes(*enter, *leave, STORE, LOAD) == ["race-unchecked"]


def test_a_polled_flag_is_no_error():
    poll = ".Lpoll:", "ds_read_b32 v6, v5", WAIT, "v_cmp_eq_u32 vcc, 0, v6", "s_cbranch_vccnz .Lpoll", LOAD, "s_endpgm"
    lines = "v_mov_b32 v5, 1020", *in_second_wave(".La", *poll), STORE, WAIT, "ds_write_b32 v5, v5"
    assert codes(*lines) == ["race-unchecked"]


def test_a_kernel_that_cannot_be_followed_does_not_pass_in_silence():
    tangled = "s_cbranch_scc0 .Lb", ".La:", STORE, ".Lb:", LOAD, WAIT, "s_cbranch_scc0 .La"
    (unchecked,) = found(*tangled)
    assert unchecked.message == "`k` is not checked for races in LDS, since it has a loop with more than one way in"


def test_each_kernel_of_a_library_is_checked():
    text = kernel(STORE, LOAD)
    code, metadata = text.split(".amdgpu_metadata\n", 1)
    library = "".join(code.replace("k:", f"k{n}:").replace("kernel k", f"kernel k{n}") for n in range(45))
    library += ".amdgpu_metadata\n" + metadata.replace("name: k", "name: k0")
    assert [each.code for each in checked(library, block=TWO_WAVES)] == ["lds-race"] * 45
    assert len(list(Checks(graph="k44").of(Input("k.s", Settings(block=TWO_WAVES), library.encode())))) == 1


def test_a_call_may_hold_a_barrier():
    assert codes(STORE, "s_swappc_b64 s[30:31], s[6:7]", OWN, ACROSS, LOAD) == ["race-unchecked"]


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        (("ds_read_b32 v3, v1",), "`s_waitcnt vmcnt(0)` before line 10 would wait for the copy"),
        (("s_barrier", LOAD), "`s_waitcnt vmcnt(0)` before the barrier at line 10 would order them"),
        (("s_waitcnt vmcnt(0)", LOAD), "wait for the copy, and then put a barrier, before line 11"),
        (
            ("s_barrier", "s_waitcnt vmcnt(0)", LOAD),
            "`s_waitcnt vmcnt(0)` before the barrier at line 10 would order them",
        ),
        (("s_waitcnt vmcnt(0)", "s_barrier", LOAD), None),
        (("s_barrier", "ds_read_b32 v3, v2 offset:512"), None),
    ],
)
def test_a_copy_needs_its_wait(lines, advice):
    assert [(each.code, each.help) for each in found(OWN_SLOTS, COPY, *lines)] == [("lds-race", advice)] * bool(advice)


def test_a_wait_for_a_copy_is_needless_before_a_read_of_other_bytes():
    def remarks(offset, *rest):
        lines = (
            OWN_SLOTS,
            COPY,
            "s_waitcnt vmcnt(0)",
            f"ds_read_b32 v3, v1 offset:{offset}",
            WAIT,
            "v_mov_b32 v4, v3",
            *rest,
        )
        return [each.help for each in found(*lines, remarks=True) if line_of(each) == 10]

    assert remarks(0) == []
    assert remarks(512) == ["remove it"]
    assert (
        remarks(512, "s_barrier")
        == remarks(512, "ds_read_b32 v3, v1")
        == ["move it before line 14, as `s_waitcnt vmcnt(0)`"]
    )


SIGNAL, ARRIVED, STORED = "s_barrier_signal -1", "s_barrier_wait -1", "s_wait_dscnt 0"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ((STORE, STORED, SIGNAL, ARRIVED, LOAD), []),
        ((STORE, SIGNAL, STORED, ARRIVED, LOAD), ["unwaited-barrier"]),
        ((STORE, STORED, SIGNAL, LOAD, ARRIVED), ["lds-race"]),
        ((SIGNAL, STORE, STORED, ARRIVED, LOAD), ["lds-race"]),
        ((SIGNAL, "s_branch .La", ".La:", STORE, STORED, "s_branch .Lb", ".Lb:", ARRIVED, LOAD), ["lds-race"]),
    ],
)
def test_what_lies_inside_a_split_barrier_is_not_ordered(lines, expected):
    assert codes(*lines, target="gfx1201") == expected


def test_global_memory_races_between_waves():
    update = "global_load_dword v4, {0}, s[6:7]\ns_waitcnt vmcnt(0)\nglobal_store_dword {1}, v4, s[6:7]"
    assert codes(update.format("v1", "v1")) == []
    (race,) = found(update.format("v2", "v1"))
    assert (race.code, race.message) == ("race", "work-items 0 and 64 race on byte 256 of argument 0")
    (unchecked,) = found("v_mul_lo_u32 v1, v1, s2", update.format("v1", "v1"))
    assert (unchecked.severity, unchecked.help) == ("remark", "give the arguments of a launch: `--arg 1=N`")


def test_a_wave_that_throws_its_load_away_does_not_race():
    first_wave = "v_cmp_gt_u32 vcc, 64, v0", "s_and_saveexec_b64 s[12:13], vcc"
    in_place = SHARED_SLOT, LOADED.format("v2"), *first_wave, "global_store_dword v2, v4, s[6:7]"
    assert codes(*in_place) == []
    assert codes(*in_place, "s_or_b64 exec, exec, s[12:13]", "ds_write_b32 v1, v4") == ["race"]


def test_lds_has_bounds():
    assert codes("ds_write_b32 v1, v0 offset:512") == []
    (error,) = found("ds_write_b32 v1, v0 offset:514")
    assert (error.code, error.message) == (
        "out-of-range",
        "work-item 127 accesses LDS at byte 1022, but it has 1024 bytes",
    )
    assert [each.severity for each in found("ds_write_b32 v1, v0 offset:1024")] == ["remark"]
    assert codes("v_add_u32 v1, -4, v1", "ds_read_b32 v3, v1 offset:4") == []
    assert codes("v_add_u32 v1, -4, v1", "ds_read_b32 v3, v1") == ["out-of-range"]
    strided = loop(STORE, "v_add_u32 v1, 512, v1")
    assert [codes(*strided, arguments={1: trips}) for trips in (2, 3)] == [[], ["out-of-range"]]


@pytest.mark.parametrize(
    ("name", "block", "expected"),
    [
        ("barrier_before_wait.s", TWO_WAVES, ["unwaited-barrier"]),
        ("barrier_after_wait.s", TWO_WAVES, []),
        ("copy-then-read-buggy.s", (32, 1, 1), ["lds-race"]),
        ("copy-then-read-buggy.s", None, ["race-unchecked", "lds-race"]),
        ("copy-then-read-fixed.s", (32, 1, 1), []),
    ],
)
def test_the_smallest_faults_in_assembly(name, block, expected):
    assert [each.code for each in checked(fault(name), block=block)] == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bare-barrier-buggy.ll", ["unwaited-barrier"]),
        ("bare-barrier-fixed.ll", []),
        ("grid_race.ll", ["race"]),
        ("lds_oob.ll", ["out-of-range"]),
        ("lds_oob_constant.ll", ["out-of-range"]),
        ("lds_race.ll", ["lds-race"]),
        ("read-beside-copy.ll", ["needless-wait"]),
    ],
)
def test_the_smallest_faults_in_llvm_ir(name, expected):
    found = Checks(remarks="copy" in name).of(Input(name, Settings(), fault(name).encode()))
    assert sorted({each.code for each in found} - {"compiled-here"}) == expected


def test_an_address_that_depends_on_the_path_has_no_row():
    lines = *loop("v_xor_b32 v1, 0x200, v1"), STORE
    rows = [
        session(kernel(*lines), "k.s", arguments=given).query("first_address(_, 1, _, A)").rows
        for given in ({}, {1: 3}, {1: 4})
    ]
    assert rows == [[], [(516,)], [(4,)]]
