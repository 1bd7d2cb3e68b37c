"""Arrays from one dtype to another, with the bits of their NaNs."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from loomlog.backend.invocation.scalars import Scalar, Vector

Array = NDArray[Any]


def dtype_of(scalar: Scalar) -> np.dtype[Any]:
    """NumPy has no `bf16`, so those travel as `float32`."""
    if scalar.is_float:
        return np.dtype(np.float32 if scalar.name == "bf16" else f"<f{scalar.size}")
    if scalar.bits > 64:
        return np.dtype(np.str_)
    return np.dtype(np.bool_ if scalar.bits <= 1 else f"<{'u' if scalar.name.startswith('ui') else 'i'}{scalar.size}")


def is_native(scalar: Scalar) -> bool:
    return not isinstance(scalar, Vector) and scalar.bits in (8, 16, 32, 64)


def converted(array: Array, dtype: DTypeLike) -> Array:
    """As `astype`. But a NaN whose payload fits keeps its bits, which a processor would change."""
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
    if array.dtype.kind == result.dtype.kind == "f" and max(array.itemsize, result.itemsize) <= 8:
        nans, (own, other) = np.isnan(array), (np.finfo(each.dtype).nmant for each in (array, result))
        bits = _bits(array)[nans].astype(np.uint64)
        payload = bits % 2**own << 52 - own
        is_cut = payload % 2 ** (52 - other) != 0
        signs = bits >> 8 * array.itemsize - 1 << 8 * result.itemsize - 1
        infinity = _bits(np.array(np.inf, result.dtype))
        _bits(result)[nans] = signs | infinity | payload >> 52 - other | is_cut.astype(np.uint64) << other - 1
    return result


def _bits(floats: Array) -> Array:
    return floats.view(floats.dtype.str.replace("f", "u"))


def exactly(array: Array, dtype: np.dtype[Any]) -> Array | None:
    """None if `dtype` cannot hold all of its numbers. A string stands for a whole number."""
    if array.dtype.kind == dtype.kind == "U" or array.dtype == dtype:
        return array
    if array.dtype.kind == dtype.kind == "f":
        result = converted(array, dtype)
        return result if converted(result, array.dtype).tobytes() == array.tobytes() else None
    if array.dtype.kind == "f" and not (np.isfinite(array).all() and not np.signbit(array[array == 0]).any()):
        return None
    if dtype.kind == "U":
        return np.array([str(int(number)) for number in array.flat], np.str_).reshape(array.shape)
    if array.dtype.kind == "U":
        array = np.array([*map(int, array.flat)], object).reshape(array.shape)
    try:
        result = converted(array, dtype)
    except OverflowError:
        return None
    return result if result.tolist() == array.tolist() else None  # NumPy would compare them as floats
