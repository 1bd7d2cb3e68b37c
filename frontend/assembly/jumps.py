"""The addresses that disassembled jumps go to."""

import re
from collections.abc import Iterator, Sequence

from loomlog.frontend.assembly.blocks import ENDS_BLOCK
from loomlog.frontend.assembly.objdump import Decoded

_PAIR = re.compile(r"s\[([0-9]+):[0-9]+\]")
_NUMBER = re.compile(r"-?(?:0x[0-9a-f]{1,8}|0|[1-9][0-9]{0,9})")
_LONGEST_LONG_JUMP = 16  # instructions


def targets(code: Sequence[Decoded]) -> Iterator[tuple[int, int]]:
    """The index of each jump whose target is known, and that address."""
    for index, each in enumerate(code):
        if each.address is None or not (jump := ENDS_BLOCK.fullmatch(each.opcode)):
            continue
        if jump["branch"] and (distance := _distance(each)) is not None:
            yield index, each.address + 4 + 4 * distance
        elif jump["computed"] and (address := _computed(code[max(index - _LONGEST_LONG_JUMP, 0) : index], each)):
            yield index, address


def _distance(branch: Decoded) -> int | None:
    """In words. A branch to itself is one that the linker has yet to fill in."""
    (operand, *_), words = branch.operands, branch.words
    if operand.startswith(("s[", "vcc")) or not (words or _NUMBER.fullmatch(operand)):
        return None
    distance = _signed(int(words[0], 16) if words else int(operand, 0), 16)
    return None if distance == -1 else distance


def _computed(before: Sequence[Decoded], jump: Decoded) -> int | None:
    """Follows the low half of an address from `s_getpc_b64` through sums of constants."""
    values: dict[str, int] = {}
    counter = None
    for each in before:
        result, *operands = each.operands
        known = [int(text, 0) if _NUMBER.fullmatch(text) else values.get(text) for text in operands]
        if ENDS_BLOCK.fullmatch(each.opcode) and not each.opcode.startswith("s_cbranch"):
            values, counter = {}, None
        match each.opcode, known:
            case "s_getpc_b64", _ if each.address is not None:
                counter = values[_low_half(result)] = each.address + 4
            case "s_add_u32" | "s_add_i32" | "s_add_co_u32" | "s_add_co_i32", [int(first), int(second)]:
                values[result] = _signed(first + second, 32)
            case "s_sub_u32" | "s_sub_co_u32", [int(first), int(second)]:
                values[result] = _signed(first - second, 32)
            case "s_abs_i32", [int(first)]:
                values[result] = abs(first)
            case opcode, _ if not opcode.startswith("s_cmp"):
                values.pop(_low_half(result), None)
    address = values.get(_low_half(jump.operands[0]))
    return address if counter is not None and address != counter else None  # a distance of 0 is left to the linker


def _low_half(register: str) -> str:
    return f"s{pair[1]}" if (pair := _PAIR.fullmatch(register)) else "vcc_lo" if register == "vcc" else register


def _signed(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half
