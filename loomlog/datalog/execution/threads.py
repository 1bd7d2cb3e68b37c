"""The threads of a run that has several, as Python sees them."""

from array import array

from loomlog.datalog.execution.store import Arena, address, succeed
from loomlog.datalog.machine.library import address_of_symbol
from loomlog.datalog.runtime import memory, shared_loading, threads
from loomlog.datalog.runtime.pool import CACHE_LINE, Pool
from loomlog.datalog.runtime.shared_loading import Load
from loomlog.datalog.runtime.shared_sets import SPARES_BYTES
from loomlog.datalog.runtime.tables import Table
from loomlog.datalog.runtime.threads import SEMAPHORE_WORDS, Crew
from loomlog.datalog.schedule import runtime_symbol

_LEAST_ITEMS = 1 << 14
_LEAST_ROWS = 16
_LEAST_LOADED_ROWS = 600
_PORTION_NANOSECONDS = 25_000
_FUNCTIONS = {"run_parts": "threads", "share": "sharing"} | dict.fromkeys(
    ("intern_row", "intern_text", "fill_set"), "shared_sets"
)


class Threads:
    def __init__(self, count: int) -> None:
        arena = self._arena = Arena()

        def block(size: int) -> int:
            """On cache lines of its own."""
            return (arena.words([0] * ((size + 2 * CACHE_LINE) // 8)) + CACHE_LINE) & -CACHE_LINE

        crew = Crew(block(8 * len(Crew.positions)))
        crew.alarm, crew.handles = block(8 * SEMAPHORE_WORDS), arena.words([0] * count)
        self.pool = arena.new(
            Pool,
            threads=count,
            least_items=_LEAST_ITEMS,
            least_rows=_LEAST_ROWS,
            portion_nanoseconds=_PORTION_NANOSECONDS,
            crew=crew,
            counter=block(8),
            spares=block(SPARES_BYTES * count),
            **{name: address_of_symbol(runtime_symbol(f"{module}.{name}")) for name, module in _FUNCTIONS.items()},
        )
        self._load = arena.new(Load)
        succeed(threads.open_pool(self.pool))

    def begin_insert(self, table: Table, cells: "array[int]", count: int) -> bool:
        """Says whether it did. Nothing may then use the table before `finish_insert`, but this."""
        return count >= _LEAST_LOADED_ROWS and not shared_loading.begin_load(self._load, table, address(cells), count)

    def finish_insert(self) -> None:
        if self._load.table:
            succeed(shared_loading.finish_load(self._load))

    def close(self) -> None:
        threads.close_pool(self.pool)
        memory.release(self._load.rows)
