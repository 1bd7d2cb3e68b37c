"""Ops, blocks and values as plain data, which holds on to nothing of its input."""

import os
from dataclasses import InitVar, dataclass, replace
from functools import cache, total_ordering
from hashlib import blake2b
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

from loomlog.datalog.syntax import Variant
from loomlog.diagnostics import Source
from loomlog.frontend.subject import Origin
from loomlog.questions.many import Stage, StagedAnswers
from loomlog.questions.names import Kind, Part
from loomlog.questions.session import Answers

# The absolute path, the stage, and a digest of the text: two strings, or a file and its edit, have the same path.
Text = tuple[str, Stage, bytes]

_DIGESTS: WeakKeyDictionary[Source, bytes] = WeakKeyDictionary()


@total_ordering
@dataclass(frozen=True, eq=False)
class Node:
    """An op, block or value of one file at one level. `str` gives its name, which a goal takes back.

    It is no `str`, since pandas would then merge the nodes of two files by their names.
    """

    name: str
    kind: Kind
    file: str
    level: Stage
    line: int | None
    column: int | None
    origin: Origin | None
    text: InitVar[Text]
    number: InitVar[int]

    def __post_init__(self, text: Text, number: int) -> None:
        """These are no fields, so that `asdict` and pandas' JSON leave them out."""
        vars(self).update(_text=text, _number=number)

    @property
    def _identity(self) -> tuple[Text, Kind, str]:
        return vars(self)["_text"], self.kind, self.name

    @property
    def _place(self) -> tuple[object, ...]:
        path, stage, digest = vars(self)["_text"]
        return path, stage, digest, self.line or 0, self.column or 0, vars(self)["_number"], self.kind, self.name

    def __eq__(self, other: object) -> bool:
        return self._identity == other._identity if isinstance(other, Node) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity)

    def __lt__(self, other: object) -> bool:
        """Numbers come first: a column of nodes has -1 for none."""
        if isinstance(other, Node):
            return self._place < other._place and self != other
        return False if isinstance(other, Real) else NotImplemented

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name} in {self.file}{f', {self.level}' * (self.level != 'ir')}>"


def with_nodes(staged: StagedAnswers, file: str) -> Answers:
    """With a `Node` of `file` in the place of each `Part`."""
    answers, stage = staged

    @cache
    def text_of(source: Source | None) -> Text:
        return os.path.abspath(file), stage, _digest(source) if source else b""  # noqa: PTH100, which keeps `..`

    @cache
    def node_of(part: Part) -> Node:
        line, column = part.span.position if part.span else (None, None)
        text = text_of(part.span.source if part.span else None)
        return Node(part.name, part.kind, file, stage, line, column, part.origin, text, part.number)

    def plain(cell: Any) -> Any:
        if isinstance(cell, Variant):
            return Variant(cell.branch, plain(cell.fields))
        return tuple(map(plain, cell)) if isinstance(cell, tuple) else node_of(cell) if isinstance(cell, Part) else cell

    return replace(answers, rows=list(map(plain, answers.rows)))


def _digest(source: Source) -> bytes:
    if source not in _DIGESTS:
        _DIGESTS[source] = blake2b(source.text.encode(errors="surrogatepass"), digest_size=8).digest()
    return _DIGESTS[source]
