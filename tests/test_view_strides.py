"""The strides of a view are those that MLIR gives it, also for a dimension of size one."""

from itertools import combinations, product
from random import Random

import numpy as np
import pytest

from support.driver import ENGINES, Program
from support.mlir_oracle import run_with_mlir
from support.needs import fault

SHAPE, STRIDES = (2, 3, 4, 5), (60, 20, 5, 1)


@pytest.mark.parametrize("on", ENGINES)
def test_a_rank_reducing_subview_has_the_strides_of_its_type(on):
    assert Program(fault("sub_rr2.mlir")).run(on=on)["result0"] == 4


def reducing_subviews():
    """Each way to keep some of the dimensions of size one, with all strides known, and with the first few open."""
    random = Random(0)
    for sizes in product((1, 2), repeat=4):
        units = [axis for axis, size in enumerate(sizes) if size == 1]
        for dropped in (each for count in range(1, min(len(units), 3) + 1) for each in combinations(units, count)):
            for unknown in (0, random.randint(1, 4)):
                yield sizes, dropped, [*"?" * unknown, *STRIDES[unknown:]]


def test_every_rank_reducing_subview_has_the_strides_that_mlir_gives_it():
    cases, whole, lines = [*reducing_subviews()], f"memref<{'x'.join(map(str, SHAPE))}xi32>", []
    table = f"memref<{len(cases)}x3xindex>"

    def strided(sizes, strides):
        return f"memref<{'x'.join(map(str, sizes))}xi32, strided<[{', '.join(map(str, strides))}], offset: ?>>"

    for k, (sizes, dropped, strides) in enumerate(cases):
        kept = [axis for axis in range(4) if axis not in dropped]
        source, view = strided(SHAPE, strides), strided(*([each[axis] for axis in kept] for each in (sizes, strides)))
        lines += [
            f"%c{k} = memref.cast %m : {whole} to {source}",
            f"%v{k} = memref.subview %c{k}[0, 0, 0, 0] {[*sizes]} [1, 1, 1, 1] : {source} to {view}",
            f"%b{k}, %o{k}, %n{k}:{len(kept)}, %s{k}:{len(kept)} = memref.extract_strided_metadata %v{k} : {view}"
            f" -> memref<i32>{', index' * (1 + 2 * len(kept))}",
            *(f"affine.store %s{k}#{axis}, %out[{k}, {axis}] : {table}" for axis in range(len(kept))),
        ]
    text = "\n".join([f"func.func @f(%m: {whole}, %out: {table}) {{", *lines, "return }"])
    values = [np.zeros(SHAPE, np.int32), np.zeros((len(cases), 3), np.int64)]
    found, expected = Program(text).run(*values)["arg1"].tolist(), run_with_mlir(text, values)["arg1"].tolist()
    for (sizes, dropped, strides), ours, theirs in zip(cases, found, expected, strict=True):
        kept = [axis for axis in range(4) if axis not in dropped]
        true = {position: STRIDES[axis] for position, axis in enumerate(kept) if sizes[axis] > 1}
        assert all(ours[position] == stride for position, stride in true.items())
        # Among strides that are all open, MLIR 22 sometimes drops a dimension on the wrong side of a larger one.
        if all(theirs[position] == stride for position, stride in true.items()):
            assert ours == theirs, (sizes, dropped, strides)
