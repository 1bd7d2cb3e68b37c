"""The effects that the rewrites assume, against those that LLVM gives its intrinsics and calls."""

import re
import shutil
from fnmatch import fnmatchcase
from functools import cache

import pytest

from loomlog.backend.analysis import BUNDLED, Rules
from support.intrinsics import intrinsic_attributes
from support.llvm_ir import DESCRIPTOR, GLOBAL, counts, given, opt, remarks
from support.needs import fault

# A formula may be copied to where it did not run. LLVM does not mark these so, for no reason of safety.
NOT_SPECULATABLE = {
    "llvm.amdgcn.mbcnt.*": "it counts the bits of an operand below the lane's own, whichever lanes are active",
    "llvm.convert.*": "it converts to or from half precision",
    "llvm.expect.*": "it gives its first operand",
    "llvm.vector.partial.reduce.fadd": "it only adds",
}
WITHOUT_WILLRETURN = {"llvm.amdgcn.cluster.workgroup.*": "it reads a register, and LLVM marks it speculatable"}
# LLVM leaves `nosync` off these. None orders the memory accesses of two lanes.
WITHOUT_NOSYNC = {
    "llvm.mem*": "it can be volatile, which makes it a boundary",
    "llvm.amdgcn.*.lds": "it is a copy, whose volatile or coherence bits make it a boundary",
    "llvm.amdgcn.*.tr*": "it is a load whose values go to other lanes",
    "llvm.amdgcn.image.bvh*": "it is a load",
}


@cache
def table(name):
    return [line.split("\t") for line in (BUNDLED / f"tables/intrinsic_{name}.facts").read_text().splitlines()]


def covers(pattern, intrinsic):
    """A family has its own stem too, and a row leaves out what looks like the type of an overload."""
    opcode = re.sub(r"(\.(v\d+)?([if]\d+|bf16))+$", "", intrinsic)
    return fnmatchcase(opcode, pattern) or pattern in (intrinsic, f"{opcode}.*")


@cache
def intrinsics():
    return {name: each for name, each in intrinsic_attributes().items() if not name.startswith(OTHER_TARGETS)}


OTHER_TARGETS = tuple(f"llvm.{name}." for name in ("aarch64", "hexagon", "loongarch", "nvvm", "riscv", "ve", "x86"))


@cache
def members(pattern):
    return [name for name in intrinsics() if name.startswith(pattern.rstrip(".*")) and covers(pattern, name)]


def is_among(intrinsic, patterns):
    return any(covers(pattern, intrinsic) for pattern in patterns)


def declared(intrinsic):
    """What it may do to memory. Inaccessible memory is left out, since no load or store can reach it."""
    (stated,) = [each for each in intrinsics()[intrinsic] if each.startswith("memory")] or ["memory(readwrite)"]
    return set(re.findall("read|write", re.sub(r"inaccessiblemem: \w+", "", stated)))


@cache
def claims():
    """For each intrinsic in a table, the kinds of effect that it has there. A boundary has "all"."""
    rows = [(name, "none") for name, _ in table("pure")]
    rows += [(row[0], "all" if row[-1] == "atomic" else row[2]) for row in table("access")]
    for name, group, kind, space, *_ in table("effect"):
        rows.append((name, "all" if group == "atomic" or (space == "-" and kind != "convergent") else kind))
    found = {}
    for name, kind in rows:
        for intrinsic in members(name):
            found.setdefault(intrinsic, set()).add(kind)
    return found


@pytest.mark.parametrize("name", ["access", "buffer", "effect", "encoded", "exception", "meaning", "pure", "volatile"])
def test_every_row_is_about_an_intrinsic_that_llvm_has(name):
    assert [row[0] for row in table(name) if row[0].startswith("llvm.") and not members(row[0])] == []


def test_a_table_claims_less_memory_than_llvm_only_for_a_reason():
    fewer = {(name, kind) for name, kinds in claims().items() if "all" not in kinds for kind in declared(name) - kinds}
    excused = [{(each, kind) for each in members(name)} for name, kind, _ in table("exception")]
    assert len(claims()) > 1500
    assert fewer - set().union(*excused) == set()
    assert all(each & fewer for each in excused)


def test_what_is_no_boundary_returns_and_does_not_synchronize():
    crossed = {name: intrinsics()[name] for name, kinds in claims().items() if "all" not in kinds}
    for name, attributes in crossed.items():
        assert "nounwind" in attributes, name
        assert "willreturn" in attributes or is_among(name, WITHOUT_WILLRETURN), name
        assert "nosync" in attributes or "memory(none)" in attributes or is_among(name, WITHOUT_NOSYNC), name


