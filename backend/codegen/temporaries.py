"""The allocations of dynamic size, whose storage a kernel takes from its caller, and how much each needs."""

from collections.abc import Mapping
from math import prod

from xdsl.dialects.memref import AllocOp
from xdsl.ir import Block, SSAValue

from loomlog.backend.invocation.interface import Interface
from loomlog.diagnostics import Diagnostic, Label, counted
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.gpu import is_workgroup_memory
from loomlog.frontend.mlir.places import name_of, op_of, shown, span_of
from loomlog.frontend.mlir.shapes import shape_of

_FORMULAS = {
    **{"addi": "({} + {})", "subi": "({} - {})", "muli": "{} * {}", "maxsi": "max({}, {})", "minsi": "min({}, {})"},
    **dict.fromkeys(["index_cast", "index_castui", "extsi", "extui"], "{}"),
    **dict.fromkeys(["divsi", "divui"], "({} / ({}))"),
    **{"shli": "({} << {})", "shrui": "({} >> {})", "shrsi": "({} >> {})"},
}
_DEEPEST = 6


def dynamic_allocations(graph: GraphOp) -> list[SSAValue]:
    allocations = (op.memref for op in graph.body.block.ops if isinstance(op, AllocOp) and op.operands)
    return [root for root in allocations if not is_workgroup_memory(root.type)]


def wanted_storage(interface: Interface, pointers: Mapping[SSAValue, int], on_grid: bool) -> Diagnostic:
    """`pointers` has each allocation, and the position of its parameter."""
    labels = [
        Label(span_of(root), f"parameter {position} points to {_size(interface, root)}")
        for root, position in pointers.items()
    ]
    message = f"the caller of `{interface.name}` gives the storage for {counted(len(labels), 'allocation')}"
    notes = ["for a temporary, each work-item needs that much: the next parameter says how many bytes apart they are"]
    return Diagnostic("remark", "caller-storage", f"{message} of dynamic size", labels, notes * on_grid)


def _size(interface: Interface, root: SSAValue) -> str:
    shape, element = shape_of(root.type), interface.scalar(root).size
    assert shape
    extents = [_formula(interface, extent, _DEEPEST) for extent in op_of(root).operands if (literal(extent) or 0) >= 0]
    if len(extents) < shape.sizes.count(None) or None in extents:
        return f"room for the largest that {shown(root)} gets, at {counted(element, 'byte')} an element"
    fixed = element * prod(size for size in shape.sizes if size is not None)
    return f"{' * '.join([str(fixed), *filter(None, extents)])} bytes"


def _formula(interface: Interface, value: SSAValue, depth: int) -> str | None:
    """In the kernel's arguments. None if it depends on more, or is too long to read."""
    op = value.owner
    if isinstance(op, Block):
        for _, memory, question_marks in interface.arguments:
            shape = shape_of(memory.type)
            axes = [axis for axis, size in enumerate(shape.sizes if shape else ()) if size is None]
            for axis, port in zip(axes, question_marks, strict=False):
                if port is value:
                    return f"dim(%{name_of(memory)}, {axis})"
        return f"%{name_of(value)}"
    if (number := literal(value)) is not None:
        return str(number)
    if not depth or not isinstance(op, ComputeOp):
        return None
    parts = [_formula(interface, operand, depth - 1) for operand in op.operands[op.meaning == "select" :]]
    if op.meaning == "select" and len(set(parts)) == 1:
        return parts[0]
    return _FORMULAS[op.meaning].format(*parts) if op.meaning in _FORMULAS and None not in parts else None
