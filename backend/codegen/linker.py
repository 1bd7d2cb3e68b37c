"""Links one AMDGPU object into a code object.

With no GPU to load it on, the evidence that it loads is that its bytes are those of
`ld.lld -shared --hash-style=sysv -z norelro`, apart from the text in `.comment`. ROCm's loader finds kernels
in `.symtab`, not in `.dynsym`.
"""

import struct
from collections.abc import Iterator

from loomlog.backend.codegen import elf
from loomlog.backend.codegen.elf import Flag, Kind, Section, Symbol, Tag, aligned
from loomlog.backend.codegen.sections import Gathered
from loomlog.diagnostics import LoomlogError
from loomlog.version import __version__

_PAGE = 4096
_SEGMENTS = 7
_SHARED_OBJECT, _LDS, _ABSOLUTE = 3, 0xFF00, 0xFFF1
_LOAD, _DYNAMIC, _NOTE, _PROGRAM_HEADERS, _STACK = 1, 2, 4, 6, 0x6474E551
_READ, _WRITE, _EXECUTE = 4, 2, 1
_RELATIVE = {5: ("<Q", 0), 10: ("<I", 0), 11: ("<I", 32)}  # REL64, REL32_LO, REL32_HI: the field, and the bits to drop
_ABSOLUTE_32, _ABSOLUTE_64, _MOVES_WITH_IMAGE = 6, 3, 13
_SECTION_SYMBOL, _HIDDEN = 3, 2
_COMMENT = f"Linker: loomlog {__version__}\0".encode()


def link(image: bytes, comment: bytes = _COMMENT) -> bytes:
    return _Link(image, comment).run()


def _refuse(problem: str, name: bytes) -> LoomlogError:
    return LoomlogError("link", f"{problem} `{name.decode(errors='replace')}`")


