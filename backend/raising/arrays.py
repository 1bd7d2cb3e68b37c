"""A view with the shape that C gives an array, and the subscripts of the pointers into it."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.memref import ReinterpretCastOp
from xdsl.ir import Block, SSAValue

from loomlog.backend.raising.offsets import Offsets
from loomlog.backend.raising.roots import Decided
from loomlog.backend.raising.storage import Storage
from loomlog.dialect.data_layout import data_layout
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions import llvm_memory, memref
from loomlog.frontend.mlir.extensions.llvm_compute import OffsetOp
from loomlog.frontend.mlir.places import name_of, op_of, set_name
from loomlog.frontend.mlir.shapes import row_major

_ROWS = 2**31  # a parameter does not say how many it has


class Arrays:
    def __init__(self, decided: Decided, roots: Mapping[SSAValue, Storage]) -> None:
        self._decided, self._roots = decided, roots
        self._views = {
            root: _view(storage, [extent for _, extent in decided.axes[root][1:]])
            for root, storage in roots.items()
            if root in decided.axes and storage.memory
        }
        self._subscripts: dict[SSAValue, dict[int, SSAValue]] = {root: {} for root in self._views}  # by stride

    def follow(self, op: OffsetOp, builder: Builder) -> None:
        base, (pointer,) = op.operands[0], op.results
        if pointer in self._decided.viewed and base in self._subscripts:
            self._subscripts[pointer] = self._subscripts[base] | {
                stride: builder.index(index) if isinstance(index, int) else Offsets(builder).scaled(index, 1, 1)
                for index, stride, _ in op.subscripts(data_layout(op))
            }

    def access(self, op: llvm_memory.MemoryOp, builder: Builder) -> Sequence[SSAValue] | None:
        """Makes a plain load or store through the view, and gives its results. None if it is not to one element."""
        if op.pointer not in self._subscripts:
            return None
        root, given = self._decided.viewed[op.pointer], self._subscripts[op.pointer]
        if op.data_type != self._roots[root].element:
            return None
        subscripts = [given.get(stride) or builder.index(0) for stride, _ in self._decided.axes[root]]
        kind = memref.StoreOp if op.payloads else memref.LoadOp
        return builder.add(kind, [*op.payloads, self._views[root], *subscripts], op.result_types).results


def _view(storage: Storage, extents: Sequence[int]) -> SSAValue:
    memory, shape = storage.memory, [_ROWS, *extents]
    assert memory
    home = memory.owner if isinstance(memory.owner, Block) else memory.owner.parent
    assert home
    successor = home.first_op if isinstance(memory.owner, Block) else memory.owner.next_op
    cast = ReinterpretCastOp.from_dynamic(memory, [0], shape, row_major(shape), MemRefType(storage.element, shape))
    (view,) = Builder(home, op_of(memory), successor).place(cast).results
    set_name(view, name_of(memory))
    return view
