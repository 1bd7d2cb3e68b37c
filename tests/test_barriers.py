"""No access crosses a barrier in the machine code, and a function without one is compiled as before."""

import re
from itertools import product

import pytest

import loomlog
from loomlog.backend.analysis import Rules
from loomlog.inputs import Input, Settings
from support.driver import ENGINES, Program, built
from support.machine import llc
from support.machine import loomlog as command
from support.needs import fault

FENCED = """fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""
BARRIERS = {
    "fenced": FENCED,
    "bare": "call void @llvm.amdgcn.s.barrier()",
    "in a callee": "call void @meet()",
    "with inherited scopes": "call void @llvm.amdgcn.s.barrier(), !noalias !0",
}
CELLS = {  # each is 292 bytes into its storage, which tells its accesses from all others
    "uniform": ("ptr addrspace(1)", "getelementptr i8, ptr addrspace(1) %cells, i32 292"),
    "per lane": ("ptr addrspace(1)", "getelementptr inbounds [99 x i32], ptr addrspace(1) %cells, i32 %t, i32 73"),
    "lds": ("ptr addrspace(3)", "getelementptr inbounds [99 x i32], ptr addrspace(3) @shared, i32 %t, i32 73"),
}
BODIES = {
    "a load that one branch uses": (
        """%seen = load i32, CELL
        BARRIER
        br i1 %first, label %reset, label %use
      reset:
        store i32 0, CELL
        ret void
      use:
        store i32 %seen, ptr addrspace(1) %own""",
        ["load", "barrier", "store"],
    ),
    "a load on each side": (
        """store i32 %t, CELL
        BARRIER
        %again = load i32, CELL
        store i32 %again, ptr addrspace(1) %own""",
        ["store", "barrier", "load"],
    ),
    "a store that is written over": (
        "store i32 1, CELL\nBARRIER\nstore i32 2, CELL",
        ["store", "barrier", "store"],
    ),
}


def kernel(body, cell, barrier):
    type, address = CELLS[cell]
    body = body.replace("CELL", f"{type} %cell, !alias.scope !0").replace("BARRIER", barrier)
    return f"""@shared = addrspace(3) global [128 x [99 x i32]] poison
      define internal void @meet() alwaysinline {{
        {FENCED}
        ret void
      }}
      define amdgpu_kernel void @k(ptr addrspace(1) noalias %cells, ptr addrspace(1) noalias %out) {{
        %t = call i32 @llvm.amdgcn.workitem.id.x()
        %first = icmp eq i32 %t, 0
        %own = getelementptr i32, ptr addrspace(1) %out, i32 %t
        %cell = {address}
        {body}
        ret void
      }}
      !0 = !{{!1}}
      !1 = distinct !{{!1, !2}}
      !2 = distinct !{{!2}}"""


def events(code, marker=r"0x124|offset:292"):
    """The barriers, and the accesses whose line has the marker, in the order of the text."""
    found = []
    for line in code.splitlines():
        if re.match(r"\ts_barrier(_wait)?\b", line):
            found.append("barrier")
        elif re.match(r"\t\w+_(load|read|store|write)", line) and re.search(marker, line):
            found.append("load" if re.match(r"\t\w+_(load|read)", line) else "store")
    return found


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("barrier", BARRIERS)
def test_each_access_stays_on_its_side(barrier, optimize):
    for (name, (body, expected)), cell in product(BODIES.items(), CELLS):
        code = built(kernel(body, cell, BARRIERS[barrier]), "llvm", optimize=optimize)
        assert events(code[code.index("\nk:") : code.index(".amdhsa_kernel")]) == expected, (name, cell)


def test_llvm_alone_moves_such_accesses():
    """Or the test above would show nothing."""
    moved = [
        events(llc(kernel(body, "uniform", BARRIERS["bare"]), "gfx942").decode()) != expected
        for body, expected in BODIES.values()
    ]
    assert moved[0]
    assert moved[1]


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("target", ["gfx942", "gfx1030", "gfx1100", "gfx1201"])
def test_a_uniform_load_is_complete_before_the_barrier(target, optimize):
    code = built(fault("take.mlir"), "mlir", target=target, optimize=optimize, assume_noalias=optimize)
    before, after = code.split("\ts_barrier", 1)
    assert re.search(r"s_load_(dword|b32) .*\n(.*\n)*\t(s_waitcnt .*lgkmcnt\(0\)|s_wait_kmcnt 0x0)", before)
    assert not re.search(r"\t\w+_load", after)


def test_vouching_for_the_arguments_keeps_both_loads_of_a_handoff():
    code = built(fault("handoff-across-bare-barrier.ll"), "llvm", optimize=True, assume_noalias=True)
    order = events(code, r"global_|s_load_dword ")
    assert order == ["load", "barrier", "store", "barrier", "load", "store"]


def test_opt_promises_nothing_that_a_barrier_breaks():
    given = fault("handoff-across-bare-barrier.ll").replace("%out)", "%out, ptr addrspace(1) %only.read)")
    rewritten = command("opt", "-", "--assume-noalias", given=given).stdout
    assert re.findall(r"noalias (%[\w.]+)", rewritten) == ["%only.read"]


def test_only_a_function_with_a_barrier_pays():
    body, _ = BODIES["a load that one branch uses"]
    plain = kernel(body, "uniform", "").replace("@k(", "@plain(")
    both = kernel(body, "uniform", FENCED) + plain[plain.index("\n      define amdgpu_kernel") : plain.index("!0 =")]

    def instructions(code):
        return re.findall(r"\t[a-z]\w+_\w+", code[code.index("\nplain:") :].partition(".section")[0])

    assert instructions(built(both, "llvm")) == instructions(llc(plain, "gfx942").decode()) != []
    assert "@plain(ptr addrspace(1) noalias %cells" in built(both, "llvm", "llvm")


def test_emitted_ir_builds_again_to_the_same_order():
    emitted = built(fault("take.mlir"), "mlir", "llvm")
    assert loomlog.loads(emitted, language="llvm").build().startswith(b"\x7fELF")
    assert events(llc(emitted, "gfx942").decode(), "s_load_dword ") == ["load", "barrier"]


@pytest.mark.parametrize("on", ENGINES)
def test_every_work_item_sees_the_counter_as_it_was(on):
    saved = Program(fault("take.mlir"), optimize=True, assume_noalias=True).run([1000], [0] * 128, block=128, on=on)
    assert saved["arg1"].tolist() == [0, *range(1001, 1128)]


def test_building_leaves_the_module_that_questions_are_about_as_it_was():
    volatile = (
        "%v = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) null, i32 0, i32 0, i32 -2147483648)"
    )
    text = kernel(f"{volatile}\n{BODIES['a load on each side'][0]}", "uniform", BARRIERS["with inherited scopes"])
    given = Input("k.ll", Settings(Rules()), text.encode())
    written = str(given.llvm.subject().module)
    emitted = given.build("llvm").decode()
    assert "~{memory}" in emitted
    assert "atomic.buffer.load" in emitted
    assert str(given.llvm.subject().module) == written
