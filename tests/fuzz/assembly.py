"""Fuzzes the reader of AMDGPU assembly, and the report of what it takes, with atheris.

python tests/fuzz/assembly.py -max_total_time=300 SCRATCH SEED_FOLDER...
"""

import json
import sys

import atheris

with atheris.instrument_imports(include=["loomlog.frontend"]):
    import loomlog.frontend.assembly  # noqa: F401
    from loomlog.diagnostics import LoomlogError
    from loomlog.inputs import Input, Settings
    from loomlog.render import render
    from loomlog.reports.measure import measure

SETTINGS = Settings(language="asm")


def try_one(data: bytes) -> None:
    try:
        json.dumps(measure(Input("fuzz.s", SETTINGS, data)))
    except LoomlogError as error:
        assert error.diagnostic.code != "rules", error
        render(error.diagnostic)


if __name__ == "__main__":
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
