"""Runs one whole program of the rules on an input."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from loomlog.backend.analysis.conclusions import Conclusions
from loomlog.backend.analysis.folder import folder_of
from loomlog.backend.analysis.interface import CHECK_PREFIX
from loomlog.backend.analysis.tables import read_tables
from loomlog.datalog.engine import Engine
from loomlog.datalog.parse_cache import parse_cached
from loomlog.datalog.planning.strata import needs_of, reachable
from loomlog.datalog.syntax import Program
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError
from loomlog.files import read_source
from loomlog.frontend.subject import Subject

if TYPE_CHECKING:
    from loomlog.datalog.souffle import SouffleEngine

EngineName = Literal["native", "souffle"]


class Analysis:
    def __init__(self, path: Path, engine: EngineName = "native") -> None:
        self._engine_name = engine
        self.program: Program = parse_cached(read_source(path))
        types = Types(self.program)
        self.holds_nodes = {
            name: [column.primitive == "number" and column.name != "number" for column in columns]
            for name, columns in types.columns.items()
        }
        self.inputs = self.program.named_by("input")
        self.tables = read_tables(self.program, types, folder_of(path))
        self._checks = [name for name in self.program.relations if name.startswith(CHECK_PREFIX)]
        needed = reachable(needs_of(self.program.rules), [*self.program.named_by("output"), *self._checks])
        self._consulted = needed.intersection(self.inputs)

    @cached_property
    def _engine(self) -> "Engine | SouffleEngine":
        wanted = [*self.program.named_by("output"), *self._checks]
        if self._engine_name == "souffle":
            from loomlog.datalog.souffle import SouffleEngine

            return SouffleEngine(self.program, wanted)
        return Engine(self.program, wanted, optimize=False)

    def conclude(self, subject: Subject) -> Conclusions:
        """Stops at the first row of a `check_` relation."""
        observed = subject.observe(self._consulted)
        facts = {name: rows for name, rows in observed.rows.items() if name in self._consulted}
        conclusions = Conclusions(self.program, self._engine.run(facts | self.tables), self.holds_nodes, observed.nodes)
        for name in self._checks:
            for op, *_ in conclusions[name]:
                note = f"it is declared at {self.program.relations[name].name.span}"
                where, span = (f"for `{op}`", None) if isinstance(op, str) else ("here", subject.span(op))
                raise LoomlogError("rules", f"the rules' own check `{name}` fails {where}", span, notes=[note])
        return conclusions
