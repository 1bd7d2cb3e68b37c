"""The examples for a grid, each with seeded arguments and NumPy's answer. The numbers are whole, so sums are exact."""

from typing import NamedTuple

import numpy as np

from support.needs import PROJECT


class Example(NamedTuple):
    values: list
    grid: tuple
    block: tuple
    answer: dict


def source(name):
    return (PROJECT / f"examples/{name}.mlir").read_text()


def examples(scale=1):
    """A larger `scale` gives more workgroups."""
    random = np.random.default_rng(0)

    def floats(*shape):
        return random.integers(-9, 10, shape).astype(np.float32)

    x, y, long = floats(200 * scale), floats(200 * scale), floats(512 * scale - 70)
    a, b = floats(16 * scale, 32), floats(32, 16 * (2 * scale - 1))
    data = random.integers(0, 256, 700 * scale).astype(np.uint8)
    product, sums = a @ b, np.pad(long, (0, 70)).reshape(-1, 256).sum(axis=1)
    return {
        "saxpy": Example([np.float32(3), x, y], (2 * scale, 1, 1), (128, 1, 1), {"arg2": 3 * x + y}),
        "matmul": Example([a, b, product * 0], (2 * scale - 1, scale, 1), (16, 16, 1), {"arg2": product}),
        "reduce": Example([long, sums * 0], (2 * scale, 1, 1), (256, 1, 1), {"arg1": sums}),
        "histogram": Example(
            [data.view(np.int8), np.ones(256, np.int32)],
            (scale + 1, 1, 1),
            (256, 1, 1),
            {"arg1": np.bincount(data, minlength=256) + 1},
        ),
    }
