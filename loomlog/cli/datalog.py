"""The engine alone, with Soufflé's flags and files."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from loomlog.files import STANDARD_STREAM, read_source, write_files, write_output

_FOLDER = click.Path(path_type=Path, allow_dash=True)


@click.command()
@click.argument("program_file", metavar="PROGRAM")
@click.option("-F", "--fact-dir", type=_FOLDER, default=".", metavar="DIR", help="Read `.facts` files from here.")
@click.option(
    "-D", "--output-dir", type=_FOLDER, default=".", metavar="DIR", help="Write `.csv` files here; `-` prints them."
)
@click.option(
    "-I", "--include-dir", type=_FOLDER, multiple=True, metavar="DIR", help="Also look here for included files."
)
def datalog(program_file: str, fact_dir: Path, output_dir: Path, include_dir: tuple[Path, ...]) -> None:
    """Run a Datalog program."""
    from loomlog.datalog.engine import Engine
    from loomlog.datalog.fact_files import format_rows, read_rows
    from loomlog.datalog.parser import parse
    from loomlog.datalog.syntax import Row
    from loomlog.diagnostics import LoomlogError

    program = parse(read_source(program_file), include_dir)
    engine = Engine(program, program.named_by("output", "printsize"))
    facts: dict[str, list[Row]] = {}
    for directive in (directive for directive in program.directives if directive.kind == "input"):
        name, span = directive.relation.text, directive.relation.span
        if directive.options.get("IO") == "stdout":
            raise LoomlogError("datalog-unsupported", "an input cannot be read from `stdout`", span)
        path = fact_dir / directive.options.get("filename", f"{name}.facts")
        if directive.options.get("optional") == "true" and not path.exists():
            continue
        source = read_source(path, span)
        facts.setdefault(name, []).extend(read_rows(source, engine.symbol_columns[name], directive.options))
    with _interruptible():
        relations = engine.run(facts)

    files, printed = {}, []
    for directive in program.directives:
        name, options = directive.relation.text, directive.options
        if directive.kind == "printsize":
            printed.append(f"{name}\t{len(relations[name])}\n")
        elif directive.kind == "output":
            delimiter = options.get("delimiter", "\t")
            columns = delimiter.join(column.name for column in program.relations[name].columns)
            all_printed = str(output_dir) == STANDARD_STREAM
            header = f"{columns}\n" * (all_printed or options.get("headers") == "true")
            rows = format_rows(relations[name], delimiter)
            if all_printed or options.get("IO") == "stdout":
                printed.append(f"{'-' * 15}\n{name}\n{header}{'=' * 15}\n{rows}{'=' * 15}\n")
            else:
                files[output_dir / options.get("filename", f"{name}.csv")] = (header + rows).encode()
    write_files(files, make_folders=True)
    write_output(STANDARD_STREAM, "".join(printed).encode())


@contextmanager
def _interruptible() -> Iterator[None]:
    """Python cannot run its own handler for Ctrl-C while native code runs. Nothing has been written yet."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
