"""The ops that C and LLVM IR become: their flags and constants, their places and names, and what is refused."""

import io
from collections import Counter
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from loomlog.diagnostics import Source
from loomlog.frontend.mlir.extensions.llvm_attributes import body_of
from loomlog.frontend.mlir.extensions.llvm_functions import LlvmFuncOp, RefusedOp
from loomlog.frontend.mlir.extensions.llvm_globals import LlvmGlobalOp
from loomlog.frontend.mlir.parser import parse
from loomlog.frontend.mlir.places import name_of, nested_ops, span_of
from loomlog.frontend.mlir.verifier import verify
from loomlog.import_pipeline import Program
from loomlog.inputs import Settings
from loomlog.languages import by_suffix
from support.driver import refusal
from support.needs import program, share, tool

TRIPLES = ["x86_64-linux-gnu", "aarch64-linux-gnu", "riscv64-linux-gnu", "amdgcn-amd-amdhsa"]
HEAD = 'target triple = "x86_64-unknown-linux-gnu"\n'


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(name, text=None, graph=None, flags=()):
    if text is not None:
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    if (language := by_suffix(name)) != "llvm":
        program("clang-22")
    read = Program(name, Path(name).read_bytes(), language, flags, Settings().rules)
    verify(module := read.module(graph or read.entries))
    return module


def compiled(text, *flags, triple=TRIPLES[0], output="k.ll"):
    Path("k.c").write_text(text)
    tool(
        "clang-22",
        f"--target={triple}",
        "-nogpulib",
        "-emit-llvm",
        "-S" if ".ll" in output else "-c",
        *flags,
        "k.c",
        "-o",
        output,
    )
    return output


def named(module, name):
    return [op for op in nested_ops(module) if op.name == name]


def functions(module):
    return [op for op in module.ops if isinstance(op, LlvmFuncOp) and not op.is_declaration]


def refusals(module):
    return {span_of(op).position[0]: op.message for op in nested_ops(module) if isinstance(op, RefusedOp)}


EVERY_FLAG = f"""{HEAD}
%pair = type {{ i32, [4 x double] }}
define <2 x float> @f(ptr noalias %p, ptr byval(%pair) align 8 %q, i32 %a, i32 %b, <2 x float> %v, float %x) {{
  %s = add nuw nsw i32 %a, %b
  %d = sdiv exact i32 %s, %b
  %o = or disjoint i32 %d, %a
  %z = zext nneg i32 %o to i64
  %t = trunc nsw i64 %z to i16
  %g = getelementptr inbounds nuw %pair, ptr %q, i64 %z, i32 1, i16 %t
  %h = getelementptr nusw i8, ptr %g, i64 -4000000000
  %l = load volatile double, ptr %h, align 2
  %n = fptrunc double %l to float
  %m = fmul nnan contract float %n, %x
  %u = fadd fast float %m, %x
  %c = fcmp uno float %u, %x
  %k = icmp sle i32 %a, %b
  %e = select i1 %c, i1 %k, i1 %c
  store atomic i32 %a, ptr %p syncscope("agent") release, align 4
  %r = atomicrmw volatile umax ptr %p, i32 %b acq_rel, align 4
  atomicrmw and ptr %p, i32 %r monotonic, align 8
  %w = cmpxchg weak ptr %p, i32 %a, i32 %b seq_cst acquire, align 4
  %y = extractvalue {{ i32, i1 }} %w, 1
  fence syncscope("singlethread") seq_cst
  %i = insertelement <2 x float> %v, float %u, i1 %y
  %j = insertelement <2 x float> %i, float %u, i1 %e
  %f = shufflevector <2 x float> %j, <2 x float> %v, <2 x i32> <i32 3, i32 poison>
  ret <2 x float> %f
}}
"""


def test_the_ops_are_those_of_mlir_translate():
    def stated(module):
        (function,) = functions(module)
        ops = [op for op in nested_ops(function) if op.name != "llvm.mlir.constant"]
        return function.arg_attrs, [
            (op.name, op.operand_types, op.result_types, {**op.attributes, **op.properties}) for op in ops
        ]

    theirs = tool("mlir-translate-22", "--import-llvm", given=EVERY_FLAG.encode()).decode()
    assert stated(imported("k.ll", EVERY_FLAG)) == stated(parse(Source("theirs", theirs)))


