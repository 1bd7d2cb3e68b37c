"""Arguments from, and results to, NumPy's `.npz` files."""

import re
from collections.abc import Container, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from loomlog.backend.invocation.interface import MAX_STORAGE_BYTES, Buffer, Call, Interface, Outcome
from loomlog.backend.invocation.scalars import Number, Scalar, Vector
from loomlog.diagnostics import LoomlogError, counted
from loomlog.dialect import marks
from loomlog.dialect.syntax import integers_of
from loomlog.frontend.mlir.shapes import Shape, footprint, resolved, shape_of
from loomlog.running.archives import new_archive, read_arrays
from loomlog.running.arguments import Arguments, Given
from loomlog.running.conversions import Array, converted, dtype_of, is_native
from loomlog.running.outcomes import pointer_text, texts
from loomlog.running.pointees import as_given, as_words, bind_bytes, bind_views

_SHARED = (int, float, tuple, bytes)  # Python may make one object of two that are equal
_UNTYPED = (int, float, tuple, list, range)


class Loaded(NamedTuple):
    key: str
    array: Array


def load_arguments(path: str, arguments: Arguments, skipped: Container[int]) -> dict[int, Loaded]:
    """Returns the arrays that it has bound, by argument."""
    interface, loaded = arguments.interface, {}
    for key, array in read_arrays(path, re.compile("arg[0-9]{1,9}").fullmatch).items():
        number = int(key[3:])
        if number >= len(interface.arguments):
            message = f"{path} has `{key}`, but `{interface.name}` has {counted(len(interface.arguments), 'argument')}"
            raise LoomlogError("argument", message)
        if number not in skipped:
            bind_array(arguments, number, array)
            loaded[number] = Loaded(key, array)
    return loaded


def call_with(arguments: Arguments, values: Sequence[Any]) -> Call:
    """From a Python object for each argument."""
    interface, aliases, first, views = arguments.interface, [], dict[int, int](), dict[int, Array]()
    for number, value in enumerate(values):
        kind, port, _ = interface.arguments[number]
        if isinstance(value, str | None) and (number in interface.served or interface.scalar(port).is_pointer):
            arguments.pointers.append((number, "null" if value is None else value))
        elif kind == "memory" and not isinstance(value, _SHARED) and first.setdefault(id(value), number) != number:
            aliases.append((number, str(first[id(value)])))
        elif not interface.takes_bytes(number):
            bind_array(arguments, number, _as_array(value, arguments.element(number)))
        elif isinstance(value, _UNTYPED) and not isinstance(value, np.generic) and port.uses:
            _bind_numbers(arguments, number, _as_array(value, arguments.element(number)))
        elif _is_bytes(arguments, number, array := np.asarray(value)):
            views[number] = array
        else:
            bind_array(arguments, number, array)
    bind_views(arguments, views)
    return arguments.call([], [], aliases)


def _as_array(value: object, element: Scalar) -> Array:
    """NumPy would round a list that has an integer of 2**63 or more to floats."""
    array = np.asarray(value)
    is_rounded = array.dtype.kind == "f" and isinstance(value, list | tuple) and not element.lane.is_float
    return np.asarray(value, object) if is_rounded else array


def _is_bytes(arguments: Arguments, number: int, array: Array) -> bool:
    """NumPy has no `bf16`, so floats are converted to that."""
    if not arguments.interface.takes_bytes(number) or array.dtype.kind == "U":
        return False
    is_bfloat = arguments.interface.served[number].is_typed and arguments.element(number).lane.name == "bf16"
    return not (is_bfloat and array.dtype.kind == "f")


def _bind_numbers(arguments: Arguments, number: int, array: Array) -> None:
    """Converts them to what the pointer points to."""
    lane = arguments.element(number).lane
    data = bytearray(_encoded(arguments, number, array, lane).tobytes())
    arguments.buffers[number] = Buffer.behind_pointer(data, 0, arguments.element(number).size)
    arguments.note_converted(number)
    if is_native(lane) and lane.name != "bf16":
        arguments.given[number] = Given(dtype_of(lane), array.shape)


def bind_array(arguments: Arguments, number: int, array: Array) -> None:
    if number in arguments.interface.served and array.dtype.kind == "U" and arguments.element(number).bits <= 64:
        arguments.pointers.append((number, " ".join(array.ravel())))
    elif _is_bytes(arguments, number, array):
        bind_bytes(arguments, number, array)
    elif arguments.interface.takes_bytes(number):
        _bind_numbers(arguments, number, array)
    else:
        _bind_converted(arguments, number, array)


