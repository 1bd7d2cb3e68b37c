"""The values that a wave's registers hold at one point."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence

from loomlog.frontend.assembly.lanes.masks import Masks
from loomlog.frontend.assembly.lanes.sources import Source
from loomlog.frontend.assembly.lanes.values import Node

VECTOR_REGISTERS = frozenset([f"{file}{number}" for file in "va" for number in range(256)])
_PARTLY_WRITTEN = ("write", "phi")
_JOINS = 3  # how many phis and masked writes a float is followed through
_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def slot_name(register: str, lane: int) -> str:
    """One lane of a vector register, which holds a spilt scalar, counts as a register of its own."""
    return f"{register}#{lane}"


class Wave:
    def __init__(self, size: int, traits: frozenset[str], slots: dict[str, set[int]], words: Iterable[str]) -> None:
        self.size, self.traits = size, traits
        self.values = Masks(size)
        self.registers: dict[str, Node] = {}
        self.vectors = VECTOR_REGISTERS.union(words)  # with the words of scratch
        self.exec_registers = ("exec_lo", "exec_hi")[: size // 32]
        self.vcc_registers = ("vcc_lo", "vcc_hi")[: size // 32]
        self.is_full = True  # every work-item is active
        self.reads: dict[tuple[Node, Node], None] = {}  # values that may be partly written, and under which masks
        self.floats: set[Node] = set()  # those that come from integers
        self.condition: Node | None = None  # of the last branch
        self.pending_scc: Callable[[], Node] | None = None  # most are never read
        self.partial_entries: dict[int, Node] = {}  # exec at the blocks that may start with inactive work-items
        self._slots = slots
        self._inner: dict[Node, Node] = {}
        self._unfilled: list[Node] = []  # the phis whose inner twins have no parts yet

    def activate(self, mask: Node) -> None:
        values = self.values
        values.exec, self.is_full = mask, mask is values.launched or mask is values.true
        self.write_number(self.exec_registers, values.ballot(mask))

    def settle_scc(self) -> None:
        if self.pending_scc:
            self.registers["scc"], self.pending_scc = self.pending_scc(), None

    def read(self, register: str) -> Node:
        """What it holds in the active lanes."""
        if register == "scc":
            self.settle_scc()
        node = self.registers[register]
        return self._under(node, self.values.exec) if node.kind in _PARTLY_WRITTEN and node.varies else node

    def _under(self, node: Node, mask: Node) -> Node:
        """A register's phi has a twin for the reads inside its block's mask, into which other reads merge nothing."""
        if node.kind == "write":
            if self.values.is_inside(mask, node.parts[0]):
                return node.parts[1]
        elif (
            node.bits > 1 and (own := self.partial_entries.get(node.detail.block)) and self.values.is_inside(mask, own)
        ):
            if node not in self._inner:
                twin = Node("phi", node.bits, (), True, -1, node.detail)
                self._inner[node] = self._inner[twin] = twin
                self._unfilled.append(node)
            node = self._inner[node]
        self.reads[node, mask] = None
        return node

    def fill_twins(self, leaving: Mapping[int, Node]) -> None:
        """Once every phi has its parts. `leaving` has exec at the end of each block."""
        while self._unfilled:
            phi = self._unfilled.pop()
            self._inner[phi].parts = [
                self._under(part, leaving[before]) if part.kind in _PARTLY_WRITTEN and part.varies else part
                for part, before in zip(phi.parts, phi.detail.before, strict=True)
            ]

    def read_every_lane(self, register: str) -> Node:
        node = self.registers[register]
        if node.kind in _PARTLY_WRITTEN and node.varies:
            self.reads[node, self.values.true] = None
        return node

    def read_number(self, registers: Sequence[str]) -> Node:
        low = self.read(registers[0])
        return self.values.joined(low, self.read(registers[1])) if len(registers) > 1 else low

    def read_mask(self, registers: Sequence[str]) -> Node:
        """As an active lane sees it."""
        return self.values.among_active(self.values.truth(self.read_number(registers)))

    def number(self, source: Source, bits: int) -> Node:
        """With no regard to its modifiers. `bits` is the size of a constant."""
        registers, value, _, _ = source
        if registers:
            return self.read_number(registers[: 1 + (bits > 32)])
        if value is None:
            return self.values.opaque(bits, "work-item", "a symbol's value")
        if isinstance(value, float):
            try:
                value = int.from_bytes(struct.pack(_FLOAT_FORMATS[bits], value), "little")
            except OverflowError:
                return self.values.opaque(bits, "work-item", "a float that is out of range")
        return self.values.constant(value & (1 << bits) - 1)

    def holds_float(self, registers: Iterable[str]) -> bool:
        return any(self._is_float(self.registers[register], _JOINS) for register in registers)

    def _is_float(self, node: Node, joins: int) -> bool:
        if node.kind in _PARTLY_WRITTEN and joins:
            return any(self._is_float(part, joins - 1) for part in node.parts[-2:])
        return node in self.floats

    def write(self, register: str, node: Node) -> None:
        """Inactive lanes keep what they had."""
        if register not in self.vectors:
            self.registers[register] = node
            if register == "scc":
                self.pending_scc = None
            return
        if not self.is_full:
            mask, old = self.values.exec, self.registers[register]
            if old.kind == "write" and old.parts[0] is mask:
                old = old.parts[2]
            node = Node("write", max(node.bits, old.bits), (mask, node, old), True, self.values.op, None)
        self.registers[register] = node
        if register in self._slots:
            self.refresh_slots(register)

    def refresh_slots(self, register: str) -> None:
        values = self.values
        for lane in self._slots.get(register, ()):
            whole = self.read_every_lane(register)
            self.registers[slot_name(register, lane)] = values.of_lane(whole, values.constant(lane))

    def copy_slots(self, source: str, target: str) -> None:
        """After a copy of a whole register, so that the scalars spilt to it need not be picked out of its lanes."""
        if self.is_full and source in self._slots and target in self._slots:
            for lane in self._slots[source] & self._slots[target]:
                self.registers[slot_name(target, lane)] = self.registers[slot_name(source, lane)]

    def write_number(self, registers: Sequence[str], node: Node) -> None:
        if len(registers) == 1:
            self.write(registers[0], node)
        elif registers:
            for register, half in zip(registers, self.values.halves(node), strict=False):
                self.write(register, half)

    def write_mask(self, registers: Sequence[str], truth: Node) -> None:
        """A vector instruction clears the bits of inactive lanes."""
        if registers:
            self.write_number(registers, self.values.ballot(self.values.both(self.values.exec, truth)))

    def forget(self, registers: Iterable[str], reason: str) -> None:
        self.pending_scc = None
        for register in registers:
            self.registers[register] = self.values.opaque(1 if register == "scc" else 32, "none", reason)
