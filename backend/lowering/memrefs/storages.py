"""The storage for each allocation that was written in a loop or branch, and for each result that is chosen."""

from collections import defaultdict
from collections.abc import Sequence
from math import prod

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, MemRefType, UnitAttr, i64
from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.lowering.refusals import check_allocation, refuse
from loomlog.diagnostics import Label
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.graph import Attributes
from loomlog.frontend.mlir.advice import how_to_remove
from loomlog.frontend.mlir.builder import INDEX, Builder, recomputed
from loomlog.frontend.mlir.expansions import copy_elements
from loomlog.frontend.mlir.extensions.gpu import is_workgroup_memory
from loomlog.frontend.mlir.extensions.memref import uncast
from loomlog.frontend.mlir.places import home_of, name_of, op_of, opcode, set_name, shown, span_of
from loomlog.frontend.mlir.shapes import shape_of

ANY_SIZE = -1


class Storages:
    """Making it moves them to the top of the graph. An allocation that has several, or no one size, also stays."""

    def __init__(self, graph: GraphOp, found: Conclusions) -> None:
        _refuse_unknown(found)
        self._top = graph.body.block
        self.root_of: dict[SSAValue, SSAValue] = dict(found["root_of"])
        self.partial: set[SSAValue] = {value for (value,) in found["partial_view"]}
        self.holders: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        for root, argument in found["holds_instance"]:
            self.holders[root].append(argument)
        varying = {root for (root,) in found["varying_extent"]}
        made = {root: self._allocate(op_of(root), depth, root in varying) for root, depth in found["fresh_depth"]}
        self.of: dict[SSAValue, list[SSAValue]] = {value: [] for (value,) in found["chosen"]}
        for value, root in found["chosen_root"]:
            if isinstance(root.owner, memref.GetGlobalOp):
                self._hoist(root.owner)
            self.of[value] += made.get(root, [root])

    def _hoist(self, op: Operation) -> None:
        if op.parent and op.parent is not self._top:
            Builder.ahead_of(op, self._top).place(op.parent.detach_op(op))

    def _allocate(self, op: Operation, depth: int, is_varying: bool) -> list[SSAValue]:
        """One storage for each instance that may be live at once."""
        check_allocation(op)
        root, type = op.results[0], op.results[0].type
        assert isinstance(type, MemRefType)
        op.attributes.pop(marks.FRESH_IN, None)
        op.attributes |= {marks.FRESH_IN: IntegerAttr(depth, i64)} if depth else {}
        if op.operands:
            if is_workgroup_memory(type):
                refuse(op, "workgroup memory that is allocated in a loop or branch needs a fixed size")
            op.attributes[marks.ON_DEMAND] = UnitAttr()
        if self.holders[root] and (home := home_of(op)) and home.first_op:
            home.insert_op_before(self._top.detach_op(op), home.first_op)
        place = Builder.ahead_of(op, self._top)
        if is_varying:
            type = MemRefType(type.element_type, [DYNAMIC_INDEX], memory_space=type.memory_space)
        extents = [place.index(ANY_SIZE)] if is_varying else recomputed(op.operands, place, {})
        if not (is_varying or self.holders[root]):
            op.operands = extents
            self._hoist(op)
            return [root]
        return [_allocation(place, root, type, extents, op.attributes) for _ in range(len(self.holders[root]) + 1)]


def _allocation(
    builder: Builder, like: SSAValue, type: Attribute, extents: Sequence[SSAValue], attributes: Attributes
) -> SSAValue:
    op = builder.place(memref.AllocOp(extents, [], type))
    op.attributes |= attributes
    set_name(op.results[0], name_of(like))
    return op.results[0]


def _refuse_unknown(found: Conclusions) -> None:
    for value, origin in found["unknown_origin"]:
        if not isinstance(op := op_of(origin), PoisonOp):
            message = f"{shown(value)} may be this result of '{opcode(op)}', whose storage is not known"
            refuse(op, message, how_to_remove(opcode(op)), Label(span_of(value), "chosen here"))
    for op, root, other in found["exposed_together"]:
        message = f"the addresses of {shown(other)} and {shown(root)} are both taken, and they may be the same"
        refuse(op, message, "if they never overlap, say so with `llvm.noalias` or `--assume-noalias`")


def return_copies(graph: GraphOp, storages: Storages) -> None:
    """A result names one storage. One that is chosen, or may be only part of an allocation, gets a new one."""
    end, outputs = graph.terminator, graph.outputs
    results = {value: _returned(Builder.before(end), value, storages) for value in dict.fromkeys(end.memories)}
    end.operands = [results.get(value, value) for value in end.operands]
    graph.declare(graph.inputs, [port._replace(value=results.get(port.value, port.value)) for port in outputs])


def _returned(builder: Builder, value: SSAValue, storages: Storages) -> SSAValue:
    is_partial, choices = value in storages.partial, storages.of.get(value)
    if choices is None:
        root = storages.root_of.get(value, value)
        if not is_partial or not isinstance(root.owner, memref.AllocOp) or _is_as_large(uncast(value), root):
            return value
    elif len(choices) == 1 and not is_partial and marks.ON_DEMAND not in op_of(choices[0]).attributes:
        return choices[0]
    if not isinstance(type := value.type, MemRefType):
        refuse(builder.origin, f"{shown(value)} is chosen at run time, so it needs a rank to be returned")
    for storage in [storages.root_of[value]] if choices is None else choices:
        if isinstance(storage.owner, memref.AllocOp):  # a result may have elements that nothing wrote
            storage.owner.attributes[marks.READABLE] = UnitAttr()
    shape = type.get_shape()
    extents = [
        builder.add(memref.DimOp, [value, builder.index(axis)], [INDEX]).results[0]
        for axis, size in enumerate(shape)
        if size == DYNAMIC_INDEX
    ]
    copy = _allocation(
        builder, value, MemRefType(type.element_type, shape, memory_space=type.memory_space), extents, {}
    )
    copy_elements(builder, value, copy, [])
    return copy


def _is_as_large(view: SSAValue, root: SSAValue) -> bool:
    """By their types."""
    sizes = [shape.sizes if (shape := shape_of(each.type)) else (None,) for each in (view, root)]
    return None not in (*sizes[0], *sizes[1]) and len({prod(size or 0 for size in each) for each in sizes}) == 1
