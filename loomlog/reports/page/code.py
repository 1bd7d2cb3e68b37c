"""The machine code of each function, as the rows that the page lists."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from loomlog.backend.analysis import Conclusions, Rules
from loomlog.diagnostics import Frame
from loomlog.frontend.assembly.listing import Function, Instruction
from loomlog.frontend.parts import in_parts
from loomlog.frontend.subject import Subject
from loomlog.reports.page.pictures import Picture, pictures_in

Shared = TypeVar("Shared", bound=Hashable)


class Row(NamedTuple):
    """An instruction, after the `labels` that lead to it. The last three are positions in the lists of its `Code`."""

    line: int
    labels: list[str]
    opcode: str
    operands: str
    comment: str
    kind: str
    depth: int
    live: int | None
    place: int | None
    chain: int | None
    access: int | None


@dataclass
class Code:
    name: str
    rows: list[Row] = field(default_factory=list)
    starts: list[tuple[str, int]] = field(default_factory=list)  # of each row: the name of its text, and its offset
    places: dict[tuple[str, str, int], tuple[int, Frame]] = field(default_factory=dict)
    chains: dict[tuple[str, ...], int] = field(default_factory=dict)
    accesses: list[dict[str, Any]] = field(default_factory=list)
    pictures: dict[Picture, int] = field(default_factory=dict)

    def place_of(self, frame: Frame) -> int:
        """The first frame on a line stands for all of them."""
        return self.places.setdefault((frame.folder, frame.file, frame.line), (len(self.places), frame))[0]


def code_of(subject: Subject, rules: Rules) -> Iterator[Code]:
    """Of each function, in the order of the text."""
    for part in in_parts(subject):
        concluded = rules.entry("reports/page").conclude(part)
        found = _Found(concluded, part)
        yield from (found.code(function) for function, _ in concluded["reported"])


class _Found:
    def __init__(self, concluded: Conclusions, subject: Subject) -> None:
        self._kinds, self._depths = dict(concluded["instruction_class"]), dict(concluded["loop_depth"])
        self._live = dict(concluded["live_vgprs"])
        self._frames = {op: subject.frames(op)[depth] for op, depth in concluded["user_depth"]}
        self._chains: dict[Instruction, tuple[str, ...]] = defaultdict(tuple)
        for op, _, place in concluded["inline_chain"]:
            self._chains[op] += (place,)
        self._accesses = {op: {"space": space, "caveats": []} for _, op, _, _, space in concluded["listed_access"]}
        for op, metric, value in concluded["access_figure"]:
            self._accesses[op][metric] = value
        for op, caveat in concluded["picture_caveat"]:
            self._accesses[op]["caveats"].append(caveat)
        for op, position in concluded["picture_root"]:
            self._accesses[op]["root"] = position
        self._pictures = pictures_in(concluded)

    def code(self, function: Function) -> Code:
        code, labels = Code(function.name), list[str]()
        targets = {op.operands.strip() for block in function.blocks for op in block.instructions}
        for block in function.blocks:
            if block.name and (block.name in targets or not block.name.startswith(".L")):
                labels.append(block.name)
            for op in block.instructions:
                code.rows.append(self._row(op, labels, code))
                code.starts.append((op.span.source.name, op.span.start))
                labels = []
        return code

    def _row(self, op: Instruction, labels: list[str], code: Code) -> Row:
        return Row(
            op.span.position[0],
            labels,
            op.opcode,
            op.operands.strip(),
            op.comment.strip(),
            self._kinds.get(op, ""),
            self._depths[op],
            self._live.get(op),
            code.place_of(self._frames[op]) if op in self._frames else None,
            _position(self._chains[op], code.chains) if op in self._chains else None,
            self._added_access(op, code) if op in self._accesses else None,
        )

    def _added_access(self, op: Instruction, code: Code) -> int:
        access = self._accesses[op]
        if placed := self._pictures.get(op):
            access |= {"wave": placed.wave, "base": placed.base, "picture": _position(placed.picture, code.pictures)}
        code.accesses.append(access)
        return len(code.accesses) - 1


def _position(value: Shared, known: dict[Shared, int]) -> int:
    return known.setdefault(value, len(known))
