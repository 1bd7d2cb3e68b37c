"""The figures of loops in machine code."""

import random
import re

import pytest

from support.machine import loomlog, report
from support.needs import shared

NEST = """.file 1 "k.py"
k:
    global_load_dword v9, v0, s[0:1]
    s_waitcnt vmcnt(0)
outer: .loc 1 4
    global_load_dwordx4 v[4:7], v0, s[0:1]
    s_barrier
inner: .loc 1 6
    ds_read_b64 v[2:3], v0
    v_mov_b32 v8, 0
    s_waitcnt lgkmcnt(0)
    v_mfma_f32_32x32x8_f16 a[0:15], v[2:3], v[2:3], a[0:15]
    .loc 1 5
    s_cbranch_scc1 inner
    .loc 1 7
    s_waitcnt vmcnt(0)
    ds_write_b128 v0, v[4:7]
    .loc 1 3
    s_cbranch_vccz outer
    s_endpgm"""


def machines(text, target="gfx942"):
    return [each["machine"] for each in report("-", "--lang", "asm", "--target", target, given=text)]


def test_a_loop_counts_those_inside_it():
    outer, inner = machines(NEST)[0]["loops"]
    keys = ("line", "last_line", "source", "depth", "instructions", "matrix_instructions", "waits", "barriers")
    assert [outer[key] for key in keys] == [6, 19, "k.py:3", 1, 10, 1, 2, 1]
    assert [inner[key] for key in keys] == [9, 14, "k.py:5", 2, 5, 1, 1, 0]
    moved = {space: (each["read_bytes"], each["write_bytes"]) for space, each in outer["by_space"].items()}
    assert moved == {"global": (16, 0), "lds": (8, 16)}
    assert (outer["load_to_wait"], inner["load_to_wait"]) == ({"global": 6, "lds": 1}, {"lds": 1})


def test_a_report_opens_with_the_hot_loop():
    shown = loomlog("report", "-", "--lang", "asm", "--target", "gfx942", given=NEST).stdout
    inner = "k.py:5, at depth 2: 5 instructions, 1 matrix, 1 wait, 0 barriers"
    assert shown.index(inner) < shown.index("k.py:3: 10 instructions") < shown.index("bytes read  written")
    assert "global  16 bytes read, 0 written; 6 instructions from a load to its wait" in shown


def random_body(chosen):
    choices = {
        "global_load_dword v1, v0, s[0:1]": 3,
        "global_store_dword v0, v0, s[0:1]": 1,
        "ds_read_b32 v2, v0": 2,
        "v_mov_b32 v3, 0": 6,
        "s_cbranch_execz": 1,
    }
    body = chosen.choices([*choices], [*choices.values()], k=chosen.randint(3, 14))
    for counter in chosen.choices(["vmcnt", "lgkmcnt"], k=3):
        body.insert(chosen.randint(0, len(body)), f"s_waitcnt {counter}({chosen.randint(0, 5)})")
    return [*body, "s_cbranch_scc1"]


def distances_by_running(body):
    """For each load, by its position. Each counter is a queue, and no branch but the last is taken."""
    queues, found = {"vmcnt": [], "lgkmcnt": []}, {}
    for clock, line in enumerate(body * 9):
        if line.startswith(("global", "ds")):
            queues["vmcnt" if line.startswith("global") else "lgkmcnt"].append(clock)
        elif wait := re.fullmatch(r"s_waitcnt (\w+)\((\d)\)", line):
            while len(queues[wait[1]]) > int(wait[2]):
                if (issued := queues[wait[1]].pop(0)) < len(body) and "store" not in body[issued]:
                    found[issued] = clock - issued - 1
    return found


def test_distances_are_those_of_a_run():
    bodies, lines, places = [random_body(random.Random(seed)) for seed in range(80)], [], {}
    for number, body in enumerate(bodies):
        lines += [f".type f{number},@function", f"f{number}:", f"top{number}:"]
        for position, line in enumerate(body):
            lines += [f"latch{number}:"] * (line == "s_cbranch_scc1")
            lines.append(line + {"s_cbranch_execz": f" latch{number}", "s_cbranch_scc1": f" top{number}"}.get(line, ""))
            places[len(lines)] = position
        lines.append("s_endpgm")
    later_turns = 0
    for body, machine in zip(bodies, machines("\n".join(lines)), strict=True):
        found = {places[each["line"]]: each["load_to_wait"] for each in machine["accesses"] if "load_to_wait" in each}
        assert found == distances_by_running(body), body
        later_turns += any(distance > 2 * len(body) for distance in found.values())
    assert later_turns > 10


def test_a_load_on_a_side_of_a_branch_that_nothing_waits_for():
    text = """k: s_cbranch_scc0 other
        v_mov_b32 v2, 0
        s_branch join
    other: s_load_dword s4, s[0:1], 0
        global_load_dword v1, v0, s[0:1]
    join: s_cbranch_scc1 k
        s_endpgm"""
    (loop,) = machines(text)[0]["loops"]
    assert loop["load_to_wait"] == {} and loop["by_space"].keys() == {"global", "constant"}


@pytest.mark.parametrize(
    ("target", "instruction", "work"),
    [
        ("gfx942", "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]", 16 * 16 * 16),
        ("gfx942", "v_mfma_f32_4x4x4_16b_f16 a[0:3], v[0:1], v[2:3], a[0:3]", 16 * 4 * 4 * 4),
        ("gfx90a", "v_mfma_f32_32x32x4f16 a[0:31], v[0:1], v[2:3], a[0:31]", 2 * 32 * 32 * 4),
        ("gfx942", "v_mfma_f64_16x16x4_f64 a[0:7], v[0:1], v[2:3], a[0:7]", 16 * 16 * 4),
        ("gfx1100", "v_wmma_f32_16x16x16_f16 v[0:3], v[8:15], v[16:23], v[0:3]", 16 * 16 * 16),
    ],
)
def test_the_work_of_a_matrix_instruction(target, instruction, work):
    metadata = "amdhsa.kernels:\n  - {.name: k, .wavefront_size: 64}"
    text = f"k:\n{instruction}\ns_endpgm\n.amdgpu_metadata\n{metadata}\n.end_amdgpu_metadata\n"
    assert machines(text, target)[0]["multiply_adds"] == work


@pytest.mark.parametrize("name", ["gemm-small-gfx942", "gemm-gfx1100", "gemm-global-gfx90a"])
def test_a_loop_of_a_matrix_product_does_whole_dots(name):
    """LLVM may unroll it."""
    (kernel,) = report(shared(f"corpus/traced/{name}/gemm.amdgcn"))
    m, n, k = map(int, kernel["config"]["dot"].split("x"))
    waves, lanes = int(kernel["config"]["num_warps"]), kernel["machine"]["wave_size"]
    assert kernel["machine"]["loops"][0]["source"] == "kernels.py:16"
    for loop in kernel["machine"]["loops"]:
        dots, rest = divmod(loop["multiply_adds"] * waves, m * n * k)
        (loaded,) = (each["read_bytes"] for space, each in loop["by_space"].items() if space != "lds")
        assert dots and not rest and loaded * waves * lanes == dots * 2 * (m * k + k * n)
