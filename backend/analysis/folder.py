"""What a folder of rules holds, and how to make a copy of ours."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from loomlog import rules
from loomlog.diagnostics import LoomlogError
from loomlog.files import is_present, read_bytes, write_files
from loomlog.frontend.subject import Language

BUNDLED = Path(rules.__file__).parent
INTERFACE_FILE = "interface.txt"

_WITH_OUTPUTS: dict[Language, tuple[str, ...]] = {
    "mlir": ("*.dl", "drawing/*.dl", "reports/mlir.dl", "reports/waits.dl", "questions/races.dl"),
    "llvm": ("llvm/*.dl", "reports/llvm.dl"),
    "asm": ("machine/*.dl", "reports/asm.dl", "reports/page.dl"),
}


def programs_for(language: Language) -> list[str]:
    """The whole programs: those that a step reads the outputs of, and the one that questions are asked against."""
    paths = (path for pattern in _WITH_OUTPUTS[language] for path in BUNDLED.glob(pattern))
    whole = (path for path in paths if b"\n.output " in path.read_bytes())
    return sorted([f"questions/{language}", *(path.relative_to(BUNDLED).with_suffix("").as_posix() for path in whole)])


def folder_of(program: Path) -> Path:
    """The folder of rules that a file is in, or else the file's own folder."""
    return next((folder for folder in program.parents if is_present(folder / INTERFACE_FILE)), program.parent)


def rule_files(root: Path, onerror: Callable[[OSError], None] | None = None) -> Iterator[str]:
    """The interface, and the programs and tables at any depth, outside hidden folders. `onerror` is for `os.walk`."""
    yield str(root / INTERFACE_FILE)
    for folder, inner, names in os.walk(root, onerror=onerror, followlinks=True):
        inner[:] = [name for name in inner if not name.startswith(".")]
        yield from (f"{folder}/{name}" for name in names if name.endswith((".dl", ".facts")))


def copy_bundled(folder: Path) -> None:
    """Writes all the files or none."""
    if ".." in folder.parts:  # it may follow a folder that is not there yet
        folder = Path(os.path.realpath(folder))
    if is_present(folder) and any(folder.iterdir()):
        advice = "name a new folder, and repeat there the edits that you want to keep"
        raise LoomlogError("file", f"cannot copy the rules to {folder}: it is not empty", help=advice)
    contents = {folder / path.relative_to(BUNDLED): read_bytes(path) for path in map(Path, rule_files(BUNDLED))}
    write_files(contents, make_folders=True)
