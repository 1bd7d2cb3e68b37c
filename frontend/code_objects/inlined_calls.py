"""Which code was inlined where, from the entries that `llvm-dwarfdump --debug-info --verbose` prints."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from posixpath import join
from typing import NamedTuple

from loomlog.diagnostics import Frame
from loomlog.frontend.assembly.inlining import INLINED, InlinedRange, called_from
from loomlog.frontend.code_objects.contents import Contents
from loomlog.frontend.subject import Frames

_ENTRY = re.compile(
    rf"\n0x[0-9a-f]+:( +)(?:(DW_TAG_compile_unit|{INLINED})\b.*((?>\n .*)*+)|DW_TAG_(?:subprogram|lexical_block))"
)
_ATTRIBUTE = re.compile(r"DW_AT_(\w+) \[\w+\]\t\((.*)\)$", re.MULTILINE)
_ADDRESS = r"0x([0-9a-f]{8,16})"
_SECTION = r'(?: "(.*)"(?: \[([0-9]{1,9})\])?)?'  # with its number, if another has the same name
_LOW = re.compile(rf"{_ADDRESS}{_SECTION}$")
_RANGE = re.compile(rf"\[{_ADDRESS}, {_ADDRESS}\){_SECTION}")


class Unit(NamedTuple):
    """What one run of the compiler made."""

    folder: str
    calls: list[tuple[int, str]]  # the depth and the attributes of each, or of another scope, which has none


def units_of(printed: str) -> dict[int, Unit]:
    """Under the offsets of their line tables."""
    units, calls = {}, list[tuple[int, str]]()
    for indent, tag, text in _ENTRY.findall(printed):
        if tag == "DW_TAG_compile_unit":
            fields, calls = dict(_ATTRIBUTE.findall(text)), []
            if table := re.match(_ADDRESS, fields.get("stmt_list", "")):
                units[int(table[1], 16)] = Unit(fields.get("comp_dir", "").partition('"')[2].removesuffix('"'), calls)
        else:
            calls.append((len(indent), text))
    return units


def ranges_of(unit: Unit, files: Sequence[Frame], contents: Contents) -> dict[int | None, list[InlinedRange]]:
    """Under the number of their section, which only a file that is not linked tells. The `files` are as stated."""

    @cache
    def file_at(path: str) -> Frame | None:
        """The path starts with the unit's folder, if the file's is not absolute."""
        found = (file for file in files if f"/{path}".endswith(join("/", file.folder, file.file)))
        return max(found, key=lambda file: len(join(file.folder, file.file)), default=None)

    numbers = {section.name: number for number, section in contents.sections.items()}
    ranges, around = defaultdict(list), list[tuple[int, Frames]]()
    for depth, text in unit.calls:
        while around and around[-1][0] >= depth:
            around.pop()
        if text:
            fields = dict(_ATTRIBUTE.findall(text))
            calls = called_from(file_at(fields.get("call_file", "")[1:-1]), fields, around[-1][1] if around else ())
            around.append((depth, calls))
            for start, end, name, number in _bounds(text, fields):
                ranges[int(number) if number else numbers.get(name)].append(InlinedRange(start, end, calls))
    return ranges


def _bounds(text: str, fields: dict[str, str]) -> Iterator[tuple[int, int, str, str]]:
    for start, end, name, number in _RANGE.findall(text):
        yield int(start, 16), int(end, 16), name, number
    if (low := _LOW.search(fields.get("low_pc", ""))) and (high := re.match(_ADDRESS, fields.get("high_pc", ""))):
        is_length = "DW_AT_high_pc [DW_FORM_data" in text
        yield int(low[1], 16), int(high[1], 16) + is_length * int(low[1], 16), low[2], low[3]
