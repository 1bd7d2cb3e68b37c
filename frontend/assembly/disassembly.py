"""Makes assembly of decoded instructions: functions, labels and source lines, without the padding."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, count, pairwise
from pathlib import PurePath

from loomlog.frontend.assembly import jumps
from loomlog.frontend.assembly.blocks import ENDS_BLOCK, JUMPS_TO
from loomlog.frontend.assembly.derived import Line
from loomlog.frontend.assembly.ending import PADDING, ends_path
from loomlog.frontend.assembly.locations import LocationWriter, file_of
from loomlog.frontend.assembly.objdump import Decoded
from loomlog.frontend.assembly.statements import quoted
from loomlog.frontend.subject import Frames


class Section:
    """Its instructions are known by their indices."""

    def __init__(self, code: Sequence[Decoded]) -> None:
        self.code = code
        self._placed = sorted((each.address, index) for index, each in enumerate(code) if each.address is not None)
        found = ((jump, self.index_at(address)) for jump, address in jumps.targets(code))
        self.targets = {jump: target for jump, target in found if target is not None}
        self.padding = self._padding()

    def index_at(self, address: int) -> int | None:
        """Of the next instruction, if that line of a listing was deleted. None inside another, or outside all."""
        position = bisect_left(self._placed, (address, 0))
        if position == len(self._placed):
            return None
        found, index = self._placed[position]
        if found == address:
            return index
        start, before = self._placed[position - 1]
        return index if position and start + 4 * len(self.code[before].words) <= address else None

    def _padding(self) -> set[int]:
        padding, entered, is_reached = set(), set(self.targets.values()), False
        for index, each in enumerate(self.code):
            is_zero = each.opcode == ".zero" or (each.words and not int("".join(each.words), 16))
            is_reached = is_reached or index in entered or (bool(each.symbols) and not is_zero)
            if each.opcode == "s_code_end" or (not is_reached and (each.opcode in PADDING or is_zero)):
                padding.add(index)
                is_reached = False
            else:
                is_reached = not ends_path(each.opcode)
        return padding

    def likely_functions(self) -> set[int]:
        """Where nothing tells a function's symbol from a label: no code runs on to it, and no branch crosses it."""
        changes = [0] * (len(self.code) + 1)
        for jump, target in self.targets.items():
            if self.code[jump].opcode != "s_setpc_b64" or not self.code[target].symbols:  # else a tail call
                changes[min(jump, target) + 1] += 1
                changes[max(jump, target) + 1] -= 1
        crossing = list(accumulate(changes))
        return {
            index
            for index, each in enumerate(self.code)
            if each.symbols
            and not crossing[index]
            and (index == 0 or index - 1 in self.padding or ends_path(self.code[index - 1].opcode))
        }


class Writer:
    """Writes the sections of one file, whose labels must all differ."""

    def __init__(self, file: str, sections: Iterable[Sequence[Decoded]], reserved: Sequence[str] = ()) -> None:
        self._nameless = PurePath(file).stem
        self._taken, self._reserved = set[str](), set(reserved)
        chains = {each.frames for section in sections for each in section}
        self._locations = LocationWriter({file_of(frame) for frames in chains for frame in frames})

    def lines(self, section: Section, functions: Mapping[int, str | None]) -> Iterator[Line]:
        """`functions` has the index at which each one starts, and its name."""
        for start, end in pairwise([*sorted({0, *functions}), len(section.code)]):
            if kept := [index for index in range(start, end) if index not in section.padding]:
                yield from self._function(section, kept, functions.get(start))

    def _unique(self, name: str, *, is_function: bool = False) -> str:
        names = (f"{name}.{number}" if number > 1 else name for number in count(1))
        name = next(each for each in names if each not in self._taken and (is_function or each not in self._reserved))
        self._taken.add(name)
        return quoted(name)

    def _function(self, section: Section, kept: list[int], name: str | None) -> Iterator[Line]:
        code, first, own = section.code, section.code[kept[0]], set(kept)
        name = self._unique(name or f"{self._nameless}_{first.address or 0:x}", is_function=True)
        targets = {jump: section.targets[jump] for jump in kept if section.targets.get(jump) in own}
        labels = {kept[0]: name}
        for index in sorted({*targets.values(), *(index for index in kept if code[index].symbols)} - {kept[0]}):
            symbols = code[index].symbols
            labels[index] = self._unique(symbols[0].text[1:-1] if symbols else f".L{code[index].address:x}")
        yield Line(f"\t.type {name},@function", first.symbols[0] if first.symbols else first.span)
        frames: Frames = ()
        for index in kept:
            each = code[index]
            if index in labels:
                yield Line(f"{labels[index]}:", each.symbols[0] if each.symbols else each.span)
            if each.frames != frames:
                frames = each.frames
                yield from (Line(text, each.span) for text in self._locations.directives(frames))
            text = each.text
            if index in targets and (jump := ENDS_BLOCK.fullmatch(each.opcode)):
                label = labels[targets[index]]
                text = f"{text} {JUMPS_TO}{label}" if jump["computed"] else f"{each.opcode} {label}"
            yield Line(f"\t{text}", each.span)
        yield Line(f"\t.size {name}, .-{name}", code[kept[-1]].span)
