"""The command that hands out the rules."""

from pathlib import Path

import click


@click.command()
@click.option(
    "--copy",
    "folder",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write them into this folder, which is new or empty.",
)
def rules(folder: Path) -> None:
    """Copy the bundled rules, to edit them and give them to `--rules-dir`.

    \b
    Example: loomlog rules --copy my-rules
    """
    from loomlog.backend.analysis.folder import copy_bundled

    copy_bundled(folder)
