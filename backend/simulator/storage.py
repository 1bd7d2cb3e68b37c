"""Memory that knows who touched each part of it last."""

from math import gcd

from xdsl.ir import Operation

from loomlog.backend.simulator.causality import Past, Reads, Write, after_read, after_write, has_absorbed, has_write


class Race(Exception):
    def __init__(self, earlier: Operation) -> None:
        self.earlier = earlier


class Storage:
    def __init__(self, data: bytearray, initialized: bool) -> None:
        self.data, self._initialized = data, initialized
        self.is_written = False  # reads of storage that no op can write need no record
        self._granule = 0
        self._write_count = 0
        self._last_write: dict[int, Write] = {}
        self._reads: dict[int, list[Reads]] = {}

    def expect(self, element_size: int, stores: bool) -> None:
        """Called for each access op before any of them fires."""
        self._granule = gcd(self._granule, element_size)
        self.is_written |= stores

    def read(self, op: Operation, offset: int, size: int, past: Past) -> tuple[Past, bool]:
        """Returns the past of its `done`, and whether what it read was initialised."""
        if not self.is_written:
            return past, self._initialized
        after, written = after_read(past, op), True
        assert after.reads
        for granule in range(offset, offset + size, self._granule):
            last = self._last_write.get(granule)
            if last is None:
                written = False
            elif not has_write(past, last):
                raise Race(last.op)
            self._reads.setdefault(granule, []).append(after.reads)
        return after, written or self._initialized

    def write(self, op: Operation, offset: int, size: int, past: Past) -> Past:
        write = Write(id(self), self._write_count, op)
        self._write_count += 1
        after = after_write(past, write)
        for granule in range(offset, offset + size, self._granule):
            last = self._last_write.get(granule)
            if last is not None and not has_write(past, last):
                raise Race(last.op)
            for read in self._reads.pop(granule, ()):
                if read.op and not has_absorbed(after, read):
                    raise Race(read.op)
            self._last_write[granule] = write
        return after
