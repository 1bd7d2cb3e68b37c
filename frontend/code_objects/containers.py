"""The code objects in a bundle, an executable or a library, and the choice among them."""

import re
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from elftools.elf.sections import Section

from loomlog.diagnostics import LoomlogError, counted
from loomlog.frontend.code_objects import elf
from loomlog.frontend.code_objects.bundles import Entry, bundles
from loomlog.frontend.signatures import BUNDLE, ELF, is_code_object

_TARGET = re.compile(r"-(gfx[0-9a-z:+-]+)\Z")
_NOT_LINKED = (BUNDLE.decode(), ".llvm.offloading")  # the sections of `-fgpu-rdc` and of OpenMP
_MOST_LISTED = 6


class Part(NamedTuple):
    """A code object. After a `#`, its `key` names it: its target ID, and its bundle's number if there are several."""

    key: str
    target: str
    data: bytes


def has_bundles(name: str, stream: IO[bytes]) -> bool:
    """Of the host's ELF file."""
    with elf.opened(name, stream) as file:
        return any(map(_has_bundles, file.iter_sections()))


def _has_bundles(section: Section) -> bool:
    """A file of debugging information keeps the section, but not its bytes."""
    return section.name == ".hip_fatbin" and section["sh_type"] != "SHT_NOBITS" and bool(section["sh_size"])


def parts(name: str, stream: IO[bytes], target: str | None = None, key: str | None = None) -> list[Part]:
    """Those that run on `target`, or the one with `key`. There is at least one."""
    found, seen, count = [], dict[str, str](), 0
    for count, bundle in enumerate(_bundles(name, stream), 1):
        for id, data in bundle:
            if is_code_object(bytes(data[:20])) and (named := _TARGET.search(id)):
                seen[numbered := f"{named[1]}.{count}"] = named[1]
                if key in (numbered, named[1]) if key else not target or _runs_on(named[1], target):
                    found.append(Part(numbered, named[1], bytes(data)))
    if not seen:
        raise _only_ir(name)
    keys = list(seen) if count > 1 else list(seen.values())
    if not found and key:
        raise LoomlogError("target", f"{name} has no code object `{key}`", notes=[f"it has {_listed(keys)}"])
    if not found:
        notes = [f"it has code for {', '.join(dict.fromkeys(seen.values()))}"]
        raise LoomlogError("target", f"{name} has no code for {target}", notes=notes)
    return found if count > 1 else [part._replace(key=part.target) for part in found]


def only(name: str, found: Sequence[Part]) -> Part:
    if len(found) == 1:
        return found[0]
    targets = dict.fromkeys(part.target for part in found)
    advice = f"name one, as in `{name}#{found[0].key}`" + ", or give `--target`" * (len(targets) == len(found))
    message = f"{name} has {counted(len(found), 'code object')}, and this takes one"
    raise LoomlogError("target", message, notes=[f"they are {_listed([part.key for part in found])}"], help=advice)


def _listed(keys: Sequence[str]) -> str:
    rest = len(keys) - _MOST_LISTED
    return ", ".join(keys[:_MOST_LISTED]) + f" and {rest:,} more, which `loomlog report` lists" * (rest > 0)


def _runs_on(built_for: str, target: str) -> bool:
    """A feature that either leaves out may be on or off."""
    (processor, *settings), (wanted, *wanted_settings) = built_for.split(":"), target.split(":")
    both = {*settings, *wanted_settings}
    return processor == wanted and len({setting[:-1] for setting in both}) == len(both)


def _bundles(name: str, stream: IO[bytes]) -> Iterator[list[Entry]]:
    stream.seek(0)
    if stream.read(len(ELF)) != ELF:
        stream.seek(0)
        return bundles(name, stream.read())
    with elf.opened(name, stream) as file:
        sections = list(file.iter_sections())
        data = b"".join(elf.contents(name, section) for section in sections if _has_bundles(section))
        if not data and any(section.name.startswith(_NOT_LINKED) for section in sections):
            raise _only_ir(name)
        if not data:
            machine = str(file["e_machine"]).removeprefix("EM_")
            message = f"{name} has no AMDGPU code: it is an ELF file for {machine}, with no code in a `.hip_fatbin`"
            raise LoomlogError("unsupported", message, help="give a code object, or a file that HIP has compiled")
    return bundles(name, data)


def _only_ir(name: str) -> LoomlogError:
    advice = "if it is HIP that was compiled with `-fgpu-rdc`, give the executable or library that it is linked into"
    return LoomlogError(
        "unsupported", f"{name} has offloaded code, but no AMDGPU code object in a HIP bundle", help=advice
    )
