"""The units of work that files and folders hold."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from loomlog import binaries, triton_cache
from loomlog.backend.codegen.toolchain import TARGETS
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.files import Clash, note_input, read_bytes, read_regular_file
from loomlog.inputs import Input, Level, Settings
from loomlog.languages import SUFFIXES
from loomlog.triton_cache import metadata

_COMPANIONS = (".llir", ".json")


@dataclass(frozen=True)
class Item:
    """A file, one code object of a file, or a kernel of a Triton cache, which may have the other two paths."""

    path: str
    ir_path: str | None = None
    launch_path: str | None = None
    contents: Mapping[str, bytes | Diagnostic] = field(default_factory=dict, repr=False, compare=False)

    @property
    def side_paths(self) -> list[str]:
        """Where Triton's IR would be, and its metadata if the file is given alone."""
        suffix = Path(self.path).suffix
        sought = {
            triton_cache.METADATA: not self.launch_path and suffix not in ("", ".json"),
            triton_cache.TTIR: suffix in triton_cache.SUFFIXES,
        }
        return [triton_cache.beside(self.path, each) for each, is_sought in sought.items() if is_sought]

    def _beside(self, path: str) -> bytes:
        return self.data(path) if path in self.contents else triton_cache.read_beside(path)

    def _included(self, path: str) -> bytes | None:
        return self.data(path) if path in self.contents else None if self.contents else read_regular_file(path)

    def loaded(self) -> "Item":
        """A copy that needs no disk. A file that cannot be read is an error only once it is used."""
        contents: dict[str, bytes | Diagnostic] = {}
        readers = {path: self.data for path in (self.path, self.ir_path, self.launch_path) if path}
        readers |= dict.fromkeys(self.side_paths, self._beside)
        for path, read in readers.items():
            try:
                contents[path] = read(path)
            except LoomlogError as error:
                contents[path] = error.diagnostic
        if isinstance(data := contents[self.path], bytes) and b".include" in data.lower():
            from loomlog.frontend.assembly.includes import contents_of_included

            contents = {**contents_of_included(self.path, data), **contents}
        return replace(self, contents=contents)

    def data(self, path: str) -> bytes:
        found = self.contents[path] if path in self.contents else read_bytes(path)
        if isinstance(found, Diagnostic):
            raise LoomlogError(found.code, found.message, notes=found.notes, help=found.help)
        return found

    def launch(self) -> metadata.Launch | None:
        if self.launch_path is None:
            return None
        try:
            launch = metadata.launch_in(self.data(self.launch_path))
        except ValueError as error:
            raise LoomlogError("file", f"{self.launch_path} is not valid JSON: {error}") from None
        if launch:
            return launch
        raise LoomlogError("file", f"{self.launch_path} lacks the `target` and `shared` of a Triton kernel")

    def input(self, settings: Settings, level: Level | None = None) -> Input:
        """Of a Triton kernel, the IR if `level` is "ir" and else the assembly, which is what really runs."""
        path = self.ir_path if level == "ir" and self.ir_path else self.path
        if launch := self.launch():
            settings = replace(settings, target=launch.target if launch.target in TARGETS else None, language=None)
        return Input(path, settings, self.data(path), self._beside, self._included, launch)


def find_items(paths: Iterable[str], target: str | None = None) -> list[Item]:
    """Files stay in the order given. A folder gives what it holds at any depth, by name, without what is hidden.

    A bundle, an executable or a library gives its code objects: all of them, or those for `target`.
    """
    items = []
    for path in paths:
        found = list(_in_folder(path)) if os.path.isdir(path) else [Item(path)]  # noqa: PTH112
        note = f"in a folder, loomlog reads {', '.join([*SUFFIXES, *binaries.SUFFIXES])}"
        items += found or [_failed(path, f"{path} has no file to read", note)]
    for item in items:
        _note(item)
    return [part for item in items for part in _split(item, target)]


def _split(item: Item, target: str | None) -> list[Item]:
    try:
        parts = binaries.parts_in(item.path, target)
    except Clash:
        raise
    except LoomlogError as error:
        return [replace(item, contents={item.path: error.diagnostic})]
    if parts is None:
        return [item]
    names = [f"{item.path}#{part.key}" for part in parts] if parts[1:] else [item.path]
    return [Item(name, contents={name: part.data}) for name, part in zip(names, parts, strict=True)]


def _note(item: Item) -> None:
    """Now, since an output that is one of these must stop all the work, and not only that item's."""
    for path in filter(None, (item.path, item.ir_path, item.launch_path)):
        note_input(path)
    for path in item.side_paths:
        try:
            triton_cache.read_beside(path)
        except Clash:
            raise
        except LoomlogError:  # an error only for a job that needs it
            pass


def _in_folder(root: str) -> Iterator[Item]:
    errors: list[OSError] = []
    for folder, inner, names in os.walk(root, onerror=errors.append):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        present = {Path(folder, name) for name in names if not name.startswith(".")}
        present -= {*filter(_is_special, present)}
        for path in sorted(present):
            if path.suffix == ".amdgcn":
                ir, launch = (str(each) if each in present else None for each in map(path.with_suffix, _COMPANIONS))
                yield Item(str(path), ir, launch)
            elif path.suffix in (".llir", ".hsaco") and path.with_suffix(".amdgcn") in present:
                continue
            elif path.suffix.lower() in SUFFIXES:
                yield Item(str(path))
            elif path.suffix in binaries.SUFFIXES and binaries.is_worth_reading(path):
                yield Item(str(path), launch_path=_launch_beside(path))
    yield from (_failed(error.filename, f"cannot read {error.filename}: {error.strerror}") for error in errors)


def _launch_beside(path: Path) -> str | None:
    """Triton can be told to keep only the code object and its metadata."""
    described = triton_cache.beside(str(path), triton_cache.METADATA)
    try:
        return described if path.suffix == ".hsaco" and triton_cache.read_beside(described) else None
    except Clash:
        raise
    except LoomlogError:  # the item's own job reports it
        return described


def _is_special(path: Path) -> bool:
    """A pipe or a device, which may never end. What cannot be looked at fails when it is read."""
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except OSError:
        return False


def _failed(path: str, message: str, *notes: str) -> Item:
    return Item(path, contents={path: Diagnostic("error", "file", message, notes=notes)})
