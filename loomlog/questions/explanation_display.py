"""An explanation, for people and as JSON."""

import io
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import starmap
from pathlib import Path

from rich.console import Console
from rich.text import Text

from loomlog.diagnostics import Diagnostic, Label, Span, counted
from loomlog.questions.causes import Cause
from loomlog.questions.display import LEAST_WIDTH, excerpt_of, line_of
from loomlog.questions.explanation import Explanation, Step
from loomlog.render import plain, render

_STYLES = {"missing": "yellow", "false": "bold red", "attempt": "italic", "folded": "italic", "given": "green"}
_PREFIXES = {"absent": "!", "missing": "no ", "false": "fails: "}
_INTERNAL_PREFIXES = {"missing": "not so: ", "false": "but "}
_MOST_CAUSES = 4


def explanation_as_json(explanation: Explanation) -> str:
    def place(span: Span) -> dict[str, object]:
        return {"file": span.source.name, "line": span.position[0], "text": line_of(span)}

    def stated(cause: Cause) -> dict[str, object]:
        places = [{**place(label.span), "label": label.text} for label in cause.labels]
        words = {"kind": cause.kind, "text": cause.text, "consequence": cause.consequence, "help": cause.help}
        return {**words, "places": places}

    def described(step: Step) -> dict[str, object]:
        optional = {
            "rule": step.rule,
            "source": step.source and place(step.source),
            "meaning": step.meaning,
            "cut": step.is_cut,
            "repeat": step.is_repeat,
            "internal": step.is_internal,
        }
        present = {key: value for key, value in optional.items() if value}
        return {"kind": step.kind, "text": step.text, **present, "steps": list(map(described, step.steps))}

    top = {"holds": explanation.holds, "because": explanation.because, "matches": explanation.matches}
    causes = {"causes": list(map(stated, explanation.causes)), "help": explanation.help}
    return json.dumps({**top, **causes, "step": described(explanation.step)}, indent=2) + "\n"


def explanation_as_text(explanation: Explanation) -> str:
    console = Console(file=(text := io.StringIO()), width=80, color_system=None, force_jupyter=False)
    show_explanation(console, explanation, "pass `full=True`")
    return text.getvalue()


def show_explanation(console: Console, explanation: Explanation, how_to_see_all: str) -> None:
    console.print(Text("\n").join(explanation_lines(explanation, console.width, how_to_see_all)), soft_wrap=True)


def explanation_lines(explanation: Explanation, width: int, how_to_see_all: str) -> list[Text]:
    step, holds, causes = explanation.step, explanation.holds, explanation.causes
    shown, has_tree = causes if explanation.is_full else causes[:_MOST_CAUSES], explanation.is_full or not causes

    def paragraph(text: str | None, style: str = "") -> Iterator[Text]:
        return (Text(line, style) for line in _wrapped(plain(text or ""), width))

    notes = [f"This is the first of {explanation.matches:,} facts that match."] * (explanation.matches > 1)
    notes += [f"To see {counted(len(causes) - len(shown), 'more cause')}, {how_to_see_all}."] * (causes != shown)
    notes += [f"A step with `...` has reasons too: ask about it, or {how_to_see_all}."] * (has_tree and _has_cut(step))
    lines = [*paragraph(f"{step.text} {'holds' if holds else 'does not hold'}", "bold")]
    lines += _cause_lines(shown)
    if not causes:
        lines += paragraph(step.meaning if holds else f"because {explanation.because}" * bool(step.steps))
    if has_tree:
        lines += [Text(), *_lines(width, step, "", "", set())]
    lines += [*[Text()] * bool(notes), *(line for note in notes for line in paragraph(note, "dim"))]
    return lines


def _cause_lines(causes: Sequence[Cause]) -> Iterator[Text]:
    """As in a diagnostic, no sentence is wrapped, so that a script can look for it."""
    labels: dict[Span, str] = {}
    for cause in causes:
        yield Text(plain(f"{'because' if cause is causes[0] else 'and'} {cause.text}"))
        if cause.consequence:
            yield Text(plain(f"  so {cause.consequence}"))
        for span, text in cause.labels:
            known = labels.get(span, "")
            labels[span] = known if text in known else f"{known}; {text}".removeprefix("; ")
    _headline, *source = render(Diagnostic("remark", "question", "", list(starmap(Label, labels.items())))).split("\n")
    yield from source
    for advice in dict.fromkeys(cause.help for cause in causes if cause.help):
        yield Text.assemble(("help", "bold cyan"), f": {plain(advice)}")


def _wrapped(text: str, room: int) -> list[str]:
    """Not inside a symbol. The text is plain, so it has no NUL of its own."""
    joined = re.sub(r'"[^"]*"', lambda symbol: symbol[0].replace(" ", "\0"), text)
    return [line.replace("\0", " ") for line in textwrap.wrap(joined, room, break_on_hyphens=False)]


def _has_cut(step: Step) -> bool:
    return step.is_cut or any(map(_has_cut, step.steps))


def _lines(width: int, step: Step, lead: str, indent: str, quoted: set[str]) -> Iterator[Text]:
    source = step.source and f"{Path(step.source.source.name).name}:{step.source.position[0]}"
    place, below = plain(step.rule or source or ""), indent + ("│ " if step.steps else "  ")
    prefix = (_INTERNAL_PREFIXES if step.is_internal else _PREFIXES).get(step.kind, "")
    text = prefix + plain(step.text) + " ..." * step.is_cut + " (as elsewhere)" * step.is_repeat
    room = max(LEAST_WIDTH, width - len(below))
    first, *others = _wrapped(text, room)
    lines = [(lead, first), *((below, part) for part in others)]
    if place and len("".join(lines[-1])) + 2 + len(place) > width:
        lines.append((below, ""))
    for number, (start, part) in enumerate(lines, 1):
        end = place.rjust(width - len(start + part)) if number == len(lines) and place else ""
        yield Text.assemble((start, "dim"), (part, _STYLES.get(step.kind, "")), (end, "dim"))
    if step.source and source and (excerpt := excerpt_of(step.source, LEAST_WIDTH * 2)) + source not in quoted:
        quoted.add(excerpt + source)
        margin = f"{below}{step.source.position[0]} | "
        yield Text.assemble((margin, "dim"), (excerpt_of(step.source, len(below) + room - len(margin)), "cyan"))
    for each in step.steps:
        is_last = each is step.steps[-1]
        yield from _lines(
            width, each, indent + ("└ " if is_last else "├ "), indent + ("  " if is_last else "│ "), quoted
        )
