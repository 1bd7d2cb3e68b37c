"""Chooses which work to do and where, and puts its outcomes back in order."""

import os
from collections.abc import Generator, Sequence
from contextlib import closing

from loomlog.batch.items import Item
from loomlog.batch.progress import Progress, shown_progress
from loomlog.batch.tasks import Job, Result, Task, attempt
from loomlog.diagnostics import Diagnostic
from loomlog.inputs import Settings


def run(
    job: Job[Result],
    items: Sequence[Item],
    settings: Settings,
    jobs: int = 1,
    scheduler: str | None = None,
    *,
    reuse: bool = False,
) -> list[Result | Diagnostic]:
    """`job(item, settings)` for each item, or why that failed. The job and its result must pickle.

    `jobs` is a number of processes, or 0 for one on each processor. `scheduler` is the address of a Dask cluster.
    With `reuse`, results are kept on disk. The job may then learn of the machine only by `dependencies.lookup`.
    """
    outcomes: dict[int, Result | Diagnostic] = {}
    # One file would pay too much for the key, and nothing is known of Soufflé or of a cluster's machines.
    reuse &= len(items) > 1 and settings.rules.engine == "native" and not scheduler
    with shown_progress(len(items)) as progress:
        if reuse:
            work = _reusing(job, items, settings, jobs, progress)
        else:
            work = _finished(job, items, settings, jobs, scheduler)
        with closing(work):
            for position, outcome in work:
                outcomes[position] = outcome
                progress.advance()
    return [outcomes[position] for position in range(len(items))]


def _reusing(
    job: Job[Result], items: Sequence[Item], settings: Settings, jobs: int, progress: Progress
) -> Generator[tuple[int, Result | Diagnostic], None, None]:
    from loomlog.batch.results import Results

    with closing(Results(job, settings)) as results:
        missing = []
        for position, item in enumerate(items):
            if entry := results.earlier(item):
                yield position, entry.outcome
            else:
                missing.append(position)
        progress.note_reused(len(items) - len(missing))
        with closing(_finished(results.job, [items[position] for position in missing], settings, jobs, None)) as work:
            for number, recorded in work:
                if isinstance(recorded, Diagnostic):
                    yield missing[number], recorded
                else:
                    results.keep(recorded)
                    yield missing[number], recorded.entry.outcome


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
