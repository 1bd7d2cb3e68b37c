"""Memory and kernel arguments are laid out as MLIR's own lowering for AMDGPU lays them out."""

import ctypes
import mmap
import re
from functools import cache
from math import prod
from random import Random

import numpy as np
import pytest

from loomlog.backend.simulator.options import Options
from loomlog.running.arguments import Arguments
from support.code_objects import metadata_of
from support.driver import ENGINES, Program, atomic, build, graph, lower, refusal, with_layout
from support.needs import fault, tool

SCALARS = [*(f"i{bits}" for bits in (1, 4, 8, 9, 24, 33, 64, 65, 128, 130, 200, 1024)), "index", "f16", "bf16", "f64"]
VECTORS = [
    f"vector<{shape}>"
    for shape in (
        *("1xf32", "3xf32", "5xf16", "3xi8", "3xi1", "17xi1", "3xi7", "3xi24", "1xi130", "3xi128", "3xindex"),
        *("3x4xf32", "3x3xf32", "1x3xf32", "3x1xi16", "2x2x3xbf16", "3x3xi1", "2x4xi1", "3x8xi1", "3x3xi9", "2x5xi8"),
        *("3x1xi130", "3x3xindex"),
    )
]
TYPES = SCALARS + VECTORS
ROOM = 4096  # for each argument


def as_mlir_lowers(kernel, index_bits=64):
    """LLVM IR, under the data layout that MLIR gives it."""
    options = f"use-bare-ptr-memref-call-conv index-bitwidth={index_bits}"
    passes = [f"--convert-gpu-to-rocdl={options}", "--reconcile-unrealized-casts"]
    lowered = tool("mlir-opt-22", *passes, given=f"gpu.module @m {{ {kernel} }}".encode())
    inner = lowered[lowered.index(b"gpu.module") : lowered.rindex(b"}")].replace(b"gpu.module", b"module")
    return tool("mlir-translate-22", "--mlir-to-llvmir", given=inner)


@cache
def amdgpu_layout():
    return re.search(r'target datalayout = "(.*)"', as_mlir_lowers("").decode())[1]


def memory_after(kernel, count, folder):
    """Runs a kernel here, once its addresses are offsets in bytes, on `count` zeroed buffers."""
    text = tool("opt-22", "-S", "-passes=instcombine", given=kernel).decode()
    text = re.sub(r"(?m)^(target|attributes) .*|amdgpu_kernel| addrspace\(1\)| #\d+", "", text)
    assert not re.search(r"getelementptr (?!(inbounds |nuw )*i8,)", text)
    tool("llc-22", "-O1", "-relocation-model=pic", "-filetype=obj", "-o", folder / "k.o", given=text.encode())
    library = folder / f"k{len([*folder.iterdir()])}.so"
    tool("ld.lld-22", "-shared", folder / "k.o", "-o", library)
    buffers = [mmap.mmap(-1, ROOM) for _ in range(count)]
    ctypes.CDLL(str(library)).k(*[ctypes.byref(ctypes.c_char.from_buffer(each)) for each in buffers])
    return [bytes(each) for each in buffers]


def constant(type, index_bits):
    *shape, lane = re.findall(r"\d+(?=x)|index|b?[if]\d+", type)
    bits, random = index_bits - 1 if lane == "index" else int(re.sub(r"\D", "", lane)), Random(type)
    numbers = np.array([hex(random.getrandbits(bits) | (k % 3 == 0)) for k in range(prod(map(int, shape)))])
    text = str(numbers.reshape([*map(int, shape)]).tolist()).replace("'", "")
    return f"arith.constant {f'dense<{text}>' if shape else text} : {type}"


def kernel(arguments, body, memory=""):
    return f"gpu.func @k({', '.join(arguments)}) {memory} kernel {{\n{body}\ngpu.return\n}}"


def in_module(kernel, index_bits=64):
    return f"module attributes {{dlti.dl_spec = #dlti.dl_spec<index = {index_bits}>}} {{ gpu.module @m {{{kernel}}} }}"


