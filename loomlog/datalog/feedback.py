"""What the `datalog` command tells people besides results: warnings, progress and the profile."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from loomlog.datalog.execution.database import Cost, Progress
from loomlog.datalog.syntax import Program
from loomlog.diagnostics import Diagnostic, Label, counted

if TYPE_CHECKING:
    from rich.status import Status

_QUIET_SECONDS = 1.0


def empty_relations(program: Program, excused: Iterable[str] = ()) -> Iterator[Diagnostic]:
    filled = {*excused, *program.named_by("input"), *(rule.head.relation for rule in program.rules)}
    for rule in program.rules:
        for atom in rule.atoms:
            if atom.relation not in filled:
                filled.add(atom.relation)
                message = f"`{atom.relation}` is always empty: it has no rule, no fact and no `.input`"
                yield Diagnostic("warning", "datalog-empty", message, [Label(atom.span)])


def profile_table(costs: Sequence[Cost]) -> str:
    from loomlog.render import plain

    rows = [
        (f"{cost.seconds:.3f}", f"{cost.rows:,}", cost.relation, plain(str(cost.span)))
        for cost in sorted(costs, key=lambda cost: -cost.seconds)
    ]
    rows.insert(0, ("seconds", "new tuples", "relation", "rule"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(f"{a:>{widths[0]}}  {b:>{widths[1]}}  {c:{widths[2]}}  {d}\n" for a, b, c, d in rows)


class ProgressLine:
    """Appears on a terminal once a run has taken a while, and is gone when it ends."""

    def __init__(self) -> None:
        self._started, self._stack = time.monotonic(), ExitStack()
        self._status: Status | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def show(self, progress: Progress) -> None:
        elapsed = time.monotonic() - self._started
        if elapsed < _QUIET_SECONDS or not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.text import Text

        from loomlog.render import plain

        rounds = f", iteration {progress.rounds:,}" * (progress.rounds > 1)
        place = plain(str(progress.span))
        text = Text(f"{elapsed:.0f} s: {progress.relation} has {counted(progress.rows, 'tuple')}{rounds} ({place})")
        if not self._status:
            self._status = self._stack.enter_context(Console(stderr=True).status(text))
        self._status.update(text)
