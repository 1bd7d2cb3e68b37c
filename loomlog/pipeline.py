"""The steps from MLIR text to a flat graph, as the commands chain them."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp

from loomlog.backend import lowering
from loomlog.backend.analysis import Rules
from loomlog.datalog.syntax import Row
from loomlog.diagnostics import LoomlogError, Source, did_you_mean
from loomlog.dialect import GraphOp, marks
from loomlog.frontend.mlir.facts import Observations
from loomlog.frontend.mlir.functions import entry_points, to_graphs
from loomlog.frontend.mlir.parser import parse
from loomlog.frontend.mlir.printer import to_text

Entry = GraphOp | FuncOp


def lower(source: Source, rules: Rules, assume_noalias: bool = False) -> str:
    module = parse(source)
    _lowered(module, entry_points(module), rules, assume_noalias, keeps=lowering.is_lowered)
    return to_text(module)


def flat_graphs(
    source: Source, rules: Rules, name: str | None = None, assume_noalias: bool = False, *, one: bool = False
) -> list[GraphOp]:
    """The graphs to run or build. One that is flat already keeps its events as written."""
    module = parse(source)
    entries = _select(source, entry_points(module), name, one)
    return _lowered(module, entries, rules, assume_noalias, keeps=lowering.is_flat)


def _lowered(
    module: ModuleOp, entries: Sequence[Entry], rules: Rules, assume_noalias: bool, keeps: Callable[[GraphOp], bool]
) -> list[GraphOp]:
    """Lowers every function, and every graph that `keeps` does not hold for."""
    graphs = _structured_graphs(module, entries, assume_noalias)
    pending = [
        graph for graph, entry in zip(graphs, entries, strict=True) if isinstance(entry, FuncOp) or not keeps(graph)
    ]
    lowered = dict(zip(pending, lowering.lower(pending, rules), strict=True))
    return [lowered.get(graph, graph) for graph in graphs]


def facts(source: Source, rules: Rules, assume_noalias: bool = False) -> dict[str, list[Row]]:
    """Every input relation of the rules, those that are tables too."""
    module = parse(source)
    names = [*rules.lower.inputs, *rules.build.inputs]
    observed = Observations(_structured_graphs(module, entry_points(module), assume_noalias), names)
    return {name: observed.rows[name] for name in names} | rules.lower.tables | rules.build.tables


def _structured_graphs(module: ModuleOp, entries: Sequence[Entry], assume_noalias: bool) -> list[GraphOp]:
    graphs = to_graphs(module, entries)
    for graph in graphs if assume_noalias else ():
        ports = graph.inputs
        if any(port.kind == "memory" for port in ports):
            graph.arg_attrs = ArrayAttr(
                DictionaryAttr({**port.attributes, **({marks.NOALIAS: UnitAttr()} if port.kind == "memory" else {})})
                for port in ports
            )
    return graphs


def _select(source: Source, entries: list[Entry], name: str | None, one: bool) -> list[Entry]:
    names = [entry.sym_name.data for entry in entries]
    if not entries:
        raise LoomlogError("no-graph", f"{source.name} has no function or graph")
    listing = "it has " + ", ".join(f"`{known}`" for known in names[:10]) + (", and more" if names[10:] else "")
    if name is not None:
        wanted = name if name in names else name.removeprefix("@")
        entries = [entry for entry in entries if entry.sym_name.data == wanted]
        if not entries:
            message = f"{source.name} has no function or graph `{name}`"
            raise LoomlogError("no-graph", message, notes=[listing], help=did_you_mean(wanted, names))
    if one and len(entries) > 1:
        message = f"{source.name} has several functions or graphs"
        raise LoomlogError("no-graph", message, notes=[listing], help="choose one with `--graph NAME`")
    return entries
