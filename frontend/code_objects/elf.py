"""Opens an ELF file that may be damaged."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section

from loomlog.diagnostics import LoomlogError

# pyelftools trusts most offsets, sizes and links, and then fails in any of these ways.
_FAILURES = (
    *(ELFError, ConstructError, struct.error, ArithmeticError, AssertionError, AttributeError, LookupError),
    *(RecursionError, TypeError, ValueError),
)


def damaged(name: str, cause: str) -> LoomlogError:
    return LoomlogError("code-object", f"{name} is damaged or cut short: {cause}")


@contextmanager
def opened(name: str, stream: IO[bytes]) -> Iterator[ELFFile]:
    """Read all that is needed inside this, as the library reads only on demand."""
    size = stream.seek(0, io.SEEK_END)
    try:
        if size < 64:
            raise damaged(name, "it ends inside its ELF header")
        file = ELFFile(stream) if _sections_end(stream) <= size else None
        if file is None or file["e_shoff"] + file.num_sections() * max(file["e_shentsize"], 40) > size:
            raise damaged(name, f"its table of sections does not lie within its {size:,} bytes")
        yield file
    except _FAILURES as error:
        raise damaged(name, f"its ELF structure cannot be read ({error})") from None


def _sections_end(stream: IO[bytes]) -> int:
    """Of a 64-bit little-endian file, which the library would already stumble over when it opens it."""
    stream.seek(0)
    identity, offset, entry_size, count = struct.unpack("<6s34xQ10xHH2x", stream.read(64))
    return int(offset + entry_size * count) if identity.endswith(b"\2\1") else 0


def contents(name: str, section: Section) -> bytes:
    """As stored, so a size that the file only claims costs nothing."""
    stream, start, size = section.stream, section["sh_offset"], section["sh_size"]
    if section["sh_type"] == "SHT_NOBITS":
        return b""
    if start + size > stream.seek(0, io.SEEK_END):
        raise damaged(name, f"its section `{section.name}` runs past its end")
    stream.seek(start)
    return stream.read(size)