class _Link:
    def __init__(self, image: bytes, comment: bytes) -> None:
        self._header, self._inputs = elf.read(image)
        table = next(section for section in self._inputs if section.kind == Kind.SYMBOLS)
        self._symbols = [Symbol(*row) for row in elf.SYMBOL.iter_unpack(table.data)]
        self._names = [elf.string_at(self._inputs[table.link].data, symbol.name) for symbol in self._symbols]
        for symbol, name in zip(self._symbols[1:], self._names[1:], strict=True):
            if not symbol.section or symbol.section == _LDS:
                raise _refuse("nothing defines the symbol", name)
        self._exported = [number for number, symbol in enumerate(self._symbols) if symbol.is_exported]
        self._listed = [number for number in range(1, len(self._symbols)) if self._is_listed(number)]
        self._gathered = Gathered(self._inputs, comment)
        merged = self._gathered.outputs

        strings, self._listed_offsets = elf.string_table([*(self._names[each] for each in self._listed), b"_DYNAMIC"])
        self._symtab = Section(b".symtab", Kind.SYMBOLS, alignment=8, entry_size=elf.SYMBOL.size)
        self._symtab.data = bytearray(elf.SYMBOL.size * (len(self._listed_offsets) + 1))
        self._shstrtab = Section(b".shstrtab", Kind.STRINGS)
        self._strtab = Section(b".strtab", Kind.STRINGS, data=strings)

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
        self._fixups = Section(b".rela.dyn", Kind.RELOCATIONS, Flag.LOAD, alignment=8, entry_size=elf.RELOCATION.size)
        pointers = sum(
            kind == _ABSOLUTE_64 and bool(output.flags & Flag.LOAD) for output, _, kind, *_ in self._relocations()
        )
        self._fixups.data = bytearray(pointers * elf.RELOCATION.size)
        self._dynamic.data = bytearray(len(self._tags()) * elf.DYNAMIC_ENTRY.size)

        def taken(kind: Kind, access: int) -> list[Section]:
            mask = Flag.LOAD | Flag.WRITE | Flag.EXECUTE
            chosen = [each for each in merged.values() if (each.kind, each.flags & mask) == (kind, Flag.LOAD | access)]
            return [merged.pop(section.name) for section in chosen]

        tables = [self._dynsym, self._hash, self._dynstr, *([self._fixups] if pointers else [])]
        self._segments = [
            [*taken(Kind.NOTE, 0), *tables, *taken(Kind.BITS, 0)],
            taken(Kind.BITS, Flag.EXECUTE),
            [*taken(Kind.BITS, Flag.WRITE), self._dynamic, *taken(Kind.ZEROS, Flag.WRITE)],
        ]
        self._sections = [
            *(section for segment in self._segments for section in segment),
            *merged.values(),
            self._symtab,
            self._shstrtab,
            self._strtab,
        ]
        self._numbers = {section: number for number, section in enumerate(self._sections, 1)}

    def _is_listed(self, number: int) -> bool:
        """Whether it goes into `.symtab`. A `.L` label in a merged section is there only for relocations."""
        symbol = self._symbols[number]
        is_label = symbol.is_local and self._names[number].startswith(b".L") and symbol.section != _ABSOLUTE
        return symbol.type != _SECTION_SYMBOL and not (is_label and self._inputs[symbol.section].flags & Flag.MERGE)

    def _hash_table(self) -> bytearray:
        size = len(self._exported) + 1
        buckets, chains = [0] * size, [0] * size
        for index, number in enumerate(self._exported, 1):
            bucket = elf.symbol_hash(self._names[number]) % size
            chains[index], buckets[bucket] = buckets[bucket], index
        return bytearray(struct.pack(f"<{2 + 2 * size}I", size, size, *buckets, *chains))

    def run(self) -> bytes:
        self._shstrtab.data, names = elf.string_table([section.name for section in self._sections])
        end = aligned(self._lay_out(), 8)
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
            section_names=self._numbers[self._shstrtab],
        )
        start = elf.HEADER.pack(*header) + self._program_headers()
        image[: len(start)] = start
        for section, name in zip(self._sections, names, strict=True):
            image[section.offset : section.offset + len(section.data)] = section.data
            image += section.header(name)
        return bytes(image)

    def _lay_out(self) -> int:
        """The file is packed tight. Each segment starts on a new page, at an address congruent with its offset."""
        offset = address = elf.HEADER.size + _SEGMENTS * elf.PROGRAM_HEADER.size
        later_segments = [segment[0] for segment in self._segments[1:]]
        for section in self._sections:
            if section in later_segments:
                address = aligned(address, _PAGE) + address % _PAGE
            address = aligned(address, section.alignment)
            if section.kind != Kind.ZEROS:
                offset, section.size = aligned(offset, section.alignment), len(section.data)
            section.offset, section.address = offset, address if section.flags & Flag.LOAD else 0
            offset, address = offset + len(section.data), address + section.size
        return offset

    def _linked(self, symbol: Symbol) -> Symbol:
        """With its section, address and binding in the code object."""
        symbol = symbol if symbol.is_exported else symbol._replace(info=symbol.type)
        if symbol.section == _ABSOLUTE:
            return symbol
        output, offset = self._gathered.place(self._inputs[symbol.section], symbol.value)
        return symbol._replace(section=self._numbers[output], value=output.address + offset)

    def _relocations(self) -> Iterator[tuple[Section, int, int, int, int]]:
        """The output section and the offset in it, the kind, the number of the symbol, and the addend."""
        for table in (section for section in self._inputs if section.kind == Kind.RELOCATIONS):
            output, start = self._gathered.place(self._inputs[table.info], 0)
            for offset, kind, number, addend in elf.RELOCATION.iter_unpack(table.data):
                yield output, start + offset, kind, number, addend

    def _relocate(self) -> None:
        fixups = []
        for output, offset, kind, number, addend in self._relocations():
            symbol = self._symbols[number]
            if symbol.type == _SECTION_SYMBOL:  # the addend chooses the piece of a merged section
                symbol, addend = symbol._replace(value=symbol.value + addend), 0
            target = self._linked(symbol).value + addend
            if kind in _RELATIVE:
                form, dropped = _RELATIVE[kind]
                field = target - output.address - offset >> dropped
            elif kind in (_ABSOLUTE_32, _ABSOLUTE_64) and not output.flags & Flag.LOAD:
                form, field = "<Q" if kind == _ABSOLUTE_64 else "<I", target
            elif kind == _ABSOLUTE_64:
                fixups.append((output.address + offset, _MOVES_WITH_IMAGE, 0, target))
                continue
            else:
                raise _refuse(f"cannot apply relocation {kind} for", self._names[number])
            struct.pack_into(form, output.data, offset, field % 256 ** struct.calcsize(form))
        self._fixups.data[:] = b"".join(elf.RELOCATION.pack(*fixup) for fixup in sorted(fixups))

    def _fill_tables(self) -> None:
        def packed(symbols: list[Symbol]) -> bytes:
            return bytes(elf.SYMBOL.size) + b"".join(elf.SYMBOL.pack(*symbol) for symbol in symbols)

        def named(numbers: list[int], names: list[int]) -> list[Symbol]:
            pairs = zip(numbers, names, strict=True)
            return [self._linked(self._symbols[number])._replace(name=name) for number, name in pairs]

        numbers = self._numbers
        self._dynsym.link = self._dynamic.link = numbers[self._dynstr]
        self._hash.link = self._fixups.link = numbers[self._dynsym]
        self._dynsym.data[:] = packed(named(self._exported, self._name_offsets))
        *names, last = self._listed_offsets
        listed = [
            *named(self._listed, names),
            Symbol(last, 0, _HIDDEN, numbers[self._dynamic], self._dynamic.address, 0),
        ]
        self._symtab.data[:] = packed(sorted(listed, key=lambda symbol: symbol.is_exported))
        self._symtab.link, self._symtab.info = numbers[self._strtab], 1 + len(listed) - len(self._exported)
        self._dynamic.data[:] = b"".join(elf.DYNAMIC_ENTRY.pack(*entry) for entry in self._tags().items())

    def _tags(self) -> dict[Tag, int]:
        size, entry = len(self._fixups.data), elf.RELOCATION.size
        fixups = {Tag.RELA: self._fixups.address, Tag.RELASZ: size, Tag.RELAENT: entry, Tag.RELACOUNT: size // entry}
        return (fixups if size else {}) | {
            Tag.SYMTAB: self._dynsym.address,
            Tag.SYMENT: elf.SYMBOL.size,
            Tag.STRTAB: self._dynstr.address,
            Tag.STRSZ: self._dynstr.size,
            Tag.HASH: self._hash.address,
            Tag.NULL: 0,
        }

    def _program_headers(self) -> bytes:
        def covering(kind: int, access: int, sections: list[Section], alignment: int) -> bytes:
            first, last = sections[0], sections[-1]
            stored, size = last.offset + len(last.data) - first.offset, last.address + last.size - first.address
            return elf.PROGRAM_HEADER.pack(
                kind, access, first.offset, first.address, first.address, stored, size, alignment
            )

        constants, code, data = self._segments
        start, size = Section(b"", 0), _SEGMENTS * elf.PROGRAM_HEADER.size
        headers = Section(b"", 0, address=elf.HEADER.size, offset=elf.HEADER.size, size=size, data=bytearray(size))
        return b"".join(
            [
                covering(_PROGRAM_HEADERS, _READ, [headers], 8),
                covering(_LOAD, _READ, [start, *constants], _PAGE),
                covering(_LOAD, _READ | _EXECUTE, code, _PAGE),
                covering(_LOAD, _READ | _WRITE, data, _PAGE),
                covering(_DYNAMIC, _READ | _WRITE, [self._dynamic], 8),
                covering(_STACK, _READ | _WRITE, [start], 0),
                covering(_NOTE, _READ, constants[:1], constants[0].alignment),
            ]
        )
