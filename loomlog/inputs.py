"""One input file of any language, and the settings that it is read under."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

from loomlog.backend.analysis import Rules
from loomlog.backend.codegen import toolchain
from loomlog.backend.codegen.targets import CodeOptions, Target
from loomlog.diagnostics import Diagnostic, LoomlogError, Source
from loomlog.files import BITCODE, decoded, read_bytes, shown_name
from loomlog.frontend.subject import Language, Subject

if TYPE_CHECKING:
    from loomlog.frontend.assembly import Listing
    from loomlog.llvm_pipeline import LlvmUnit
    from loomlog.pipeline import Unit

Level = Literal["ir", "machine"]

SUFFIXES: dict[str, Language] = {
    ".mlir": "mlir",
    **dict.fromkeys([".ll", ".llir", ".bc"], "llvm"),
    **dict.fromkeys([".s", ".amdgcn"], "asm"),
}
LANGUAGE_NAMES: dict[Language, str] = {"mlir": "MLIR", "llvm": "LLVM IR", "asm": "assembly"}


@dataclass(frozen=True)
class Settings:
    rules: Rules = field(default_factory=Rules)
    assume_noalias: bool = False
    optimize: bool = False
    target: str | None = None
    language: Language | None = None  # else the file's suffix tells


class Input:
    """The file is read once, so it may be a pipe. If `data` is given, it is not read at all."""

    def __init__(self, path: str, settings: Settings, data: bytes | None = None) -> None:
        self.name, self.settings = shown_name(path), settings
        self._data = read_bytes(path) if data is None else data
        by_name = SUFFIXES.get(PurePath(path).suffix.lower(), "mlir")
        self.language: Language = settings.language or ("llvm" if self._data.startswith(BITCODE) else by_name)
        self.notes: list[Diagnostic] = []  # what `build` left out
        self.remarks: list[Diagnostic] = []  # what `-O` did in it
        if self.language == "llvm":
            toolchain.warm_up()

    @cached_property
    def source(self) -> Source:
        """For bitcode, the text that LLVM prints."""
        return self.llvm.source if self.language == "llvm" else decoded(self.name, self._data)

    @property
    def named_target(self) -> str | None:
        if self.language == "mlir":
            named = re.search(r'#rocdl\.target<[^>]*\bchip = "(\w+)"', self.source.text)
            return named[1] if named else None
        return self.llvm.named_processor if self.language == "llvm" else self._listing.processor

    @property
    def target(self) -> str:
        """Assembly is for the processor that it names, whatever the settings say."""
        chosen = None if self.language == "asm" else self.settings.target
        return chosen or self.named_target or toolchain.DEFAULT_TARGET

    def subject(self, level: Level | None = None) -> Subject:
        """By default at the level that the file is written at."""
        if level == "machine" or (self.language == "asm" and not level):
            return self._listing
        self.require("the IR level", "mlir", "llvm")
        return self.llvm.subject() if self.language == "llvm" else self.mlir().subject()

    def assembly(self) -> Source:
        return self.source if self.language == "asm" else self._assembly

    def build(
        self, product: toolchain.Product, graph: str | None = None, *, skip_check: bool = False, parallel: bool = False
    ) -> bytes:
        self.require("`build`", "mlir", "llvm")
        if graph or parallel:
            self.require("`--graph`" if graph else "`--parallel`", "mlir")
        if self.language == "llvm":
            code = self.llvm.code(product)
            self.remarks = self.llvm.remarks
            return code
        toolchain.warm_up()
        from loomlog.backend.codegen import device

        unit = self.mlir(parallel=parallel)
        graphs = unit.flat_graphs(graph)
        self.notes, self.remarks = unit.notes, unit.remarks
        options = CodeOptions(Target.parse(self.target))
        return device.build(graphs, self.settings.rules, options, product, () if skip_check else unit.as_written)

    def require(self, feature: str, *languages: Language) -> None:
        if self.language not in languages:
            wanted = " or ".join(LANGUAGE_NAMES[language] for language in languages)
            message = f"{feature} needs {wanted}, but {self.name} is taken for {LANGUAGE_NAMES[self.language]}"
            raise LoomlogError("language", message, help="if its suffix misleads, give `--lang`")

    def mlir(self, *, parallel: bool = False) -> "Unit":
        """A fresh one each time, since using a unit changes it."""
        from loomlog.pipeline import Unit

        settings = self.settings
        return Unit(self.source, settings.rules, settings.assume_noalias, settings.optimize, parallel=parallel)

    @cached_property
    def llvm(self) -> "LlvmUnit":
        from loomlog.llvm_pipeline import LlvmUnit

        settings = self.settings
        return LlvmUnit(
            self.name, self._data, settings.rules, settings.assume_noalias, settings.optimize, settings.target
        )

    @cached_property
    def _assembly(self) -> Source:
        return Source(f"{self.name} ({self.target} assembly)", self.build("asm").decode(errors="replace"))

    @cached_property
    def _listing(self) -> "Listing":
        from loomlog.frontend.assembly import parse

        return parse(self.assembly(), self.settings.target if self.language == "asm" else self.target)
