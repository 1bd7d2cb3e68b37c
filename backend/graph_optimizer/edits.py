"""The changes that `-O` makes to a structured graph."""

from collections.abc import Callable, Sequence

from xdsl.ir import Block, Operation, Region, SSAValue

from loomlog.frontend.mlir.builder import Builder, erase, recomputed
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import POISON_FLAGS
from loomlog.frontend.mlir.extensions.memref import ElementAccess
from loomlog.frontend.mlir.extensions.scf_switch import ExecuteRegionOp
from loomlog.frontend.mlir.places import name_of, replace_uses, set_name


def fetch(op: Operation, load: ElementAccess, guard: SSAValue | None, otherwise: SSAValue | None = None) -> SSAValue:
    """What `load` first gives in `op`, read before that."""

    def read(emit: Builder) -> Sequence[SSAValue]:
        given: dict[SSAValue, SSAValue] = {}
        if isinstance(op, scf.ForOp):
            given.update(zip(op.body.block.args, [op.lower, *op.inits], strict=True))
        return emit.copy(load, recomputed(load.operands, emit, given)).results

    (value,) = _place(Builder.before(op), load, read, guard, otherwise)
    set_name(value, name_of(load.results[0]))
    return value


def write_back(op: Operation, store: ElementAccess, value: SSAValue, guard: SSAValue | None) -> None:
    def write(emit: Builder) -> Sequence[SSAValue]:
        return emit.copy(store, [value, *recomputed(store.operands[1:], emit, {})]).results

    _place(Builder.after(op), store, write, guard)


def drop_flags(op: Operation) -> None:
    op.properties = {name: value for name, value in op.properties.items() if name not in POISON_FLAGS}


def mark_window(first: Operation, last: Operation) -> None:
    """A window has no results: what follows it still uses its values, which only the flattening has to bear."""
    outer, body = first.parent, Block()
    assert outer
    window = Builder.before(first).add(ExecuteRegionOp, [], [], regions=[Region(body)])
    while body.last_op is not last:
        assert window.next_op
        body.add_op(outer.detach_op(window.next_op))
    Builder(body, last).add(scf.YieldOp, [], [])


def add_argument(block: Block, like: SSAValue) -> SSAValue:
    argument = block.insert_arg(like.type, len(block.args))
    set_name(argument, "held")
    return argument


def with_state(op: Operation, firsts: Sequence[SSAValue], is_loop: bool) -> Operation:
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
        replace_uses(old, new)
    erase(op)
    return whole


def _place(
    emit: Builder,
    origin: Operation,
    build: Callable[[Builder], Sequence[SSAValue]],
    guard: SSAValue | None,
    otherwise: SSAValue | None = None,
) -> Sequence[SSAValue]:
    """Builds an access like `origin`, in a branch if there is a `guard`."""
    emit.origin = origin
    if guard is None:
        return build(emit)
    taken, skipped = Builder(Block(), origin), Builder(Block(), origin)
    branch = emit.add(scf.IfOp, [guard], origin.result_types, regions=[Region(taken.block), Region(skipped.block)])
    taken.add(scf.YieldOp, build(taken), [])
    skipped.add(scf.YieldOp, [otherwise or skipped.poison(type) for type in origin.result_types], [])
    return branch.results
