"""What `check` finds in one input: the rows of `diagnostic`, and for MLIR what is wrong with its graphs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from loomlog.batch import Item
from loomlog.diagnostics import Diagnostic, LoomlogError, Span, did_you_mean
from loomlog.frontend.parts import in_parts
from loomlog.frontend.subject import Language, Subject
from loomlog.inputs import Input, Level, Settings
from loomlog.languages import LANGUAGE_NAMES
from loomlog.questions.codes import COMPILED_HERE, RULES_SKIPPED
from loomlog.questions.relations import Relations, opened_for
from loomlog.questions.rule_files import AboutRules, RuleFile, not_checked
from loomlog.questions.stated import OF_DIAGNOSTICS, OF_REMARKS, Ranked, stated_diagnostics

if TYPE_CHECKING:
    from loomlog.questions.library import Library
    from loomlog.questions.session import Session

_MAY_HAVE_KERNEL = re.compile(r"gpu\.(func|kernel)|dataflow\.thread")  # or parsing it once more is wasted


@dataclass(frozen=True)
class Checks:
    """The user's rules, in `own`, are about the facts of `level`."""

    own: Sequence[RuleFile] = ()
    level: Level | None = None
    graph: str | None = None
    as_written: bool = False
    split: bool = False
    remarks: bool = False

    def is_finding(self, diagnostic: Diagnostic, path: str) -> bool:
        """Whose code was checked says nothing of the input, except of a `.llir`, whose own code is lying beside it."""
        if diagnostic.code == COMPILED_HERE:
            return self.remarks or path.endswith(".llir")
        return diagnostic.code != RULES_SKIPPED

    def _own_for(self, language: Language) -> list[RuleFile]:
        return [file for file in self.own if file.is_for(language)]

    def _skipped(self, *languages: Language) -> list[Diagnostic]:
        if not self.own or any(map(self._own_for, languages)):
            return []
        message = f"none of your rules is for {LANGUAGE_NAMES[languages[0]]}, so only loomlog's own checks ran"
        return [Diagnostic("remark", RULES_SKIPPED, message)]

    def of_item(self, item: Item, settings: Settings) -> list[Diagnostic]:
        """A kernel of a Triton cache has both its levels at hand. A file of rules that is for both sees the code."""
        if not (item.ir_path or item.launch_path):
            return [found for each in item.input(settings).split() for found in self.of(each)]
        if self.level == "ir":
            ir = item.input(settings, "ir")
            return [*self._derived(ir, ir.subject("ir"), self._own_for("llvm")), *self._skipped("llvm")]
        beside = item.input(settings, "ir") if item.ir_path and not self.level else None  # LLVM starts meanwhile
        code = item.input(settings)
        found = self._derived(code, code.subject(), self._own_for("asm"))
        if not beside:
            return [*found, *self._skipped("asm")]
        return [*self._ir_beside(beside), *found, *self._skipped("asm", "llvm")]

    def _ir_beside(self, ir: Input) -> list[Diagnostic]:
        """Triton's LLVM may be later than ours. What runs is the assembly, which is checked all the same."""
        own = [file for file in self._own_for("llvm") if not file.is_for("asm")]
        try:
            return self._derived(ir, ir.subject("ir"), own, with_lanes=False)
        except LoomlogError as error:
            if not error.is_about_input:
                raise
            message = f"LLVM 22 cannot read {ir.name}, so only the machine code beside it is checked"
            notes = [error.diagnostic.message, *(not_checked(ir.name, file) for file in own)]
            return [Diagnostic("remark", "ir-unread", message, notes=notes)]

    def of(self, given: Input) -> Iterator[Diagnostic]:
        given = given.only(self.graph)
        language = "asm" if self.level == "machine" else given.language
        own = self._own_for(language)
        of_ir, of_code = ([], own) if language == "asm" else (own, [])
        try:
            yield from (*given.target_remarks, *self._skipped(language))
            found: list[Diagnostic] = []
            if given.settings.offload:
                yield from self._offloaded(given, own)
                return
            if given.language == "mlir":
                yield from self._graphs(given, of_ir)
            elif given.language == "llvm" or self.level == "ir":
                yield from (found := self._derived(given, given.subject("ir"), of_ir, with_lanes=self.level == "ir"))
            if self.level == "machine" or not (self.level or given.language == "mlir"):
                shown = {*map(str, found)}
                yield from (each for each in self._machine(given, of_code) if str(each) not in shown)
        except LoomlogError as error:
            yield from error.diagnostics

    def of_ir_alone(self, given: Input) -> list[Diagnostic]:
        """Without what its machine code shows better."""
        return self._derived(given, given.subject("ir"), (), with_lanes=False)

    def of_session(self, given: Input, session: "Session") -> list[Diagnostic]:
        """At the session's level, and with all the rules that it has."""
        faults = self._faults_of_graphs(given, None) if session.library.language == "mlir" else []
        relations = Relations(session.subject, session.observed, session.rows)
        return [*faults, *_by_rank(stated_diagnostics(relations, self._asked, self.graph))]

    def _pieces(self, given: Input) -> list[Span]:
        from loomlog.frontend.mlir.pieces import pieces, whole

        if self.split and not given.is_imported:
            return [piece for _, piece in pieces(given.source)]
        return [whole(given.source)]

    def _offloaded(self, given: Input, own: Sequence[RuleFile]) -> Iterator[Diagnostic]:
        given.require("`--offload`", "mlir")
        for piece in self._pieces(given):
            try:
                yield from self._kernels(given, piece, own)
            except LoomlogError as error:
                yield from error.diagnostics

    def _kernels(self, given: Input, piece: Span, own: Sequence[RuleFile]) -> Iterator[Diagnostic]:
        """Their lanes are followed before they are flattened, while they still have a program order."""
        from loomlog.questions.offloaded import graphs_of, launched_as_planned

        unit = given.mlir(piece)
        plans = unit.offloaded(self.graph, flat=False)
        kernels = {name: kernel for plan in plans for name, kernel in plan.kernels.items()}

        def derived(subject: Subject) -> list[Diagnostic]:
            found = replace(self, graph=None)._derived(given, launched_as_planned(subject, plans), own)
            return [each for each in found if each.function is None or each.function in kernels]

        yield from (remark for plan in plans for remark in plan.remarks if self.remarks)
        if self.level != "machine":
            yield from derived(given.launched(given.on_target(graphs_of(plans))))
        yield from (each for error in unit.errors_of_kernels([*kernels.values()]) for each in error.diagnostics)
        yield from unit.notes
        if self.level == "machine" and kernels:
            yield from self._of_own_code(given, derived(given.subject("machine")))

    def _graphs(self, given: Input, own: Sequence[RuleFile]) -> Iterator[Diagnostic]:
        """A function that cannot be lowered still has facts for the user's rules."""
        from loomlog.frontend.mlir.facts.kernels import is_kernel

        for piece in self._pieces(given):
            yield from (faults := self._faults_of_graphs(given, piece))
            if not (own or (not given.is_imported and _MAY_HAVE_KERNEL.search(piece.text))):
                continue
            try:
                subject = given.graphs(piece)
                with_lanes = self.level != "machine" and any(map(is_kernel, subject.functions))
                if own or with_lanes:
                    yield from self._derived(given, given.launched(subject), own, with_lanes=with_lanes)
            except LoomlogError as error:
                yield from (each for each in error.diagnostics if str(each) not in map(str, faults))

    def _faults_of_graphs(self, given: Input, piece: Span | None) -> list[Diagnostic]:
        found = []
        try:
            checked = given.mlir(piece)
            for error in checked.errors(self.graph, as_written=self.as_written):
                found += error.diagnostics
            return [*found, *checked.notes]
        except LoomlogError as error:
            return [*found, *error.diagnostics]

    def _machine(self, given: Input, own: Sequence[RuleFile]) -> Iterator[Diagnostic]:
        """For want of machine code, the lanes of the IR are followed."""
        try:
            subject = given.subject("machine")
        except LoomlogError as error:
            if given.language == "asm" or self.level == "machine" or not error.is_about_input:
                raise
            message = f"{given.name} does not compile for {given.target}, so its machine code is not checked"
            yield Diagnostic("remark", "not-compiled", message, notes=[error.diagnostic.message])
            yield from self._derived(given, given.subject("ir"), ())
        else:
            found = self._derived(given, subject, own)
            yield from found if given.language == "asm" else self._of_own_code(given, found)

    def _of_own_code(self, given: Input, found: Sequence[Diagnostic]) -> Iterator[Diagnostic]:
        """Another compiler's code for the same IR has other registers, spills and waits."""
        note = f"this machine code is loomlog's own, compiled from {given.name} by LLVM 22"
        yield from (
            each if isinstance(each, AboutRules) else replace(each, notes=[*each.notes, note]) for each in found
        )
        is_triton = given.language == "llvm" and given.llvm.is_from_triton
        message = f"the machine code that was checked is loomlog's own, compiled for {given.target} by LLVM 22"
        advice = "Triton's `.amdgcn` or its folder" if is_triton else "your compiler's assembly or code object"
        yield Diagnostic("remark", COMPILED_HERE, message, help=f"to check the code that runs, give {advice}")

    @property
    def _asked(self) -> tuple[str, ...]:
        return OF_DIAGNOSTICS + OF_REMARKS if self.remarks else OF_DIAGNOSTICS

    def _derived(
        self, given: Input, subject: Subject, own: Sequence[RuleFile], *, with_lanes: bool = True
    ) -> list[Diagnostic]:
        """Of the `subject`, which is `given` or is compiled from it."""
        rules, language, names = given.settings.rules, subject.language, set[str]()
        with_lanes |= any(file.mentions("first_address") for file in own)
        program = language if with_lanes else f"{language}_without_lanes"

        def stated(library: "Library | None") -> list[Diagnostic]:
            found: list[Ranked] = []
            for part in [subject] if library else in_parts(subject):
                with opened_for(self._asked, OF_DIAGNOSTICS + OF_REMARKS, part, rules, library, program) as relations:
                    if self.graph is not None:
                        names.update(str(name) for _, name in relations.rows("function"))
                    found += stated_diagnostics(relations, self._asked, self.graph)
            return _by_rank(found)

        if own:
            from loomlog.questions.isolation import despite_faults
            from loomlog.questions.library import library_for

            library_of = partial(library_for, language, rules, program=program)
            found = despite_faults(stated, library_of, own, given.name)
        else:
            found = stated(None)
        wanted = self.graph and self.graph.removeprefix("@")
        is_as_written = given.language == language != "mlir"  # code that was compiled here may have inlined it
        if wanted is not None and wanted not in names and is_as_written:
            raise LoomlogError("no-graph", f"there is no function `{wanted}`", help=did_you_mean(wanted, names))
        return found


def _by_rank(found: Iterable[Ranked]) -> list[Diagnostic]:
    return [each.diagnostic for each in sorted(found, key=lambda each: (each.rank is not None, -(each.rank or 0)))]
