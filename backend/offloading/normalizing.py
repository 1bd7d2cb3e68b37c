"""Gives loops the form that the grid and the host need: a counter that rises to a signed limit, and no other state."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce

from xdsl.dialects.builtin import i64
from xdsl.ir import BlockArgument, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.offloading.integers import folded, integer_type, resized, trip_count
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.builder import INDEX, Builder, recomputed
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import NO_SIGNED_WRAP, OPS
from loomlog.frontend.mlir.places import name_of, nested_ops, replace_uses, set_name
from loomlog.frontend.mlir.polynomials import measured, placements_in


def fold_extents(graph: GraphOp) -> None:
    """Each size, stride or offset that is asked of a memref becomes the arithmetic that gives it."""
    placements, replaced = placements_in(graph), dict[SSAValue, SSAValue]()
    for op in [*nested_ops(graph)]:
        for result, polynomial in measured(op, placements):
            emit = Builder.before(op)
            terms = [
                reduce(partial(folded, emit, "muli"), map(replaced.get, factors, factors), emit.index(weight))
                for factors, weight in polynomial.terms.items()
            ]
            replaced[result] = reduce(partial(folded, emit, "addi"), terms, emit.index(0))
            replace_uses(result, replaced[result])


def normalize(found: Conclusions) -> bool:
    """The states that it replaces are then dead."""
    increments: dict[SSAValue, list[tuple[SSAValue, int]]] = defaultdict(list)
    for state, _, amount, weight in found["state_increment"]:
        increments[state].append((amount, weight))
    # From the last, as an amount may be a state of a loop further out, or a result of an earlier one.
    for loop, state in reversed(found["substituted_state"]):
        _substitute(loop, state, increments[state])
    for loop, manner, step, inclusive in found["recounted"]:
        if manner in ("distance", "iteration"):
            _count_from_zero(loop, step, by_distance=manner == "distance")
        else:
            _count_up(loop, manner, step, inclusive)
    return bool(found["substituted_state"] or found["recounted"])


def _count_up(loop: scf.ForOp, manner: str, step: int, inclusive: int) -> None:
    before, type = Builder.before(loop), integer_type(loop.lower)

    def flipped(emit: Builder, value: SSAValue) -> SSAValue:
        """It is its own inverse. The complement turns the order round, and cannot overflow."""
        if manner == "biased":
            value = folded(emit, "addi", value, -(2**63))
        return value if step > 0 else _exact(emit, "subi", emit.integer(-1, integer_type(value)), value)

    first, limit = (
        flipped(before, _zero_extended(before, bound) if manner == "extended" else bound)
        for bound in (loop.lower, loop.upper)
    )
    if inclusive:
        limit = _exact(before, "addi", limit, before.integer(1, integer_type(limit)))
    _recount(loop, first, limit, abs(step), lambda body, counter: resized(body, flipped(body, counter), type))


def _count_from_zero(loop: scf.ForOp, step: int, *, by_distance: bool) -> None:
    before, first = Builder.before(loop), loop.lower
    if by_distance:
        ends = (loop.upper, first) if step > 0 else (first, loop.upper)
        limit, stride = _zero_extended(before, folded(before, "subi", *ends)), abs(step)
    else:
        limit, stride = trip_count(before, loop.operands[:3], i64), 1

    def original(body: Builder, counter: SSAValue) -> SSAValue:
        moved = folded(body, "muli", resized(body, counter, integer_type(first)), step // stride)
        return folded(body, "addi", first, moved)

    _recount(loop, before.integer(0, i64), limit, stride, original)


def _recount(
    loop: scf.ForOp, first: SSAValue, limit: SSAValue, step: int, original: Callable[[Builder, SSAValue], SSAValue]
) -> None:
    """Gives the loop a new counter, from which `original` computes the old one."""
    body = loop.body.block
    loop.operands = [first, limit, Builder.before(loop).integer(step, integer_type(first)), *loop.inits]
    loop.unsigned = None
    for name in scf.OVERRIDES:
        loop.attributes.pop(name, None)
    old, new = body.args[0], body.insert_arg(first.type, 0, body.args[0].location)
    set_name(new, name_of(old))
    replace_uses(old, original(Builder.at_start(body, loop), new))
    set_name(old, None)
    body.erase_arg(old)


def _substitute(loop: scf.ForOp, state: BlockArgument, increments: Sequence[tuple[SSAValue, int]]) -> None:
    before, body, type = Builder.before(loop), loop.body.block, integer_type(state)
    first, last = loop.inits[state.index - 1], loop.results[state.index - 1]
    growth = before.integer(0, type)
    for amount, weight in increments:
        growth = folded(before, "addi" if weight > 0 else "subi", growth, *recomputed([amount], before, {}))

    def value_at(emit: Builder, counter: SSAValue) -> SSAValue:
        iterations = folded(emit, "subi", resized(emit, counter, i64), resized(emit, loop.lower, i64))
        return folded(emit, "addi", first, folded(emit, "muli", resized(emit, iterations, type), growth))

    replace_uses(state, value_at(Builder.at_start(body, loop), body.args[0]))
    if last.first_use:  # as the limit too, the counter's last value is seen to be the length of a row
        loop.operands[1] = folded(before, "maxsi", loop.upper, loop.lower)
        replace_uses(last, value_at(before, loop.upper))


def _exact(emit: Builder, name: str, left: SSAValue, right: SSAValue) -> SSAValue:
    if literal(left) is not None and literal(right) is not None:
        return folded(emit, name, left, right)
    return emit.add(OPS[f"arith.{name}"], [left, right], [left.type], NO_SIGNED_WRAP).results[0]


def _zero_extended(emit: Builder, value: SSAValue) -> SSAValue:
    if value.type == i64:
        return value
    if (number := literal(value)) is not None and number >= 0:
        return resized(emit, value, i64)
    return emit.arith("index_castui" if value.type == INDEX else "extui", value, type=i64)
