"""The addresses of memory instructions, what they store, and what they load."""

from collections.abc import Sequence
from typing import NamedTuple

from loomlog.frontend.assembly.lanes.formulas import Formulas
from loomlog.frontend.assembly.lanes.launch import Launch
from loomlog.frontend.assembly.lanes.primitives import Scope
from loomlog.frontend.assembly.lanes.scratch import Scratch, may_write_scratch
from loomlog.frontend.assembly.lanes.sources import UNREAD, Settings, Source
from loomlog.frontend.assembly.lanes.tables import Effect
from loomlog.frontend.assembly.lanes.values import Node
from loomlog.frontend.assembly.lanes.wave import Wave
from loomlog.frontend.assembly.registers import Usage

_SPACES = {"lds": "lds", "flat": "flat", **dict.fromkeys(("global", "buffer", "constant", "image"), "global")}
_SIGNED = frozenset(("sbyte", "sshort", "i8", "i16"))
_LOADED = "loaded from memory"


class Access(NamedTuple):
    op: int
    space: str
    kind: str
    address: Node
    mask: Node
    size: int
    offsets: Sequence[int]
    stored: Sequence[Sequence[Node]] = ()  # the parts of each element


class _Place(NamedTuple):
    address: Node
    offsets: Sequence[int]
    in_range: Node
    data: Sequence[Source] = ()


