"""The flags that say what a graph is run with, and on what fabric."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import wraps
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from loomlog.backend.simulator.options import MAX_COUNT, Options, Refusal
from loomlog.cli import options

if TYPE_CHECKING:
    from loomlog.backend.fabric.profile.results import LoopProfile
    from loomlog.backend.invocation.interface import Call, Outcome, Sizing
    from loomlog.backend.simulator.log import Firings
    from loomlog.inputs import Input
    from loomlog.running.arguments import Arguments
    from loomlog.running.arrays import Loaded
    from loomlog.running.executable import Executable, Executor

Pairs = list[tuple[int, str]]


@dataclass(frozen=True)
class Invocation:
    scalars: Pairs
    memrefs: Pairs
    aliases: Pairs
    inputs: str | None
    grid: tuple[int, ...] | None
    workgroup: tuple[int, ...] | None
    subgroup_size: int | None
    parallel: bool
    seed: int
    strict: bool
    memory_latency: int
    latencies: dict[str, int]
    fifo_depth: int | None
    memory_ports: int | None
    max_event_steps: int
    skip_check: bool

    @property
    def simulation(self) -> Options:
        fabric = self.fifo_depth, self.memory_ports, self.latencies
        return Options(self.seed, self.strict, self.memory_latency, self.max_event_steps, *fabric)

    def executable(self, given: "Input", graph: str | None) -> "Executable":
        from loomlog.running.executable import Executable

        return Executable(given, graph, on_grid=bool(self.grid or self.workgroup), parallel=self.parallel)

    def check(self, executable: "Executable", on: "Executor") -> None:
        """It also shows the notes about the graph."""
        from loomlog.running.fabric import unused_latencies

        try:
            if not self.skip_check:
                executable.check(on)
        finally:
            for note in (*executable.notes, *unused_latencies(executable.graphs, self.latencies)):
                options.report(note)

    def load(self, arguments: "Arguments") -> "dict[int, Loaded]":
        """Reads the arguments that `--in` has, and no other flag."""
        if not self.inputs:
            return {}
        from loomlog.running.arrays import load_arguments

        skipped = {number for number, _ in (*self.scalars, *self.memrefs, *self.aliases)}
        return load_arguments(self.inputs, arguments, skipped=skipped)

    def call(self, arguments: "Arguments") -> "Call":
        """After `load`."""
        return arguments.call(self.scalars, self.memrefs, self.aliases)

    def run(
        self,
        executable: "Executable",
        call: "Call",
        on: "Executor",
        observers: Sequence[Callable[["Firings"], None]] = (),
    ) -> "Outcome":
        from loomlog.cli.progress import ProgressLine

        def observe(firings: "Firings") -> None:
            for observer in observers:
                observer(firings)

        with ProgressLine() as line:
            simulation = replace(self.simulation, observer=observe if observers else None, progress=line.show_firings)
            launch = {"grid": self.grid, "block": self.workgroup}
            try:
                return executable.run(call, on, simulation, **launch, subgroup_size=self.subgroup_size)
            except Refusal as refusal:
                raise refusal.error from None

    def profile(
        self, executable: "Executable", call: "Call", observers: Sequence[Callable[["Firings"], None]] = ()
    ) -> "tuple[Outcome, list[LoopProfile]]":
        """As `run`, on the simulator."""
        from loomlog.cli.progress import ProgressLine
        from loomlog.running.profiling import Profiling

        profiling = Profiling(executable, call, self.simulation)
        outcome = self.run(executable, call, "simulator", [*observers, profiling.add])
        with ProgressLine() as line:
            return outcome, profiling.loops(outcome, line.show_firings)

    def sized(self, executable: "Executable", call: "Call") -> "tuple[Sizing, str]":
        from loomlog.cli.progress import ProgressLine

        with ProgressLine() as line:
            return executable.sized(call, replace(self.simulation, progress=lambda _: line.show("sizing the queues")))


def _latencies(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, int]:
    latencies = {}
    for text in texts:
        from loomlog.running.fabric import check_latency

        if not (found := re.fullmatch(r" *([^= ]+) *= *([0-9]{1,99}) *", text)):
            raise click.BadParameter(f"expected an op and its cycles, as in arith.mulf=4, not {text!r}")
        if found[1] in latencies:
            raise click.BadParameter(f"`{found[1]}` is given twice")
        try:
            latencies[found[1]] = check_latency(found[1], int(found[2]))
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return latencies


_FLAGS = [
    click.option(
        "--arg",
        "scalars",
        multiple=True,
        callback=options.pairs,
        metavar="K=V",
        help="Argument K, from 0; a pointer is `argJ+BYTES`. Repeat it to feed a stream.",
    ),
    click.option(
        "--memref",
        "memrefs",
        multiple=True,
        callback=options.pairs,
        metavar="K=A,B,..",
        help="The elements of memref or pointer argument K.",
    ),
    click.option(
        "--alias",
        "aliases",
        multiple=True,
        callback=options.pairs,
        metavar="K=J",
        help="Bind argument K to the storage of J.",
    ),
    click.option("--in", "inputs", metavar="FILE.npz", help="Arguments, under the keys arg0, arg1, ..."),
    click.option(
        "--grid", callback=options.sizes, metavar="X,Y,Z", help="Workgroups.  [default: as the kernel states, else 1]"
    ),
    click.option(
        "--block", "workgroup", callback=options.sizes, metavar="X,Y,Z", help="Work-items in each.  [default: likewise]"
    ),
    click.option("--subgroup-size", type=click.Choice([32, 64]), help="Lanes of a wave.  [default: as on the target]"),
    click.option("--parallel", is_flag=True, help="Spread the outermost independent loops over the grid."),
    click.option("--seed", default=0, show_default=True, help="Draws the order in which the simulator fires ops."),
    click.option("--strict", is_flag=True, help="Make a leftover token an error."),
    click.option(
        "--memory-latency", type=click.IntRange(0), default=10, show_default=True, help="Cycles for a load or store."
    ),
    click.option(
        "--latency",
        "latencies",
        multiple=True,
        callback=_latencies,
        metavar="OP=N",
        help="Cycles for one kind of op, as in arith.mulf=4. May be repeated.",
    ),
    click.option(
        "--fifo-depth",
        type=click.IntRange(1, MAX_COUNT),
        metavar="N",
        help="Tokens that a queue holds, unless the graph states its depth.  [default: unbounded]",
    ),
    click.option(
        "--memory-ports",
        type=click.IntRange(1, MAX_COUNT),
        metavar="N",
        help="Accesses that may start on one storage in a cycle.  [default: any number]",
    ),
    click.option(
        "--max-event-steps",
        type=click.IntRange(1),
        default=25_000_000,
        show_default=True,
        help="Stop after this many firings.",
    ),
    click.option(
        "--skip-check",
        is_flag=True,
        help="Take a graph that is not finalized or may race, and arguments that must not overlap but do.",
    ),
]


def flags_given(context: click.Context) -> list[str]:
    """Those of them that are on the command line."""
    names = {field.name for field in fields(Invocation)}
    own = (each for each in context.command.params if each.name in names)
    return [
        each.opts[0] for each in own if context.get_parameter_source(each.name or "") is ParameterSource.COMMANDLINE
    ]


def flags(command: Callable[..., None]) -> Callable[..., None]:
    """Adds them all, and passes them on as `invocation`."""

    @wraps(command)
    def invoked(**given: Any) -> None:
        invocation = Invocation(**{field.name: given.pop(field.name) for field in fields(Invocation)})
        command(invocation=invocation, **given)

    for flag in reversed(_FLAGS):
        invoked = flag(invoked)
    return invoked
