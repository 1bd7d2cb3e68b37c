"""`--offload` on random programs, against their sequential execution."""

import re

import pytest

from support.driver import Program, assert_same
from support.needs import IS_FULL_SWEEP, share
from support.nests import Nest
from support.offload_trials import ODD_GRID, random_program, trial

SEEDS = range(400 if IS_FULL_SWEEP else 16)
# What the remarks say, and of how many programs at least.
LEAST_SHARES = {
    "on axis x": 0.45,
    "on axis y": 0.1,
    "on axis z": 0.01,
    r"becomes (?!1 )\d+ kernels": 0.4,
    "on the host": 0.15,
    "interchanged": 0.05,
    "has its own": 0.15,
    "as partial results": 0.02,
}


def test_loop_programs_agree_with_python_and_take_every_kind_of_plan():
    remarks = []
    for seed in SEEDS:
        print("seed", seed)
        remarks.append(trial(random_program(seed), seed).remarks())
    for phrase, least in LEAST_SHARES.items():
        assert sum(bool(re.search(phrase, each)) for each in remarks) >= least * len(SEEDS), phrase


@pytest.mark.parametrize("seed", share(range(30), 15))
def test_programs_with_atomics_vectors_and_views_agree_with_python(seed):
    nest = Nest(seed)
    program = Program(nest.text, offload=True)
    for case, how in enumerate([{}, ODD_GRID]):
        values, aliases, expected = nest.case(case)
        assert_same(program.run(*values, aliases=aliases, seed=case, **how), expected)
