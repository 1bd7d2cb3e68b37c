"""The body of one function as a region: phis become the arguments of blocks."""

import re
from collections.abc import Iterator, Sequence
from typing import Protocol

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from loomlog.diagnostics import Span
from loomlog.frontend.importing import instructions, literals
from loomlog.frontend.importing.constants import Constants
from loomlog.frontend.importing.tags import Origins
from loomlog.frontend.importing.types import Types, Unsupported
from loomlog.frontend.llvm import ir
from loomlog.frontend.llvm.words import plain_name
from loomlog.frontend.mlir.extensions import cf
from loomlog.frontend.mlir.extensions.llvm_functions import LlvmCallOp, LlvmReturnOp, RefusedOp
from loomlog.frontend.mlir.llvm import refusals
from loomlog.frontend.mlir.places import location, set_name

_CASE = re.compile(r"i\d+ (\S+), label $")
_HINTS = ("llvm.experimental.noalias.scope.decl", "llvm.var.annotation")
_EMPTY_ASSEMBLY = re.compile(r' asm (?:\w+ )*"", ')


class Scope(Protocol):
    """What a body needs of its module."""

    module: ir.Module
    types: Types

    def declare(self, name: str, place: Span) -> None: ...

    def declare_callee(self, name: str, type: tuple[Sequence[Attribute], Sequence[Attribute]], place: Span) -> None: ...


