"""Real kernels, against MLIR's own compilation of them."""

import numpy as np
import pytest

from support.driver import ENGINES, Program, assert_same, build, lower
from support.mlir_oracle import run_with_mlir, sample_arguments, signature
from support.needs import kernel, kernel_names, share, tool
from support.rewrites import shuffled
from support.targets import TARGETS


@pytest.mark.parametrize("name", share(kernel_names(), 2))
def test_results_equal_mlirs(name):
    text = kernel(name)
    values = sample_arguments(text)
    expected = run_with_mlir(text, values)
    assert all(np.isfinite(array).all() for array in expected.values())
    assert "result0" in expected or any((array != values[int(key[3:])]).any() for key, array in expected.items())

    lowered = lower(text)
    for position, program in enumerate([Program(lowered), Program(lower(text, assume_noalias=True))]):
        for on in share(ENGINES, 2, position + kernel_names().index(name)):
            assert_same(program.run(*values, on=on), expected)
    assert_same(Program(shuffled(lowered, 3)).run(*values, on="cpu"), expected)


@pytest.mark.parametrize("name", share(kernel_names(), 2))
def test_builds_for_every_target(name):
    text = kernel(name)
    lowered = lower(text)
    assert lower(lowered) == lowered
    assert build(text) == build(lowered)
    for target in share(TARGETS, len(TARGETS), kernel_names().index(name) // 2):
        code = build(text, target)
        listing = tool("llvm-objdump-22", "-d", "-", given=code).decode()
        assert f"<{signature(text)[0]}>:" in listing
        assert "s_endpgm" in listing
        assert f"amdgcn-amd-amdhsa--{target}".encode() in code
