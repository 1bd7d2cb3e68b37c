"""The tables that say which operands an instruction reads and writes. docs/registers.md has their format."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from loomlog.diagnostics import LoomlogError, Span, did_you_mean
from loomlog.files import read_source

ROLES = ("read", "write", "keep", "update", "compare", "count")
_NONE = "-"


class Form(NamedTuple):
    traits: frozenset[str]  # that an instruction needs to have this form
    roles: tuple[str, ...]  # of the first operands; the others are read
    reads: tuple[str, ...]  # without naming them
    writes: tuple[str, ...]


class Forms:
    def __init__(self, rules_folder: Path, processor: str | None) -> None:
        self._folder = rules_folder / "tables"
        self._families = {stem: family for (stem, family, _), _ in self._rows("instruction_family", 3)}
        self._traits: dict[str, list[str]] = defaultdict(list)
        for (word, trait), _ in self._rows("register_trait", 2):
            self._traits[word].append(trait)
        self._forms: dict[str, list[Form]] = defaultdict(list)
        for (name, *cells), span in self._rows("register_form", 5):
            traits, roles, reads, writes = (() if cell == _NONE else tuple(cell.split()) for cell in cells)
            for role in set(roles).difference(ROLES):
                raise LoomlogError("rules", f"`{role}` is no role of an operand", span, help=did_you_mean(role, ROLES))
            self._forms[name].append(Form(frozenset(traits), roles, reads, writes))
        known = (cells for cells, _ in self._rows("known_processor", 6) if cells[0] == processor)
        _, self._model, lanes, *_ = next(known, ("", processor or "", "64"))
        self.is_wave32_by_default = lanes == "32"

    def traits(self, opcode: str, words: tuple[str, ...], operand_count: int) -> frozenset[str]:
        own = {*opcode.split("_"), *words, self._model, str(operand_count)}
        return frozenset(own.union(*(self._traits.get(word, ()) for word in own)))

    def form(self, opcode: str, traits: frozenset[str]) -> Form | None:
        """By the longest stem that has a form which fits, or a family. Of several, the one that asks most."""
        stem = opcode
        while stem:
            for name in (stem, self._families.get(stem, "")):
                if fitting := [form for form in self._forms.get(name, ()) if form.traits <= traits]:
                    return max(fitting, key=lambda form: len(form.traits))
            stem = "" if stem in self._families else stem.rpartition("_")[0]
        return None

    def _rows(self, table: str, columns: int) -> Iterator[tuple[list[str], Span]]:
        source, start = read_source(self._folder / f"{table}.facts"), 0
        for line in source.text.split("\n"):
            cells, span = line.rstrip("\r").split("\t"), Span(source, start, start + len(line))
            start += len(line) + 1
            if len(cells) == columns:
                yield cells, span
            elif line.strip():
                raise LoomlogError("rules", f"expected {columns} columns, found {len(cells)}", span)
