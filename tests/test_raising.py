"""Pointers made subscripts: what each root becomes, and what is refused. Results are held to clang's in test_c_*."""

import re

import numpy as np
import pytest

import loomlog
from loomlog.diagnostics import LoomlogError
from support.needs import tool

HEAD = "#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n"


@pytest.fixture
def module_of(tmp_path):
    def load(text, level="-O1", **settings):
        (tmp_path / "k.c").write_text(HEAD + text)
        tool("clang-22", level, "-g", "-S", "-emit-llvm", str(tmp_path / "k.c"), "-o", str(tmp_path / "k.ll"))
        return loomlog.load(tmp_path / "k.ll", **settings)

    return load


def ints(*numbers):
    return np.array(numbers, np.int32)


@pytest.mark.parametrize(
    ("text", "element", "is_typed"),
    [
        ("void f(float *x, int n) { while (n--) *x++ *= 2; }", "f32", True),
        ("void f(float *x, int n) { memset(x, 0, 4 * (size_t)n); x[n] = 1; }", "f32", True),
        ("void f(float *x, size_t n) { memset(x, 0, n); x[1] = 1; }", "i8", False),
        ("struct s { int a; float b; }; void f(struct s *x, int i) { x[i].b = x[i].a; }", "i32", False),
        ("struct s { short a; double b; }; void f(struct s *x, int i) { x[i].b = x[i].a; }", "i16", False),
        ("int f(char *x, long i) { return *(int *)(x + i); }", "i8", False),
        ("int f(char *x, long i) { return *(int *)(x + (i & -4)); }", "i32", True),
    ],
)
def test_the_elements_are_the_largest_that_every_access_keeps_to(module_of, text, element, is_typed):
    (port,) = re.findall(r"memref<\?x(\w+)> (\{.*?\})", module_of(text).lower())
    assert (port[0], "loomlog.untyped" not in port[1]) == (element, is_typed)


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_a_pointer_keeps_its_root_through_a_local_array(module_of, level):
    module = module_of(
        """int f(int *a, int *b, int i) {
             int own[2] = {70, 80}, *rows[4] = {a + 1, b, own + 1, 0};
             if (!rows[i]) return -1;
             return rows[i][-(i != 1)]++;
           }""",
        level,
    )
    runs = [module.run(ints(10, 20), ints(30, 40), i) for i in range(4)]
    assert [run.results[0] for run in runs] == [10, 30, 70, -1]
    assert [[*run.memrefs[0], *run.memrefs[1]] for run in runs[:2]] == [[11, 20, 30, 40], [10, 20, 31, 40]]


@pytest.mark.parametrize(("to", "of"), [(0, 2), (2, 0)])
def test_memmove_between_arguments_goes_the_way_that_their_addresses_ask(module_of, to, of):
    data = ints(*range(8))
    expected = data.copy()
    expected[to : to + 5] = data[of : of + 5]
    run = module_of("void f(int *all, int *to, int *of, long n) { memmove(to, of, 4 * n); }").run(
        data, data[to:], data[of:], 5
    )
    assert run.memrefs[0].tolist() == expected.tolist()


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_a_constant_table_may_hold_addresses(module_of, level):
    module = module_of(
        """int f(int i, int j) {
             static const int low[] = {1, 2, 3}, high[] = {10, 20, 30};
             static const struct { const int *row; int sign; } rows[] = {{low, 1}, {high + 1, -1}, {0, 0}};
             static const char *const names[] = {"ab", "cd", "ef"};
             return (rows[i].row ? rows[i].row[j] * rows[i].sign : 0) + 1000 * names[i][j];
           }""",
        level,
    )
    assert [module.run(i, 1).results[0] for i in range(3)] == [
        1000 * ord("b") + 2,
        1000 * ord("d") - 30,
        1000 * ord("f"),
    ]


def test_a_pointer_into_an_argument_can_be_returned(module_of):
    module = module_of("int *f(int *x, int n) { for (; n--; x++) if (*x < 0) return x; return 0; }")
    assert [module.run(ints(1, 2, -3), n).results[0] for n in (3, 2)] == ["arg0+8", "null"]


