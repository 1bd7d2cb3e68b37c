"""Work-items with their own copies of a scratch array leave what sequential execution does, on any grid."""

import numpy as np
import pytest

from loomlog.backend.offloading import private
from loomlog.backend.offloading.plan import LaunchOp
from support.c_native import Native, Pointer
from support.driver import Program, unit
from support.needs import PROJECT, share
from support.scratch import Scratch, Undefined

SOURCE = (PROJECT / "tests/inputs/scratch.c").read_text()
GRIDS = [{}, {"grid": (2, 1, 1), "block": (3, 2, 2)}, {"grid": (1, 2, 1), "block": (2, 1, 1)}]
# The axes of each launch, how many of those are in the host's loops, and how many temporaries there are.
PLANS = {
    "pointer": ([2], 0, 1),
    "pointer_to_scalar": ([1], 0, 0),
    "pointer_to_rows": ([1], 0, 1),
    "recurrence": ([1], 0, 1),
    "halo": ([1], 0, 0),
    "local_square": ([1], 0, 1),
    "counts": ([1], 0, 0),
    "variable_length": ([1], 0, 1),
    "three_axes": ([3], 0, 1),
    "in_time_steps": ([1], 1, 1),
    "global": ([1, 0], 0, 0),
    "shrinking_runs": ([1], 1, 0),
    "equal_runs": ([1], 0, 0),
    "shared_before_start": ([1, 1], 2, 0),
    "shared_by_alias": ([0], 0, 0),
    "shared_shrinking": ([1, 1], 2, 0),
    "shared_by_wrapping": ([1, 0], 2, 1),
    "shared_by_data": ([0], 0, 0),
    "shared_if_empty": ([1, 1, 0], 2, 1),
    "shared_with_later_read": ([1, 0], 0, 1),
}


def outline(plan):
    launches = [op for op in plan.host.walk() if isinstance(op, LaunchOp)]
    repeated = sum(op.parent_op() is not plan.host for op in launches)
    return [len(op.extents) for op in launches], repeated, sum(op.name == "memref.alloc" for op in plan.host.walk())


def test_a_scratch_array_is_no_obstacle_just_if_each_iteration_fills_it():
    plans = unit(SOURCE, language="c", offload=True).offloaded(None, flat=False)
    assert {plan.host.sym_name.data: outline(plan) for plan in plans} == PLANS


@pytest.fixture(scope="module")
def native():
    return Native(SOURCE)


@pytest.mark.parametrize("name", share([name for name in PLANS if not name.startswith("shared")], 3))
def test_c_agrees_with_clang_when_there_are_fewer_slices_than_iterations(name, native, monkeypatch):
    monkeypatch.setattr(private, "_SLICE_BYTES", 130)
    program = Program(SOURCE, name, language="c", offload=True, check=False)
    for (n, m), launch in zip([(4, 3), (5, 4), (3, 6), (0, 2), (2, 0)], GRIDS * 2, strict=False):
        arrays = np.random.default_rng(n).integers(100, size=(2, 512), dtype="i4")
        _, expected = native.case(
            name, None, [np.int32(n), np.int32(m), *(Pointer(row, row.dtype) for row in [*arrays])]
        )
        saved = program.run(n, m, *arrays, **launch)
        assert {f"argument {k}": saved[f"arg{k}"].tobytes() for k in (2, 3)} == expected


@pytest.mark.parametrize("seed", share(range(400), 39))
def test_random_nests_agree_with_plain_python(seed, monkeypatch):
    monkeypatch.setattr(private, "_SLICE_BYTES", 2**14 if seed % 2 else 150)
    scratch = Scratch(seed)
    program = Program(scratch.text(), offload=True, assume_noalias=True, check=False)
    for (n, m), launch in zip([(3, 4), (2, 3), (3, 5), (0, 3), (2, 0), (3, 1)], GRIDS * 2, strict=True):
        try:
            out, t = scratch.run(n, m)
        except Undefined:
            continue
        saved = program.run(*scratch.arguments(n, m), **launch)
        np.testing.assert_array_equal(saved["arg2"], out)
        np.testing.assert_array_equal(saved["arg3"], t)


@pytest.mark.parametrize(("width", "expected"), [(16, ([1], 0, 0)), (256, ([0, 1], 2, 1))])
def test_only_private_memory_serves_a_vector_store(width, expected):
    rows, row, vector = f"memref<4x{width}xi32>", f"memref<{width}xi32>", f"vector<{width}xi32>"
    text = f"""func.func @f(%n: index, %a: {rows}) {{
      %c0 = arith.constant 0 : index
      affine.for %i = 0 to %n {{
        %t = memref.alloc() : {row}
        %v = vector.load %a[%i, %c0] : {rows}, {vector}
        vector.store %v, %t[%c0] : {row}, {vector}
        affine.for %j = 0 to {width} {{
          %x = affine.load %t[{width - 1} - %j] : {row}
          affine.store %x, %a[%i, %j] : {rows}
        }}
        memref.dealloc %t : {row}
      }}
      return
    }}"""
    assert outline(*unit(text, offload=True).offloaded(None, flat=False)) == expected
    a = np.arange(4 * width, dtype="i4").reshape(4, width)
    np.testing.assert_array_equal(Program(text, offload=True).run(4, a)["arg1"], a[:, ::-1])
