"""Which processor has the instructions of a text that names none."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from loomlog.diagnostics import Label, Span
from loomlog.frontend.assembly import assembler, tools
from loomlog.frontend.assembly.listing import Listing

# One for each set of instructions, in the order of preference. Later RDNA also takes the earlier spellings.
CANDIDATES = (
    *("gfx942", "gfx950", "gfx90a", "gfx908", "gfx906", "gfx900"),
    *("gfx1030", "gfx1010", "gfx1100", "gfx1150", "gfx1201", "gfx803"),
)

_LIMITS = tools.Limits(printed_bytes=64 << 20, memory_bytes=1 << 30, seconds=60)
_NUMBER = re.compile(r"(?<![a-z_]{2})[0-9][0-9a-fx]*")
_ENCODING = re.compile(r"(\w+).*; encoding: \[0x(..),0x(..),0x(..),0x(..)")
_MOST_OF_ONE_OPCODE = 8


class Fit(NamedTuple):
    processor: str | None
    objection: Label | None  # what the preferred one did not take


def candidates(first: str | None) -> list[str]:
    return list(dict.fromkeys([first, *CANDIDATES] if first else CANDIDATES))


def fitting(program: str, listing: Listing, first: str | None, first_words: Mapping[str, int]) -> Fit:
    """The one with the fewest errors among those that have every opcode: a fragment's operands may be careless.

    `first` need only have the opcodes. `first_words` tells how instructions are encoded, where that is known.
    """
    samples, ordered = _samples(listing), candidates(first)
    faults: dict[str, list[Label]] = {}  # of those that have every opcode
    objection = None
    for processor in ordered:
        for assembled in assembler.attempts(program, processor, "\n".join(samples), _LIMITS, ["-show-encoding"]):
            found = _faults(assembled, samples, first_words)
            if assembled.printed.status in (0, 1) and not any(each.is_lacked_instruction for each in assembled.errors):
                faults[processor] = min(faults.get(processor, found), found, key=len)
            if processor == ordered[0] and found:
                objection = Label(found[0].span, f"for {processor}: {found[0].text}")
        if processor in faults and (not faults[processor] or processor == first):
            break
    best = min(faults, key=lambda each: len(faults[each]), default=None)
    return Fit(best, None if best == ordered[0] else objection)


def _faults(assembled: assembler.Assembled, samples: Mapping[str, Span], first_words: Mapping[str, int]) -> list[Label]:
    """Missing instructions come first."""
    errors = sorted(assembled.errors, key=lambda error: not error.is_lacked_instruction)
    lines = dict(enumerate(samples, 1))
    refused = {lines.get(error.places[0].line if error.places else 1): error.message for error in reversed(errors)}
    faults = [Label(samples[text], message) for text, message in reversed(refused.items()) if text]
    taken = (text for text in samples if text not in refused)
    for text, (opcode, *bytes) in zip(taken, _ENCODING.findall(assembled.printed.output), strict=False):
        is_same = first_words.get(text) == int("".join(reversed(bytes)), 16) and opcode.startswith(text.split()[0])
        faults += [Label(samples[text], "it is encoded or spelled otherwise")] * (text in first_words and not is_same)
    return faults


def _samples(listing: Listing) -> dict[str, Span]:
    """A few instructions of each opcode, which differ in more than their numbers."""
    shapes: dict[str, set[str]] = {}
    samples: dict[str, Span] = {}
    for function in listing.functions:
        for each in (each for block in function.blocks for each in block.instructions if each.opcode[0] != "."):
            seen = shapes.setdefault(each.opcode, set())
            operands = "0" if "branch" in each.opcode else each.operands.strip()  # its label is not there
            if len(seen) < _MOST_OF_ONE_OPCODE and (shape := _NUMBER.sub("", operands)) not in seen:
                seen.add(shape)
                samples.setdefault(f"{each.opcode} {operands}".rstrip(), each.span)
    return samples
