"""The functions that a launcher calls. Its text gets a copy of each that it needs, so they use only builtins."""

from collections.abc import Callable


def _block(x: int = 1, y: int = 1, z: int = 1) -> tuple[int, int, int]:
    """Up to 256 work-items for these extents. Whole waves lie along x, where addresses are neighbours."""
    width = min(x, 64)
    height = min(y, 256 // width)
    depth = min(z, 256 // (width * height))
    return min(x, 64 * max(1, 4 // (height * depth))), height, depth


def _launch(device, name: str, arguments: list[object], x: int = 1, y: int = 1, z: int = 1) -> None:  # type: ignore[no-untyped-def]
    """A work-item for each point of the extents, within HIP's limits. The kernel strides over the rest."""
    if min(x, y, z) > 0:
        block = _block(x, y, z)
        limits = (2**31 - 1) // block[0], 65535, 65535
        groups = tuple(
            min(-(-extent // size), most) for extent, size, most in zip((x, y, z), block, limits, strict=True)
        )
        device.launch(name, groups, block, [*arguments])


def _signed(number: int, bits: int) -> int:
    """Wraps around, as an integer of so many bits does."""
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def _quotient(dividend: int, divisor: int) -> int:
    """Rounded toward zero."""
    return dividend // divisor if (dividend < 0) == (divisor < 0) else -(-dividend // divisor)


def _remainder(dividend: int, divisor: int) -> int:
    """With the sign of the dividend."""
    return dividend % abs(divisor) if dividend >= 0 else -(-dividend % abs(divisor))


FUNCTIONS: tuple[Callable[..., object], ...] = (_launch, _block, _signed, _quotient, _remainder)


def full_block(axes: int) -> tuple[int, int, int]:
    """The block of a kernel with so many axes, if all its extents are large."""
    return _block(*[2**31] * axes)
