"""Reductions that may be reordered go on the grid as partial results, and equal NumPy's. No other loop is split."""

import numpy as np
import pytest

from support import needs
from support.driver import ENGINES, Program, unit

SIZES = (0, 9, 64, 333)
INTEGERS = {
    "addi": np.add,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "maxui": np.maximum,
    "minui": np.minimum,
}


def function(body, type="i32", states=1, bounds="%c0 to %n step %c1"):
    """`body` takes `%x = a[i]`, and makes `%t0`.. of `%s0`.., which start as `%first`."""

    def listed(pattern):
        return ", ".join(pattern.format(number) for number in range(states))

    loop = f"%r:{states} = scf.for %i = {bounds} iter_args({listed('%s{} = %first')}) -> ({listed(type)})"
    return f"""
    func.func @f(%n: index, %first: {type}, %a: memref<?x{type}>, %out: memref<?x{type}>) -> ({listed(type)}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      {loop if states else f"scf.for %i = {bounds}"} {{
        %x = memref.load %a[%i] : memref<?x{type}>
        {body.replace("TYPE", type)}
        scf.yield {f"{listed('%t{}')} : {listed(type)}" if states else ""}
      }}
      return {f"{listed('%r#{}')} : {listed(type)}" if states else ""}
    }}"""


def is_split(text, assume_noalias=True):
    (plan,) = unit(text, offload=True, assume_noalias=assume_noalias).offloaded(flat=False)
    return any("loomlog.split" in op.attributes for kernel in plan.kernels.values() for op in kernel.walk())


def split(text):
    assert is_split(text)
    return Program(text, offload=True, assume_noalias=True)


def results(saved):
    return [saved[key].item() for key in sorted(saved) if key.startswith("result")]


def numbers(size, seed=0):
    return np.random.default_rng(seed).integers(-(2**31), 2**31, size, dtype=np.int32)


@pytest.mark.parametrize("on", ENGINES)
def test_every_integer_operator_in_one_loop(on):
    body = "\n".join(f"%t{k} = arith.{name} %x, %s{k} : i32" for k, name in enumerate(INTEGERS))
    program = split(function(body, states=len(INTEGERS)))
    for size, mask in [*((size, 0x10001) for size in SIZES), (100, -(2**31))]:
        data = numbers(size + 1) & ~0x100 | mask  # so that no product, mask or union ends up as all one bit
        seen = {name: data.view(np.uint32) if name.endswith("ui") else data for name in INTEGERS}
        expected = [op.reduce(seen[name], dtype=seen[name].dtype).astype(np.int32) for name, op in INTEGERS.items()]
        assert results(program.run(size, data[-1], data, data[:1], on=on)) == expected


WIDENED = """%v = arith.extui %s0 : i32 to i64
    %y = arith.extsi %x : i32 to i64
    %u = arith.{} %v, %y : i64
    %t0 = arith.trunci %u : i64 to i32"""
