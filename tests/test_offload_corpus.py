"""`--offload` on real kernels, against MLIR's and clang's own compilation of them."""

from functools import cache

import numpy as np
import pytest

import loomlog
from support.c_native import NO_CONTRACTION, Native, materialized, signatures
from support.driver import ENGINES
from support.mlir_oracle import run_with_mlir, sample_arguments, signature
from support.needs import IS_FULL_SWEEP, SHARED, device_libraries, kernel, kernel_names, share, shared
from support.offload_trials import ODD_GRID, ONE_WORK_ITEM, Offloaded

SPED_UP = [
    *("2mm", "atax", "bicg", "covariance", "doitgen"),
    *("fdtd-2d", "gemm", "jacobi-1d", "spmv", "triangular"),
]
C_CORPUS = "corpus/c/kernels.c"
C_FUNCTIONS = signatures((SHARED / C_CORPUS).read_text()) if (SHARED / C_CORPUS).exists() else []


@cache
def case(name):
    """Sizes are 9, except for the dimension of doitgen that has only 8 elements."""
    values = sample_arguments(kernel(name), size=9)
    if name == "doitgen":
        values[1] = np.int32(8)
    if name == "spmv":
        values[2] = 3 * np.arange(len(values[2]), dtype=np.int32)
    return values, [*run_with_mlir(kernel(name), values).values()]


@cache
def offloaded(name, distinct):
    return Offloaded(kernel(name), assume_noalias=distinct)


@pytest.mark.parametrize(
    ("name", "distinct"),
    [(name, True) for name in kernel_names()] + [(name, False) for name in share(kernel_names(), 5)],
)
def test_results_equal_mlirs(name, distinct):
    values, expected = case(name)
    odd = [ODD_GRID, {"on": "cpu", **ODD_GRID}] * IS_FULL_SWEEP
    for how in [{}, {"on": "cpu"}, *odd]:
        offloaded(name, distinct).assert_gives(expected, values, **how)


@pytest.mark.parametrize("name", SPED_UP)
def test_the_grid_takes_a_third_of_the_cycles_of_one_work_item(name):
    values, expected = case(name)
    spread, alone = (offloaded(name, True).assert_gives(expected, values, **how) for how in ({}, ONE_WORK_ITEM))
    assert 3 * spread.cycles <= alone.cycles
    assert spread.launches == alone.launches == alone.work_items


@pytest.mark.parametrize(
    ("name", "distinct"),
    [(name, distinct) for distinct in (True, False) for name in share(kernel_names(), 10 if distinct else 20, start=9)],
)
def test_the_kernels_build_also_from_their_text(name, distinct):
    module = loomlog.loads(kernel(name), offload=True, assume_noalias=distinct)
    lowered, code = loomlog.loads(module.lower()), module.build()
    assert not [each for each in lowered.check() if each.severity == "error"]
    assert lowered.build() == code
    for number in range(len(offloaded(name, distinct).executable.graphs)):
        assert f"{signature(kernel(name))[0]}_{number}.kd".encode() in code


@pytest.mark.parametrize("on", ENGINES)
def test_a_later_loop_reads_what_an_earlier_one_wrote_to_the_result(on):
    matrix = np.arange(64, dtype=np.float32).reshape(8, 8)
    function = Offloaded(shared("corpus/faults/front/parallel_blame.mlir").read_text())
    outcome = function.assert_gives([matrix, matrix.sum(axis=1)], [matrix], on=on)
    assert (outcome.launches, outcome.work_items) == (2, 16)


@cache
def native():
    return Native(shared(C_CORPUS).read_text())


@pytest.mark.parametrize("function", share(C_FUNCTIONS, 3), ids=lambda function: function.name)
def test_results_equal_clangs(function):
    text = NO_CONTRACTION + shared(C_CORPUS).read_text()
    planned = Offloaded(text, function.name, language="c")
    runs = [(9, False, {}), (0, False, {}), (7, True, ODD_GRID), (16, False, {"on": "cpu"})]
    for size, overlapping, how in runs:
        values, expected = native().case(
            function.name, function.result, function.arguments(size, overlapping=overlapping)
        )
        _, actual = planned.run(materialized(values), **how)
        assert [each.tobytes() for each in actual] == [
            expected[key] for key in sorted(expected, key=lambda key: key[0])
        ]


@pytest.mark.parametrize("distinct", share([True, False], 2))
def test_the_whole_c_file_builds(distinct):
    device_libraries()
    code = loomlog.load(shared(C_CORPUS), offload=True, assume_noalias=distinct).build()
    assert all(f"{function.name}_0.kd".encode() in code for function in C_FUNCTIONS)
