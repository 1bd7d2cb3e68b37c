"""`-O` for graphs: what it saves, and the nearest programs in which it must not."""

import numpy as np
import pytest

from support.driver import ENGINES, Program, assert_same, build, graph, lower, unit, with_layout
from support.mlir_oracle import sample_arguments
from support.needs import IS_FULL_SWEEP, kernel, kernel_names, share
from support.sweeps import Sweep
from support.trials import findings, random_program, trial

M, GRID = "memref<64xi32>", "memref<8x8xi32>"
NUMBERS = "\n".join(f"%c{k} = arith.constant {k} : index" for k in (0, 1, 2, 4, 8))

SEEDS = range(24 if IS_FULL_SWEEP else 12)


def function(body, type=M):
    """`load A[i]` and `store %x, A[i]` stand for the `affine` ops, with `A` or `B` as the memref."""
    for name in "AB":
        body = body.replace(f" {name}[", f" %{name}[")
    lines = [
        f"{line} : {type}" if ("load" in line or "store" in line) and ":" not in line else line
        for line in body.replace("= load", "= affine.load").replace(" store", " affine.store").splitlines()
    ]
    ports = f"%n: index, %v: i32, %A: {type} {{llvm.noalias}}, %B: {type} {{llvm.noalias}}"
    return "\n".join([f"func.func @f({ports}) {{", NUMBERS, *lines, "return", "}"])


def loop(body, bounds="0 to %n", counter="i"):
    return f"affine.for %{counter} = {bounds} {{\n {body}\n}}"


def update(target, source=None):
    return f"%x = load {source or target}\n%y = arith.addi %x, %v : i32\n store %y, {target}"


def compared(text, n=8, shape=(64,)):
    """The outcomes by the contract and under `-O`, whose results must agree."""
    values = [n, 3, *np.random.default_rng(0).integers(0, 8, (2, *shape), np.int32)]
    plain, optimized = Program(text), Program(lower(text, optimize=True))
    (before, expected), (after, actual) = plain.attempt(*values), optimized.attempt(*values)
    assert findings(optimized) == []
    assert_same(actual, expected)
    assert_same(optimized.run(*values, on="cpu"), expected)
    return before, after


def remarks(text):
    parsed = unit(text, optimize=True)
    parsed.lowered_text()
    return parsed.remarks


def overlaps(text):
    """For each loop, whether its iterations wait for none of each other's."""
    return [remark.code == "order-dropped" for remark in remarks(text) if remark.code.startswith("order")]


def traffic(outcome):
    return outcome.firings["dataflow.load"], outcome.firings["dataflow.store"]


def counted(*steps, type="index", first=0, limit="%n", step=1):
    """A loop that updates `A` at `%at`, which `steps` work out from `%i`."""
    bounds = f"%first = arith.constant {first} : {type}\n%step = arith.constant {step} : {type}"
    access = "%x = memref.load A[%at]\n%y = arith.addi %x, %v : i32\nmemref.store %y, A[%at]"
    return "\n".join([bounds, f"scf.for %i = %first to {limit} step %step : {type} {{", *steps, access, "}"])


