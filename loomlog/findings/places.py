"""The files that a finding is in, by names that exist, and by names that stay the same from run to run."""

import os
import re
from pathlib import Path, PurePath

from loomlog.diagnostics import LoomlogError, Source
from loomlog.files import STANDARD_STREAM, Clash, decoded, is_present, read_regular_file
from loomlog.findings.records import Finding, user_source

_HASH = re.compile(r"[0-9a-f]{32,}|[A-Z2-7]{52}|[a-z][a-z2-7]{51}|^[\w-]{43}$")  # as Triton and PyTorch write them
_TEMPLATE_NUMBER = re.compile(r"(L[a-z])n?\d+E")


class Places:
    """Reads a file once, however many findings it has."""

    def __init__(self) -> None:
        self._is_on_disk: dict[Source, bool] = {}

    def is_on_disk(self, source: Source) -> bool:
        """Code that was compiled, disassembled or piped here is not, though a file may have its name."""
        if source not in self._is_on_disk:
            self._is_on_disk[source] = _text_of(source.name) == source.text
        return self._is_on_disk[source]

    def stable_file(self, finding: Finding) -> str:
        """The user's source file, or else the input. `*` stands for what may be otherwise in the next run."""
        path, diagnostic = finding
        if source := user_source(path, diagnostic):
            return _stable(source.name)
        if diagnostic.origin:
            return f"*/{_HASH.sub('*', PurePath(diagnostic.origin.file).name)}"
        if diagnostic.labels and self.is_on_disk(own := diagnostic.labels[0].span.source):
            return _stable(own.name)
        return _stable(file) if (file := input_file(path)) else STANDARD_STREAM


def input_file(path: str) -> str | None:
    """Of `lib.so#gfx942`, the library. None for a pipe."""
    if path == STANDARD_STREAM or (os.path.exists(path) and not (Path(path).is_file() or Path(path).is_dir())):  # noqa: PTH110
        return None
    whole = path.rpartition("#")[0]
    return whole if not is_present(path) and os.path.isfile(whole) else path  # noqa: PTH113


def from_working_folder(path: str) -> PurePath:
    """Absolute if it is not below that folder."""
    here, real = Path.cwd(), Path(os.path.realpath(path))
    names = [real] if ".." in PurePath(path).parts else [real, here / path]
    return next((name.relative_to(here) for name in names if name.is_relative_to(here)), names[-1])


def stable_function(name: str) -> str:
    """The instances of a C++ template that differ only in numbers are variants of one kernel."""
    return _TEMPLATE_NUMBER.sub(r"\1*E", name) if name.startswith("_Z") else name


def _stable(path: str) -> str:
    place = from_working_folder(path)
    if place.is_absolute() or any(map(_HASH.search, place.parts)):
        return f"*/{_HASH.sub('*', place.name)}"
    return place.as_posix()


def _text_of(path: str) -> str | None:
    try:
        return None if (data := read_regular_file(path)) is None else decoded(path, data).text
    except Clash:
        raise
    except LoomlogError:
        return None
