"""Clang's offload bundles, plain and compressed."""

import hashlib
import io
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from loomlog.diagnostics import LoomlogError
from loomlog.frontend.code_objects.elf import damaged
from loomlog.frontend.signatures import BUNDLE, COMPRESSED_BUNDLE

MOST_UNPACKED_BYTES = 2 << 30

_NOT_PADDING = re.compile(rb"[^\0]")
# By version: the size of the whole, the size when unpacked, and the start of the MD5 sum of that.
_COMPRESSED_HEADERS = {2: "<II8s", 3: "<QQ8s"}
_ZLIB, _ZSTD = 0, 1
_CHUNK = 16 << 20


class Entry(NamedTuple):
    id: str  # such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`
    data: memoryview


def bundles(name: str, data: bytes) -> Iterator[list[Entry]]:
    """A linker lays those of its inputs one after another, with zeros between them."""
    end = 0
    while found := _NOT_PADDING.search(data, end):
        if data.startswith(COMPRESSED_BUNDLE, found.start()):
            unpacked, end = _unpacked(name, data, found.start())
            entries, _ = _plain(name, unpacked, 0)
        else:
            entries, end = _plain(name, data, found.start())
        yield entries


def _fields(name: str, layout: str, data: bytes, offset: int) -> tuple[Any, ...]:
    if offset + struct.calcsize(layout) > len(data):
        raise damaged(name, "it ends inside the header of an offload bundle")
    return struct.unpack_from(layout, data, offset)


def _plain(name: str, data: bytes, start: int) -> tuple[list[Entry], int]:
    if not data.startswith(BUNDLE, start):
        raise damaged(name, f"no offload bundle starts at byte {start:,} of its GPU code")
    (count,), at = _fields(name, "<Q", data, start + len(BUNDLE)), start + len(BUNDLE) + 8
    entries, end = [], at
    for number in range(1, count + 1):
        offset, size, length = _fields(name, "<QQQ", data, at)
        at += 24 + length
        end = max(end, at, start + offset + size)
        if not length or end > len(data):
            raise damaged(name, f"entry {number} of an offload bundle has no name, or runs past the end")
        entries.append(
            Entry(data[at - length : at].decode(errors="replace"), memoryview(data)[start + offset :][:size])
        )
    return entries, end


def _unpacked(name: str, data: bytes, start: int) -> tuple[bytes, int]:
    version, method = _fields(name, "<HH", data, start + 4)
    if version == 1:  # it does not tell its own size
        (size, digest), body = _fields(name, "<I8s", data, start + 8), start + 20
        end = following if (following := data.find(data[start : start + 8], body)) >= 0 else len(data)
    elif layout := _COMPRESSED_HEADERS.get(version):
        (whole, size, digest), body = _fields(name, layout, data, start + 8), start + 8 + struct.calcsize(layout)
        end = start + whole
    if version not in (1, *_COMPRESSED_HEADERS) or method not in (_ZLIB, _ZSTD):
        message = f"{name} has an offload bundle of version {version}, compressed by method {method}"
        raise LoomlogError("unsupported", message, help="unpack it with `clang-offload-bundler --unbundle`")
    if not body <= end <= len(data):
        raise damaged(name, "a compressed offload bundle runs past the end")
    if size > MOST_UNPACKED_BYTES:
        raise LoomlogError("limit", f"{name} has an offload bundle of more than {MOST_UNPACKED_BYTES >> 30} GiB")
    unpacked = _decompressed(method, data[body:end], size)
    if len(unpacked) != size or hashlib.md5(unpacked, usedforsecurity=False).digest()[:8] != digest:
        raise damaged(name, "a compressed offload bundle does not unpack to what its header says")
    return unpacked, end


def _decompressed(method: int, packed: bytes, size: int) -> bytes:
    """At most `size` bytes, and none if it is damaged."""
    import zstandard

    try:
        if method == _ZLIB:
            return zlib.decompressobj().decompress(packed, max(size, 1))
        reader = zstandard.ZstdDecompressor(max_window_size=MOST_UNPACKED_BYTES).stream_reader(packed)
        unpacked = io.BytesIO()
        while unpacked.tell() < size and (chunk := reader.read(min(size - unpacked.tell(), _CHUNK))):
            unpacked.write(chunk)
        return unpacked.getvalue()
    except (zlib.error, zstandard.ZstdError):
        return b""
