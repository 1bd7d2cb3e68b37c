"""The files that `--rules` names: finding them, and reading each for one language."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from loomlog.datalog.language.lexer import Lexer
from loomlog.diagnostics import LoomlogError, Source
from loomlog.files import Clash, read_source, system_failure


class RuleFile(NamedTuple):
    """Files that are named one by one share their relations. One that is found in a `folder` keeps its own."""

    source: Source
    folder: str | None = None
    included: tuple[str, ...] = ()  # the texts, so that an edit to any of them makes this another file

    @property
    def name(self) -> str:
        return self.source.name


def read_rule_files(paths: Iterable[str | os.PathLike[str]], bundled: Path) -> tuple[RuleFile, ...]:
    """What they include is read here too, as no other process knows the command's outputs."""
    found: dict[str, RuleFile] = {}
    for given in map(os.fspath, paths):
        folder = given if os.path.isdir(given) else None  # noqa: PTH112, which can raise
        if not (names := rule_paths_in(given) if folder else [given]):
            raise LoomlogError("file", f"{given} has no `.dl` file")
        for name in names:
            if (real := os.path.realpath(name)) not in found or not folder:
                source = read_source(name)
                found[real] = RuleFile(source, folder, _included_by(source, bundled))
    return tuple(found.values())


def rule_paths_in(folder: str) -> list[str]:
    """At any depth, by name, without what is hidden."""

    def refuse(error: OSError) -> None:
        raise system_failure(error)

    paths = []
    for parent, inner, names in os.walk(folder, onerror=refuse):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        paths += [str(Path(parent, name)) for name in sorted(names) if name.endswith(".dl") and name[0] != "."]
    return paths


def _included_by(source: Source, bundled: Path) -> tuple[str, ...]:
    lexer = Lexer([bundled], ())
    try:
        lexer.segments(source)
    except Clash:
        raise
    except LoomlogError:  # it is reported with the inputs that it stops
        pass
    return tuple(each.text for each in lexer.sources[1:] if not Path(each.name).is_relative_to(bundled))
