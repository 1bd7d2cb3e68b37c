"""Compares loomlog with clang on random C. `python -m support.c_trials FIRST LAST`, in `tests/`, runs many."""

from support.c_native import LEVELS, Lowered, Native, llvm_ir
from support.c_programs import CProgram
from support.trials import findings, try_seeds


def random_program(seed):
    """Most are small, so that many can be tried."""
    return CProgram(seed, steps=24 if seed % 20 == 19 else 4 + seed % 7)


def trial(program):
    """The seed chooses clang's level, and whether its IR comes by way of MLIR's `llvm` dialect."""
    native = Native(program.text)
    cases = [native.case(program.name, program.result, program.arguments(number)) for number in range(4)]
    ir = llvm_ir(program.text, LEVELS[program.seed % 3], "-ffp-contract=off")
    for optimize in (False, True):
        lowered = Lowered(ir, program.name, optimize=optimize, through_mlir=program.seed % 5 == 4)
        lowered.assert_agrees(cases, "simulator")
        lowered.assert_agrees([cases[optimize]], "cpu")
        found = findings(lowered)
        assert not found, str(found[0])


if __name__ == "__main__":
    try_seeds(lambda seed: trial(random_program(seed)))
