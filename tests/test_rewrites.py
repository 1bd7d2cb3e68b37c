"""Which accesses of LLVM IR go, which stay, and what the remarks say."""

import re

import pytest
from click.testing import CliRunner

from loomlog.cli import commands
from support.buffer_model import Compiled, Machine
from support.buffer_text import buffer, function, load, loop, store, when
from support.llvm_ir import GLOBAL, RULES, corpus_names, counts, given, instructions, opt, remarks
from support.needs import share, shared, tool

# Stores, loads, and each of those inside loops: as it is, and under --assume-noalias if that differs.
GAINS = {
    "hip-buffer_accumulate-gfx942": [(1, 1, 0, 1)],
    "opencl-spmv-gfx1100": [(4, 8, 2, 6), (2, 8, 0, 6)],
    "triton3.6-accumulate_inplace-gfx942": [(1, 2, 1, 1), (1, 2, 0, 1)],
    "triton3.6-store_in_loop-gfx942": [(1, 0, 0, 0)],
    "triton3.9-accumulate_inplace-gfx942-preopt": [(1, 2, 1, 1), (1, 2, 0, 1)],
    "triton3.9-accumulate_inplace-gfx942": [(9, 11, 9, 9), (2, 11, 0, 9)],
    "triton3.9-residual_rmsnorm-gfx942": [(3, 4, 0, 0)],
    "triton3.9-scale_rows-gfx942": [(1, 3, 1, 2), (1, 3, 1, 1)],
    **{f"triton3.9-store_in_loop-{kind}": [(1, 0, 0, 0)] for kind in ("gfx1100", "gfx942", "gfx942-preopt", "gfx950")},
    "triton3.9-zero_then_write-gfx942": [(1, 1, 0, 0)],
}


@pytest.mark.parametrize("name", corpus_names("buffer-cases"))
def test_a_buffer_case(name):
    text = shared(f"corpus/buffer-cases/{name}.ll").read_text()
    assert counts(opt(text)) == tuple(map(int, re.findall(r"=(\d+)", text.splitlines()[0])))


@pytest.mark.parametrize(
    "name", share([each for each in corpus_names("llvm") if not re.search(r"(mul|tion)-gfx950", each)], 2)
)
def test_a_corpus_kernel(name):
    text = shared(f"corpus/llvm/{name}.ll").read_text()
    rewritten, expected = opt(text), GAINS.get(name) or [counts(str(given(text).subject().module))]
    assert counts(rewritten) == expected[0]
    assert ("!DILocation" in rewritten) == ("!DILocation" in text)
    if name in GAINS:
        assert counts(opt(text, assume_noalias=True)) == expected[-1]
        assert tool("opt-22", "-S", "-passes=verify", given=rewritten.encode()).count(b"!dbg") == rewritten.count(
            "!dbg"
        )
        assert opt(rewritten) == rewritten


def test_unoptimized_code_gains_only_under_the_flag():
    text = shared("corpus/llvm/hip-buffer_accumulate-gfx942-O0.ll").read_text()
    assert [remark.code for remark in remarks(text)] == ["kept-function"]
    assert counts(given(text, optimize=True).build("llvm").decode()) == (1, 1, 0, 1)


def test_an_emptied_loop_folds_away():
    text = shared("corpus/llvm/triton3.9-store_in_loop-gfx942.ll").read_text()
    assert given(text).subject().observe({"in_loop"}).rows["in_loop"]
    assert not given(text, optimize=True).subject("machine").observe({"in_loop"}).rows["in_loop"]


def test_the_witness():
    text = shared("corpus/witnesses/buffer-215885.ll").read_text()
    rewritten, assembly = opt(text), given(text, optimize=True).assembly().text
    for name, most in (("buffer_pair", 17), ("buffer_loop", 22)):
        assert counts(rewritten, name) == (1, 0, 0, 0)
        assert len(instructions(assembly, name)) <= most
    for iterations, stored in ((-3, None), (0, None), (1, 0), (9, 8)):
        machine = Machine(0, False)
        expected = bytearray(machine.memory)
        if stored is not None:
            expected[12:16] = stored.to_bytes(4, "little")
        descriptor = machine.describe(machine.arguments[0], 16)
        assert Compiled(rewritten).run("buffer_loop", machine, [descriptor, 4, iterations])[2] == expected


