"""Changes to one function: new blocks on edges, new instructions, phis, and replaced values."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import count
from typing import NamedTuple

from loomlog.frontend.llvm.ir import Block, Function, Instruction, Value

TRUE, FALSE = Value("true", "i1"), Value("false", "i1")


class Editor:
    """Replacements, removals and new blocks show in the function only after `finish`."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.block_of = {each: block for block in function.blocks for each in block.instructions}
        self.position = {each: position for position, each in enumerate(self.block_of)}
        self.predecessors: dict[Block, list[Block]] = defaultdict(list)  # one for each edge
        for block in function.blocks:
            for successor in block.successors:
                self.predecessors[successor].append(block)
        self._new_blocks: dict[Block, Block] = {}  # each with the block that it was put before
        results = (each.result for each in self.block_of if each.result)
        self._names = {value.name for value in (*function.arguments, *function.blocks, *results)}
        self._suffixes: dict[str, count[int]] = defaultdict(count)
        self._replacements: dict[Value, Value] = {}
        self._removed: set[Instruction] = set()
        self._after: dict[Instruction, Block] = defaultdict(lambda: Block(""))  # only holds instructions

    @property
    def blocks(self) -> list[Block]:
        return [*self._function.blocks, *self._new_blocks]

    def name(self, wish: str) -> str:
        names = (f"%{wish}.{number}" if number else f"%{wish}" for number in self._suffixes[wish])
        return next(name for name in names if name not in self._names)

    def after(self, instruction: Instruction) -> "Code":
        return Code(self, self._after[instruction], instruction)

    def remove(self, instruction: Instruction, replacement: Value | None = None) -> None:
        self._removed.add(instruction)
        if instruction.result and replacement:
            self._replacements[instruction.result] = replacement

    def split(self, sources: Collection[Block], target: Block, name: str) -> Block:
        """A new, empty block takes all edges from `sources` to `target`, and goes on to `target`."""
        block = Block(self.name(name), "label", instructions=[jump(target)])
        self._new_blocks[block] = target
        self.predecessors[block] = [each for each in self.predecessors[target] if each in sources]
        self.predecessors[target] = [*(each for each in self.predecessors[target] if each not in sources), block]
        for terminator in (source.instructions[-1] for source in sources):
            terminator.operands = [block if each is target else each for each in terminator.operands]
        for phi in target.phis:
            moved = [(value, source) for value, source in phi.incoming if source in sources]
            is_one_value = len({value for value, _ in moved}) == 1
            merged = moved[0][0] if is_one_value else self.phi(block, Value("", phi.operands[0].type), moved)
            edges = [*(edge for edge in phi.incoming if edge[1] not in sources), (merged, block)]
            phi.operands = [each for edge in edges for each in edge]
        return block

    def phi(self, block: Block, result: Value, incoming: Iterable[tuple[Value, Block]]) -> Value:
        operands = [each for edge in incoming for each in edge]
        block.instructions.insert(0, Instruction("phi", [f"phi {result.type} "], operands, result))
        return result

    def finish(self) -> None:
        before: dict[Block, list[Block]] = defaultdict(list)
        for block, target in self._new_blocks.items():
            before[target].append(block)

        def with_new(block: Block) -> list[Block]:
            return [*(each for new in before[block] for each in with_new(new)), block]

        added = {instruction: block.instructions for instruction, block in self._after.items()}
        self._function.blocks = [each for block in self._function.blocks for each in with_new(block)]
        for block in self._function.blocks:
            kept = (each for old in block.instructions for each in (old, *added.get(old, ())))
            block.instructions = [each for each in kept if each not in self._removed]
            for instruction in block.instructions:
                instruction.operands = [resolved(each, self._replacements) for each in instruction.operands]


class Branch(NamedTuple):
    start: Block
    body: Block  # runs only if the condition holds
    end: Block


class Insertion:
    """New blocks on the edges from `sources` to `target`: one, and then a row of branches."""

    def __init__(self, editor: Editor, sources: Collection[Block], target: Block, name: str) -> None:
        self._editor, self._target, self._name = editor, target, name
        self.first = self.last = editor.split(sources, target, name)
        self._has_own_end = False

    def branch(self, condition: Value, name: str) -> Branch:
        editor, start = self._editor, self.last
        if start is not self.first and not self._has_own_end:  # or each further branch would rewrite the target's phis
            self._target, self._has_own_end = editor.split([start], self._target, f"{self._name}.done"), True
        self.last = end = editor.split([start], self._target, f"{name}.done")
        body = editor.split([start], end, name)
        start.instructions[-1] = Instruction("br", ["br i1 ", ", label ", ", label ", ""], [condition, body, end])
        editor.predecessors[end].append(start)
        return Branch(start, body, end)


class Code:
    """A place to add instructions. They get the source line of `like`."""

    def __init__(self, editor: Editor, block: Block, like: Instruction) -> None:
        self._editor, self.block, self._like = editor, block, like

    def add(self, instruction: Instruction) -> None:
        """Before the terminator, if there is one."""
        instructions = self.block.instructions
        is_ended = bool(instructions) and instructions[-1].opcode == "br"
        instructions.insert(len(instructions) - is_ended, instruction)

    def value(self, template: str, type: str, *operands: Value, name: str = "") -> Value:
        """Each `$` in `template` is an operand."""
        result = Value(self._editor.name(name) if name else "", type)
        metadata = {kind: node for kind, node in self._like.metadata.items() if kind == "!dbg"}
        self.add(
            Instruction(template.split()[0], template.split("$"), [*operands], result, metadata, span=self._like.span)
        )
        return result

    def cast(self, value: Value, type: str) -> Value:
        return value if value.type == type else self.value(f"bitcast {value.type} $ to {type}", type, value)

    def select(self, condition: Value, if_true: Value, if_false: Value, name: str = "") -> Value:
        type = if_true.type
        template = f"select {condition.type} $, {type} $, {type} $"
        return self.value(template, type, condition, if_true, if_false, name=name)


def jump(target: Block) -> Instruction:
    return Instruction("br", ["br label ", ""], [target])


def resolved(value: Value, replacements: dict[Value, Value]) -> Value:
    passed = []
    while value in replacements:
        passed.append(value)
        value = replacements[value]
    replacements.update(dict.fromkeys(passed, value))
    return value
