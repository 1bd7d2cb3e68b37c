"""The commands that ask the rules about an input."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loomlog import signals
from loomlog.cli import batch, options
from loomlog.diagnostics import Diagnostic, LoomlogError, Source
from loomlog.files import STANDARD_STREAM, Clash, note_input, read_source, user_folder, write_output

if TYPE_CHECKING:
    from loomlog.inputs import Settings
    from loomlog.questions.session import Session

own_rules = click.option(
    "--rules", "own", multiple=True, type=click.Path(path_type=Path), metavar="MY.dl", help="Add these rules."
)


_lowered = click.option("--lowered", is_flag=True, help="Ask about the token graph that `lower` makes of MLIR.")


def read_own_rules(own: tuple[Path, ...], settings: "Settings") -> tuple[Source, ...]:
    """For many files. What they include is read once here too, as no other process knows the outputs."""
    from loomlog.datalog.language.lexer import Lexer

    sources = tuple(map(read_source, dict.fromkeys(own)))
    try:
        lexer = Lexer([settings.rules.folder], ())
        for source in sources:
            lexer.tokens(source)
    except Clash:
        raise
    except LoomlogError:  # it is reported with the files that it stops
        pass
    return sources


def _opened(file: str, level: Any, lowered: bool, own: tuple[Path, ...], settings: "Settings") -> "Session":
    from loomlog.inputs import Input
    from loomlog.questions.library import Library
    from loomlog.questions.session import Session, lowered_subject

    if settings.rules.engine != "native":
        raise click.UsageError("a proof takes many small questions, so this command needs `--engine native`")
    given = Input(file, settings)
    subject = lowered_subject(given, level) if lowered else given.subject(level)
    for remark in given.target_remarks:
        options.report(remark)
    return Session(subject, Library(subject.language, settings.rules.folder, [*map(read_source, dict.fromkeys(own))]))


def _mention_lowered(file: str, question: str, lowered: bool, settings: "Settings") -> None:
    from loomlog.inputs import SUFFIXES

    is_mlir = (settings.language or SUFFIXES.get(Path(file).suffix.lower(), "mlir")) == "mlir"
    if settings.optimize and is_mlir and not lowered and ("waits_" in question or "must_precede" in question):
        message, advice = "these are the waits before `-O` drops any", "add `--lowered` for those that it keeps"
        options.report(Diagnostic("remark", "question", message, help=advice))


@click.command()
@click.argument("words", nargs=-1, metavar="FILE... GOAL")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "csv"]),
    default="text",
    show_default=True,
    help="How to print.",
)
@own_rules
@options.level
@_lowered
@options.launch
@batch.jobs
@batch.scheduler
@options.settings
@options.prints
def query(
    words: tuple[str, ...],
    form: str,
    own: tuple[Path, ...],
    level: Any,
    lowered: bool,
    jobs: int,
    scheduler: str | None,
    settings: "Settings",
) -> None:
    """Answer GOAL, which is an atom or a whole rule body. For a folder or several files, each answer has its `file`.

    \b
    Example: loomlog query examples/smooth.mlir 'access(Op, Kind, %samples)'
    """
    if len(words) < 2:
        raise click.UsageError("give a FILE and a GOAL, such as 'is_memory_access(Op)'")
    *files, goal = words
    from rich.console import Console

    from loomlog.batch import find_items, run
    from loomlog.questions import display
    from loomlog.questions.many import answers_of, gathered

    items = find_items(files, settings.target)
    job = partial(answers_of, goal, read_own_rules(own, settings), level, lowered)
    _mention_lowered(files[0], goal, lowered, settings)
    paths = [item.ir_path if level == "ir" and item.ir_path else item.path for item in items]
    outcomes = dict(zip(paths, run(job, items, settings, jobs, scheduler), strict=True))
    answers, failures = gathered(outcomes, is_single=paths == files[:1])
    remarks = (remark for each in outcomes.values() if not isinstance(each, Diagnostic) for remark in each.remarks)
    for diagnostic in (*remarks, *failures):
        options.report(diagnostic)
    if answers and form == "text":
        display.show_answers(Console(), answers)
    elif answers:
        describe = display.answers_as_json if form == "json" else display.answers_as_csv
        write_output(STANDARD_STREAM, describe(answers).encode(errors="replace"))
    sys.exit(bool(failures))


@click.command()
@options.file
@click.argument("fact")
@click.option("--full", is_flag=True, help="Also show every step of the rules, with their internal relations.")
@options.form
@own_rules
@options.level
@_lowered
@options.launch
@options.settings
@options.prints
def why(
    file: str, fact: str, full: bool, form: str, own: tuple[Path, ...], level: Any, lowered: bool, settings: "Settings"
) -> None:
    """Say why FACT holds or does not, and what would change that.

    \b
    Example: loomlog why examples/smooth.mlir 'may_alias(%samples, %smooth)'
    """
    from rich.console import Console

    from loomlog.questions.explanation import explain
    from loomlog.questions.explanation_display import explanation_as_json, show_explanation

    _mention_lowered(file, fact, lowered, settings)
    explanation = explain(_opened(file, level, lowered, own, settings), fact, full, needs_tree=form == "json")
    if form == "text":
        show_explanation(Console(), explanation, "add `--full`")
    else:
        write_output(STANDARD_STREAM, explanation_as_json(explanation).encode())


@click.command()
@options.file
@own_rules
@options.level
@_lowered
@options.launch
@options.settings
@options.prints
def shell(file: str, own: tuple[Path, ...], level: Any, lowered: bool, settings: "Settings") -> None:
    """Ask one question after another, with history and completion.

    \b
    Example: loomlog shell examples/smooth.mlir
    """
    if file == STANDARD_STREAM:
        raise click.UsageError("the shell reads its questions from standard input, so FILE cannot be `-`")
    from rich.console import Console

    from loomlog.questions.shell import Shell

    note_input(STANDARD_STREAM)
    history = user_folder("XDG_STATE_HOME", "~/.local/state") / "history"
    Shell(partial(_opened, file, level, lowered, own, settings), Console()).run(history)


@click.command()
@options.file
@options.output
@click.option(
    "--format", "form", type=click.Choice(["svg", "dot"]), help="What to write.  [default: by the suffix, else svg]"
)
@click.option("--memory", is_flag=True, help="Show only the accesses, and what they wait for.")
@click.option("--every-op", is_flag=True, help="Also show constants, steering and index arithmetic.")
@options.graph
@options.settings
def draw(
    file: str, output: str, form: str | None, memory: bool, every_op: bool, graph: str | None, settings: "Settings"
) -> None:
    """Draw the token graph. Structured MLIR is lowered first.

    \b
    Example: loomlog draw examples/smooth.mlir -o smooth.svg
    """
    suffix = Path(output).suffix.lower()
    if memory and every_op:
        raise click.UsageError("give only one of `--memory` and `--every-op`")
    if not form and suffix not in ("", ".svg", ".dot", ".gv"):
        raise click.UsageError("a picture is SVG or DOT: name it OUT.svg or OUT.dot, or give `--format`")
    from loomlog.drawing.graphs import picture_of
    from loomlog.inputs import Input

    opened = Input(file, settings)
    opened.require("`draw`", "mlir")
    detail: Any = "memory" if memory else "every op" if every_op else "usual"
    picture = picture_of(opened.mlir().flat_graphs(graph), settings.rules, detail)
    is_dot = form == "dot" or (not form and suffix in (".dot", ".gv"))
    with signals.immediate():
        drawn = picture.as_dot().encode() if is_dot else picture.as_svg()
    write_output(output, drawn)
