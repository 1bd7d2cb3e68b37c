"""The native form of each memref's binding. Its bytes stay in Python's buffer, where both sides act on them."""

from collections.abc import Iterable
from itertools import count

from xdsl.ir import SSAValue

from loomlog.backend.invocation.interface import Buffer
from loomlog.backend.simulator.accesses import Binding
from loomlog.backend.simulator.causality import Past, Site
from loomlog.backend.simulator.native.runtime import state
from loomlog.backend.simulator.native.runtime.storage import forget
from loomlog.backend.simulator.native.words import Blocks, address_of, filled
from loomlog.backend.simulator.storage import Storage
from loomlog.frontend.mlir.extensions import gpu

_BINDING = state.size_of(state.Binding)
PRIVATE_BINDING = _BINDING + state.size_of(state.Storage)

Touch = tuple[SSAValue, int, bool]  # a root, an offset in bytes, and whether it is written


class _Witness(Storage):
    """Only lists what a plain access touches. The native code knows what came before."""

    def __init__(self, binding: Binding, touches: list[Touch]) -> None:
        super().__init__(binding.storage.data, True, count())
        self._root, self._touches, self.is_written = binding.root, touches, binding.storage.is_written

    def read(self, site: Site, offset: int, size: int, past: Past, atomic: bool) -> Past:
        self._touches.append((self._root, offset, False))
        return past

    def write(self, site: Site, offset: int, size: int, past: Past, atomic: bool) -> Past:
        self._touches.append((self._root, offset, True))
        return past


def is_private(binding: Binding) -> bool:
    return binding.buffer is None and not gpu.is_workgroup_memory(binding.root.type)


class Bindings:
    """`private` is where the image has room for those that each work-item has a copy of, with their storage."""

    def __init__(self, bindings: Iterable[Binding], blocks: Blocks, image: int, private: int) -> None:
        self.touches: list[Touch] = []
        self.places: dict[SSAValue, tuple[int, bool]] = {}  # an address, or an offset if it is private
        self.private_storages: list[int] = []
        self.shared: dict[int, Binding] = {}  # by address, those of the whole launch
        self._of_workgroup: list[state.Binding] = []
        self._allocated: dict[int, tuple[Buffer, int]] = {}  # by address, with their room
        storages: dict[Storage, state.Storage] = {}
        for binding in bindings:
            if is_private(binding):
                self.places[binding.root], native = (private, True), state.Binding(image + private)
                storage = state.Storage(native + _BINDING)
                self.private_storages.append(private + _BINDING)
                private += PRIVATE_BINDING
            else:
                native = blocks.new(state.Binding, touched=address_of(binding.touched) if binding.touched else 0)
                storage = storages.setdefault(binding.storage, blocks.new(state.Storage))
                self.places[binding.root] = native, False
                if binding.buffer:
                    self.shared[native] = binding
                else:
                    self._of_workgroup.append(native)
            native.storage, plain = storage - native, binding.storage
            storage.is_written, storage.starts_initialized = plain.is_written, plain.starts_initialized
            storage.granule_bits = max(1, plain.granule & -plain.granule).bit_length() - 1
            if binding.buffer:
                _bind(native, binding.buffer)
            binding.storage = _Witness(binding, self.touches)

    def native(self, root: SSAValue, item: int) -> state.Binding:
        place, is_offset = self.places[root]
        return state.Binding(place + item * is_offset)

    def load(self, binding: Binding, item: int) -> None:
        """Gives a plain binding what has been allocated for that work-item."""
        if (native := self.native(binding.root, item)) not in self.shared:
            binding.buffer, binding.room = self._allocated.get(native, (None, 0))
            binding.storage.data = binding.buffer.data if binding.buffer else bytearray()

    def store(self, binding: Binding, item: int) -> None:
        """The other way, once it has been allocated or has grown."""
        if binding.buffer and (native := self.native(binding.root, item)) not in self.shared:
            self._allocated[native] = binding.buffer, binding.room
            _bind(native, binding.buffer)

    def start_workgroup(self, run: state.Run) -> None:
        self._allocated.clear()
        for native in self._of_workgroup:
            native.is_bound = False
            forget(run, state.Storage(native + native.storage))


def _bind(native: state.Binding, buffer: Buffer) -> None:
    filled(native, is_bound=True, origin=buffer.offset, first=buffer.first, elements=buffer.elements)
    filled(state.Storage(native + native.storage), data=address_of(buffer.data), size=len(buffer.data))
