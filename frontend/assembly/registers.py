"""The registers that an instruction reads and writes, from its operands and its form in the tables."""

from itertools import zip_longest
from typing import NamedTuple, TypeVar

from loomlog.frontend.assembly.forms import Form, Forms
from loomlog.frontend.assembly.operands import PAIRS, Operands, read_operands

Item = TypeVar("Item")

_UNLISTED = Form(frozenset(), (), (), ())


class Usage(NamedTuple):
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    kept: tuple[str, ...]
    unknown: tuple[str, ...]  # the reasons why there may be more
    immediates: tuple[tuple[int, int], ...]
    named_numbers: tuple[tuple[str, int], ...]
    is_call: bool


class Decoder:
    def __init__(self, forms: Forms, is_wave32: bool) -> None:
        self._forms = forms
        self._masks = {f"{name}_lanes": PAIRS[name][: 1 if is_wave32 else 2] for name in ("vcc", "exec")}
        self._usages: dict[tuple[str, str], Usage] = {}
        self._chosen: dict[tuple[str, tuple[str, ...], int], Form] = {}

    def usage(self, opcode: str, text: str) -> Usage:
        if (usage := self._usages.get((opcode, text))) is None:
            usage = self._usages[opcode, text] = self._decode(opcode, text)
        return usage

    def _decode(self, opcode: str, text: str) -> Usage:
        text, is_pair, rest = text.partition("::")
        operands = read_operands(text)
        first = self._single(opcode, operands, 0)
        if not is_pair:
            return first
        opcode, text, *_ = *rest.split(maxsplit=1), "", ""
        second = self._single(opcode.lower(), read_operands(text), len(operands.positional))
        return Usage._make([*(_distinct([*x, *y]) for x, y in zip(first[:-1], second[:-1], strict=True)), False])

    def _single(self, opcode: str, operands: Operands, first_index: int) -> Usage:
        form = self._form(opcode, operands)
        reads: list[str] = []
        writes: list[str] = []
        kept: list[str] = []
        immediates = []
        is_symbolic = "count" in form.roles and any(value is None for _, value in operands.named)
        roles = form.roles[: len(operands.positional)]
        for index, (operand, role) in enumerate(zip_longest(operands.positional, roles, fillvalue="read"), first_index):
            kind, registers, is_half, value = operand
            if kind == "integer":
                immediates.append((index, value))
            elif kind != "registers":
                is_symbolic |= kind == "unresolved" or role != "read"
            if role not in ("write", "keep"):
                reads += registers
            if role not in ("read", "count"):
                writes += registers[: len(registers) // 2] if role == "compare" else registers
                kept += registers if is_half or role == "keep" else ()
        for mask in operands.masks:
            reads += self._masks[f"{mask}_lanes"]
        unknown = ["unlisted"] * (form is _UNLISTED) + ["symbolic"] * is_symbolic
        unknown += ["indexed"] * ("indexed" in form.reads or "indexed" in form.writes)
        return Usage(
            _distinct(reads + self._implied(form.reads)),
            _distinct(writes + self._implied(form.writes)),
            tuple(kept),
            tuple(unknown),
            tuple(immediates),
            tuple([(word, value) for word, value in operands.named if value is not None]),
            "callee" in form.writes,
        )

    def _form(self, opcode: str, operands: Operands) -> Form:
        key = opcode, operands.words, len(operands.positional)
        if (form := self._chosen.get(key)) is None:
            traits = self._forms.traits(*key)
            form = self._forms.form(opcode, traits) or _UNLISTED
            if "partial" in traits and "padded" not in traits and form.roles[:1] == ("write",):
                form = form._replace(roles=("keep", *form.roles[1:]))
            self._chosen[key] = form
        return form

    def _implied(self, names: tuple[str, ...]) -> list[str]:
        spelt = (self._masks.get(name) or PAIRS.get(name, (name,)) for name in names)
        return [register for registers in spelt for register in registers if register not in ("indexed", "callee")]


def _distinct(items: list[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(items))
