"""What a kernel starts with: its registers, its arguments and its dispatch packet."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache

from loomlog.frontend.assembly.lanes.values import Node
from loomlog.frontend.assembly.lanes.wave import Wave
from loomlog.frontend.assembly.listing import Function

# Made-up addresses, far from those of pointer arguments, so that a sum with a constant folds.
_SEGMENTS = 0x7A5B_3C1D
_ARGUMENTS, _PACKET = _SEGMENTS << 32 | 1 << 28, _SEGMENTS << 32 | 1 << 29
_USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}
_AXES = {"x": 0, "y": 1, "z": 2}
_MOST_PRELOADED = 32
_SUMMANDS = 6  # how deep in an address a segment is looked for


class Launch:
    def __init__(self, function: Function, wave: Wave) -> None:
        self._figures, self._wave, self._values = function.figures, wave, wave.values
        self._fields = sorted(self._stated_fields(function), key=lambda field: field[0])
        self._starts = [start for start, _, _ in self._fields]
        self.load = cache(self._load)
        self.scratch_format = self._unknown("a part of the descriptor of scratch")

    def _unknown(self, reason: str, bits: int = 32) -> Node:
        return self._values.opaque(bits, "work-item", reason)

    def _workgroup(self, axis: int) -> Node:
        identity = self._values.input("workgroup id", axis, 32)
        return self._values.field(identity, 0, 16) if axis and "architected_ids" in self._wave.traits else identity

    def _stated_fields(self, function: Function) -> Iterator[tuple[int, int, Node]]:
        """The address, the size and the value of each."""
        values, position = self._values, 0
        for axis in range(3):
            yield _PACKET + 4 + 2 * axis, 2, values.input("workgroup size", axis, 16)
        for offset, size, kind, _ in function.arguments:
            name, _, letter = kind.rpartition("_")
            node = None
            if not kind.startswith("hidden_"):
                node = values.input("pointer" if kind == "global_buffer" else "argument", position, 64)
                position += 1
            elif name == "hidden_group_size" and letter in _AXES:
                node = values.input("workgroup size", _AXES[letter], 16)
            elif name == "hidden_remainder":
                node = values.false
            elif name == "hidden_block_count" and letter in _AXES:
                node = self._unknown("the size of the grid")
                values.assume("less", 32, self._workgroup(_AXES[letter]), node, values.true)  # as nothing remains
            if node and 0 < size <= 8:
                yield _ARGUMENTS + offset, size, node

    def holds(self, address: Node, steps: int = _SUMMANDS) -> bool:
        """Whether it is counted from the arguments or the dispatch packet."""
        if address.value >= 0:
            return address.value >> 32 == _SEGMENTS
        if address.kind == "sum" and address.detail == 64:
            return steps > 0 and any(self.holds(part, steps - 1) for part in address.parts)
        halves = self._values.known_halves(address)
        return halves is not None and _has_summand(halves[1], steps)

    def _load(self, address: int, size: int) -> Node:
        """Of four bytes at most."""
        values, index = self._values, bisect_right(self._starts, address + size - 1) - 1
        start, length, node = self._fields[index] if index >= 0 else (0, 0, values.false)
        if start <= address and address + size <= start + length:
            if size == 4 and (address - start) % 4 == 0:
                return values.halves(node)[(address - start) // 4]
            return values.field(node, 8 * (address - start), 8 * size)
        if start + length <= address:
            return self._unknown("a part of the launch that is no plain argument", 8 * size)
        low, high = self.load(address, size // 2), self.load(address + size // 2, size // 2)
        return values.joined(low, high, 16) if size == 4 else values.operate("union", 32, low, values.shifted(high, 8))

    def start(self, registers: Iterable[str]) -> None:
        values, state = self._values, self._wave.registers
        for name in registers:
            scope = "none" if name.startswith("ttmp") else "work-item"
            state[name] = values.opaque(1 if name == "scc" else 32, scope, "in a register that nothing has set")
        if any(key.startswith((".amdhsa_user_sgpr_", ".amdhsa_system_")) for key in self._figures):
            state.update((f"s{number}", node) for number, node in enumerate(self._scalars()) if node)
        if "architected_ids" in self._wave.traits:
            wave = values.field(values.flat_id, self._wave.size.bit_length() - 1, 5)
            state["ttmp7"] = values.joined(self._workgroup(1), self._workgroup(2), 16)
            state["ttmp8"] = values.inserted(self._unknown("a part of the launch"), 25, 5, wave)
            state["ttmp9"] = self._workgroup(0)
        count = min(self._figures.get(".amdhsa_system_vgpr_workitem_id", 0), 2) + 1
        ids = [values.input("work-item id", axis, 10, varies=True) for axis in range(count)]
        if "packed_ids" not in self._wave.traits:
            state.update((f"v{axis}", node) for axis, node in enumerate(ids))
        else:
            state["v0"] = values.false
            for axis, node in enumerate(ids):
                state["v0"] = values.operate("union", 32, state["v0"], values.shifted(node, 10 * axis))
        for axis in range(count):
            self._wave.refresh_slots(f"v{axis}")
        self._wave.activate(values.launched)

    def _scalars(self) -> list[Node | None]:
        values, figures = self._values, self._figures
        known: dict[str, tuple[Node | None, ...]] = {
            "private_segment_buffer": (None, None, None, self.scratch_format),
            "dispatch_ptr": values.halves(values.constant(_PACKET)),
            "kernarg_segment_ptr": values.halves(values.constant(_ARGUMENTS)),
        }
        scalars: list[Node | None] = []
        for name, count in _USER_SGPRS.items():
            scalars += known.get(name, (None,) * count) if figures.get(f".amdhsa_user_sgpr_{name}") else ()
        first = figures.get(".amdhsa_user_sgpr_kernarg_preload_offset", 0)
        count = min(figures.get(".amdhsa_user_sgpr_kernarg_preload_length", 0), _MOST_PRELOADED)
        scalars += [self.load(_ARGUMENTS + 4 * index, 4) for index in range(first, first + count)]
        if "architected_ids" in self._wave.traits:
            return scalars
        scalars += [None] * (min(figures.get(".amdhsa_user_sgpr_count", 0), _MOST_PRELOADED) - len(scalars))
        for letter, axis in _AXES.items():
            if figures.get(f".amdhsa_system_sgpr_workgroup_id_{letter}", axis == 0):
                scalars.append(self._workgroup(axis))
        if figures.get(".amdhsa_system_sgpr_workgroup_info"):
            scalars.append(values.opaque(32, "none", "the wave's place in its workgroup"))
        return scalars


def _has_summand(high: Node, steps: int) -> bool:
    if high.kind == "sum" and steps:
        return any(_has_summand(part, steps - 1) for part in high.parts)
    return high.value == _SEGMENTS
