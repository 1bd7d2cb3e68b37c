"""The command that executes a graph."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from loomlog.backend.codegen import toolchain
from loomlog.cli import invocation, options
from loomlog.cli.invocation import Invocation
from loomlog.diagnostics import LoomlogError
from loomlog.files import STANDARD_STREAM, is_standard_output, permit_rewriting, write_output

if TYPE_CHECKING:
    from loomlog.inputs import Settings
    from loomlog.running.executable import Executor


@click.command()
@options.file
@options.graph
@invocation.flags
@click.option(
    "--out",
    "outputs",
    callback=options.announced,
    metavar="FILE.npz",
    help="Save the array arguments, and result0, ...",
)
@click.option(
    "--on", type=click.Choice(["simulator", "cpu"]), default="simulator", show_default=True, help="Where to run."
)
@click.option("--profile", is_flag=True, help="Give each loop's initiation interval, and what limits it.")
@click.option("--trace", callback=options.announced, metavar="OUT.json", help="Write firings and stalls for Perfetto.")
@click.option(
    "--size-fifos",
    "sized",
    callback=options.announced,
    metavar="OUT.mlir",
    help="Write the graph with the depths that this run needs to keep its speed at `--fifo-depth 2`.",
)
@options.form()
@options.offload
@options.settings
@options.prints
def run(
    file: str,
    graph: str | None,
    invocation: Invocation,
    outputs: str | None,
    on: "Executor",
    profile: bool,
    trace: str | None,
    sized: str | None,
    form: str,
    settings: "Settings",
) -> None:
    """Execute a graph, function, kernel or thread. Structured MLIR is lowered first.

    \b
    Example: loomlog run examples/smooth.mlir --memref 0=3,6,9,0 --memref 1=0,0
    """
    from loomlog.inputs import Input

    studies = {"--profile": profile, "--trace": trace, "--size-fifos": sized}
    if on == "cpu":
        fabric = {"--fifo-depth": invocation.fifo_depth, "--memory-ports": invocation.memory_ports}
        reason = "is for the simulator, since the CPU counts no cycles: drop `--on cpu`"
        options.refuse({**fabric, "--latency": invocation.latencies, **studies}, reason)
    if settings.offload:
        options.refuse({"--parallel": invocation.parallel}, options.ONE_KERNEL)
        options.refuse(studies, "is about one graph: run a kernel of `lower --offload`, or drop `--offload`")
    is_reported = options.leave_standard_output(outputs, trace, sized)
    if outputs and is_standard_output(outputs):
        outputs = STANDARD_STREAM
    given, inputs = Input(file, settings), invocation.inputs
    is_in_place = inputs and permit_rewriting(inputs, outputs)
    if on == "cpu":
        toolchain.warm_up()
    from loomlog.running import outcomes
    from loomlog.running.arguments import Arguments

    executable = invocation.executable(given, graph)
    try:
        invocation.check(executable, on)
    except LoomlogError as error:
        if form == "json" and is_reported:
            write_output(STANDARD_STREAM, outcomes.refusal_as_json(error.diagnostics, [] if profile else None).encode())
        raise
    arguments = Arguments(executable.interface)
    loaded, call, update, observers = invocation.load(arguments), invocation.call(arguments), None, []
    if inputs and is_in_place:
        from loomlog.running.updates import Update

        update = Update(inputs, loaded, arguments, call)
    if trace:
        from loomlog.backend.fabric.trace import Trace

        observers.append((tracing := Trace(executable.graph, invocation.simulation)).add)
    unchanged = call.copy() if sized else call
    if profile:
        outcome, loops = invocation.profile(executable, call, observers)
    else:
        outcome, loops = invocation.run(executable, call, on, observers), None
    if loops and form == "text":
        from loomlog.running.profile_views import remarks_on

        outcome.diagnostics[:0] = remarks_on(loops)
    for diagnostic in outcome.diagnostics:
        options.report(diagnostic)
    if trace:
        write_output(trace, tracing.contents(call.launch))
    if sized and (outcome.status == "pass" or outcome.full_edges):
        outcome.sizing, text = invocation.sized(executable, replace(unchanged, launch=call.launch))
        write_output(sized, text.encode())
    if outputs and outcome.status == "pass":
        from loomlog.running.arrays import saved_outcome

        write_output(outputs, update.contents(outcome) if update else saved_outcome(arguments, call, outcome))
    if is_reported:
        describe = outcomes.as_json if form == "json" else outcomes.as_text
        write_output(STANDARD_STREAM, describe(arguments, call, outcome, loops).encode())
    sys.exit(outcome.status != "pass")
