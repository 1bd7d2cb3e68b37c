"""Moved and merged LLVM IR keeps only the flags, attributes and metadata that hold where it lands."""

import re
from pathlib import Path

import pytest

from support.buffer_model import Machine
from support.buffer_text import function, load, loop, store, when
from support.llvm_ir import DESCRIPTOR, GLOBAL, counts, given, opt
from support.poison_model import Interpreted

NODES = """!0 = !{i32 0, i32 10}
!1 = !{}
!2 = !{i64 8}
!3 = !{!4, !4, i64 0}
!4 = !{!"int", !5}
!5 = !{!"root"}
!6 = !{i32 1}
!7 = !{!8}
!8 = distinct !{!8, !9}
!9 = distinct !{!9}
!10 = !{i32 3}"""
VARYING = "%odd = trunc i32 %i to i1"


def rewritten(*lines, **settings):
    return opt(function(*lines, after=NODES, **settings)).partition("\n}")[0]


def accesses(text, verb):
    return re.findall(rf"^.*(?:\.buffer\.{verb}\.| {verb} ).*", text, re.MULTILINE)


def typed_load(name, type, before=""):
    return f"{name} = call {before} {type} @llvm.amdgcn.raw.ptr.buffer.load({DESCRIPTOR} %r, i32 0, i32 0, i32 0)"


def typed_store(type, value):
    return f"call void @llvm.amdgcn.raw.ptr.buffer.store({type} {value}, {DESCRIPTOR} %r, i32 0, i32 0, i32 0)"


@pytest.mark.parametrize("optimize", [False, True], ids=["opt", "build -O"])
def test_a_nan_is_still_seen(optimize):
    text = (Path(__file__).parent / "inputs/faults/nnan_provider.ll").read_text()
    result = given(text, optimize=True).build("llvm").decode() if optimize else opt(text)
    (only,) = re.findall(r"= (?:tail )?call (.*) @llvm.amdgcn.raw.ptr.buffer.load", result)
    assert only == "float"
    assert re.search(r"fcmp (uno|ord) .*\n.*select .*-1\.0", result)


@pytest.mark.parametrize(
    ("type", "first", "second", "kept"),
    [
        ("float", "nsz", "", ""),
        ("float", "nofpclass(nan)", "", ""),
        ("float", "fast", "nnan nsz", "nnan nsz"),
        ("float", "fast", "fast", "fast"),
        ("float", "", "nnan", ""),
        ("i32", "noundef range(i32 0, 10)", "range(i32 0, 10)", "range(i32 0, 10)"),
        ("i32", "range(i32 0, 10)", "range(i32 5, 20)", ""),
        ("ptr", "nonnull align 8 dereferenceable(4)", "nonnull", "nonnull"),
    ],
)
def test_two_loads_keep_their_common_attributes(type, first, second, kept):
    (only,) = accesses(rewritten(typed_load("%x", type, first), typed_load("%y", type, second)), "load")
    assert re.search(r"call (.*) @", only)[1] == f"{kept} {type}".strip()


def test_a_promise_about_another_type_is_another_promise():
    text = rewritten(typed_load("%x", "<2 x half>", "nnan"), typed_load("%y", "float", "nnan"))
    assert ["nnan" in each for each in accesses(text, "load")] == [False]


@pytest.mark.parametrize(
    ("type", "metadata"),
    [
        *(("i32", each) for each in ("!range !0", "!noundef !1", "!invariant.load !1", "!tbaa !3", "!nontemporal !6")),
        *(("i32", each) for each in ("!alias.scope !7", "!noalias !7", "!amdgpu.noclobber !1", "!unheard.of !1")),
        *(("ptr", each) for each in ("!nonnull !1", "!align !2", "!dereferenceable !2")),
        ("float", "!nofpclass !10"),
    ],
)
@pytest.mark.parametrize("is_common", [False, True])
def test_two_loads_keep_their_common_metadata(type, metadata, is_common):
    plain = f"load {type}, {GLOBAL} %p"
    (only,) = accesses(rewritten(f"{plain}, {metadata}", plain + f", {metadata}" * is_common), "load")
    assert (metadata.split()[0] in only) == is_common


