"""Loads an object file into this process.

For x86-64 that is done here, as LLVM's loader would cost each run 40 MB and the time to import llvmlite.
"""

import ctypes
import mmap
import struct
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

_X86_64 = 62
_SYMBOL_TABLE, _RELOCATIONS, _ALLOCATED = 2, 4, 2
_RELATIVE, _THROUGH_TABLE = {2, 4}, {9, 41, 42}  # PC32 and PLT32; the three forms of GOTPCREL
_STUB = struct.Struct("<8sQ")  # a jump through the address that follows it
_JUMP = b"\xff\x25\x02\x00\x00\x00"


class Image(Protocol):
    def address(self, symbol: str) -> int: ...


class _Section(NamedTuple):
    kind: int
    flags: int
    data: bytes
    link: int
    info: int


class _Symbol(NamedTuple):
    name: str
    section: int  # 0 if it is imported
    offset: int


class _Object:
    def __init__(self, code: bytes) -> None:
        self.machine, table, count = struct.unpack_from("<18xH20xQ12xH", code)
        headers = struct.iter_unpack("<4xIQ8xQQII16x", code[table : table + 64 * count])
        self.sections = [_Section(kind, flags, code[at : at + size], *rest) for kind, flags, at, size, *rest in headers]
        (symbols,) = (section for section in self.sections if section.kind == _SYMBOL_TABLE)
        names = self.sections[symbols.link].data
        self.symbols = [
            _Symbol(names[name : names.index(0, name)].decode(), section, offset)
            for name, section, offset in struct.iter_unpack("<I2xHQ8x", symbols.data)
        ]
        self.relocations = [
            (section.info, *entry)
            for section in self.sections
            if section.kind == _RELOCATIONS
            for entry in struct.iter_unpack("<QIIq", section.data)
        ]

    @property
    def is_simple(self) -> bool:
        return self.machine == _X86_64 and {entry[2] for entry in self.relocations} <= _RELATIVE | _THROUGH_TABLE


def load(code: bytes, resolve: Callable[[str], int]) -> Image:
    parsed = _Object(code)
    names = {symbol.name for symbol in parsed.symbols if not symbol.section} - {"", "_GLOBAL_OFFSET_TABLE_"}
    imports = {name: resolve(name) for name in names}
    if parsed.is_simple:
        return _MappedImage(parsed, imports)
    from loomlog.datalog.machine.compiler import JitImage

    return JitImage(code, imports)


class _MappedImage:
    """A stub for each symbol, then the sections. The code has no writable data."""

    def __init__(self, parsed: _Object, imports: Mapping[str, int]) -> None:
        image, starts = bytearray(_STUB.size * len(parsed.symbols)), {}
        for number, section in enumerate(parsed.sections):
            if section.flags & _ALLOCATED:
                image += bytes(-len(image) % 64)
                starts[number] = len(image)
                image += section.data
        self._memory = mmap.mmap(-1, len(image), mmap.MAP_PRIVATE)
        base = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self._addresses = dict(imports)
        targets = []
        for number, (name, home, offset) in enumerate(parsed.symbols):
            targets.append(starts[home] + offset if home in starts else _STUB.size * number)
            address = self._addresses[name] = imports.get(name) or base + targets[-1]
            _STUB.pack_into(image, _STUB.size * number, _JUMP, address)
        for home, offset, kind, symbol, addend in parsed.relocations:
            place = starts[home] + offset
            target = targets[symbol] if kind in _RELATIVE else _STUB.size * symbol + 8
            struct.pack_into("<i", image, place, target + addend - place)
        self._memory.write(image)
        if ctypes.CDLL(None).mprotect(ctypes.c_void_p(base), len(image), mmap.PROT_READ | mmap.PROT_EXEC):
            raise MemoryError

    def address(self, symbol: str) -> int:
        return self._addresses[symbol]
