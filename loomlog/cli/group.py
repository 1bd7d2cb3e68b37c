"""Finds a subcommand by its name, and reports what it raises."""

import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from loomlog.cli.options import report
from loomlog.datalog.machine import cache
from loomlog.diagnostics import LoomlogError
from loomlog.files import escaped, guarded, system_failure
from loomlog.version import __version__

_MODULES = {
    **{name: name for name in ("check", "datalog", "diff", "draw", "query", "rules", "run", "test")},
    **dict.fromkeys(["lower", "fmt"], "mlir"),
    **dict.fromkeys(["build", "opt", "facts"], "products"),
    **dict.fromkeys(["why", "shell"], "explore"),
    "report": "reports",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """A mistyped name loads them all, so that click can suggest one."""
        for name in [cmd_name] if cmd_name in _MODULES else _MODULES:
            self.add_command(getattr(import_module(f"loomlog.cli.{_MODULES[name]}"), name))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        try:
            with guarded():
                return super().invoke(ctx)
        except click.UsageError as error:  # it may quote a file's name
            message = error.format_message()
            raise error if escaped(message) == message else click.UsageError(escaped(message), error.ctx) from None

    def main(self, *arguments: Any, **options: Any) -> Any:
        shown_before, cache.show_warning = cache.show_warning, report
        try:
            return super().main(*arguments, **options)
        except LoomlogError as error:
            failure = error
        except MemoryError:
            failure = LoomlogError("limit", "out of memory")
        except OSError as error:
            failure = system_failure(error)
        except RecursionError:
            failure = LoomlogError("limit", "the input is nested too deeply")
        finally:
            cache.show_warning = shown_before
        with suppress(OSError):  # standard error may be what failed
            for diagnostic in failure.diagnostics:
                report(diagnostic)
        sys.exit(1)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="loomlog")
def commands() -> None:
    """Find what memory C, MLIR, LLVM IR and AMDGPU assembly touch, and what must wait for what, by Datalog rules.

    FILE may be `-` for standard input. Exit status: 0 done, 1 the input was refused or has errors, 2 wrong usage.

    \b
    Shell completion: eval "$(_LOOMLOG_COMPLETE=bash_source loomlog)", or zsh_source or fish_source.
    """
