"""Says what went wrong in a simulation, in terms of the source."""

from collections.abc import Iterator, Sequence

from xdsl.ir import Operation

from loomlog.backend.invocation.faults import verb
from loomlog.backend.invocation.interface import Stall
from loomlog.backend.invocation.launch import Launch
from loomlog.backend.simulator.accesses import Access
from loomlog.backend.simulator.actors import Actor
from loomlog.backend.simulator.causality import Site
from loomlog.backend.simulator.deadlocks import MOST_LABELS
from loomlog.backend.simulator.flow import Flow
from loomlog.diagnostics import Diagnostic, Label, LoomlogError, counted
from loomlog.dialect import marks
from loomlog.frontend.mlir.places import shown, span_of

_PROMISE = "if they are in two iterations of a parallel loop, the source promised that those do not conflict"


def _touched(access: Access) -> str:
    return f"{access.describe()} of {shown(access.place.binding.root)}"


def repeated_address(access: Access) -> LoomlogError:
    message = f"two active lanes of this scatter write {_touched(access)}, and lanes have no order"
    return LoomlogError("race", message, span_of(access.op))


def race(access: Access, site: Site, launch: Launch) -> LoomlogError:
    if site.item != access.site.item:
        return _race_between(access, site, launch)
    earlier = site.op
    again = earlier is access.op
    assert earlier.parent
    promise = [_PROMISE] * any(marks.PARALLEL in op.attributes for op in earlier.parent.ops)
    return LoomlogError(
        "race",
        f"two accesses to {_touched(access)} are not ordered",
        span_of(access.op),
        f"{verb(access.op)} it" + (" in two firings" if again else ""),
        related=[] if again else [Label(span_of(earlier), f"{verb(earlier)} it too")],
        notes=["only a path from the `done` of one to the `ctrl` of the other orders them; data does not", *promise],
    )


def _race_between(access: Access, earlier: Site, launch: Launch) -> LoomlogError:
    own, other = (f"{launch.name(item)} {verb(op)} it" for op, item in (access.site, earlier))
    again = earlier.op is access.op
    if len({site.item // launch.group_size for site in (access.site, earlier)}) > 1:
        hint = "no barrier orders workgroups: give each its own elements, use atomics, or launch two kernels"
    else:
        hint = "give each its own elements, or use atomics" if again else "put a `gpu.barrier` between the two"
    return LoomlogError(
        "race",
        f"two work-items access {_touched(access)}, and nothing orders them",
        span_of(access.op),
        f"{own}, and {other} too" if again else own,
        related=[] if again else [Label(span_of(earlier.op), other)],
        help=hint,
    )


def too_many_items(graph: Operation, items: int, limit: int) -> LoomlogError:
    message = f"{items:,} work-items need more than {limit:,} firings"
    return LoomlogError("limit", message, span_of(graph), help="raise `--max-event-steps`, or use `--on cpu`")


def uninitialized(access: Access) -> LoomlogError:
    return LoomlogError(
        "uninitialized",
        f"this reads {_touched(access)} before anything has written it",
        span_of(access.op),
        related=[Label(span_of(access.place.binding.root), "allocated here")],
    )


def step_limit(busiest: Actor, limit: int) -> LoomlogError:
    return LoomlogError(
        "limit",
        f"the graph is still running after {limit:,} firings",
        span_of(busiest.op),
        f"fired {counted(busiest.firings, 'time')}",
        help="if its loops do end, raise `--max-event-steps`, or use `--on cpu`",
    )


def leftovers(actors: Sequence[Actor], flow: Flow | None, strict: bool) -> list[Diagnostic]:
    labels = [label for actor in actors for label in _left_in(actor, flow)]
    if not labels:
        return []
    notes = [f"and {len(labels) - MOST_LABELS:,} more"] if len(labels) > MOST_LABELS else []
    message = "the graph completed with tokens or state left over"
    full = [fifo.number for actor in actors if flow and (fifo := flow.full(actor))]
    return [Stall("error" if strict else "warning", "leftover", message, labels[:MOST_LABELS], notes, full=full)]


def _left_in(actor: Actor, flow: Flow | None) -> Iterator[Label]:
    for value, queue in zip(actor.operands, actor.inputs, strict=True):
        if queue:
            yield Label(span_of(actor.op), f"never takes {counted(len(queue), 'token')} of {shown(value)}")
    if flow and (fifo := flow.full(actor)):
        yield Label(span_of(actor.op), f"has no room for another token of {shown(fifo.value)}")
    if not actor.is_reset:
        yield Label(span_of(actor.op), "is never reset")
