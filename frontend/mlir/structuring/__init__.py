"""Rewrites a region of several blocks as one block of `scf` loops and branches."""

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects.builtin import DenseArrayBase, IndexType, IntegerType, UnitAttr, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from loomlog.diagnostics import LoomlogError
from loomlog.dialect import marks
from loomlog.frontend.mlir.builder import INDEX, Builder, erase
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.cf import BranchOp, Edge, SwitchOp
from loomlog.frontend.mlir.extensions.scf_switch import IndexSwitchOp
from loomlog.frontend.mlir.index_width import FUNCTION_WIDTH, declared_width
from loomlog.frontend.mlir.parser import MAX_NESTING
from loomlog.frontend.mlir.places import name_of, nested_ops, set_name, span_of
from loomlog.frontend.mlir.structuring.flow import Flow, Incoming, Variable
from loomlog.frontend.mlir.structuring.nest import Guard, Loop, Nest, Run, Targets, loop_entries, nest_of
from loomlog.frontend.mlir.structuring.paths import Path, Test, join, name_like, type_of


def structured(region: Region, results: Sequence[Attribute]) -> Block:
    """The region's one block, which it is given if it has several. Its terminator takes values of the `results`."""
    if len(region.blocks) > 1 or isinstance(region.block.last_op, BranchOp):
        _Structuring(region, results).run()
    return region.block


