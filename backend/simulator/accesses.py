"""The firing rules of allocations, accesses and fences."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import gcd
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from loomlog.backend.invocation import faults
from loomlog.backend.invocation.address_space import AddressSpace
from loomlog.backend.invocation.interface import MAX_STORAGE_BYTES, READ, WRITTEN, Buffer, Interface
from loomlog.backend.invocation.scalars import Number, Scalar, Vector
from loomlog.backend.simulator.actors import Actor
from loomlog.backend.simulator.arithmetic import update
from loomlog.backend.simulator.causality import NOTHING, Past, Site, join
from loomlog.backend.simulator.lanes import on_lanes
from loomlog.backend.simulator.storage import Storage
from loomlog.backend.simulator.synchronization import Synchronization
from loomlog.dialect import marks
from loomlog.dialect.memory import AccessOp
from loomlog.frontend.mlir.shapes import footprint, shape_of


class Binding:
    """What a port, a global or an allocation names. An allocation has no buffer until its extents have arrived."""

    def __init__(self, root: SSAValue, storage: Storage, buffer: Buffer | None) -> None:
        self.root, self.storage, self.buffer = root, storage, buffer
        self.users: list[Actor] = []
        self.room = 0  # the elements that storage which is made on demand may grow to
        self.touched: bytearray | None = None  # as in `Call`

    def grow(self, elements: int, size: int) -> None:
        self.storage.data += bytes(elements * size - len(self.storage.data))
        self.buffer = Buffer(self.storage.data, elements)


class Allocate(Actor):
    def __init__(self, op: Operation, binding: Binding, element: Scalar, index: Scalar) -> None:
        super().__init__(op)
        self._binding, self._element, self._index = binding, element, index

    def has_tokens(self) -> bool:
        return not self._binding.buffer and all(self.inputs)

    def fire(self) -> bool:
        if not self.has_tokens():
            return False
        extents, shape = tuple(map(self._index.signed, self.take(self.inputs))), shape_of(self.op.results[0].type)
        assert shape
        elements = footprint(shape, extents)
        if marks.ON_DEMAND in self.op.attributes:
            most = MAX_STORAGE_BYTES // self._element.size
            self._binding.room, elements = min(footprint(shape, [most if n < 0 else n for n in extents]), most), 0
        elif min(extents, default=0) < 0 or elements * self._element.size > MAX_STORAGE_BYTES:
            raise faults.allocation_too_large(self.op)
        self._binding.storage.data = bytearray(elements * self._element.size)
        self._binding.buffer = Buffer(self._binding.storage.data, elements, extents)
        while self._binding.users:
            user = self._binding.users.pop()
            user.woken[user] = None
        return True


class Place(NamedTuple):
    binding: Binding
    offset: int  # in bytes


class RepeatedAddress(Exception):
    """Of two active lanes of a plain scatter."""


class Access(Actor):
    """Addresses elements of its own memref."""

    site: Site
    synchronizations: Sequence[Synchronization]

    def __init__(
        self, op: AccessOp, binding: Binding, interface: Interface, on_uninitialized: Callable[[Access], None]
    ) -> None:
        super().__init__(op)
        self._binding, self._interface, self._on_uninitialized = binding, interface, on_uninitialized
        self._element, self._address = interface.scalar(op.memory), interface.scalar(op.address)
        self._lane_address, self.size = self._address.lane, self._element.size
        data = interface.scalar(op.data)
        self._lanes = data if op.has_lanes and isinstance(data, Vector) else None
        self._reads, self._compares, self._ctrl = op.READS, op.REPORTS_SUCCESS, op.CTRL - 1
        self._atomic, self._is_masked, kind = bool(op.contract.ordering), bool(op.mask), op.contract.kind
        self._orderings = op.contract.orderings
        self._update = kind and on_lanes(update(kind, self._element.lane), [self._element] * 2, [self._element])
        self.place = Place(binding, 0)  # the last that it touched
        if binding.buffer is None:
            binding.users.append(self)
        self._origin, self._mark = binding.buffer.offset if binding.buffer else 0, WRITTEN if op.payloads else READ
        binding.storage.expect(gcd(self.size, self._origin), bool(op.payloads))

    @property
    def storage(self) -> Storage:
        """That of its memref, whose ports it uses."""
        return self._binding.storage

    def has_tokens(self) -> bool:
        return all(self.inputs) and self._binding.buffer is not None

    def describe(self) -> str:
        return f"element {(self.place.offset - self._origin) // self.size}"

    def _next_to(self, address: int, lane: int) -> int:
        return address + lane & self._lane_address.mask

    def _locate(self, address: int) -> Place:
        binding = self._binding
        buffer = binding.buffer
        assert buffer
        if not buffer.first <= (element := self._lane_address.signed(address)) < buffer.elements:
            if binding.root in self._interface.serves:
                raise faults.outside_pointee(self.op, self._interface, binding.root, buffer, element)
            if not 0 <= element < binding.room:
                raise faults.out_of_range(self.op, binding.root, element, binding.room or buffer.elements)
            binding.grow(element + 1, self.size)
        if binding.touched:
            binding.touched[element - buffer.first] |= self._mark
        return Place(binding, self._origin + element * self.size)

    def fire(self) -> bool:
        if not all(self.inputs) or self._binding.buffer is None:
            return False
        control = self.inputs[self._ctrl][0][2]  # only this event orders the access, not its address or data
        payloads = self.take(self.inputs)
        if self._lanes:
            after, results = self._each_lane(self._lanes, payloads, control)
        else:
            after, results = self._touch(self._locate(payloads[0]), payloads[1 : self._ctrl], control)
        for position, result in enumerate(results):
            self.give(position, result)
        self.past = after
        self.give(len(results), 0)
        return True

    def _each_lane(self, vector: Vector, payloads: Sequence[int], past: Past) -> tuple[Past, list[Number]]:
        active = [lane for lane in range(vector.lanes) if not self._is_masked or payloads[-1] >> lane & 1]
        if isinstance(self._address, Vector):
            addresses = self._address.split(payloads[0])
            places = [self._locate(int(addresses[lane])) for lane in active]
        else:
            places = [self._locate(self._next_to(payloads[0], lane)) for lane in active]
        if not (self._reads or self._atomic) and len(set(places)) < len(places):
            self.place = next(place for place in places if places.count(place) > 1)
            raise RepeatedAddress
        data = [vector.split(payload) for payload in payloads[1 : self._ctrl]]
        results: list[list[Number]] = [[0] * vector.lanes for _ in self.outputs[1:]]
        for lane, place in zip(active, places, strict=True):
            past, found = self._touch(place, [each[lane] for each in data], past)
            for result, value in zip(results, found, strict=True):
                result[lane] = value
        flags = [sum(int(flag) << lane for lane, flag in enumerate(result)) for result in results[1:]]
        return past, [*map(vector.join, results[:1]), *flags]

    def _touch(self, place: Place, data: Sequence[Number], past: Past) -> tuple[Past, list[Number]]:
        """Acts on one element, indivisibly."""
        self.place, storage, offset, size = place, place.binding.storage, place.offset, self.size
        results: list[Number] = []
        if self._reads:
            results.append(self._element.unpack(storage.data, offset))
            initialized = storage.is_initialized(offset, size)
            if self._compares:
                results.append(int(results[0] == data[0]))
                data = data[1:] if results[1] else ()
            elif self._update:
                data = [self._update(results[0], data[0])]
        for each in self.synchronizations if self._reads else ():
            released = storage.released.get(offset, {}).get(each.group, NOTHING)
            past = each.read(self._orderings[0 if data else -1], released, past)
        if data:
            past = storage.write(self.site, offset, size, past, self._atomic)
            if self.synchronizations:
                self._publish(storage, offset, past)
            storage.data[offset : offset + size] = self._element.pack(data[0])[:size]
        else:
            past = storage.read(self.site, offset, size, past, self._atomic)
        if results and not initialized:
            self._on_uninitialized(self)
        return past, results

    def _publish(self, storage: Storage, offset: int, past: Past) -> None:
        """An update hands on what was released before it, and a store does not."""
        released = storage.released[offset] = storage.released.get(offset, {}) if self._reads else {}
        for each in self.synchronizations:
            released[each.group] = join(released.get(each.group, NOTHING), each.published(self._orderings[0], past))


class PointerAccess(Access):
    """Its address names the storage by itself. The memref only says what it was ordered against."""

    def bind(self, space: AddressSpace, ports: Mapping[SSAValue, Binding]) -> None:
        assert isinstance(self.op, AccessOp)
        self.space, self._ports, self.size = space, ports, self._element.width
        for port in space.ports.values():
            ports[port].storage.expect(1, bool(self.op.payloads))

    def describe(self) -> str:
        return f"byte {self.place.offset}"

    def _next_to(self, address: int, lane: int) -> int:
        return address + lane * self._element.size & self._lane_address.mask

    def _locate(self, address: int) -> Place:
        port, offset = self.space.locate(address)
        size = len(self._ports[port].storage.data) if port else 0
        if port is None or not 0 <= offset <= size - self.size:
            raise faults.bad_pointer(self.op, port, offset, size)
        return Place(self._ports[port], offset)
