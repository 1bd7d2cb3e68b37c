"""Where control goes between the blocks of a function."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container
from itertools import dropwhile, zip_longest

from loomlog.diagnostics import LoomlogError
from loomlog.frontend.assembly.listing import Block, Function
from loomlog.frontend.assembly.statements import SYMBOL, unquoted

ENDS_BLOCK = re.compile(r"s_(?:(?P<branch>branch|(?P<conditional>cbranch_\w+))|(?P<computed>setpc_b64)|endpgm\w*)")
_NUMBERED_LABEL = re.compile(r"([0-9]+)([bf])")
_DISTANCE = re.compile(rf"\(({SYMBOL})-")  # from the program counter to a label
_WORD = re.compile(SYMBOL)
JUMPS_TO = "; jumps to "  # a comment on a jump whose distance is only a number


def link(function: Function, labels: Container[str]) -> None:
    """`labels` are those of the whole file."""
    blocks = function.blocks
    places: dict[str, list[int]] = defaultdict(list)
    for index, block in enumerate(blocks):
        places[block.name].append(index)

    def named(label: str, index: int) -> list[Block]:
        if numbered := _NUMBERED_LABEL.fullmatch(label):
            candidates = places[numbered[1]]
            chosen = bisect_left(candidates, index + 1) - (numbered[2] == "b")
            return [blocks[candidates[chosen]]] if 0 <= chosen < len(candidates) else []
        return [blocks[place] for place in places[label][:1] if label and not label.isdigit()]

    for index, (block, next) in enumerate(zip_longest(blocks, blocks[1:])):
        ending = ENDS_BLOCK.fullmatch(block.instructions[-1].opcode) if block.instructions else None
        if next and (not ending or ending["conditional"]):
            block.successors.append(next)
        if ending and ending["branch"]:
            jump = block.instructions[-1]
            label = unquoted(jump.operands.strip())
            targets = named(label, index)
            if not targets and label.startswith(".L") and re.fullmatch(SYMBOL, label) and label not in labels:
                raise LoomlogError("syntax", f"the label `{label}` is not defined", jump.span)
            block.successors += targets
            function.has_unknown_jump |= not targets
        elif ending and ending["computed"]:
            block.successors += [target for label in _long_jump(block) for target in named(unquoted(label), index)]


def _long_jump(block: Block) -> list[str]:
    """What may be the label that it goes to. People write the distance as the bare label, and LLVM as a difference."""
    if (comment := block.instructions[-1].comment).startswith(JUMPS_TO):
        return [comment.removeprefix(JUMPS_TO).strip()]
    if distances := [label for each in block.instructions for label in _DISTANCE.findall(each.operands)]:
        return distances
    since_counter = dropwhile(lambda each: each.opcode != "s_getpc_b64", block.instructions)
    return [word for each in since_counter if each.opcode.startswith("s_add") for word in _WORD.findall(each.operands)]
