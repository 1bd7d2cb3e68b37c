"""The sizes of types and the offsets of their parts, in AMDGPU's data layout."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from loomlog.frontend.llvm.words import items

_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128}
_POINTER_BITS = {2: 32, 3: 32, 5: 32, 6: 32, 7: 160, 8: 128, 9: 192}
_OFFSET_BITS = {2: 32, 3: 32, 5: 32, 6: 32, 7: 32, 8: 48, 9: 32}
_SEQUENCE = re.compile(r"[<\[](\d+) x (.*)[>\]]", re.DOTALL)


class Size(NamedTuple):
    stored: int
    alignment: int

    @property
    def stride(self) -> int:
        return _aligned(self.stored, self.alignment)


def _aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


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
    """The width at which an integer, or the offset of a pointer, wraps round."""
    if type.startswith("ptr"):
        return _OFFSET_BITS.get(space_of(type) or 0, 64)
    return int(type[1:]) if re.fullmatch(r"i\d+", type) else None


@cache
def number_bits(type: str) -> int | None:
    return None if type.startswith("ptr") else _FLOAT_BITS.get(type) or integer_bits(type)


class Layout:
    def __init__(self, definitions: Mapping[str, str]) -> None:
        self._definitions = definitions
        self.size = cache(self._size)

    def _size(self, type: str) -> Size | None:
        lanes, element = lanes_of(type)
        space = space_of(element)
        if bits := number_bits(element) if space is None else _POINTER_BITS.get(space, 64):
            stored = (lanes * bits + 7) // 8
            natural = 1 << (stored - 1).bit_length()
            return Size(stored, min(natural, 8) if type.startswith("i") else natural)
        if array := _SEQUENCE.fullmatch(type):
            inner = self.size(array[2])
            return Size(int(array[1]) * inner.stride, inner.alignment) if inner else None
        if (members := self._members(type)) is None:
            return None
        alignment = max((size.alignment for _, _, size in members), default=1)
        return Size(_aligned(members[-1][0] + members[-1][2].stride, alignment) if members else 0, alignment)

    def _members(self, type: str) -> list[tuple[int, str, Size]] | None:
        """The offset, type and size of each member of a struct."""
        body = self._definitions[type].removeprefix("type ") if type.startswith("%") else type
        is_packed = body.startswith("<{")
        if not is_packed and not body.startswith("{"):
            return None
        members, offset = [], 0
        for member in items(body[1:-1] if is_packed else body):
            if not (size := self.size(member)):
                return None
            size = Size(size.stride, 1) if is_packed else size
            offset = _aligned(offset, size.alignment)
            members.append((offset, member, size))
            offset += size.stride
        return members

    def step_into(self, type: str, index: int | None) -> tuple[int, int, str] | None:
        """What an index of `getelementptr` adds: a fixed offset and a stride. Then the type that it reaches."""
        if sequence := _SEQUENCE.fullmatch(type):
            size = self.size(sequence[2])
            return (0, size.stride, sequence[2]) if size else None
        members = self._members(type)
        return (members[index][0], 0, members[index][1]) if members and index is not None else None
