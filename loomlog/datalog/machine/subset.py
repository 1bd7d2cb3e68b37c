"""The subset of Python in which `runtime` is written, and which `translator` turns into machine code.

A routine has variables, `if`, `while`, `for` over a `range`, calls by position, arithmetic, `min`, `max`, `abs`, `ord`,
the types of `pointers`, and what is defined here. `and`, `or` and `not` are only for conditions. The step of a `range`
is a constant or `abs(...)`, so that the loop's direction is known. Anything else is a `SyntaxError` at its line.

What is accepted means what it does in Python, except that:

- Every value is a 64-bit word that wraps. Comparisons are signed; `>>`, `//` and `%` are unsigned.
- The counter of a `range` is such a word too, so the first value past its end must fit.
- Nothing raises. A divisor or a step must not be 0, and a shift must be by 0 to 63 bits.
- A pointer is a word with a type, and adding to it counts bytes. A parameter, result or field has the type of its
  annotation, and a variable that of its first value. Only a cast turns one pointer type into another.
- A global is a constant, which is read when the routine is translated.

Python can call a native function, and use the pointer types.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from loomlog.datalog.machine import library
from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.routines import Routine

F = TypeVar("F", bound=Callable[..., Any])


class _Callable(Routine):
    def __call__(self, *arguments: int) -> int:
        return self.result(library.function(self.symbol, len(arguments))(*arguments))


def native(function: F) -> F:
    """Compiled once, with the rest of its module, when something first needs it."""
    return cast(F, _Callable(function, "native"))


def inline(function: F) -> F:
    """Copied into each native caller."""
    return cast(F, _Callable(function, "inline"))


def external(function: F) -> F:
    """A function of the C library."""
    return cast(F, _Callable(function, "external"))


def intrinsic(function: F) -> F:
    """Something that the translator writes itself."""
    return cast(F, _Callable(function, "intrinsic"))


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
    """A constant number of words on the stack. In a loop, they are the same ones each time."""


@intrinsic
def fetch_and_add(address: int, step: int) -> int:
    """Atomic, and no access to memory moves past it. Returns the word that was there."""


@intrinsic
def compare_and_swap(address: int, expected: int, word: int) -> int:
    """Likewise. Stores the word only if the one that was there is as expected."""


@intrinsic
def load_acquire(address: int) -> int:
    """Atomic, and no later access moves before it."""


@intrinsic
def store_release(address: int, word: int) -> None:
    """Atomic, and no earlier access moves after it."""


@intrinsic
def address_of(function: Callable[..., Any]) -> int:
    """Of a native function."""


@intrinsic
def call(address: int, *arguments: int) -> int:
    """Calls the function at `address`."""


@intrinsic
def call_c(address: int, words: Words, doubles: Words) -> int:
    """Calls a C function that takes some of `C_WORDS` words and `C_DOUBLES` doubles, mixed in any way.

    If it returns a double, that replaces the first of the doubles.
    """


@intrinsic
def read_float(text: int, end: Words) -> int:
    """The bits of what `strtod` reads."""


@intrinsic
def write_float(text: int, size: int, style: int, bits: int) -> int:
    """As `strfromd`."""


# A double is the word with its bits, and a single the word with its bits in the low half.


@intrinsic
def add_doubles(a: int, b: int) -> int: ...
@intrinsic
def subtract_doubles(a: int, b: int) -> int: ...
@intrinsic
def multiply_doubles(a: int, b: int) -> int: ...
@intrinsic
def divide_doubles(a: int, b: int) -> int: ...
@intrinsic
def double_of_single(single: int) -> int: ...
@intrinsic
def single_of_double(double: int) -> int: ...
@intrinsic
def double_of_integer(integer: int) -> int: ...


@intrinsic
def integer_of_double(double: int) -> int:
    """Rounds towards zero. The result must fit."""


@intrinsic
def call_on_doubles(address: int, a: int, b: int, c: int) -> int:
    """Calls the C function at `address`, which takes up to three."""


@intrinsic
def call_on_singles(address: int, a: int, b: int, c: int) -> int:
    """Likewise."""
