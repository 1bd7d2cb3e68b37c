"""The graphs in the lowering contract, as written."""

import re

import numpy as np
import pytest

from support.driver import ENGINES, Program, as_lists, build
from support.needs import shared
from support.targets import TARGETS

CASES = [
    ("if", [True, 1, [5, 6, 7]], {"arg2": [5, 0, 7]}),
    ("if", [False, 9, [5, 6, 7]], {"arg2": [5, 6, 7]}),
    ("for", [2, 9, [5, 6, 7]], {"arg2": [9, 9, 7]}),
    ("for", [0, 9, [5, 6, 7]], {"arg2": [5, 6, 7]}),
    ("while", [1, [False, True, True, False]], {"arg1": [False, True, True, False], "result0": 3}),
    ("while", [0, [False]], {"arg1": [False], "result0": 0}),
]


def example(name):
    text = shared("reference/memory-lowering.md").read_text()
    return re.search(rf"dataflow.graph private @{name}\(.*?\n\}}", text, re.DOTALL)[0]


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("side", ["in", "out"])
@pytest.mark.parametrize(("kind", "values", "expected"), CASES)
def test_examples_run(kind, values, expected, side, on):
    assert as_lists(Program(example(f"{kind}_{side}")).run(*map(np.array, values), on=on)) == expected


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("kind", "access"), [("if", "store"), ("for", "store"), ("while", "load")])
def test_examples_build(kind, access, target):
    text = example(f"{kind}_out")
    assert build(text, target).startswith(b"\x7fELF")
    assert f"global_{access}".encode() in build(text, target, "asm")