def test_a_formula_may_run_anywhere():
    for name in (each for row, nature in table("pure") if nature != "inert" for each in members(row)):
        attributes = intrinsics()[name]
        assert "memory(none)" in attributes and "convergent" not in attributes, name
        assert "speculatable" in attributes or is_among(name, NOT_SPECULATABLE), name


def between_stores(code, after="", **settings):
    """Whether the first of two stores to LDS stays."""
    text = f"""define void @f(ptr addrspace(3) %p, <8 x i32> %image, <4 x i32> %s, ptr %f) {{
      store i32 1, ptr addrspace(3) %p
      {code}
      store i32 2, ptr addrspace(3) %p
      ret void
    }}
    {after}"""
    return "store i32 1" in opt(text, **settings)


@pytest.mark.parametrize("name", ["image-atomic-boundary.ll", "invariant-start.ll", "operand-bundle.ll"])
def test_no_store_is_lost_or_moved(name):
    assert re.findall(r"store i32 (\S+),", opt(fault(name))) == ["1", "2"]


@pytest.mark.parametrize(("target", "coherent"), [("gfx90a", 1), ("gfx1100", 1), ("gfx1100", 4), ("gfx1201", 16)])
@pytest.mark.parametrize(
    "call",
    [
        "float @llvm.amdgcn.image.load.1d(i32 1, i32 0, <8 x i32> %image, i32 0, i32 {})",
        "void @llvm.amdgcn.image.store.1d(float 1.0, i32 1, i32 0, <8 x i32> %image, i32 0, i32 {})",
        "float @llvm.amdgcn.image.sample.1d(i32 1, float 0.0, <8 x i32> %image, <4 x i32> %s, i1 0, i32 0, i32 {})",
        "i32 @llvm.amdgcn.s.buffer.load(<4 x i32> %s, i32 0, i32 {})",
    ],
)
def test_a_coherent_or_volatile_access_is_a_boundary(call, target, coherent):
    stays = [between_stores(f"call {call.format(bits)}", target=target) for bits in (0, 2, coherent, -(2**31))]
    assert stays == [False, False, True, True]


PURE = "declare void @pure(...) memory(none) nounwind willreturn"
NEW = "call i32 @llvm.amdgcn.cvt.made.up()"


@pytest.mark.parametrize(
    ("code", "after", "stays"),
    [
        ("call void @pure()", PURE, False),
        ('call void @pure() [ "unknown"(i32 1) ]', PURE, True),
        ("call void @pure(ptr byval(i32) %f)", PURE, True),
        ('call float @llvm.fabs(float 1.0) [ "deopt"() ]', "", True),
        ('call i32 @llvm.amdgcn.readfirstlane(i32 1) [ "deopt"(ptr %f) ]', "", True),
        ('call void @llvm.assume(i1 true) [ "align"(ptr %f, i64 4) ]', "", False),
        (
            "%t = call token @llvm.experimental.convergence.anchor()\n"
            'call i32 @llvm.amdgcn.readfirstlane(i32 1) [ "convergencectrl"(token %t) ]',
            "",
            False,
        ),
        ("call void @llvm.invariant.end(ptr %f, i64 4, ptr addrspace(3) %p)", "", True),
        ("call ptr addrspace(3) @llvm.launder.invariant.group(ptr addrspace(3) %p)", "", False),
        (NEW, "declare i32 @llvm.amdgcn.cvt.made.up()", True),
        (NEW, "declare i32 @llvm.amdgcn.cvt.made.up() memory(none)", False),
        ('call void asm sideeffect "s_nop 0", ""() memory(none) nounwind willreturn', "", True),
        ("call void @g()", 'declare void @g() "note"="memory(none) nounwind willreturn"', True),
        ('call void @"g #0"()', f'{PURE}\ndeclare void @"g #0"()', True),
    ],
)
def test_what_a_store_stays_before(code, after, stays):
    assert between_stores(code, after) == stays


def test_llvms_attributes_overrule_a_row_that_claims_too_little(tmp_path):
    folder = shutil.copytree(BUNDLED, tmp_path / "rules")
    with (folder / "tables/intrinsic_pure.facts").open("a") as rows:
        rows.write("llvm.stacksave\tinert\n")
    assert between_stores("call ptr addrspace(5) @llvm.stacksave.p5()", rules=Rules(folder))


