"""The 64-bit XXH3 hash without a seed, by which lld orders the strings that it merges."""

_MASK = 2**64 - 1
_SECRET = bytes.fromhex(
    "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671fcb79e64eccc0e578825ad07dccff7221"
    "b8084674f743248ee03590e6813a264c3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364eac5ac8334d3ebc3c581a0fffa1363eb"
    "170ddd51b7f0da49d316552629d4689e2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e"
)
_SHORT_PRIMES = (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D)
_PRIMES = (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5)
_STRIPE, _STRIPES_IN_BLOCK = 64, 16


def xxh3(data: bytes) -> int:
    size = len(data)
    if size <= 3:
        return _up_to_3(data)
    if size <= 8:
        value = (_word(data, size - 4, 4) | _word(data, 0, 4) << 32) ^ _word(_SECRET, 8) ^ _word(_SECRET, 16)
        value = (value ^ value << 49 ^ value >> 15 ^ value << 24 ^ value >> 40) * 0x9FB21C651E98DF25 & _MASK
        value = (value ^ (value >> 35) + size) * 0x9FB21C651E98DF25 & _MASK
        return value ^ value >> 28
    if size <= 16:
        low = _word(data, 0) ^ _word(_SECRET, 24) ^ _word(_SECRET, 32)
        high = _word(data, size - 8) ^ _word(_SECRET, 40) ^ _word(_SECRET, 48)
        return _avalanche(size + int.from_bytes(low.to_bytes(8, "little")) + high + _folded(low * high))
    total = size * _PRIMES[0]
    if size <= 128:
        for at in range(0, (size + 1) // 2, 16):
            total += _mixed(data, at, 2 * at) + _mixed(data, size - 16 - at, 2 * at + 16)
    elif size <= 240:
        total = _avalanche(total + sum(_mixed(data, at, at) for at in range(0, 128, 16)))
        total += sum(_mixed(data, at, at - 125) for at in range(128, size - 15, 16)) + _mixed(data, size - 16, 119)
    else:
        total += sum(_mixed(lanes, 0, 11 + 16 * number) for number, lanes in enumerate(_accumulated(data)))
    return _avalanche(total)


def _word(data: bytes, at: int, size: int = 8) -> int:
    return int.from_bytes(data[at : at + size], "little")


def _folded(product: int) -> int:
    return (product ^ product >> 64) & _MASK


def _mixed(data: bytes, at: int, key: int) -> int:
    return _folded((_word(data, at) ^ _word(_SECRET, key)) * (_word(data, at + 8) ^ _word(_SECRET, key + 8)))


def _avalanche(value: int) -> int:
    value = (value ^ (value & _MASK) >> 37) * 0x165667919E3779F9 & _MASK
    return value ^ value >> 32


def _up_to_3(data: bytes) -> int:
    value = _word(_SECRET, 56) ^ _word(_SECRET, 64)
    if data:
        packed = bytes([data[-1], len(data), data[0], data[len(data) // 2]])
        value = _word(packed, 0) ^ _word(_SECRET, 0, 4) ^ _word(_SECRET, 4, 4)
    value = (value ^ value >> 33) * _PRIMES[1] & _MASK
    value = (value ^ value >> 29) * _PRIMES[2] & _MASK
    return value ^ value >> 32


def _accumulated(data: bytes) -> list[bytes]:
    """The eight accumulators of a long input, in pairs."""
    sums = [_SHORT_PRIMES[2], *_PRIMES[:4], _SHORT_PRIMES[1], _PRIMES[4], _SHORT_PRIMES[0]]

    def add(at: int, key: int) -> None:
        for lane in range(8):
            value = _word(data, at + 8 * lane)
            keyed = value ^ _word(_SECRET, key + 8 * lane)
            sums[lane ^ 1] = sums[lane ^ 1] + value & _MASK
            sums[lane] = sums[lane] + (keyed & 0xFFFFFFFF) * (keyed >> 32) & _MASK

    for stripe in range((len(data) - 1) // _STRIPE):
        add(stripe * _STRIPE, stripe % _STRIPES_IN_BLOCK * 8)
        if (stripe + 1) % _STRIPES_IN_BLOCK == 0:
            for lane, value in enumerate(sums):
                sums[lane] = (value ^ value >> 47 ^ _word(_SECRET, 128 + 8 * lane)) * _SHORT_PRIMES[0] & _MASK
    add(len(data) - _STRIPE, 121)
    return [(sums[lane] | sums[lane + 1] << 64).to_bytes(16, "little") for lane in range(0, 8, 2)]
