"""Scalar expansion: a value goes through a temporary, with an element for each iteration of its loop."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, i64

from loomlog.backend.analysis import Conclusions
from loomlog.backend.offloading.cells import load, store, top_of
from loomlog.backend.offloading.integers import folded, resized
from loomlog.frontend.mlir.builder import INDEX, Builder, recomputed
from loomlog.frontend.mlir.places import name_of, op_of, set_name


def expand(found: Conclusions) -> bool:
    """Where the step is not 1, elements are left unused, so that the subscript stays affine."""
    for loop, value in found["expanded"]:
        host, uses = Builder.ahead_of(op_of(value), top_of(loop)), [*value.uses]
        first, limit = (resized(host, bound, i64) for bound in recomputed(loop.operands[:2], host, {}))
        extent = resized(host, folded(host, "subi", folded(host, "maxsi", limit, first), first), INDEX)
        (elements,) = host.place(memref.AllocOp([extent], [], MemRefType(value.type, [DYNAMIC_INDEX]))).results
        set_name(elements, name_of(value))
        emit = Builder.after(op_of(value))
        subscript = resized(emit, folded(emit, "subi", resized(emit, loop.body.block.args[0], i64), first), INDEX)
        store(emit, value, elements, subscript)
        loaded = load(emit, elements, subscript)
        for use in uses:
            use.operation.operands[use.index] = loaded
    return bool(found["expanded"])
