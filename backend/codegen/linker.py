"""Links one AMDGPU object into a code object.

With no GPU to load it on, the evidence that it loads is that its bytes are those of
`ld.lld -shared -s --hash-style=sysv -z norelro`, apart from the text in `.comment`.
"""

import struct

from loomlog.backend.codegen import elf
from loomlog.backend.codegen.elf import Flag, Kind, Section, Symbol, Tag
from loomlog.diagnostics import LoomlogError

_PAGE = 4096
_SEGMENTS = 7
_SHARED_OBJECT, _ABSOLUTE = 3, 0xFFF1
_LOAD, _DYNAMIC, _NOTE, _PROGRAM_HEADERS, _STACK = 1, 2, 4, 6, 0x6474E551
_READ, _WRITE, _EXECUTE = 4, 2, 1
_RELATIVE = {5: ("<Q", 0), 10: ("<I", 0), 11: ("<I", 32)}  # REL64, REL32_LO, REL32_HI: the field, and the bits to drop
_HIDDEN = (1, 2)


def link(image: bytes, comment: bytes) -> bytes:
    return _Link(image, comment).run()


def _align(number: int, alignment: int) -> int:
    return -(-number // alignment) * alignment


def _refuse(problem: str, name: bytes) -> LoomlogError:
    return LoomlogError("link", f"{problem} `{name.decode(errors='replace')}`")


class _Link:
    def __init__(self, image: bytes, comment: bytes) -> None:
        self._header, self._inputs = elf.read(image)
        table = next(section for section in self._inputs if section.kind == Kind.SYMBOLS)
        self._symbols = [Symbol(*row) for row in elf.SYMBOL.iter_unpack(table.data)]
        self._names = [elf.string_at(self._inputs[table.link].data, symbol.name) for symbol in self._symbols]
        for symbol, name in zip(self._symbols[1:], self._names[1:], strict=True):
            if not symbol.section:
                raise _refuse("nothing defines the symbol", name)
        self._exported = [
            number
            for number, symbol in enumerate(self._symbols)
            if symbol.info >> 4 and symbol.visibility & 3 not in _HIDDEN
        ]
        self._placed: dict[int, tuple[Section, int]] = {}
        merged = self._merge()

        strings, self._name_offsets = elf.string_table([self._names[number] for number in self._exported])
        self._dynsym = Section(
            b".dynsym", Kind.DYNAMIC_SYMBOLS, Flag.LOAD, info=1, alignment=8, entry_size=elf.SYMBOL.size
        )
        self._dynsym.data = bytearray(elf.SYMBOL.size * (len(self._exported) + 1))
        self._hash = Section(b".hash", Kind.HASH, Flag.LOAD, alignment=4, entry_size=4, data=self._hash_table())
        self._dynstr = Section(b".dynstr", Kind.STRINGS, Flag.LOAD, data=strings)
        self._dynamic = Section(
            b".dynamic", Kind.DYNAMIC, Flag.LOAD | Flag.WRITE, alignment=8, entry_size=elf.DYNAMIC_ENTRY.size
        )
        self._dynamic.data = bytearray(len(Tag) * elf.DYNAMIC_ENTRY.size)
        self._segments = [
            [merged.pop(b".note"), self._dynsym, self._hash, self._dynstr, merged.pop(b".rodata")],
            [merged.pop(b".text")],
            [self._dynamic],
        ]
        self._sections = [
            *(section for segment in self._segments for section in segment),
            *merged.values(),
            Section(b".comment", Kind.BITS, Flag.MERGE | Flag.STRINGS, entry_size=1, data=bytearray(comment)),
            Section(b".shstrtab", Kind.STRINGS),
        ]

    def _merge(self) -> dict[bytes, Section]:
        merged: dict[bytes, Section] = {}
        for number, section in enumerate(self._inputs):
            if section.flags & Flag.WRITE:
                raise _refuse("cannot link the writable section", section.name)
            if section.kind not in (Kind.BITS, Kind.NOTE) or section.name in (b".note.GNU-stack", b".comment"):
                continue
            name = section.name
            if section.flags & Flag.LOAD and section.kind == Kind.BITS:
                name = b".text" if section.flags & Flag.EXECUTE else b".rodata"
            output = merged.setdefault(name, Section(name, section.kind))
            output.flags |= section.flags
            output.alignment = max(output.alignment, section.alignment)
            offset = _align(len(output.data), section.alignment or 1)
            output.data += bytes(offset - len(output.data)) + section.data
            self._placed[number] = output, offset
        return merged

    def _hash_table(self) -> bytearray:
        size = len(self._exported) + 1
        buckets, chains = [0] * size, [0] * size
        for index, number in enumerate(self._exported, 1):
            bucket = elf.symbol_hash(self._names[number]) % size
            chains[index], buckets[bucket] = buckets[bucket], index
        return bytearray(struct.pack(f"<{2 + 2 * size}I", size, size, *buckets, *chains))

    def run(self) -> bytes:
        self._sections[-1].data, names = elf.string_table([section.name for section in self._sections])
        end = _align(self._lay_out(), 8)
        self._relocate()
        self._fill_tables()
        image = bytearray(end + elf.SECTION_HEADER.size)
        header = self._header._replace(
            type=_SHARED_OBJECT,
            program_headers=elf.HEADER.size,
            section_headers=end,
            program_header_size=elf.PROGRAM_HEADER.size,
            program_header_count=_SEGMENTS,
            section_count=len(self._sections) + 1,
            section_names=len(self._sections),
        )
        start = elf.HEADER.pack(*header) + self._program_headers()
        image[: len(start)] = start
        for section, name in zip(self._sections, names, strict=True):
            image[section.offset : section.offset + section.size] = section.data
            image += section.header(name)
        return bytes(image)

    def _lay_out(self) -> int:
        """The file is packed tight. Each segment starts on a new page, at an address congruent with its offset."""
        offset = address = elf.HEADER.size + _SEGMENTS * elf.PROGRAM_HEADER.size
        later_segments = [segment[0] for segment in self._segments[1:]]
        for section in self._sections:
            if section in later_segments:
                address = _align(address, _PAGE) + address % _PAGE
            padding = _align(offset, section.alignment) - offset
            section.offset, section.size = offset + padding, len(section.data)
            section.address = address + padding if section.flags & Flag.LOAD else 0
            offset, address = offset + padding + section.size, address + padding + section.size
        return offset

    def _address(self, section: int, offset: int) -> int:
        if section == _ABSOLUTE:
            return offset
        output, start = self._placed[section]
        return output.address + start + offset

    def _relocate(self) -> None:
        for table in (section for section in self._inputs if section.kind == Kind.RELOCATIONS):
            output, start = self._placed[table.info]
            for offset, kind, number, addend in elf.RELOCATION.iter_unpack(table.data):
                if kind not in _RELATIVE:
                    raise _refuse(f"cannot apply relocation {kind} for", self._names[number])
                (form, dropped), symbol = _RELATIVE[kind], self._symbols[number]
                distance = self._address(symbol.section, symbol.value) + addend - self._address(table.info, offset)
                struct.pack_into(
                    form, output.data, start + offset, (distance >> dropped) % 256 ** struct.calcsize(form)
                )

    def _fill_tables(self) -> None:
        numbers = {section: number for number, section in enumerate(self._sections, 1)}
        self._dynsym.link = self._dynamic.link = numbers[self._dynstr]
        self._hash.link = numbers[self._dynsym]
        for index, (number, name) in enumerate(zip(self._exported, self._name_offsets, strict=True), 1):
            symbol = self._symbols[number]
            section = _ABSOLUTE if symbol.section == _ABSOLUTE else numbers[self._placed[symbol.section][0]]
            linked = symbol._replace(name=name, section=section, value=self._address(symbol.section, symbol.value))
            elf.SYMBOL.pack_into(self._dynsym.data, index * elf.SYMBOL.size, *linked)
        tags = {
            Tag.SYMTAB: self._dynsym.address,
            Tag.SYMENT: elf.SYMBOL.size,
            Tag.STRTAB: self._dynstr.address,
            Tag.STRSZ: self._dynstr.size,
            Tag.HASH: self._hash.address,
            Tag.NULL: 0,
        }
        self._dynamic.data[:] = b"".join(elf.DYNAMIC_ENTRY.pack(*entry) for entry in tags.items())

    def _program_headers(self) -> bytes:
        def entry(kind: int, access: int, offset: int, address: int, size: int, alignment: int) -> bytes:
            return elf.PROGRAM_HEADER.pack(kind, access, offset, address, address, size, size, alignment)

        def covering(kind: int, access: int, section: Section, alignment: int) -> bytes:
            return entry(kind, access, section.offset, section.address, section.size, alignment)

        (note, *_, constants), (code,), (dynamic,) = self._segments
        return b"".join(
            [
                entry(
                    _PROGRAM_HEADERS, _READ, elf.HEADER.size, elf.HEADER.size, _SEGMENTS * elf.PROGRAM_HEADER.size, 8
                ),
                entry(_LOAD, _READ, 0, 0, constants.offset + constants.size, _PAGE),
                covering(_LOAD, _READ | _EXECUTE, code, _PAGE),
                covering(_LOAD, _READ | _WRITE, dynamic, _PAGE),
                covering(_DYNAMIC, _READ | _WRITE, dynamic, 8),
                entry(_STACK, _READ | _WRITE, 0, 0, 0, 0),
                covering(_NOTE, _READ, note, note.alignment),
            ]
        )
