"""The flags of the commands that take many files."""

import click

jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(0, 1024),
    default=1,
    metavar="N",
    help="Use N processes, or one for each processor with 0.  [default: 1]",
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Send the work to this Dask cluster.")
