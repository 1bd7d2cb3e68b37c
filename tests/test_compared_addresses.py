"""Under `-O`, accesses whose subscripts are data wait for the last few stores only where the addresses are equal."""

import numpy as np
import pytest

from loomlog.dialect import CarryOp, DemuxOp, MuxOp
from loomlog.dialect.syntax import EVENT
from support.driver import Program, errors, lower, unit
from support.scatters import Scatter
from support.trials import findings, trial

STEPS = 200
UPDATE = """
    %old = memref.load %h[%at] : memref<256xi32>
    %new = arith.addi %old, %bin : i32
    memref.store %new, %h[%at] : memref<256xi32>"""


def loop(body=UPDATE, apart="{llvm.noalias}"):
    return f"""func.func @f(%bins: memref<{STEPS}xi32> {apart}, %h: memref<256xi32>) {{
      affine.for %i = 0 to {STEPS} {{
        %bin = affine.load %bins[%i] : memref<{STEPS}xi32>
        %at = arith.index_cast %bin : i32 to index
        {body}
      }}
      return
    }}"""


def attempt(program, period):
    """Each bin comes again after `period` iterations."""
    bins = np.arange(STEPS, dtype=np.int32) % period + 1
    return program.attempt(bins, np.zeros(256, np.int32))


def interval(text, period):
    (fast, found), (_, expected) = (attempt(Program(text, optimize=flag), period) for flag in (True, False))
    np.testing.assert_array_equal(found["arg1"], expected["arg1"])
    return fast.cycles / STEPS


@pytest.mark.parametrize("period", [1, 2, 3, 7, 8, 9, STEPS])
def test_an_update_waits_only_for_the_last_one_of_its_bin_or_the_eighth_before(period):
    assert interval(loop(), period) == pytest.approx(21 / min(period, 8), abs=0.2)


@pytest.mark.parametrize(
    "body",
    [
        "memref.store %bin, %h[%at] : memref<256xi32>",
        f"%odd = arith.trunci %bin : i32 to i1\n scf.if %odd {{ {UPDATE} }}",
        """%old = memref.load %h[%at] : memref<256xi32>
           %more = arith.cmpi sgt, %bin, %old : i32
           scf.if %more { memref.store %bin, %h[%at] : memref<256xi32> }""",
    ],
    ids=["scatter", "guarded update", "maximum"],
)
def test_stores_and_branches_gain_too(body):
    assert interval(loop(body), STEPS) < 3
    assert not findings(Program(loop(body), optimize=True))


def test_nothing_is_compared_where_another_argument_may_overlap():
    assert "cmpi" not in lower(loop(apart=""), optimize=True)


def test_the_remark_tells_of_the_comparison():
    lowering = unit(loop(), optimize=True)
    lowering.lowered_text()
    (remark,) = lowering.remarks
    assert remark.message.startswith("in this loop a load waits for a store in the last few iterations only if their")


def test_the_text_alone_proves_the_order():
    text = lower(loop(), optimize=True)
    assert not errors(text)
    assert {error.code for error in errors(text.replace("cmpi eq", "cmpi ne", 1))} == {"race"}


def mistakes(graph):
    """Changes the graph for the length of each step: a ring of addresses or of events, or one wait, is out by one."""
    for op in graph.body.block.ops:
        if isinstance(op, CarryOp):
            own = next(use.operation.lanes[1] for use in op.output.uses if isinstance(use.operation, DemuxOp))
            edits = [(op, 2, own)] if op.output.type != EVENT else []
        elif isinstance(op, MuxOp):
            apart, met = (lane.owner for lane in op.operands[1:])
            edits = [(met, 1, apart.input)]
        else:
            edits = []
        for edited, position, other in edits:
            old, edited.operands[position] = edited.operands[position], other
            yield
            edited.operands[position] = old


def test_each_mistake_in_the_comparisons_is_a_race_for_check_and_for_the_simulator():
    program, tried = Program(loop(), optimize=True), 0
    for _ in mistakes(program.interface.graph):
        assert {finding.code for finding in findings(program)} == {"race"}
        assert any(attempt(program, period)[0].status == "unsupported" for period in range(1, 8))
        tried += 1
    assert tried == 14


@pytest.mark.parametrize("seed", [*range(10), 16, 24, 31])
def test_random_loops_agree_with_python(seed):
    trial(Scatter(seed), ("simulator", "cpu" if seed == 0 else "simulator"))
