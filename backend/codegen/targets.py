"""The processors that loomlog builds for, their target IDs, and the options of code generation."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from loomlog import rules
from loomlog.backend.codegen.device_libraries import DeviceLibraries
from loomlog.diagnostics import Diagnostic, Label, LoomlogError, Span, did_you_mean

DEFAULT_TARGET = "gfx942"
CODE_OBJECT_VERSIONS = (5, 6)
FEATURES = ("sramecc", "xnack")  # in the order that a target ID has them

Contraction = Literal["on", "fast"]  # a product and a sum may be fused where their flags allow it, or anywhere

WAVE_SIZES = {"+wavefrontsize32": 32, "+wavefrontsize64": 64}

_TRIPLE = re.compile(r"amdgcn-amd-amdhsa-(?:unknown)?-")
_MODES = ("+wavefrontsize64", "+cumode")


class Processor(NamedTuple):
    """A row of `known_processor`, which `rules/schema/processors.dl` explains."""

    name: str
    model: str
    lanes: int
    features: tuple[str, ...]
    least_version: int

    @property
    def wave_sizes(self) -> set[int]:
        return {self.lanes, 64}


def _processor(row: str) -> Processor:
    name, model, lanes, *has, version = row.split("\t")
    features = tuple(feature for feature, cell in zip(FEATURES, has, strict=True) if int(cell))
    return Processor(name, model, int(lanes), features, int(version))


_TABLE = Path(rules.__file__).with_name("tables") / "known_processor.facts"
PROCESSORS = {each.name: each for each in map(_processor, _TABLE.read_text().splitlines())}
TARGETS = tuple(PROCESSORS)


@dataclass(frozen=True)
class Target:
    """A processor, and the features that are on or off. Code runs with either setting of the others."""

    processor: Processor
    settings: tuple[str, ...] = ()  # such as `xnack-`

    @classmethod
    def parse(cls, text: str) -> "Target":
        """Takes a target ID, with or without the triple that `rocminfo` prints before it."""
        name, *settings = text[triple.end() if (triple := _TRIPLE.match(text)) else 0 :].split(":")
        if name not in PROCESSORS:  # LLVM aborts on a processor that it does not know
            advice = did_you_mean(name, TARGETS) or "choose one with `--target`"
            notes = [f"the processors are {', '.join(TARGETS)}"]
            raise LoomlogError("target", f"unknown target `{name}`", notes=notes, help=advice)
        processor, features = PROCESSORS[name], [setting.rstrip("+-") for setting in settings]
        for setting, feature in zip(settings, features, strict=True):
            if feature not in processor.features:
                notes = [f"it has {' and '.join(f'`{each}`' for each in processor.features) or 'none'}"]
                raise LoomlogError("target", f"{name} has no feature `{feature}`", notes=notes)
            if len(setting) != len(feature) + 1:
                raise LoomlogError("target", f"`{setting}` must be `{feature}+` or `{feature}-`")
            if features.count(feature) > 1:
                raise LoomlogError("target", f"`{text}` sets `{feature}` twice")
        return cls(processor, tuple(sorted(settings)))

    @property
    def llvm_features(self) -> list[str]:
        return [setting[-1] + setting[:-1] for setting in self.settings]

    def __str__(self) -> str:
        return ":".join([self.processor.name, *self.settings])


@dataclass(frozen=True)
class CodeOptions:
    """All that decides the code besides the IR."""

    target: Target
    code_object_version: int = CODE_OBJECT_VERSIONS[-1]
    fp_contract: Contraction = "on"
    unsafe_fp_atomics: bool = False
    device_libs: DeviceLibraries | None = None  # else those that are installed

    def __post_init__(self) -> None:
        if self.code_object_version < (least := self.target.processor.least_version):
            message = f"{self.target} needs code object version {least}, not {self.code_object_version}"
            raise LoomlogError(
                "target", message, help=f"choose another `--target`, or `build --code-object-version {least}`"
            )


def carried_features(features: Iterable[str], processor: Processor) -> list[str]:
    """Those of another processor's that hold on this one too: its modes, if it has a choice."""
    return [each for each in features if each in _MODES and len(processor.wave_sizes) > 1]


def override_remarks(named: str | None, target: Target, place: Span | None) -> list[Diagnostic]:
    """One, if the file names another target."""
    if not named or named == str(target):
        return []
    message = f"`--target {target}` overrides the {named} that the file names"
    return [Diagnostic("remark", "target", message, [Label(place)] if place else [])]
