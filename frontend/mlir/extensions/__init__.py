"""The dialects that loomlog reads: xDSL's, with the gaps between it and MLIR 22 closed."""

from collections.abc import Iterable

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.ub import PoisonAttr, PoisonOp
from xdsl.ir import Attribute, Dialect, Operation

from loomlog.dialect import Dataflow
from loomlog.frontend.mlir.extensions import (
    affine,
    affine_indices,
    assertion,
    cf,
    compute,
    func,
    gpu,
    gpu_kernels,
    layout,
    llvm_attributes,
    llvm_compute,
    llvm_functions,
    llvm_globals,
    llvm_memory,
    llvm_types,
    memref,
    rocdl,
    scf,
    scf_parallel,
    scf_switch,
    spatial,
    vector,
    vector_mask,
    vector_memory,
    vector_reductions,
    vector_slices,
)

_OPS: list[type[Operation]] = [
    *cf.OPS,
    *affine_indices.OPS,
    *compute.OPS.values(),
    *gpu.OPS,
    *gpu_kernels.OPS,
    *scf_parallel.OPS,
    *vector.OPS,
    *vector_mask.OPS,
    *vector_memory.OPS,
    *vector_reductions.OPS,
    *vector_slices.OPS,
    assertion.AssertOp,
    PoisonOp,
    scf_switch.IndexSwitchOp,
    scf_switch.ExecuteRegionOp,
    spatial.SpatialRegionOp,
    spatial.SpatialYieldOp,
]
_ATTRIBUTES: list[type[Attribute]] = [
    PoisonAttr,
    compute.FastMathAttr,
    compute.OverflowAttr,
    gpu.AxisAttr,
    gpu.ModeAttr,
    gpu.ReductionAttr,
    llvm_attributes.LlvmFastMathAttr,
    rocdl.TargetAttr,
    vector_reductions.CombinationAttr,
    vector_reductions.IteratorAttr,
    *llvm_types.TYPES.values(),
]


def _llvm() -> Dialect:
    """Only for an input that names it."""
    from loomlog.frontend.mlir.extensions import llvm_formats, llvm_others

    tables = [*llvm_compute.OPS.values(), *llvm_formats.OPS.values()]
    return Dialect("llvm", [*tables, *llvm_functions.OPS, *llvm_globals.OPS, *llvm_memory.OPS, *llvm_others.OPS])


class _Context(Context):
    @property
    def loaded_ops(self) -> Iterable[type[Operation]]:
        self.get_dialect("llvm")
        return super().loaded_ops


def new_context() -> Context:
    context = _Context(allow_unregistered=True)
    context.register_dialect("llvm", _llvm)
    for dialect in (Builtin, Dataflow, affine.Affine, func.Func, layout.Layout, memref.MemRef, scf.Scf):
        context.load_dialect(dialect)
    for op in _OPS:
        context.load_op(op)
    for attribute in _ATTRIBUTES:
        context.load_attr_or_type(attribute)
    return context
