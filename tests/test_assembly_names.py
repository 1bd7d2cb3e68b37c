"""Names stay text in the assembly that is written, and comments are just those that `llvm-mc` takes for comments."""

import json
import random
import re
import subprocess

import pytest

from loomlog.diagnostics import Source
from loomlog.frontend.assembly import parse
from support.driver import refusal
from support.llvm_ir import given
from support.machine import TRIPLE, llc, loomlog, report, without_places
from support.needs import fault, share, tool

MODULE = """
$"comdatNAME" = comdat any
@"globalNAME" = addrspace(1) global i32 1, section "dataNAME"
@"textNAME" = addrspace(1) global i32 2, comdat($"comdatNAME")
@"ldsNAME" = addrspace(3) global i32 poison
define void @"functionNAME"(ptr addrspace(1) %p) noinline {
  store i32 1, ptr addrspace(1) %p
  ret void
}
define amdgpu_kernel void @"kNAME"(ptr addrspace(1) %"pNAME") section "codeNAME" !dbg !3 !kernel_arg_type !6 {
"entryNAME":
  br label %"loopNAME"
"loopNAME":
  %v = load volatile i32, ptr addrspace(1) %"pNAME", !dbg !5
  #dbg_value(i32 %v, !7, !DIExpression(), !5)
  #dbg_label(!9, !5)
  store volatile i32 %v, ptr addrspace(1) @"globalNAME", !dbg !5
  store volatile i32 %v, ptr addrspace(3) @"ldsNAME", !dbg !5
  %again = icmp eq i32 %v, 0
  br i1 %again, label %"loopNAME", label %end
end:
  ret void
}
define amdgpu_kernel void @"NAMElast"(ptr addrspace(1) %p) {
  call void @"functionNAME"(ptr addrspace(1) %p)
  ret void
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!llvm.ident = !{!6}
!llvm.printf.fmts = !{!6}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, producer: "NAME", emissionKind: FullDebug)
!1 = !DIFile(filename: "fileNAME", directory: "/NAME")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "sNAME", scope: !1, file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 7, column: 2, scope: !3)
!6 = !{!"NAME"}
!7 = !DILocalVariable(name: "NAME", scope: !3, file: !1, line: 2, type: !8)
!8 = !DIBasicType(name: "NAME", size: 32, encoding: DW_ATE_signed)
!9 = !DILabel(scope: !3, name: "lNAME", file: !1, line: 3)
"""
STORE = "global_store_dword v0, v1, s[0:1]"
PIECES = ["/*", "*/", ";", "//", '"', "'", "\\", "\t", "\n", "\r", "#", " ", ":", ",", "é", "\u2028", "\x7f", "n", "-"]
NAMES = [
    *(f"ab{piece}cd" for piece in PIECES),
    *("\\", "\t", '\\"', "\\n", "\n\ts_endpgm\n", f"\n{STORE} ;", f"\r{STORE}", "\n.end_amdgpu_metadata\n", "\n.end\n"),
    *("\nKernel info:\nOccupancy: 1\n", "\n;;#ASMSTART\n", '\n.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"\n', "😀"),
    *("".join(random.Random(seed).choices(PIECES, k=6)) for seed in range(8)),
]


def module(name):
    return MODULE.replace("NAME", "".join(f"\\{byte:02X}" for byte in name.encode(errors="surrogateescape")))


def assembled(text):
    return tool("llvm-mc-22", f"-triple={TRIPLE}", "-mcpu=gfx942", "-filetype=obj", given=text)


def code_of(code_object):
    listed = tool("llvm-objdump-22", "-d", "-", given=code_object)
    return re.findall(rb"// [0-9A-F]{12}: ((?:[0-9A-F]{8} ?)+)", listed)


def strings_of(code_object):
    """Of the metadata, as MessagePack has them: the length, and then the bytes."""
    start = code_object.index(b"amdhsa.kernels")
    return code_object[start : code_object.index(b"amdhsa.version", start)]


def exported(code_object):
    listed = tool("llvm-readelf-22", "--symbols", "-", given=code_object)
    return re.findall(rb"(\d+) (\w+) +GLOBAL PROTECTED +\w+ (.*)", listed)


def figures(kernels):
    named = ("by_line", "by_user_line", "accesses_by_line", "accesses_by_user_line", "accesses", "inline_chains")
    named += ("findings", "peak", "loops")
    return [{key: value for key, value in each["machine"].items() if key not in named} for each in kernels]


@pytest.fixture(scope="module")
def plain():
    return figures(report("-", "--lang", "llvm", given=module("plain")))


