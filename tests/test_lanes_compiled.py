"""`check` of random kernels once LLVM has compiled them, against running their source in Python."""

from collections import Counter
from itertools import product

from support.machine import TRIPLE, llc
from support.needs import IS_FULL_SWEEP, tool
from support.waits import checked
from support.wave_kernel_ir import llvm_ir
from support.wave_kernels import WaveKernel

WAVES = {"gfx942": 64, "gfx1100": 32, "gfx90a": 64, "gfx1201": 32, "gfx1030": 32}
TRIPS, LIMITS = (0, 1, 2, 3, 4, 5, 9, 70), (0, 40, 64, 100, 999)


def target_of(seed):
    return [*WAVES][seed % len(WAVES)]


def compiled(kernel, seed):
    flags = f"-O{1 + seed % 3}", f"-mtriple={TRIPLE}", f"-mcpu={target_of(seed)}"
    return llc(tool("opt-22", "-S", *flags, given=llvm_ir(kernel).encode()).decode(), target_of(seed))


def verdict(text, kernel, arguments):
    codes = {each.code for each in checked(text, block=kernel.block, arguments=arguments)}
    return "error" if codes - {"race-unchecked"} else "unchecked" if codes else "clean"


def may_race(kernel, wave, launches):
    """An error may rest on either side of a branch on the element that all work-items load."""
    data = [[kernel.data[0], shared, *kernel.data[2:]] for shared in (0, 255)]
    return any(kernel.race(wave, *launch, each) != "none" for launch in launches for each in data)


def trial(seed):
    """The race, the verdicts with and without the arguments, and the ways in which those are wrong."""
    kernel, wave = WaveKernel(seed), WAVES[target_of(seed)]
    text, launch = compiled(kernel, seed).decode(), (kernel.trips, kernel.limit)
    race, faults = kernel.race(wave, *launch, kernel.data), []
    given, bare = verdict(text, kernel, dict(enumerate(launch))), verdict(text, kernel, {})
    for name, found, launches in ("with", given, [launch]), ("without", bare, product(TRIPS, LIMITS)):
        if race == "sure" and found == "clean":
            faults.append(f"a race passes in silence {name} the arguments")
        if race == "none" and found == "error" and not may_race(kernel, wave, launches):
            faults.append(f"a false error {name} the arguments")
    return race, given, bare, faults


def test_check_agrees_with_running_the_source():
    verdicts = Counter()
    for seed in range(300 if IS_FULL_SWEEP else 9):
        _, given, _, faults = trial(seed)
        assert not faults, f"seed {seed}:\n{WaveKernel(seed).source}"
        verdicts[given] += 1
    assert min(verdicts["error"], verdicts["clean"]) >= verdicts.total() / 10, verdicts
    assert verdicts["unchecked"] <= verdicts.total() / 4, verdicts
