"""Chains of inlining in each kind of input, the user's line among them, and how that line is found and shown."""

import hashlib
import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import loomlog as api
from loomlog.cli import commands
from loomlog.diagnostics import Frame, Source
from loomlog.files.sources import find_source
from loomlog.frontend.assembly.objdump import read_dump
from loomlog.inputs import Input, Settings
from support.binaries import assembled, linked
from support.llvm_ir import RULES, given, remarks
from support.needs import SHARED, share, shared, tool

PAIRED = sorted(str(path.relative_to(SHARED)) for path in SHARED.glob("corpus/traced/*/*.amdgcn")) or ["absent"]
# A header of the user's has the same name as ROCm's. Past 127 lists of ranges, LLVM writes their numbers as strings.
PROJECT = {
    "rocm/include/util.h": """#define DEVICE __attribute__((device, always_inline)) inline
DEVICE int item() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE float fetch(const float *p, int i) { return p[i]; }
DEVICE float pair(const float *p, int i) { return fetch(p, i) * fetch(p, i + 640); }
""",
    "own/util.h": """#include "../rocm/include/util.h"
DEVICE float three(const float *p, int i) {
  return pair(p, i) + p[i * 32];
}
""",
    "k.hip": """#include "own/util.h"
extern "C" __attribute__((global)) void first(float *out, const float *p, int n) {
  float s = three(p, item());
#ifdef MANY
"""
    + "".join(f"  s += three(p, item() + {number} * n);\n" for number in range(70))
    + """#endif
  out[item()] = s;
}
extern "C" __attribute__((global)) void second(float *out, const float *p) {
  out[item()] = pair(p, item() * 64);
}
""",
}
HIP = "-x hip --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc --offload-arch=gfx942 -O1 k.hip"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in PROJECT.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def clang(flags):
    return tool("clang-22", *HIP.split(), *flags.split(), "-o", "-")


def chains(name, data):
    """For each op that has a line."""
    subject = Input(name, Settings(RULES), data).subject("ir" if name.endswith(".ll") else None)
    nodes = (observed := subject.observe({"operation"})).nodes
    found = [subject.frames(nodes[op]) for op, _ in observed.rows["operation"]]
    return [
        [(os.path.normpath(Path(each.folder, each.file)), each.line, each.column) for each in frames]
        for frames in found
        if frames and frames[0].line
    ]


def symbolized(path):
    """What `llvm-symbolizer` says at the start of each row of the line table."""
    table = tool("llvm-dwarfdump-22", "--debug-line", path).decode()
    starts = dict.fromkeys(re.findall(r"(?m)^(0x\w+) +[1-9](?!.*end_sequence)", table))
    answers = json.loads(tool("llvm-symbolizer-22", "--inlines", "--output-style=JSON", "-e", path, *starts))
    found = [answer["Symbol"] for answer in answers]
    return [[(os.path.normpath(each["FileName"]), each["Line"], each["Column"]) for each in chain] for chain in found]


def runs(found):
    return [chain for chain, before in zip(found, [None, *found], strict=False) if chain != before]


@pytest.mark.parametrize("flags", ["-DMANY -g -ffunction-sections", "-gdwarf-4 -gline-tables-only"])
def test_each_form_has_the_chains_that_llvm_finds(project, flags):
    assembly = clang(f"{flags} -S")
    unlinked = assembled(assembly, "gfx942")
    Path("k.hsaco").write_bytes(linked(Path(), unlinked))
    expected, older = runs(symbolized("k.hsaco")), re.sub(rb" @\[.*", b"", assembly)
    assert max(map(len, expected)) == 4
    disassembly = Input("k.o", Settings(RULES), unlinked).source.text.encode()
    forms = {"k.s": assembly, "older.s": older, "disassembly.s": disassembly, "k.hsaco": Path("k.hsaco").read_bytes()}
    forms |= {f"expanded-{name}": b".macro unused\n.endm\n" + forms[name] for name in ("k.s", "older.s")}
    for name, data in forms.items():
        assert runs(chains(name, data)) == expected, name
    in_ir = chains("k.ll", clang(f"{flags} -S -emit-llvm"))
    assert {tuple(chain) for chain in expected if len(chain) == 4} <= {*map(tuple, in_ir)}


@pytest.mark.parametrize("name", share(PAIRED, 10, 6))
def test_no_line_of_the_corpus_is_in_tritons_library(name):
    def user_lines(path):
        found = api.load(path).query("user_line(Op, File, Line)")
        rows = sorted(found, key=lambda row: row["Op"].line)
        return [(row["File"], row["Line"]) for row in rows if not row["Op"].name.startswith("s_nop")]  # padding too

    assembly, ir_path = user_lines(shared(name)), shared(name).with_suffix(".llir")
    assert assembly == user_lines(shared(name).with_suffix(".hsaco"))
    ir = [] if ".async." in ir_path.read_text() else user_lines(ir_path)  # which LLVM 22 lacks
    assert {file for file, _ in assembly + ir} in ({"kernels.py"}, {"pp.py"})


def test_a_line_break_in_an_inlined_files_name_does_not_become_code():
    text = in_loop(LOAD, STORE).replace("standard.py", r"a\0As_trap 2 ;.py")
    assert not re.search("(?m)^s_trap", given(text).assembly().text)


def test_a_listing_keeps_the_folder_that_tells_a_library():
    text = "0000000000000000 <k>:\n; /opt/rocm/include/a.h:3\n\ts_endpgm // 000000000000: BF810000\n"
    [[decoded]] = read_dump(Source("k.txt", text)).sections
    assert decoded.frames == (Frame("/opt/rocm/include", "a.h", 3, 0),)


