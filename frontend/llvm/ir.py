"""Functions as blocks of instructions. What loomlog has no use for stays text, and is printed as it came."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, takewhile

from loomlog.diagnostics import Span


@dataclass(eq=False, slots=True)
class Value:
    name: str  # as in `%x`, `%7` or `@g`, or the whole text of a constant; "" until it is numbered
    type: str = ""  # unknown for an unused result that the text gives no type for
    definition: Instruction | None = field(default=None, repr=False)
    span: Span | None = field(default=None, repr=False)  # of an argument

    @property
    def is_constant(self) -> bool:
        return self.name[:1] not in ("%", "")


@dataclass(eq=False, slots=True)
class Block(Value):
    instructions: list[Instruction] = field(default_factory=list, repr=False)

    @property
    def phis(self) -> list[Instruction]:
        return list(takewhile(lambda instruction: instruction.opcode == "phi", self.instructions))

    @property
    def successors(self) -> list[Block]:
        """One for each edge, so a block may come twice."""
        return [operand for operand in self.instructions[-1].operands if isinstance(operand, Block)]


@dataclass(eq=False, slots=True)
class Instruction:
    opcode: str  # of an intrinsic, its name without the types; of a debug record, `#dbg_value` and the like
    texts: list[str]  # before, between and after the operands; a phi has only the first
    operands: list[Value]  # a phi has a value and then a block for each edge
    result: Value | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    callee: str = ""
    span: Span | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.result:
            self.result.definition = self

    @property
    def value(self) -> Value:
        """The result, of an instruction that is known to have one."""
        assert self.result
        return self.result

    @property
    def is_record(self) -> bool:
        return self.opcode.startswith("#")

    @property
    def incoming(self) -> list[tuple[Value, Block]]:
        pairs = zip(self.operands[::2], self.operands[1::2], strict=True)
        return [(value, block) for value, block in pairs if isinstance(block, Block)]


@dataclass(eq=False, slots=True)
class Function:
    name: str  # without the `@` or quotes
    header: str  # from `define` to `{`
    arguments: list[Value]
    argument_attributes: list[list[str]]
    blocks: list[Block] = field(repr=False)
    attributes: list[str]
    span: Span | None = field(default=None, repr=False)

    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks for instruction in block.instructions)

    def __str__(self) -> str:
        """Values without a name are numbered afresh, since LLVM wants their numbers to rise."""
        defined: list[Value | None] = [*self.arguments]
        for block in self.blocks:
            defined += (block, *(instruction.result for instruction in block.instructions))
        numbers = count()
        names = {value: f"%{next(numbers)}" for value in defined if value and value.name[1:2] in "0123456789"}
        lines = [self.header]
        for block in self.blocks:
            if block is not self.blocks[0] or block not in names:
                lines.append("\n" * (block is not self.blocks[0]) + f"{names.get(block, block.name)[1:]}:")
            lines += (_line(instruction, names) for instruction in block.instructions)
        return "\n".join([*lines, "}"])


def _line(instruction: Instruction, names: dict[Value, str]) -> str:
    operands = [names.get(operand, operand.name) for operand in instruction.operands]
    if instruction.opcode == "phi":
        pairs = zip(operands[::2], operands[1::2], strict=True)
        body = instruction.texts[0] + ", ".join(f"[ {value}, {block} ]" for value, block in pairs)
    else:
        body = "".join(text + operand for text, operand in zip(instruction.texts, [*operands, ""], strict=True))
    result = f"{names.get(instruction.result, instruction.result.name)} = " if instruction.result else ""
    attachments = "".join(f", {kind} {node}" for kind, node in instruction.metadata.items())
    return f"{'    ' if instruction.is_record else '  '}{result}{body}{attachments}"


@dataclass(eq=False)
class Module:
    parts: list[str | Function] = field(default_factory=list)  # in order, the other lines as text
    # What follows the `=` of each named type, global, attribute group and metadata node, by its name.
    definitions: dict[str, str] = field(default_factory=dict)
    declarations: dict[str, str] = field(default_factory=dict)  # the line of each function without a body
    unknown_intrinsics: set[str] = field(default_factory=set)
    with_block_addresses: set[str] = field(default_factory=set)  # the names of the functions
    data_layout: str = ""

    @property
    def functions(self) -> list[Function]:
        return [part for part in self.parts if isinstance(part, Function)]

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """Undoes edits to its text and to the order of its instructions, but not to operands or to the list of blocks.

        That is several times cheaper than reading a copy.
        """
        parts, declarations = [*self.parts], {**self.declarations}
        headers = {function: function.header for function in self.functions}
        code = {block: [*block.instructions] for function in headers for block in function.blocks}
        texts = {op: ([*op.texts], {**op.metadata}) for instructions in code.values() for op in instructions}
        try:
            yield
        finally:
            self.parts, self.declarations = parts, declarations
            for function, header in headers.items():
                function.header = header
            for block, instructions in code.items():
                block.instructions = instructions
            for op, saved in texts.items():
                op.texts, op.metadata = saved

    def __str__(self) -> str:
        return "".join(f"{part}\n" for part in self.parts)
