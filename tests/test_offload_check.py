"""`check --offload`, and what it rests on: the proof that the accesses of grid-stride loops are apart."""

import gc
import random
from itertools import product

import pytest

import loomlog
from loomlog.backend import offloading
from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks
from support.needs import kernel, kernel_names, program, share

ABOUT_LANES = {"race", "race-unchecked", "uncoalesced"}


def found(text, name="k.mlir", checks=Checks(remarks=True), **settings):  # noqa: B008
    diagnostics = checks.of(Input(name, Settings(**settings), text.encode()))
    return [each for each in diagnostics if each.code in ABOUT_LANES or each.severity != "remark"]


def codes(text, **others):
    return {each.code for each in found(text, **others)}


@pytest.mark.parametrize("name", sorted({"gemm", "2mm", "fdtd-2d", "spmv", *share(kernel_names(), 10, 5)} - {"absent"}))
def test_the_corpus_has_no_race_and_none_unchecked(name):
    allowed = set() if name in ("gemm", "2mm", "fdtd-2d") else {"uncoalesced"}
    assert codes(kernel(name), offload=True, assume_noalias=True) <= allowed


TRANSPOSE = """func.func @f(%n: index, %a: memref<40x40xf64>, %b: memref<40x40xf64>) {
  affine.for %i = 0 to %n { affine.for %j = 0 to %n {
    %v = affine.load %a[%j, %i] : memref<40x40xf64>
    affine.store %v, %b[%i, %j] : memref<40x40xf64>
  } }
  return
}
"""
SUM = """func.func @g(%n: index, %a: memref<40xf64>) {
  affine.for %i = 1 to %n {
    %v = affine.load %a[%i - 1] : memref<40xf64>
    affine.store %v, %a[%i] : memref<40xf64>
  }
  return
}
"""


@pytest.mark.parametrize("launch", [{}, {"block": (32, 4, 2)}, {"arguments": {0: 40}}])
def test_only_the_column_of_a_transpose_is_uncoalesced(launch):
    (remark,) = found(TRANSPOSE + SUM, offload=True, assume_noalias=True, **launch)
    assert (remark.code, remark.function, remark.labels[0].span.position[0]) == ("uncoalesced", "f_0", 3)


def test_a_function_is_chosen_by_its_own_name():
    for graph, expected in [("f", {"uncoalesced"}), ("g", set())]:
        checks = Checks(graph=graph, remarks=True)
        assert codes(TRANSPOSE + SUM, checks=checks, offload=True, assume_noalias=True) == expected


def test_an_allocation_whose_loop_has_left_the_host():
    text = SUM.replace(
        "    %v =", "    %t = memref.alloc() : memref<40xf64>\n%u = affine.load %t[%i] : memref<40xf64>\n%v ="
    )
    text = text.replace("affine.store %v, %a", "affine.store %v, %t[%i + 1] : memref<40xf64>\naffine.store %u, %a")
    gc.disable()  # which keeps the block that it was written in
    try:
        assert codes(text, checks=Checks(), offload=True) == set()
    finally:
        gc.enable()


def test_machine_code_is_not_tried_with_sizes_that_its_arrays_cannot_have():
    assert codes(TRANSPOSE, checks=Checks(level="machine"), offload=True, assume_noalias=True) == {"race-unchecked"}


def test_a_wrong_plan_is_not_trusted(monkeypatch):
    """The plan is that of a loop with no dependence, whose kernel then reads the element before its own."""
    offload = offloading.offload

    def wrongly(function, rules):
        plan = offload(function, rules)
        (ops,) = ([*each.walk()] for each in plan.kernels.values())
        (load,), (store,) = ([op for op in ops if op.name == name] for name in ("memref.load", "memref.store"))
        load.operands = [store.operands[1], *load.operands[1:]]
        return plan

    text = SUM.replace("%a: ", "%b: memref<40xf64>, %a: ").replace("load %a", "load %b")
    assert not loomlog.loads(text, offload=True, assume_noalias=True).check()
    monkeypatch.setattr(offloading, "offload", wrongly)
    assert codes(text, offload=True, assume_noalias=True) & {"race", "race-unchecked"}


