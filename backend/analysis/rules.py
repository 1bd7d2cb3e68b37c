"""The programs of one folder of rules, each read once."""

from pathlib import Path

from loomlog.backend.analysis.folder import BUNDLED, programs_for
from loomlog.backend.analysis.interface import program_path, require_interface, require_outputs_and_checks
from loomlog.backend.analysis.program import Analysis, Asking, EngineName
from loomlog.datalog.syntax import Row
from loomlog.files import is_present
from loomlog.frontend.subject import Subject


class Rules:
    """loomlog's own, or an edited copy. One that is for another interface is refused."""

    def __init__(self, folder: Path = BUNDLED, engine: EngineName = "native") -> None:
        require_interface(folder)
        self.folder, self.engine = folder, engine
        self._entries: dict[str, Analysis] = {}
        self._askings: dict[tuple[str, tuple[str, ...]], Asking] = {}

    def entry(self, name: str) -> Analysis:
        """The whole program in `name`.dl."""
        if name not in self._entries:
            analysis = Analysis(program_path(self.folder, name), self.engine)
            if self.folder != BUNDLED and is_present(BUNDLED / f"{name}.dl"):
                require_outputs_and_checks(analysis.program, analysis.outline, name)
            self._entries[name] = analysis
        return self._entries[name]

    def asking(self, program: str, wanted: tuple[str, ...]) -> Asking:
        """Some relations of the program that questions are asked against, without its syntax tree."""
        if (program, wanted) not in self._askings:
            self._askings[program, wanted] = Asking(program_path(self.folder, f"questions/{program}"), wanted)
        return self._askings[program, wanted]

    def facts(self, subject: Subject) -> dict[str, list[Row]]:
        """Every input relation of the programs for the subject's language, those that are tables too."""
        programs = programs_for(subject.language)
        analyses = [self.entry(name) for name in programs if not name.startswith("drawing/")]  # these need no others
        names = {name for analysis in analyses for name in analysis.inputs}
        observed = subject.observe(names)
        tables = {name: rows for analysis in reversed(analyses) for name, rows in analysis.tables.items()}
        return {name: observed.rows[name] for name in sorted(names)} | tables
