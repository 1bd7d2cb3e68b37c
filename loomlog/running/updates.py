"""Saves a run in the `.npz` file that its arguments came from, and changes no more of that than the run did."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from loomlog.backend.invocation.interface import Call, Outcome
from loomlog.diagnostics import LoomlogError
from loomlog.running.archives import updated_archive
from loomlog.running.arguments import Arguments
from loomlog.running.arrays import Loaded, memref_arrays, pointer_arrays, result_arrays
from loomlog.running.conversions import Array, exactly


class Update:
    """Make it before the run."""

    def __init__(self, path: str, loaded: Mapping[int, Loaded], arguments: Arguments, call: Call) -> None:
        self._path, self._loaded, self._arguments, self._call = path, loaded, arguments, call
        self._before = {number: array.copy() for number, array in memref_arrays(arguments, call).items()}

    def contents(self, outcome: Outcome) -> bytes:
        replaced = result_arrays(self._arguments.interface, self._call, outcome)
        unchanged = pointer_arrays(self._arguments, self._call)
        for number, after in memref_arrays(self._arguments, self._call).items():
            key, original = self._loaded.get(number, (f"arg{number}", None))
            if number in self._arguments.given:
                (unchanged if after.tobytes() == self._before[number].tobytes() else replaced)[key] = after
            elif not (changed := _differences(self._before[number], after)).any():
                unchanged[key] = after
            elif original is None:
                replaced[key] = after
            else:
                replaced[key] = self._merged(number, original, after[changed], changed.reshape(original.shape))
        return updated_archive(self._path, replaced, unchanged)

    def _merged(self, number: int, original: Array, values: Array, changed: Array) -> Array:
        """In the first dtype that holds both the new values and those that stay."""
        lane = self._arguments.interface.scalar(self._arguments.interface.arguments[number].value).lane
        if original.dtype.kind == "u" and values.dtype.kind in "iU" and not lane.name.startswith("si"):
            unsigned = np.array([str(int(value) & lane.mask) for value in values])  # the same bits
            if (fitted := exactly(unsigned, original.dtype)) is not None:
                values = fitted
        for dtype in _candidates(original.dtype, values.dtype):
            kept, new = exactly(original[~changed], dtype), exactly(values, dtype)
            if kept is not None and new is not None:
                merged = np.empty_like(original, np.result_type(dtype, kept, new) if dtype.kind == "U" else dtype)
                merged[~changed], merged[changed] = kept, new
                return merged
        message = f"no dtype holds both what the run wrote to `arg{number}` and the rest of it in {self._path}"
        raise LoomlogError("file", message, help="give `--out` another file")


def _differences(before: Array, after: Array) -> Array:
    """By their bits, as a NaN equals nothing and the two zeros are equal."""
    if after.dtype.kind == "f":
        before, after = (each.view(f"u{each.itemsize}") for each in (before, after))
    return np.asarray(before != after)


def _candidates(original: np.dtype[Any], own: np.dtype[Any]) -> list[np.dtype[Any]]:
    return [original, own, np.result_type(original, own), np.dtype(np.int64), np.dtype(np.float64)]
