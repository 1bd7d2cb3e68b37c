"""What one run of a program found."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from loomlog.backend.analysis.interface import missing_output
from loomlog.datalog.syntax import Program, Row
from loomlog.frontend.subject import Observations


class Conclusions(Mapping[str, list[Any]]):
    """The rows of each output, in text order, as tuples of ops, blocks, values, numbers and symbols.

    To read an output that the program lacks is an error, by `get` too.
    """

    def __init__(
        self,
        program: Program,
        rows: Mapping[str, list[Row]],
        holds_nodes: Mapping[str, list[bool]],
        observed: Observations,
    ) -> None:
        self._program, self._rows, self._holds_nodes, self.observed = program, rows, holds_nodes, observed
        self._decoded: dict[str, list[Any]] = {}

    def __getitem__(self, name: str) -> list[Any]:
        if name not in self._decoded:
            self._decoded[name] = self._decode(name)
        return self._decoded[name]

    def grouped(self, name: str, columns: int = 1) -> dict[Any, list[Any]]:
        """The rest of each row, by its first column, or by a tuple of several. Any other key has no rows."""
        groups = defaultdict(list)
        for row in self[name]:
            groups[row[0] if columns == 1 else row[:columns]].append(row[columns:])
        return groups

    def numbered(self, name: str) -> list[Row]:
        """The rows in any order, with the numbers that `observed` has for nodes."""
        if name not in self._rows:
            raise missing_output(self._program, name)
        return self._rows[name]

    def _decode(self, name: str) -> list[Any]:
        columns = zip(zip(*sorted(self.numbered(name)), strict=True), self._holds_nodes[name], strict=False)
        decoded = [self._nodes_of(cells) if is_node else cells for cells, is_node in columns]
        return list(zip(*decoded, strict=True))

    def _nodes_of(self, numbers: Sequence[Any]) -> list[Any]:
        """The values that a work-item computes are numbered after all nodes, and stay numbers."""
        nodes, count = self.observed.nodes, len(self.observed.nodes)
        return [nodes[number] if number < count else number for number in numbers]

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
