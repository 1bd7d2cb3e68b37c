"""Runs `llvm-mc`, and reads its errors."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loomlog.frontend.assembly import tools

NAME = "llvm-mc"

_MESSAGE = re.compile(r"^(?:(.*?):([0-9]+):(?:([0-9]+):)? |.*?)(error|note|ERROR): (.*)(?:\n(.*)\n[ \t~]*\^)?", re.M)
_LACKED = ("instruction not supported on this GPU", "invalid instruction")
_UNKNOWN_PROCESSOR = "is not a recognized processor"
# What a text cannot say of itself: each feature, the processors that have the choice, and the errors that suggest it.
_MODES = (
    ("+wavefrontsize64", ("gfx1",), re.compile(r"wave|mode|vcc|s\[")),
    ("+real-true16", ("gfx11", "gfx12"), re.compile("[bfiu]16")),
    ("-real-true16", ("gfx11", "gfx12"), re.compile("[bfiu]16")),
    ("-xnack", ("gfx",), re.compile("xnack")),
)


class Place(NamedTuple):
    file: str
    line: int
    column: int


class Error(NamedTuple):
    message: str
    places: list[Place]  # its own, and then those of the macros that it is in, from the inside out
    text: str = ""  # the line, as expanded

    @property
    def is_lacked_instruction(self) -> bool:
        return self.message.startswith(_LACKED)


class Assembled(NamedTuple):
    printed: tools.Printed
    errors: list[Error]

    @property
    def badness(self) -> tuple[bool, int]:
        """One that was stopped had more errors than it could print."""
        return self.printed.status < 0, len(self.errors)


def attempts(
    program: str, processor: str, text: str, limits: tools.Limits, flags: Sequence[str] = (), folder: str | None = None
) -> Iterator[Assembled]:
    """One for each mode of the processor that the text may be meant for, until one has no errors."""

    def assembled(features: list[str]) -> Assembled:
        command = [program, "-triple=amdgcn-amd-amdhsa", f"-mcpu={processor}", "--no-warn"]
        command += [f"-mattr={feature}" for feature in features]
        printed = tools.run([*command, *flags], limits, text.encode(errors="replace"), folder)
        if _UNKNOWN_PROCESSOR in printed.errors[:1000]:
            return Assembled(printed, [Error(f"{_LACKED[0]}: {program} does not know {processor}", [])])
        return Assembled(printed, _errors(printed))

    features: list[str] = []
    yield (best := assembled(features))
    for feature, processors, sign in _MODES:
        if processor.startswith(processors) and any(sign.search(error.message + error.text) for error in best.errors):
            yield (tried := assembled([*features, feature]))
            if tried.badness < best.badness:
                best, features = tried, [*features, feature]


def _errors(printed: tools.Printed) -> list[Error]:
    errors: list[Error] = []
    for found in _MESSAGE.finditer(printed.errors):
        file, line, column, kind, message, text = found.groups()
        if kind != "note":
            errors.append(Error(message, [], (text or "").strip()))
        if errors and line:
            errors[-1].places.append(Place(file, int(line), int(column or 1)))
    if printed.status and not errors:
        errors.append(Error(f"`{NAME}` ended with status {printed.status}", []))
    return errors
