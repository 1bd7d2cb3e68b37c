"""Chooses where the work runs, shows its progress, and puts its outcomes back in order."""

import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager

from loomlog.batch.items import Item
from loomlog.batch.tasks import Job, Result, Task, attempt
from loomlog.diagnostics import Diagnostic
from loomlog.inputs import Settings


def run(
    job: Job[Result], items: Sequence[Item], settings: Settings, jobs: int = 1, scheduler: str | None = None
) -> list[Result | Diagnostic]:
    """`job(item, settings)` for each item, or why that failed. The job and its result must pickle.

    `jobs` is a number of processes, or 0 for one on each processor. `scheduler` is the address of a Dask cluster.
    """
    outcomes: dict[int, Result | Diagnostic] = {}
    with _progress(len(items)) as advance, closing(_finished(job, items, settings, jobs, scheduler)) as finished:
        for position, outcome in finished:
            outcomes[position] = outcome
            advance()
    return [outcomes[position] for position in range(len(items))]


def _finished(
    job: Job[Result], items: Sequence[Item], settings: Settings, jobs: int, scheduler: str | None
) -> Generator[tuple[int, Result | Diagnostic], None, None]:
    jobs = min(jobs or os.cpu_count() or 1, len(items))
    if scheduler:
        from loomlog.batch import cluster

        yield from cluster.finished(Task.of(job, settings), items, scheduler)
    elif jobs > 1:
        from loomlog.batch import processes

        yield from processes.finished(Task.of(job, settings), items, jobs)
    else:
        yield from enumerate(attempt(lambda item: job(item.loaded(), settings), item) for item in items)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    if total < 2 or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (BarColumn(), MofNCompleteColumn(), "files", TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        files = bar.add_task("", total=total)
        yield lambda: bar.advance(files)
