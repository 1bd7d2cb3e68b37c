"""Finds and runs the LLVM tools that compile, expand and disassemble."""

import os
import re
import resource
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, NamedTuple

from loomlog.dependencies import lookup, note_unrepeatable
from loomlog.diagnostics import LoomlogError

MOST_ERROR_BYTES = 256 << 10

_VERSION = re.compile(rb"(?:LLVM|clang) version ([0-9]+)")


class Limits(NamedTuple):
    printed_bytes: int
    memory_bytes: int
    seconds: int  # of the processor, so that a busy machine gives the same result


class Printed(NamedTuple):
    status: int
    output: str
    errors: str
    exceeded: str | None  # the limit that stopped it, in words


class _Program(NamedTuple):
    """Its size and time tell when it has been replaced."""

    path: str
    size: int
    modified: int


def find(name: str) -> str | None:
    """ROCm's, if `ROCM_PATH` is set. Otherwise the newest in `PATH`, as an old one lacks the recent processors."""
    return _newest(_installed(name))


def require(name: str, purpose: str) -> str:
    if found := find(name):
        return found
    raise missing(name, purpose)


def missing(name: str, purpose: str) -> LoomlogError:
    advice = f"install LLVM or ROCm, and put `{name}` in `PATH`, or set `ROCM_PATH`"
    return LoomlogError("tool", f"{purpose} needs `{name}`, which was not found", help=advice)


@lookup
def _installed(name: str) -> tuple[_Program, ...]:
    return _found(name, os.environ.get("ROCM_PATH", ""), tuple(os.get_exec_path()))


@cache
def _found(name: str, rocm: str, folders: tuple[str, ...]) -> tuple[_Program, ...]:
    for path in (Path(rocm, folder, name) for folder in ("llvm/bin", "lib/llvm/bin") if rocm):
        if os.access(path, os.X_OK):
            return (_program(path),)
    versioned, programs = re.compile(rf"{name}(?:-[0-9]+)?"), dict[Path, _Program]()
    for folder in folders:
        with suppress(OSError):
            for path in sorted(Path(folder, each) for each in os.listdir(folder) if versioned.fullmatch(each)):  # noqa: PTH208
                if os.access(path, os.X_OK):
                    programs.setdefault(path.resolve(), _program(path))
    return tuple(programs.values())


def _program(path: Path) -> _Program:
    status = path.stat()
    return _Program(str(path.absolute()), status.st_size, status.st_mtime_ns)


@cache
def _newest(programs: tuple[_Program, ...]) -> str | None:
    paths = [program.path for program in programs]
    return max(paths, key=_version) if paths[1:] else next(iter(paths), None)


def _version(program: str) -> int:
    printed = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return int(found[1]) if (found := _VERSION.search(printed.stdout)) else 0


def run(command: Sequence[str], limits: Limits, given: bytes = b"", folder: str | None = None) -> Printed:
    """It prints into files, since the system can limit their size."""
    with tempfile.TemporaryFile(buffering=0) as output, tempfile.TemporaryFile(buffering=0) as errors:
        start = errors.seek(limits.printed_bytes - MOST_ERROR_BYTES)  # the one limit then ends a flood of them early
        status = subprocess.run(
            command,
            input=given,
            stdout=output,
            stderr=errors,
            cwd=folder,
            env={**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"},  # or a crash takes seconds
            preexec_fn=partial(_confine, limits),
            check=False,
        ).returncode
        printed, complaints = _read_from(output, 0), _read_from(errors, start)
    if status < 0:
        note_unrepeatable()
    exceeded = None
    if len(printed) >= limits.printed_bytes:
        exceeded = f"{limits.printed_bytes >> 20} MiB of text"
    elif status == -signal.SIGXCPU:
        exceeded = f"{limits.seconds} s"
    elif status < 0 and (b"out of memory" in complaints or b"bad_alloc" in complaints):
        exceeded = f"{limits.memory_bytes >> 20} MiB of memory"
    return Printed(status, printed.decode(errors="replace"), complaints.decode(errors="replace"), exceeded)


def _read_from(file: IO[bytes], start: int) -> bytes:
    file.seek(start)
    return file.read()


def _confine(limits: Limits) -> None:
    for kind, most in (
        (resource.RLIMIT_FSIZE, limits.printed_bytes),
        (resource.RLIMIT_DATA, limits.memory_bytes),
        (resource.RLIMIT_CPU, limits.seconds),
        (resource.RLIMIT_CORE, 0),
    ):
        soft, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (most if soft == resource.RLIM_INFINITY else min(most, soft), hard))
