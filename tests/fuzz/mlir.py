"""Fuzzes the MLIR parser and printer, and then lowering and code generation, with atheris.

    python tests/fuzz/mlir.py -max_total_time=300 SCRATCH SEED_FOLDER...

Any input must be refused with a diagnostic, or print as text that reads back the same.
"""

import sys
from contextlib import suppress

import atheris
from mutation import mutate

with atheris.instrument_imports(include=["loomlog.dialect", "loomlog.frontend"]):
    from loomlog.backend.analysis import Rules
    from loomlog.backend.codegen import device
    from loomlog.backend.codegen.targets import CodeOptions, Target
    from loomlog.diagnostics import LoomlogError, Source
    from loomlog.frontend.mlir.parser import parse
    from loomlog.frontend.mlir.printer import to_text
    from loomlog.pipeline import Unit

RULES = Rules()


def try_one(data: bytes) -> None:
    source = Source("fuzz.mlir", data.decode(errors="replace"))
    try:
        printed = to_text(parse(source))
    except LoomlogError:
        return
    assert to_text(parse(Source("printed.mlir", printed))) == printed
    with suppress(LoomlogError):
        unit = Unit(source, RULES)
        device.build(unit.flat_graphs(), RULES, CodeOptions(Target.parse("gfx942")), "llvm", unit.as_written)


if __name__ == "__main__":
    atheris.Setup(sys.argv, try_one, custom_mutator=mutate)
    atheris.Fuzz()
