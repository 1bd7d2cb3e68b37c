"""Tells the forms of machine code by their beginnings, without loading their readers."""

import re

ELF = b"\x7fELF"
BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_BUNDLE = b"CCOB"
BINARY_STARTS = (ELF, BUNDLE, COMPRESSED_BUNDLE)
HEAD_BYTES = 1024

_AMDGPU = 224  # ELF's number for the machine
_OBJDUMP = re.compile(
    r"^(?:(?![;/#]\s|//)\S.*:[ \t]+file format \S+|Disassembly of section \S+:|(?:[0-9a-f]{16} )?<.+>:)[ \t]*$",
    re.MULTILINE,
)


def is_code_object(head: bytes) -> bool:
    return head.startswith(ELF) and int.from_bytes(head[18:20], "little") == _AMDGPU


def is_container(head: bytes) -> bool:
    """A bundle, or the host's ELF file."""
    return head.startswith(BINARY_STARTS) and not is_code_object(head)


def is_objdump_listing(text: str) -> bool:
    return bool(_OBJDUMP.search(text[:HEAD_BYTES].replace("\r", "\n")))
