"""Settles the target of MLIR's kernels between what the file names and what the user asks for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import Operation

from loomlog.backend.codegen.targets import (
    CODE_OBJECT_VERSIONS,
    DEFAULT_TARGET,
    FEATURES,
    PROCESSORS,
    WAVE_SIZES,
    Target,
    carried_features,
    override_remarks,
)
from loomlog.diagnostics import Diagnostic, Label, LoomlogError
from loomlog.dialect import GraphOp
from loomlog.dialect.memory import MemoryOp
from loomlog.frontend.mlir.extensions.gpu import PositionOp, ShuffleOp
from loomlog.frontend.mlir.places import span_of
from loomlog.frontend.mlir.targets import NamedTarget, targets_for

_FEATURE = re.compile(r"[-+][-.\w]+", re.ASCII)


class KernelTarget(NamedTuple):
    """What may differ between the kernels of one code object. `features` are LLVM's, apart from the target ID's."""

    lanes: int
    features: Sequence[str] = ()


class TargetChoice:
    """`named` has the targets of all the kernels that are to be built together."""

    def __init__(self, named: Sequence[NamedTarget], wanted: str | None) -> None:
        self._named, self._wanted = named, wanted
        self._ids = {_id_of(each): each for each in named}
        self.named = " and ".join(self._ids) or None

    @classmethod
    def of(cls, kernels: Sequence[GraphOp], wanted: str | None) -> "TargetChoice":
        return cls([each for kernel in kernels for each in _closest(targets_for(kernel), wanted)], wanted)

    @property
    def name(self) -> str:
        """For people, so it need not be one target, or a known one."""
        return self._wanted or self.named or DEFAULT_TARGET

    @property
    def target(self) -> Target:
        if self._wanted or not self._named:
            return Target.parse(self.name)
        if len(self._ids) > 1:
            labels = [Label(each.place, name) for name, each in self._ids.items()]
            advice = "build all for one with `--target`, or one kernel for its own with `build --graph`"
            advice = advice if labels[0].span != labels[1].span else "choose one with `--target`"
            raise LoomlogError("target", f"the file names several targets: {self.named}", related=labels, help=advice)
        try:
            return Target.parse(self.name)
        except LoomlogError as error:
            raise LoomlogError.of(replace(error.diagnostic, labels=[Label(self._named[0].place)])) from None

    @property
    def remarks(self) -> list[Diagnostic]:
        overridden = [(name, each) for name, each in self._ids.items() if self._wanted]
        return [remark for name, each in overridden for remark in override_remarks(name, self.target, each.place)]

    def code_object_version(self, wanted: int | None) -> int:
        """The least that the file names, since whatever loads a later one loads that too."""
        versions = {f"{version}00": version for version in CODE_OBJECT_VERSIONS}
        for each in self._named:
            if each.triple.split("-")[:3:2] != ["amdgcn", "amdhsa"]:
                message = f"the file is for `{each.triple}`, but a code object is built for `amdgcn-amd-amdhsa`"
                raise LoomlogError("target", message, each.place, help="change or remove the target's `triple`")
            if not wanted and each.abi not in versions:
                message = f"the file names the ABI `{each.abi}`, but only {' and '.join(versions)} can be built"
                raise LoomlogError("target", message, each.place, help="choose with `build --code-object-version`")
        if wanted:
            return wanted
        stated = min((versions[each.abi] for each in self._named), default=CODE_OBJECT_VERSIONS[-1])
        return max(stated, self.target.processor.least_version)


def kernel_target(kernel: GraphOp, target: Target) -> KernelTarget:
    """Refuses a kernel that would mean something else on `target`."""
    named = _closest(targets_for(kernel), str(target))
    choices = [_retargeted(kernel, each, target) for each in named] or [KernelTarget(target.processor.lanes)]
    if len({choice.lanes for choice in choices}) > 1:
        message = f"`{kernel.sym_name.data}` has targets with different wave sizes, and {target} has both"
        raise LoomlogError("target", message, named[0].place, help="keep one of them")
    return choices[0]


def lanes_to_run(kernel: GraphOp, wanted: str | None) -> int:
    """For `run`, which needs no known processor, nor just one, unless the kernel could tell."""
    if not _subgroup_op(kernel):
        return Target.parse(wanted or DEFAULT_TARGET).processor.lanes
    choices = [TargetChoice([each], wanted) for each in targets_for(kernel)] or [TargetChoice([], wanted)]
    sizes = {kernel_target(kernel, choice.target).lanes for choice in choices}
    if len(sizes) > 1:
        message = f"`{kernel.sym_name.data}` uses subgroups, and has targets with different wave sizes"
        raise LoomlogError("target", message, span_of(kernel), help="choose with `--target` or `--subgroup-size`")
    return sizes.pop()


def _closest(named: Sequence[NamedTarget], wanted: str | None) -> Sequence[NamedTarget]:
    """Of a list of targets, `--target` picks the one with its ID, or else with its processor."""
    processor = (wanted or "").partition(":")[0]
    return (
        [each for each in named if _id_of(each) == wanted]
        or [each for each in named if _processor_name(each) == processor]
        or named
    )


def _processor_name(named: NamedTarget) -> str:
    return named.chip.partition(":")[0]


def _features(named: NamedTarget) -> list[str]:
    """As in LLVM, the last mention of each holds."""
    return list({each[1:]: each for each in named.features}.values())


def _id_of(named: NamedTarget) -> str:
    name, *settings = named.chip.split(":")
    has = PROCESSORS[name].features if name in PROCESSORS else FEATURES
    return ":".join([name, *sorted({*settings, *(each[1:] + each[0] for each in _features(named) if each[1:] in has)})])


def _retargeted(kernel: GraphOp, named: NamedTarget, target: Target) -> KernelTarget:
    features, written_for = _features(named), PROCESSORS.get(_processor_name(named))
    for each in named.features:
        if not _FEATURE.fullmatch(each):
            raise LoomlogError("target", f"the feature {each!r} is not `+` or `-` and a name", named.place)
    stated = {WAVE_SIZES[each] for each in features if each in WAVE_SIZES}
    if len(stated) > 1 or (written_for and not stated <= written_for.wave_sizes):
        message = f"{named.chip} cannot have waves of {' and '.join(map(str, sorted(stated)))} lanes"
        raise LoomlogError("target", message, named.place)
    processor = target.processor
    is_choice = not written_for or len(written_for.wave_sizes) > 1
    lanes = min(stated & processor.wave_sizes if is_choice else (), default=processor.lanes)
    meant = min(stated, default=written_for.lanes if written_for else lanes)
    if lanes != meant and (op := _subgroup_op(kernel)):
        message = (
            f"`{kernel.sym_name.data}` uses subgroups, which have {meant} lanes on the {named.chip} "
            f"that the file names, but {lanes} on {target}"
        )
        advice = "if it is right for both sizes, change or remove the file's `#rocdl.target`"
        raise LoomlogError("target", message, span_of(op), related=[Label(named.place)], help=advice)
    features = features if written_for == processor else carried_features(features, processor)
    others = [each for each in features if each[1:] not in FEATURES and f"+{each[1:]}" not in WAVE_SIZES]
    return KernelTarget(lanes, [*[f"+wavefrontsize{lanes}"] * (lanes != processor.lanes), *others])


def _subgroup_op(kernel: GraphOp) -> Operation | None:
    """The first whose meaning depends on the wave size."""
    for op in kernel.body.block.ops:
        if (
            isinstance(op, ShuffleOp)
            or (isinstance(op, PositionOp) and ("subgroup" in op.quantity or op.quantity == "lane_id"))
            or (isinstance(op, MemoryOp) and "wavefront" in str(op.contract.scope))
        ):
            return op
    return None
