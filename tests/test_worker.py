"""The process that runs LLVM, when the system ends it and when it lives long."""

import os
import pickle
import re
import resource
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest

from loomlog.backend.codegen import toolchain
from loomlog.backend.codegen.targets import CodeOptions, Target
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


def test_a_thousand_open_descriptors_do_not_matter():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limits[1] < 1200:
        pytest.skip("the system allows too few descriptors")
    with ExitStack() as undo:
        undo.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 1200), limits[1]))
        toolchain._worker.stop()
        undo.callback(toolchain._worker.stop)
        while undo.enter_context(open(os.devnull)).fileno() < 1024:  # noqa: PTH123
            pass
        assert given(EMPTY).build("hsaco")
        assert toolchain._worker.start().stdout.fileno() > 1024


def resident_bytes(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024


OPTIONS = CodeOptions(Target.parse("gfx942"))
JOBS = {
    "host": lambda: toolchain.run_on_host([("define i64 @entry() { ret i64 0 }", [bytearray(8)])], [(0, b"")], None),
    "device": lambda: toolchain.compile_for_device(EMPTY, OPTIONS, "llvm", None),
    "optimize": lambda: toolchain.transform_module(EMPTY, OPTIONS, "optimize", None),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_pipeline_of_passes_is_freed(job):
    """One that is not takes over 70 KB."""
    toolchain._worker.stop()
    process, sizes = toolchain._worker.start(), []
    for _ in range(70):
        JOBS[job]()
        sizes.append(resident_bytes(process))
    assert sizes[-1] - sizes[9] < 60 * 25_000


def test_a_process_that_has_grown_is_replaced():
    leaking = """declare ptr @malloc(i64)
    define i64 @entry(ptr %p) {
      %lost = call ptr @malloc(i64 50000000)
      call void @llvm.memset.p0.i64(ptr %lost, i8 1, i64 50000000, i1 true)
      %block = load ptr, ptr %p
      store i8 7, ptr %block
      ret i64 0
    }"""
    toolchain._worker.stop()
    sizes = []
    for _ in range(6):
        toolchain.run_on_host([(leaking, blocks := [bytearray(1)])], [(0, b"")], None)
        assert blocks == [b"\7"]
        sizes.append(resident_bytes(toolchain._worker.start()))
    assert 50_000_000 < max(sizes) < 280_000_000
