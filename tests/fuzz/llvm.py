"""Fuzzes the reader of LLVM's printed text, the facts and the rewriter, with atheris.

    python tests/fuzz/llvm.py -max_total_time=300 SCRATCH SEED_FOLDER...

Any input must be refused with a diagnostic, or print as LLVM does and be rewritten into IR that LLVM verifies.
"""

import re
import sys

import atheris
from mutation import mutate

with atheris.instrument_imports(include=["loomlog.frontend", "loomlog.backend.llvm_optimizer"]):
    from loomlog.backend.analysis import Rules
    from loomlog.diagnostics import LoomlogError
    from loomlog.frontend.llvm.reader import read_module
    from loomlog.llvm_pipeline import LlvmUnit
    from loomlog.render import render

RULES = Rules()


def try_one(data: bytes) -> None:
    try:
        unit = LlvmUnit("fuzz.ll", data, RULES, len(data) % 2 == 0, False, "gfx942")
    except LoomlogError as error:
        render(error.diagnostic)
        return
    RULES.facts(unit.subject())
    printed = unit.rewritten_text()
    assert str(read_module(printed)) == re.sub(r"(?m): +; (?:preds = .*|No predecessors!)$", ":", printed)
    for remark in unit.remarks:
        render(remark)


if __name__ == "__main__":
    atheris.Setup(sys.argv, try_one, custom_mutator=mutate)
    atheris.Fuzz()
