"""Observations about LLVM functions, as rows of the input relations in `rules/schema`."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from loomlog.diagnostics import Span
from loomlog.frontend.control_flow import flow_rows, post_dominator_rows
from loomlog.frontend.llvm import annotations, calls, computation, kernels, promises, storage
from loomlog.frontend.llvm.attributes import Attributes
from loomlog.frontend.llvm.ir import Block, Function, Instruction, Module, Value
from loomlog.frontend.llvm.layout import Layout, Measure
from loomlog.frontend.llvm.places import DebugLocations
from loomlog.frontend.stated import is_needed
from loomlog.frontend.subject import Frames, Language, Row, origin_of

Node = Function | Instruction | Value
ArgumentNames = Callable[[Module], Mapping[str, Mapping[str, str]]]  # by function, and by their names in the IR


@dataclass(frozen=True)
class Functions:
    """Some functions of a module, as a subject for the rules."""

    module: Module
    functions: Sequence[Function]
    processor: str
    assume_noalias: bool = False
    measure: Measure | None = None
    argument_names: ArgumentNames = lambda _: {}
    language: Language = "llvm"

    def observe(self, wanted: Container[str]) -> "Observations":
        return Observations(self, wanted)

    def span(self, node: Node) -> Span | None:
        if isinstance(node, Block):
            return node.instructions[0].span
        return node.definition.span if isinstance(node, Value) and node.definition else node.span

    def frames(self, node: Node) -> Frames:
        instruction = node.definition if isinstance(node, Value) else node
        return DebugLocations(self.module).frames(instruction) if isinstance(instruction, Instruction) else ()


class Observations:
    """Ops, blocks and values share one numbering, in text order. A function's constants come after its code."""

    def __init__(self, subject: Functions, wanted: Container[str]) -> None:
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.nodes: list[Node] = []
        self._numbers: dict[Any, int] = {}
        self._subject, self._wanted = subject, wanted
        self._needs_computation = is_needed(computation.observe, wanted)
        self._needs_promises = is_needed(promises.observe, wanted)
        self._attributes = Attributes(subject.module) if is_needed(annotations.observe, wanted) else None
        self._needs_numbers = is_needed(annotations.observe_constant, wanted)
        module = subject.module
        self._layout = Layout(module.data_layout, module.definitions, subject.measure)
        self._locations = DebugLocations(module)
        self._argument_names = subject.argument_names(module) if "argument_name" in wanted else {}
        self._intrinsics: dict[str, str] = {}  # the opcode of each
        self._add("processor", subject.processor)
        for function in subject.functions:
            self._function(function)
        for opcode in {str(opcode) for _, opcode in self.rows["opcode"]}:
            parts = opcode.split(".")
            self.rows["opcode_family"] += [(opcode, ".".join(parts[:end]) + ".*") for end in range(2, len(parts) + 1)]
        self.rows["declared_effect"] += sorted(
            {
                (opcode, kind)
                for name, opcode in self._intrinsics.items()
                for kind in calls.declared_effects(module, name)
            }
        )

    def _add(self, relation: str, /, *cells: Any) -> None:
        self.rows[relation].append(tuple(map(self._numbers.get, cells, cells)))

    def _function(self, function: Function) -> None:
        first, module = len(self.nodes), self._subject.module
        code = {block: [each for each in block.instructions if not each.is_record] for block in function.blocks}
        self.nodes.append(function)
        for block, instructions in code.items():
            self.nodes += (block, *function.arguments) if block is function.blocks[0] else (block,)
            for instruction in instructions:
                self.nodes += (instruction, instruction.result) if instruction.result else (instruction,)
        operands = (value for instructions in code.values() for each in instructions for value in each.operands)
        constants = [value for value in dict.fromkeys(operands) if value.is_constant]
        self.nodes += constants
        self._numbers = {node: number for number, node in enumerate(self.nodes[first:], first)}

        self._add("function", function, function.name)
        for position, argument in enumerate(function.arguments):
            self._add("block_argument", function.blocks[0], position, argument)
            if name := self._argument_names.get(function.name, {}).get(argument.name):
                self._add("argument_name", argument, name)
        storage.observe_function(function, module, self._subject.assume_noalias, self._add)
        for constant in constants:
            self._add("constant", constant, function)
            storage.observe_constant(constant, module, self._layout, self._add)
            computation.observe_constant(constant, self._add)
            if self._needs_numbers:
                annotations.observe_constant(constant, self._add)
        if self._attributes:
            for op in self.nodes[first:]:
                if not isinstance(op, Value):
                    annotations.observe(op, self._attributes, self._add)
        for block, instructions in code.items():
            self._add("block", block, function, 0)
            self._add("terminator", block, instructions[-1])
            for instruction in instructions:
                self._instruction(instruction, block)
        self._values()
        if is_needed(kernels.observe, self._wanted):
            kernels.observe(function, constants, module, self._layout, self._add)
        successors = {self._numbers[block]: [self._numbers[each] for each in block.successors] for block in code}
        for relation, row in flow_rows(self._numbers[function.blocks[0]], successors):
            self.rows[relation].append(row)
        self.rows["immediate_post_dominator"] += post_dominator_rows(successors)

    def _values(self) -> None:
        values = [(node, number) for node, number in self._numbers.items() if type(node) is Value]
        by_type: dict[str, list[int]] = defaultdict(list)
        for value, number in values:
            by_type[value.type].append(number)
        for name, group in by_type.items():
            for relation, cells in storage.type_facts(name, self._layout):
                self.rows[relation] += [(number, *cells) for number in group] if relation in self._wanted else []
        if "value_name" in self._wanted:
            self.rows["value_name"] += [(number, value.name) for value, number in values if value.name]

    def _instruction(self, instruction: Instruction, block: Block) -> None:
        numbers, rows, module = self._numbers, self.rows, self._subject.module
        number = numbers[instruction]
        rows["operation"].append((number, numbers[block]))
        rows["opcode"].append((number, instruction.opcode))
        values = [operand for operand in instruction.operands if type(operand) is Value]
        rows["operand"] += [(number, position, numbers[value]) for position, value in enumerate(values)]
        if instruction.result:
            rows["result"].append((number, 0, numbers[instruction.result]))
        if "position" in self._wanted and instruction.span:
            rows["position"].append((number, *instruction.span.position))
        if "source_line" in self._wanted and (origin := origin_of(self._locations.frames(instruction))):
            rows["source_line"].append((number, origin.file, origin.line))
        if "source_frame" in self._wanted:
            frames = enumerate(self._locations.frames(instruction))
            rows["source_frame"] += [(number, depth, *frame[:4]) for depth, frame in frames]
        storage.observe(instruction, module, self._add)
        if instruction.callee.startswith("@llvm."):
            self._intrinsics[instruction.callee] = instruction.opcode
        if instruction.callee or instruction.opcode == "call":
            calls.observe(instruction, module, self._add)
        if self._needs_computation:
            computation.observe(instruction, module, self._layout, self._add)
        if self._needs_promises:
            promises.observe(instruction, self._add)
