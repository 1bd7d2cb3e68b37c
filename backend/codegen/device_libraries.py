"""Finds and reads ROCm's device libraries."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loomlog.dependencies import lookup
from loomlog.diagnostics import LoomlogError, Span
from loomlog.files import read_bytes

# Each defines the functions that start with its name, as in `__ocml_sin_f32`, and may call those after it.
NAMES = ("ockl", "ocml")
_FOLDERS = (
    ".",
    "amdgcn/bitcode",  # ROCm
    "lib/amdgcn/bitcode",  # conda-forge
    "lib/*/amdgcn/bitcode",  # ROCm's wheels, and Debian
    "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",  # ROCm's package of the libraries alone
)
_ADVICE = (
    "install `rocm-device-libs` from ROCm or conda-forge, and give its folder as `--device-libs DIR` or `ROCM_PATH`"
)


@dataclass(frozen=True)
class DeviceLibraries:
    """With their contents, so that a worker needs no shared disk, and the key of a result covers them."""

    folder: str
    bitcode: dict[str, bytes] = field(repr=False)  # by name

    @classmethod
    def read(cls, given: str | os.PathLike[str]) -> "DeviceLibraries":
        """Takes the folder of the bitcode, or the prefix that it was installed in."""
        if libraries := _under(os.fspath(given)):
            return libraries
        notes = [f"it was looked for there, and in {', '.join(_FOLDERS[1:])}"] * os.path.isdir(given)  # noqa: PTH112
        raise cls.fault(f"cannot find ROCm's device libraries: {_lack(os.fspath(given))}", notes)

    def path(self, name: str) -> str:
        return str(Path(self.folder, f"{name}.bc"))

    @staticmethod
    def fault(message: str, notes: Sequence[str] = ()) -> LoomlogError:
        return LoomlogError("device-libs", message, notes=notes, help=_ADVICE)


def installed() -> DeviceLibraries | None:
    """Those of `ROCM_PATH`. It may be set for other reasons, so this is only for code that needs them."""
    return _environment()[1]


def missing(what: str, place: Span | None, alternative: str | None = None) -> LoomlogError:
    """The error for `what`, which needs them, when none are given or installed."""
    prefix, _ = _environment()
    notes = [f"`ROCM_PATH` is set, but {_lack(prefix)}"] if prefix else []
    advice = f"{_ADVICE}; or {alternative}" if alternative else _ADVICE
    return LoomlogError("cannot-build", f"{what} needs ROCm's device libraries", place, notes=notes, help=advice)


@lookup
def _environment() -> tuple[str, DeviceLibraries | None]:
    prefix = os.environ.get("ROCM_PATH", "")
    return prefix, _under(prefix)


def _under(prefix: str) -> DeviceLibraries | None:
    if not os.path.isdir(prefix):  # noqa: PTH112, which can raise
        return None
    for pattern in _FOLDERS:
        if found := sorted(Path(prefix).glob(f"{pattern}/ocml.bc")):
            paths = {name: found[-1].with_name(f"{name}.bc") for name in NAMES}
            bitcode = {name: read_bytes(path) for name, path in paths.items() if path.is_file()}
            return DeviceLibraries(str(found[-1].parent), bitcode)
    return None


def _lack(prefix: str) -> str:
    return f"{prefix} has no `ocml.bc`" if os.path.isdir(prefix) else f"`{prefix}` is not a folder"  # noqa: PTH112
