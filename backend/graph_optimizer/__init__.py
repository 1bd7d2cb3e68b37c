"""`-O` for graphs: values in place of memory, and then only the orders that the rules cannot do without."""

from collections.abc import Sequence

from loomlog.backend.analysis import Rules
from loomlog.backend.graph_optimizer import edits, overlap, post_wait, steering, values, wording
from loomlog.backend.lowering.decisions import Decisions, refuse_constant_writes
from loomlog.diagnostics import Diagnostic
from loomlog.dialect import GraphOp
from loomlog.frontend.mlir.facts import Graphs


def optimized(graphs: Sequence[GraphOp], rules: Rules, remarks: list[Diagnostic]) -> list[GraphOp]:
    """A flat graph in the place of each structured one."""
    found = rules.entry("values").conclude(Graphs(graphs))
    refuse_constant_writes(found)
    made = list(wording.of_values(found))
    for first, last in found["window_extent"]:
        edits.mark_window(first, last)
    values.Rewrite(found).run(graphs)
    decisions = Decisions(graphs, rules, "overlap")
    made += [*wording.of_order(decisions.found), *wording.of_posts(decisions.found)]
    remarks += sorted(made, key=lambda remark: remark.labels[0].span.start)
    waits = overlap.Waits(decisions.found)
    posts = post_wait.Posts(decisions.found, waits)
    flat = [post_wait.Posting(graph, decisions, waits, posts).run() for graph in graphs]
    steering.prune(rules.entry("steering").conclude(Graphs(flat)))
    return flat
