"""Prefetching: a loop looks a few rows ahead, and asks for the memory that its next lookup will need for them."""

from collections.abc import Callable, Mapping, Sequence

from loomlog.datalog.codegen.access import Access
from loomlog.datalog.codegen.terms import Terms
from loomlog.datalog.planning.steps import Bind, Lookup, Scan, Step, Test, index_for
from loomlog.datalog.runtime import indexes
from loomlog.datalog.runtime.indexes import CACHED_ROWS
from loomlog.datalog.runtime.tables import Table
from loomlog.datalog.schedule import IndexKey
from loomlog.datalog.syntax import Constant, Variable

_ROWS = 32


class Lookahead:
    """Made before the loop opens, and written inside it."""

    def __init__(self, access: Access, terms: Terms, scan: Scan, later: Sequence[Step], first: str, end: str) -> None:
        self._access, self._terms, self._scan, self._end = access, terms, scan, end
        self._target = self._next_lookup(later) if access.optimize else None
        if self._target:
            f, self._due = access.f, access.f.slot("i64")
            rows = access.field(access.operand(self._target.relation), Table, "visible")
            is_large = f.value(f"icmp ugt i64 {rows}, {CACHED_ROWS}")
            f.do(f"store i64 {f.value(f'select i1 {is_large}, i64 {first}, i64 -1')}, ptr {self._due}")

    def _next_lookup(self, later: Sequence[Step]) -> Scan | Lookup | None:
        step = next((step for step in later if not isinstance(step, (Test, Bind))), None)
        if not isinstance(step, (Scan, Lookup)) or (self._scan.key and not index_for(self._scan)):
            return None
        names = {term.name for term in step.key.values() if isinstance(term, Variable)}
        is_plain = all(isinstance(term, (Variable, Constant)) for term in step.key.values())
        own = set(self._scan.binds.values())
        return step if is_plain and names & own and names <= own | self._terms.values.keys() else None

    def write(self, position: str, row_at: Callable[[str], str], places: Mapping[int, int]) -> None:
        if not (target := self._target):
            return
        access, f = self._access, self._access.f

        def key_of(number: str) -> dict[int, str]:
            row = row_at(number)
            self._terms.values |= {name: access.cell(row, places[c]) for c, name in self._scan.binds.items()}
            return {column: self._terms.value(term) for column, term in target.key.items()}

        def each_row(action: Callable[[dict[int, str]], object]) -> None:
            counter = f.slot("i64")
            f.do(f"store i64 {position}, ptr {counter}")
            with f.loop() as loop:
                number = f.value(f"load i64, ptr {counter}")
                action(key_of(number))
                f.do(f"store i64 {(following := f.value(f'add i64 {number}, 1'))}, ptr {counter}")
                f.leave_unless(f.value(f"icmp ne i64 {following}, {end}"), loop.done)

        with f.when(f.value(f"icmp eq i64 {position}, {f.value(f'load i64, ptr {self._due}')}")):
            farthest = f.value(f"add i64 {position}, {_ROWS}")
            end = access.module.call_typed(f, "i64", "llvm.smin.i64", f"i64 {farthest}", f"i64 {self._end}")
            f.do(f"store i64 {end}, ptr {self._due}")
            if isinstance(target, Lookup) and target.is_whole_row:
                each_row(lambda key: access.prefetch_row(target.relation, key))
                return
            index = (
                index_for(target) if isinstance(target, Scan) else IndexKey(target.relation, tuple(sorted(target.key)))
            )
            assert index, "a step with a key has an index"
            operand = access.operand(index)
            each_row(
                lambda key: access.call(indexes.prefetch_bucket, operand, access.fingerprint(index, key), is_hot=True)
            )
            if isinstance(target, Scan):
                each_row(lambda key: access.call(indexes.prefetch_entries, operand, access.fingerprint(index, key)))
