"""The linker against lld, and code objects against what ROCm's loaders ask of them."""

import random

import pytest

from loomlog import __version__
from loomlog.backend.codegen.targets import TARGETS
from support.code_objects import assert_kernels_are_found, assert_linked_as_lld_does, comment_of, metadata_of
from support.driver import build, refusal
from support.llvm_ir import given
from support.needs import kernel, kernel_names, tool

TABLE_AND_CALL = """
@table = internal addrspace(4) constant [4 x i32] [i32 1, i32 20, i32 3, i32 9]
define internal i32 @helper(i32 %i) noinline {
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %i
  %x = load i32, ptr addrspace(4) %at
  ret i32 %x
}
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %i) {
  %x = call i32 @helper(i32 %i)
  store i32 %x, ptr addrspace(1) %p
  ret void
}"""
SHARED_CONSTANTS = r"""
@a = private unnamed_addr addrspace(4) constant [3 x i8] c"ab\00"
@b = private unnamed_addr addrspace(4) constant [3 x i8] c"ab\00"
@c = internal unnamed_addr addrspace(4) constant [4 x i8] c"xyz\00", align 4
@d = private unnamed_addr addrspace(4) constant [3 x i16] [i16 1, i16 256, i16 0]
@e = private unnamed_addr addrspace(4) constant [2 x i32] [i32 7, i32 8]
@f = hidden unnamed_addr addrspace(4) constant [2 x i32] [i32 7, i32 8]
@g = weak addrspace(1) global ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @b, i32 1)
define hidden void @helper(ptr addrspace(1) %p) noinline {
STORES
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  call void @helper(ptr addrspace(1) %p)
  ret void
}""".replace("STORES", "\n".join(f"store volatile ptr addrspace(4) @{name}, ptr addrspace(1) %p" for name in "abcdef"))
SIZES = """gpu.module @m { gpu.func @k(%o: memref<2xindex>) kernel {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = gpu.grid_dim y
  %lanes = gpu.block_dim z
  memref.store %blocks, %o[%c0] : memref<2xindex>
  memref.store %lanes, %o[%c1] : memref<2xindex>
  gpu.return
} }"""


@pytest.mark.parametrize("target", TARGETS)
def test_every_target_links_as_lld_does(target, tmp_path):
    assert_linked_as_lld_does(given(TABLE_AND_CALL, target=target).build("object"), tmp_path)


@pytest.mark.parametrize(("name", "target"), list(zip(kernel_names()[::4], TARGETS[::-7], strict=False)))
def test_a_corpus_kernel_links_as_lld_does(name, target, tmp_path):
    assert_linked_as_lld_does(build(kernel(name), target, "object"), tmp_path)


def test_each_kernel_and_its_descriptor_are_in_the_symbol_table(tmp_path):
    several = "\n".join(SIZES.replace("@m", f"@m{number}").replace("@k", f"@kernel_{number}") for number in range(3))
    assert_linked_as_lld_does(build(several, product="object"), tmp_path)
    assert assert_kernels_are_found(build(several)) == ["kernel_0", "kernel_1", "kernel_2"]


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("linkage", ["internal", "private", "hidden", "linkonce_odr hidden", "weak_odr dso_local"])
def test_a_kernel_is_found_whatever_its_linkage(linkage, optimize):
    text = TABLE_AND_CALL.replace("define amdgpu_kernel", f"define {linkage} amdgpu_kernel")
    assert assert_kernels_are_found(given(text, optimize=optimize).build("hsaco")) == ["k"]


def test_equal_constants_are_shared_and_hidden_symbols_become_local(tmp_path):
    assert_linked_as_lld_does(given(SHARED_CONSTANTS).build("object"), tmp_path)


def test_strings_of_every_length_are_ordered_as_lld_orders_them(tmp_path):
    chance = random.Random(0)
    lengths = [*range(300), 1023, 1024, 1025, 1088, 2048, 2049, 5000, 0, 1]
    strings = "".join(f'.asciz "{"".join(chance.choices("abcxyz", k=length))}"\n' for length in lengths)
    text = f'{given(TABLE_AND_CALL).assembly().text}\n.section .debug_str,"MS",@progbits,1\n{strings}'
    assemble = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj"]
    assert_linked_as_lld_does(tool(*assemble, given=text.encode()), tmp_path)


@pytest.mark.parametrize("version", [5, 6])
def test_the_hidden_arguments_that_a_kernel_reads_are_declared_and_no_service_is_asked_for(version):
    """HIP fills in those of the note alone, and a `hidden_hostcall_buffer` needs PCIe atomics."""
    read = given(SIZES, "k.mlir", code_object_version=version)
    (described,) = metadata_of(read.build("hsaco"))["amdhsa.kernels"]
    offsets = {each[".value_kind"]: each[".offset"] for each in described[".args"]}
    assert (offsets["hidden_block_count_y"], offsets["hidden_group_size_z"]) == (8 + 4, 8 + 16)
    assert not offsets.keys() & {"hidden_hostcall_buffer", "hidden_heap_v1", "hidden_default_queue"}
    assert all(f"i64 {offset}\n" in read.build("llvm").decode() for offset in (4, 16))


def test_our_comment_names_loomlog():
    assert comment_of(given(TABLE_AND_CALL).build("hsaco")) == f"Linker: loomlog {__version__}\0".encode()


def test_the_linker_refuses_an_undefined_symbol():
    text = TABLE_AND_CALL.replace("internal addrspace(4) constant [4 x i32] [", "external addrspace(4) constant i32 ;")
    diagnostic = refusal(given(text).build, "hsaco")
    assert (diagnostic.code, "`table`" in diagnostic.message) == ("link", True)
