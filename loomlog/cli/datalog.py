"""The engine alone, with Soufflé's flags and files."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loomlog.cli import options
from loomlog.cli.progress import ProgressLine
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.files import note_input, read_source

if TYPE_CHECKING:
    from loomlog.datalog.execution.host import Functors
    from loomlog.datalog.outline import Outline
    from loomlog.datalog.syntax import Program

_FOLDER = click.Path(path_type=Path, allow_dash=True)
_MOST_THREADS = 256


def _threads(context: click.Context, parameter: click.Parameter, value: str) -> int:
    number: int = 0 if value == "auto" else click.IntRange(0, _MOST_THREADS)(value, parameter, context)
    return number or len(os.sched_getaffinity(0))


@click.command()
@click.argument("program_file", metavar="PROGRAM")
@click.option("-F", "--fact-dir", type=_FOLDER, metavar="DIR", help="Read `.facts` files from here.")
@click.option("-D", "--output-dir", type=_FOLDER, metavar="DIR", help="Write `.csv` files here; `-` prints them.")
@click.option(
    "-I", "--include-dir", type=_FOLDER, multiple=True, metavar="DIR", help="Also look here for included files."
)
@click.option("-M", "--macro", multiple=True, metavar="MACROS", help="Define macros, as in 'A B=2'.")
@click.option("-j", "--jobs", default="1", callback=_threads, metavar="N", help="Use up to N threads, or `auto`.")
@click.option("-w", "--no-warn", is_flag=True, help="Show no warnings.")
@click.option("-l", "--libraries", multiple=True, metavar="NAME", help="Take functors from libNAME.so.")
@click.option(
    "-L", "--library-dir", type=_FOLDER, multiple=True, metavar="DIR", help="Look here for it, or for libfunctors.so."
)
@click.option("--functors", metavar="FILE.py", help="Take user-defined functors from this Python file.")
@click.option("--profile", is_flag=True, help="Rank the rules by time and by new tuples, on standard error.")
@options.engine
def datalog(
    program_file: str,
    fact_dir: Path | None,
    output_dir: Path | None,
    include_dir: tuple[Path, ...],
    macro: tuple[str, ...],
    jobs: int,
    no_warn: bool,
    libraries: tuple[str, ...],
    library_dir: tuple[Path, ...],
    functors: str | None,
    profile: bool,
    engine: str,
) -> None:
    """Run a Datalog program.

    \b
    Example: loomlog datalog examples/paths.dl -D-
    """
    from loomlog.datalog import feedback
    from loomlog.datalog.engine import Engine
    from loomlog.datalog.inputs import load_inputs, note_inputs
    from loomlog.datalog.machine import cache
    from loomlog.datalog.outline import stored_outline
    from loomlog.datalog.outputs import announce_outputs, write_outputs
    from loomlog.datalog.parse_cache import parse_lazily

    if engine == "souffle" and (profile or functors):
        raise click.UsageError("`--profile` and `--functors` need `--engine native`")
    program = parse_lazily(read_source(program_file), include_dir, " ".join(macro).split())
    outline = stored_outline(program)
    pragmas = dict(outline.pragmas)
    fact_dir, output_dir = (
        fact_dir or Path(pragmas.get("fact-dir", "")),
        output_dir or Path(pragmas.get("output-dir", "")),
    )
    note_inputs(outline.transfers, fact_dir)
    if functors:
        note_input(functors)
    announce_outputs(program, outline.transfers, output_dir)
    warn = cache.show_warning = (lambda _: None) if no_warn else options.report
    functions, library_files = _functions_in(functors) if functors else {}, []
    if missing := [name for name in outline.called if name not in functions]:
        from loomlog.datalog.execution.libraries import Libraries

        found = Libraries(program, outline, libraries, library_dir, missing)
        functions, library_files = {**functions, **found.functions}, found.files
    if engine == "souffle":
        _run_on_souffle(program, outline, library_files, fact_dir, output_dir, jobs, warn)
        return
    native = Engine(program, outline.outputs, counted=outline.counted, functors=functions, outline=outline)
    for warning in () if no_warn else feedback.stored_empty_relations(program, outline.identity):
        warn(warning)
    with native.database(min(jobs, len(os.sched_getaffinity(0)))) as database:
        load_inputs(program, outline.needed_inputs(), outline.types, fact_dir, database, warn)
        with ProgressLine() as line:
            database.evaluate(profile, lambda now: line.show_lazily(lambda: feedback.progress_text(now())))
        for warning in database.warnings:
            warn(warning)
        write_outputs(program, outline.transfers, output_dir, database)
    if profile:
        click.echo(feedback.profile_tables(database.costs, is_whole=not sys.stderr.isatty()), err=True, nl=False)


def _run_on_souffle(
    program: "Program",
    outline: "Outline",
    libraries: list[str],
    fact_dir: Path,
    output_dir: Path,
    threads: int,
    warn: Callable[[Diagnostic], None],
) -> None:
    from loomlog.datalog.inputs import load_inputs
    from loomlog.datalog.outputs import write_outputs
    from loomlog.datalog.souffle import SouffleDatabase, SouffleEngine

    engine = SouffleEngine(program, program.named_by("output", "printsize"), threads=threads, libraries=libraries)
    database = SouffleDatabase(engine)
    load_inputs(program, outline.needed_inputs(), outline.types, fact_dir, database, warn)
    database.evaluate()
    write_outputs(program, outline.transfers, output_dir, database)


def _functions_in(path: str) -> "Functors":
    import runpy

    try:
        return {name: value for name, value in runpy.run_path(path).items() if callable(value)}
    except Exception as error:
        raise LoomlogError("file", f"cannot load {path}: {type(error).__name__}: {error}") from error
