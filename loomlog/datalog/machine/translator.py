"""Turns the Python that `subset` describes into LLVM text."""

import ast
import ctypes
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from loomlog.datalog.machine.pointers import Array, Field, Pointer
from loomlog.datalog.machine.routines import Int32, Routine
from loomlog.llvm_text import Function, Loop

_ARITHMETIC = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "udiv", ast.Mod: "urem"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "shl", ast.RShift: "lshr"},
}
_PREDICATES = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge"}


class Value(NamedTuple):
    text: str
    kind: type[int] = int


def signed(number: int) -> str:
    return str((number + 2**63) % 2**64 - 2**63)


def pointer(f: Function, address: str, offset: int | str = 0) -> str:
    base = f.value(f"inttoptr i64 {address} to ptr")
    return f.value(f"getelementptr i8, ptr {base}, i64 {offset}") if offset else base


def words(arguments: Sequence[str | int]) -> str:
    return ", ".join(f"i64 {argument}" for argument in arguments)


@cache
def _definitions(module: str) -> dict[str, ast.FunctionDef]:
    tree = ast.parse(Path(str(sys.modules[module].__file__)).read_bytes())
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


class Module:
    """The text of an LLVM module, with a declaration for each function that it uses and does not define."""

    def __init__(self) -> None:
        self._functions: dict[str, Function] = {}
        self._declarations: dict[str, str] = {}

    def __str__(self) -> str:
        missing = [text for symbol, text in self._declarations.items() if symbol not in self._functions]
        return "".join([*missing, *map(str, self._functions.values())])

    def function(self, symbol: str, parameters: Sequence[str]) -> Function:
        self._functions[symbol] = Function(f"i64 @{symbol}({words(parameters)}) nounwind")
        return self._functions[symbol]

    def declare(self, result: str, symbol: str, parameters: Sequence[str]) -> str:
        self._declarations[symbol] = f"declare {result} @{symbol}({', '.join(parameters)})\n"
        return f"{result} @{symbol}"

    def call_typed(self, f: Function, result: str, symbol: str, *arguments: str) -> str:
        """Each argument is a type and a value."""
        callee = self.declare(result, symbol, [argument.split()[0] for argument in arguments])
        return f.value(f"call {callee}({', '.join(arguments)})")

    def define(self, routine: Routine) -> None:
        parameters = [f"%p{position}" for position in range(routine.function.__code__.co_argcount)]
        f = self.function(routine.symbol, parameters)
        f.terminate(f"ret i64 {_Body(self, f, routine).write(parameters)}")

    def call(self, f: Function, routine: Any, *arguments: str | int, inlined: bool = False) -> str:
        assert isinstance(routine, Routine)
        if routine.kind == "intrinsic":
            return self._intrinsic(f, routine.function.__name__, list(map(str, arguments)))
        if inlined or routine.kind == "inline":
            return _Body(self, f, routine).write(list(map(str, arguments)))
        typed = [f"i64 {argument}" for argument in arguments]
        if routine.result is Int32:
            return f.value(f"sext i32 {self.call_typed(f, 'i32', routine.symbol, *typed)} to i64")
        return self.call_typed(f, "i64", routine.symbol, *typed)

    def _intrinsic(self, f: Function, name: str, arguments: list[str]) -> str:
        first, last = arguments[0], arguments[-1]
        match name:
            case "below":
                return f.value(f"zext i1 {f.value(f'icmp ult i64 {first}, {last}')} to i64")
            case "leading_zeros":
                return self.call_typed(f, "i64", "llvm.ctlz.i64", f"i64 {first}", "i1 false")
            case "trailing_zeros":
                return self.call_typed(f, "i64", "llvm.cttz.i64", f"i64 {first}", "i1 true")
            case "prefetch":
                callee = self.declare("void", "llvm.prefetch.p0", ["ptr", "i32", "i32", "i32"])
                f.do(f"call {callee}(ptr {pointer(f, first)}, i32 0, i32 3, i32 1)")
                return "0"
            case "scratch":
                return f.value(f"ptrtoint ptr {f.slot(f'[{first} x i64]')} to i64")
            case "fetch_and_add":
                return f.value(f"atomicrmw add ptr {pointer(f, first)}, i64 {last} monotonic")
            case "address_of":
                return first
            case "read_float":
                number = self.call_typed(f, "double", "strtod", f"i64 {first}", f"i64 {last}")
                return f.value(f"bitcast double {number} to i64")
            case "write_float":
                typed = [
                    *(f"i64 {word}" for word in arguments[:-1]),
                    f"double {f.value(f'bitcast i64 {last} to double')}",
                ]
                return f.value(f"sext i32 {self.call_typed(f, 'i32', 'strfromd', *typed)} to i64")
        assert name == "call", name
        return f.value(f"call i64 {pointer(f, first)}({words(arguments[1:])})")


