"""The ops that vectorizing `linalg` leaves: to the last bit what MLIR's own compilation gives."""

import re

import numpy as np
import pytest

from support.driver import ENGINES, Program, assert_same, fmt, graph, lower, refusal
from support.mlir_oracle import dtype_of, run_with_mlir
from support.needs import share, tool

# What MLIR does not lower on its way to LLVM.
_PATTERNS = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f { transform.apply_patterns.vector.lower_scan } : !transform.any_op
    transform.yield
  }
}"""


def contract(signature, sizes, element="f32", kind="add"):
    """`signature` is as for `einsum`."""
    sides, letters = re.split(",|->", signature), sorted(sizes)
    maps = ", ".join(f"affine_map<({', '.join(letters)}) -> ({', '.join(side)})>" for side in sides)
    iterators = ", ".join('"parallel"' if letter in sides[2] else '"reduction"' for letter in letters)
    left, right, result = (
        f"vector<{''.join(f'{sizes[letter]}x' for letter in side)}{element}>" if side else element for side in sides
    )
    traits = f"{{indexing_maps = [{maps}], iterator_types = [{iterators}], kind = #vector.kind<{kind}>}}"
    return f"vector.contract {traits} %a, %b, %c : {left}, {right} into {result}", [left, right, result], result


def masked(shape, op, operands, result):
    return f"vector.mask %m {{ {op} }} : vector<{shape}xi1> -> {result}", [*operands, f"vector<{shape}xi1>"], result


def multi(kind, source, axes, result):
    result = f"vector<{result}>" if "x" in result else result
    op = f"vector.multi_reduction <{kind}>, %a, %b {axes} : vector<{source}> to {result}"
    return op, [f"vector<{source}>", result], result


def outer(element, kind="add"):
    types = [f"vector<2x{element}>", f"vector<3x{element}>", f"vector<2x3x{element}>"]
    return f"vector.outerproduct %a, %b, %c {{kind = #vector.kind<{kind}>}} : {types[0]}, {types[1]}", types, types[2]


def reduction(kind, element):
    return f"vector.reduction <{kind}>, %a : vector<3x{element}> into {element}", [f"vector<3x{element}>"], element


def scan(kind, source, start, axis, inclusive, taken):
    types = [f"vector<{source}>", f"vector<{start}>"]
    op = f"vector.scan <{kind}>, %a, %b {{inclusive = {inclusive}, reduction_dim = {axis}}} : {', '.join(types)}"
    return f"{('%r, %t', '%t, %r')[taken]} = {op}", types, types[taken]


IJK = {"i": 2, "j": 3, "k": 5}
V234, V23, V6 = "vector<2x3x4xi32>", "vector<2x3xi32>", "vector<2x6xi32>"
CASES = [
    *(contract(each, IJK) for each in ("ik,kj->ij", "ki,jk->ji", "ijk,k->ij", "ijk,ijk->ij", "ijk,kj->i")),
    contract("bik,bkj->bij", {"b": 2, **IJK}),
    contract("k,k->", {"k": 5}),
    contract("ik,kj->ij", IJK, "i32"),
    masked("2x3x5", *contract("ik,kj->ij", IJK, "i32")),
    multi("add", "2x3x4xf32", [0, 2], "3xf32"),
    multi("add", "3x4xf32", [0, 1], "f32"),
    multi("maximumf", "2x3x4xf32", [1], "2x4xf32"),
    multi("minui", "3x4xi32", [0], "4xi32"),
    masked("3x4", *multi("mul", "3x4xf32", [1], "3xf32")),
    *(outer("i32"), outer("f32", "maxnumf"), masked("2x3", *outer("i32", "xor"))),
    ("vector.outerproduct %a, %b : vector<3xf32>, f32", ["vector<3xf32>", "f32"], "vector<3xf32>"),
    *(masked("3", *reduction(kind, "i32")) for kind in ("minsi", "maxsi", "minui", "and", "mul")),
    *(masked("3", *reduction(kind, "f32")) for kind in ("add", "maxnumf", "minimumf")),
    scan("add", "2x3x4xf32", "2x3xf32", 2, "false", 0),
    scan("add", "2x3x4xf32", "3x4xf32", 0, "true", 1),
    scan("maxsi", "4xi32", "i32", 0, "false", 1),
    (
        "vector.extract_strided_slice %a {offsets = [1, 1], sizes = [1, 2], strides = [1, 1]}"
        f" : {V234} to vector<1x2x4xi32>",
        [V234],
        "vector<1x2x4xi32>",
    ),
    (
        f"vector.insert_strided_slice %a, %b {{offsets = [1, 1, 1], strides = [1, 1]}} : {V23} into {V234}",
        [V23, V234],
        V234,
    ),
    (f"vector.interleave %a, %b : {V23} -> {V6}", [V23, V23], V6),
    (f"%t, %r = vector.deinterleave %a : {V6} -> {V23}", [V6], V23),
    (f"%t:4, %r, %u = vector.to_elements %a : {V23}", [V23], "i32"),
    ("arith.addf %a, %b : vector<f32>", ["vector<f32>"] * 2, "vector<f32>"),
    ("%t, %r, %u = affine.delinearize_index %a into (3, 5) : index, index, index", ["index"], "index"),
    ("%r, %u = affine.delinearize_index %a into (100, 7) : index, index", ["index"], "index"),
    ("affine.linearize_index [%a, %b, %c] by (%b, 4) : index", ["index"] * 3, "index"),
]


def shape_and_element(type):
    *shape, element = re.findall(r"index|\d+(?=x)|b?[if]\d+", type)
    return tuple(map(int, shape)), element


def function(op, operands, result):
    """It has a memref for each operand, and one for the result. A mask is kept as bytes."""
    parameters, lines = [], ["%o = arith.constant 0 : index"]
    for name, type in enumerate([*operands, result]):
        shape, element = shape_and_element(type)
        stored = type.replace("i1>", "i8>")
        memory = f"memref<{''.join(f'{size}x' for size in shape)}{shape_and_element(stored)[1]}>"
        place, is_vector = f"%p{name}[{', '.join(['%o'] * len(shape))}]", "vector" in type
        parameters.append(f"%p{name}: {memory}")
        if name == len(operands):
            lines.append(op if op.startswith("%") else f"%r = {op}")
            store = f"vector.transfer_write %r, {place} : {type}," if is_vector else f"memref.store %r, {place} :"
            lines.append(f"{store} {memory}")
        elif is_vector:
            value = "%bytes" if element == "i1" else f"%{'abc'[name]}"
            lines.append(f"%pad{name} = ub.poison : {shape_and_element(stored)[1]}")
            lines.append(f"{value} = vector.transfer_read {place}, %pad{name} : {memory}, {stored}")
            lines += [f"%m = arith.trunci %bytes : {stored} to {type}"] * (element == "i1")
        else:
            lines.append(f"%{'abc'[name]} = memref.load {place} : {memory}")
    return "\n".join([f"func.func @f({', '.join(parameters)}) {{", *lines, "return }"])


def sample(types):
    random, values = np.random.default_rng(0), []
    for shape, element in map(shape_and_element, types):
        if element == "i1":
            values.append(np.array(np.arange(np.prod(shape)).reshape(shape) % 3 != 0, np.int8))
        else:
            values.append(np.array(random.uniform(-50, 50, shape)).astype(dtype_of(element)))
    return values


@pytest.mark.parametrize("case", share(CASES, 8), ids=lambda case: re.search(r"(?:vector|a\w+)\.(\w+)", case[0])[1])
def test_against_mlir(case, tmp_path):
    text, values = function(*case), sample([*case[1], case[2]])
    (library := tmp_path / "patterns.mlir").write_text(_PATTERNS)
    steps = (f"--transform-preload-library=transform-library-paths={library}", "--transform-interpreter")
    simpler = tool(
        "mlir-opt-22", *steps, "--lower-vector-multi-reduction", "--affine-expand-index-ops", given=text.encode()
    )
    expected, program = run_with_mlir(simpler.decode(), values), Program(text)
    for on in ENGINES:
        assert_same(program.run(*values, on=on), expected)


def test_they_print_as_in_mlir():
    text = "\n".join(function(*case).replace("@f", f"@f{number}") for number, case in enumerate(CASES))
    theirs = tool("mlir-opt-22", given=text.encode())
    generic = tool("mlir-opt-22", "--mlir-print-op-generic", given=text.encode()).decode()
    for ours in (fmt(text), fmt(text, generic=True), fmt(generic)):
        assert tool("mlir-opt-22", given=ours.encode()) == theirs
    assert fmt(fmt(text)) == fmt(text)


@pytest.mark.parametrize(("narrow", "wide"), [("i8", "i32"), ("f16", "f32")])
def test_factors_are_widened_before_they_are_multiplied(narrow, wide):
    op, (left, right, result), _ = contract("ik,kj->ij", IJK, narrow)
    wider = result.replace(narrow, wide)
    a, b, c, out = (each.round() for each in sample([left, right, wider, wider]))
    program = Program(function(op.replace(result, wider), [left, right, wider], wider))
    assert np.array_equal(program.run(a, b, c, out)["arg3"], a.astype(c.dtype) @ b.astype(c.dtype) + c)


@pytest.mark.parametrize("size", [3, 13])
def test_a_contraction_of_another_kind_with_a_mask(size):
    case = masked(f"{size}x{size}x{size}", *contract("ik,kj->ij", dict.fromkeys("ijk", size), kind="maximumf"))
    a, b, c, mask, out = sample([*case[1], case[2]])
    products = np.where(mask, a[:, None, :] * b.T, -np.inf)
    assert np.array_equal(Program(function(*case)).run(a, b, c, mask, out)["arg4"], np.maximum(products.max(2), c))


def test_a_large_contraction_is_a_loop():
    case = contract("ikl,ljk->ji", {"i": 13, "j": 17, "k": 2, "l": 10}, "i32")
    a, b, c, out = sample([*case[1], case[2]])
    assert lower(function(*case)).count("dataflow.stream") == 2
    assert np.array_equal(Program(function(*case)).run(a, b, c, out)["arg3"], np.einsum("ikl,ljk->ji", a, b) + c)


def test_a_contraction_is_a_few_ops_for_each_step():
    lowered = lower(function(*contract("ik,kj->ij", {"i": 16, "j": 16, "k": 4})))
    assert lowered.count("arith.mulf") == 4 and lowered.count(" = vector.") < 32


@pytest.mark.parametrize(
    ("case", "old", "new", "said"),
    [
        (CASES[0], '"reduction"', '"parallel"', "just the parallel dimensions"),
        (CASES[0], "-> (k, j)", "-> (j, k)", "one extent for each iterator"),
        (CASES[0], "-> (k, j)", "-> (k, k)", "a different dimension for each"),
        (CASES[0], "<add>", "<xor>", "cannot take 'xor'"),
        (multi("add", "3x4xf32", [1], "3xf32"), "[1]", "[0]", "wrong result type"),
        (masked("4x3", *multi("add", "3x4xf32", [1], "3xf32")), "", "", "mask that does not fit"),
        (CASES[-9], "offsets = [1, 1]", "offsets = [1, 2]", "cannot find"),
        (contract("ik,kj->ij", {"i": 64, "j": 2, "k": 65}), "", "", "more than 4,096 lanes"),
    ],
)
def test_what_is_refused(case, old, new, said):
    assert said in refusal(lower, function(*case).replace(old, new)).message


def test_only_a_function_may_have_them():
    body = "%r = vector.outerproduct %a, %a : vector<2xf32>, vector<2xf32>\ndataflow.graph.return %start : none"
    assert "`func.func` may have it" in refusal(lower, graph("%a: vector<2xf32>", body)).help


@pytest.mark.parametrize("on", ENGINES)
def test_a_gather_counts_the_elements_of_a_strided_view_in_order(on):
    view = "memref<3x2xi32, strided<[1, 3]>>"
    text = f"""func.func @f(%m: memref<6xi32>, %offsets: vector<4xi8>) -> vector<4xi32> {{
      %c1 = arith.constant 1 : index
      %all = arith.constant dense<true> : vector<4xi1>
      %none = arith.constant dense<0> : vector<4xi32>
      %view = memref.reinterpret_cast %m to offset: [0], sizes: [3, 2], strides: [1, 3] : memref<6xi32> to {view}
      %r = vector.gather %view[%c1, %c1] [%offsets], %all, %none
          : {view}, vector<4xi8>, vector<4xi1>, vector<4xi32> into vector<4xi32>
      return %r : vector<4xi32> }}"""
    stored, offsets = np.arange(6, dtype=np.int32), np.array([0, 2, -3, 1], np.int8)
    expected = stored.reshape(2, 3).T.flatten()[3 + offsets]
    assert np.array_equal(Program(text).run(stored, offsets, on=on)["result0"], expected)
