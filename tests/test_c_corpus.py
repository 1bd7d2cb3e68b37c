"""The corpus's C functions, from each of clang's levels, against clang's own code for this machine."""

from functools import cache

import pytest

import loomlog
from support.c_native import LEVELS, Lowered, Native, llvm_ir, signatures
from support.needs import SHARED, device_libraries, share, shared
from support.trials import findings

CORPUS = "corpus/c/kernels.c"
FUNCTIONS = signatures((SHARED / CORPUS).read_text()) if (SHARED / CORPUS).exists() else []
SIZES = (0, 1, 2, 7, 16)


@cache
def compiled(level):
    source = shared(CORPUS).read_text()
    return Native(source, level), llvm_ir(source, level)


def test_every_function_is_found():
    assert len(FUNCTIONS) == compiled("-O0")[1].count("define dso_local") == 18


@pytest.mark.parametrize(
    ("function", "level"),
    [
        pytest.param(function, level, id=function.name + level)
        for number, function in enumerate(FUNCTIONS)
        for level in share(LEVELS, 3, start=number)
    ],
)
def test_results_equal_those_of_clang(function, level):
    native, ir = compiled(level)
    arguments = [*map(function.arguments, SIZES), function.arguments(9, overlapping=True)]
    cases = [native.case(function.name, function.result, each) for each in arguments]
    for optimize in (False, True):
        lowered = Lowered(ir, function.name, optimize=optimize)
        lowered.assert_agrees(cases, "simulator")
        lowered.assert_agrees(share(cases[::-1], len(cases), start=optimize), "cpu")
        assert not findings(lowered)


@pytest.mark.parametrize("optimize", share([True, False], 2))
@pytest.mark.parametrize("level", share(LEVELS, 3, start=1))
def test_the_whole_file_passes_check_and_builds(level, optimize):
    device_libraries()
    module = loomlog.loads(compiled(level)[1], language="llvm", optimize=optimize, target="gfx942")
    assert module.check() == []
    assert loomlog.loads(module.lower(), language="mlir").check() == []
    code = module.build()
    assert all(f"{function.name}.kd".encode() in code for function in FUNCTIONS)
