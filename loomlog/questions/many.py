"""One goal, asked about many files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from loomlog.backend.analysis import BUNDLED, Rules
from loomlog.batch import Item, find_items, run
from loomlog.diagnostics import Diagnostic, counted
from loomlog.frontend.subject import Language
from loomlog.inputs import Level, Settings
from loomlog.questions.library import Library, shared_library
from loomlog.questions.rule_files import RuleFile
from loomlog.questions.session import Answers, Session, lowered_subject

Stage = Literal["ir", "lowered", "machine"]

_FILE = "file"
_LIBRARIES_OF_COPIES: WeakKeyDictionary[Rules, dict[object, Library]] = WeakKeyDictionary()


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


def library_for(language: Language, rules: Rules, own: Sequence[RuleFile]) -> Library:
    """A copy of the rules may be edited between two calls of the API, so it is read once for each `Rules`."""
    if rules.folder == BUNDLED:
        return shared_library(language, BUNDLED, own)
    libraries = _LIBRARIES_OF_COPIES.setdefault(rules, {})
    key = language, *((file.name, file.source.text, file.folder, file.included) for file in own)
    if key not in libraries:
        libraries[key] = Library(language, rules.folder, own)
    return libraries[key]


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
    subject = lowered_subject(given, level) if lowered else given.subject(level)
    answers = Session(subject, library_for(subject.language, settings.rules, own), settings.rules.engine).query(goal)
    if settings.target or given.language == "asm":
        answers = replace(answers, remarks=[*given.target_remarks, *answers.remarks])
    return StagedAnswers(answers, stage_of(given.language, level, lowered))


def gathered(outcomes: Mapping[str, Answers | Diagnostic], is_single: bool) -> tuple[Answers | None, list[Diagnostic]]:
    """An error or a remark that several files have, as one about the goal is, comes once."""
    answered = {file: outcome for file, outcome in outcomes.items() if isinstance(outcome, Answers)}
    failed: dict[str, tuple[Diagnostic, list[str]]] = {}
    for file, outcome in outcomes.items():
        if isinstance(outcome, Diagnostic):
            failed.setdefault(str(outcome), (outcome, []))[1].append(file)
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
    columns = [f"@{_FILE}" if _FILE in variables else _FILE, *variables]
    return Answers(columns, rows, remarks) if answered else None, failures
