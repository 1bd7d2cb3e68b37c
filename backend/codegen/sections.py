"""Gathers an object's sections into those of the code object, and shares equal strings and constants, as lld does."""

import re
from bisect import bisect_right

from xxhash import xxh3_64_intdigest

from loomlog.backend.codegen.elf import Flag, Kind, Section, aligned
from loomlog.diagnostics import LoomlogError

_PREFIXES = (b".text", b".rodata", b".data.rel.ro", b".data", b".bss")
_SHARD_SHIFT = 27  # lld sorts pieces into 32 shards by the low word of their hash


class Gathered:
    """`outputs` are in the order of their first inputs. `.comment` has only `comment`."""

    def __init__(self, inputs: list[Section], comment: bytes) -> None:
        self.outputs: dict[bytes, Section] = {}
        self._places: dict[Section, tuple[Section, list[tuple[int, int]]]] = {}
        own = Section(b".comment", Kind.BITS, Flag.MERGE | Flag.STRINGS, entry_size=1, data=bytearray(comment))
        for section in inputs:
            if section.name == own.name:
                self.outputs[own.name] = own
            elif section.kind not in (Kind.BITS, Kind.NOTE, Kind.ZEROS):
                if section.flags & Flag.LOAD:
                    raise LoomlogError("link", f"cannot link the section `{section.name.decode(errors='replace')}`")
            elif section.name != b".note.GNU-stack":
                self._append(section)
        self.outputs.setdefault(own.name, own)

    def place(self, section: Section, offset: int) -> tuple[Section, int]:
        """Where a byte of an input has gone."""
        output, moves = self._places[section]
        start, moved = moves[max(bisect_right(moves, offset, key=lambda move: move[0]) - 1, 0)]
        return output, moved + offset - start

    def _append(self, section: Section) -> None:
        name = next((each for each in _PREFIXES if (section.name + b".").startswith(each + b".")), section.name)
        output = self.outputs.setdefault(name, Section(name, section.kind, entry_size=section.entry_size))
        output.flags |= section.flags & ~Flag.GROUP.value
        output.alignment = max(output.alignment, section.alignment)
        output.entry_size *= output.entry_size == section.entry_size
        data, moves = _shared(section) if section.flags & Flag.MERGE and section.size else (section.data, [(0, 0)])
        offset = aligned(output.size, section.alignment or 1)
        if section.kind != Kind.ZEROS:
            output.data += bytes(offset - output.size) + data
        output.size = offset + section.size if section.kind == Kind.ZEROS else len(output.data)
        self._places[section] = output, [(start, offset + moved) for start, moved in moves]


def _shared(section: Section) -> tuple[bytearray, list[tuple[int, int]]]:
    """The contents with each piece once, and where each piece started and starts now."""
    size = section.entry_size
    piece = rb"((?:.{%d})*?)\0{%d}" % (size, size) if section.flags & Flag.STRINGS else rb"(.{%d})" % size
    pieces = list(re.finditer(piece, bytes(section.data), re.DOTALL))
    data, starts = bytearray(), dict[bytes, int]()
    for each in sorted(pieces, key=lambda each: (xxh3_64_intdigest(each[1]) & 0xFFFFFFFF) >> _SHARD_SHIFT):
        if each[0] not in starts:
            starts[each[0]] = aligned(len(data), section.alignment or 1)
            data += bytes(starts[each[0]] - len(data)) + each[0]
    return data, [(each.start(), starts[each[0]]) for each in pieces]
