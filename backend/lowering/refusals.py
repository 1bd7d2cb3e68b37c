"""What cannot be lowered. All of it is found before anything is built."""

from typing import NoReturn

from xdsl.dialects import memref
from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Operation

from loomlog import dialect
from loomlog.diagnostics import LoomlogError
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.graph import is_memory
from loomlog.dialect.memory import AccessOp, PlainAccessAttr
from loomlog.dialect.streaming import PREDICATES, STEP_KINDS
from loomlog.dialect.syntax import integer_of
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.memref import VIEWS, AssumeAlignmentOp, CastOp, LoadOp, RankOp, StoreOp
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.places import nested_ops, opcode, span_of
from loomlog.frontend.mlir.shapes import shape_of

STEP_OVERRIDE, PREDICATE_OVERRIDE = "loom.stream_step_kind", "loom.stream_predicate"

_ON_TOKENS = (
    *(ComputeOp, PoisonOp, scf.IfOp, scf.ForOp, scf.WhileOp, scf.YieldOp, scf.ConditionOp),
    *(dialect.ConstantOp, dialect.SyncOp, dialect.MuxOp, dialect.DemuxOp),
    *(dialect.StreamOp, dialect.CarryOp, dialect.InvariantOp, dialect.GateOp),
)
_ON_MEMORY = (LoadOp, StoreOp, AccessOp, CastOp, AssumeAlignmentOp, memref.DeallocOp, dialect.ReturnOp)
_IN_FUNCTIONS = (*VIEWS, memref.DimOp, RankOp)


def refuse(op: Operation, message: str, help: str | None = None) -> NoReturn:
    raise LoomlogError("cannot-lower", message, span_of(op), help=help)


def check_lowerable(graph: GraphOp) -> None:
    index_width(graph)
    on_memory = _ON_MEMORY + (_IN_FUNCTIONS if marks.FUNCTION in graph.attributes else ())
    for op in nested_ops(graph):
        if isinstance(op, _ON_TOKENS):
            check_routes_no_memory(op)
        elif not isinstance(op, on_memory) and not (isinstance(op, memref.AllocOp) and op.parent_op() is graph):
            _refuse_kind(op)
        if isinstance(op, AccessOp):
            check_plain(op)
        if isinstance(op, memref.AllocOp):
            check_allocation(op)
        if isinstance(op, scf.ForOp):
            for name, choices in ((STEP_OVERRIDE, STEP_KINDS), (PREDICATE_OVERRIDE, PREDICATES)):
                if name in op.attributes and integer_of(op.attributes[name]) not in range(len(choices)):
                    refuse(op, f"scf.for has invalid '{name}'")


def check_plain(op: AccessOp) -> None:
    if op.contract is not None and not (
        isinstance(op.contract, PlainAccessAttr) and not op.contract.is_volatile.value.data
    ):
        raise LoomlogError("unsupported", "atomic and volatile accesses are not supported", span_of(op))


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
        hint = "access each memref where it is chosen, or choose an offset into one memref"
        if isinstance(op, scf.ForOp | scf.WhileOp):
            refuse(op, f"cannot lower loop-carried memory capability '{value.type}' through dataflow.carry", hint)
        if isinstance(op, scf.IfOp):
            refuse(op, f"cannot lower selected memory capability '{value.type}' through dataflow.mux/demux", hint)
        refuse(op, f"cannot lower memory capability '{value.type}' through {op.name}", hint)


def _refuse_kind(op: Operation) -> NoReturn:
    name = opcode(op)
    if op.regions and name.startswith("scf."):
        refuse(op, f"unsupported residual SCF must be normalized before graph-region lowering: '{name}'")
    if op.regions:
        refuse(op, f"effectful or unmodeled graph operation '{name}' is unsupported")
    hints = {
        "memref.alloc": "allocate it outside all loops and branches; in a function, a fixed size will do too",
        "memref.copy": "write the copy as a loop of loads and stores",
    }
    message = f"operation '{name}' is not a registered canonical Dataflow actor or a supported graph-lowering operation"
    refuse(op, message, hints.get(name))
