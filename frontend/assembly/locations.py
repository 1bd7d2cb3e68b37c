"""The frames that `.file` and `.loc` give. LLVM writes the calls that a line was inlined at in the comment."""

import re
from functools import cache
from posixpath import isabs, join, normpath
from typing import NamedTuple

from loomlog.diagnostics import Frame
from loomlog.frontend.assembly.statements import STRING, unquoted
from loomlog.frontend.subject import MOST_FRAMES, Frames

_FILE = re.compile(
    rf"\s+(?P<number>[0-9]{{1,9}})\s+(?:(?P<folder>{STRING})\s+)?(?P<name>{STRING})(?:\s+md5\s+0x(?P<md5>[0-9a-f]+))?"
)
_LOCATION = re.compile(r"\s+([0-9]{1,9})\s+([0-9]{1,9})(?:\s+([0-9]{1,9}))?")
_CALL = re.compile(r"(.*?):([0-9]{1,9})(?::([0-9]{1,9}))?(?: \])*+\s*+")
_INLINED_AT = " @[ "


class Location(NamedTuple):
    file: int
    line: int
    column: int
    calls: str  # as the comment has them


def location_of(operands: str, comment: str) -> Location | None:
    if not (found := _LOCATION.match(operands)):
        return None
    file, line, column = map(int, found.groups("0"))
    return Location(file, line, column, comment.partition(_INLINED_AT)[2])


class Files:
    """A file that only has calls is numbered after the code, so frames are asked for once all is read."""

    def __init__(self) -> None:
        self._numbered: dict[int, Frame] = {}
        self._named = cache(self._find_named)

    def declare(self, operands: str) -> None:
        if found := _FILE.match(operands):
            folder, checksum = unquoted(found["folder"] or ""), found["md5"].zfill(32) if found["md5"] else ""
            if (root := self._numbered.get(0)) and isabs(root.folder):  # the compiler's working folder, in DWARF 5
                folder = join(root.folder, folder) if folder else root.folder
            self._numbered[int(found["number"])] = Frame(folder, unquoted(found["name"]), 0, 0, checksum)

    def frames(self, location: Location) -> Frames:
        """They end before a call whose file has the same name as another."""
        if not (file := self._numbered.get(location.file)) or not file.file:
            return ()
        frames = [file._replace(line=location.line, column=location.column)]
        for call in location.calls.split(_INLINED_AT)[: MOST_FRAMES - 1]:
            if not (found := _CALL.fullmatch(call)) or not (file := self._named(found[1])):
                break
            frames.append(file._replace(line=int(found[2]), column=int(found[3] or 0)))
        return tuple(frames)

    def _find_named(self, name: str) -> Frame | None:
        """The comment has the name as the IR had it, of which `.file` may have moved a part into the folder."""
        paths = {normpath(join(file.folder, file.file)): file for file in self._numbered.values()}
        found = [
            file
            for path, file in paths.items()
            if file.file == name or f"/{join(file.folder, file.file)}".endswith(f"/{name}") or path == normpath(name)
        ]
        return None if found[1:] else found[0] if found else Frame("", name, 0, 0)
