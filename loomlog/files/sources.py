"""Finds the file of Triton, HIP or OpenCL that debug information names."""

from pathlib import Path

from loomlog.diagnostics import Frame, Source
from loomlog.files.reading import decoded, read_regular_file


def find_source(frame: Frame, beside: str) -> Source | None:
    """`beside` is the input whose debug information has the `frame`. The result is named by a path that exists."""
    for folder in (Path(), *Path(beside).parents):
        if (data := read_regular_file(path := str(folder / frame.folder / frame.file))) is not None:
            return decoded(path, data)
    return None