def test_a_promise_does_not_get_past_a_load_that_has_it_too():
    text = rewritten(typed_load("%x", "float", "nnan"), typed_load("%y", "float", "nnan"), typed_load("%z", "float"))
    assert ["nnan" in each for each in accesses(text, "load")] == [False]


def test_a_load_in_a_loop_provides_for_one_that_is_hoisted():
    text = rewritten(loop(VARYING, when("%odd", typed_load("%x", "float", "nnan")), typed_load("%y", "float")))
    assert "%y = call" not in text
    assert "%x = call float" in text


def test_a_copy_before_a_loop_makes_no_promise_whose_breach_is_undefined():
    overwrite = when("%odd", store(0))
    text = rewritten(loop(VARYING, overwrite, typed_load("%x", "i32", "noundef range(i32 0, 10)")))
    assert [re.search("call (.*) @", each)[1] for each in accesses(text, "load")] == ["range(i32 0, 10) i32"]


def test_a_speculated_copy_makes_no_promise_of_code_that_may_not_run():
    first = ["%m = call i32 @llvm.smax.i32(i32 %o, i32 1)", "%a = add i32 %m, 4", store("%a", "%u"), store(to="%s")]
    address = ["%k = call noundef i32 @llvm.smax.i32(i32 noundef %o, i32 1)", "%b = or disjoint i32 %k, 4"]
    rare = load("%b", "%u").replace("call", "call noundef range(i32 0, 10)")
    text = rewritten(*first, loop(VARYING, when("%odd", *address, rare)))
    before_loop = text.partition("i.head:")[0]
    assert len(accesses(before_loop, "load")) == 1
    assert not re.search("noundef|range|disjoint| or ", before_loop)


def test_a_guard_makes_no_promise():
    test = [
        "%k = add nuw i32 %o, 4",
        "%m = call noundef range(i32 0, 9) i32 @llvm.ctpop.i32(i32 %k)",
        "%t = icmp samesign ult i32 %m, 3",
    ]
    before_loop = rewritten(loop(*test, when("%t", load(0)))).partition("i.head:")[0]
    assert "ctpop" in before_loop
    assert not re.search("nuw|noundef|range|samesign", before_loop)


@pytest.mark.parametrize(
    ("division", "is_hoisted"),
    [("udiv i32 %o, 3", True), ("udiv i32 7, %o", False), ("urem i32 7, 0", False), ("sdiv i32 %o, -1", False)],
)
def test_only_a_division_that_cannot_fail_is_speculated(division, is_hoisted):
    text = function(loop(when("%c", f"%d = {division}", "%t = icmp eq i32 %d, 1", when("%t", load(0), name="2"))))
    assert counts(opt(text))[3] == (not is_hoisted)


@pytest.mark.parametrize("dead", ["add nuw i32 -4, 8", "or disjoint i32 2, 2", "shl nsw i32 1073741825, 2"])
def test_a_merged_store_does_not_take_a_poison_address(dead):
    rare = when("%never", f"%a = {dead}", store("%a").replace("i32 1", "i32 noundef range(i32 1, 2) 1"))
    text = function("%never = icmp eq i32 %n, 77", rare, when("%always", store(4, value="i32 2"), name="2"))
    text = text.replace("entry:", "entry:\n%always = icmp ne i32 %n, 77")
    result, machine = opt(text), Machine(0, False)
    assert counts(result)[0] == 1
    assert Interpreted(result).run("f", machine)[2][12:16] == [2, 0, 0, 0]


