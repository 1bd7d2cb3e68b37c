"""The API's keywords, checked and turned into what the command line's flags give."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import get_args

from loomlog.backend.analysis import Rules
from loomlog.backend.codegen.device_libraries import DeviceLibraries
from loomlog.backend.codegen.targets import CODE_OBJECT_VERSIONS, Contraction, Target
from loomlog.backend.simulator.options import MAX_COUNT, Options
from loomlog.diagnostics import LoomlogError
from loomlog.frontend.launch import argument_bits, block_shape
from loomlog.inputs import Settings
from loomlog.languages import Written
from loomlog.questions.rule_files import RuleFile, read_rule_files

AnyPath = str | os.PathLike[str]


def settings_of(
    language: Written | None,
    target: str | None,
    optimize: bool,
    assume_noalias: bool,
    version: int | None,
    fp_contract: Contraction | None,
    unsafe_fp_atomics: bool,
    device_libs: AnyPath | None,
    cflags: Sequence[str],
    rules_dir: AnyPath | None,
    offload: bool,
) -> Settings:
    one_of("language", language, (None, *get_args(Written)))
    one_of("code_object_version", version, (None, *CODE_OBJECT_VERSIONS))
    one_of("fp_contract", fp_contract, (None, *get_args(Contraction)))
    if isinstance(cflags, str) or not all(isinstance(flag, str) for flag in cflags):
        raise ValueError('`cflags` is a list of words, such as `["-I", "include", "-DN=8"]`')
    try:
        target = None if target is None else str(Target.parse(target))
    except LoomlogError as error:
        causes = "; ".join([error.diagnostic.message, *error.diagnostic.notes])
        raise ValueError(f"`target` is a processor or a target ID: {causes}") from None
    return Settings(
        rules=bundled_rules(rules_dir),
        assume_noalias=assume_noalias,
        optimize=optimize,
        target=target,
        language=language,
        cflags=tuple(cflags),
        code_object_version=version,
        fp_contract=fp_contract,
        unsafe_fp_atomics=unsafe_fp_atomics,
        device_libs=None if device_libs is None else DeviceLibraries.read(device_libs),
        offload=offload,
    )


def bundled_rules(rules_dir: AnyPath | None) -> Rules:
    return Rules() if rules_dir is None else Rules(Path(rules_dir).absolute())


def launched(settings: Settings, arguments: Mapping[int, int] | None, block: Sequence[int] | None) -> Settings:
    given = {} if arguments is None else arguments
    if not (isinstance(given, Mapping) and _are_integers([*given, *given.values()]) and min(given, default=0) >= 0):
        raise ValueError("`arguments` maps positions, from 0, to integers")
    if block is not None and not _are_integers(block):
        raise ValueError("`block` has one to three positive sizes")
    bits = {int(position): argument_bits(int(value)) for position, value in given.items()}
    return replace(settings, arguments=bits, block=None if block is None else block_shape([*map(int, block)]))


def _are_integers(values: object) -> bool:
    """NumPy's count too."""
    return isinstance(values, Collection) and all(isinstance(value, Integral) for value in values)


def own_rules(paths: Sequence[AnyPath], settings: Settings) -> Sequence[RuleFile]:
    if isinstance(paths, str | os.PathLike):
        raise ValueError("`rules` is a list of files or folders")
    return read_rule_files(paths, settings.rules.folder)


def simulation_of(
    on: str, seed: int, fifo_depth: int | None, memory_ports: int | None, latency: Mapping[str, int] | None
) -> Options:
    from loomlog.running.fabric import check_count, check_latency

    if latency is not None and not isinstance(latency, Mapping):
        raise ValueError('`latency` maps the names of ops to cycles, as in `{"arith.mulf": 4}`')
    if on == "cpu" and (fifo_depth is not None or memory_ports is not None or latency):
        raise ValueError("`fifo_depth`, `memory_ports` and `latency` are for the simulator: the CPU counts no cycles")
    return Options(
        seed,
        fifo_depth=None if fifo_depth is None else check_count("`fifo_depth`", fifo_depth, 1, MAX_COUNT),
        memory_ports=None if memory_ports is None else check_count("`memory_ports`", memory_ports, 1, MAX_COUNT),
        latencies={name: check_latency(name, cycles) for name, cycles in (latency or {}).items()},
    )


def check_sizes(name: str, sizes: Sequence[int] | None) -> None:
    if sizes is not None and not (1 <= len(sizes) <= 3 and min(sizes) > 0):
        raise ValueError(f"`{name}` has one to three positive sizes")


def one_of(name: str, value: object, known: Sequence[object]) -> None:
    if value not in known:
        raise ValueError(f"`{name}` is one of {', '.join(map(repr, known))}, not {value!r}")