class Body:
    def __init__(self, function: ir.Function, origins: Origins, scope: Scope) -> None:
        self._function, self._origins, self._scope, self._types = function, origins, scope, scope.types
        self._blocks = {block: Block() for block in function.blocks}
        self._constants = Constants(scope.module, scope.types, self._blocks[function.blocks[0]], scope.declare)
        self._values: dict[ir.Value, SSAValue] = {}
        self._incoming = {
            block: [{source: value for value, source in phi.incoming} for phi in block.phis]
            for block in function.blocks
        }

    def region(self) -> Region:
        function, spans = self._function, self._origins.spans
        for last in (block.instructions[-1] for block in function.blocks):
            if last.opcode == "switch":  # which may be the only place that has the selector's type
                last.operands[0].type = last.operands[0].type or last.texts[0].split()[1]
        for position, argument in enumerate(function.arguments):
            self._take(function.blocks[0], argument, spans[argument], f"arg{position}")
        for block in function.blocks:
            for phi in block.phis:
                self._take(block, phi.value, spans[phi], None)
        reached = [*_from_entry(function)]
        for block in reached:
            for instruction in block.instructions[len(block.phis) :]:
                if not _is_hint(instruction):
                    self._import(instruction, block)
        return Region(self._blocks[block] for block in filter({*reached}.__contains__, function.blocks))

    def _take(self, block: ir.Block, value: ir.Value, span: Span, otherwise: str | None) -> None:
        target = self._blocks[block]
        self._values[value] = target.insert_arg(self._types.or_stand_in(value.type), len(target.args), location(span))
        set_name(self._values[value], self._origins.names.get(value, otherwise))
        try:
            self._types.of(value.type)
        except Unsupported as error:
            self._refuse(error, [], block, span)

    def _add(self, op: Operation, block: ir.Block, span: Span) -> Operation:
        op.location = location(span)
        self._blocks[block].add_op(op)
        return op

    def _refuse(self, error: Unsupported, types: Sequence[str], block: ir.Block, span: Span) -> Operation:
        refused = RefusedOp.of([], [*map(self._types.or_stand_in, types)], error.message, error.help)
        return self._add(refused, block, span)

    def _import(self, instruction: ir.Instruction, block: ir.Block) -> None:
        span, is_last = self._origins.spans[instruction], instruction is block.instructions[-1]
        try:
            op = self._add(
                self._branch(instruction, block, span) if is_last else self._op(instruction, span), block, span
            )
        except Unsupported as error:
            op = self._refuse(error, [instruction.result.type] if instruction.result else [], block, span)
            if is_last:
                self._add(self._to_every_successor(block, span), block, span)
        if instruction.result:
            self._values[instruction.result] = op.results[0]
            set_name(op.results[0], self._origins.names.get(instruction.result))

    def _value(self, value: ir.Value, span: Span) -> SSAValue:
        if value.is_constant:
            return self._constants.of(value.name, value.type, span)
        self._types.of(value.type)
        return self._values[value]

    def _op(self, instruction: ir.Instruction, span: Span) -> Operation:
        if instruction.callee == "asm":
            raise Unsupported(*refusals.ASSEMBLY)
        if instruction.opcode == "call" and not instruction.callee.startswith("@"):
            raise Unsupported(*refusals.INDIRECT_CALL)
        if instruction.opcode == "va_arg" or any(operand.type in ("", "metadata") for operand in instruction.operands):
            raise instructions.unsupported(instruction)
        if instruction.opcode == "llvm.ptr.annotation":  # its other operands are texts
            instruction = ir.Instruction("freeze", ["freeze "], instruction.operands[:1], instruction.result)
        operands = [self._value(operand, span) for operand in instructions.operands_of(instruction)]
        if instruction.opcode != "call":
            return instructions.op_of(instruction, operands, self._types)
        name, results = plain_name(instruction.callee), instructions.results_of(instruction, self._types)
        self._scope.declare_callee(name, ([operand.type for operand in operands], results), span)
        return LlvmCallOp.of(name, operands, results, instructions.flags_of(instruction))

    def _passed(self, value: ir.Value, block: ir.Block, span: Span) -> SSAValue:
        """A branch stays, whatever it passes on, so that what follows it is looked at too."""
        try:
            return self._value(value, span) if value.is_constant else self._values[value]
        except Unsupported as error:
            return self._refuse(error, [value.type], block, span).results[0]

    def _edges(self, block: ir.Block, span: Span) -> list[cf.Edge]:
        return [
            cf.Edge(self._blocks[target], [self._passed(each[block], block, span) for each in self._incoming[target]])
            for target in block.successors
        ]

    def _branch(self, instruction: ir.Instruction, block: ir.Block, span: Span) -> Operation:
        if instruction.opcode not in ("ret", "unreachable", "br", "switch"):
            raise instructions.unsupported(instruction)
        values = [each for each in instruction.operands if not isinstance(each, ir.Block)]
        if instruction.opcode == "switch" and not values:
            raise Unsupported("a `switch` on a constant address is not supported")
        operands, edges = [self._passed(each, block, span) for each in values], self._edges(block, span)
        match instruction.opcode:
            case "ret":
                return LlvmReturnOp.create(operands=operands)
            case "unreachable":
                return cf.LlvmUnreachableOp.of()
            case "br":
                return cf.LlvmConditionalOp.of(operands[0], *edges) if operands else cf.LlvmJumpOp.of(*edges)
        cases = (found[1] for text in instruction.texts[2:] if (found := _CASE.search(text)))
        numbers = [literals.number_in(case, operands[0].type) or 0 for case in cases]
        return cf.LlvmSwitchOp.of(operands[0], edges[0], numbers, edges[1:])

    def _to_every_successor(self, block: ir.Block, span: Span) -> Operation:
        """In place of a branch that is refused. It passes poison, as its own result does not exist yet."""
        edges = [
            cf.Edge(self._blocks[target], [self._stand_in(phi.value, span) for phi in target.phis])
            for target in block.successors
        ]
        if not edges:
            return cf.LlvmUnreachableOp.of()
        selector = self._constants.of("poison", "i32", span)
        return cf.LlvmSwitchOp.of(selector, edges[0], range(len(edges) - 1), edges[1:])

    def _stand_in(self, value: ir.Value, span: Span) -> SSAValue:
        try:
            return self._constants.of("poison", value.type, span)
        except Unsupported:
            return self._constants.of("poison", str(self._values[value].type), span)


def _is_hint(instruction: ir.Instruction) -> bool:
    """It only tells a compiler or a debugger something."""
    if instruction.callee == "asm":
        return not instruction.result and bool(_EMPTY_ASSEMBLY.search(instruction.texts[0]))
    return instruction.is_record or instruction.opcode in _HINTS


def _from_entry(function: ir.Function) -> Iterator[ir.Block]:
    """Each block that can be reached, after those that dominate it."""
    seen, pending = {function.blocks[0]}, [function.blocks[0]]
    while pending:
        yield (block := pending.pop())
        new = [each for each in dict.fromkeys(block.successors) if each not in seen]
        seen.update(new)
        pending += reversed(new)
