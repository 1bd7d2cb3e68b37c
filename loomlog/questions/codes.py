"""The codes that `check` can give, and the user's choice among them."""

from typing import NamedTuple

from loomlog.diagnostics import Diagnostic

COMPILED_HERE, RULES_SKIPPED = "compiled-here", "rules-skipped"


def _codes(words: str) -> frozenset[str]:
    return frozenset(words.split())


FAULTS = _codes("""race lds-race unwaited-barrier race-unchecked rate-clash not-finalized noalias out-of-range
    repeated-store volatile-without-memory missing-wait wait-unchecked unknown-instruction spill""")
ON_REQUEST = _codes("needless-wait barrier-wait bank-conflict uncoalesced")  # by `--remarks`
ABOUT_READING = _codes(f"{COMPILED_HERE} {RULES_SKIPPED} host-code renamed not-compiled ir-unread not-expanded")
MISTAKES = _codes("datalog-singleton datalog-symbol datalog-label datalog-ignored datalog-empty")
REFUSALS = _codes("""file language mlir-syntax mlir-invalid older-syntax syntax invalid assembler code-object tool
    unsupported index-width no-graph cannot-lower not-sequential cannot-build link llvm target limit system worker
    internal question rules facts souffle datalog-syntax datalog-preprocessor datalog-name datalog-type
    datalog-grounding datalog-stratification datalog-unsupported datalog-fault""")
BUNDLED_CODES = FAULTS | ON_REQUEST | ABOUT_READING | MISTAKES | REFUSALS


class Selection(NamedTuple):
    """With no code `selected`, all are."""

    selected: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()

    def keeps(self, diagnostic: Diagnostic) -> bool:
        """A refusal need not be selected: a run that has checked nothing must not pass."""
        is_refusal = diagnostic.severity == "error" and diagnostic.code in REFUSALS
        is_selected = not self.selected or diagnostic.code in self.selected or is_refusal
        return is_selected and diagnostic.code not in self.ignored

    def mentions(self, diagnostic: Diagnostic) -> bool:
        """It is not kept, but may be why the selected checks found nothing."""
        return diagnostic.code in MISTAKES | ABOUT_READING and diagnostic.code not in self.ignored
