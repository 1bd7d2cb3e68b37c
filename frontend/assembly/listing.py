"""Parsed assembly, and the facts that it states."""

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from loomlog import rules
from loomlog.diagnostics import Source, Span
from loomlog.frontend.assembly.forms import Forms
from loomlog.frontend.assembly.operands import modifiers
from loomlog.frontend.assembly.registers import Decoder, Usage
from loomlog.frontend.control_flow import flow_rows
from loomlog.frontend.subject import Language, Origin, Row

_OF_OPERANDS = ("register_read", "register_write", "register_kept", "unknown_registers", "immediate", "named_number")
_SPILL_COMMENT = re.compile(r"-byte (?:Folded )?(Spill|Reload)")


@dataclass(eq=False, slots=True)
class Instruction:
    opcode: str
    operands: str
    comment: str
    span: Span
    origin: Origin | None
    is_inline: bool


@dataclass(eq=False)
class Block:
    name: str
    span: Span
    instructions: list[Instruction] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list, repr=False)


@dataclass(eq=False)
class Function:
    name: str
    span: Span
    blocks: list[Block]
    figures: dict[str, int] = field(default_factory=dict)  # under the keys that the text has for them
    has_unknown_jump: bool = False


class Observed(NamedTuple):
    rows: dict[str, list[Row]]
    nodes: list[Function | Block | Instruction]


@dataclass
class Listing:
    source: Source
    functions: list[Function]
    processor: str | None  # the one that the file names, else the one that was asked for
    rules_folder: Path = Path(rules.__file__).parent  # whose tables say what the operands are

    @property
    def language(self) -> Language:
        return "asm"

    def launch_with(self, lds_bytes: int) -> None:
        """States the LDS that each kernel is given at launch, under Triton's key for it."""
        for function in self.functions:
            if ".amdhsa_group_segment_fixed_size" in function.figures:
                function.figures["shared"] = lds_bytes

    def span(self, node: Any) -> Span | None:
        return node.span if isinstance(node, Function | Block | Instruction) else None

    def origin(self, node: Any) -> Origin | None:
        return node.origin if isinstance(node, Instruction) else None

    def observe(self, wanted: Container[str]) -> Observed:
        rows, nodes = observed = Observed(defaultdict(list), [])
        for function in self.functions:
            _observe_function(function, observed)
        instructions = [(op, node) for op, node in enumerate(nodes) if isinstance(node, Instruction)]
        rows["processor"] = [(self.processor,)] if self.processor else []
        rows["opcode"] = [(op, node.opcode) for op, node in instructions]
        rows["source_line"] = [(op, *node.origin[:2]) for op, node in instructions if node.origin]
        rows["spill_access"] = [
            (op, found[1].lower()) for op, node in instructions if (found := _SPILL_COMMENT.search(node.comment))
        ]
        rows["inline_assembly"] = [(op,) for op, node in instructions if node.is_inline]
        rows["modifier"] = [(op, word) for op, node in instructions for word in modifiers(node.operands)]
        for opcode in dict.fromkeys(node.opcode for _, node in instructions):
            words = opcode.split("_")
            rows["mnemonic_word"] += [(opcode, index, word) for index, word in enumerate(words)]
            rows["mnemonic_stem"] += [(opcode, index, "_".join(words[: index + 1])) for index in range(len(words))]
        if "position" in wanted:
            rows["position"] = [
                (op, *node.span.position) for op, node in enumerate(nodes) if not isinstance(node, Block)
            ]
        if any(name in wanted for name in _OF_OPERANDS):
            _observe_operands([(op, self._usages[node]) for op, node in instructions], rows)
        return observed

    @cached_property
    def _usages(self) -> dict[Instruction, Usage]:
        forms = Forms(self.rules_folder, self.processor)
        decoders = {is_wave32: Decoder(forms, is_wave32) for is_wave32 in (False, True)}
        stated = [_is_wave32(function) for function in self.functions]
        usual = next((each for each in stated if each is not None), forms.is_wave32_by_default)
        return {
            each: decoders[usual if is_wave32 is None else is_wave32].usage(each.opcode, each.operands)
            for function, is_wave32 in zip(self.functions, stated, strict=True)
            for block in function.blocks
            for each in block.instructions
        }


def _is_wave32(function: Function) -> bool | None:
    if ".wavefront_size" in function.figures:
        return function.figures[".wavefront_size"] == 32
    flag = function.figures.get(".amdhsa_wavefront_size32")
    return None if flag is None else bool(flag)


def _observe_operands(usages: list[tuple[int, Usage]], rows: dict[str, list[Row]]) -> None:
    rows["register_read"] = [(op, register) for op, usage in usages for register in usage.reads]
    rows["register_write"] = [(op, register) for op, usage in usages for register in usage.writes]
    rows["register_kept"] = [(op, register) for op, usage in usages for register in usage.kept]
    rows["unknown_registers"] = [(op, reason) for op, usage in usages for reason in usage.unknown]
    rows["immediate"] = [(op, *each) for op, usage in usages for each in usage.immediates]
    rows["named_number"] = [(op, *each) for op, usage in usages for each in usage.named_numbers]


def _observe_function(function: Function, observed: Observed) -> None:
    rows, nodes = observed
    parent, numbers = len(nodes), {}
    nodes.append(function)
    rows["function"].append((parent, function.name))
    rows["stated_figure"] += [(parent, key, value) for key, value in function.figures.items()]
    for block in function.blocks:
        number = numbers[block] = len(nodes)
        nodes += [block, *block.instructions]
        rows["block"].append((number, parent, 0))
        rows["operation"] += [(op, number) for op in range(number + 1, len(nodes))]
        rows["terminator"] += [(number, len(nodes) - 1)] if block.instructions else []
        rows["irreducible"] += [(number,)] if function.has_unknown_jump else []
    successors = {number: [numbers[next] for next in block.successors] for block, number in numbers.items()}
    for relation, row in flow_rows(parent + 1, successors):
        rows[relation].append(row)
