"""Atomics on the device: their scopes, and the hardware's instructions for floats."""

import pytest

from support.driver import ENGINES, Program, build, lower, refusal
from support.needs import fault

SCOPES = ["agent", "workgroup", "wavefront", "cluster", "one-as", "agent-one-as", "singlethread-one-as"]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_scope_of_amdgpu_reaches_llvm_through_the_lowered_text(scope):
    lowered = lower(fault("scope.mlir").replace('"agent"', f'"{scope}"'))
    assert f'sync_scope = <target, "amdgpu", "{scope}">' in lowered
    assert f'syncscope("{scope}") monotonic' in build(lowered, product="llvm").decode()


def test_a_kernel_with_a_scope_builds():
    assert build(fault("scope.mlir")).startswith(b"\x7fELF")


@pytest.mark.parametrize("on", ENGINES)
def test_a_kernel_with_a_scope_runs(on):
    assert Program(fault("scope.mlir")).run([1.0], 0.5, block=4, on=on)["arg0"].tolist() == [3.0]


def test_a_scope_that_amdgpu_lacks_is_refused_with_those_it_has():
    assert "agent, one-as" in refusal(lower, fault("scope.mlir").replace('"agent"', '"device"')).help