TABLES = """
struct mixed { char c; double d; short s[3]; _Bool b; };
struct __attribute__((packed)) tight { char c; int i; };
typedef float four __attribute__((vector_size(16)));
const struct mixed mixed[2] = {{-1, 0.1, {1, -2, 3}, 1}, {'"', -0.0}};
const struct tight tight = {7, -9};
const float floats[] = {0.1f, 1e-45f, -__builtin_inff(), __builtin_nansf("0x15"), 1.5f};
const _Float16 halves[] = {0.1, -65504};
const long double wide[] = {0.1L, -3};
const __int128 big = -((__int128)5 << 70);
const char text[9] = "a\\\\\\"\\xff, @x";
const four lanes[2] = {{1, 2, 3, 4}, {5, 5, 5, 5}};
const int sparse[100] = {1, 2};
const void *pick(int i) {
  return i == 0 ? (void *)mixed : i == 1 ? (void *)&tight : i == 2 ? (void *)floats : i == 3 ? (void *)halves :
         i == 4 ? (void *)wide : i == 5 ? (void *)&big : i == 6 ? (void *)text : i == 7 ? (void *)lanes :
         (void *)sparse;
}
"""


@pytest.mark.parametrize("triple", share(TRIPLES, 3))
def test_globals_have_the_bytes_that_clang_gives_them(triple):
    module = imported(compiled(TABLES, triple=triple))
    found = {op.sym_name.data: op.contents() for op in module.ops if isinstance(op, LlvmGlobalOp)}
    elf = ELFFile(io.BytesIO(tool("clang-22", f"--target={triple}", "-nogpulib", "-c", "k.c", "-o", "-")))
    symbols = [each for each in elf.get_section_by_name(".symtab").iter_symbols() if each.name in found]
    assert len(symbols) == 9
    for symbol in symbols:
        data = elf.get_section(symbol["st_shndx"]).data()[symbol["st_value"] :][: symbol["st_size"]]
        assert found[symbol.name] == data, symbol.name


def test_constant_expressions_and_aggregates():
    module = imported(
        "k.ll",
        f"""{HEAD}@g = global [4 x i32] zeroinitializer
@self = global {{ ptr, i8 }} {{ ptr @self, i8 1 }}
define {{ i64, ptr }} @f(ptr %p) {{
  store <2 x ptr> <ptr @g, ptr null>, ptr %p
  store volatile i64 add (i64 ptrtoint (ptr getelementptr inbounds (i8, ptr @g, i64 4) to i64), i64 1), ptr %p
  ret {{ i64, ptr }} {{ i64 3, ptr @self }}
}}""",
    )
    value = named(module, "llvm.store")[1].operands[0]
    chain = []
    while value.owner.operands:
        chain.append(value.owner.name)
        value = value.owner.operands[0]
    assert (chain, value.owner.global_name) == (["llvm.add", "llvm.ptrtoint", "llvm.getelementptr"], "g")
    assert not refusals(module)
    assert "holds an address" in refusal(named(module, "llvm.mlir.global")[1].contents).message


NESTED = """static __attribute__((noinline)) void put(int *to, int value) {
  *to = value;
}
void fill(int count, const int *from,
          int *restrict into, int unused) {
  for (int i = 0; i < count; i++)
    put(into + i, from[i]);
}
"""


