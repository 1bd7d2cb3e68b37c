"""How far the work is, for a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from loomlog.diagnostics import counted


class Progress:
    """Shows nothing."""

    def advance(self) -> None:
        pass

    def note_reused(self, count: int) -> None:
        """So many are done, by results of an earlier run."""


class _Bar(Progress):
    def __init__(self, total: int) -> None:
        from rich import console, progress

        columns = (progress.BarColumn(), progress.MofNCompleteColumn(), "files{task.description}")
        terminal = console.Console(stderr=True)
        self.display = progress.Progress(
            *columns, progress.TimeRemainingColumn(), console=terminal, transient=True, redirect_stdout=False
        )
        self.reused, self._files = 0, self.display.add_task("", total=total)

    def advance(self) -> None:
        self.display.advance(self._files)

    def note_reused(self, count: int) -> None:
        if count:  # the reset keeps their speed out of the time that is left
            self.reused = count
            self.display.reset(self._files, completed=count, description=f", {count:,} reused")


@contextmanager
def shown_progress(total: int) -> Iterator[Progress]:
    if total < 2 or not sys.stderr.isatty():
        yield Progress()
        return
    bar = _Bar(total)
    with bar.display:
        yield bar
    if bar.reused:
        print(f"reused the earlier results for {bar.reused:,} of {counted(total, 'file')}", file=sys.stderr)
