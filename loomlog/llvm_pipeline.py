"""The steps from LLVM IR to rewritten IR and to code, as the commands chain them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from loomlog.backend.analysis import Rules
from loomlog.backend.codegen import toolchain
from loomlog.backend.codegen.barriers import with_barriers_protected
from loomlog.backend.codegen.device_libraries import DeviceLibraries
from loomlog.backend.codegen.float_modes import with_float_modes
from loomlog.backend.codegen.llvm_abi import check_abi, check_byte_order
from loomlog.backend.codegen.llvm_targets import TargetChoice
from loomlog.backend.codegen.targets import CodeOptions, Contraction
from loomlog.backend.llvm_optimizer.barriers import Barriers
from loomlog.backend.llvm_optimizer.rounds import rewrite
from loomlog.backend.llvm_optimizer.volatile import protect_volatile_loads
from loomlog.diagnostics import Diagnostic, LoomlogError, Source, Span
from loomlog.files import BITCODE, decoded
from loomlog.frontend.llvm.facts import ArgumentNames, Functions
from loomlog.frontend.llvm.ir import Instruction, Module
from loomlog.frontend.llvm.places import first_place, locate
from loomlog.frontend.llvm.reader import read_module
from loomlog.frontend.llvm.spellings import for_llvm_22
from loomlog.frontend.llvm.targets import (
    is_for_amdgpu,
    is_from_triton,
    mark_noalias,
    with_kernels_exported,
    without_attributes,
)

_EMPTY_ASSEMBLY = re.compile(r' asm (?:\w+ )*"", ')  # it needs no assembler


class LlvmUnit:
    """One verified module. Under `optimize`, its subject and its code are those of the optimized module."""

    def __init__(
        self,
        name: str,
        data: bytes,
        rules: Rules,
        assume_noalias: bool,
        optimize: bool,
        target: str | None,
        code_object_version: int | None = None,
        named_beside: Callable[[], str | None] = lambda: None,
        argument_names: ArgumentNames = lambda _: {},
    ) -> None:
        self._argument_names = argument_names
        self._rules, self._assume_noalias, self._optimize = rules, assume_noalias, optimize
        written = None if data.startswith(BITCODE) else decoded(name, data)
        printed, self._triple = verified(name, written or data)
        if not is_for_amdgpu(self._triple):
            message, place = (
                f"{name} is LLVM IR for `{self._triple}`, not for AMDGPU",
                _found(written or data, f'"{self._triple}"'),
            )
            raise LoomlogError("target", message, place, help="compile the kernel for `amdgcn-amd-amdhsa`")
        self.source = written or Source(name, printed)
        check_byte_order(self.source, printed)
        self.choice = TargetChoice(self.source, printed, self._triple, target, named_beside)
        self.processor, self._version = self.choice.target.processor.name, code_object_version
        self._printed, self._is_retargeted = self.choice.printed, self.choice.printed != printed
        self.remarks: list[Diagnostic] = []
        if self.choice.changes_model:
            self.choice.check_encodings(self._read(self._printed, self.source), rules)

    @cached_property
    def options(self) -> CodeOptions:
        """Whatever runs a pass of LLVM's needs these."""
        check_abi(self.source, self._printed, self._triple)
        return self.choice.options(self._version)

    def subject(self) -> Functions:
        return self._subject

    @property
    def is_from_triton(self) -> bool:
        return is_from_triton(self._printed)

    def code(
        self,
        product: toolchain.Product,
        fp_contract: Contraction = "on",
        unsafe_fp_atomics: bool = False,
        device_libs: DeviceLibraries | None = None,
    ) -> bytes:
        from loomlog.backend.codegen import linker
        from loomlog.backend.codegen.llvm_libraries import LibraryNeeds

        options = replace(
            self.options, fp_contract=fp_contract, unsafe_fp_atomics=unsafe_fp_atomics, device_libs=device_libs
        )
        if not self._subject.functions:
            raise LoomlogError("no-graph", f"{self.source.name} defines no function")
        if product in ("hsaco", "object"):
            for error in _unlinkable(self._subject.module):
                raise error
        for call in _calls(self._subject.module):
            if call.callee in self._subject.module.unknown_intrinsics:
                raise LoomlogError("cannot-build", f"LLVM 22 has no intrinsic `{call.callee[1:]}`", call.span)
        text = with_float_modes(with_kernels_exported(self._protected_text), options)
        needs = LibraryNeeds(self._subject.module, text, options)
        if product in ("hsaco", "object") and (unmet := needs.unmet(intrinsics=False)):
            raise unmet
        try:
            code = toolchain.emit_module(
                self._finished(needs.linked()) if needs.are_met else text, options, product, self._place
            )
        except LoomlogError as error:
            for call in _calls(self._subject.module):
                if error.diagnostic.message.endswith(f"Cannot select: intrinsic %{call.opcode}"):
                    message, advice = f"{self.processor} has no `{call.opcode}`", "choose a `--target` that has it"
                    raise LoomlogError("cannot-build", message, call.span, help=advice) from error
            if error.diagnostic.code == "llvm" and (unmet := needs.unmet(intrinsics=True)):
                raise unmet from error
            raise
        return linker.link(code) if product == "hsaco" else code

    def _finished(self, linked: str) -> str:
        """The steps that the rest of the module has had, for what the device libraries added."""
        if "@llvm.amdgcn.s.barrier" in linked:
            linked = with_barriers_protected(linked, self._rules, self.options)
        return toolchain.transform_module(linked, self.options, "optimize", None) if self._optimize else linked

    def rewritten_text(self) -> str:
        """After the rules' rewrites, and no pass of LLVM's."""
        subject = self._read(self._printed, self.source)
        is_changed, self.remarks = rewrite(subject, self._rules)
        if self._assume_noalias:  # whoever compiles this would move accesses across barriers on the strength of it
            Barriers(subject, self._rules).weaken_aliasing()
        if not (is_changed or self._assume_noalias or self._is_retargeted):
            return self._printed
        return toolchain.verify_module(str(subject.module))

    @cached_property
    def _subject(self) -> Functions:
        if not self._optimize:
            return self._read(self._printed, self.source)
        return self._read(self._optimized_text, Source(f"{self.source.name} (after -O)", self._optimized_text))

    @cached_property
    def _protected_text(self) -> str:
        """What code is generated from. Questions stay about the subject as it was written."""
        barriers = Barriers(self._subject, self._rules)
        with self._subject.module.restoring():
            if not self._optimize:
                protect_volatile_loads(self._subject, self._rules)
            barriers.protect()
            return str(self._subject.module)

    @cached_property
    def _optimized_text(self) -> str:
        printed, source = with_kernels_exported(without_attributes(self._printed, "optnone")), self.source
        if " = alloca " in printed:
            printed = toolchain.transform_module(printed, self.options, "promote", None)
            source = Source(f"{source.name} (without allocas)", printed)
        subject = self._read(printed, source)
        _, self.remarks = rewrite(subject, self._rules)
        Barriers(subject, self._rules).weaken_aliasing()
        protect_volatile_loads(subject, self._rules)
        return toolchain.transform_module(str(subject.module), self.options, "optimize", None)

    @property
    def _place(self) -> Span | None:
        functions = self._subject.functions
        return functions[0].span if len(functions) == 1 else None

    def _read(self, printed: str, source: Source) -> Functions:
        module = read_module(printed)
        locate(module, source)
        for function in module.functions if self._assume_noalias else ():
            mark_noalias(function)
        return Functions(
            module, module.functions, self.processor, self._assume_noalias, toolchain.measure_type, self._argument_names
        )


