"""The Python that launches an offloaded function, and the commands that write it."""

import ctypes
import random
import runpy
import shutil
import sys
from math import prod
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from xdsl.dialects.builtin import IntegerAttr, IntegerType, i64

from loomlog import load, loads
from loomlog.backend.invocation.scalars import Scalar
from loomlog.backend.offloading import launcher_support
from loomlog.backend.offloading.launcher_integers import MEANINGS, Integer, computed
from loomlog.backend.simulator.arithmetic import function_of
from loomlog.dialect.streaming import PREDICATES
from loomlog.frontend.mlir.extensions.compute import OPS
from support.asking import loomlog
from support.needs import PROJECT

STEPS = """
func.func @steps(%steps: i32, %x: memref<?x?xf32>, %scale: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.index_cast %steps : i32 to index
  %rows = memref.dim %x, %c0 : memref<?x?xf32>
  %columns = memref.dim %x, %c1 : memref<?x?xf32>
  %old = memref.alloc(%rows, %columns) : memref<?x?xf32>
  scf.for %t = %c0 to %n step %c1 {
    scf.for %i = %c0 to %rows step %c1 {
      scf.for %j = %c0 to %columns step %c1 {
        %v = memref.load %x[%i, %j] : memref<?x?xf32>
        memref.store %v, %old[%i, %j] : memref<?x?xf32>
      }
    }
    scf.for %i = %c1 to %rows step %c1 {
      scf.for %j = %c0 to %columns step %c1 {
        %above = arith.subi %i, %c1 : index
        %v = memref.load %old[%above, %j] : memref<?x?xf32>
        %w = arith.mulf %v, %scale : f32
        memref.store %w, %x[%i, %j] : memref<?x?xf32>
      }
    }
  }
  %first = memref.load %x[%c0, %c0] : memref<?x?xf32>
  return %first : f32
}
"""


class Recorder:
    def __init__(self):
        self.sizes, self.launches = [], []

    def allocate(self, size):
        self.sizes.append(size)
        return f"temporary {len(self.sizes)}"

    def launch(self, *launch):
        self.launches.append(launch)


def module_of(text):
    exec(loads(text, offload=True).launcher(), namespace := {})
    return namespace


def recorded(launch, *arguments):
    launch(device := Recorder(), *arguments)
    return device


@pytest.fixture(scope="module")
def steps():
    launch = module_of(STEPS)["launch"]
    return lambda n, rows, columns: recorded(launch, np.int32(n), "x", np.int64(rows), np.int64(columns), 0.5, "out")


def test_kernels_get_the_arguments_of_the_abi_and_then_the_temporaries(steps):
    device, own = steps(2, 3, 5), [np.int32(2), "x", np.int64(3), np.int64(5), np.float32(0.5)]
    assert device.sizes == [60] and type(device.sizes[0]) is int
    copy = ("steps_0", (1, 1, 1), (5, 3, 1), [*own, "temporary 1", np.int64(3), np.int64(5)])
    shift = ("steps_1", (1, 1, 1), (5, 2, 1), copy[3])
    assert device.launches == [copy, shift, copy, shift, ("steps_2", (1, 1, 1), (1, 1, 1), [*own, "out"])]
    assert [*map(type, device.launches[0][3])] == [*map(type, copy[3])]
    assert {type(size) for _, groups, block, _ in device.launches for size in groups + block} == {int}


def test_an_empty_grid_is_not_launched(steps):
    assert [name for name, *_ in steps(1, 1, 5).launches] == ["steps_0", "steps_2"]
    assert [name for name, *_ in steps(1, 4, 0).launches] == [name for name, *_ in steps(-3, 4, 5).launches]


def test_large_grids_stay_within_the_limits_of_hip(steps):
    assert steps(1, 1001, 1000).launches[0][1:3] == ((16, 251, 1), (64, 4, 1))
    _, groups, block, _ = steps(1, 2**40, 2**40).launches[0]
    assert 2**30 < groups[0] * block[0] < 2**32 and groups[1] == 65535


def test_blocks_follow_the_extents():
    choose = random.Random(0).choice
    for _ in range(500):
        extents, device = [choose([1, 2, 3, 9, 63, 64, 65, 200, 257, 5000]) for _ in range(3)], Recorder()
        launcher_support._launch(device, "k", [], *extents)
        ((_, groups, block, _),) = device.launches
        assert min(prod(extents), 65) <= prod(block) <= 256 and (block[0] % 64 == 0 or block[0] == extents[0])
        assert all(b <= e and (g - 1) * b < e <= g * b for g, b, e in zip(groups, block, extents, strict=True))


