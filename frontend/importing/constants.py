"""The ops that make LLVM's constants: numbers, vectors, aggregates, addresses and expressions."""

import re
from collections.abc import Callable

from xdsl.dialects.builtin import AnyFloat, DenseArrayBase, IntAttr, IntegerAttr, IntegerType, VectorType, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from loomlog.diagnostics import Span
from loomlog.dialect.types import element_of, is_number, lane_shape
from loomlog.frontend.importing import instructions, literals
from loomlog.frontend.importing.types import Types, Unsupported
from loomlog.frontend.llvm.ir import Instruction, Module, Value
from loomlog.frontend.llvm.layout import space_of
from loomlog.frontend.llvm.reader import read_instruction
from loomlog.frontend.llvm.words import items, plain_name
from loomlog.frontend.mlir.extensions.llvm_compute import OPS, ConstantOp, InsertValueOp
from loomlog.frontend.mlir.extensions.llvm_formats import InsertElementOp
from loomlog.frontend.mlir.extensions.llvm_functions import AddressOfOp
from loomlog.frontend.mlir.literals import DenseAttr, FloatAttr
from loomlog.frontend.mlir.llvm import refusals
from loomlog.frontend.mlir.places import location

_EXPRESSION = re.compile(r"(?P<head>\w+(?: \w+)*)(?: inrange\([^)]*\))? (?P<operands>\(.*\))", re.DOTALL)
_BINARY = ("add", "sub", "xor")


class Constants:
    """Makes each once, at the start of `block`, with the place of its first use. `declare` sees to a symbol."""

    def __init__(self, module: Module, types: Types, block: Block, declare: Callable[[str, Span], None]) -> None:
        self._module, self._types, self._block, self._declare = module, types, block, declare
        self._made: dict[tuple[str, str], SSAValue] = {}
        self._last: Operation | None = None

    def of(self, text: str, type: str, place: Span) -> SSAValue:
        if (text, type) not in self._made:
            self._made[text, type] = self._make(text, type, place)
        return self._made[text, type]

    def _add(self, op: Operation, place: Span) -> SSAValue:
        op.location = location(place)
        if following := self._last.next_op if self._last else self._block.first_op:
            self._block.insert_op_before(op, following)
        else:
            self._block.add_op(op)
        self._last = op
        return op.results[0]

    def _make(self, text: str, written: str, place: Span) -> SSAValue:
        type = self._types.of(written)
        if text != "poison" and (literal := _literal(text, type)) is not None:
            return self._add(ConstantOp.create(result_types=[type], properties={"value": literal}), place)
        if text == "poison" or text in literals.ZEROS:
            kind = OPS["llvm.mlir.poison" if text == "poison" else "llvm.mlir.zero"]
            return self._add(kind.create(result_types=[type]), place)
        if text.startswith("@"):
            self._declare(plain_name(text), place)
            return self._add(AddressOfOp.of(plain_name(text), space_of(written) or 0), place)
        if (parts := literals.parts_of(text, (*lane_shape(type), 0)[0])) is not None:
            return self._assembled(parts, written, place)
        instruction = self._as_instruction(text, written)
        operands = [self.of(each.name, each.type, place) for each in instructions.operands_of(instruction)]
        return self._add(instructions.op_of(instruction, operands, self._types), place)

    def _assembled(self, parts: list[tuple[str, str]], written: str, place: Span) -> SSAValue:
        whole = self.of("zeroinitializer", written, place)
        for position, (type, text) in enumerate(parts):
            operands = [whole, self.of(text, type, place)]
            if isinstance(whole.type, VectorType):
                operands.append(self.of(str(position), "i32", place))
                op: Operation = InsertElementOp.create(operands=operands, result_types=[whole.type])
            else:
                properties = {"position": DenseArrayBase.from_list(i64, [position])}
                op = InsertValueOp.create(operands=operands, result_types=[whole.type], properties=properties)
            whole = self._add(op, place)
        return whole

    def _as_instruction(self, text: str, type: str) -> Instruction:
        if text.startswith("blockaddress("):
            raise Unsupported(*refusals.INDIRECT_BRANCH)
        if not (expression := _EXPRESSION.fullmatch(text)):
            raise Unsupported(f"the constant `{text[:60]}` is not supported")
        operands = items(expression["operands"])
        if expression["head"].split()[0] in _BINARY:  # an instruction has its type only once
            operands[1] = literals.typed(operands[1])[1]
        instruction = read_instruction(self._module, f"{expression['head']} {', '.join(operands)}")
        instruction.result = Value("", type)
        return instruction


def _literal(text: str, type: Attribute) -> Attribute | None:
    if isinstance(type, VectorType):
        lanes = literals.lanes_in(text, type) if is_number(element_of(type)) else None
        return None if lanes is None else DenseAttr.of(type, lanes)
    if not isinstance(type, IntegerType | AnyFloat) or (number := literals.number_in(text, type)) is None:
        return None
    if isinstance(type, IntegerType):
        return IntegerAttr(number, type, truncate_bits=True)
    return FloatAttr(IntAttr(number), type)