class Memory:
    def __init__(self, wave: Wave, launch: Launch, scratch: Scratch, formulas: Formulas) -> None:
        self._wave, self._values, self._launch, self._formulas = wave, wave.values, launch, formulas
        self._scratch = scratch
        self.accesses: list[Access] = []

    def access(self, effect: Effect, operands: Sequence[Source], settings: Settings, usage: Usage) -> None:
        values = self._values
        kind, space = effect.sides[0]
        is_scratch = space == "buffer" and len(operands) > 2 and self._describes_scratch(operands[-2])
        if (is_scratch or space == "scratch") and effect.kind in ("load", "store") and not usage.unknown:
            self._access_scratch(effect, operands, settings, usage)
            return
        if may_write_scratch(effect) and (is_scratch or space != "buffer"):
            self._scratch.forget()
        is_plain = effect.size and not usage.unknown and UNREAD not in settings and space in _SPACES
        place = self._place(effect, operands, settings, usage) if is_plain and not is_scratch else None
        if place and effect.kind == "load" and space != "lds" and self._launch.holds(place.address):
            self._load_from_launch(effect, place, usage)
            return
        mask = values.true if effect.is_scalar else values.exec
        if place is None:
            for kind, space in effect.sides[:1] if effect.kind == "atomic" else effect.sides:
                if space in _SPACES and not (is_scratch and space == "buffer"):
                    address = values.opaque(32 if space == "lds" else 64, "none", "an address of an unusual form")
                    kind = "atomic" if effect.kind == "atomic" else kind
                    self.accesses.append(Access(values.op, _SPACES[space], kind, address, mask, effect.size or 4, [0]))
            self._load(effect, usage, "none", "loaded by an unusual instruction", ())
            return
        inputs = [place.address] if place.in_range is values.true else [place.address, place.in_range]
        stored = [self._stored(effect, each) for each in place.data] if effect.kind == "store" else []
        kind, reaching = "atomic" if effect.kind == "atomic" else kind, values.both(mask, place.in_range)
        access = Access(values.op, _SPACES[space], kind, place.address, reaching, effect.size, place.offsets, stored)
        self.accesses.append(access)
        if effect.kind == "copy":
            address = self._by_lane(self._wave.read("m0"), 16 if effect.size > 4 else 4)
            copied = [[values.opaque(32, "work-item", _LOADED, inputs)]]
            self.accesses.append(
                Access(values.op, "lds", "write", address, mask, max(effect.size, 4), place.offsets, copied)
            )
        elif effect.kind == "atomic":
            self._load(effect, usage, "none", "the result of an atomic", ())
        elif effect.kind == "load":
            is_transposed = any(word.startswith("tr") for word in effect.words)
            self._load(effect, usage, "wave" if is_transposed else "work-item", _LOADED, inputs)

    def _access_scratch(self, effect: Effect, operands: Sequence[Source], settings: Settings, usage: Usage) -> None:
        word = self._scratch.whole_word(effect, operands, settings)
        if effect.kind == "store":
            data = operands[:1] if effect.sides[0][1] == "buffer" else operands[1:2]
            parts = [part for each in data for part in self._stored(effect, each)]
            self._scratch.store(effect, operands, settings, parts)
            for register in (register for each in data for register in each.registers):
                self._wave.copy_slots(register, word)
        elif len(loaded := self._scratch.load(effect, operands, settings)) == len(usage.writes):
            for register, node in zip(usage.writes, loaded, strict=True):
                self._receive(effect, register, self._extended(effect, node))
                self._wave.copy_slots(word, register)
        else:
            self._load(effect, usage, "none", "loaded from scratch", ())

    def _describes_scratch(self, operand: Source) -> bool:
        """A descriptor that adds the lane to the index gives each lane bytes of its own."""
        if len(operand.registers) != 4 or operand.registers[0][0] not in "st":
            return False
        last = self._wave.registers[operand.registers[3]]
        return last is self._launch.scratch_format or (last.value >= 0 and bool(last.value >> 23 & 1))

    def _place(self, effect: Effect, operands: Sequence[Source], settings: Settings, usage: Usage) -> _Place | None:
        space, offset = effect.sides[0][1], settings.get("offset", 0)
        if effect.kind == "copy" and (effect.sides[1:] != (("write", "lds"),) or "m0" not in usage.reads):
            return None
        if effect.is_scalar:
            return self._scalar(space, operands, offset) if len(operands) in (2, 3) else None
        if space == "buffer":
            return self._buffer(operands, settings) if len(operands) in (3, 4) else None
        rest = operands[1:] if usage.writes else operands
        if space == "lds":
            return self._lds(effect, rest, settings)
        if not rest or "addtid" in effect.words or space == "image":
            return None
        address = self._wave.number(rest[0], 64)
        if len(rest) > 1 and len(rest[-1].registers) == 2 and len(rest[0].registers) == 1 and space == "global":
            address = self._values.operate("sum", 64, self._wave.number(rest[-1], 64), address)
        return _Place(address, [offset], self._values.true, rest[1:2])

    def _by_lane(self, start: Node, pitch: int) -> Node:
        values = self._values
        return values.operate("sum", 32, start, values.shifted(values.lane, pitch.bit_length() - 1))

    def _lds(self, effect: Effect, operands: Sequence[Source], settings: Settings) -> _Place | None:
        values, offsets = self._values, [settings.get("offset", 0)]
        if "addtid" in effect.words:
            start = values.field(self._wave.read("m0"), 0, 16)
            return _Place(self._by_lane(start, 4), offsets, values.true, operands[:1])
        if not operands:
            return None
        if effect.elements == 2:
            unit = effect.size * (64 if any(word.endswith(("st64", "stride64")) for word in effect.words) else 1)
            offsets = [unit * settings.get("offset0", 0), unit * settings.get("offset1", 0)]
        return _Place(self._wave.number(operands[0], 32), offsets, values.true, operands[1:])

    def _scalar(self, space: str, operands: Sequence[Source], offset: int) -> _Place:
        values, base = self._values, self._wave.number(operands[1], 64)
        address = values.field(base, 0, 48) if space == "buffer" else base
        for added in operands[2:]:
            if isinstance(added.value, int):
                offset += added.value
            else:
                address = values.operate("sum", 64, address, self._wave.number(added, 32))
        return _Place(address, [offset], values.true, operands[:1])

    def _buffer(self, operands: Sequence[Source], settings: Settings) -> _Place | None:
        wave, values, offset = self._wave, self._values, settings.get("offset", 0)
        vector, descriptor, scalar = operands[-3:]
        parts = [wave.read(register) for register in vector.registers]
        if len(descriptor.registers) != 4 or len(parts) != ("idxen" in settings) + ("offen" in settings):
            return None
        low, high, records, flags = map(wave.read, descriptor.registers)
        index, stride = parts[0] if "idxen" in settings else values.false, values.field(high, 16, 14)
        within = parts[-1] if "offen" in settings else values.false
        wrapped = values.operate("sum", 32, within, values.constant(offset & 0xFFFFFFFF))
        if within.bits == 32:  # the constant may bring it back from below 0
            within = values.operate("difference", 64, wrapped, values.constant(offset & 0xFFFFFFFF))
        address = values.joined(low, values.field(high, 0, 16))
        for added in wave.number(scalar, 32), values.operate("product", 64, index, stride), within:
            address = values.operate("sum", 64, address, added)
        is_rdna = "rdna" in wave.traits
        swizzle = values.field(high, 30 if is_rdna and "cache_swizzle" not in wave.traits else 31, 2)
        is_swizzled = values.is_nonzero(values.operate("union", 32, swizzle, values.field(flags, 23, 1)))
        if is_swizzled is not values.false:
            address = values.choice(is_swizzled, values.opaque(64, "none", "an address in a swizzled buffer"), address)
        names = {"offset": wrapped, "index": index, "stride": stride, "records": records, "flags": flags}
        check = self._formulas.helper("in_rdna_range" if is_rdna else "in_range", False)
        in_range = check(Scope(wave, 32, settings, names), ())
        return _Place(address, [offset], in_range, operands[:-3])

    def _stored(self, effect: Effect, data: Source) -> list[Node]:
        parts = [self._wave.read(register) for register in data.registers]
        if effect.size >= 4:
            return parts
        start = 16 if "hi" in effect.words or data.half else 0
        return [self._values.field(self._values.field(part, start, 16), 0, 8 * effect.size) for part in parts]

    def _load(self, effect: Effect, usage: Usage, scope: str, reason: str, inputs: Sequence[Node]) -> None:
        bits = 16 if "d16" in effect.words and effect.size else 32
        if 0 < effect.size < 4 and _SIGNED.isdisjoint(effect.words) and len(usage.writes) == 1:
            bits = 8 * effect.size
        for register in usage.writes:
            self._receive(effect, register, self._values.opaque(bits, scope, reason, inputs))

    def _load_from_launch(self, effect: Effect, place: _Place, usage: Usage) -> None:
        if place.address.value < 0:
            self._load(effect, usage, "work-item", "an argument that is picked at run time", [place.address])
            return
        for index, register in enumerate(usage.writes):
            node = self._launch.load(place.address.value + place.offsets[0] + 4 * index, min(effect.size, 4))
            self._receive(effect, register, self._extended(effect, node))

    def _extended(self, effect: Effect, node: Node) -> Node:
        return node if _SIGNED.isdisjoint(effect.words) else self._values.sign_extended(node, 8 * effect.size, 32)

    def _receive(self, effect: Effect, register: str, node: Node) -> None:
        if "d16" in effect.words and effect.size:
            half = self._values.field(node, 0, 16)
            node = self._values.inserted(self._wave.read(register), 16 * ("hi" in effect.words), 16, half)
        self._wave.write(register, node)
