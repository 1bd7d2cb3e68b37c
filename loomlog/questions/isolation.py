"""Keeps a fault in one file of the user's rules from hiding what the others find, and what ours do."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.files import Clash
from loomlog.questions.library import Library
from loomlog.questions.mistakes import mistakes_in_files
from loomlog.questions.rule_files import AboutRules, RuleFile, not_checked

Find = Callable[[Library | None], list[Diagnostic]]  # None stands for our rules alone
LibraryOf = Callable[[Sequence[RuleFile]], Library]


def despite_faults(find: Find, library_of: LibraryOf, own: Sequence[RuleFile], name: str) -> list[Diagnostic]:
    """What is wrong with the rules, and then what those that can run find in the input called `name`."""
    faults, sound = list[Diagnostic](), list(own)
    while sound:
        library = library_of(sound)
        try:
            found = find(library)
            return [*faults, *(AboutRules(**vars(each)) for each in mistakes_in_files(library)), *found]
        except Clash:
            raise
        except LoomlogError as error:
            if owner := _owner_of(error.diagnostic, library):
                position = library.own.index(owner)
                *others, last = (each for each in error.diagnostics if _owner_of(each, library) is owner)
            else:
                position, fault = _first_faulty(find, library_of, sound, error)
                *others, last = fault.diagnostics
            last = replace(last, notes=[*last.notes, not_checked(name, sound.pop(position))])
            faults += [AboutRules(**vars(each)) for each in (*others, last)]
    return [*faults, *find(None)]


def _owner_of(diagnostic: Diagnostic, library: Library) -> RuleFile | None:
    return next(filter(None, (library.owners.get(label.span.source) for label in diagnostic.labels)), None)


def _first_faulty(
    find: Find, library_of: LibraryOf, own: Sequence[RuleFile], error: LoomlogError
) -> tuple[int, LoomlogError]:
    """For an `error` of them all that names no place in any. It raises if our rules fail alone."""
    find(None)
    for position in range(len(own) - 1):
        try:
            find(library_of(own[: position + 1]))
        except LoomlogError as earlier:
            return position, earlier
    return len(own) - 1, error
