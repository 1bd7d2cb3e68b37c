"""Holds every test file of PolyArch/loom in the corpus to its `RUN` lines."""

import pytest

from support.lit import Session, run_lines
from support.needs import SHARED, shared

FOLDER = "corpus/loom"
FILES = sorted(str(path.relative_to(SHARED / FOLDER)) for path in (SHARED / FOLDER).rglob("*.mlir")) or ["absent"]

# What the corpus marks as stale: a limit that was lifted, and scatters from before their addresses needed a proof.
STALE_PREFIXES = ("I128",)
UNPROVED_SCATTERS = ("masked_inactive_lane_no_access", "ranked_scatter", "masked_scatter")


@pytest.mark.parametrize("name", FILES)
def test_run_lines(name, tmp_path):
    path = shared(FOLDER) / name
    session = Session(path, tmp_path, STALE_PREFIXES, UNPROVED_SCATTERS)
    for line in run_lines(path):
        session.run(line)
    assert session.judged
