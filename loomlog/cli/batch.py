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
no_cache = click.option(
    "--no-cache", is_flag=True, envvar="LOOMLOG_NO_CACHE", help="Neither reuse nor keep the result for each file."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Send the work to this Dask cluster.")