def verified(name: str, given: Source | bytes) -> tuple[str, str]:
    """The text that LLVM prints, and the triple."""
    try:
        printed, remark = toolchain.read_module(given if isinstance(given, bytes) else for_llvm_22(given), name)
    except LoomlogError as error:
        if error.diagnostic.code != "llvm":
            raise
        # With debug information, LLVM verifies while it parses, and aborts.
        printed, remark = "", "\n".join([error.diagnostic.message.partition(": ")[2], *error.diagnostic.notes])
    if not printed:
        raise _complaint(name, given, remark)
    return printed, remark


def _complaint(name: str, given: Source | bytes, said: str) -> LoomlogError:
    if isinstance(given, Source) and (parsing := re.search(r"<string>:(\d+):(\d+): error: (.*)", said)):
        lines = given.text.split("\n")
        row = min(max(int(parsing[1]) - 2, 0), len(lines) - 1)  # LLVM was given one more line
        start = sum(len(line) + 1 for line in lines[:row]) + min(int(parsing[2]) - 1, len(lines[row]))
        return LoomlogError("syntax", parsing[3], Span(given, start, start + 1))
    cause, *shown = [line.strip() for line in said.splitlines() if line.strip()] or ["it is damaged"]
    shown = [line for line in shown if not line.startswith("LLVM ERROR")][:3]
    places = (_found(given, re.split(r", (?:!|align )| #\d", line)[0]) for line in shown)
    return LoomlogError(
        "invalid", f"{name} is not valid LLVM IR: {cause}", next(filter(None, places), None), notes=shown
    )


def _found(given: Source | bytes, text: str) -> Span | None:
    return None if isinstance(given, bytes) else first_place(given, re.escape(text))


def _calls(module: Module) -> Iterator[Instruction]:
    return (each for function in module.functions for each in function.instructions() if each.callee)


def _unlinkable(module: Module) -> Iterator[LoomlogError]:
    advice = "`--emit asm` and `report` take it as it is"
    if any(isinstance(part, str) and part.startswith("module asm ") for part in module.parts):
        yield LoomlogError("cannot-build", "a code object cannot have inline assembly (`module asm`)", help=advice)
    for call in _calls(module):
        if call.callee == "asm" and not _EMPTY_ASSEMBLY.search(call.texts[0]):
            notes = ["loomlog's LLVM has no assembler"]
            message = "a code object cannot have inline assembly"
            yield LoomlogError("cannot-build", message, call.span, notes=notes, help=advice)
        elif call.callee in module.declarations and not call.callee.startswith(("@llvm.", "@__ocml_", "@__ockl_")):
            message = f"`{call.callee[1:]}` is called but not defined, and loomlog links only ROCm's device libraries"
            yield LoomlogError(
                "cannot-build", message, call.span, help="link its definition in first, with `llvm-link`"
            )
