"""Lowers the accesses of `vector` to contiguous, gathering and scattering loads and stores."""

from collections.abc import Callable
from functools import reduce

from xdsl.dialects.builtin import IntegerType, MemRefType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog import dialect
from loomlog.backend.lowering.addresses import Arithmetic, Layout, Number
from loomlog.backend.lowering.emitter import Emitter, Scope, Token
from loomlog.backend.lowering.refusals import check_lane_count, refuse, reject, require_valid
from loomlog.dialect.data_layout import AMDGPU
from loomlog.dialect.syntax import EVENT
from loomlog.dialect.types import is_fixed_vector, is_integer_like, lane_shape, shaped_like
from loomlog.frontend.mlir.builder import INDEX
from loomlog.frontend.mlir.constants import is_zero
from loomlog.frontend.mlir.extensions import vector
from loomlog.frontend.mlir.extensions.vector import lanes_at
from loomlog.frontend.mlir.extensions.vector_memory import Transfer, VectorAccess
from loomlog.frontend.mlir.index_width import index_width
from loomlog.frontend.mlir.places import set_name
from loomlog.frontend.mlir.shapes import row_major


def check_contiguous(op: VectorAccess, layout: Layout) -> None:
    """What a hand-written graph may hold."""
    assert isinstance(op, Transfer)
    data = op.parts["data"].type
    if not (is_fixed_vector(data) and len(lane_shape(data)) == len(op.axes) == 1 and op.is_minor_identity):
        reject(op, "vector transfer requires a fixed rank-one minor-identity access")
    if layout.strides[-1] != 1:
        reject(op, "vector transfer requires a fixed rank-one minor-identity access with a unit stride")
    if not all(op.in_bounds):
        reject(op, "vector transfer requires every lane to be proven in-bounds", "if it is, say `in_bounds = [true]`")