NARROW_LIMIT = "%m = arith.index_cast %n : index to i32\n"
WIDEN = "%at = arith.index_cast %k : i32 to index"
LOOPS = {
    "same element": (loop(update("A[%i]")), [True]),
    "shifted": (loop(update("A[%i + 2]", "A[%i]")), [False]),
    "read ahead": (loop(update("A[%i]", "A[%i + 1]")), [False]),
    "interleaved": (loop(update("A[%i * 2]", "A[%i * 2 + 3]")), [True]),
    "scaled": (loop(update("A[%i * 2]", "A[%i]")), [False]),
    "reversed": (loop(update("A[20 - %i]")), [True]),
    "mirrored": (loop(update("A[7 - %i]", "A[%i]")), [False]),
    "other half": (loop(update("A[%i + symbol(%n)]", "A[%i]")), [True]),
    "halves that touch": (loop(update("A[%i + symbol(%n) - 1]", "A[%i]")), [False]),
    "out of reach": (loop(update("A[%i + 8]", "A[%i]"), "0 to 8"), [True]),
    "just in reach": (loop(update("A[%i + 7]", "A[%i]"), "0 to 8"), [False]),
    "by steps": (loop(update("A[%i + 1]", "A[%i]"), "0 to %n step 2"), [True]),
    "rows": (loop(loop(update("A[%i * 8 + %j]"), "0 to 8", "j")), [True, True]),
    "rows that overlap": (loop(loop(update("A[%i * 7 + %j]"), "0 to 8", "j")), [False, True]),
    "halved": (loop(update("A[%i floordiv 2]")), [False]),
    "indirect": (counted("%k = memref.load B[%i]", WIDEN), [False]),
    "in i32": (NARROW_LIMIT + counted("%k = arith.addi %i, %v : i32", WIDEN, type="i32", limit="%m"), [True]),
    "wraps in i2": (
        counted("%k = arith.index_cast %i : index to i2", "%at = arith.index_castui %k : i2 to index"),
        [False],
    ),
    "wraps in index": (
        counted(
            "%far = arith.constant 62 : index", "%k = arith.shli %i, %far : index", "%at = arith.muli %k, %c4 : index"
        ),
        [False],
    ),
    "rows of n": (
        loop(counted("%k = arith.muli %j, %n : index", "%at = arith.addi %k, %i : index"), counter="j"),
        [True, True],
    ),
    "a product that stays": (
        loop(counted("%k = arith.muli %j, %j : index", "%at = arith.addi %k, %i : index"), counter="j"),
        [False, True],
    ),
}
MATRICES = {
    "inner only": (loop(loop(update("A[%i, %j]", "A[%i - 1, %j]"), counter="j"), "1 to %n"), [False, True]),
    "outer only": (loop(loop(update("A[%i, %j]", "A[%i, %j - 2]"), "2 to %n", "j")), [True, False]),
    "transposed": (loop(loop(update("A[%i, %j]", "A[%j, %i]"), counter="j")), [False, False]),
    "one triangle": (
        loop(loop(update("A[%i, %j]", "A[%j, %i]"), "affine_map<(d) -> (d + 1)>(%i) to %n", "j")),
        [True, True],
    ),
}


@pytest.mark.parametrize("name", LOOPS)
def test_iterations_overlap_only_if_they_are_independent(name):
    body, expected = LOOPS[name]
    before, after = compared(function(body))
    assert overlaps(function(body)) == expected
    assert after.cycles * (3 if all(expected) and name != "by steps" else 1) <= before.cycles


@pytest.mark.parametrize("type", [GRID, "memref<?x?xi32>", "memref<?x8xi32>"])
@pytest.mark.parametrize("name", MATRICES)
def test_each_dimension_counts_by_itself(name, type):
    body, expected = MATRICES[name]
    compared(function(body, type), shape=(8, 8))
    assert overlaps(function(body, type)) == expected


def test_dimensions_that_share_elements_do_not():
    text = function(loop(loop(update("A[%i, %j]"), counter="j")), "memref<8x8xi32, strided<[1, 1]>>")
    assert overlaps(text) == [False, True]


@pytest.mark.parametrize(("column", "is_apart"), [(4, True), (3, False)])
def test_disjoint_subviews(column, is_apart):
    left, right = (f"memref<8x4xi32, strided<[8, 1], offset: {offset}>>" for offset in (0, column))
    views = f"""%left = memref.subview A[0, 0] [8, 4] [1, 1] : {GRID} to {left}
        %right = memref.subview A[0, {column}] [8, 4] [1, 1] : {GRID} to {right}\n"""
    copy = f"%x = load %left[7 - %i, %i mod 4] : {left}\n store %x, %right[%i, 0] : {right}"
    compared(function(views + loop(copy), GRID), shape=(8, 8))
    assert overlaps(function(views + loop(copy), GRID)) == [is_apart]


