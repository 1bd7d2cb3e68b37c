"""Where a thread meets a graph: outlined regions, the services bound to new ports, and what a binding implies."""

from collections.abc import Mapping, Sequence
from itertools import count

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from loomlog.backend.analysis import Conclusions, Rules
from loomlog.backend.lowering.pointers import Service
from loomlog.backend.lowering.refusals import refuse, require_valid
from loomlog.diagnostics import Label, LoomlogError
from loomlog.dialect import GraphOp, ReturnOp, marks
from loomlog.dialect.graph import Port
from loomlog.dialect.launches import SOURCE_MAPS, GraphLaunchOp, GraphWaitOp, ServiceOp
from loomlog.dialect.syntax import EVENT, SEGMENTS, segment_sizes
from loomlog.dialect.threads import ThreadOp, owning_thread
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.extensions.spatial import SpatialRegionOp
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.functions import modules
from loomlog.frontend.mlir.host_code import host_code
from loomlog.frontend.mlir.places import blocks_of, name_of, nested_ops, replace_uses, set_name, shown, span_of
from loomlog.frontend.mlir.symbols import definition_of, name_defined_by, scope_of


class _Names:
    """Gives values names that nothing else in one op has."""

    def __init__(self, op: Operation) -> None:
        ops = [op, *nested_ops(op)]
        blocks = [block for each in ops for block in blocks_of(each)]
        values = [
            *(result for each in ops for result in each.results),
            *(arg for block in blocks for arg in block.args),
        ]
        self._taken, self._numbers = {str(name_of(value)).partition("#")[0] for value in values}, count(1)

    def give(self, value: SSAValue, stem: str) -> SSAValue:
        set_name(value, next(name for number in self._numbers if (name := f"{stem}.{number}") not in self._taken))
        return value


