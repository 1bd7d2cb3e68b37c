"""A `Module` that is asked new goals for ever does not grow, and forgets nothing that it was told."""

import subprocess
import sys

import pytest

import loomlog
from loomlog.datalog.asking import model
from support.needs import PROJECT

SMOOTH = PROJECT / "examples/smooth.mlir"
GROWTH = """
import gc, resource, sys, loomlog
from loomlog.datalog.asking import model
model._MOST_LOADED, model._MOST_LEFT_OVER = 20, 20_000
module, sizes = loomlog.load(sys.argv[1]), []
for batch in range(3):
    for number in range(300 * batch, 300 * batch + 300):
        assert module.query(f'opcode(Op, "op{number}{"x" * 2000}")') == []
    gc.collect()
    sizes.append(int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize())
print((sizes[2] - sizes[0]) // 600)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_new_goals_leave_nothing_behind():
    """Each of these goals has 2,000 bytes of text, a warning and its bytecode."""
    assert int(subprocess.check_output([sys.executable, "-c", GROWTH, SMOOTH], stderr=subprocess.DEVNULL)) < 1000


def test_answers_and_proofs_outlast_the_tables(monkeypatch):
    monkeypatch.setattr(model, "_MOST_LEFT_OVER", 0)
    module = loomlog.load(SMOOTH)
    module.define('mine(Op, "kept") :- effect(Op, "write").')

    def asked():
        return module.query("mine(Op, Text)"), str(module.why("may_alias(%samples, %smooth)"))

    first, starts, start = asked(), [], model.Model._start
    monkeypatch.setattr(model.Model, "_start", lambda *both: starts.append(start(*both)))
    for number in range(40):
        assert module.query(f'X = cat("{"x" * 5000}", "{number}")') == [{"X": f"{'x' * 5000}{number}"}]
    assert starts and first[0] and asked() == first
