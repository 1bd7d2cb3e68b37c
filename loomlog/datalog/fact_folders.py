"""A folder of one input's `.facts` files, with a list of them that tells them from the user's own."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from hashlib import file_digest, sha256
from pathlib import Path

from loomlog.datalog.fact_files import format_rows
from loomlog.datalog.syntax import Row
from loomlog.diagnostics import LoomlogError, counted
from loomlog.files import is_present, write_files

LIST = ".written-by-loomlog"

_ALWAYS_WRITTEN = {"opcode.facts", "operation.facts", "operand.facts"}  # also by the releases that kept no list
_MOST_NAMED = 5
# The format cannot quote, so these are written as MLIR writes them. So is a backslash that could be taken for that.
_ESCAPED = re.compile(r"[\t\n\r]|\\(?=09|0A|0D|5C)")


def write_facts(folder: Path, relations: Mapping[str, Collection[Row]], known: Callable[[], Collection[str]]) -> None:
    """In the place of an earlier input's. `known` gives the relations that any input may have."""
    texts = {
        f"{name}.facts": format_rows(tuple(map(_escaped, row)) for row in rows).encode()
        for name, rows in relations.items()
    }
    if ".." in folder.parts:  # it may follow a folder that is not there yet
        folder = Path(os.path.realpath(folder))
    stale = _stale(folder, texts, known) if folder.is_dir() else []
    listed = "".join(f"{sha256(text).hexdigest()}  {name}\n" for name, text in texts.items())
    contents = {folder / name: text for name, text in (texts | {LIST: listed.encode()}).items()}
    write_files(contents, make_folders=True, removed=[folder / name for name in stale])


def _escaped(cell: object) -> object:
    return _ESCAPED.sub(lambda found: f"\\{ord(found[0]):02X}", cell) if isinstance(cell, str) else cell


def _stale(folder: Path, written: Collection[str], known: Callable[[], Collection[str]]) -> list[str]:
    """Refuses where a file that is in the way may be the user's work."""
    present = {path.name for path in folder.iterdir() if path.suffix == ".facts" and path.is_file()}
    filled = {name for name in present if (folder / name).stat().st_size}
    has_list = is_present(folder / LIST)
    if not has_list and present >= _ALWAYS_WRITTEN:
        if others := filled - {*written}:
            others &= {f"{name}.facts" for name in known()}
            _refuse(folder, others, "of another language or level, with no record of who wrote it")
        return []
    lines = (folder / LIST).read_text(errors="replace").splitlines() if has_list else []
    digests = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    _refuse(folder, filled & {*written} - digests.keys(), "that would be replaced, and that `facts` did not write")
    stale = present & digests.keys() - {*written}
    changed = {name for name in stale if _digest(folder / name) != digests[name]}
    _refuse(folder, changed, "of an earlier input, changed since `facts` wrote it")
    return sorted(stale)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, sha256).hexdigest()


def _refuse(folder: Path, names: Collection[str], what: str) -> None:
    if names:
        first, *others = sorted(names)
        more = ", ..." * (len(others) > _MOST_NAMED)
        notes = [f"and {counted(len(others), 'other')}: {', '.join(others[:_MOST_NAMED])}{more}"] if others else []
        advice = "move or delete what is in the way, or give `-o` another folder"
        raise LoomlogError("file", f"{folder / first} is a relation {what}", notes=notes, help=advice)
