"""The records of a 64-bit little-endian ELF file."""

import struct
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import NamedTuple

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QIIq")
DYNAMIC_ENTRY = struct.Struct("<qQ")


class Kind(IntEnum):
    BITS = 1
    SYMBOLS = 2
    STRINGS = 3
    RELOCATIONS = 4
    HASH = 5
    DYNAMIC = 6
    NOTE = 7
    ZEROS = 8
    DYNAMIC_SYMBOLS = 11


class Tag(IntEnum):
    NULL = 0
    HASH = 4
    STRTAB = 5
    SYMTAB = 6
    RELA = 7
    RELASZ = 8
    RELAENT = 9
    STRSZ = 10
    SYMENT = 11
    RELACOUNT = 0x6FFFFFF9


class Flag(IntFlag):
    WRITE = 1
    LOAD = 2
    EXECUTE = 4
    MERGE = 16
    STRINGS = 32
    GROUP = 512


class Header(NamedTuple):
    identity: bytes
    type: int
    machine: int
    version: int
    entry: int
    program_headers: int
    section_headers: int
    flags: int
    size: int
    program_header_size: int
    program_header_count: int
    section_header_size: int
    section_count: int
    section_names: int


class Symbol(NamedTuple):
    name: int
    info: int
    visibility: int
    section: int
    value: int
    size: int

    @property
    def type(self) -> int:
        return self.info & 0xF

    @property
    def is_local(self) -> bool:
        return self.info == self.type

    @property
    def is_exported(self) -> bool:
        """Its visibility is default or protected."""
        return not self.is_local and self.visibility & 3 in (0, 3)


@dataclass(eq=False)
class Section:
    name: bytes
    kind: int
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 1
    entry_size: int = 0
    data: bytearray = field(default_factory=bytearray)

    def header(self, name: int) -> bytes:
        place = (self.address, self.offset, self.size)
        return SECTION_HEADER.pack(
            name, self.kind, self.flags, *place, self.link, self.info, self.alignment, self.entry_size
        )


def aligned(number: int, alignment: int) -> int:
    return -(-number // alignment) * alignment


def string_at(table: bytes | bytearray, offset: int) -> bytes:
    return bytes(table[offset : table.index(0, offset)])


def string_table(strings: list[bytes]) -> tuple[bytearray, list[int]]:
    table, offsets = bytearray(1), []
    for string in strings:
        offsets.append(len(table))
        table += string + b"\0"
    return table, offsets


def read(image: bytes) -> tuple[Header, list[Section]]:
    header = Header(*HEADER.unpack_from(image))
    table = image[header.section_headers :][: header.section_count * SECTION_HEADER.size]
    rows = list(SECTION_HEADER.iter_unpack(table))
    sections = [Section(b"", *row[1:]) for row in rows]
    for section in sections:
        if section.kind != Kind.ZEROS:
            section.data = bytearray(image[section.offset : section.offset + section.size])
    for section, row in zip(sections, rows, strict=True):
        section.name = string_at(sections[header.section_names].data, row[0])
    return header, sections


def symbol_hash(name: bytes) -> int:
    """The System V ABI's."""
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ value >> 24 & 0xF0) & 0x0FFFFFFF
    return value
