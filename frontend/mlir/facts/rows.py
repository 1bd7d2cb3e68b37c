"""What the observers have in common."""

from typing import Protocol

from xdsl.ir import Block, Operation, SSAValue

Node = Operation | Block | SSAValue
Cell = Node | int | float | str


class Add(Protocol):
    def __call__(self, relation: str, /, *cells: Cell) -> None: ...
