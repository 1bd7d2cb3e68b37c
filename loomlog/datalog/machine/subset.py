"""The subset of Python in which `runtime` is written, and which `translator` turns into machine code.

Every value is a 64-bit word that wraps. Comparisons are signed; `>>`, `//` and `%` are unsigned. A pointer is a word
with a type, and adding to it counts bytes. There is no `None`, exception or container: only variables, `if`, `while`,
`for` over a `range`, calls, and what is defined here. Python can call a native function, and use the pointer types.
"""

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar, cast

from loomlog.datalog.machine import library

F = TypeVar("F", bound=Callable[..., Any])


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


class Field:
    def __init__(self, position: int, type: type[int]) -> None:
        self.position, self.type = position, type

    def __get__(self, struct: int | None, owner: type) -> "int | Field":
        return self if struct is None else self.type(ctypes.c_int64.from_address(struct + 8 * self.position).value)

    def __set__(self, struct: int, value: int) -> None:
        ctypes.c_int64.from_address(struct + 8 * self.position).value = value


class Struct(Pointer):
    """A pointer to one word for each annotation of the subclass."""

    def __init_subclass__(cls) -> None:
        for position, (name, type) in enumerate(cls.__annotations__.items()):
            setattr(cls, name, Field(position, type))


class Int32(int):
    """What a C function returns as an `int`."""


class Routine:
    """`kind` is the name of its decorator."""

    def __init__(self, function: Callable[..., Any], kind: str) -> None:
        self.function, self.kind = function, kind
        module = function.__module__.rpartition(".")[2]
        self.symbol = function.__name__ if kind == "external" else f"{module}.{function.__name__}"
        self.result: type[int] = function.__annotations__["return"] or int

    def __call__(self, *arguments: int) -> int:
        return self.result(library.function(self.symbol, len(arguments))(*arguments))


def native(function: F) -> F:
    """Compiled once, with the rest of its module, when something first needs it."""
    return cast(F, Routine(function, "native"))


def inline(function: F) -> F:
    """Copied into each native caller."""
    return cast(F, Routine(function, "inline"))


def external(function: F) -> F:
    """A function of the C library."""
    return cast(F, Routine(function, "external"))


def intrinsic(function: F) -> F:
    """Something that the translator writes itself."""
    return cast(F, Routine(function, "intrinsic"))


@intrinsic
def below(a: int, b: int) -> int:
    """`a < b`, unsigned."""


@intrinsic
def leading_zeros(word: int) -> int:
    """Of all 64 bits."""


@intrinsic
def trailing_zeros(word: int) -> int:
    """Of a word that is not 0."""


@intrinsic
def prefetch(address: int) -> None:
    """Starts to bring memory into the cache. Any address is safe."""


@intrinsic
def scratch(words: int) -> Words:
    """A constant number of words on the stack."""


@intrinsic
def fetch_and_add(address: int, step: int) -> int:
    """Atomic."""


@intrinsic
def address_of(function: Callable[..., Any]) -> int:
    """Of a native function."""


@intrinsic
def call(address: int, *arguments: int) -> int:
    """Calls the function at `address`."""


@intrinsic
def read_float(text: int, end: Words) -> int:
    """The bits of what `strtod` reads."""


@intrinsic
def write_float(text: int, size: int, style: int, bits: int) -> int:
    """As `strfromd`."""
