"""Writes a program's semi-naive evaluation as one LLVM module.

`@run(tables, compare_symbols)` returns 0, or the number of a rule times `len(Fault)` plus its fault.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loomlog.datalog import functors
from loomlog.datalog.checker import check
from loomlog.datalog.native import Fault
from loomlog.datalog.plan import Bind, Fold, Lookup, Plan, Scan, Step, Test, plan_rule
from loomlog.datalog.storage import Field, Storage, cell, count_up, get, put, row_address
from loomlog.datalog.strata import Stratum, stratify
from loomlog.datalog.syntax import Atom, Call, Constant, Program, Term, Variable
from loomlog.datalog.types import Types
from loomlog.llvm_text import Function

_PREDICATES = {"=": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}
_PARAMETERS = "ptr %tables, ptr %compare_symbols"


def generate(program: Program, types: Types, wanted: Iterable[str]) -> str:
    return _Module(program).write(stratify(program, check(program, types), wanted))


class _Index(NamedTuple):
    relation: str
    columns: tuple[int, ...]
    sorted: bool = False


class _Module:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.storage = Storage()
        self._tables: dict[str | _Index, int] = {name: number for number, name in enumerate(program.relations)}
        self._rules: list[Function] = []
        self._run = Function(f"i64 @run({_PARAMETERS})")

    def write(self, strata: Sequence[Stratum]) -> str:
        for stratum in strata:
            self._stratum(stratum)
        self._run.terminate("ret i64 0")
        self.storage.define("grow")
        for name in self.program.relations:
            self.storage.define("load", self.width(name))
        size = f"define i64 @table_count() {{\n  ret i64 {len(self._tables)}\n}}\n"
        return "".join(map(str, [self.storage, functors.DECLARATIONS, *self._rules, self._run, size]))

    def width(self, relation: str) -> int:
        return len(self.program.relations[relation].columns)

    def table(self, f: Function, key: str | _Index) -> str:
        number = self._tables.setdefault(key, len(self._tables))
        return f.value(f"getelementptr inbounds %table, ptr %tables, i64 {number}")

    def _stratum(self, stratum: Stratum) -> None:
        f, growing = self._run, set(stratum.relations)
        recursive = []
        for checked in stratum.rules:
            deltas = [atom for atom in checked.rule.body if isinstance(atom, Atom) and atom.relation in growing]
            recursive += [plan_rule(checked, growing, delta) for delta in deltas]
            if not deltas:
                self._call(plan_rule(checked, growing, None))
        if not recursive:
            return
        with f.loop() as loop:
            grew = "false"
            for name in stratum.relations:
                table = self.table(f, name)
                start, end = get(f, table, Field.DELTA_END), get(f, table, Field.COUNT)
                put(f, table, Field.DELTA_START, start)
                put(f, table, Field.DELTA_END, end)
                grew = f.value(f"or i1 {grew}, {f.value(f'icmp ne i64 {start}, {end}')}")
            f.leave_unless(grew, loop.done)
            for plan in recursive:
                self._call(plan)

    def _call(self, plan: Plan) -> None:
        f, name = self._run, f"@rule{len(self._rules)}"
        self._rules.append(_Rule(self, plan, name).write())
        fault = f.value(f"call i64 {name}({_PARAMETERS})")
        with f.when(f.value(f"icmp ne i64 {fault}, 0")):
            f.terminate(f"ret i64 {fault}")


class _Rule:
    """One plan as nested loops. `_skip` is where control goes for the next candidate."""

    def __init__(self, module: _Module, plan: Plan, name: str) -> None:
        self._module, self._plan = module, plan
        self._f = Function(f"internal i64 {name}({_PARAMETERS}) noinline")
        self._values: dict[str, str] = {}
        self._indexes: dict[_Index, None] = {}
        self._done = self._skip = self._f.label()
        self._faults = {fault: self._f.label() for fault in Fault if fault}

    def write(self) -> Function:
        f, plan = self._f, self._plan
        prepare, body = f.label(), f.label()
        f.jump(prepare)
        f.start(body)
        self._steps(plan.steps)
        row = [self._term(term) for term in plan.row]
        self._allocate("insert", len(row), [plan.relation], row)
        f.jump(self._skip)

        f.start(prepare)
        if plan.steps and isinstance(first := plan.steps[0], Scan):  # an idle rule builds no index
            start, end = self._extent(first)
            f.leave_unless(f.value(f"icmp ne i64 {start}, {end}"), self._done)
        for index in self._indexes:
            shape = [self._module.width(index.relation), *index.columns]
            self._allocate("sort" if index.sorted else "catch_up", len(index.columns), [index.relation, index], shape)
        f.jump(body)

        f.start(self._done)
        f.terminate("ret i64 0")
        for fault, label in self._faults.items():
            f.start(label)
            f.terminate(f"ret i64 {plan.number * len(Fault) + fault}")
        return f

    def _table(self, key: str | _Index) -> str:
        if isinstance(key, _Index):
            self._indexes[key] = None
        return self._module.table(self._f, key)

    def _call(self, name: str, size: int, tables: Sequence[str | _Index], words: Sequence[str | int]) -> str:
        return self._module.storage.call(self._f, name, size, [self._table(key) for key in tables], words)

    def _allocate(self, name: str, size: int, tables: Sequence[str | _Index], words: Sequence[str | int]) -> None:
        status = self._call(name, size, tables, words)
        self._f.leave_unless(self._f.value(f"icmp ne i64 {status}, 0"), self._faults[Fault.MEMORY])

    def _require(self, comparison: str) -> None:
        self._f.leave_unless(self._f.value(f"icmp {comparison}"), self._skip)

    def _term(self, term: Term) -> str:
        if isinstance(term, Variable):
            return self._values[term.name]
        if isinstance(term, Constant):
            return str(self._module.program.symbols[term.value] if isinstance(term.value, str) else term.value)
        assert isinstance(term, Call), "the planner leaves no other term"
        return functors.apply(self._f, term.functor, [self._term(part) for part in term.arguments], self._fault_if)

    def _fault_if(self, divides_by_zero: str) -> None:
        with self._f.when(divides_by_zero):
            self._f.jump(self._faults[Fault.DIVISION])

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            match step:
                case Scan() if step.order:
                    self._scan_in_order(step)
                case Scan():
                    self._scan(step)
                case Lookup():
                    row = self._newest(step.relation, {c: self._term(term) for c, term in step.key.items()})
                    self._require(f"{'slt' if step.negated else 'sge'} i64 {row}, 0")
                case Test():
                    self._test(step)
                case Bind():
                    self._values[step.variable] = self._term(step.term)
                case Fold():
                    self._fold(step)

    def _newest(self, relation: str, key: dict[int, str]) -> str:
        if not key:
            return self._f.value(f"sub i64 {get(self._f, self._table(relation), Field.COUNT)}, 1")
        width, columns = self._module.width(relation), tuple(sorted(key))
        index = relation if len(key) == width else _Index(relation, columns)
        return self._call("newest", len(key), [relation, index], [width, *columns, *(key[c] for c in columns)])

    def _extent(self, scan: Scan) -> tuple[str, str]:
        f, table = self._f, self._table(scan.relation)
        if scan.delta:
            return get(f, table, Field.DELTA_START), get(f, table, Field.DELTA_END)
        return "0", get(f, table, Field.COUNT)

    def _scan(self, scan: Scan) -> None:
        f = self._f
        key = {column: self._term(term) for column, term in scan.key.items()}
        # The outermost loop runs once, so building an index for it would cost more than it saves.
        filters = not key or self._skip == self._done
        if filters:
            row, self._skip = count_up(f, *self._extent(scan), self._skip)
        else:
            cursor, again = f.slot("i64"), f.label()
            f.do(f"store i64 {self._newest(scan.relation, key)}, ptr {cursor}")
            links = get(f, self._table(_Index(scan.relation, tuple(sorted(key)))), Field.ROWS)
            f.start(again)
            row = f.value(f"load i64, ptr {cursor}")
            self._require(f"sge i64 {row}, 0")
            f.do(f"store i64 {cell(f, links, row)}, ptr {cursor}")
            self._skip = again
        # An insertion may move the rows, so every cell is read before the body runs.
        cells = row_address(f, self._table(scan.relation), row, self._module.width(scan.relation))
        for column, value in key.items() if filters else ():
            self._require(f"eq i64 {cell(f, cells, column)}, {value}")
        for column, variable in scan.binds.items():
            key[column] = self._values[variable] = cell(f, cells, column)
        if scan.distinct:
            self._require(f"eq i64 {self._newest(scan.relation, key)}, {row}")

    def _scan_in_order(self, scan: Scan) -> None:
        assert scan.order
        f, order = self._f, scan.order
        columns = tuple(dict.fromkeys([*scan.key, order.column, *scan.binds]))
        index, key = _Index(scan.relation, columns, sorted=True), [self._term(term) for term in scan.key.values()]

        def boundary(side: str, past_unless_bounded: bool, past_operator: str) -> str:
            operator, limit = next((bound for bound in order.bounds if bound[0][0] == side), ("", None))
            keys = [*key, self._term(limit)] if limit else key
            past = operator == past_operator if limit else past_unless_bounded
            return self._call("search", len(keys), [index], [len(columns), int(past), *keys])

        start, end = boundary(">", False, ">"), boundary("<", True, "<=")
        row, self._skip = count_up(f, start, end, self._skip)
        if order.descending:
            row = f.value(f"sub i64 {f.value(f'add i64 {start}, {end}')}, {f.value(f'add i64 {row}, 1')}")
        cells = row_address(f, self._table(index), row, len(columns))
        for column, variable in scan.binds.items():
            self._values[variable] = cell(f, cells, columns.index(column))

    def _test(self, test: Test) -> None:
        left, right = self._term(test.left), self._term(test.right)
        if test.on_symbols and test.operator not in ("=", "!="):
            left, right = self._f.value(f"call i64 %compare_symbols(i64 {left}, i64 {right})"), "0"
        self._require(f"{_PREDICATES[test.operator]} i64 {left}, {right}")

    def _fold(self, fold: Fold) -> None:
        f, outer = self._f, self._skip
        total, found, finished = f.slot("i64"), f.slot("i1"), f.label()
        f.do(f"store i64 { {'min': 2**63 - 1, 'max': -(2**63)}.get(fold.function, 0) }, ptr {total}")
        f.do(f"store i1 {int(fold.function in ('count', 'sum'))}, ptr {found}")
        self._skip = finished
        self._steps(fold.steps)
        operands = [f.value(f"load i64, ptr {total}"), self._term(fold.target) if fold.target else "1"]
        combined = functors.apply(
            f, fold.function if fold.function in ("min", "max") else "+", operands, self._fault_if
        )
        f.do(f"store i64 {combined}, ptr {total}")
        f.do(f"store i1 1, ptr {found}")
        f.jump(finished if fold.first_wins else self._skip)
        f.start(finished)
        self._skip = outer
        f.leave_unless(f.value(f"load i1, ptr {found}"), outer)
        self._values[fold.variable] = f.value(f"load i64, ptr {total}")
