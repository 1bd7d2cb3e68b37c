"""The tables that say which operands an instruction reads and writes. docs/registers.md has their format."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from loomlog.diagnostics import LoomlogError, Span, did_you_mean
from loomlog.files import read_source

_ROLES = ("read", "write", "keep", "update", "compare", "ray", "count")
_TYPE = re.compile(r"pk.*|[bfiu][fp]?[0-9]+")
_NONE = "-"


class Form(NamedTuple):
    roles: tuple[str, ...]  # of the first operands; the others are read
    reads: tuple[str, ...]  # without naming them
    writes: tuple[str, ...]


class Forms:
    def __init__(self, rules_folder: Path, processor: str | None) -> None:
        self._folder = rules_folder / "tables"
        self._families = {stem: family for stem, family, _ in self.rows("instruction_family", 3)}
        self._traits: dict[str, list[str]] = defaultdict(list)
        for word, trait in self.rows("register_trait", 2):
            self._traits[word].append(trait)
        self._rows_of: dict[str, list[list[str]]] = defaultdict(list)
        for name, *cells in self.rows("register_form", 5):
            self._rows_of[name].append(cells)
        known = (cells for cells in self.rows("known_processor", 6) if cells[0] == processor)
        _, self._model, lanes, *_ = next(known, ("", processor or "", "64"))
        self.is_wave32_by_default = lanes == "32"
        self.processor_traits = frozenset(self._traits.get(self._model, ()))

    def form(self, opcode: str, modifiers: tuple[str, ...], operand_count: int) -> Form | None:
        """By the longest stem that has a row which fits, or a family. Of several rows, the one that asks most."""
        traits, stem = self._traits_of(opcode, modifiers, operand_count), opcode
        while stem:
            for name in (stem, self._families.get(stem, "")):
                if fitting := [row for row in self._rows_of.get(name, ()) if traits.issuperset(_words(row[0]))]:
                    _, roles, reads, writes = map(_words, max(fitting, key=lambda row: len(_words(row[0]))))
                    if "partial" in traits and "whole" not in traits and roles[:1] == ("write",):
                        roles = ("keep", *roles[1:])
                    return Form(self._checked(name, roles), reads, writes)
            stem = "" if stem in self._families else stem.rpartition("_")[0]
        return None

    def _traits_of(self, opcode: str, modifiers: tuple[str, ...], operand_count: int) -> set[str]:
        """Of the types in a mnemonic only the first counts, which is that of its result."""
        words = opcode.split("_")
        later_types = [index for index, word in enumerate(words) if _TYPE.fullmatch(word)][1:]
        own = {word for index, word in enumerate(words) if index not in later_types}
        own.update(modifiers, (self._model, str(operand_count)))
        return own.union(*(self._traits.get(word, ()) for word in own))

    def _checked(self, name: str, roles: tuple[str, ...]) -> tuple[str, ...]:
        for role in roles:
            if role not in _ROLES:
                message = f"in {self._folder / 'register_form.facts'}, `{name}` has the unknown role `{role}`"
                raise LoomlogError("rules", message, help=did_you_mean(role, _ROLES))
        return roles

    def rows(self, table: str, columns: int) -> Iterator[list[str]]:
        source, start = read_source(self._folder / f"{table}.facts"), 0
        for line in source.text.split("\n"):
            if len(cells := line.rstrip("\r").split("\t")) == columns:
                yield cells
            elif line.strip():
                span = Span(source, start, start + len(line))
                raise LoomlogError("rules", f"expected {columns} columns, found {len(cells)}", span)
            start += len(line) + 1


def _words(cell: str) -> tuple[str, ...]:
    return () if cell == _NONE else tuple(cell.split())
