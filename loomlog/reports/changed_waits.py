"""The waits that came and went between two graphs. The rules say which those are, once the accesses are paired."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from loomlog.backend.analysis import Rules
from loomlog.backend.analysis.interface import program_path
from loomlog.datalog.engine import Engine
from loomlog.datalog.parse_cache import parse_lazily
from loomlog.files import read_source
from loomlog.reports.data import OrderedAccess
from loomlog.reports.pairing import paired

Side = Literal["old", "new"]


class End(NamedTuple):
    access: OrderedAccess
    is_paired: bool

    def as_json(self) -> dict[str, object]:
        named = {key: value for key, value in self.access.items() if key in ("line", "kind", "root")}
        return {**named, "paired": self.is_paired}


class Wait(NamedTuple):
    """`loop` is the line of the loop, if `earlier` is in an earlier iteration of one."""

    access: End
    earlier: End
    loop: int | None

    def as_json(self) -> dict[str, object]:
        ends: dict[str, object] = {"access": self.access.as_json(), "earlier": self.earlier.as_json()}
        return ends if self.loop is None else {**ends, "loop": self.loop}


class ChangedWaits(NamedTuple):
    """Each has the lines and names of the side that has it."""

    removed: list[Wait]
    added: list[Wait]

    def as_json(self) -> dict[str, object]:
        return {key: [wait.as_json() for wait in waits] for key, waits in self._asdict().items()}


class WaitComparer:
    def __init__(self, rules: Rules) -> None:
        self._folder = rules.folder

    @cached_property
    def _engine(self) -> Engine:
        program = parse_lazily(read_source(program_path(self._folder, "reports/changed_waits")))
        return Engine(program, ["changed"], optimize=False)

    def changes(self, old: Sequence[OrderedAccess], new: Sequence[OrderedAccess]) -> ChangedWaits:
        counterparts = paired(old, new)
        shared = set(counterparts.values())
        numbers = [counterparts.get(position, len(old) + position) for position in range(len(new))]
        before, after = set(_rows(old, range(len(old)))), set(_rows(new, numbers))
        if before == after:
            return ChangedWaits([], [])
        facts = [*(("old", *row) for row in before), *(("new", *row) for row in after)]
        changed = self._engine.run({"wait": facts})["changed"]

        def listed(side: Side, accesses: Sequence[OrderedAccess], numbers: Sequence[int]) -> list[Wait]:
            positions: dict[object, int] = {number: position for position, number in enumerate(numbers)}
            ends = [End(access, number in shared) for access, number in zip(accesses, numbers, strict=True)]
            rows = sorted((positions[a], positions[b], int(depth)) for at, a, b, depth in changed if at == side)
            return [
                Wait(ends[access], ends[earlier], accesses[access]["loops"][depth - 1]["line"] if depth else None)
                for access, earlier, depth in rows
            ]

        return ChangedWaits(listed("old", old, range(len(old))), listed("new", new, numbers))


def _rows(accesses: Sequence[OrderedAccess], numbers: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    for number, access in zip(numbers, accesses, strict=True):
        for depth, waits in enumerate([access["waits_for"], *(loop["waits_for"] for loop in access["loops"])]):
            yield from ((number, numbers[earlier], depth) for earlier in waits)
