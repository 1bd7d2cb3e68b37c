"""Machine code by key: from the cache, or else compiled now. A module of native functions is loaded on first use."""

import ctypes
import io
import os
import pickle
import threading
from collections.abc import Callable, Iterable
from functools import cache as memoized
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import llvmlite

from loomlog import llvm_text
from loomlog.datalog.machine import cache, loader

T = TypeVar("T")

_ENGINE = "loomlog.datalog."

_lock = threading.RLock()
_runtime: dict[tuple[str, bool], loader.Image] = {}
_is_optimized = False


def optimize_runtime() -> None:
    """From now on, the runtime is one that takes longer to compile. Both kinds can work on the same tables."""
    global _is_optimized
    _is_optimized = True
    function.cache_clear()
    address_of_symbol.cache_clear()


@memoized
def _checksum_of_sources(root: Path, *others: str) -> bytes:
    paths = sorted(f"{folder}/{name}" for folder, _, names in os.walk(root) for name in names if name.endswith(".py"))
    parts = []
    for path in (*paths, *others):
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            parts.append(file.read())
    return cache.checksum(b"\0".join(parts))


@memoized
def _compiler_identity() -> bytes:
    """Everything besides the rules that the engine's machine code depends on."""
    platform = repr((llvmlite.__version__, os.uname().machine)).encode()
    return platform + _checksum_of_sources(Path(__file__).parents[1], llvm_text.__file__)


def digest(description: object) -> str:
    return cache.checksum(_compiler_identity() + ascii(description).encode()).hex()


def digest_of_texts(texts: Iterable[str]) -> str:
    return digest([cache.checksum(text.encode(errors="surrogatepass")) for text in texts])


class Writer(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Named tuples are loaded without their constructors, which are slow."""
        return (tuple.__new__, (type(value), tuple(value))) if isinstance(value, tuple) else NotImplemented


def found(description: object) -> Any:
    """None if the cache lacks it."""
    entry = cache.fetch(digest(description))
    return None if entry is None else pickle.loads(entry)


def keep(description: object, value: object) -> None:
    file = io.BytesIO()
    Writer(file).dump(value)
    cache.store(digest(description), file.getvalue())


def cached(description: object, make: Callable[[], T]) -> T:
    value: T | None = found(description)
    if value is None:
        with _lock:
            value = make()
        keep(description, value)
    return value


def load(code: loader.Object) -> loader.Image:
    return loader.load(code, address_of_symbol)


@memoized
def address_of_symbol(symbol: str) -> int:
    """`package.module.function` is a native function, and a plain name is in the C library.

    A module outside the engine is always optimized. Its code may depend only on the engine and on its own folder.
    """
    module, dot, _ = symbol.rpartition(".")
    if not dot:
        return ctypes.cast(_c_library()[symbol], ctypes.c_void_p).value or 0
    is_outside = not module.startswith(_ENGINE)
    key = module, _is_optimized or is_outside
    with _lock:
        if key not in _runtime:
            sources = is_outside and _checksum_of_sources(Path(import_module(module).__file__ or "").parent)
            _runtime[key] = load(cached((key, sources), lambda: _compile_runtime(*key)))
    return _runtime[key].address(symbol)


@memoized
def function(symbol: str, parameters: int) -> Callable[..., int]:
    return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * parameters)(address_of_symbol(symbol))


@memoized
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _compile_runtime(name: str, optimize: bool) -> loader.Object:
    from loomlog.datalog.machine.compiler import compile_object
    from loomlog.datalog.machine.routines import Routine
    from loomlog.datalog.machine.translator import Module

    module = Module()
    for routine in vars(import_module(name)).values():
        if isinstance(routine, Routine) and routine.kind == "native" and routine.function.__module__ == name:
            module.define(routine)
    return loader.laid_out(compile_object(str(module), optimize))