SCOPES = (
    "!0 = distinct !{!0}\n!1 = distinct !{!1, !0}\n!2 = !{!1}\ndeclare i32 @pure() memory(none) nounwind willreturn"
)
SCOPED = [store(after=", !alias.scope !2"), load(of="%s", after=", !noalias !2"), store(after=", !alias.scope !2")]
NEW_SCOPE = "call void @llvm.experimental.noalias.scope.decl(metadata !2)"
WIDE = "<4 x i32> zeroinitializer"
NEXT = "%k = add i32 %n, 1\n%a = shl i32 %n, 2\n%b = mul i32 %k, 4"
LOW = "%lane = and i32 %n, 255\n%low = shl i32 %lane, 2"
MASKED = ["%first = select i1 %c, i32 %a, i32 -2147483648", "%second = select i1 %c, i32 4096, i32 %b"]


def in_lds(offset):
    return f"ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @g, i32 {offset})"


@pytest.mark.parametrize(
    ("lines", "stores"),
    [
        ([store(), "load i32, ptr addrspace(3) %lds", store()], 1),
        ([store(), "load i32, ptr %flat", store()], 2),
        ([store(), store(to="%s"), store()], 2),
        ([NEXT, store("%a"), load("%b"), store("%a")], 1),
        ([NEXT, store("%a", "%u"), load("%b", "%u"), store("%a", "%u")], 2),
        ([store(), load(soffset=4), store()], 1),
        ([store(), load(soffset=2), store()], 2),
        ([store(aux=8), load(soffset=4, aux=8), store(aux=8)], 2),
        ([store(0), f"%g = getelementptr i32, {GLOBAL} %p, i32 1", f"load i32, {GLOBAL} %g", store(0)], 1),
        ([store(4), f"%g = getelementptr i32, {GLOBAL} %p, i32 1", f"load i32, {GLOBAL} %g", store(4)], 2),
        ([LOW, store("%low"), load(1024), store("%low")], 1),
        ([LOW, store("%low"), load(1022), store("%low")], 2),
        ([NEXT, *MASKED, store("%first"), load("%second"), store("%first")], 1),
        ([NEXT, *MASKED, store("%first"), load("%a"), store("%first")], 2),
        ([NEXT, *MASKED, store("%a"), store("%first")], 2),
        ([f"store i32 1, {in_lds(0)}", f"load i32, {in_lds(4)}", "store i32 1, ptr addrspace(3) @g"], 1),
        ([f"store i32 1, {in_lds(2)}", f"load i32, {in_lds(4)}", f"store i32 1, {in_lds(2)}"], 2),
        (SCOPED, 1),
        ([loop(NEW_SCOPE, *SCOPED)], 2),
        ([store(), "call i32 @pure()", store()], 1),
        ([store(), "call i32 @llvm.amdgcn.readfirstlane.i32(i32 %n)", store()], 1),
        ([store(), "call i64 @llvm.readcyclecounter()", store()], 2),
        ([store(), "call void @llvm.amdgcn.s.waitcnt(i32 0)", store()], 2),
        ([store(), "atomicrmw add ptr addrspace(3) %lds, i32 1 monotonic", store()], 2),
        ([store(aux=1), store(aux=1)], 2),
        ([store(aux=2), store(aux=2)], 1),
        ([store(aux=2), store()], 2),
        ([store(4092, value="i8 1"), store(4088, value=WIDE)], 1),
        ([buffer("%short", extent=6), store(5, "%short", "i8 1"), store(0, "%short", WIDE)], 2),
        ([store(), when("%c", store(value="i32 2"))], 1),
        (
            [store(), "br label %spin\nspin:\nbr i1 %c, label %ever, label %out\never:\nbr label %ever\nout:", store()],
            2,
        ),
    ],
    ids=lambda value: re.sub(r"\W+", "-", str(value))[-60:],
)
def test_which_stores_stay(lines, stores):
    assert counts(opt(function(*lines, after=f"{SCOPES}\n@g = external addrspace(3) global [0 x i8]")))[0] == stores


@pytest.mark.parametrize(
    ("target", "flags", "stride", "offset", "is_forwarded"),
    [
        ("gfx942", 0x27000, 0, "%o", True),
        ("gfx942", 0x27000, 0x4040, "%o", True),
        ("gfx90a", 0x27000, 0x4040, "%o", False),
        ("gfx942", 0x27000, 16, 0, False),
        ("gfx942", 0x827000, 0, 0, False),
        ("gfx942", 0, 0, 0, False),
        ("gfx1100", 0x27000, 0, 0, False),
        ("gfx1100", 0x31027000, 0, "%o", True),
        ("gfx1030", 0x31027000, 0, 0, True),
        ("gfx1030", 0x31027000, 0, "%o", False),
    ],
)
def test_flags_mean_nothing_without_the_processor(target, flags, stride, offset, is_forwarded):
    text = function(buffer("%b", flags=flags, stride=stride), store(offset, "%b"), load(offset, "%b"), result="%x")
    assert counts(opt(text, target=target))[1] == (not is_forwarded)


