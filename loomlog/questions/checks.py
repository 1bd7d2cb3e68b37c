"""What `check` finds in one input: the rows of `diagnostic`, and for MLIR what is wrong with its graphs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loomlog.batch import Item
from loomlog.diagnostics import Diagnostic, LoomlogError, did_you_mean
from loomlog.frontend.parts import in_parts
from loomlog.frontend.subject import Subject
from loomlog.inputs import Input, Level, Settings
from loomlog.questions.relations import opened_for
from loomlog.questions.rule_files import RuleFile
from loomlog.questions.stated import Ranked, stated_diagnostics

_COMPILED_HERE = "compiled-here"
_MAY_HAVE_KERNEL = re.compile(r"gpu\.(func|kernel)|dataflow\.thread")  # or parsing it once more is wasted
_RELATIONS = ("diagnostic", "diagnostic_label", "diagnostic_help")
_OF_REMARKS = ("diagnostic_remark", "remark_label", "remark_note", "remark_help")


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
        return diagnostic.code != _COMPILED_HERE or self.remarks or path.endswith(".llir")

    def of_item(self, item: Item, settings: Settings) -> list[Diagnostic]:
        """A kernel of a Triton cache has both its levels at hand."""
        if not (item.ir_path or item.launch_path):
            return [found for each in item.input(settings).split() for found in self.of(each)]
        if self.level == "ir":
            return list(self._derived(item.subject(settings, "ir"), settings, self.own))
        ir = item.input(settings, "ir") if item.ir_path and not self.level else None  # LLVM starts meanwhile
        found = list(self._derived(item.subject(settings), settings, self.own))
        return [*self._ir_beside(ir), *found] if ir else found

    def _ir_beside(self, ir: Input) -> list[Diagnostic]:
        """Triton's LLVM may be later than ours. What runs is the assembly, which is checked all the same."""
        try:
            return list(self._derived(ir.subject("ir"), ir.settings, (), with_lanes=False))
        except LoomlogError as error:
            if not error.is_about_input:
                raise
            message = f"LLVM 22 cannot read {ir.name}, so only the machine code beside it is checked"
            return [Diagnostic("remark", "ir-unread", message, notes=[error.diagnostic.message])]

    def of(self, given: Input) -> Iterator[Diagnostic]:
        own = {self.level or ("machine" if given.language == "asm" else "ir"): self.own}
        try:
            yield from given.target_remarks
            if given.language == "mlir":
                yield from self._graphs(given, own.get("ir", ()))
            elif given.language == "llvm" or self.level == "ir":
                subject, with_lanes = given.subject("ir"), self.level == "ir"
                yield from self._derived(subject, given.settings, own.get("ir", ()), with_lanes=with_lanes)
            if self.level == "machine" or not (self.level or given.language == "mlir"):
                yield from self._machine(given, own.get("machine", ()))
        except LoomlogError as error:
            yield error.diagnostic

    def _graphs(self, given: Input, own: Sequence[RuleFile]) -> Iterator[Diagnostic]:
        from loomlog.frontend.mlir.facts.kernels import is_kernel
        from loomlog.frontend.mlir.pieces import pieces, whole

        for _, piece in pieces(given.source) if self.split else [("", whole(given.source))]:
            try:
                checked = given.mlir(piece)
                yield from (error.diagnostic for error in checked.errors(self.graph, as_written=self.as_written))
                yield from checked.notes
                if own or _MAY_HAVE_KERNEL.search(piece.text):
                    subject = given.graphs(piece)
                    with_lanes = self.level != "machine" and any(map(is_kernel, subject.functions))
                    if own or with_lanes:
                        yield from self._derived(given.launched(subject), given.settings, own, with_lanes=with_lanes)
            except LoomlogError as error:
                yield error.diagnostic

    def _machine(self, given: Input, own: Sequence[RuleFile]) -> Iterator[Diagnostic]:
        try:
            subject = given.subject("machine")
        except LoomlogError as error:
            if given.language == "asm" or self.level == "machine" or not error.is_about_input:
                raise
            message = f"{given.name} does not compile for {given.target}, so its machine code is not checked"
            yield Diagnostic("remark", "not-compiled", message, notes=[error.diagnostic.message])
            yield from self._lanes_of_ir(given)
        else:
            found = self._derived(subject, given.settings, own, is_written=given.language == "asm")
            yield from found if given.language == "asm" else self._of_own_code(given, found)

    def _lanes_of_ir(self, given: Input) -> list[Diagnostic]:
        """What the IR has to say only for want of machine code."""
        subject = given.subject("ir")
        shown = list(self._derived(subject, given.settings, (), with_lanes=False))
        return [each for each in self._derived(subject, given.settings, ()) if each not in shown]

    def _of_own_code(self, given: Input, found: Iterator[Diagnostic]) -> Iterator[Diagnostic]:
        """Another compiler's code for the same IR has other registers, spills and waits."""
        note = f"this machine code is loomlog's own, compiled from {given.name} by LLVM 22"
        yield from (replace(each, notes=[*each.notes, note]) for each in found)
        is_triton = given.language == "llvm" and given.llvm.is_from_triton
        message = f"the machine code that was checked is loomlog's own, compiled for {given.target} by LLVM 22"
        advice = "Triton's `.amdgcn` or its folder" if is_triton else "your compiler's assembly or code object"
        yield Diagnostic("remark", _COMPILED_HERE, message, help=f"to check the code that runs, give {advice}")

    def _derived(
        self,
        subject: Subject,
        settings: Settings,
        own: Sequence[RuleFile],
        *,
        is_written: bool = True,
        with_lanes: bool = True,
    ) -> Iterator[Diagnostic]:
        """`is_written` is false for code that was compiled here, which may have lost a function by inlining."""
        asked = _RELATIONS + _OF_REMARKS if self.remarks else _RELATIONS
        with_lanes |= any("first_address" in file.source.text for file in own)
        program = subject.language if with_lanes else f"{subject.language}_without_lanes"
        found: list[Ranked] = []
        names: set[str] = set()
        for part in [subject] if own else in_parts(subject):
            with opened_for(asked, _RELATIONS + _OF_REMARKS, part, settings.rules, own, program) as relations:
                names.update(str(name) for _, name in (relations.rows("function") if self.graph is not None else ()))
                found += stated_diagnostics(relations, asked, self.graph)
        wanted = self.graph and self.graph.removeprefix("@")
        if wanted is not None and wanted not in names and subject.language != "mlir" and is_written:
            raise LoomlogError("no-graph", f"there is no function `{wanted}`", help=did_you_mean(wanted, names))
        for _, diagnostic in sorted(found, key=lambda each: (each.rank is not None, -(each.rank or 0))):
            yield diagnostic
