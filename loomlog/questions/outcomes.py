"""What `check` says of many inputs together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from loomlog.batch.tasks import diagnostics_of
from loomlog.diagnostics import Diagnostic
from loomlog.questions.checks import Checks
from loomlog.questions.codes import RULES_SKIPPED, Selection, is_refusal
from loomlog.questions.rule_files import AboutRules


class Sifted(NamedTuple):
    """Each finding has the path of its input. `asides` are only for people, and are not counted."""

    findings: list[tuple[str, Diagnostic]]
    asides: list[Diagnostic]
    is_complete: bool  # nothing was refused, not even with a code that is ignored


def sifted(
    outcomes: Sequence[tuple[str, list[Diagnostic] | Diagnostic]], checks: Checks, selection: Selection
) -> Sifted:
    """What is about the user's rules comes once, with the notes that name each input that it stopped."""
    findings, asides, notes = dict[object, tuple[str, Diagnostic]](), dict[str, Diagnostic](), dict[object, list[str]]()
    skipping, is_complete = 0, True
    for path, outcome in outcomes:
        found = diagnostics_of(outcome) if isinstance(outcome, Diagnostic) else outcome
        skipping += any(each.code == RULES_SKIPPED for each in found)
        is_complete &= not any(map(is_refusal, found))
        for each in found:
            if checks.is_finding(each, path) and selection.keeps(each):
                key = str(each) if isinstance(each, AboutRules) else len(findings)
                findings.setdefault(key, (path, each))
                notes.setdefault(key, []).extend(each.notes)
            elif selection.mentions(each):
                asides[str(each)] = each
    merged = [(path, replace(each, notes=[*dict.fromkeys(notes[key])])) for key, (path, each) in findings.items()]
    told = [each for each in asides.values() if each.code != RULES_SKIPPED or skipping == len(outcomes)]
    return Sifted(merged, told, is_complete)
