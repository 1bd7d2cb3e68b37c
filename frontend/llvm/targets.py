"""The target that a module names, and the attributes that a user's flags change."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from loomlog.frontend.llvm.words import SIGNATURE, Word, fields

if TYPE_CHECKING:
    from loomlog.frontend.llvm.ir import Function, Value

# A pattern that starts with a line break is found much faster than one that starts with `^`.
_VERSIONED_TRIPLE = re.compile(r"amdgpu(\d+)(?:\.([0-9a-f]+))?(?:-|$)")
_FLAGS = re.compile(r"\n!llvm\.module\.flags = !\{(.*)\}")
_VERSION = re.compile(r'\n(!\d+) = (?:distinct )?!\{i\d+ \d+, !"amdhsa_code_object_version", i\d+ (\d+)')
_UNUSED_NODE = "!2000000000"
_GROUP = re.compile(r"\nattributes #(\d+) = \{(.*) \}")
_HEADER = re.compile(rf"\ndefine (?P<kernel>(?:\w+ )*?amdgpu_kernel )?{SIGNATURE.pattern}.*")
_BEFORE_GROUP = re.compile(r"(?: (?:local_)?unnamed_addr)?(?: addrspace\(\d+\))?(?P<use> #(?P<group>\d+))?")
_TARGET_ATTRIBUTE = re.compile(r' "target-(cpu|features)"="([^"]*)"')
_TRITON_UNIT = re.compile(r'^!\d+ = distinct !DICompileUnit\(.* producer: "triton"', re.MULTILINE)
_TRITON_LDS = re.compile(r"^@global_smem = external (?:\w+ )*addrspace\(3\) global \[0 x i8\]", re.MULTILINE)
_UNEXPORTED_KERNEL = re.compile(
    r"^define (?:(?:internal|private|linkonce|linkonce_odr) )?((?:\w+ )*?)(?:hidden )?(?=amdgpu_kernel )", re.MULTILINE
)


class FunctionTarget(NamedTuple):
    """What the attributes of one defined function say."""

    processor: str | None
    features: tuple[str, ...]
    is_kernel: bool = False


def function_targets(printed: str) -> list[FunctionTarget]:
    return [target for _, _, target in _definitions(printed)]


def triple_processor(triple: str) -> str | None:
    """`amdgpu9.42` is one processor, and `amdgpu9.4` and `amdgpu11` are families."""
    if not (versioned := _VERSIONED_TRIPLE.match(triple)):
        return None
    major, rest = versioned[1], versioned[2] or ""
    return f"gfx{major}{rest}" if len(rest) > 1 else "-".join([f"gfx{major}", *rest, "generic"])


def is_for_amdgpu(triple: str) -> bool:
    """A module without a triple is taken to be."""
    return not triple or triple.startswith(("amdgcn", "amdgpu"))


def is_for_hsa(triple: str) -> bool:
    """A module without a triple is taken to be."""
    return not triple or any(part.startswith("amdhsa") for part in triple.split("-"))


def code_object_version(printed: str) -> int | None:
    return int(flag[2]) // 100 if (flag := _version_flag(printed)) else None


def with_code_object_version(printed: str, version: int) -> str:
    """A module flag is the only way to choose it."""
    if flag := _version_flag(printed):
        return f"{printed[: flag.start(2)]}{version * 100}{printed[flag.end(2) :]}"
    node = f'{_UNUSED_NODE} = !{{i32 1, !"amdhsa_code_object_version", i32 {version * 100}}}'
    return f"{printed}\n!llvm.module.flags = !{{{_UNUSED_NODE}}}\n{node}\n"


def _version_flag(printed: str) -> re.Match[str] | None:
    flags = listed[1].split(", ") if (listed := _FLAGS.search(printed)) else []
    return next((node for node in _VERSION.finditer(printed) if node[1] in flags), None)


def with_targets(printed: str, change: Callable[[FunctionTarget], FunctionTarget]) -> str:
    """A function that changes gets a new group of attributes, since a declaration or call may share its own."""
    first, groups = max((int(number) + 1 for number, _ in _GROUP.findall(printed)), default=0), dict[str, int]()
    pieces, done = [], 0
    for place, others, target in _definitions(printed):
        if (new := change(target)) != target:
            others += f' "target-cpu"="{new.processor}"' * bool(new.processor)
            others += f' "target-features"="{",".join(new.features)}"' * bool(new.features)
            number = groups.setdefault(others, first + len(groups))
            pieces += [printed[done : place.end() - len(place["use"] or "")], f" #{number}" * bool(others)]
            done = place.end()
    added = (f"attributes #{number} = {{{group} }}\n" for group, number in groups.items() if group)
    return "".join([*pieces, printed[done:], *added])


def _definitions(printed: str) -> Iterator[tuple[re.Match[str], str, FunctionTarget]]:
    """Where each function names its group of attributes, those that are not about the target, and those that are."""
    groups = dict(_GROUP.findall(printed))
    for header in _HEADER.finditer(printed):
        (_, end), *_ = fields(printed, header.start(2), header.end())[0]
        place = _BEFORE_GROUP.match(printed, end)
        assert place
        group = groups.get(place["group"], "")
        stated = dict(_TARGET_ATTRIBUTE.findall(group))
        processor = None if stated.get("cpu", "") in ("", "generic", "generic-hsa") else stated["cpu"]
        features = tuple(filter(None, stated.get("features", "").split(",")))
        yield place, _TARGET_ATTRIBUTE.sub("", group), FunctionTarget(processor, features, bool(header["kernel"]))


def with_kernels_exported(printed: str) -> str:
    """A loader skips a local or hidden kernel, and O3 deletes one that no other module may need."""
    return _UNEXPORTED_KERNEL.sub(r"define \1", printed)


def without_attributes(printed: str, pattern: str) -> str:
    """A group may not be empty, so one that would be gets an attribute without a meaning."""

    def without(group: re.Match[str]) -> str:
        return re.sub(r"= \{ \}$", '= { "none" }', re.sub(rf'("[^"]*")| {pattern}(?= )', r"\1", group[0]))

    return re.sub(r"^attributes #.*", without, printed, flags=re.MULTILINE)


def is_from_triton(printed: str) -> bool:
    """Anyone may use the name of Triton's LDS, but other compilers name themselves in `!llvm.ident`."""
    return bool(_TRITON_UNIT.search(printed) or (_TRITON_LDS.search(printed) and "\n!llvm.ident = " not in printed))


def mark_noalias(function: "Function") -> None:
    """Makes each pointer argument `noalias`."""
    header = function.header
    for words in reversed(parameters_in(header)):
        written = [header[start:stop] for start, stop in words]
        if written[0] == "ptr" and "noalias" not in written:
            header = f"{header[: words[-1][0]]}noalias {header[words[-1][0] :]}"
    function.header = header


def drop_noalias(function: "Function", argument: "Value") -> None:
    header = function.header
    for start, stop in parameters_in(header)[function.arguments.index(argument)]:
        if header[start:stop] == "noalias":
            function.header = header[:start] + header[stop + 1 :]


def parameters_in(header: str) -> list[list[Word]]:
    name = SIGNATURE.match(header)
    assert name
    (_, end), *_ = fields(header, name.start(1))[0]
    return fields(header, name.end(), end - 1)
