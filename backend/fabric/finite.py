"""A run with queues of finite depth. Only deeper ones tell a lack of room from a deadlock that would come anyway."""

from dataclasses import replace

from loomlog.backend.analysis import Rules
from loomlog.backend.fabric.reruns import Reruns, least
from loomlog.backend.invocation.interface import Call, Interface, Outcome
from loomlog.backend.simulator.deadlocks import NO_ROOM
from loomlog.backend.simulator.machine import simulate
from loomlog.backend.simulator.netlist import Netlist
from loomlog.backend.simulator.options import Options
from loomlog.backend.simulator.roots import Roots
from loomlog.diagnostics import Diagnostic
from loomlog.dialect import marks


def simulate_finite(
    interface: Interface, call: Call, rules: Rules, options: Options, roots: Roots | None = None
) -> Outcome:
    reruns, netlist = Reruns(interface, call, rules, options), Netlist(interface.graph, options)
    outcome = simulate(interface, call, rules, options, roots)
    outcome.fifo_slots = sum(netlist.depths or ())
    if _lacks_room(outcome):
        outcome.diagnostics = _explained(outcome.diagnostics[0], reruns, netlist)
    return outcome


def _lacks_room(outcome: Outcome) -> bool:
    return any(each.code == NO_ROOM for each in outcome.diagnostics)


def _explained(stall: Diagnostic, reruns: Reruns, netlist: Netlist) -> list[Diagnostic]:
    unbounded = reruns.run(fifo_depth=None, strict=False)
    if unbounded.status != "pass":
        note = "that is with unbounded queues; with these, a full queue stops the run earlier"
        return [replace(failure, notes=[*failure.notes, note]) for failure in unbounded.diagnostics]
    depths = netlist.depths or []

    def is_enough(floor: int) -> bool:
        return not _lacks_room(reruns.run(depths=[max(depth, floor) for depth in depths], strict=False))

    depth = least(is_enough, min(depths))
    advice = f"`--fifo-depth {depth}` is enough for this run"
    if any(stated and stated < depth for stated in netlist.stated(marks.DEPTHS)):
        advice = f"a depth of {depth} is enough for this run, in `--fifo-depth` and in each `{marks.DEPTHS}`"
    return [replace(stall, help=advice)]
