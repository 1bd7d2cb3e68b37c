"""What the rules can be asked about, whatever its language."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from loomlog.diagnostics import Frame, Span

Language = Literal["mlir", "llvm", "asm"]
Row = tuple[int | float | str, ...]
Frames = tuple[Frame, ...]  # an op's own line, and then each call that it was inlined at

MOST_FRAMES = 256


class Origin(NamedTuple):
    """The line of Triton, HIP or OpenCL that debug information names."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def origin_of(frames: Frames) -> Origin | None:
    return Origin(frames[0].file, frames[0].line, frames[0].column) if frames and frames[0].line else None


class Observations(Protocol):
    @property
    def rows(self) -> Mapping[str, list[Row]]:
        """The input relations of `rules/schema`. One without rows is an empty list."""

    @property
    def nodes(self) -> Sequence[Any]:
        """The op, block or value that each number in a row stands for."""


class Subject(Protocol):
    @property
    def language(self) -> Language: ...

    def observe(self, wanted: Container[str]) -> Observations:
        """Relations outside `wanted` may be left empty, but the numbering is always the same."""

    def span(self, node: Any) -> Span | None:
        """Where an op or value is in the input's text."""

    def frames(self, node: Any) -> Frames: ...
