"""The typed pointers of `subset`. Python can read and write through them too."""

import ctypes
from typing import Any, ClassVar


class Pointer(int):
    pass


class Array(Pointer):
    element: Any

    def __getitem__(self, position: int) -> int:
        return int(self.element.from_address(self + position * ctypes.sizeof(self.element)).value)

    def __setitem__(self, position: int, value: int) -> None:
        self.element.from_address(self + position * ctypes.sizeof(self.element)).value = value


class Words(Array):
    element = ctypes.c_int64


class Halves(Array):
    element = ctypes.c_int32


class Bytes(Array):
    element = ctypes.c_uint8


class Pair(Pointer):
    """As the result of a native function that only C calls: two words, which it returns as a struct."""


class Field:
    def __init__(self, position: int, type: type[int]) -> None:
        self.position, self.type = position, type

    def __get__(self, struct: int | None, owner: type) -> "int | Field":
        return self if struct is None else self.type(ctypes.c_int64.from_address(struct + 8 * self.position).value)

    def __set__(self, struct: int, value: int) -> None:
        ctypes.c_int64.from_address(struct + 8 * self.position).value = value


class Struct(Pointer):
    """A pointer to one word for each annotation of the subclass."""

    positions: ClassVar[dict[str, int]]

    def __init_subclass__(cls) -> None:
        cls.positions = {name: position for position, name in enumerate(cls.__annotations__)}
        for position, (name, type) in enumerate(cls.__annotations__.items()):
            setattr(cls, name, Field(position, type))
