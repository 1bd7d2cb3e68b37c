"""The dialects that loomlog reads: xDSL's, with the gaps between it and MLIR 22 closed."""

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.ub import UB

from loomlog.dialect import Dataflow
from loomlog.frontend.mlir.extensions import affine, compute, func, layout, memref, scf, scf_others


def new_context() -> Context:
    context = Context(allow_unregistered=True)
    for dialect in (Builtin, UB, Dataflow, affine.Affine, func.Func, layout.Layout, memref.MemRef, scf.Scf):
        context.load_dialect(dialect)
    for op in (*compute.OPS.values(), *scf_others.OPS):
        context.load_op(op)
    for attribute in (compute.FastMathAttr, compute.OverflowAttr):
        context.load_attr_or_type(attribute)
    return context
