"""What a code object's ELF structure and its note say."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgpack
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from loomlog.diagnostics import LoomlogError
from loomlog.frontend.code_objects import descriptors, elf
from loomlog.frontend.code_objects.processors import PROCESSORS

_METADATA_NOTE = (b"AMDGPU\0", 32)
_NOTE_HEADER = struct.Struct("<III")
_HSA = 64  # ELF's number for the system

_LISTS = (".args", ".reqd_workgroup_size")

Scalars = dict[str, int | str]
Figures = dict[str, int | str | list[int | Scalars]]


class FunctionSymbol(NamedTuple):
    name: str
    address: int
    size: int  # 0 if it is not stated


@dataclass
class CodeSection:
    name: str
    address: int
    size: int
    functions: list[FunctionSymbol] = field(default_factory=list)


@dataclass
class Contents:
    processor: str
    sections: dict[int, CodeSection]  # by their numbers
    descriptors: dict[str, dict[str, int]] = field(default_factory=dict)  # by kernel
    kernels: list[Figures] = field(default_factory=list)  # the metadata of each
    has_line_table: bool = False
    # Before linking, all sections start at 0, and only a relocation tells which one a sequence of lines is about.
    sequence_sections: list[int] = field(default_factory=list)


def read_contents(name: str, data: bytes) -> Contents:
    with elf.opened(name, io.BytesIO(data)) as file:
        if data[7] == _HSA and data[8] == 0:
            advice = "give its assembly, or build it for a later version"
            raise LoomlogError("unsupported", f"{name} is a code object of version 2", help=advice)
        if (number := file["e_flags"] & 0xFF) not in PROCESSORS:
            raise LoomlogError("target", f"{name} is for an unknown processor, whose number in ELF is {number:#x}")
        contents, sections = Contents(PROCESSORS[number], {}), list(file.iter_sections())
        if not sections:
            raise LoomlogError("unsupported", f"{name} has no table of sections", help="give it as it was linked")
        for index, section in enumerate(sections):
            stored = elf.contents(name, section)
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR and stored:
                contents.sections[index] = CodeSection(section.name, section["sh_addr"], len(stored))
            elif section["sh_type"] == "SHT_NOTE":
                contents.kernels += (kernel for note in _notes(name, stored) for kernel in _kernels(name, note))
            contents.has_line_table |= section.name == ".debug_line" and bool(stored)
        tables = {each["sh_type"]: each for each in sections if isinstance(each, SymbolTableSection)}
        if table := tables.get("SHT_SYMTAB", tables.get("SHT_DYNSYM")):
            _read_symbols(name, data, file, table, contents)
    return contents


def _read_symbols(name: str, data: bytes, file: ELFFile, table: SymbolTableSection, contents: Contents) -> None:
    symbols = list(table.iter_symbols())
    for symbol in symbols:
        if symbol.name.endswith(".kd") and isinstance(symbol["st_shndx"], int):
            home = file.get_section(symbol["st_shndx"])
            start = home["sh_offset"] + symbol["st_value"] - home["sh_addr"]
            if not 0 <= start <= len(data) - descriptors.SIZE:
                raise elf.damaged(name, f"the descriptor `{symbol.name}` lies outside it")
            descriptor = data[start : start + descriptors.SIZE]
            contents.descriptors[symbol.name.removesuffix(".kd")] = descriptors.directives(
                descriptor, contents.processor
            )
    for symbol in symbols:
        is_function = symbol["st_info"]["type"] == "STT_FUNC" or symbol.name in contents.descriptors
        if is_function and (section := contents.sections.get(symbol["st_shndx"])):
            section.functions.append(FunctionSymbol(symbol.name, symbol["st_value"], symbol["st_size"]))
    if isinstance(relocations := file.get_section_by_name(".rela.debug_line"), RelocationSection):
        homes = (symbols[each["r_info_sym"]]["st_shndx"] for each in relocations.iter_relocations())
        contents.sequence_sections = [home for home in homes if home in contents.sections]


def _notes(name: str, section: bytes) -> Iterator[bytes]:
    """Those with metadata. A linker keeps one of each input."""
    start = 0
    while start + _NOTE_HEADER.size <= len(section):
        owner_size, size, kind = _NOTE_HEADER.unpack_from(section, start)
        owner = start + _NOTE_HEADER.size
        body = owner + owner_size + -owner_size % 4
        if body + size > len(section):
            raise elf.damaged(name, "a note runs past the end of its section")
        if (section[owner : owner + owner_size], kind) == _METADATA_NOTE:
            yield section[body : body + size]
        start = body + size + -size % 4


def _kernels(name: str, note: bytes) -> list[Figures]:
    try:
        document: Any = msgpack.unpackb(note, strict_map_key=False, unicode_errors="replace")
    except (ValueError, TypeError, msgpack.UnpackException):
        raise elf.damaged(name, "its metadata is not valid MessagePack") from None
    kernels = document.get("amdhsa.kernels", []) if isinstance(document, dict) else None
    if not isinstance(kernels, list) or not all(isinstance(kernel, dict) for kernel in kernels):
        raise elf.damaged(name, "its metadata has no list of kernels")
    return [
        {**_scalars(kernel), **{key: _entries(kernel[key]) for key in _LISTS if isinstance(kernel.get(key), list)}}
        for kernel in kernels
    ]


def _scalars(fields: dict[Any, Any]) -> Scalars:
    return {key: value for key, value in fields.items() if isinstance(key, str) and isinstance(value, int | str)}


def _entries(entries: list[Any]) -> list[int | Scalars]:
    return [each if isinstance(each, int) else _scalars(each) if isinstance(each, dict) else {} for each in entries]
