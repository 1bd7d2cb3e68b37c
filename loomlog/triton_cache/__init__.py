"""The files that Triton stores beside a kernel's code. They hold what the code leaves unsaid."""

from pathlib import Path

from loomlog.files import read_side_file

SUFFIXES = (".amdgcn", ".hsaco", ".llir")
METADATA, TTIR = ".json", ".ttir"

_MARKS = {METADATA: b'"enable_fp_fusion"', TTIR: b"tt.func"}


def beside(path: str, suffix: str) -> str:
    return str(Path(path).with_suffix(suffix))


def read_beside(path: str) -> bytes:
    """The metadata or the Triton IR. Nothing if there is no such file, or if it is not Triton's."""
    return read_side_file(Path(path), _MARKS[Path(path).suffix])
