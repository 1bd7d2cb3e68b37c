"""The codes that `check` can give, and the user's choice among them."""

from typing import NamedTuple

from loomlog.diagnostics import Diagnostic
from loomlog.questions import descriptions

COMPILED_HERE, RULES_SKIPPED = "compiled-here", "rules-skipped"

ON_REQUEST = frozenset(descriptions.ON_REQUEST)  # by `--remarks`
ABOUT_READING = frozenset(descriptions.ABOUT_READING)
MISTAKES = frozenset(descriptions.MISTAKES)
REFUSALS = frozenset(descriptions.REFUSALS)
BUNDLED_CODES = frozenset(descriptions.DESCRIPTIONS)


def is_refusal(diagnostic: Diagnostic) -> bool:
    """Its input, or a part of that, was not checked."""
    return diagnostic.severity == "error" and diagnostic.code in REFUSALS


class Selection(NamedTuple):
    """With no code `selected`, all are."""

    selected: frozenset[str] = frozenset()
    ignored: frozenset[str] = frozenset()

    def keeps(self, diagnostic: Diagnostic) -> bool:
        """A refusal need not be selected: a run that has checked nothing must not pass."""
        return diagnostic.code not in self.ignored if is_refusal(diagnostic) else self.includes(diagnostic.code)

    def includes(self, code: str) -> bool:
        return (not self.selected or code in self.selected) and code not in self.ignored

    def mentions(self, diagnostic: Diagnostic) -> bool:
        """It is not kept, but may be why the selected checks found nothing."""
        return diagnostic.code in MISTAKES | ABOUT_READING and diagnostic.code not in self.ignored
