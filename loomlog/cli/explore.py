"""The commands that ask the rules about one input."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loomlog.cli import options
from loomlog.files import STANDARD_STREAM, write_output

if TYPE_CHECKING:
    from loomlog.backend.analysis import Rules
    from loomlog.questions.session import Session

own_rules = click.option(
    "--rules", "own", multiple=True, type=click.Path(path_type=Path), metavar="MY.dl", help="Add these rules."
)


def _about_a_file(command: Callable[..., None]) -> Callable[..., None]:
    """Adds what says how to read FILE, and passes on a function that opens it."""

    @options.level
    @own_rules
    @options.optimize
    @options.assume_noalias
    @options.target
    @options.language
    @options.rules
    @wraps(command)
    def with_session(
        file: str,
        level: Any,
        own: tuple[Path, ...],
        optimize: bool,
        assume_noalias: bool,
        target: str | None,
        language: Any,
        rules: "Rules",
        **others: object,
    ) -> None:
        from loomlog.inputs import Input, Settings
        from loomlog.questions.session import Session

        if rules.engine == "souffle" and command.__name__ != "query":
            raise click.UsageError(f"`{command.__name__}` asks many small questions, so it needs `--engine native`")
        if file == STANDARD_STREAM and command.__name__ == "shell":
            raise click.UsageError("the shell reads its questions from standard input, so FILE cannot be `-`")

        def opened() -> Session:
            settings = Settings(rules, assume_noalias, optimize, target, language)
            return Session(Input(file, settings).subject(level), rules, own)

        command(opened, **others)

    return with_session


@click.command()
@options.file
@click.argument("goal")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "csv"]),
    default="text",
    show_default=True,
    help="How to print.",
)
@_about_a_file
def query(opened: Callable[[], "Session"], goal: str, form: str) -> None:
    """Answer GOAL: an atom such as 'root_of(%view, Root)', or a whole rule body."""
    from rich.console import Console

    from loomlog.questions import display

    answers = opened().query(goal)
    if form == "text":
        display.show_answers(Console(), answers)
    else:
        describe = display.answers_as_json if form == "json" else display.answers_as_csv
        write_output(STANDARD_STREAM, describe(answers).encode(errors="replace"))


@click.command()
@options.file
@click.argument("fact")
@click.option("--full", is_flag=True, help="Show every step: fold and cut nothing.")
@options.form
@_about_a_file
def why(opened: Callable[[], "Session"], fact: str, full: bool, form: str) -> None:
    """Prove FACT, or show what keeps it from holding."""
    from rich.console import Console

    from loomlog.questions import display
    from loomlog.questions.explanation import explain

    explanation = explain(opened(), fact, full)
    if form == "text":
        display.show_explanation(Console(), explanation, "add `--full`")
    else:
        write_output(STANDARD_STREAM, display.explanation_as_json(explanation).encode())


@click.command()
@options.file
@_about_a_file
def shell(opened: Callable[[], "Session"]) -> None:
    """Ask one question after another, with history and completion."""
    from platformdirs import user_state_path
    from rich.console import Console

    from loomlog.questions.shell import Shell

    Shell(opened, Console()).run(user_state_path("loomlog") / "history")


COMMANDS: list[click.Command] = [query, why, shell]
