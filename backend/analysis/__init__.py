"""Asks the rules about an input, and gives the answers in terms of its ops, blocks and values."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from loomlog import rules
from loomlog.datalog.engine import Engine
from loomlog.datalog.fact_files import read_rows
from loomlog.datalog.parser import parse
from loomlog.datalog.syntax import Atom, Program, Row, walk_all
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError
from loomlog.files import is_present, read_source
from loomlog.frontend.subject import Language, Subject

if TYPE_CHECKING:
    from loomlog.datalog.souffle import SouffleEngine

BUNDLED = Path(rules.__file__).parent
_CHECK_PREFIX = "check_"

EngineName = Literal["native", "souffle"]
Conclusions = dict[str, list[Any]]  # tuples of ops, blocks, values, numbers and symbols


class Analysis:
    """One entry file of a rules folder."""

    def __init__(self, path: Path, engine: EngineName = "native") -> None:
        folder = next((each for each in path.parents[:2] if (each / "tables").is_dir()), path.parent)
        self._engine_name = engine
        self.program: Program = parse(read_source(path))
        columns = Types(self.program).columns
        self.holds_nodes = {
            name: [column.primitive == "number" and column.name != "number" for column in types]
            for name, types in columns.items()
        }
        self.inputs = self.program.named_by("input")
        self.tables: dict[str, list[Row]] = {
            name: read_rows(read_source(table), [column.primitive == "symbol" for column in columns[name]], {})
            for name in self.inputs
            if name in columns and is_present(table := folder / "tables" / f"{name}.facts")
        }
        atoms = (node for rule in self.program.rules for node in walk_all(rule.body) if isinstance(node, Atom))
        self._consulted = {*(atom.relation for atom in atoms), *self.program.named_by("output")} & {*self.inputs}
        self._checks = [name for name in self.program.relations if name.startswith(_CHECK_PREFIX)]

    @cached_property
    def _engine(self) -> "Engine | SouffleEngine":
        wanted = [*self.program.named_by("output"), *self._checks]
        if self._engine_name == "souffle":
            from loomlog.datalog.souffle import SouffleEngine

            return SouffleEngine(self.program, wanted)
        return Engine(self.program, wanted, optimize=False)

    def conclude(
        self, subject: Subject, required: Sequence[str] = (), needed_for: Mapping[str, Sequence[str]] = {}
    ) -> Conclusions:
        """Every output relation, with its rows in text order.

        The outputs in `needed_for` are required only if the input relation that they are under has rows. So a copy
        of earlier rules still serves for the programs that it knew about.
        """
        observed = subject.observe({*self._consulted, *needed_for})
        for name in (*required, *(name for fact, names in needed_for.items() if observed.rows[fact] for name in names)):
            if name not in self._engine.wanted:
                raise LoomlogError("rules", f"{self.program.sources[0].name} has no `.output {name}`")
        facts = {name: rows for name, rows in observed.rows.items() if name in self._consulted}
        conclusions: Conclusions = {}
        for name, rows in self._engine.run(facts | self.tables).items():
            columns = zip(zip(*sorted(rows), strict=True), self.holds_nodes[name], strict=False)
            decoded = [map(observed.nodes.__getitem__, cells) if is_node else cells for cells, is_node in columns]
            conclusions[name] = list(zip(*decoded, strict=True))
        for name in self._checks:
            for op, *_ in conclusions[name]:
                note = f"it is declared at {self.program.relations[name].name.span}"
                where, span = (f"for `{op}`", None) if isinstance(op, str) else ("here", subject.span(op))
                raise LoomlogError("rules", f"the rules' own check `{name}` fails {where}", span, notes=[note])
        return conclusions


class Rules:
    """A folder of rules: loomlog's own, or an edited copy."""

    def __init__(self, folder: Path = BUNDLED, engine: EngineName = "native") -> None:
        self.folder, self.engine = folder, engine
        self._entries: dict[str, Analysis] = {}

    def entry(self, name: str) -> Analysis:
        """The whole program in `name`.dl. A copy that was made before there was such a file gets the bundled one."""
        if name not in self._entries:
            path = self.folder / f"{name}.dl"
            is_copy = (self.folder / "lower.dl").exists()
            chosen = BUNDLED / f"{name}.dl" if is_copy and not path.exists() else path
            self._entries[name] = Analysis(chosen, self.engine)
        return self._entries[name]

    def facts(self, subject: Subject) -> dict[str, list[Row]]:
        """Every input relation of the programs for the subject's language, those that are tables too."""
        analyses = [self.entry(name) for name in programs_for(subject.language)]
        names = {name for analysis in analyses for name in analysis.inputs}
        observed = subject.observe(names)
        tables = {name: rows for analysis in reversed(analyses) for name, rows in analysis.tables.items()}
        return {name: observed.rows[name] for name in sorted(names)} | tables


def rule_files(root: Path, onerror: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """The programs and tables at any depth, outside hidden folders. `onerror` is as for `os.walk`."""
    for folder, inner, names in os.walk(root, onerror=onerror, followlinks=True):
        inner[:] = [name for name in inner if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if name.endswith((".dl", ".facts")))


def programs_for(language: Language) -> list[str]:
    """The bundled files that have outputs, and the one that questions are asked against."""
    folders = {"mlir": ".", "llvm": "llvm", "asm": "machine"}
    paths = [*BUNDLED.glob(f"{folders[language]}/*.dl"), *BUNDLED.glob(f"*/{language}.dl")]
    chosen = (path for path in paths if path.parent.name == "questions" or "\n.output " in path.read_text())
    return sorted(path.relative_to(BUNDLED).with_suffix("").as_posix() for path in chosen)
