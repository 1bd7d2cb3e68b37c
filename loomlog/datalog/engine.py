"""Runs a program on facts in memory."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from loomlog.datalog.execution.compilation import in_advance, in_tiers
from loomlog.datalog.execution.database import Database
from loomlog.datalog.execution.host import Functors
from loomlog.datalog.execution.store import Shapes, Store
from loomlog.datalog.execution.values import Values
from loomlog.datalog.outline import Outline, functor_calls, outline_of
from loomlog.datalog.stated import declared
from loomlog.datalog.syntax import Program, Row
from loomlog.diagnostics import LoomlogError

if TYPE_CHECKING:
    from loomlog.datalog.execution.threads import Threads

Facts = Mapping[str, Collection[Row]]


class Engine:
    """A checked program. It computes only what the relations in `wanted` need, and the sizes of those in `counted`.

    With `optimize`, rules are interpreted, and those that turn out hot are planned and compiled for the input. Without,
    the whole program is compiled at once, in its written order. Given its `outline`, a program that was run before is
    not looked at.
    """

    def __init__(
        self,
        program: Program,
        wanted: Sequence[str],
        *,
        optimize: bool = True,
        counted: Sequence[str] = (),
        functors: Functors | None = None,
        outline: Outline | None = None,
    ) -> None:
        self._outline = outline = outline or outline_of(program)
        self.program, self.wanted, self.types = program, wanted, outline.types
        for name in (*wanted, *counted):
            if name not in self.types.columns:
                declared(program, name, None)
        self._functors = functors or {}
        if optimize:
            in_python = [f"@{name}" for name, function in self._functors.items() if callable(function)]
            self._compilation = in_tiers(program, outline, wanted, counted, in_python)
        else:
            self._compilation = in_advance(program, outline, wanted, counted)
        if not self._functors.keys() >= {*outline.called}:
            check_functors(program, self._functors)

    def database(self, threads: int = 1) -> Database:
        """It has the facts that the program states. Use it in a `with` statement."""
        store = Store(
            Shapes(self._compilation.storage.schemas, narrow=bool(self._compilation.tiers)), _threads(threads)
        )
        values = Values(store, self.types, self._compilation.constants)
        database = Database(self.program, self._compilation, self._functors, values, self.types)
        with ExitStack() as on_failure:
            on_failure.enter_context(database)
            for name, rows in self._outline.stated.items():
                database.add_rows(name, rows, is_stated=True)
            on_failure.pop_all()
        return database

    def run(self, facts: Facts) -> dict[str, list[Row]]:
        """Rows come back in no particular order."""
        with self.database() as database:
            for name, rows in facts.items():
                database.add_rows(name, rows)
            evaluate(database)
            return {name: database.rows(name) for name in self.wanted}


def _threads(count: int) -> "Threads | None":
    if count == 1:
        return None
    from loomlog.datalog.execution.threads import Threads

    return Threads(count)


def evaluate(database: Database, only: str | None = None) -> None:
    try:
        database.evaluate(only=only)
    except LoomlogError as error:
        if error.diagnostic.code == "interrupted":  # a caller that goes on after an error must stop too
            raise KeyboardInterrupt from error
        raise


def check_functors(program: Program, functors: Functors | None) -> None:
    """`functors` is None where the user has no way to give any."""
    for name, call in functor_calls(program).items():
        if functors is None:
            message, advice = "only `loomlog datalog` can call a functor of your own", "compute it by rules"
            raise LoomlogError("datalog-unsupported", message, call.span, help=advice)
        if name not in functors:
            message = f"there is no Python function for `{call.functor}`"
            advice = f"define `{name}` in a file, and give that with `--functors`"
            raise LoomlogError("datalog-unsupported", message, call.span, help=advice)
