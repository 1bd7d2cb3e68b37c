"""Puts stores off: their value waits in a register, with a flag that says whether one of them ran."""

from collections import defaultdict
from collections.abc import Sequence

from loomlog.backend.rewriting.editor import FALSE, TRUE, Code, Editor
from loomlog.backend.rewriting.orders import Copier, Orders
from loomlog.frontend.llvm.ir import Block, Instruction, Value

Edges = tuple[frozenset[Block], Block]  # several sources, and one target


class Deferrals:
    def __init__(self, editor: Editor, orders: Orders) -> None:
        self._editor, self._orders = editor, orders
        self._continued: dict[Edges, Block] = {}  # the block that now leads to the target in place of the sources

    def defer(self, stores: Sequence[Instruction]) -> bool:
        """Unless another group has changed some of their edges. They then have their turn in the next round."""
        editor, first = self._editor, stores[0]
        sources: dict[Block, set[Block]] = defaultdict(set)
        for source, target in self._orders.about("flush_on", first):
            sources[target].add(source)
        exits = [(frozenset(blocks), target) for target, blocks in sources.items()]
        now = {edges: {self._continued[edges]} if edges in self._continued else edges[0] for edges in exits}
        if any(target not in source.successors for (_, target), blocks in now.items() for source in blocks):
            return False

        type, region = first.operands[0].type, set(self._orders.about("deferred_in", first))
        last = {editor.block_of[store]: store for store in stores}
        stored = {block: editor.after(store).cast(store.operands[0], type) for block, store in last.items()}
        nothing = Value("poison", type)

        def is_outside(block: Block) -> bool:
            return block not in region and block not in editor.new_blocks

        flushes = [editor.split(now[edges], edges[1], "flush") for edges in exits]
        ran = editor.reaching(flushes, lambda b: TRUE if b in stored else FALSE if is_outside(b) else None, "i1", "ran")
        values = editor.reaching(flushes, lambda b: stored.get(b, nothing if is_outside(b) else None), type, "last")
        for edges, block in zip(exits, flushes, strict=True):
            body, self._continued[edges] = block, block
            if ran[block] is FALSE:
                continue
            if ran[block] is not TRUE:
                body, self._continued[edges] = editor.guarded(block, ran[block], "store")
            Copier(first, self._orders, {}).access(Code(editor, body.instructions, first), stores, values[block])
        for store in stores:
            editor.remove(store)
        return True
