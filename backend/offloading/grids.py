"""Puts the loops of a kernel on its grid, and has the host work out how large a grid they can use.

A work-item takes the iteration whose number is its global id, and goes on in steps of the size of the grid.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial, reduce

from xdsl.dialects.builtin import IntegerType, i32
from xdsl.ir import Block, Operation, Region, SSAValue

from loomlog.backend.analysis import Conclusions
from loomlog.backend.offloading.integers import integer_type, number_type, resized, trip_count
from loomlog.backend.offloading.kernel import Kernel
from loomlog.frontend.mlir.builder import Builder, detached, erase, recomputed
from loomlog.frontend.mlir.constants import literal
from loomlog.frontend.mlir.expansions import when
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.gpu import Axis
from loomlog.frontend.mlir.nodes import ops_of
from loomlog.frontend.mlir.places import replace_uses, set_name

_AXES = tuple(Axis)
_FAR_FROM_WRAPPING, _LONGEST_STEP = 2**32, 2**20


class Grids:
    def __init__(self, found: Conclusions) -> None:
        self._loops: dict[Operation, list[scf.ForOp]] = defaultdict(list)  # of each nest, along x, y and z
        for nest, _, loop in found["grid_axis"]:
            self._loops[nest].append(loop)
        self._followed: dict[Operation, list[scf.ForOp]] = defaultdict(list)
        for _, loop, outer in found["follows_counter"]:
            self._followed[loop].append(outer)
        self._scopes, self._guesses = dict(found["interchanged"]), dict(found["guessed_extent"])

    def extents(self, nest: Operation) -> list[SSAValue]:
        return [self._extent(Builder.before(nest), loop) for loop in self._loops[nest]]

    def spread(self, nest: Operation, kernel: Kernel, limits: Sequence[SSAValue]) -> None:
        """`kernel` has a copy of `nest`. With `limits`, only the work-items whose ids are below those take part."""
        loops, copies = self._loops[nest], kernel.copies.ops
        top, type = Builder.before(copies[nest]), number_type(nest)
        strides = {}
        for loop, axis in zip(loops, _AXES, strict=False):
            size = top.arith("muli", top.position("block_dim", axis), top.position("grid_dim", axis))
            strides[loop] = [resized(top, number, type) for number in (top.position("global_id", axis), size)]
        conditions = []
        for loop, limit in zip(loops, map(kernel.extra, limits), strict=False):
            own, size = strides[loop]
            strides[loop] = [own, top.arith("minsi", size, limit)]
            conditions.append(top.compare("slt", own, limit))
        for loop in sorted(loops, key=lambda loop: sum(other.is_ancestor(loop) for other in loops)):
            _deal_out(copies[loop], copies[self._scopes.get(loop, loop)], *strides[loop])
        work = kernel.graph.terminator.prev_op
        assert work
        guarded(kernel.emit, len(loops), conditions).insert(detached(work))

    def __contains__(self, nest: Operation) -> bool:
        return nest in self._loops

    def _extent(self, host: Builder, loop: scf.ForOp) -> SSAValue:
        """It is exact, unless the loop has other bounds in each run. Then it is at least 1."""
        type = number_type(loop)
        if loop in self._guesses:
            return host.integer(self._guesses[loop], type)
        corners: list[Mapping[SSAValue, SSAValue]] = [{}]
        for outer in self._followed[loop]:
            corners = [
                {**given, outer.body.block.args[0]: end} for given in corners for end in _ends(host, outer, given)
            ]
        trips = [trip_count(host, recomputed(loop.operands[:3], host, given), type) for given in corners]
        return reduce(partial(host.arith, "maxsi"), trips, host.integer(1, type)) if corners[1:] else trips[0]


def guarded(emit: Builder, used_axes: int, conditions: Sequence[SSAValue] = ()) -> Builder:
    """For ops that a work-item runs only if its id is 0 along every other axis, and the `conditions` hold."""
    if ids := [emit.position("global_id", axis) for axis in _AXES[used_axes:]]:
        conditions = [*conditions, emit.compare("eq", reduce(partial(emit.arith, "ori"), ids), emit.index(0))]
    if not conditions:
        return emit
    with when(emit, reduce(partial(emit.arith, "andi"), conditions)) as then:
        pass
    assert then.block.last_op
    return Builder.before(then.block.last_op)


def _deal_out(loop: Operation, scope: Operation, own: SSAValue, size: SSAValue) -> None:
    """A new loop takes the place of `scope`, which is `loop`, or else goes into the new one with the body of that."""
    emit = Builder.before(scope)
    emit.origin = loop
    first, limit, step = bounds = recomputed(loop.operands[:3], emit, {})
    type, inner = integer_type(own), Builder(Block(arg_types=[own.type]), loop)
    counter = resized(inner, inner.block.args[0], integer_type(first))
    if _cannot_wrap(first, step):
        if literal(step) != 1:
            own, size = (emit.arith("muli", number, resized(emit, step, type)) for number in (own, size))
        start = own if literal(first) == 0 else emit.arith("addi", own, resized(emit, first, type))
        end = resized(emit, limit, type)
    else:
        start, end = own, trip_count(emit, bounds, type)
        counter = inner.arith("addi", first, counter if literal(step) == 1 else inner.arith("muli", counter, step))
    emit.add(scf.ForOp, [start, end, size], [], regions=[Region(inner.block)])
    inner.block.add_op(detached(scope))
    inner.add(scf.YieldOp, [], [])
    body = loop.regions[0].block
    replace_uses(body.args[0], counter)
    set_name(body.args[0], None)
    assert loop.parent
    loop.parent.insert_ops_before([body.detach_op(op) for op in ops_of(body)[:-1]], loop)
    erase(loop)


def _cannot_wrap(first: SSAValue, step: SSAValue) -> bool:
    """Then the new loop can have the counter itself, rather than the numbers of the iterations."""
    offset, is_narrow = literal(first), isinstance(first.type, IntegerType) and first.type.bitwidth <= i32.bitwidth
    is_near = is_narrow or (offset is not None and abs(offset) < _FAR_FROM_WRAPPING)
    return is_near and 0 < (literal(step) or 0) < _LONGEST_STEP


def _ends(host: Builder, loop: scf.ForOp, given: Mapping[SSAValue, SSAValue]) -> list[SSAValue]:
    first, limit = recomputed(loop.operands[:2], host, given)
    return [first, host.arith("subi", limit, host.integer(1, integer_type(limit)))]
