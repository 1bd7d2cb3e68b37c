"""The files that assembly includes."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from loomlog.diagnostics import LoomlogError, Source
from loomlog.files import Clash, decoded, read_regular_file, shown_name
from loomlog.frontend.assembly.statements import STRING, every_statement, operands_of, unquoted

Reader = Callable[[str], bytes | None]  # gives None if there is no such file

MOST_FILES = 1000


def included_name(statement: re.Match[str]) -> str | None:
    """None also if a macro makes up the name."""
    if (statement["word"] or "").lower() != ".include":
        return None
    operand = operands_of(statement).strip()
    return unquoted(operand) if re.fullmatch(STRING, operand) and "\\" not in operand else None


class Files:
    """A file and all that it may include, also under a condition that does not hold."""

    def __init__(self, main: Source, read: Reader) -> None:
        self.sources, self._read = [main], read
        self._by_path: dict[Path, Source | None] = {_identity(Path(main.name)): main}

    def included(self, name: str, by: Source) -> Source | None:
        """It is beside the file that includes it, or else beside the main one."""
        for path in (Path(each.name).parent / name for each in (by, self.sources[0])):
            if (identity := _identity(path)) not in self._by_path:
                data = self._read(str(path))
                source = self._by_path[identity] = None if data is None else decoded(str(path), data)
                self.sources += [source] if source else []
                if len(self.sources) > MOST_FILES:
                    raise LoomlogError("limit", f"{self.sources[0].name} includes more than {MOST_FILES:,} files")
            if source := self._by_path[identity]:
                return source
        return None

    def __iter__(self) -> Iterator[Source]:
        """Goes on to those that are found on the way."""
        return iter(self.sources)


def _identity(path: Path) -> Path:
    """Files that include each other by way of `..` get ever longer names. No disk is asked, as a worker has none."""
    parts: list[str] = []
    for part in path.parts:
        parts = parts[:-1] if part == ".." and parts[-1:] not in ([], [".."]) else [*parts, part]
    return Path(*parts)


def contents_of_included(path: str, data: bytes) -> dict[str, bytes]:
    """For a process that has no disk. It stops at a fault, which is reported when the assembly is read."""
    contents: dict[str, bytes] = {}

    def read(path: str) -> bytes | None:
        if (found := read_regular_file(path)) is not None:
            contents[path] = found
        return found

    try:
        files = Files(decoded(shown_name(path), data), read)
        for source in files:
            for name in filter(None, map(included_name, every_statement(source))):
                files.included(name, source)
    except Clash:
        raise
    except LoomlogError:
        pass
    return contents
