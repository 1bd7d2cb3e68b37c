"""Code objects, offload bundles and host files, made with LLVM's tools."""

import hashlib
import struct
import zlib

import zstandard

from support.machine import TRIPLE
from support.needs import tool


def assembled(text, target, *flags):
    given = text if isinstance(text, bytes) else text.encode()
    return tool("llvm-mc-22", f"-triple={TRIPLE}", f"-mcpu={target}", "-filetype=obj", *flags, given=given)


def linked(folder, *objects, flags=()):
    paths = [folder / f"input{number}.obj" for number in range(len(objects))]
    for path, data in zip(paths, objects, strict=True):
        path.write_bytes(data)
    return tool("ld.lld-22", "-shared", "-o", "-", *flags, *map(str, paths))


def bundle(objects):
    """As Clang's "Bundled Binary File Layout" has it. `objects` has the code for each target ID."""
    entries = {"host-x86_64-unknown-linux-gnu-": b""} | {f"hipv4-{TRIPLE}--{id}": data for id, data in objects.items()}
    header, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    for id, data in entries.items():
        header += struct.pack("<QQQ", 4096 + len(body), len(data), len(id)) + id.encode()
        body += data
    return header.ljust(4096, b"\0") + body


def compressed(plain, version=3, method="zstd"):
    packed = zstandard.compress(plain) if method == "zstd" else zlib.compress(plain)
    sizes = {1: struct.pack("<I", len(plain)), 2: struct.pack("<II", 24 + len(packed), len(plain))}
    sizes[3] = struct.pack("<QQ", 32 + len(packed), len(plain))
    start = b"CCOB" + struct.pack("<HH", version, method == "zstd")
    return start + sizes[version] + hashlib.md5(plain).digest()[:8] + packed


def host_object(*bundles):
    text = "ret\n" + '.section .hip_fatbin,"a"\n' * bool(bundles)
    text += "".join(f".p2align 12\n.byte {','.join(map(str, each))}\n" for each in bundles)
    return tool("llvm-mc-22", "-triple=x86_64-linux-gnu", "-filetype=obj", given=text.encode())
