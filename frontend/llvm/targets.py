"""The target that a module names, and the attributes that a user's flags change."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from loomlog.frontend.llvm.ir import Function, Value
from loomlog.frontend.llvm.words import NAME, Word, fields

_VERSIONED_TRIPLE = re.compile(r"amdgpu(\d+)\.([0-9a-f]+)-")
_VERSION = re.compile(r'^!\d+ = !\{i32 \d+, !"amdhsa_code_object_version", i32 (\d+)', re.MULTILINE)
_GROUP = re.compile(r"^attributes #(\d+) = \{(.*) \}$", re.MULTILINE)
_BEFORE_GROUP = re.compile(r"(?: (?:local_)?unnamed_addr)?(?: addrspace\(\d+\))?(?P<use> #(?P<group>\d+))?")
_TARGET_ATTRIBUTE = re.compile(r' "target-(cpu|features)"="([^"]*)"')
_TRITON = re.compile(
    r'^(?:@global_smem = external |!\d+ = distinct !DICompileUnit\(.* producer: "triton")', re.MULTILINE
)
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
    return f"gfx{versioned[1]}{versioned[2]}" if (versioned := _VERSIONED_TRIPLE.match(triple)) else None


def code_object_version(printed: str) -> int | None:
    return int(flag[1]) // 100 if (flag := _VERSION.search(printed)) else None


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
    for header in re.finditer(rf"^define (.*?)(@{NAME})\(.*", printed, re.MULTILINE):
        (_, end), *_ = fields(printed, header.start(2), header.end())[0]
        place = _BEFORE_GROUP.match(printed, end)
        assert place
        group = groups.get(place["group"], "")
        stated = dict(_TARGET_ATTRIBUTE.findall(group))
        processor = None if stated.get("cpu", "") in ("", "generic", "generic-hsa") else stated["cpu"]
        features = tuple(filter(None, stated.get("features", "").split(",")))
        yield place, _TARGET_ATTRIBUTE.sub("", group), FunctionTarget(processor, features, "amdgpu_kernel" in header[1])


def with_kernels_exported(printed: str) -> str:
    """A loader skips a local or hidden kernel, and O3 deletes one that no other module may need."""
    return _UNEXPORTED_KERNEL.sub(r"define \1", printed)


def without_attributes(printed: str, pattern: str) -> str:
    def without(group: re.Match[str]) -> str:
        return re.sub(rf" {pattern}(?= )", "", group[0]).replace("{ }", '{ "none" }')  # a group may not be empty

    return re.sub(r"^attributes #.*", without, printed, flags=re.MULTILINE)


def is_from_triton(printed: str) -> bool:
    return bool(_TRITON.search(printed))


def vouch_for_arguments(function: Function) -> None:
    """Makes each pointer argument `noalias`."""
    header = function.header
    for words in reversed(_parameters(header)):
        written = [header[start:stop] for start, stop in words]
        if written[0] == "ptr" and "noalias" not in written:
            header = f"{header[: words[-1][0]]}noalias {header[words[-1][0] :]}"
    function.header = header


def drop_noalias(function: Function, argument: Value) -> None:
    header = function.header
    for start, stop in _parameters(header)[function.arguments.index(argument)]:
        if header[start:stop] == "noalias":
            function.header = header[:start] + header[stop + 1 :]


def _parameters(header: str) -> list[list[Word]]:
    name = re.search(rf"@{NAME}\(", header)
    assert name
    (_, end), *_ = fields(header, name.start())[0]
    return fields(header, name.end(), end - 1)
