"""The commands that make code, IR or facts from an input of any language."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from loomlog.cli import options
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.files import BITCODE, STANDARD_STREAM, is_standard_output, permit_rewriting, read_bytes, write_outputs

if TYPE_CHECKING:
    from loomlog.inputs import Level, Settings


def _write_and_report(outputs: dict[str, bytes], diagnostics: list[Diagnostic]) -> None:
    """The source files that the diagnostics show are found first, so that no output can replace one."""
    from loomlog.render import shown_source

    for diagnostic in diagnostics:
        shown_source(diagnostic)
    write_outputs(outputs)
    for diagnostic in diagnostics:
        options.report(diagnostic)


@click.command()
@options.file
@click.option(
    "-o",
    "--output",
    required=True,
    callback=options.announced,
    metavar="OUT",
    help="Write here; `-` is standard output.",
)
@click.option(
    "--emit", type=click.Choice(["hsaco", "asm", "llvm"]), default="hsaco", show_default=True, help="What to write."
)
@options.graph
@click.option("--parallel", is_flag=True, help="Spread the outermost independent loops over the grid.")
@options.offload
@click.option(
    "--launcher",
    callback=options.announced,
    metavar="OUT.py",
    help="With `--offload`, also write the Python that launches the kernels of one function.",
)
@click.option("--skip-check", is_flag=True, help="Take a flat graph even if it is not finalized, or may race.")
@click.option("--remarks", is_flag=True, help="Say what `-O` did, and what stopped it.")
@options.code_object_version
@options.fp_contract
@options.unsafe_fp_atomics
@options.settings
def build(
    file: str,
    output: str,
    emit: Literal["hsaco", "asm", "llvm"],
    graph: str | None,
    parallel: bool,
    launcher: str | None,
    skip_check: bool,
    remarks: bool,
    settings: "Settings",
) -> None:
    """Build AMDGPU code from C, MLIR or LLVM IR. Of a code object, `--emit asm` gives the disassembly.

    \b
    Example: loomlog build examples/accumulate.ll -O --target gfx942 -o accumulate.hsaco
    """
    from loomlog.inputs import Input

    if emit == "hsaco" and is_standard_output(output) and sys.stdout.isatty():
        raise click.UsageError("a code object is not text: give `-o` a file, or use `--emit asm`")
    options.refuse({"--parallel": parallel and settings.offload}, options.ONE_KERNEL)
    if launcher is not None and not settings.offload:
        raise click.UsageError("`--launcher` launches the kernels that `--offload` makes: give that too")
    options.leave_standard_output(output, launcher)
    given = Input(file, settings)
    if launcher is None:
        outputs = {output: given.build(emit, graph, skip_check=skip_check, parallel=parallel)}
    else:
        code, text = given.build_with_launcher(emit, graph)
        outputs = {output: code, launcher: text.encode()}
    _write_and_report(outputs, [*given.notes, *(given.remarks if remarks else ())])
    if settings.target is None and not given.is_binary:
        reason = "which the file names" if given.built_for else "the default `--target`"
        click.echo(f"built for {given.built_for or given.target}, {reason}", err=True)


@click.command()
@options.file
@options.output
@click.option("--remarks/--no-remarks", default=True, help="Say what was done, and what stopped it.  [default: on]")
@options.assume_noalias
@options.target
@options.language
@options.rules
def opt(file: str, output: str, remarks: bool, **given: Any) -> None:
    """Remove and move the accesses of LLVM IR. No LLVM pass is run.

    \b
    Example: loomlog opt examples/accumulate.ll -o accumulate.opt.ll
    """
    from loomlog.frontend.llvm.earlier import for_writer_of
    from loomlog.inputs import Input, Settings

    settings = Settings(**given)
    if file == STANDARD_STREAM:
        settings = replace(settings, language=settings.language or "llvm")
    is_in_place, data = permit_rewriting(file, output), read_bytes(file)
    if is_in_place and data.startswith(BITCODE):
        message = f"cannot rewrite {output} in place: it is LLVM bitcode, and `opt` writes text"
        raise LoomlogError("file", message, help="give `-o` a `.ll` file")
    read = Input(file, settings, data)
    if read.written_in != "llvm":  # IR for another target has an error of its own
        read.require("`opt`", "llvm")
    text = read.llvm.rewritten_text()
    if output.endswith(".llir"):  # it goes back to Triton
        text = for_writer_of(read.source.text, text)
    _write_and_report({output: text.encode()}, [*read.target_remarks, *(read.llvm.remarks if remarks else ())])
    if settings.target is None and not read.named_target:
        click.echo(f"rewritten for {read.target}, the default `--target`", err=True)


@click.command()
@options.file
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Write into this folder."
)
@options.level
@options.launch
@options.settings
def facts(file: str, output: Path, level: "Level | None", settings: "Settings") -> None:
    """Write the rules' input facts, as Soufflé `.facts` files.

    \b
    Example: loomlog facts examples/smooth.mlir -o facts
    """
    from loomlog.backend.analysis import programs_for
    from loomlog.datalog.fact_folders import write_facts
    from loomlog.inputs import Input
    from loomlog.languages import LANGUAGE_NAMES

    def known() -> set[str]:
        programs = (program for language in LANGUAGE_NAMES for program in programs_for(language))
        return {name for program in programs for name in settings.rules.entry(program).inputs}

    given = Input(file, settings)
    relations = settings.rules.facts(given.subject(level))
    for remark in (*given.target_remarks, *given.left_out):
        options.report(remark)
    write_facts(output, relations, known)