def test_a_merged_store_has_the_least_alignment_and_the_common_metadata():
    rare = when("%c", f"store i32 1, {GLOBAL} %p, align 16, !tbaa !3, !nontemporal !6, !alias.scope !7")
    text = rewritten(
        rare, "%t = icmp eq i32 %n, 1", when("%t", f"store i32 2, {GLOBAL} %p, align 2, !tbaa !3", name="2")
    )
    (only,) = accesses(text, "store")
    assert re.search(r"%p, align 2, !tbaa !\d+$", only)


def test_a_shift_that_is_always_poison_equals_nothing():
    assert counts(opt(function(when("%c", "%a = shl i32 1, 32", store("%a")), store(0))))[0] == 2


def test_a_range_in_code_that_may_not_run_sets_nothing_apart():
    rare = when("%c", "%a = call range(i32 0, 4) i32 @llvm.umax.i32(i32 %o, i32 1)", load("%a", name="%y"))
    usual = ["%b = call i32 @llvm.umax.i32(i32 %o, i32 1)", load("%b", name="%z"), store(64), load("%b")]
    assert "%x = call" in rewritten(rare, *usual, result="%x")


def test_what_a_load_out_of_range_no_longer_gives_is_not_relied_on():
    count = "%y = call noundef range(i32 0, 1) i32 @llvm.ctpop.i32(i32 noundef %x)"
    text = rewritten(store(to="%u"), load(of="%u"), count, store(to="%u", value="i32 noundef %y"))
    assert not accesses(text, "load")
    assert "noundef" not in text


@pytest.mark.parametrize(("first", "second", "loads"), [("i64", "<2 x i32>", 2), ("<2 x i32>", "i64", 1)])
def test_a_load_is_not_taken_from_one_with_wider_lanes(first, second, loads):
    assert len(accesses(rewritten(typed_load("%x", first), typed_load("%y", second)), "load")) == loads


def test_a_merged_store_has_the_narrowest_lanes():
    half = typed_store("<2 x i32>", "<i32 7, i32 poison>")
    (only,) = accesses(rewritten(typed_store("i64", "0"), when("%c", half)), "store")
    assert "(<2 x i32> " in only


def test_poison_stays_in_its_lane_where_a_store_may_be_out_of_range():
    pair = [typed_store("<4 x i16>", "<i16 poison, i16 7, i16 8, i16 9>"), typed_load("%x", "<4 x i16>")]
    middle = "%m = shufflevector <4 x i16> %x, <4 x i16> poison, <2 x i32> <i32 1, i32 2>"
    lines = [each.replace("%r, i32 0", "%r, i32 %o") for each in pair]
    result, machine = opt(function(*lines, middle, "%y = bitcast <2 x i16> %m to i32", result="%y")), Machine(0, False)
    machine.arguments[5] = 0
    assert counts(result)[1] == 0
    assert Interpreted(result).run("f", machine)[0] == 7 + (8 << 16)


@pytest.mark.parametrize("high", [0, 1, 1 << 63, 1 << 70])
def test_wide_constants_are_not_cut_short(high):
    def offset(name, constant):
        return [
            f"{name}.sum = add i256 %wide, {constant}",
            f"{name}.high = lshr i256 {name}.sum, 64",
            f"{name} = trunc i256 {name}.high to i32",
        ]

    text = function(
        "%wide = zext i32 %o to i256", *offset("%a", 5), *offset("%b", (high << 64) + 5), store("%a"), store("%b")
    )
    assert counts(opt(text))[0] == (2 if high else 1)
    observed = given(text).subject().observe({"spelling"})
    stated = {observed.nodes[row[0]].type for relation in ("integer", "addend") for row in observed.rows[relation]}
    assert "i256" not in stated


def test_a_range_too_wide_to_read_is_unknown():
    call = f"%w = call range(i20000 0, 1{'0' * 5000}) i20000 @llvm.umin.i20000(i20000 1, i20000 2)"
    assert not given(function(call)).subject().observe({"spelling"}).rows["stated_range"]