class _Place(NamedTuple):
    pointer: str
    bits: int
    kind: type[int]


class _Body:
    """One copy of a routine's statements, inside `f`."""

    def __init__(self, module: Module, f: Function, routine: Routine) -> None:
        self._module, self._f, self._source = module, f, routine.function
        self._variables: dict[str, _Place] = {}
        self._loops: list[Loop] = []
        self._result, self._end = f.slot("i64"), f.label()

    def write(self, arguments: Sequence[str]) -> str:
        f, definition = self._f, _definitions(self._source.__module__)[self._source.__name__]
        for parameter, argument in zip(definition.args.args, arguments, strict=True):
            self._assign(ast.Name(parameter.arg), Value(argument, self._source.__annotations__[parameter.arg]))
        self._statements(definition.body)
        f.start(self._end)
        return f.value(f"load i64, ptr {self._result}")

    def _statements(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, statement: ast.stmt) -> None:
        f = self._f
        match statement:
            case ast.Expr(ast.Constant()):
                pass
            case ast.Expr(value):
                self._value(value)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for target, result in zip(targets, [self._value(value) for value in values], strict=True):
                    self._assign(target, result)
            case ast.Assign([target], value):
                self._assign(target, self._value(value))
            case ast.AugAssign(target, operator, value):
                self._assign(target, self._value(ast.BinOp(target, operator, value)))
            case ast.Return(returned):
                f.do(f"store i64 {self._value(returned).text if returned else 0}, ptr {self._result}")
                f.jump(self._end)
            case ast.If(test, body, orelse):
                otherwise, after = f.label(), f.label()
                self._require(test, otherwise)
                self._statements(body)
                f.jump(after)
                f.start(otherwise)
                self._statements(orelse)
                f.start(after)
            case ast.While(test, body, []):
                with f.loop() as loop:
                    self._require(test, loop.done)
                    self._loop_body(loop, body)
            case ast.For(target, ast.Call(ast.Name("range"), limits), body, []):
                self._count(target, [self._value(limit).text for limit in limits], body)
            case ast.Break() | ast.Continue():
                f.jump(self._loops[-1].done if isinstance(statement, ast.Break) else self._loops[-1].again)
            case _:
                raise SyntaxError(f"not in the native subset: {ast.unparse(statement)}")

    def _loop_body(self, loop: Loop, body: Sequence[ast.stmt]) -> None:
        self._loops.append(loop)
        self._statements(body)
        self._loops.pop()

    def _count(self, target: ast.expr, limits: list[str], body: Sequence[ast.stmt]) -> None:
        """Only a step of -1 counts down."""
        f, counter = self._f, self._f.slot("i64")
        start, end, step = ["0", *limits, "1"] if len(limits) == 1 else [*limits, "1"][:3]
        f.do(f"store i64 {start}, ptr {counter}")
        with f.loop() as loop:
            position = f.value(f"load i64, ptr {counter}")
            f.leave_unless(f.value(f"icmp {'sgt' if step == '-1' else 'slt'} i64 {position}, {end}"), loop.done)
            self._assign(target, Value(position))
            onward = f.label()
            self._loop_body(Loop(onward, loop.done), body)
            f.start(onward)
            f.do(f"store i64 {f.value(f'add i64 {position}, {step}')}, ptr {counter}")

    def _require(self, test: ast.expr, otherwise: str, expected: bool = True) -> None:
        """Falls through if the test's truth is as expected."""
        f = self._f
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            self._require(test.operand, otherwise, not expected)
        elif isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == expected:
            for operand in test.values:
                self._require(operand, otherwise, expected)
        elif isinstance(test, ast.BoolOp):
            onward = f.label()
            for operand in test.values:
                self._require(operand, onward, not expected)
            f.jump(otherwise)
            f.start(onward)
        else:
            truth, onward = self._truth(test), f.label()
            yes, no = (onward, otherwise) if expected else (otherwise, onward)
            f.terminate(f"br i1 {truth}, label %{yes}, label %{no}")
            f.start(onward)

    def _truth(self, test: ast.expr) -> str:
        if isinstance(test, ast.Compare):
            (operator,), (right,) = test.ops, test.comparators
            left = self._value(test.left).text
            return self._f.value(f"icmp {_PREDICATES[type(operator)]} i64 {left}, {self._value(right).text}")
        return self._f.value(f"icmp ne i64 {self._value(test).text}, 0")

    def _global(self, node: ast.expr) -> Any:
        """What a name of the routine's module stands for, or None."""
        if isinstance(node, ast.Name) and node.id not in self._variables:
            return self._source.__globals__[node.id]
        if isinstance(node, ast.Attribute) and (owner := self._global(node.value)) is not None:
            return getattr(owner, node.attr)
        return None

    def _place(self, node: ast.expr) -> _Place:
        f = self._f
        if isinstance(node, ast.Name):
            return self._variables[node.id]
        if isinstance(node, ast.Attribute):
            struct = self._value(node.value)
            field: Field = getattr(struct.kind, node.attr)
            return _Place(pointer(f, struct.text, 8 * field.position), 64, field.type)
        assert isinstance(node, ast.Subscript), ast.unparse(node)
        array, position = self._value(node.value), self._value(node.slice).text
        assert issubclass(array.kind, Array), ast.unparse(node)
        bits = 8 * ctypes.sizeof(array.kind.element)
        return _Place(f.value(f"getelementptr i{bits}, ptr {pointer(f, array.text)}, i64 {position}"), bits, int)

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name) and target.id not in self._variables:
            self._variables[target.id] = _Place(self._f.slot("i64"), 64, value.kind)
        address, bits, _ = self._place(target)
        stored = value.text if bits == 64 else self._f.value(f"trunc i64 {value.text} to i{bits}")
        self._f.do(f"store i{bits} {stored}, ptr {address}, align 1")

    def _value(self, node: ast.expr) -> Value:
        f = self._f
        match node:
            case ast.Constant(int(number)):
                return Value(signed(number))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return Value(signed(-number))
            case ast.UnaryOp(ast.USub(), operand):
                return Value(f.value(f"sub i64 0, {self._value(operand).text}"))
            case ast.BinOp(left, operator, right):
                a, b = self._value(left).text, self._value(right).text
                return Value(f.value(f"{_ARITHMETIC[type(operator)]} i64 {a}, {b}"))
            case ast.Compare():
                return Value(f.value(f"zext i1 {self._truth(node)} to i64"))
            case ast.IfExp(test, body, orelse):
                result = ast.Name(f.label())
                self._statement(ast.If(test, [ast.Assign([result], body)], [ast.Assign([result], orelse)]))
                return self._value(result)
            case ast.Call(ast.Name("ord"), [ast.Constant(str(character))]):
                return Value(str(ord(character)))
            case ast.Call(ast.Name("min" | "max" as name), operands):
                typed = [f"i64 {self._value(operand).text}" for operand in operands]
                return Value(self._module.call_typed(f, "i64", f"llvm.s{name}.i64", *typed))
            case ast.Call(function, operands):
                callee, arguments = self._global(function), [self._value(operand).text for operand in operands]
                if isinstance(callee, Routine):
                    return Value(self._module.call(f, callee, *arguments), callee.result)
                assert issubclass(callee, Pointer), ast.unparse(node)
                return Value(arguments[0], callee)
        if isinstance(known := self._global(node), Routine):
            return Value(f.value(f"ptrtoint ptr @{known.symbol} to i64"))
        if known is not None:
            return Value(signed(known))
        address, bits, kind = self._place(node)
        loaded = f.value(f"load i{bits}, ptr {address}, align 1")
        return Value(
            loaded if bits == 64 else f.value(f"{'zext' if bits == 8 else 'sext'} i{bits} {loaded} to i64"), kind
        )
