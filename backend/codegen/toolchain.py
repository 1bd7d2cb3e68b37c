"""Hands LLVM's work to a child process, and turns that process's death into a diagnostic."""

import atexit
import os
import pickle
import re
import select
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

from loomlog import signals
from loomlog.backend.codegen.targets import DEFAULT_TARGET as DEFAULT_TARGET
from loomlog.backend.codegen.targets import TARGETS as TARGETS
from loomlog.backend.codegen.targets import CodeOptions, Target
from loomlog.diagnostics import LoomlogError, Span

if TYPE_CHECKING:
    from subprocess import Popen

COMPILE_SECONDS = 300.0
MOST_GROWTH = 128 * 2**20  # bytes; LLVM keeps some memory from each job, and a large job leaves a large heap

Product = Literal["hsaco", "object", "asm", "llvm"]

_OWN_SIGNALS = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP)
# As LLVM, the C++ library, the dynamic loader and Python say that memory or the like ran out.
_EXHAUSTED = re.compile(
    r"LLVM ERROR: out of memory|terminate called .*std::bad_alloc|cannot allocate memory"
    r"|MemoryError|OSError: |ImportError: |RuntimeError: can't start new thread"
)
# What LLVM prints before the cause, such as the path at which it was built.
_PREAMBLE = re.compile(r"^(.*: (?=Assertion )|(LLVM ERROR: )?(error: )?(<unknown>:0:0: )?)")


class _Worker:
    """Started on first use, kept for later jobs, and replaced when it dies or has grown too much."""

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self.stop)

    def start(self) -> "Popen[bytes]":
        import subprocess  # assembly needs no LLVM, and these two are slow to import
        import tempfile

        if self._process is None or self._process.poll() is not None:
            self.stop()
            command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), str(os.getpid())]
            try:
                self._errors = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                with signals.deferred():  # or `stop` would not know of it
                    self._process = subprocess.Popen(
                        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors
                    )
            except OSError as error:
                raise LoomlogError("system", f"cannot start the process that runs LLVM: {error.strerror}") from None
        return self._process

    def warm_up(self) -> None:
        if self._lock.acquire(blocking=False):  # or another thread is using it
            try:
                self.start()
            finally:
                self._lock.release()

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
                pickle.dump((job, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)  # which copies no array
                process.stdin.flush()
                answers = select.poll()  # `select` takes no descriptor above 1,023
                answers.register(process.stdout, select.POLLIN)
                if not answers.poll(seconds and seconds * 1000):
                    raise LoomlogError("limit", f"LLVM did not finish in {seconds:g} seconds", place)
                answer, growth = pickle.load(process.stdout)
            except BaseException as error:
                died = isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError)
                failure = self._failure(process.wait(), place) if died else error
                self.stop()
                raise failure from None
            if growth > MOST_GROWTH:
                self.stop()
            return answer

    def _failure(self, status: int, place: Span | None) -> LoomlogError:
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").splitlines()
        if status < 0 and -status not in _OWN_SIGNALS:
            notes = ["the system does that when it runs out of memory"] * (status == -signal.SIGKILL)
            message = f"the process that runs LLVM was ended by signal {-status} ({signal.strsignal(-status)})"
            return LoomlogError("system", message, notes=notes)
        if lack := next(filter(_EXHAUSTED.match, lines), None):
            return LoomlogError("system", f"the process that runs LLVM failed: {lack.removeprefix('LLVM ERROR: ')}")
        said = [line for line in lines if line.strip() and not line.startswith("warning: ")]
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        reason = _PREAMBLE.sub("", said[0]) if said else ending
        return LoomlogError("llvm", f"LLVM gave up: {reason}"[:300], place, notes=[line[:200] for line in said[1:4]])


_worker = _Worker()


def warm_up() -> None:
    """Lets the child load LLVM while this process does other work."""
    _worker.warm_up()