def test_a_finding_starts_with_the_users_line(project):
    Path("out").mkdir()
    Path("out/k.s").write_bytes(clang("-g -S"))
    command = ["check", "out/k.s", "--select", "uncoalesced", "--graph", "second", "--block", "64"]
    shown = CliRunner().invoke(commands, command).stderr.splitlines()
    assert shown[1].endswith("--> k.hip:79:17")
    assert shown[3].endswith("|   out[item()] = pair(p, item() * 64);")
    assert shown[4].index("^") == shown[3].index("pair")
    assert "out/k.s" in shown[6]
    assert any(line.endswith("it comes from k.hip:79, which inlines util.h:3") for line in shown)
    Path("k.hip").write_text("// edited\n" + PROJECT["k.hip"])
    assert "out/k.s" in CliRunner().invoke(commands, command).stderr.splitlines()[1]


KERNEL = b"def k(a):\n    store(a)\n\n"


@pytest.fixture
def found(tmp_path, monkeypatch):
    """The name under which a frame of `cache/entry/k.s` is found."""
    monkeypatch.chdir(tmp_path)
    for folder in ("src", "cache/entry"):
        Path(folder).mkdir(parents=True)
    Path("src/k.py").write_bytes(KERNEL)

    def name(folder, file, line=2, column=5, checksum=""):
        source = find_source(Frame(folder, file, line, column, checksum), "cache/entry/k.s")
        return source and source.name

    return name


def test_where_a_source_is_found(found):
    assert found("src", "k.py") == found(str(Path.cwd() / "cache/../src"), "k.py") == "src/k.py"
    assert found("/moved/src", "k.py") is None
    assert found("/moved/src", "k.py", checksum=hashlib.md5(KERNEL).hexdigest()) == "src/k.py"
    Path("src").rename("cache/src")
    assert found("src", "k.py") == "cache/src/k.py"
    Path("cache/k.py").write_bytes(KERNEL)
    assert found(".", "k.py") is found("other", "k.py") is None


def test_a_source_that_changed_is_not_shown(found):
    assert found("src", "k.py", checksum="0" * 32) is None
    for line, column in ((3, 0), (4, 0), (2, 20), (2, 7)):
        assert found("src", "k.py", line, column) is None
    Path("src/k.py").write_bytes(b"\xef\xbb\xbf" + KERNEL.replace(b"\n", b"\r\n"))
    assert found("src", "k.py", checksum=hashlib.md5(KERNEL).hexdigest())
    Path("src/k.py").write_bytes(KERNEL + b"# \xe9\n")
    assert found("src", "k.py")


def test_only_a_small_regular_source_file_is_read(found):
    Path("src/secret").write_bytes(KERNEL)
    Path("src/link.py").symlink_to("secret")
    Path("src/loop.py").symlink_to("loop.py")
    Path("src/large.py").write_bytes(KERNEL + b"#" * (4 << 20))
    Path("src/folder.py").mkdir()
    os.mkfifo("src/pipe.py")
    for name in ("secret", "link.py", "loop.py", "large.py", "folder.py", "pipe.py", "a\0.py", "a" * 5000 + ".py"):
        assert found("src", name) is None


def in_loop(*lines):
    """A kernel with the `lines` in its loop. Of their locations, 4 to 6 are on one line, and 7 is the library's."""
    body = "\n".join(lines)
    return f"""
@lds = external addrspace(3) global [0 x i8]
define amdgpu_kernel void @k(ptr addrspace(1) %0, ptr addrspace(1) %1, i1 %c) !dbg !3 !kernel_arg_name !11 {{
  br label %loop
loop:
  {body}
  br i1 %c, label %loop, label %end, !dbg !4
end:
  ret void
}}
!llvm.module.flags = !{{!0}}
!llvm.dbg.cu = !{{!1}}
!0 = !{{i32 2, !"Debug Info Version", i32 3}}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "k.py", directory: "src")
!3 = distinct !DISubprogram(name: "k", file: !2, type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition,
                            unit: !1)
!4 = !DILocation(line: 2, column: 5, scope: !3)
!5 = !DILocation(line: 2, column: 11, scope: !3)
!6 = !DILocation(line: 300, column: 1, scope: !8, inlinedAt: !4)
!7 = !DILocation(line: 300, column: 1, scope: !8)
!8 = !DILexicalBlockFile(scope: !3, file: !DIFile(filename: "standard.py", directory: "triton/language"),
                         discriminator: 0)
!11 = !{{!"out", !"scale", !"c"}}
"""


LOAD, STORE = "%x = load i32, ptr addrspace(1) %1, !dbg !5", "store i32 %x, ptr addrspace(1) %0, !dbg !6"
FENCE = "fence release, !dbg !4"


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        ([LOAD, STORE], "`noalias` on the arguments `out` (`%0`) and `scale` (`%1`)"),
        ([LOAD, FENCE], "load the value once, before the loop"),
        ([LOAD.replace("!5", "!7"), FENCE], None),
        (["%x = load i32, ptr addrspace(3) @lds, !dbg !5", FENCE], None),
    ],
)
def test_opt_remarks_once_on_a_line_that_the_user_can_change(lines, advice):
    text = in_loop(*lines)
    assert RULES.entry("llvm/opt").conclude(given(text).subject())["obstacle"]
    assert [(str(each.origin), advice in each.help) for each in remarks(text)] == [("k.py:2", True)] * bool(advice)


def test_an_output_does_not_replace_the_source_that_is_shown(found):
    Path("k.ll").write_text(in_loop(LOAD, STORE))
    result = CliRunner().invoke(commands, ["opt", "k.ll", "-o", "src/k.py"])
    assert "cannot write src/k.py: it is an input" in result.stderr
    assert Path("src/k.py").read_bytes() == KERNEL