class _Structuring:
    def __init__(self, region: Region, results: Sequence[Attribute]) -> None:
        self._region, self._flow = region, Flow(region, results)
        self._index_bits = declared_width(self._flow.terminators[0]) or FUNCTION_WIDTH

    def run(self) -> None:
        flow, whole = self._flow, Block()
        nest = nest_of(0, flow.successors, self._check_depth)
        flow.find_live({0, *loop_entries(nest)})
        path = Path(whole, {flow.incoming[argument]: argument for argument in flow.blocks[0].args}, frozenset([0]))
        self._statements(nest.statements, path)
        returns = (op for op in reversed(flow.terminators) if not isinstance(op, BranchOp))
        builder = Builder(whole, next(returns, flow.terminators[-1]))
        ends = flow.blocks[-1].args
        builder.add(scf.YieldOp, [path.values.get(flow.incoming[end]) or builder.poison(end.type) for end in ends], [])
        erase(flow.terminators[0])
        flow.blocks[0].add_ops([whole.detach_op(op) for op in [*whole.ops]])
        for block in flow.blocks[1:-1]:
            self._region.detach_block(block).drop_all_references()

    def _check_depth(self, depth: int, block: int) -> None:
        if depth > MAX_NESTING:
            place = span_of(self._flow.terminators[block])
            raise LoomlogError("limit", f"loops and branches are nested more than {MAX_NESTING} deep", place)

    def _statements(self, statements: Sequence[Run | Guard | Loop], path: Path) -> None:
        for statement in statements:
            if isinstance(statement, Run):
                self._move_ops(statement.block, path)
                self._branch(statement, path)
            elif isinstance(statement, Guard):
                self._guard(statement, path)
            else:
                self._loop(statement, path)

    def _move_ops(self, number: int, path: Path) -> None:
        block, values = self._flow.blocks[number], path.values
        for argument in block.args:
            if value := values.pop(self._flow.incoming[argument], None):
                values[argument] = value
                set_name(value, name_of(value) or name_of(argument))
        for op in [*block.ops][:-1]:
            for user in (op, *nested_ops(op)):
                user.operands = [values.get(operand, operand) for operand in user.operands]
            path.block.add_op(block.detach_op(op))
            values |= {result: result for result in op.results}

    def _follow(self, edge: Edge, arm: Nest, path: Path, block: Block) -> Path:
        """The path that leaves `path` by the `edge`, and goes on in `block`."""
        target = self._flow.numbers[edge.target]
        given: dict[Variable, SSAValue] = {
            self._flow.incoming[argument]: value
            for argument, value in zip(edge.target.args, edge.arguments, strict=False)
        }
        values = {}
        for variable in self._flow.live([target]):
            source = given.get(variable, variable)
            if not isinstance(source, Incoming):
                values[variable] = path.values.get(source, source)
        onward = Path(block, values, frozenset([target]))
        self._statements(arm.statements, onward)
        return onward

    def _branch(self, run: Run, path: Path) -> None:
        edges, terminator = self._flow.edges[run.block], self._flow.terminators[run.block]
        if len(edges) == 1:
            _continue(path, self._follow(edges[0], run.arms[0], path, path.block))
            return
        builder = Builder(path.block, terminator)
        if len(edges) == 2:
            condition, is_first = self._takes_first(run.block, path, builder)
            arms = [self._follow(*pair, path, Block()) for pair in zip(edges, run.arms, strict=True)]
            _join_two(path, arms if is_first else arms[::-1], builder, condition)
            return
        selector, cases = self._selector(run.block, path, builder)

        def switch(types: Sequence[Attribute], regions: Sequence[Region]) -> Operation:
            properties = {"cases": DenseArrayBase.from_list(i64, cases)}
            return builder.add(IndexSwitchOp, [selector], types, properties, regions=regions)

        join(path, [self._follow(*pair, path, Block()) for pair in zip(edges, run.arms, strict=True)], builder, switch)

    def _cases(self, block: int) -> list[list[int]]:
        """Of a switch, for each distinct edge but the default."""
        switch = self._flow.terminators[block]
        assert isinstance(switch, SwitchOp)
        cases: dict[Edge, list[int]] = {edge: [] for edge in self._flow.edges[block]}
        for case, edge in zip(switch.cases, self._flow.edges_of(switch)[1:], strict=True):
            cases[edge].append(case)
        return [*cases.values()][1:]

    def _tested(self, block: int, path: Path) -> SSAValue:
        value = self._flow.terminators[block].operands[0]
        return path.values.get(value, value)

    def _takes_first(self, block: int, path: Path, builder: Builder) -> Test:
        if not isinstance(self._flow.terminators[block], SwitchOp):
            return Test(self._tested(block, path))
        return Test(_is_among(builder, self._tested(block, path), *self._cases(block)), holds_if=False)

    def _selector(self, block: int, path: Path, builder: Builder) -> tuple[SSAValue, list[int]]:
        """An `index`, and its case for each edge but the default."""
        value, cases = self._tested(block, path), self._cases(block)
        assert isinstance(value.type, IntegerType)
        if value.type.bitwidth <= self._index_bits and all(len(each) == 1 for each in cases):
            half = 1 << value.type.bitwidth - 1
            return builder.arith("index_cast", value, type=INDEX), [
                (case + half) % (2 * half) - half for (case,) in cases
            ]
        selector = builder.index(0)
        for number, each in enumerate(cases, 1):
            selector = builder.arith("select", _is_among(builder, value, each), builder.index(number), selector)
        return selector, [*range(1, len(cases) + 1)]

    def _only(self, targets: Targets, path: Path, block: Block) -> Path:
        """The `path`, where one of the `targets` is known to be next."""
        live = self._flow.live(targets)
        values = {variable: path.values[variable] for variable in live if variable in path.values}
        return Path(block, values, targets, path.next if len(targets) > 1 else None)

    def _guard(self, guard: Guard, path: Path) -> None:
        builder = Builder(path.block, self._origin(min(guard.targets)))
        condition, holds_if = path.goes_to(guard.targets, builder)
        arms = [self._only(guard.targets, path, Block()), self._only(guard.others, path, Block())]
        self._statements(guard.body.statements, arms[0])
        _join_two(path, arms if holds_if else arms[::-1], builder, condition)

    def _origin(self, block: int) -> Operation:
        return self._flow.blocks[block].first_op or self._flow.terminators[-1]

    def _loop(self, loop: Loop, path: Path) -> None:
        flow = self._flow
        latch = max(block for block in loop.blocks if loop.entries.intersection(flow.successors[block]))
        # A latch that is also the test of an inner loop has the place of that one.
        is_shared = (loop.blocks - loop.entries).intersection(flow.successors[latch])
        origin = flow.terminators[min(loop.entries) if is_shared else latch]
        outer, before, after = (Builder(block, origin) for block in (path.block, Block(), Block()))
        state = [variable for variable in flow.live(loop.entries) if flow.home(variable) in loop.blocks]

        def handed(path: Path, builder: Builder) -> list[SSAValue]:
            values = [path.values.get(variable) or builder.poison(type_of(variable)) for variable in state]
            return [*values, path.next_number(builder)] if len(loop.entries) > 1 else values

        inits, inside = handed(path, outer), Path(before.block, {**path.values}, loop.entries)
        arguments = [before.block.insert_arg(init.type, position) for position, init in enumerate(inits)]
        for variable, argument in zip(state, arguments, strict=False):
            name_like(argument, variable)
            inside.values[variable] = argument
        inside.next = arguments[-1] if len(loop.entries) > 1 else None

        last = _exit_test(loop)
        self._statements(loop.body.statements[: -1 if last else None], inside)
        if last:  # the ops after that test go into the second region, with no branch round them
            self._move_ops(last.block, inside)
            condition, is_first = self._takes_first(last.block, inside, before)
            stays = int(last.arms[1].pending <= loop.entries)
            test = Test(condition, is_first != bool(stays))
            onward = self._follow(flow.edges[last.block][stays], Nest([], Targets()), inside, after.block)
            leaving = self._follow(flow.edges[last.block][1 - stays], Nest([], Targets()), inside, path.block)
        else:
            test = inside.goes_to(loop.entries, before)
            if inside.pending <= loop.entries:
                inside.next = inside.next_number(before)
            onward = self._only(inside.pending & loop.entries, inside, after.block)
            leaving = self._only(inside.pending - loop.entries, inside, path.block)

        needed = (value for each in (onward, leaving) for value in (*each.values.values(), each.next))
        passed = [
            *dict.fromkeys(each for each in needed if isinstance(each, SSAValue) and _is_from(each, before.block))
        ]
        before.add(scf.ConditionOp, [test.value(before), *passed], [])
        types, regions = [value.type for value in passed], [Region(before.block), Region(after.block)]
        made = outer.add(scf.WhileOp, inits, types, {}, {marks.RECOVERED: UnitAttr()}, regions)
        _rename(onward, passed, [after.block.insert_arg(type, position) for position, type in enumerate(types)])
        _rename(leaving, passed, made.results)
        self._statements(last.arms[stays].statements if last else [], onward)
        after.add(scf.YieldOp, handed(onward, after), [])
        _continue(path, leaving)


