"""The input relations of a session."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path

from loomlog.datalog.fact_files import Options
from loomlog.datalog.inputs import load_inputs
from loomlog.datalog.syntax import Program, Row
from loomlog.datalog.transfers import transfers_of
from loomlog.datalog.types import Types
from loomlog.dependencies import note_unrepeatable
from loomlog.frontend.subject import Subject
from loomlog.questions.goals import PART_NAME
from loomlog.questions.library import Library
from loomlog.questions.names import Names


class _Facts(Mapping[str, list[Row]]):
    """A relation is its rows, or a function that gives them."""

    def __init__(self, relations: Mapping[str, list[Row] | Callable[[], list[Row]]]) -> None:
        self._relations = relations

    def __getitem__(self, name: str) -> list[Row]:
        return found() if callable(found := self._relations[name]) else found

    def __iter__(self) -> Iterator[str]:
        return iter(self._relations)

    def __len__(self) -> int:
        return len(self._relations)


class SessionFacts:
    """What only users' rules need is observed when one does."""

    def __init__(self, subject: Subject, library: Library) -> None:
        self._library, inputs = library, library.bundled.named_by("input")
        at_once = [name for name in inputs if name not in library.helpers]
        self.observed = observed = subject.observe(at_once)
        self.names = Names(subject, observed)
        self._at_once = {name: observed.rows[name] for name in at_once if name in observed.rows} | library.tables
        self._later = {name: cache(partial(_observed, subject, name)) for name in inputs if name in library.helpers}
        self._later[PART_NAME] = cache(partial(_part_names, self.names, len(observed.nodes)))

    def for_program(self, program: Program) -> Mapping[str, list[Row]]:
        """With the files that the user's `.input`s name, which are beside their rules."""
        read = _Rows()
        for each in transfers_of(program):
            if each.kind == "input" and not self._library.is_bundled(span := each.span(program)):
                note_unrepeatable()  # those files may change
                load_inputs(program, [each], Types(program), Path(span.source.name).parent, read, lambda _: None)
        return _Facts({**self._later, **self._at_once, **read})


def _observed(subject: Subject, name: str) -> list[Row]:
    return subject.observe([name]).rows.get(name, [])


def _part_names(names: Names, total: int) -> list[Row]:
    """-1 stands for no part."""
    return [(number, str(names.node(number) or number)) for number in range(-1, total)]


class _Rows(dict[str, list[Row]]):
    def add_rows(self, name: str, rows: list[Row]) -> None:
        self.setdefault(name, []).extend(rows)

    def add_lines(self, name: str, lines: str, options: Options) -> int:
        return 0
