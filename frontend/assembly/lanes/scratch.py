"""The words of scratch at constant offsets, which hold spilt vector registers, and count as registers themselves."""

from collections.abc import Iterable, Sequence

from loomlog.frontend.assembly.lanes.sources import UNREAD, Settings, Source
from loomlog.frontend.assembly.lanes.tables import Effect
from loomlog.frontend.assembly.lanes.values import Node
from loomlog.frontend.assembly.lanes.wave import Wave

_MAY_BE_SCRATCH = frozenset([("write", "scratch"), ("write", "buffer"), ("write", "flat")])


def may_write_scratch(effect: Effect) -> bool:
    return not _MAY_BE_SCRATCH.isdisjoint(effect.sides)


def stated_words(effect: Effect, operands: Sequence[Source], settings: Settings) -> list[str] | None:
    """Those that an access touches, if it is to scratch, and if its text alone tells."""
    parts = _address_parts(effect, operands, settings)
    if parts is None or any(part.value != 0 for part in parts):
        return None
    return _words(settings.get("offset", 0), effect.size)


def _address_parts(effect: Effect, operands: Sequence[Source], settings: Settings) -> list[Source] | None:
    """The vector and the scalar operand of a plain load or store."""
    if effect.kind not in ("load", "store") or effect.is_scalar or not effect.size or UNREAD in settings:
        return None
    match effect.sides[0], operands:
        case (("write", "scratch"), [vector, _, scalar]) | (("read", "scratch"), [_, vector, scalar]):
            return [vector, scalar]
        case (_, "buffer"), [_, vector, _, scalar] if "format" not in effect.words and not vector.registers:
            return [vector, scalar]
    return None


def _words(offset: int, size: int) -> list[str]:
    return [f"scratch {word}" for word in range(offset // 4, (offset + size + 3) // 4)]


class Scratch:
    def __init__(self, wave: Wave, words: Iterable[str]) -> None:
        self._wave, self._values, self._words = wave, wave.values, sorted(words)
        self._base: list[Node] | None = None  # the descriptor that offsets count from, which `scratch_*` lacks
        self.forget()

    def forget(self) -> None:
        for word in self._words:
            self._wave.registers[word] = self._values.opaque(32, "none", "loaded from scratch")
            self._wave.refresh_slots(word)

    def _offset(self, effect: Effect, operands: Sequence[Source], settings: Settings) -> int | None:
        if not self._words or (parts := _address_parts(effect, operands, settings)) is None:
            return None
        base = [self._wave.read(register) for register in operands[2].registers] if len(operands) == 4 else []
        self._base = base if self._base is None else self._base
        vector, scalar = (self._wave.number(part, 32).value for part in parts)
        if base != self._base or min(vector, scalar) < 0 or (base and scalar % (4 * self._wave.size)):
            return None
        # A buffer's scalar offset counts the bytes of the whole wave.
        offset = settings.get("offset", 0) + vector + (scalar // self._wave.size if base else scalar)
        return offset if 0 <= offset < 1 << 31 and offset % min(effect.size, 4) == 0 else None

    def whole_word(self, effect: Effect, operands: Sequence[Source], settings: Settings) -> str:
        """The name of the one word that an access touches, or nothing."""
        offset = self._offset(effect, operands, settings) if effect.size == 4 else None
        return "" if offset is None else _words(offset, 4)[0]

    def store(self, effect: Effect, operands: Sequence[Source], settings: Settings, parts: Sequence[Node]) -> None:
        offset = self._offset(effect, operands, settings)
        if offset is None or len(parts) != len(words := _words(offset, effect.size)):
            self.forget()
            return
        wave = self._wave
        for word, node in zip(words, parts, strict=True):
            if word in wave.registers and effect.size < 4:
                wave.write(word, self._values.inserted(wave.read(word), offset % 4 * 8, effect.size * 8, node))
            elif word in wave.registers:
                wave.write(word, node)

    def load(self, effect: Effect, operands: Sequence[Source], settings: Settings) -> list[Node]:
        """A value for each register, or none at all."""
        offset = self._offset(effect, operands, settings)
        if offset is None or not all(word in self._wave.registers for word in _words(offset, effect.size)):
            return []
        whole = [self._wave.read(word) for word in _words(offset, effect.size)]
        return whole if effect.size >= 4 else [self._values.field(whole[0], offset % 4 * 8, effect.size * 8)]
