"""Admits a parallel region only if its lanes are fixed, and the rules prove them independent.

In a function that has any other, they all become loops, which carry the source's promise.
"""

from collections.abc import Sequence
from math import prod

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from loomlog.backend.analysis import Conclusions, Rules
from loomlog.backend.lowering.refusals import refuse, reject
from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import FenceOp, GraphOp, marks
from loomlog.dialect.memory import AccessOp
from loomlog.dialect.types import element_of, is_memory, is_pointer
from loomlog.frontend.mlir.advice import TENSORS
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions.scf_parallel import MAPPING, PARALLEL, ForallOp, ParallelOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.functions import MAX_INLINED_OPS
from loomlog.frontend.mlir.parallel_loops import as_loops
from loomlog.frontend.mlir.places import blocks_of, nested_ops, opcode, shown, span_of

MAX_LANES = 4096

_SCHEDULES = ("loom.parallel_group", "loom.parallel_schedule")
_IN_ORDER = "write `scf.for`, or put the region in a `func.func`, where it becomes a loop"


def lane_ranges(op: ParallelOp | ForallOp) -> list[range]:
    ranges = []
    for bounds in zip(*op.bounds, strict=True):
        lower, upper, step = map(literal, bounds)
        if lower is None or upper is None or step is None:
            reject(op, f"{op.name} requires a fixed compile-time lane domain", _IN_ORDER)
        if step <= 0:
            reject(op, f"{op.name} requires positive fixed lane steps")
        ranges.append(range(lower, upper, step))
    if (
        max((len(each[: MAX_LANES + 1]) for each in ranges), default=0) > MAX_LANES
        or prod(map(len, ranges)) > MAX_LANES
    ):
        raise LoomlogError("limit", f"this region has more than {MAX_LANES:,} lanes", span_of(op), help=_IN_ORDER)
    return ranges


def check_parallel(graphs: Sequence[GraphOp], rules: Rules, unrolls: bool) -> None:
    """Of graphs that have parallel regions. Unless it `unrolls`, the regions of every function become loops."""
    _check_lanes([graph for graph in graphs if marks.FUNCTION not in graph.attributes], rules)
    for graph in graphs:
        if marks.FUNCTION in graph.attributes and not (unrolls and _can_unroll(graph, rules)):
            for op in _regions(graph):
                _make_loops(op, graph)


def _regions(graph: GraphOp) -> list[ParallelOp | ForallOp]:
    return [op for op in nested_ops(graph) if isinstance(op, PARALLEL)]


def _check_lanes(graphs: Sequence[GraphOp], rules: Rules) -> None:
    for op in (op for graph in graphs for op in _regions(graph)):
        _check_form(op)
    for graph in graphs:
        _unrolled_size(graph)
    if graphs:
        _check_proof(rules.entry("lanes").conclude(Graphs(graphs)))


def _can_unroll(graph: GraphOp, rules: Rules) -> bool:
    try:
        _check_lanes([graph], rules)
    except LoomlogError as error:
        if error.diagnostic.code in ("cannot-lower", "limit"):
            return False
        raise
    return True


def _make_loops(op: ParallelOp | ForallOp, graph: GraphOp) -> None:
    _check_no_schedule(op)
    end = op.regions[0].block.last_op
    assert end
    if isinstance(op, ForallOp) and (op.results or any(nested_ops(end))):
        reject(op, "scf.forall must be in effect form", TENSORS)
    if any(step is not None and step <= 0 for step in map(literal, op.bounds[2])):
        refuse(op, f"{op.name} needs positive steps")
    for inner in nested_ops(op):
        if marks.BARRIER in inner.attributes:
            hint = "end the region before the barrier, and start another after it"
            refuse(inner, "the lanes of a parallel region run in turn, so they cannot meet at a barrier", hint)
    # The source promises nothing of the accesses of a reduction, which it runs one at a time.
    reduces_in_memory = any(_is_storage(value) for inner in (end, *nested_ops(end)) for value in inner.operands)
    as_loops(op, graph.body.block, {} if reduces_in_memory else {marks.PARALLEL: UnitAttr()})


def _check_no_schedule(op: Operation) -> None:
    if any(name in op.attributes for name in _SCHEDULES):
        reject(op, "parallel SCF carries unsupported author metadata", "remove it: an attribute is no proof")


def _check_form(op: ParallelOp | ForallOp) -> None:
    _check_no_schedule(op)
    if MAPPING in op.attributes or MAPPING in op.properties:
        reject(op, f"{op.name} must not retain an execution-resource mapping")
    last = op.regions[0].block.last_op
    if op.results or (last and any(nested_ops(last))):
        if isinstance(op, ForallOp):
            reject(op, "scf.forall must be in effect form")
        reject(op, "scf.parallel reductions must be normalized", "write the reduction as `scf.for` with `iter_args`")
    lane_ranges(op)
    for inner in nested_ops(op):
        if isinstance(inner, FenceOp):
            reject(inner, f"parallel actor '{inner.name}' has no completion lowering")


def _unrolled_size(parent: Operation) -> int:
    size = sum(1 + _unrolled_size(op) for block in blocks_of(parent) for op in block.ops)
    if isinstance(parent, PARALLEL):
        size *= prod(map(len, lane_ranges(parent)))
        if size > MAX_INLINED_OPS:
            message = f"a copy for each lane gives more than {MAX_INLINED_OPS:,} ops"
            raise LoomlogError("limit", message, span_of(parent), help=_IN_ORDER)
    return size


def _check_proof(found: Conclusions) -> None:
    def lanes(region: Operation) -> Label:
        return Label(span_of(region), "the lanes")

    for region, op in found["lanes_unresolved"]:
        if not any(is_memory(type) or is_pointer(type) for type in op.operand_types):
            reject(op, f"parallel actor '{opcode(op)}' has no completion lowering", None, lanes(region))
        reject(op, "parallel memory root is unresolved", _IN_ORDER, lanes(region))
    for region, op in found["lanes_not_affine"]:
        reject(op, "parallel address has no affine lane projection", _IN_ORDER, lanes(region))
    for region, op, other, atom in sorted(found["lanes_incomparable"], key=lambda row: not _is_storage(row[-1])):
        related = Label(span_of(other), "may be at any distance from it"), lanes(region)
        if _is_storage(atom):
            problem = f"parallel memory root is unresolved: {shown(atom)} may overlap the storage of another access"
            reject(op, problem, "if it never does, say so with `llvm.noalias` or `--assume-noalias`", *related)
        problem = f"parallel address has no affine lane projection in common: only this one depends so on {shown(atom)}"
        reject(op, problem, _IN_ORDER, *related)
    for region, op in found["lanes_too_large"]:
        message = "this touches too many addresses to prove the lanes independent"
        raise LoomlogError("limit", message, span_of(op), related=[lanes(region)], help=_IN_ORDER)
    for region, op, other in found["lanes_collide"]:
        what = "byte ranges" if isinstance(op, AccessOp) and is_pointer(element_of(op.address.type)) else "effects"
        elsewhere = [] if other is op else [Label(span_of(other), "in another lane")]
        reject(op, f"parallel lanes have overlapping plain memory {what}", _IN_ORDER, *elsewhere, lanes(region))


def _is_storage(value: SSAValue) -> bool:
    return is_memory(value.type) or is_pointer(value.type)
