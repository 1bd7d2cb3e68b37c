"""A thread as a kernel. Its body is lowered like a function's, and each launched graph is then copied in, flat.

A launch counts as an access to everything, so launches run one at a time, in text order. Their dependences are
values, which are defined before they are used, so that order keeps them all.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import MemRefType, SymbolRefAttr, UnitAttr
from xdsl.dialects.memref import AllocOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from loomlog import dialect
from loomlog.backend.analysis import Rules
from loomlog.backend.lowering.refusals import refuse
from loomlog.diagnostics import Label
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.launches import GraphLaunchOp, GraphWaitOp, ServiceOp
from loomlog.dialect.memory import CONTRACT, MemoryOp
from loomlog.dialect.threads import ChannelOp, ThreadOp
from loomlog.dialect.types import contains, is_channel, is_memory
from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.expansions import FULL_FENCE
from loomlog.frontend.mlir.extensions import gpu
from loomlog.frontend.mlir.extensions.memref import CastOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.functions import Callees, Conversion, Values
from loomlog.frontend.mlir.index_width import LAYOUT, index_width, with_width
from loomlog.frontend.mlir.places import name_of, nested_ops, replace_uses, set_name, shown, span_of
from loomlog.frontend.mlir.symbols import definition_of, scope_of

_ALONE = "`--graph NAME` takes one thread or graph alone"


class _Call(MemoryOp):
    """Stands for a launch while its thread is lowered. It takes an event, and then the graph's `_imports`."""

    name = "loomlog.call"
    CTRL = 0


def _callee(launch: Operation) -> GraphOp:
    graph = definition_of(launch)
    assert isinstance(graph, GraphOp)
    return graph


def launched_graphs(thread: ThreadOp) -> list[GraphOp]:
    """Refuses a thread that cannot be a kernel."""
    name = f"`{thread.sym_name.data}` cannot be a kernel"
    if thread.work_item is not None:
        refuse(thread, f"{name}: its domain is `dynamic_work`, and only a `dense` one is a grid", _ALONE)
    if len(thread.coordinates) > len(gpu.Axis):
        refuse(thread, f"{name}: it has {len(thread.coordinates)} `iv`s, and a grid has {len(gpu.Axis)} axes", _ALONE)
    for op in nested_ops(thread):
        if isinstance(op, ChannelOp) or any(map(is_channel, op.operand_types)):
            refuse(op, f"{name}: `{op.name}` uses a channel, and work-items have none between them", _ALONE)
    for _, value, _ in thread.inputs:
        if contains(value.type, is_channel):
            refuse(thread, f"{name}: {shown(value)} is a channel, and work-items have none between them", _ALONE)
    return [_callee(op) for op in nested_ops(thread) if isinstance(op, GraphLaunchOp)]


def _made_outside(graph: GraphOp) -> list[Operation]:
    """These would fire once in all, and not once for each launch. So the thread makes their results."""
    return [op for op in graph.body.block.ops if op.results and (isinstance(op, AllocOp) or not op.operands)]


def _imports(graph: GraphOp) -> list[SSAValue]:
    return [*graph.body.block.args[1:], *(op.results[0] for op in _made_outside(graph))]


def structured_kernel(thread: ThreadOp, rules: Rules) -> GraphOp:
    """The graphs that it launches must be flat by now."""
    graphs = [*dict.fromkeys(launched_graphs(thread))]
    width = index_width(graphs[0] if graphs else thread)
    for graph in graphs:
        if index_width(graph) != width:
            other = Label(span_of(graphs[0]), f"has {width}")
            refuse(
                graph, f"this graph's `index` has {index_width(graph)} bits, unlike another in its thread", None, other
            )
    root_of = dict(rules.entry("launches").conclude(Graphs([thread, *graphs]))["root_of"])
    kernel = _ThreadConversion(thread, root_of).graph(width)
    scope_of(thread).body.block.insert_op_before(kernel, thread)
    return kernel


