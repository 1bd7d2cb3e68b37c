"""What an `llvm.func` computes, against the same IR as clang compiles it for this machine."""

import re
from functools import cache
from itertools import product

import numpy as np
import pytest

from loomlog.diagnostics import LoomlogError
from support.c_native import Lowered, Native, Pointer, llvm_ir
from support.driver import Program, build, lines_of, lower, marked_line, refusal
from support.needs import PROJECT, share, shared

LIBRARY = (PROJECT / "tests/inputs/llvm/library.c").read_text()


def to(values, dtype):
    return Pointer(np.array(values, dtype), np.dtype(dtype))


@cache
def compiled(*flags):
    return llvm_ir(LIBRARY, "-ffp-contract=off", *flags), Native(LIBRARY, *flags)


def math_arguments(dtype, count):
    limits, random = np.finfo(dtype), np.random.default_rng(count)
    special = [0, -0.0, np.inf, np.nan, -2.5, limits.max, limits.smallest_subnormal * 5, -limits.tiny]
    pairs = share(product(special, repeat=2), 7)
    pairs += [
        random.normal(size=2) * 2.0 ** random.choice([0, 0, limits.minexp + 9, limits.maxexp - 9]) for _ in range(count)
    ]
    powers = random.choice([1, 40, limits.maxexp, 2**30], len(pairs)) * random.uniform(-2, 2, len(pairs))
    columns = [to(column, dtype) for column in zip(*pairs, strict=True)]
    return [*columns, to(powers, "i4"), to(np.zeros(26 * len(pairs)), dtype), np.int32(len(pairs))]


def text(content):
    return to([*content.ljust(16, b"\0")], "u1")


CASES = {
    "floats": (None, [math_arguments("f4", 6)]),
    "doubles": (None, [math_arguments("f8", 6)]),
    "strings": (
        None,
        [
            [text(a), text(b), to([7] * 64, "u1"), to([0] * 10, "i4"), np.int32(n)]
            for a, b, n in [(b"", b"", 0), (b"abcab", b"abc\xff", 3), (b"abc\xff", b"abcab", 4), (b"ab", b"ab", 5)]
        ],
    ),
    "structs": (np.dtype("i8"), [[to(range(5), "i8"), np.int32(n)] for n in (0, 5)]),
}
FLAGS = [("-O0",), ("-O1",), ("-O2", "-fno-math-errno", "-g")]


@pytest.mark.parametrize(("name", "flags", "through_mlir"), share(product(CASES, FLAGS, (True, False)), 7, 2))
def test_the_c_library(name, flags, through_mlir):
    (ir, native), (result, cases) = compiled(*flags), CASES[name]
    lowered = Lowered(ir, name, optimize=False, through_mlir=through_mlir)
    lowered.assert_agrees([native.case(name, result, each) for each in cases], "simulator")


