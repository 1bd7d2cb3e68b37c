"""Parallel regions as nests of `scf.for`."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from loomlog.dialect import marks
from loomlog.dialect.syntax import integer_of
from loomlog.frontend.mlir.builder import INDEX, Builder, erase
from loomlog.frontend.mlir.expansions import loop
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.memref import ALLOCATIONS
from loomlog.frontend.mlir.extensions.scf_parallel import ForallOp, ParallelOp
from loomlog.frontend.mlir.places import home_of, nested_ops, replace_uses, set_name


def as_loops(op: ParallelOp | ForallOp, top: Block, attributes: Mapping[str, Attribute] = {}) -> Sequence[SSAValue]:
    """Replaces `op`, which is in the graph whose body is `top`.

    The last counter is the quickest, and reductions take their parts in that order, as in MLIR.
    """
    builder, body = Builder.before(op), op.regions[0].block
    counters = [*body.args] or [body.insert_arg(INDEX, 0)]
    ranges = [
        [builder.index(bound) if isinstance(bound, int) else bound for bound in bounds]
        for bounds in [*zip(*op.bounds, strict=True)] or [(0, 1, 1)]
    ]
    _count_loops(op, top, len(ranges))
    _reduce_in_place(body)

    def nest(builder: Builder, axis: int, totals: Sequence[SSAValue]) -> Sequence[SSAValue]:
        if axis == len(ranges) - 1:
            regions = [op.detach_region(0)]
            return builder.add(scf.ForOp, [*ranges[axis], *totals], op.result_types, {}, attributes, regions).results

        def outer(inner: Builder, counter: SSAValue, *totals: SSAValue) -> Sequence[SSAValue]:
            _replace_argument(counters[axis], counter)
            return nest(inner, axis + 1, totals)

        return loop(builder, ranges[axis], totals, outer, attributes)

    results = nest(builder, 0, op.inits if isinstance(op, ParallelOp) else ())
    for old, new in zip(op.results, results, strict=True):
        replace_uses(old, new)
    erase(op)
    return results


def _count_loops(op: Operation, top: Block, loops: int) -> None:
    """The allocations that were written in `op` are now inside that many more loops."""
    hoisted = [each for each in top.ops if (home := home_of(each)) and op.is_ancestor(home)]
    for each in (*hoisted, *nested_ops(op)):
        if isinstance(each, ALLOCATIONS):
            depth = integer_of(each.attributes.get(marks.FRESH_IN)) or 0
            each.attributes[marks.FRESH_IN] = IntegerAttr(depth + loops, i64)


def _reduce_in_place(body: Block) -> None:
    """The body takes each total as an argument, and yields the next."""
    end, totals = body.last_op, list[SSAValue]()
    assert end
    for part, region in zip(end.operands, end.regions, strict=False):
        total = body.insert_arg(part.type, len(body.args))
        for argument, value in zip(region.block.args, (total, part), strict=True):
            _replace_argument(argument, value)
        *ops, last = region.block.ops
        body.insert_ops_before([region.block.detach_op(each) for each in ops], end)
        totals += last.operands
    Builder.before(end).add(scf.YieldOp, totals, [])
    erase(end)


def _replace_argument(argument: BlockArgument, value: SSAValue) -> None:
    replace_uses(argument, value)
    set_name(argument, None)  # xDSL would check the name again
    argument.block.erase_arg(argument)