C = """
void product(int n, int m, double *restrict c, double *restrict a) {
  for (int i = 0; i < n; i++) for (int j = i; j < m; j++) for (int k = 0; k < n; k++) c[i * m + j] += a[k * m + j];
}
void pairs(int first, int n, float *restrict a) { for (int i = first; i < n; i += 2) a[i] = a[i + 1]; }
void before_last(long first, long n, float *restrict a) { for (long i = first; i < n; i++) a[i] *= a[n]; }
void eliminate(int n, double a[restrict 40][40]) {
  for (int k = 0; k < n; k++) for (int i = k + 1; i < n; i++) for (int j = k + 1; j < n; j++)
    a[i][j] -= a[i][k] * a[k][j];
}
void scratch(int n, int m, double a[restrict 64][64], double *restrict t) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++) t[j] = a[i][j];
    for (int j = 0; j < m; j++) a[i][j] = t[j] + t[0];
  }
}
"""


def test_c():
    program("clang-22")
    assert codes(C, name="k.c", checks=Checks(), offload=True, block=(16, 4, 2)) == set()


def grid_kernel(body, name="k", type="memref<20x25xi32>"):
    sizes = "".join(
        f"""%{axis} = gpu.global_id {axis} %b{axis} = gpu.block_dim {axis} %g{axis} = gpu.grid_dim {axis}
        %s{axis} = arith.muli %b{axis}, %g{axis} : index
        """
        for axis in "xy"
    )
    return f"""gpu.module @{name}_module {{ gpu.func @{name}(%n: index, %m: index, %a: {type}) kernel {{
%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index
{sizes}{body.replace("TYPE", type)}
gpu.return
}} }}
"""


def update(read="%i, %j", written="%i, %j"):
    return f"""%v = memref.load %a[{read}] : TYPE
    %w = arith.addi %v, %v : i32
    memref.store %w, %a[{written}] : TYPE"""


def nest(body, rows="%y to %n step %sy", columns="%x to %m step %sx"):
    return f"scf.for %i = {rows} {{ scf.for %j = {columns} {{\n{body}\n}} }}"


def guarded(test, body):
    return f"%test = {test} scf.if %test {{\n{body}\n}}"


SERIAL = {"rows": "%c0 to %n step %c1", "columns": "%c0 to %m step %c1"}
FIRST = "arith.cmpi eq, %either, %c0 : index"
EITHER, LAST = "%either = arith.ori %x, %y : index ", "%last = arith.subi %n, %c1 : index "
LIMITED = "%few = arith.minsi %sy, %m : index "
RIGHT = {
    "nest": nest(update()),
    "solo": EITHER + guarded(FIRST, nest(update(), **SERIAL)),
    "last_row": LAST + nest(guarded("arith.cmpi eq, %i, %last : index", update("%c0, %j", "%c0, %j"))),
    "own_element": nest(update("%y, %x", "%y, %x"), **SERIAL),
    "few_rows": LIMITED + guarded("arith.cmpi slt, %y, %m : index", nest(update(), rows="%y to %n step %few")),
}
WRONG = {
    "wrong_loop": nest(update("%c0, %j", "%c0, %j")),
    "serial_rows": nest(update(), rows=SERIAL["rows"]),
    "shifted": nest("%k = arith.addi %j, %c1 : index " + update("%i, %k")),
    "short_step": nest(update(), columns="%x to %m step %gx"),
    "no_guard": nest(update(), **SERIAL),
    "half_a_guard": guarded("arith.cmpi eq, %x, %c0 : index", nest(update(), **SERIAL)),
    "other_arm": RIGHT["solo"].replace("scf.if %test {", "scf.if %test {} else {"),
    "own_last_row": RIGHT["last_row"].replace("%i, %last", "%i, %y"),
    "crossed_ids": nest(update("%x, %y", "%y, %x"), **SERIAL),
    "unguarded_rows": LIMITED + nest(update(), rows="%y to %n step %few"),
    "less_own_id": nest("%k = arith.subi %j, %x : index " + update("%i, %k", "%i, %k")),
    "own_first_row": "%from = arith.addi %y, %x : index "
    + nest(
        "%r = arith.subi %i, %x : index %p = arith.muli %i, %m : index %k = arith.subi %j, %p : index "
        + update("%r, %k", "%r, %k"),
        rows="%from to %n step %sy",
    ),
    "read_before": "%u = memref.load %a[%c0, %c0] : TYPE " + nest("memref.store %u, %a[%i, %j] : TYPE"),
}