INTEGERS = """
    {i8, i1} @llvm.sadd.with.overflow(i8 %a, i8 %b); {i8, i1} @llvm.uadd.with.overflow(i8 %a, i8 %b)
    {i8, i1} @llvm.ssub.with.overflow(i8 %a, i8 %b); {i8, i1} @llvm.usub.with.overflow(i8 %a, i8 %b)
    {i8, i1} @llvm.smul.with.overflow(i8 %a, i8 %b); {i8, i1} @llvm.umul.with.overflow(i8 %a, i8 %b)
    i32 @llvm.scmp(i8 %a, i8 %b); i8 @llvm.ucmp(i8 %a, i8 %b); i8 @llvm.abs(i8 %a, i1 false)
    i8 @llvm.sshl.sat(i8 %a, i8 %shift); i8 @llvm.ushl.sat(i8 %a, i8 %shift); i8 @llvm.ctlz(i8 %a, i1 false)
    i8 @llvm.expect(i8 %a, i8 1); i8 @llvm.fshl(i8 %a, i8 %b, i8 %shift); i1 @llvm.is.constant(i8 %a)
    i64 @llvm.objectsize(ptr %in, i1 false, i1 true, i1 false); i8 @llvm.usub.sat(i8 %a, i8 %b)
"""
FLOATS = """
    i8 @llvm.fptosi.sat(float %x); i32 @llvm.fptoui.sat(float %x); i64 @llvm.fptosi.sat(float %x)
    i1 @llvm.is.fpclass(float %x, i32 1); i1 @llvm.is.fpclass(float %x, i32 342); i1 @llvm.is.fpclass(float %x, i32 680)
    i1 @llvm.is.fpclass(float %x, i32 240); float @llvm.minimumnum(float %x, float 0.0)
    float @llvm.maximumnum(float -0.0, float %x); float @llvm.powi(float %y, i32 %k); {float, i32} @llvm.frexp(float %y)
    {float, float} @llvm.modf(float %y); float @llvm.ldexp(float %y, i32 %k); float @llvm.nearbyint(float %y)
"""
VECTORS = """
    i32 @llvm.vector.reduce.add(<4 x i32> %v); i32 @llvm.vector.reduce.umin(<4 x i32> %v)
    i32 @llvm.vector.reduce.smax(<4 x i32> %v); i1 @llvm.vector.reduce.or(<4 x i1> %m)
    float @llvm.vector.reduce.fadd(float 1.5, <4 x float> %w); float @llvm.vector.reduce.fmax(<4 x float> %w)
    <4 x i32> @llvm.masked.load(ptr align 4 %in, <4 x i1> %m, <4 x i32> splat (i32 7))
    <4 x i32> @llvm.masked.gather(<4 x ptr> align 4 %chosen, <4 x i1> %m, <4 x i32> %v)
    void @llvm.masked.store(<4 x i32> %moved, ptr align 4 %in, <4 x i1> %m)
    void @llvm.masked.scatter(<4 x i32> %v, <4 x ptr> align 4 %places, <4 x i1> %m)
    <4 x i32> @llvm.stepvector(); <4 x i32> @llvm.vector.reverse(<4 x i32> %moved)
    <2 x i32> @llvm.vector.extract(<4 x i32> %v, i64 2)
    <8 x i32> @llvm.vector.interleave2(<4 x i32> %v, <4 x i32> %moved)
    <4 x i32> @llvm.vector.insert(<4 x i32> %v, <2 x i32> <i32 5, i32 6>, i64 2)
    {<2 x i32>, <2 x i32>} @llvm.vector.deinterleave2(<4 x i32> %v)
    i32 @llvm.experimental.cttz.elts(<4 x i1> %m, i1 false)
    <4 x i32> @llvm.scmp(<4 x i32> %v, <4 x i32> %moved); i32 @llvm.expect(i32 %pointed, i32 0)
"""
_SETUP = {
    INTEGERS: """%a = load i8, ptr %in
        %p = getelementptr i8, ptr %in, i64 1
        %b = load i8, ptr %p
        %shift = and i8 %b, 7""",
    FLOATS: """%x = load float, ptr %in
        %p = getelementptr float, ptr %in, i64 1
        %y = load float, ptr %p
        %k = fptosi float %y to i32""",
    VECTORS: """%v = load <4 x i32>, ptr %in, align 4
        %w = sitofp <4 x i32> %v to <4 x float>
        %m = trunc <4 x i32> %v to <4 x i1>
        %indices = and <4 x i32> %v, splat (i32 3)
        %k = extractelement <4 x i32> %indices, i32 0
        %lane = extractelement <4 x i32> %v, i32 %k
        %mixed = shufflevector <4 x i32> %v, <4 x i32> %indices, <4 x i32> <i32 1, i32 7, i32 0, i32 4>
        %moved = insertelement <4 x i32> %mixed, i32 %lane, i32 %k
        %places = getelementptr i32, ptr %in, <4 x i32> <i32 7, i32 5, i32 6, i32 4>
        %others = getelementptr i32, ptr %in, <4 x i32> %indices
        %is_low = icmp slt <4 x i32> %v, zeroinitializer
        %chosen = select <4 x i1> %is_low, <4 x ptr> %places, <4 x ptr> %others
        %one = extractelement <4 x ptr> %chosen, i32 %k
        %pointed = load i32, ptr %one""",
}
_EDGES = [0, 1, 127, 128, 255, 11]
_FLOAT_BITS = [0, 1, 0x7F800000, 0x7F800001, 0x7FC00000, 0x42FF0000, 0x4F800000, 0x3F000000]
_INPUTS = {
    INTEGERS: [to(pair, "u1") for pair in share(product(_EDGES, repeat=2), 5)],
    FLOATS: [
        to(np.array([bits | sign << 31, np.float32(k * 1.75 - 5.5).view("u4")], "u4").view("f4"), "f4")
        for k, bits in enumerate(_FLOAT_BITS)
        for sign in (0, 1)
    ],
    VECTORS: [to(np.random.default_rng(seed).integers(-(2**30), 2**30, 8), "i4") for seed in range(4)],
}


