"""The user's names for the numbers that the rules work on, in both directions.

A reference is `@function::name@line:column#ordinal`, and only what is needed to tell it from the others is written.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

from loomlog.datalog.syntax import Variant
from loomlog.datalog.types import Type, Types
from loomlog.diagnostics import LoomlogError, Span, did_you_mean
from loomlog.files.sources import is_source
from loomlog.frontend.subject import Observations, Origin, Subject, origin_of

Kind = Literal["Op", "Block", "Value"]
KINDS: tuple[Kind, ...] = ("Op", "Block", "Value")
NAMING_FACTS = ("value_name", "value_type")  # besides the structure, which every frontend always states

_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_WORD = rf"(?:{_QUOTED}|[-\w$.]*[-\w$](?:\.+(?=[,)@]))?)"
REFERENCE = re.compile(
    rf"""(?:@(?P<function>{_WORD})::?(?=[%^@A-Za-z_]))?
    (?=[%^@]["\w$.-]|[A-Za-z_][\w.]*@[0-9])
    (?P<name>[%^]{_WORD}(?:\#[0-9]+)?|@(?![0-9]){_WORD}|[A-Za-z_][\w.]*)?
    (?:@(?P<line>[0-9]{{1,9}})(?::(?P<column>[0-9]{{1,9}}))?(?:\#(?P<ordinal>[0-9]{{1,9}}))?)?
    (?<![(,\s])""",
    re.VERBOSE,
)
_NOUNS = {"Op": "operation", "Block": "block", "Value": "value"}
_MOST_LISTED = 6


@dataclass(frozen=True)
class Part:
    """An operation, block or value. `str` gives its name, which a goal takes back."""

    name: str
    kind: Kind
    span: Span | None = field(compare=False, repr=False)
    origin: Origin | None = field(compare=False, repr=False)
    number: int = field(default=0, compare=False, repr=False)  # what the rules call it

    @property
    def line(self) -> int | None:
        return self.span.position[0] if self.span else None

    def __str__(self) -> str:
        return self.name


class _Entry(NamedTuple):
    kind: Kind
    name: str
    is_made_up: bool  # the name is an opcode, so a position always goes with it
    owner: int | None  # the op or block that it is in or comes from


def kinds_of(type: Type) -> list[Kind]:
    return [kind for kind in KINDS if any(kind in lineage for lineage in type.members)]


class Names:
    def __init__(self, subject: Subject, observed: Observations) -> None:
        self._subject, self._nodes, self._rows = subject, observed.nodes, observed.rows
        self._shown: dict[int, Part] = {}
        self._is_source = cache(is_source)

    def _table(self, relation: str) -> Sequence[tuple[Any, ...]]:
        return self._rows.get(relation, ())

    @cached_property
    def _entries(self) -> dict[int, _Entry]:
        opcodes, blocks, names = (dict(self._table(name)) for name in ("opcode", "operation", "value_name"))
        entries = {op: _Entry("Op", opcode, True, blocks.get(op)) for op, opcode in opcodes.items()}
        entries |= {op: _Entry("Op", f"@{_word(name)}", False, None) for op, name in self._table("function")}
        for block, parent, _ in self._table("block"):
            label = names.pop(block, None) or getattr(self._nodes[block], "name", None)
            word = _word(label.removeprefix("%")) if label else opcodes.get(parent, "block")
            entries[block] = _Entry("Block", f"^{word}", not label, parent)
        for owner, _, value in (*self._table("result"), *self._table("block_argument")):
            entries[value] = _Entry("Value", f"%{opcodes.get(owner, 'argument')}", True, owner)
        types = dict(self._table("value_type"))
        for value, function in self._table("constant"):
            name = names.pop(value, "constant")
            entries[value] = _Entry(
                "Value", name if name[0] == "@" else f"{types.get(value, '')} {name}", False, function
            )
        for value, name in names.items():
            entries[value] = entries[value]._replace(name=name, is_made_up=False)
        return entries

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        groups = defaultdict(list)
        for number, entry in sorted(self._entries.items()):
            groups[entry.name].append(number)
        return groups

    def _owners(self, number: int) -> Iterator[int]:
        while (owner := self._entries[number].owner) is not None:
            yield (number := owner)

    def function(self, number: int) -> str | None:
        outermost = self._entries[[number, *self._owners(number)][-1]]
        return outermost.name if outermost.kind == "Op" else None

    def function_name(self, number: int) -> str | None:
        """As the input has it, with no `@`, quotes or escapes."""
        return self._function_names.get([number, *self._owners(number)][-1])

    @cached_property
    def _function_names(self) -> dict[int, str]:
        return dict(self._table("function"))

    def _span(self, number: int) -> Span | None:
        spans = (self._subject.span(self._nodes[each]) for each in (number, *self._owners(number)))
        return next(filter(None, spans), None)

    def _position(self, number: int) -> tuple[int, int]:
        return span.position if (span := self._span(number)) else (0, 0)

    def node(self, number: int) -> Part | None:
        if number not in self._shown and number in self._entries:
            group = self._by_name[self._entries[number].name]
            spellings = {each: self._spellings(each) for each in group}
            uses, earlier = Counter(text for texts in spellings.values() for text in texts), Counter[str]()
            for each, texts in spellings.items():
                earlier[texts[-1]] += 1
                name = next((text for text in texts if uses[text] == 1), f"{texts[-1]}#{earlier[texts[-1]]}")
                span, origin = self._span(each), origin_of(self._subject.frames(self._nodes[each]))
                if not origin and span and self._is_source(span.source.name):  # as in a graph of C
                    origin = Origin(span.source.name, *span.position)
                self._shown[each] = Part(name, self._entries[each].kind, span, origin, each)
        return self._shown.get(number)

    def _spellings(self, number: int) -> list[str]:
        entry, (line, column), function = self._entries[number], self._position(number), self.function(number)
        short = [
            entry.name,
            *[f"{function}::{entry.name}"] * (function not in (None, entry.name)),
            f"{entry.name}@{line}",
        ]
        return [*([] if entry.is_made_up else short), f"{entry.name}@{line}:{column}"]

    def cell(self, value: Any, type: Type, types: Types) -> Any:
        """With a `Part` in the place of each number that stands for one."""
        if isinstance(value, Variant):
            return Variant(value.branch, self.row(value.fields, types.branches[value.branch].fields, types))
        if isinstance(value, tuple):
            return self.row(value, types.records[type.primitive], types)
        return self.node(value) or value if isinstance(value, int) and kinds_of(type) else value

    def row(self, row: Sequence[Any], columns: Sequence[Type], types: Types) -> tuple[Any, ...]:
        return tuple(self.cell(value, type, types) for value, type in zip(row, columns, strict=True))

    def all(self, kinds: Sequence[Kind] = KINDS) -> list[str]:
        found = (self.node(number) for number, entry in sorted(self._entries.items()) if entry.kind in kinds)
        return [node.name for node in found if node]

    def number(self, text: str, kinds: Sequence[Kind], span: Span) -> int:
        """Where only an op will do, a value stands for the op that gives it."""
        wanted = " or ".join(_NOUNS[kind] for kind in kinds)
        parts = REFERENCE.fullmatch(text)
        named = self._matches(parts) if parts and text else []
        named = named or [each for each in self._entries if text in (self._entries[each].name, str(self.node(each)))]
        found = [number for number in named if self._entries[number].kind in kinds]
        if not found and "Op" in kinds:
            found = list(dict.fromkeys(op for op, _, value in self._table("result") if value in named))
        if parts and not parts["name"]:
            found = self._principal(found)
        if len(found) == 1:
            return found[0]
        if found:
            listed = ", ".join(f"`{self.node(each)}`" for each in found[:_MOST_LISTED])
            message = f"`{text}` could be any of {len(found):,} {wanted}s"
            raise LoomlogError("question", message, span, help=f"write one of {listed}" + ", ..." * bool(found[6:]))
        if named and parts and parts["name"]:
            article = "an" if kinds[0] == "Op" else "a"
            raise LoomlogError("question", f"`{text}` is not {article} {wanted}, which this place takes", span)
        hint = did_you_mean(text, self.all([*kinds, *KINDS[2:] * ("Op" in kinds)]))
        forms = "write a value as `%name`, an operation as `@LINE`, and a function as `@name`"
        raise LoomlogError("question", f"the input has no {wanted} `{text}`", span, help=hint or forms)

    def _matches(self, parts: re.Match[str]) -> list[int]:
        function, name, *numbers = parts.groups()
        line, column, ordinal = (None if text is None else int(text) for text in numbers)
        found = self._by_name.get(name, []) if name else self._on_line.get(line, [])
        if not found and name and name[0].isalpha():  # an op that was rewritten, as `affine.load` is
            written = [each for each in self._on_line.get(line, []) if (s := self._span(each)) and name in s.text]
            found = self._principal([each for each in written if self._entries[each].kind == "Op"])
        found = [each for each in found if not function or self.function(each) == f"@{function}"]
        if line is not None:
            found = [each for each in found if (at := self._position(each))[0] == line and column in (None, at[1])]
        return found if ordinal is None else found[ordinal - 1 : ordinal]

    @cached_property
    def _on_line(self) -> dict[int | None, list[int]]:
        groups: dict[int | None, list[int]] = defaultdict(list)
        for number in sorted(self._entries):
            groups[self._position(number)[0]].append(number)
        return groups

    def _principal(self, numbers: list[int]) -> list[int]:
        """Without the ops that only serve another of them, as the arithmetic of a subscript or a bound does."""
        ops = {number for number in numbers if self._entries[number].kind == "Op"}
        serving = {self._entries[value].owner for op, _, value in self._table("operand") if op in ops}
        main = [op for op in sorted(ops - serving) if ops.isdisjoint(self._owners(op))]
        return main or [number for number in numbers if self._entries[number].owner not in serving] or numbers


def _word(name: str) -> str:
    escaped = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return name if re.fullmatch(r"(?![0-9])[-\w$.]*[-\w$]", name) else f'"{escaped}"'
