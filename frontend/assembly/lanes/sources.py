"""Reads operands more closely than registers need: halves, signs, floats, and the values of modifiers."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from loomlog.frontend.assembly.operands import integer, pieces_of, read_piece

_REAL = re.compile(r"-?[0-9]{1,9}\.[0-9]{0,20}")
_FIRST = re.compile(r"\s*((?:[^\s\[(]|\[[^\]]*\]|\([^)]*\))*)(.*)", re.DOTALL)
_SETTING = re.compile(r"(\w+)(?:\s*:\s*(\[[^\]]*\]|\w+\([^)]*\)|[-\w]+))?|(\S)")
_SWIZZLE = re.compile(r"swizzle\((\w+),(.*)\)")
_BITS_OF_ENTRY = {"quad_perm": 2, "dpp8": 3}
# A part of a register is its first bit, plus 256 times its size.
_NAMED = {
    **{f"BYTE_{index}": 8 * index + (8 << 8) for index in range(4)},
    **{f"WORD_{index}": 16 * index + (16 << 8) for index in range(2)},
    **{"DWORD": 0, "UNUSED_PAD": 0, "UNUSED_PRESERVE": 1},
}
UNREAD = "?"  # stands for the settings whose values are not understood
_OF_CACHES = ("th", "scope")

Settings = Mapping[str, int]


class Source(NamedTuple):
    """An operand. With no registers and no value, it is a symbol."""

    registers: tuple[str, ...] = ()
    value: int | float | None = None
    half: int | None = None
    modifiers: tuple[str, ...] = ()  # of "abs", "neg" and "sext"


def read_sources(text: str) -> tuple[list[Source], Settings]:
    sources: list[Source] = []
    settings: Settings = {}
    for more, further in map(_read, pieces_of(text)):
        sources += more
        if further:
            settings = {**settings, **further}
    return sources, settings


@lru_cache(maxsize=1 << 12)
def _read(piece: str) -> tuple[Sequence[Source], Settings]:
    operands = read_piece(piece)
    sources, rest = [], piece
    for kind, registers, is_half, value in operands.positional:
        found = _FIRST.match(rest)
        assert found
        text, rest = found.groups()
        if kind == "integer":
            sources.append(Source((), value))
        elif registers:
            present = {"abs": "|" in text, "neg": text.startswith("-"), "sext": False}
            modifiers = tuple([name for name, is_signed in present.items() if is_signed or f"{name}(" in text])
            sources.append(Source(registers, None, int(".h" in text) if is_half else None, modifiers))
        else:
            sources.append(Source((), 0 if kind == "registers" else float(text) if _REAL.fullmatch(text) else None))
    return sources, {UNREAD: 1} if operands.tested else _settings(rest) if rest.strip() else {}


@lru_cache(maxsize=1 << 10)
def _settings(text: str) -> Settings:
    settings = {}
    for key, written, stray in _SETTING.findall(text):
        value = None if stray else _value(key, written) if written and key not in _OF_CACHES else 1
        settings[UNREAD if value is None else key] = 1 if value is None else value
    return settings


def _value(key: str, text: str) -> int | None:
    if text[0] == "[":
        return _packed(text[1:-1], _BITS_OF_ENTRY.get(key, 1))
    if swizzle := _SWIZZLE.fullmatch(text):
        return _swizzle(*swizzle.groups())
    return _NAMED.get(text) if key.endswith(("_sel", "_unused")) else integer(text)


def _packed(entries: str, bits: int) -> int | None:
    numbers = [integer(each) for each in entries.split(",")[:8]]
    return None if None in numbers else sum((each or 0) << bits * index for index, each in enumerate(numbers))


def _swizzle(mode: str, arguments: str) -> int | None:
    """The offset that the assembler's macro stands for: five bits each to and, or and xor a lane's number with."""
    if mode == "BITMASK_PERM":
        letters = arguments.strip(' "')[:5][::-1]
        return sum({"1": 32, "p": 1, "i": 1025}.get(letter, 0) << index for index, letter in enumerate(letters))
    match mode, [integer(each) for each in arguments.split(",")]:
        case "QUAD_PERM", [int(), int(), int(), int()]:
            return 0x8000 | (_packed(arguments, 2) or 0)
        case "SWAP", [int(size)]:
            return 31 | size << 10
        case "REVERSE", [int(size)]:
            return 31 | size - 1 << 10
        case "BROADCAST", [int(size), int(lane)]:
            return 32 - size | lane << 5
    return None
