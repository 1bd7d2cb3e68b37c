"""The steps from MLIR text to a flat graph, as the commands chain them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp

from loomlog.backend import lowering
from loomlog.backend.analysis import Rules
from loomlog.backend.checks.finalized import check_finalized
from loomlog.backend.checks.races import check_flat, require_race_free
from loomlog.backend.lowering.boundary import Boundary
from loomlog.backend.lowering.external_calls import without_external_calls
from loomlog.backend.lowering.refusals import check_index_width, check_lowerable
from loomlog.backend.lowering.threads import launched_graphs, splice_launches, structured_kernel
from loomlog.backend.raising import raise_graphs
from loomlog.datalog.syntax import Row
from loomlog.diagnostics import Diagnostic, LoomlogError, Source, Span, did_you_mean
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.depths import drop_outdated_depths
from loomlog.dialect.threads import ThreadOp
from loomlog.dialect.types import is_pointer
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.functions import entry_points, modules, to_graphs
from loomlog.frontend.mlir.host_code import host_code
from loomlog.frontend.mlir.kernels import rename_duplicate_kernels, skipped_hosts
from loomlog.frontend.mlir.nodes import ops_of
from loomlog.frontend.mlir.parser import parse
from loomlog.frontend.mlir.places import name_uniquely, span_of
from loomlog.frontend.mlir.printer import to_text
from loomlog.frontend.mlir.symbols import scope_of
from loomlog.frontend.mlir.targets import NamedTarget, targets_in

if TYPE_CHECKING:
    from loomlog.backend.offloading.plan import Plan

Entry = GraphOp | FuncOp
Named = TypeVar("Named", bound=Entry | ThreadOp)


class Unit:
    """One parsed input on its way to flat graphs. Each method changes it, so call only one."""

    def __init__(
        self,
        text: Source | Span | ModuleOp,
        rules: Rules,
        assume_noalias: bool = False,
        optimize: bool = False,
        *,
        parallel: bool = False,
    ) -> None:
        self.host_functions: list[FuncOp] = []  # skipped unread
        self._module = text if isinstance(text, ModuleOp) else parse(text, self.host_functions)
        self._name, self._rules, self._assume_noalias = span_of(self._module).source.name, rules, assume_noalias
        self._boundary = Boundary(self._module, rules)
        self._optimize, self._parallel = optimize and not parallel, parallel  # -O passes values between iterations
        self.notes = [*skipped_hosts(self.host_functions), *rename_duplicate_kernels(self._module)]  # always shown
        self.remarks: list[Diagnostic] = []
        self.as_written: list[GraphOp] = []  # the graphs that were flat already

    def lowered_text(self, name: str | None = None) -> str:
        """With a `name`, the other functions are left out, and the other graphs stay as they are."""
        entries = _select(self._name, self._entries(name), name, one=False)
        self._flat(entries, keeps=lambda graph: lowering.is_lowered(graph, self._rules))
        for graph in self.as_written:
            check_index_width(graph)
            check_lowerable([graph])
        for error in self._boundary.noalias_violations():
            raise error
        return to_text(self._module)

    def flat_graphs(self, name: str | None = None, *, one: bool = False, on_grid: bool = False) -> list[GraphOp]:
        """The graphs to run or build. One that is flat already keeps its events as written.

        Where `one` is wanted, that is a thread if it is to run `on_grid`, or if there is not just one graph.
        """
        entries = self._entries(name)
        threads = [op for scope in modules(self._module) for op in scope.ops if isinstance(op, ThreadOp)]
        candidates: list[Entry | ThreadOp] = [*entries, *threads]
        if one and name is None and threads:
            candidates = [*threads] if on_grid or len(entries) != 1 else [*entries]
        chosen = _select(self._name, candidates, name, one)
        if not chosen:
            raise LoomlogError("no-graph", f"{self._name} has no function or graph")
        threads = [op for op in chosen if isinstance(op, ThreadOp)]
        wanted = {*chosen, *(graph for thread in threads for graph in launched_graphs(thread))}
        entries = [entry for entry in entries if entry in wanted]
        flat = dict(
            zip([*entries, *threads], [*self._flat(entries, lowering.is_flat), *self._kernels(threads)], strict=True)
        )
        for op in chosen if self._parallel else ():
            from loomlog.backend.graph_optimizer.spread import spread

            self.notes += spread(flat[op], self._rules)
        return [flat[op] for op in chosen]

    def offloaded(self, name: str | None = None, *, one: bool = False, flat: bool = True) -> list["Plan"]:
        """In the module, each function becomes its host program, and its kernels follow that."""
        from loomlog.backend import offloading

        entries = _select(self._name, self._entries(name), name, one)
        if not entries:
            raise LoomlogError("no-graph", f"{self._name} has no function or graph")
        graphs = self._structured(entries)
        for entry, graph in zip(entries, graphs, strict=True):
            offloading.require_sequential(graph, was_function=entry is not graph)
        lowering.prepare(graphs, self._rules, self._boundary, self._assume_noalias, unrolls=False)
        plans = [offloading.offload(graph, self._rules) for graph in graphs]
        for plan in plans if flat else ():
            plan.kernels = dict(zip(plan.kernels, self._flat_kernels([*plan.kernels.values()]), strict=True))
        return plans

    def offloaded_text(self, name: str | None = None) -> str:
        """The flat kernels, in place of the functions."""
        plans = self.offloaded(name)
        self.remarks[:0] = [remark for plan in plans for remark in plan.remarks]
        for plan in plans:
            scope_of(plan.host).body.block.detach_op(plan.host)
        return to_text(self._module)

    def text_with(self, graph: GraphOp) -> str:
        """After `flat_graphs`. A kernel has the name of its thread, so the threads and the other graphs must go."""
        for scope in [*modules(self._module)] if marks.THREAD in graph.attributes else ():
            for op in [op for op in scope.ops if isinstance(op, Entry | ThreadOp) and op is not graph]:
                scope.body.block.detach_op(op)
        name_uniquely(graph.body.block)
        return to_text(self._module)

    def check_as_written(self, *, for_code: bool) -> None:
        """After `flat_graphs`. The simulator finds a race as it happens, but generated code cannot."""
        for graph in self.as_written:
            if for_code:
                require_race_free(graph, self._rules, self.notes)
            else:
                check_finalized(graph, self._rules)

    def errors(self, name: str | None = None, *, as_written: bool = False) -> Iterator[LoomlogError]:
        """The first that each graph has or else every race, and one for each launch that violates `noalias`."""
        entries = _select(self._name, self._entries(name), name, one=False)
        yield from self._errors(self._flat(entries, lambda graph: as_written or lowering.is_flat(graph), to_check=True))

    def errors_of_kernels(self, kernels: Sequence[GraphOp]) -> Iterator[LoomlogError]:
        """After `offloaded`, which has left them structured."""
        return self._errors(self._flat_kernels(kernels))

    def _errors(self, flat: Sequence[GraphOp]) -> Iterator[LoomlogError]:
        for graph in flat:
            try:
                check_index_width(graph)
                yield from check_flat(graph, self._rules, self.notes)
            except LoomlogError as error:
                yield error
        yield from self._boundary.noalias_violations()

    def named_targets(self) -> list[NamedTarget]:
        return targets_in(self._module)

    def subject(self) -> Graphs:
        """Functions have become graphs, but nothing is lowered."""
        graphs = self._structured(entry_points(self._module), of_pointers=True)
        return Graphs([*graphs, *(op for scope in modules(self._module) for op in host_code(scope))])

    def facts(self) -> dict[str, list[Row]]:
        """Every input relation of the rules, those that are tables too."""
        return self._rules.facts(self.subject())

    def _entries(self, chosen: str | None) -> list[Entry]:
        self._boundary.outline()
        return entry_points(self._module, chosen)

    def _flat(
        self, entries: Sequence[Entry], keeps: Callable[[GraphOp], bool], to_check: bool = False
    ) -> list[GraphOp]:
        """Lowers every function and region, and every graph that `keeps` does not hold for."""
        graphs = self._structured(entries)
        if to_check:
            graphs = without_external_calls(graphs, self.notes)
        written = set(entries) - self._boundary.outlined
        is_kept = {graph: graph in written and keeps(graph) for graph in graphs}
        self.as_written = [graph for graph in graphs if is_kept[graph]]
        pending = [graph for graph in graphs if not is_kept[graph]]
        lowered = dict(zip(pending, self._lower(pending), strict=True))
        return [lowered.get(graph, graph) for graph in graphs]

    def _lower(self, graphs: Sequence[GraphOp]) -> list[GraphOp]:
        lowering.prepare(graphs, self._rules, self._boundary, self._assume_noalias, unrolls=not self._parallel)
        return self._flattened(graphs)

    def _flat_kernels(self, kernels: Sequence[GraphOp]) -> list[GraphOp]:
        from loomlog.backend.offloading import promote_values

        promote_values(kernels, self._rules)
        return self._flattened(kernels)

    def _flattened(self, graphs: Sequence[GraphOp]) -> list[GraphOp]:
        """Replaces each in its module."""
        if not graphs:
            return []
        if self._optimize:
            from loomlog.backend.graph_optimizer import optimized

            flat = optimized(graphs, self._rules, self.remarks)
        else:
            flat = lowering.flattened(graphs, self._rules)
        for op in [op for graph in flat for op in ops_of(graph.body.block) if op.attributes]:
            drop_outdated_depths(op)
        return flat

    def _kernels(self, threads: Sequence[ThreadOp]) -> list[GraphOp]:
        for error in self._boundary.noalias_violations() if threads else ():
            raise error
        kernels = self._lower(self._assuming_noalias([structured_kernel(thread, self._rules) for thread in threads]))
        for kernel in kernels:
            splice_launches(kernel)
        return kernels

    def _structured(self, entries: Sequence[Entry], *, of_pointers: bool = False) -> list[GraphOp]:
        raise_graphs(graphs := to_graphs(self._module, entries), self._rules)
        return self._assuming_noalias(graphs, of_pointers=of_pointers)

    def _assuming_noalias(self, graphs: list[GraphOp], *, of_pointers: bool = False) -> list[GraphOp]:
        """Lowering by the contract reads the mark only on memory ports, and gives it to those that serve pointers."""
        of_pointers |= self._optimize
        for graph in graphs if self._assume_noalias else ():
            ports = [
                port._replace(attributes={**port.attributes, marks.NOALIAS: UnitAttr()})
                if port.kind == "memory" or (of_pointers and port.kind == "value" and is_pointer(port.value.type))
                else port
                for port in graph.inputs
            ]
            graph.declare(ports, graph.outputs)
        return graphs


def _select(file: str, entries: list[Named], name: str | None, one: bool) -> list[Named]:
    names = [entry.sym_name.data for entry in entries]
    listing = ["it has " + ", ".join(f"`{known}`" for known in names[:10]) + (", and more" if names[10:] else "")]
    if name is not None:
        wanted = name if name in names else name.removeprefix("@")
        entries = [entry for entry in entries if entry.sym_name.data == wanted]
        if not entries:
            message = f"{file} has no function or graph `{name}`"
            raise LoomlogError("no-graph", message, notes=listing * bool(names), help=did_you_mean(wanted, names))
    if one and len(entries) > 1:
        message = f"{file} has several functions or graphs"
        raise LoomlogError("no-graph", message, notes=listing, help="choose one with `--graph NAME`")
    return entries
