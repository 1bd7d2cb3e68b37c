"""Refuses a copy of the rules that does not fit this release. Nothing that it lacks is taken from the bundled ones."""

import os
import re
from pathlib import Path

from loomlog.backend.analysis.folder import BUNDLED, INTERFACE_FILE
from loomlog.datalog.outline import Outline
from loomlog.datalog.syntax import Program
from loomlog.diagnostics import LoomlogError
from loomlog.files import is_present, read_source

CHECK_PREFIX = "check_"

_UPGRADE = "make a new copy with `loomlog rules --copy DIR`, and repeat your edits in it"
_DIRECTIVE = re.compile(rf'\n\.(?:include "(.+)"|output ([\w, ]+)|decl ({CHECK_PREFIX}\w+))')


def require_interface(folder: Path) -> None:
    if folder == BUNDLED:
        return
    if not is_present(folder):
        problem = "there is no such folder"
    elif not is_present(folder / INTERFACE_FILE):
        problem = f"it has no `{INTERFACE_FILE}`, so it is from an earlier release, or is no copy of the rules"
    elif (stated := _interface_of(folder)) != (own := _interface_of(BUNDLED)):
        problem = f"its `{INTERFACE_FILE}` says {stated[:40]!r}, but this release has the interface {own!r}"
    else:
        return
    raise LoomlogError("rules", f"cannot use the rules in {folder}: {problem}", help=_UPGRADE)


def _interface_of(folder: Path) -> str:
    return re.sub("#.*", "", read_source(folder / INTERFACE_FILE).text).strip()


def program_path(folder: Path, name: str) -> Path:
    if not is_present(path := folder / f"{name}.dl"):
        raise LoomlogError("rules", f"the rules in {folder} have no `{name}.dl`", help=_UPGRADE)
    return path


def require_outputs_and_checks(program: Program, outline: Outline, name: str) -> None:
    """Those of the bundled program `name`. Checks are found by their prefix, so nothing else would miss one."""
    outputs, checks = bundled_outputs_and_checks(name)
    for output in sorted(outputs.difference(outline.outputs)):
        raise missing_output(program, output)
    for check in sorted(checks.difference(outline.types.columns)):
        advice = "declare it again; to turn the check off, delete its rules and keep its `.decl`"
        raise LoomlogError("rules", f"{program.sources[0].name} has lost the check `{check}`", help=advice)


def missing_output(program: Program, name: str) -> LoomlogError:
    return LoomlogError("rules", f"{program.sources[0].name} has no `.output {name}`", help=f"add it, or {_UPGRADE}")


def bundled_outputs_and_checks(name: str) -> tuple[set[str], set[str]]:
    """Our own files start a line with each directive, so they need not be parsed a second time."""
    outputs, checks, paths = set[str](), set[str](), [BUNDLED / f"{name}.dl"]
    for path in paths:
        for included, listed, check in _DIRECTIVE.findall("\n" + path.read_text(encoding="utf-8")):
            outputs.update(listed.replace(",", " ").split())
            checks.update([check] if check else [])
            if included and (other := Path(os.path.normpath(path.parent / included))) not in paths:
                paths.append(other)
    return outputs, checks
