"""The `.json` that Triton stores beside a kernel's IR. It holds what the IR leaves unsaid."""

import re
from pathlib import Path

from loomlog.files import read_side_file

_NO_FUSION = re.compile(rb'"enable_fp_fusion":\s*false')
_PROCESSOR = re.compile(rb'"arch":\s*"(gfx[0-9a-z]+)')


def metadata_path(ir_path: str) -> str:
    return str(Path(ir_path).with_suffix(".json"))


def read_metadata(path: str) -> bytes:
    """Nothing if there is no such file, or if it is not Triton's."""
    return read_side_file(Path(path), b'"enable_fp_fusion"')


def allows_fusion(metadata: bytes) -> bool:
    return not _NO_FUSION.search(metadata)


def processor_in(metadata: bytes) -> str | None:
    return found[1].decode() if (found := _PROCESSOR.search(metadata)) else None
