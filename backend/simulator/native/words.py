"""Python's side of native memory: blocks that live as long as a run, and payloads as 64-bit words."""

import ctypes
from array import array
from collections.abc import Iterable
from itertools import count
from typing import TypeVar

from loomlog.backend.invocation.scalars import Number, Scalar
from loomlog.backend.simulator.native.runtime.state import size_of
from loomlog.datalog.machine.pointers import Struct, Words

S = TypeVar("S", bound=Struct)

WORD_BITS = 64
_WORD = (1 << WORD_BITS) - 1


def address_of(data: bytearray) -> int:
    """It holds until `data` changes its length."""
    return ctypes.addressof((ctypes.c_char * 0).from_buffer(data))


def words_at(address: int, length: int) -> "ctypes.Array[ctypes.c_uint64]":
    return (ctypes.c_uint64 * length).from_address(address)


def filled(record: S, **fields: int) -> S:
    for name, value in fields.items():
        setattr(record, name, value)
    return record


class Blocks:
    def __init__(self) -> None:
        self._kept: list[object] = []

    def zeroed(self, size: int) -> int:
        self._kept.append(data := bytearray(size))
        return address_of(data)

    def new(self, record: type[S], **fields: int) -> S:
        return filled(record(self.zeroed(size_of(record))), **fields)

    def words(self, numbers: Iterable[int]) -> Words:
        self._kept.append(data := array("Q", [number & _WORD for number in numbers]))
        return Words(data.buffer_info()[0])


class Payloads:
    """A payload is its bits, if they fit in a word. A wider one stays here, and its token has a handle."""

    def __init__(self) -> None:
        self._wide: dict[int, Number] = {}
        self._handles = count()

    def word(self, type: Scalar, payload: Number) -> int:
        if type.bits <= WORD_BITS:
            return type.to_bits(payload)
        self._wide[handle := next(self._handles)] = payload
        return handle

    def payload(self, type: Scalar, word: int) -> Number:
        return type.from_bits(word & _WORD) if type.bits <= WORD_BITS else self._wide[word]

    @property
    def handles(self) -> list[int]:
        return [*self._wide]

    def __len__(self) -> int:
        return len(self._wide)

    def keep_only(self, handles: Iterable[int]) -> None:
        self._wide = {handle: self._wide[handle] for handle in handles}