UPDATE = [load(of="%u"), "%y = add i32 %x, %i", store(to="%u", value="i32 %y")]
VARYING = "%odd = trunc i32 %i to i1"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (loop(loop(*UPDATE, name="j", before="i.body")), (1, 1, 0, 0)),
        (loop(when("%c", *UPDATE)), (1, 1, 0, 0)),
        (loop(VARYING, when("%odd", store(value="i32 %i"))), (1, 0, 0, 0)),
        (loop(VARYING, when("%odd", *UPDATE)), (1, 1, 1, 1)),
        (loop(*UPDATE, "%z = udiv i32 7, %x"), (1, 1, 1, 1)),
        (loop(store(value="i32 %i"), VARYING, "br i1 %odd, label %i.done, label %on\non:"), (1, 0, 0, 0)),
        (loop(loop(store("%i"), name="j", before="i.body")), (1, 0, 1, 0)),
    ],
    ids=["nest", "fixed condition", "flag", "varying condition", "divisor", "early exit", "inner only"],
)
def test_loops(body, expected):
    assert counts(opt(function(body))) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ([load(name="%y"), when("%c", load())], (0, 1, 0, 0)),
        ([store(), store(to="%s"), store(), "fence release"], (2, 0, 2, 0)),
        ([load(name="%y"), when("%c", store(to="%s")), load()], (1, 2, 1, 1)),
        ([store(0), when("%c", "fence release"), load(0)], (1, 1, 1, 1)),
    ],
)
def test_a_loop_that_never_ends(body, expected):
    assert counts(opt(function("br label %ever\never:", *body, "br label %ever\nafter:"))) == expected


def test_clock_reads_are_neither_merged_nor_moved():
    text = function(loop("%t = call i64 @llvm.readcyclecounter()", "%v = call i64 @llvm.readcyclecounter()", store()))
    assert re.search(r"i\.body:.*\n  %t = call.*\n  %v = call.*\n  call void .*store", opt(text))


@pytest.mark.parametrize(
    ("lines", "label", "advice"),
    [
        ([store(), load(of="%s"), store()], "this load may overlap it", "`noalias` on the arguments `%p` and `%q`"),
        ([store(), "fence release", store()], "nothing may cross this fence", "leave this store out"),
        ([load(name="%y"), store("%n"), load()], "this store may overlap it", None),
        ([load(name="%y"), store(to="%s", aux=17), load()], "this access with coherence bits", "already at hand"),
        ([load(name="%y"), store(to="%u"), load(of="%u")], "this store may be out of range", "descriptor"),
    ],
)
def test_a_near_miss_names_what_stopped_it(lines, label, advice):
    (remark,) = remarks(function(*lines, result="%x" if "%x" in "".join(lines) else "0"))
    assert (remark.code, remark.labels[1].span.position[0]) == ("kept-access", 6)
    assert label in remark.labels[1].text
    assert advice in remark.help if advice else remark.help is None


def test_a_function_that_is_left_alone_says_why():
    knot = "br i1 %c, label %a, label %b\na:\nbr i1 %c, label %b, label %out\nb:\nbr label %a\nout:"
    assert "more than one way in" in remarks(function(store(), store(), knot))[0].message
    assert "more than 4,096" in remarks(function(*[store()] * 4097))[0].message


def test_checks():
    text = function(store(4096), store(4092), loop(store(), load("%i", "%s")))
    found = RULES.entry("llvm/check").conclude(given(text).subject())["diagnostic"]
    assert [(severity, code, op.span.text) for severity, code, op, _ in found] == [
        ("error", "out-of-range", store(4096)),
        ("warning", "repeated-store", store()),
    ]


def test_the_command_tells_each_rewrite_at_its_source_line():
    result = CliRunner().invoke(commands, ["opt", str(shared("corpus/llvm/triton3.9-zero_then_write-gfx942.ll"))])
    assert counts(result.stdout)[0] == 1
    assert re.match(r"remark\[dead-store\]: kernels.py:\d+: removed a store", result.stderr)
