"""Judges `-O` and `check` on random programs. `python -m support.trials FIRST LAST`, in `tests/`, runs many."""

import gc
import sys

from loomlog.backend.checks.races import check_races
from loomlog.cli import GC_THRESHOLDS
from loomlog.dialect import CarryOp, DemuxOp, SyncOp
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.syntax import EVENT
from support.driver import RULES, Program, assert_same, lines_of, lower
from support.hazards import Hazards, harmful_poison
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
    if seed % 5 == 2:
        return Hazards(seed, plain=seed % 7 == 0, steps=3)
    return Sweep(seed, plain=seed % 7 == 0, steps=24 if seed % 50 == 49 else 6)


def trial(nest, engines=("simulator", "simulator"), *, optimize=True, by_text=False):
    """Each engine gets other arguments, other overlaps among them, and another schedule."""
    program = Program(lower(nest.text, optimize=optimize)) if by_text else Program(nest.text, optimize=optimize)
    found = findings(program)
    assert not found, str(found[0])
    for case, on in enumerate(engines):
        values, aliases, expected = nest.case(case)
        with harmful_poison():
            assert_same(program.run(*values, aliases=aliases, on=on, seed=case), expected)


def with_one_edge_less(program):
    """Changes the graph for the length of each step: one event is replaced by another that comes at the same rate."""
    for op in program.interface.graph.body.block.ops:
        if isinstance(op, SyncOp) and len(op.operands) > 1:
            edits = [(k, op.operands[k - 1]) for k in range(len(op.operands))]
        elif isinstance(op, CarryOp):
            edits = [(2, use.operation.lanes[1]) for use in op.output.uses if isinstance(use.operation, DemuxOp)][:1]
        elif isinstance(op, AccessOp) and isinstance(earlier := op.operands[op.CTRL].owner, AccessOp):
            edits = [(op.CTRL, earlier.operands[earlier.CTRL])]
        else:
            edits = []
        for position, other in edits:
            if (old := op.operands[position]).type == other.type == EVENT:
                op.operands[position] = other
                yield
                op.operands[position] = old


def races_shown(nest, *, optimize):
    """Asserts that `check` names both lines of each race that the simulator shows. Returns how many it showed."""
    program, shown = Program(lower(nest.text, optimize=optimize)), 0
    for _ in with_one_edge_less(program):
        values, aliases, _ = nest.case(shown)
        for diagnostic in program.attempt(*values, aliases=aliases)[0].diagnostics:
            if diagnostic.code == "race":
                shown += 1
                reported = [{*lines_of(found)} for found in findings(program) if found.code == "race"]
                assert any({*lines_of(diagnostic)} <= lines for lines in reported), str(diagnostic)
    return shown


def try_seeds(attempt):
    """Those that the command line names."""
    seeds, wrong = range(*map(int, sys.argv[1:])), 0
    gc.set_threshold(*GC_THRESHOLDS)
    for seed in seeds:
        try:
            attempt(seed)
        except Exception as error:
            wrong += 1
            print(f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:200]}", flush=True)
    print(f"{wrong} of {len(seeds):,} programs went wrong")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    try_seeds(lambda seed: trial(random_program(seed), ["simulator", "simulator", *["cpu"] * (seed % 40 == 9)]))
