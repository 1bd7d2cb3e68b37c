"""Models in `linalg` on tensors, through stock `mlir-opt`: they lower, pass `check`, build, and equal NumPy."""

import pytest

from support import ml
from support.driver import ENGINES, Program, build, errors, lower
from support.needs import IS_FULL_SWEEP, device_libraries

SOME = [("mlp", "loops", True), ("layer_norm", "freed vectors", False), ("gelu", "rows of vectors", True)]
ALL = [(name, pipeline, optimize) for name in ml.PROGRAMS for pipeline in ml.PIPELINES for optimize in (False, True)]


@pytest.mark.parametrize(("name", "pipeline", "optimize"), ALL if IS_FULL_SWEEP else SOME)
def test_a_model(name, pipeline, optimize):
    flags, values = ml.PIPELINES[pipeline], ml.sample_tensors(ml.source(name))
    if (name, pipeline) == ("convolution", "affine vectors"):
        flags += ",test-fastest-varying=2"  # along a row, MLIR's pass would take the pooling's stride of 2 for 1
    lowered = lower(ml.through(flags, ml.source(name)), optimize=optimize)
    assert not errors(lowered)
    program = Program(lowered)
    for on in ENGINES:
        ml.assert_close(program.run(*values, on=on), ml.PROGRAMS[name](*values))
    if name == "gelu":
        device_libraries()
    assert build(lowered, check=False).startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [("convolution", "freed vectors"), ("softmax", "affine vectors"), ("attention", "masked tiles")],
)
def test_the_others_on_the_simulator(name, pipeline):
    values = ml.sample_tensors(ml.source(name))
    program = Program(ml.through(ml.PIPELINES[pipeline], ml.source(name)), check=False, optimize=True)
    ml.assert_close(program.run(*values), ml.PROGRAMS[name](*values))


def test_batches_that_differ_fail_the_models_assertion():
    x, skip = ml.sample_tensors(ml.source("mlp"))
    program = Program(ml.through(ml.PIPELINES["loops"], ml.source("mlp")), optimize=True)
    assert program.failure(x, skip[:1]).message == "this assertion fails: mismatched size for broadcast"
