"""The facts of `rules/schema/registers.dl`, gathered by instruction."""

from collections import defaultdict
from typing import NamedTuple

from loomlog.diagnostics import Source
from loomlog.frontend.assembly import parse

_SETS = ("register_read", "register_write", "register_kept", "unknown_registers", "modifier")
_MAPS = ("immediate", "named_number")


class Stated(NamedTuple):
    text: str
    is_inline: bool
    reads: set
    writes: set
    kept: set
    unknown: set
    modifiers: set
    immediates: dict
    numbers: dict


def stated(text, target=None):
    rows, nodes = parse(Source("test.s", text), target).observe({*_SETS, *_MAPS})
    found = defaultdict(list)
    for name in (*_SETS, *_MAPS):
        for op, *cells in rows[name]:
            found[op, name].append(cells)
    return [
        Stated(
            nodes[op].span.text,
            nodes[op].is_inline,
            *({cell for (cell,) in found[op, name]} for name in _SETS),
            *(dict(found[op, name]) for name in _MAPS),
        )
        for op, _ in rows["opcode"]
    ]