def test_a_load_with_a_bundle_stays_and_is_still_volatile():
    load = f'call i32 @llvm.amdgcn.raw.ptr.buffer.load({DESCRIPTOR} %r, i32 0, i32 0, i32 {{}}) [ "deopt"(i32 %i) ]'
    text = f"define i32 @f({DESCRIPTOR} %r, i32 %i) {{{{\n%a = {load}\n%b = {load}\nret i32 %b\n}}}}"
    assert counts(opt(text.format(0, 0))) == (0, 2, 0, 0)
    assert given(text.format(0, -(2**31))).build("llvm").count(b"call i32 @llvm.amdgcn.raw.ptr.atomic.buffer") == 1


@pytest.mark.parametrize(
    ("variable", "is_distinct"),
    [
        ("internal addrspace(3) global [1 x i32] poison", True),
        ("external addrspace(3) global [0 x i32]", False),
        ("internal addrspace(3) global [0 x i32] poison", False),
        ("internal addrspace(3) global { [0 x i32] } poison", False),
        ("internal addrspace(3) global i32 poison, !absolute_symbol !{i32 0, i32 1}", False),
        ("alias i32, ptr addrspace(3) @target", False),
    ],
)
def test_globals_that_may_share_an_address(variable, is_distinct):
    text = f"""@target = addrspace(3) global i32 poison
    @a = {variable}
    @b = {variable}
    define i32 @f() {{
      store i32 1, ptr addrspace(3) @a
      store i32 2, ptr addrspace(3) @b
      %x = load i32, ptr addrspace(3) @a
      ret i32 %x
    }}"""
    assert ("ret i32 1" in opt(text)) == is_distinct


@pytest.mark.parametrize(
    ("attribute", "test", "is_hoisted"),
    [
        ("", "icmp eq i32 %n, 0", False),
        ("mustprogress", "icmp eq i32 %n, 0", True),
        ("willreturn", "icmp eq i32 %n, 0", True),
        ("mustprogress", "icmp eq i32 %n, 0\ncall void @llvm.sideeffect()", False),
        ("", "icmp slt i32 %i.next, %n", True),
        ("", "icmp samesign ugt i32 %n, %i", True),
        ("", "icmp ule i32 %i.next, %n", False),
        ("", "icmp ne i32 %even, %n", False),
        ("", "icmp ne i32 %i.next, %i", False),
    ],
)
def test_no_load_is_made_ahead_of_a_loop_that_may_not_end(attribute, test, is_hoisted):
    text = f"""define i32 @f({GLOBAL} %p, i32 %n, i1 %again) {attribute} {{
      br label %outer
    outer:
      br label %inner
    inner:
      %i = phi i32 [0, %outer], [%i.next, %inner]
      %even = phi i32 [0, %outer], [%even.next, %inner]
      %i.next = add i32 %i, 1
      %even.next = add i32 %even, 2
      %more = {test}
      br i1 %more, label %inner, label %body
    body:
      %x = load i32, {GLOBAL} %p
      br i1 %again, label %outer, label %end
    end:
      ret i32 %x
    }}"""
    assert counts(opt(text)) == (0, 1, 0, not is_hoisted)


def test_no_edge_is_split_whose_block_has_its_address_taken():
    text = f"""define i32 @f({GLOBAL} %p, i1 %again) {{
      indirectbr ptr blockaddress(@f, %loop), [label %loop]
    loop:
      %x = load i32, {GLOBAL} %p
      br i1 %again, label %loop, label %end
    end:
      ret i32 %x
    }}"""
    assert "[label %loop]" in opt(text)
    assert [each.code for each in remarks(text)] == ["kept-function"]


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(("target", "bits"), [("gfx90a", 1), ("gfx1201", 16)])
@pytest.mark.parametrize(
    "load",
    [
        f"raw.ptr.buffer.load({DESCRIPTOR} %r, i32 0, i32 0",
        f"raw.ptr.buffer.load.format({DESCRIPTOR} %r, i32 0, i32 0",
        "image.load.1d(i32 1, i32 0, <8 x i32> %image, i32 0",
    ],
)
def test_a_coherent_load_stays_in_the_loop_that_polls(load, target, bits, optimize):
    text = f"""define amdgpu_kernel void @k({GLOBAL} noalias %flag, <8 x i32> %image, {GLOBAL} noalias %out) {{
      %r = call {DESCRIPTOR} @llvm.amdgcn.make.buffer.rsrc({GLOBAL} %flag, i16 0, i64 4, i32 159744)
      br label %poll
    poll:
      %x = call float @llvm.amdgcn.{load}, i32 {bits})
      %is_clear = fcmp oeq float %x, 0.0
      br i1 %is_clear, label %poll, label %end
    end:
      store float %x, {GLOBAL} %out
      ret void
    }}"""
    code = given(text, target=target, optimize=optimize).assembly().text
    assert re.search("(buffer|image)_load", code.partition("Inner Loop Header")[2].partition("s_cbranch")[0])
