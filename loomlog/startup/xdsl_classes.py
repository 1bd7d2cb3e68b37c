"""Makes xDSL's classes quicker to define, to test for and to hash, once something imports them."""

import sys
from abc import ABCMeta
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


def adjust_on_import() -> None:
    sys.meta_path.insert(0, _Finder())


class _WithoutVirtualSubclasses(ABCMeta):
    """`ABCMeta` answers `isinstance` in Python, and searches all subclasses the first time that it answers no."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


def _adjust_core(core: ModuleType) -> None:
    """All ops, attributes, values and blocks inherit from these. None of them has a virtual subclass."""
    for each in vars(core).values():
        if type(each) is ABCMeta and each.__module__ == core.__name__:
            each.__class__ = _WithoutVirtualSubclasses
    core.SSAValue.__hash__ = core._IRNode.__hash__ = object.__hash__  # theirs is by identity too, but in Python


def _adjust_operations(operations: ModuleType) -> None:
    operations.IRDLOperation.__hash__ = object.__hash__


class _UnparsedFormat:
    """An op's `assembly_format`, which is parsed when such an op is first read or printed."""

    def __init__(self, from_str: Callable[..., Any], *arguments: object) -> None:
        self._parsed = cache(partial(from_str, *arguments))

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = found = getattr(self._parsed(), name)
        return found


def _defer_formats(formats: ModuleType) -> None:
    formats.FormatProgram.from_str = staticmethod(partial(_UnparsedFormat, formats.FormatProgram.from_str))


_ADJUSTMENTS = {
    "xdsl.ir.core": _adjust_core,
    "xdsl.irdl.operations": _adjust_operations,
    "xdsl.irdl.declarative_assembly_format": _defer_formats,
}


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _ADJUSTMENTS else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _ADJUSTMENTS[self.name](module)