def test_a_wrong_number_of_arguments_is_refused():
    namespace = module_of(STEPS)
    with pytest.raises(TypeError, match="the device and 6 arguments, not 1"):
        namespace["launch"](Recorder(), 1)
    assert "x_1      np.int64" in namespace["launch"].__doc__
    assert [name for name in namespace if not name.startswith("_")] == ["np", "launch"]


def test_names_stay_text():
    names = ["np", "device", "range", "for", "a.b", "a_b", "_launch", "__debug__", "0", "common", "$", "int", "max"]
    ports = ", ".join(f"%{name}: index" for name in names)
    loops = "".join(
        f"scf.for %i = %c0 to %{name} step %c1 {{ memref.store %i, %x[%i] : memref<20xindex> }}\n" for name in names
    )
    text = f"""func.func @"a\\"\\"\\"\\\\ {{b}}\\0Aé😀"({ports}, %x: memref<20xindex>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {loops} return
    }}"""
    device = recorded(module_of(text)["launch"], *np.arange(1, 14), "x")
    expected = [(f'a"""\\ {{b}}\né😀_{number}', (number + 1, 1, 1)) for number in range(13)]
    assert [(name, block) for name, _, block, _ in device.launches] == expected


def random_expression(choose, values, bits, depth):
    """With the bits that the simulator gives it."""
    if not depth or choose([True, *[False] * 5]):
        edge = choose([0, 1, 2, 3, -1, -2, bits - 1, bits, 1 << bits - 1, (1 << bits - 1) - 1, choose(range(2**62))])
        number, signed = edge % (1 << bits), choose([True, False])
        if choose([True, False, False]):
            return Integer.constant(number, bits).usual, number
        values[name := f"v{len(values)}"] = Scalar("i", bits).signed(number) if signed else number
        return Integer.any(name, bits, signed=signed), number
    meaning, other, properties = choose(sorted(MEANINGS)), choose([1, 7, 8, 32, 64]), {}
    widths = {"select": [1, bits, bits], "cmpi": [other] * 2, "bitcast": [bits], "trunci": [max(other, bits)]}
    widths |= {"extsi": [min(other, bits)], "extui": [min(other, bits)], "index_cast": [other], "index_castui": [other]}
    if meaning == "cmpi":
        meaning, properties = (
            "cmpi" if bits == 1 else "addi",
            {"predicate": IntegerAttr(choose(range(len(PREDICATES))), i64)},
        )
    operands, numbers = zip(
        *(random_expression(choose, values, each, depth - 1) for each in widths.get(meaning, [bits] * 2)), strict=True
    )
    op = OPS[f"arith.{meaning}"].create(result_types=[IntegerType(bits)], properties=properties)
    function = function_of(op, [Scalar("i", each.bits) for each in operands], Scalar("i", bits))
    try:
        return computed(op, operands, bits), function(*numbers)
    except ArithmeticError:
        return operands[0], numbers[0]


def test_integers_are_those_of_the_simulator():
    choose, support = random.Random(0).choice, dict(vars(launcher_support))
    for _ in range(1500):
        bits, values = choose([1, 1, 7, 8, 32, 64]), {}
        integer, expected = random_expression(choose, values, bits, 3)
        assert integer.least <= eval(integer.text, support, values) <= integer.most, (integer, values)
        assert eval(integer.unsigned.text, support, values) == expected, (integer, values)
        assert eval(integer.signed.text, support, values) == Scalar("i", bits).signed(expected), (integer, values)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.mlir").write_text(STEPS)
    shutil.copy(PROJECT / "examples/accumulate.ll", "k.ll")
    return tmp_path


