"""The lines of source that a kernel comes from. A page is for sharing, so it gets no more of a file than these."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from loomlog.diagnostics import Frame
from loomlog.files.sources import find_source

_CONTEXT = 2  # lines before and after
_LONGEST_GAP = 24  # more lines than this without code are taken to be those of other functions
_LONGEST_LINE = 400


class Line(NamedTuple):
    number: int
    text: str
    place: int | None  # its position among the kernel's places, if it has code


class Excerpt(NamedTuple):
    """Of a file that is not found, the lines that have code, with no text."""

    name: str
    is_found: bool
    lines: list[Line]


def excerpts_of(places: Iterable[tuple[int, Frame]], beside: str) -> list[Excerpt]:
    files: dict[tuple[str, str], dict[Frame, int]] = {}
    for position, frame in places:
        files.setdefault((frame.folder, frame.file), {})[frame] = position
    return [_excerpt(name, frames, beside) for (_, name), frames in files.items()]


def _excerpt(name: str, frames: Mapping[Frame, int], beside: str) -> Excerpt:
    """A file that does not fit one of the `frames` is not the one that was compiled."""
    places = dict(sorted((frame.line, position) for frame, position in frames.items()))
    source, *others = {find_source(frame, beside) for frame in frames}
    if others or not source:
        return Excerpt(name, False, [Line(number, "", position) for number, position in places.items()])
    texts = source.text.removesuffix("\n").split("\n")
    numbers = sorted({number for number in _spanned(places) if 0 < number <= len(texts)})
    lines = [Line(each, _cut(texts[each - 1]), places.get(each)) for each in numbers]
    written = [at for at, line in enumerate(lines) if line.text or line.place is not None]
    return Excerpt(name, True, lines[written[0] : written[-1] + 1])


def _spanned(numbers: Iterable[int]) -> Iterator[int]:
    previous = None
    for number in numbers:
        is_near = previous is not None and number - previous - 1 <= _LONGEST_GAP
        yield from range(previous if previous and is_near else number - _CONTEXT, number + _CONTEXT + 1)
        previous = number


def _cut(text: str) -> str:
    return text.rstrip() if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}..."
