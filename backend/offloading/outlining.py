"""Cuts the kernels out of a function, which is left as the host program."""

from collections.abc import Sequence
from itertools import count

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.offloading import cells
from loomlog.backend.offloading.distribution import discard
from loomlog.backend.offloading.grids import Grids, guarded
from loomlog.backend.offloading.kernel import Kernel
from loomlog.backend.offloading.private import Private
from loomlog.backend.offloading.remarks import Nest, Placements
from loomlog.diagnostics import Diagnostic
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.builder import Builder, computed_from
from loomlog.frontend.mlir.nodes import ops_of
from loomlog.frontend.mlir.places import blocks_of, nested_ops, op_of
from loomlog.frontend.mlir.symbols import name_defined_by, scope_of


def outline(function: GraphOp, found: Conclusions, nests: Sequence[Nest]) -> tuple[list[GraphOp], list[Diagnostic]]:
    """The kernels follow the function in its module. What is left of their work in the function is dead."""
    _move_to_global_memory(found)
    outliner = _Outliner(function, found)
    outliner.cut(function.body.block)
    placements = Placements(function, found, {op: kernel.graph for op, kernel in outliner.kernel_of.items()})
    remarks = [*map(placements.remark, nests)]
    for kernel, last in outliner.ends.items():
        kernel.launch(Builder.after(last))
    for op in [*(op for (op,) in found["essential"]), *outliner.private.final_stores]:
        discard(op)
    return [kernel.graph for kernel in outliner.ends], remarks


def _move_to_global_memory(found: Conclusions) -> None:
    for value, root in found["root_of"]:
        if isinstance(root.owner, memref.AllocOp) and isinstance(type := value.type, MemRefType):
            value._type = MemRefType(type.element_type, type.shape, type.layout)


class _Outliner:
    def __init__(self, function: GraphOp, found: Conclusions) -> None:
        self._function, self._grids, self.private = function, Grids(found), Private(found)
        self._on_host, self._rematerialized = ({op for (op,) in found[name]} for name in ("on_host", "rematerialized"))
        self._scope: ModuleOp = scope_of(function)
        taken = {*map(name_defined_by, self._scope.ops)}
        self._names = (name for number in count() if (name := f"{function.sym_name.data}_{number}") not in taken)
        self.kernel_of: dict[Operation, Kernel] = {}
        self._cells: dict[SSAValue, SSAValue] = {}
        self.ends: dict[Kernel, Operation] = {}  # each kernel, and the last op that it has a copy of

    def cut(self, block: Block) -> None:
        solo = None
        for op in ops_of(block)[:-1]:
            if op in self._on_host:
                solo = None
                for inner in blocks_of(op):
                    self.cut(inner)
            elif op in self._grids:
                solo = None
                kernel = self._kernel(op)
                kernel.extents = self._grids.extents(op)
                limits = self.private.give_copies(op, kernel)
                self._copy(op, kernel)
                self._grids.spread(op, kernel, limits)
            elif op not in self._rematerialized and not isinstance(op, memref.AllocOp):
                if solo is None:
                    solo = self._kernel(op)
                    solo.emit = guarded(solo.emit, used_axes=0)
                self._copy(op, solo)

    def _kernel(self, origin: Operation) -> Kernel:
        kernel = Kernel(self._function, next(self._names), origin)
        self._scope.body.block.insert_op_after(
            kernel.graph, next(reversed(self.ends)).graph if self.ends else self._function
        )
        return kernel

    def _copy(self, op: Operation, kernel: Kernel) -> None:
        inside = {op, *nested_ops(op)}
        taken = [value for user in (op, *nested_ops(op)) for value in user.operands if op_of(value) not in inside]
        computed_from(taken, kernel.emit, kernel.copies, lambda value: self._brought(value, kernel))
        kernel.emit.clone(op, kernel.copies)
        self.kernel_of[op], self.ends[kernel] = kernel, op

    def _brought(self, value: SSAValue, kernel: Kernel) -> SSAValue | None:
        """From the host, or from the kernel that computes it. None if `kernel` is to compute it again."""
        if (op := op_of(value)) in self._rematerialized:
            return None
        if (source := self.kernel_of.get(op)) is None:
            return kernel.extra(value)
        if value not in self._cells:
            self._cells[value] = cells.cell_for(value)
            cells.save(source.emit, source.copies.values[value], source.extra(self._cells[value]))
        return cells.restore(kernel.emit, kernel.extra(self._cells[value]), value.type)
