"""Source lines, from the table that `llvm-dwarfdump` prints. `llvm-objdump -l` hides where code has no line."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from loomlog.frontend.assembly.objdump import Decoded
from loomlog.frontend.assembly.statements import STRING, unquoted
from loomlog.frontend.code_objects.contents import Contents
from loomlog.frontend.subject import Origin

_PRINTED = re.compile(
    rf"""^(?:(?P<table>debug_line\[)
      | file_names\[\ *(?P<number>[0-9]+)\]:\n\ *name:\ (?P<name>{STRING})
      | (?P<address>0x[0-9a-f]+)\ +(?P<line>[0-9]+)\ +(?P<column>[0-9]+)\ +(?P<file>[0-9]+)(?P<end>.*end_sequence)?
    )""",
    re.VERBOSE | re.MULTILINE,
)
_MOST_LINES = 10**9  # as in assembly

Row = tuple[int, Origin | None]  # from this address up to the next row's


def give_origins(printed: str, contents: Contents, code: Mapping[int, Sequence[Decoded]]) -> None:
    """`code` has the instructions of each section, under its number."""
    addresses = {number: [each.address or 0 for each in section] for number, section in code.items()}
    homes = iter(contents.sequence_sections)
    for rows in _sequences(printed):
        first = rows[0][0]
        around = (number for number, each in contents.sections.items() if 0 <= first - each.address < each.size)
        if (home := next(homes, None) or next(around, None)) is None:
            continue
        for (start, origin), (end, _) in pairwise(rows):
            for each in code[home][bisect_left(addresses[home], start) : bisect_left(addresses[home], end)]:
                each.origin = origin


def _sequences(printed: str) -> Iterator[list[Row]]:
    files: dict[str, str] = {}
    rows: list[Row] = []
    for found in _PRINTED.finditer(printed):
        if found["table"]:
            files, rows = {}, []
        elif found["number"]:
            files[found["number"]] = unquoted(found["name"])
        else:
            file, line = files.get(found["file"]), int(found["line"])
            origin = Origin(file, line, int(found["column"])) if file and 0 < line < _MOST_LINES else None
            rows.append((int(found["address"], 16), origin))
            if found["end"]:
                yield rows
                rows = []
