"""The record of each firing, which an observer of a simulation is given in chunks.

An op fires at most once a cycle, so `item`, `op` and `start` name a firing. Chunks keep the order of each op's
firings in each work-item, and no other. An observer must copy what it keeps.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

FIRING = np.dtype(
    [
        ("start", np.int64),  # later than `enabled` if it waited for a port, or for other work-items
        ("enabled", np.int64),  # when it also had room for its results
        ("ready", np.int64),  # when it had its tokens, and its previous firing was over
        ("item", np.int32),
        ("op", np.int32),
        ("token", np.int32),  # the first edge whose token came at `ready`, or -1 if all came earlier
        ("room", np.int32),  # the first edge whose room came at `enabled`, or -1 if that is `ready`
        ("lane", np.int64),  # the selector or phase that it took, or that a `stream` gave, or else -1
    ]
)
CHUNK = 1 << 16

Firings = NDArray[np.void]


class Log:
    def __init__(self, observer: Callable[[Firings], None]) -> None:
        self._observer = observer
        self._records: list[tuple[int, ...]] = []

    def add(self, record: tuple[int, ...]) -> None:
        self._records.append(record)
        if len(self._records) == CHUNK:
            self.flush()

    def flush(self) -> None:
        records, self._records = self._records, []
        if records:
            self._observer(np.array(records, FIRING))
