"""Judges `-O` and `check` on random programs. `python -m support.trials FIRST LAST`, in `tests/`, runs many."""

import sys
from collections import Counter

from loomlog.backend.races import check_races
from support.driver import RULES, Program, assert_same, lower
from support.nests import Nest
from support.sweeps import Sweep


def findings(program):
    """What `check` says of a graph that is finalized."""
    warnings = []
    return [error.diagnostic for error in check_races(program.interface.graph, RULES, warnings)] + warnings


def random_program(seed):
    return (Nest if seed % 5 == 4 else Sweep)(seed, plain=seed % 7 == 0)


def trial(seed, on_cpu=True):
    """Returns the cycles of the contract's graph and of the optimised one."""
    nest = random_program(seed)
    plain, optimized = (Program(lower(nest.text, optimize=flag)) for flag in (False, True))
    for program in (plain, optimized):
        found = findings(program)
        assert not found, (program is optimized, str(found[0]))
    for case in range(3):
        values, aliases, expected = nest.case(case)
        outcome, saved = optimized.attempt(*values, aliases=aliases, seed=case)
        assert outcome.status == "pass", [str(diagnostic) for diagnostic in outcome.diagnostics]
        assert_same(saved, expected)
    if on_cpu:
        assert_same(optimized.run(*values, aliases=aliases, on="cpu"), expected)
    return plain.attempt(*values, aliases=aliases)[0].cycles, outcome.cycles


if __name__ == "__main__":
    tally = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            before, after = trial(seed, on_cpu=seed % 10 < 1)
            tally["faster" if after < before else "slower" if after > before else "as fast"] += 1
        except Exception as error:
            tally["wrong"] += 1
            print(f"seed {seed}: {type(error).__name__}: {str(error).strip()[:200]}", flush=True)
    print(dict(tally))
    sys.exit(bool(tally["wrong"]))
