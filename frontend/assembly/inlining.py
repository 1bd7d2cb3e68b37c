"""The calls that were inlined, from DWARF's tree of them. In assembly, the comments of `.debug_info` name its parts."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from loomlog.diagnostics import Frame
from loomlog.frontend.assembly.statements import STRING
from loomlog.frontend.subject import MOST_FRAMES, Frames

INLINED = "DW_TAG_inlined_subroutine"

_DATUM = rf"^[ \t]*\.\w+[ \t]+(?P<value>{STRING}|[^\s;]++)[ \t]*+"
_PART = re.compile(
    rf"""{_DATUM};\ (?:Abbrev\ \[[0-9]+\]\ 0x(?P<offset>[0-9a-f]+):0x(?P<size>[0-9a-f]+)\ (?P<tag>\w+)
      | DW_AT_(?P<key>(?:low|high)_pc|ranges|call_(?:file|line|column))$)""",
    re.VERBOSE | re.MULTILINE,
)
_RANGE_LIST = re.compile(r"^(\.Ldebug_ranges[0-9]+):.*((?>\n[ \t]*\.(?:quad|byte|uleb128|ascii)\b.*)*+)", re.MULTILINE)
_BOUND = re.compile(rf"{_DATUM}(?P<is_length>; +length)?", re.MULTILINE)


class InlinedRange(NamedTuple):
    start: int
    end: int
    calls: Frames  # the innermost first


def calls_at(positions: Sequence[int], ranges: Iterable[InlinedRange]) -> list[Frames]:
    """For each of the sorted `positions`. Each of the `ranges` comes after those around it."""
    found: list[Frames] = [()] * len(positions)
    for start, end, calls in ranges:
        first, last = bisect_left(positions, start), bisect_left(positions, end)
        found[first:last] = [calls] * (last - first)
    return found


def called_from(file: Frame | None, fields: Mapping[str, str], outer: Frames) -> Frames:
    """The calls of the entry that has `fields`, and lies within the `outer` ones."""
    line, column = (_number(fields.get(key, "")) for key in ("call_line", "call_column"))
    return (file._replace(line=line, column=column), *outer[: MOST_FRAMES - 2]) if file else ()


def ranges_in_text(text: str, files: Mapping[int, Frame], labels: Mapping[str, int]) -> Iterator[InlinedRange]:
    """`labels` has the position of each."""
    lists = {name: list(_bounds(body)) for name, body in _RANGE_LIST.findall(text)}
    around: list[tuple[int, Frames]] = []
    for first, last, fields in _inlined_entries(text):
        while around and first >= around[-1][0]:
            around.pop()
        calls = called_from(files.get(_number(fields.get("call_file", ""))), fields, around[-1][1] if around else ())
        around.append((last, calls))
        if listed := fields.get("ranges"):
            bounds = lists.get(listed if listed[0] == "." else f".Ldebug_ranges{_number(listed)}", [])
        else:
            end, _, start = fields.get("high_pc", "").partition("-")
            bounds = [(start or fields.get("low_pc", ""), end)]
        for start, end in bounds:
            if start in labels and end in labels:
                yield InlinedRange(labels[start], labels[end], calls)


def _inlined_entries(text: str) -> list[tuple[int, int, dict[str, str]]]:
    """Each with the offsets at which it starts and its children end. A compiler's assembly has one unit."""
    entries, fields = [], dict[str, str]()
    for part in _PART.finditer(text):
        if part["key"]:
            fields[part["key"]] = part["value"]
            continue
        start, fields = int(part["offset"], 16), {}
        if part["tag"] == INLINED:
            entries.append((start, start + int(part["size"], 16), fields))
    return entries


def _bounds(body: str) -> Iterator[tuple[str, str]]:
    """The labels that start and end each range. After a -1 comes a new base."""
    start = previous = ""
    for datum in _BOUND.finditer(body):
        label, _, base = datum["value"].partition("-")
        if datum["is_length"]:
            yield base, label
        elif label[:1] not in '"0123456789' and previous != "-1":
            yield from [(start, label)] * bool(start)
            start = "" if start else label
        previous = datum["value"]


def _number(value: str) -> int:
    """LLVM writes a long LEB128 as a string."""
    if value.startswith('"'):
        digits = value[1:-1][:16].encode().decode("unicode_escape", "replace")
        return sum((ord(digit) & 0x7F) << 7 * place for place, digit in enumerate(digits[:4]))
    return int(value) if re.fullmatch("[0-9]{1,9}", value) else 0
