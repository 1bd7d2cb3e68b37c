"""The programs of `tests/inputs/ml` in NumPy, and the ways through `mlir-opt` that people take."""

import math
import re
from contextlib import chdir

import numpy as np

from support.mlir_oracle import dtype_of
from support.needs import PROJECT, tool

FOLDER = PROJECT / "tests/inputs/ml"
BATCH = 3  # for each `?`


def _weights(step, *shape):
    return (np.arange(math.prod(shape)).reshape(shape) * step % 11 - 5) / 8


def mlp(x, skip):
    return np.maximum(x @ _weights(3, 8, 6).T + _weights(5, 8), 0) @ _weights(7, 4, 8).T + skip


def convolution(x, filter, bias):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    features = np.maximum(np.einsum("nchwij,fcij->nfhw", windows, filter) + bias[:, None, None], 0)
    return features.reshape(1, 3, 2, 2, 2, 2).max((3, 5)).reshape(1, 12)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def layer_norm(x, scale, shift):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + shift


def gelu(x):
    approximate = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2, x * (1 + approximate) / 2


def attention(q, k, v):
    return softmax(np.where(np.tri(3, dtype=bool), q @ k.swapaxes(2, 3) / 2, -np.inf)) @ v


PROGRAMS = {program.__name__: program for program in (mlp, convolution, softmax, layer_norm, gelu, attention)}


def _schedule(name):
    return f"--transform-preload-library=transform-library-paths=docs/examples/ml/{name}.mlir --transform-interpreter"


_ANY_LAYOUT = "--one-shot-bufferize=bufferize-function-boundaries"
_IDENTITY = f"{_ANY_LAYOUT},function-boundary-type-conversion=identity-layout-map"
_FREED, _LOOPS = "--buffer-deallocation-pipeline", "--convert-linalg-to-loops"
_AFFINE = "--convert-linalg-to-affine-loops"
PIPELINES = {
    "loops": f"{_ANY_LAYOUT} {_LOOPS}",
    "freed loops": f"--linalg-fuse-elementwise-ops {_IDENTITY} {_FREED} {_LOOPS} --canonicalize --cse",
    "parallel loops": f"{_IDENTITY} --convert-linalg-to-parallel-loops",
    "affine loops": f"{_IDENTITY} {_AFFINE} --affine-loop-tile=tile-size=2 --affine-scalrep",
    "whole vectors": f"{_schedule('vectorize')} {_ANY_LAYOUT} {_LOOPS}",
    "freed vectors": f"{_schedule('vectorize')} {_IDENTITY} {_FREED} {_LOOPS} --canonicalize --cse",
    "masked tiles": f"{_schedule('tile')} {_IDENTITY} {_LOOPS}",
    "rows of vectors": f"{_schedule('vectorize')} {_IDENTITY} {_LOOPS} --convert-vector-to-scf",
    "affine vectors": f"{_IDENTITY} {_AFFINE} --affine-super-vectorize=virtual-vector-size=3",
}


def source(name):
    return (FOLDER / f"{name}.mlir").read_text()


def through(pipeline, text):
    """A comma in a flag stands for a space."""
    flags = [flag.replace(",", " ") for flag in pipeline.split()]
    with chdir(PROJECT):
        return tool("mlir-opt-22", *flags, given=text.encode()).decode()


def sample_tensors(text):
    random, values = np.random.default_rng(1), []
    for type in re.findall(r"tensor<(.*?)>", re.search(r"func\.func @\w+\((.*?)\)", text, re.DOTALL)[1]):
        *shape, element = type.replace("?", str(BATCH)).split("x")
        values.append(random.uniform(-2, 2, [*map(int, shape)]).astype(dtype_of(element)))
    return values


def assert_close(saved, expected):
    for number, result in enumerate(expected if isinstance(expected, tuple) else [expected]):
        np.testing.assert_allclose(saved[f"result{number}"], result, rtol=2e-5, atol=2e-6)
        assert saved[f"result{number}"].shape == np.shape(result)