@pytest.mark.parametrize(
    ("index_bits", "types"),
    [(64, TYPES), *((bits, [type for type in TYPES if "index" in type]) for bits in (16, 32, 48))],
)
def test_the_elements_of_a_memref_are_where_mlir_puts_them(index_bits, types, tmp_path):
    """Each is stored and then copied, by way of a second argument that might be the same storage."""
    steps = [f"%c{k} = arith.constant {k} : index" for k in (1, 2)]
    for k, type in enumerate(types):
        steps += [f"%x{k} = {constant(type, index_bits)}", f"memref.store %x{k}, %m{k}[%c1] : memref<3x{type}>"]
    for k, type in enumerate(types):
        steps += [
            f"%y{k} = memref.load %m{k}[%c1] : memref<3x{type}>",
            f"memref.store %y{k}, %m{k}[%c2] : memref<3x{type}>",
        ]
    source = kernel([f"%m{k}: memref<3x{type}>" for k, type in enumerate(types)], "\n".join(steps))
    expected = dict(zip(types, memory_after(as_mlir_lowers(source, index_bits), len(types), tmp_path), strict=True))
    text = in_module(source, index_bits)
    assert dict(zip(types, memory_after(build(text, product="llvm"), len(types), tmp_path), strict=True)) == expected
    executable = Program(text).executable
    for on in ENGINES:
        call = Arguments(executable.interface).call([], [(k, "0,0,0") for k in range(len(types))], [])
        outcome = executable.run(call, on, Options())
        assert outcome.status == "pass"
        found = [bytes(buffer.data).ljust(ROOM, b"\0") for buffer in call.buffers.values()]
        assert dict(zip(types, found, strict=True)) == expected


def test_results_and_returned_allocations_are_as_elements(tmp_path):
    values = "\n".join(f"%x{k} = {constant(type, 64)}" for k, type in enumerate(TYPES))
    start = f"{values}\n%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"
    memories = [f"memref<2x{type}>" for type in TYPES]
    stores = "\n".join(f"memref.store %x{k}, %m{k}[%c1] : {memory}" for k, memory in enumerate(memories))
    firsts = "\n".join(f"memref.store %x{k}, %n{k}[%c0] : {memory}" for k, memory in enumerate(memories))
    arguments = [f"%{name}{k}: {memory}" for name in "nm" for k, memory in enumerate(memories)]
    expected = memory_after(as_mlir_lowers(kernel(arguments, f"{start}{stores}\n{firsts}")), len(arguments), tmp_path)
    allocations = "\n".join(f"%m{k} = memref.alloc() : {memory}" for k, memory in enumerate(memories))
    names, types = ", ".join(f"%{name}{k}" for name in "xm" for k in range(len(TYPES))), ", ".join(TYPES + memories)
    text = f"func.func @k() -> ({types}) {{\n{start}{allocations}\n{stores}\nreturn {names} : {types}\n}}"
    assert memory_after(build(text, product="llvm"), len(arguments), tmp_path) == expected


def note_of(image):
    (found,) = metadata_of(image)["amdhsa.kernels"]
    return found


def note_by_mlir(source):
    target = ("-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj")
    return note_of(tool("llc-22", *target, given=as_mlir_lowers(source)))


def test_arguments_by_value_are_where_mlir_puts_them():
    types = [*TYPES, "!llvm.ptr<1>", "vector<3x!llvm.ptr<1>>", "vector<3x!llvm.ptr<3>>"]
    source = kernel([f"%a{k}: {type}, %b{k}: i8" for k, type in enumerate(types)], "")
    ours, theirs = (
        [(each[".offset"], each[".size"]) for each in note[".args"][: 2 * len(types)]]
        for note in (note_of(build(in_module(source))), note_by_mlir(source))
    )
    assert ours == theirs


def test_the_rows_of_an_argument_by_value_are_read_in_order():
    body = "%x = vector.extract %v[2, 1] : f32 from vector<3x3xf32>\nmemref.store %x, %m[] : memref<f32>"
    text = build(in_module(kernel(["%v: vector<3x3xf32>", "%m: memref<f32>"], body)), product="llvm").decode()
    assert re.search(r"(%\S+) = extractvalue \[3 x <3 x float>\] %a0\S*, 2\n.* <3 x float> \1, i\d+ 1\n", text)


@pytest.mark.parametrize("type", ["i24", "i130", "vector<3x3xf32>", "vector<3x3xi1>", "vector<1xi130>"])
def test_workgroup_memory_is_as_large_as_mlir_makes_it(type):
    shared = f"memref<5x{type}, #gpu.address_space<workgroup>>"
    body = f"""memref.store %x, %w[%i] : {shared}
      %y = memref.load %w[%j] : {shared}
      memref.store %y, %m[] : memref<{type}>"""
    source = kernel([f"%x: {type}, %i: index, %j: index, %m: memref<{type}>"], body, f"workgroup(%w: {shared})")
    size = ".group_segment_fixed_size"
    assert note_of(build(in_module(source)))[size] == note_by_mlir(source)[size]


