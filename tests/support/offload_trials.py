"""Judges `--offload` on random programs. `python -m support.offload_trials FIRST LAST`, in `tests/`, runs many."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from loomlog.backend.checks.finalized import check_finalized
from loomlog.backend.simulator.options import Options
from loomlog.running.arguments import Arguments
from loomlog.running.arrays import call_with, memref_arrays, result_arrays
from loomlog.running.executable import Executable
from loomlog.running.plans import Device
from support.c_native import LEVELS, llvm_ir
from support.driver import RULES, opened
from support.hazards import harmful_poison
from support.loop_programs import LoopProgram
from support.loop_translation import C, Mlir
from support.trials import try_seeds

OWN_GRID, ONE_WORK_ITEM, ODD_GRID = {}, {"grid": [1], "block": [1]}, {"grid": [2, 1, 3], "block": [3, 2, 2]}


class Offloaded:
    """One function. It is planned once, however often it runs."""

    def __init__(self, text, name=None, **settings):
        self.executable = Executable(opened(text, offload=True, **settings), name)
        for kernel in self.executable.graphs:
            check_finalized(kernel, RULES)

    def remarks(self):
        remarks = self.executable._plan.remarks
        parts = [[each.message, *(label.text for label in each.labels), *each.notes] for each in remarks]
        return "\n".join(map("\n".join, parts))

    def run(self, values, on="simulator", seed=0, **launch):
        """The outcome, and each array argument and then each result."""
        interface = self.executable.interface
        call = call_with(arguments := Arguments(interface), values)
        with patch.object(Device, "allocate", lambda _, size: bytearray(b"{" * size)):  # a GPU does not clear it
            outcome = self.executable.run(call, on, Options(seed, strict=True), **launch)
        assert outcome.status == "pass" and not outcome.diagnostics, str(outcome.diagnostics[0])
        return outcome, [*memref_arrays(arguments, call).values(), *result_arrays(interface, call, outcome).values()]

    def assert_gives(self, expected, values, **how):
        outcome, actual = self.run(values, **how)
        for position, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            np.testing.assert_array_equal(ours.reshape(np.shape(theirs)), theirs, f"array {position}, with {how}")
        return outcome


def random_program(seed):
    return LoopProgram(seed, for_c=seed % 4 == 3)


def offloaded(program, seed):
    """The seed chooses `-O`, and whether C comes as it is or as the IR of one of clang's levels."""
    text, language = (C(program).text, "c") if program.for_c else (Mlir(program).text, "mlir")
    if program.for_c and seed % 8 == 7:
        text, language = llvm_ir(text, LEVELS[seed % 3]), "llvm"
    return Offloaded(text, "f", language=language, optimize=seed % 5 == 0)


def trial(program, seed):
    """Each run has other arguments, other overlaps among them, and another schedule."""
    function = offloaded(program, seed)
    runs = [OWN_GRID, ODD_GRID, OWN_GRID, ONE_WORK_ITEM if seed % 10 else {"on": "cpu"}]
    for number, how in enumerate(runs):
        if case := program.case(3 * seed + number):
            with harmful_poison() if how is ONE_WORK_ITEM else nullcontext():
                function.assert_gives(case[1], case[0], seed=number, **how)
    return function


if __name__ == "__main__":
    try_seeds(lambda seed: trial(random_program(seed), seed))
