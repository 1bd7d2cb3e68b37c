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


class _File:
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


class Object(NamedTuple):
    """What is kept in the cache. Without `offsets`, `code` is an object file that only LLVM can load."""

    code: bytes
    stubs: dict[str, int]  # the offset of each, by the symbol that it leads to
    offsets: dict[str, int] | None = None


def laid_out(code: bytes) -> Object:
    """A stub for each symbol that needs one, then the sections. Only the stubs depend on where it is loaded."""
    parsed = _File(code)
    imports = {symbol.name: 0 for symbol in parsed.symbols if not symbol.section}
    for name in ("", "_GLOBAL_OFFSET_TABLE_"):
        imports.pop(name, None)
    if not parsed.is_simple:
        return Object(code, imports)
    indirect = {parsed.symbols[symbol].name for _, _, kind, symbol, _ in parsed.relocations if kind in _THROUGH_TABLE}
    stubs = {name: _STUB.size * number for number, name in enumerate(sorted({*imports, *indirect}))}
    image, starts = bytearray(_STUB.size * len(stubs)), {}
    for number, section in enumerate(parsed.sections):
        if section.flags & _ALLOCATED:
            image += bytes(-len(image) % 64)
            starts[number] = len(image)
            image += section.data
    targets = [starts[home] + offset if home in starts else stubs.get(name, 0) for name, home, offset in parsed.symbols]
    for home, offset, kind, symbol, addend in parsed.relocations:
        place = starts[home] + offset
        target = targets[symbol] if kind in _RELATIVE else stubs[parsed.symbols[symbol].name] + 8
        struct.pack_into("<i", image, place, target + addend - place)
    offsets = {name: at for (name, home, _), at in zip(parsed.symbols, targets, strict=True) if home in starts}
    return Object(bytes(image), stubs, offsets)


def load(laid: Object, resolve: Callable[[str], int]) -> Image:
    imports = {name: resolve(name) for name in laid.stubs if name not in (laid.offsets or ())}
    if laid.offsets is not None:
        return _MappedImage(laid, laid.offsets, imports)
    from loomlog.datalog.machine.compiler import JitImage

    return JitImage(laid.code, imports)


class _MappedImage:
    """The code has no writable data."""

    def __init__(self, laid: Object, offsets: Mapping[str, int], imports: Mapping[str, int]) -> None:
        self._memory = mmap.mmap(-1, len(laid.code), mmap.MAP_PRIVATE)
        self._memory.write(laid.code)
        self._base, self._offsets = ctypes.addressof(ctypes.c_char.from_buffer(self._memory)), offsets
        for name, stub in laid.stubs.items():
            _STUB.pack_into(self._memory, stub, _JUMP, imports.get(name) or self.address(name))
        if ctypes.CDLL(None).mprotect(ctypes.c_void_p(self._base), len(laid.code), mmap.PROT_READ | mmap.PROT_EXEC):
            raise MemoryError

    def address(self, symbol: str) -> int:
        return self._base + self._offsets[symbol]
