"""One input file of any language, and the settings that it is read under."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from loomlog import binaries, languages, triton_cache
from loomlog.backend.analysis import Rules
from loomlog.backend.codegen import toolchain
from loomlog.backend.codegen.device_libraries import DeviceLibraries
from loomlog.backend.codegen.targets import CodeOptions, Contraction, Target
from loomlog.diagnostics import Diagnostic, LoomlogError, Source, Span
from loomlog.files import decoded, read_bytes, read_regular_file, shown_name
from loomlog.frontend.launch import Launched, Shape
from loomlog.frontend.signatures import BINARY_STARTS
from loomlog.frontend.subject import Language, Subject
from loomlog.languages import WRITTEN_NAMES, Written
from loomlog.triton_cache import metadata
from loomlog.triton_cache.companions import ArgumentNames, Companions

if TYPE_CHECKING:
    from xdsl.ir import Operation

    from loomlog.backend.codegen.mlir_targets import TargetChoice
    from loomlog.dialect import GraphOp
    from loomlog.frontend.assembly import Listing, Read
    from loomlog.frontend.mlir.facts import Graphs
    from loomlog.imports import Imports
    from loomlog.llvm_pipeline import LlvmUnit
    from loomlog.pipeline import Unit

Level = Literal["ir", "machine"]

UNKNOWN_TARGET = "unknown"


@dataclass(frozen=True)
class Settings:
    rules: Rules = field(default_factory=Rules)
    assume_noalias: bool = False
    optimize: bool = False
    target: str | None = None
    language: Written | None = None  # else the file's suffix tells
    cflags: Sequence[str] = ()  # for clang
    code_object_version: int | None = None  # else the file's, or the latest
    fp_contract: Contraction | None = None  # else as the file's own compiler would, under `optimize`
    unsafe_fp_atomics: bool = False
    device_libs: DeviceLibraries | None = None  # else those of `ROCM_PATH`
    arguments: Mapping[int, int] = field(default_factory=dict)  # of each kernel, by position
    block: Shape | None = None
    offload: bool = False  # each function stands for its kernels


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
        self._read_included = read_included
        self._only: str | None = None
        self.triton = Companions(
            lambda suffix: read_beside(triton_cache.beside(path, suffix)),
            self._defines,
            launch,
            lambda: self._path.suffix in triton_cache.SUFFIXES and self.language != "mlir",
        )
        parts = binaries.parts_in(path, settings.target) if data is None else None
        self._data = parts[0].data if parts else read_bytes(path) if data is None else data
        self._parts = parts or binaries.parts_in(self.name, settings.target, self._data) or []
        self.is_binary = self._data.startswith(BINARY_STARTS)
        self.written_in: Written = (
            "asm" if self.is_binary else settings.language or languages.written_in(path, self._data)
        )
        self.notes: list[Diagnostic] = []  # what `build` left out or overrode
        self.remarks: list[Diagnostic] = []  # what `-O` did in it
        self.built_for: str | None = None  # what the file names for the kernels that it built
        self.built_graphs: list[GraphOp] = []  # the flat graphs, once `build` has lowered all of them
        if self.written_in not in ("mlir", "asm"):
            toolchain.warm_up()

    @cached_property
    def language(self) -> Language:
        """Whose rules apply. C, and IR that is not for AMDGPU, are read as their graphs."""
        if self.written_in == "llvm":
            return "llvm" if languages.is_ir_for_amdgpu(self._data) else "mlir"
        return "asm" if self.written_in == "asm" else "mlir"

    @property
    def is_imported(self) -> bool:
        return self.language == "mlir" != self.written_in

    def read(self) -> None:
        """Raises what is wrong with the whole of an input that `is_imported`, rather than with one function."""
        self._imports.program.read()

    def only(self, graph: str | None) -> "Input":
        """Of an input that `is_imported` and is still unread, one that has no other function. Else itself."""
        if graph is None or not self.is_imported:
            return self
        narrowed = copy(self)
        narrowed._only = graph
        return narrowed

    def optimized(self, assume_noalias: bool) -> "Input":
        """The same text under `-O`, for its graphs."""
        other = copy(self)
        other.settings = replace(self.settings, optimize=True, assume_noalias=assume_noalias)
        if self.is_imported:
            from loomlog.imports import Imports

            other._imports = Imports(self._imports.program, self.settings.rules, assume_noalias, True)
        return other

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
        if self.is_imported:
            return self._imports.source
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
        if not self.is_imported and "rocdl" in self.source.text:  # or parsing it once more is wasted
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
            if self.triton.launch:
                self._listing.launch_with(self.triton.launch.lds_bytes)
            return self.launched(self._listing)
        self.require("the IR level", "mlir", "llvm")
        return self.launched(self.llvm.subject() if self.language == "llvm" else self.graphs())

    def graphs(self, piece: Span | None = None) -> "Graphs":
        """Of MLIR."""
        return self.on_target(self.examined(piece).subject())

    def on_target(self, subject: "Graphs") -> "Graphs":
        """A kernel's waves are those that `run` would give it."""
        from loomlog.backend.codegen.mlir_targets import lanes_to_run
        from loomlog.dialect import GraphOp, marks

        waves: dict[Operation, int] = {}
        for kernel in subject.functions:
            if isinstance(kernel, GraphOp) and marks.KERNEL in kernel.attributes:
                with suppress(LoomlogError):  # it names several targets
                    waves[kernel] = lanes_to_run(kernel, self.settings.target)
        return subject._replace(waves=waves, processor=self.target.partition(":")[0] if waves else None)

    def launched(self, subject: Subject) -> Subject:
        """Some code of this file, with what the settings and Triton say of its launch."""
        stated = {"flag": self.settings.block, "triton": self.triton.launch and self.triton.launch.block}
        blocks = {source: block for source, block in stated.items() if block}
        own = ttir.parameters if (ttir := self.triton.ttir) and ttir.kernel in self.argument_names() else ()
        launch = self.settings.arguments, blocks, {at: each.name for at, each in enumerate(own) if each.name}
        return Launched(subject, *launch) if any(launch) else subject

    def _defines(self, name: str | None, processor: str | None) -> bool:
        subject = self.llvm.subject() if self.language == "llvm" else self._listing
        fits = self.language == "llvm" or not processor or self._listing.processor in (None, processor)
        return fits and any(function.name == name for function in subject.functions)

    def argument_names(self) -> ArgumentNames:
        """For each kernel, what its source calls the arguments, as in `{"gemm": {"%0": "a"}}`."""
        if self.language == "llvm":
            return self.triton.names_in_ir(self.llvm.subject().module)
        return self.triton.names_in_code(self._listing) if self.language == "asm" else {}

    def assembly(self) -> Source:
        return self.source if self.language == "asm" else self._assembly

    def build(
        self, product: toolchain.Product, graph: str | None = None, *, skip_check: bool = False, parallel: bool = False
    ) -> bytes:
        if self.is_binary and product == "asm" and not (graph or parallel or self.settings.offload):
            self.notes = self.target_remarks
            return self.source.text.encode()
        self.require_graphs("`build`")
        if graph or parallel or self.settings.offload:
            self.require("`--graph`" if graph else "`--parallel`" if parallel else "`--offload`", "mlir")
        if self.language == "llvm":
            code = self.llvm.code(
                product, self._fp_contract, self.settings.unsafe_fp_atomics, self.settings.device_libs
            )
            self.notes, self.remarks = self.target_remarks, self.llvm.remarks
            self.built_for = self.llvm.choice.named
            return code
        toolchain.warm_up()
        unit = self.mlir(graph=graph, parallel=parallel)
        return self._built(unit, self.flat_graphs(unit, graph), product, skip_check, is_whole=not (graph or parallel))

    def build_with_launcher(self, product: toolchain.Product, graph: str | None = None) -> tuple[bytes, str]:
        """Of one function, which is offloaded."""
        from loomlog.backend.offloading.launcher import launcher_of

        self.require("`--offload`", "mlir")
        toolchain.warm_up()
        unit = self.mlir(graph=graph)
        (plan,) = unit.offloaded(graph, one=True)
        unit.notes += plan.remarks
        return self._built(unit, [*plan.kernels.values()], product), launcher_of(plan).text

    def flat_graphs(self, unit: "Unit", name: str | None = None) -> "list[GraphOp]":
        """Those of a unit of this input, or if it is offloaded their kernels. Its `notes` then say where loops went."""
        if not self.settings.offload:
            return unit.flat_graphs(name)
        plans = unit.offloaded(name)
        unit.notes += [remark for plan in plans for remark in plan.remarks]
        return [kernel for plan in plans for kernel in plan.kernels.values()]

    def _built(
        self,
        unit: "Unit",
        graphs: "list[GraphOp]",
        product: toolchain.Product,
        skip_check: bool = False,
        *,
        is_whole: bool = False,
    ) -> bytes:
        from loomlog.backend.codegen import device
        from loomlog.backend.codegen.mlir_targets import TargetChoice

        settings = self.settings
        if is_whole:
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
        return "fast" if metadata.allows_fusion(self.triton.stated()) else "on"

    def require_graphs(self, feature: str) -> None:
        self.require(feature, "mlir", "llvm")

    def require(self, feature: str, *allowed: Language) -> None:
        if self.language not in allowed:
            wanted = " or ".join(WRITTEN_NAMES[language] for language in allowed)
            if self.is_binary:
                advice = "`build --emit asm` prints its disassembly"
                raise LoomlogError(
                    "language", f"{feature} needs {wanted}, but {self.name} is machine code", help=advice
                )
            message = f"{feature} needs {wanted}, but {self.name} is taken for {WRITTEN_NAMES[self.written_in]}"
            raise LoomlogError("language", message, help="if its suffix misleads, give `--lang`")

    def mlir(self, piece: Span | None = None, *, graph: str | None = None, parallel: bool = False) -> "Unit":
        """Of the file, or of one piece of its `source`. A fresh one each time, since using a unit changes it.

        Of C or LLVM IR, it has only the function `graph`, if that is given.
        """
        if self.written_in != "mlir":
            return self._imports.unit(self._only if graph is None else graph, parallel=parallel)
        from loomlog.pipeline import Unit

        settings = self.settings
        return Unit(piece or self.source, settings.rules, settings.assume_noalias, settings.optimize, parallel=parallel)

    def examined(self, piece: Span | None = None) -> "Unit":
        """As `mlir`, for questions and reports. They do without the functions of C or LLVM IR that have no graph."""
        return self.mlir(piece) if self.written_in == "mlir" or self._only else self._imports.accepted()

    @property
    def left_out(self) -> list[Diagnostic]:
        """Remarks on those functions, once it has been `examined`."""
        return self._imports.left_out if "_imports" in vars(self) else []

    @cached_property
    def _imports(self) -> "Imports":
        from loomlog.import_pipeline import Program
        from loomlog.imports import Imports

        settings = self.settings
        program = Program(self.name, self._data, self.written_in, settings.cflags, settings.rules, settings.offload)
        return Imports(program, settings.rules, settings.assume_noalias, settings.optimize)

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
            lambda: metadata.processor_in(self.triton.stated()) if self._path.suffix == ".llir" else None,
            self.triton.names_in_ir,
        )

    @cached_property
    def _assembly(self) -> Source:
        unit = self.examined() if self.is_imported else None
        code = self._built(unit, self.flat_graphs(unit), "asm", is_whole=True) if unit else self.build("asm")
        return Source(f"{self.name} ({self.target} assembly)", code.decode(errors="replace"))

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
