"""The results of earlier runs, each under a digest of all that it was made from."""

import io
import os
import pickle
import re
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128

from loomlog import backend, dependencies, frontend, rules
from loomlog.batch.items import Item
from loomlog.batch.tasks import Job, Task, outcome_of
from loomlog.datalog.machine import cache
from loomlog.diagnostics import Diagnostic, LoomlogError, Source
from loomlog.files import STANDARD_STREAM, Clash
from loomlog.inputs import Settings

_SECTION = "results"
_MOST_ENTRIES = 32_768
_MOST_BYTES = 256 << 20
_MOST_BYTES_OF_ONE = 16 << 20
_LIBRARIES = ("llvmlite", "xdsl", "pcpp", "pyelftools", "pyyaml", "msgpack", "networkx")
_VARIABLES = ("LOOM_INDEX_WIDTH",)
_CODE_SUFFIXES = (".py", ".ll", ".dl", ".facts", ".txt")
_INCLUDE = re.compile(rb'(?:\.|#[ \t]*)include\s*["<]([^"<>\n]*)')


class Entry(NamedTuple):
    """`lookups` are what the job asked of the machine, each with a digest of the answer."""

    outcome: Any
    lookups: list[tuple[dependencies.Lookup, str]]


class Recorded(NamedTuple):
    """`item` is a digest of the bytes that the job really had. It is None if the result must not be kept."""

    entry: Entry
    item: str | None


class Results:
    """Of one job under one set of settings. `job` is that job, in the form whose outcomes `keep` takes."""

    def __init__(self, job: Job[Any], settings: Settings) -> None:
        self.job: Job[Recorded] = partial(_recording, job)
        machine = (os.uname().machine, sys.version, [*map(version, _LIBRARIES)], [*map(os.environ.get, _VARIABLES)])
        places = (os.path.realpath(os.curdir), str(settings.rules.folder))
        task = Task.of(job, settings)
        self._context = _digest((_digest_of_code(), machine, places, task))
        self._knows_rules = _is_self_contained(dict(task.rule_files or ()))
        self._has_grown = False

    def earlier(self, item: Item) -> Entry | None:
        if not _can_be_read_twice(item):
            return None
        try:
            if (stored := cache.fetch(self._key(_digest(item.loaded())), _SECTION)) is None:
                return None
            entry: Entry = pickle.loads(zlib.decompress(stored))
            holds = all(_digest(ask(*given, **dict(named))) == answer for (ask, given, named), answer in entry.lookups)
        except (Clash, OSError, MemoryError):  # the job will meet it too, and report it
            return None
        return entry if holds else None

    def keep(self, recorded: Recorded) -> None:
        if not (recorded.item and self._knows_rules):
            return
        if len(stored := zlib.compress(pickle.dumps(recorded.entry), 1)) <= _MOST_BYTES_OF_ONE:
            cache.store(self._key(recorded.item), stored, _SECTION)
            self._has_grown = True

    def close(self) -> None:
        """Prunes once for the whole run."""
        if self._has_grown:
            cache.shrink(_SECTION, _MOST_ENTRIES, _MOST_BYTES)

    def _key(self, item: str) -> str:
        return _digest((self._context, item))


def _recording(job: Job[Any], item: Item, settings: Settings) -> Recorded:
    digest = _digest(item) if _can_be_read_twice(item) else None
    with dependencies.recorded() as needed:
        try:
            outcome: Any | Diagnostic = job(item, settings)
        except LoomlogError as error:
            outcome = outcome_of(error)
    lookups = [(lookup, _digest(answer)) for lookup, answer in needed.answers.items()]
    return Recorded(Entry(outcome, lookups), digest if needed.is_repeatable else None)


def _can_be_read_twice(item: Item) -> bool:
    """A pipe cannot. A code object of a bundle is no file, and comes with its bytes."""
    path = item.path
    return path != STANDARD_STREAM and (os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113


def _is_self_contained(files: dict[str, bytes]) -> bool:
    """An edited folder of rules may include a file from outside, which no key covers."""
    return all(
        any(os.path.normpath(folder / os.fsdecode(included)) in files for folder in (Path(name).parent, Path()))
        for name, text in files.items()
        for included in _INCLUDE.findall(text)
    )


class _Digester(pickle.Pickler):
    """Gives equal values the same bytes, whichever of their parts are shared or have cached something."""

    def reducer_override(self, value: object) -> Any:
        return (Source, (value.name, value.text)) if isinstance(value, Source) else NotImplemented


def _digest(value: object) -> str:
    digester = _Digester(file := io.BytesIO())
    digester.fast = True  # keeps no memo
    digester.dump(value)
    return xxh3_128(file.getbuffer()).hexdigest()


def _digest_of_code() -> str:
    """By contents, as an editable install changes under one version, and a new install does not."""
    digest = xxh3_128()
    roots = [str(Path(__file__).parents[1]), *(package.__path__[0] for package in (frontend, backend, rules))]
    for root in (root for root in roots if str(Path(root).parent) not in roots):
        for path in sorted(_code_in(root)):
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                digest.update(os.fsencode(path.removeprefix(root)) + xxh3_128(file.read()).digest())
    return digest.hexdigest()


def _code_in(folder: str) -> Iterator[str]:
    for entry in os.scandir(folder):
        if entry.is_dir():
            yield from _code_in(entry.path) if entry.name != "__pycache__" else ()
        elif entry.name.endswith(_CODE_SUFFIXES) and not entry.name.startswith("."):
            yield entry.path
