"""Datalog rules that say what memory MLIR, LLVM IR and AMDGPU assembly touch, and what must wait for what.

The public surface is the `loomlog` command, `__version__`, the names in `__all__` and the module `triton`. Every other
submodule is internal.
"""

from loomlog.version import __version__ as __version__

TYPE_CHECKING = False  # as in `typing`, which is slow to import
if TYPE_CHECKING:
    from loomlog import triton as triton
    from loomlog.api import (
        Answers,
        Cause,
        Diagnostic,
        Explanation,
        LoomlogError,
        Module,
        Node,
        Run,
        Step,
        load,
        loads,
        query,
        solve,
    )

__all__ = [
    "Answers",
    "Cause",
    "Diagnostic",
    "Explanation",
    "LoomlogError",
    "Module",
    "Node",
    "Run",
    "Step",
    "load",
    "loads",
    "query",
    "solve",
]


def __getattr__(name: str) -> object:
    """The command line does not pay for the API."""
    if name == "triton":  # not in `__all__`, where `import *` would hide Triton itself
        from importlib import import_module

        return import_module("loomlog.triton")
    if name not in __all__:
        raise AttributeError(f"module 'loomlog' has no attribute {name!r}")
    from loomlog import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__, "triton"]