CHAINS = {
    "difference": ("%t0 = arith.subi %s0, %x : i32", lambda s, x, i: s - x),
    "two steps": ("%u = arith.addi %s0, %x : i32\n%t0 = arith.subi %u, %first : i32", lambda s, x, i: s + x - 5),
    "selection": (
        "%c = arith.cmpi sgt, %x, %first : i32\n%u = arith.addi %s0, %x : i32\n%t0 = arith.select %c, %u, %s0 : i32",
        lambda s, x, i: s + x * (x > 5),
    ),
    "branch": (
        """%c = arith.cmpi sgt, %x, %first : i32
        %t0 = scf.if %c -> i32 {
          scf.yield %s0 : i32
        } else {
          %u = arith.xori %x, %s0 : i32
          scf.yield %u : i32
        }""",
        lambda s, x, i: s if x > 5 else s ^ x,
    ),
    "greater": ("%c = arith.cmpi sgt, %x, %s0 : i32\n%t0 = arith.select %c, %x, %s0 : i32", lambda s, x, i: max(s, x)),
    "not greater": (
        "%c = arith.cmpi sgt, %x, %s0 : i32\n%t0 = arith.select %c, %s0, %x : i32",
        lambda s, x, i: min(s, x),
    ),
    "greater by a branch": (
        """%c = arith.cmpi sle, %s0, %x : i32
        %t0 = scf.if %c -> i32 {
          scf.yield %x : i32
        } else {
          scf.yield %s0 : i32
        }""",
        lambda s, x, i: max(s, x),
    ),
    "widened": (WIDENED.format("addi"), lambda s, x, i: s + x),
    "inner loop": (
        """%t0 = scf.for %j = %c0 to %i step %c3 iter_args(%v = %s0) -> i32 {
          %u = arith.addi %v, %x : i32
          scf.yield %u : i32
        }""",
        lambda s, x, i: s + x * len(range(0, i, 3)),
    ),
    "inner while": (
        """%t0, %last = scf.while (%v = %s0, %k = %x) : (i32, i32) -> (i32, i32) {
          %c = arith.cmpi sgt, %k, %first : i32
          scf.condition(%c) %v, %k : i32, i32
        } do {
        ^bb0(%w: i32, %l: i32):
          %u = arith.addi %w, %l : i32
          %m = arith.divsi %l, %first : i32
          scf.yield %u, %m : i32, i32
        }""",
        lambda s, x, i: s + sum(k for k in (x, x // 5, x // 25) if k > 5),
    ),
}


@pytest.mark.parametrize("name", CHAINS)
def test_chains_in_a_loop_with_a_start_and_a_step(name):
    body, step = CHAINS[name]
    program, data = split(function(body, bounds="%c1 to %n step %c3")), numbers(333) % 200 - 100
    for size in SIZES:
        expected = 5
        for i in range(1, size, 3):
            expected = step(expected, int(data[i]), i)
        assert results(program.run(size, np.int32(5), data, data[:1])) == [expected]


IN_MEMORY = """
    %c = arith.cmpi sgt, %x, %first : i32
    scf.if %c {
      %old = memref.load %out[%c3] : memref<?xi32>
      %new = arith.addi %old, %x : i32
      memref.store %new, %out[%c3] : memref<?xi32>
    }"""


def test_an_element_of_memory_beside_a_state():
    program, data = split(function(IN_MEMORY + "\n%t0 = arith.maxsi %s0, %x : i32")), numbers(333) % 100
    for size in SIZES:
        saved = program.run(size, np.int32(50), data, np.int32([1, 2, 3, 4, 5]))
        assert saved["arg3"].tolist() == [1, 2, 3, 4 + sum(x for x in data[:size] if x > 50), 5]
        assert results(saved) == [max([50, *data[:size]])]


def test_a_variable_in_memory_beside_a_scratch_array():
    text = """func.func @f(%a: memref<100xi32>) -> i32 {
      %seven = arith.constant 7 : i32
      %sum = memref.alloca() : memref<i32>
      %pair = memref.alloca() : memref<2xi32>
      memref.store %seven, %sum[] : memref<i32>
      affine.for %i = 0 to 100 {
        %x = affine.load %a[%i] : memref<100xi32>
        affine.store %x, %pair[0] : memref<2xi32>
        affine.store %seven, %pair[1] : memref<2xi32>
        %y = affine.load %pair[0] : memref<2xi32>
        %z = affine.load %pair[1] : memref<2xi32>
        %term = arith.muli %y, %z : i32
        %old = affine.load %sum[] : memref<i32>
        %new = arith.addi %old, %term : i32
        affine.store %new, %sum[] : memref<i32>
      }
      %r = memref.load %sum[] : memref<i32>
      return %r : i32
    }"""
    assert results(split(text).run(np.arange(100, dtype=np.int32))) == [7 + 7 * sum(range(100))]


def test_an_element_that_no_iteration_touches_need_not_exist():
    saved = split(function(IN_MEMORY, states=0)).run(100, np.int32(0), np.zeros(100, np.int32), np.int32([7]))
    assert saved["arg3"].tolist() == [7]


@pytest.mark.parametrize(("memory", "launches"), [("out", 2), ("a", 3)])
def test_a_store_before_the_loop_needs_a_launch_only_if_the_terms_may_see_it(memory, launches):
    before = f"memref.store %first, %{memory}[%c3] : memref<?xi32>\n scf.for"
    program = split(function(IN_MEMORY, states=0).replace("scf.for", before))
    outcome, saved = program.attempt(100, np.int32(1), np.full(100, 2, np.int32), np.full(4, 9, np.int32))
    assert (outcome.launches, saved["arg3"][3]) == (launches, 1 + 200 if memory == "out" else 9 + 198)


C = """
int largest(int n, const int *x) { int m = x[0]; for (int i = 1; i < n; i++) if (x[i] > m) m = x[i]; return m; }
void least(int n, const int *x, int *m) { for (int i = 0; i < n; i++) if (*m > x[i]) *m = x[i]; }
void other(int n, const int *x, int *m) { for (int i = 1; i < n; i++) if (*m > x[i]) *m = x[i - 1]; }
void changed(int n, const int *x, int *m) { for (int i = 0; i < n; i++) { int k = *m; *m = x[i] < 9 ? 9 : x[i];
  if (k < x[i]) *m = x[i]; } }
float dot(int n, const float *x) { float s = 0; for (int i = 0; i < n; i++) s += x[i] * x[i]; return s; }
"""


def test_c_as_it_is_written():
    needs.program("clang-22")

    def run(name, *arguments, flags=()):
        program = Program(C, name, language="c", offload=True, assume_noalias=True, cflags=flags)
        outcome, saved = program.attempt(np.int32(100), *arguments)
        return outcome.launches, results(saved) or saved["arg2"].tolist()

    data, start = numbers(100) % 100, np.int32([50])
    assert run("largest", data) == (2, [data.max()])
    assert run("least", data, start) == (2, [data.min()])
    assert run("other", data, start)[0] == run("changed", data, start)[0] == 1
    for launches, flags in enumerate([(), ("-ffast-math",)], 1):
        assert run("dot", data.astype(np.float32), flags=flags) == (launches, [data @ data])


def test_partial_sums_may_overflow_where_the_sum_does_not():
    text = function("%t0 = arith.addi %s0, %x overflow<nsw> : i32")
    (plan,) = unit(text, offload=True).offloaded(flat=False)
    partial, _ = plan.kernels.values()
    assert not any(op.has_no_signed_wrap for op in partial.walk() if op.name == "arith.addi")
    data = np.int32([2**30, -(2**30)] * 50)
    assert results(split(text).run(100, np.int32(1), data, data[:1])) == [1]


FLOATS = """
    %t0 = arith.addf %s0, %x fastmath<reassoc> : TYPE
    %t1 = arith.mulf %s1, %x fastmath<reassoc> : TYPE
    %t2 = arith.maximumf %s2, %x fastmath<reassoc> : TYPE
    %t3 = arith.minnumf %s3, %x fastmath<reassoc> : TYPE
    %t4 = math.fma %x, %x, %s4 fastmath<reassoc> : TYPE"""


@pytest.mark.parametrize("on", needs.share(ENGINES, 2))
def test_floats_keep_their_zeros_infinities_and_nans(on):
    program = split(function(FLOATS, "f32", states=5))
    for pattern in ([1, -2, 0.5, 1], [-0.0], [np.nan], [1, np.nan, -3], [-np.inf], [np.inf, 1]):
        data = np.resize(np.float32(pattern), 101)
        first, rest = data[-1], data[:-1]
        with np.errstate(all="ignore"):
            total = np.add.accumulate(data)[-1]
            expected = [total, data.prod(), data.max(), np.fmin.reduce(data), first + (rest * rest).sum()]
        assert [*map(repr, results(program.run(100, first, data, data[:1], on=on)))] == [
            repr(float(number)) for number in expected
        ]


def test_a_sum_of_floats_does_not_depend_on_the_grid():
    program = split(function("%t0 = arith.addf %s0, %x fastmath<fast> : f32", "f32"))
    data = np.random.default_rng(1).normal(size=500).astype(np.float32)
    grids = ({}, {"grid": 1, "block": 1}, {"grid": 3, "block": (2, 2)})
    (total,) = {results(program.run(500, np.float32(0), data, data[:1], **grid))[0] for grid in grids}
    assert total == pytest.approx(data.sum(dtype=float), abs=1e-4)


def choice(flags):
    return f"%c = arith.cmpf olt, %x, %s0 fastmath<{flags}> : f32\n%t0 = arith.select %c, %x, %s0 : f32"


def test_a_comparison_of_floats_with_all_its_flags():
    data = np.random.default_rng(2).uniform(1, 2, 100).astype(np.float32)
    assert results(split(function(choice("fast"), "f32")).run(100, np.float32(3), data, data[:1])) == [data.min()]


SUM = "%t0 = arith.addi %s0, %x : i32\n"
ELEMENT = "%old = memref.load %out[%c3] : memref<?xi32>\n%new = arith.addi %old, %x : i32\n"
STORE = "memref.store %new, %out[%c3] : memref<?xi32>\n"
KEPT = {
    "prefix sums": function(SUM + "memref.store %t0, %out[%i] : memref<?xi32>"),
    "subtracted": function("%t0 = arith.subi %x, %s0 : i32"),
    "taken twice": function("%u = arith.addi %s0, %x : i32\n%t0 = arith.addi %u, %s0 : i32"),
    "two kinds": function("%u = arith.addi %s0, %x : i32\n%t0 = arith.muli %u, %x : i32"),
    "reset": function("%c = arith.cmpi sgt, %x, %first : i32\n%u = arith.addi %s0, %x : i32\n"
                      "%t0 = arith.select %c, %u, %x : i32"),
    "tested": function("%c = arith.cmpi sgt, %s0, %first : i32\n%u = arith.addi %s0, %x : i32\n"
                       "%t0 = arith.select %c, %s0, %u : i32"),
    "swapped": function("%t0 = arith.addi %s1, %x : i32\n%t1 = arith.addi %s0, %first : i32", states=2),
    "sum of sums": function(SUM + "%t1 = arith.addi %s1, %t0 : i32", states=2),
    "where the maximum is": function(
        "%c = arith.cmpi sgt, %x, %s0 : i32\n%t0 = arith.select %c, %x, %s0 : i32\n"
        "%k = arith.index_cast %i : index to i32\n%u = arith.addi %s1, %k : i32\n%t1 = arith.select %c, %u, %s1 : i32",
        states=2,
    ),
    "element also read": function(
        ELEMENT + STORE + "%y = memref.load %out[%i] : memref<?xi32>\n%t0 = arith.addi %s0, %y : i32"
    ),
    "element seen": function(ELEMENT + STORE + "%t0 = arith.addi %s0, %old : i32"),
    "widened maximum": function(WIDENED.format("maxsi")),
    "narrowed": function(
        "%u = arith.addi %s0, %x : i32\n%v = arith.trunci %u : i32 to i8\n%t0 = arith.extsi %v : i8 to i32"
    ),
    "address from an inner while": function(
        "scf.while (%k = %x) : (i32) -> (i32, index) {\n%c = arith.cmpi sgt, %k, %first : i32\n"
        "scf.condition(%c) %k, %c3 : i32, index\n} do {\n^bb0(%l: i32, %at: index):\n"
        + (ELEMENT + STORE).replace("%c3", "%at")
        + "%m = arith.divsi %l, %first : i32\nscf.yield %m : i32\n}",
        states=0,
    ),
    "no flag": function("%t0 = arith.addf %s0, %x fastmath<nnan,contract> : f32", "f32"),
    "one step without the flag": function(
        "%u = arith.addf %s0, %x fastmath<fast> : f32\n%t0 = arith.addf %u, %x : f32", "f32"
    ),
    "NaNs": function(choice("reassoc,nsz"), "f32"),
    "signed zeros": function(choice("reassoc,nnan"), "f32"),
    "short": function(SUM, bounds="%c0 to %c3 step %c1"),
}  # fmt: skip


@pytest.mark.parametrize("name", KEPT)
def test_what_is_not_split(name):
    assert not is_split(KEPT[name])


def test_an_element_that_may_be_among_the_terms_is_not_split():
    text = function(ELEMENT + STORE, states=0)
    assert is_split(text)
    assert not is_split(text, assume_noalias=False)


def test_a_reduction_inside_a_grid_loop_stays_in_its_work_item():
    inner = """%u = scf.for %j = %c0 to %n step %c1 iter_args(%v = %x) -> i32 {
      %y = memref.load %a[%j] : memref<?xi32>
      %w = arith.addi %v, %y : i32
      scf.yield %w : i32
    }
    memref.store %u, %out[%i] : memref<?xi32>"""
    assert not is_split(function(inner, states=0))


def test_a_long_sum_takes_far_fewer_cycles_and_a_short_one_no_second_launch():
    program, data = split(function(SUM)), numbers(4000)
    short, long = (program.attempt(size, np.int32(0), data, data[:1])[0] for size in (9, 4000))
    assert (short.launches, long.launches) == (1, 2)
    assert long.cycles < 400
