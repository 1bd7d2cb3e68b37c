"""A kernel that Triton has compiled, known by its attributes alone, as the files that its cache has for it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from loomlog import triton_cache
from loomlog.batch import Item
from loomlog.diagnostics import LoomlogError
from loomlog.triton_cache import ttir
from loomlog.triton_cache.config import spelt

_FOR_AMD = 'compile it with `target=GPUTarget("hip", "gfx942", 64)`, which needs no GPU'


def require_compiled(kernel: Any) -> None:
    stages, metadata = getattr(kernel, "asm", None), getattr(kernel, "metadata", None)
    if not (isinstance(stages, Mapping) and hasattr(metadata, "_asdict") and hasattr(metadata, "name")):
        raise ValueError(
            f"a compiled kernel is wanted, not {type(kernel).__name__}: pass what `kernel[grid](...)`, "
            "`kernel.warmup(...)` or `triton.compile(...)` returns; for a file, call `loomlog.load`"
        )
    if "amdgcn" not in stages and "hsaco" not in stages:
        backend = getattr(getattr(kernel.metadata, "target", None), "backend", "another backend")
        message = f"`{kernel.metadata.name}` is compiled for {backend}, and loomlog reads only code for AMD's GPUs"
        raise LoomlogError("target", f"{message}: {_FOR_AMD}")


def item_of(kernel: Any) -> Item:
    """It needs no disk. Its paths are those in Triton's cache, if the kernel knows them."""
    stages, described = kernel.asm, kernel.metadata._asdict()
    unsaved = f"{described.get('hash', '')[:12]}/{described['name']}.json".lstrip("/")
    stored = (str(path) for path in getattr(kernel, "metadata_group", {}).values() if Path(path).suffix == ".json")
    launch = next(stored, unsaved)
    code, ir, own_ir = (
        triton_cache.beside(launch, suffix)
        for suffix in (".amdgcn" if "amdgcn" in stages else ".hsaco", ".llir", triton_cache.TTIR)
    )
    contents = {path: _bytes(stages.get(Path(path).suffix[1:], b"")) for path in (code, ir, own_ir)}
    contents[launch] = json.dumps(described, default=vars).encode()
    return Item(code, ir if contents[ir] else None, launch, contents)


def constexprs_of(kernel: Any) -> dict[str, str]:
    """With the arguments that a launch made constant, such as a stride of 1. A kernel compiled from IR has none."""
    source = getattr(kernel, "src", None)
    names = [*getattr(getattr(source, "fn", None), "arg_names", ())]
    by_path = {
        key if isinstance(key, tuple) else (names.index(key) if isinstance(key, str) else key,): value
        for key, value in getattr(source, "constants", {}).items()
    }
    return {".".join([names[path[0]], *map(str, path[1:])]): _constant(by_path[path]) for path in sorted(by_path)}


def by_position(kernel: Any, arguments: Any) -> Any:
    """Constexprs take no position in the code, so names are easier to get right. The rest is checked later."""
    if not isinstance(arguments, Mapping) or not any(isinstance(key, str) for key in arguments):
        return arguments
    read = ttir.parse(_bytes(kernel.asm.get("ttir", b"")))
    parameters = enumerate(read.parameters if read else ())
    positions = {each.name: position for position, each in parameters if each.name and each.is_integer}
    for name in (key for key in arguments if isinstance(key, str) and key not in positions):
        known = f"it has {', '.join(positions)}" if positions else "its Triton IR names none"
        raise ValueError(f"the code of `{kernel.metadata.name}` has no integer argument {name!r}: {known}")
    return {positions.get(key, key): value for key, value in arguments.items()}


def _constant(value: Any) -> str:
    """A function goes by its name, since its `str` may hold an address."""
    value = getattr(value, "value", value)  # of a `tl.constexpr`
    return spelt(getattr(value, "__name__", value))


def _bytes(stage: str | bytes) -> bytes:
    return stage.encode() if isinstance(stage, str) else stage
