"""Runs a program on facts in memory."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from loomlog.datalog.execution.compilation import Compilation, InAdvance, OnDemand
from loomlog.datalog.execution.database import Database
from loomlog.datalog.execution.host import Functors
from loomlog.datalog.stated import declared, stated_row
from loomlog.datalog.syntax import Call, Program, Row, walk_all
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError

Facts = Mapping[str, Collection[Row]]


class Engine:
    """A checked program. It computes only what the relations in `wanted` need, and the sizes of those in `counted`.

    With `optimize`, each stratum is planned and compiled when its inputs are known. Without, the whole program is
    compiled at once and several times sooner, which is the better trade for small inputs.
    """

    def __init__(
        self,
        program: Program,
        wanted: Sequence[str],
        *,
        optimize: bool = True,
        counted: Sequence[str] = (),
        functors: Functors | None = None,
    ) -> None:
        self.program, self.wanted, self.types = program, wanted, Types(program)
        for name in (*wanted, *counted):
            declared(program, name, None)
        self._compilation: Compilation = (OnDemand if optimize else InAdvance)(program, self.types, wanted, counted)
        self._functors = functors or {}
        check_functors(program, self._functors)
        self._stated: dict[str, list[Row]] = defaultdict(list)
        for rule in program.rules:
            if (row := stated_row(rule, self.types)) is not None:
                self._stated[rule.head.relation].append(row)

    def database(self) -> Database:
        """It has the facts that the program states. Use it in a `with` statement."""
        database = Database(self.program, self.types, self._compilation, self._functors)
        for name, rows in self._stated.items():
            database.add_rows(name, rows, is_stated=True)
        return database

    def run(self, facts: Facts) -> dict[str, list[Row]]:
        """Rows come back in no particular order."""
        with self.database() as database:
            for name, rows in facts.items():
                database.add_rows(name, rows)
            evaluate(database)
            return {name: database.rows(name) for name in self.wanted}


def evaluate(database: Database) -> None:
    try:
        database.evaluate()
    except LoomlogError as error:
        if error.diagnostic.code == "interrupted":  # a caller that goes on after an error must stop too
            raise KeyboardInterrupt from error
        raise


def check_functors(program: Program, functors: Functors) -> None:
    for rule in program.rules if program.functors else ():
        for call in walk_all([rule.head, *rule.body]):
            if isinstance(call, Call) and call.functor.startswith("@") and not callable(functors.get(call.functor[1:])):
                raise LoomlogError(
                    "datalog-unsupported",
                    f"there is no Python function for `{call.functor}`",
                    call.span,
                    notes=["functors in shared libraries are not supported"],
                    help=f"define `{call.functor[1:]}` in a file, and give that with `--functors`",
                )
