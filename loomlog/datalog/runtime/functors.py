"""Calls the functors that are not instructions of a rule's own code."""

from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import call, native
from loomlog.datalog.runtime.driver import Run


@native
def apply(run: Run, number: int, cells: Words) -> int:
    """The arguments are in `cells`, and the result replaces the first. `number` counts in `hosted_names`."""
    return call(run.host, number, cells)
