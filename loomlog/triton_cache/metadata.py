"""The `.json` that Triton stores beside a kernel's code: its launch, and the options of its code generator."""

import re
from typing import NamedTuple

from loomlog.frontend.launch import MOST_WORK_ITEMS, Shape

_NO_FUSION = re.compile(rb'"enable_fp_fusion":\s*false')
_PROCESSOR = re.compile(rb'"arch":\s*"(gfx[0-9a-z]+)')


class Launch(NamedTuple):
    """What Triton knows about a kernel, and its code does not."""

    target: str
    lds_bytes: int
    name: str | None
    block: Shape | None


def launch_in(metadata: bytes) -> Launch | None:
    """Raises `ValueError` if it is not JSON."""
    import json  # most inputs have no such file

    described = json.loads(metadata)
    match described:
        case {"target": {"arch": str(target)}, "shared": int(shared)} if 0 <= shared < 2**32:
            return Launch(target, shared, described.get("name"), _block(described))
    return None


def _block(described: object) -> Shape | None:
    match described:
        case {"num_warps": int(waves), "warp_size": int(lanes)} | {
            "num_warps": int(waves),
            "target": {"warp_size": int(lanes)},
        } if waves > 0 and 0 < waves * lanes <= MOST_WORK_ITEMS:
            return waves * lanes, 1, 1
    return None


def allows_fusion(metadata: bytes) -> bool:
    return not _NO_FUSION.search(metadata)


def processor_in(metadata: bytes) -> str | None:
    return found[1].decode() if (found := _PROCESSOR.search(metadata)) else None
