"""Every compute op: the simulator and the generated code, against MLIR's own lowering."""

from itertools import product

import numpy as np
import pytest

from loomlog.dialect.streaming import PREDICATES
from loomlog.frontend.mlir.extensions.compute import FLOAT_PREDICATES, OPS
from support.driver import ENGINES, Program, assert_same, build
from support.mlir_oracle import dtype_of, run_with_mlir
from support.needs import share
from support.targets import TARGETS

INTEGERS = [0, 1, -1, 2, -2, 7, -7, 100, 127, -128]
FLOATS = [0.0, -0.0, 0.5, -1.5, 2.5, 1e-3, 100.25, np.inf, -np.inf, np.nan]


def forms(dialect, names, operands="%a, %b"):
    return [f"%r = {dialect}.{name} {operands} : T" for name in names.split()]


def widened(*tests):
    return [f"%t = {test} : T\n%w = arith.extui %t : i1 to i8\n%r = arith.CONVERT %w : i8 to T" for test in tests]


def through(there, middle, back):
    return f"%t = arith.{there} %a : T to {middle}\n%r = arith.{back} %t : {middle} to T"


ANY_INTEGERS = [
    *forms("arith", "addi subi muli andi ori xori maxsi maxui minsi minui"),
    *forms("math", "absi ctlz cttz ctpop", "%a"),
    *widened(*(f"arith.cmpi {predicate}, %a, %b" for predicate in PREDICATES)),
    *(f"{pair} = arith.{name}_extended %a, %b : T" for name in ("mulsi", "mului") for pair in ("%r, %t", "%t, %r")),
    "%t, %c = arith.addui_extended %a, %b : T, i1\n%r = arith.select %c, %t, %b : T",
    *(through("trunci", "i3", back) for back in ("extsi", "extui")),
    through("index_cast", "index", "index_cast"),
    through("index_castui", "index", "index_castui"),
    through("sitofp", "f32", "fptosi"),
    "%h = arith.trunci %a : T to i8\n%t = arith.uitofp %h : i8 to f64\n%r = arith.fptoui %t : f64 to T",
]
DIVISIONS = [*forms("arith", "divsi divui remsi remui floordivsi ceildivsi ceildivui"), *forms("math", "ipowi")]
SHIFTS = forms("arith", "shli shrsi shrui")
EXACT_FLOATS = [
    *forms("arith", "addf subf mulf divf remf maximumf minimumf maxnumf minnumf"),
    *forms("arith", "negf", "%a"),
    *forms("math", "absf ceil floor round roundeven trunc sqrt rsqrt", "%a"),
    *forms("math", "copysign"),
    *forms("math", "fma", "%a, %b, %a"),
    *widened(*(f"arith.cmpf {predicate}, %a, %b" for predicate in FLOAT_PREDICATES)),
    *widened("math.isnan %a", "math.isfinite %a"),
    "%n = arith.constant -3 : i32\n%r = math.fpowi %a, %n : T, i32",
    through("truncf", "f16", "extf"),
    through("bitcast", "BITS", "bitcast"),
]
LIBRARY = [
    *forms(
        "math",
        "exp exp2 log log2 log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh cbrt erf erfc",
        "%a",
    ),
    *forms("math", "powf atan2"),
]
CASES = {
    "integers": (ANY_INTEGERS, ("i16", "i64"), list(product(INTEGERS, INTEGERS))),
    "divisions": (DIVISIONS, ("i16", "i64"), [(a, b) for a, b in product(INTEGERS, INTEGERS) if a and b]),
    "shifts": (SHIFTS, ("i8", "i32"), list(product(INTEGERS, range(8)))),
    "floats": (EXACT_FLOATS, ("f32", "f64"), list(product(FLOATS, FLOATS))),
    "library": (LIBRARY, ("f32", "f64"), list(product(FLOATS, FLOATS))),
}
PARAMETERS = [(name, type) for name, (_, types, _) in CASES.items() for type in types]


def table(snippets, type, size):
    """A function that applies each snippet to each pair of operands."""
    column, rows = f"memref<{size}x{type}>", f"memref<{len(snippets)}x{size}x{type}>"
    loops = "".join(
        f"affine.for %i = 0 to {size} {{\n%a = affine.load %x[%i] : {column}\n%b = affine.load %y[%i] : {column}\n"
        f"{snippet}\naffine.store %r, %out[{row}, %i] : {rows}\n}}\n"
        for row, snippet in enumerate(snippets)
    )
    text = f"func.func @f(%x: {column}, %y: {column}, %out: {rows}) {{\n{loops}return\n}}"
    return (
        text.replace("CONVERT", "extui" if type[0] == "i" else "uitofp")
        .replace("BITS", f"i{type[1:]}")
        .replace("T", type)
    )


@pytest.mark.parametrize(("name", "type"), PARAMETERS)
def test_results_equal_mlirs(name, type):
    snippets, _, pairs = CASES[name]
    text = table(snippets, type, len(pairs))
    values = [*np.array(pairs, dtype_of(type)).T, np.zeros((len(snippets), len(pairs)), dtype_of(type))]
    expected = run_with_mlir(text, values)
    for on in ENGINES:
        actual = Program(text).run(*values, on=on)["arg2"]
        for snippet, row, wanted in zip(snippets, actual, expected["arg2"], strict=True):
            np.testing.assert_array_equal(row, wanted, err_msg=f"{snippet} on the {on}")


