"""MLIR as people have it, text that only looks like it, and text that would take too much to read."""

import pytest

from support.driver import fmt, lower, refusal
from support.needs import shared

CLEAN = 'func.func @"größe"(%a: i32) -> i32 {\n  return %a : i32\n}\n'


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("  ", "\t").replace("{\n", "{ // 大きさ\n").rstrip(),
        '#here = loc("a.c":1:2 to :9)\n'
        + CLEAN.replace("i32) ", 'i32 loc("a"(#here))) ').replace(
            "\n}", " loc(callsite(#here at #later))\n} loc(#here)"
        )
        + '#later = loc(fused<"é">[#here, unknown])',
        CLEAN + '{-# external_resources: { mlir_reproducer: { pipeline: "builtin.module(cse)" } } #-}',
    ],
)
def test_the_result_is_that_of_the_clean_text(text):
    assert lower(text) == lower(CLEAN)


@pytest.mark.parametrize(
    ("suffix", "kind", "instead"),
    [
        ("ttir", "Triton IR", "`.llir`"),
        ("ttgir", "Triton IR", "`.llir`"),
        ("llir", "LLVM IR", "--lang llvm"),
        ("amdgcn", "assembly", "--lang asm"),
    ],
)
def test_another_language_is_named(suffix, kind, instead):
    for path in sorted(shared("corpus/triton-cache").glob(f"*/*.{suffix}"))[:2] or pytest.fail("no such file"):
        found = refusal(fmt, path.read_text())
        assert kind in found.message
        assert instead in found.help


def constant(text):
    return f"%a = arith.constant {text}"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (constant("1 : i32").replace("%a", "%größe"), r"'\xf6' can only be in a string or a comment"),
        (constant("\N{NO-BREAK SPACE}1 : i32"), r"'\xa0' can only be"),
        (constant("dense_resource<blob> : vector<2xi32>"), "this file has no resource `blob`"),
        ("memref.global @g : memref<2xi32> = dense_resource<blob>", "this file has no resource `blob`"),
        (constant(f"{'9' * 5000} : i32"), "more than 4,300 digits"),
        (constant("1 : si99999999999"), "more than 16,777,215 bits"),
        (constant("dense<1> : vector<2xi99999999999>"), "more than 16,777,215 bits"),
        (constant("dense<1.0> : tensor<100000x100000xf32>"), "more than 16,777,216 elements"),
        ("memref.global @g : memref<400000000xf32> = dense<0.0>", "more than 16,777,216 elements"),
        (f"func.func private @f(memref<{'?x' * 65}f32>)", "more than 64 dimensions"),
        (f"#m = affine_map<(d0) -> ({'+'.join(['d0'] * 3000)})>", "nested too deeply"),
        ("!t0 = i32 " + "".join(f"!t{k + 1} = tuple<!t{k}, !t{k}> " for k in range(40)), "1,048,576 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refusal_names_the_cause(text, said):
    assert said in refusal(fmt, text).message


def test_the_longest_affine_expression_lowers():
    total = "+".join(["d0"] * 1001)
    text = (
        f"func.func @f(%i: index) -> index {{ %x = affine.apply affine_map<(d0) -> ({total})>(%i) return %x : index }}"
    )
    assert lower(fmt(text)).count("arith.addi") == 1000