def _bind_converted(arguments: Arguments, number: int, array: Array) -> None:
    kind, value, _ = arguments.interface.arguments[number]
    scalar, shape = arguments.interface.scalar(value), arguments.shape(number)
    if scalar.is_pointer:
        arguments.pointers += [(number, str(text)) for text in array.ravel()]
        return
    if kind == "value" and array.dtype.names and array.itemsize <= scalar.size and not array.dtype.hasobject:
        elements = as_words(array, scalar.size)  # C passes a small structure as one number
    elif isinstance(scalar, Vector):
        array = _joined(arguments, number, array, scalar)
        elements = array.ravel()
    else:
        elements = _encoded(arguments, number, array, scalar)
    if kind != "memory":
        if kind == "value" and array.size != 1:
            raise arguments.error(number, f"is one value, but `arg{number}` has {counted(array.size, 'element')}")
        arguments.tokens[number] = [scalar.unpack(element.tobytes()) for element in elements]
    elif (found := arguments.question_marks(number, array.shape)) is not None:
        if (size := footprint(shape, found)) * scalar.size > MAX_STORAGE_BYTES:
            raise arguments.error(number, f"needs more than {MAX_STORAGE_BYTES >> 30} GiB")
        buffer = arguments.buffers[number] = Buffer(bytearray(size * scalar.size), size, found)
        _logical(buffer, shape, elements.dtype)[...] = elements.reshape(array.shape)
    elif (
        array.ndim == 1
        or shape_of(value.type) is None
        or (array.size == 1 and footprint(shape, [1] * len(shape.numbers)) == 1)
    ):
        arguments.buffers[number] = arguments.over_storage(number, bytearray(elements.tobytes()), exact=True)
        arguments.given_as_storage.add(number)
    else:
        raise arguments.error(number, f"does not fit `arg{number}`, whose shape is {array.shape}")


def _joined(arguments: Arguments, number: int, array: Array, vector: Vector) -> Array:
    """The last dimensions of `array` are the lanes. Each item of the result has the bytes of one vector."""
    outer = array.shape[: max(0, array.ndim - len(vector.shape))]
    if array.shape != outer + vector.shape:
        raise arguments.error(number, f"needs an array whose shape ends in {vector.shape}, not {array.shape}")
    lanes = [vector.lane.unpack(lane.tobytes()) for lane in _encoded(arguments, number, array, vector.lane)]
    packed = (vector.pack(vector.join(lanes[at : at + vector.lanes])) for at in range(0, len(lanes), vector.lanes))
    return np.frombuffer(b"".join(packed), np.dtype((np.void, vector.size))).reshape(outer)


def _encoded(arguments: Arguments, number: int, array: Array, scalar: Scalar) -> Array:
    """Flat, with the bytes of one element in each item."""
    flat, raw = array.ravel(), np.dtype((np.void, max(1, scalar.size)))
    is_exact = flat.dtype.kind == "O" and not scalar.is_float and all(isinstance(item, Real) for item in flat)
    if flat.dtype.kind not in "biuf" + "U" * (scalar.bits > 64) and not is_exact:
        raise arguments.error(number, f"takes `{scalar.name}`, but `arg{number}` holds {flat.dtype}")
    if scalar.is_float:
        floats = _bfloats(flat) if scalar.name == "bf16" else converted(flat, dtype_of(scalar))
        for item in flat[np.isinf(floats) & ~np.isinf(flat)][:1]:
            raise arguments.not_one(number, str(item), scalar)
        return ((floats.view("<u4") >> 16).astype("<u2") if scalar.name == "bf16" else floats).view(raw)
    if flat.dtype.kind in "iu" and is_native(scalar):
        for extreme in (flat.min(), flat.max()) if flat.size else ():
            arguments.parse(number, str(extreme), scalar)
        return flat.astype(dtype_of(scalar)).view(raw)
    whole = [int(item) if not isinstance(item, str) and item % 1 == 0 else item for item in flat.tolist()]
    parsed = [arguments.parse(number, str(item) if scalar.bits else "none", scalar) for item in whole]
    return np.frombuffer(b"".join(scalar.pack(item).ljust(1, b"\0") for item in parsed), raw)