def test_a_known_distance_lets_that_many_iterations_overlap():
    cycles = [compared(function(loop(update(f"A[%i + {d}]", "A[%i]"))), 48)[1].cycles for d in (2, 4, 8)]
    assert [round(48 * 21 / each) for each in cycles] == [2, 4, 8]


def test_a_while_that_counts():
    text = function("""%end = scf.while (%i = %c0) : (index) -> index {
          %more = arith.cmpi ne, %i, %n : index
          scf.condition(%more) %i : index
        } do {
        ^bb0(%j: index):
          memref.store %v, A[%j]
          %next = arith.addi %j, %c1 : index
          scf.yield %next : index
        }""")
    before, after = compared(text, 40)
    assert after.cycles * 4 < before.cycles


@pytest.mark.parametrize(("stored", "is_apart"), [("i32", True), ("i64", False)])
def test_pointers_are_compared_in_bytes(stored, is_apart):
    body = f"""%zero = arith.constant 0 : i64
        %one = arith.constant 1 : i64
        scf.for %i = %zero to %n step %one : i64 {{
          %at = llvm.getelementptr %p[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i32
          llvm.store %v, %at : {stored}, !llvm.ptr
        }}
        dataflow.graph.return %start : none"""
    text = with_layout(graph(f"%n: i64, %v: {stored}, %p: !llvm.ptr", body))
    assert overlaps(text) == [is_apart]
    assert findings(Program(lower(text, optimize=True))) == []


SUM = "%x = load A[0]\n%b = load B[%i]\n%y = arith.addi %x, %b : i32\n store %y, A[0]"
MAYBE = "%is{0} = arith.cmpi sgt, %n, %c{0} : index\nscf.if %is{0} {{\n" + update("A[1]") + "\n}}\n"
VALUES = {  # the loads and stores with n = 8, and with n = 0
    "store to load": (" store %v, A[1]\n" + update("B[0]", "A[1]"), (0, 2), (0, 2)),
    "repeated load": ("%z = load A[1]\n store %z, A[2]\n" + update("B[0]", "A[1]"), (1, 2), (1, 2)),
    "a store between": ("%z = load A[1]\n store %v, A[%n]\n" + update("B[0]", "A[1]"), (2, 2), (2, 2)),
    "dead store": (" store %v, A[1]\n" + update("A[1]", "A[2]"), (1, 1), (1, 1)),
    "a load between": (" store %v, A[1]\n" + update("A[1]", "A[%n]"), (1, 2), (1, 2)),
    "invariant load": (loop(update("A[%i]", "B[3]")), (1, 8), (0, 0)),
    "invariant load that a store may hit": (loop(update("A[%i]", "A[3]")), (1, 8), (0, 0)),
    "invariant load by a loaded subscript": (
        "%k = load B[0]\n%at = arith.index_cast %k : i32 to index\n"
        + loop("%x = memref.load A[%at]\n%y = arith.addi %x, %v : i32\n store %y, A[%i]"),
        (2, 8),
        (1, 0),
    ),
    "sum": (loop(SUM), (9, 1), (0, 0)),
    "sum from a store": (" store %v, A[0]\n" + loop(SUM), (8, 1), (0, 1)),
    "sum over two loops": (loop(loop(SUM, "0 to 3"), counter="j"), (25, 1), (0, 0)),
    "sum that is watched": (loop(SUM.replace("B[", "A[")), (9, 8), (0, 0)),
    "last store": (loop(" store %v, A[5]"), (0, 1), (0, 0)),
    "recurrence": (loop(update("A[%i + 1]", "A[%i]")), (1, 8), (0, 0)),
    "branches in a row": (MAYBE.format(8) + MAYBE.format(1) + MAYBE.format(2), (1, 1), (0, 0)),
}


