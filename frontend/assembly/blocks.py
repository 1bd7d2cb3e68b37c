"""Where control goes between the blocks of a function."""

import re
from bisect import bisect_left
from collections import defaultdict
from itertools import zip_longest

from loomlog.diagnostics import LoomlogError
from loomlog.frontend.assembly.listing import Block, Function
from loomlog.frontend.assembly.statements import SYMBOL, unquoted

ENDS_BLOCK = re.compile(r"s_(?:(?P<branch>branch|(?P<conditional>cbranch_\w+))|(?P<computed>setpc_b64)|endpgm\w*)")
_NUMBERED_LABEL = re.compile(r"([0-9]+)([bf])")
_LONG_JUMP = re.compile(rf"\(({SYMBOL})-")  # the distance from the program counter to a label


def link(function: Function, labels: set[str]) -> None:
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
            distances = (found for each in block.instructions for found in _LONG_JUMP.findall(each.operands))
            block.successors += [target for label in distances for target in named(unquoted(label), index)]
