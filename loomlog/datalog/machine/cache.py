"""Compiled programs on disk. A missing, damaged or unwritable entry only costs time."""

import os
from contextlib import suppress
from importlib.util import source_hash
from pathlib import Path

from loomlog.diagnostics import LoomlogError
from loomlog.files import user_folder, write_files

_CHECKSUM_BYTES = 16


def checksum(data: bytes) -> bytes:
    """By the hash that Python uses for its own cache. Loading hashlib would add a sixth to a small run's memory."""
    return source_hash(data) + source_hash(data + b"\0")


def _path(key: str) -> Path:
    return Path(os.environ.get("LOOMLOG_CACHE") or user_folder("XDG_CACHE_HOME", "~/.cache")) / f"{key}.code"


def fetch(key: str) -> bytes | None:
    with suppress(OSError):
        entry = _path(key).read_bytes()
        expected, code = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if expected == checksum(key.encode() + code):
            return code
    return None


def store(key: str, code: bytes) -> None:
    with suppress(LoomlogError):
        write_files({_path(key): checksum(key.encode() + code) + code}, make_folders=True)