@pytest.mark.parametrize("on", ENGINES)
def test_rows_with_padding_go_in_and_out_of_a_run(on):
    text = """func.func @f(%m: memref<2xvector<2x3xi16>>, %flat: memref<6xi16>, %v: vector<2x3xi16>)
        -> vector<2x3xi16> {
      %old = affine.load %m[1] : memref<2xvector<2x3xi16>>
      affine.store %v, %m[0] : memref<2xvector<2x3xi16>>
      %c0 = arith.constant 0 : index
      %rows = memref.expand_shape %flat [[0, 1]] output_shape [2, 3] : memref<6xi16> into memref<2x3xi16>
      vector.store %old, %rows[%c0, %c0] : memref<2x3xi16>, vector<2x3xi16>
      return %old : vector<2x3xi16>
    }"""
    given = np.arange(18).reshape(3, 2, 3)
    saved = Program(text).run(given[:2], np.zeros(6), given[2], on=on)
    assert saved["arg0"].tolist() == given[[2, 1]].tolist()
    assert saved["arg1"].tolist() == saved["result0"].ravel().tolist() == [*range(6, 12)]


def test_the_smallest_case(tmp_path):
    (written,) = memory_after(build(fault("vector_stride.mlir").replace("@f", "@k"), product="llvm"), 1, tmp_path)
    assert np.flatnonzero(np.frombuffer(written, np.float32) == 7).tolist() == [*range(48 // 4, 96 // 4)]


STEPS = [
    *(("[1]", type) for type in ("i1", "i24", "i65", "i130", "bf16", "!llvm.ptr<3>", "!llvm.ptr<7>", "!llvm.ptr")),
    *(("[1]", f"vector<{shape}>") for shape in ("3xf32", "17xi1", "3xi24", "1xi130", "3x!llvm.ptr<3>")),
    *(("[1, 2]", f"vector<{shape}>") for shape in ("4xi24", "3xi72", "3xf16")),
    ("[1, 2]", "!llvm.array<3 x vector<3xi8>>"),
    ("[1, 1]", "!llvm.struct<(i8, i64, i8)>"),
    ("[1, 1]", "!llvm.struct<(i8, i128)>"),
    ("[1, 1]", "!llvm.struct<(i8, struct<(i8)>)>"),
    ("[1, 1, 2]", "!llvm.struct<(i8, vector<3xi48>)>"),
    ("[1, 2]", "!llvm.struct<packed (i8, vector<3xf32>, i16)>"),
]


@pytest.mark.parametrize("layout", [None, "e-p:64:64", "e-i64:64-i128:128-v96:32-a:32"])
def test_getelementptr_goes_as_far_as_in_llvm(layout):
    layout = layout or amdgpu_layout()
    steps = [f"llvm.getelementptr %p{indices} : (!llvm.ptr) -> !llvm.ptr, {type}" for indices, type in STEPS]
    functions = "".join(
        f"llvm.func @f{k}(%p: !llvm.ptr) -> !llvm.ptr {{ %q = {step}\nllvm.return %q : !llvm.ptr }}"
        for k, step in enumerate(steps)
    )
    translated = tool("mlir-translate-22", "--mlir-to-llvmir", given=with_layout(functions, layout).encode())
    expected = re.findall(
        r"i8, ptr %0, i64 (\d+)", tool("opt-22", "-S", "-passes=instcombine", given=translated).decode()
    )
    names, types = ", ".join(f"%q{k}" for k in range(len(steps))), ", ".join(["!llvm.ptr"] * len(steps))
    body = "".join(f"%q{k} = {step}\n" for k, step in enumerate(steps))
    text = f"func.func @f(%p: !llvm.ptr, %m: memref<1xi8>) -> ({types}) {{ {body} return {names} : {types} }}"
    program = Program(with_layout(text, layout))
    for on in ENGINES:
        saved = program.run("arg1", np.zeros(1), on=on)
        assert [saved[f"result{k}"].item().removeprefix("arg1+") for k in range(len(steps))] == expected


@pytest.mark.parametrize("type", ["vector<8xi4>", "vector<2x2xi32>"])
def test_getelementptr_to_a_lane_that_has_no_address_is_refused(type):
    text = f"""func.func @f(%p: !llvm.ptr) -> !llvm.ptr {{
      %q = llvm.getelementptr %p[0, 1] : (!llvm.ptr) -> !llvm.ptr, {type}
      return %q : !llvm.ptr
    }}"""
    assert "cannot index into" in refusal(Program, with_layout(text)).message


def test_an_access_through_a_pointer_touches_the_bytes_that_llvm_does(tmp_path):
    types = [type for type in TYPES if type.count("x") < 2 and "index" not in type]
    steps = [
        f"%x{k} = {constant(type, 64)}\nllvm.store %x{k}, %p{k} : {type}, !llvm.ptr" for k, type in enumerate(types)
    ]
    ones = "%ones = arith.constant dense<-1> : vector<256xi8>\n"
    ones += "".join(f"llvm.store %ones, %p{k} : vector<256xi8>, !llvm.ptr\n" for k in range(len(types)))
    source = kernel([f"%p{k}: !llvm.ptr" for k in range(len(types))], ones + "\n".join(steps))
    expected = memory_after(as_mlir_lowers(source), len(types), tmp_path)
    text = with_layout(f"gpu.module @m {{ {source} }}", amdgpu_layout())
    assert memory_after(build(text, product="llvm"), len(types), tmp_path) == expected
    for on in ENGINES:
        saved = Program(text).run(*[np.zeros((1, 256), np.int8)] * len(types), on=on)
        assert [array.tobytes() for array in saved.values()] == [each[:256] for each in expected]


def reading(access, lane, layout=""):
    memory, lanes = f"memref<8x{lane}{layout}>", f"vector<4x{lane}>"
    return f"""func.func @f(%m: {memory}, %i: index, %mask: vector<4xi1>, %v: {lanes}, %x: {lane}) {{
      %at = vector.step : vector<4xindex>
      {access.replace("MEMORY", memory).replace("LANES", lanes)}
      return
    }}"""


@pytest.mark.parametrize("lane", ["i1", "i4", "i24", "i65"])
@pytest.mark.parametrize(
    "access",
    [
        "%r = vector.load %m[%i] : MEMORY, LANES",
        "vector.store %v, %m[%i] : MEMORY, LANES",
        "vector.maskedstore %m[%i], %mask, %v : MEMORY, vector<4xi1>, LANES",
        "%r = vector.transfer_read %m[%i], %x : MEMORY, LANES",
    ],
)
def test_lanes_that_mlir_packs_over_elements_that_it_does_not_are_refused(access, lane):
    assert "MLIR packs the lanes" in refusal(lower, reading(access, lane)).message
    lower(reading(access, "i128"))


def test_lanes_of_an_odd_index_are_refused_too():
    text = reading("%r = vector.load %m[%i] : MEMORY, LANES", "index")
    odd = f"module attributes {{dlti.dl_spec = #dlti.dl_spec<index = 48>}} {{ {text} }}"
    assert "64 bits apart" in refusal(lower, odd).message


def test_lanes_that_mlir_moves_one_by_one_may_be_narrow():
    lower(
        reading(
            "%r = vector.gather %m[%i][%at], %mask, %v : MEMORY, vector<4xindex>, vector<4xi1>, LANES into LANES", "i4"
        )
    )
    lower(reading("%r = vector.transfer_read %m[%i], %x : MEMORY, LANES", "i4", ", strided<[2]>"))


def test_a_stated_layout_that_spaces_elements_otherwise_than_the_device_is_refused():
    text = "func.func @f(%m: memref<2xi65>, %x: i65) { affine.store %x, %m[1] : memref<2xi65>\nreturn }"
    assert "takes 12 bytes" in refusal(build, with_layout(text, "e-p:64:64")).message
    build(with_layout(text, amdgpu_layout()))


def test_an_atomic_over_rows_with_padding_is_refused():
    contract = atomic("monotonic", 2, ", vector_granularity = whole_payload")
    memory = "memref<?xvector<2x4xi1>>"
    body = f"""%x, %done = dataflow.load %m[%i] %start {{contract = #dataflow.atomic_access{contract}}} : {memory}
      dataflow.graph.return %done : none"""
    assert "padding between its rows" in refusal(Program, graph(f"%i: index, %m: {memory}", body)).message


@pytest.mark.parametrize("type", ["vector<f32>", "vector<[4]xf32>", "f80", "f8E5M2", "complex<f32>", "i1025"])
def test_other_elements_are_refused(type):
    text = f"""func.func @f(%m: memref<2x{type}>) {{
      %x = affine.load %m[0] : memref<2x{type}>
      affine.store %x, %m[1] : memref<2x{type}>
      return
    }}"""
    assert refusal(build, text).code in ("unsupported", "limit", "cannot-lower")
