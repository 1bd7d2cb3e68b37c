"""Writes one plan as bytecode for `runtime/interpreter.py`, which takes a small part of the time of compiling it."""

from array import array
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, count
from typing import NamedTuple

from loomlog.datalog.codegen.jobs import job_for
from loomlog.datalog.codegen.operations import NUMBERS
from loomlog.datalog.planning.clauses import Clause, effectful_calls
from loomlog.datalog.planning.passes import Pass, passes_of
from loomlog.datalog.planning.plan import Plan
from loomlog.datalog.planning.steps import Bind, Cut, Fold, Generate, Lookup, Scan, Step, Test, Unpack, index_for
from loomlog.datalog.runtime.bounds import BOUNDS
from loomlog.datalog.runtime.interpreter import ARGUMENTS, Frame, Kind
from loomlog.datalog.schedule import Interpreted, Job, Operand, Symbol, record_table, runtime_symbol
from loomlog.datalog.syntax import Call, Constant, Record, Term, Variable


class _Instruction(NamedTuple):
    kind: Kind
    on_failure: int  # a label
    result: int
    operand: int
    detail: int
    arguments: Sequence[int]
    columns: Sequence[int]


def interpreted_jobs(
    clause: Clause, growing: tuple[str, ...], subsuming: tuple[str, ...], hosted: Sequence[str]
) -> list[Job]:
    """One for each pass, planned without sizes."""
    passes = passes_of(clause, growing, subsuming)
    packed = passes[0].clause.packed().data
    return [interpreted_job(item, item.plan(None), hosted, packed) for item in passes]


def interpreted_job(item: Pass, plan: Plan, hosted: Sequence[str], clause: bytes) -> Job:
    """`clause` is that of the pass, packed."""
    writer, rule = _Writer(hosted), item.clause.rule
    bytecode = writer.write(item.clause, plan)
    calls = tuple(effectful_calls(rule))
    variables = writer.registers - len(Frame.positions)
    interpreted = Interpreted(bytecode, variables, clause, item.growing, item.delta, plan.has_choice, calls)
    job = job_for(item, plan, runtime_symbol("interpreter.interpret"), writer.operands, writer.probed)
    return job._replace(interpreted=interpreted)