def _bfloats(flat: Array) -> Array:
    """The nearest, as `float32`. Rounding to odd first keeps the second rounding right."""
    single = converted(flat, "<f4")
    bits, nans = single.view("<u4"), np.isnan(single)
    with np.errstate(invalid="ignore"):
        size, exact = (np.abs(each.astype(np.longdouble)) for each in (single, flat))
        odd = bits - (size > exact) | (size != exact)
    nearest = np.where(nans, bits | (bits % 2**16 != 0).astype("<u4") << 22, odd + 0x7FFF + (odd >> 16 & 1))
    return np.asarray(nearest >> 16 << 16, "<u4").view("<f4")


def _logical(buffer: Buffer, shape: Shape, dtype: np.dtype[Any]) -> Array:
    sizes, strides, offset = resolved(shape, buffer.question_marks)
    offset = offset * dtype.itemsize + buffer.offset
    if not all(sizes):
        return np.empty(sizes, dtype)
    return np.ndarray(sizes, dtype, buffer.data, offset, [stride * dtype.itemsize for stride in strides])


def _floats(raw: Array, scalar: Scalar) -> Array:
    if scalar.name == "bf16":
        raw = np.asarray(raw.view("<u2").astype("<u4") << np.uint32(16))
    return raw.view(dtype_of(scalar))


def _decoded(values: Sequence[Number], scalar: Scalar, shape: tuple[int, ...]) -> Array:
    if isinstance(scalar, Vector):
        return _decoded([lane for value in values for lane in scalar.split(value)], scalar.lane, shape + scalar.shape)
    if scalar.is_float:
        return _floats(np.frombuffer(b"".join(map(scalar.pack, values)), f"V{scalar.size}"), scalar).reshape(shape)
    signed = dtype_of(scalar).kind in "iU"
    return np.array([scalar.signed(int(value)) if signed else value for value in values], dtype_of(scalar)).reshape(
        shape
    )


def _array(buffer: Buffer, shape: Shape | None, scalar: Scalar) -> Array:
    """With no shape, the flat storage."""
    raw = _logical(buffer, shape or Shape((buffer.elements,)), np.dtype((np.void, scalar.size)))
    if scalar.is_float:
        return _floats(raw, scalar)
    if is_native(scalar):
        return raw.view(dtype_of(scalar))
    return _decoded([scalar.unpack(item.tobytes()) for item in raw.ravel()], scalar, raw.shape)


def saved_outcome(arguments: Arguments, call: Call, outcome: Outcome) -> bytes:
    memrefs = {f"arg{number}": array for number, array in memref_arrays(arguments, call).items()}
    return new_archive(memrefs | pointer_arrays(arguments, call) | result_arrays(arguments.interface, call, outcome))


def pointer_arrays(arguments: Arguments, call: Call) -> dict[str, Array]:
    """A string for each served pointer that has no array of its own, by which it can be given again."""
    return {f"arg{number}": np.array(pointer_text(arguments, call, number)) for number in arguments.given_as_address}


def memref_arrays(arguments: Arguments, call: Call) -> dict[int, Array]:
    """By argument, each in the shape in which it was given. They may be views of the call's storage."""
    interface, arrays = arguments.interface, {}
    for number, (kind, value, _) in enumerate(interface.arguments):
        if number in arguments.given:
            arrays[number] = as_given(arguments.given[number], call.buffers[value])
        elif kind == "memory" and number not in arguments.given_as_address:
            shape = None if number in arguments.given_as_storage else arguments.shape(number)
            arrays[number] = _array(call.buffers[value], shape, interface.scalar(value))
    return arrays


def result_arrays(interface: Interface, call: Call, outcome: Outcome) -> dict[str, Array]:
    arrays = {}
    for number, (port, result) in enumerate(zip(interface.results, outcome.results, strict=True)):
        scalar, shape = interface.result_type(port), shape_of(port.value.type)
        if isinstance(result, Buffer):
            if (extents := integers_of(port.attributes.get(marks.SHAPE))) is not None and min(extents, default=0) >= 0:
                shape = Shape(tuple(extents))
            fits = shape and shape.numbers.count(None) == len(result.question_marks)
            fits = fits and shape and footprint(shape, result.question_marks) <= result.elements
            arrays[f"result{number}"] = _array(result, shape if fits else None, scalar)
        else:
            size = (len(result),) if port.kind == "stream" else ()
            pointers = np.array(texts(interface, call, scalar, result)).reshape(size) if scalar.is_pointer else None
            arrays[f"result{number}"] = _decoded(result, scalar, size) if pointers is None else pointers
    return arrays
