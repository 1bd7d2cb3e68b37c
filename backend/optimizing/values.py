"""Carries out what `rules/values.dl` concluded: marks the windows, and puts values in the place of accesses."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from xdsl.dialects.ub import PoisonOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import ComputeOp
from loomlog.frontend.mlir.extensions.memref import ElementAccess
from loomlog.frontend.mlir.extensions.scf_switch import ExecuteRegionOp
from loomlog.frontend.mlir.places import blocks_of, name_of, set_name

RELATIONS = (
    *("window_extent", "cell_of", "variable_access", "forwarded", "fetched", "patched", "relayed", "never_empty"),
    *("dead_store", "written_back", "threaded"),
)

Contents = ChainMap[ElementAccess, SSAValue]  # a cell goes by the name of its first access


def by_first(rows: Iterable[Sequence[Any]]) -> dict[Any, dict[Any, Sequence[Any]]]:
    """Rows by their first and second cells. Where several agree in both, any one will do."""
    index: dict[Any, dict[Any, Sequence[Any]]] = defaultdict(dict)
    for first, second, *rest in rows:
        index[first].setdefault(second, rest)
    return index


class Rewrite:
    def __init__(self, found: Conclusions) -> None:
        self._cell_of: dict[Operation, ElementAccess] = dict(found["cell_of"])
        self._forwarded = {load for load, _ in found["forwarded"]}
        self._dead = {store for (store,) in found["dead_store"]}
        self._never_empty = {loop for (loop,) in found["never_empty"]}
        self._variables = {memory for _, memory in found["variable_access"]}
        self._fetched, self._patched, self._relayed, self._written_back, self._threaded = (
            by_first(found[name]) for name in ("fetched", "patched", "relayed", "written_back", "threaded")
        )
        self._relays: dict[Operation, SSAValue] = {}  # what the iteration before has left for a load
        self._data: dict[Operation, SSAValue] = {}  # what each access loads or stores
        self._dropped: list[Operation] = []  # they stay until the end, as their addresses may be copied
        for first, last in found["window_extent"]:
            _group(first, last)

    def run(self, graph: GraphOp) -> None:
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
        for op in list(block.ops):
            if isinstance(op, ExecuteRegionOp):
                self._block(op.body.block, contents)
            elif op.regions:
                self._structured(op, contents)
            elif isinstance(op, ElementAccess) and op in self._cell_of:
                self._access(op, self._cell_of[op], contents)

    def _access(self, op: ElementAccess, cell: ElementAccess, contents: Contents) -> None:
        known = _held(contents, cell, op) if op in self._forwarded else self._relays.get(op)
        if known:
            op.results[0].replace_all_uses_with(known)
        contents[cell] = self._data[op] = known or (op.operands if op.STORES else op.results)[0]
        if known or op in self._dead:
            self._dropped.append(op)
        for other, (load,) in self._patched[op].items():
            emit = Builder.before(op)
            equal = [emit.compare("eq", a, b) for a, b in zip(op.indices, load.indices, strict=True) if a is not b]
            hit = reduce(lambda a, b: emit.arith("andi", a, b), equal)
            contents[other] = emit.arith("select", hit, contents[cell], contents[other])

    def _structured(self, op: Operation, contents: Contents) -> None:
        for cell, (load, guarded) in self._fetched[op].items():
            contents[cell] = self._fetch(op, load, guarded)
        cells, relays = list(self._threaded[op]), self._relayed[op]
        firsts = [_held(contents, cell, op) for cell in cells]
        firsts += [self._fetch(op, load, op not in self._never_empty) for load in relays]
        if firsts and isinstance(op, scf.IfOp) and not op.else_region.blocks:
            op.else_region.add_block(Block())
            Builder(op.else_region.block, op).add(scf.YieldOp, [], [])
        is_loop = isinstance(op, scf.ForOp | scf.WhileOp)
        for block in blocks_of(op):
            entering = [_argument(block, first) for first in firsts] if is_loop else firsts
            inner = contents.new_child(dict(zip(cells, entering, strict=False)))
            self._relays.update(zip(relays, entering[len(cells) :], strict=True))
            self._block(block, inner)
            assert block.last_op
            leaving = [*(inner[cell] for cell in cells), *(self._data[source] for (source,) in relays.values())]
            block.last_op.operands = [*block.last_op.operands, *leaving]
        whole = _with_state(op, firsts, is_loop) if firsts else op
        contents.update(zip(cells, whole.results[len(whole.results) - len(firsts) :], strict=False))
        for cell, (store, guarded) in self._written_back[op].items():
            self._write_back(whole, store, contents[cell], guarded)

    def _fetch(self, loop: Operation, load: ElementAccess, guarded: bool) -> SSAValue:
        """What `load` gives in the first iteration, read before the loop."""
        assert isinstance(loop, scf.ForOp)

        def fetch(emit: Builder) -> Sequence[SSAValue]:
            first = dict[SSAValue, SSAValue](zip(loop.body.block.args, [loop.lower, *loop.inits], strict=True))
            return emit.copy(load, _copied(load.operands, emit, first)).results

        (value,) = _place(Builder.before(loop), load, fetch, loop if guarded else None)
        set_name(value, name_of(load.results[0]))
        return value

    def _write_back(self, op: Operation, store: ElementAccess, value: SSAValue, guarded: bool) -> None:
        def write(emit: Builder) -> Sequence[SSAValue]:
            return emit.copy(store, [value, *_copied(store.operands[1:], emit, {})]).results

        assert op.parent
        _place(Builder(op.parent, op, op.next_op), store, write, op if guarded else None)


def _group(first: Operation, last: Operation) -> None:
    """A window has no results: what follows it still uses its values, which only the flattening has to bear."""
    outer, body = first.parent, Block()
    assert outer
    window = Builder.before(first).add(ExecuteRegionOp, [], [], regions=[Region(body)])
    while body.last_op is not last:
        assert window.next_op
        body.add_op(outer.detach_op(window.next_op))
    Builder(body, last).add(scf.YieldOp, [], [])


def _held(contents: Contents, cell: ElementAccess, user: Operation) -> SSAValue:
    """A cell that nothing has written yet holds poison."""
    if cell in contents:
        return contents[cell]
    return _poison(Builder.before(user), (cell.operands if cell.STORES else cell.results)[0].type)


def _poison(emit: Builder, type: Attribute) -> SSAValue:
    return emit.place(PoisonOp(type)).results[0]


def _argument(block: Block, like: SSAValue) -> SSAValue:
    argument = block.insert_arg(like.type, len(block.args))
    set_name(argument, "held")
    return argument


def _with_state(op: Operation, firsts: Sequence[SSAValue], is_loop: bool) -> Operation:
    """The same op with a result for each of `firsts`, which a loop also takes."""
    whole = Builder.before(op).add(
        type(op),
        [*op.operands, *(firsts if is_loop else ())],
        [*op.result_types, *(first.type for first in firsts)],
        op.properties,
        op.attributes,
        [op.detach_region(region) for region in op.regions],
    )
    for result in whole.results:
        set_name(result, "held")
    for old, new in zip(op.results, whole.results, strict=False):
        set_name(new, name_of(old))
        set_name(old, None)
        old.replace_all_uses_with(new)
    erase(op)
    return whole


def _copied(values: Iterable[SSAValue], emit: Builder, given: Mapping[SSAValue, SSAValue]) -> list[SSAValue]:
    """The values, worked out again where `emit` cannot see them."""
    copies, around = dict(given), emit.block

    def copy(value: SSAValue) -> SSAValue:
        if value not in copies and isinstance(op := value.owner, Operation) and not _is_visible(op, around):
            copies.update(zip(op.results, emit.copy(op, [*map(copy, op.operands)]).results, strict=True))
        return copies.get(value, value)

    return [*map(copy, values)]


def _is_visible(op: Operation, block: Block) -> bool:
    home = op.parent
    if home and isinstance(window := home.parent_op(), ExecuteRegionOp):
        home = window.parent
    return home is not None and home.is_ancestor(block)


def _place(
    emit: Builder, origin: Operation, build: Callable[[Builder], Sequence[SSAValue]], loop: Operation | None
) -> Sequence[SSAValue]:
    """Builds an access like `origin`. If `loop` is given, the access happens only when that has an iteration."""
    emit.origin = origin
    if loop is None:
        return build(emit)
    taken, skipped = Builder(Block(), origin), Builder(Block(), origin)
    regions = [Region(taken.block), Region(skipped.block)]
    branch = emit.add(scf.IfOp, [emit.compare("slt", *loop.operands[:2])], origin.result_types, regions=regions)
    taken.add(scf.YieldOp, build(taken), [])
    skipped.add(scf.YieldOp, [_poison(skipped, type) for type in origin.result_types], [])
    return branch.results