class _ThreadConversion(Conversion):
    def __init__(self, thread: ThreadOp, root_of: dict[SSAValue, SSAValue]) -> None:
        super().__init__(thread, Callees(scope_of(thread)))
        self._thread, self._root_of = thread, root_of
        self._services: dict[tuple[SSAValue, Attribute], SSAValue] = {}

    def graph(self, width: int) -> GraphOp:
        thread, block = self._thread, self._thread.regions[0].block
        values = self._take(
            [(argument, port.attributes) for argument, port in zip(block.args, thread.inputs, strict=False)]
        )
        values[thread.ctrl] = self._top.args[0]
        for coordinate, axis in zip(thread.coordinates, gpu.Axis, strict=False):
            values[coordinate] = Builder(self._top, thread).position("global_id", axis)
            set_name(values[coordinate], name_of(coordinate))
        self._body(block, self._top, values)
        own = {marks.KERNEL: UnitAttr(), marks.THREAD: UnitAttr(), LAYOUT: with_width(None, width)}
        return self._graph([], {**thread.attributes, **own})

    def _op(self, op: Operation, operands: list[SSAValue], builder: Builder, values: Values) -> Sequence[SSAValue]:
        if isinstance(op, ServiceOp):
            return [self._service(op)]
        if isinstance(op, GraphLaunchOp):
            return self._launch(op, operands[len(op.groups["deps"]) :], builder)
        return [] if isinstance(op, GraphWaitOp) else super()._op(op, operands, builder, values)

    def _service(self, op: ServiceOp) -> SSAValue:
        root, type = self._root_of.get(op.results[0]), op.results[0].type
        if not isinstance(root, BlockArgument):
            refuse(op, f"{shown(op.operands[0])} must be one of the thread's inputs, or an offset from one")
        assert isinstance(type, MemRefType)
        if (root, type) not in self._services:
            attributes = {**self._thread.inputs[root.index].attributes, marks.SERVICE: UnitAttr()}
            self._services[root, type] = self._port(root, type, "", attributes)
        return self._services[root, type]

    def _launch(self, launch: GraphLaunchOp, operands: list[SSAValue], builder: Builder) -> list[SSAValue]:
        graph = _callee(launch)
        bound = Values(zip(graph.body.block.args[1:], operands, strict=True))
        for op in _made_outside(graph):
            if not all(extent in bound for extent in op.operands):
                refuse(op, "in a graph that a thread launches, the extents of an allocation must be inputs")
            extents = [bound[extent] for extent in op.operands]
            (bound[op.results[0]],) = self._op(op, extents, Builder(builder.block, op), bound)
            set_name(bound[op.results[0]], name_of(op.results[0]))
        *results, done = builder.add(
            _Call,
            [self._top.args[0], *(bound[value] for value in _imports(graph))],
            [type for type in launch.result_types if not is_memory(type)],
            {CONTRACT: FULL_FENCE, "callee": SymbolRefAttr(graph.sym_name)},
        ).results
        for exported in graph.terminator.memories:
            if self._root_of.get(exported) not in bound:
                refuse(launch, f"the rules found no root for {shown(exported)}")
            results += builder.add(CastOp, [bound[self._root_of[exported]]], [exported.type]).results
        return [*results, done]


def splice_launches(kernel: GraphOp) -> None:
    for call in [op for op in kernel.body.block.ops if isinstance(op, _Call)]:
        graph, builder = _callee(call), Builder.before(call)
        values = Values(zip([graph.start, *_imports(graph)], call.operands, strict=True))
        tokens = [value for value in values if not is_memory(value.type)]
        entry = builder.add(dialect.SyncOp, [values[token] for token in tokens], [token.type for token in tokens])
        values |= zip(tokens, entry.results, strict=True)
        copies, outside = {}, {graph.terminator, *_made_outside(graph)}
        for op in graph.body.block.ops:
            if op not in outside:
                attributes = {name: each for name, each in op.attributes.items() if name != marks.IN_BOUNDS}
                copies[op] = Builder(builder.block, op, call).add(
                    type(op), [], op.result_types, op.properties, attributes
                )
                values |= zip(op.results, copies[op].results, strict=True)
        for op, copy in copies.items():
            copy.operands = [values[operand] for operand in op.operands]
        for original, value in values.items():
            set_name(value, name_of(value) or name_of(original))
        ends = [values[value] for value in (*graph.terminator.values, *graph.terminator.complete)]
        exit = builder.add(dialect.SyncOp, ends, [end.type for end in ends])
        for result, value in zip(call.results, exit.results, strict=False):
            set_name(value, name_of(result))
            replace_uses(result, value)
        erase(call)
