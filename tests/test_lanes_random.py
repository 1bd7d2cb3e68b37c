"""`check` of random workgroup kernels, against the simulator's race detector."""

from collections import Counter

import numpy as np

import loomlog
from loomlog.diagnostics import LoomlogError
from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks
from support.needs import IS_FULL_SWEEP
from support.workgroups import workgroup

TRIPS = (0, 1, 2, 3, 4, 5, 7)


def races(kernel, trips, flag):
    out = np.zeros((3, kernel.elements // 3), np.int64)
    try:
        loomlog.loads(kernel.text).run(trips, bool(flag), np.array(kernel.data), out, block=kernel.block)
    except LoomlogError as error:
        assert error.diagnostic.code == "race", f"{error.diagnostic.message}\n{kernel.text}"
        return True
    return False


def verdict(kernel, arguments):
    found = list(Checks().of(Input("k.mlir", Settings(arguments=arguments), kernel.text.encode())))
    assert {each.code for each in found} <= {"race", "lds-race", "race-unchecked"}, f"{found}\n{kernel.text}"
    return "error" if any(each.severity == "error" for each in found) else "unchecked" if found else "clean"


def with_other_data(kernel):
    """An error may rest on either side of a branch on the element that all work-items load."""
    return [kernel._replace(data=[kernel.data[0], shared, *kernel.data[2:]]) for shared in (0, 7)]


def some_launch_races(kernel):
    return any(races(each, trips, flag) for each in with_other_data(kernel) for trips in TRIPS for flag in (0, 1))


def faults(kernel, verdicts):
    """The ways in which `check` disagrees with the simulator."""
    is_racy = races(kernel, kernel.trips, kernel.flag)
    with_arguments, without = verdict(kernel, {0: kernel.trips, 1: kernel.flag}), verdict(kernel, {})
    verdicts.update([with_arguments, without])
    if is_racy and "clean" in (with_arguments, without):
        yield f"a race passes in silence {'with' if with_arguments == 'clean' else 'without'} the arguments"
    is_explained = (races(each, kernel.trips, kernel.flag) for each in with_other_data(kernel))
    if with_arguments == "error" and not is_racy and not any(is_explained):
        yield "a false error with the arguments"
    if without == "error" and not is_racy and not some_launch_races(kernel):
        yield "a false error without the arguments"


def test_check_agrees_with_the_simulator(seeds=range(300) if IS_FULL_SWEEP else range(5, 10)):
    verdicts = Counter()
    for kernel in map(workgroup, seeds):
        assert not [*faults(kernel, verdicts)], kernel
    assert min(verdicts["error"], verdicts["clean"]) >= verdicts.total() / 10, verdicts
    assert verdicts["unchecked"] <= verdicts.total() / 4, verdicts
