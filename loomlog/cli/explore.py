"""The commands that ask the rules about an input."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loomlog.cli import options
from loomlog.diagnostics import Diagnostic
from loomlog.files import STANDARD_STREAM, note_input, write_output
from loomlog.user_folders import user_folder

if TYPE_CHECKING:
    from loomlog.inputs import Input, Settings
    from loomlog.questions.session import Session


def _opened(
    file: str, level: Any, lowered: bool, own: tuple[Path, ...], settings: "Settings"
) -> "tuple[Input, Session]":
    from loomlog.inputs import Input
    from loomlog.questions.library import Library
    from loomlog.questions.mistakes import mistakes_in_files
    from loomlog.questions.rule_files import read_rule_files
    from loomlog.questions.session import Session, subject_of

    if settings.rules.engine != "native":
        raise click.UsageError("a proof takes many small questions, so this command needs `--engine native`")
    given = Input(file, settings)
    subject = subject_of(given, level, lowered)
    for remark in (*given.target_remarks, *given.left_out):
        options.report(remark)
    folder = settings.rules.folder
    session = Session(subject, Library(subject.language, folder, read_rule_files(own, folder)), given=given)
    for mistake in mistakes_in_files(session.library):
        options.report(mistake)
    return given, session


def mention_lowered(file: str, question: str, lowered: bool, settings: "Settings") -> None:
    from loomlog.languages import by_suffix

    is_mlir = (settings.language or by_suffix(file)) not in ("llvm", "asm")
    if settings.optimize and is_mlir and not lowered and ("waits_" in question or "must_precede" in question):
        message, advice = "these are the waits before `-O` drops any", "add `--lowered` for those that it keeps"
        options.report(Diagnostic("remark", "question", message, help=advice))


@click.command()
@options.file
@click.argument("fact")
@click.option("--full", is_flag=True, help="Also show every step of the rules, with their internal relations.")
@options.form()
@options.own_rules
@options.level
@options.lowered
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

    mention_lowered(file, fact, lowered, settings)
    _, session = _opened(file, level, lowered, own, settings)
    explanation = explain(session, fact, full, needs_tree=form == "json")
    for mistake in session.mistakes_in(fact):
        options.report(mistake)
    if form == "text":
        show_explanation(Console(), explanation, "add `--full`")
    else:
        write_output(STANDARD_STREAM, explanation_as_json(explanation).encode())


@click.command()
@options.file
@options.own_rules
@options.level
@options.lowered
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

    from loomlog.shell.commands import Shell

    note_input(STANDARD_STREAM)
    history = user_folder("XDG_STATE_HOME", "~/.local/state") / "history"
    Shell(partial(_opened, file, level, lowered, own, settings), Console()).run(history)
