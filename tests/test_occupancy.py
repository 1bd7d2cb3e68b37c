"""Occupancy, against LLVM where its figure is whole workgroups, and elsewhere against placing them one at a time."""

import random
import re

import pytest

from loomlog.backend.codegen.targets import PROCESSORS, TARGETS
from support.machine import llc, report
from support.needs import PROJECT, share


def compiled(cases, target, features=""):
    kernels = (
        f"""define amdgpu_kernel void @k{number}() "amdgpu-flat-work-group-size"="{lanes},{lanes}"
        "amdgpu-agpr-alloc"="0" "amdgpu-lds-size"="{lds}" {{
        call void asm sideeffect "", "~{{v{vgprs}}},~{{s{sgprs}}}"()  ret void }}"""
        for number, (vgprs, sgprs, lds, lanes) in enumerate(cases)
    )
    return llc("\n".join(kernels), target, f"-mattr={features}").decode()


def figures(assembly):
    return [each["machine"] for each in report("-", "--lang", "asm", given=assembly)]


def llvms(assembly):
    return list(map(int, re.findall(r"; Occupancy: (\d+)", assembly)))


@pytest.mark.parametrize(
    ("name", "limit"),
    [("occupancy_16_waves.ll", "vgprs"), ("occupancy-lds-blocks-gfx950.ll", "lds"), ("cu_mode.s", "lds")],
)
def test_known_faults(name, limit):
    (kernel,) = report(PROJECT / "tests/inputs/faults" / name)
    assert kernel["machine"]["occupancy"] == 4 and limit in kernel["machine"]["occupancy_limited_by"]


@pytest.mark.parametrize("target", share(TARGETS, 4))
def test_the_capacities_are_llvms(target):
    """With one wave for each SIMD, and LDS in whole granules, LLVM's figure is exact."""
    processor = PROCESSORS[target]
    for size in processor.wave_sizes if processor.model == target else [processor.lanes]:
        cases = [(vgprs, 0, 0, 4 * size) for vgprs in (0, 24, 40, 48, 63, 64, 72, 95, 96, 120, 128, 168, 192, 255)]
        cases += [(0, sgprs, 0, 4 * size) for sgprs in (73, 82, 94, 95, 100)]
        cases += [(0, 0, lds, 4 * size) for lds in (10240, 20480, 61440)]
        assembly = compiled(cases, target, f"+wavefrontsize{size}")
        found = figures(re.sub(r"; Occupancy|\.amdhsa_next_free_vgpr", ";", assembly))
        assert [each["occupancy"] for each in found] == llvms(assembly)


def placed(simds, room, waves, lds, total, barriers):
    """The waves on the fullest SIMD, when each wave of a workgroup goes to the emptiest."""
    loads, count = [0] * simds, 0
    while True:
        after, count = loads.copy(), count + 1
        for _ in range(waves):
            after[after.index(min(after))] += 1
        if max(after) > room or count * lds > total or (waves > 1 and count > barriers):
            return max(loads)
        loads = after


@pytest.mark.parametrize(
    ("target", "features", "size", "simds", "total", "granule", "barriers"),
    [
        ("gfx908", "", 64, 4, 65536, 512, 16),
        ("gfx942", "", 64, 4, 65536, 512, 16),
        ("gfx950", "", 64, 4, 163840, 1280, 16),
        ("gfx1010", "", 32, 4, 131072, 512, 32),
        ("gfx1030", "+cumode", 32, 2, 65536, 1024, 16),
        ("gfx1100", "", 32, 4, 131072, 1024, 32),
        ("gfx1150", "+cumode,+wavefrontsize64", 64, 2, 65536, 1024, 16),
        ("gfx1201", "+cumode", 32, 2, 65536, 1024, 16),
    ],
)
def test_workgroups_are_resident_whole(target, features, size, simds, total, granule, barriers):
    chance = random.Random(target)
    sizes = (0, 0, total // 5, total // 7 + 1, total // 10, 3000, 33000)
    cases = [
        (chance.choice((0, 39, 71, 99)), 0, chance.choice(sizes), chance.choice((size, 96, 128, 256, 320, 704, 1024)))
        for _ in range(24)
    ]
    rooms = llvms(compiled([(vgprs, 0, 0, size) for vgprs, *_ in cases], target, features))
    expected = [
        placed(simds, room, -(-lanes // size), -(-lds // granule) * granule, total, barriers)
        for room, (_, _, lds, lanes) in zip(rooms, cases, strict=True)
    ]
    assembly = compiled(cases, target, features)
    for text in (assembly, assembly.replace("; Occupancy", ";")):
        assert [each["occupancy"] for each in figures(text)] == expected
    limits = {limit for each in figures(assembly) for limit in each["occupancy_limited_by"]}
    assert {"vgprs", "lds"} <= limits <= {"hardware", "vgprs", "lds", "workgroup_size"}


def test_a_cap_shows_in_the_descriptor_too():
    text = (
        'define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="64,64" "amdgpu-waves-per-eu"="2,2" { ret void }'
    )
    (found,) = figures(llc(text, "gfx942").decode().replace("; Occupancy", ";"))
    assert (found["occupancy"], found["occupancy_limited_by"]) == (2, ["attributes"])


def test_a_workgroup_that_never_fits():
    (found,) = figures(compiled([(0, 0, 60000, 64)], "gfx1100").replace("60000", "70000"))
    assert (found["occupancy"], found["occupancy_limited_by"]) == (0, ["lds"])


@pytest.mark.parametrize("target", ["gfx900", "gfx942", "gfx950", "gfx1100"])
def test_what_must_go_for_the_next_step_is_enough_and_no_more(target):
    chosen = random.Random(target)
    sizes = [64, 128, 192, 256, 512]
    cases = [
        (chosen.randrange(20, 128), chosen.choice([8, 99]), chosen.choice([0, chosen.randrange(40000)]), size)
        for size in chosen.choices(sizes, k=16)
    ]
    steps, others = [], []
    for (vgprs, sgprs, lds, lanes), now in zip(cases, figures(compiled(cases, target)), strict=True):
        if step := now.get("next_occupancy"):
            excess = [step.get(name, 0) for name in ("vgprs", "sgprs", "lds_bytes")]
            for short in [None, *(position for position in range(3) if excess[position])]:
                less = [used - gone + (at == short) for at, (used, gone) in enumerate(zip((vgprs, sgprs, lds), excess))]  # noqa: B905
                others.append((*less, lanes))
                steps.append(step["occupancy"] if short is None else now["occupancy"])
        else:
            others.append((0, 0, 0, lanes))
            steps.append(now["occupancy"])
    assert [each["occupancy"] for each in figures(compiled(others, target))] == steps
    assert len(steps) > len(cases) + 4
