"""One input against all its comments."""

from collections.abc import Iterator

from loomlog.batch import Item
from loomlog.batch.tasks import attempt
from loomlog.diagnostics import Diagnostic, LoomlogError, Source
from loomlog.expectations.comments import Comments
from loomlog.expectations.findings import finding_failures
from loomlog.expectations.goals import goal_failures
from loomlog.files import BITCODE, decoded, shown_name
from loomlog.frontend.signatures import BINARY_STARTS
from loomlog.inputs import Settings
from loomlog.questions.checks import Checks
from loomlog.questions.codes import RULES_SKIPPED, Selection
from loomlog.questions.library import library_for
from loomlog.questions.outcomes import sifted
from loomlog.questions.rule_files import AboutRules
from loomlog.questions.session import Session, subject_of


def comments_of(item: Item) -> Comments:
    name, data = shown_name(item.path), item.data(item.path)
    return Comments(Source(name, "") if data.startswith((BITCODE, *BINARY_STARTS)) else decoded(name, data))


def verdict(
    item: Item, comments: Comments, checks: Checks, selection: Selection, settings: Settings, lowered: bool
) -> Iterator[Diagnostic]:
    """It passes unless one is an error. The others are about the rules or the goals."""
    outcome = attempt(lambda each: checks.of_item(each, settings), item)
    found, asides, _ = sifted([(item.path, outcome)], checks, selection)
    about_rules = [each for each in (*(each for _, each in found), *asides) if isinstance(each, AboutRules)]
    yield from (*about_rules, *(each for each in asides if each.code == RULES_SKIPPED), *comments.slips)
    if any(each.severity == "error" for each in about_rules):
        return
    yield from finding_failures(comments, [each for _, each in found if not isinstance(each, AboutRules)])
    if any(comments.named("expect", "expect-not")):
        try:
            given = item.input(settings, checks.level)
            subject = subject_of(given, checks.level, lowered)
            library = library_for(subject.language, settings.rules, checks.own)
            session = Session(subject, library, settings.rules.engine, given)
        except LoomlogError as error:
            yield from error.diagnostics
        else:
            yield from goal_failures(comments, session)
