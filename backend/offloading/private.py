"""Gives each work-item its own copies of the scalars and scratch arrays that the iterations of a nest share.

A small copy is in private memory. The others are slices of a temporary, which has the work-item's ids as its last
subscripts, so that neighbours along x have neighbouring addresses. Only the work-items that have a slice take part.
"""

from collections.abc import Sequence
from functools import partial, reduce

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import BlockArgument, Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.offloading.cells import load, top_of
from loomlog.backend.offloading.integers import Integer, folded, integer_type, resized
from loomlog.backend.offloading.kernel import Kernel
from loomlog.dialect import marks
from loomlog.frontend.mlir.builder import INDEX, Builder, Copies, computed_from, recomputed
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.expansions import when
from loomlog.frontend.mlir.extensions.gpu import Axis
from loomlog.frontend.mlir.places import name_of, op_of, set_name

_SLICE_BYTES = 2**28  # for all the slices of a kernel, unless one work-item needs more

Extent = int | SSAValue


class Private:
    def __init__(self, found: Conclusions) -> None:
        self._copies, self._sliced, self._guesses = (
            found.grouped(name) for name in ("private_copy", "sliced", "guessed_slices")
        )
        self._uses, self._last, self._final, self._fixed, self._terms = (
            found.grouped(name, 2)
            for name in ("takes_copy", "writes_through", "final_store", "copy_extent", "reach_term")
        )
        self._reaches = found.grouped("copy_reach", 3)
        self.final_stores: list[Operation] = []  # that it has added to the function

    def give_copies(self, nest: Operation, kernel: Kernel) -> list[SSAValue]:
        """Rewrites `nest` before `kernel` copies it. Returns how many slices there are along each axis, if any are."""
        if not (copies := self._copies[nest]):
            return []
        host = Builder.ahead_of(nest, top_of(nest))
        type, sliced = integer_type(kernel.extents[0]), dict(self._sliced[nest])
        shapes = {root: self._shape(host, nest, root, model, type) for root, _, model in copies}
        limits = self._limits(host, nest, kernel, [[size, *shapes[root]] for root, size in sliced.items()])
        kernel.extents[: len(limits)] = map(partial(Builder.before(nest).arith, "minsi"), kernel.extents, limits)
        start = Builder.at_start(nest.regions[0].block, nest)
        ids = [start.position("global_id", axis) for axis, _ in zip(Axis, limits, strict=False)]
        for root, _, model in copies:
            copy = _allocate(host, root, model, [*shapes[root], *reversed(limits)] if root in sliced else shapes[root])
            if root not in sliced:
                kernel.emit.clone(op_of(copy), kernel.copies)
            own = ids[::-1] if root in sliced else []
            self._write_through(nest, root, copy, own)
            for op, index in self._uses[nest, root]:
                op.operands = [*op.operands[:index], copy, *op.operands[index + 1 :], *own]
        return limits

    def _shape(self, host: Builder, nest: Operation, root: SSAValue, model: SSAValue, type: Integer) -> list[Extent]:
        assert isinstance(model.type, MemRefType)
        fixed, shape = dict(self._fixed[nest, root]), list[Extent]()
        given = iter(model.owner.operands if isinstance(model.owner, memref.AllocOp) else ())
        for axis, stated in enumerate(model.type.get_shape()):
            sums = dict.fromkeys(
                (constant, *(term[1:] for term in self._terms[op, axis]))
                for op, constant in self._reaches[nest, root, axis]
            )
            least = [_sum(host, type, *each) for each in sums]
            if stated == DYNAMIC_INDEX and (extent := next(given, None)):
                least.append(resized(host, extent, type))
            if least:
                shape.append(size := reduce(partial(folded, host, "maxsi"), least, host.integer(1, type)))
                set_name(size, f"{name_of(root) or 'copy'}.size")
            else:
                shape.append(fixed.get(axis, stated))
        return shape

    def _limits(self, host: Builder, nest: Operation, kernel: Kernel, sizes: list[list[Extent]]) -> list[SSAValue]:
        """As many as the grid can use, or as there is room for. A copy's bytes are the product of its `sizes`."""
        if not sizes:
            return []
        type, guesses, limits = integer_type(kernel.extents[0]), dict(self._guesses[nest]), []
        products = [reduce(partial(folded, host, "muli"), factors, host.integer(1, type)) for factors in sizes]
        room, taken = host.integer(_SLICE_BYTES, type), reduce(partial(folded, host, "addi"), products)
        for axis, extent in enumerate(kernel.extents):
            room = folded(host, "maxsi", host.arith("divui", room, folded(host, "maxsi", taken, 1)), 1)
            wanted = host.integer(guesses[axis], type) if axis in guesses else recomputed([extent], host, {})[0]
            limits.append(taken := host.arith("minsi", folded(host, "maxsi", wanted, 0), room))
            set_name(room, "room")
            set_name(taken, f"slices.{'xyz'[axis]}")
        return limits

    def _write_through(self, nest: Operation, root: SSAValue, copy: SSAValue, own: Sequence[SSAValue]) -> None:
        tests = [_is_last(loop) for (loop,) in self._last[nest, root]]
        for (store,) in self._final[nest, root]:
            _, memory, *subscripts = store.operands
            assert store.parent
            emit = Builder(store.parent, store, store.parent.last_op)
            final = load(emit, copy, *subscripts, *own)
            with when(emit, reduce(partial(emit.arith, "andi"), tests)) as then:
                self.final_stores.append(then.copy(store, [final, memory, *subscripts]))


def _sum(host: Builder, type: Integer, constant: int, *terms: tuple[SSAValue, int]) -> SSAValue:
    """The values are computed anew, as the function may have them only later."""
    values = computed_from(
        [value for value, _ in terms], host, Copies(), lambda value: value if isinstance(value, BlockArgument) else None
    )
    products = [
        folded(host, "muli", resized(host, value, type), factor)
        for value, (_, factor) in zip(values, terms, strict=True)
    ]
    return reduce(partial(folded, host, "addi"), products, host.integer(constant, type))


def _is_last(loop: Operation) -> SSAValue:
    body, (first, limit, step) = loop.regions[0].block, loop.operands[:3]
    emit = Builder.at_start(body, loop)
    last = folded(emit, "subi", limit, 1)
    if literal(step) != 1:
        last = emit.arith("subi", last, emit.arith("remui", emit.arith("subi", last, first), step))
    return emit.compare("eq", body.args[0], last)


def _allocate(host: Builder, root: SSAValue, model: SSAValue, extents: Sequence[Extent]) -> SSAValue:
    assert isinstance(model.type, MemRefType)
    type = MemRefType(model.type.element_type, [each if isinstance(each, int) else DYNAMIC_INDEX for each in extents])
    dynamic = [resized(host, each, INDEX) for each in extents if not isinstance(each, int)]
    op = host.place(memref.AllocOp(dynamic, [], type))
    if isinstance(original := root.owner, memref.AllocOp):
        op.location = original.location
        op.properties |= {key: value for key, value in original.properties.items() if key == "alignment"}
        op.attributes |= {key: value for key, value in original.attributes.items() if key == marks.READABLE}
    set_name(op.results[0], name_of(root))
    return op.results[0]