@pytest.mark.parametrize("name", share(NAMES, 2, 1), ids=ascii)
def test_the_assembly_is_what_llvm_makes_an_object_of(name):
    unit = given(module(name))
    theirs, ours = assembled(unit.build("asm")), unit.build("object")
    assert code_of(theirs) == code_of(ours) != []
    if not {"\n", "\r"} & set(name):
        assert strings_of(theirs) == strings_of(ours)
    symbol = f"k{name}.kd".replace("\n", r"\n").replace("\r", r"\r").encode()
    assert symbol in strings_of(theirs)
    assert (b"64", b"OBJECT", symbol) in exported(theirs) and len(exported(theirs)) == len(exported(ours))


@pytest.mark.parametrize("name", share(NAMES, 4), ids=ascii)
def test_a_name_changes_no_figure(name, plain):
    kernels = report("-", "--lang", "llvm", given=module(name))
    assert [each["name"] for each in kernels] == [f"function{name}", f"k{name}", f"{name}last"]
    assert figures(kernels) == plain
    assert plain[1]["by_loop_depth"]["1"]["stores"] == 2 and plain[1]["lds_bytes"] == 4
    assert [each["stores"] for key, each in kernels[1]["machine"]["by_line"].items() if key.endswith(":7")] == [2]
    read_back = report("-", "--lang", "asm", given=given(module(name)).build("asm"))
    assert [without_places(each["machine"]) for each in read_back] == [without_places(k["machine"]) for k in kernels]


@pytest.mark.parametrize("name", ["a/*b", "a;b", "a\tb", 'a"b\\', f"a\n{STORE}", "é"], ids=ascii)
def test_a_name_in_mlir(name):
    def text(name):
        quoted = "".join(f"\\{byte:02X}" for byte in name.encode())
        return f'func.func @"{quoted}"(%m: memref<i32>, %x: i32) {{ memref.store %x, %m[] : memref<i32>\n return }}'

    (odd,), (usual,) = (report("-", given=text(each)) for each in (name, "k"))
    assert (odd["name"], figures([odd])) == (name, figures([usual]))
    unit = given(text(name), "test.mlir")
    assert code_of(assembled(unit.build("asm"))) == code_of(unit.build("object"))


def test_bytes_that_are_no_utf8():
    text = fault("newline_in_filename.ll").replace(r"\0A", r"\E9")
    assert report("-", "--lang", "llvm", given=text)[0]["machine"]["stores"] == 1
    assert "`k\\xe9` is not UTF-8" in refusal(given(text.replace("@k", r'@"k\E9"')).build, "asm").message


def test_inline_assembly_stays_as_it_is():
    text = r"""module asm "; one \22"
        define amdgpu_kernel void @k() {
          call void asm sideeffect "s_mov_b32 s0, '\22'\0As_nop 1 ;\09\22", ""()  ret void }"""
    assert b"s_mov_b32 s0, '\"'\ns_nop 1 ;\t\"\n" in given(text).build("asm")


def test_the_smallest_cases():
    assert [each["machine"]["vgprs"] for each in report("-", "--lang", "llvm", given=fault("star.ll"))] == [2, 2]
    asked = ("query", "-", "--lang", "llvm", "--level", "machine", 'effect(Op, "write")', "--format", "json")
    assert len(json.loads(loomlog(*asked, given=fault("newline_in_filename.ll")).stdout)) == 1
    said = loomlog("check", "-", "--lang", "asm", given=fault("open_comment.s"), status=1).stderr
    assert "error[syntax]" in said and ":3:10" in said


@pytest.mark.parametrize("name", ["a b", "a;b", "a//b", "a\tb", "a-b"], ids=ascii)
def test_the_bare_names_that_llc_writes(name):
    def machine(name):
        assembly = llc(f'define amdgpu_kernel void @"{name}"() {{ ret void }}', "gfx1100", "-mattr=+cumode")
        return parse(Source("k.s", assembly.decode())).functions[0].figures

    assert machine(name) == machine("k")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("s_nop 0\n/* s_nop 1\n", (2, 1)),
        ("k: /*/\ns_nop 0", (1, 4)),
        ('s_nop 0\n.ascii "a\\"\ns_nop 1', (2, 8)),
        ('s_nop 0\n"k:\ns_nop 1', (2, 1)),
        ("k: # /*\ns_nop 0", (1, 6)),
        ("s_endpgm\n.amdgpu_metadata\na: b/*c\n.end_amdgpu_metadata", (3, 5)),
    ],
)
def test_what_is_not_closed(text, place):
    error = refusal(parse, Source("k.s", text))
    assert (error.code, error.labels[0].span.position) == ("syntax", place)


