"""Whole relations of one input. Without the user's rules they need no session, which loads the syntax of all rules."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from loomlog.backend.analysis import Rules
from loomlog.datalog.syntax import Row
from loomlog.frontend.subject import Observations, Subject

if TYPE_CHECKING:
    from loomlog.questions.library import Library
    from loomlog.questions.names import Names

_OP_FACTS = ("function", "block", "operation", "opcode", "user_depth")  # enough to name and place every op


class Relations:
    """`rows` have numbers for nodes."""

    def __init__(self, subject: Subject, observed: Observations, rows: Callable[[str], list[Row]]) -> None:
        self.subject, self.observed, self.rows = subject, observed, rows

    @cached_property
    def names(self) -> "Names":
        from loomlog.questions.names import Names

        return Names(self.subject, self.observed)


@contextmanager
def opened_for(
    asked: Sequence[str], among: Sequence[str], subject: Subject, rules: Rules, library: "Library | None", program: str
) -> Iterator[Relations]:
    """Each relation is computed when its rows are first wanted. All that are `among` them are compiled together.

    `program` is the file in `questions/` that has them, and a `library` is that program with the user's rules.
    """
    if library or rules.engine != "native":
        from loomlog.questions.library import shared_library
        from loomlog.questions.session import Session

        session = Session(subject, library or shared_library(subject.language, rules.folder, (), program), rules.engine)
        yield Relations(subject, session.observed, session.rows)
    else:
        asking = rules.asking(program, (*among, *_OP_FACTS))
        with asking.about(subject, (*asked, *_OP_FACTS)) as (observed, rows):
            yield Relations(subject, observed, rows)
