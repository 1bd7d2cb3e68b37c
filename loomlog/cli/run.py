"""The command that executes a graph."""

import sys
from typing import TYPE_CHECKING

import click

from loomlog.backend.codegen import toolchain
from loomlog.cli import options
from loomlog.diagnostics import LoomlogError
from loomlog.files import STANDARD_STREAM, is_standard_output, permit_rewriting, write_output

if TYPE_CHECKING:
    from loomlog.inputs import Settings
    from loomlog.running.executable import Executor

Pairs = list[tuple[int, str]]


@click.command()
@options.file
@options.graph
@click.option(
    "--arg",
    "scalars",
    multiple=True,
    callback=options.pairs,
    metavar="K=V",
    help="Argument K, from 0; a pointer is `argJ+BYTES`. Repeat it to feed a stream.",
)
@click.option(
    "--memref",
    "memrefs",
    multiple=True,
    callback=options.pairs,
    metavar="K=A,B,..",
    help="The elements of memref or pointer argument K.",
)
@click.option(
    "--alias",
    "aliases",
    multiple=True,
    callback=options.pairs,
    metavar="K=J",
    help="Bind argument K to the storage of J.",
)
@click.option("--in", "inputs", metavar="FILE.npz", help="Arguments, under the keys arg0, arg1, ...")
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
@click.option(
    "--grid", callback=options.sizes, metavar="X,Y,Z", help="Workgroups.  [default: as the kernel states, else 1]"
)
@click.option(
    "--block", "workgroup", callback=options.sizes, metavar="X,Y,Z", help="Work-items in each.  [default: likewise]"
)
@click.option("--subgroup-size", type=click.Choice([32, 64]), help="Lanes of a wave.  [default: as on the target]")
@click.option("--parallel", is_flag=True, help="Spread the outermost independent loops over the grid.")
@click.option("--seed", default=0, show_default=True, help="Draws the order in which the simulator fires ops.")
@click.option("--strict", is_flag=True, help="Make a leftover token an error.")
@click.option(
    "--memory-latency", type=click.IntRange(0), default=10, show_default=True, help="Cycles for a load or store."
)
@click.option(
    "--max-event-steps",
    type=click.IntRange(1),
    default=25_000_000,
    show_default=True,
    help="Stop after this many firings.",
)
@click.option(
    "--skip-check",
    is_flag=True,
    help="Take a graph that is not finalized or may race, and arguments that must not overlap but do.",
)
@options.form()
@options.settings
@options.prints
def run(
    file: str,
    graph: str | None,
    scalars: Pairs,
    memrefs: Pairs,
    aliases: Pairs,
    inputs: str | None,
    outputs: str | None,
    on: "Executor",
    grid: tuple[int, ...] | None,
    workgroup: tuple[int, ...] | None,
    subgroup_size: int | None,
    parallel: bool,
    seed: int,
    strict: bool,
    memory_latency: int,
    max_event_steps: int,
    skip_check: bool,
    form: str,
    settings: "Settings",
) -> None:
    """Execute a graph, function, kernel or thread. Structured MLIR is lowered first.

    \b
    Example: loomlog run examples/smooth.mlir --memref 0=3,6,9,0 --memref 1=0,0
    """
    from loomlog.inputs import Input

    if outputs and is_standard_output(outputs):
        outputs = STANDARD_STREAM
    given = Input(file, settings)
    is_in_place = inputs and permit_rewriting(inputs, outputs)
    if on == "cpu":
        toolchain.warm_up()
    from loomlog.backend.simulator.options import Options
    from loomlog.running import outcomes
    from loomlog.running.arguments import Arguments
    from loomlog.running.executable import Executable

    executable = Executable(given, graph, on_grid=bool(grid or workgroup), parallel=parallel)
    try:
        if not skip_check:
            executable.check(on)
    except LoomlogError as error:
        if form == "json" and outputs != STANDARD_STREAM:
            write_output(STANDARD_STREAM, outcomes.refusal_as_json(error.diagnostics).encode())
        raise
    finally:
        for note in executable.notes:
            options.report(note)
    arguments = Arguments(executable.interface)
    if inputs:
        from loomlog.running.arrays import load_arguments
        from loomlog.running.updates import Update

        loaded = load_arguments(inputs, arguments, skipped={number for number, _ in (*scalars, *memrefs, *aliases)})
    call = arguments.call(scalars, memrefs, aliases)
    update = Update(inputs, loaded, arguments, call) if inputs and is_in_place else None
    simulation = Options(seed, strict, memory_latency, max_event_steps)
    outcome = executable.run(call, on, simulation, grid=grid, block=workgroup, subgroup_size=subgroup_size)
    for diagnostic in outcome.diagnostics:
        options.report(diagnostic)
    if outputs and outcome.status == "pass":
        from loomlog.running.arrays import saved_outcome

        write_output(outputs, update.contents(outcome) if update else saved_outcome(arguments, call, outcome))
    if outputs != STANDARD_STREAM:
        describe = outcomes.as_json if form == "json" else outcomes.as_text
        write_output(STANDARD_STREAM, describe(arguments, call, outcome).encode())
    sys.exit(outcome.status != "pass")
