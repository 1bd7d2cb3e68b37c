"""Reading and building LLVM IR, against LLVM's own tools."""

import re

import pytest
from click.testing import CliRunner

from loomlog.cli import commands
from loomlog.diagnostics import Source
from loomlog.frontend.llvm.reader import read_module
from loomlog.frontend.llvm.spellings import for_llvm_22
from support.code_objects import assert_linked_as_lld_does
from support.driver import refusal
from support.llvm_ir import DESCRIPTOR, GLOBAL, RULES, corpus_names, given, instructions, opt
from support.needs import shared, tool

ODD = r"""; a comment that says: define void @decoy() { store
%0 = type { i8, <{ i16, i64 }> }
%"a b" = type { [3 x %0] }
@"g \22" = addrspace(1) global %"a b" zeroinitializer
@other = alias i8, ptr addrspace(1) @"g \22"
declare void @takes(ptr addrspace(1), ...)

define { i32, i1 } @"odd \C3\A9"(ptr addrspace(1) noundef align 4 %0, i32 range(i32 0, 9) %"call (x)",
                                 <2 x ptr addrspace(1)> %pointers) {
store:  ; a label, not an instruction
  %1 = getelementptr inbounds %0, ptr addrspace(1) %0, i32 %"call (x)", i32 1, i32 1
  store atomic volatile i32 1,
        ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @"g \22", i64 4) syncscope("agent, too") release, align 4
  %ret = cmpxchg ptr addrspace(1) %1, i32 0, i32 %"call (x)" acq_rel monotonic
  tail call void (ptr addrspace(1), ...) @takes(ptr addrspace(1) %1, %0 zeroinitializer) [ "tag"(i32 %"call (x)") ]
  %read = call i32 asm sideeffect "v_mov_b32 $0, $1 ; (%0, x)", "=v,v"(i32 %"call (x)")
  switch i32 %read, label %2 [ i32 1, label %"the end"
                               i32 2, label %"the end" ]
2:
  br label %"the end"
"the end":
  %3 = phi [2 x i8] [ c"a,", %2 ], [ [i8 1, i8 2], %store ], [ [i8 1, i8 2], %store ]
  ret { i32, i1 } %ret
}
"""
DATA = f"""@counter = addrspace(1) global i32 5
@zeros = addrspace(1) global [100 x i32] zeroinitializer, align 64
@table = addrspace(4) constant [2 x {GLOBAL}] [{GLOBAL} @counter, {GLOBAL} @zeros]
define void @helper({GLOBAL} %p) noinline {{
  store i32 1, {GLOBAL} %p
  ret void
}}
define amdgpu_kernel void @k(i32 %i) {{
  %slot = getelementptr {GLOBAL}, ptr addrspace(4) @table, i32 %i
  %p = load {GLOBAL}, ptr addrspace(4) %slot
  call void @helper({GLOBAL} %p)
  ret void
}}"""
WITHOUT_EQUIVALENT = ("triton3.9-flash_attention-gfx950", "triton3.9-matmul-gfx950")


def kernel(body, parameters=f"{GLOBAL} %p", after=""):
    return f"define amdgpu_kernel void @k({parameters}) {{\n{body}\n  ret void\n}}\n{after}"


def without_comments(text):
    return re.sub(r" *; preds.*", "", text)


@pytest.mark.parametrize("name", corpus_names("llvm"))
def test_a_corpus_file(name, tmp_path):
    text = shared(f"corpus/llvm/{name}.ll").read_text()
    if name in WITHOUT_EQUIVALENT:
        assert "`llvm.amdgcn.raw.ptr.buffer.load.async.lds`" in refusal(given(text).subject).message
        return
    read = given(text)
    subject = read.subject()
    printed = tool("opt-22", "-S", "-passes=verify", given=str(subject.module).encode()).decode()
    assert str(read_module(printed)) == without_comments(printed)
    for instruction in (each for function in subject.functions for each in function.instructions()):
        assert instruction.is_record or (instruction.callee or instruction.opcode) in instruction.span.text
    assert read.target in name or name.startswith("triton3.6")
    if len(text) < 20_000:
        assert_linked_as_lld_does(read.build("object"), tmp_path)