class Boundary:
    def __init__(self, module: ModuleOp, rules: Rules) -> None:
        self._module, self._rules = module, rules
        self._names = {op: _Names(op) for scope in modules(module) for op in scope.ops if isinstance(op, ThreadOp)}
        self.outlined: set[GraphOp] = set()

    def outline(self) -> None:
        """Puts a launch in the place of each spatial region, and its graph at the end of the module."""
        symbols = {scope: {name_defined_by(op) for op in scope.ops} for scope in map(scope_of, self._names)}
        for thread in self._names:
            for region in [op for op in nested_ops(thread) if isinstance(op, SpatialRegionOp)]:
                self._outline(region, thread, symbols[scope_of(thread)])

    def _outline(self, region: SpatialRegionOp, thread: ThreadOp, symbols: set[str | None]) -> None:
        values, streams, memories, outputs = region.groups
        if streams or outputs:
            refuse(region, "a spatial region with channels cannot be outlined", "write its graph and launch by hand")
        for inner in nested_ops(region):
            if isinstance(inner, SpatialRegionOp):
                refuse(inner, "a spatial region cannot be inside another")
        name = region.properties.get("graph_name")
        if name is None:
            names = (f"{name_defined_by(thread)}_graph{number or ''}" for number in count())
            name = StringAttr(next(each for each in names if each not in symbols))
        if not isinstance(name, StringAttr) or not name.data or name.data in symbols:
            refuse(region, f"the `graph_name` {name} is not a new symbol")
        symbols.add(name.data)

        block = region.regions[0].detach_block(0)
        inputs = [Port("memory" if is_memory(value.type) else "value", value, {}) for value in block.args]
        start = block.insert_arg(EVENT, 0, region.location)
        set_name(start, "start")
        assert block.last_op
        yielded = block.detach_op(block.last_op)
        results = [Port("memory" if is_memory(value.type) else "value", value, {}) for value in yielded.operands]
        groups = [[port.value for port in results if port.kind == kind] for kind in ("value", "stream", "memory")]
        terminator = ReturnOp.build(operands=[*groups, [start]])
        terminator.location = yielded.location
        yielded.erase()
        block.add_op(terminator)
        graph = GraphOp.from_ports(name, block, inputs, results, {})
        graph.location = region.location
        scope_of(thread).body.block.add_op(graph)
        require_valid(graph, region)
        self.outlined.add(graph)

        types, maps = [*region.result_types, EVENT], {SOURCE_MAPS: ArrayAttr[Attribute]([])}
        builder = Builder.before(region)
        launch = builder.place(GraphLaunchOp.of(name, [[thread.ctrl], values, [], memories, []], types, maps))
        for old, new in zip(region.results, launch.results, strict=False):
            replace_uses(old, new)
            if not name_of(new):
                self._names[thread].give(new, "result")
        # A launch only starts the graph, and what follows the region counts on it being over.
        builder.add(GraphWaitOp, [self._names[thread].give(launch.results[-1], "done")], [])
        erase(region)

    def _launches(self) -> list[GraphLaunchOp]:
        return [op for thread in self._names for op in nested_ops(thread) if isinstance(op, GraphLaunchOp)]

    def bind(self, services: Mapping[Operation | None, Sequence[Service]]) -> None:
        """Gives every launch an operand for each port that its graph has gained."""
        for graph, added in services.items():
            if isinstance(graph, GraphOp) and marks.KERNEL in graph.attributes:
                _mark_services(graph, [service.root for service in added])
        for launch in self._launches():
            groups, builder = {name: [*group] for name, group in launch.groups.items()}, Builder.before(launch)
            for service in services.get(definition_of(launch), ()):
                made = builder.add(ServiceOp, [groups["values"][service.root.index - 1]], [service.type])
                require_valid(made, launch)
                groups["memories"].append(self._names[owning_thread(launch)].give(made.results[0], "service"))
            launch.operands = [operand for group in groups.values() for operand in group]
            launch.properties[SEGMENTS] = segment_sizes(groups.values())

    def _conclude(self) -> Conclusions:
        owners: list[Operation] = []
        for scope in modules(self._module):
            owners += [*host_code(scope), *(op for op in scope.ops if isinstance(op, GraphOp))]
        return self._rules.entry("launches").conclude(Graphs(owners))

    def inherit_noalias(self, excluded: set[Operation]) -> None:
        """Only a graph that was a region has just one launch, whose bindings then say all there is to know."""
        graphs = self.outlined - excluded
        inheriting = {port for _, port in self._conclude()["inherits_noalias"]} if graphs else set()
        for graph in graphs:
            marked = [
                port._replace(attributes={marks.NOALIAS: UnitAttr()}) if port.value in inheriting else port
                for port in graph.inputs
            ]
            graph.declare(marked, graph.outputs)

    def noalias_violations(self) -> list[LoomlogError]:
        """One error for each launch that shares the storage of a `noalias` port."""
        errors: dict[Operation, LoomlogError] = {}
        for launch, port, other, root in self._conclude()["breaks_noalias"] if self._names else ():
            errors.setdefault(
                launch,
                LoomlogError(
                    "noalias",
                    f"this launch binds one storage to the `{marks.NOALIAS}` port {shown(port)} and to {shown(other)}",
                    span_of(launch),
                    related=[
                        Label(span_of(root), "the storage"),
                        Label(span_of(port), "said to share it with no other port"),
                    ],
                    help=f"bind different storage, or remove `{marks.NOALIAS}`",
                ),
            )
        return list(errors.values())


def _mark_services(kernel: GraphOp, added: Sequence[BlockArgument]) -> None:
    """The kernel's last ports were added for these pointers. Ports that share a pointer are never `noalias`."""
    inputs = kernel.inputs
    for position, pointer in enumerate(added, len(inputs) - len(added)):
        attributes = {**inputs[position].attributes, **inputs[pointer.index - 1].attributes, marks.SERVICE: UnitAttr()}
        inputs[position] = inputs[position]._replace(attributes=attributes)
    served = [port.attributes[marks.ARGUMENT] for port in inputs if marks.SERVICE in port.attributes]
    for position, port in enumerate(inputs):
        if marks.SERVICE in port.attributes and served.count(port.attributes[marks.ARGUMENT]) > 1:
            attributes = {name: each for name, each in port.attributes.items() if name != marks.NOALIAS}
            inputs[position] = port._replace(attributes=attributes)
    kernel.declare(inputs, kernel.outputs)
