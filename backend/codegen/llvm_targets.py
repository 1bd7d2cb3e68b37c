"""Settles the target of LLVM IR between what the file names and what the user asks for."""

from collections.abc import Callable
from functools import cached_property

from loomlog.backend.analysis import Rules
from loomlog.backend.codegen.targets import (
    CODE_OBJECT_VERSIONS,
    DEFAULT_TARGET,
    FEATURES,
    PROCESSORS,
    WAVE_SIZES,
    CodeOptions,
    Target,
    carried_features,
    override_remarks,
)
from loomlog.diagnostics import Diagnostic, Label, LoomlogError, Source, Span
from loomlog.frontend.llvm.facts import Functions
from loomlog.frontend.llvm.places import first_place
from loomlog.frontend.llvm.targets import (
    FunctionTarget,
    code_object_version,
    function_targets,
    triple_processor,
    with_targets,
)

_PLACES = (r'"target-cpu"="[^"]+"', r'"amdgpu\d[^"]*"', r'"target-features"="[^"]+"')


class TargetChoice:
    """`printed` is the module with `target` in the attributes of its functions, unless that is only the default.

    If the module names no processor, `named_beside` may find one in another file.
    """

    def __init__(
        self, source: Source, printed: str, triple: str, wanted: str | None, named_beside: Callable[[], str | None]
    ) -> None:
        self._source, self._version = source, code_object_version(printed)
        functions = function_targets(printed)
        names = [name for each in functions if (name := each.processor)]
        in_triple = triple_processor(triple) or ""
        if not names or (in_triple and not in_triple.endswith("generic")):  # a family leaves the choice to a function
            names.append(in_triple or named_beside() or "")
        settings = {f"{each[1:]}{each[0]}" for function in functions for each in function.features if _is_in_id(each)}
        settings.update(setting for name in names for setting in name.split(":")[1:])
        names = list(dict.fromkeys(name.partition(":")[0] for name in names))
        if not wanted and (names[1:] or len({setting[:-1] for setting in settings}) < len(settings)):
            who = "the triple and the functions" if names[1:] and in_triple in names else "the functions"
            message = f"{who} of {source.name} disagree on {', '.join(names if names[1:] else sorted(settings))}"
            raise LoomlogError("target", message, self._place, help="choose one target with `--target`")

        self._processors = [PROCESSORS[name] for name in names if name in PROCESSORS]
        name = names[0] or Target.parse(wanted or DEFAULT_TARGET).processor.name
        has = PROCESSORS[name].features if name in PROCESSORS else FEATURES
        suffix = "".join(f":{setting}" for setting in sorted(settings) if setting[:-1] in has)
        self.named = " and ".join(each + suffix for each in names) if names[0] else None
        self.target = Target.parse(wanted or name + suffix)
        self._keeps_features = names in ([""], [self.target.processor.name])
        place = self._place if wanted else None
        self.remarks = override_remarks(self.named or (suffix and name + suffix), self.target, place)
        for function in [each for each in functions if each.is_kernel] or functions:
            self._check_wave_size(function, names[0])
        self.printed = with_targets(printed, self._retargeted) if wanted or self.named or settings else printed

    @property
    def changes_model(self) -> bool:
        return any(each.model != self.target.processor.model for each in self._processors)

    def check_encodings(self, subject: Functions, rules: Rules) -> None:
        """Refuses an op with bits that the target reads otherwise than the file's processor does."""
        names = {each.model: each.name for each in self._processors}
        for op, model, field in rules.entry("llvm/encodings").conclude(subject)["read_otherwise"]:
            if model in names:
                message = f"{self.target} would read the {field} of this op otherwise than {names[model]} does"
                raise self._refusal(message, subject.span(op))

    def options(self, wanted: int | None) -> CodeOptions:
        """The file's code object version holds, unless another is `wanted` or the target needs a later one."""
        stated, least = self._version or CODE_OBJECT_VERSIONS[-1], self.target.processor.least_version
        version = wanted or (max(stated, least) if stated in CODE_OBJECT_VERSIONS else stated)
        if (version != stated or version < least) and stated not in CODE_OBJECT_VERSIONS:
            message = (
                f"{self._source.name} is for code object version {stated}, "
                f"whose hidden arguments are not where version {max(version, least)} has them"
            )
            raise LoomlogError("target", message, help="compile its source with `-mcode-object-version=5` or 6")
        options = CodeOptions(self.target, version)
        if not wanted and version != stated:
            message = f"{self.target} needs code object version {version}, so the file's version {stated} is not kept"
            self.remarks.append(Diagnostic("remark", "target", message))
        return options

    @cached_property
    def _place(self) -> Span | None:
        return first_place(self._source, *_PLACES)

    def _refusal(self, message: str, span: Span | None = None) -> LoomlogError:
        related = [Label(self._place, "the file's target" * bool(span))] if self._place else []
        advice = f"compile the kernel's source for {self.target}, or choose another `--target`"
        return LoomlogError("target", message, span, related=related, help=advice)

    def _check_wave_size(self, function: FunctionTarget, name: str) -> None:
        named, processor = PROCESSORS.get((function.processor or name).partition(":")[0]), self.target.processor
        stated = {WAVE_SIZES[each] for each in function.features if each in WAVE_SIZES}
        # A size that was chosen can be chosen again. One that came with the processor must come with the next.
        possible = processor.wave_sizes if stated and (not named or len(named.wave_sizes) > 1) else {processor.lanes}
        for lanes in (stated or ({named.lanes} if named else set())) - possible:
            message = (
                f"{self._source.name} is written for waves of {lanes} lanes, but {self.target} has {processor.lanes}"
            )
            raise self._refusal(message)

    def _retargeted(self, function: FunctionTarget) -> FunctionTarget:
        processor, own = self.target.processor, self.target.llvm_features
        features = [each for each in function.features if each in own or not _is_in_id(each)]
        if not self._keeps_features:
            features = carried_features(features, processor)
        return function._replace(processor=processor.name, features=tuple(dict.fromkeys([*features, *own])))


def _is_in_id(feature: str) -> bool:
    return feature[1:] in FEATURES
