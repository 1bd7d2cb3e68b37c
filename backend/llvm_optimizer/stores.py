"""Puts stores off: their value waits in a register, with a flag that says whether one of them ran."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from loomlog.backend.llvm_optimizer.copies import Copier
from loomlog.backend.llvm_optimizer.editor import FALSE, TRUE, Code, Editor, Insertion
from loomlog.backend.llvm_optimizer.orders import Orders
from loomlog.backend.llvm_optimizer.variables import Variables
from loomlog.frontend.llvm.ir import Block, Instruction, Value

Edges = tuple[frozenset[Block], Block]  # several sources, and one target


def defer_stores(groups: Sequence[Instruction], editor: Editor, orders: Orders) -> list[Instruction]:
    """Gives the groups that were put off. One that shares only some of its edges with another has its turn later."""
    flushes: dict[Edges, Insertion] = {}
    exits: dict[Instruction, tuple[Insertion, ...]] = {}
    for group in groups:
        wanted = _exits(group, orders)
        new = [edges for edges in wanted if edges not in flushes]
        if all(target in source.successors for sources, target in new for source in sources):
            flushes |= {edges: Insertion(editor, *edges, "flush") for edges in new}
            exits[group] = tuple(flushes[edges] for edges in wanted)
    variables, copier = Variables(editor), Copier(orders)

    @cache
    def ran(storing: frozenset[Block], before: frozenset[Block], starts: tuple[Block, ...]) -> dict[Block, Value]:
        return variables.at_starts(starts, storing | before, lambda end: TRUE if end in storing else FALSE, "i1", "ran")

    def pending(group: Instruction) -> list[tuple[Insertion, Value, Value]]:
        """At each exit, whether a store ran, and the last value."""
        type, before = group.operands[0].type, frozenset(orders.about("defer_after", group))
        last = {editor.block_of[store]: store for store, _ in orders.about("defer_store", group)}
        stored = {block: editor.after(store).cast(store.operands[0], type) for block, store in last.items()}
        ends = dict.fromkeys(before, Value("poison", type)) | stored
        starts = tuple(flush.first for flush in exits[group])
        flags = ran(frozenset(last), before, starts)
        values = variables.at_starts(starts, ends, ends.__getitem__, type, "last")
        return [(flush, flags[flush.first], values[flush.first]) for flush in exits[group]]

    @cache
    def block_for(flush: Insertion, flag: Value) -> Block:
        return flush.first if flag is TRUE else flush.branch(flag, "store").body

    # All phis come first, as the branches on the flags change the edges.
    for group, places in [(group, pending(group)) for group in exits]:
        for flush, flag, value in places:
            if flag is not FALSE:
                copier.access(group, Code(editor, block_for(flush, flag), group), value)
        for store, _ in orders.about("defer_store", group):
            editor.remove(store)
    return list(exits)


def _exits(group: Instruction, orders: Orders) -> list[Edges]:
    sources: dict[Block, set[Block]] = defaultdict(set)
    for source, target in orders.about("flush_on", group):
        sources[target].add(source)
    return [(frozenset(blocks), target) for target, blocks in sources.items()]
