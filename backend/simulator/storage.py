"""Memory that knows who touched each part of it last. Two accesses conflict if one writes and one is not atomic."""

from collections.abc import Iterator
from math import gcd

from loomlog.backend.simulator.causality import (
    Past,
    Reads,
    Site,
    Write,
    after_read,
    after_write,
    has_absorbed,
    has_write,
)


class Race(Exception):
    def __init__(self, earlier: Site) -> None:
        self.earlier = earlier


class Storage:
    def __init__(self, data: bytearray, initialized: bool, numbers: Iterator[int]) -> None:
        self.data, self.starts_initialized, self._numbers = data, initialized, numbers
        # By offset and group of work-items: what an atomic that acquires the value there comes after.
        self.released: dict[int, dict[range, Past]] = {}
        self.is_written = False  # reads of storage that no op can write need no record
        self.granule = 0
        # By granule: the last plain write, and what has come since.
        self._last_write: dict[int, Write] = {}
        self._reads: dict[int, list[Reads]] = {}
        self._atomic_reads: dict[int, list[Reads]] = {}
        self._atomic_writes: dict[int, list[tuple[Write, int]]] = {}  # each with the number of reads that it follows

    def expect(self, granule: int, stores: bool) -> None:
        """Called for each access op before any of them fires."""
        self.granule = gcd(self.granule, granule)
        self.is_written |= stores

    def is_initialized(self, offset: int, size: int) -> bool:
        return self.starts_initialized or all(
            granule in self._last_write or granule in self._atomic_writes
            for granule in range(offset, offset + size, self.granule)
        )

    def _require_written(self, granule: int, past: Past, atomic: bool) -> None:
        last = self._last_write.get(granule)
        if last is not None and not has_write(past, last):
            raise Race(last.site)
        for write, _ in self._atomic_writes.get(granule, ()) if self._atomic_writes and not atomic else ():
            if not has_write(past, write):
                raise Race(write.site)

    def read(self, site: Site, offset: int, size: int, past: Past, atomic: bool) -> Past:
        """Returns the past of its `done`."""
        if not self.is_written:
            return past
        after = after_read(past, site)
        assert after.reads
        for granule in range(offset, offset + size, self.granule):
            self._require_written(granule, past, atomic)
            (self._atomic_reads if atomic else self._reads).setdefault(granule, []).append(after.reads)
        return after

    def write(self, site: Site, offset: int, size: int, past: Past, atomic: bool) -> Past:
        write = Write(id(self._numbers), next(self._numbers), site)
        after = after_write(past, write)
        for granule in range(offset, offset + size, self.granule):
            self._require_written(granule, past, atomic)
            if atomic:
                others, reads, seen = self._atomic_writes.setdefault(granule, []), self._reads.get(granule, []), 0
                while others and has_write(past, others[-1][0]):  # from now on this write stands for that one
                    seen = max(seen, others.pop()[1])
                others.append((write, len(reads)))
                reads = reads[seen:]
            else:
                reads = self._reads.pop(granule, []) + self._atomic_reads.pop(granule, [])
                self._atomic_writes.pop(granule, None)
                self.released.pop(granule, None)
                self._last_write[granule] = write
            for read in reads:
                if read.site and not has_absorbed(after, read):
                    raise Race(read.site)
        return after
