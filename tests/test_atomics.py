"""Atomics on the device: their scopes, and the hardware's instructions for floats."""

import pytest

import loomlog
from support.driver import ENGINES, Program, build, built, lower, refusal
from support.machine import loomlog as command
from support.needs import fault

FADD = fault("fadd.mlir")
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


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100", "gfx1201"])
def test_a_float_add_is_one_instruction_if_the_user_vouches_for_the_memory(target):
    vouched = command("build", "-", "--emit=asm", "-o-", "--unsafe-fp-atomics", "--target", target, given=FADD).stdout
    assert "global_atomic_add_f32" in vouched
    assert "cmpswap" not in vouched
    assert "cmpswap" in built(FADD, "mlir", target=target)


@pytest.mark.parametrize("optimize", [False, True])
def test_the_promise_holds_for_llvm_ir_too(optimize):
    text = """define amdgpu_kernel void @k(ptr addrspace(1) %p, double %v) {
      %"the old" = atomicrmw volatile fmax ptr addrspace(1) %p, double %v monotonic, !amdgpu.no.remote.memory !{}
      ret void
    }"""
    options = {"language": "llvm", "target": "gfx90a", "optimize": optimize}
    assert "global_atomic_max_f64" in built(text, unsafe_fp_atomics=True, **options)
    assert "global_atomic_max_f64" not in built(text, **options)


def test_a_pair_of_halves_is_added_at_once():
    pair = fault("scope.mlir").replace("f32", "vector<2xf16>")
    assert "global_atomic_pk_add_f16" in loomlog.loads(pair, unsafe_fp_atomics=True).build("asm").decode()