def test_odd_syntax_is_printed_as_llvm_prints_it():
    printed = tool("opt-22", "-S", given=ODD.encode()).decode()
    assert str(read_module(printed)) == without_comments(printed)
    (function,) = given(ODD).subject().functions
    assert function.name == "odd é"
    assert [each.span.position[0] for each in function.instructions()] == [11, 12, 14, 15, 16, 17, 20, 22, 23]
    assert [len(each.operands) for each in function.instructions()] == [4, 2, 3, 3, 1, 4, 1, 6, 1]
    assert function.arguments[2].span.position[0] == 9


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ("float -inf", "float 0xFFF0000000000000"),
        ("float f0x3FB8AA3B", "float 0x3FF7154760000000"),
        ("fmul <2 x float> %x, splat (float -1.000000e+30)", "fmul <2 x float> %x, splat (float 0xC6293E5940000000)"),
        ("phi half [ +inf, %a ], [ 1.000000e-01, %b ]", "phi half [ 0xH7C00, %a ], [ 0xH2E66, %b ]"),
        ("bfloat 1.000000e-01 bfloat f0x3F80", "bfloat 0xR3DCD bfloat 0xR3F80"),
        ("double +qnan double 1.000000e-01", "double 0x7FF8000000000000 double 1.000000e-01"),
        ("float -snan(0x1)", "float 0xFFF0000020000000"),
        ("fmul float %x,\nf0x3FB8AA3B", "fmul float %x,\n0x3FF7154760000000"),
        ('c"a\nfloat 0.1 \n" float -inf', 'c"a\nfloat 0.1 \n" float 0xFFF0000000000000'),
        ("fadd double %x, /* no float */ 0.1", "fadd double %x, /* no float */ 0.1"),
        ('c"@llvm.amdgcn.make.buffer.rsrc(a, b, i32 1, c)"', 'c"@llvm.amdgcn.make.buffer.rsrc(a, b, i32 1, c)"'),
        ('float %1.5, c"-inf 0.1" ; 0.1 -inf', 'float %1.5, c"-inf 0.1" ; 0.1 -inf'),
    ],
)
def test_newer_spellings(new, old):
    assert for_llvm_22(Source("test.ll", new)) == old


def test_bitcode_and_a_file_saved_on_windows_give_the_same_code():
    code = given(DATA).build("hsaco")
    assert given(tool("llvm-as-22", "-o", "-", given=opt(DATA).encode()), "any.name").build("hsaco") == code
    assert given("\ufeff" + DATA.replace("\n", " ; é\r\n").replace("  ", "\t")).build("hsaco") == code


def test_writable_globals_and_pointers_to_them(tmp_path):
    assert_linked_as_lld_does(given(DATA).build("object"), tmp_path)


def test_debug_information_leads_to_the_source_line(tmp_path):
    read = given(shared("corpus/llvm/triton3.9-store_in_loop-gfx942.ll").read_text(), optimize=True)
    subject = read.subject()
    (store,) = (each for each in subject.functions[0].instructions() if "store" in each.opcode)
    assert str(subject.frames(store)[0]) == "kernels.py:174"
    (tmp_path / "k.hsaco").write_bytes(read.build("hsaco"))
    listing = tool("llvm-objdump-22", "-dl", tmp_path / "k.hsaco").decode()
    assert re.findall(r"kernels.py:(\d+)", listing[: listing.index("buffer_store")])[-1] == "174"


DEBUGGED = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}'
UNDOMINATED = "  %x = add i32 %y, 1 ; here\n  %y = add i32 %x, 1"


