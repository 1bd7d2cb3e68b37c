"""Keeps the cache of compiled programs from growing for ever."""

import os
import re
from contextlib import suppress

MOST_ENTRIES = 4096
MOST_BYTES = 128 << 20

_ENTRY = re.compile(r"[0-9a-f]{32}\.code")


def prune(folder: int, key: str) -> None:
    """To save time, only one new `key` in 32 makes it look."""
    if key[:2] < "08":
        delete_oldest(folder, MOST_ENTRIES, MOST_BYTES)


def delete_oldest(folder: int, most_entries: int, most_bytes: int) -> None:
    """Those that were used longest ago."""
    entries = []
    for name in filter(_ENTRY.fullmatch, os.listdir(folder)):
        with suppress(FileNotFoundError):  # another process prunes too
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            entries.append((max(status.st_atime, status.st_mtime), status.st_size, name))
    total = 0
    for count, (_, size, name) in enumerate(sorted(entries, reverse=True)):
        total += size
        if count >= most_entries or total > most_bytes:
            with suppress(OSError):
                os.unlink(name, dir_fd=folder)
