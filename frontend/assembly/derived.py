"""Plain assembly that stands for another text, whose places are the ones to show."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from loomlog.diagnostics import Label, LoomlogError, Source, Span
from loomlog.frontend.assembly.listing import Listing
from loomlog.frontend.assembly.parser import parse


class Line(NamedTuple):
    text: str
    place: Span


def parse_derived(original: Source, lines: Sequence[Line], *, is_expanded: bool = False) -> Listing:
    derived = Source(original.name, "\n".join(line.text for line in lines))

    def place(span: Span) -> Span:
        return lines[span.position[0] - 1].place

    try:
        listing = parse(derived)
    except LoomlogError as error:
        labels = [Label(place(span), text) for span, text in error.diagnostic.labels]
        raise LoomlogError.of(replace(error.diagnostic, labels=labels)) from None
    listing.source = original
    for function in listing.functions:
        function.span = place(function.span)
        for block in function.blocks:
            block.span = place(block.span)
            for instruction in block.instructions:
                instruction.span, instruction.is_expanded = place(instruction.span), is_expanded
    return listing
