"""What is known about how the kernels of an input are launched, as facts beside those that the input states."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from loomlog.diagnostics import Span
from loomlog.frontend.subject import Frames, Language, Row, Subject

Shape = tuple[int, int, int]

MOST_WORK_ITEMS = 1024


def block_shape(sizes: Sequence[int]) -> Shape:
    """Raises `ValueError` unless a workgroup can have these sizes."""
    if not (1 <= len(sizes) <= 3 and min(sizes) > 0):
        raise ValueError("a workgroup has one to three positive sizes")
    x, y, z = (*sizes, 1, 1)[:3]
    if x * y * z > MOST_WORK_ITEMS:
        raise ValueError(f"a workgroup has at most {MOST_WORK_ITEMS:,} work-items, not {x * y * z:,}")
    return x, y, z


def argument_bits(value: int) -> int:
    """As the rules hold 64 bits, which is with a sign. Raises `ValueError` if there are more."""
    if not -(2**63) <= value < 2**64:
        raise ValueError(f"{value} does not fit in 64 bits")
    return (value + 2**63) % 2**64 - 2**63


class _Observed(NamedTuple):
    rows: Mapping[str, list[Row]]
    nodes: Sequence[Any]


class Launched(NamedTuple):
    """A subject of any language. Each of `blocks` is under the name of whoever gave it."""

    subject: Subject
    arguments: Mapping[int, int]
    blocks: Mapping[str, Shape]
    argument_names: Mapping[int, str]
    planned: Mapping[str, Shape] = {}  # the block of each kernel that `--offload` made

    @property
    def language(self) -> Language:
        return self.subject.language

    def observe(self, wanted: Container[str]) -> _Observed:
        observed = self.subject.observe(wanted)
        rows = defaultdict(list, observed.rows)
        rows["given_argument"] = [(position, argument_bits(value)) for position, value in self.arguments.items()]
        rows["given_block"] = [(source, *shape) for source, shape in self.blocks.items()]
        rows["planned_block"] = [(name, *shape) for name, shape in self.planned.items()]
        rows["launch_argument_name"] = [*self.argument_names.items()]
        return _Observed(rows, observed.nodes)

    def span(self, node: Any) -> Span | None:
        return self.subject.span(node)

    def frames(self, node: Any) -> Frames:
        return self.subject.frames(node)