@pytest.mark.parametrize("type", ["memref<20x25xi32>", "memref<?x?xi32>"])
def test_edits_that_race_are_not_passed(type):
    text = "".join(grid_kernel(body, name, type) for name, body in (RIGHT | WRONG).items())
    assert {each.function for each in found(text, checks=Checks(), block=(4, 2, 1))} == {*WRONG}


def test_swapped_axes_are_uncoalesced():
    assert codes(grid_kernel(RIGHT["nest"]), block=(64, 4, 1)) == set()
    swapped = nest(update(), rows="%x to %n step %sx", columns="%y to %m step %sy")
    assert codes(grid_kernel(swapped), block=(64, 4, 1)) == {"uncoalesced"}


def test_a_sample_makes_no_race_past_the_end_of_a_row():
    test = "%p = arith.cmpi slt, %y, %n : index %q = arith.cmpi slt, %x, %m : index %i = arith.addi %y, %c1 : index "
    body = test + "%j = arith.addi %x, %c1 : index " + guarded("arith.andi %p, %q : i1", update())
    assert "race" not in codes(grid_kernel(body), block=(64, 2, 1))
    assert "race" in codes(grid_kernel(body.replace("load %a[%i, %j]", "load %a[%i, %x]")), block=(64, 2, 1))


BLOCK, SIZES, PLAIN = (3, 2), (5, 7), [[1, 0, 0, 8], [0, 1, 0, 8]]


def random_case(rng):
    """The weights of `i`, `j`, the id along x and 1 in each of four subscripts; whether columns start at `i`."""
    written = [[*each] for each in PLAIN]
    for _ in range(rng.randrange(2)):
        rng.choice(written)[rng.randrange(3)] = rng.choice([-1, 0, 1, 2])
    read = [[*each] for each in written]
    for _ in range(rng.randrange(2)):
        rng.choice(read)[rng.randrange(4)] += rng.choice([-1, 1, 1, 40])
    return [*read, *written], rng.random() < 0.3


def races(weights, is_triangle):
    """In workgroup 0, by trying it."""
    readers, writers = {}, {}
    for x, y in product(*map(range, BLOCK)):
        for i in range(y, SIZES[0], BLOCK[1]):
            for j in range(x + i * is_triangle, SIZES[1], BLOCK[0]):
                a, b, c, d = (p * i + q * j + r * x + s for p, q, r, s in weights)
                readers.setdefault((a, b), set()).add((x, y))
                writers.setdefault((c, d), set()).add((x, y))
    return any(len(who | readers.get(element, set())) > 1 for element, who in writers.items())


def text_of(name, weights, is_triangle):
    subscripts = "".join(
        f"%k{at} = affine.apply affine_map<(i, j, x) -> (i * {p} + j * {q} + x * {r} + {s})>(%i, %j, %x)\n"
        for at, (p, q, r, s) in enumerate(weights)
    )
    body = nest(subscripts + update("%k0, %k1", "%k2, %k3"), columns="%start to %m step %sx")
    start = f"%start = arith.addi %x, {'%i' if is_triangle else '%c0'} : index scf.for %j"
    return grid_kernel(body.replace("scf.for %j", start), name, "memref<?x?xi32>")


@pytest.mark.parametrize("seed", share(range(30), 30))
def test_random_nests_that_race_are_not_passed(seed):
    rng = random.Random(seed)
    cases = {f"k{number}": random_case(rng) for number in range(12)} | {"plain": (PLAIN * 2, True)}
    text = "".join(text_of(name, *case) for name, case in cases.items())
    passed = {*cases} - {each.function for each in found(text, checks=Checks(), block=(*BLOCK, 1))}
    racing = {name for name, case in cases.items() if races(*case)}
    assert "plain" in passed and not passed & racing
