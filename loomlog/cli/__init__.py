"""The `loomlog` command. Each subcommand imports what it needs when it runs, to keep start-up short."""

import errno
import gc
import os
import sys

import click

from loomlog import __version__
from loomlog.cli import check, datalog, explore, mlir, products, reports, run
from loomlog.cli.options import report
from loomlog.diagnostics import LoomlogError

GC_THRESHOLDS = (200_000, 100, 100)  # nearly everything that a command makes lives until it ends


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except LoomlogError as error:
            report(error.diagnostic)
        except MemoryError:
            report(LoomlogError("limit", "out of memory").diagnostic)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # click ends quietly on a closed pipe
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
            report(LoomlogError("file", f"cannot write the output: {error.strerror}").diagnostic)
        except RecursionError:
            report(LoomlogError("limit", "the input is nested too deeply").diagnostic)
        sys.exit(1)


@click.group(
    cls=_Commands,
    commands=[
        mlir.lower,
        run.run,
        products.build,
        products.opt,
        check.check,
        mlir.fmt,
        products.facts,
        datalog.datalog,
        explore.query,
        explore.why,
        explore.shell,
        explore.draw,
        *reports.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="loomlog")
def commands() -> None:
    """Find what memory MLIR, LLVM IR and AMDGPU assembly touch, and what must wait for what, by Datalog rules.

    FILE may be `-` for standard input. Exit status: 0 done, 1 the input was refused or has errors, 2 wrong usage.

    \b
    Shell completion: eval "$(_LOOMLOG_COMPLETE=bash_source loomlog)", or zsh_source or fish_source.
    """


def main() -> None:
    gc.set_threshold(*GC_THRESHOLDS)
    commands(prog_name="loomlog")