def storing(calls):
    """A function that stores the result of each call in 32 bytes of its own."""
    lines = []
    for k, call in enumerate(re.split(r"[;\n]\s*", calls.strip())):
        type = call.partition(" @")[0]
        lines += (
            [f"call {call}"]
            if type == "void"
            else [
                f"%r{k} = call {call}",
                f"%p{k} = getelementptr i8, ptr %out, i64 {32 * k}",
                f"store {type} %r{k}, ptr %p{k}, align 4",
            ]
        )
    return "\n".join(["define void @f(ptr %in, ptr %out) {", _SETUP[calls], *lines, "ret void", "}"])


@pytest.mark.parametrize("through_mlir", share([True, False], 2))
@pytest.mark.parametrize("calls", [INTEGERS, FLOATS, VECTORS], ids=["integers", "floats", "vectors"])
def test_intrinsics(calls, through_mlir, tmp_path):
    (tmp_path / "f.ll").write_text(ir := storing(calls))
    native = Native("", "-x", "ir", tmp_path / "f.ll", "-x", "none")
    cases = [native.case("f", None, [given, to([0] * 640, "u1")]) for given in _INPUTS[calls]]
    Lowered(ir, "f", optimize=False, through_mlir=through_mlir).assert_agrees(cases, "simulator")


def test_a_failed_assertion_has_its_text():
    lowered = Lowered(compiled("-O1")[0], "structs", optimize=False)
    failure = lowered.failure(np.arange(5), np.int32(20))
    assert failure.code == "assertion" and "n < 20" in failure.message


@pytest.mark.parametrize(
    ("triple", "features", "expected"),
    [("x86_64-pc-linux-gnu", "+sse2", 0), ("x86_64-pc-linux-gnu", "+fma", 2**-24), ("aarch64", "+neon", 2**-24)],
)
def test_fmuladd_is_fused_where_the_processor_would(triple, features, expected):
    text = f"""module attributes {{llvm.target_triple = "{triple}"}} {{
      llvm.func @f(%a: f32, %b: f32) -> f32 attributes {{target_features = #llvm.target_features<["{features}"]>}} {{
        %r = llvm.intr.fmuladd(%a, %a, %b) : (f32, f32, f32) -> f32
        llvm.return %r : f32
      }} }}"""
    assert Program(text).run(np.float32(1 + 2**-12), np.float32(-1 - 2**-11))["result0"] == expected


def test_fast_math_flags_reach_the_kernel():
    text = """llvm.func @expf(f32) -> f32
    llvm.func @f(%a: f32) -> f32 {
      %e = llvm.call @expf(%a) {fastmathFlags = #llvm.fastmath<afn>} : (f32) -> f32
      %p = llvm.fmul %e, %a {fastmathFlags = #llvm.fastmath<contract>} : f32
      %r = llvm.fadd %p, %a {fastmathFlags = #llvm.fastmath<contract>} : f32
      llvm.return %r : f32
    }"""
    code = build(text, product="asm").decode()
    assert "v_exp_f32" in code and "v_fma" in code


def test_an_aggregate_argument_or_result_is_several():
    text = """!pair = !llvm.struct<(i32, array<2 x i16>)>
    llvm.func @f(%0: !pair, %c: i1) -> !pair {
      %table = llvm.mlir.constant(dense<[3, 4]> : tensor<2xi16>) : !llvm.array<2 x i16>
      %last = llvm.extractvalue %0[1, 1] : !pair
      %a = llvm.insertvalue %table, %0[1] : !pair
      %b = llvm.insertvalue %last, %a[1, 0] : !pair
      %r = llvm.select %c, %b, %0 : i1, !pair
      llvm.return %r : !pair
    }"""
    program, given = Program(lower(text)), (np.int32(7), np.int16(8), np.int16(9))
    assert [*program.run(*given, True).values()] == [7, 9, 4]
    assert [*program.run(*given, False).values()] == [7, 8, 9]


def test_a_helper_is_an_entry_point_only_by_name():
    text = """llvm.func internal @twice(%a: i32) -> i32 {
      %r = llvm.add %a, %a : i32
      llvm.return %r : i32
    }
    llvm.func @f(%a: i32) -> i32 {
      %b = llvm.call @twice(%a) : (i32) -> i32
      %c = llvm.call @twice(%b) : (i32) -> i32
      llvm.return %c : i32
    }"""
    assert [Program(text, name).run(np.int32(1))["result0"] for name in (None, "twice")] == [4, 2]


