"""What several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from loomlog.diagnostics import Diagnostic

if TYPE_CHECKING:
    from loomlog.backend.analysis import Rules

file = click.argument("file")
output = click.option("-o", "--output", default="-", metavar="OUT", help="Write here, not to standard output.")
graph = click.option("--graph", metavar="NAME", help="Take only this function or graph.")
assume_noalias = click.option("--assume-noalias", is_flag=True, help="Vouch that distinct arguments do not overlap.")
split = click.option(
    "--split-input-file", "split", is_flag=True, help="Take the pieces between `// -----` and `//--- name` lines apart."
)
skip_check = click.option("--skip-check", is_flag=True, help="Take a flat graph even if it is not finalized.")
form = click.option(
    "--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True, help="How to print."
)
rules_dir = click.option(
    "--rules-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    envvar="LOOMLOG_RULES_DIR",
    help="Use this copy of the rules folder.",
)


def load_rules(folder: Path | None) -> "Rules":
    from loomlog.backend.analysis import BUNDLED, Rules

    return Rules(folder or BUNDLED)


def report(diagnostic: Diagnostic) -> None:
    from loomlog.render import show

    show(diagnostic)