def test_comments_are_those_of_llvm_mc():
    pieces = [
        "s_nop 0",
        "s_nop 0",
        "\n",
        "\n",
        "\n",
        "\r",
        " ",
        "/*",
        "*/",
        ";",
        "//",
        "#",
        '; "',
        "// '",
        "1:",
        "\n.end\n",
    ]
    pieces += ["s_mov_b32 s0, ';'", "s_mov_b32 s0, '\"'", '.set "a;/*", 1', "s_nop /*\n*/ 0", "/* \n s_nop 0 */"]
    tool("llvm-mc-22", "--version")
    valid = 0
    for seed in share(range(250), 2):
        text = "s_nop 0\n" + "".join(random.Random(seed).choices(pieces, k=5)) + "\ns_endpgm\n"
        command = ["llvm-mc-22", f"-triple={TRIPLE}", "-mcpu=gfx942"]
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False, timeout=60)
        if done.returncode == 0:
            blocks = [block for function in parse(Source("k.s", text)).functions for block in function.blocks]
            opcodes = [each.opcode for block in blocks for each in block.instructions]
            assert opcodes == re.findall(r"^\t(s_\w+)", done.stdout, re.MULTILINE), text
            valid += 1
    assert valid > len(share(range(50), 2))


def test_comments_in_the_metadata():
    text = """k: s_endpgm
.amdgpu_metadata ; begins
amdhsa.kernels: // no .end_amdgpu_metadata
; a line of its own, with a "
  - .name: k # and a /*
    .vgpr_count: 12 ; registers
    .sgpr_count:\t7// too
.end_amdgpu_metadata"""
    assert parse(Source("k.s", text)).functions[0].figures == {".vgpr_count": 12, ".sgpr_count": 7}


@pytest.mark.parametrize("form", ['.type b,"function"', ".type b STT_FUNC", "1: .type /* */ b, %function"])
def test_declarations_are_statements(form):
    text = f"a: s_nop 0\n/*\n.type loop,@function\n*/\nloop: s_endpgm\n{form}\nb: s_endpgm"
    assert [function.name for function in parse(Source("k.s", text)).functions] == ["a", "b"]


def target(processor):
    return f'.amdgcn_target "{TRIPLE}--{processor}"\n'


def metadata(processor):
    return f".amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.target: {TRIPLE}--{processor}\n.end_amdgpu_metadata\n"


@pytest.mark.parametrize(
    "text",
    [
        metadata("gfx1100"),
        '.amd_amdgpu_isa "amdgcn-amd-amdpal--gfx1100"\n',
        f"/*\n{target('gfx90a')}*/\n; {target('gfx90a')}{target('gfx1100')}{target('gfx1100')}",
    ],
)
def test_the_target_comes_from_statements(text):
    assert parse(Source("k.s", f"{text}s_endpgm"), "gfx942").processor == "gfx1100"


@pytest.mark.parametrize("second", [target, metadata])
def test_two_targets_are_refused(second):
    error = refusal(parse, Source("k.s", f"{target('gfx942')}s_endpgm\n{second('gfx1100')}"))
    assert (error.code, error.message) == ("target", "this file is for both gfx942 and gfx1100")


@pytest.mark.parametrize(
    "aside",
    [
        ".pushsection .rodata\n.long 1\n.popsection",
        ".data\n.long 1\n.previous",
        '.section x,"a"\n.long 1\n.section hot',
    ],
)
def test_code_in_a_section_of_any_name(aside):
    text = f'.section hot,"ax"\nk: s_nop 0\n{aside}\n.L1: {STORE}\ns_cbranch_scc0 .L1\ns_endpgm'
    (kernel,) = report("-", "--lang", "asm", given=text)
    assert (kernel["machine"]["by_loop_depth"]["1"]["stores"], kernel["machine"]["unclassified"]) == (1, 0)


def test_data_that_runs_is_unclassified_and_padding_is_not():
    text = 'k: s_nop 0\n.fill 1, 4, 0xdc708000\n.ascii "abcd"\ns_endpgm\n.fill 48, 4, 0xbf9f0000'
    (kernel,) = report("-", "--lang", "asm", given=text)
    assert kernel["machine"]["unclassified_opcodes"] == {".fill": 1, ".ascii": 1}


@pytest.mark.parametrize("directive", [".rep 2", '.incbin "code.bin"'])
def test_more_that_is_not_expanded(directive):
    assert "is not expanded" in refusal(parse, Source("k.s", f"s_nop 0\n{directive}\ns_endpgm")).message


def test_a_symbol_is_no_modifier():
    text = 'buffer_load_dword v0, off, s[0:3], 0 offset:"in lds too"'
    assert report("-", "--lang", "asm", given=text)[0]["machine"]["stores"] == 0
