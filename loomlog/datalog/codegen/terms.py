"""Writes the instructions for terms and tests."""

from collections.abc import Mapping, Sequence
from typing import Any

from loomlog.datalog.codegen.access import Access
from loomlog.datalog.codegen.arithmetic import Arithmetic
from loomlog.datalog.machine.subset import fetch_and_add
from loomlog.datalog.planning.steps import Test
from loomlog.datalog.runtime import functors, numerals, patterns, pool, sets, strings, symbols
from loomlog.datalog.runtime.driver import Run
from loomlog.datalog.runtime.memory import Status
from loomlog.datalog.runtime.sorting import ORDERS
from loomlog.datalog.schedule import Symbol, record_table
from loomlog.datalog.syntax import Call, Constant, Record, Term, Variable


class Terms:
    """`hosted` names the functions that Python provides, in the order of their numbers.

    A symbol that is not in `symbols` becomes an operand, so that the code holds whatever its number will be.
    """

    def __init__(self, access: Access, hosted: Sequence[str], symbols: Mapping[str, int]) -> None:
        self.values: dict[str, str] = {}
        self.arithmetic = Arithmetic(access.module, access.f, self._fault_if)
        self._access, self._f, self._hosted, self._numbers = access, access.f, hosted, symbols

    def _fault_if(self, divides_by_zero: str) -> None:
        self._access.fault_unless(self._f.value(f"xor i1 {divides_by_zero}, true"), Status.DIVISION)

    def value(self, term: Term) -> str:
        if isinstance(term, Variable):
            return self.values[term.name]
        if isinstance(term, Constant):
            return self._symbol(term.value) if isinstance(term.value, str) else str(term.value)
        assert isinstance(term, (Call, Record)), "the planner leaves no other term"
        operands, access = [self.value(part) for part in term.arguments], self._access
        if isinstance(term, Call):
            return self._call(term.functor, term.primitive, operands)
        row = access.call(sets.intern_row, access.operand(record_table(len(operands))), access.on_stack(operands))
        return access.known_narrow(self._f.value(f"add i64 {access.allocated(row)}, 1"))

    def _symbol(self, text: str) -> str:
        if text in self._numbers:
            return str(self._numbers[text])
        return self._access.known_narrow(self._access.operand(Symbol(text)))

    def _symbols(self) -> str:
        return self._access.field(self._access.run, Run, "symbols")

    def _call(self, functor: str, primitive: str, operands: list[str]) -> str:
        access, f = self._access, self._f
        match functor, primitive:
            case "autoinc", _:
                return access.call(
                    fetch_and_add, f.value(f"ptrtoint ptr {access.place(access.run, Run, 'counter')} to i64"), 1
                )
            case "cat", _:
                parts = access.on_stack(operands)
                return access.allocated(access.call(strings.concatenate, self._symbols(), parts, len(operands)))
            case "substr", _:
                return access.allocated(access.call(strings.substring, self._symbols(), *operands))
            case "strlen", _:
                return access.call(symbols.length_of, self._symbols(), *operands)
            case "to_string", "number" | "unsigned" | "float":
                return access.allocated(access.call(numerals.to_symbol, self._symbols(), *operands, ORDERS[primitive]))
            case "to_number" | "to_unsigned" | "to_float", "symbol":
                kind = ORDERS[functor.removeprefix("to_")]
                return self._natively_or_in_python(functor, operands, numerals.from_symbol, *operands, kind)
            case "min" | "max", "symbol":
                best = operands[0]
                for other in operands[1:]:
                    is_better = self._in_order("<" if functor == "min" else ">", other, best)
                    best = f.value(f"select i1 {is_better}, i64 {other}, i64 {best}")
                return best
        if functor.startswith("@"):
            return self._in_python(functor, operands)
        return self.arithmetic.apply(functor, primitive, operands)

    def _natively_or_in_python(self, name: str, operands: list[str], attempt: Any, *arguments: str | int) -> str:
        """`attempt` also gets the symbols first and a cell for its result last, and returns whether it has one."""
        access, result = self._access, self._access.on_stack([])
        with self._f.when(self._f.value(f"icmp eq i64 {access.call(attempt, self._symbols(), *arguments, result)}, 0")):
            is_sharing = access.call(pool.is_sharing, access.field(access.run, Run, "pool"))
            access.fault_unless(self._f.value(f"icmp eq i64 {is_sharing}, 0"), Status.FUNCTOR)  # one thread repeats it
            access.store(result, [self._in_python(name, operands)])
        return access.cell(result, 1)

    def _in_python(self, name: str, operands: list[str]) -> str:
        access = self._access
        cells = access.on_stack(operands)
        access.pass_on(access.call(functors.apply, access.run, self._hosted.index(name), cells))
        return access.cell(cells, 1)

    def _in_order(self, operator: str, a: str, b: str) -> str:
        order = self._access.call(strings.compare, self._symbols(), a, b)
        return self.arithmetic.compare(operator, "number", order, "0")

    def holds(self, test: Test) -> str:
        left, right, operator = self.value(test.left), self.value(test.right), test.operator
        if operator.endswith("match"):
            matchers = self._access.field(self._access.run, Run, "matchers")
            found = self._natively_or_in_python("match", [left, right], patterns.match, matchers, left, right)
            return self._f.value(f"icmp eq i64 {found}, {int(operator == 'match')}")
        if operator.endswith("contains"):
            found = self._access.call(strings.contains, self._symbols(), left, right)
            return self._f.value(f"icmp eq i64 {found}, {int(operator == 'contains')}")
        if test.primitive == "symbol" and operator not in ("=", "!="):
            return self._in_order(operator, left, right)
        return self.arithmetic.compare(operator, test.primitive, left, right)
