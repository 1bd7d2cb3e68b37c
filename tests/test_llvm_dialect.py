"""Reading and printing the dialects `llvm` and `cf`, against MLIR's own tools."""

import ctypes

import numpy as np
import pytest

from loomlog.diagnostics import Source
from loomlog.dialect.data_layout import data_layout
from loomlog.frontend.mlir.extensions.llvm_globals import LlvmGlobalOp
from loomlog.frontend.mlir.extensions.llvm_types import placement
from loomlog.frontend.mlir.parser import parse
from support.c_native import Native, llvm_dialect, llvm_ir
from support.driver import Program, fmt, lines_of, marked_line, refusal
from support.needs import PROJECT, tool

BRANCHES = """func.func @f(%a: i32, %c: i1) {
  cf.switch %a : i32, [default: ^1(%a : i32), 4: ^end, -1: ^1(%a : i32)]
^1(%x: i32):
  cf.cond_br %c weights([1, 2]), ^end, ^1(%x : i32) {note}
^end:
  cf.switch %a : i32, [default: ^end_1]
^end_1:
  cf.br ^end
^never:
  ub.unreachable
}"""
TEMPLATES = """template <class T> __attribute__((noinline)) T twice(T x) { return x + x; }
struct Guard { Guard(); ~Guard(); int *p; };
Guard::Guard() {}
extern "C" int printf(const char *, ...);
int f(int *__restrict a, int n) {
  Guard guard;
  for (int i = 0; i < n; i++) switch (a[i]) { case 1: printf("\\xff\\n"); case 5: a[i] = twice(i); }
  return *guard.p;
}"""


def mlir_opt(text, *flags):
    return tool("mlir-opt-22", *flags, given=text.encode()).decode()


def from_templates(level):
    ir = tool("clang-22", "-x", "c++", "-", level, "-g", "-S", "-emit-llvm", "-o", "-", given=TEMPLATES.encode())
    return llvm_dialect(ir.decode())


@pytest.mark.parametrize(
    "source",
    [
        lambda: BRANCHES,
        lambda: llvm_dialect((PROJECT / "tests/inputs/llvm/syntax.ll").read_text()),
        lambda: from_templates("-O0"),
        lambda: from_templates("-O2"),
    ],
    ids=["cf", "all", "-O0", "-O2"],
)
def test_mlir_reads_back_what_it_wrote(source):
    text = source()
    expected, printed = mlir_opt(text), fmt(text)
    assert mlir_opt(printed) == expected and fmt(printed) == printed
    assert mlir_opt(fmt(mlir_opt(text, "--mlir-print-op-generic"), generic=True)) == expected


def test_debug_attributes_are_not_written_out():
    chain = "".join(f"#n{k + 1} = #llvm.node<#n{k}, #n{k}>\n" for k in range(2000))
    text = f"#n0 = #llvm.node<>\n{chain}module attributes {{a.b = #n2000}} {{}}"
    assert len(text) / 2 < len(fmt(text)) < 2 * len(text)


def test_globals_have_the_bytes_that_clang_gives_them():
    source = """struct Entry { char tag; double weight; short sizes[3]; char name[3]; };
    struct Entry table[3] = {{1, -2.5, {3, 4}, "\\xfe"}, [2] = {.name = "ab"}};
    int sparse[40] = {1, -2};
    float grid[2][2] = {{1, 2}, {3, 4}};
    _BitInt(24) odd[2] = {5, 6};
    int __attribute__((vector_size(12))) rows[2] = {{1, 2, 3}, {4, 5, 6}};
    long zero;"""
    library = Native(source)._library
    found = [op for op in parse(Source("", llvm_dialect(llvm_ir(source)))).ops if isinstance(op, LlvmGlobalOp)]
    assert len(found) == 6
    for op in found:
        size = placement(op.type, data_layout(op)).size
        assert op.contents() == bytes((ctypes.c_char * size).in_dll(library, op.sym_name.data))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "cf.cond_br %c, ^a, ^b\n^a:\n%x = arith.addi %n, %n : i32\ncf.br ^b\n^b:\nreturn %x : i32 // here",
            "dominate",
        ),
        ("cf.br ^a(%c : i1) // here\n^a(%x: i32):\nreturn %x : i32", "do not fit its arguments"),
        ("cf.br ^nowhere // here", "no block `^nowhere`"),
        ("cf.br ^a\n^a:\ncf.br ^a\n^a: // here\ncf.br ^a", "defined twice"),
        ("scf.if %c { // here\ncf.br ^a\n^a:\nscf.yield\n}\nreturn %n : i32", "several blocks"),
        ("%p = llvm.mlir.addressof @g : !llvm.ptr // here\nreturn %n : i32", "no such global"),
        ("%r = llvm.call @f(%n, %c) : (i32, i1) -> i32 // here\nreturn %r : i32", "cannot call a 'func.func'"),
    ],
)
def test_errors_name_the_place_and_the_cause(body, words):
    text = f"func.func @f(%n: i32, %c: i1) -> i32 {{\n{body}\n}}"
    problem = refusal(fmt, text)
    assert words in problem.message and lines_of(problem)[0] == marked_line(text)


def test_a_kernel_may_have_blocks():
    text = """gpu.module @m { gpu.func @k(%a: memref<4xindex>, %n: index) kernel {
      %i = gpu.thread_id x
      %is_inside = arith.cmpi ult, %i, %n : index
      cf.cond_br %is_inside, ^store, ^end
    ^store:
      memref.store %i, %a[%i] : memref<4xindex>
      gpu.return
    ^end:
      gpu.return
    } }"""
    assert Program(fmt(text)).run(np.full(4, 9), np.int64(3), grid=1, block=4)["arg0"].tolist() == [0, 1, 2, 9]
