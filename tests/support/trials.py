"""Judges `-O` and `check` on random programs. `python -m support.trials FIRST LAST`, in `tests/`, runs many."""

import gc
import sys

from loomlog.backend.races import check_races
from loomlog.cli import GC_THRESHOLDS
from support.driver import RULES, Program, assert_same, lower
from support.nests import Nest
from support.sweeps import Sweep


def findings(program):
    """What `check` says of a graph that is finalized."""
    warnings = []
    return [error.diagnostic for error in check_races(program.interface.graph, RULES, warnings)] + warnings


def random_program(seed):
    """Most are small, so that many can be tried."""
    if seed % 200 == 199:
        return Nest(seed, plain=seed % 7 == 0)
    return Sweep(seed, plain=seed % 7 == 0, steps=24 if seed % 50 == 49 else 6)


def trial(nest, engines=("simulator", "simulator"), *, optimize=True, by_text=False):
    """Each engine gets other arguments, other overlaps among them, and another schedule."""
    program = Program(lower(nest.text, optimize=optimize)) if by_text else Program(nest.text, optimize=optimize)
    found = findings(program)
    assert not found, str(found[0])
    for case, on in enumerate(engines):
        values, aliases, expected = nest.case(case)
        assert_same(program.run(*values, aliases=aliases, on=on, seed=case), expected)


if __name__ == "__main__":
    seeds, wrong = range(*map(int, sys.argv[1:])), 0
    gc.set_threshold(*GC_THRESHOLDS)
    for seed in seeds:
        try:
            trial(random_program(seed), ["simulator", "simulator", *["cpu"] * (seed % 40 == 9)])
        except Exception as error:
            wrong += 1
            print(f"seed {seed}: {type(error).__name__}: {str(error).strip()[:200]}", flush=True)
    print(f"{wrong} of {len(seeds):,} programs went wrong")
    sys.exit(bool(wrong))
