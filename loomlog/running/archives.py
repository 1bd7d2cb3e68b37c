"""NumPy's `.npz` files, which are ZIP archives of arrays."""

import io
import os
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import BinaryIO

import numpy as np

from loomlog.diagnostics import LoomlogError
from loomlog.running.conversions import Array

_END, _MOST_END_BYTES, _MANY = b"PK\5\6", 22 + 0xFFFF, 0xFFFF  # of the record that ends an archive


@contextmanager
def _opened(path: str) -> Iterator[zipfile.ZipFile]:
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise LoomlogError("file", f"cannot read {path}: {error.strerror}") from error
    try:
        with file, warnings.catch_warnings(action="ignore"), zipfile.ZipFile(file) as archive:
            _require_whole(file, archive)
            yield archive
    except Exception as error:  # the decompressors and NumPy's reader of headers raise errors of many kinds
        cause = str(error).partition("\n")[0][:200] or "it ends too soon"
        raise LoomlogError(
            "file", f"cannot read {path} as arrays: {cause}", help="save it with `numpy.savez`"
        ) from error


def _require_whole(file: BinaryIO, archive: zipfile.ZipFile) -> None:
    """`zipfile` does not count the members."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_END_BYTES))
    if int.from_bytes(file.read().rpartition(_END)[2][6:8], "little") not in (len(archive.infolist()), _MANY):
        raise ValueError("its list of members is damaged")


def _key(member: zipfile.ZipInfo) -> str:
    return member.filename.removesuffix(".npy")


def read_arrays(path: str, is_wanted: Callable[[str], object]) -> dict[str, Array]:
    with _opened(path) as archive:
        if damaged := archive.testzip():  # `zipfile` checks the sum of a member only when all of it is read
            raise ValueError(f"its member {damaged!r} is damaged")
        return {_key(member): _array(archive, member) for member in archive.infolist() if is_wanted(_key(member))}


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as stream:
        try:
            array: Array = np.lib.format.read_array(stream)
        except Exception as error:
            raise ValueError(f"`{_key(member)}`: {error.args[0] if len(error.args) > 1 else error}") from error
        if stream.read(1) or not array.itemsize:
            raise ValueError(f"the header of `{_key(member)}` does not fit its data")
    if array.dtype.kind == "U" and (array.ravel().view(f"{array.dtype.byteorder}u4") > 0x10FFFF).any():
        raise ValueError(f"the strings of `{_key(member)}` are not Unicode")
    return array


def _encoded(array: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def new_archive(arrays: Mapping[str, Array]) -> bytes:
    stream = io.BytesIO()
    np.savez(stream, **arrays)  # type: ignore[arg-type]
    return stream.getvalue()


def updated_archive(path: str, replaced: Mapping[str, Array], defaults: Mapping[str, Array]) -> bytes:
    """With the arrays `replaced`, and those of `defaults` that it lacks. Its other members are copied unread."""
    stream = io.BytesIO()
    with _opened(path) as old, zipfile.ZipFile(stream, "w") as new:
        new.comment, missing = old.comment, {**defaults, **replaced}
        for member in old.infolist():
            key = _key(member)
            missing.pop(key, None)
            new.writestr(copy(member), _encoded(replaced[key]) if key in replaced else old.read(member))
        for key, array in missing.items():
            new.writestr(zipfile.ZipInfo(f"{key}.npy"), _encoded(array))
    return stream.getvalue()
