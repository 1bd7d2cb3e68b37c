"""Parsed assembly, and the facts that it states."""

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from loomlog import rules
from loomlog.diagnostics import Source, Span
from loomlog.frontend.assembly.modifiers import modifiers
from loomlog.frontend.control_flow import flow_rows, post_dominator_rows
from loomlog.frontend.subject import Frames, Language, Row, origin_of

if TYPE_CHECKING:
    from loomlog.frontend.assembly.registers import Decoder, Usage

_OF_OPERANDS = ("register_read", "register_write", "register_kept", "unknown_registers", "immediate", "named_number")
_OF_VALUES = ("operand", "result", "block_argument", "incoming", "value_name", "value_register")
_OF_LANES = (
    *("wave_size", "evaluated_kernel", "machine_constant", "machine_input", "machine_operation", "machine_choice"),
    *("machine_phi", "machine_opaque", "machine_opaque_input", "machine_origin", "masked_write", "masked_read"),
    *("exec_parent", "block_exec", "machine_branch", "machine_access", "machine_element", "machine_stored"),
)
_SHAPE = re.compile(r"_([0-9]{1,3})x([0-9]{1,3})x([0-9]{1,3})")
_SPILL_COMMENT = re.compile(r"-byte (?:Folded )?(Spill|Reload)")


@dataclass(eq=False, slots=True)
class Instruction:
    opcode: str
    operands: str
    comment: str
    span: Span
    is_inline: bool
    frames: Frames = ()
    is_expanded: bool = False  # then its span may show a macro or symbols in its place


@dataclass(eq=False)
class Block:
    name: str
    span: Span
    instructions: list[Instruction] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list, repr=False)


class Argument(NamedTuple):
    """As the metadata has it, where hidden ones count too."""

    offset: int
    size: int
    kind: str
    has_type_name: bool


@dataclass(eq=False)
class Function:
    name: str
    span: Span
    blocks: list[Block]
    figures: dict[str, int] = field(default_factory=dict)  # under the keys that the text has for them
    has_unknown_jump: bool = False

    @property
    def has_descriptor(self) -> bool:
        return ".amdhsa_group_segment_fixed_size" in self.figures

    arguments: list[Argument] = field(default_factory=list)
    required_size: tuple[int, ...] = ()  # of a workgroup


class Value(NamedTuple):
    """What a register holds from one definition on."""

    register: str
    definition: Block | Instruction


class Observed(NamedTuple):
    rows: dict[str, list[Row]]
    nodes: list[Function | Block | Instruction | Value]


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
            if function.has_descriptor:
                function.figures["shared"] = lds_bytes

    def span(self, node: Any) -> Span | None:
        node = node.definition if isinstance(node, Value) else node
        return node.span if isinstance(node, Function | Block | Instruction) else None

    def frames(self, node: Any) -> Frames:
        node = node.definition if isinstance(node, Value) else node
        return node.frames if isinstance(node, Instruction) else ()

    def observe(self, wanted: Container[str]) -> Observed:
        rows, nodes = observed = Observed(defaultdict(list), [])
        for function in self.functions:
            _observe_function(function, observed, wanted)
        instructions = [(op, node) for op, node in enumerate(nodes) if isinstance(node, Instruction)]
        rows["processor"] = [(self.processor,)] if self.processor else []
        rows["opcode"] = [(op, node.opcode) for op, node in instructions]
        if "source_line" in wanted:
            rows["source_line"] = [(op, *own[:2]) for op, node in instructions if (own := origin_of(node.frames))]
        if "source_frame" in wanted:
            rows["source_frame"] = [
                (op, depth, *frame[:4]) for op, node in instructions for depth, frame in enumerate(node.frames)
            ]
        rows["spill_access"] = [
            (op, found[1].lower()) for op, node in instructions if (found := _SPILL_COMMENT.search(node.comment))
        ]
        rows["inline_assembly"] = [(op,) for op, node in instructions if node.is_inline]
        rows["modifier"] = [(op, word) for op, node in instructions for word in modifiers(node.operands)]
        for opcode in dict.fromkeys(node.opcode for _, node in instructions):
            words = opcode.split("_")
            rows["mnemonic_word"] += [(opcode, index, word) for index, word in enumerate(words)]
            rows["mnemonic_stem"] += [(opcode, index, "_".join(words[: index + 1])) for index in range(len(words))]
            rows["mnemonic_shape"] += [(opcode, *map(int, sizes)) for sizes in _SHAPE.findall(opcode)[:1]]
        if "position" in wanted:
            rows["position"] = [
                (op, *node.span.position) for op, node in enumerate(nodes) if isinstance(node, Function | Instruction)
            ]
        if any(name in wanted for name in (*_OF_OPERANDS, *_OF_VALUES)):
            from loomlog.frontend.assembly.registers import observe_operands

            usages = {op: self._usages[node] for op, node in instructions}
            observe_operands(usages, rows)
            if any(name in wanted for name in _OF_VALUES):
                from loomlog.frontend.assembly.ssa import observe_values

                observe_values(usages, rows, nodes)
        if any(name in wanted for name in _OF_LANES):
            from loomlog.frontend.assembly.lanes.facts import observe_lanes

            observe_lanes(self._decoders, {op: self._usages[node] for op, node in instructions}, rows, nodes)
        return observed

    @cached_property
    def _decoders(self) -> dict[Function, "Decoder"]:
        from loomlog.frontend.assembly.registers import decoders_of

        return decoders_of(self.functions, self.processor, self.rules_folder)

    @cached_property
    def _usages(self) -> dict[Instruction, "Usage"]:
        from loomlog.frontend.assembly.registers import usages_of

        return usages_of(self._decoders)


def _observe_function(function: Function, observed: Observed, wanted: Container[str]) -> None:
    rows, nodes = observed
    parent, numbers = len(nodes), {}
    nodes.append(function)
    rows["function"].append((parent, function.name))
    rows["has_unknown_jump"] += [(parent,)] * function.has_unknown_jump
    rows["stated_figure"] += [(parent, key, value) for key, value in function.figures.items()]
    rows["stated_workgroup"] += [(parent, *function.required_size)] if function.required_size else []
    rows["argument_kind"] += [(parent, kind) for kind in dict.fromkeys(each.kind for each in function.arguments)]
    rows["has_typed_arguments"] += [(parent,)] * any(each.has_type_name for each in function.arguments)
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
    if "immediate_post_dominator" in wanted:
        rows["immediate_post_dominator"] += post_dominator_rows(successors)
