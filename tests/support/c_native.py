"""C functions as clang compiles them for this machine, and the comparison of loomlog with that."""

import ctypes
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from loomlog.backend.simulator.options import Options
from loomlog.running.arguments import Arguments
from loomlog.running.arrays import call_with, memref_arrays, result_arrays
from support.driver import Program
from support.hazards import harmful_poison
from support.needs import tool

LEVELS = ("-O0", "-O1", "-O2")
NO_CONTRACTION = "#pragma STDC FP_CONTRACT OFF\n"
DTYPES = {
    **{f"{sign}int{bits}_t": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "int": np.dtype("int32"),
    "float": np.dtype("float32"),
    "double": np.dtype("float64"),
}


def clang(source, *flags):
    return tool("clang-22", "-w", "-x", "c", "-", *flags, given=source.encode())


def llvm_ir(source, *flags):
    return clang(source, *flags, "-S", "-emit-llvm", "-o", "-").decode()


def llvm_dialect(ir):
    return tool("mlir-translate-22", "--import-llvm", given=ir.encode()).decode()


@dataclass(frozen=True)
class Pointer:
    """To the byte `offset` of a storage. Pointers that have the same array as their `storage` overlap."""

    storage: np.ndarray
    dtype: np.dtype
    offset: int = 0


def materialized(arguments):
    """Each pointer becomes a view of a new copy of its storage."""
    copies = {id(each.storage): each.storage.copy() for each in arguments if isinstance(each, Pointer)}
    return [
        copies[id(each.storage)].view(np.uint8)[each.offset :].view(each.dtype) if isinstance(each, Pointer) else each
        for each in arguments
    ]


class Native:
    def __init__(self, source, *flags):
        """Contraction is off, since only some machines would do it."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "native.so")
            clang(source, *flags, "-ffp-contract=off", "-shared", "-fPIC", "-lm", "-o", path)
            self._library = ctypes.CDLL(path)

    def case(self, name, result, arguments):
        """The arguments, and the bytes of the result, if its dtype is not None, and of each array afterwards."""
        function, values = self._library[name], materialized(arguments)
        function.restype = result and np.ctypeslib.as_ctypes_type(result)
        returned = function(*(each.ctypes if each.ndim else np.ctypeslib.as_ctypes(np.array(each)) for each in values))
        results = [result.type(returned)] if result else []
        return arguments, _as_bytes(results, {number: each for number, each in enumerate(values) if each.ndim})


def _as_bytes(results, arrays):
    return {
        **{f"result {number}": each.tobytes() for number, each in enumerate(results)},
        **{f"argument {number}": each.tobytes() for number, each in arrays.items()},
    }


class Lowered(Program):
    """One function of clang's IR. It is lowered once, however often it runs."""

    def __init__(self, ir, name, *, optimize, through_mlir=False):
        text, language = (llvm_dialect(ir), "mlir") if through_mlir else (ir, "llvm")
        super().__init__(text, name, language=language, optimize=optimize)

    def assert_agrees(self, cases, on):
        """With each `Native.case`, under another schedule on the simulator."""
        for seed, (values, expected) in enumerate(cases):
            call = call_with(arguments := Arguments(self.interface), materialized(values))
            with harmful_poison():
                outcome = self.executable.run(call, on, Options(seed, strict=True))
            where = f"case {seed} on the {on}"
            assert outcome.status == "pass" and not outcome.diagnostics, f"{where}: {outcome.diagnostics[0]}"
            actual = _as_bytes(result_arrays(self.interface, call, outcome).values(), memref_arrays(arguments, call))
            assert actual.keys() == expected.keys()
            for key in expected:
                assert actual[key] == expected[key], f"{where}: {key} differs"


@dataclass(frozen=True)
class Signature:
    """Of a function that takes numbers and pointers to numbers."""

    name: str
    result: np.dtype | None
    parameters: list[str]

    def arguments(self, size, *, overlapping=False):
        """The last integer is `size`, and each before it is one less, down to 0. Arrays have 4,096 elements.

        If `overlapping`, pointers without `restrict` are one element apart in one storage.
        """
        random, arguments, shared = np.random.default_rng(size), [], {}
        integers = [each for each in self.parameters if "*" not in each and _dtype_of(each).kind != "f"]
        for parameter in self.parameters:
            dtype = _dtype_of(parameter)
            data = (random.uniform(-4, 4, 4096) if dtype.kind == "f" else random.integers(0, 16, 4096)).astype(dtype)
            if parameter in integers:
                arguments.append(dtype.type(max(size - integers[::-1].index(parameter), 0)))
            elif "*" not in parameter:
                arguments.append(data[0])
            elif overlapping and "restrict" not in parameter:
                earlier = shared.setdefault(dtype, [])
                earlier.append(data)
                arguments.append(Pointer(earlier[0], dtype, (len(earlier) - 1) * dtype.itemsize))
            else:
                arguments.append(Pointer(data, dtype))
        return arguments


def _dtype_of(declaration):
    return next(DTYPES[word] for word in re.findall(r"\w+", declaration) if word in DTYPES)


def signatures(source):
    """Of the functions that are not `static`."""
    return [
        Signature(name, DTYPES.get(result), parameters.split(","))
        for result, name, parameters in re.findall(r"^(\w+) (\w+)\((.*?)\) \{", source, re.MULTILINE)
    ]
