"""The Python API."""

import json
import pickle

import numpy as np
import pytest

import loomlog
from support import asking
from support.needs import PROJECT

SMOOTH = PROJECT / "examples/smooth.mlir"


def test_it_gives_what_the_commands_give():
    module = loomlog.load(SMOOTH, assume_noalias=True, target="gfx1100")

    def printed(command, rest=""):
        return asking.loomlog(f"{command} {SMOOTH} --assume-noalias {rest}")

    assert module.lower() == printed("lower").stdout
    assert module.build() == printed("build", "--target gfx1100 -o -").stdout_bytes
    assert module.report() == json.loads(printed("report", "--target gfx1100 --format json").stdout)["kernels"]
    assert str(module.why("noalias(%smooth)")) == printed("why", "'noalias(%smooth)'").stdout
    assert len(module.query("is_memory_access(Op)", level="machine")) > 0


def test_questions_and_checks():
    module = loomlog.load(PROJECT / "examples/scale.mlir", rules=[PROJECT / "examples/rules/serial_by_aliasing.dl"])
    (answer,) = module.query("needless_wait(Load, Source, _, _)")
    assert (answer["Load"].kind, answer["Load"].line, str(answer["Source"])) == ("Op", 4, "%source")
    assert module.why(f"waits_for({answer['Load']}, _)").holds
    assert [each.code for each in module.check()] == ["serial-by-aliasing"]
    module.define("noalias(%source).")
    assert module.query("needless_wait(Load, _, _, _)") == []


@pytest.mark.parametrize("on", ["simulator", "cpu"])
def test_run(on):
    module, samples = loomlog.load(SMOOTH), np.array([3, 6, 9, 0], np.float32)
    run = module.run(samples, target := np.zeros(2), on=on)
    assert (run.results, run.memrefs[1].tolist(), target.tolist()) == ([6], [6, 5], [0, 0])
    assert (run.cycles is None) == (on == "cpu")
    with pytest.raises(loomlog.LoomlogError) as caught:
        module.run(samples, samples, on=on)
    assert pickle.loads(pickle.dumps(caught.value)).diagnostic.code == "out-of-range"


def test_wrong_arguments():
    with pytest.raises(loomlog.LoomlogError, match="<string>:1:"):
        loomlog.loads("func.func @")
    for job in (
        lambda: loomlog.load(SMOOTH, target="sm_90"),
        lambda: loomlog.load(SMOOTH, rules="my.dl"),
        lambda: loomlog.load(SMOOTH).run(1),
        lambda: loomlog.load(SMOOTH).query("true", level="source"),
    ):
        with pytest.raises(ValueError, match=r"`\w+` (is|takes)"):
            job()
    assert not hasattr(loomlog, "Session")


def test_the_engine_alone():
    rules = """
        .functor shout(text: symbol): symbol
        .decl edge, path(a: symbol, b: symbol)  .output path
        path(a, @shout(b)) :- edge(a, b).
    """
    assert loomlog.solve(rules, {"edge": [("a", "b")]}, functors={"shout": str.upper}) == {"path": [("a", "B")]}