def test_atomics_keep_their_contract(module_of):
    module = module_of(
        """int f(int *x, int i) {
             int expected = 5;
             __atomic_fetch_add(x + i, 2, __ATOMIC_RELAXED);
             return __atomic_compare_exchange_n(x + 1, &expected, 9, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
           }"""
    )
    assert "monotonic" in module.lower()
    runs = [module.run(ints(0, 3), i) for i in (0, 1)]
    assert [(run.results[0], run.memrefs[0].tolist()) for run in runs] == [(0, [2, 3]), (1, [0, 9])]


@pytest.mark.parametrize(
    "header",
    [
        "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++)",
        "for (int i = 1; i < m - 1; i++) for (int j = 1; j < n - 1; j++)",
    ],
)
@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_the_rows_of_a_matrix_are_told_apart(module_of, header, level):
    text = f"void f(int m, int n, float *x) {{ {header} x[i * n + j] += 1; }}"
    assert len(module_of(text, level).query("independent_iterations(Loop)")) == 2
    assert not loomlog.loads(module_of(text, level, optimize=True).lower()).check()


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_arrays_of_any_size_can_be_made_in_a_loop(module_of, level):
    text = """int f(int n) {
                int sum = 0;
                for (int i = 1; i <= n; i++) {
                  int stack[i], *heap = calloc(n, sizeof(int));
                  for (int j = 0; j < i; j++) stack[j] = heap[j / 2] += j;
                  sum += stack[i - 1] + heap[n - 1];
                  free(heap);
                }
                return sum;
              }"""
    expected = sum(j + (j - 1) * (j % 2) for j in range(6))
    assert [module_of(text, level).run(6, on=on).results for on in ("simulator", "cpu")] == [[expected]] * 2


def test_an_allocation_of_any_size_can_be_used_after_its_branch(module_of):
    text = """int f(int n, int *x) {
                int *copy = 0;
                if (n > 1) memcpy(copy = malloc(4 * n), x, 4 * n);
                for (int i = 0; i < n; i++) x[i] = copy ? copy[n - 1 - i] : -1;
                return n;
              }"""
    module = module_of(text, "-O0")
    runs = [module.run(3, ints(1, 2, 3)), module.run(3, ints(1, 2, 3), on="cpu"), module.run(1, ints(1))]
    assert [run.memrefs[1].tolist() for run in runs] == [[3, 2, 1], [3, 2, 1], [-1]]


def test_loops_are_nested_directly_though_clang_guards_them(module_of):
    text = (
        "void f(int m, int n, float *x) { for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) x[i * n + j] = 1; }"
    )
    module = module_of(text)
    assert not module.query('opcode(Op, "scf.if")')
    for m, n in [(2, 3), (2, 0), (0, 2), (-1, 2), (2, -(2**31))]:
        assert module.run(m, n, np.zeros(8, np.float32)).memrefs[2].sum() == max(m, 0) * max(n, 0)


def test_a_subscript_with_no_name_is_explained():
    tool("clang-22", "--version")
    module = loomlog.loads(
        "void f(int n, char *restrict keys, int *restrict bins) {\nwhile (n--) bins[*keys++]++; }", language="c"
    )
    assert "because the subscript is loaded at line 2" in str(module.why("independent_iterations(scf.for@2)"))


def test_all_refusals_of_a_function_come_at_their_lines(module_of):
    text = """int *f(int **rows, long at, int n, int **out) {
                static int table[4];
                int sum = rows[n][0];
                sum += *(int *)at;
                int *last = 0;
                for (int i = 0; i < n; i++) {
                  int *fresh = malloc(n * 4);
                  fresh[i] = last ? last[i / 2] : sum;
                  last = fresh;
                }
                table[n] = last[0];
                return table + n;
              }"""
    with pytest.raises(LoomlogError) as raised:
        module_of(text).lower()
    found = [(each.labels[0].span.position[0] - HEAD.count("\n"), each.message) for each in raised.value.diagnostics]
    expected = [(3, "any address"), (4, "any address"), (7, "used after the iteration"), (12, "cannot leave")]
    assert [line for line, _ in found] == [line for line, _ in expected]
    assert all(words in message for (_, message), (_, words) in zip(found, expected, strict=True))
