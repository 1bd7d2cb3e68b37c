"""Hands LLVM's work to a child process, and turns that process's death into a diagnostic."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from select import select
from typing import Any, Literal

from loomlog.backend.codegen.targets import DEFAULT_TARGET as DEFAULT_TARGET
from loomlog.backend.codegen.targets import TARGETS as TARGETS
from loomlog.diagnostics import LoomlogError, Span

COMPILE_SECONDS = 300.0

Product = Literal["hsaco", "object", "asm", "llvm"]


class _Worker:
    """Started on first use, kept for later jobs, and replaced when it dies."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self.stop)

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self._errors = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), str(os.getpid())]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors
            )
        return self._process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), self._errors, process:
                process.kill()

    def ask(self, job: str, arguments: tuple[object, ...], seconds: float | None, place: Span | None) -> Any:
        with self._lock:
            process = self.start()
            assert process.stdin and process.stdout
            try:
                self._errors.seek(0)
                self._errors.truncate()
                pickle.dump((job, arguments), process.stdin)
                process.stdin.flush()
                if not select([process.stdout], [], [], seconds)[0]:
                    raise LoomlogError("limit", f"LLVM did not finish in {seconds:g} seconds", place)
                return pickle.load(process.stdout)
            except BaseException as error:
                died = isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError)
                failure = self._failure(process.wait(), place) if died else error
                self.stop()
                raise failure from None

    def _failure(self, status: int, place: Span | None) -> LoomlogError:
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").splitlines()
        said = [line for line in lines if line.strip() and not line.startswith("warning: ")]
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        reason = (
            said[0].removeprefix("LLVM ERROR: ").removeprefix("error: ").removeprefix("<unknown>:0:0: ")
            if said
            else ending
        )
        return LoomlogError("llvm", f"LLVM gave up: {reason}"[:300], place, notes=[line[:200] for line in said[1:4]])


_worker = _Worker()


def warm_up() -> None:
    """Lets the child load LLVM while this process does other work."""
    _worker.start()


def require_known(target: str) -> str:
    if target not in TARGETS:  # LLVM aborts on a processor that it does not know
        notes = [f"the targets are {', '.join(TARGETS)}"]
        raise LoomlogError("target", f"unknown target `{target}`", notes=notes, help="choose one with `--target`")
    return target


def compile_for_device(text: str, target: str, product: str, place: Span | None) -> bytes:
    return bytes(_worker.ask("compile_for_device", (text, require_known(target), product), COMPILE_SECONDS, place))


def read_module(given: str | bytes, name: str) -> tuple[str, str]:
    """The module as LLVM prints it, and its triple. Or else nothing, and LLVM's complaint."""
    printed, remark = _worker.ask("read_module", (given, name, DEFAULT_TARGET), COMPILE_SECONDS, None)
    return printed, remark


def transform_module(text: str, target: str, step: Literal["verify", "promote", "optimize"], place: Span | None) -> str:
    return str(_worker.ask("transform_module", (text, require_known(target), step), COMPILE_SECONDS, place))


def emit_module(text: str, target: str, product: str, place: Span | None) -> bytes:
    return bytes(_worker.ask("emit_module", (text, require_known(target), product), COMPILE_SECONDS, place))


def run_on_host(text: str, blocks: list[bytearray], place: Span) -> None:
    """Calls `@entry` with pointers to copies of `blocks`, and then copies them back."""
    for block, after in zip(blocks, _worker.ask("run_on_host", (text, blocks), None, place), strict=True):
        block[:] = after