def test_all_that_is_refused_is_reported_at_once():
    text = """llvm.func @puts(!llvm.ptr) -> i32
    llvm.func @expf(i32) -> i32
    llvm.mlir.global internal @late(0 : i32) : i32
    llvm.mlir.global_ctors ctors = [@start], priorities = [0 : i32], data = [#llvm.zero]
    llvm.func internal @start() {
      %0 = llvm.mlir.addressof @late : !llvm.ptr
      llvm.return
    }
    llvm.func @f(%p: !llvm.ptr, %x: f32, %n: i32) {
      llvm.call @f(%p, %x, %n) : (!llvm.ptr, f32, i32) -> () // is recursive
      llvm.call %p() : !llvm.ptr, () -> () // through a pointer
      %0 = llvm.call @puts(%p) : (!llvm.ptr) -> i32 // input or output
      %1 = llvm.call @expf(%n) : (i32) -> i32 // only declared
      llvm.inline_asm "nop", "" : () -> () // inline assembly
      llvm.inline_asm has_side_effects "", "r" %n : (i32) -> ()
      %2 = llvm.va_arg %p : (!llvm.ptr) -> i32 // variable list
      %3 = llvm.fpext %x : f32 to f80 // long double
      %4 = llvm.call_intrinsic "llvm.x86.rdtsc"() : () -> i64 // `llvm.x86.rdtsc`
      %5 = llvm.mlir.addressof @late : !llvm.ptr // when the program starts
      llvm.indirectbr %p : !llvm.ptr, [^end] // computed address
    ^end:
      llvm.return
    }"""
    with pytest.raises(LoomlogError) as caught:
        lower(text)
    lines = enumerate(text.splitlines(), 1)
    expected = [(number, line.partition("// ")[2]) for number, line in lines if "//" in line]
    for diagnostic, (line, words) in zip(caught.value.diagnostics, expected, strict=True):
        assert lines_of(diagnostic) == [line] and words in diagnostic.message and diagnostic.help


@pytest.mark.parametrize(
    "op",
    [
        '%r = "llvm.intr.sadd.with.overflow"(%x, %x) : (f32, f32) -> !llvm.struct<(i32, i1)>',
        '%r = "llvm.intr.sadd.with.overflow"(%n, %n) : (i32, i32) -> !llvm.struct<(i8, i1)>',
        '%r = llvm.call_intrinsic "llvm.is.fpclass.f32"(%x, %n) : (f32, i32) -> i1',
        '%r = llvm.call_intrinsic "llvm.vector.reduce.add"() : () -> i32',
        "%r = llvm.intr.ldexp(%x, %n) : (f32, i32) -> f64",
    ],
)
def test_an_intrinsic_of_the_wrong_types_is_invalid(op):
    text = f"llvm.func @f(%x: f32, %n: i32) {{\n{op} // here\nllvm.return }}"
    problem = refusal(lower, text)
    assert problem.code == "mlir-invalid" and lines_of(problem) == [marked_line(text)]


def test_a_poison_pointer_has_no_bearing_on_a_root():
    text = """module attributes {dlti.dl_spec = #dlti.dl_spec<!llvm.ptr = dense<64> : vector<4xi64>>} {
      func.func @f(%c: i1, %x: !llvm.ptr, %v: i32) {
        %poison = ub.poison : !llvm.ptr
        %second = llvm.getelementptr %x[1] : (!llvm.ptr) -> !llvm.ptr, i32
        %p = arith.select %c, %second, %poison : !llvm.ptr
        scf.if %c {
          llvm.store %v, %p : i32, !llvm.ptr
        }
        return
      } }"""
    program = Program(text)
    saved = [program.run(is_taken, "arg3+0", np.int32(5), np.zeros(2, "i4"))["arg3"] for is_taken in (True, False)]
    assert np.array_equal(saved, [[0, 5], [0, 0]])


@pytest.mark.parametrize("name", ["dlti_layout", "llvm_func", "poison_ptr"])
def test_the_shared_faults_build(name):
    assert "s_endpgm" in build(shared(f"corpus/faults/front/{name}.mlir").read_text(), product="asm").decode()
