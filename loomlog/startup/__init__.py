"""What saves time in a process that is loomlog's own, and would be an intrusion in any other."""

import atexit
import os
from abc import ABC, ABCMeta

from loomlog.startup import compiled


def prepare(purpose: str) -> None:
    """Before the bulk of the imports. Processes of one `purpose` import much the same."""
    compiled.keep_in_cache(purpose)
    ABC.__init_subclass__ = classmethod(_choose_metaclass)  # type: ignore[assignment, method-assign]


class _WithoutVirtualSubclasses(ABCMeta):
    """`ABCMeta` answers `isinstance` in Python, and searches all subclasses the first time that it answers no."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


def _choose_metaclass(cls: type[ABC], /, **options: object) -> None:
    """Ops, attributes, values and blocks all inherit theirs from that module. None of them has a virtual subclass."""
    super(ABC, cls).__init_subclass__(**options)
    if cls.__module__ == "xdsl.ir.core" and type(cls) is ABCMeta:
        cls.__class__ = _WithoutVirtualSubclasses  # type: ignore[assignment]
    if cls.__module__ == "xdsl.ir.core" and cls.__name__ in ("SSAValue", "_IRNode"):
        cls.__hash__ = object.__hash__  # type: ignore[method-assign]  # theirs is by identity too, but in Python


def skip_teardown(status: int) -> None:
    """Once threads and exit functions are done, Python would take every module apart: a tenth of a small command."""
    atexit.register(id, _Exit(status))


class _Exit:
    """`atexit` lets go of its functions' arguments when it has called them all."""

    def __init__(self, status: int) -> None:
        self._status = status

    def __del__(self) -> None:
        os._exit(self._status)
