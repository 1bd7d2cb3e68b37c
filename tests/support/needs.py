"""What some tests need from outside the project. Without it they are skipped, except in CI, where they fail."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from loomlog.backend.codegen.device_libraries import installed

PROJECT = Path(__file__).parents[2]
SHARED = PROJECT.parent / "shared"
IS_FULL_SWEEP = bool(os.environ.get("LOOMLOG_FULL_SWEEP"))  # else the slowest sweeps take a share of their cases


def share(cases, one_in, start=0):
    """All in a full sweep, and else every so many. Tests with different `start`s take different ones."""
    cases = list(cases)
    return cases if IS_FULL_SWEEP else cases[start % one_in :: one_in] or cases


def _missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        _missing("the shared corpus and references")
    return path


def kernel_names():
    """With no corpus there is one case, so that it is reported as skipped."""
    return sorted(path.stem for path in (SHARED / "corpus/kernels").glob("*.mlir")) or ["absent"]


def kernel(name):
    return shared(f"corpus/kernels/{name}.mlir").read_text()


def fault(name):
    """One of the project's own smallest inputs for a kind of fault."""
    return (PROJECT / "tests/inputs/faults" / name).read_text()


def device_libraries():
    """The folder of ROCm's bitcode. loomlog finds it too, through `ROCM_PATH`."""
    libraries = installed() or _missing("ROCm's device libraries in ROCM_PATH")
    return Path(libraries.folder)


def program(name):
    return shutil.which(name) or _missing(name)


def tool(name, *arguments, given=b""):
    program(name)
    done = subprocess.run([name, *arguments], input=given, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def real_souffle():
    """Neither Debian nor conda-forge has it, so CI may skip this too."""
    if not shutil.which("souffle") or b"Word size: 64" not in tool("souffle", "--version"):
        pytest.skip("needs a Soufflé with 64-bit words on PATH")
