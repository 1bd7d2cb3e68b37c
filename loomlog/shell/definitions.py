"""The typed rules as text again: for a file, and for an input that has been edited."""

import os
import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path

from loomlog.datalog.language.lexer import scan, string_value
from loomlog.datalog.printer import quoted
from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.questions.session import Session
from loomlog.questions.typed_rules import includes

_LINE = re.compile(r'(?:(?<=@)|^"?)(?P<line>[0-9]+)(?=(?::[0-9]+)?(?:#[0-9]+)?"?$)')


def _edited(definition: Source, edits: Mapping[Span, str]) -> str:
    text = definition.text
    for span in sorted(edits, key=lambda span: -span.start):
        text = text[: span.start] + edits[span] + text[span.end :]
    return text


def inclusion_of(path: str) -> str:
    return f".include {quoted(path)}"


def as_file(session: Session, path: Path) -> str:
    """For `--rules`. A part of the input gets its full name, so that it never stands for one of another kind."""

    def written(definition: Source) -> str:
        if includes(definition):
            return inclusion_of(os.path.relpath(string_value([*scan(definition)][1]), path.parent))
        return _edited(definition, {span: quoted(part.name) for span, part in session.references(definition).items()})

    typed = session.typed
    texts: Iterable[str] = (*(each.text for each in typed.declarations.values()), *map(written, typed.definitions))
    return "".join(f"{text}\n" for text in texts)


def followed(definition: Source, old: Session, new: Session) -> str:
    """With each line number moved to where that line is now. It raises if the line has changed or is gone."""
    edits = {}
    for span, part in old.references(definition).items():
        if (found := _LINE.search(span.text)) and part.span:
            lines = _moved_lines(part.span.source, _source_of(new))
            if (line := lines.get(int(found["line"]))) is None:
                message = f"`{span.text}` was `{part}`, whose line has changed or is gone"
                raise LoomlogError("question", message, span, help="type the rule again, for the op that you mean now")
            edits[span] = f"{span.text[: found.start('line')]}{line}{span.text[found.end() :]}"
    return _edited(definition, edits)


def _source_of(session: Session) -> Source | None:
    spans = (session.subject.span(node) for node in session.observed.nodes)
    return next((span.source for span in spans if span), None)


@lru_cache(maxsize=1)
def _moved_lines(old: Source, new: Source | None) -> dict[int, int]:
    blocks = SequenceMatcher(None, old.text.split("\n"), new.text.split("\n") if new else []).get_matching_blocks()
    return {before + at: after + at for before, after, size in blocks for at in range(1, size + 1)}