class _Writer:
    """`_onward` is as in `Loops`. Until the variables are counted, the registers of operands are negative."""

    def __init__(self, hosted: Sequence[str]) -> None:
        self.operands: dict[Operand, int] = {}
        self.probed: dict[str, None] = {}
        self.registers = len(Frame.positions)
        self._hosted = hosted
        self._instructions: list[_Instruction] = []
        self._labels, self._places = count(), dict[int, int]()
        self._values: dict[str, int] = {}
        self._onward = [next(self._labels)]

    def write(self, clause: Clause, plan: Plan) -> bytes:
        self._steps(plan.steps)
        row = [self._value(term) for term in plan.row]
        for table, columns in clause.claims:
            self.probed[table] = None
            if not clause.forced:
                self._do(Kind.UNCLAIMED, [row[column] for column in columns], table)
        for table, columns in clause.claims:
            self._computed(Kind.PACK, [row[column] for column in columns], table)
        self._do(Kind.EMIT, row)
        self._start(self._onward[0])
        self._do(Kind.DONE)
        return self._encoded(self._register(1 + max(len(each.arguments) for each in self._instructions)))

    def _encoded(self, cells: int) -> bytes:
        lengths = [4 * (ARGUMENTS + len(each.arguments) + len(each.columns)) for each in self._instructions]
        starts, halves = [0, *accumulate(lengths)], [cells]
        for start, length, (kind, label, result, operand, detail, arguments, columns) in zip(
            starts, lengths, self._instructions, strict=False
        ):
            result, operand, *arguments = (r if r >= 0 else self.registers + ~r for r in (result, operand, *arguments))
            on_failure = starts[self._places[label]] - start
            halves += kind, length, on_failure, result, operand, detail, len(arguments), *arguments, *columns
        return array("i", halves).tobytes()

    def _do(
        self,
        kind: Kind,
        arguments: Sequence[int] = (),
        operand: Operand | None = None,
        *,
        result: int = 0,
        detail: int = 0,
        columns: Sequence[int] = (),
        on_failure: int | None = None,
    ) -> None:
        label = self._onward[-1] if on_failure is None else on_failure
        register = 0 if operand is None else self._operand(operand)
        self._instructions.append(_Instruction(kind, label, result, register, detail, arguments, columns))

    def _computed(self, kind: Kind, arguments: Sequence[int], operand: Operand | None = None, detail: int = 0) -> int:
        self._do(kind, arguments, operand, result=(result := self._register()), detail=detail)
        return result

    def _operate(self, functor: str, primitive: str, *arguments: int) -> int:
        return self._computed(Kind.OPERATE, arguments, detail=NUMBERS[functor, primitive])

    def _require(self, truth: int) -> None:
        self._do(Kind.EQUAL, (truth, self._operand(0)), detail=True)

    def _register(self, how_many: int = 1) -> int:
        self.registers += how_many
        return self.registers - how_many

    def _operand(self, operand: Operand) -> int:
        return ~self.operands.setdefault(operand, len(self.operands))

    def _start(self, label: int) -> int:
        self._places[label] = len(self._instructions)
        return label

    def _value(self, term: Term) -> int:
        if isinstance(term, Variable):
            return self._values[term.name]
        if isinstance(term, Constant):
            assert isinstance(term.value, (int, str)), "elaboration leaves no other constant"
            return self._operand(Symbol(term.value) if isinstance(term.value, str) else term.value)
        assert isinstance(term, (Call, Record)), "the planner leaves no other term"
        arguments = [self._value(part) for part in term.arguments]
        if isinstance(term, Record):
            return self._computed(Kind.PACK, arguments, record_table(len(arguments)))
        if term.functor == "cat":
            return self._computed(Kind.CONCATENATE, arguments)
        if term.functor.startswith("@"):
            return self._computed(Kind.APPLY, arguments, detail=self._hosted.index(term.functor))
        if term.functor in ("min", "max"):
            return reduce(lambda a, b: self._operate(term.functor, term.primitive, a, b), arguments)
        return self._operate(term.functor, term.primitive, *arguments)

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            match step:
                case Scan():
                    self._scan(step)
                case Lookup():
                    self._look_up(step)
                case Test():
                    self._test(step)
                case Bind():
                    self._values[step.variable] = self._value(step.term)
                case Unpack():
                    record, fields = self._value(step.record), self._bind(step.fields)
                    self._do(Kind.UNPACK, fields, record_table(len(fields)), result=record)
                case Generate():
                    self._generate(step)
                case Fold():
                    self._fold(step)
                case Cut():
                    del self._onward[-step.loops :]

    def _bind(self, names: Sequence[str]) -> list[int]:
        self._values |= {name: self._register() for name in names}
        return [self._values[name] for name in names]

    def _test(self, test: Test) -> None:
        sides = self._value(test.left), self._value(test.right)
        if test.operator in ("=", "!=") and test.primitive != "float":
            self._do(Kind.EQUAL, sides, detail=test.operator == "!=")
        else:
            self._require(self._operate(test.operator, test.primitive, *sides))

    def _scan(self, scan: Scan, counter: int | None = None) -> None:
        """With the `counter` of a `count` that has no later step, a bucket is not read if its size says enough."""
        key = {column: self._value(scan.key[column]) for column in sorted(scan.key)}
        index, order, onward = index_for(scan), scan.order, self._onward[-1]
        loop = Frame.positions["first"] if scan.is_source else self._register(2)
        if index:
            self._do(Kind.OPEN_BUCKET, [*key.values()], index, result=loop)
            if counter:
                self._do(Kind.COUNT_BUCKET, [loop], index, result=counter)
        elif not scan.is_source:
            self._do(Kind.OPEN_TABLE, (), scan.relation, result=loop, detail=scan.only_new)
        if order:
            run_length = []
            if order.in_runs:
                runs, loop, onward = loop, self._register(3), self._start(next(self._labels))
                self._do(Kind.NEXT_RUN, [runs], result=loop)
                run_length = [loop + 2]
            for operator, limit in order.bounds:
                self._do(Kind.BOUND, [self._value(limit), *run_length], index, result=loop, detail=BOUNDS[operator])
        self._onward.append(self._start(next(self._labels)))
        self._do(
            Kind.NEXT_ROW if not index else Kind.PREVIOUS_ENTRY if order and order.descending else Kind.NEXT_ENTRY,
            [*key.values(), *self._bind([*scan.binds.values()])],
            index or scan.relation,
            result=loop,
            detail=len(key),
            columns=[*key, *scan.binds],
            on_failure=onward,
        )

    def _look_up(self, lookup: Lookup) -> None:
        if lookup.is_whole_row:
            self.probed[lookup.relation] = None
            row = [self._value(lookup.key[column]) for column in sorted(lookup.key)]
            self._do(Kind.HAS_ROW, row, lookup.relation, detail=lookup.negated)
            return
        outer, absent = self._onward, next(self._labels)
        self._onward = [absent if lookup.negated else outer[-1]]
        self._scan(Scan(lookup.relation, lookup.key, {}))
        self._onward = outer
        if lookup.negated:
            self._do(Kind.JUMP)
            self._start(absent)

    def _generate(self, generate: Generate) -> None:
        primitive = generate.call.primitive
        start, limit, *given = map(self._value, generate.call.arguments)
        direction = self._operate("direction", primitive, *((self._operand(0), *given) if given else (start, limit)))
        step = given[0] if given else self._operate(f"to_{primitive}", "number", direction)
        following, again = self._computed(Kind.COPY, [start]), self._start(next(self._labels))
        self._do(Kind.SPEND)
        value = self._values[generate.variable] = self._computed(Kind.COPY, [following])
        self._require(self._operate("precedes", primitive, value, limit, direction))
        self._do(Kind.COPY, [self._operate("advance", primitive, value, limit, direction, step)], result=following)
        self._onward.append(again)

    def _fold(self, fold: Fold) -> None:
        zero, outer, self._onward = self._operand(0), self._onward, [next(self._labels)]
        total, rows = self._computed(Kind.COPY, [zero]), self._computed(Kind.COPY, [zero])
        if fold.function == "count" and fold.steps and isinstance(last := fold.steps[-1], Scan):
            self._steps(fold.steps[:-1])
            self._scan(last, counter=rows)
        else:
            self._steps(fold.steps)
        if fold.target:
            value, functor, primitive = self._value(fold.target), "+", fold.primitive
            if fold.function == "mean":
                value, primitive = self._operate("to_float", primitive, value), "float"
            elif fold.function != "sum":
                functor, later = fold.function, next(self._labels)
                self._do(Kind.EQUAL, (rows, zero), on_failure=later)
                self._do(Kind.COPY, [value], result=total)
                self._start(later)
            self._do(Kind.OPERATE, (total, value), result=total, detail=NUMBERS[functor, primitive])
        self._do(Kind.OPERATE, (rows, self._operand(1)), result=rows, detail=NUMBERS["+", "number"])
        self._do(Kind.JUMP, on_failure=self._onward[0 if fold.stops_at_first else -1])
        self._start(self._onward[0])
        self._onward = outer
        if fold.function not in ("count", "sum"):
            self._require(rows)
        if fold.function == "mean":
            total = self._operate("/", "float", total, self._operate("to_float", "number", rows))
        self._values[fold.variable] = total if fold.target else rows
