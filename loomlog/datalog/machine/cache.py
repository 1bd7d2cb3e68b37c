"""Compiled programs on disk. A missing, damaged or unwritable entry only costs time."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from loomlog.diagnostics import LoomlogError
from loomlog.files import write_files

_CHECKSUM_BYTES = sha256().digest_size


def _path(key: str) -> Path:
    return Path(os.environ.get("LOOMLOG_CACHE") or user_cache_path("loomlog")) / f"{key}.o"


def fetch(key: str) -> bytes | None:
    with suppress(OSError):
        entry = _path(key).read_bytes()
        checksum, code = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if checksum == sha256(key.encode() + code).digest():
            return code
    return None


def store(key: str, code: bytes) -> None:
    with suppress(LoomlogError):
        write_files({_path(key): sha256(key.encode() + code).digest() + code}, make_folders=True)
