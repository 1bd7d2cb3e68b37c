"""The process that runs LLVM, when the system ends it."""

import os
import pickle
import resource
import signal

import pytest

from loomlog.backend.codegen import toolchain
from support.driver import refusal
from support.llvm_ir import given

EMPTY = "define amdgpu_kernel void @k() { ret void }"


@pytest.fixture
def before_the_request(monkeypatch):
    def arrange(act):
        def dump(*arguments):
            monkeypatch.undo()
            act(toolchain._worker.start().pid)
            pickle.dump(*arguments)

        assert given(EMPTY).build("hsaco")
        monkeypatch.setattr(toolchain.pickle, "dump", dump)

    return arrange


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGKILL, "system"), (signal.SIGTERM, "system"), (signal.SIGSEGV, "llvm")]
)
def test_a_signal_from_outside_is_no_fault_of_the_input(number, code, before_the_request):
    read = given(EMPTY)
    read.subject()
    before_the_request(lambda pid: os.kill(pid, number))
    assert refusal(read.build, "hsaco").code == code
    assert given(EMPTY).build("hsaco")


def test_a_kill_while_reading_does_not_make_the_input_invalid(before_the_request):
    before_the_request(lambda pid: os.kill(pid, signal.SIGKILL))
    assert refusal(given(EMPTY).subject).code == "system"


def test_memory_that_runs_out(before_the_request):
    read = given(f"@zeros = addrspace(1) constant [2000000000 x i8] zeroinitializer\n{EMPTY}")
    read.subject()
    before_the_request(lambda pid: resource.prlimit(pid, resource.RLIMIT_AS, (2**20, 2**20)))
    assert refusal(read.build, "hsaco").code == "system"