@pytest.mark.parametrize("type", ["f16", "bf16", "i128"])
def test_types_that_need_runtime_support_on_the_host(type):
    narrowing = [snippet for snippet in EXACT_FLOATS if "truncf" in snippet or "bitcast" in snippet]
    floats = [snippet for snippet in EXACT_FLOATS + LIBRARY if snippet not in narrowing]
    snippets = DIVISIONS + ANY_INTEGERS if type == "i128" else floats
    program, values = Program(table(snippets, type, 3)), ([7, -100, 3], [3, 7, -2], np.zeros((len(snippets), 3)))
    assert_same(program.run(*values, on="cpu"), program.run(*values))


def unary(snippet, type):
    return f"func.func @f(%a: {type}) -> {type} {{\n{snippet.replace('T', type)} // here\nreturn %r : {type}\n}}"


BY_HAND = [
    ("%r = math.expm1 %a : T", 1e-10, np.expm1(1e-10)),
    ("%r = math.log1p %a : T", 1e-10, np.log1p(1e-10)),
    ("%s, %c = math.sincos %a : T\n%r = arith.subf %s, %c : T", 0.0, -1.0),
    ("%l = arith.constant 1.0 : T\n%h = arith.constant 2.0 : T\n%r = math.clampf %a to [%l, %h] : T", 3.0, 2.0),
    ("%t = math.isinf %a : T\n%r = arith.uitofp %t : i1 to T", -np.inf, 1.0),
    ("%t = math.isnormal %a : T\n%r = arith.uitofp %t : i1 to T", 1e-310, 0.0),
    (
        "%t = arith.truncf %a : T to bf16\n%u = arith.mulf %t, %t : bf16\n%r = arith.extf %u : bf16 to T",
        1 + 2**-8 + 2**-40,
        1 + 2**-6,
    ),
    (
        "%t = arith.fptosi %a : T to i100\n%u = arith.muli %t, %t : i100\n"
        "%v = arith.divsi %u, %t : i100\n%r = arith.sitofp %v : i100 to T",
        -(2.0**45),
        -(2.0**45),
    ),
    (
        "%t = arith.constant 9007199791611905 : i64\n%u = arith.sitofp %t : i64 to f32\n%r = arith.extf %u : f32 to T",
        0.0,
        2.0**53 + 2.0**30,
    ),
    ("%u = ub.poison : T\n%v = llvm.mlir.undef : T\n%r = arith.addf %u, %v : T", 1.0, 0.0),
]


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize(("snippet", "given", "expected"), BY_HAND)
def test_ops_that_mlir_lowers_differently_or_not_at_all(snippet, given, expected, on):
    assert Program(unary(snippet, "f64")).run(given, on=on)["result0"] == pytest.approx(expected, rel=1e-15, abs=0)


def test_every_op_is_tested():
    tested = " ".join(
        [*(snippet for snippets, _, _ in CASES.values() for snippet in snippets), *(case[0] for case in BY_HAND)]
    )
    assert [name for name in OPS if f"{name} " not in tested] == []


@pytest.mark.parametrize("target", TARGETS)
def test_the_device_has_every_op_that_needs_no_library(target):
    approximate = [f"%r = math.{name} fastmath<afn> : T" for name in ("sin %a", "cos %a", "powf %a, %b")]
    floats = [*EXACT_FLOATS, *LIBRARY[:5], *approximate]
    narrow = [snippet for snippet in floats if "truncf" not in snippet and "bitcast" not in snippet]
    tables = {"i64": [*ANY_INTEGERS, *DIVISIONS, *SHIFTS], "f32": floats, "f64": EXACT_FLOATS}
    tables |= dict.fromkeys(["f16", "bf16"], narrow)
    for type, snippets in share(tables.items(), 3, TARGETS.index(target)):
        assert build(table(snippets, type, 1), target).startswith(b"\x7fELF")


@pytest.mark.parametrize(("flags", "fused"), [("", False), ("fastmath<contract>", True)])
def test_floats_are_contracted_only_under_their_flags(flags, fused):
    text = unary(f"%t = arith.mulf %a, %a {flags} : T\n%r = arith.addf %t, %a {flags} : T", "f64")
    assert (b"v_fma" in build(text, product="asm")) == fused


@pytest.mark.parametrize("type", ["i1", "i7", "i24", "i65", "f16", "bf16", "index"])
def test_memory_of_unusual_types(type):
    text = f"""func.func @f(%m: memref<3x{type}>, %v: {type}) -> {type} {{
      %old = affine.load %m[2] : memref<3x{type}>
      affine.store %v, %m[1] : memref<3x{type}>
      return %old : {type}
    }}"""
    one = 1 if type == "i1" else -1
    for on in ENGINES:
        saved = Program(text).run([0, 0, one], one, on=on)
        assert_same({key: array.astype(float) for key, array in saved.items()}, {"arg0": [0, one, one], "result0": one})
    assert build(text).startswith(b"\x7fELF")
