"""What the API gives back. Each has a short `repr`, and HTML for a notebook."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import TYPE_CHECKING, Any

from loomlog.diagnostics import Diagnostic, counted
from loomlog.questions import explanation

if TYPE_CHECKING:
    from loomlog.backend.fabric.profile.results import LoopProfile

_MOST_IN_REPR = 20
_MOST_IN_WARNING = 3


class Answers(list[dict[str, Any]]):
    """A list with a dictionary for each answer, whose keys are the `variables`.

    `errors` has, by file, why an input of `loomlog.query` gave no answers. `remarks` are about the goal and the target.
    """

    def __init__(
        self,
        rows: Iterable[dict[str, Any]] = (),
        variables: Sequence[str] = (),
        remarks: Sequence[Diagnostic] = (),
        errors: Mapping[str, Diagnostic] | None = None,
    ) -> None:
        super().__init__(rows)
        self.variables, self.remarks, self.errors = list(variables), Diagnostics(remarks), dict(errors or {})

    def __repr__(self) -> str:
        return _listed(list(map(repr, self[:_MOST_IN_REPR])), len(self))

    def _repr_html_(self) -> str:
        from loomlog.api.notebook import answers_as_html

        return answers_as_html(self, self.variables, list(starmap(failure_of, self.errors.items())))


class Diagnostics(list[Diagnostic]):
    def __repr__(self) -> str:
        return _listed([f"<{each}>" for each in self[:_MOST_IN_REPR]], len(self))

    def _repr_html_(self) -> str:
        from loomlog.api.notebook import diagnostics_as_html

        return diagnostics_as_html(self)


class Explanation(explanation.Explanation):
    """`str` gives what `loomlog why` prints."""

    def __str__(self) -> str:
        from loomlog.questions.explanation_display import explanation_as_text

        return explanation_as_text(self)

    def __repr__(self) -> str:
        verdict = "holds" if self.holds else "does not hold" + f", because {self.because}" * bool(self.because)
        return f"<Explanation: {self.step.text} {verdict}>"

    def _repr_html_(self) -> str:
        from loomlog.api.notebook import explanation_as_html

        return explanation_as_html(self)


@dataclass(frozen=True)
class Run:
    """`memrefs` has the final contents of each array argument, by its position. `cycles` is None on the CPU.

    `fifo_slots` is the sum of the depths of the queues, or None if they are unbounded. `loops` needs `profile`, and
    `sized`, the text of the graph with its depths, needs `size_fifos`. `launches` and the sum of their `work_items`
    need `offload`.
    """

    results: list[Any]
    memrefs: dict[int, Any]
    cycles: int | None
    warnings: list[Diagnostic]
    fifo_slots: int | None = None
    loops: "list[LoopProfile] | None" = None
    sized: str | None = None
    launches: int | None = None
    work_items: int | None = None


def _warn(message: str, stacklevel: int) -> None:
    """`warnings.warn` would keep every message for ever, so as not to repeat it."""
    frame = sys._getframe(stacklevel)
    warnings.warn_explicit(
        message, RuntimeWarning, frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__")
    )


def warn_of(diagnostics: Iterable[Diagnostic], stacklevel: int) -> None:
    """`stacklevel` is as the caller would give it to `warnings.warn`."""
    for each in (each for each in diagnostics if each.severity == "warning"):
        _warn(f"{each}" + f"; {each.help}" * bool(each.help), stacklevel + 1)


def warn_about(answers: Answers) -> None:
    """Of what makes the answers other than they seem. The warnings point at the caller's caller."""
    warn_of(answers.remarks, stacklevel=3)
    if errors := list(answers.errors.items()):
        listed = [f"  {failure_of(*each)}" for each in errors[:_MOST_IN_WARNING]]
        more = [f"  and {len(errors) - len(listed):,} more"] * (len(errors) > len(listed))
        heading = f"{counted(len(errors), 'file')} could not be asked; see `errors` of the answers"
        _warn("\n".join([heading, *listed, *more]), 3)


def failure_of(file: str, error: Diagnostic) -> str:
    """It names the file once. An error in the goal does not name it."""
    return str(error) if file in str(error) else f"{file}: {error}"


def _listed(shown: list[str], total: int) -> str:
    more = [f"... and {total - len(shown):,} more"] * (total > len(shown))
    return "[" + ",\n ".join([*shown, *more]) + "]"
