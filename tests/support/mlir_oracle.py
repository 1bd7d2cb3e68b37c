"""Runs a function as MLIR 22 itself compiles it."""

import ctypes
import re
import tempfile
from pathlib import Path

import numpy as np

from support.needs import tool

_PASSES = [
    *("--inline", "--scf-forall-to-for", "--convert-vector-to-scf=full-unroll", "--convert-vector-to-llvm"),
    *(
        "--expand-strided-metadata",
        "--lower-affine",
        "--convert-math-to-funcs",
        "--arith-expand",
        "--convert-scf-to-cf",
    ),
    *("--convert-math-to-llvm", "--convert-math-to-libm", "--finalize-memref-to-llvm"),
    *("--convert-func-to-llvm=use-bare-ptr-memref-call-conv", "--convert-to-llvm", "--reconcile-unrealized-casts"),
]
_DTYPES = {"index": np.int64, "i1": np.bool_, "f16": np.float16, "f32": np.float32, "f64": np.float64}


def dtype_of(name):
    return np.dtype(_DTYPES.get(name) or f"int{name[1:]}")


def signature(text):
    """The name, argument types and result type of the first function."""
    name, arguments, result = re.search(r"func\.func @(\w+)\((.*?)\)(?: -> (\w+))? \{", text, re.DOTALL).groups()
    return name, re.findall(r": (memref<.*?>|\w+)", arguments), result


def run_with_mlir(text, values):
    """Returns what `loomlog run --out` should save."""
    name, types, result = signature(text)
    translated = tool("mlir-translate-22", "--mlir-to-llvmir", given=tool("mlir-opt-22", *_PASSES, given=text.encode()))
    with tempfile.TemporaryDirectory() as folder:
        code, library = Path(folder, "f.o"), Path(folder, "f.so")
        tool("llc-22", "-O1", "-relocation-model=pic", "-filetype=obj", "-o", code, given=translated)
        tool("ld.lld-22", "-shared", code, "-o", library)
        ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)  # has the conversions to `f16`
        function = ctypes.CDLL(str(library))[name]
    function.restype = np.ctypeslib.as_ctypes_type(dtype_of(result)) if result else None
    arrays = {f"arg{k}": values[k].copy() for k, type in enumerate(types) if type.startswith("memref")}
    returned = function(
        *(
            ctypes.c_void_p(arrays[f"arg{k}"].ctypes.data)
            if f"arg{k}" in arrays
            else np.ctypeslib.as_ctypes_type(dtype_of(type))(values[k])
            for k, type in enumerate(types)
        )
    )
    return arrays | ({"result0": np.array(returned)} if result else {})


def sample_arguments(text, seed=0, size=7):
    """Small sizes, integers that are valid as subscripts, and square matrices that can be factorised."""
    random, values = np.random.default_rng(seed), []
    for type in signature(text)[1]:
        *shape, element = re.findall(r"\d+(?=x)|index|[if]\d+", type)
        shape, dtype = tuple(map(int, shape)), dtype_of(element)
        if not type.startswith("memref"):
            values.append(dtype.type(1.5 if dtype.kind == "f" else size))
        elif dtype.kind == "f":
            diagonal = np.eye(shape[0]) * 20 if len(shape) == 2 and shape[0] == shape[1] else 0
            values.append((random.uniform(0.25, 1.75, shape) + diagonal).astype(dtype))
        else:
            values.append(random.integers(0, 4 if element == "i8" else 40, shape).astype(dtype))
    return values
