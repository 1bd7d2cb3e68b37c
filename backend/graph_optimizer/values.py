"""Carries out what `rules/values.dl` concluded: puts values in the place of accesses."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, i1
from xdsl.ir import Block, Operation, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.graph_optimizer import edits
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.memref import ElementAccess
from loomlog.frontend.mlir.extensions.scf_switch import ExecuteRegionOp
from loomlog.frontend.mlir.places import blocks_of, replace_uses

Contents = ChainMap[ElementAccess, SSAValue]  # a scalar goes by the name of its first access
Links = dict[Any, dict[Any, Sequence[Any]]]
Tests = dict[tuple[Operation, ElementAccess], SSAValue]


def by_first(rows: Iterable[Iterable[Any]]) -> Links:
    """Rows by their first and second scalars. Where several agree in both, any one will do."""
    index: Links = defaultdict(dict)
    for first, second, *rest in rows:
        index[first].setdefault(second, rest)
    return index


class Rewrite:
    def __init__(self, found: Conclusions) -> None:
        self._scalar_of: dict[Operation, ElementAccess] = dict(found["scalar_of"])
        self._forwarded = {load for load, _ in found["forwarded"]}
        self._dead = {store for (store,) in found["dead_store"]}
        self._never_empty = {loop for (loop,) in found["never_empty"]}
        self._variables = {memory for _, memory in found["variable_access"]}
        self._hoisted, self._sunk = by_first(found["hoisted_load"]), by_first(found["sunk_store"])
        self._updates, self._carried = by_first(found["updates_if_equal"]), by_first(found["carried_through"])
        self._forwarded_across = by_first(found["forwarded_across"])
        self._shares_load, self._shares_store = by_first(found["shares_load"]), by_first(found["shares_store"])
        self._load_shared, self._store_shared = (
            by_first(map(reversed, found[name])) for name in ("shares_load", "shares_store")
        )
        self._tests: dict[Operation, SSAValue] = {}
        self._available_if: Tests = {}
        self._written_if: Tests = {}
        self._previous: dict[Operation, SSAValue] = {}  # what the iteration before has left for a load
        self._data: dict[Operation, SSAValue] = {}  # what each access loads or stores
        self._dropped: list[Operation] = []  # they stay until the end, as their addresses may be copied
        for (op,) in found["loses_flags"]:
            edits.drop_flags(op)

    def run(self, graphs: Sequence[GraphOp]) -> None:
        for graph in graphs:
            self._block(graph.body.block, ChainMap())
        while self._dropped:
            self._erase(self._dropped.pop())

    def _erase(self, op: Operation) -> None:
        """And then the arithmetic and the variables that only it had a use for."""
        if op.parent is None:
            return
        operands = list(op.operands)
        erase(op)
        for value in operands:
            if isinstance(value.owner, ComputeOp) and not any(each.first_use for each in value.owner.results):
                self._dropped.append(value.owner)
            elif value in self._variables and isinstance(value.owner, Operation):
                self._variables.remove(value)
                self._dropped += [value.owner, *(use.operation for use in value.uses)]

    def _block(self, block: Block, contents: Contents) -> None:
        for op in list(block.ops)[:-1]:
            if isinstance(op, ExecuteRegionOp):
                self._block(op.body.block, contents)
            elif op.regions:
                self._structured(op, contents)
            elif isinstance(op, ElementAccess) and op in self._scalar_of:
                self._access(op, self._scalar_of[op], contents)

    def _access(self, op: ElementAccess, scalar: ElementAccess, contents: Contents) -> None:
        known = _contents_of(contents, scalar, op) if op in self._forwarded else self._previous.get(op)
        if known:
            replace_uses(op.results[0], known)
        contents[scalar] = self._data[op] = known or (op.operands if op.STORES else op.results)[0]
        if known or op in self._dead:
            self._dropped.append(op)
        for other, (load,) in self._updates[op].items():
            emit = Builder.before(op)
            pairs = [*zip(op.indices, load.indices, strict=True)]
            equal = [emit.compare("eq", *pair) for pair in [(a, b) for a, b in pairs if a is not b] or pairs]
            hit = reduce(lambda a, b: emit.arith("andi", a, b), equal)
            contents[other] = emit.arith("select", hit, contents[scalar], contents[other])

    def _structured(self, op: Operation, contents: Contents) -> None:
        for scalar, (load, guarded) in self._hoisted[op].items():
            self._hoist(op, scalar, load, guarded, contents)
        scalars, forwarded = list(self._carried[op]), self._forwarded_across[op]
        firsts = [_contents_of(contents, scalar, op) for scalar in scalars]
        firsts += [edits.fetch(op, load, None if op in self._never_empty else self._test(op)) for load in forwarded]
        writes = [*(scalar for scalar, (_, guarded) in self._sunk[op].items() if guarded), *self._store_shared[op]]
        guards = {scalar: self._any_test(op, scalar, self._shares_store, self._written_if) for scalar in writes}
        if firsts and isinstance(op, scf.IfOp) and not op.else_region.blocks:
            op.else_region.add_block(Block())
            Builder(op.else_region.block, op).add(scf.YieldOp, [], [])
        is_loop = isinstance(op, scf.ForOp | scf.WhileOp)
        for block in blocks_of(op):
            entering = [edits.add_argument(block, first) for first in firsts] if is_loop else firsts
            inner = contents.new_child(dict(zip(scalars, entering, strict=False)))
            self._previous.update(zip(forwarded, entering[len(scalars) :], strict=True))
            self._block(block, inner)
            assert block.last_op
            leaving = [
                *(inner[scalar] for scalar in scalars),
                *(self._data[source] for (source,) in forwarded.values()),
            ]
            block.last_op.operands = [*block.last_op.operands, *leaving]
        whole = edits.with_state(op, firsts, is_loop) if firsts else op
        contents.update(zip(scalars, whole.results[len(whole.results) - len(firsts) :], strict=False))
        for scalar, (store, _) in self._sunk[op].items():
            edits.write_back(whole, store, contents[scalar], guards.get(scalar))

    def _test(self, op: Operation) -> SSAValue:
        """Whether the loop or branch will run its first region."""
        if op not in self._tests:
            is_branch = isinstance(op, scf.IfOp)
            self._tests[op] = op.operands[0] if is_branch else Builder.before(op).compare("slt", *op.operands[:2])
        return self._tests[op]

    def _any_test(self, op: Operation, scalar: ElementAccess, links: Links, tests: Tests) -> SSAValue:
        """Whether `op` passes its test, or one of those that it is linked to did."""
        tests[op, scalar] = self._test(op)
        for earlier in links[op].get(scalar, ()):
            tests[op, scalar] = Builder.before(op).arith("ori", tests[earlier, scalar], tests[op, scalar])
        return tests[op, scalar]

    def _hoist(
        self, op: Operation, scalar: ElementAccess, load: ElementAccess, guarded: bool, contents: Contents
    ) -> None:
        guard, otherwise, emit = self._test(op) if guarded else None, None, Builder.before(op)
        if scalar in self._load_shared[op]:
            self._any_test(op, scalar, self._shares_load, self._available_if)
        for earlier in self._shares_load[op].get(scalar, ()):
            unknown = emit.arith("xori", self._available_if[earlier, scalar], emit.literal(IntegerAttr(1, i1)))
            guard, otherwise = emit.arith("andi", guard, unknown) if guard else unknown, contents[scalar]
        contents[scalar] = edits.fetch(op, load, guard, otherwise)


def _contents_of(contents: Contents, scalar: ElementAccess, user: Operation) -> SSAValue:
    """A scalar that nothing has written yet holds poison."""
    if scalar in contents:
        return contents[scalar]
    return Builder.before(user).poison((scalar.operands if scalar.STORES else scalar.results)[0].type)
