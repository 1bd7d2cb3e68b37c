"""The command that draws a graph."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loomlog import signals
from loomlog.cli import invocation, options
from loomlog.cli.invocation import Invocation, flags_given
from loomlog.files import write_output

if TYPE_CHECKING:
    from loomlog.inputs import Settings


@click.command()
@options.file
@options.output
@click.option(
    "--format", "form", type=click.Choice(["svg", "dot"]), help="What to write.  [default: by the suffix, else svg]"
)
@click.option("--memory", is_flag=True, help="Show only the accesses, and what they wait for.")
@click.option("--every-op", is_flag=True, help="Also show constants, steering and index arithmetic.")
@options.graph
@click.option(
    "--profile", is_flag=True, help="Run it with the flags below, and mark each loop's interval and what limits it."
)
@invocation.flags
@options.settings
def draw(
    file: str,
    output: str,
    form: str | None,
    memory: bool,
    every_op: bool,
    graph: str | None,
    profile: bool,
    invocation: Invocation,
    settings: "Settings",
) -> None:
    """Draw the token graph. C, LLVM IR and structured MLIR are lowered first.

    \b
    Example: loomlog draw examples/smooth.mlir -o smooth.svg
    """
    suffix = Path(output).suffix.lower()
    if memory and every_op:
        raise click.UsageError("give only one of `--memory` and `--every-op`")
    if not form and suffix not in ("", ".svg", ".dot", ".gv"):
        raise click.UsageError("a picture is SVG or DOT: name it OUT.svg or OUT.dot, or give `--format`")
    for flag in [] if profile else flags_given(click.get_current_context()):
        raise click.UsageError(f"`{flag}` is about a run, so it needs `--profile`")
    from loomlog.drawing.graphs import picture_of
    from loomlog.inputs import Input

    opened = Input(file, settings)
    opened.require_graphs("`draw`")
    detail: Any = "memory" if memory else "every op" if every_op else "usual"
    if profile:
        from loomlog.running.arguments import Arguments

        executable = invocation.executable(opened, graph)
        invocation.check(executable, "simulator")
        invocation.load(arguments := Arguments(executable.interface))
        outcome, loops = invocation.profile(executable, invocation.call(arguments))
        for diagnostic in outcome.diagnostics:
            options.report(diagnostic)
        picture = picture_of([executable.graph], settings.rules, detail, loops)
    else:
        picture = picture_of(opened.mlir(graph=graph).flat_graphs(graph), settings.rules, detail)
    is_dot = form == "dot" or (not form and suffix in (".dot", ".gv"))
    with signals.immediate():
        drawn = picture.as_dot().encode() if is_dot else picture.as_svg()
    write_output(output, drawn)
    sys.exit(profile and outcome.status != "pass")
