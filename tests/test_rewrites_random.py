"""The rewrites of LLVM IR are checked by running random functions before and after."""

import shutil
from collections import Counter

import pytest

from loomlog.backend.analysis import BUNDLED, Rules
from support.buffer_model import Compiled, Machine
from support.buffer_programs import module
from support.llvm_ir import given
from support.needs import share
from support.poison_model import Interpreted, refines

FUNCTIONS, INPUTS = 60, 12
KINDS = {"dead-store", "repeated-load", "forwarded-load", "hoisted-load", "sunk-store", "merged-store"}


def runs():
    inputs = [(number, reading) for number in range(INPUTS) for reading in (False, True)]
    return [(f"f{number}", each) for number in range(FUNCTIONS) for each in inputs]


def differences(seed, done, **settings):
    text = module(seed, FUNCTIONS)
    unit = given(text, **settings).llvm
    before, after = Interpreted(text), Interpreted(unit.rewritten_text())
    done.update(remark.code for remark in unit.remarks)
    for name, inputs in runs():
        if expected := before.run(name, Machine(*inputs)):
            done["defined"] += 1
            found = after.run(name, Machine(*inputs))
            if not found or not refines(found, expected):
                yield name, inputs


@pytest.mark.parametrize("seed", share(range(4), 2))
def test_memory_and_results_are_the_same(seed):
    done = Counter()
    assert list(differences(seed, done)) == []
    assert done.keys() >= KINDS
    assert done["defined"] > len(runs()) / 2


def test_the_interpreter_agrees_with_the_host():
    text = module(0, FUNCTIONS)
    interpreted, compiled = Interpreted(text), Compiled(text)
    defined = {run: outcome for run in runs()[::5] if (outcome := interpreted.run(run[0], Machine(*run[1])))}
    assert len(defined) > FUNCTIONS
    for (name, inputs), expected in defined.items():
        assert refines(compiled.run(name, Machine(*inputs))[:3], expected)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("reuse.dl", "!may_be_dropped(location); confined(load)", "true"),
        (
            "clobbers.dl",
            "overlap_wanted(location), location_moves(location, header),",
            "location_moves(location, header), false,",
        ),
        ("dead_stores.dl", 'looks_for("forward", "read").', ""),
    ],
    ids=["no range check", "no renewal", "no overlap"],
)
def test_an_unsound_rule_is_found_out(tmp_path, file, old, new):
    path = shutil.copytree(BUNDLED, tmp_path / "rules") / "llvm" / file
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))
    rules = Rules(tmp_path / "rules")
    assert any(found for seed in range(8) for found in differences(seed, Counter(), rules=rules))
