"""The sizes of types and the offsets of their parts, in a module's data layout. LLVM says where the padding is."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from loomlog.frontend.llvm.words import NAME, items

# Takes a data layout, the definitions of named types, and a type. Gives its stride and the offsets of its members, or
# nothing if it has no fixed size.
Measure = Callable[[str, str, str], tuple[int, tuple[int, ...]] | None]

_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128}
_SEQUENCE = re.compile(r"[<\[](\d+) x (.*)[>\]]", re.DOTALL)
_POINTER_ENTRY = re.compile(r"\bp[a-z]*(\d*):(\d+):\d+(?::\d+(?::(\d+))?)?")
_NAMED_TYPE = re.compile(rf'"[^"]*"|(%{NAME})')


@cache
def lanes_of(type: str) -> tuple[int, str]:
    vector = _SEQUENCE.fullmatch(type) if type.startswith("<") else None
    return (int(vector[1]), vector[2]) if vector else (1, type)


@cache
def space_of(type: str) -> int | None:
    """The address space of a pointer, or of a vector of them."""
    pointer = re.fullmatch(r"ptr(?: addrspace\((\d+)\))?", lanes_of(type)[1])
    return int(pointer[1] or 0) if pointer else None


@cache
def integer_bits(type: str) -> int | None:
    return int(type[1:]) if re.fullmatch(r"i\d+", type) else None


def number_bits(type: str) -> int | None:
    return _FLOAT_BITS.get(type) or integer_bits(type)


class Layout:
    """Without `measure`, no stride or offset is known."""

    def __init__(self, data_layout: str, definitions: Mapping[str, str], measure: Measure | None) -> None:
        self._data_layout, self._definitions, self._measure = data_layout, definitions, measure
        self._pointers = {0: (64, 64)}
        for space, bits, index_bits in _POINTER_ENTRY.findall(data_layout):
            self._pointers[int(space or 0)] = int(bits), int(index_bits or bits)
        self.measured = cache(self._measured)

    def pointer_bits(self, space: int) -> tuple[int, int]:
        """The width of a pointer, and that of its offsets."""
        return self._pointers.get(space, self._pointers[0])

    def wrapping_bits(self, type: str) -> int | None:
        """The width at which an integer, or the offset of a pointer, wraps round."""
        return self.pointer_bits(space_of(type) or 0)[1] if type.startswith("ptr") else integer_bits(type)

    def stride(self, type: str) -> int | None:
        return measured[0] if (measured := self.measured(type)) else None

    def stored_bytes(self, type: str) -> int | None:
        if bits := self._bits(type):
            return (bits + 7) // 8
        # A layout that aligns every struct puts bytes after one that its store does not write.
        is_aggregate = type.startswith(("[", "{", "<{", "%"))
        return self.stride(type) if is_aggregate and self.stride("{ i8 }") == 1 else None

    def step_into(self, type: str, index: int | None) -> tuple[int, int, str] | None:
        """What an index of `getelementptr` adds: a fixed offset and a stride. Then the type that it reaches."""
        if sequence := _SEQUENCE.fullmatch(type):
            if type.startswith("["):
                return None if (stride := self.stride(sequence[2])) is None else (0, stride, sequence[2])
            bits = self._bits(sequence[2])  # a vector has no padding between its elements
            return (0, bits // 8, sequence[2]) if bits and bits % 8 == 0 else None
        body = self._definitions[type].removeprefix("type ") if type.startswith("%") else type
        if index is None or not body.startswith(("{", "<{")) or not (measured := self.measured(type)):
            return None
        return measured[1][index], 0, items(body[1:-1] if body.startswith("<") else body)[index]

    def _bits(self, type: str) -> int | None:
        """Of a number, a pointer, or a vector of them."""
        lanes, element = lanes_of(type)
        bits = number_bits(element) if (space := space_of(element)) is None else self.pointer_bits(space)[0]
        return bits and lanes * bits

    def _measured(self, type: str) -> tuple[int, tuple[int, ...]] | None:
        needed, pending = set[str](), [type]
        while pending:
            names = {*filter(None, _NAMED_TYPE.findall(pending.pop()))} - needed
            needed |= names
            pending += (self._definitions[name] for name in names)
        in_order = sorted(needed, key=lambda name: (len(name), name))  # the numbers of unnamed types must rise
        definitions = "".join(f"{name} = {self._definitions[name]}\n" for name in in_order)
        return self._measure(self._data_layout, definitions, type) if self._measure else None
