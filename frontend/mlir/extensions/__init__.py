"""The dialects that loomlog reads: xDSL's, with the gaps between it and MLIR 22 closed."""

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.ub import UB
from xdsl.ir import Attribute, Operation

from loomlog.dialect import Dataflow
from loomlog.frontend.mlir.extensions import (
    affine,
    assertion,
    compute,
    func,
    gpu,
    gpu_kernels,
    layout,
    llvm_compute,
    llvm_memory,
    llvm_types,
    memref,
    rocdl,
    scf,
    scf_parallel,
    scf_switch,
    spatial,
    vector,
    vector_memory,
)

_OPS: list[type[Operation]] = [
    *compute.OPS.values(),
    *gpu.OPS,
    *gpu_kernels.OPS,
    *llvm_compute.OPS.values(),
    *llvm_memory.OPS,
    *scf_parallel.OPS,
    *vector.OPS,
    *vector_memory.OPS,
    assertion.AssertOp,
    scf_switch.IndexSwitchOp,
    scf_switch.ExecuteRegionOp,
    spatial.SpatialRegionOp,
    spatial.SpatialYieldOp,
]
_ATTRIBUTES: list[type[Attribute]] = [
    compute.FastMathAttr,
    compute.OverflowAttr,
    gpu.AxisAttr,
    gpu.ModeAttr,
    gpu.ReductionAttr,
    rocdl.TargetAttr,
    vector.CombinationAttr,
    *llvm_types.TYPES.values(),
]


def new_context() -> Context:
    context = Context(allow_unregistered=True)
    for dialect in (Builtin, UB, Dataflow, affine.Affine, func.Func, layout.Layout, memref.MemRef, scf.Scf):
        context.load_dialect(dialect)
    for op in _OPS:
        context.load_op(op)
    for attribute in _ATTRIBUTES:
        context.load_attr_or_type(attribute)
    return context
