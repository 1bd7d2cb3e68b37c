"""The frames that `.file` and `.loc` give. LLVM writes the calls that a line was inlined at in the comment."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from posixpath import isabs, join
from typing import NamedTuple

from loomlog.diagnostics import Frame
from loomlog.frontend.assembly.inlining import INLINED, calls_at, ranges_in_text
from loomlog.frontend.assembly.listing import Instruction
from loomlog.frontend.assembly.statements import STRING, quoted, unquoted
from loomlog.frontend.subject import MOST_FRAMES, Frames

_FILE = re.compile(
    rf"\s+(?P<number>[0-9]{{1,9}})\s+(?:(?P<folder>{STRING})\s+)?(?P<name>{STRING})(?:\s+md5\s+0x(?P<md5>[0-9a-f]+))?"
)
_LOCATION = re.compile(r"\s+([0-9]{1,9})\s+([0-9]{1,9})(?:\s+([0-9]{1,9}))?")
_CALL = re.compile(r"(.*?):([0-9]{1,9})(?::([0-9]{1,9}))?(?> \])*+\s*+")
_INLINED_AT = " @[ "


class _Run(NamedTuple):
    """A `.loc`, and the instructions after it."""

    position: int
    own: tuple[int, ...]  # the file's number, the line and the column
    calls: str  # as the comment has them
    instructions: list[Instruction]


class Locations:
    """A file that only has calls is numbered after the code, so the frames are given once all is read."""

    def __init__(self) -> None:
        self.position = 0  # how many instructions there were
        self._files: dict[int, Frame] = {}
        self._runs: list[_Run] = []
        self._current: list[Instruction] = []
        self._named = cache(self._find_named)

    def file(self, operands: str) -> None:
        if found := _FILE.match(operands):
            folder, checksum = unquoted(found["folder"] or ""), found["md5"].zfill(32) if found["md5"] else ""
            root = self._files[0].folder if 0 in self._files else ""  # the compiler's working folder, in DWARF 5
            self._files[int(found["number"])] = Frame(within(root, folder), unquoted(found["name"]), 0, 0, checksum)

    def start(self, operands: str, comment: str) -> None:
        if found := _LOCATION.match(operands):
            self.end()
            own = tuple(map(int, found.groups("0")))
            self._runs.append(_Run(self.position, own, comment.partition(_INLINED_AT)[2], self._current))

    def end(self) -> None:
        self._current = []

    def add(self, instruction: Instruction) -> None:
        self._current.append(instruction)
        self.position += 1

    def give_frames(self, text: str, labels: Mapping[str, int]) -> None:
        """`.debug_info` is read where a comment does not tell: LLVM may leave out the calls of line 0, an older
        one writes none, and two files may have one name.
        """
        written = {calls: self._calls(calls) for calls in {run.calls for run in self._runs}}
        has_comments = any(written)
        found = [written[run.calls] if run.calls or (has_comments and run.own[1]) else None for run in self._runs]
        if None in found and (start := text.find(INLINED)) >= 0:
            ranges = ranges_in_text(text[text.rfind("\n", 0, start) + 1 :], self._files, labels)
            described = calls_at([run.position for run in self._runs], ranges)
            found = [other if calls is None else calls for calls, other in zip(found, described, strict=True)]
        for (_, (number, line, column), _, instructions), calls in zip(self._runs, found, strict=True):
            if (file := self._files.get(number)) and file.file:
                frames = Frame(file.folder, file.file, line, column, file.checksum), *(calls or ())
                for each in instructions:
                    each.frames = frames

    def _calls(self, comment: str) -> Frames | None:
        frames = []
        for call in comment.split(_INLINED_AT)[: MOST_FRAMES - 1] if comment else ():
            if not (found := _CALL.fullmatch(call)) or not (file := self._named(found[1])):
                return None
            frames.append(file._replace(line=int(found[2]), column=int(found[3] or 0)))
        return tuple(frames)

    def _find_named(self, name: str) -> Frame | None:
        """The comment has the name as the IR had it, of which `.file` may have moved a part into the folder."""
        if re.fullmatch("#[0-9]{1,9}", name):
            return self._files.get(int(name[1:]))
        paths = {join(file.folder, file.file): file for file in self._files.values()}
        found = [file for file in paths.values() if file.file == name]
        found += [file for path, file in paths.items() if file.file != name and f"/{path}".endswith(join("/", name))]
        return None if found[1:] else found[0] if found else Frame("", name, 0, 0)


def within(root: str, folder: str) -> str:
    """A `root` that is not absolute was rewritten to hide it, and so was the `folder`."""
    return (join(root, folder) if isabs(root) else folder) if folder else root


class LocationWriter:
    """A comment gives the number of a file whose name is odd, or does not tell it from the other `files`."""

    def __init__(self, files: set[Frame]) -> None:
        self._paths = [f"/{join(file.folder, file.file)}" for file in files]
        self._numbers: dict[Frame, int] = {}
        self._name = cache(self._comment_name)

    def directives(self, frames: Frames) -> Iterator[str]:
        if not frames:
            yield "\t.loc 1 0 0"
            return
        files = [file_of(frame) for frame in frames]
        for file in files:
            if file not in self._numbers:
                self._numbers[file] = len(self._numbers) + 1
                names = " ".join(quoted(name, always=True) for name in (file.folder, file.file) if name)
                yield f"\t.file {len(self._numbers)} {names}" + f" md5 0x{file.checksum}" * bool(file.checksum)
        places = [f"{self._name(file)}:{each.line}:{each.column}" for file, each in zip(files, frames, strict=True)]
        comment = f" ; {_INLINED_AT.join(places)}{' ]' * len(places[1:])}" if frames[1:] else ""
        yield f"\t.loc {self._numbers[files[0]]} {frames[0].line} {frames[0].column}{comment}"

    def _comment_name(self, file: Frame) -> str:
        is_unique = sum(path.endswith(join("/", file.file)) for path in self._paths) == 1
        return file.file if is_unique and re.fullmatch(r"[\w./+-]+", file.file) else f"#{self._numbers[file]}"


def file_of(frame: Frame) -> Frame:
    return Frame(frame.folder, frame.file, 0, 0, frame.checksum)
