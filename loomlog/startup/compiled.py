"""Keeps in the cache what importing would compile anew in each process, since no `.pyc` file holds it.

That is the methods of dataclasses, of which xDSL has hundreds, those of named tuples, and regular expressions. Where
Python writes no `.pyc` files, as under `PYTHONDONTWRITEBYTECODE`, it is also the modules that have none.
"""

import atexit
import collections
import dataclasses
import inspect
import marshal
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from types import FunctionType, SimpleNamespace
from typing import Any

from loomlog.datalog.machine import cache

_LATEST_PYTHON = (3, 14)  # that this is known to fit; a later one only starts more slowly
_MOST_PIECES = 4096


class _Pieces:
    """One entry of the cache. Each piece is kept with its source, or a hash of that, so an outdated one is not used."""

    def __init__(self, purpose: str) -> None:
        self._key = cache.checksum(ascii((purpose, __file__, sys.version, sys.flags.optimize)).encode()).hex()
        entry = cache.fetch(self._key, warns=False)
        self._kept: dict[object, tuple[bytes, bytes]] = marshal.loads(entry) if entry else {}
        self._has_changed = False

    def get(self, name: object, make: Callable[[], Any], version: bytes = b"") -> Any:
        kept = self._kept.get(name)
        if kept is None or kept[0] != version:
            kept = self._kept[name] = version, marshal.dumps(make())
            self._has_changed = True
        return marshal.loads(kept[1])

    def store(self) -> None:
        if self._has_changed:
            with suppress(MemoryError):
                cache.store(self._key, marshal.dumps(dict([*self._kept.items()][-_MOST_PIECES:])))


def keep_in_cache(purpose: str) -> None:
    if sys.version_info[:2] > _LATEST_PYTHON:
        return
    pieces = _Pieces(purpose)
    atexit.register(pieces.store)

    def run(mode: str, text: str, *scopes: Any) -> Any:
        return eval(pieces.get((mode, text), lambda: compile(text, "<string>", mode)), *scopes)

    vars(collections)["eval"] = partial(run, "eval")
    vars(dataclasses)["exec"] = partial(run, "exec")
    vars(dataclasses)["dataclass"] = _without_generated_docstrings(dataclasses.dataclass)
    vars(re)["compile"] = _compiler_of_patterns(pieces)
    SourceFileLoader.source_to_code = _compiler_of_modules(pieces)  # type: ignore[method-assign]


def _compiler_of_modules(pieces: _Pieces) -> Any:
    plain = SourceFileLoader.source_to_code

    def source_to_code(loader: SourceFileLoader, source: bytes, path: str, **options: Any) -> Any:
        make = partial(plain, loader, source, path, **options)
        gets_pyc = not sys.dont_write_bytecode and os.access(os.path.dirname(path), os.W_OK)  # noqa: PTH120
        return make() if gets_pyc or options else pieces.get(path, make, source_hash(source))

    return source_to_code


def _without_generated_docstrings(dataclass: Callable[..., Any]) -> Callable[..., Any]:
    """Of a class that has none, `dataclass` works out the signature."""

    def decorate(cls: type | None = None, /, **options: Any) -> Any:
        if cls is None:
            return partial(decorate, **options)
        cls.__doc__ = cls.__doc__ or cls.__name__
        return dataclass(cls, **options)

    return decorate


def _compiler_of_patterns(pieces: _Pieces) -> Callable[..., re.Pattern[Any]]:
    """`re` translates a pattern in Python, and hands the result to its engine in C. That result is what is kept."""
    plain, compiler = re.compile, vars(re._compiler)  # type: ignore[attr-defined]

    def plainly_typed(pattern: str, flags: int, code: list[int], *groups: object) -> tuple[object, ...]:
        return pattern, flags, [*map(int, code)], *groups

    translate = FunctionType(compiler["compile"].__code__, compiler | {"_sre": SimpleNamespace(compile=plainly_typed)})

    def compile_pattern(pattern: Any, flags: int = 0) -> Any:
        is_in_function = sys._getframe(1).f_code.co_flags & inspect.CO_NEWLOCALS  # then it may come from the input
        if is_in_function or type(pattern) not in (str, bytes):
            return plain(pattern, flags)
        return compiler["_sre"].compile(*pieces.get((pattern, int(flags)), lambda: translate(pattern, int(flags))))

    return compile_pattern
