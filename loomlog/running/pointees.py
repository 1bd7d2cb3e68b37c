"""The arrays that a C function's pointers point to. They are taken as their bytes, and never converted."""

import ctypes
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from loomlog.backend.invocation.interface import MAX_STORAGE_BYTES, Buffer
from loomlog.backend.invocation.scalars import Scalar
from loomlog.running.arguments import Arguments, Given
from loomlog.running.conversions import Array, dtype_of, is_native

_NUMBERS = "iufcmM"  # the kinds of dtype


def bind_bytes(arguments: Arguments, number: int, array: Array) -> None:
    _check(arguments, number, array)
    dense = np.asarray(array, _little_endian(array.dtype), order="C")
    _bind(arguments, number, array, bytearray(dense.reshape(-1).view(np.uint8).data), 0)


def bind_views(arguments: Arguments, arrays: Mapping[int, Array]) -> None:
    """Arrays that are parts of one array are bound to one storage, from its start to the end of the last of them."""
    views = {}
    for number, array in arrays.items():
        if array.flags.c_contiguous and array.dtype.isnative:
            _check(arguments, number, array)
            views[number] = array
        else:
            bind_bytes(arguments, number, array)
    for group in _by_owner(views):
        for number in group:
            if not views[number].size and any(views[other].size for other in group):
                problem = "is an empty part of another argument's array, and NumPy does not keep where that starts"
                raise arguments.error(number, problem, 'give a string, "argJ+BYTES"')
        starts, ends = zip(*(_bounds(views[number]) for number in group), strict=True)
        _require_small(arguments, group[0], (end := max(ends)) - min(starts))
        start = max(_bounds(_owner(views[group[0]]))[0], end - MAX_STORAGE_BYTES)
        data = bytearray((ctypes.c_char * (end - start)).from_address(start))
        for number in group:
            _bind(arguments, number, views[number], data, _bounds(views[number])[0] - start)


def _by_owner(views: Mapping[int, Array]) -> list[list[int]]:
    """By addresses, as `np.frombuffer` can make several owners of the same memory."""
    groups: list[list[int]] = []
    reached = 0
    for (start, end), number in sorted((_bounds(_owner(view)), number) for number, view in views.items()):
        if start >= reached:
            groups.append([])
        groups[-1].append(number)
        reached = max(reached, end)
    return groups


def _owner(view: Array) -> Array:
    return view.base if isinstance(view.base, np.ndarray) and view.base.flags.forc else view


def _bounds(dense: Array) -> tuple[int, int]:
    return dense.ctypes.data, dense.ctypes.data + dense.nbytes


