"""Source lines, from the table that `llvm-dwarfdump` prints. `llvm-objdump -l` hides where code has no line."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from loomlog.diagnostics import Frame
from loomlog.frontend.assembly.inlining import calls_at
from loomlog.frontend.assembly.locations import within
from loomlog.frontend.assembly.objdump import Decoded
from loomlog.frontend.assembly.statements import STRING, unquoted
from loomlog.frontend.code_objects.contents import Contents
from loomlog.frontend.code_objects.inlined_calls import Unit, ranges_of

_PRINTED = re.compile(
    rf"""^(?:debug_line\[(?P<table>0x[0-9a-f]+)
      | include_directories\[\ *(?P<index>[0-9]+)\]\ =\ (?P<folder>{STRING})
      | file_names\[\ *(?P<number>[0-9]+)\]:\n\ *name:\ (?P<name>{STRING})\n\ *dir_index:\ (?P<home>[0-9]+)
        (?:\n\ *md5_checksum:\ (?P<md5>[0-9a-f]{{32}}))?
      | (?P<address>0x[0-9a-f]+)\ +(?P<line>[0-9]+)\ +(?P<column>[0-9]+)\ +(?P<file>[0-9]+)(?P<end>.*end_sequence)?
    )""",
    re.VERBOSE | re.MULTILINE,
)
_MOST_LINES = 10**9  # as in assembly

Row = tuple[int, Frame | None]  # from this address up to the next row's


class _Table(NamedTuple):
    folders: dict[str, str]
    files: dict[str, Frame]
    sequences: list[list[Row]]


def give_frames(
    printed: str, units: Mapping[int, Unit], contents: Contents, code: Mapping[int, Sequence[Decoded]]
) -> None:
    """`code` has the instructions of each section, under its number.

    A row's calls are those at its start: a wait that the compiler added continues the row, but is in no call's range.
    """
    addresses = {number: [each.address or 0 for each in section] for number, section in code.items()}
    homes = iter(contents.sequence_sections)
    for offset, table in _tables(printed).items():
        unit = units.get(offset, Unit("", []))
        ranges, root = ranges_of(unit, list(table.files.values()), contents), table.folders.get("0", unit.folder)
        for rows in table.sequences:
            first = rows[0][0]
            around = (number for number, each in contents.sections.items() if 0 <= first - each.address < each.size)
            if (home := next(homes, None) or next(around, None)) is None:
                continue
            inlined = calls_at([start for start, _ in rows], ranges.get(home) or ranges.get(None, ()))
            for ((start, own), (end, _)), calls in zip(pairwise(rows), inlined, strict=False):
                frames = tuple([_placed(root, frame) for frame in (own, *calls)]) if own and (own.line or calls) else ()
                for each in code[home][bisect_left(addresses[home], start) : bisect_left(addresses[home], end)]:
                    each.frames = frames


def _placed(root: str, frame: Frame) -> Frame:
    return frame._replace(folder=_folder(root, frame.folder))


@lru_cache
def _folder(root: str, folder: str) -> str:
    return (whole := within(root, folder)) and str(PurePosixPath(whole))


def _tables(printed: str) -> dict[int, _Table]:
    tables, table, rows = dict[int, _Table](), _Table({}, {}, []), list[Row]()
    for found in _PRINTED.finditer(printed):
        if found["table"]:
            table, rows = tables.setdefault(int(found["table"], 16), _Table({}, {}, [])), []
        elif found["index"]:
            table.folders[found["index"]] = unquoted(found["folder"])
        elif found["number"]:
            folder = table.folders.get(found["home"], "")
            table.files[found["number"]] = Frame(folder, unquoted(found["name"]), 0, 0, found["md5"] or "")
        else:
            file, line, column = table.files.get(found["file"]), int(found["line"]), int(found["column"])
            own = file._replace(line=line, column=column) if file and file.file and line < _MOST_LINES else None
            rows.append((int(found["address"], 16), own))
            if found["end"]:
                table.sequences.append(rows)
                rows = []
    return tables
