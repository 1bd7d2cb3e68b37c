"""Runs one whole program of the rules on an input."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from loomlog.backend.analysis.conclusions import Conclusions
from loomlog.backend.analysis.folder import folder_of
from loomlog.backend.analysis.interface import CHECK_PREFIX, missing_output
from loomlog.backend.analysis.tables import stored_tables
from loomlog.datalog.engine import Engine, evaluate
from loomlog.datalog.outline import stored_outline
from loomlog.datalog.parse_cache import parse_lazily
from loomlog.datalog.syntax import Program, Row
from loomlog.diagnostics import LoomlogError
from loomlog.files import read_source
from loomlog.frontend.subject import Observations, Subject

if TYPE_CHECKING:
    from loomlog.datalog.souffle import SouffleEngine

EngineName = Literal["native", "souffle"]


class _Stored:
    """With a warm cache, its files are only read, and the `program` is not parsed."""

    def __init__(self, path: Path, include_folders: Sequence[Path] = ()) -> None:
        self.program: Program = parse_lazily(read_source(path), include_folders)
        self.outline = stored_outline(self.program)
        self.inputs = self.outline.inputs
        self.tables = stored_tables(self.program, self.outline, folder_of(path))

    def _facts(self, observed: Observations, consulted: Container[str]) -> dict[str, list[Row]]:
        return {name: rows for name, rows in {**observed.rows, **self.tables}.items() if name in consulted}


class Asking(_Stored):
    """One piece of code for the `wanted` relations, each of which is computed only when its rows are asked for."""

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        super().__init__(path, [folder_of(path)])
        for name in wanted:
            if name not in self.outline.types.columns:
                raise missing_output(self.program, name)
        self._engine = Engine(self.program, wanted, optimize=False, outline=self.outline)

    @contextmanager
    def about(
        self, subject: Subject, asked: Sequence[str]
    ) -> Iterator[tuple[Observations, Callable[[str], list[Row]]]]:
        """The facts that the `asked` relations need, and a way to get the rows of those, with numbers for nodes."""

        def rows_of(name: str) -> list[Row]:
            assert name in asked and name in self._engine.wanted
            evaluate(database, name)
            return database.rows(name)

        observed = subject.observe(consulted := self.outline.inputs_of(asked))
        with self._engine.database() as database:
            for name, rows in self._facts(observed, consulted).items():
                database.add_rows(name, rows)
            yield observed, rows_of


class Analysis(_Stored):
    def __init__(self, path: Path, engine: EngineName = "native") -> None:
        super().__init__(path)
        self._engine_name = engine
        self._checks = [name for name in self.outline.types.columns if name.startswith(CHECK_PREFIX)]
        self._wanted = [*self.outline.outputs, *self._checks]
        self._consulted = self.outline.inputs_of(self._wanted)

    @cached_property
    def holds_nodes(self) -> dict[str, list[bool]]:
        return {
            name: [column.primitive == "number" and column.name != "number" for column in columns]
            for name, columns in self.outline.types.columns.items()
        }

    @cached_property
    def _engine(self) -> "Engine | SouffleEngine":
        if self._engine_name == "souffle":
            from loomlog.datalog.souffle import SouffleEngine

            return SouffleEngine(self.program, self._wanted)
        return Engine(self.program, self._wanted, optimize=False, outline=self.outline)

    def conclude(self, subject: Subject) -> Conclusions:
        """Stops at the first row of a `check_` relation."""
        observed = subject.observe(self._consulted)
        rows = self._engine.run(self._facts(observed, self._consulted))
        conclusions = Conclusions(self.program, rows, self.holds_nodes, observed)
        for name in self._checks:
            for op, *_ in conclusions[name]:
                note = f"it is declared at {self.program.relations[name].name.span}"
                where, span = (f"for `{op}`", None) if isinstance(op, str) else ("here", subject.span(op))
                raise LoomlogError("rules", f"the rules' own check `{name}` fails {where}", span, notes=[note])
        return conclusions