@pytest.mark.parametrize("name", VALUES)
def test_values_stand_in_for_memory(name):
    body, *expected = VALUES[name]
    assert [traffic(compared(function(body), n)[1]) for n in (8, 0)] == expected


def test_an_empty_loop_does_not_even_work_out_its_address():
    assert traffic(compared(function(loop(update("A[40 floordiv symbol(%n)]"))), 0)[1]) == (
        0,
        0,
    )


def test_a_scalar_allocation_disappears():
    cell = "%cell[] : memref<i32>"
    fence = "%z = memref.atomic_rmw addi %v, B[%c0] : (i32, memref<64xi32>) -> i32\n"
    made = f"%cell = memref.alloca() : memref<i32>\n store %v, {cell}"
    text = function("\n".join([made, loop(fence + update(cell)), update("A[0]", cell)]))
    assert traffic(compared(text)[1]) == (0, 1)
    assert "memref.alloc" not in lower(text, optimize=True)


def test_an_atomic_keeps_the_contract_around_it():
    atomic = "%z = memref.atomic_rmw addi %v, A[%i] : (i32, memref<64xi32>) -> i32\n"
    text = function(loop(f" store %v, A[9]\n{atomic}{update('A[9]')}"))
    before, after = compared(text)
    assert (after.cycles, after.firings) == (before.cycles, after.firings | {"dataflow.store": 16, "dataflow.load": 8})
    assert [remark.message for remark in remarks(text)] == [
        "this loop keeps the contract's order: it has an atomic access or a fence"
    ]


def test_a_nest_past_the_limit_keeps_the_contract_at_its_own_level():
    text = function(loop("\n".join(loop(update("A[%j]"), counter="j") for _ in range(65)), "0 to 2"))
    compared(text, 2)
    assert "too many accesses" in remarks(text)[0].message
    assert overlaps(text).count(True) == 65


def test_a_remark_names_both_accesses_and_its_help_works():
    text = function(loop(update("A[%i]", "B[%i]")))
    (remark,) = remarks(text.replace(" {llvm.noalias}", ""))
    assert [label.span.position[0] for label in remark.labels] == [7, 8, 10]
    assert remark.notes == ["`%B` and `%A` may be bound to the same storage"]
    assert "llvm.noalias" in remark.help
    assert overlaps(text) == [True]


@pytest.mark.parametrize("name", share(kernel_names(), 3, 1))
def test_kernels_give_the_contracts_bits_and_are_no_slower(name):
    text = kernel(name)
    values = sample_arguments(text, size=4)
    plain = Program(text, assume_noalias=True)
    optimized = Program(lower(text, assume_noalias=True, optimize=True))
    assert findings(plain) == findings(optimized) == []
    (before, expected), (after, simulated) = plain.attempt(*values), optimized.attempt(*values, seed=1)
    assert after.cycles <= before.cycles
    for actual in (simulated, optimized.run(*values, on="cpu")):
        assert {key: array.tobytes() for key, array in actual.items()} == {k: a.tobytes() for k, a in expected.items()}


def test_the_result_builds_with_no_flag():
    lowered = lower(function(loop(SUM)), optimize=True)
    assert lower(lowered) == lowered
    assert build(lowered).startswith(b"\x7fELF")


@pytest.mark.parametrize("seed", [*SEEDS, 49, 199])
def test_random_programs_agree_with_sequential_execution(seed):
    trial(random_program(seed), ["simulator", *ENGINES[: 1 + (seed % 4 == 1)]], by_text=seed % 3 == 0)


def test_the_random_programs_have_every_kind_of_subscript():
    forms = {form for seed in SEEDS for form in random_program(seed).forms}
    assert forms >= {"shifted", "scaled", "reversed", "triangular", "indirect", "wrapped"}
    assert any(Sweep(seed).case(0)[1] for seed in range(5))
