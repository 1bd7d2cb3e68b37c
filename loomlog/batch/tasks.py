"""A job as a worker gets it, and what becomes of its failures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from loomlog.backend.analysis import BUNDLED, EngineName, Rules
from loomlog.backend.analysis.folder import rule_files
from loomlog.batch.items import Item
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.files import read_bytes, refuse_unreadable, system_failure, write_files
from loomlog.inputs import Settings
from loomlog.version import __version__

Result = TypeVar("Result")
Job = Callable[[Item, Settings], Result]
RuleFiles = tuple[tuple[str, bytes], ...]


@dataclass(frozen=True)
class _Several(Diagnostic):
    """The first of the errors that stopped one job."""

    together: Sequence[Diagnostic] = ()  # all of them


def outcome_of(error: LoomlogError) -> Diagnostic:
    return _Several(**vars(error.diagnostic), together=error.diagnostics) if error.others else error.diagnostic


def diagnostics_of(outcome: Diagnostic) -> list[Diagnostic]:
    """All that a job failed with."""
    return [*outcome.together] if isinstance(outcome, _Several) else [outcome]


def attempt(work: Callable[[Item], Result], item: Item) -> Result | Diagnostic:
    """Whatever goes wrong, it costs only this item."""
    try:
        return work(item)
    except LoomlogError as error:
        return outcome_of(error)
    except MemoryError:
        return Diagnostic("error", "limit", f"out of memory on {item.path}")
    except RecursionError:
        return Diagnostic("error", "limit", f"{item.path} is nested too deeply")
    except OSError as error:
        return system_failure(error).diagnostic
    except Exception as error:
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        note = f"this is a bug in loomlog, at {frame.filename}:{frame.lineno}"
        return Diagnostic("error", "internal", f"{error!r} on {item.path}", notes=[note])


def lost(item: Item, how: str) -> Diagnostic:
    return Diagnostic("error", "worker", f"the worker that had {item.path} {how}")


@dataclass(frozen=True)
class Task(Generic[Result]):
    """A job with its settings, and with the text of the rules if they are not the bundled ones."""

    job: Job[Result]
    flags: dict[str, Any]
    engine: EngineName
    rule_files: RuleFiles | None
    version: str

    @classmethod
    def of(cls, job: Job[Result], settings: Settings) -> "Task[Result]":
        flags = {field.name: getattr(settings, field.name) for field in fields(settings) if field.name != "rules"}
        folder, files = settings.rules.folder, None
        if folder != BUNDLED:
            paths = sorted(map(Path, rule_files(folder, refuse_unreadable)))
            files = tuple((str(path.relative_to(folder)), read_bytes(path)) for path in paths)
        return cls(job, flags, settings.rules.engine, files, __version__)

    def __call__(self, item: Item) -> Result | Diagnostic:
        return attempt(self._run, item)

    def _run(self, item: Item) -> Result:
        if self.version != __version__:
            raise LoomlogError("worker", f"the worker that had {item.path} runs loomlog {__version__}")
        rules, _ = _unpacked(self.rule_files, self.engine)
        return self.job(item, Settings(rules, **self.flags))


@lru_cache(maxsize=4)
def _unpacked(files: RuleFiles | None, engine: EngineName) -> tuple[Rules, object]:
    """The second result keeps the folder on disk for as long as the first is cached."""
    if files is None:
        return Rules(BUNDLED, engine), None
    import tempfile

    folder = tempfile.TemporaryDirectory(prefix="loomlog-rules-")
    write_files({Path(folder.name, name): data for name, data in files}, make_folders=True)
    return Rules(Path(folder.name), engine), folder
