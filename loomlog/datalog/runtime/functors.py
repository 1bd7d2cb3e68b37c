"""Calls the functors that are not instructions of a rule's own code."""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import call, native
from loomlog.datalog.runtime.driver import Run


class Hosted(Struct):
    """What `Run.host` points at."""

    in_python: int  # takes a functor's number and the cells
    in_library: int  # takes one of the `functions` and the cells
    functions: Words  # by number: a `library_calls.Function`, or 0 for one in Python


@native
def apply(run: Run, number: int, cells: Words) -> int:
    """The arguments are in `cells`, and the result replaces the first. `number` counts in `hosted_names`."""
    hosted = Hosted(run.host)
    if hosted.functions[number]:
        return call(hosted.in_library, hosted.functions[number], cells)
    return call(hosted.in_python, number, cells)
