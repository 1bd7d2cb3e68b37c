"""What the translator knows about a function of `subset`."""

from collections.abc import Callable
from typing import Any, Literal

Kind = Literal["native", "inline", "external", "intrinsic"]
C_WORDS, C_DOUBLES = 18, 8  # what `call_c` passes; more doubles than this would not be in registers


class Int32(int):
    """What a C function returns as an `int`."""


class Routine:
    """`kind` is the name of its decorator."""

    def __init__(self, function: Callable[..., Any], kind: Kind) -> None:
        self.function, self.kind = function, kind
        self.symbol = function.__name__ if kind == "external" else f"{function.__module__}.{function.__name__}"
        self.has_result = function.__annotations__.get("return") is not None
        self.result: type[int] = function.__annotations__["return"] if self.has_result else int