@pytest.mark.parametrize(("triple", "level"), [*zip(TRIPLES, ["-O0", "-O1", "-O1", "-O0"], strict=True)])
def test_with_debug_information_places_and_names_are_those_of_the_c(triple, level):
    module = imported(compiled(NESTED, "-g", level, triple=triple, output="k.bc" if level == "-O1" else "k.ll"))
    (function,) = functions(module)
    assert (str(span_of(function)), span_of(function).text) == ("k.c:4:6", "fill")
    arguments = [(name_of(each), span_of(each).text, span_of(each).position[0]) for each in function.args]
    assert arguments == [("count", "count", 4), ("from", "from", 4), ("into", "into", 5), ("unused", "unused", 5)]
    assert ["llvm.noalias" in each.data for each in function.arg_attrs] == [False, False, True, False]
    assert [(str(span_of(op)), span_of(op).text) for op in named(module, "llvm.load")] == [("k.c:7:19", "from[i]")]
    assert [str(span_of(op)) for op in named(module, "llvm.store")] == ["k.c:2:7"]
    assert {span_of(op).source.name for op in nested_ops(function)} == {"k.c"}
    assert module.attributes["llvm.target_triple"].data.startswith(triple.split("-")[0])


@pytest.mark.parametrize("triple", share(TRIPLES, 2))
def test_without_it_each_op_is_at_its_own_instruction_although_passes_ran(triple):
    module = imported(compiled(NESTED, "-O0", triple=triple))
    ops = [op for op in nested_ops(functions(module)[0]) if not op.name.startswith("llvm.mlir.")]
    assert Counter(op.name for op in ops).items() >= {"llvm.load": 1, "llvm.store": 1, "llvm.add": 1}.items()
    for op in ops:
        word = {"cond_br": "br", "return": "ret"}.get(op.name[5:], op.name[5:])
        assert span_of(op).text.startswith(f"%{name_of(op.results[0])} = {word} " if op.results else word)


def test_the_features_of_the_target_stay():
    (function,) = functions(imported(compiled(NESTED, "-mfma")))
    assert '"+fma"' in body_of(function.attributes["target_features"])


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_text(f"\n\n{NESTED}")])
def test_a_source_that_is_gone_or_changed_is_still_named(change):
    compiled(NESTED, "-g")
    change(Path("k.c"))
    (load,) = named(imported("k.ll"), "llvm.load")
    assert (str(span_of(load)), span_of(load).text) == ("k.c:7:19", "")


def test_code_of_a_library_is_at_the_line_that_calls_it():
    Path("include/c++/1").mkdir(parents=True)
    Path("include/c++/1/swap").write_text("template <class T> void swap(T &a, T &b) { T c = a; a = b; b = c; }\n")
    Path("own.h").write_text("\ninline void clear(int *p) { p[2] = 0; }\n")
    text = '#include <swap>\n#include "own.h"\nvoid f(int *p) {\n  swap(p[0], p[1]);\n  clear(p);\n}\n'
    module = imported("k.cpp", text, flags=["-isystem", "include/c++/1"])
    assert [str(span_of(op)) for op in named(module, "llvm.store")] == ["k.cpp:4:3", "k.cpp:4:3", "own.h:2:34"]


def test_a_file_saved_on_windows_or_in_latin_1_has_the_same_places():
    text = "void f(int *p) { p[0] = p[1];\n  p[2] = p[3]; } /* é */\n"
    variants = text.encode(), b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), text.encode("latin-1")
    for data in variants:
        loads = named(imported("k.c", data), "llvm.load")
        assert [(str(span_of(op)), span_of(op).text) for op in loads] == [("k.c:1:25", "p[1]"), ("k.c:2:10", "p[3]")]


REFUSED = """#include <stdarg.h>
static int odd(int n);
static int even(int n) { return n ? odd(n - 1) : 1; }
static int odd(int n) { return n ? even(n - 1) : 0; }
static int first(int n, ...) { va_list a; va_start(a, n); n = va_arg(a, int); va_end(a); return n; }
static int twice(int x) { return 2 * x; }
static int apply(int (*g)(int), int x) { return g(x); }
int f(int n, int (*g)(int), void **out) {
  n += even(n);
  n += g(n);
  n += first(1, n);
  __asm__ volatile("nop");
  __asm__ volatile("" : : "r"(n));
  *out = (void *)twice;
  return apply(twice, n);
}
"""


