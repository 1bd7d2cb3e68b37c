"""Which multiplies and adds are fused: those that the flags allow, or under `-O` those that Triton would fuse."""

import re

import pytest

import loomlog
from support.driver import built
from support.needs import shared

PLAIN = """define amdgpu_kernel void @k(ptr addrspace(1) %p, float %a, float %b, float %c) {
  %product = fmul float %a, %b
  %"the sum" = fadd float %product, %c
  store float %"the sum", ptr addrspace(1) %p
  ret void
}"""
TRITONS = "@global_smem = external addrspace(3) global [0 x i8], align 16\n" + PLAIN


def fused(code):
    """How many products of `f32` are."""
    return sum(2 if packed else 1 for packed in re.findall(r"\tv_(pk_)?fma[a-z]*_f32", code))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (PLAIN, {"optimize": True}, 0),
        (PLAIN, {"fp_contract": "fast"}, 1),
        (TRITONS, {}, 0),
        (TRITONS, {"optimize": True}, 1),
        (TRITONS, {"optimize": True, "fp_contract": "on"}, 0),
    ],
)
def test_only_the_user_or_triton_allows_what_the_flags_do_not(text, options, expected):
    assert fused(built(text, "llvm", **options)) == expected


@pytest.mark.parametrize(("setting", "expected"), [("true", 1), ("false", 0)])
def test_tritons_metadata_can_forbid_it(setting, expected, tmp_path):
    (tmp_path / "k.llir").write_text(PLAIN)
    (tmp_path / "k.json").write_text(f'{{"num_warps": 4, "enable_fp_fusion": {setting}}}')
    assert fused(loomlog.load(tmp_path / "k.llir", optimize=True).build("asm").decode()) == expected


def test_mlir_is_fused_on_request():
    text = """func.func @f(%a: f32, %b: f32) -> f32 {
      %product = arith.mulf %a, %b : f32
      %sum = arith.addf %product, %a : f32
      return %sum : f32
    }"""
    assert [fused(loomlog.loads(text, fp_contract=mode).build("asm").decode()) for mode in (None, "fast")] == [0, 1]


def test_as_many_are_fused_as_in_tritons_own_code():
    for path in shared("corpus/triton-cache").glob("*/*.llir"):
        ours = built(path.read_text(), "llvm", optimize=True)
        assert fused(ours) == fused(path.with_suffix(".amdgcn").read_text()), path.name
