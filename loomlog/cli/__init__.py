"""The `loomlog` command. Each subcommand imports what it needs when it runs, to keep start-up short."""

import atexit
import gc
import sys
from contextlib import suppress

from loomlog import startup

GC_THRESHOLDS = (400_000, 100, 100)  # nearly everything that a command makes lives until it ends


def __getattr__(name: str) -> object:
    """`commands` runs one in the caller's process. Only `main` prepares the process first."""
    if name != "commands":
        raise AttributeError(f"module 'loomlog.cli' has no attribute {name!r}")
    from loomlog.cli.group import commands

    return commands


def _start_llvm() -> None:
    """Its process takes as long to start as this one. If it cannot, its first job says so."""
    from loomlog.backend.codegen import toolchain
    from loomlog.diagnostics import LoomlogError

    with suppress(LoomlogError):
        toolchain.warm_up()


def main() -> None:
    gc.set_threshold(*GC_THRESHOLDS)
    subcommand = next((word for word in sys.argv[1:] if word.isalpha()), "")
    if subcommand in ("lower", "fmt") and "--split-input-file" not in sys.argv:
        gc.disable()  # one module is all that they make, and searching it takes a fifteenth of their time
    startup.prepare(subcommand)
    from loomlog import signals
    from loomlog.cli import streams

    streams.install()
    atexit.register(signals.unwind_on_termination())  # early, so that it runs late
    atexit.register(gc.freeze)  # or Python ends by searching everything for garbage
    if subcommand in ("build", "opt"):
        _start_llvm()
    from loomlog.cli.group import commands

    try:
        commands(prog_name="loomlog")
    except SystemExit as ending:
        if subcommand != "datalog" and isinstance(ending.code, int):  # functors may leave output in C's buffers
            startup.skip_teardown(ending.code)
        raise
