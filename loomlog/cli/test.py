"""The command that holds inputs to their comments."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loomlog.cli import options
from loomlog.cli.checking import checking
from loomlog.diagnostics import Diagnostic, LoomlogError, counted
from loomlog.files import STANDARD_STREAM, Clash, write_output

if TYPE_CHECKING:
    from loomlog.batch import Item
    from loomlog.expectations.comments import Comments
    from loomlog.inputs import Settings

_WORDS = "loomlog.words"
_HARMLESS_CFLAG = re.compile(r"-(?:[DUIO]|std=)[^@].*")  # others can make clang run a program or write a file


class _KeepsWords(click.Command):
    """A file's own flags are parsed after those of the command line."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_WORDS] = [*args]
        return super().parse_args(ctx, args)


@click.command(cls=_KeepsWords)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.lowered
@options.prints
@checking
def test(paths: tuple[str, ...], settings: "Settings", **_: object) -> None:
    """Hold each input to its comments: `expected-warning @+1 {{text}}` and its kin, `expect: GOAL`, `expect-not: GOAL`.

    A finding that nothing expects fails too. Without `--rules`, the input NAME.ll is tested with the NAME.dl beside it,
    or else with all the rules in the folder PATH.

    \b
    Example: loomlog test examples/rules
    """
    from loomlog.batch import find_items
    from loomlog.questions.rule_files import AboutRules, rule_paths_in

    words, shown, total, failed = click.get_current_context().meta[_WORDS], set[str](), 0, 0
    for path in paths:
        folder = path if os.path.isdir(path) and rule_paths_in(path) else None  # noqa: PTH112, which can raise
        for item in find_items([path], settings.target):
            found = _tested(item.loaded(), words, folder)
            total, failed = total + 1, failed + any(each.severity == "error" for each in found)
            for each in found:
                is_shared = isinstance(each, AboutRules) and each.severity != "error"
                if not (is_shared and str(each) in shown):
                    options.report(each, None if is_shared else item.path)
                shown.add(str(each))
    summary = f"{failed:,} of {counted(total, 'file')} failed\n" if failed else f"{counted(total, 'file')} passed\n"
    write_output(STANDARD_STREAM, summary.encode())
    sys.exit(bool(failed))


@click.command(add_help_option=False)
@click.argument("paths", nargs=-1)
@options.lowered
@checking
@click.pass_obj
def _one_test(request: dict[str, Any], /, paths: tuple[str, ...], **flags: Any) -> None:
    from loomlog.expectations.verdict import verdict

    request["found"] = [*verdict(request["item"], request["comments"], **flags)]


def _tested(item: "Item", words: Sequence[str], folder: str | None) -> list[Diagnostic]:
    from loomlog.expectations.comments import failure
    from loomlog.expectations.verdict import comments_of

    try:
        request: dict[str, Any] = {"item": item, "comments": (comments := comments_of(item))}
        try:
            with _context(request, comments, words, folder) as context:
                _one_test.invoke(context)
        except click.UsageError as error:
            return [failure(error.format_message(), next(comments.named("flags")).span)]
    except Clash:
        raise
    except LoomlogError as error:
        return error.diagnostics
    return list(request["found"])


def _context(request: dict[str, Any], comments: "Comments", words: Sequence[str], folder: str | None) -> click.Context:
    """A `--rules` in a comment is beside its file."""
    try:
        stated = [word for each in comments.named("flags") for word in shlex.split(each.text)]
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    alone, path = _one_test.make_context("flags", [*stated]).params, Path(request["item"].path)
    if alone["paths"]:
        raise click.UsageError(f"`{alone['paths'][0]}` is not a flag")
    for flag in (each for each in alone["cflags"] if not _HARMLESS_CFLAG.fullmatch(each)):
        raise click.UsageError(
            f"a comment may give clang only -D, -U, -I, -O and -std=, each as one word, not `{flag}`"
        )
    at = words.index("--") if "--" in words else len(words)
    context = _one_test.make_context("flags", [*words[:at], *stated], obj=request)
    given = context.params["own"][: len(context.params["own"]) - len(alone["own"])]
    beside = path.with_suffix(".dl")
    found = [beside] if beside.is_file() else [Path(folder)] if folder else []
    context.params["own"] = [*given, *(path.parent / each for each in alone["own"])] or found
    return context