class VectorLowering:
    def __init__(
        self, op: VectorAccess, layout: Layout, emit: Emitter, scope: Scope, take: Callable[[SSAValue], SSAValue]
    ) -> None:
        self._op, self._layout, self._take, self._name = op, layout, take, emit.name
        self._emit, self._arithmetic, self._scope = emit.in_scope(scope), Arithmetic(emit, scope), scope
        self._type = op.parts["data"].type
        self._shape = lane_shape(self._type)
        assert isinstance(op.memory.type, MemRefType)
        element = op.memory.type.element_type
        if not is_fixed_vector(self._type) or (isinstance(element, VectorType) and element != self._type):
            refuse(op, f"cannot lower an access to a '{self._type}'", "use a vector of a fixed size and rank 1 or more")
        check_lane_count(op, self._type)
        if element != self._type and "offsets" not in op.parts:
            self._require_unpadded(element)

    def _require_unpadded(self, element: Attribute) -> None:
        """MLIR moves neighbouring lanes as one LLVM vector, which has no padding where the memref has."""
        op = self._op
        if not is_integer_like(element):
            return
        bits = element.bitwidth if isinstance(element, IntegerType) else index_width(op)
        spacing, lanes = 8 * AMDGPU.size("i", bits), zip(op.axes, self._shape, strict=False)
        if bits != spacing and any(
            axis is not None and self._layout.strides[axis] == 1 and count > 1 for axis, count in lanes
        ):
            message = f"MLIR packs the lanes of a '{self._type}', but this memref's elements are {spacing} bits apart"
            refuse(op, message, f"keep them in a memref of `i{spacing}`, or gather and scatter them")

    def access(self, storage: SSAValue, ctrl: SSAValue, *, pads: bool) -> tuple[list[SSAValue], SSAValue]:
        """The results and the event. Without `pads`, nothing can see the inactive lanes of a read."""
        op, emit = self._op, self._emit
        subscripts = [self._take(index) for index in op.indices]
        address, mask = self._address(subscripts), self._mask(subscripts)
        data = [self._take(op.parts["data"])] if op.stores() else []
        made = emit.add(
            dialect.StoreOp if data else dialect.LoadOp,
            [storage, address, *data, ctrl, *filter(None, [mask])],
            [*op.result_types, EVENT],
            attributes=op.attributes,
        )
        require_valid(made, op)
        *results, done = list[SSAValue](made.results)
        if results and mask and pads and not is_zero(op.parts["padding"]):
            padding = self._take(op.parts["padding"])
            self._name(results[0], "loaded")
            padding = padding if padding.type == self._type else emit.splat(padding, self._shape)
            results = [emit.arith("select", mask, results[0], padding)]
            set_name(results[0], None)  # it takes the name of the user's result
        return results, done

    def _address(self, subscripts: list[SSAValue]) -> SSAValue:
        op, emit, layout = self._op, self._emit, self._layout
        offsets = op.parts.get("offsets")
        if offsets and layout.strides[-1] != 1:
            return self._row_major_addresses(subscripts, self._as_indices(offsets))
        # A lane that is masked off may lie anywhere, so no subscript is claimed to be in bounds.
        tokens = [Token(subscript, self._scope) for subscript in subscripts]
        first = self._arithmetic.address(layout._replace(sizes=(None,) * len(subscripts)), tokens).value
        if offsets:
            steps = [self._as_indices(offsets)]
        else:
            strides: list[Number] = [0 if axis is None else layout.strides[axis] for axis in op.axes]
            dense = zip(strides, row_major(self._shape), self._shape, strict=False)
            if all(stride == wanted or size == 1 for stride, wanted, size in dense):
                return first
            steps = self._steps(strides)
        return reduce(lambda a, b: emit.arith("addi", a, b), steps, emit.splat(first, self._shape))

    def _as_indices(self, offsets: SSAValue) -> SSAValue:
        type, given = shaped_like(offsets.type, INDEX), self._take(offsets)
        return given if given.type == type else self._emit.arith("index_cast", given, type=type)

    def _row_major_addresses(self, subscripts: list[SSAValue], offsets: SSAValue) -> SSAValue:
        """MLIR gathers only where the last stride is 1. Its vectorizer means offsets that count elements in order."""
        emit, layout, value = self._emit, self._layout, self._arithmetic.value
        address, rest = emit.splat(value(layout.offset), self._shape), offsets
        for axis in reversed(range(len(subscripts))):
            subscript = rest = emit.arith("addi", rest, emit.splat(subscripts[axis], self._shape))
            if axis:  # with an extent of zero every lane is masked off, but is still divided
                extent = emit.splat(emit.arith("maxsi", value(layout.sizes[axis] or 0), value(1)), self._shape)
                rest = emit.arith("floordivsi", rest, extent)
                subscript = emit.arith("subi", subscript, emit.arith("muli", rest, extent))
            stride = emit.splat(value(layout.strides[axis]), self._shape)
            address = emit.arith("addi", address, emit.arith("muli", subscript, stride))
        return address

    def _steps(self, strides: list[Number]) -> list[SSAValue]:
        """Vectors that add up to the distance of each lane from the first."""
        emit, shape = self._emit, self._shape
        fixed = [stride if isinstance(stride, int) else 0 for stride in strides]
        steps = [emit.indices(shape, lanes_at(shape, fixed))] if any(fixed) else []
        for axis, stride in enumerate(strides):
            if not isinstance(stride, int):
                steps.append(
                    emit.arith("muli", emit.along(shape, axis), emit.splat(self._arithmetic.value(stride), shape))
                )
        return steps

    def _mask(self, subscripts: list[SSAValue]) -> SSAValue | None:
        op, emit = self._op, self._emit
        masks = [self._given_mask(op, mask)] if (mask := op.parts.get("mask")) else []
        for position, (axis, in_bounds) in enumerate(zip(op.axes, op.in_bounds, strict=True)):
            if axis is not None and not in_bounds:
                room = emit.arith("subi", self._arithmetic.value(self._layout.sizes[axis] or 0), subscripts[axis])
                masks.append(emit.below(self._shape, position, room))
        return reduce(lambda a, b: emit.arith("andi", a, b), masks) if masks else None

    def _given_mask(self, op: Operation, mask: SSAValue) -> SSAValue:
        """That of a transfer has the dimensions in the memref's order, without those that repeat a lane."""
        given, emit = self._take(mask), self._emit
        if not isinstance(op, Transfer) or op.is_minor_identity:
            return given
        along = sorted(axis for axis in op.axes if axis is not None)
        strides = dict(zip(along, row_major(lane_shape(mask.type)), strict=False))
        picks = lanes_at(self._shape, [0 if axis is None else strides[axis] for axis in op.axes])
        lanes = {pick: emit.lane(given, pick) for pick in dict.fromkeys(picks)}
        return emit.add(vector.FromElementsOp, [lanes[pick] for pick in picks], [shaped_like(self._type)]).results[0]
