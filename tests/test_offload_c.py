"""C under `--offload`: which of its loops reach the grid, and that the results are those of clang's own code."""

import random

import numpy as np
import pytest
from test_offload_loops import axes

from support.c_native import Native, Pointer
from support.driver import Program
from support.needs import share

BODY = "b[i] += a[i] + 1;"
GRID = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++)"
REVERSING = "for (int i = 0; i < n; i++) t[i] = a[i]; for (int i = 0; i < n; i++) b[i] = t[n - 1 - i]; free(t);"
# Each with the axes of its launches. All take (int m, int n, int *a, int *b).
FORMS = {
    "down": (f"for (int i = n - 1; i >= 0; i--) {BODY}", [1]),
    "inclusive": (f"for (int i = 1; i <= n; i++) {BODY}", [1]),
    "unsigned_range": (f"for (size_t i = m; i < (size_t)n; i++) {BODY}", [1]),
    "wider_limit": (f"for (int i = 0; i < (size_t)n; i++) {BODY}", [1]),
    "one_ahead": (f"for (int i = 0; i + 1 < n; i += 2) {BODY}", [1]),
    "stepped_first": (f"int i = n; while (--i >= 0) {BODY}", [1]),
    "walking": ("while (n--) *b++ = *a++; *b = 7;", [1, 0]),
    "to_the_end": ("for (int *end = a + n; a != end; a++) *b++ = *a;", [1]),
    "halving": ("for (int i = 0; i < n; i += 2) *b++ = a[i] + a[i + 1];", [1]),
    "walking_rows": (f"{GRID} *b++ = a[j * m + i];", [2]),
    "triples": ("for (int i = 0; i < n; i++) b[3 * i] = b[3 * i + 1];", [1]),
    "fixed_rows": (f"int (*c)[7] = (void *)b; {GRID} c[j][i] += a[j];", [2]),
    "local_rows": (f"int c[6][7]; {GRID} c[i][j] = a[j] + i; {GRID} b[i * n + j] = c[m - 1 - i][j];", [2, 2]),
    "variable_rows": (f"int (*c)[m][n] = (void *)b; for (int k = 0; k < m; k++) {GRID} c[k][i][j] += k;", [3]),
    "rows_downwards": ("for (int i = m; i-- > 0;) for (int j = n - 1; j >= 0; j--) b[i * n + j] += i;", [2]),
    "channels": (f"{GRID} for (int k = 0; k < 3; k++) b[(i * n + j) * 3 + k] += a[k];", [3]),
    "ends_of_rows": (
        "for (int i = 1; i < n - 1; i++) { b[i * n + n - 1] = b[i * n];"
        "for (int j = n - 2; j > 0; j--) b[i * n + j] += b[i * n + j + 1]; b[i * n] = b[i * n + 1]; }",
        [1],
    ),
    "row_sums_for_columns": (
        "for (int i = 1; i < m; i++) { int s = 0; for (int j = 0; j < n; j++) s += a[i * n + j];"
        "for (int j = 0; j < n; j++) b[j] = b[j] * 3 + s; }",
        [1, 1],
    ),
    "row_sums_in_turn": (
        "for (int i = m; i >= 0; i -= 2) { int s = 0, t = 0; for (int j = 0; j < n; j++) s += a[i * n + j];"
        "for (int j = 0; j < n; j++) t += a[j] ^ s; b[0] = b[0] * 3 + t; }",
        [1, 0],
    ),
    "row_sums_fed_back": (
        "for (int i = 0; i < m; i++) { int s = 0; for (int j = 0; j < n; j++) s = s * 3 + b[j]; b[1] = s & 7; }",
        [0],
    ),
    "from_malloc": (f"int *t = malloc(n * sizeof *t); {REVERSING}", [1, 1]),
    "from_calloc": (f"int *t = calloc(n, sizeof *t); {REVERSING}", [1, 1, 1]),
    "past_the_row": ("for (int i = 0; i < m; i++) for (int j = 0; j <= n; j++) b[i * n + j] += b[i * n + j] + i;", [1]),
}
SIZES = [(0, 3), (3, 0), (2, 5), (5, 4)]


def function(body):
    return f"#include <stdlib.h>\nvoid f(int m, int n, int *restrict a, int *restrict b) {{ {body} }}"


def assert_agrees(text, sizes):
    """The simulator also finds races. Returns the axes of the launches."""
    program, native = Program(text, language="c", offload=True), Native(text, "-O0")
    for m, n in sizes:
        arrays = np.random.default_rng(m).integers(0, 9, (2, 600), np.int32)
        _, expected = native.case(
            "f", None, [np.int32(m), np.int32(n), *(Pointer(each, each.dtype) for each in arrays)]
        )
        saved = program.run(np.int32(m), np.int32(n), *arrays, grid=1, block=(2, 2, 2))
        assert [saved["arg2"].tobytes(), saved["arg3"].tobytes()] == [*expected.values()], f"{text}\n{m} {n}"
    return axes(program)


@pytest.mark.parametrize("name", FORMS)
def test_a_form_of_loop_is_spread(name):
    body, expected = FORMS[name]
    assert assert_agrees(function(body), SIZES) == expected


def test_a_subscript_that_leaves_its_row_is_reported_unless_the_flags_give_a_level():
    text = function("int (*c)[4] = (void *)b; for (int k = 0; k < n; k++) c[m][k] = k;")
    arguments = np.int32(0), np.int32(6), *np.zeros((2, 8), np.int32)
    assert Program(text, language="c", offload=True).failure(*arguments).code == "out-of-range"
    saved = Program(text, language="c", offload=True, cflags=["-O1"]).run(*arguments)
    assert saved["arg3"].tolist() == [0, 1, 2, 3, 4, 5, 0, 0]


def random_nest(seed):
    """Over a flattened array, with columns that may leave their rows."""
    choose = random.Random(seed).choice
    type = choose(["int", "int", "long"])

    def loop(counter, limits):
        first, limit = choose(["0", "0", "1"]), choose(limits) + choose(["", "", " - 1", " + 1"])
        up, down = f"= {first}; {counter} < {limit}; {counter}++", f"= {limit} - 1; {counter} >= {first}; {counter}--"
        return f"for ({type} {counter} {choose([up, up, down])})"

    shape = choose(
        ["b[60 + (R) * n + (C)]", "b[((R) * n + (C)) * 2 + K + 60]", "c[R][C]", "b[(R) * (m * n) + K * n + (C) + 90]"]
    )

    def element(columns, channel="0"):
        row, column = choose(["i"] * 6 + ["i + 1", "0"]), choose(columns)
        return shape.replace("R", row).replace("C", column).replace("K", channel)

    ends, columns = ["0", "n - 1", "0", "n - 1", "n", "-1"], ["j"] * 5 + ["j + 1", "j - 1", "n - 1 - j", "n - 1"]
    inner = loop("k", ["m" if "m" in shape else "2"]) if "K" in shape else ""
    written = element(columns, "k")
    update = f"{written} += {choose([written, written, element(columns, 'k')])} * 3 + i;"
    edge = choose(["", f"{element(ends)} ^= i + 1;"])
    nest = f"{loop('i', ['m', 'n'])} {{ {edge} {loop('j', ['n', 'n', 'n', 'i', 'm'])} {inner} {update} }}"
    return function(f"int (*c)[n] = (void *)(b + 60); {nest}")


def test_random_flattened_nests_agree():
    launches = [assert_agrees(random_nest(seed), [(3, 1), (2, 3), (4, 4)]) for seed in share(range(13, 25), 2)]
    assert any(max(each) > 1 for each in launches) and [0] in launches