@pytest.mark.parametrize(
    ("text", "fragment", "line"),
    [
        (kernel("  store i32 1 %p ; here"), "expected ','", 2),
        (kernel(UNDOMINATED), "does not dominate", 3),
        (kernel(UNDOMINATED, after=DEBUGGED), "does not dominate", 3),
        (kernel("  fence seq_cst \0"), "NUL", 2),
        (
            f'\ntarget triple = "nvptx-nvidia-cuda"\n{kernel("")}',
            "for `nvptx-nvidia-cuda`, whose pointers have 32 bits",
            2,
        ),
        (kernel('  call void asm "s_nop 0", ""()'), "inline assembly", 2),
        (
            kernel("  call float @sinf(float 1.0)", after="declare float @sinf(float)"),
            "`sinf",
            2,
        ),
        (
            kernel("  call void @llvm.amdgcn.made.up()", after="declare void @llvm.amdgcn.made.up()"),
            "amdgcn.made.up",
            2,
        ),
        (kernel("  %t = call i32 @llvm.amdgcn.s.sendmsg.rtn.i32(i32 131)"), "gfx942 has no `llvm.amdgcn.s.sendmsg", 2),
        (kernel(f"  store i32 1, {GLOBAL} @g", after="@g = external addrspace(1) global i32"), "`g`", None),
        (kernel("").replace(") {", ') "target-cpu"="gfx803" {'), "unknown target `gfx803`", None),
        ("", "defines no function", None),
        (b"BC\xc0\xde and then nonsense", "not valid LLVM IR", None),
        (b"\x7fELF\2\1", "ends inside its ELF header", None),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_refusals(text, fragment, line):
    diagnostic = refusal(lambda: given(text).build("hsaco"))
    assert fragment in diagnostic.message
    assert [label.span.position[0] for label in diagnostic.labels] == [line] * bool(line)


def test_assembly_can_have_what_a_code_object_cannot():
    assert "s_nop 7" in given(kernel('  call void asm sideeffect "s_nop 7", ""()')).assembly().text


def test_the_flag_overrides_the_processor_that_the_file_names():
    read = given(shared("corpus/llvm/hip-buffer_accumulate-gfx942.ll").read_text(), target="gfx908")
    assert "s_load_dwordx4" in instructions(read.assembly().text, "buffer_accumulate")
    assert "amdhsa--gfx908" in read.assembly().text


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("target", ["gfx942", "gfx1030", "gfx1201"])
@pytest.mark.parametrize(
    ("name", "type", "place"),
    [
        ("raw.ptr.buffer.load.i32", "i32", f"{DESCRIPTOR} %r"),
        ("raw.ptr.buffer.load.i8", "i8", f"{DESCRIPTOR} %r"),
        ("struct.buffer.load.v4f32", "<4 x float>", "<4 x i32> %old, i32 %i"),
        ("raw.ptr.buffer.load.format.f32", "float", f"{DESCRIPTOR} %r"),
    ],
)
def test_no_volatile_load_is_lost(name, type, place, target, optimize):
    load = f"call {type} @llvm.amdgcn.{name}({place}, i32 %i, i32 0, i32 -2147483648)"
    body = f"%x = {load}\n%y = {load}\n%unused = {load}\nstore {type} %x, {GLOBAL} %p\nstore {type} %y, {GLOBAL} %q"
    text = kernel(body, f"{GLOBAL} %p, {GLOBAL} %q, {DESCRIPTOR} %r, <4 x i32> %old, i32 %i")
    code = instructions(given(text, target=target, optimize=optimize).assembly().text, "k")
    assert sum(each.startswith("buffer_load") for each in code) == 3


def test_the_corpus_keeps_both_volatile_loads():
    read = given(shared("corpus/buffer-cases/keep-volatile.ll").read_text(), optimize=True)
    assert instructions(read.assembly().text, "keep_volatile").count("buffer_load_dword") == 2


def test_volatile_without_memory_is_diagnosed():
    call = "%n = call float @llvm.amdgcn.image.getresinfo.1d.f32.i32(i32 1, i32 0, <8 x i32> %image, i32 0, i32 {})"
    assert given(kernel(call.format(0), "<8 x i32> %image"), target="gfx1100").build("hsaco")
    flagged = given(kernel(call.format(-(2**31)), "<8 x i32> %image"), target="gfx1100")
    assert refusal(flagged.build, "hsaco").code == "volatile-without-memory"


def test_the_rules_order_two_clock_reads_and_count_neither_as_memory():
    clock = "call i64 @llvm.readsteadycounter()"
    subject = given(
        kernel(f"%before = {clock}\nstore i32 1, {GLOBAL} %p\n%after = {clock}\n%x = add i32 1, 2")
    ).subject()
    found = RULES.entry("questions/llvm").conclude(subject)
    lines = {
        name: {tuple(op.span.position[0] for op in row) for row in found[name]}
        for name in ("is_memory_access", "must_precede")
    }
    assert lines == {"is_memory_access": {(3,)}, "must_precede": {(2, 3), (2, 4), (3, 4)}}


def test_the_commands(tmp_path):
    (tmp_path / "k.ll").write_text(DATA)
    invoke = CliRunner().invoke
    built = invoke(commands, ["build", "-", "--lang", "llvm", "-o", str(tmp_path / "k.hsaco")], input=DATA)
    assert "gfx942, the default" in built.stderr
    assert (tmp_path / "k.hsaco").read_bytes().startswith(b"\x7fELF")
    assert invoke(commands, ["facts", str(tmp_path / "k.ll"), "-o", str(tmp_path)]).exit_code == 0
    assert sorted(line.split()[1] for line in (tmp_path / "function.facts").read_text().splitlines()) == ["helper", "k"]
    assert "needs LLVM IR" in invoke(commands, ["opt", str(tmp_path / "k.ll"), "--lang", "mlir"]).stderr
