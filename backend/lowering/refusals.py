"""The ops and types that cannot be lowered. They are found before anything is built."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NoReturn

from xdsl.dialects import memref
from xdsl.dialects.builtin import TensorType, UnrankedTensorType
from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from loomlog import dialect
from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.adapters import BitsOp, GroupingOp
from loomlog.dialect.memory import MemoryOp
from loomlog.dialect.streaming import PREDICATES, STEP_KINDS
from loomlog.dialect.syntax import integer_of
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir import vectors
from loomlog.frontend.mlir.advice import TENSORS, TILE, how_to_remove
from loomlog.frontend.mlir.extensions import gpu, llvm_memory, scf
from loomlog.frontend.mlir.extensions.affine_indices import BasisOp
from loomlog.frontend.mlir.extensions.assertion import AssertOp
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.llvm_compute import AddressSpaceCastOp, InsertValueOp
from loomlog.frontend.mlir.extensions.memref import VIEWS, AssumeAlignmentOp, CastOp, LoadOp, RankOp, StoreOp
from loomlog.frontend.mlir.extensions.memref_others import AtomicUpdateOp, DistinctObjectsOp
from loomlog.frontend.mlir.extensions.scf_parallel import PARALLEL
from loomlog.frontend.mlir.extensions.scf_switch import IndexSwitchOp
from loomlog.frontend.mlir.extensions.vector import MAX_LANES, lane_count
from loomlog.frontend.mlir.extensions.vector_memory import Transfer, VectorAccess
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.nodes import ops_of, signature
from loomlog.frontend.mlir.places import blocks_of, opcode, span_of
from loomlog.frontend.mlir.shapes import shape_of

_PASS = "loom-lower-graph-memory"

ROUTING = (dialect.StreamOp, dialect.CarryOp, dialect.InvariantOp, dialect.GateOp, dialect.MuxOp, dialect.DemuxOp)
_ON_TOKENS = (ComputeOp, *ROUTING, dialect.ConstantOp, dialect.SyncOp, BitsOp, GroupingOp)
_STRUCTURED = (scf.IfOp, scf.ForOp, scf.WhileOp, IndexSwitchOp, *PARALLEL)
_ON_MEMORY = (
    *(LoadOp, StoreOp, MemoryOp, Transfer, CastOp, AssumeAlignmentOp, DistinctObjectsOp),
    *(memref.DeallocOp, memref.GetGlobalOp, PoisonOp, dialect.ReturnOp),
)
_IN_FUNCTIONS = (*VIEWS, memref.DimOp, RankOp, AtomicUpdateOp, VectorAccess, gpu.PositionOp, gpu.ShuffleOp, AssertOp)
_ONLY_IN_LLVM = (InsertValueOp, AddressSpaceCastOp)
_EXPANDED_IN_FUNCTIONS = (*vectors.EXPANDED, BasisOp, gpu.BarrierOp, gpu.AllReduceOp)
_JUDGED_BY_SIGNATURE = (*_ON_TOKENS, LoadOp, StoreOp, scf.ForOp, scf.IfOp)
_HINTS = {
    "memref.alloc": "allocate it outside all loops and branches, or in a `func.func`",
    "memref.copy": "write the copy as a loop of loads and stores, or put it in a `func.func` with ranked memrefs",
}


def refuse(op: Operation, message: str, help: str | None = None, *related: Label) -> NoReturn:
    raise LoomlogError("cannot-lower", message, span_of(op), help=help, related=related)


def reject(op: Operation, message: str, help: str | None = None, *related: Label) -> NoReturn:
    """A refusal that the lowering contract words, and puts under the name of its pass."""
    refuse(op, f"{_PASS}: {message}", help, *related)


def require_valid(made: Operation, origin: Operation) -> None:
    """For an access whose types came from the user."""
    try:
        made.verify_()
    except VerifyException as error:
        refuse(origin, f"'{opcode(origin)}' cannot become '{made.name}': {error}")


def check_index_width(graph: GraphOp) -> None:
    try:
        index_width(graph)
    except LoomlogError as error:
        problem = error.diagnostic
        raise LoomlogError(problem.code, f"{_PASS}: {problem.message}", problem.labels[0].span) from error


def is_lowerable(op: Operation, graph: GraphOp) -> bool:
    if isinstance(op, _ON_TOKENS):
        return not isinstance(op, _EXPANDED_IN_FUNCTIONS + _ONLY_IN_LLVM)
    if isinstance(op, memref.AllocOp):
        return op.parent_op() is graph
    return isinstance(op, _ON_MEMORY + _STRUCTURED) or (
        isinstance(op, _IN_FUNCTIONS) and marks.FUNCTION in graph.attributes
    )


def _inside_out(parent: Operation) -> Iterator[Operation]:
    """Each op after those in its regions. The terminator of a region is part of the op that has it."""
    for block in blocks_of(parent):
        for op in ops_of(block)[: None if isinstance(parent, GraphOp) else -1]:
            if op.regions:
                yield from _inside_out(op)
            yield op


def check_lowerable(graphs: Iterable[GraphOp]) -> None:
    passed: set[Hashable] = set()
    for graph in graphs:
        _check_lowerable(graph, passed)


def _check_lowerable(graph: GraphOp, passed: set[Hashable]) -> None:
    untraced, is_function = [], marks.FUNCTION in graph.attributes
    if is_function:
        _check_no_tensors(graph, graph.body.block.arg_types)
    for op in _inside_out(graph):
        if isinstance(op, _JUDGED_BY_SIGNATURE):
            if (key := (is_function, signature(op))) in passed:
                continue
            passed.add(key)
        if is_function:
            _check_no_tensors(op, op.result_types)
        if isinstance(op, llvm_memory.MemoryOp) or opcode(op) in llvm_memory.BULK:
            untraced.append(op)
        elif not is_lowerable(op, graph):
            refuse_kind(op)
        elif isinstance(op, _ON_TOKENS + _STRUCTURED):
            check_routes_no_memory(op)
        if isinstance(op, memref.AllocOp):
            check_allocation(op)
        elif isinstance(op, scf.ForOp):
            for name, choices in zip(scf.OVERRIDES, (STEP_KINDS, PREDICATES), strict=True):
                if name in op.attributes and integer_of(op.attributes[name]) not in range(len(choices)):
                    reject(op, f"scf.for has invalid '{name}'")
        elif isinstance(op, IndexSwitchOp):
            _check_cases(op, index_width(graph))
    for op in untraced:
        traceable = "its pointer must come from one pointer input of the graph, by offsets, loops and branches"
        hint = traceable if isinstance(op, llvm_memory.MemoryOp) else "write it as a loop of loads and stores"
        reject(op, f"residual memory operation '{opcode(op)}' has no explicit completion event", hint)


def _check_no_tensors(op: Operation, types: Sequence[Attribute]) -> None:
    for type in types:
        if isinstance(type, TensorType | UnrankedTensorType):
            refuse(op, f"a value of type '{type}' cannot be lowered", how_to_remove(opcode(op)) or TENSORS)


def _check_cases(op: IndexSwitchOp, width: int) -> None:
    cases = op.cases.get_values()
    if not cases:
        problem = "zero-case scf.index_switch requires upstream normalization before graph-region lowering"
        reject(op, problem, "put the ops of its default in its place")
    if len(cases).bit_length() > width:
        reject(op, "scf.index_switch lane count exceeds the configured index width")
    kept = {case & (1 << min(width, 64)) - 1 for case in cases}
    if len(kept) < len(cases) or any(max(case, 2 * ~case).bit_length() > width for case in cases):
        refuse(op, f"the cases of this switch do not fit in an index of {width} bits")


def check_allocation(op: Operation) -> None:
    shape = shape_of(op.results[0].type)
    if (
        shape is None
        or (shape.strides is not None and None in shape.numbers)
        or len(op.operands) != shape.sizes.count(None)
    ):
        refuse(op, "an allocation needs the row-major layout, or a static strided one")


def check_routes_no_memory(op: Operation) -> None:
    for value in (*op.results, *op.operands):
        if not is_memory(value.type):
            continue
        hint = "a `func.func` may do this; in a graph, access each memref where it is chosen, or choose an offset"
        if isinstance(op, scf.ForOp | scf.WhileOp):
            refuse(op, f"cannot lower loop-carried memory capability '{value.type}' through dataflow.carry", hint)
        if isinstance(op, scf.IfOp | IndexSwitchOp):
            refuse(op, f"cannot lower selected memory capability '{value.type}' through dataflow.mux/demux", hint)
        refuse(op, f"cannot lower memory capability '{value.type}' through {op.name}", hint)


def check_lane_count(op: Operation, type: Attribute) -> None:
    if lane_count(type) > MAX_LANES:
        refuse(op, f"'{type}' has more than {MAX_LANES:,} lanes", TILE)


def refuse_kind(op: Operation) -> NoReturn:
    name = opcode(op)
    hint = how_to_remove(name) or _HINTS.get(name)
    if isinstance(op, vectors.EXPANDED):
        for type in (*op.operand_types, *op.result_types):
            check_lane_count(op, type)
    if op.regions and name.startswith("scf."):
        reject(op, f"unsupported residual SCF must be normalized before graph-region lowering: '{name}'", hint)
    if op.regions:
        reject(op, f"effectful or unmodeled graph operation '{name}' is unsupported", hint)
    if isinstance(op, _IN_FUNCTIONS + _EXPANDED_IN_FUNCTIONS):
        hint = (
            "a `func.func` may have it, on vectors of a fixed size" if "vector" in name else "a `func.func` may have it"
        )
    message = f"operation '{name}' is not a registered canonical Dataflow actor or a supported graph-lowering operation"
    reject(op, message, hint)
