"""Keeps in the cache what importing would compile anew in each process, since no `.pyc` file holds it.

That is the methods of dataclasses, of which xDSL has hundreds, and of named tuples. Where Python writes no `.pyc`
files, as under `PYTHONDONTWRITEBYTECODE`, it is also the modules that have none. A Python that compiles these by
another way is left as it is.
"""

import atexit
import collections
import dataclasses
import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from typing import Any

from loomlog.datalog.machine import cache

_MOST_PIECES = 4096


class _Pieces:
    """One entry of the cache. Each piece is kept with its source, or a hash of that, so an outdated one is not used."""

    def __init__(self, purpose: str) -> None:
        self._key = cache.checksum(ascii((purpose, __file__, sys.version, sys.flags.optimize)).encode()).hex()
        entry = cache.fetch(self._key, warns=False)
        self._kept: dict[str, tuple[bytes, bytes]] = marshal.loads(entry) if entry else {}
        self._has_changed = False

    def get(self, name: str, make: Callable[[], Any], version: bytes = b"") -> Any:
        kept = self._kept.get(name)
        if kept is None or kept[0] != version:
            kept = self._kept[name] = version, marshal.dumps(make())
            self._has_changed = True
        return marshal.loads(kept[1])

    def store(self) -> None:
        if self._has_changed:
            with suppress(MemoryError):
                cache.store(self._key, marshal.dumps(dict([*self._kept.items()][-_MOST_PIECES:])))


def _without_generated_docstring(dataclass: Callable[..., Any], cls: type | None = None, /, **options: Any) -> Any:
    """Of a class that has none, `dataclass` works out the signature."""
    if cls is None:
        return partial(_without_generated_docstring, dataclass, **options)
    cls.__doc__ = cls.__doc__ or cls.__name__
    return dataclass(cls, **options)


def keep_in_cache(purpose: str) -> None:
    pieces, compile_module = _Pieces(purpose), SourceFileLoader.source_to_code
    atexit.register(pieces.store)

    def run(mode: str, text: str, *scopes: Any, **options: Any) -> Any:
        return eval(pieces.get(f"{mode} {text}", lambda: compile(text, "<string>", mode)), *scopes, **options)

    def source_to_code(loader: Any, source: bytes, path: str, *others: Any, **options: Any) -> Any:
        make = partial(compile_module, loader, source, path, *others, **options)
        gets_pyc = not sys.dont_write_bytecode and os.access(os.path.dirname(path), os.W_OK)  # noqa: PTH120
        return make() if gets_pyc or options else pieces.get(path, make, source_hash(source))

    vars(dataclasses)["exec"] = partial(run, "exec")  # it hides the built-in one, in that module alone
    vars(collections)["eval"] = partial(run, "eval")
    vars(dataclasses)["dataclass"] = partial(_without_generated_docstring, dataclasses.dataclass)
    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment, method-assign]
