"""Assembly that is cut short is refused, and fragments that people write are not."""

import pytest

from loomlog.diagnostics import Source
from loomlog.frontend.assembly import parse
from support.driver import refusal
from support.llvm_ir import given
from support.machine import llc, loomlog, report

TWO_KERNELS = "".join(
    f"define amdgpu_kernel void @{name}(ptr addrspace(1) %p) {{ store i32 1, ptr addrspace(1) %p  ret void }}\n"
    for name in ("first", "second")
)
TARGET = '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n'


@pytest.mark.parametrize("verbose", ["true", "false"])
def test_no_beginning_of_llvms_output_passes_for_the_whole(verbose):
    text = llc(TWO_KERNELS, "gfx942", f"-asm-verbose={verbose}").decode().rstrip()
    assert [function.name for function in parse(Source("k.s", text)).functions] == ["first", "second"]
    for end in range(0, len(text), 23):
        assert refusal(parse, Source("k.s", text[:end])).code in ("syntax", "unsupported"), text[:end]


@pytest.mark.parametrize("command", ["report", "check"])
@pytest.mark.parametrize("kept", [0, 0.2, 0.6])
def test_the_commands_fail(command, kept, tmp_path):
    text = given(TWO_KERNELS).assembly().text
    (tmp_path / "k.amdgcn").write_text(text[: int(kept * text.index(".amdgpu_metadata"))].rpartition("\n")[0])
    assert "cut short" in loomlog(command, tmp_path / "k.amdgcn", status=1).output


@pytest.mark.parametrize(
    "text",
    [
        "; only a comment\n",
        TARGET,
        ".type k,@function\nk:\n s_nop 0\n v_mov_b32 v0, 0\n",
        ".type k,@function\nk:\n s_cbranch_scc0 k\n",
        ".type j,@function\nj: s_endpgm\n.type k,@function\nk:\n",
        "k: s_endpgm\n.amdhsa_kernel k\n .amdhsa_next_free_vgpr 1\n",
    ],
)
def test_what_people_write_can_be_cut_short_too(text):
    assert "cut short" in refusal(parse, Source("k.s", text)).message


@pytest.mark.parametrize(
    "text",
    [
        "v_mov_b32 v0, 0",
        f"{TARGET}k:\n v_mov_b32 v0, 0\n",
        f"{TARGET}.amdhsa_code_object_version 5\n.type k,@function\nk: s_endpgm\n s_nop 0\n",
        ".type k,@function\nk: s_setpc_b64 s[30:31]\n",
        ".type k,@function\nk: ; -- Begin function k\n s_endpgm\n.Lfunc_end0:\n",
        ".type k,@function\nk: v_mov_b32 v0, 0\n.size k, 4\n",
    ],
)
def test_a_fragment_is_taken(text):
    assert len(report("-", "--lang", "asm", given=text)) == 1


def test_a_whole_file_may_have_no_code():
    assert parse(Source("k.s", llc("@g = addrspace(1) global i32 1", "gfx942").decode())).functions == []
