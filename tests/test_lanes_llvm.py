"""How the kernels of LLVM IR reach the analysis of lanes, and when `check` reads them there."""

import pytest

import loomlog
from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks

LDS, GLOBAL = "ptr addrspace(3)", "ptr addrspace(1)"


def kernel(body):
    return f"""target triple = "amdgcn-amd-amdhsa"
@small = internal addrspace(3) global [4 x i32] poison, align 4
@tile = internal addrspace(3) global [4 x [128 x i32]] poison, align 16
@launched = external addrspace(3) global [0 x i8], align 16
declare void @elsewhere()
define amdgpu_kernel void @k({GLOBAL} %g, i32 %n) "target-cpu"="gfx950" "amdgpu-flat-work-group-size"="128,128" {{
entry:
%t = call i32 @llvm.amdgcn.workitem.id.x()
%own = getelementptr i32, {LDS} @tile, i32 %t
{body}
ret void
}}
"""


def at(index):
    return f"\n%p = getelementptr i8, {LDS} @tile, i32 {index}\nstore i8 0, {LDS} %p"


DESCRIPTOR = f"%d = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc({GLOBAL} %g, i16 0, i64 400, i32 159744)\n"
# The space, and the addresses of the work-item `t` in it.
ADDRESSES = {
    "layout": (
        f"""store i32 0, {LDS} getelementptr ([4 x [128 x i32]], {LDS} @tile, i32 0, i32 1, i32 2)
        store i32 0, {LDS} @small
        store i32 0, ptr addrspacecast ({LDS} getelementptr (i8, {LDS} @launched, i32 8) to ptr)""",
        "lds",
        lambda t: [520, 2048, 2072],
    ),
    "flat": (f"%p = addrspacecast {LDS} %own to ptr\nstore i32 0, ptr %p", "lds", lambda t: [4 * t]),
    "negative": (
        f"%i = trunc i32 %t to i7\n%p = getelementptr i16, {GLOBAL} %g, i7 %i\n"
        f"%q = getelementptr i8, {GLOBAL} %p, i32 %n\nstore i8 0, {GLOBAL} %q",
        "global",
        lambda t: [200 + 2 * (t - 128 * (t >= 64))],
    ),
    "switch": (
        """switch i32 %t, label %rest [i32 1, label %join  i32 5, label %five  i32 70, label %join]
        five: br label %join
        rest: br label %join
        join: %i = phi i32 [9, %entry], [9, %entry], [7, %five], [%t, %rest]"""
        + at("%i"),
        "lds",
        lambda t: [{1: 9, 70: 9, 5: 7}.get(t, t)],
    ),
    "lane": (
        """%low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
        %i = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)"""
        + at("%i"),
        "lds",
        lambda t: [t % 64],
    ),
    "wave": (
        "br label %later\nlater: %f = call i32 @llvm.amdgcn.readfirstlane(i32 %t)\n%i = lshr i32 %f, 6" + at("%i"),
        "lds",
        lambda t: [t // 64],
    ),
    "first_lane": (
        "br label %later\nlater: %i = call i32 @llvm.amdgcn.readfirstlane(i32 %t)" + at("%i"),
        "lds",
        lambda t: [],
    ),
    "size": (
        """%h = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %f = getelementptr i8, ptr addrspace(4) %h, i64 12
        %s = load i16, ptr addrspace(4) %f
        %i = zext i16 %s to i32"""
        + at("%i"),
        "lds",
        lambda t: [128],
    ),
    "vector": (
        """%a = insertelement <2 x i32> poison, i32 %t, i32 0
        %b = shufflevector <2 x i32> %a, <2 x i32> poison, <2 x i32> zeroinitializer
        %c = xor <2 x i32> %b, <i32 1, i32 6>
        %i = extractelement <2 x i32> %c, i32 1"""
        + at("%i"),
        "lds",
        lambda t: [t ^ 6],
    ),
    "buffer": (
        DESCRIPTOR + "%i = shl i32 %t, 2\n"
        "call void @llvm.amdgcn.raw.ptr.buffer.store(i32 0, ptr addrspace(8) %d, i32 %i, i32 0, i32 0)",
        "global",
        lambda t: [4 * t] * (t < 100),
    ),
    "copy": (
        DESCRIPTOR + f"call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %d, {LDS} @tile, i32 16, "
        "i32 %t, i32 0, i32 32, i32 0)",
        "lds",
        lambda t: [32 + 16 * (t % 64)],
    ),
    "memcpy": (f"call void @llvm.memcpy({LDS} %own, {GLOBAL} %g, i32 4, i1 false)", "lds", lambda t: [4 * t]),
}


@pytest.mark.parametrize("name", ADDRESSES)
def test_addresses(name):
    body, space, expected = ADDRESSES[name]
    module = loomlog.loads(kernel(body), language="llvm", arguments={1: 200})
    answers = module.query(f'first_address(Op, Item, "{space}", Address)')
    assert {(each["Item"], each["Address"]) for each in answers} == {(t, a) for t in range(128) for a in expected(t)}


def found(body, level="ir"):
    return list(Checks(level=level).of(Input("k.ll", Settings(block=(128, 1, 1)), kernel(body).encode())))


def exchange(between, distance=64):
    return f"""store i32 %t, {LDS} %own
    {between}
    %other = xor i32 %t, {distance}
    %p = getelementptr i32, {LDS} @tile, i32 %other
    %x = load i32, {LDS} %p
    %q = getelementptr i32, {GLOBAL} %g, i32 %t
    store i32 %x, {GLOBAL} %q"""


FENCED = (
    'fence syncscope("workgroup") release\ncall void @llvm.amdgcn.s.barrier()\nfence syncscope("workgroup") acquire\n'
)
VERDICTS = {
    "two_waves": (exchange(""), ["lds-race"]),
    "one_wave": (exchange("", 1), []),
    "barrier": (exchange(FENCED), []),
    "barrier_too_early": (FENCED + exchange(""), ["lds-race"]),
    "halves": (
        exchange("call void @llvm.amdgcn.s.barrier.signal(i32 -1)\ncall void @llvm.amdgcn.s.barrier.wait(i16 -1)"),
        [],
    ),
    "call": (exchange("call void @elsewhere()"), ["race-unchecked"]),
    "fence": (exchange("fence seq_cst"), ["race-unchecked"]),
    "past_its_own_array": (f"%p = getelementptr i32, {LDS} @small, i32 %t\n%x = load i32, {LDS} %p", ["out-of-range"]),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_what_check_says(name):
    body, expected = VERDICTS[name]
    assert [each.code for each in found(body)] == expected


def places_of_races(body):
    return [each.labels[0].span.source.name for each in found(body, None) if each.code == "lds-race"]


def test_by_default_only_the_machine_code_is_read():
    assert places_of_races(exchange("")) == ["k.ll (gfx950 assembly)"]


def test_the_ir_is_read_if_it_does_not_compile():
    lacking = f"\n%y = call i32 @llvm.amdgcn.permlane64(i32 %t)\nstore volatile i32 %y, {GLOBAL} %q"
    assert places_of_races(exchange("") + lacking) == ["k.ll"]
