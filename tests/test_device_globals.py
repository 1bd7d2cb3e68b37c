"""Writable globals in code objects from MLIR."""

import io
import re

import pytest
from elftools.elf.elffile import ELFFile

from support.code_objects import assert_linked_as_lld_does
from support.driver import build, built, lines_of, marked_line, refusal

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


def test_functions_of_c_share_a_global_that_they_access_as_different_types():
    text = """target triple = "x86_64-pc-linux-gnu"
    @both = global [3 x i32] [i32 1, i32 2, i32 3]
    define void @put(i64 %x) { store i64 %x, ptr @both
      ret void }
    define i8 @get() { %x = load i8, ptr @both
      ret i8 %x }"""
    code = built(text, "llvm", "llvm")
    assert re.search(r"store i64 .*@both\b", code) and re.search(r"load i8, .*@both\b", code)
    assert len(re.findall(r"^@.* global ", code, re.MULTILINE)) == 1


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
