"""The grid that a graph is run on. Its work-items are numbered workgroup by workgroup, with x the quickest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod

from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.syntax import integers_of
from loomlog.frontend.mlir.extensions.gpu import BOUND, MAX_BLOCK, PositionOp
from loomlog.frontend.mlir.places import shown, span_of

Sizes = tuple[int, ...]  # along x, y and z

ONE = (1, 1, 1)
MAX_ITEMS = 2**32 - 1


def _coordinates(number: int, sizes: Sizes) -> Sizes:
    return tuple(number // prod(sizes[:axis]) % size for axis, size in enumerate(sizes))


def _written(sizes: Sizes) -> str:
    return ",".join(map(str, sizes))


@dataclass(frozen=True)
class Launch:
    grid: Sizes = ONE  # in workgroups
    block: Sizes = ONE
    subgroup_size: int = 64

    @property
    def group_size(self) -> int:
        return prod(self.block)

    @property
    def items(self) -> int:
        return prod(self.grid) * self.group_size

    def position(self, op: PositionOp, item: int) -> int:
        return self.positions(op)(item)

    def positions(self, op: PositionOp) -> Callable[[int], int]:
        """What it gives in each work-item."""
        axis, members, lanes = op.axis, self.group_size, self.subgroup_size
        threads, blocks = self.block[axis], self.grid[axis]
        thread_unit, block_unit = prod(self.block[:axis]), members * prod(self.grid[:axis])
        functions: dict[str, Callable[[int], int]] = {
            "thread_id": lambda item: item // thread_unit % threads,
            "block_id": lambda item: item // block_unit % blocks,
            "global_id": lambda item: item // block_unit % blocks * threads + item // thread_unit % threads,
            "block_dim": lambda _: threads,
            "grid_dim": lambda _: blocks,
            "lane_id": lambda item: item % members % lanes,
            "subgroup_id": lambda item: item % members // lanes,
            "subgroup_size": lambda _: lanes,
            "num_subgroups": lambda _: -(-members // lanes),
        }
        return functions[op.quantity]

    def name(self, item: int) -> str:
        group, member = divmod(item, self.group_size)
        name = f"work-item {_written(_coordinates(member, self.block))}"
        return name if self.grid == ONE else f"{name} of workgroup {_written(_coordinates(group, self.grid))}"

    def blamed(self, error: LoomlogError, item: int) -> Diagnostic:
        notes = [*error.diagnostic.notes, f"this is in {self.name(item)}"]
        return error.diagnostic if self.items == 1 else replace(error.diagnostic, notes=notes)


def known_size(graph: GraphOp, mark: str) -> Sizes | None:
    """A function that is not a `gpu.func` has the attribute under the dialect's name."""
    stated = graph.attributes.get(mark, graph.attributes.get(f"gpu.{mark}"))
    if stated is None:
        return None
    sizes = tuple(integers_of(stated) or ())
    if len(sizes) != len(ONE) or min(sizes) < 1:
        raise LoomlogError("mlir-invalid", f"`{mark}` must be an array of three positive sizes", span_of(graph))
    if mark == marks.BLOCK_SIZE:
        _check_block(sizes, graph)
    return sizes


def _check_block(block: Sizes, graph: GraphOp) -> None:
    if prod(block) > MAX_BLOCK:
        message = f"a workgroup of {_written(block)} has more than {MAX_BLOCK:,} work-items"
        raise LoomlogError("limit", message, span_of(graph))


def launch_of(graph: GraphOp, grid: Sizes | None, block: Sizes | None, subgroup_size: int) -> Launch:
    """A size that is not given is the one that the kernel states, or else one."""

    def chosen(given: Sizes | None, mark: str) -> Sizes:
        known = known_size(graph, mark)
        if given and known and given != known:
            message = f"the launch has a size of {_written(given)}, but the kernel's `{mark}` is {_written(known)}"
            raise LoomlogError("launch", message, span_of(graph))
        return given or known or ONE

    launch = Launch(chosen(grid, marks.GRID_SIZE), chosen(block, marks.BLOCK_SIZE), subgroup_size)
    _check_block(launch.block, graph)
    if launch.items > MAX_ITEMS:
        raise LoomlogError("limit", f"the launch has more than {MAX_ITEMS:,} work-items", span_of(graph))
    for kind, value, _ in graph.outputs if launch.items > 1 else ():
        if kind != "value" and value not in graph.body.block.args:
            message = f"`{graph.sym_name.data}` returns {shown(value)}, so only one work-item can run it"
            raise LoomlogError("launch", message, span_of(value), help="pass the storage in as an argument")
    items = (launch.items - 1, min(launch.group_size, subgroup_size) - 1)  # between them, they have every largest id
    for op in graph.body.block.ops:
        if isinstance(op, PositionOp) and op.limit and (most := max(launch.position(op, i) for i in items)) >= op.limit:
            raise LoomlogError("launch", f"in this launch `{op.name}` reaches {most}, past its `{BOUND}`", span_of(op))
    return launch