def _plain(options: CodeOptions) -> SimpleNamespace:
    """In types that the worker can unpickle."""
    return SimpleNamespace(processor=options.target.processor.name, features=",".join(options.target.llvm_features))


def _code(job: str, text: str, options: CodeOptions, product: str, place: Span | None) -> bytes:
    from loomlog.frontend.llvm.targets import with_code_object_version

    text = with_code_object_version(text, options.code_object_version)
    code = bytes(_worker.ask(job, (text, _plain(options), product), COMPILE_SECONDS, place))
    if product != "asm":
        return code
    from loomlog.backend.codegen.assembly_text import with_names_quoted

    return with_names_quoted(code, text, place)


def compile_for_device(text: str, options: CodeOptions, product: str, place: Span | None) -> bytes:
    return _code("compile_for_device", text, options, product, place)


def read_module(given: str | bytes, name: str) -> tuple[str, str]:
    """The module as LLVM prints it, and its triple. Or else nothing, and LLVM's complaint."""
    printed, remark = _worker.ask("read_module", (given, name, _any_device()), COMPILE_SECONDS, None)
    return printed, remark


def triple_of_bitcode(given: bytes) -> str:
    """Nothing if it is damaged."""
    try:
        return str(_worker.ask("triple_of_bitcode", (given,), COMPILE_SECONDS, None))
    except LoomlogError as error:
        if error.diagnostic.code != "llvm":
            raise
        return ""


def _any_device() -> SimpleNamespace:
    return _plain(CodeOptions(Target.parse(DEFAULT_TARGET)))


def inline_and_promote(text: str, kept: Sequence[int], inlined: Sequence[int]) -> str:
    """These are the `Passes` of `frontend/importing/preparing.py`."""
    return str(_worker.ask("inline_and_promote", (text, kept, inlined, _any_device()), COMPILE_SECONDS, None))


def verify_module(text: str) -> str:
    """The module as LLVM prints it."""
    return str(_worker.ask("verify_module", (text,), COMPILE_SECONDS, None))


@cache
def device_layout() -> str:
    """The data layout that code is generated in, for every processor."""
    return str(_worker.ask("device_layout", (_any_device(),), COMPILE_SECONDS, None))


@lru_cache(1024)
def measure_type(data_layout: str, definitions: str, type: str) -> tuple[int, tuple[int, ...]] | None:
    """This is the `Measure` of `frontend/llvm/layout.py`."""
    measured = _worker.ask("measure_type", (data_layout, definitions, type), COMPILE_SECONDS, None)
    return (measured[0], measured[1]) if measured else None


def transform_module(text: str, options: CodeOptions, step: Literal["promote", "optimize"], place: Span | None) -> str:
    return str(_worker.ask("transform_module", (text, _plain(options), step), COMPILE_SECONDS, place))


def link_bitcode(text: str, bitcode: bytes, options: CodeOptions) -> str:
    return str(_worker.ask("link_bitcode", (text, bitcode, _plain(options)), COMPILE_SECONDS, None))


def link_modules(text: str, functions: str, options: CodeOptions) -> tuple[str, dict[str, str]]:
    """What it takes of `functions` becomes internal. The second result has the types that it declares otherwise."""
    printed, types = _worker.ask("link_modules", (text, functions, _plain(options)), COMPILE_SECONDS, None)
    return printed, types


def emit_module(text: str, options: CodeOptions, product: str, place: Span | None) -> bytes:
    return _code("emit_module", text, options, product, place)


def run_on_host(programs: list[tuple[str, list[bytearray]]], launches: list[tuple[int, bytes]], place: Span) -> int:
    """Each launch calls the `@entry` of a program, with pointers to copies of its blocks, and with bytes of its own.

    The first that does not return 0 is the last. Copies the blocks back, and returns how many launches came before it.
    """
    passed, changed = _worker.ask("run_on_host", (programs, launches), None, place)
    blocks = {id(block): block for _, own in programs for block in own}
    for block, after in zip(blocks.values(), changed, strict=True):
        block[:] = after
    return int(passed)
