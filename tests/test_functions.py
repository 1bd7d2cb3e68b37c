"""Functions as MLIR's tools emit them after bufferization, tiling and vectorization."""

import re

import numpy as np
import pytest

from support.driver import ENGINES, Program, as_lists, assert_same, build, lines_of, lower, marked_line, refusal, unit
from support.mlir_oracle import run_with_mlir, sample_arguments
from support.needs import share, tool
from support.targets import TARGETS

_SUM = """linalg.reduce ins(%a : {0}) outs(%b : {1}) dimensions = [1] (%x: f32, %acc: f32) {{
      %sum = arith.addf %x, %acc : f32
      linalg.yield %sum : f32
    }}"""
LINALG = {  # the op, the shapes of its operands, and the tile sizes
    "matmul": ("linalg.matmul ins(%a, %b : {0}, {1}) outs(%c : {2}){result}", [(5, 3), (3, 4), (5, 4)], [2, 3, 2]),
    "convolution": ("linalg.conv_2d ins(%a, %b : {0}, {1}) outs(%c : {2}){result}", [(6, 5), (2, 3), (5, 3)], [2, 2]),
    "reduction": (_SUM, [(5, 7), (5,)], [2, 4]),
}


def opt(text, *flags):
    return tool("mlir-opt-22", *flags, given=text.encode()).decode()


def named(types):
    return ", ".join(f"%{name}: {type}" for name, type in zip("abc", types, strict=False))


def tiled(name, dynamic, on_tensors):
    """The function `@kernel`, as loops over tiles."""
    op, shapes, tiles = LINALG[name]
    types = [
        f"{'tensor' if on_tensors else 'memref'}<{''.join('?x' if dynamic else f'{size}x' for size in shape)}f32>"
        for shape in shapes
    ]
    result = f" -> {types[-1]}" * on_tensors
    text = f"""func.func @kernel({named(types)}){result} {{
      {"%r = " * on_tensors}{op.format(*types, result=result)}
      return {f"%r : {types[-1]}" * on_tensors}
    }}
    module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        %op = transform.structured.match interface{{LinalgOp}} in %root : (!transform.any_op) -> !transform.any_op
        %tiled:{len(tiles) + 1} = transform.structured.tile_using_for %op tile_sizes {tiles}
          : (!transform.any_op) -> ({", ".join(["!transform.any_op"] * (len(tiles) + 1))})
        transform.yield
      }}
    }}"""
    bufferize = ["--one-shot-bufferize=bufferize-function-boundaries"] * on_tensors
    text = opt(text, "--transform-interpreter", *bufferize, "--convert-linalg-to-loops")
    return re.sub(r"  module attributes \{transform.*\n  \}\n", "", text, flags=re.DOTALL)


def by_mlir(name, values):
    """What MLIR gives for the op as it was, with static shapes and no tiles."""
    op, shapes, _ = LINALG[name]
    types = [f"memref<{''.join(f'{size}x' for size in shape)}f32>" for shape in shapes]
    return run_with_mlir(
        opt(f"func.func @f({named(types)}) {{ {op.format(*types, result='')} return }}", "--convert-linalg-to-loops"),
        values,
    )


@pytest.mark.parametrize("on_tensors", [False, True], ids=["memrefs", "tensors"])
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", share(LINALG, 2))
def test_tiled_linalg_gives_mlirs_results(name, dynamic, on_tensors):
    random = np.random.default_rng(0)
    values = [random.uniform(-1, 1, shape).astype(np.float32) for shape in LINALG[name][1]]
    expected, text = by_mlir(name, values), tiled(name, dynamic, on_tensors)
    assert "memref.subview" in text
    expected |= {"result0": expected[f"arg{len(values) - 1}"]} if on_tensors else {}
    program = Program(lower(text))
    for on in ENGINES:
        assert_same(program.run(*values, on=on), expected)


