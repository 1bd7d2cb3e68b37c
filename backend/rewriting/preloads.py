"""Puts copies of loads before their loops, behind the tests that say whether the loop would come to them."""

from typing import NamedTuple

from loomlog.backend.rewriting.editor import FALSE, TRUE, Code, Editor
from loomlog.backend.rewriting.orders import Copier, Orders
from loomlog.frontend.llvm.ir import Block, Instruction, Value

Tests = tuple[tuple[Value, int], ...]  # conditions, and what each must be


class _Site(NamedTuple):
    start: Block
    body: Block  # this and `end` are `start` itself if there are no tests
    end: Block
    first_values: dict[Value, Value]  # of the loop's phis


class Preloads:
    def __init__(self, editor: Editor, orders: Orders) -> None:
        self._editor, self._orders = editor, orders
        self._sites: dict[tuple[Block, Tests], _Site] = {}

    def hoist(self, load: Instruction, header: Block) -> dict[Block, Value]:
        """The value of the copy, at the end of a block that every way into the loop goes through."""
        tests = tuple((condition, truth) for _, condition, truth in self._orders.about("hoist_guard", load))
        if (header, tests) not in self._sites:
            self._sites[header, tests] = self._site(load, header, tests)
        start, body, end, first_values = self._sites[header, tests]
        code, group = Code(self._editor, body.instructions, load), [load, *self._orders.about("touched_by", load)]
        loaded = Copier(load, self._orders, dict(first_values)).access(code, group).value
        if not tests:
            return {end: loaded}
        edges = [(loaded, body), (Value("poison", loaded.type), start)]
        return {end: self._editor.phi(end, Value(self._editor.name("preloaded"), loaded.type), edges)}

    def _site(self, load: Instruction, header: Block, tests: Tests) -> _Site:
        editor, latches = self._editor, self._orders.about("hoist_latch", header)
        start = editor.split(set(editor.predecessors[header]).difference(latches), header, "preload")
        first_values = {phi.value: value for phi in header.phis for value, source in phi.incoming if source is start}
        copier, code = Copier(load, self._orders, dict(first_values)), Code(editor, start.instructions, load)
        will_run = TRUE
        for condition, truth in tests:
            holds = copier.value(condition, code)
            holds = holds if truth else code.value("xor i1 $, $", "i1", holds, TRUE)
            # Unlike `and`, this does not pass on the poison of a test that would not have been made.
            will_run = holds if will_run is TRUE else code.select(will_run, holds, FALSE)
        body, end = editor.guarded(start, will_run, "first") if tests else (start, start)
        return _Site(start, body, end, first_values)