def test_build_writes_the_code_and_the_launcher(folder):
    loomlog("build k.mlir --offload -o k.hsaco --launcher k.py")
    module = load("k.mlir", offload=True)
    assert Path("k.py").read_text() == module.launcher() and Path("k.hsaco").read_bytes() == module.build()
    assert all(f"steps_{number}.kd".encode() in module.build() for number in range(3))
    assert loomlog("build k.mlir --offload -o k.hsaco --launcher -").stdout == module.launcher()


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("build k.mlir -o k.hsaco --launcher k.py", 2, "`--offload`"),
        ("build k.mlir -o k.hsaco --offload --parallel", 2, "only one of them"),
        ("build k.mlir -o - --offload --launcher -", 2, "only one output"),
        ("build k.mlir -o k.hsaco --offload --launcher k.mlir", 1, "it is an input"),
        ("build k.mlir -o k.hsaco --offload --launcher ./k.hsaco", 1, "two outputs"),
        ("build k.mlir -o k.hsaco --offload --launcher missing/k.py", 1, "cannot write missing/k.py"),
        ("build k.mlir -o missing/k.hsaco --offload --launcher k.py", 1, "cannot write missing/k.hsaco"),
        ("build k.mlir -o - --offload --launcher missing/k.py", 1, "cannot write missing/k.py"),
        ("build k.ll -o k.hsaco --offload", 1, "`--offload` needs"),
        ("lower k.mlir --offload -o k.mlir", 1, "in place"),
        ("run k.mlir --offload --parallel", 2, "only one of them"),
        ("run k.mlir --offload --profile", 2, "`--profile` is about one graph"),
        ("run k.mlir --offload --trace t.json", 2, "`--trace` is about one graph"),
        ("run k.mlir --offload --size-fifos s.mlir", 2, "`--size-fifos` is about one graph"),
    ],
)
def test_what_is_refused_writes_nothing(folder, line, status, words):
    done = loomlog(line, status=status)
    assert words in done.stderr and not done.stdout
    assert sorted(path.name for path in folder.iterdir()) == ["k.ll", "k.mlir"] and Path("k.mlir").read_text() == STEPS


def test_a_launcher_is_for_one_function(folder):
    Path("k.mlir").write_text(STEPS + STEPS.replace("@steps", "@other"))
    assert "`--graph NAME`" in loomlog("build k.mlir --offload -o k.hsaco --launcher k.py", status=1).stderr
    loomlog("build k.mlir --offload -o k.hsaco")
    assert all(name in Path("k.hsaco").read_bytes() for name in (b"steps_2.kd", b"other_2.kd"))
    loomlog("build k.mlir --offload -o k.hsaco --launcher k.py --graph other")
    assert '"other_2"' in Path("k.py").read_text() and b"steps_2" not in Path("k.hsaco").read_bytes()


def test_lowered_kernels_are_checked_and_built(folder):
    loomlog("lower k.mlir --offload -o flat.mlir")
    assert Path("flat.mlir").read_text() == load("k.mlir", offload=True).lower()
    loomlog("check flat.mlir")
    assert load("flat.mlir").build() == load("k.mlir", offload=True).build()


class MockHip:
    """Has the calls of HIP Python that the example makes, and simulates the kernel that it is asked for."""

    hipError_t = SimpleNamespace(hipSuccess=0)
    hipMemcpyKind = SimpleNamespace(hipMemcpyHostToDevice="up", hipMemcpyDeviceToHost="down")

    def __init__(self, kernels):
        self._kernels, self.live = kernels, {}

    def _made(self, thing):
        self.live[id(thing)] = thing
        return 0, thing

    def hipModuleLoadData(self, image):
        return self._made(SimpleNamespace(image=image))

    def hipModuleGetFunction(self, module, name):
        return int(name + b".kd" not in module.image), name.decode()

    def hipMalloc(self, size):
        return self._made(SimpleNamespace(data=np.full(size, 0xFF, np.uint8)))

    def hipFree(self, thing):
        del self.live[id(thing)]
        return (0,)

    hipModuleUnload = hipFree

    def hipMemcpy(self, to, source, size, kind):
        to, source = (to.data, source) if kind == "up" else (to, source.data)
        np.frombuffer(to, np.uint8)[:size] = np.frombuffer(source, np.uint8)[:size]
        return (0,)

    def hipModuleLaunchKernel(self, name, *sizes, sharedMemBytes, stream, kernelParams, extra):
        n, *pointers = extra
        assert ctypes.sizeof(n) == 4
        run = self._kernels.run(n.value, *(each.data for each in pointers), graph=name, grid=sizes[:3], block=sizes[3:])
        for number, pointer in enumerate(pointers, 1):
            pointer.data = run.memrefs[number]
        return (0,)


def test_the_example_for_hip_python(folder, monkeypatch, capsys):
    source = PROJECT / "examples/kernels.c"
    loomlog(f"build {source} --graph matmul --offload -o matmul.hsaco --launcher matmul.py")
    hip = MockHip(loads(load(source, offload=True).lower(graph="matmul")))
    monkeypatch.setitem(sys.modules, "hip", SimpleNamespace(hip=hip))
    main = runpy.run_path(str(PROJECT / "examples/hip/device.py"))["main"]
    main("matmul.hsaco", "matmul.py", n=5)
    assert "equals" in capsys.readouterr().out and not hip.live
    Path("other.hsaco").write_bytes(b"")
    with pytest.raises(RuntimeError, match="HIP failed"):
        main("other.hsaco", "matmul.py", n=5)
