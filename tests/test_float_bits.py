"""Floats keep their bits wherever nothing computes with them. MLIR and NumPy's integers say what the bits are."""

import json
import re
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner

import loomlog
from loomlog.cli import commands
from support.driver import ENGINES, Program, build, fmt, lower, refusal
from support.needs import fault, share, tool

WIDTHS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
OTHER_WIDTHS = {
    **{"f80": 80, "f128": 128, "tf32": 19, "f6E2M3FN": 6, "f6E3M2FN": 6, "f4E2M1FN": 4},
    **dict.fromkeys(["f8E5M2", "f8E4M3", "f8E4M3FN", "f8E5M2FNUZ", "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E3M4"], 8),
    "f8E8M0FNU": 8,
}
INFINITIES = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0x7F80_0000, "f64": 0x7FF << 52}


def odd_floats(type):
    """Zeros, subnormal numbers, infinities, and NaNs that signal or are quiet, of both signs."""
    infinity, sign = INFINITIES[type], 1 << WIDTHS[type] - 1
    quiet = (infinity & -infinity) >> 1
    positive = [0, 1, infinity, infinity | 1, infinity | quiet - 1, infinity | quiet, infinity | quiet | 5, sign - 1]
    return np.array(positive + [sign | bits for bits in positive], f"u{WIDTHS[type] // 8}")


def narrow_patterns(type):
    """A share has the odd floats, and some of every exponent. They fill vectors of 64."""
    patterns = sorted({*share(range(2**16), 17), *odd_floats(type).tolist()})
    return patterns + patterns[: -len(patterns) % 64]


def as_floats(bits, type):
    return (bits.astype("u4") << 16).view("f4") if type == "bf16" else bits.view(f"f{bits.itemsize}")


def as_bits(floats, type):
    bits = np.ravel(floats).view(f"u{floats.itemsize}")
    return (bits / 2**16 if type == "bf16" else bits).tolist()


def as_mlir_reads(text):
    """With every element in hexadecimal, since MLIR's own decimals do not all read back."""
    flags = ("--allow-unregistered-dialect", "--mlir-print-elementsattrs-with-hex-if-larger=0")
    return tool("mlir-opt-22", *flags, given=text.encode())


def holding(*attributes):
    return "\n".join(f'"some.op"() {{value = {attribute}}} : () -> ()' for attribute in attributes)


def assert_kept(text):
    printed = fmt(text)
    assert as_mlir_reads(printed) == as_mlir_reads(text)
    assert fmt(printed) == printed


@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_every_narrow_constant_survives_fmt(type):
    patterns = narrow_patterns(type)
    scalars = fmt(holding(f"[{', '.join(f'0x{bits:04X} : {type}' for bits in patterns)}]"))
    listed = re.search(r"\[(.*)\]", scalars)[1].replace(f" : {type}", "")
    every = np.array(patterns, "<u2").tobytes().hex().upper().encode()
    assert every in as_mlir_reads(holding(f"dense<[{listed}]> : tensor<{len(patterns)}x{type}>"))


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_every_narrow_pattern_survives_a_constant_a_store_a_load_and_a_bitcast(type, on):
    patterns = narrow_patterns(type)
    count = len(patterns)
    floats, integers = f"memref<{count}x{type}>", f"memref<{count}xi16>"
    text = f"""memref.global constant @all : {floats} = dense<[{", ".join(map(hex, patterns))}]>
    func.func @f(%copy: {floats}, %bits: {integers}) {{
      %all = memref.get_global @all : {floats}
      affine.for %i = 0 to {count} step 64 {{
        %x = vector.load %all[%i] : {floats}, vector<64x{type}>
        %mask = vector.constant_mask [64] : vector<64xi1>
        vector.maskedstore %copy[%i], %mask, %x : {floats}, vector<64xi1>, vector<64x{type}>
        %y = vector.load %copy[%i] : {floats}, vector<64x{type}>
        %z = arith.bitcast %y : vector<64x{type}> to vector<64xi16>
        vector.store %z, %bits[%i] : {integers}, vector<64xi16>
      }}
      return
    }}"""
    saved = Program(fmt(text)).run(np.zeros(count), np.zeros(count, np.int16), on=on)
    assert as_bits(saved["arg0"], type) == saved["arg1"].view("u2").tolist() == patterns


