"""Writable globals in code objects from MLIR."""

import io
import re

import pytest
from elftools.elf.elffile import ELFFile

from support.code_objects import assert_linked_as_lld_does
from support.driver import build, lines_of, marked_line, refusal

COUNTING = """func.func @NAME(%n: i32) -> i32 {
  %g = memref.get_global @calls : memref<2xi32>
  %old = affine.load %g[1] : memref<2xi32>
  %new = arith.addi %old, %n : i32
  affine.store %new, %g[1] : memref<2xi32>
  return %new : i32
}
"""


def counters(head="@calls : memref<2xi32> = dense<[3, 5]>", names=("f", "g")):
    return f"memref.global {head}  // here\n" + "".join(COUNTING.replace("NAME", name) for name in names)


def writable_bytes(image):
    sections = map(ELFFile(io.BytesIO(image)).get_section_by_name, (".data", ".bss"))
    return b"".join(section.data() for section in sections if section)


@pytest.mark.parametrize("visibility", ['"private"', '"public"', ""])
@pytest.mark.parametrize("last", [0, 5])
def test_the_kernels_share_one_copy_of_it(visibility, last, tmp_path):
    text = counters(f"{visibility} @calls : memref<2xi32> = dense<[0, {last}]>")
    assert_linked_as_lld_does(build(text, product="object"), tmp_path)
    image = build(text)
    assert writable_bytes(image) in (bytes([0, 0, 0, 0, last, 0, 0, 0]), bytes([last, 0, 0, 0]))
    exported = ELFFile(io.BytesIO(image)).get_section_by_name(".dynsym").get_symbol_by_name("calls")
    assert [each["st_size"] for each in exported or ()] == [8] * (visibility != '"private"')
    assert len(re.findall(r"store i32 .*@(?:calls|\.variable)", build(text, product="llvm").decode())) == 2


def test_one_global_under_two_types():
    text = (
        counters(names="f")
        + """memref.global "private" @wide : memref<1xi64> = dense<21474836483> {loomlog.same_storage = "calls"}
        func.func @h() -> i64 {
          %g = memref.get_global @wide : memref<1xi64>
          %x = affine.load %g[0] : memref<1xi64>
          return %x : i64
        }"""
    )
    assert re.search(r"load i64, ptr addrspace\(1\) @calls", build(text, product="llvm").decode())


def test_a_public_name_must_be_free():
    text = counters(names="f").replace("@calls", '@"f.kd"')
    diagnostic = refusal(build, text)
    assert "two symbols would be called `f.kd`" in diagnostic.message and lines_of(diagnostic)[0] == marked_line(text)


def test_it_cannot_be_returned():
    text = """memref.global @t : memref<2xi32> = dense<1>
    func.func @f() -> memref<2xi32> {
      %t = memref.get_global @t : memref<2xi32>  // here
      return %t : memref<2xi32>
    }"""
    diagnostic = refusal(build, text)
    assert "cannot return it" in diagnostic.message and lines_of(diagnostic) == [marked_line(text)]
