"""The words for what keeps a loop in order. The remarks of `-O` and `why` share them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mention:
    """A part of the input, as the templates name it."""

    name: str | None
    line: int

    def __str__(self) -> str:
        return self.name or "a value"

    @property
    def if_named(self) -> str:
        """To follow a noun."""
        return f" {self.name}" if self.name else ""


OBSTACLES = {  # by the reasons of `rules/analysis/dependence/obstacles.dl`
    "no root": "{first} has no root, so it may address anything",
    "private": "{first} is allocated in the loop, at line {first.line}, and all iterations share one storage for it",
    "arguments": "{first} and {second} may be bound to the same storage",
    "globals": "{first} and {second} are globals that are only declared here, and may be one",
    "shape": "the dependence test has no form for these addresses as offsets into one array",
    "loaded": "the subscript{first.if_named} is loaded at line {second.line}",
    "indirect": "an address depends on {second}, which is loaded at line {second.line}",
    "overflow": "{first} at line {first.line} may overflow, which hides the row and the column of an address",
    "stride": "{first} at line {first.line} has the stride {second}, which is not known to be large enough",
    "nonlinear": "an address depends on {first} at line {first.line}, which is not linear in the loop counters",
    "irregular": "an address depends on {first} at line {first.line}, which changes by no known constant step",
    "offset": "the distance between the addresses depends on {first} at line {first.line}",
    "same": "the two addresses are the same",
    "stationary": "neither address advances with the loop",
    "wraps": "{first} at line {first.line} is narrow, and may wrap round",
    "distance": "the subscripts meet {distance} apart",
    "subscripts": "nothing in the subscripts keeps the two accesses apart",
}
UNEXAMINED = {
    "atomic": "it has an atomic access or a fence",
    "volatile": "it has a volatile access",
    "unknown": "it has an op that may touch any memory",
    "parallel": "it has a parallel region",
    "size": "it has too many accesses to compare them in pairs",
}
