"""Writes one plan as a function of nested loops."""

from collections.abc import Mapping, Sequence

from loomlog.datalog.codegen.access import Access
from loomlog.datalog.codegen.lookahead import Lookahead
from loomlog.datalog.codegen.terms import Terms
from loomlog.datalog.planning.clauses import Clause
from loomlog.datalog.planning.plan import Plan
from loomlog.datalog.planning.steps import Bind, Cut, Fold, Generate, Lookup, Order, Scan, Step, Test, Unpack, index_for
from loomlog.datalog.runtime import driver, runs, sets
from loomlog.datalog.runtime.bounds import BOUNDS, dividing_entry
from loomlog.datalog.runtime.driver import Worker
from loomlog.datalog.runtime.indexes import Index
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.tables import BATCH, Table
from loomlog.datalog.schedule import IndexKey, record_table
from loomlog.datalog.syntax import Term


class Loops:
    """`_onward` has a label for each open loop, which goes on to its next row. The first leaves them all."""

    def __init__(self, access: Access, terms: Terms) -> None:
        self._access, self._f, self._terms = access, access.f, terms
        self._onward = [access.f.label()]

    def write(self, clause: Clause, plan: Plan) -> None:
        access, f = self._access, self._f
        batch, gathered = access.field("%worker", Worker, "batch"), self._variable("0")
        self._steps(plan.steps)
        layout, row = access.layouts(clause.rule.head.relation), [self._terms.value(term) for term in plan.row]
        for column, value in enumerate(row):
            if not layout.is_wide(column) and (fits := access.fits(value)):
                access.fault_unless(fits, Status.TOO_WIDE)
        self._claim(clause, row)
        position = self._load(gathered)
        access.store(access.offset(batch, position, 8 * layout.width), access.row_words(layout, row))
        self._store(gathered, following := f.value(f"add i64 {position}, 1"))
        self._require(f"eq i64 {following}, {BATCH}")
        self._store(gathered, "0")
        access.pass_on(access.call(driver.flush, "%worker", BATCH))
        f.jump(self._onward[-1])
        f.start(self._onward[0])
        f.terminate(f"ret i64 {access.call(driver.flush, '%worker', self._load(gathered))}")
        access.finish()

    def _claim(self, clause: Clause, row: Sequence[str]) -> None:
        access = self._access
        keys = {table: access.on_stack([row[column] for column in columns]) for table, columns in clause.claims}
        for table, key in keys.items():
            access.probed[table] = None
            if not clause.forced:
                self._require(f"slt i64 {access.call(sets.find_row, access.operand(table), key)}, 0")
        for table, key in keys.items():
            access.allocated(access.call(sets.intern_row, access.operand(table), key))

    def _variable(self, value: str) -> str:
        self._store(slot := self._f.slot("i64"), value)
        return slot

    def _load(self, slot: str) -> str:
        return self._f.value(f"load i64, ptr {slot}")

    def _store(self, slot: str, value: str) -> None:
        self._f.do(f"store i64 {value}, ptr {slot}")

    def _require(self, comparison: str) -> None:
        self._f.leave_unless(self._f.value(f"icmp {comparison}"), self._onward[-1])

    def _values(self, terms: Mapping[int, Term]) -> dict[int, str]:
        return {column: self._terms.value(term) for column, term in terms.items()}

    def _steps(self, steps: Sequence[Step]) -> None:
        for position, step in enumerate(steps):
            match step:
                case Scan():
                    self._scan(step, steps[position + 1 :])
                case Lookup():
                    self._look_up(step)
                case Test():
                    self._f.leave_unless(self._terms.holds(step), self._onward[-1])
                case Bind():
                    self._terms.values[step.variable] = self._terms.value(step.term)
                case Unpack():
                    self._unpack(step)
                case Generate():
                    self._generate(step)
                case Fold():
                    self._fold(step)
                case Cut():
                    del self._onward[-step.loops :]

    def _open_loop(self, first: str, end: str, step: int = 1) -> str:
        f, counter, again = self._f, self._variable(first), self._f.label()
        f.start(again)
        position = self._load(counter)
        self._require(f"ne i64 {position}, {end}")
        self._store(counter, f.value(f"add i64 {position}, {step}"))
        self._onward.append(again)
        return position

    def _scan(self, scan: Scan, later: Sequence[Step]) -> None:
        access, key = self._access, self._values(scan.key)
        if index := index_for(scan):
            layout = access.index_layout(index)
            places, stride, compared = layout.places, layout.stride, {} if layout.is_exact else key
            first, size = access.bucket(index, key)
            end = self._f.value(f"add i64 {first}, {size}")
            if scan.order:
                narrow = self._each_run_between if scan.order.in_runs else self._between
                first, end = narrow(index, scan.order, first, end)
            entries = access.field(access.operand(index), Index, "entries")

            def row_at(number: str) -> str:
                return access.offset(entries, number, stride)
        else:
            table, whole = access.operand(scan.relation), access.layouts(scan.relation)
            places, compared = dict(enumerate(whole.places)), key
            first, end = ("%first", "%end") if scan.is_source else self._visible_rows(table, scan.only_new)

            def row_at(number: str) -> str:
                """An insertion may move the rows, so each is found afresh and read before the body runs."""
                return access.offset(access.field(table, Table, "rows"), number, 8 * whole.width)

        if scan.order and scan.order.descending:
            position = self._open_loop(self._f.value(f"sub i64 {end}, 1"), self._f.value(f"sub i64 {first}, 1"), -1)
        else:
            lookahead = Lookahead(access, self._terms, scan, later, first, end)
            position = self._open_loop(first, end)
            lookahead.write(position, row_at, places)
        if scan.order and scan.order.in_runs:
            del self._onward[-2]  # to a cut, the loops over runs and over their entries are one
        if any(isinstance(step, (Scan, Fold)) for step in later):  # an innermost loop ends soon enough
            access.poll()
        row = row_at(position)
        for column, value in compared.items():
            self._require(f"eq i64 {access.cell(row, places[column])}, {value}")
        for column, variable in scan.binds.items():
            self._terms.values[variable] = access.cell(row, places[column])

    def _visible_rows(self, table: str, only_new: bool) -> tuple[str, str]:
        field = self._access.field
        return field(table, Table, "first_new") if only_new else "0", field(table, Table, "visible")

    def _each_run_between(self, index: IndexKey, order: Order, first: str, end: str) -> tuple[str, str]:
        """Opens a loop over the runs of a bucket, the last one first."""
        f, rest, again = self._f, self._variable(end), self._f.label()
        f.start(again)
        end = self._load(rest)
        self._require(f"ne i64 {first}, {end}")
        self._onward.append(again)
        length = self._access.call(runs.last_run, f.value(f"sub i64 {end}, {first}"))
        self._store(rest, start := f.value(f"sub i64 {end}, {length}"))
        limits = self._variable(start), self._variable(end)
        with f.when(f.value(f"icmp uge i64 {length}, {runs.LEAST_RUN}")):
            for limit, value in zip(limits, self._between(index, order, start, end), strict=True):
                self._store(limit, value)
        return self._load(limits[0]), self._load(limits[1])

    def _between(self, index: IndexKey, order: Order, first: str, end: str) -> tuple[str, str]:
        access = self._access
        for operator, term in order.bounds:
            limit = self._terms.value(term)
            found = access.call(dividing_entry, access.operand(index), first, end, limit, BOUNDS[operator])
            first, end = (found, end) if ">" in operator else (first, found)
        return first, end

    def _look_up(self, lookup: Lookup) -> None:
        access, f, key = self._access, self._f, self._values(lookup.key)
        index = IndexKey(lookup.relation, tuple(sorted(key)))
        if not key:
            found = f.value(f"icmp ne i64 {access.field(access.operand(lookup.relation), Table, 'visible')}, 0")
        elif lookup.is_whole_row:
            found = access.has_row(lookup.relation, key)
        elif access.index_layout(index).is_exact:
            found = f.value(f"icmp ne i64 {access.bucket(index, key)[1]}, 0")
        else:
            outer, absent = self._onward, f.label()
            self._onward = [absent if lookup.negated else outer[-1]]
            self._scan(Scan(lookup.relation, lookup.key, {}), [])
            self._onward = outer
            if lookup.negated:
                f.jump(outer[-1])
                f.start(absent)
            return
        f.leave_unless(f.value(f"xor i1 {found}, true") if lookup.negated else found, self._onward[-1])

    def _unpack(self, unpack: Unpack) -> None:
        access, arity = self._access, len(unpack.fields)
        table, number = (
            access.operand(record_table(arity)),
            self._f.value(f"sub i64 {self._terms.value(unpack.record)}, 1"),
        )
        self._require(f"ult i64 {number}, {access.field(table, Table, 'count')}")
        row = access.offset(access.field(table, Table, "rows"), number, 8 * arity)
        for position, name in enumerate(unpack.fields):
            self._terms.values[name] = access.cell(row, 8 * position + 1)

    def _generate(self, generate: Generate) -> None:
        """Counts toward the limit if there is no step. A step of 0 gives only the start."""
        f, primitive, arithmetic = self._f, generate.call.primitive, self._terms.arithmetic
        start, limit, *given = (self._terms.value(term) for term in generate.call.arguments)
        direction = arithmetic.apply("direction", primitive, ["0", *given] if given else [start, limit])
        step = given[0] if given else arithmetic.apply(f"to_{primitive}", "number", [direction])
        current, again = self._variable(start), f.label()
        f.start(again)
        self._access.poll()
        value = self._terms.values[generate.variable] = self._load(current)
        f.leave_unless(arithmetic.precedes(primitive, value, limit, direction), self._onward[-1])
        self._store(current, arithmetic.apply("advance", primitive, [value, limit, direction, step]))
        self._onward.append(again)

    def _fold(self, fold: Fold) -> None:
        f, arithmetic, outer = self._f, self._terms.arithmetic, self._onward
        total, count, self._onward = self._variable("0"), self._variable("0"), [f.label()]
        last = fold.steps[-1] if fold.steps else None
        if fold.function == "count" and isinstance(last, Scan) and (index := self._exact_index(last)):
            self._steps(fold.steps[:-1])
            found = self._access.bucket(index, self._values(last.key))[1]
        else:
            self._steps(fold.steps)
            found = "1"
        before = self._load(count)
        self._store(count, f.value(f"add i64 {before}, {found}"))
        if fold.target:
            value, primitive = self._terms.value(fold.target), fold.primitive
            if fold.function == "mean":
                value, primitive = arithmetic.apply("to_float", primitive, [value]), "float"
            functor = fold.function if fold.function in ("min", "max") else "+"
            combined = arithmetic.apply(functor, primitive, [self._load(total), value])
            if functor != "+":
                combined = f.value(f"select i1 {f.value(f'icmp eq i64 {before}, 0')}, i64 {value}, i64 {combined}")
            self._store(total, combined)
        f.jump(self._onward[0 if fold.stops_at_first else -1])
        f.start(self._onward[0])
        self._onward, result = outer, self._load(total if fold.target else count)
        if fold.function not in ("count", "sum"):
            self._require(f"ne i64 {self._load(count)}, 0")
        if fold.function == "mean":
            result = arithmetic.apply(
                "/", "float", [result, arithmetic.apply("to_float", "number", [self._load(count)])]
            )
        self._terms.values[fold.variable] = result

    def _exact_index(self, scan: Scan) -> IndexKey | None:
        index = index_for(scan)
        return index if index and self._access.index_layout(index).is_exact else None