def _exit_test(loop: Loop) -> Run | None:
    """The branch that ends its body, if one arm of that leaves the loop at once, and the other never does."""
    last = loop.body.statements[-1]
    if not isinstance(last, Run) or len(last.arms) != 2:
        return None
    leaves = [arm for arm in last.arms if not arm.pending <= loop.entries]
    return last if len(leaves) == 1 and not leaves[0].statements else None


def _is_from(value: SSAValue, block: Block) -> bool:
    return (value.owner.parent if isinstance(value.owner, Operation) else value.owner) is block


def _rename(path: Path, old: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
    renamed = dict(zip(old, new, strict=True))
    for before, after in renamed.items():
        set_name(after, name_of(before))
    path.values = {variable: renamed.get(value, value) for variable, value in path.values.items()}
    if isinstance(path.next, SSAValue):
        path.next = renamed.get(path.next, path.next)


def _continue(path: Path, onward: Path) -> None:
    path.values, path.pending, path.next = onward.values, onward.pending, onward.next


def _join_two(path: Path, arms: Sequence[Path], builder: Builder, condition: SSAValue) -> None:
    join(
        path,
        arms,
        builder,
        lambda types, regions: builder.add(scf.IfOp, [condition], types, regions=regions),
        condition,
    )


def _is_among(builder: Builder, value: SSAValue, cases: Sequence[int]) -> SSAValue:
    assert isinstance(value.type, IntegerType | IndexType)
    tests = (builder.compare("eq", value, builder.integer(case, value.type)) for case in cases)
    return reduce(lambda a, b: builder.arith("ori", a, b), tests)
