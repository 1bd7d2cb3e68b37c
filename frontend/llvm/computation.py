"""How values are computed: sums, ranges, lanes and branches."""

import re

from loomlog.frontend.llvm.ir import Instruction, Module, Value
from loomlog.frontend.llvm.layout import Layout, integer_bits, lanes_of
from loomlog.frontend.llvm.promises import flags_of, text_with
from loomlog.frontend.llvm.storage import Add
from loomlog.frontend.llvm.words import NAME, items

_NAMED = {"true": 1, "false": 0}
_DISPLACED = re.compile(rf"getelementptr[a-z ]*\(i8, (ptr[^@]* @{NAME}), i\d+ (\d{{1,9}})\)")
_RANGE = re.compile(r"[^@(]* range\(i\d+ (\d{1,10}), (\d{1,10})\)")
_REFLEXIVE = ("eq", "sle", "sge", "ule", "uge")
_NO_SIGNED_WRAP = {"nsw", "nneg", "disjoint"}
_CHANGES_RESULT = ("disjoint", "reassoc", "nsz", "arcp", "contract", "afn")  # the other flags can only make it poison


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def literal(value: Value) -> int | None:
    """Without a sign, unless it has 64 bits."""
    if not (value.name in _NAMED or value.name.lstrip("-").isdigit()) or (bits := integer_bits(value.type) or 65) > 64:
        return None
    return _wrapped((_NAMED[value.name] if value.name in _NAMED else int(value.name)) % 2**bits)


def observe_constant(value: Value, add: Add) -> None:
    if (number := literal(value)) is not None:
        add("integer", value, number)
    if displaced := _DISPLACED.fullmatch(value.name):
        add("spelling", value, displaced[1])
        add("displaced", value, int(displaced[2]))
    else:
        add("spelling", value, f"{value.type} {value.name}")


def observe(instruction: Instruction, module: Module, layout: Layout, add: Add) -> None:
    opcode, result, operands = instruction.opcode, instruction.result, instruction.operands
    if opcode == "br" and len(operands) == 3:
        add("branch", instruction, *operands)
    if not result:
        return
    if opcode == "phi":
        for value, block in instruction.incoming:
            add("incoming", result, block, value)
        return
    add("spelling", result, _spelling(instruction))
    if not instruction.callee and not _NO_SIGNED_WRAP.isdisjoint(flags_of(instruction)):
        add("no_signed_wrap", result)
    if instruction.callee:
        stated = _RANGE.match(instruction.texts[0]) or _RANGE.match(module.declarations.get(instruction.callee, ""))
        if stated and int(stated[1]) < int(stated[2]) <= 2**32:
            add("stated_range", result, int(stated[1]), int(stated[2]) - 1)
    elif opcode == "icmp":
        predicate = instruction.texts[0].replace(" samesign", "").split()[1]
        add("compares", result, predicate, *operands)
        add("comparison", result, int(predicate in _REFLEXIVE))
    elif opcode in ("extractelement", "insertelement", "shufflevector"):
        for lane, source, source_lane in _lane_copies(instruction):
            add("lane_copy", result, lane, source, source_lane)
    elif (layout.wrapping_bits(result.type) or 65) <= 64 and (terms := _terms(instruction, layout)) is not None:
        constant, position = 0, 0
        for part, weight in terms:
            if part is None or (number := _signed(part)) is not None:
                constant += weight * (1 if part is None else number or 0)
            else:
                add("summand", result, position, part, _wrapped(weight))
                position += 1
        add("addend", result, _wrapped(constant))


def _spelling(instruction: Instruction) -> str:
    if not instruction.callee:
        return text_with(instruction, _CHANGES_RESULT)
    flags = (flag for flag in flags_of(instruction) if flag in _CHANGES_RESULT)
    return " ".join([instruction.callee, instruction.value.type, *flags])


def _signed(value: Value) -> int | None:
    if (number := literal(value)) is None:
        return None
    half = 1 << (integer_bits(value.type) or 1) - 1
    return (number + half) % (2 * half) - half


def _terms(instruction: Instruction, layout: Layout) -> list[tuple[Value | None, int]] | None:
    """A part of None stands for the number one."""
    opcode, operands = instruction.opcode, instruction.operands
    if opcode in ("add", "sub") or instruction.texts[0].startswith("or disjoint "):
        return [(operands[0], 1), (operands[1], -1 if opcode == "sub" else 1)]
    if opcode == "shl" and (shift := literal(operands[1])) in range(integer_bits(operands[0].type) or 0):
        return [(operands[0], 1 << (shift or 0))]
    if opcode == "mul":
        for part, factor in (operands, operands[::-1]):
            if (weight := _signed(factor)) is not None:
                return [(part, weight)]
    if opcode != "getelementptr":
        return None
    stated = re.sub(r"^getelementptr(?: (?:inbounds|nuw|nusw))*", "", instruction.texts[0])
    type = f"[0 x {items(f'({stated})')[0]}]"
    terms: list[tuple[Value | None, int]] = [(operands[0], 1)]
    for index in operands[1:]:
        if not (step := layout.step_into(type, literal(index))):
            return None
        offset, stride, type = step
        terms += [(None, offset), (index, stride)]
    return terms


def _lane_copies(instruction: Instruction) -> list[tuple[int, Value, int]]:
    """There are none if the lanes are chosen at run time."""
    first, *_, last = instruction.operands
    lanes = lanes_of(first.type)[0]
    if instruction.opcode == "shufflevector":
        mask = re.findall(r"i32 (\w+)", last.name.replace("zeroinitializer", "i32 0"))
        mask *= 1 if last.name.startswith("<") else lanes_of(last.type)[0]
        chosen = [(lane, divmod(int(each), lanes)) for lane, each in enumerate(mask) if each.isdigit()]
        return [(lane, instruction.operands[side], source_lane) for lane, (side, source_lane) in chosen]
    if (index := literal(last)) is None:
        return []
    if instruction.opcode == "extractelement":
        return [(0, first, index)]
    return [(lane, instruction.operands[1], 0) if lane == index else (lane, first, lane) for lane in range(lanes)]