FUNCTIONS = {
    "load and store": """
    func.func @f(%size: i32, %m: memref<4x12xf32>) -> f32 {
      %n = arith.index_cast %size : i32 to index
      %c1 = arith.constant 1 : index
      %row = vector.load %m[%c1, %n] : memref<4x12xf32>, vector<4xf32>
      %pad = ub.poison : f32
      %block = vector.transfer_read %m[%c1, %c1], %pad {in_bounds = [true, true]} : memref<4x12xf32>, vector<2x4xf32>
      %spread = vector.broadcast %row : vector<4xf32> to vector<2x4xf32>
      %exact = arith.constant dense<2.0> : vector<2x4xf32>
      %fused = vector.fma %block, %exact, %spread : vector<2x4xf32>
      %turned = vector.transpose %fused, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
      %flat = vector.shape_cast %turned : vector<4x2xf32> to vector<8xf32>
      %mixed = vector.shuffle %flat, %row [9, 0, 7] : vector<8xf32>, vector<4xf32>
      %x = vector.extract %flat[%n] : f32 from vector<8xf32>
      %changed = vector.insert %x, %mixed [%c1] : f32 into vector<3xf32>
      vector.store %changed, %m[%c1, %n] : memref<4x12xf32>, vector<3xf32>
      %sum = vector.reduction <add>, %flat, %x : vector<8xf32> into f32
      return %sum : f32
    }""",
    "transfers": """
    func.func @f(%size: i32, %m: memref<5x9xi32>, %out: memref<6x9xi32>) {
      %n = arith.index_cast %size : i32 to index
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %tail = vector.transfer_read %m[%c0, %n], %size : memref<5x9xi32>, vector<4xi32>
      vector.transfer_write %tail, %out[%c0, %c0] : vector<4xi32>, memref<6x9xi32>
      %column = vector.transfer_read %m[%c2, %n], %size {permutation_map = affine_map<(i, j) -> (i)>}
        : memref<5x9xi32>, vector<4xi32>
      vector.transfer_write %column, %out[%c3, %c0] {permutation_map = affine_map<(i, j) -> (i)>}
        : vector<4xi32>, memref<6x9xi32>
      %mask = vector.create_mask %c2, %c3 : vector<3x4xi1>
      %corner = vector.transfer_read %m[%c3, %c2], %size, %mask : memref<5x9xi32>, vector<3x4xi32>
      vector.transfer_write %corner, %out[%c2, %n] : vector<3x4xi32>, memref<6x9xi32>
      %again = vector.transfer_read %m[%c2, %c2], %size
        {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (0, j)>}
        : memref<5x9xi32>, vector<2x3xi32>
      vector.transfer_write %again, %out[%c3, %c2] {in_bounds = [true, true]} : vector<2x3xi32>, memref<6x9xi32>
      return
    }""",
    "masks": """
    func.func @f(%size: i32, %m: memref<48xi32>, %out: memref<48xi32>) -> i32 {
      %n = arith.index_cast %size : i32 to index
      %three = vector.constant_mask [3] : vector<4xi1>
      %other = vector.from_elements %size, %size, %size, %size : vector<4xi32>
      %at = vector.maskedload %m[%n], %three, %other : memref<48xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
      %found = vector.gather %m[%n] [%at], %three, %at
        : memref<48xi32>, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
      %step = vector.step : vector<4xindex>
      %twice = arith.addi %step, %step : vector<4xindex>
      vector.scatter %out[%n] [%twice], %three, %found : memref<48xi32>, vector<4xindex>, vector<4xi1>, vector<4xi32>
      vector.maskedstore %m[%n], %three, %found : memref<48xi32>, vector<4xi1>, vector<4xi32>
      %bytes = vector.bitcast %found : vector<4xi32> to vector<8xi16>
      %most = vector.reduction <maxsi>, %bytes : vector<8xi16> into i16
      %r = arith.extsi %most : i16 to i32
      return %r : i32
    }""",
    "atomics and globals": """
    memref.global "private" constant @table : memref<2x2xf32> = dense<[[1.5, 2.5], [-3.0, 4.0]]>
    func.func @f(%n: i32, %m: memref<2x2xf32>, %counts: memref<3xi32>) -> i32 {
      %c2 = arith.constant 2 : index
      affine.for %i = 0 to 2 {
        %table = memref.get_global @table : memref<2x2xf32>
        %x = affine.load %table[1 - %i, %i] : memref<2x2xf32>
        %a = memref.atomic_rmw addf %x, %m[%i, %i] : (f32, memref<2x2xf32>) -> f32
      }
      %old = memref.atomic_rmw maxs %n, %counts[%c2] : (i32, memref<3xi32>) -> i32
      return %old : i32
    }""",
    "metadata and lanes": """
    func.func @f(%size: i32, %m: memref<4x6xi32>) -> index {
      scf.forall (%i, %j) in (2, 2) {
        %row = affine.apply affine_map<(d) -> (d * 2)>(%i)
        %column = affine.apply affine_map<(d) -> (d * 3)>(%j)
        %tile = memref.subview %m[%row, %column] [2, 3] [1, 1] : memref<4x6xi32> to TILE
        affine.for %k = 0 to 2 {
          %x = affine.load %tile[%k, 2] : TILE
          affine.store %x, %tile[1 - %k, %k] : TILE
        }
      }
      %part = memref.subview %m[1, 2] [2, 3] [1, 1] : memref<4x6xi32> to memref<2x3xi32, strided<[6, 1], offset: 8>>
      %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part
        : memref<2x3xi32, strided<[6, 1], offset: 8>> -> memref<i32>, index, index, index, index, index
      %r = arith.muli %offset, %strides#0 : index
      return %r : index
    }""".replace("TILE", "memref<2x3xi32, strided<[6, 1], offset: ?>>"),
    "llvm": """
    func.func @f(%a: i32, %m: memref<9xi32>) {
      %b = llvm.mlir.constant(-2147483644 : i32) : i32
      %0 = llvm.intr.fshl(%b, %b, %a) : (i32, i32, i32) -> i32
      %1 = llvm.intr.fshr(%a, %b, %a) : (i32, i32, i32) -> i32
      %2 = llvm.intr.ssub.sat(%b, %a) : (i32, i32) -> i32
      %3 = llvm.intr.uadd.sat(%b, %b) : (i32, i32) -> i32
      %4 = llvm.intr.bswap(%b) : (i32) -> i32
      %5 = llvm.intr.bitreverse(%a) : (i32) -> i32
      %6 = "llvm.intr.abs"(%b) <{is_int_min_poison = false}> : (i32) -> i32
      %less = llvm.icmp "ult" %a, %b : i32
      %shifted = llvm.ashr %b, %a : i32
      %7 = llvm.select %less, %shifted, %a : i1, i32
      %8 = llvm.intr.usub.sat(%a, %b) : (i32, i32) -> i32
      %all = vector.from_elements %0, %1, %2, %3, %4, %5, %6, %7, %8 : vector<9xi32>
      %c0 = arith.constant 0 : index
      vector.store %all, %m[%c0] : memref<9xi32>, vector<9xi32>
      return
    }""",
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_ops_give_mlirs_results(name):
    text = FUNCTIONS[name]
    values = sample_arguments(text)
    expected, program = run_with_mlir(text, values), Program(lower(text))
    for on in ENGINES:
        assert_same(program.run(*values, on=on), expected)


@pytest.mark.parametrize("target", share(TARGETS, 2))
def test_they_build(target):
    text = "\n".join(text.replace("@f", f"@f{number}") for number, text in enumerate(FUNCTIONS.values()))
    assert build(text, target).count(b".kd") >= len(FUNCTIONS)


def test_what_the_affine_vectorizer_emits():
    text = """func.func @f(%k: f32, %a: memref<3x10xf32>, %b: memref<3x10xf32>) {
      affine.for %i = 0 to 3 {
        affine.for %j = 0 to 10 {
          %x = affine.load %a[%i, %j] : memref<3x10xf32>
          %y = arith.mulf %x, %k : f32
          affine.store %y, %b[%i, %j] : memref<3x10xf32>
        }
      }
      return
    }"""
    values, vectorized = sample_arguments(text), opt(text, "--affine-super-vectorize=virtual-vector-size=2,4")
    assert "vector<2x4xf32>" in vectorized
    for on in ENGINES:
        assert_same(Program(vectorized).run(*values, on=on), run_with_mlir(text, values))


@pytest.mark.parametrize("on", ENGINES)
def test_copies_and_transfers_through_dynamic_strides(on):
    any_layout = "memref<?x?xi32, strided<[?, ?], offset: ?>>"
    text = f"""func.func @f(%a: memref<?x?xi32>, %b: memref<?x?x?xi32>, %n: index) -> vector<3xi32> {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i32
      %source = memref.subview %a[0, 1] [%n, %n] [1, %n]
        : memref<?x?xi32> to memref<?x?xi32, strided<[?, ?], offset: 1>>
      %target = memref.subview %b[0, 1, 0] [%n, 1, %n] [1, 1, %n] : memref<?x?x?xi32> to {any_layout}
      memref.copy %source, %target : memref<?x?xi32, strided<[?, ?], offset: 1>> to {any_layout}
      %row = vector.transfer_read %target[%c0, %c0], %zero : {any_layout}, vector<3xi32>
      return %row : vector<3xi32>
    }}"""
    a, b = np.arange(12).reshape(3, 4), np.zeros((2, 2, 3), int)
    saved = Program(lower(text)).run(a, b, 2, on=on)
    b[:, 1, ::2] = a[:2, 1::2]
    assert as_lists(saved) == {"arg0": a.tolist(), "arg1": b.tolist(), "result0": [1, 3, 0]}


@pytest.mark.parametrize("on", ENGINES)
def test_memrefs_of_vectors_and_a_returned_constant(on):
    text = """memref.global constant @t : memref<2xi16> = dense<[7, -8]>
    func.func @f(%m: memref<2xvector<3xi8>>, %v: vector<3xi8>) -> memref<2xi16> {
      %x = affine.load %m[0] : memref<2xvector<3xi8>>
      %y = arith.subi %x, %v : vector<3xi8>
      affine.store %y, %m[1] : memref<2xvector<3xi8>>
      %t = memref.get_global @t : memref<2xi16>
      return %t : memref<2xi16>
    }"""
    saved = Program(lower(text)).run([[1, 2, 3], [0, 0, 0]], [3, 2, 1], on=on)
    assert as_lists(saved) == {"arg0": [[1, 2, 3], [-2, 0, 2]], "result0": [7, -8]}


@pytest.mark.parametrize("on", ENGINES)
def test_a_whole_memref_can_be_returned_in_another_shape(on):
    text = """func.func @f(%m: memref<2x3xi8>) -> memref<3x2xi8> {
      %new = memref.alloc() : memref<2x3xi8>
      memref.copy %m, %new : memref<2x3xi8> to memref<2x3xi8>
      %flat = memref.collapse_shape %new [[0, 1]] : memref<2x3xi8> into memref<6xi8>
      %tall = memref.expand_shape %flat [[0, 1]] output_shape [3, 2] : memref<6xi8> into memref<3x2xi8>
      return %tall : memref<3x2xi8>
    }"""
    assert Program(lower(text)).run([[1, 2, 3], [4, 5, 6]], on=on)["result0"].tolist() == [[1, 2], [3, 4], [5, 6]]
    part = "memref.reinterpret_cast %new to offset: [0], sizes: [2, 2], strides: [2, 1]"
    part += " : memref<2x3xi8> to memref<2x2xi8>"
    text = re.sub("memref.expand_shape.*", part, text).replace("3x2", "2x2")
    assert Program(text).run([[1, 2, 3], [4, 5, 6]], on=on)["result0"].tolist() == [[1, 2], [3, 4]]
    assert "cannot be returned" in refusal(lower, text.replace("cast %new", "cast %m")).message


def test_a_memref_goes_round_a_loop():
    text = """func.func @f(%c: i1, %a: memref<i32>, %b: memref<i32>) -> i32 {
      %one = arith.constant 1 : i32
      %m, %sum = affine.for %i = 0 to 3 iter_args(%at = %a, %acc = %one) -> (memref<i32>, i32) {
        %same = scf.if %c -> memref<i32> { scf.yield %at : memref<i32> } else { scf.yield %at : memref<i32> }
        %x = memref.load %same[] : memref<i32>
        %next = arith.addi %x, %acc : i32
        affine.yield %same, %next : memref<i32>, i32
      }
      memref.store %sum, %m[] : memref<i32>
      return %sum : i32
    }"""
    assert as_lists(Program(text).run(True, 2, 0)) == {"arg1": 7, "arg2": 0, "result0": 7}
    swapping = text.replace("affine.yield %same", "affine.yield %b")
    assert as_lists(Program(swapping).run(True, 2, 10)) == {"arg1": 2, "arg2": 23, "result0": 23}
    facts = unit(swapping).facts()
    (carried,) = [value for value, name in facts["value_name"] if name == "%at"]
    assert [op for op, _, value in facts["operand"] if value == carried]


@pytest.mark.parametrize(
    ("body", "flag"),
    [
        ("%t = tensor.empty() : tensor<2xf32> // here", "--one-shot-bufferize"),
        ('%t = "tensor.empty"() : () -> tensor<2xf32> // here', "--one-shot-bufferize"),
        ("%t = arith.constant dense<1.0> : tensor<2xf32> // here", "--one-shot-bufferize"),
        ("linalg.fill ins(%x : f32) outs(%m : memref<2xf32>) // here", "--convert-linalg-to-loops"),
        ('"linalg.fill"(%x, %m) ({}) : (f32, memref<2xf32>) -> () // here', "--convert-linalg-to-loops"),
        ("affine.parallel (%i) = (0) to (2) {} // here", "--lower-affine"),
    ],
)
def test_what_stays_out_is_refused_with_the_flag_that_removes_it(body, flag):
    text = f"func.func @f(%x: f32, %m: memref<2xf32>) {{\n{body}\nreturn\n}}"
    diagnostic = refusal(lower, text)
    assert (flag in diagnostic.help, lines_of(diagnostic)[0]) == (True, marked_line(text))
    assert flag.encode() in tool("mlir-opt-22", "--help")


@pytest.mark.parametrize(
    ("job", "head", "body", "fragment"),
    [
        (lower, "constant @t : memref<f32> = dense<1.0>", "memref.store %x, %t[] : memref<f32> // here", "is constant"),
        (
            lower,
            "@t : memref<f32> = dense<1.0>",
            "%y = memref.atomic_rmw mulf %x, %t[] : (f32, memref<f32>) -> f32 // here",
            "no atomic `mulf`",
        ),
        (
            build,
            "constant @t : memref<f32>",
            "// here\n%y = memref.load %t[] : memref<f32>",
            "needs a dense initial value",
        ),
    ],
    ids=range(3),
)
def test_refusals_of_globals(job, head, body, fragment):
    text = f"memref.global {head}\nfunc.func @f(%x: f32) {{\n%t = memref.get_global @t : memref<f32> {body}\nreturn\n}}"
    diagnostic = refusal(job, text)
    assert (fragment in diagnostic.message, lines_of(diagnostic)[0]) == (True, marked_line(text))
