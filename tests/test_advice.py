"""Each `mlir-opt` command that an error gives is run as it stands, and leaves what can be lowered."""

import re
import shlex

import pytest

from loomlog.frontend.mlir import advice
from support import ml
from support.driver import Program, lower, refusal
from support.needs import share, tool


def function(body, arguments="%m: memref<8xf32>, %x: f32, %n: index", result=""):
    return f"func.func @f({arguments}){result and f' -> {result}'} {{\n{body}\n}}"


TENSOR = "tensor<2x4xf32>"
REFUSED = {
    "arithmetic on tensors": function(
        f"%r = arith.addf %t, %t : {TENSOR}\nreturn %r : {TENSOR}", f"%t: {TENSOR}", TENSOR
    ),
    "a seed and a reshape": "ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>\n"
    + function(
        "%s = arith.constant dense<[4, 2]> : tensor<2xi64>\n"
        f"%r = tensor.reshape %t(%s) : ({TENSOR}, tensor<2xi64>) -> tensor<4x2xf32>\nreturn %r : tensor<4x2xf32>",
        f"%t: {TENSOR}",
        "tensor<4x2xf32>",
    ),
    "tosa": function(f"%r = tosa.sigmoid %t : ({TENSOR}) -> {TENSOR}\nreturn %r : {TENSOR}", f"%t: {TENSOR}", TENSOR),
    "linalg on memrefs": function("linalg.fill ins(%x : f32) outs(%m : memref<8xf32>)\nreturn"),
    "affine.parallel": function(
        "affine.parallel (%i) = (0) to (8) { affine.store %x, %m[%i] : memref<8xf32> }\nreturn"
    ),
    "affine.vector_load": function(
        "%v = affine.vector_load %m[0] : memref<8xf32>, vector<4xf32>\n"
        "affine.vector_store %v, %m[4] : memref<8xf32>, vector<4xf32>\nreturn"
    ),
    "memref.reshape": """memref.global "private" constant @shape : memref<2xindex> = dense<[2, 4]>\n"""
    + function(
        "%s = memref.get_global @shape : memref<2xindex>\n"
        "%r = memref.reshape %m(%s) : (memref<8xf32>, memref<2xindex>) -> memref<2x4xf32>\n"
        "memref.store %x, %r[%n, %n] : memref<2x4xf32>\nreturn"
    ),
    "memref.realloc": function(
        "%a = memref.alloc() : memref<2xf32>\n%b = memref.realloc %a : memref<2xf32> to memref<4xf32>\n"
        "memref.store %x, %b[%n] : memref<4xf32>\nreturn"
    ),
    "bufferization.dealloc": function(
        "%a = memref.alloc() : memref<2xf32>\nbufferization.dealloc (%a : memref<2xf32>) if (%c)\nreturn", "%c: i1"
    ),
    "bufferization.clone": function(
        "%r = bufferization.clone %m : memref<8xf32> to memref<8xf32>\nreturn %r : memref<8xf32>",
        result="memref<8xf32>",
    ),
    "a call of an llvm.func": "llvm.func @g() { llvm.return }\n" + function("llvm.call @g() : () -> ()\nreturn", ""),
    "gpu.launch": function(
        "gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)"
        " threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {\n"
        "memref.store %x, %m[%tx] : memref<8xf32>\ngpu.terminator }\nreturn"
    ),
}


def command_in(help):
    return re.search(r"`mlir-opt (.*?)`", help)[1]


def as_advised(text):
    return tool("mlir-opt-22", *shlex.split(command_in(refusal(lower, text).help)), given=text.encode()).decode()


@pytest.mark.parametrize("name", REFUSED)
def test_the_command_is_enough(name):
    assert "dataflow.graph" in lower(as_advised(REFUSED[name]))


@pytest.mark.parametrize("name", share(ml.PROGRAMS, 6))
def test_one_command_takes_a_frameworks_output(name):
    values = ml.sample_tensors(ml.source(name))
    ml.assert_close(Program(as_advised(ml.source(name))).run(*values), ml.PROGRAMS[name](*values))


def test_every_command_is_tried():
    tried = {command_in(refusal(lower, text).help) for text in REFUSED.values()}
    helps = [*advice._BY_OP.values(), *advice._BY_DIALECT.values()]
    assert {command_in(help) for help in helps if "`mlir-opt" in help} <= tried


def test_a_switch_with_no_case_needs_no_pass():
    body = "%r = scf.index_switch %n -> f32 default { scf.yield %x : f32 }\nreturn %r : f32"
    assert Program(function(body, "%x: f32, %n: index", "f32")).run(1.5, 7)["result0"] == 1.5