def _little_endian(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype.newbyteorder("<")


def _bind(arguments: Arguments, number: int, array: Array, data: bytearray, offset: int) -> None:
    arguments.buffers[number] = Buffer.behind_pointer(data, offset, arguments.element(number).size)
    arguments.given[number] = Given(array.dtype, array.shape)


def _require_small(arguments: Arguments, number: int, size: int) -> None:
    if size > MAX_STORAGE_BYTES:
        raise arguments.error(number, f"needs more than {MAX_STORAGE_BYTES >> 30} GiB")


def _check(arguments: Arguments, number: int, array: Array) -> None:
    """Refuses an array whose numbers the function would read as others."""
    dtype, lane = array.dtype, arguments.element(number).lane
    if dtype.hasobject or not dtype.itemsize or dtype.kind == "T":
        raise arguments.error(number, f"takes bytes, but `arg{number}` holds {dtype}", "give it a dtype of numbers")
    _require_small(arguments, number, array.nbytes)
    if dtype.names and arguments.interface.arguments[number].value.uses and not _is_aligned(dtype):
        problem = f"points to structures, but those of `arg{number}` lack padding"
        remedy = "make the dtype with `align=True`, or give `.view(np.uint8)` of the array if the `struct` is packed"
        arguments.warn(number, problem, remedy, "C puts each field at a multiple of its size")
    if not arguments.interface.served[number].is_typed or dtype.kind not in _NUMBERS or dtype.itemsize == 1:
        return
    is_float, size = dtype.kind in "fc", dtype.itemsize // (2 if dtype.kind == "c" else 1)
    if size == lane.size and is_float == lane.is_float:
        return
    problem, remedies = f"points to `{lane.name}`, but `arg{number}` holds {dtype.name}", []
    if is_native(lane):
        remedies.append(f"convert it with `.astype(np.{_fitting(dtype, lane)})`")
    remedies.append("give `.view(np.uint8)` of it if those bytes are meant")
    if not (is_float and not lane.is_float and lane.size in (size, dtype.itemsize)):
        raise arguments.error(number, problem, ", or ".join(remedies))
    arguments.warn(number, problem, ", or ".join(remedies), "it gets their bits, which is right if it only copies them")


def _is_aligned(dtype: np.dtype[Any]) -> bool:
    """Whether each number is at a multiple of its alignment, in every element of an array."""

    def numbers(part: np.dtype[Any], at: int) -> Iterator[tuple[int, int]]:
        if part.base.fields is None:
            yield at, part.base.alignment
        for field, within, *_ in (part.base.fields or {}).values():
            yield from numbers(field, at + within)

    return all(at % alignment == dtype.itemsize % alignment == 0 for at, alignment in numbers(dtype, 0))


def _fitting(given: np.dtype[Any], lane: Scalar) -> str:
    if given.kind == "c" and lane.is_float and lane.bits >= 32:
        return f"complex{2 * lane.bits}"
    is_unsigned = given.kind == "u" and not lane.is_float
    return f"uint{lane.bits}" if is_unsigned else dtype_of(lane).name


def as_given(given: Given, buffer: Buffer) -> Array:
    """It may be a view of the storage."""
    array: Array = np.ndarray(given.shape, _little_endian(given.dtype), buffer.data, buffer.offset)
    return array.astype(given.dtype, copy=False)


def as_words(structures: Array, size: int) -> Array:
    """Flat, with the bytes of each in an item of `size`."""
    return (
        structures.astype(_little_endian(structures.dtype))
        .reshape(-1)
        .view(f"V{structures.itemsize}")
        .astype(f"V{size}")
    )


def type_name(dtype: np.dtype[Any]) -> str:
    """As MLIR would write it."""
    if dtype.kind == "c":
        return f"complex<f{4 * dtype.itemsize}>"
    if dtype.kind in "iuf":
        return f"{'ui' if dtype.kind == 'u' else dtype.kind}{8 * dtype.itemsize}"
    return "struct" if dtype.names else {"b": "i1", "S": "bytes", "V": "bytes"}.get(dtype.kind, dtype.name)


def item_texts(flat: Array) -> Iterator[str]:
    dtype = flat.dtype
    if flat.ndim > 1:  # a field that is an array
        return (f"[{', '.join(item_texts(row))}]" for row in flat)
    if dtype.names:
        items = zip(*(item_texts(flat[name]) for name in dtype.names), strict=True)
        return ("{" + ", ".join(map("{}: {}".format, dtype.names, fields)) + "}" for fields in items)
    if dtype.kind == "c":
        return map("({}, {})".format, item_texts(flat.real), item_texts(flat.imag))
    if dtype.kind == "f" and dtype.itemsize <= 8:
        scalar = Scalar(type_name(dtype), 8 * dtype.itemsize)
        data = flat.astype(_little_endian(dtype)).tobytes()
        return (
            scalar.text(scalar.unpack(data, at * scalar.size)) if text == "nan" else repr(float(text))
            for at, text in enumerate(flat.astype(str).tolist())
        )
    if dtype.kind == "b":
        return (("false", "true")[item] for item in flat.tolist())
    return map(str, flat.tolist() if dtype.kind in "iuSV" else flat)
