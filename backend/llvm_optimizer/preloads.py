"""Puts copies of loads before their loops, behind the tests that say whether the loop would come to them."""

from loomlog.backend.llvm_optimizer.copies import Copier
from loomlog.backend.llvm_optimizer.editor import FALSE, TRUE, Branch, Code, Editor, Insertion
from loomlog.backend.llvm_optimizer.orders import Orders
from loomlog.frontend.llvm.ir import Block, Instruction, Value

Tests = tuple[tuple[Value, int], ...]  # conditions, and what each must be


class Preheader:
    def __init__(self, header: Block, editor: Editor, orders: Orders, copier: Copier) -> None:
        self._header, self._editor, self._orders, self._copier = header, editor, orders, copier
        entries = set(editor.predecessors[header]).difference(orders.about("hoist_latch", header))
        self._insertion = Insertion(editor, entries, header, "preload")
        start = self._insertion.first
        self._first_values = {phi.value: value for phi in header.phis for value, edge in phi.incoming if edge is start}
        self._branches: dict[Tests, Branch] = {}

    def hoist(self, load: Instruction) -> dict[Block, Value]:
        """The value of the copy, at the end of a block that every way into the loop goes through."""
        editor, first = self._editor, self._insertion.first
        tests = tuple((condition, truth) for _, condition, truth in self._orders.about("hoist_guard", load))
        if not tests:
            return {first: self._copier.access(load, Code(editor, first, load)).value}
        if tests not in self._branches:
            will_run = self._all_hold(tests, Code(editor, self._insertion.last, load))
            self._branches[tests] = self._insertion.branch(will_run, "first")
        start, body, end = self._branches[tests]
        loaded = self._copier.access(load, Code(editor, body, load)).value
        edges = [(loaded, body), (Value("poison", loaded.type), start)]
        return {end: editor.phi(end, Value(editor.name("preloaded"), loaded.type), edges)}

    def _all_hold(self, tests: Tests, code: Code) -> Value:
        will_run = TRUE
        for condition, truth in tests:
            holds = self._copier.guard(condition, self._header, code, self._first_values)
            holds = holds if truth else code.value("xor i1 $, $", "i1", holds, TRUE)
            # Unlike `and`, this does not pass on the poison of a test that would not have been made.
            will_run = holds if will_run is TRUE else code.select(will_run, holds, FALSE)
        return will_run
