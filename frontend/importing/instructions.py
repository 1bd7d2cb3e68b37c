"""The op of each instruction that is no phi, branch or call of a function."""

import re
from collections.abc import Sequence

from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, StringAttr, UnitAttr, i32, i64
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, SSAValue

from loomlog.dialect.graph import dictionaries
from loomlog.frontend.importing import literals
from loomlog.frontend.importing.types import Types, Unsupported
from loomlog.frontend.llvm.ir import Instruction, Value
from loomlog.frontend.llvm.reader import first_type, type_at
from loomlog.frontend.llvm.words import fields, plain_name, unescaped, without_strings
from loomlog.frontend.mlir.extensions import llvm_compute, llvm_formats, llvm_memory
from loomlog.frontend.mlir.extensions.compute import OVERFLOW, ComputeOp
from loomlog.frontend.mlir.extensions.llvm_attributes import FASTMATH_FLAGS, LlvmFastMathAttr
from loomlog.frontend.mlir.extensions.llvm_compute import DYNAMIC, GEP_FLAGS, KEYWORDS, WRAPS
from loomlog.frontend.mlir.extensions.llvm_functions import CallIntrinsicOp
from loomlog.frontend.mlir.extensions.llvm_memory import ORDERINGS, UPDATES, MemoryOp
from loomlog.frontend.mlir.llvm import refusals

Properties = dict[str, Attribute]

_OPS: dict[str, type[Operation]] = {
    **llvm_compute.OPS,
    **llvm_formats.OPS,
    **{op.name: op for op in llvm_memory.OPS},
    "llvm.ptrtoaddr": llvm_compute.OPS["llvm.ptrtoint"],
}
_ALIGNMENT = re.compile(r"\balign (\d+)")
_SCOPE = re.compile(r'syncscope\("([^"]*)"\)')
_BRANCHES = {"indirectbr": refusals.INDIRECT_BRANCH, "callbr": refusals.ASSEMBLY}


def unsupported(instruction: Instruction) -> Unsupported:
    if instruction.callee:
        return Unsupported(*refusals.of_intrinsic(instruction.opcode.removeprefix("llvm.")))
    return Unsupported(*_BRANCHES.get(instruction.opcode) or refusals.of_op(f"llvm.{instruction.opcode}"))


def operands_of(instruction: Instruction) -> Sequence[Value]:
    """Those that its op takes. The others become properties."""
    operands, opcode = instruction.operands, instruction.opcode
    if opcode == "getelementptr":
        return [operands[0], *(index for index in operands[1:] if _fixed_index(index) is None)]
    if opcode == "alloca":
        return operands or [Value("1", "i32")]
    return operands[:-1] if opcode == "shufflevector" else operands


def op_of(instruction: Instruction, operands: Sequence[SSAValue], types: Types) -> Operation:
    if instruction.callee:
        aligned = dictionaries("arg_attrs", [_alignment(text, "llvm.align") for text in instruction.texts[:-1]])
        name, results = plain_name(instruction.callee), results_of(instruction, types)
        return CallIntrinsicOp.of(name, operands, results, {**flags_of(instruction), **aligned})
    if not (kind := _OPS.get(f"llvm.{instruction.opcode}")):
        raise unsupported(instruction)
    if issubclass(kind, MemoryOp):
        data = operands[kind.OPERANDS.index("d")].type if "d" in kind.OPERANDS else None
        given = kind.gives(data) if data else results_of(instruction, types)
        return kind.create(operands=operands, result_types=given, properties=_of_access(instruction, kind))
    properties = flags_of(instruction) | _of_opcode(instruction, kind, types)
    return kind.create(operands=operands, result_types=results_of(instruction, types), properties=properties)


def results_of(instruction: Instruction, types: Types) -> list[Attribute]:
    return [types.of(instruction.result.type)] if instruction.result else []


def flags_of(instruction: Instruction) -> Properties:
    words = without_strings(instruction.texts[0]).split()
    flags: Properties = {name: UnitAttr() for word, name in KEYWORDS.items() if word in words}
    if instruction.opcode == "getelementptr":
        flags["noWrapFlags"] = IntegerAttr(sum(bits for word, bits in GEP_FLAGS.items() if word in words), i32)
    elif wraps := sum(1 << bit for bit, word in enumerate(WRAPS) if word in words):
        flags[OVERFLOW] = IntegerAttr(wraps, i32)
    if fast := [flag for flag in FastMathFlag if flag.value in words or "fast" in words]:
        flags[FASTMATH_FLAGS] = LlvmFastMathAttr(frozenset(fast))
    return flags


def _fixed_index(index: Value) -> int | None:
    number = literals.number_in(index.name, i64) if index.is_constant and index.type != "i1" else None
    return number if number is not None and abs(number) < -DYNAMIC and not index.type.startswith("<") else None


def _stated_type(instruction: Instruction, types: Types) -> Attribute:
    """The one that comes before the operands."""
    text = instruction.texts[0]
    words = fields(text)[0]
    return types.of(type_at(text, words, first_type(text, words))[0])


def _alignment(text: str, name: str = "alignment") -> Properties:
    return {name: IntegerAttr(int(found[1]), i64)} if (found := _ALIGNMENT.search(without_strings(text))) else {}


def _of_opcode(instruction: Instruction, kind: type[Operation], types: Types) -> Properties:
    match instruction.opcode:
        case "icmp" | "fcmp":
            assert issubclass(kind, ComputeOp)
            predicate = next(word for word in instruction.texts[0].split() if word in kind.predicates)
            return {"predicate": IntegerAttr(kind.predicates.index(predicate), i64)}
        case "getelementptr":
            indices = [DYNAMIC if (at := _fixed_index(index)) is None else at for index in instruction.operands[1:]]
            stated = DenseArrayBase.from_list(i32, indices)
            return {"elem_type": _stated_type(instruction, types), "rawConstantIndices": stated}
        case "alloca":
            return {"elem_type": _stated_type(instruction, types), **_alignment(instruction.texts[-1])}
        case "extractvalue" | "insertvalue":
            return {"position": DenseArrayBase.from_list(i64, [*map(int, re.findall(r"\d+", instruction.texts[-1]))])}
        case "shufflevector":
            mask = instruction.operands[-1]
            count = int(mask.type[1:].split()[0])
            lanes = [lane for _, lane in literals.parts_of(mask.name, count) or [("", mask.name)] * count]
            numbers = [-1 if lane == "poison" else literals.number_in(lane, i32) or 0 for lane in lanes]
            return {"mask": DenseArrayBase.from_list(i32, numbers)}
    return {}


def _of_access(instruction: Instruction, kind: type[MemoryOp]) -> Properties:
    before, after = without_strings(instruction.texts[0]).split(), instruction.texts[-1]
    properties = _alignment(after)
    properties |= {llvm_memory.KEYWORDS[word]: UnitAttr() for word in ("weak", "volatile") if word in before}
    orderings = [word for word in without_strings(after).replace(",", " ").split() if word in ORDERINGS]
    for name, ordering in zip(kind.ORDERINGS, orderings, strict=False):
        properties[name] = IntegerAttr(ORDERINGS.index(ordering), i64)
    if scope := _SCOPE.search(after):
        properties["syncscope"] = StringAttr(unescaped(scope[1]))
    if instruction.opcode == "atomicrmw":
        codes = {name.lstrip("_"): code for code, name in enumerate(UPDATES)}
        properties["bin_op"] = IntegerAttr(next(codes[word] for word in before if word in codes), i64)
    return properties
