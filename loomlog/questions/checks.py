"""What `check` finds in one input: the rows of `diagnostic`, and for MLIR what is wrong with its graphs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from loomlog.diagnostics import Diagnostic, Label, LoomlogError, Source, Span
from loomlog.frontend.subject import Subject
from loomlog.inputs import Input, Level, Settings


@dataclass(frozen=True)
class Checks:
    """The user's rules, in `own`, are about the facts of `level`."""

    settings: Settings
    own: Sequence[Path] = ()
    level: Level | None = None
    graph: str | None = None
    as_written: bool = False
    split: bool = False

    def of(self, file: str) -> Iterator[Diagnostic]:
        try:
            opened = Input(file, self.settings)
            yield from self._graphs(opened.source) if opened.language == "mlir" else self._kernels(opened)
        except LoomlogError as error:
            yield error.diagnostic

    def _graphs(self, source: Source) -> Iterator[Diagnostic]:
        from loomlog.frontend.mlir.pieces import pieces, whole
        from loomlog.pipeline import Unit

        def unit(piece: Span) -> Unit:
            return Unit(piece, self.settings.rules, self.settings.assume_noalias, self.settings.optimize)

        for _, piece in pieces(source) if self.split else [("", whole(source))]:
            try:
                checked = unit(piece)
                yield from (error.diagnostic for error in checked.errors(self.graph, as_written=self.as_written))
                yield from (*checked.notes, *checked.remarks)
                yield from self._derived(unit(piece).subject(), self.own) if self.own else ()
            except LoomlogError as error:
                yield error.diagnostic

    def _kernels(self, opened: Input) -> Iterator[Diagnostic]:
        is_about_machine = opened.language == "llvm" and self.level == "machine"
        yield from self._derived(opened.subject(), () if is_about_machine else self.own)
        if opened.language != "llvm":
            return
        try:
            machine = opened.subject("machine")
        except LoomlogError as error:
            if is_about_machine:
                raise
            message = "its machine code is not checked, as it does not compile"
            yield Diagnostic("remark", "not-compiled", message, notes=[str(error.diagnostic)])
        else:
            yield from self._derived(machine, self.own if is_about_machine else ())

    def _derived(self, subject: Subject, own: Sequence[Path]) -> Iterator[Diagnostic]:
        from loomlog.questions.session import Session

        session = Session(subject, self.settings.rules, own)
        if not (found := session.rows("diagnostic")):
            return
        labels = defaultdict(list)
        advice = {(code, op): text for code, op, text in sorted(session.rows("diagnostic_help"))}
        for code, op, other, text in sorted(session.rows("diagnostic_label")):
            if (node := session.names.node(other)) and node.span:
                labels[code, op].append(Label(node.span, text))
        for severity, code, op, message in sorted(found, key=lambda row: (row[2], row)):
            if severity not in ("error", "warning", "remark"):
                hint = 'write "error", "warning" or "remark"'
                raise LoomlogError("rules", f"a rule gives `{code}` the severity {severity!r}", help=hint)
            node = session.names.node(op)
            places = [Label(node.span), *labels[code, op]] if node and node.span else []
            notes = [f"it comes from {node.origin}"] if node and node.origin else []
            if self.graph is None or session.names.function(op) == f"@{self.graph.removeprefix('@')}":
                yield Diagnostic(severity, code, message, places, notes, advice.get((code, op)))
