"""One file as several independent inputs, as in MLIR's own tests."""

import re
from collections.abc import Iterator

from loomlog.diagnostics import Source, Span

_MARKER = re.compile(r"^[ \t]*(// -----[ \t]*|//--- \S.*)$", re.MULTILINE)


def whole(source: Source) -> Span:
    return Span(source, 0, len(source.text))


def is_blank(piece: Span) -> bool:
    return not re.sub("//.*", "", piece.text).strip()


def pieces(source: Source) -> Iterator[tuple[str, Span]]:
    """Each piece, after the marker line before it, which the first lacks."""
    marker, start = "", 0
    for found in _MARKER.finditer(source.text):
        yield marker, Span(source, start, found.start())
        marker, start = f"{found[1].rstrip()}\n", found.end()
    yield marker, Span(source, start, len(source.text))
