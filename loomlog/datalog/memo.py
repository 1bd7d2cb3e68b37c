"""The results for the parts of a program and of its earlier versions, in one entry of the cache."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, TypeVar

from loomlog.datalog.machine import cache, library

T = TypeVar("T")

_VERSIONS_KEPT = 2  # as many results as so many whole programs have
_SAVED_FOR_ONE_MADE = 100  # results, in the same time


class Memo:
    def __init__(self, relations: Iterable[str]) -> None:
        """The entry is named after one of the `relations`, which hardly any edit takes away."""
        self._name = ("memo", min((cache.checksum(name.encode()) for name in relations), default=b""))
        self._earlier: dict[bytes, Any] = library.found(self._name) or {}
        self._used: dict[bytes, Any] = {}

    def get(self, key: bytes, make: Callable[[], T]) -> T:
        """A result is never empty, and must not be changed."""
        result: T = self._used.get(key) or self._earlier.get(key) or make()
        self._used[key] = result
        return result

    def save(self) -> None:
        """Unless the new results are quicker to make again."""
        if _SAVED_FOR_ONE_MADE * len(self._used.keys() - self._earlier.keys()) > len(self._used):
            entries = {**self._used, **self._earlier}.items()
            most = max(len(self._earlier), _VERSIONS_KEPT * len(self._used))  # errors may have cut this run short
            library.keep(self._name, dict(islice(entries, most)))
