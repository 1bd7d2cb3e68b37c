"""The registers that an instruction reads and writes, from its operands and its form in the tables."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from loomlog.frontend.assembly.forms import Form, Forms
from loomlog.frontend.assembly.operands import PAIRS, Operands, read_operands
from loomlog.frontend.subject import Row

if TYPE_CHECKING:
    from loomlog.frontend.assembly.listing import Function, Instruction

_UNSTATED = ("any", "indexed")  # in a form, these stand for registers that cannot be listed
_RAY = slice(4, 10)  # among the addresses of a ray, its origin and direction
_WHOLE_MASK = re.compile(r"\b(?:vcc|exec)\b")


class Usage(NamedTuple):
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    kept: tuple[str, ...]
    unknown: tuple[str, ...]  # the reasons
    immediates: tuple[tuple[int, int], ...]
    named_numbers: tuple[tuple[str, int], ...]
    reads_any: bool  # also registers that are not in `reads`
    writes_any: bool


def decoders_of(functions: Sequence["Function"], processor: str | None, folder: Path) -> dict["Function", "Decoder"]:
    forms = Forms(folder, processor)
    decoders = {is_wave32: Decoder(forms, is_wave32) for is_wave32 in (False, True)}
    bodies = [[each for block in function.blocks for each in block.instructions] for function in functions]
    stated = [_is_wave32(function.figures) for function in functions]
    usual = next((each for each in stated if each is not None), None)
    if usual is None:
        names_whole_mask = (_WHOLE_MASK.search(each.operands) for body in bodies for each in body)
        usual = forms.is_wave32_by_default and not any(names_whole_mask)
    return {
        function: decoders[usual if is_wave32 is None else is_wave32]
        for function, is_wave32 in zip(functions, stated, strict=True)
    }


def usages_of(decoders: Mapping["Function", "Decoder"]) -> dict["Instruction", Usage]:
    return {
        each: decoder.usage(each.opcode, each.operands)
        for function, decoder in decoders.items()
        for block in function.blocks
        for each in block.instructions
    }


def _is_wave32(figures: Mapping[str, int]) -> bool | None:
    if ".amdhsa_wavefront_size32" in figures:
        return figures[".amdhsa_wavefront_size32"] != 0
    return figures[".wavefront_size"] == 32 if ".wavefront_size" in figures else None


def observe_operands(usages: Mapping[int, Usage], rows: dict[str, list[Row]]) -> None:
    items = usages.items()
    rows["register_read"] = [(op, register) for op, usage in items for register in usage.reads]
    rows["register_write"] = [(op, register) for op, usage in items for register in usage.writes]
    rows["register_kept"] = [(op, register) for op, usage in items for register in usage.kept]
    rows["unknown_registers"] = [(op, reason) for op, usage in items for reason in usage.unknown]
    rows["immediate"] = [(op, *each) for op, usage in items for each in usage.immediates]
    rows["named_number"] = [(op, *each) for op, usage in items for each in usage.named_numbers]


class Decoder:
    def __init__(self, forms: Forms, is_wave32: bool) -> None:
        self.forms, self.wave_size = forms, 32 if is_wave32 else 64
        self._groups = PAIRS | {f"{name}_lanes": PAIRS[name][: 1 if is_wave32 else 2] for name in ("vcc", "exec")}
        self._usages: dict[tuple[str, str], Usage] = {}
        self._shapes: dict[tuple[str, tuple[str, ...], int], tuple[tuple[str, ...], Usage]] = {}

    def usage(self, opcode: str, text: str) -> Usage:
        if (usage := self._usages.get((opcode, text))) is None:
            usage = self._pair(opcode, text) if "::" in text else self._single(opcode, read_operands(text), 0)
            self._usages[opcode, text] = usage
        return usage

    def _pair(self, opcode: str, text: str) -> Usage:
        """Two instructions that are issued as one."""
        text, _, rest = text.partition("::")
        other_opcode, other_text, *_ = *rest.split(maxsplit=1), "", ""
        operands = read_operands(text)
        x = self._single(opcode, operands, 0)
        y = self._single(other_opcode.lower(), read_operands(other_text), len(operands.positional))
        lists = (tuple(dict.fromkeys([*first, *second])) for first, second in zip(x[:-2], y[:-2], strict=True))
        return Usage._make([*lists, x.reads_any or y.reads_any, x.writes_any or y.writes_any])

    def _single(self, opcode: str, operands: Operands, first_index: int) -> Usage:
        positional, keyed, words, tested = operands
        key = opcode, words, len(positional)
        if (shape := self._shapes.get(key)) is None:
            shape = self._shapes[key] = self._shape(self.forms.form(*key), len(positional))
        roles, (implied_reads, implied_writes, kept, unknown, _, _, reads_any, writes_any) = shape
        reads: list[str] = []
        writes: list[str] = []
        immediates = []
        is_symbolic = "count" in roles and any(value is None for _, value in keyed)
        for index, (kind, registers, is_half, value) in enumerate(positional):
            role = roles[index]
            if kind == "registers" and role == "read":
                reads += registers
                continue
            if kind == "integer":
                immediates.append((first_index + index, value))
            elif kind == "unresolved" or (kind == "expression" and role != "read"):
                is_symbolic = True
                reads_any |= role not in ("write", "count")
                writes_any |= role not in ("read", "count")
            if role != "write" and role != "keep":
                reads += registers
            if role != "read" and role != "count":
                part = _RAY if role == "ray" else slice(len(registers) // 2 if role == "compare" else None)
                writes += registers[part]
                kept += registers if is_half or role == "keep" else ()
        reads += self._spelt(tested) + implied_reads if tested else implied_reads
        writes += implied_writes
        return Usage(
            tuple(dict.fromkeys(reads)),
            tuple(dict.fromkeys(writes)),
            kept,
            (*unknown, "symbolic") if is_symbolic else unknown,
            tuple(immediates),
            tuple([(word, value) for word, value in keyed if value is not None]) if keyed else (),
            reads_any,
            writes_any,
        )

    def _shape(self, form: Form | None, operand_count: int) -> tuple[tuple[str, ...], Usage]:
        """The role of each operand, and what the instruction does besides."""
        roles, reads, writes = form or Form((), ("any",), ("any",))
        unknown = ("unlisted",) if form is None else ("indexed",) if "indexed" in reads + writes else ()
        reads_any, writes_any = (any(name in _UNSTATED for name in names) for names in (reads, writes))
        besides = Usage(self._spelt(reads), self._spelt(writes), (), unknown, (), (), reads_any, writes_any)
        return roles + ("read",) * operand_count, besides

    def _spelt(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple([each for name in names if name not in _UNSTATED for each in self._groups.get(name, (name,))])
