"""The remarks of `--offload` say where each loop of the source went, and why it is not on the grid."""

import re

import pytest

from loomlog.inputs import Input, Settings
from support import needs
from support.driver import RULES, unit

C = """
void sweep(int n, float *restrict y, const float a[restrict 64][64]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      y[j] += a[i][j];
}
void both(int n, int *restrict a, int *restrict b) {
  for (int i = 1; i < n; i++) {
    a[i] = i;
    b[i] = b[i - 1];
  }
}
void steps(int n, int a[restrict 64][64]) {
  for (int t = 1; t < n; t++)
    for (int j = 1; j < n; j++) a[t][j] = a[t - 1][j - 1];
}
void skewed(int n, int a[restrict 64][64][64]) {
  for (int i = 0; i < n; i++)
    for (int t = 1; t < n; t++)
      for (int j = 1; j < n; j++) a[i][t][j] = a[i][t - 1][j - 1];
}
void four(int a[restrict 8][8][8][8]) {
  for (int i = 0; i < 8; i++) for (int j = 0; j < 8; j++)
    for (int k = 0; k < 8; k++) for (int l = 0; l < 8; l++) a[i][j][k][l]++;
}
void few(int n, int a[restrict 64][3]) {
  for (int t = 1; t < n; t++)
    for (int j = 0; j < 3; j++) a[t][j] = a[t - 1][2 - j];
}
void until(int n, int *a) {
  while (a[0] < 9)
    for (int i = 0; i < n; i++) a[i]++;
}
void loaded(int n, int a[restrict 64][64]) {
  int steps = a[0][0];
  for (int t = 1; t < steps; t++)
    for (int j = 1; j < n; j++) a[t][j] = a[t - 1][j - 1];
}
void ordered(int n, volatile int *v) {
  for (int i = 0; i < n; i++)
    v[i] = 1;
}
int sums(int n, const int *a) {
  int s = 0;
  for (int i = 0; i < n; i++) s += a[i];
  for (int i = 0; i < 9; i++) s ^= a[i];
  for (int i = 0; i < n; i++) {}
  return s;
}
void solve(int n, const int *restrict a, int *restrict x) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) x[i] -= a[j] * x[j];
}
float floats(int n, const float *a) {
  float s = 0;
  for (int i = 0; i < n; i++) s += a[i];
  return s;
}
void copy(int n, const int *from, int *to) {
  for (int i = 0; i < n; i++)
    to[i] = from[i];
}
void scratch(int n, int a[restrict 64][2], int *restrict t) {
  for (int i = 0; i < n; i++) { t[0] = a[i][0]; a[i][0] = a[i][1]; a[i][1] = t[0] * t[0]; }
}
"""
IN_ORDER, SOLO = "in order within each work-item", "on one work-item"
EXPECTED = {  # the labels, and then parts of the notes and the help
    "sweep": ([IN_ORDER, "on axis x, interchanged"], "line 3: the load of `%y` at line 5", "neither address advances"),
    "both": (
        ["on axis x of `both_0`; on one work-item of `both_1`"],
        "`%b` at line 10:12 depends on the store at line 10:10",
    ),
    "steps": (["on the host", "on axis x"], "line 14: ", "the subscripts meet 1 iteration apart"),
    "skewed": (["on axis x", IN_ORDER, IN_ORDER], "line 20: the iterations are independent, but from one run"),
    "four": (
        ["on axis z", "on axis y", IN_ORDER, "on axis x"],
        "line 24:5: the iterations are independent, but no axis",
    ),
    "few": ([SOLO, SOLO], "line 28: the iterations are independent, but too few"),
    "until": (
        [SOLO, SOLO],
        "line 31: the number of iterations",
        "line 32: it is inside an uncounted loop or a switch, at line 31",
    ),
    "loaded": (
        [SOLO, SOLO],
        "line 37: the iterations are independent, but the host cannot work out the bounds or the condition at line 36",
    ),
    "ordered": ([SOLO], "line 40: it has a volatile access, at line 41"),
    "sums": (
        [
            "on axis x of `sums_0`, as partial results; one work-item of `sums_1` combines them, or runs a short loop",
            SOLO,
            "left out: nothing needs its iterations",
        ],
        "line 46: it is a reduction, but too short",
    ),
    "solve": ([SOLO, SOLO], "line 51: the load of `%x`"),
    "floats": ([SOLO], "each iteration takes `%s` from the one before", "with `--cflags -ffast-math`"),
    "copy": (
        [SOLO],
        "`%from` and `%to` may be bound to the same storage",
        "mark them `restrict`, or pass `--assume-noalias`",
    ),
    "scratch": (["on axis x"], "each work-item of `scratch_0` has its own `%t`"),
}


def words(remarks):
    return "\n".join(text for remark in remarks for text in (*remark.notes, remark.help or ""))


@pytest.fixture(scope="module")
def plans():
    needs.program("clang-22")
    whole = Input("test.c", Settings(RULES, offload=True), C.encode()).mlir()
    return {plan.host.sym_name.data: plan for plan in whole.offloaded(flat=False)}


@pytest.mark.parametrize("name", EXPECTED)
def test_places_and_reasons(plans, name):
    (labels, *parts), remarks = EXPECTED[name], plans[name].remarks
    assert [label.text for remark in remarks for label in remark.labels] == labels
    assert [part for part in parts if part not in words(remarks)] == []
    assert any(remark.help for remark in remarks) == (name in ("floats", "copy"))


def test_the_first_counts_kernels_and_temporaries(plans):
    assert plans["sums"].remarks[0].message == "`sums` becomes 2 kernels, with 1 temporary"
    assert plans["sweep"].remarks[0].message == "`sweep` becomes 1 kernel, with no temporaries"


def test_the_flags_that_the_help_names_do_put_the_loop_on_the_grid():
    text = """func.func @f(%a: memref<500xf32>, %first: f32) -> f32 {
      %r = affine.for %i = 0 to 500 iter_args(%s = %first) -> f32 {
        %x = affine.load %a[%i] : memref<500xf32>
        %c = arith.cmpf olt, %x, %s FLAGS : f32
        %t = arith.select %c, %x, %s : f32
        affine.yield %t : f32
      }
      return %r : f32
    }"""

    def remark(flags):
        (plan,) = unit(text.replace("FLAGS", flags), offload=True).offloaded(flat=False)
        return plan.remarks[1]

    (flags,) = re.findall("`(fastmath<.*>)` at line 4", remark("").help)
    assert "as partial results" in remark(flags).labels[0].text


@pytest.mark.parametrize("name", needs.share(needs.kernel_names(), 4))
def test_each_loop_of_a_kernel_has_an_axis_or_a_reason(name):
    text = needs.kernel(name)
    (plan,) = unit(text, offload=True, assume_noalias=True).offloaded(flat=False)
    labels = [(label, remark) for remark in plan.remarks for label in remark.labels]
    loops = [number for number, line in enumerate(text.split("\n"), 1) if re.search(r"\.(for|while) ", line)]
    assert [label.span.position[0] for label, _ in labels] == loops
    for (label, remark), line in zip(labels, loops, strict=True):
        has_reason = any(re.search(rf"\b{line}\b", note.partition(":")[0]) for note in remark.notes)
        assert has_reason == bool(re.search("host|work-item", label.text))
