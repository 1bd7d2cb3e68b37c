"""Pointers at run time. Each argument's storage gets a made-up address, the same on the simulator and the CPU."""

import re
from collections.abc import Mapping

from xdsl.ir import SSAValue

from loomlog.backend.invocation.interface import Buffer, Interface

_WIDEST_SLOT = 40


class AddressSpace:
    """The storage of argument J begins in the middle of slot J + 1, so a stray pointer still says what it missed."""

    def __init__(self, interface: Interface, buffers: Mapping[SSAValue, Buffer], bits: int) -> None:
        self.slot_bits = max(1, min(_WIDEST_SLOT, bits - len(interface.arguments).bit_length()))
        self.middle = 1 << self.slot_bits - 1
        self._addresses: dict[int, int] = {}  # by argument
        self.ports: dict[int, SSAValue] = {}  # by slot
        bound = [(n, port, buffers[port]) for n, (_, port, _) in enumerate(interface.arguments) if port in buffers]
        slots: dict[int, int] = {}
        for number, port, buffer in sorted(bound, key=lambda each: (each[2].is_borrowed, each[2].offset)):
            if not buffer.is_null:
                slot = slots.setdefault(id(buffer.data), number + 1)
                self.ports.setdefault(slot, port)
                self._addresses[number] = (slot << self.slot_bits) + self.middle + buffer.offset

    def locate(self, pointer: int) -> tuple[SSAValue | None, int]:
        """The port whose storage it points at or near, and the offset in bytes."""
        slot, rest = divmod(pointer, 1 << self.slot_bits)
        return self.ports.get(slot), rest - self.middle

    def parse(self, text: str) -> int:
        """`null`, `argJ` or `argJ+BYTES`. Raises ValueError."""
        found = re.fullmatch(r"arg([0-9]{1,9})(?: *([+-]) *(\w+))?", text)
        if text == "null":
            return 0
        if not found or int(found[1]) not in self._addresses:
            raise ValueError(text)
        base, offset = self._addresses[int(found[1])], int(f"{found[2]}{found[3]}", 0) if found[2] else 0
        if base + offset >> self.slot_bits != base >> self.slot_bits:
            raise ValueError(text)
        return base + offset

    def text(self, pointer: int) -> str:
        if (slot := pointer >> self.slot_bits) in self.ports:
            return f"arg{slot - 1}{pointer - self._addresses[slot - 1]:+}"
        return f"{pointer:#x}" if pointer else "null"