@pytest.mark.parametrize("type", WIDTHS | OTHER_WIDTHS)
def test_each_form_of_each_type_survives_fmt(type):
    width, random = (WIDTHS | OTHER_WIDTHS)[type], Random(type)
    top = [number << width - 8 for number in range(256)] if width > 8 else []
    patterns = [*range(min(2**width, 256)), *top, *(2**width - 1 - each for each in top)]
    patterns += [random.getrandbits(width) for _ in range(200)]
    if type == "f80":  # LLVM changes those whose leading bit does not go with their exponent
        patterns = [each | 1 << 63 if each >> 64 & 0x7FFF else each & ~(1 << 63) for each in patterns]
    words = [*map(hex, patterns), "0.0", "-0.0", "0.1", "1.0e-7", "4.9e-324", "65519.9", "1.0e39"]
    words += ["1.0e999"] * (width >= 8)  # the narrower types have nothing to stand for it
    words += ["-3.3", "-1.0e39"] * (type != "f8E8M0FNU")
    few, starts = ", ".join(words[-12:]), range(0, len(words), 50)
    string = b"".join(each.to_bytes((width + 7) // 8, "little") for each in patterns).hex()
    assert_kept(
        holding(
            *(
                f"dense<[{', '.join(words[at : at + 50])}]> : tensor<{len(words[at : at + 50])}x{type}>"
                for at in starts
            ),
            *(f"{word} : {type}" for word in words[-12:]),
            f"dense<{words[-20]}> : vector<2x3x{type}>",
            f"dense<[{', '.join(words)}]> : tensor<{len(words)}x{type}>",
            f'dense<"0x{string}"> : tensor<{len(patterns)}x{type}>',
            *[f"array<{type}: {few}>", f"array<{type}>"] * (width % 8 == 0),
        )
    )


def test_other_dense_attributes_survive_fmt():
    flags = ", ".join(Random(0).choices(["true", "false"], k=123))
    assert_kept(
        holding(
            "dense<[0.0, -0.0]> : vector<2xf32>",
            "dense<[(0x7FA00001, 1.0), (-0.0, 0xFFFFFFFF)]> : tensor<2xcomplex<f32>>",
            "dense<(1, -2)> : tensor<2xcomplex<i8>>",
            "dense<> : tensor<0x3xf32>",
            "dense<[[], []]> : tensor<2x0xi8>",
            "dense<1.5> : tensor<f16>",
            "dense<[[1, 255], [-128, 0x7F]]> : vector<2x2xi8>",
            "dense<[255, 0]> : vector<2xui8>",
            "dense<[-1, 18446744073709551616]> : vector<2xi128>",
            "dense<[-1, 9223372036854775807]> : vector<2xindex>",
            f"dense<[{flags}]> : vector<123xi1>",
            f"dense<[{', '.join(map(str, range(-60, 60)))}]> : vector<120xi24>",
            'dense<"0x05"> : vector<3xi1>',
            'dense<"0xFF"> : vector<30xi1>',
            'dense<"0x0102"> : vector<16xi1>',
            'dense<"0x010203"> : vector<2xi24>',
        )
    )


@pytest.mark.parametrize(
    ("attribute", "cause"),
    [
        ("-0x7C00 : f16", "cannot have a minus"),
        ("dense<0x10000> : vector<2xf16>", "out of range"),
        ("dense<256> : vector<2xi8>", "out of range"),
        ("dense<1.0> : vector<2xi8>", "expected an integer"),
        ("dense<true> : vector<2xf32>", "expected a float"),
        ("dense<(1.0, 2.0)> : vector<2xf32>", "expected a real number"),
        ("dense<[1.0]> : vector<2xf32>", "shape mismatch"),
        ("dense<> : vector<2xf32>", "expected the elements"),
        ('dense<"0x000000"> : vector<2xf16>', "is not 3 bytes"),
        ('dense<"000000"> : vector<2xf16>', "pairs of hexadecimal digits"),
    ],
)
def test_a_literal_that_does_not_fit_its_type_is_refused(attribute, cause):
    assert cause in refusal(fmt, holding(attribute)).message


MOVES = {
    "load and store": "%r = arith.select %yes, %x, %one : T",
    "select": "%r = arith.select %no, %one, %x : T",
    "branch": """%r = scf.if %yes -> T { affine.store %one, %spare[0] : memref<16xT>
        scf.yield %x : T } else { scf.yield %one : T }""",
    "loop": """%r, %s = scf.for %j = %c0 to %two step %c1 iter_args(%a = %x, %b = %one) -> (T, T) {
        scf.yield %b, %a : T, T }""",
    "bitcast": "%b = arith.bitcast %x : T to I\n%c = arith.addi %b, %zero : I\n%r = arith.bitcast %c : I to T",
    "copy": "memref.copy %in, %spare : memref<16xT> to memref<16xT>\n%r = affine.load %spare[%i] : memref<16xT>",
    "exchange": """%old = memref.atomic_rmw assign %x, %spare[%i] : (T, memref<16xT>) -> T
        %r = memref.atomic_rmw assign %old, %spare[%i] : (T, memref<16xT>) -> T""",
    "lanes": """%v = vector.broadcast %one : T to vector<3xT>
        %w = vector.insert %x, %v[%two] : T into vector<3xT>
        %u = vector.shuffle %w, %v [4, 2, 0, 2] : vector<3xT>, vector<3xT>
        vector.store %u, %spare[%c0] : memref<16xT>, vector<4xT>
        %k = arith.subi %two, %c1 : index
        %r = vector.extract %u[%k] : T from vector<4xT>""",
    "padding": """%far = arith.muli %two, %c8 : index
        %v = vector.transfer_read %in[%far], %x : memref<16xT>, vector<2xT>
        %r = vector.extract %v[1] : T from vector<2xT>""",
    "update": """affine.store %x, %spare[%i] : memref<16xT>
        %old = memref.atomic_rmw addf %one, %spare[%i] : (T, memref<16xT>) -> T
        %r = scf.if %yes -> T { affine.store %one, %spare[0] : memref<16xT>
        scf.yield %old : T } else { scf.yield %one : T }""",
    "beside arithmetic": """%r = scf.for %j = %c0 to %two step %c1 iter_args(%a = %one) -> T {
        %sum = arith.addf %a, %x : T
        affine.store %sum, %spare[0] : memref<16xT>
        scf.yield %x : T }""",
    "negf": "%r = arith.negf %x : T",
    "absf": "%r = math.absf %x : T",
    "copysign": "%m = arith.negf %one : T\n%r = math.copysign %x, %m : T",
    "sign": "%m = math.absf %x : T\n%r = math.copysign %m, %x : T",
    "vector negf": """%v = vector.from_elements %one, %x : vector<2xT>
        %w = arith.negf %v : vector<2xT>
        %r = vector.extract %w[1] : T from vector<2xT>""",
}


def typed(text, type):
    return re.sub(r"\bI\b", f"i{WIDTHS[type]}", re.sub(r"(?:\b|(?<=x))T\b", type, text))


def moving(type, snippets):
    """The flags and numbers are arguments, so that LLVM cannot fold the ops away."""
    steps = "\n".join(
        f"affine.for %i = 0 to 16 {{\n%x = affine.load %in[%i] : memref<16xT>\n{snippet}\n"
        f"affine.store %r, %out[{row}, %i] : memref<{len(MOVES)}x16xT>\n}}"
        for row, snippet in enumerate(snippets)
    )
    text = f"""func.func @f(%in: memref<16xT>, %spare: memref<16xT>, %out: memref<{len(MOVES)}x16xT>,
                            %yes: i1, %no: i1, %one: T, %two: index, %zero: I) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      {steps}
      return
    }}"""
    return typed(text, type)


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("type", WIDTHS)
def test_ops_that_move_a_float_or_its_sign_keep_the_rest(type, on):
    program = Program(moving(type, MOVES.values()))
    bits, out = odd_floats(type), np.zeros((len(MOVES), 16))
    saved = program.run(as_floats(bits, type), np.zeros(16), out, True, False, 1, 2, 0, on=on)
    flipped, cleared, negative = np.roll(bits, 8), np.tile(bits[:8], 2), np.tile(bits[8:], 2)
    expected = {"negf": flipped, "vector negf": flipped, "absf": cleared, "copysign": negative}
    assert {name: as_bits(row, type) for name, row in zip(MOVES, saved["arg2"], strict=True)} == {
        name: expected.get(name, bits).tolist() for name in MOVES
    }


@pytest.mark.parametrize(
    ("type", "target"), share([*zip(WIDTHS, ["gfx1201", "gfx900", "gfx942", "gfx1100"], strict=True)], 2)
)
def test_the_device_moves_floats_with_no_float_instruction(type, target):
    def float_instructions(snippets):
        return re.findall(r"\t[vs]_\w*_b?f(?:16|32|64)", build(moving(type, snippets), target, "asm").decode())

    assert not float_instructions(snippet for snippet in MOVES.values() if "addf" not in snippet)
    assert float_instructions([MOVES["beside arithmetic"]])


def storing_constants(type):
    words = [*map(hex, odd_floats(type))]
    scalars = "\n".join(
        f"%s{k} = arith.constant {word} : T\naffine.store %s{k}, %m[{k}] : memref<34xT>" for k, word in enumerate(words)
    )
    text = f"""func.func @f(%m: memref<34xT>) {{
      {scalars}
      %c16 = arith.constant 16 : index
      %c32 = arith.constant 32 : index
      %all = arith.constant dense<[{", ".join(words)}]> : vector<16xT>
      vector.store %all, %m[%c16] : memref<34xT>, vector<16xT>
      %splat = arith.constant dense<{words[3]}> : vector<2xT>
      vector.store %splat, %m[%c32] : memref<34xT>, vector<2xT>
      return
    }}"""
    return typed(text, type), [int(word, 16) for word in (*words, *words, words[3], words[3])]


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("type", WIDTHS)
def test_constants_stay_apart_when_they_are_optimized_and_lowered(type, on):
    text, expected = storing_constants(type)
    assert as_bits(Program(lower(text, optimize=True)).run(np.ones(34), on=on)["arg0"], type) == expected


@pytest.mark.parametrize("type", WIDTHS)
def test_constants_reach_the_device(type):
    """LLVM folds a load from what the kernel has stored, so that the bits can be read off as integers."""
    text, expected = storing_constants(type)
    kernel = build(text, product="llvm").decode()
    stores = re.search(r"define .*\n((?:.*\n)*?)  ret void", kernel)[1]
    whole = f"i{WIDTHS[type] * len(expected)}"
    reader = f"""define void @f(ptr addrspace(1) %a0, ptr %out) {{
      %cell = alloca {whole}
      {re.sub(r" addrspace.1.|, align [0-9]+", "", stores).replace("%a0", "%cell")}
      {"".join(f"%p{k} = getelementptr I, ptr %cell, i64 {k} %x{k} = load I, ptr %p{k} " for k in range(34))}
      {"".join(f"store volatile I %x{k}, ptr %out " for k in range(34))}
      ret void
    }}"""
    folded = tool("opt-22", "-S", "-O2", given=typed(reader, type).encode()).decode()
    assert [int(bits) % 2 ** WIDTHS[type] for bits in re.findall(r"store volatile i\d+ (-?\d+)", folded)] == expected


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("type", WIDTHS)
def test_a_shuffle_keeps_the_bits(type, on):
    text = """gpu.module @m { gpu.func @f(%m: memref<16xT>) kernel {
      %i = gpu.thread_id x
      %x = memref.load %m[%i] : memref<16xT>
      %offset = arith.constant 15 : i32
      %width = arith.constant 16 : i32
      %y, %valid = gpu.shuffle xor %x, %offset, %width : T
      memref.store %y, %m[%i] : memref<16xT>
      gpu.return
    } }"""
    bits = odd_floats(type)
    saved = Program(typed(text, type)).run(as_floats(bits, type), block=16, on=on)
    assert as_bits(saved["arg0"], type) == bits[::-1].tolist()


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("type", WIDTHS)
def test_the_api_keeps_the_bits_of_arguments_and_results(type, on):
    text = """func.func @f(%x: T, %v: vector<2x8xT>, %m: memref<4xvector<4xT>>) -> (T, vector<2x8xT>) {
      return %x, %v : T, vector<2x8xT>
    }"""
    bits = odd_floats(type)
    floats = as_floats(bits, type)
    done = loomlog.loads(typed(text, type)).run(floats[11], floats.reshape(2, 8), floats.reshape(4, 4), on=on)
    assert as_bits(done.results[0], type) == [bits[11]]
    assert as_bits(done.results[1], type) == as_bits(done.memrefs[2], type) == bits.tolist()


@pytest.mark.parametrize("on", ENGINES)
def test_the_smallest_cases(on):
    assert Program(fault("nan-bits.mlir")).run(0x7FA00001, on=on)["result0"] == 0x7FA00001
    assert "0xFFFF : f16" in (printed := fmt(fault("nan-constant.mlir")))
    assert Program(printed).run(on=on)["result0"] == -1


def identity(type):
    return f"func.func @f(%x: {type}) -> {type} {{ return %x : {type} }}"


def given_as_text(type, number):
    return CliRunner().invoke(commands, ["run", "-", f"--arg=0={number}", "--format=json"], input=identity(type))


@pytest.mark.parametrize(
    ("type", "number", "shown"),
    [
        *(("f16", "0xFFFF", "0xFFFF"), ("f32", "0x7fa00001", "0x7FA00001"), ("f64", "nan", "nan")),
        *(("bf16", "0x3F80", "1.0"), ("f16", "65519", "65500.0"), ("f16", "-inf", "-inf"), ("f32", "1e-99", "0.0")),
    ],
)
def test_a_float_is_shown_so_that_it_can_be_given_again(type, number, shown):
    assert json.loads(given_as_text(type, number).stdout)["final_outputs"][1] == f"{type}:{shown}"


@pytest.mark.parametrize(
    ("type", "number"), [("f16", "65520"), ("bf16", "3.4e38"), ("f32", "-1e39"), ("f64", "1e999"), ("f16", "0x10000")]
)
def test_a_number_that_overflows_is_an_error_as_text(type, number):
    done = given_as_text(type, number)
    assert done.exit_code == 1
    assert f"takes `{type}`, and '{number}' is not one" in done.stderr


@pytest.mark.parametrize(
    ("type", "number"),
    [("f16", 65520), ("f16", np.float32(-1e5)), ("bf16", np.float32(3.4e38)), ("bf16", 1e300), ("f32", 1e39)],
)
@pytest.mark.parametrize("whole", ["memref<2xT>", "vector<2xT>"])
def test_a_number_that_overflows_is_an_error_in_an_array(type, number, whole):
    program = Program(typed(f"func.func @f(%x: {whole}) {{ return }}", type))
    program.run(np.array([np.inf, -np.inf]))
    assert f"takes `{type}`" in refusal(program.run, np.array([np.uint8(1), number])).message


def test_an_array_is_rounded_to_bfloats_once():
    given = np.array([1 + 2**-8, 1 + 2**-8 + 2**-40, 1 + 3 * 2**-8, -(1 + 3 * 2**-8 - 2**-40), 2.0**-134, 1e-300])
    saved = Program("func.func @f(%m: memref<?xbf16>) { return }").run(given)
    assert saved["arg0"].tolist() == [1, 1 + 2**-7, 1 + 2**-6, -(1 + 2**-7), 0, 0]


@pytest.mark.parametrize("type", ["f16", "bf16", "f32"])
def test_a_nan_whose_payload_does_not_fit_stays_a_nan(type):
    assert np.isnan(Program(identity(type)).run(np.array(0x7FF0_0000_0000_0001, "u8").view("f8"))["result0"])


@pytest.mark.parametrize("on", ENGINES)
@pytest.mark.parametrize("type", WIDTHS)
def test_maxnumf_ignores_a_signalling_nan(type, on):
    text = "func.func @f(%x: T, %y: T) -> T {\n%r = arith.maxnumf %x, %y : T\nreturn %r : T\n}"
    assert Program(typed(text, type)).run(as_floats(odd_floats(type), type)[3], -2, on=on)["result0"] == -2


@pytest.mark.parametrize("on", ENGINES)
def test_what_is_frozen_is_one_value(on):
    text = """func.func @f(%x: i32) -> i32 {
      %far = arith.constant 40 : i32
      %poison = llvm.shl %x, %far : i32
      %frozen = llvm.freeze %poison : i32
      %zero = llvm.xor %frozen, %frozen : i32
      %r = llvm.add %zero, %x : i32
      return %r : i32
    }"""
    assert Program(text).run(7, on=on)["result0"] == 7
