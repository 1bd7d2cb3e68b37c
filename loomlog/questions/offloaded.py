"""The kernels of offloaded functions as a subject, with what their host programs say of each launch."""

from collections.abc import Iterator, Sequence

from xdsl.ir import SSAValue

from loomlog.backend.offloading.launcher_support import full_block
from loomlog.backend.offloading.plan import LaunchOp, Plan
from loomlog.dialect import GraphOp, marks
from loomlog.dialect.types import is_memory
from loomlog.frontend.launch import Launched
from loomlog.frontend.mlir.facts import Graphs
from loomlog.frontend.mlir.places import nested_ops
from loomlog.frontend.subject import Subject


def graphs_of(plans: Sequence[Plan]) -> Graphs:
    passed: dict[SSAValue, SSAValue] = {}
    for plan, launch in _launches(plans):
        given = (*_plain_ports(plan.host), *(each for each in launch.extras if not is_memory(each.type)))
        passed |= zip(_plain_ports(plan.kernels[launch.kernel]), given, strict=True)
    return Graphs([graph for plan in plans for graph in (plan.host, *plan.kernels.values())], passed=passed)


def launched_as_planned(subject: Subject, plans: Sequence[Plan]) -> Launched:
    """`subject` has the kernels, at any level."""
    launched = subject if isinstance(subject, Launched) else Launched(subject, {}, {}, {})
    return launched._replace(planned={launch.kernel: full_block(len(launch.extents)) for _, launch in _launches(plans)})


def _launches(plans: Sequence[Plan]) -> Iterator[tuple[Plan, LaunchOp]]:
    return ((plan, op) for plan in plans for op in nested_ops(plan.host) if isinstance(op, LaunchOp))


def _plain_ports(graph: GraphOp) -> list[SSAValue]:
    """Those of the arguments that are no memrefs, in order."""
    return [port.value for port in graph.inputs if port.kind == "value" and marks.DYNAMIC not in port.attributes]
