"""What the tables say about an opcode: its formula, and its effect on memory."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from loomlog.frontend.assembly.forms import Forms
from loomlog.frontend.assembly.lanes.formulas import Formulas


class Effect(NamedTuple):
    family: str
    kind: str  # the class of `instruction_effect`
    sides: tuple[tuple[str, str], ...]  # "read" or "write", and the space
    size: int  # of an element, in bytes, or 0 if the mnemonic does not tell
    elements: int
    is_scalar: bool
    words: frozenset[str]


class Tables:
    def __init__(self, forms: Forms) -> None:
        self.formulas = Formulas(forms.rows("instruction_formula", 3))
        self.formula, self.effect = cache(self.formulas.formula), cache(self._effect)
        self._families = {stem: (family, count) for stem, family, count in forms.rows("instruction_family", 3)}
        self._variants = {(family, word): variant for family, word, variant in forms.rows("instruction_variant", 3)}
        self.variant_words = frozenset(word for _, word in self._variants)
        self._widths = {word: int(size) for word, size in forms.rows("instruction_width", 2)}
        self._effects: dict[str, list[list[str]]] = defaultdict(list)
        for family, *cells in forms.rows("instruction_effect", 6):
            self._effects[family].append(cells)

    def _effect(self, opcode: str, modifier: str = "") -> Effect:
        stem, words = opcode, opcode.split("_")
        while stem and stem not in self._families:
            stem = stem.rpartition("_")[0]
        family, count = self._families.get(stem, ("", "0"))
        family, elements = self._variants.get((family, modifier), family), int(count)
        rows = self._effects.get(family) or [["", "", "", "0", ""]]
        kind, _, _, least, counter = rows[0]
        size = next((self._widths[word] for word in words if word in self._widths), 0) if elements else 0
        if "pk" in words:
            size, elements = size * elements, 1
        sides = tuple([(side, space) for _, side, space, _, _ in rows])
        size = max(size, int(least))
        return Effect(family, kind, sides, size, elements, counter == "scalar_memory", frozenset(words))
