"""The command that answers one goal about many inputs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loomlog.cli import batch, options
from loomlog.cli.explore import mention_lowered
from loomlog.diagnostics import Diagnostic
from loomlog.files import STANDARD_STREAM, write_output

if TYPE_CHECKING:
    from loomlog.inputs import Settings


@click.command()
@click.argument("words", nargs=-1, metavar="FILE... GOAL")
@options.form("csv")
@click.option("--places", is_flag=True, help="Add the line and the source origin of each op, block and value.")
@options.own_rules
@options.level
@options.lowered
@options.launch
@batch.jobs
@batch.scheduler
@options.settings
@options.prints
def query(
    words: tuple[str, ...],
    form: str,
    places: bool,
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

    from loomlog.questions import display
    from loomlog.questions.many import Question, ask, gathered
    from loomlog.questions.rule_files import read_rule_files

    question = Question(goal, read_rule_files(own, settings.rules.folder), level, lowered)
    mention_lowered(files[0], goal, lowered, settings)
    outcomes = ask(question, files, settings, jobs, scheduler)
    answers, failures = gathered(
        {file: each if isinstance(each, Diagnostic) else each.answers for file, each in outcomes.items()},
        is_single=len(files) == 1 and [*outcomes] == files,
    )
    for diagnostic in (*(answers.remarks if answers else ()), *failures):
        options.report(diagnostic)
    if answers and places:
        answers = display.with_places(answers)
    if answers and form == "text":
        display.show_answers(Console(), answers)
    elif answers:
        describe = display.answers_as_json if form == "json" else display.answers_as_csv
        write_output(STANDARD_STREAM, describe(answers).encode(errors="replace"))
    sys.exit(bool(failures))
