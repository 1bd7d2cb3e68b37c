"""One goal, asked about many files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from loomlog.batch import Item, find_items, run
from loomlog.batch.tasks import diagnostics_of
from loomlog.diagnostics import Diagnostic, counted
from loomlog.frontend.subject import Language
from loomlog.inputs import Level, Settings
from loomlog.questions.library import library_for
from loomlog.questions.mistakes import mistakes_in_files
from loomlog.questions.rule_files import RuleFile
from loomlog.questions.session import Answers, Session, subject_of

Stage = Literal["ir", "lowered", "machine"]

_FILE = "file"


class Question(NamedTuple):
    goal: str
    own: Sequence[RuleFile]
    level: Level | None
    lowered: bool


class StagedAnswers(NamedTuple):
    """Names mean something else at each stage, and in a mixed folder each file has its own."""

    answers: Answers
    stage: Stage


def stage_of(language: Language, level: Level | None, lowered: bool) -> Stage:
    level = level or ("machine" if language == "asm" else "ir")
    return "lowered" if lowered and level == "ir" else level


def ask(
    question: Question, files: Sequence[str], settings: Settings, jobs: int = 1, scheduler: str | None = None
) -> dict[str, StagedAnswers | Diagnostic]:
    """For each file among or below `files`, its answers or why it has none."""
    items = find_items(files, settings.target)
    paths = [item.ir_path if question.level == "ir" and item.ir_path else item.path for item in items]
    return dict(zip(paths, run(partial(_answers_of, question), items, settings, jobs, scheduler), strict=True))


def _answers_of(question: Question, item: Item, settings: Settings) -> StagedAnswers:
    goal, own, level, lowered = question
    given = item.input(settings, None if lowered else level)
    subject = subject_of(given, level, lowered)
    library = library_for(subject.language, settings.rules, own)
    answers = Session(subject, library, settings.rules.engine, given).query(goal)
    of_target = given.target_remarks if settings.target or given.language == "asm" else []
    answers = replace(answers, remarks=[*of_target, *given.left_out, *mistakes_in_files(library), *answers.remarks])
    return StagedAnswers(answers, stage_of(given.language, level, lowered))


def gathered(outcomes: Mapping[str, Answers | Diagnostic], is_single: bool) -> tuple[Answers | None, list[Diagnostic]]:
    """An error or a remark that several files have, as one about the goal is, comes once."""
    answered = {file: outcome for file, outcome in outcomes.items() if isinstance(outcome, Answers)}
    failed: dict[str, tuple[Diagnostic, list[str]]] = {}
    for file, outcome in outcomes.items():
        for each in diagnostics_of(outcome) if isinstance(outcome, Diagnostic) else ():
            failed.setdefault(str(each), (each, []))[1].append(file)
    distinct = {(str(each), *each.notes, each.help): each for answers in answered.values() for each in answers.remarks}
    remarks = list(distinct.values())
    if is_single:
        only = next(iter(answered.values()), None)
        return only and replace(only, remarks=remarks), [failure for failure, _ in failed.values()]
    failures = [
        replace(
            failure, notes=[*failure.notes, f"in {first}" + f" and {counted(len(rest), 'other file')}" * bool(rest)]
        )
        for failure, (first, *rest) in failed.values()
    ]
    variables = next((answers.variables for answers in answered.values()), ())
    rows = [(file, *row) for file, answers in answered.items() for row in answers.rows]
    of_parts = {name for answers in answered.values() for name in answers.of_parts}
    columns = [f"@{_FILE}" if _FILE in variables else _FILE, *variables]
    return Answers(columns, rows, remarks, of_parts) if answered else None, failures
