"""The rewrites of LLVM IR are checked by running random functions before and after."""

import shutil
from collections import Counter

import pytest

from loomlog.backend.analysis import BUNDLED, Rules
from support.buffer_model import Compiled, Machine
from support.buffer_programs import module
from support.llvm_ir import given

FUNCTIONS, INPUTS = 60, 12
KINDS = {"dead-store", "repeated-load", "forwarded-load", "hoisted-load", "sunk-store", "merged-store"}


def differences(seed, done, **settings):
    text = module(seed, FUNCTIONS)
    unit = given(text, **settings).llvm
    before, after = Compiled(text), Compiled(unit.rewritten_text())
    done.update(remark.code for remark in unit.remarks)
    for name in (f"f{number}" for number in range(FUNCTIONS)):
        for inputs in ((number, reading) for number in range(INPUTS) for reading in (False, True)):
            expected = before.run(name, Machine(*inputs))
            faults = expected[-1]
            if not faults and after.run(name, Machine(*inputs)) != expected:
                yield name, inputs


@pytest.mark.parametrize("seed", range(4))
def test_memory_and_results_are_the_same(seed):
    done = Counter()
    assert list(differences(seed, done)) == []
    assert done.keys() >= KINDS


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("reuse.dl", "!uncertain(location); confined(load)", "true"),
        ("clobbers.dl", "promising(location), moves_in(location, header),", "moves_in(location, header), false,"),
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
