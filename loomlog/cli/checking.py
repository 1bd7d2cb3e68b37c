"""The flags that say what to check, which `check` and `test` share."""

import re
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from loomlog.cli import options
from loomlog.diagnostics import Diagnostic, did_you_mean
from loomlog.questions.codes import BUNDLED_CODES, ON_REQUEST, Selection

if TYPE_CHECKING:
    from loomlog.inputs import Settings
    from loomlog.questions.rule_files import RuleFile


def _codes(_: click.Context, option: click.Parameter, given: Sequence[str]) -> frozenset[str]:
    return frozenset(code.strip() for each in given for code in each.split(","))


def checking(command: Callable[..., None]) -> Callable[..., None]:
    """Passes them on as `checks`, `selection` and `settings`."""

    @options.own_rules
    @click.option("--select", multiple=True, callback=_codes, metavar="CODE", help="Show only these. May be repeated.")
    @click.option("--ignore", multiple=True, callback=_codes, metavar="CODE", help="Leave these out. May be repeated.")
    @click.option("--remarks", is_flag=True, help="Also show needless waits, bank conflicts and uncoalesced accesses.")
    @options.graph
    @click.option(
        "--as-written", is_flag=True, help="Do not lower a graph first: what lowering would remove is an error."
    )
    @options.split
    @options.level
    @options.launch
    @options.offload
    @options.settings
    @wraps(command)
    def with_checks(
        own: Sequence[Path],
        select: frozenset[str],
        ignore: frozenset[str],
        remarks: bool,
        graph: str | None,
        as_written: bool,
        split: bool,
        level: Any,
        settings: "Settings",
        **others: object,
    ) -> None:
        from loomlog.questions.checks import Checks
        from loomlog.questions.rule_files import read_rule_files

        if as_written and settings.offload:
            raise click.UsageError("`--as-written` checks no lowered graph, so it cannot go with `--offload`")
        files, selection = read_rule_files(own, settings.rules.folder), Selection(select, ignore)
        _require_codes(selection, files, settings.rules.folder)
        own_remarks = (file for file in files if select and file.mentions("diagnostic_remark"))
        remarks |= bool(select & ON_REQUEST) or any(select & _quoted(file.texts) for file in own_remarks)
        checks = Checks(files, level, graph, as_written, split, remarks)
        command(checks=checks, selection=selection, settings=settings, **others)

    return with_checks


def _quoted(texts: Sequence[str]) -> set[str]:
    return {word for text in texts for word in re.findall(r'"([^"\n]*)"', text)}


def _require_codes(selection: Selection, own: Sequence["RuleFile"], folder: Path) -> None:
    """A misspelt one would select nothing, and pass. A code of the user's stands in quotes in their rules."""
    if not (unknown := (selection.selected | selection.ignored) - BUNDLED_CODES):
        return
    from loomlog.backend.analysis.folder import BUNDLED, rule_files
    from loomlog.files import read_source

    edited = [read_source(path).text for path in rule_files(folder)] if folder != BUNDLED else []
    known = BUNDLED_CODES | _quoted([*edited, *(text for file in own for text in file.texts)])
    for code in sorted(unknown - known):
        advice = did_you_mean(code, known) or "a check of your own needs `--rules`, and its code in quotes there"
        if code in selection.selected:
            raise click.BadParameter(f"no check has the code `{code}`: {advice}", param_hint="'--select'")
        options.report(Diagnostic("warning", "rules", f"no check has the code `{code}` to ignore", help=advice))
