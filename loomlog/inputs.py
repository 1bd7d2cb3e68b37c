"""One input file of any language, and the settings that it is read under."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from loomlog import binaries, triton_cache
from loomlog.backend.analysis import Rules
from loomlog.backend.codegen import toolchain
from loomlog.backend.codegen.device_libraries import DeviceLibraries
from loomlog.backend.codegen.targets import CodeOptions, Contraction, Target
from loomlog.diagnostics import Diagnostic, LoomlogError, Source, Span
from loomlog.files import BITCODE, Clash, decoded, read_bytes, read_regular_file, shown_name
from loomlog.frontend.launch import Launched, Shape
from loomlog.frontend.signatures import BINARY_STARTS, HEAD_BYTES, is_objdump_listing
from loomlog.frontend.subject import Language, Subject
from loomlog.triton_cache import metadata

if TYPE_CHECKING:
    from xdsl.ir import Operation

    from loomlog.backend.codegen.mlir_targets import TargetChoice
    from loomlog.dialect import GraphOp
    from loomlog.frontend.assembly import Listing, Read
    from loomlog.frontend.llvm.ir import Module
    from loomlog.frontend.mlir.facts import Graphs
    from loomlog.llvm_pipeline import LlvmUnit
    from loomlog.pipeline import Unit
    from loomlog.triton_cache.ttir import Ttir

Level = Literal["ir", "machine"]

SUFFIXES: dict[str, Language] = {
    ".mlir": "mlir",
    **dict.fromkeys([".ll", ".llir", ".bc"], "llvm"),
    **dict.fromkeys([".s", ".amdgcn"], "asm"),
}
LANGUAGE_NAMES: dict[Language, str] = {"mlir": "MLIR", "llvm": "LLVM IR", "asm": "assembly"}
UNKNOWN_TARGET = "unknown"


@dataclass(frozen=True)
class Settings:
    rules: Rules = field(default_factory=Rules)
    assume_noalias: bool = False
    optimize: bool = False
    target: str | None = None
    language: Language | None = None  # else the file's suffix tells
    code_object_version: int | None = None  # else the file's, or the latest
    fp_contract: Contraction | None = None  # else as the file's own compiler would, under `optimize`
    unsafe_fp_atomics: bool = False
    device_libs: DeviceLibraries | None = None  # else those of `ROCM_PATH`
    arguments: Mapping[int, int] = field(default_factory=dict)  # of each kernel, by position
    block: Shape | None = None


def _language_of(path: str, data: bytes) -> Language:
    """Of what is no ELF file or bundle: by its first bytes if they tell, and else by its suffix."""
    suffix = Path(path).suffix.lower()
    if data.startswith(BITCODE):
        return "llvm"
    if suffix in SUFFIXES:
        return SUFFIXES[suffix]
    if is_objdump_listing(data[:HEAD_BYTES].decode("utf-8-sig", "replace")):
        return "asm"
    if suffix in binaries.CODE_OBJECT_SUFFIXES:
        cause = "it starts as neither an ELF file nor an offload bundle" if data else "it is empty"
        raise LoomlogError("code-object", f"{path} is not a code object: {cause}", help="if it is text, give `--lang`")
    return "mlir"


class Input:
    """The file is read once, so it may be a pipe. If `data` is given, it is not read at all.

    A `launch` is taken to be this file's. Without one, it is looked for in Triton's metadata beside the file.
    """

    def __init__(
        self,
        path: str,
        settings: Settings,
        data: bytes | None = None,
        read_beside: Callable[[str], bytes] = triton_cache.read_beside,
        read_included: Callable[[str], bytes | None] = read_regular_file,
        launch: metadata.Launch | None = None,
    ) -> None:
        self.name, self.settings, self._path = shown_name(path), settings, Path(path)
        self._beside: Callable[[str], bytes] = lambda suffix: read_beside(triton_cache.beside(path, suffix))
        self._read_included, self._launch = read_included, launch
        parts = binaries.parts_in(path, settings.target) if data is None else None
        self._data = parts[0].data if parts else read_bytes(path) if data is None else data
        self._parts = parts or binaries.parts_in(self.name, settings.target, self._data) or []
        self.is_binary = self._data.startswith(BINARY_STARTS)
        self.language: Language = "asm" if self.is_binary else settings.language or _language_of(path, self._data)
        self.notes: list[Diagnostic] = []  # what `build` left out or overrode
        self.remarks: list[Diagnostic] = []  # what `-O` did in it
        self.built_for: str | None = None  # what the file names for the kernels that it built
        self.built_graphs: list[GraphOp] = []  # the flat graphs, once `build` has lowered all of them
        if self.language == "llvm":
            toolchain.warm_up()

    def split(self) -> "list[Input]":
        """One for each code object, if it holds several. Whole, it can only say so."""
        if len(self._parts) < 2:
            return [self]
        return [Input(f"{self.name}#{part.key}", self.settings, part.data) for part in self._parts]

    @cached_property
    def source(self) -> Source:
        """For bitcode, the text that LLVM prints, and for a code object its disassembly."""
        if self.is_binary:
            from loomlog.frontend.code_objects.containers import only
            from loomlog.frontend.code_objects.disassembler import disassemble

            return disassemble(self.name, only(self.name, self._parts).data if self._parts else self._data)
        return self.llvm.source if self.language == "llvm" else decoded(self.name, self._data)

    @property
    def named_target(self) -> str | None:
        if self.language == "mlir":
            return self._mlir_choice.named
        return self.llvm.choice.named if self.language == "llvm" else self._listing.processor

    @cached_property
    def _mlir_choice(self) -> "TargetChoice":
        from loomlog.backend.codegen.mlir_targets import TargetChoice

        named = []
        if "rocdl" in self.source.text:  # or parsing it once more is wasted
            with suppress(LoomlogError):  # the step that wants its ops says what is wrong, piece by piece
                named = self.mlir().named_targets()
        return TargetChoice(named, self.settings.target)

    @property
    def target(self) -> str:
        """Assembly is for the processor that it names, whatever the settings say."""
        if self.language == "llvm":
            return str(self.llvm.choice.target)
        return self._mlir_choice.name if self.language == "mlir" else self.named_target or UNKNOWN_TARGET

    @property
    def target_remarks(self) -> list[Diagnostic]:
        """Where the settings and the file disagree, and what had to be assumed of assembly."""
        if self.language == "llvm":
            return self.llvm.choice.remarks
        if self.language == "mlir":
            return self._mlir_choice.remarks if self.settings.target else []
        remarks = self._read.remarks
        if self.settings.target is None or any(remark.code == "target" for remark in remarks):
            return remarks
        target, kind = Target.parse(self.settings.target), "code" if self.is_binary else "assembly"
        message = f"{self.name} is {kind} for {self.target}, so `--target {target}` does not apply"
        return remarks + [Diagnostic("remark", "target", message)] * (self.target != target.processor.name)

    def subject(self, level: Level | None = None) -> Subject:
        """By default at the level that the file is written at."""
        if level == "machine" or (self.language == "asm" and not level):
            if self._triton_launch:
                self._listing.launch_with(self._triton_launch.lds_bytes)
            return self.launched(self._listing)
        self.require("the IR level", "mlir", "llvm")
        return self.launched(self.llvm.subject() if self.language == "llvm" else self.graphs())

    def graphs(self, piece: Span | None = None) -> "Graphs":
        """Of MLIR. A kernel's waves are those that `run` would give it."""
        from loomlog.backend.codegen.mlir_targets import lanes_to_run
        from loomlog.dialect import GraphOp, marks

        subject = self.mlir(piece).subject()
        waves: dict[Operation, int] = {}
        for kernel in subject.functions:
            if isinstance(kernel, GraphOp) and marks.KERNEL in kernel.attributes:
                with suppress(LoomlogError):  # it names several targets
                    waves[kernel] = lanes_to_run(kernel, self.settings.target)
        return subject._replace(waves=waves)

    def launched(self, subject: Subject) -> Subject:
        """Some code of this file, with what the settings and Triton say of its launch."""
        stated = {"flag": self.settings.block, "triton": self._triton_launch and self._triton_launch.block}
        blocks = {source: block for source, block in stated.items() if block}
        own = self._ttir.parameters if self._ttir and self._ttir.kernel in self.argument_names() else ()
        launch = self.settings.arguments, blocks, {at: each.name for at, each in enumerate(own) if each.name}
        return Launched(subject, *launch) if any(launch) else subject

    @cached_property
    def _triton_launch(self) -> metadata.Launch | None:
        """Metadata that merely lies beside the file may be broken, or be left from another kernel."""
        if self._launch or self._path.suffix not in triton_cache.SUFFIXES or self.language == "mlir":
            return self._launch
        try:
            launch = metadata.launch_in(self._metadata())
        except ValueError:
            return None
        if not (launch and self._defines(launch.name)):
            return None
        return launch if self.language == "llvm" or self._listing.processor in (None, launch.target) else None

    def _metadata(self) -> bytes:
        return self._beside(triton_cache.METADATA)

    def _defines(self, name: str | None) -> bool:
        subject = self.llvm.subject() if self.language == "llvm" else self._listing
        return any(function.name == name for function in subject.functions)

    @cached_property
    def _ttir(self) -> "Ttir | None":
        """None if it is left from another kernel."""
        return ttir if (ttir := self._ttir_beside) and self._defines(ttir.kernel) else None

    @cached_property
    def _ttir_beside(self) -> "Ttir | None":
        """One that is broken costs only what it would have told."""
        if self._path.suffix not in triton_cache.SUFFIXES or self.language == "mlir":
            return None
        from loomlog.triton_cache.ttir import parse

        try:
            return parse(self._beside(triton_cache.TTIR))
        except Clash:
            raise
        except LoomlogError:
            return None

    def config(self) -> dict[str, str]:
        """What tells the variants of a Triton kernel apart. Empty for any other input."""
        if not (self._triton_launch or self._ttir):
            return {}
        from loomlog.triton_cache.config import config_of

        return config_of(self._metadata() if self._triton_launch else b"", self._ttir)

    def argument_names(self) -> dict[str, dict[str, str]]:
        """For each kernel, what its source calls the arguments, as in `{"gemm": {"%0": "a"}}`."""
        return self._argument_names(self.llvm.subject().module) if self.language == "llvm" else self._names_in_code()

    def _argument_names(self, module: "Module") -> dict[str, dict[str, str]]:
        from loomlog.frontend.llvm.argument_names import stated_names

        found: dict[str, dict[str, str]] = {}
        for kernel, names in stated_names(module).items():
            if (ttir := self._ttir_beside) and ttir.kernel == kernel.name:
                names = ttir.argument_names([argument.type for argument in kernel.arguments]) or names
            if named := {argument.name: name for argument, name in zip(kernel.arguments, names, strict=False) if name}:
                found[kernel.name] = named
        return found

    def _names_in_code(self) -> dict[str, dict[str, str]]:
        """Under the numbers that Triton's IR has for them."""
        if not (ttir := self._ttir):
            return {}
        kernel = next(each for each in self._listing.functions if each.name == ttir.kernel)
        kinds = [each.kind for each in kernel.arguments if not each.kind.startswith("hidden_")]
        names = enumerate(ttir.names_in_code([kind == "global_buffer" for kind in kinds]))
        return {kernel.name: named} if (named := {f"%{position}": name for position, name in names if name}) else {}

    def assembly(self) -> Source:
        return self.source if self.language == "asm" else self._assembly

    def build(
        self, product: toolchain.Product, graph: str | None = None, *, skip_check: bool = False, parallel: bool = False
    ) -> bytes:
        if self.is_binary and product == "asm" and not (graph or parallel):
            self.notes = self.target_remarks
            return self.source.text.encode()
        self.require("`build`", "mlir", "llvm")
        if graph or parallel:
            self.require("`--graph`" if graph else "`--parallel`", "mlir")
        if self.language == "llvm":
            code = self.llvm.code(
                product, self._fp_contract, self.settings.unsafe_fp_atomics, self.settings.device_libs
            )
            self.notes, self.remarks = self.target_remarks, self.llvm.remarks
            self.built_for = self.llvm.choice.named
            return code
        toolchain.warm_up()
        from loomlog.backend.codegen import device
        from loomlog.backend.codegen.mlir_targets import TargetChoice

        unit, settings = self.mlir(parallel=parallel), self.settings
        graphs = unit.flat_graphs(graph)
        if not (graph or parallel):
            self.built_graphs = graphs
        choice = TargetChoice.of(graphs, settings.target)
        version = choice.code_object_version(settings.code_object_version)
        options = CodeOptions(
            choice.target, version, self._fp_contract, settings.unsafe_fp_atomics, settings.device_libs
        )
        self.notes, self.remarks, self.built_for = [*unit.notes, *choice.remarks], unit.remarks, choice.named
        return device.build(graphs, settings.rules, options, product, () if skip_check else unit.as_written, self.notes)

    @property
    def _fp_contract(self) -> Contraction:
        """Triton fuses by an option of its code generator, which leaves no trace in its IR, only in its metadata."""
        if self.settings.fp_contract or not (self.settings.optimize and self.language == "llvm"):
            return self.settings.fp_contract or "on"
        if not (self.llvm.is_from_triton or self._path.suffix == ".llir"):
            return "on"
        return "fast" if metadata.allows_fusion(self._metadata()) else "on"

    def require(self, feature: str, *languages: Language) -> None:
        if self.language not in languages:
            wanted = " or ".join(LANGUAGE_NAMES[language] for language in languages)
            if self.is_binary:
                advice = "`build --emit asm` prints its disassembly"
                raise LoomlogError(
                    "language", f"{feature} needs {wanted}, but {self.name} is machine code", help=advice
                )
            message = f"{feature} needs {wanted}, but {self.name} is taken for {LANGUAGE_NAMES[self.language]}"
            raise LoomlogError("language", message, help="if its suffix misleads, give `--lang`")

    def mlir(self, piece: Span | None = None, *, parallel: bool = False) -> "Unit":
        """Of the file, or of one piece of its `source`. A fresh one each time, since using a unit changes it."""
        from loomlog.pipeline import Unit

        settings = self.settings
        return Unit(piece or self.source, settings.rules, settings.assume_noalias, settings.optimize, parallel=parallel)

    @cached_property
    def llvm(self) -> "LlvmUnit":
        from loomlog.llvm_pipeline import LlvmUnit

        settings = self.settings
        return LlvmUnit(
            self.name,
            self._data,
            settings.rules,
            settings.assume_noalias,
            settings.optimize,
            settings.target,
            settings.code_object_version,
            lambda: metadata.processor_in(self._metadata()) if self._path.suffix == ".llir" else None,
            self._argument_names,
        )

    @cached_property
    def _assembly(self) -> Source:
        return Source(f"{self.name} ({self.target} assembly)", self.build("asm").decode(errors="replace"))

    @property
    def _listing(self) -> "Listing":
        return self._read.listing

    @cached_property
    def _read(self) -> "Read":
        from loomlog.frontend.assembly import Read, parse, read

        target = self.settings.target if self.language == "asm" else self.target
        processor = target and Target.parse(target).processor.name
        is_made_here = self.is_binary or self.language != "asm"
        found = (
            Read(parse(self.assembly(), processor), [])
            if is_made_here
            else read(self.source, processor, self._read_included)
        )
        found.listing.rules_folder = self.settings.rules.folder
        return found