def test_what_cannot_be_imported_is_refused_at_its_line():
    found = refusals(imported("k.c", REFUSED, flags=["-O0"]))
    expected = {9: "recursive", 10: "through a pointer", 11: "variable number", 12: "assembly", 14: "function `twice`"}
    assert found.keys() == expected.keys()
    assert all(words in found[line] for line, words in expected.items())


def test_odd_types_and_branches_are_refused_too():
    text = f"""{HEAD}define void @f(ptr %p, ptr %to) {{
entry:
  %v = load <vscale x 4 x i32>, ptr %p
  indirectbr ptr %to, [label %a, label %b]
a:
  store ptr blockaddress(@f, %a), ptr %p
  br label %b
b:
  %n = phi i32 [1, %entry], [2, %a]
  store i32 %n, ptr %p
  store <vscale x 4 x i32> %v, ptr %p
  store ptr blockaddress(@f, %b), ptr %to
  ret void
}}"""
    found = refusals(imported("k.ll", text))
    assert all(word in found[line] for line, word in {4: "scalable", 5: "goto", 7: "goto", 12: "scalable"}.items())


CLASSES = """struct Guard { int *p; Guard(int *q); ~Guard() { *p = 0; } };
Guard::Guard(int *q) : p(q) {}
int seed();
static const int late = seed();
int next(int x) { return x + 1; }
namespace space { int guarded(int *p) { Guard guard(p); return next(*p); } }
int uses_late() { return late; }
int over(int x) { return x; }
int over(float x) { return x; }
thread_local int größe;
int größer() { return größe; }
"""


def test_cpp_that_never_throws_and_its_plain_names():
    module = imported("k.cpp", CLASSES, "guarded", ["-O0"])
    assert [op.name[5:] for op in nested_ops(module) if "mlir" not in op.name] == [
        "func",
        "load",
        "add",
        "store",
        "return",
    ]
    assert functions(imported("k.cpp", graph="space::guarded"))[0].sym_name.data == "space::guarded"
    assert "when the program starts" in refusals(imported("k.cpp", graph="uses_late"))[7]
    unknown = refusal(imported, "k.cpp", graph="nothing")
    assert "`größer`" in unknown.notes[0] and "_ZTW" not in unknown.notes[0]
    ambiguous = refusal(imported, "k.cpp", graph="over")
    assert [(label.span.position[0], label.text) for label in ambiguous.labels] == [
        (8, "this is `_Z4overi`"),
        (9, "this is `_Z4overf`"),
    ]


def test_a_static_function_keeps_its_parameters():
    text = """static __attribute__((noinline)) int get(const int *p, int unused) { return *p; }
static int never_called(int x) { return x; }
int f(const int *p) { return get(p, 1); }"""
    assert [op.sym_name.data for op in functions(imported("k.c", text))] == ["f"]
    assert [str(each.type) for each in functions(imported("k.c", graph="get"))[0].args] == ["!llvm.ptr", "i32"]
    assert [*map(name_of, functions(imported("k.c", graph="never_called"))[0].args)] == ["x"]


def test_inlining_that_would_explode_is_refused_before_it_starts():
    def calling(level):
        call = f"  call void @f{level - 1}(ptr %p)\n" if level else "  store volatile i8 0, ptr %p\n"
        return f"define void @f{level}(ptr %p) {{\n{call * 2}  ret void\n}}\n"

    text = HEAD + "".join(map(calling, range(60)))
    error = refusal(imported, "k.ll", text, "f59")
    assert (error.code, error.labels[0].span.text[:12]) == ("limit", "call void @f")
    assert len(named(imported("k.ll", graph="f3"), "llvm.store")) == 16


@pytest.mark.parametrize(
    ("triple", "cause"),
    [("i686-linux-gnu", "32 bits"), ("powerpc64-linux-gnu", "big-endian"), ("unheard-of", "does not know")],
)
def test_other_targets_are_refused(triple, cause):
    error = refusal(imported, "k.ll", f'\ntarget triple = "{triple}"\ndefine void @f() {{\n  ret void\n}}\n')
    assert (error.code, cause in error.message, error.labels[0].span.position[0]) == ("target", True, 2)
