"""One input file of any language, and the settings that it is read under."""

from dataclasses import dataclass, field
from typing import Literal

from loomlog.backend.analysis import Rules
from loomlog.files import read_source
from loomlog.frontend.subject import Language, Subject

Level = Literal["ir", "machine"]


@dataclass(frozen=True)
class Settings:
    rules: Rules = field(default_factory=Rules)
    assume_noalias: bool = False
    optimize: bool = False
    target: str | None = None
    language: Language | None = None  # else the file's suffix tells


class Input:
    """The file is read once, so it may be a pipe."""

    def __init__(self, path: str, settings: Settings) -> None:
        self.settings = settings
        self.language: Language = "mlir"
        self.source = read_source(path)

    def subject(self, level: Level | None = None) -> Subject:
        """By default at the level that the file is written at."""
        from loomlog.pipeline import Unit

        return Unit(self.source, self.settings.rules, self.settings.assume_noalias, self.settings.optimize).subject()
