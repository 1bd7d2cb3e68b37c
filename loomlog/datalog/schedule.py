"""What the planner hands to the database: how relations are stored, and which jobs fill them. It can be cached."""

from functools import lru_cache
from typing import NamedTuple


class Schema(NamedTuple):
    primitives: tuple[str, ...]
    may_narrow: bool = True  # its numbers can start with 32 bits, and widen when one does not fit
    numbered: bool = False  # a lookup must find the row's number, so the table cannot be packed
    same_layout_as: str | None = None  # a relation whose rows must have the same layout


class Layout(NamedTuple):
    """See `runtime/tables.py` for places and packing."""

    places: tuple[int, ...]
    width: int
    packed: bool

    def is_wide(self, column: int) -> bool:
        return bool(self.places[column] & 1)


@lru_cache(4096)
def layout_of(schema: Schema, narrow: bool) -> Layout:
    """Symbols and records are numbered from 0, and so are always narrow where anything may be."""
    wide = [
        not schema.may_narrow or primitive == "float" or (primitive in ("number", "unsigned") and not narrow)
        for primitive in schema.primitives
    ]
    places, size = _packed_together(wide)
    return Layout(places, max(1, (size + 7) // 8), size <= 8 and not any(wide) and not schema.numbered)


def _packed_together(wide: list[bool]) -> tuple[tuple[int, ...], int]:
    places, size = [0] * len(wide), 0
    for column in sorted(range(len(wide)), key=lambda column: not wide[column]):
        places[column], size = size + wide[column], size + (8 if wide[column] else 4)
    return tuple(places), size


class IndexKey(NamedTuple):
    relation: str
    columns: tuple[int, ...]
    sorted_by: int | None = None
    primitive: str = "number"  # as which that column is compared
    in_runs: bool = False  # see `runtime/runs.py`
    only_new: bool = False  # it has only the rows of the last iteration
    breaks_ties: bool = False  # by the words of the other columns, from the left


class IndexLayout(NamedTuple):
    """See `runtime/indexes.py`."""

    is_exact: bool  # equal fingerprints mean equal keys
    multiplier: int
    places: dict[int, int]  # of the columns that an entry holds, the sorted one first
    stride: int


def index_layout(key: IndexKey, layout: Layout) -> IndexLayout:
    is_exact = len(key.columns) < 2 or (len(key.columns) == 2 and not any(map(layout.is_wide, key.columns)))
    kept = [column for column in range(len(layout.places)) if not is_exact or column not in key.columns]
    kept.sort(key=lambda column: column != key.sorted_by)
    places, stride = _packed_together([layout.is_wide(column) for column in kept])
    return IndexLayout(
        is_exact, 2**32 if is_exact else 0x5851F42D4C957F2D, dict(zip(kept, places, strict=True)), stride
    )


def record_table(arity: int) -> str:
    """A record is the number of its row in this table, plus one."""
    return f"[{arity}]"


def runtime_symbol(name: str) -> str:
    """Of `module.function`. The module is imported only if its code is not in the cache."""
    return f"loomlog.datalog.runtime.{name}"


class Symbol(NamedTuple):
    text: str


Operand = str | IndexKey | Symbol | int  # a string is the name of a table


class Interpreted(NamedTuple):
    """The bytecode of a pass, and what it takes to plan that again or to compile it."""

    bytecode: bytes
    variables: int  # the registers between the frame and the operands
    clause: bytes  # see `packing.py`; this and the next two make a `Pass`
    growing: tuple[str, ...]
    delta: int | None
    has_choice: bool  # sizes could give it another plan
    calls: tuple[str, ...]  # the functors that may have effects


class Job(NamedTuple):
    """One pass of one rule, or a function of the runtime. It adds to `head`."""

    function: str
    rule: int  # -1 if it is not for any one rule
    head: str
    operands: tuple[Operand, ...]
    source: str | None = None  # the relation of the outermost loop
    only_new: bool = False  # of the source's rows
    delta: str | None = None  # the job can be skipped if this has no new rows,
    needs_rows: tuple[str, ...] = ()  # if one of these is empty,
    needs_old_rows: tuple[str, ...] = ()  # or if one of these has only new rows
    probed: tuple[str, ...] = ()  # it looks up whole rows in these
    may_be_shared: bool = False  # among threads
    interpreted: Interpreted | None = None


class Stage(NamedTuple):
    """A stratum, ready to run."""

    growing: tuple[str, ...]
    once: list[Job]
    repeated: list[Job]
    final: list[Job]


class Storage(NamedTuple):
    """The relations that rules run on, which include helpers of the program's own."""

    schemas: dict[str, Schema]
    loaded_into: dict[str, str]  # where a relation's facts go, if not into itself
    stated_into: dict[str, str]  # and those that the program states
    sizes: dict[str, str]  # a relation with one number, for a relation that is only counted
    dead_after: list[list[str]]  # after each stratum, the relations that nothing needs any more
    stratum_of: dict[str, int]  # for each wanted relation that has rules
    earlier: dict[int, list[int]]  # the strata that each one reads
