"""One goal, asked about many files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from loomlog.batch import Item
from loomlog.diagnostics import Diagnostic, counted
from loomlog.inputs import Level, Settings
from loomlog.questions.library import shared_library
from loomlog.questions.rule_files import RuleFile
from loomlog.questions.session import Answers, Session, lowered_subject

_FILE = "file"


def answers_of(
    goal: str, own: Sequence[RuleFile], level: Level | None, lowered: bool, item: Item, settings: Settings
) -> Answers:
    given = item.input(settings, None if lowered else level)
    subject = lowered_subject(given, level) if lowered else given.subject(level)
    library = shared_library(subject.language, settings.rules.folder, own)
    answers = Session(subject, library, settings.rules.engine).query(goal)
    return replace(answers, remarks=given.target_remarks) if settings.target or given.language == "asm" else answers


def gathered(outcomes: Mapping[str, Answers | Diagnostic], is_single: bool) -> tuple[Answers | None, list[Diagnostic]]:
    """An error that several files have, as one in the goal is, comes once."""
    answered = {file: outcome for file, outcome in outcomes.items() if isinstance(outcome, Answers)}
    failed: dict[str, tuple[Diagnostic, list[str]]] = {}
    for file, outcome in outcomes.items():
        if isinstance(outcome, Diagnostic):
            failed.setdefault(str(outcome), (outcome, []))[1].append(file)
    if is_single:
        return next(iter(answered.values()), None), [failure for failure, _ in failed.values()]
    failures = [
        replace(
            failure, notes=[*failure.notes, f"in {first}" + f" and {counted(len(rest), 'other file')}" * bool(rest)]
        )
        for failure, (first, *rest) in failed.values()
    ]
    variables = next((answers.variables for answers in answered.values()), ())
    rows = [(file, *row) for file, answers in answered.items() for row in answers.rows]
    return Answers([f"@{_FILE}" if _FILE in variables else _FILE, *variables], rows) if answered else None, failures
