"""The firing rules of allocations, loads and stores."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.ir import Operation, SSAValue

from loomlog.backend.faults import allocation_too_large, out_of_range
from loomlog.backend.interface import MAX_STORAGE_BYTES, Buffer
from loomlog.backend.scalars import Scalar
from loomlog.backend.simulator.actors import Actor
from loomlog.backend.simulator.storage import Storage
from loomlog.dialect.memory import AccessOp
from loomlog.frontend.mlir.shapes import footprint, shape_of


class Binding:
    """What a port or an allocation names. An allocation has no buffer until its extents have arrived."""

    def __init__(self, root: SSAValue, storage: Storage, buffer: Buffer | None) -> None:
        self.root, self.storage, self.buffer = root, storage, buffer
        self.users: list[Actor] = []


class Allocate(Actor):
    def __init__(self, op: Operation, binding: Binding, element: Scalar, index: Scalar) -> None:
        super().__init__(op)
        self._binding, self._element, self._index = binding, element, index

    def fire(self) -> bool:
        if self._binding.buffer or not all(self.inputs):
            return False
        extents, shape = tuple(map(self._index.signed, self.take(self.inputs))), shape_of(self.op.results[0].type)
        assert shape
        elements = footprint(shape, extents)
        if min(extents, default=0) < 0 or elements * self._element.size > MAX_STORAGE_BYTES:
            raise allocation_too_large(self.op)
        self._binding.storage.data = bytearray(elements * self._element.size)
        self._binding.buffer = Buffer(self._binding.storage.data, elements, extents)
        self.woken |= dict.fromkeys(self._binding.users)
        return True


class Access(Actor):
    def __init__(
        self,
        op: AccessOp,
        binding: Binding,
        element: Scalar,
        index: Scalar,
        latency: int,
        on_uninitialized: Callable[[Access], None],
    ) -> None:
        super().__init__(op)
        self.binding, self.latency, self.address = binding, latency, 0
        self._element, self._index, self._stores = element, index, op.STORES
        self._on_uninitialized = on_uninitialized
        binding.users.append(self)
        binding.storage.expect(element.size, op.STORES)

    def fire(self) -> bool:
        buffer, storage, size = self.binding.buffer, self.binding.storage, self._element.size
        if not all(self.inputs) or buffer is None:
            return False
        control = self.inputs[-1][0][2]  # only this event orders the access, not its address or data
        payloads = self.take(self.inputs)
        self.address = self._index.signed(payloads[0])
        if not 0 <= self.address < buffer.elements:
            raise out_of_range(self.op, self.binding.root, self.address, buffer.elements)
        offset = self.address * size
        if self._stores:
            self.past = storage.write(self.op, offset, size, control)
            storage.data[offset : offset + size] = self._element.pack(payloads[1])
        else:
            after, initialized = storage.read(self.op, offset, size, control)
            if not initialized:
                self._on_uninitialized(self)
            self.give(0, self._element.unpack(storage.data, offset))
            self.past = after
        self.give(len(self.outputs) - 1, 0)
        return True
